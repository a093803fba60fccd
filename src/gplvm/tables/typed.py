"""Columns of every kind, each in the type that suits it."""

import warnings
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables import numbers
from gplvm.tables.identifiers import warn_if_days
from gplvm.tables.roles import warn_if_meant_as_numbers
from gplvm.tables.sentinels import warn_of_sentinels
from gplvm.tables.spellings import unified
from gplvm.tables.table import Parsed, Table

_FEW = 10  # different numbers, which with a word or two may be classes such as 1, 2 and 3+


def typed(
    table: Table, names: Iterable[str], *, classes: Collection[str] = (), numeric: Collection[str] = ()
) -> pd.DataFrame:
    """These columns as floats, as text, or as the file's own categories, with NaN in the gaps.

    Among floats, a value that lies beyond a limit is text such as "<0.05". A few new rows may not show what a column
    is, so one that is named in `classes` stays text, and in one that is named in `numeric` a word is an error.
    """
    columns: dict[str, np.ndarray | pd.Categorical] = {}
    measured = {}
    for name in names:
        if name in table.categories and name not in numeric:
            columns[name] = _categorical(table, name)
        elif parsed := table.checked(name) if name in numeric else _as_numbers(table, name, classes):
            columns[name], measured[name] = _with_limits(parsed), parsed.values
        else:
            columns[name] = _as_text(table, name)
    warn_of_sentinels(measured)
    for name in measured:
        if name not in numeric:
            warn_if_days(table, name, measured[name])
    return pd.DataFrame(columns, table.index)


def _as_numbers(table: Table, name: str, classes: Collection[str]) -> Parsed | None:
    if name in classes and numbers.is_text(table.columns[name]):
        return None
    if not table.is_numeric(name):
        warn_if_meant_as_numbers(table, name)
        return None
    parsed = table.parsed(name)
    if parsed.stray is None:
        return parsed
    if not numbers.is_text(table.columns[name]):
        return table.checked(name)
    if len(np.unique(parsed.values)) > _FEW:
        cell = table.cell(name, parsed.stray)
        warnings.warn(
            f"{cell}, so the column is taken as text. Correct the cell, or name it with --missing if it is a gap.",
            stacklevel=3,
        )
    return None


def _with_limits(parsed: Parsed) -> np.ndarray:
    if not len(parsed.censored):
        return parsed.values
    cells = parsed.values.astype(object)
    cells[parsed.censored] = [f"{'<' if parsed.sides[i] < 0 else '>'}{cells[i]}" for i in parsed.censored]
    return cells


def _as_text(table: Table, name: str) -> np.ndarray:
    gaps = [gap for gap in numbers.MISSING if gap != "none"] + table.missing  # "None" answers many questions
    present, spelt = (
        numbers.without(table.columns[name], gaps),
        numbers.without(table.columns[name], ["", *table.missing]),
    )
    found = pc.unique(spelt).drop_null().to_pylist()
    # Among short codes, NA may be North America or sodium. Empty cells would show that gaps are marked otherwise.
    words = [own for own in found if own.lower() == "na"]
    if words and any(len(own) == 2 and own.isalpha() and own.lower() not in ("na", "no") for own in found):
        if kept := [own for own in words if own == "Na" or spelt.null_count]:
            present = pc.if_else(pc.is_in(spelt, pa.array(kept)), spelt, present)
        taken = "a class. If it marks a gap, give --missing NA" if kept else "a gap. If it is a class, rename it"
        warnings.warn(f"In column {name!r}, {words[0]!r} is taken as {taken}.", stacklevel=3)
    present = unified(present, name)
    return np.where(present.is_valid().to_numpy(), present.to_numpy(), np.nan)


def _categorical(table: Table, name: str) -> pd.Categorical:
    """The file has its own gaps, so no category is taken for one unless --missing names it."""
    column, (categories, ordered) = table.columns[name], table.categories[name]
    if not numbers.is_text(column):
        values = np.array(column.to_pylist(), object)  # in which whole numbers stay whole beside gaps
        values[np.isnan(table.parsed(name).values)] = None
        return pd.Categorical(values.tolist(), ordered=ordered)
    kept = [own for own in dict.fromkeys(map(str.strip, categories)) if own.lower() not in ["", *table.missing]]
    codes = pd.Index(kept, dtype=object).get_indexer(numbers.without(column, [""]).to_numpy())
    return pd.Categorical.from_codes(codes, kept, ordered)
