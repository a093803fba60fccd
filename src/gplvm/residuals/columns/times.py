"""The column that says when each row was measured. It holds numbers, dates or durations, which are read as floats."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from gplvm.residuals.columns.fields import parse_numbers, plain_value

NUMBERS = "numbers"
DATES = "dates"  # which count in seconds since 1970
DURATIONS = "durations"  # in seconds too

_KIND_OF_TYPE = dict.fromkeys(["datetime64", "datetime", "date", "period"], DATES) | dict.fromkeys(
    ["timedelta64", "timedelta"], DURATIONS
)


class TimeColumn(NamedTuple):
    """A column of times, with all that is needed to read it and to write it."""

    name: Any
    place: int  # its position among all the table's columns
    kind: str  # NUMBERS, DATES or DURATIONS
    dtype: str  # as pandas names it
    date_format: str  # for `strftime`, if the dates are text; otherwise empty

    @classmethod
    def infer(cls, frame: pd.DataFrame, place: int) -> "TimeColumn":
        column = _without_blanks(frame.iloc[:, place])
        name = plain_value(column.name)
        if column.isna().all():
            raise ValueError(f"The time column {name!r} has no values. Name another, or none.")
        kind = _kind_of(column)
        is_text = kind == DATES and infer_dtype(column) not in _KIND_OF_TYPE
        return cls(name, place, kind, str(column.dtype), _date_format(column) if is_text else "")

    def read(self, frame: pd.DataFrame) -> np.ndarray:
        """The time of each row, or NaN if it has none."""
        column = _without_blanks(frame.iloc[:, self.place])
        is_given = column.notna().to_numpy()
        times = np.full(len(column), np.nan)
        if is_given.any():
            times[is_given] = self._as_floats(column[is_given])
        is_wrong = is_given & ~np.isfinite(times)
        if is_wrong.any():
            row = is_wrong.argmax()
            raise ValueError(
                f"Row {column.index[row]} of the time column {self.name!r} holds {plain_value(column.iloc[row])!r}. "
                f"Give all its times as {self.kind}, written alike, or leave the cell empty."
            )
        return times

    def to_series(self, times: np.ndarray) -> pd.Series:
        """Convert floats to a new column, as near as can be to the type that the fit was given."""
        if self.kind == NUMBERS:
            is_whole = self.dtype.lower().startswith(("int", "uint"))
            return pd.Series(times.round()).astype(self.dtype) if is_whole else pd.Series(times)
        if self.kind == DURATIONS:
            return pd.Series(pd.to_timedelta(times, unit="s"))
        dates = pd.Series(pd.to_datetime(times, unit="s", utc=True))
        if self.date_format:
            return dates.dt.strftime(self.date_format)
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, pd.DatetimeTZDtype):
            return dates.dt.tz_convert(dtype.tz)
        dates = dates.dt.tz_localize(None)
        return dates.dt.to_period(dtype.freq) if isinstance(dtype, pd.PeriodDtype) else dates

    def _as_floats(self, column: pd.Series) -> np.ndarray:
        """Convert a column without missing values. What is no time of this kind becomes NaN."""
        typed_kind = _KIND_OF_TYPE.get(infer_dtype(column), NUMBERS if is_numeric_dtype(column) else None)
        if typed_kind not in (None, self.kind):
            return np.full(len(column), np.nan)
        if self.kind == NUMBERS:
            numbers = parse_numbers(column)
            return np.where(numbers.sides == 0, numbers.values, np.nan)
        if self.kind == DURATIONS:
            return pd.to_timedelta(column, errors="coerce").dt.total_seconds().to_numpy()
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.start_time
        dates = pd.to_datetime(column, utc=True) if typed_kind else _parse_dates(column, "ISO8601")
        if self.date_format and not typed_kind:
            dates = _parse_dates(column, self.date_format).fillna(dates)
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _without_blanks(column: pd.Series) -> pd.Series:
    """The column in a plain type, with empty text as missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if infer_dtype(column) == "string":
        column = column.str.strip()
        return column.mask(column == "")
    return column


def _kind_of(column: pd.Series) -> str:
    """Text is taken for dates, unless its first value is a number."""
    inferred = infer_dtype(column)
    if inferred in _KIND_OF_TYPE:
        return _KIND_OF_TYPE[inferred]
    return DATES if parse_numbers(column.dropna().iloc[:1]).stray.any() else NUMBERS


def _date_format(column: pd.Series) -> str:
    """The format in which most of the dates can be read. It is an error if day and month could be either way round."""
    texts = pd.Series(column.dropna().astype(str).unique())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that a guess contradicts `dayfirst`
        guesses = {guess_datetime_format(texts[0], dayfirst=dayfirst) for dayfirst in (False, True)}
    formats = sorted(guess for guess in guesses if guess and not guess.startswith(("%Y-%d", "%Y/%d", "%Y.%d")))
    if not formats:
        raise ValueError(
            f"The time column {column.name!r} holds {texts[0]!r}, which is neither a number nor a date. "
            "Give numbers such as days or visits, or dates such as 2024-01-15."
        )
    readings = [_parse_dates(texts, candidate) for candidate in formats]
    if len(readings) > 1 and all(dates.notna().all() for dates in readings) and not readings[0].equals(readings[1]):
        raise ValueError(
            f"The dates in the time column {column.name!r}, such as {texts[0]!r}, may have the day or the month first. "
            "Write them as 2024-01-15."
        )
    return formats[int(np.argmax([dates.notna().sum() for dates in readings]))]


def _parse_dates(texts: pd.Series, date_format: str) -> pd.Series:
    return pd.to_datetime(texts.astype(str), format=date_format, errors="coerce", utc=True)
