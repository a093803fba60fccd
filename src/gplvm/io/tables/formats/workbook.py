"""Excel's .xlsx and .xlsm files, streamed through openpyxl as rows of text. Macros are never read.

openpyxl gives either a formula or its saved result, so a workbook with formulas is opened twice, and the two are read
side by side. Its streaming mode hides merged cells, so those are found by a search of the XML.
"""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

from gplvm.data.columns.numbers import is_number
from gplvm.io.tables import size_limits
from gplvm.io.tables.cells.file_layout import CellAddress, Formulas, MergedRange
from gplvm.io.tables.cells.table import Table
from gplvm.io.tables.layout.rows import table_from_rows
from gplvm.io.tables.names import listed

_KIND = "an .xlsx workbook"
_FORMULA_TAG = re.compile(rb"[<:]f[ >]")
_MERGE_TAG = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_REFERENCE = re.compile(r"(?<![\w!:$])\$?([A-Z]{1,3})\$?(\d+)(?::\$?([A-Z]{1,3})\$?(\d+))?(?![\w(])")  # B2 or B2:D2
_ALLOWS_FOR_BLANKS = re.compile(r"(IFS?|COUNT\w*|AVERAGE|MEDIAN)\(")
_BLOCK_BYTES = 2**20
_OVERLAP_BYTES = 50  # between blocks, so that no tag of a formula or a merge is cut in two
_SMALL_FILE_BYTES = 2**16  # a smaller file counts as this large, since its ratio of compression is harmless
_PROSE_ROWS = 200  # by which a sheet is judged to hold only notes


@dataclass
class Sheet:
    """One sheet. Its formulas and its size are complete once its `rows` have been read."""

    part: str  # its file name in the workbook's zip archive
    merges: set[MergedRange]
    rows: Generator[list[str], None, None] = field(init=False)  # as text
    formulas: Formulas = field(default_factory=dict)
    n_rows: int = 0  # in use
    n_columns: int = 0

    def extend_to(self, n_rows: int, n_columns: int) -> None:
        """Note that the sheet is in use as far as this."""
        self.n_rows = max(self.n_rows, n_rows)
        self.n_columns = max(self.n_columns, n_columns)


class _MergedLabel(NamedTuple):
    """The text of a cell that is merged down several rows."""

    text: str
    last_row: int


class _Workbook:
    """An open workbook, whose sheets can be streamed any number of times."""

    def __init__(self, path: Path, file: IO[bytes], decimal_mark: str) -> None:
        self.path = path
        self.decimal_mark = decimal_mark
        with size_limits.parsing(path, _KIND):
            has_formulas, self.merges = _scan_archive(path)
            self.values = _load(file, data_only=True)
            self.formulas = _load(file, data_only=False) if has_formulas else None
        self.names = [sheet.title for sheet in self.values.worksheets]

    def sheet(self, name: str) -> Sheet:
        """Start to read a sheet."""
        part = _part_name(self.values[name])
        sheet = Sheet(part, self.merges[part])
        sheet.rows = _with_merged_labels(self._text_rows(name, sheet), sheet.merges)
        return sheet

    def only_table(self, option: str) -> str:
        """Return the name of the one sheet with a table. Hidden sheets count only if the visible ones are empty."""
        visible = [name for name in self.names if self.values[name].sheet_state == "visible"]
        filled = list(filter(self._is_filled, visible)) or list(filter(self._is_filled, self.names))
        if not filled:
            raise ValueError(f"{self.path} has no data. Put a table in one of its sheets.")
        if len(filled) == 1:
            return filled[0]
        notes = list(filter(self._is_prose, filled))
        tables = [name for name in filled if name not in notes]
        if len(tables) != 1:
            raise ValueError(f"{self.path} has several sheets: {listed(filled)}. Choose one with {option}.")
        warnings.warn(f"These sheets of {self.path} are notes, and were skipped: {listed(notes)}", stacklevel=3)
        return tables[0]

    def _is_filled(self, name: str) -> bool:
        with closing(self.sheet(name).rows) as rows:
            return any(rows)

    def _is_prose(self, name: str) -> bool:
        """Return whether a sheet has no numbers, and at most one cell in each row."""
        with closing(self.sheet(name).rows) as rows:
            return all(sum(map(bool, row)) < 2 and not any(map(is_number, row)) for row in islice(rows, _PROSE_ROWS))

    def _text_rows(self, name: str, sheet: Sheet) -> Iterator[list[str]]:
        """Yield each row's text, up to its last filled cell. The formulas and the size are noted in `sheet`."""
        with size_limits.parsing(self.path, _KIND):
            value_rows = _whole_sheet(self.values[name]).rows
            formula_rows = _whole_sheet(self.formulas[name]).values if self.formulas else repeat(())
            width = 0
            n_cells = 0
            for number, (cells, formulas) in enumerate(zip(value_rows, formula_rows, strict=False), 1):
                size_limits.require_at_most("rows", number, self.path)
                if not cells:
                    yield []
                    continue
                row = [_cell_text(cell, self.decimal_mark) for cell in cells]
                for column, formula in _formulas_in_row(cells, formulas):
                    sheet.formulas[CellAddress(number, column)] = _input_columns(formula, number)
                    sheet.extend_to(number, column + 1)
                    was_never_calculated = not row[column] and cells[column].data_type == "n"
                    if was_never_calculated:  # so it must not pass for a missing value
                        row[column] = formula
                while row and not row[-1]:
                    row.pop()
                n_cells += len(cells)
                width = max(width, len(row))
                if row:
                    sheet.extend_to(number, len(row))
                    size_limits.require_at_most("cells", number * width, self.path)
                size_limits.require_at_most("cells", n_cells, self.path)
                yield row


def read_workbook(path: Path, sheet: str | None, decimal: str | None, transpose: bool) -> Table:
    """Return the table in one sheet of a workbook."""
    with open_sheet(path, sheet, decimal) as opened:
        table = table_from_rows(path, opened.rows, None, transpose)
    table.layout.sheet_part = opened.part
    table.layout.formulas = opened.formulas
    table.layout.merges = opened.merges
    table.layout.n_sheet_rows = opened.n_rows
    table.layout.n_sheet_columns = opened.n_columns
    return table


@contextmanager
def open_sheet(path: Path, name: str | None, decimal: str | None, option: str = "--sheet") -> Iterator[Sheet]:
    """Open the sheet with this name, or else the only one that holds a table. A message asks for it by `option`."""
    with _quietly_opened(path) as file:
        workbook = _Workbook(path, file, decimal or ".")
        if name is None:
            name = workbook.only_table(option)
        if name not in workbook.names:
            raise ValueError(f"{option} names {name!r}, which is not in {path}. Choose from: {listed(workbook.names)}.")
        sheet = workbook.sheet(name)
        with closing(sheet.rows):
            yield sheet


@contextmanager
def open_source_sheet(path: Path, part: str) -> Iterator[Any]:
    """Open one of openpyxl's streamed sheets, whose cells have their formats, and formulas in place of results."""
    with _quietly_opened(path) as file, size_limits.parsing(path, _KIND):
        yield _whole_sheet(
            next(sheet for sheet in _load(file, data_only=False).worksheets if _part_name(sheet) == part)
        )


def stored_values(table: Table, names: Iterable[str], *, keeps_formats: bool = False) -> dict[str, list[Any]]:
    """Return some of a table's columns, with each cell as its sheet has it: a number, date, boolean, text or None.

    A number that is shown as 007 is text, unless it goes to a copy that `keeps_formats`.
    """
    with _quietly_opened(table.path) as file:
        sheets = _load(file, data_only=True).worksheets
        sheet = next(sheet for sheet in sheets if _part_name(sheet) == table.layout.sheet_part)
        rows = list(_whole_sheet(sheet).values)

    def stored_value(address: CellAddress, text: str) -> Any:
        row = rows[address.row - 1]
        value = row[address.column] if address.column < len(row) else None
        is_zero_padded = type(value) is int and text != str(value)
        if value is None or (is_zero_padded and not keeps_formats):
            return text or None
        return value

    columns = {}
    for name in names:
        cells = zip(table.index, table.columns[name].to_pylist(), strict=True)
        columns[name] = [stored_value(table.address(name, number), text) for number, text in cells]
    return columns


@contextmanager
def _quietly_opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, and hide openpyxl's warnings about styles and extensions, which hold no values."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        yield file


def _load(file: IO[bytes], *, data_only: bool) -> Any:
    """Open a workbook for streaming. With `data_only`, a formula gives its saved result."""
    import openpyxl

    return openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)


def _whole_sheet(sheet: Any) -> Any:
    """Make a sheet ignore its stated dimensions, which are often wrong."""
    sheet.reset_dimensions()
    return sheet


def _part_name(sheet: Any) -> str:
    """Return a sheet's name in the archive."""
    return sheet._worksheet_path  # noqa: SLF001 (a streamed sheet hides it)


def _scan_archive(path: Path) -> tuple[bool, dict[str, set[MergedRange]]]:
    """Check the size of the XML. Return whether it may hold formulas, and which cells each part merges.

    Every part is read to its end, so one that outgrows its stated size shows as damaged.
    """
    has_formulas = False
    merges: dict[str, set[MergedRange]] = defaultdict(set)
    with zipfile.ZipFile(path) as archive:
        n_bytes = sum(part.file_size for part in archive.infolist())
        size_limits.require_at_most("bytes of XML", n_bytes, path)
        ratio = n_bytes / max(path.stat().st_size, _SMALL_FILE_BYTES)
        size_limits.require_at_most("times its size when unzipped", ratio, path)
        for part in archive.infolist():
            with archive.open(part) as content:
                overlap = b""
                while block := content.read(_BLOCK_BYTES):
                    xml = overlap + block
                    overlap = block[-_OVERLAP_BYTES:]
                    has_formulas = has_formulas or bool(_FORMULA_TAG.search(xml))
                    merges[part.filename].update(map(_merged_range, _MERGE_TAG.findall(xml)))
    return has_formulas, merges


def _merged_range(reference: bytes) -> MergedRange:
    """Read a reference such as B2:C4."""
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = range_boundaries(reference.decode())
    return MergedRange(rows=range(top, bottom + 1), columns=range(left - 1, right))


def _with_merged_labels(rows: Iterator[list[str]], merges: Iterable[MergedRange]) -> Generator[list[str], None, None]:
    """Copy a label that is merged down several rows, and is stored in the first, into each that is not empty."""
    starting_at = defaultdict(list)
    for merge in merges:
        if len(merge.columns) == 1:
            starting_at[merge.rows.start].append(merge)
    labels: dict[int, _MergedLabel] = {}  # by column
    for number, row in enumerate(rows, 1):
        labels = {column: label for column, label in labels.items() if number <= label.last_row}
        if row:
            for column, label in labels.items():
                row += [""] * (column + 1 - len(row))
                row[column] = label.text
        for merge in starting_at.get(number, ()):
            column = merge.columns.start
            if column < len(row) and row[column]:
                labels[column] = _MergedLabel(row[column], last_row=merge.rows.stop - 1)
        yield row


def _formulas_in_row(cells: tuple, sources: tuple) -> Iterator[tuple[int, str]]:
    """Yield the position and text of each formula, which is a cell whose source differs from its value."""
    for column, source in enumerate(sources):
        if source is not None and source != cells[column].value:
            yield column, str(getattr(source, "text", source))  # an array formula is an object with a text


def _input_columns(formula: str, row: int) -> set[int]:
    """Return the positions of the cells that a formula reads in its row, unless it allows for their being empty."""
    from openpyxl.utils import column_index_from_string

    columns: set[int] = set()
    if _ALLOWS_FOR_BLANKS.search(formula):
        return columns
    for left, top, right, bottom in _REFERENCE.findall(formula):
        if int(top) == int(bottom or top) == row:
            columns.update(range(column_index_from_string(left) - 1, column_index_from_string(right or left)))
    return columns


def _cell_text(cell: Any, decimal_mark: str) -> str:
    """Return a cell's value as a text file would hold it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).replace(".", decimal_mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) is int and set(cell.number_format) == {"0"}:  # an id that is shown as 007
        return str(value).zfill(len(cell.number_format))
    return str(value)
