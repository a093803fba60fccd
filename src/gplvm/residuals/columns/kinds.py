"""Inferring whether each column holds numbers, counts, ordinal levels or classes, from its type and its values."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable

from gplvm.data.checks import one_of, warn
from gplvm.data.columns.classes import are_codes, distinct_classes, text_of
from gplvm.residuals.columns.fields import Field, list_names, parse_numbers, plain_value

KINDS = "number", "count", "ordinal", "class"
MAX_LEVELS = 10  # distinct whole numbers, up to which a column is taken for an ordinal scale
_MAX_FRACTIONAL_LEVELS = 5  # the same, if they are not whole
_MIN_ROWS_PER_LEVEL = 3  # with fewer, a handful of measurements would pass for a scale
_TAIL_SHARE = 0.02  # of the rows: a scale ends abruptly, while a count's largest value is rarer than this
_MAX_SINGLETON_SHARE = 0.3  # of rows that are alone in their class. With more, a column names its rows.
_DATE = re.compile(r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})\b")
_UNMODELLED_TYPES = "datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period", "bytes"


def infer_fields(frame: pd.DataFrame, kinds: Any, reserved: Collection[int] = ()) -> tuple[Field, ...]:
    """A field for each column that can be modelled, with a warning of any that cannot. `kinds` is the user's.

    The columns at the `reserved` positions have other roles.
    """
    if kinds is None:
        kinds = {}
    _check_names(frame, kinds)
    fields = []
    set_aside = []
    for place, (name, column) in enumerate(frame.items()):
        if place in reserved:
            continue
        field = _infer_field(place, column, kinds.get(name))
        if field is None:
            set_aside.append(name)
        else:
            fields.append(field)
    if not fields:
        raise ValueError("Every column holds names, dates or free text, so there is nothing to map. Add measurements.")
    if set_aside:
        warn(
            f"Set aside as names, dates or free text: {list_names(set_aside)}. If such a column holds classes, give it "
            'the kind "class" (--kind COLUMN=class on the command line).'
        )
    return tuple(fields)


def guess_numeric_kind(values: np.ndarray) -> str:
    """Whether a column of numbers is a "number", a "count" or an "ordinal".

    A few distinct values that recur are an ordinal, unless they start at 0 and trail off as counts do. Many distinct
    whole numbers that start at 0 or 1 are a count.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        return "number"
    is_whole = not (distinct % 1).any()
    max_levels = MAX_LEVELS if is_whole else _MAX_FRACTIONAL_LEVELS
    if len(distinct) <= max_levels and counts.sum() >= _MIN_ROWS_PER_LEVEL * len(distinct):
        has_tail = len(distinct) > 4 and counts[-1] < _TAIL_SHARE * counts.sum()
        return "count" if is_whole and distinct[0] == 0 and has_tail else "ordinal"
    if is_whole and 0 <= distinct[0] <= 1 and len(distinct) > MAX_LEVELS:
        return "count"
    return "number"


def _check_names(frame: pd.DataFrame, kinds: Any) -> None:
    if not isinstance(kinds, Mapping):
        raise ValueError(f'kinds must be a dict such as {{"origin": "class"}}, not {kinds!r}.')
    repeated = frame.columns[frame.columns.duplicated()]
    if len(repeated):
        raise ValueError(f"Two columns are named {repeated[0]!r}. Rename one of them.")
    unknown = [name for name in kinds if name not in frame.columns]
    if unknown:
        choices = list_names(frame.columns)
        raise ValueError(f"kinds names {unknown[0]!r}, which is not a column. Choose from: {choices}.")


def _infer_field(place: int, column: pd.Series, stated: Any) -> Field | None:
    """The field of a column, or None if it cannot be modelled. `stated` is a kind, a list of levels or None."""
    name = plain_value(column.name)
    levels_are_stated = isinstance(stated, list | tuple)
    if stated is not None and not levels_are_stated:
        one_of(f"The kind of column {name!r}", stated, KINDS)
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}. Give its two parts as two columns.")
    if column.isna().all():
        raise ValueError(f"Column {name!r} has no values. Drop it.")

    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    is_ordered = is_categorical and column.dtype.ordered
    dtype = "ordered" if is_ordered else str(column.dtype)
    field = Field(name, place, "class", dtype, labels=np.zeros(0, object), stated=stated is not None)
    if levels_are_stated:
        return _ordinal_field(field, column, stated)
    if is_ordered and stated in (None, "ordinal"):
        return _ordinal_field(field, column, column.dtype.categories)

    holds_lists = infer_dtype(column).startswith("mixed") and not column.map(is_hashable).all()
    if stated is None:
        if holds_lists or infer_dtype(column) in _UNMODELLED_TYPES or _spells_dates(column):
            return None
        if is_categorical or not _holds_numbers(column):
            return _class_field(field, column)
    elif holds_lists:
        raise ValueError(f"Column {name!r} holds lists or the like. Give it one value in each cell.")
    elif stated == "class":
        return _class_field(field, column)
    return _numeric_field(field, column, stated)


def _spells_dates(column: pd.Series) -> bool:
    return infer_dtype(column) == "string" and all(map(_DATE.match, column.dropna().unique()))


def _holds_numbers(column: pd.Series) -> bool:
    """Whether a column is better read as numbers than as classes."""
    inferred = infer_dtype(column)
    if inferred == "boolean":
        return False
    if inferred == "string" and are_codes({text.strip() for text in column.dropna()} - {""}):
        return False
    numbers = parse_numbers(column)
    if numbers.stray.any():
        return False
    n_distinct = len(np.unique(numbers.values[(numbers.sides == 0) & ~np.isnan(numbers.values)]))
    if numbers.sides.any():
        return n_distinct > 2  # limits with hardly any values between them are bands, such as "<18" and ">65"
    if inferred == "string":
        return n_distinct > MAX_LEVELS  # a few numbers that are stored as text are codes
    return n_distinct > 0


def _numeric_field(field: Field, column: pd.Series, stated: str | None) -> Field:
    if stated == "ordinal" and parse_numbers(column).stray.any():
        raise ValueError(
            f"Column {field.name!r} holds text, whose order is unknown. Give its levels in order as its kind: "
            f'["low", "high"] in Python, or --kind "{field.name}=low,high" on the command line.'
        )
    values = field.read(column).values
    not_counts = values[(values < 0) | (values % 1 > 0)]
    if stated == "count" and len(not_counts):
        raise ValueError(
            f'Column {field.name!r} holds {not_counts[0]:g}, which is no count. Give it the kind "number".'
        )
    return field._replace(kind=stated or guess_numeric_kind(values))


def _ordinal_field(field: Field, column: pd.Series, levels: Any) -> Field:
    labels = np.array([plain_value(level) for level in levels], object)
    if len(set(map(text_of, labels))) < len(labels):
        raise ValueError(f"The levels of column {field.name!r} repeat: {list_names(labels)}. Give each once.")
    field = field._replace(kind="ordinal", labels=labels)
    unseen = field.unseen_values(column)
    if unseen:
        raise ValueError(f"Column {field.name!r} holds {list_names(unseen)}, which its levels lack. Add to them.")
    return field


def _class_field(field: Field, column: pd.Series) -> Field | None:
    """The field with its labels, or None if the column names its rows. A categorical keeps its classes' order."""
    values = [plain_value(value) for value in column.dropna() if str(value).strip()]
    if not values:
        raise ValueError(f"Column {field.name!r} has no values. Drop it.")
    if not field.stated and _names_rows(values, len(column)):
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        used = map(plain_value, column.cat.remove_unused_categories().cat.categories)
        label_of_text = {text_of(label): label for label in used if text_of(label)}
        labels = list(label_of_text.values())
    else:
        labels = sorted(distinct_classes(values, field.name), key=str)
    return field._replace(labels=np.array(labels, object))


def _names_rows(values: list, n_rows: int) -> bool:
    """Whether so many values occur only once that they are names or free text, and not classes."""
    counts = Counter(map(text_of, values))
    n_singletons = sum(count == 1 for count in counts.values())
    if n_singletons <= _MAX_SINGLETON_SHARE * len(values):
        return False
    return len(counts) > MAX_LEVELS or (n_singletons == n_rows and n_rows > 4)
