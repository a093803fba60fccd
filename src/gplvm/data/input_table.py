"""Reading the user's `inputs` as a table, with its dates and durations in days. `input_space.py` then codes it."""

from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_scalar

from gplvm.data.columns.dates import is_date_column
from gplvm.data.measurements import frame_of

_EPOCH = pd.Timestamp(0, tz="UTC")
_DAY = pd.Timedelta(days=1)


def n_input_rows(inputs: Any) -> int:
    """How many rows of inputs the user has given. No inputs, or one value, count as one row."""
    return 1 if inputs is None else len(_frame(inputs))


def input_table(inputs: Any, n_rows: int, *, may_be_one: bool = False) -> pd.DataFrame:
    """The inputs as a new table of so many rows. With `may_be_one`, a single row may stand for them all."""
    if isinstance(inputs, str) and not may_be_one:
        raise ValueError(f"inputs is the text {inputs!r}. Give a value for each row, as in inputs=table[{inputs!r}].")
    table = _frame(inputs)
    if len(table) != n_rows and not (may_be_one and len(table) == 1):
        raise ValueError(f"inputs has shape {table.shape}. Give a value or a row of values for each of {n_rows} rows.")
    return table.infer_objects().copy()


def require_complete(table: pd.DataFrame) -> None:
    """Raise an error that names the first input with a missing value."""
    for name, column in table.items():
        if column.isna().any():
            row = column.index[column.isna()][0]
            raise ValueError(f"Input {name!r} is missing in row {row}. Give it a value, or drop the row.")


def is_dated(column: pd.Series) -> bool:
    """Whether a complete column holds dates: as timestamps, dates or periods, or as the text that a file gave."""
    kind = infer_dtype(column)
    if kind == "string":
        return is_date_column(str(column.name), pa.chunked_array([column.unique().tolist()], pa.string()))
    return kind in ("datetime64", "datetime", "date", "period")


def as_days(column: pd.Series) -> pd.Series:
    """Dates as days since 1970, and durations as days. Any other column comes back as it is."""
    if column.dtype.kind == "m":
        return column / _DAY
    if not is_dated(column):
        return column
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    # A guess at another format might differ between the fit and later rows.
    dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    if dates.isna().any():
        raise ValueError(
            f"Input {column.name!r} holds {column[dates.isna()].tolist()[0]!r}. Write its dates as in 2024-01-15, or "
            'convert them with pd.to_datetime. If they are classes, use .astype("category").'
        )
    return (dates - _EPOCH) / _DAY


def _frame(inputs: Any) -> pd.DataFrame:
    """One value, or a dictionary of single values, is one row."""
    is_one_row = is_scalar(inputs) or (isinstance(inputs, dict) and all(map(is_scalar, inputs.values())))
    table = frame_of([inputs] if is_one_row else inputs)
    if table.empty:
        raise ValueError(f"inputs has shape {table.shape}, and so holds nothing. Give a value for each row.")
    return table
