"""A sheet to which rows are added: appended to a text file's bytes, or put into a workbook's XML.

No value that is there already is rewritten. A workbook's cells are read as its owner sees them.
"""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from gplvm.data.columns import decimals, limits
from gplvm.io.tables.appending.footers import rows_without_records
from gplvm.io.tables.appending.locks import require_closed
from gplvm.io.tables.appending.pending import PENDING_ERRORS, PendingFormulas
from gplvm.io.tables.appending.structure import SheetStructure
from gplvm.io.tables.appending.workbook_rows import WorkbookRecords
from gplvm.io.tables.cells.file_layout import CellAddress
from gplvm.io.tables.formats.delimited import read_text_file, split_rows
from gplvm.io.tables.formats.formula_escaping import escape_formula, unescape_formula
from gplvm.io.tables.formats.sheet_xml import PercentagePoints
from gplvm.io.tables.formats.workbook import open_sheet
from gplvm.io.tables.names import listed
from gplvm.io.text import Text
from gplvm.runtime.atomic import replacing

_WORKBOOK_SUFFIXES = ".xlsx", ".xlsm"
_TEXT_SUFFIXES = ".csv", ".tsv", ".txt"
_DIGITS = 12  # significant digits that are written: any more are floating-point rounding errors


def require_appendable(path: Path) -> None:
    """Raise an error unless rows can be added to a file with this suffix."""
    if path.suffix.lower() not in (*_TEXT_SUFFIXES, *_WORKBOOK_SUFFIXES):
        raise ValueError(f"Rows cannot be added to {path.name}. Use a .csv, .tsv or .xlsx file.")


class _TextFile(NamedTuple):
    text: Text
    separator: str


@dataclass(frozen=True)
class AppendOnlySheet:
    """A sheet as it was when it was read."""

    path: Path
    content: bytes  # of the whole file
    storage: _TextFile | WorkbookRecords
    header: list[str]
    header_row: int
    cells: pd.DataFrame  # text, by the header's names and the spreadsheet's row numbers; numbers have decimal points
    decimal_mark: str  # in the file

    @classmethod
    def read(
        cls,
        path: Path,
        needed: Sequence[str],
        numeric: Collection[str],
        tab: str | None = None,
        keys: Collection[str] = (),
    ) -> "AppendOnlySheet":
        """Read a text file, or the sheet `tab` of a workbook.

        The header is the first row with the most of the `needed` names. The `numeric` columns get decimal points. The
        `keys` are those of the needed columns that every record has, by which a workbook's totals and notes are known.
        """
        require_appendable(path)
        content = path.read_bytes()
        rows, source = _read_rows(path, tab)
        header = max(rows, key=lambda row: len(set(needed) & set(row)))
        header_row = rows.index(header) + 1
        _require_names(path, header, needed)
        body = dict(enumerate(rows[header_row:], header_row + 1))
        storage: _TextFile | WorkbookRecords
        if isinstance(source, _TextFile):
            _refuse_long_rows(path, body, len(header), source.separator)
            storage = source
            separator = source.separator
        else:
            storage = _find_records(source, header, header_row, body, [*needed, *numeric], keys)
            body = _as_shown(storage, body, [header.index(name) for name in keys])
            separator = ","
        cells = _to_frame(header, body)
        numeric_names = [name for name in numeric if name in cells]
        cells[numeric_names], decimal_mark = _with_decimal_points(cells[numeric_names], separator)
        return cls(path, content, storage, header, header_row, cells, decimal_mark)

    def add(self, rows: pd.DataFrame, in_points: Collection[str] = ()) -> range:
        """Add rows below the last that is in use, in the columns that the sheet has, and return their numbers.

        In the columns that are `in_points`, 45 is what a cell with a percent format shows as 45%.
        """
        require_closed(self.path)
        rows = rows[[name for name in rows if name in self.header]].dropna(axis=1, how="all")
        rows = rows.map(_tidy_value).astype(object)
        positions = [self.header.index(name) for name in rows]
        new_rows = [dict(zip(positions, row, strict=True)) for row in rows.to_numpy()]
        if isinstance(self.storage, _TextFile):
            last_row = max(self.cells.index, default=self.header_row)
            content = self.content + self._encode_rows(new_rows, self.storage)
        else:
            # Formulas may have been copied down other columns in advance, so only these columns count.
            is_used = (self.cells[rows.columns] != "").any(axis=1)
            last_row = max(self.cells.index[is_used], default=self.header_row)
            for position in (self.header.index(name) for name in rows if name in in_points):
                for row in new_rows:
                    row[position] = PercentagePoints(row[position])
            content = self.storage.with_rows(self.content, last_row, new_rows)
        with replacing(self.path) as (draft,):
            draft.write_bytes(content)
            if self.path.read_bytes() != self.content:
                raise ValueError(f"{self.path} was changed meanwhile, and is left as it is. Run the command again.")
        return range(last_row + 1, last_row + 1 + len(rows))

    def _encode_rows(self, rows: list[dict[int, Any]], file: _TextFile) -> bytes:
        """Return rows of values by their positions as lines with the file's separator, line ends and encoding."""
        text = file.text
        first_ending = re.search(r"\r\n|\n|\r", text.content)
        ending = first_ending.group() if first_ending else "\n"
        lines = io.StringIO()
        if not text.content.endswith(("\n", "\r")):
            lines.write(ending)
        writer = csv.writer(lines, delimiter=file.separator, lineterminator=ending)
        for row in rows:
            writer.writerow([self._format_value(row.get(position, "")) for position in range(len(self.header))])
        return text._replace(byte_order_mark="").encode(lines.getvalue(), self.path)

    def _format_value(self, value: Any) -> str:
        """Return text that is no formula, or a number with the file's decimal mark."""
        if isinstance(value, str):
            return escape_formula(value)
        return f"{value:.{_DIGITS}g}".replace(".", self.decimal_mark)


def _read_rows(path: Path, tab: str | None) -> tuple[list[list[str]], _TextFile | SheetStructure]:
    """Return all the rows as trimmed text, of which there is at least one, and how they are stored."""
    storage: _TextFile | SheetStructure
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        with open_sheet(path, tab, None, "the setting `tab` (--tab for `init`)") as sheet:
            rows = list(sheet.rows)
        storage = SheetStructure.read(path, sheet, rows)
    elif tab is not None:
        raise ValueError(f"{path} is no workbook, so it has no tab {tab!r}. Leave that setting out.")
    else:
        text = read_text_file(path, cure="Save it as CSV in UTF-8, or as .xlsx.")
        stream, separator = split_rows(text, path)
        rows = list(stream)
        storage = _TextFile(text, separator)
    trimmed = [[unescape_formula(cell.strip()) for cell in row] for row in rows]
    return trimmed or [[]], storage


def _find_records(
    structure: SheetStructure,
    header: list[str],
    header_row: int,
    body: dict[int, list[str]],
    used: Collection[str],
    keys: Collection[str],
) -> WorkbookRecords:
    """Return where a workbook's records lie. `used` names the columns that are read, which the sheet may lack."""
    columns = sorted({header.index(name) for name in used if name in header})
    table = structure.table_at(header_row, columns[0])
    other_rows = rows_without_records(body, structure, table, columns, [header.index(name) for name in keys])
    return WorkbookRecords(structure, header, header_row, columns, table, other_rows)


def _as_shown(records: WorkbookRecords, body: dict[int, list[str]], keys: Collection[int]) -> dict[int, list[str]]:
    """Return the rows that are records, with their percent signs, and with a blank for a formula that is pending."""
    structure = records.structure
    shown = {}
    for number, texts in body.items():
        if number in records.other_rows:
            continue
        formulas = PendingFormulas(number, texts, structure.formulas, records.header, keys)
        shown[number] = list(texts)
        for column in range(len(texts)):
            percentage = structure.percentages.get(CellAddress(number, column))
            if column not in keys and formulas.is_pending(column):
                shown[number][column] = ""
            elif percentage is not None:
                shown[number][column] = f"{percentage:.{_DIGITS}g}%"
    return shown


def _require_names(path: Path, header: list[str], needed: Sequence[str]) -> None:
    """Raise an error unless the header has each of the needed names once."""
    for name in needed:
        if header.count(name) != 1:
            count = "more than one" if name in header else "no"
            raise ValueError(
                f"{path} has {count} column {name!r}. Its columns are: {listed(filter(None, header))}. "
                "Make the sheet and the settings agree."
            )


def _refuse_long_rows(path: Path, body: dict[int, list[str]], width: int, separator: str) -> None:
    """Raise an error for a row of a text file that has cells beyond the header."""
    for number, row in body.items():
        if any(row[width:]):
            raise ValueError(
                f"Row {number} of {path} has {len(row)} cells, and its header has {width}. "
                f"Remove the stray {separator!r}, or give the further column a name."
            )


def _to_frame(header: list[str], body: dict[int, list[str]]) -> pd.DataFrame:
    """Return the rows by their numbers, in the first column of each name."""
    width = len(header)
    rows = [row[:width] + [""] * (width - len(row)) for row in body.values()]
    cells = pd.DataFrame(rows, pd.Index(list(body), int), header, dtype=object)
    is_kept = ~cells.columns.duplicated() & (cells.columns != "")
    return cells.loc[:, is_kept].replace(PENDING_ERRORS, "")


def _tidy_value(value: Any) -> Any:
    """Return a boolean as text, and a float rounded to `_DIGITS` significant digits."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}")
    return value


def _with_decimal_points(cells: pd.DataFrame, separator: str) -> tuple[pd.DataFrame, str]:
    """Return the cells with their numbers, percentages and limits written plainly, and the sheet's decimal mark.

    In a comma-separated file that is a point. Elsewhere people type both marks, so a cell that can be read in only one
    way, such as 0,5, is always read. One such as 1,234 is an error, unless the sheet settles which mark it has.
    """
    spellings = list(dict.fromkeys(cells.to_numpy().ravel()))
    parts = [limits.split_side(spelling) for spelling in spellings]
    digits = pa.chunked_array([[part.rest.removesuffix("%").rstrip() for part in parts]], pa.string())
    marks = ["."] if separator == "," else [",", "."]  # if a sheet shows both, new rows get the first
    readings = {mark: decimals.with_points(digits, mark).to_pylist() for mark in marks}
    shown_marks = [mark for mark in marks if decimals.first_unambiguous(digits, mark) is not None]
    sheet_mark = shown_marks[0] if shown_marks else decimals.usual_mark(separator)
    plain = {}
    for position, spelling in enumerate(spellings):
        possible = {readings[mark][position] for mark in marks} - {None}
        if not possible:
            plain[spelling] = spelling
            continue
        is_settled = len(shown_marks) == 1 or (not shown_marks and sheet_mark in spelling)
        if len(possible) > 1 and not is_settled:
            row, name = (cells == spelling).stack().idxmax()
            raise ValueError(
                f"Row {row}, column {name!r} holds {spelling!r}, and the sheet does not show its decimal mark. "
                "Write it with no mark for thousands, or with one more digit after a decimal mark."
            )
        number = readings[sheet_mark][position] or possible.pop()
        plain[spelling] = limits.with_side(parts[position].side, number) + ("%" if spelling.endswith("%") else "")
    return cells.map(plain.get), sheet_mark
