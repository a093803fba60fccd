"""Reading the columns that a model of numbers takes as `inputs` and `groups`, for a fit and for a saved model."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from gplvm.cli.subjects import read_labels
from gplvm.data.columns.dates import is_date_column
from gplvm.data.inputs import has_text_names
from gplvm.io import tables
from gplvm.maps.description import Description


def read_conditions(
    cells: tables.Table, inputs: Sequence[str], group: str | None, classes: Collection[str] = ()
) -> dict[str, Any]:
    """Return the arguments `inputs` and `groups`, for those that are named. Inputs among `classes` stay text."""
    arguments = {}
    if inputs:
        columns = {name: _read_input(cells, name, is_class=name in classes) for name in inputs}
        arguments["inputs"] = pd.DataFrame(columns)
    if group is not None:
        arguments["groups"] = _complete(cells, read_labels(cells, group), "group")
    return arguments


def read_model_conditions(cells: tables.Table, description: Description) -> dict[str, Any]:
    """Read the inputs and groups that a model was fitted with, by their names."""
    is_group_unnamed = description.grouped and description.group_column is None
    if is_group_unnamed or (description.inputs and not has_text_names(description.inputs)):
        raise ValueError(
            "The model's inputs or groups have no names, so they cannot be found in a file. "
            "Fit it again with columns of a DataFrame, or use it from Python."
        )
    tables.require_columns(cells, description.inputs, "The model's list of inputs")
    if description.group_column is not None:
        tables.require_columns(cells, [description.group_column], "The model's group")
    return read_conditions(cells, description.inputs, description.group_column, description.class_inputs)


def _read_input(cells: tables.Table, name: str, *, is_class: bool) -> pd.Series:
    """A column as dates, numbers or classes, whichever it holds."""
    labels = read_labels(cells, name)
    if is_class:
        return _complete(cells, labels, "input")
    is_dated = is_date_column(name, pa.chunked_array([labels.dropna().tolist()], pa.string()))
    if is_dated:
        dates = pd.to_datetime(labels, format="ISO8601", utc=True, errors="coerce")
        is_unread = (dates.isna() & labels.notna()).to_numpy()
        if not is_unread.any():
            return _complete(cells, dates, "input")
        if not cells.is_numeric(name):  # a guess at its format might differ between the fit and a later file
            cell = cells.describe_cell(name, int(is_unread.argmax()))
            raise ValueError(f"{cell}. Write an input's dates as in 2024-01-15, or give it as a number of days.")
    return _complete(cells, cells.numbers([name])[name] if cells.is_numeric(name) else labels, "input")


def _complete(cells: tables.Table, column: pd.Series, role: str) -> pd.Series:
    """The same column, unless it lacks a value."""
    is_missing = column.isna().to_numpy()
    if is_missing.any():
        cell = cells.describe_cell(str(column.name), int(is_missing.argmax()))
        raise ValueError(f"{cell}, but every row needs its {role}. Give it a value, or delete the row.")
    return column
