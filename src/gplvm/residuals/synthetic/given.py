"""Reading the cells that samples must agree with, and warning if the training rows have nothing like them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from gplvm.data.checks import warn
from gplvm.residuals.columns.fields import TableCells, list_names, plain_value
from gplvm.residuals.columns.frames import field_index
from gplvm.residuals.fitted import FittedTable

_FAR = 0.5  # standard deviations in each given column, by root mean square, from the nearest training row
_CLASS_DISTANCE = 3.0  # that a row of another class counts as, in standard deviations of one column


def check_given(given: Any) -> dict[Any, Any]:
    """The user's argument as a dict with one value for each column."""
    if given is None:
        return {}
    if isinstance(given, pd.Series):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        raise ValueError(f'given must be a dict such as {{"species": "Gentoo"}}, not {type(given).__name__}.')
    for name, value in given.items():
        if not is_scalar(value) or pd.isna(value) or not str(value).strip():
            raise ValueError(f"given has {value!r} for {name!r}. Give it one value, or leave it out.")
    return dict(given)


def read_given(table: FittedTable, given: Mapping[Any, Any]) -> TableCells:
    """One row of cells, with NaN wherever nothing is given."""
    shape = 1, len(table.fields)
    cells = TableCells(np.full(shape, np.nan), np.zeros(shape, np.int8))
    for name, value in given.items():
        j = field_index(table.fields, name)
        field = table.fields[j]
        column = pd.Series([value], ["given"])
        if field.is_labelled and field.unseen_values(column):
            choices = list_names(field.labels)
            raise ValueError(f"Column {name!r} has no class {plain_value(value)!r}. Choose from: {choices}.")
        cells.values[:, j], cells.sides[:, j] = field.read(column)
    if given:
        _warn_if_outside(table, cells)
    return cells


def _warn_if_outside(table: FittedTable, cells: TableCells) -> None:
    """Warn of a value beyond its column's range, or else of values that no training row has together."""
    outside = []
    for j, _, quantity in table.coding.quantities():
        value = cells.values[0, j]
        side = cells.sides[0, j]
        low, high = quantity.quantiles[[0, -1]]
        if (value < low and side <= 0) or (value > high and side >= 0):
            outside.append(f"{table.fields[j].name!r} is {value:g}, and the data runs from {low:g} to {high:g}")
    if outside:
        warn(f"The given cells lie outside the data, so these samples are an extrapolation: {'; '.join(outside)}.")
        return

    is_given = ~cells.unknown[0]
    if is_given.sum() > 1 and _distance_to_nearest(table, cells) > _FAR:
        names = list_names([field.name for field, given in zip(table.fields, is_given, strict=True) if given])
        warn(
            f"Together, the given cells of {names} lie outside the data: no training row is like them. "
            "These samples are an extrapolation."
        )


def _distance_to_nearest(table: FittedTable, cells: TableCells) -> float:
    coding = table.coding
    neighbours = table.neighbours
    differences = np.nan_to_num(neighbours.points - neighbours.standardise(coding.encode(cells.exact_values)))
    for _, columns, _ in coding.classes():
        differences[:, columns] *= _CLASS_DISTANCE / np.sqrt(2)  # two indicators differ
    return float(np.sqrt((differences**2).sum(1).min() / (~cells.unknown).sum()))
