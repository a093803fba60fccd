"""A sheet that its owner keeps editing, and to which rows are added. What is there already is never rewritten."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gplvm.atomic import replacing
from gplvm.tables.delimited import text_rows
from gplvm.tables.names import listed
from gplvm.tables.numbers import MINUS, NUMBER, SPACES
from gplvm.tables.workbook import opened_sheet
from gplvm.tables.worksheet import with_cells
from gplvm.tables.writing import defused

_WORKBOOKS, _TEXTS = (".xlsx", ".xlsm"), (".csv", ".tsv", ".txt")
_ERRORS = "#DIV/0!", "#N/A"  # what a formula shows while its cells are blank
_MARKS = {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MARKS |= {codecs.BOM_UTF32_BE: "utf-32-be", codecs.BOM_UTF8: "utf-8"}


def require_ledger(path: Path) -> None:
    if path.suffix.lower() not in (*_TEXTS, *_WORKBOOKS):
        raise ValueError(f"Rows cannot be added to {path.name}. Use a .csv, .tsv or .xlsx file.")


@dataclass(frozen=True)
class Ledger:
    """`cells` is text, under the header's names and the spreadsheet's row numbers. Its numbers have decimal points."""

    path: Path
    content: bytes
    header: list[str]
    first: int  # the header's row
    cells: pd.DataFrame
    part: str = ""  # of a workbook
    separator: str = ","
    encoding: str = "utf-8"
    decimal: str = "."

    @classmethod
    def read(cls, path: Path, needed: Sequence[str], numeric: Collection[str], tab: str | None = None) -> "Ledger":
        """The header is the first row with the most of the `needed` names. A workbook's sheet is its `tab`."""
        require_ledger(path)
        content, form = path.read_bytes(), dict[str, Any]()
        if path.suffix.lower() in _WORKBOOKS:
            with opened_sheet(path, tab, None, "the setting `tab` (--tab for `init`)") as (found, form["part"]):
                rows = list(found)
        elif tab is not None:
            raise ValueError(f"{path} is no workbook, so it has no tab {tab!r}. Leave that setting out.")
        else:
            rows, form["separator"], form["encoding"] = text_rows(path, None)
        rows = [[re.sub(r"^'(?=[-=+@])", "", cell.strip()) for cell in row] for row in rows] or [[]]
        top = max(range(len(rows)), key=lambda number: len(set(needed) & set(rows[number])))
        header = rows[top]
        for name in needed:
            if header.count(name) != 1:
                count = "more than one" if name in header else "no"
                raise ValueError(
                    f"{path} has {count} column {name!r}. Its columns are: {listed(filter(None, header))}. "
                    "Make the sheet and the settings agree."
                )
        for number, row in enumerate(rows[top + 1 :], top + 2):
            if "separator" in form and any(row[len(header) :]):
                raise ValueError(
                    f"Row {number} of {path} has {len(row)} cells, and its header has {len(header)}. "
                    f"Remove the stray {form['separator']!r}, or give the further column a name."
                )
        body = [(row + [""] * len(header))[: len(header)] for row in rows[top + 1 :]]
        cells = pd.DataFrame(body, range(top + 2, len(rows) + 1), header, dtype=object)
        cells = cells.loc[:, ~cells.columns.duplicated() & (cells.columns != "")].replace(list(_ERRORS), "")
        numbers = [name for name in numeric if name in cells]
        cells[numbers], form["decimal"] = _with_points(cells[numbers], form.get("separator", ","))
        return cls(path, content, header, top + 1, cells, **form)

    def add(self, rows: pd.DataFrame) -> range:
        """Below the last row that is in use, and only in the columns that it has. Gives their numbers."""
        rows = rows[[name for name in rows if name in self.header]].dropna(axis=1, how="all")
        rows = rows.map(lambda own: str(own) if isinstance(own, bool) else own).astype(object)
        columns = [self.header.index(name) for name in rows]
        used = self.cells.index[(self.cells[rows.columns] != "").any(axis=1)] if self.part else self.cells.index
        start = max([self.first, *used]) + 1
        if self.part:
            values = {number: dict(zip(columns, row, strict=True)) for number, row in enumerate(rows.to_numpy(), start)}
            content = with_cells(self.content, self.part, values, styled_like=start - 1 if len(used) else None)
        else:
            content = self.content + self._lines(rows, columns)
        with replacing(self.path) as (draft,):
            draft.write_bytes(content)
            if self.path.read_bytes() != self.content:
                raise ValueError(f"{self.path} was changed meanwhile, and is left as it is. Run the command again.")
        return range(start, start + len(rows))

    def _lines(self, rows: pd.DataFrame, columns: list[int]) -> bytes:
        encoding = next((name for mark, name in _MARKS.items() if self.content.startswith(mark)), self.encoding)
        before, lines = self.content.decode(encoding), io.StringIO()
        ending = found[0] if (found := re.search(r"\r\n|\n|\r", before)) else "\n"
        lines.write("" if before.endswith(("\n", "\r")) else ending)
        for row in rows.to_numpy():
            texts = [own if isinstance(own, str) else f"{own:.12g}".replace(".", self.decimal) for own in row]
            own = dict(zip(columns, defused(pd.Series(texts, dtype=str)), strict=True))
            cells = [own.get(column, "") for column in range(len(self.header))]
            csv.writer(lines, delimiter=self.separator, lineterminator=ending).writerow(cells)
        try:
            return lines.getvalue().encode(encoding)
        except UnicodeError:
            raise ValueError(f"{self.path} is {encoding} text, which lacks some letters. Save it as UTF-8.") from None


def _with_points(cells: pd.DataFrame, separator: str) -> tuple[pd.DataFrame, str]:
    """The cells with their numbers written plainly, and the sheet's decimal mark. Between commas that is a point."""
    readings = {cell: _readings(cell, "." if separator == "," else ".,") for cell in set(cells.to_numpy().ravel())}
    proven = {mark for own in readings.values() if len(own) == 1 for mark in own}
    mark = min(proven, default="," if separator == ";" else ".")
    for (row, name), cell in cells.stack().items():
        if len(set(readings[cell].values())) > 1 and (len(proven) > 1 or not (proven or mark in cell)):
            raise ValueError(
                f"Row {row}, column {name!r} holds {cell!r}, and the sheet does not show its decimal mark. "
                "Write it with no mark for thousands, or with one more digit after a decimal mark."
            )
    return cells.map(lambda cell: readings[cell].get(mark) or next(iter(readings[cell].values()), cell)), mark


def _readings(cell: str, marks: str) -> dict[str, str]:
    """A number, or a limit such as <0,2, written plainly under each decimal mark that it can have."""
    digits = cell.lstrip("<>≤≥= ")
    return {
        mark: cell.removesuffix(digits)
        + re.sub(f"[{SPACES}{',' if mark == '.' else '.'}]", "", digits).replace(",", ".").replace(MINUS, "-")
        for mark in marks
        if re.fullmatch(NUMBER[mark], digits)
    }
