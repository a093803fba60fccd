"""--group and --time: which columns say whose each row is and when it was measured, and reading them."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd
import typer

from gplvm.data.columns.missing import UNKNOWN
from gplvm.data.repeating_ids import find_repeating_id
from gplvm.io import tables

_MOST_COLUMNS = 200  # among which a repeating id is sought, since each must be parsed


class SubjectColumns(NamedTuple):
    """The names of the two columns."""

    group: str | None = None
    time: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in self if name]

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of the table model's constructor."""
        arguments = {"group_column": self.group, "time_column": self.time}
        return {argument: name for argument, name in arguments.items() if name}

    def check(self, cells: tables.Table, others: Mapping[str, Collection[str]]) -> None:
        """Raise an error if either is no column, or is also among those that one of the `others` flags names."""
        flags = {"--group": self.group, "--time": self.time}
        for flag, name in flags.items():
            if not name:
                continue
            tables.require_columns(cells, [name], flag)
            rivals = {other: [flags[other]] for other in flags if other != flag} | dict(others)
            for other, names in rivals.items():
                if name in names:
                    raise ValueError(f"{flag} names {name!r}, and so does {other}. Give the column only one role.")

    def with_repeating_id(
        self,
        cells: tables.Table,
        excluded: Collection[str],
        ids: Collection[str] = (),
        least_subjects: int = 0,
        inputs: Collection[str] = (),
    ) -> "SubjectColumns":
        """Take an id that repeats as the group, and say so, unless --group was given. An empty one means none."""
        found = self._find_repeating_id(cells, excluded, ids, inputs)
        if found is None or found.nunique() < least_subjects:
            return self

        notice = f"Taking {found.name} as the group, since its values repeat: {found.nunique():,} subjects."
        if self.time is None and not inputs:
            notice += " Give --time COL if a column says when each row was measured."
        typer.echo(f'{notice} For no group, give --group "".')
        return self._replace(group=str(found.name))

    def ids_to_hold_out(
        self, cells: tables.Table, excluded: Collection[str], ids: Collection[str], inputs: Collection[str] = ()
    ) -> pd.Series | None:
        """For a model without groups: return an id that repeats, and say that the checks will go by it."""
        found = self._find_repeating_id(cells, excluded, ids, inputs)
        if found is not None:
            typer.echo(f"The checks hold out whole subjects, since the values of {found.name} repeat.")
        return found

    def _find_repeating_id(
        self, cells: tables.Table, excluded: Collection[str], ids: Collection[str], inputs: Collection[str]
    ) -> pd.Series | None:
        """The time and the inputs are never the id, but a panel can be recognised by them."""
        if self.group is not None:
            return None
        known = [self.time, *inputs] if self.time else inputs
        names = [name for name in cells if name not in excluded and name not in known][:_MOST_COLUMNS]
        frame = pd.DataFrame({name: _numbers_or_text(cells, name) for name in names}, cells.index)
        found = find_repeating_id(frame, ids, [_numbers_or_text(cells, name).rename(name) for name in known])
        return None if found is None else frame[found]

    def joined_to(self, rows: pd.DataFrame, cells: tables.Table) -> pd.DataFrame:
        """Add the two columns to the `rows`, where the file has them."""
        rows = rows.copy()
        if self.group:
            rows[self.group] = read_labels(cells, self.group)
        if self.time:
            rows[self.time] = read_times(cells, self.time)
        return rows[[name for name in cells if name in rows]]


def read_times(cells: tables.Table, name: str) -> pd.Series:
    """Return a column of times as numbers, or else as the text of its dates."""
    if cells.is_numeric(name):
        return pd.Series(cells.require_numbers(name).values, cells.index)
    return read_labels(cells, name)


def _numbers_or_text(cells: tables.Table, name: str) -> pd.Series:
    if cells.is_numeric(name):
        return pd.Series(cells.parse_numbers(name).values, cells.index)
    return read_labels(cells, name)


def read_labels(cells: tables.Table, name: str) -> pd.Series:
    """A column's trimmed text. A mark such as NA counts as missing, so that it joins no rows into one subject."""
    text = cells.classes([name])[name]
    return text.mask(text.str.lower().isin({"", *UNKNOWN}))
