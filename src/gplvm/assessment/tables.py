"""`assess`: a map's cross-validation on a table, as three DataFrames with the user's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from gplvm.assessment.arrangement import refit_shift
from gplvm.assessment.dimensions import DimensionSummary
from gplvm.assessment.refits import refitted_skill
from gplvm.assessment.result import Assessment
from gplvm.data.dependence import find_dependence, number_subjects
from gplvm.data.input_table import input_table
from gplvm.data.units import PerRow
from gplvm.maps.description import TypedColumn
from gplvm.maps.interface import CrossValidation, Estimate
from gplvm.maps.reference import RowScores
from gplvm.models.base import (
    LatentModel,
    dimension_names,
    modelled_columns,
    read_rows,
    refuse_unfitted,
    require_latent_model,
    row_names,
    with_named_conditions,
    without_further_columns,
)


def assess(
    model: Any,
    data: Any,
    *,
    prior_mean: ArrayLike | None = None,
    prior_std: ArrayLike | None = None,
    covariates: Any = None,
    size_factors: ArrayLike | None = None,
    inputs: Any = None,
    groups: Any = None,
) -> Assessment:
    """Say how many dimensions matter, which columns the map explains, and which rows do not belong on it.

    Parameters
    ----------
    model : a fitted model of a table
    data : DataFrame or array-like of shape (n_rows, n_columns)
        Training rows in any order, new rows, or both. Training rows are recognised, and scored as if the fit had not
        seen them, or you are warned that they are too few for that. Each row is scored by itself, in a series too.
        A DataFrame may have further columns.
    prior_mean, prior_std, covariates, size_factors, inputs
        As in the model's `transform`. Inputs and groups that are columns of `data` are found by their names.
    groups : array-like of shape (n_rows,), optional
        For any model: a label for each row's subject, such as a patient or a run. Training rows with the same label
        are held out together, so that the skill is that which new subjects would get. Copies of a row and stretches of
        a series are found without it. A model of mixed columns that was fitted without these groups is fitted five
        more times.

    Returns
    -------
    Assessment
        With the DataFrames `dimensions`, `columns` and `rows`.

    Examples
    --------
    >>> import gplvm
    >>> X, _ = gplvm.datasets.s_curve(200)
    >>> model = gplvm.PPCA().fit(X)
    >>> rows = assess(model, X[:2].assign(y=[1, -999])).rows
    >>> rows.loc[1, ["foreign", "worst_column", "measured"]].tolist()
    [np.True_, 'y', np.float64(-999.0)]
    """
    require_latent_model(
        model, f"assess takes a model of a table, such as a BayesianGPLVM, not a {type(model).__name__}."
    )
    refuse_unfitted(model, inputs, None)
    per_row = PerRow(prior_mean, prior_std, covariates, size_factors, inputs, groups)
    per_row = with_named_conditions(model, data, per_row)
    return assess_table(model, without_further_columns(model, data), per_row)


def assess_table(model: LatentModel, data: Any, per_row: PerRow, embedding: np.ndarray | None = None) -> Assessment:
    """Assess a table that has just the model's columns. An `embedding` of its rows spares placing them."""
    description = model.map_.description
    rows = read_rows(model, data, per_row if description.holds_out_groups else per_row._replace(groups=None))
    training = Estimate(model.embedding_, model.posterior_std_)
    measured = model.map_.cross_validate(rows, training, embedding)
    if not description.holds_out_groups:
        measured = _with_dependent_rows_together(model, data, rows, measured, per_row.groups)
    elif description.inputs and model.map_.is_training_table(rows):
        measured = _with_drift_refitted(model, data, rows, measured, per_row)
    dimensions = DimensionSummary.of(model, measured.explained)
    index = pd.Index(dimension_names(len(measured.explained)), name="dimension")
    return Assessment(
        dimensions=pd.DataFrame({"explained": dimensions.explained, "share": dimensions.shares}, index),
        columns=pd.DataFrame(measured.columns, _column_index(model), ["skill", "coverage"]),
        rows=_rows_table(model, measured.rows, data),
        held_out_together=measured.dependence.causes if measured.dependence else (),
        predicts_views=description.view_shares is not None,
        refit_shift=refit_shift(model, dimensions.shares),
    )


def assess_rows(model: LatentModel, data: Any, per_row: PerRow, embedding: np.ndarray | None = None) -> pd.DataFrame:
    """Return only `Assessment.rows`. Every row is taken as new, so that none depends on the others."""
    rows = read_rows(model, data, per_row)
    return _rows_table(model, model.map_.score_rows(rows, embedding), data)


def _with_dependent_rows_together(
    model: LatentModel, data: Any, rows: Any, measured: CrossValidation, groups: Any
) -> CrossValidation:
    """Measure the columns again by refits, if the map's own folds split the user's groups, or any that can be found."""
    n_rows = len(measured.rows.score)
    subjects = None if groups is None else number_subjects(groups, n_rows)
    if measured.dependence is None or (subjects is None and measured.dependence.causes):
        return measured
    values = model.map_.measured_values(rows, np.arange(n_rows)).values
    if measured.order is not None:  # a series shows only in the order in which it was fitted
        data = _safe_indexing(data, measured.order)
        values = values[measured.order]
        subjects = None if subjects is None else subjects[measured.order]
    wanted = find_dependence(values, subjects)
    if not wanted.causes or measured.dependence.keeps_together(wanted):
        return measured
    return measured._replace(columns=refitted_skill(model, data, values, wanted, PerRow()), dependence=wanted)


def _with_drift_refitted(
    model: LatentModel, data: Any, rows: Any, measured: CrossValidation, per_row: PerRow
) -> CrossValidation:
    """Measure the columns again by refits, if the rows are a series that drifts and all of them were held out."""
    n_rows = len(measured.rows.score)
    dependence = measured.dependence
    if dependence is None or not dependence.drifts or len(dependence.groups) < n_rows:
        return measured
    values = model.map_.measured_values(rows, np.arange(n_rows)).values
    for training, _ in dependence.folds(np.arange(n_rows)).splits():
        if np.isnan(values[training]).all(0).any():  # a column that starts late, or ends early, cannot be fitted there
            return measured

    description = model.map_.description
    inputs = input_table(per_row.inputs, n_rows)
    if set(description.inputs) <= set(inputs.columns):
        classes = dict.fromkeys(description.class_inputs, "category")  # since a fold may have only one of them
        inputs = inputs[list(description.inputs)].astype(classes)
    columns = refitted_skill(model, data, values, dependence, per_row._replace(inputs=inputs))
    return measured._replace(columns=columns)


def _column_index(model: LatentModel) -> pd.Index:
    return pd.Index(modelled_columns(model), name="column")


def _rows_table(model: LatentModel, scores: RowScores, data: Any) -> pd.DataFrame:
    worst = scores.worst
    names = _column_index(model).to_numpy(object)[worst.column]
    names[worst.column < 0] = None
    typed_columns = model.map_.description.typed_columns
    table = {
        "score": scores.score,
        "p_value": scores.p_value,
        "foreign": scores.foreign,
        "worst_column": names,
        "measured": _with_labels(worst.measured, worst.column, typed_columns),
        "expected": _with_labels(worst.expected, worst.column, typed_columns),
    }
    return pd.DataFrame(table, row_names(data))


def _with_labels(values: np.ndarray, columns: np.ndarray, typed_columns: Sequence[TypedColumn]) -> np.ndarray:
    """Replace the positions of classes and named levels by their labels. Each value is of one of the `columns`."""
    if not any(column.labels for column in typed_columns):
        return values
    labelled = values.astype(object)
    for j, column in enumerate(typed_columns):
        rows = (columns == j) & ~np.isnan(values)
        if column.labels:
            labelled[rows] = np.array(column.labels, object)[values[rows].round().astype(int)]
    return labelled
