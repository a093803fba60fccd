"""The command line's CSV files. Cells are read as text, so that whatever is carried to the output is unchanged."""

import csv
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none"}
_IDENTIFIER = re.compile(r"(|index|id|row|cell|barcode|(.*[_ .])id|unnamed: \d+)", re.IGNORECASE)
_DRESSED_NUMBER = r"[-+−($€£]*\s*[\d.,'\s]*\d\s*[%)€]?"  # noqa: RUF001 - a real minus sign
_SHUFFLED_IDS = 10  # rows: fewer measurements could be consecutive numbers by chance
_FORMULA = r"[=+\-@\t\r]"


def read_cells(path: Path) -> pd.DataFrame:
    """A comma-separated UTF-8 file with a header, as text, indexed by row number as a spreadsheet counts."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = {n: row for n, row in enumerate(csv.reader(file), 1) if any(cell.strip() for cell in row)}
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not UTF-8 text in CSV form. Save it as 'CSV UTF-8'.") from error
    if len(rows) < 2:
        raise ValueError(f"{path} has no data. It needs a header row, and then one row for each observation.")
    header = [name.strip() for name in rows.pop(min(rows))]
    if len(header) == 1 and re.search(r"[;\t]", header[0]):
        raise ValueError(f"{path} is separated by semicolons or tabs. Save it with commas, and with decimal points.")
    for number, row in rows.items():
        if len(row) != len(header):
            raise ValueError(
                f"Row {number} of {path} has {len(row)} cells, but the header has {len(header)}. "
                "The first row must name the columns, and every row needs one cell for each."
            )
    for name in pd.Index(header)[pd.Index(header).duplicated()]:
        if name:
            raise ValueError(f"{path} has more than one column named {name!r}. Give each its own name.")
    if _looks_like_data(header):
        raise ValueError(f"The first row of {path} looks like data. Add a header row that names the columns.")
    if skipped := [str(number) for number in range(min(rows), max(rows)) if number not in rows]:
        warnings.warn(f"These rows of {path} are empty, and were skipped: {listed(skipped)}", stacklevel=2)
    cells = pd.DataFrame(rows.values(), list(rows), header, dtype=str)
    cells = cells.loc[:, (cells.columns != "") | (cells != "").any().to_numpy()]
    cells.columns = [
        name or ("id" if i == 0 and "id" not in header else f"Unnamed: {i}") for i, name in enumerate(cells)
    ]
    return cells


def _looks_like_data(header: list[str]) -> bool:
    """Numbers, most with decimals. But many that only rise or only fall are wavelengths or times."""
    numbers = pd.to_numeric(pd.Series(header), errors="coerce")
    if numbers.isna().any() or np.mean(["." in name for name in header]) <= 0.5:
        return False
    return len(header) <= 5 or not (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing)


def measurement_columns(cells: pd.DataFrame) -> list[str]:
    """The columns that are neither text nor an identifier. One that mixes numbers and words is kept, to fail later."""

    def is_measurement(name: str, column: pd.Series) -> bool:
        present = column[~is_gap(column)].str.strip()
        numbers = pd.to_numeric(present, errors="coerce")
        if len(present) and (numbers.notna() | present.str.fullmatch(_DRESSED_NUMBER)).mean() < 0.5:
            return False
        return not (_IDENTIFIER.fullmatch(name) or (name == cells.columns[0] and _counts_rows(numbers)))

    return [name for name, column in cells.items() if is_measurement(name, column)]


def _counts_rows(numbers: pd.Series) -> bool:
    in_order = numbers.sort_values() if len(numbers) >= _SHUFFLED_IDS else numbers
    return len(numbers) > 1 and (in_order.diff().iloc[1:] == 1).all()


def is_gap(column: pd.Series) -> pd.Series:
    return column.str.strip().str.lower().isin(_MISSING)


def to_numbers(cells: pd.DataFrame, cure: str) -> pd.DataFrame:
    """The cells as floats, with NaN in the gaps. Anything else is an error that names the cell."""

    def convert(name: str, column: pd.Series) -> np.ndarray:
        gaps = is_gap(column)
        stray = ~gaps & ~np.isfinite(pd.to_numeric(column.str.strip(), errors="coerce"))
        for row, text in column[stray].head(1).items():
            raise ValueError(
                f"Row {row}, column {name!r} holds {text!r}, which is not a finite number. Write a plain number "
                f"such as 1234.5, or leave the cell empty if it is missing{cure}."
            )
        return column.mask(gaps).to_numpy(float, na_value=np.nan)

    return pd.DataFrame({name: convert(name, column) for name, column in cells.items()}, cells.index)


def to_labels(column: pd.Series) -> pd.Series:
    """A column to colour by: numbers if it holds nothing else, and otherwise its text."""
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if (numbers.notna() | is_gap(column)).all() else column.mask(column.str.strip() == "")


def require_columns(cells: pd.DataFrame, names: Iterable[str], option: str) -> None:
    for name in names:
        if name not in cells:
            raise ValueError(f"{option} names {name!r}, which is not a column. Choose from: {listed(cells.columns)}.")


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names if len(names) <= 20 else [*names[:15], f"... and {len(names) - 15} more"])


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def defuse(text: pd.Series) -> pd.Series:
        return text.mask(text.str.match(_FORMULA) & pd.to_numeric(text, errors="coerce").isna(), "'" + text)

    safe = table.apply(
        lambda column: column if column.dtype.kind == "f" else defuse(column.astype(str).mask(column.isna(), ""))
    )
    safe.to_csv(path, index=False, header=defuse(pd.Series(table.columns, dtype=str)).tolist())
