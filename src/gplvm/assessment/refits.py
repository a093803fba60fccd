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

from gplvm.data.checks import row_prior
from gplvm.data.dependence import Dependence, find_dependence, number_subjects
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
    values = _measured_values(model, rows, order)
    wanted = find_dependence(values, None if subjects is None else subjects[order])
    if not wanted.causes or measured.dependence.keeps_together(wanted):
        return measured

    table = _safe_indexing(data, order)
    splits = list(wanted.folds(np.random.default_rng(0).permutation(n_rows)).splits())
    figures = [_skill_of_refit(model, table, PerRow(), split) for split in splits]
    return measured._replace(columns=_pooled(figures, values, splits), dependence=wanted)


def with_drift_refitted(model: LatentModel, rows: Any, measured: CrossValidation, per_row: PerRow) -> CrossValidation:
    """Measure the columns of a table of numbers again, if it is a series that drifts."""
    dependence = measured.dependence
    if dependence is None or not dependence.drifts:
        return measured
    n_rows = len(measured.rows.score)
    order = np.arange(n_rows) if measured.order is None else measured.order
    values = _measured_values(model, rows, order)
    per_row = _take(_for_each_row(per_row, model.map_.description, n_rows), order)

    figures = []
    splits = list(_with_new_stretch(dependence, len(order)).folds(np.arange(len(order))).splits())
    for split in splits:
        # A column that starts late, or ends early, cannot be fitted in every fold. As a constant, it gets no figures.
        is_empty = np.isnan(values[split.training]).all(0)
        try:
            figures.append(_skill_of_refit(model, np.where(is_empty, 0, values), per_row, split))
        except ValueError:  # the model refuses so short a part of the series, as for its many dimensions
            figures.append(np.full_like(measured.columns, np.nan))
    return measured._replace(columns=_pooled(figures, values, splits))


def _skill_of_refit(model: LatentModel, table: Any, per_row: PerRow, split: Split) -> np.ndarray:
    """Fit the model to the training rows, and return each column's skill and coverage on the others."""
    given = _take(per_row, split.training)._asdict()
    arguments = {name: value for name, value in given.items() if has_fit_parameter(model, name)}
    with warnings.catch_warnings(action="ignore"):  # the user has had those of the whole table
        refit = without_refits(clone(model)).fit(_safe_indexing(table, split.training), **arguments)
        rows = read_rows(refit, _safe_indexing(table, split.held_out), _take(per_row, split.held_out))
        measured = refit.map_.cross_validate(rows, Estimate(refit.embedding_, refit.posterior_std_))
    if not model.map_.description.typed_columns:
        return measured.columns
    # A fit of mixed columns may set others aside than the model did.
    return pd.DataFrame(measured.columns, modelled_columns(refit)).reindex(modelled_columns(model)).to_numpy()


def _pooled(figures: list[np.ndarray], values: np.ndarray, splits: list[Split]) -> np.ndarray:
    """Pool the folds' figures, each of which has its training rows' means as the baseline."""
    residuals = [values[split.held_out] - pd.DataFrame(values[split.training]).mean().to_numpy() for split in splits]
    return pooled_skill(figures, residuals)


def _measured_values(model: LatentModel, rows: Any, order: np.ndarray) -> np.ndarray:
    """Return some rows as numbers, in this order. A series shows only in the order in which it was fitted."""
    ascending, ranks = np.unique(order, return_inverse=True)
    return model.map_.measured_values(rows, ascending).values[ranks]


def _with_new_stretch(dependence: Dependence, n_rows: int) -> Dependence:
    """Take any rows beyond the fitted ones as the last stretch of the series."""
    stretches = np.full(n_rows, dependence.n_groups)
    stretches[: len(dependence.groups)] = dependence.groups
    return dependence._replace(groups=stretches)


def _for_each_row(per_row: PerRow, description: Description, n_rows: int) -> PerRow:
    """Return the arguments in a form from which any rows can be taken, to fit a model of this description."""
    if not description.grouped:  # they were given only to be held out together
        per_row = per_row._replace(groups=None)
    if per_row.prior_mean is not None:
        mean, var = row_prior(per_row.prior_mean, per_row.prior_std, n_rows)
        per_row = per_row._replace(prior_mean=mean, prior_std=np.sqrt(var))
    if description.inputs:
        inputs = input_table(per_row.inputs, n_rows)
        if set(description.inputs) <= set(inputs.columns):
            classes = dict.fromkeys(description.class_inputs, "category")  # since a fold may have only one of them
            inputs = inputs[list(description.inputs)].astype(classes)
        per_row = per_row._replace(inputs=inputs)
    return per_row


def _take(per_row: PerRow, rows: np.ndarray) -> PerRow:
    """Return the arguments of only these rows. One value, or none, stands for all rows."""
    return PerRow._make(_safe_indexing(given, rows) if is_list_like(given) else given for given in per_row)
