"""`assess`: a map's cross-validation on a table, as three DataFrames with the user's names."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gplvm.assessment.result import Assessment
from gplvm.data.units import PerRow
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
        The training table, or new rows. The training table is recognised, and its rows are scored as if the fit had
        not seen them. Each row is scored by itself, in a series too. A DataFrame may have further columns.
    prior_mean, prior_std, covariates, size_factors, inputs, groups
        As in the model's `transform`. Inputs and groups that are columns of `data` are found by their names.

    Returns
    -------
    Assessment
        With the DataFrames `dimensions`, `columns` and `rows`.

    Examples
    --------
    >>> import gplvm
    >>> X, _ = gplvm.datasets.s_curve(200)
    >>> model = gplvm.PPCA().fit(X)
    >>> assess(model, X[:2].assign(y=[1, -999])).rows[["foreign", "worst_column"]]
       foreign worst_column
    0    False            x
    1     True            y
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
    rows = read_rows(model, data, per_row)
    training = Estimate(model.embedding_, model.embedding_std_)
    measured = model.map_.cross_validate(rows, training, embedding)
    dimensions = pd.Index(dimension_names(len(measured.explained)), name="dimension")
    return Assessment(
        dimensions=pd.DataFrame({"explained": measured.explained}, dimensions),
        columns=pd.DataFrame(measured.columns, _column_index(model), ["skill", "coverage"]),
        rows=_rows_table(measured.rows, _column_index(model), data),
    )


def assess_rows(model: LatentModel, data: Any, per_row: PerRow, embedding: np.ndarray | None = None) -> pd.DataFrame:
    """Return only `Assessment.rows`. Every row is taken as new, so that none depends on the others."""
    rows = read_rows(model, data, per_row)
    return _rows_table(model.map_.score_rows(rows, embedding), _column_index(model), data)


def _column_index(model: LatentModel) -> pd.Index:
    return pd.Index(modelled_columns(model), name="column")


def _rows_table(scores: RowScores, columns: pd.Index, data: Any) -> pd.DataFrame:
    worst = columns.to_numpy(object)[scores.worst]
    worst[scores.worst < 0] = None
    table = {"score": scores.score, "p_value": scores.p_value, "foreign": scores.foreign, "worst_column": worst}
    return pd.DataFrame(table, row_names(data))
