"""Deciding what each column of a table is for: a field, the subject, the time, or nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from gplvm.residuals.columns.fields import Field, TableCells, list_names, read_cells, sentinels_in
from gplvm.residuals.columns.identifiers import Subjects, find_subjects, without_identifiers
from gplvm.residuals.columns.kinds import infer_fields
from gplvm.residuals.columns.times import TimeColumn

_LEAST_SUBJECTS = 3  # that a map of subjects needs


class Roles(NamedTuple):
    """A training table, as it is read."""

    fields: tuple[Field, ...]
    cells: TableCells  # without the sentinels
    sentinels: np.ndarray  # a mask
    subjects: Subjects | None  # from the column that the user names, or else from an id that repeats
    time: TimeColumn | None


def assign_roles(frame: pd.DataFrame, kinds: Any, group_column: Any, time_column: Any) -> Roles:
    """Check the user's arguments against the table, and infer the rest."""
    group_place = _place_of("group_column", group_column, frame, kinds)
    time_place = _place_of("time_column", time_column, frame, kinds)
    if group_place is not None and group_place == time_place:
        raise ValueError(f"Column {group_column!r} is both the group_column and the time_column. Give it one role.")
    if group_place is not None:
        _check_groups(frame.iloc[:, group_place])
    time = None if time_place is None else TimeColumn.infer(frame, time_place)

    reserved = [place for place in (group_place, time_place) if place is not None]
    readable = infer_fields(frame, kinds, reserved)
    fields = without_identifiers(readable, frame)
    cells = read_cells(fields, frame)
    sentinels = sentinels_in(fields, cells)
    cells = cells.without(sentinels)
    if group_place is None:
        subjects = find_subjects(fields, frame, cells, [field.place for field in readable], reserved)
    else:
        subjects = Subjects.of(frame, group_place, cells)
    return Roles(fields, cells, sentinels, subjects, time)


def _place_of(role: str, name: Any, frame: pd.DataFrame, kinds: Any) -> int | None:
    if name is None:
        return None
    if not is_hashable(name) or name not in list(frame.columns):
        raise ValueError(f"{role} is {name!r}, which is not a column. Choose from: {list_names(frame.columns)}.")
    if isinstance(kinds, Mapping) and name in kinds:
        raise ValueError(f"Column {name!r} is the {role}, and is also in kinds. Give it one role.")
    return list(frame.columns).index(name)


def _check_groups(column: pd.Series) -> None:
    if not column.map(is_hashable).all():
        raise ValueError(f"The group_column {column.name!r} holds lists or the like. Give it one value in each cell.")
    if column.nunique() < _LEAST_SUBJECTS:
        raise ValueError(
            f"A map of subjects needs at least {_LEAST_SUBJECTS}, and the group_column {column.name!r} has "
            f"{column.nunique()}. Name another column, or none."
        )
