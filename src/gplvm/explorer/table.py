"""`explore`: the page for a table, or for a set of images.

The user's data is split into the fitted columns and *annotations*, which are whatever else is known of each row.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gplvm.assessment import Assessment
from gplvm.data import counts
from gplvm.data.units import PerRow
from gplvm.explorer import privacy
from gplvm.explorer.page import Report
from gplvm.explorer.points import page_header
from gplvm.explorer.scene import model_scene
from gplvm.explorer.summary import Words
from gplvm.explorer.training_rows import TrainingRows
from gplvm.io.tables import listed
from gplvm.maps.description import Description
from gplvm.models.base import (
    LatentModel,
    feature_names,
    modelled_columns,
    refuse_unfitted,
    require_latent_model,
    with_named_conditions,
)


class _SplitData(NamedTuple):
    table: Any  # the columns that the fit was given, named only if the model's are. None if there is no data.
    names: list  # what a DataFrame calls those columns
    annotations: pd.DataFrame  # whatever else it says about each row, its index included


def explore(
    model: Any,
    data: Any = None,
    *,
    labels: Any = None,
    image_shape: Sequence[int] | None = None,
    size_factors: Any = None,
    covariates: Any = None,
    inputs: Any = None,
    groups: Any = None,
    assessment: Assessment | None = None,
    title: str | None = None,
    warnings: Sequence[str] = (),
    ids: str | Sequence[str] = (),
) -> Report:
    """A page on which to move over the map, see the data that the model expects there, and judge the fit.

    Parameters
    ----------
    model : a fitted model of a table
    data : DataFrame or array-like, optional
        The training rows, in their order at the fit: any other is refused.
        The fitted columns go into the page, to colour by and to compare with the model.
        Of a DataFrame's index and further columns, only classes to colour by do, and what `labels` and `ids` name.
    labels : str or array-like of shape (n_rows,), optional
        What to colour by at first: the name of a column of `data`, or a value for each row.
    image_shape : (height, width) or (height, width, 3), optional
        Show each row as a picture. Its columns are the pixels, line by line from the top.
    size_factors, covariates, inputs, groups : optional
        Those that `fit` was given. Any of the last three that are columns of `data` are found by their names.
    assessment : Assessment, optional
        That of `data`, if you have it from `gplvm.assess` already. Otherwise that is called, without any prior, which
        for a drifting series fits the model five more times.
    title : str, optional
    warnings : sequence of str
        Cautions to show at the top of the page.
    ids : str or sequence of str
        Further columns of `data` to put into the page, such as names to search for. An unnamed index is "index".

    Examples
    --------
    >>> import gplvm
    >>> X, position = gplvm.datasets.s_curve(100)
    >>> gplvm.explore(gplvm.PPCA().fit(X), X, labels=position, title="An S")
    <Report 'An S': write it with .save('report.html')>
    """
    kind = type(model).__name__
    require_latent_model(
        model,
        f"explore takes a model of a table, not a {kind}. For styles, tasks and cells use "
        "mocap.plot.explore, transfer.plot.explore and singlecell.pl.explore.",
    )
    description = model.map_.description
    if description.typed_columns and any(given is not None for given in (image_shape, size_factors, covariates)):
        raise ValueError(f"A {kind} has no images, size factors or covariates. Leave those arguments out.")
    refuse_unfitted(model, inputs, groups)
    image = None if image_shape is None else image_view(image_shape, model.n_features_in_)

    split = _split_data(model, data, labels)
    colour = _add_labels(split, labels, model)
    _check_assessment(model, assessment)
    counts.size_factors(size_factors, len(model.embedding_), counts=description.counts)  # which checks them
    named = [colour, *privacy.names_in(ids, [*split.annotations, *split.names])]
    named += privacy.non_identifying_columns(split.annotations, [*description.covariates, *description.inputs])
    if covariates is None and description.covariates and set(description.covariates) <= set(split.annotations):
        covariates = split.annotations[list(description.covariates)]

    annotations, warnings = privacy.withhold_private(
        _with_set_aside(split, description), warnings, named, description.withheld
    )
    per_row = PerRow(covariates=covariates, size_factors=size_factors, inputs=inputs, groups=groups)
    per_row = with_named_conditions(model, data, per_row)
    if description.grouped and not description.typed_columns and per_row.groups is None:
        per_row = per_row._replace(groups=np.unique(model.embedding_, axis=0, return_inverse=True)[1])
    training_rows = None if data is None else TrainingRows(split.table, per_row)
    if training_rows is not None:
        training_rows.check_order(model)
    words = Words("row", "column") if image is None else Words("image", "pixel")
    scene = model_scene(model, annotations, words, training_rows, assessment, images=image is not None)
    scene["colour"] = colour or _default_colour(description, scene)
    profile = {"kind": "profile", "unordered": bool(description.typed_columns)}  # mixed kinds make no curve
    return Report(scene | page_header(title or "Latent map", image or profile, warnings))


def image_view(shape: Sequence[int], n_columns: int) -> dict[str, Any]:
    """Check the shape of the images that rows are, and return the view that paints them."""
    sizes = np.ravel(shape).tolist()
    full_shape = [*sizes, 1] if len(sizes) == 2 else sizes  # height, width and channels
    is_image = len(full_shape) == 3 and full_shape[-1] in (1, 3) and min(full_shape) >= 1
    if not is_image or prod(full_shape) != n_columns:
        raise ValueError(
            f"Images of shape {'x'.join(map(str, sizes))} do not match the {n_columns} columns that are fitted. "
            "Give their height and width, and then 3 if they are in colour."
        )
    return {"kind": "image", "shape": full_shape}


def _default_colour(description: Description, scene: dict[str, Any]) -> str | None:
    """Return the column that the model suggests. A page without measurements has only its decoded values."""
    if description.colour_by is None:
        return None
    if "measured" in scene["columns"]:
        return str(description.colour_by)
    return f"{description.colour_by} (fitted)"


def _split_data(model: LatentModel, data: Any, labels: Any) -> _SplitData:
    """Check that the data has the training table's shape, and find the model's columns in it."""
    n_rows = len(model.embedding_)
    no_annotations = pd.DataFrame(index=range(n_rows))
    if data is None:
        return _SplitData(None, [], no_annotations)

    fitted_names = feature_names(model)
    if not isinstance(data, pd.DataFrame):
        _check_shape(model, np.shape(data))
        if fitted_names is not None and not issparse(data):
            data = pd.DataFrame(np.asarray(data), columns=fitted_names)
        return _SplitData(data, [], no_annotations)

    names = _guess_columns(model, data, labels) if fitted_names is None else list(fitted_names)
    absent = [name for name in names if name not in data]
    if absent:
        raise ValueError(f"data lacks the model's columns {listed(absent)}. Give the table that was fitted.")
    _check_shape(model, (len(data), len(names)))
    table = data[names].set_axis(range(len(names)) if fitted_names is None else fitted_names, axis=1)
    has_default_index = data.index.names == [None] and data.index.equals(no_annotations.index)
    annotations = data.drop(columns=names).reset_index(drop=has_default_index, allow_duplicates=True)
    return _SplitData(table, names, annotations)


def _guess_columns(model: LatentModel, data: pd.DataFrame, labels: Any) -> list:
    """For a model whose columns have no names, return every column that it could take, apart from the labels."""
    candidates = data.head(0)
    if isinstance(labels, str):
        candidates = candidates.drop(columns=labels, errors="ignore")
    if not model.map_.description.typed_columns:
        candidates = candidates.select_dtypes(["number", bool])
    return list(candidates.columns)


def _check_shape(model: LatentModel, given: tuple[int, ...]) -> None:
    shape = (len(model.embedding_), model.n_features_in_)
    if given != shape:
        raise ValueError(f"data has shape {given}, and the model was fitted on {shape}. Give those rows.")


def _check_assessment(model: LatentModel, assessment: Assessment | None) -> None:
    if assessment is None:
        return
    if len(assessment.rows) != len(model.embedding_) or len(assessment.columns) != len(modelled_columns(model)):
        raise ValueError("assessment is not of the rows that the model was fitted on. Give theirs, or leave it out.")


def _add_labels(split: _SplitData, labels: Any, model: LatentModel) -> str | None:
    """Add labels that are given as values to the annotations. Return the name of what to colour by."""
    annotations = split.annotations
    if labels is None:
        return None
    if isinstance(labels, str):
        known = [str(name) for name in annotations]
        fitted_names = feature_names(model)
        if split.table is not None and fitted_names is not None:
            known += list(fitted_names)
        if labels not in known:
            raise ValueError(f"labels names {labels!r}, which is not a column of data. Choose from: {listed(known)}.")
        return labels
    if np.shape(labels) != (len(annotations),):
        raise ValueError(f"labels has shape {np.shape(labels)}. Give one for each of the {len(annotations)} rows.")
    series = pd.Series(labels)
    name = "label" if series.name is None else str(series.name)
    annotations[name] = series.array
    return name


def _with_set_aside(split: _SplitData, description: Description) -> pd.DataFrame:
    """Return the annotations, and beside them the columns that the fit was given but does not model."""
    if split.table is None or not description.typed_columns:
        return split.annotations
    frame = split.table if isinstance(split.table, pd.DataFrame) else pd.DataFrame(split.table).infer_objects()
    positions = np.delete(np.arange(frame.shape[1]), [column.position for column in description.typed_columns])
    set_aside = frame.iloc[:, positions].set_axis(split.annotations.index)
    return pd.concat([split.annotations, set_aside], axis=1)
