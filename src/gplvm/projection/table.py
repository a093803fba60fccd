"""`project`: a model's picture as a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from gplvm.data.units import PerRow
from gplvm.maps.interface import Estimate
from gplvm.models.base import (
    LatentModel,
    require_latent_model,
    row_names,
    with_named_conditions,
    with_refits,
    without_further_columns,
    without_refits,
)
from gplvm.projection.picture import picture_of

COLUMNS = ["map_x", "map_y", "map_x_std", "map_y_std"]


def project(model: Any, data: Any = None, **per_row: Any) -> pd.DataFrame:
    """Draw all of a model's dimensions in two, keeping both the rows' neighbours and their overall arrangement.

    Where two latent dimensions suffice, the picture is those two. Otherwise it is t-SNE of the decoded rows, pulled
    towards their principal components. That is computed on the first call, and then kept and saved with the model.

    Parameters
    ----------
    model : a fitted model of a table
    data : DataFrame or array-like of shape (n_rows, n_columns), optional
        New rows to place in the picture, which does not change. They may have missing values, and a DataFrame may have
        further columns. By default, the rows that were fitted.
    **per_row
        Any arguments of the model's `transform` for the new rows, such as `covariates` or `times`. Inputs and groups
        that are columns of `data` are found by their names.

    Returns
    -------
    DataFrame
        With the index of `data`, or else with the fitted rows numbered from zero. `map_x` and `map_y` are each row's
        position. `map_x_std` and `map_y_std` include how far a refit would move it. In t-SNE, missing values widen them
        only if they leave the row less sure than that. A model of one dimension has zeros for `map_y`.

    Examples
    --------
    >>> import gplvm
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> model = gplvm.PPCA(10).fit(X[:100])
    >>> project(model).columns.tolist()
    ['map_x', 'map_y', 'map_x_std', 'map_y_std']
    >>> project(model, X[100:105]).shape
    (5, 4)
    """
    require_latent_model(
        model,
        f"project takes a model of a table, such as a BayesianGPLVM, not a {type(model).__name__}. For the tasks of "
        "an LVMOGP use task_embedding_ or transfer.plot.tasks, and for cells singlecell.tl.embed.",
    )
    if data is None:
        if per_row:
            raise ValueError(f"{next(iter(per_row))} is for new rows. Give those as data too, or leave it out.")
        picture = picture_of(model)
        return pd.DataFrame(np.hstack([picture.positions, picture.std]), columns=COLUMNS)
    named = with_named_conditions(model, data, PerRow())._asdict()
    per_row = {name: value for name, value in named.items() if value is not None} | per_row
    _, in_picture = place_rows(model, without_further_columns(model, data), **per_row)
    return pd.DataFrame(np.hstack(in_picture), row_names(data), COLUMNS)


def place_rows(model: LatentModel, data: Any, **per_row: Any) -> tuple[Estimate, Estimate]:
    """Return what `transform` gives for new rows, and their positions in the picture. They are placed only once."""
    mean, std = without_refits(model).transform(data, return_std=True, **per_row)
    posterior = Estimate(np.asarray(mean), std)
    return with_refits(model, posterior), picture_of(model).place(posterior)
