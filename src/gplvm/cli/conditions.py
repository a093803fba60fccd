"""Reading the columns that a model of numbers takes as `inputs` and `groups`, for a fit and for a saved model."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from gplvm.data.columns.missing import UNKNOWN
from gplvm.data.inputs import has_text_names
from gplvm.io import tables
from gplvm.maps.description import Description

_ISO_DATE = r"\d{4}-\d\d-\d\d([ T].*)?"


def read_conditions(
    cells: tables.Table, inputs: Sequence[str], group: str | None, classes: Collection[str] = ()
) -> dict[str, Any]:
    """Return the arguments `inputs` and `groups`, for those that are named. Inputs among `classes` stay text."""
    arguments = {}
    if inputs:
        columns = {name: _read_input(cells, name, is_class=name in classes) for name in inputs}
        arguments["inputs"] = pd.DataFrame(columns)
    if group is not None:
        labels = cells.classes([group])[group]
        arguments["groups"] = _complete(cells, labels.mask(labels == ""), "group")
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
    """A column as numbers, dates or classes, whichever it holds."""
    text = cells.classes([name])[name]
    if not is_class and cells.is_numeric(name):
        return _complete(cells, cells.numbers([name])[name], "input")
    column = text.mask(text.str.lower().isin({"", *UNKNOWN}))
    if not is_class and column.dropna().str.fullmatch(_ISO_DATE).all():
        column = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    return _complete(cells, column, "input")


def _complete(cells: tables.Table, column: pd.Series, role: str) -> pd.Series:
    """The same column, unless it lacks a value."""
    is_missing = column.isna().to_numpy()
    if is_missing.any():
        cell = cells.describe_cell(str(column.name), int(is_missing.argmax()))
        raise ValueError(f"{cell}, but every row needs its {role}. Give it a value, or delete the row.")
    return column
