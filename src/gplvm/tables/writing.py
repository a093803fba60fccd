"""Tables in the format that a file's suffix names. A spreadsheet finds numbers in them, and never a formula."""

import mimetypes
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gplvm.tables.notation import is_quantity
from gplvm.tables.numbers import MISSING

_FORMULA = r"[=+\-@\t\r]"
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_SERIAL = r"0\d+|\d{16,}"  # which would lose digits as numbers
_SHEET = 2**20 - 1, 2**14  # rows and columns
# Formats of tables that Python's own list of suffixes may lack.
_OTHERS = (
    ".xlsm .xlsb .xltx .ods .numbers .npy .npz .h5ad .hdf .hdf5 .loom .zarr .feather .arrow .orc .avro .parq .pq .pkl "
    ".pickle .jsonl .ndjson .yaml .yml .md .rds .rda .rdata .sav .dta .sas7bdat .mat .mtx .arff .db .sqlite .docx "
    ".zst .7z .gplvm .c3d .bvh"
)


def require_writable(path: Path) -> None:
    """Refuse a suffix that names a format which cannot be written."""
    _writer(path)


def write_table(table: pd.DataFrame, path: Path, like: Path | None = None) -> None:
    """Write a table without its index. If `path` is a draft, the format is that of the file which it is `like`."""
    _writer(like or path)(table, path)


def _writer(path: Path) -> Callable[[pd.DataFrame, Path], None]:
    packed = path.suffix.lower() == ".gz"
    suffix = (Path(path.stem) if packed else path).suffix.lower()
    if suffix in (".xlsx", ".parquet") and not packed:
        return _write_workbook if suffix == ".xlsx" else _write_parquet
    is_other = any(mimetypes.MimeTypes().guess_type(f"a{suffix}")) or suffix in [".xlsx", ".parquet", *_OTHERS.split()]
    if is_other and suffix not in (".csv", ".tsv", ".txt"):
        raise ValueError(
            f"A table cannot be written as {path.name}. End its name in .csv, .tsv, .csv.gz, .xlsx or .parquet."
        )
    return partial(_write_text, separator="\t" if suffix in (".tsv", ".tab") else ",", packed=packed)


def defused(text: pd.Series) -> pd.Series:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    doubtful = text[text.str.match(_FORMULA) & pd.to_numeric(text, errors="coerce").isna()].unique()
    return text.mask(text.isin([own for own in doubtful if own[0] not in "+-" or not is_quantity(own)]), "'" + text)


def _write_text(table: pd.DataFrame, path: Path, separator: str, packed: bool) -> None:
    safe = table.apply(lambda column: column if column.dtype.kind == "f" else defused(_text(column)))
    header = defused(pd.Series(table.columns, dtype=str)).tolist()
    safe.to_csv(path, sep=separator, index=False, header=header, compression="gzip" if packed else None)


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    def uniform(column: pd.Series) -> pd.Series:
        if not _is_text(column):
            return column
        cells = _cells(column)
        if pd.api.types.infer_dtype(cells) in ("integer", "floating", "mixed-integer-float"):
            return pd.to_numeric(cells)
        return _text(column).mask(lambda text: text == "", None)

    columns = {str(name): uniform(column) for name, column in table.reset_index(drop=True).items()}
    with path.open("wb") as file:
        pd.DataFrame(columns).to_parquet(file, index=False)


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if np.greater(table.shape, _SHEET).any():
        raise ValueError(f"A sheet holds {_SHEET[0]:,} rows of {_SHEET[1]:,} columns. Write a .csv or .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if pd.isna(value):
            return None
        if not isinstance(value, str) and value not in (np.inf, -np.inf):
            return value
        text = WriteOnlyCell(sheet, re.sub(ILLEGAL_CHARACTERS_RE, lambda found: f"_x{ord(found[0]):04X}_", str(value)))
        text.data_type = "s"  # even if it begins with =
        return text

    sheet.append([cell(str(name)) for name in table])
    columns = [_cells(column) if _is_text(column) else column.astype(object) for _, column in table.items()]
    for row in zip(*columns, strict=True):
        sheet.append([cell(value) for value in row])
    book.save(path)


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _text(column: pd.Series) -> pd.Series:
    return column.astype(str).mask(column.isna(), "")


def _cells(column: pd.Series) -> pd.Series:
    """Text from another file, with its numbers as numbers again. Among words, and as ids, they stay text."""
    text = _text(column).astype(object)
    trimmed = text.str.strip()
    numeric, gaps = trimmed.str.fullmatch(_PLAIN), trimmed.str.lower().isin(MISSING)
    n_words = sum(not is_quantity(own) for own in trimmed[~numeric & ~gaps])
    if not numeric.any() or n_words > numeric.sum() or trimmed.str.fullmatch(_SERIAL).any():
        return text.mask(text == "", None)
    cells = text.mask(gaps, None).to_numpy(copy=True)
    cells[numeric] = [int(own) if own.lstrip("+-").isdigit() else float(own) for own in trimmed[numeric]]
    return pd.Series(cells, column.index, dtype=object)
