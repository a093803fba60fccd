"""Excel's .xlsx and .xlsm files. Macros are never read."""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from gplvm.tables import layout, limits
from gplvm.tables.names import listed
from gplvm.tables.numbers import is_number
from gplvm.tables.table import Table

_KIND = "an .xlsx workbook"
_FORMULA = re.compile(rb"[<:]f[ >]")
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})["']""")  # down one column

Merges = dict[tuple[int, bytes], int]  # the last row of each, by its first row and its column's letters


def read_workbook(path: Path, sheet: str | None, decimal: str | None, transpose: bool) -> Table:
    with opened_sheet(path, sheet, decimal) as (rows, _):
        return layout.from_rows(path, rows, None, transpose)


@contextmanager
def opened_sheet(
    path: Path, sheet: str | None, decimal: str | None, option: str = "--sheet"
) -> Iterator[tuple[Iterator[list[str]], str]]:
    """A sheet's rows as text, and the name of its part of the archive."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no values
        with limits.parsing(path, _KIND):
            has_formulas, merges = _measure(path)
            values = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            formulas = openpyxl.load_workbook(file, read_only=True, keep_links=False) if has_formulas else None

        def rows(name: str) -> Any:
            own = _rows(path, values[name], formulas and formulas[name], decimal or ".")
            return _unmerged(own, merges[values[name]._worksheet_path])  # noqa: SLF001 (a streamed sheet hides them)

        names = [own.title for own in values.worksheets]
        if sheet is None:
            shown = [name for name in names if values[name].sheet_state == "visible" and any(rows(name))]
            sheet = _only_table(path, shown or [name for name in names if any(rows(name))], rows, option)
        if sheet not in names:
            raise ValueError(f"{option} names {sheet!r}, which is not in {path}. Choose from: {listed(names)}.")
        with closing(rows(sheet)) as own:
            yield own, values[sheet]._worksheet_path  # noqa: SLF001


def _only_table(path: Path, filled: list[str], rows: Callable[[str], Iterator[list[str]]], option: str) -> str:
    """Beside a table, a sheet with just one column of words is taken for notes about it."""
    if not filled:
        raise ValueError(f"{path} has no data. Put a table in one of its sheets.")
    if len(filled) == 1:
        return filled[0]

    def is_prose(row: list[str]) -> bool:
        return sum(map(bool, row)) < 2 and not any(map(is_number, row))

    notes = [name for name in filled if all(map(is_prose, islice(rows(name), 200)))]
    if len(filled) != len(notes) + 1:
        raise ValueError(f"{path} has several sheets: {listed(filled)}. Choose one with {option}.")
    warnings.warn(f"These sheets of {path} are notes, and were skipped: {listed(notes)}", stacklevel=3)
    return next(name for name in filled if name not in notes)


def _measure(path: Path) -> tuple[bool, dict[str, Merges]]:
    """Check the size of the XML, and tell whether it may hold formulas, and which cells each part merges.

    A part that outgrows its size is damaged.
    """
    has_formulas = False
    merges: dict[str, Merges] = defaultdict(dict)
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.require_at_most("bytes of XML", size, path)
        limits.require_at_most("times its size when unzipped", size / max(path.stat().st_size, 2**16), path)
        for part in archive.infolist():
            with archive.open(part) as content:
                end = b""
                while block := content.read(2**20):
                    block, end = end + block, block[-50:]
                    has_formulas = has_formulas or bool(_FORMULA.search(block))
                    for column, first, last in _MERGED.findall(block):
                        merges[part.filename][int(first), column] = int(last)
    return has_formulas, merges


def _unmerged(rows: Iterator[list[str]], merges: Merges) -> Iterator[list[str]]:
    """A label that is merged down several rows is stored in the first, but belongs to them all."""
    from openpyxl.utils import column_index_from_string

    starts = defaultdict(list)
    for (first, letters), last in merges.items():
        starts[first].append((column_index_from_string(letters.decode()) - 1, last))
    labels: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(rows, 1):
        labels = {j: (text, last) for j, (text, last) in labels.items() if number <= last}
        for j, (text, _) in labels.items() if row else ():
            row += [""] * (j + 1 - len(row))
            row[j] = text
        labels |= {j: (row[j], last) for j, last in starts.get(number, ()) if j < len(row) and row[j]}
        yield row


def _rows(path: Path, values: Any, formulas: Any, mark: str) -> Iterator[list[str]]:
    """Each row's text, up to its last filled cell."""
    with limits.parsing(path, _KIND):
        for sheet in filter(None, [values, formulas]):
            sheet.reset_dimensions()  # the stated ones are often wrong
        width = seen = 0
        sources = formulas.values if formulas else repeat(())
        for number, (cells, source) in enumerate(zip(values.rows, sources, strict=False), 1):
            row = [_text(cell, mark) for cell in cells]
            for j, formula in enumerate(source):
                if formula is not None and not row[j] and cells[j].data_type == "n":  # never calculated, so no gap
                    row[j] = str(getattr(formula, "text", formula))
            while row and not row[-1]:
                row.pop()
            width, seen = max(width, len(row)), seen + len(cells)
            if cells or number > limits.LIMITS["rows"]:
                limits.require_at_most("cells", max(seen, number * width * bool(row)), path)
                limits.require_at_most("rows", number, path)
            yield row


def _text(cell: Any, mark: str) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) is int and set(cell.number_format) == {"0"}:  # an id that is shown as 007
        return str(value).zfill(len(cell.number_format))
    return str(value)
