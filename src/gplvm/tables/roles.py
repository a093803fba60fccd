"""Which columns are measurements, and which are ids, text or labels."""

import re
import warnings
from collections.abc import Collection
from itertools import dropwhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables import numbers
from gplvm.tables.names import IDENTIFIER, INDEX, require_columns
from gplvm.tables.table import Table

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_DROP_IT = ", or leave the column out with --drop"
_SHUFFLED_IDS = 10  # rows: fewer measurements could be consecutive numbers by chance


def measurements(
    table: Table, label: str | None, dropped: list[str], others: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers to fit, and the text of the columns that are set aside, among them the label and the `others`."""
    labelled = [] if label is None else [label]
    require_columns(table, dropped, "--drop")
    require_columns(table, labelled, "--label")
    used = measurement_columns(table, {*dropped, *labelled, *others})
    if not used:
        raise ValueError(
            f"{table.path} has no numeric columns left to fit. "
            "Give a table of measurements, separated by commas, semicolons or tabs."
        )
    taken = {*used, *dropped} - {label}
    values, aside = table.numbers(used, _DROP_IT), table.text(name for name in table if name not in taken)
    _warn_of_margins(table, values, aside)
    return values, aside


def _warn_of_margins(table: Table, values: pd.DataFrame, aside: pd.DataFrame) -> None:
    """A row of units at the top, or of totals at the bottom, may pass for an observation."""
    if values.iloc[0].isna().all():
        cell = table.cell(values.columns[0], 0)
        warnings.warn(f"{cell}, and that observation has no numbers. If it gives units, delete it.", stacklevel=2)
    for name in aside.columns[:1]:
        if _TOTAL.fullmatch(aside[name].iloc[-1].strip()) and aside[name].iloc[-1] not in aside[name].to_numpy()[:-1]:
            cell = table.cell(name, len(table) - 1)
            warnings.warn(f"{cell}, and is used as an observation. If it sums up the others, delete it.", stacklevel=2)


def measurement_columns(table: Table, excluded: Collection[str | None] = ()) -> list[str]:
    """The columns that are neither text nor ids. One that mixes numbers with a few words is kept, to fail later."""
    names = [name for name in table if name not in excluded]
    rest = [name for name in names if not (name in table.indexes or INDEX.fullmatch(name))]
    if rest[:1] != names[:1]:  # an index stands in front
        rest = list(dropwhile(lambda name: _is_reread_row_name(table, name), rest))
    return [name for name in rest if _is_measurement(table, name, name == rest[0])]


def _is_reread_row_name(table: Table, name: str) -> bool:
    """R's read.csv turns row names into a column X, which write.csv then puts behind new ones."""
    values = numbers.plain_floats(table.columns[name]) if re.fullmatch(r"X(\.\d)?", name) else None
    return values is not None and bool((values % 1 == 0).all() and values[0] >= 1 and (np.diff(values) > 0).all())


def _is_measurement(table: Table, name: str, is_first: bool) -> bool:
    column = table.columns[name]
    if name in table.labels or IDENTIFIER.fullmatch(name):
        return False
    if is_first and _counts_rows(column):
        return False
    if not numbers.is_text(column):
        return True
    if numbers.is_mostly_numbers(column):
        return not _is_padded_serial(column)
    _warn_if_words_outnumber_measurements(table, name)
    return False


def _counts_rows(column: pa.ChunkedArray) -> bool:
    if numbers.is_text(column):
        column = pc.replace_substring_regex(pc.utf8_trim_whitespace(column), ",0{1,2}$", "")
    values = numbers.plain_floats(column)
    if values is None or len(values) < 2 or not np.isfinite(values).all():
        return False
    return bool((np.diff(np.sort(values) if len(values) >= _SHUFFLED_IDS else values) == 1).all())


def _is_padded_serial(column: pa.ChunkedArray) -> bool:
    """Whole numbers that all differ, with leading zeros, as in 007."""
    head = column.slice(0, 10).to_pylist()
    if not all(map(str.isdigit, head)) or len(set(head)) < len(head) or len(column.unique()) < len(column):
        return False
    return pc.all(pc.ascii_is_decimal(column)).as_py() and pc.any(numbers.matches(column, r"0\d+")).as_py()


def _warn_if_words_outnumber_measurements(table: Table, name: str) -> None:
    present = numbers.without(table.columns[name], numbers.MISSING)
    numeric = numbers.looks_numeric(present)
    if len(present.filter(numeric).unique()) > 2 >= len(present.filter(pc.invert(numeric)).unique()):
        cell = table.cell(name, pc.index(numeric, False).as_py())
        warnings.warn(
            f"{cell}. The column has more words than numbers, so it is set aside. To use it, empty those cells.",
            stacklevel=2,
        )
