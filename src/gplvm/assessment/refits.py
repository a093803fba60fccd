"""Cross-validation by fitting the model again for each fold, where a map's own way of holding rows out flatters it.

A map of mixed columns measures its skill during the fit, on folds that may split the groups that now matter. A map of
numbers keeps the kernel and the calibration of the whole table, which in a drifting series have seen the future.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from gplvm.data.checks import row_prior, warn
from gplvm.data.dependence import find_dependence, number_subjects
from gplvm.data.folds import Split
from gplvm.data.input_table import input_table
from gplvm.data.units import PerRow
from gplvm.maps.description import Description
from gplvm.maps.interface import CrossValidation, Estimate
from gplvm.maps.skill import pooled_skill
from gplvm.models.base import LatentModel, modelled_columns, read_rows, without_refits


def with_groups_refitted(
    model: LatentModel, data: Any, rows: Any, measured: CrossValidation, groups: Any
) -> CrossValidation:
    """Measure the columns again, if the map's own folds split the user's groups, or any that can be found."""
    n_rows = len(measured.rows.score)
    subjects = None if groups is None else number_subjects(groups, n_rows)
    if measured.dependence is None or (subjects is None and measured.dependence.causes):
        return measured
    order = np.arange(n_rows) if measured.order is None else measured.order
    values = _values_in_order(model, rows, order)
    wanted = find_dependence(values, None if subjects is None else subjects[order])
    if not wanted.causes or measured.dependence.keeps_together(wanted):
        return measured

    table = _safe_indexing(data, order)
    splits = list(wanted.folds(np.random.default_rng(0).permutation(n_rows)).splits())
    figures = [_skill_of_refit(model, table, PerRow(), split) for split in splits]
    return measured._replace(columns=_pooled(figures, values, splits), dependence=wanted)


def with_drift_refitted(model: LatentModel, rows: Any, measured: CrossValidation, per_row: PerRow) -> CrossValidation:
    """Measure the columns of a table of numbers again, if it is a series that drifts. New rows need no refit."""
    dependence = measured.dependence
    if dependence is None or not dependence.drifts:
        return measured
    n_rows = len(measured.rows.score)
    order = np.arange(n_rows) if measured.order is None else measured.order
    values = _values_in_order(model, rows, order)
    per_row = _take(_indexable(per_row, model.map_.description, n_rows), order)

    is_new = np.arange(len(order)) >= len(dependence.groups)
    stretches = dependence.folds(np.flatnonzero(~is_new)).splits()
    splits = [Split._make(np.pad(mask, (0, is_new.sum())) for mask in stretch) for stretch in stretches]
    figures = _skill_of_stretches(model, values, per_row, splits)
    if is_new.any():
        splits.append(Split(training=~is_new, held_out=is_new))
        figures.append(_skill_on_new_rows(model, values, per_row, is_new))
    return measured._replace(columns=_pooled(figures, values, splits))


def _skill_of_stretches(
    model: LatentModel, values: np.ndarray, per_row: PerRow, splits: list[Split]
) -> list[np.ndarray]:
    """Return each stretch's figures. They are NaN, with a warning, if the model refuses its training rows."""
    figures = []
    errors = []
    for split in splits:
        # A column that starts late, or ends early, cannot be fitted in every fold. As a constant, it gets no figures.
        is_empty = np.isnan(values[split.training]).all(0)
        try:
            figures.append(_skill_of_refit(model, np.where(is_empty, 0, values), per_row, split))
        except ValueError as error:  # such as more dimensions than so short a part of the series allows
            figures.append(np.full((values.shape[1], 2), np.nan))
            errors.append(error)
    if errors:
        warn(
            f"The model could not be fitted again for {len(errors)} of the series' {len(splits)} stretches, so they "
            f"have no part in the skill or the coverage. {errors[0]}"
        )
    return figures


def _skill_of_refit(model: LatentModel, table: Any, per_row: PerRow, split: Split) -> np.ndarray:
    """Fit the model to the training rows, and return each column's skill and coverage on the others."""
    given = _take(per_row, split.training)._asdict()
    arguments = {name: value for name, value in given.items() if has_fit_parameter(model, name)}
    with warnings.catch_warnings(action="ignore"):  # the user has had those of the whole table
        refit = without_refits(clone(model)).fit(_safe_indexing(table, split.training), **arguments)
    figures = _skill_on_new_rows(refit, table, per_row, split.held_out)
    if not model.map_.description.typed_columns:
        return figures
    # A fit of mixed columns may set others aside than the model did.
    return pd.DataFrame(figures, modelled_columns(refit)).reindex(modelled_columns(model)).to_numpy()


def _skill_on_new_rows(model: LatentModel, table: Any, per_row: PerRow, is_new: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # such as those of classes that a refit has not seen
        rows = read_rows(model, _safe_indexing(table, is_new), _take(per_row, is_new))
        return model.map_.cross_validate(rows, Estimate(model.embedding_, model.posterior_std_)).columns


def _pooled(figures: list[np.ndarray], values: np.ndarray, splits: list[Split]) -> np.ndarray:
    """Pool the folds' figures, each of which has its training rows' means as the baseline."""
    residuals = [values[split.held_out] - pd.DataFrame(values[split.training]).mean().to_numpy() for split in splits]
    return pooled_skill(figures, residuals)


def _values_in_order(model: LatentModel, rows: Any, order: np.ndarray) -> np.ndarray:
    """Return some rows as numbers, in this order. A series shows only in the order in which it was fitted."""
    ascending, ranks = np.unique(order, return_inverse=True)
    return model.map_.measured_values(rows, ascending).values[ranks]


def _indexable(per_row: PerRow, description: Description, n_rows: int) -> PerRow:
    """Return the arguments in a form from which any rows can be taken, to fit a model of this description."""
    if not description.grouped:  # they were given only to be held out together
        per_row = per_row._replace(groups=None)
    if per_row.prior_mean is not None:  # whose standard deviation may be given for each dimension, and not each row
        mean, var = row_prior(per_row.prior_mean, per_row.prior_std, n_rows)
        per_row = per_row._replace(prior_mean=mean, prior_std=np.sqrt(var))
    if description.inputs:
        per_row = per_row._replace(inputs=_typed_inputs(input_table(per_row.inputs, n_rows), description))
    return per_row


def _typed_inputs(inputs: pd.DataFrame, description: Description) -> pd.DataFrame:
    """Name the inputs as the model does, and mark its classes as such, since a fold may have only one of them."""
    names = list(description.inputs)
    named = inputs[names] if set(names) <= set(inputs.columns) else inputs.set_axis(names, axis=1)
    return named.astype(dict.fromkeys(description.class_inputs, "category"))


def _take(per_row: PerRow, rows: np.ndarray) -> PerRow:
    """Return the arguments of only these rows. One value, or none, stands for all rows."""
    return PerRow._make(_safe_indexing(given, rows) if is_list_like(given) else given for given in per_row)
