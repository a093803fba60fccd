"""The page for a table, or for a set of images."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from gplvm.data import counts
from gplvm.explorer.page import Report
from gplvm.explorer.scene import model_scene
from gplvm.models.base import LatentModel
from gplvm.tables import listed


def explore(
    model: Any,
    data: Any = None,
    *,
    labels: Any = None,
    image_shape: Sequence[int] | None = None,
    size_factors: Any = None,
    title: str | None = None,
    warnings: Sequence[str] = (),
) -> Report:
    """A page on which to move over the map, and see the data that the model generates there.

    Parameters
    ----------
    model : a fitted model of a table
    data : DataFrame or array-like, optional
        The training rows, in order. They go into the page, to colour by and to compare with the model. A DataFrame's
        index and further columns can be searched and coloured by as well.
    labels : str or array-like of shape (n_rows,), optional
        What to colour by at first: the name of a column of `data`, or a value for each row.
    image_shape : (height, width) or (height, width, 3), optional
        Show each row as a picture. Its columns are the pixels, line by line from the top.
    size_factors : array-like, optional
        For counts, those that `fit` was given. They bring `data` to the scale of the generated rows.
    title : str, optional
    warnings : sequence of str
        Cautions to show at the top of the page.

    Examples
    --------
    >>> import gplvm
    >>> Y, position = gplvm.datasets.s_curve(100)
    >>> gplvm.explore(gplvm.PPCA().fit(Y), Y, labels=position, title="An S")
    <Report 'An S': write it with .save('report.html')>
    """
    if not isinstance(model, LatentModel):
        raise TypeError(
            f"explore takes a model of a table, not a {type(model).__name__}. For styles, tasks and cells use "
            "mocap.plot.explore, transfer.plot.explore and singlecell.pl.explore."
        )
    check_is_fitted(model)
    view = {"kind": "profile"} if image_shape is None else image_view(image_shape, model.n_features_in_)
    columns, annotations = _parts(model, data, labels)
    factors = counts.size_factors(size_factors, len(annotations), counts=bool(model.map_.units.counts))
    colour = _with_labels(annotations, labels, [] if data is None else getattr(model, "feature_names_in_", []))

    def measured(rows: np.ndarray) -> np.ndarray:
        if isinstance(data, pd.DataFrame):
            values = data.iloc[rows][columns].to_numpy(float, na_value=np.nan)
        else:
            values = data.tocsr()[rows].toarray() if issparse(data) else np.asarray(data)[rows].astype(float)
        return values / model.map_.units.counts.sizes(values, factors[rows]) if model.map_.units.counts else values

    noun, item = ("row", "column") if image_shape is None else ("image", "value")
    reader = None if data is None else measured
    scene = model_scene(model, annotations, noun=noun, item=item, warnings=warnings, colour=colour, measured=reader)
    return Report(scene | {"title": title or "Latent map", "view": view})


def image_view(shape: Sequence[int], n_columns: int) -> dict[str, Any]:
    sizes = np.ravel(shape).tolist()
    if len(sizes) < 2 or sizes[2:] not in ([], [1], [3]) or min(sizes) < 1 or prod(sizes) != n_columns:
        raise ValueError(
            f"Images of shape {'x'.join(map(str, sizes))} do not match the {n_columns} columns that are fitted. "
            "Give their height and width, and then 3 if they are in colour."
        )
    return {"kind": "image", "shape": [*sizes, 1][:3]}


def _parts(model: Any, data: Any, labels: Any) -> tuple[list, pd.DataFrame]:
    """The names of the model's columns in a DataFrame, and whatever else it says about each row."""
    shape = len(model.embedding_), model.n_features_in_
    names, annotations, given = [], pd.DataFrame(index=range(shape[0])), shape if data is None else np.shape(data)
    if isinstance(data, pd.DataFrame):
        numeric = data.head(0).drop(columns=[labels] * isinstance(labels, str), errors="ignore")
        names = list(getattr(model, "feature_names_in_", numeric.select_dtypes(["number", bool]).columns))
        if absent := [name for name in names if name not in data]:
            raise ValueError(f"data lacks the model's columns {listed(absent)}. Give the table that was fitted.")
        numbered = data.index.names == [None] and data.index.equals(annotations.index)
        annotations = data.drop(columns=names).reset_index(drop=numbered, allow_duplicates=True)
        given = len(data), len(names)
    if given != shape:
        raise ValueError(f"data has shape {given}, and the model was fitted on {shape}. Give those rows.")
    return names, annotations


def _with_labels(annotations: pd.DataFrame, labels: Any, columns: Sequence[str]) -> str | None:
    """Add any labels to the annotations, and give the name of what to colour by."""
    if isinstance(labels, str) and labels not in (known := [*map(str, annotations), *columns]):
        raise ValueError(f"labels names {labels!r}, which is not a column of data. Choose from: {listed(known)}.")
    if labels is None or isinstance(labels, str):
        return labels
    if np.shape(labels) != (len(annotations),):
        raise ValueError(f"labels has shape {np.shape(labels)}. Give one for each of the {len(annotations)} rows.")
    series = pd.Series(labels)
    name = "label" if series.name is None else str(series.name)
    annotations[name] = series.array
    return name
