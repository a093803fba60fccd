"""Excel's .xlsx files."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any

from gplvm.tables import layout, limits
from gplvm.tables.names import listed
from gplvm.tables.table import Table

_KIND = "an .xlsx workbook"
_FORMULA = re.compile(rb"[<:]f[ >]")


def read_workbook(path: Path, sheet: str | None, decimal: str | None, transpose: bool) -> Table:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no values
        with limits.parsing(path, _KIND):
            has_formulas = _measure(path)
            values = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            formulas = openpyxl.load_workbook(file, read_only=True, keep_links=False) if has_formulas else None

        def rows(name: str) -> Any:
            return _rows(path, values[name], formulas and formulas[name], decimal or ".")

        names = [own.title for own in values.worksheets]
        if sheet is None:
            filled = [name for name in names if any(rows(name))]
            if len(filled) > 1:
                raise ValueError(f"{path} has several sheets: {listed(filled)}. Choose one with --sheet.")
            if not filled:
                raise ValueError(f"{path} has no data. Put a table in one of its sheets.")
            sheet = filled[0]
        if sheet not in names:
            raise ValueError(f"--sheet names {sheet!r}, which is not in {path}. Choose from: {listed(names)}.")
        with closing(rows(sheet)) as own:
            return layout.from_rows(path, own, None, transpose)


def _measure(path: Path) -> bool:
    """Check the size of the XML, and tell whether it may hold formulas. A part that outgrows its size is damaged."""
    has_formulas = False
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.require_at_most("bytes of XML", size, path)
        limits.require_at_most("times its size when unzipped", size / max(path.stat().st_size, 2**16), path)
        for part in archive.infolist():
            with archive.open(part) as content:
                end = b""
                while block := content.read(2**20):
                    has_formulas, end = has_formulas or bool(_FORMULA.search(end + block)), block[-2:]
    return has_formulas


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
