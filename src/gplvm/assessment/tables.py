"""`assess`: a map's cross-validation on a table, as three DataFrames with the user's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gplvm.assessment.arrangement import refit_shift
from gplvm.assessment.dimensions import DimensionSummary
from gplvm.assessment.refits import with_drift_refitted, with_groups_refitted
from gplvm.assessment.result import Assessment
from gplvm.data.units import PerRow
from gplvm.maps.description import TypedColumn
from gplvm.maps.interface import Estimate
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
        seen them. If they are too few for that, you are warned, and they have no part in the skill. Each row is scored
        by itself, in a series too. For a series that drifts, the model is fitted five more times, with the arguments
        that are given here. A DataFrame may have further columns.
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
    rows = read_rows_to_assess(model, data, per_row)
    training = Estimate(model.embedding_, model.posterior_std_)
    measured = model.map_.cross_validate(rows, training, embedding)
    if description.holds_out_groups:  # by an approximation, which only a drifting series defeats
        measured = with_drift_refitted(model, rows, measured, per_row)
    else:
        measured = with_groups_refitted(model, data, rows, measured, per_row.groups)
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


def read_rows_to_assess(model: LatentModel, data: Any, per_row: PerRow) -> Any:
    """Do as `read_rows` does, but keep `groups` from a map that cannot hold them out, and would refuse them."""
    holds_out_groups = model.map_.description.holds_out_groups
    return read_rows(model, data, per_row if holds_out_groups else per_row._replace(groups=None))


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
