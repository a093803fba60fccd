"""What a workbook's sheet has besides its values."""

import posixpath
import zipfile
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from gplvm.data.columns.numbers import plain_number
from gplvm.io.tables.appending.references import CellRange, ranges_in
from gplvm.io.tables.cells.file_layout import CellAddress, MergedRange
from gplvm.io.tables.formats.sheet_xml import is_percent_format
from gplvm.io.tables.formats.workbook import Sheet, open_source_sheet


class ExcelTable(NamedTuple):
    """A range that a spreadsheet formats, filters and extends as one."""

    part: str  # its file name in the workbook's zip archive
    cells: CellRange  # with its header and any totals
    has_totals: bool


class SheetStructure(NamedTuple):
    """The name of a sheet, and all that bears on reading it and adding to it."""

    name: str
    part: str
    related_parts: list[str]  # such as its tables and its comments
    formulas: dict[CellAddress, str]
    percentages: dict[CellAddress, float]  # the numbers that are shown with a percent sign, as they are shown
    merges: set[MergedRange]
    tables: list[ExcelTable]

    @classmethod
    def read(cls, path: Path, sheet: Sheet, rows: list[list[str]]) -> "SheetStructure":
        """Read it for a sheet whose `rows` have been read as text."""
        formulas = {}
        percentages = {}
        with open_source_sheet(path, sheet.part) as source:
            name = source.title
            for number, (cells, texts) in enumerate(zip(source.rows, rows, strict=False), 1):
                for column, cell in enumerate(cells):
                    address = CellAddress(number, column)
                    if address in sheet.formulas:
                        formulas[address] = str(getattr(cell.value, "text", cell.value))
                    if cell.value is not None and column < len(texts) and is_percent_format(cell.number_format):
                        percentages[address] = 100 * plain_number(texts[column])
        percentages = {address: shown for address, shown in percentages.items() if isfinite(shown)}
        with zipfile.ZipFile(path) as archive:
            related = _related_parts(archive, sheet.part)
            tables = [_read_table(archive, part) for part, kind in related.items() if kind == "table"]
        return cls(name, sheet.part, list(related), formulas, percentages, sheet.merges, tables)

    def table_at(self, header_row: int, column: int) -> ExcelTable | None:
        """Return the table that has this cell in its header."""
        for table in self.tables:
            if table.cells.rows.start == header_row and column in table.cells.columns:
                return table
        return None


def _related_parts(archive: zipfile.ZipFile, part: str) -> dict[str, str]:
    """Return the kind of each part that a sheet refers to, by its name in the archive."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path

    if get_rels_path(part) not in archive.namelist():
        return {}
    links = get_dependents(archive, get_rels_path(part))
    return {link.target: posixpath.basename(link.Type) for link in links if link.target in archive.namelist()}


def _read_table(archive: zipfile.ZipFile, part: str) -> ExcelTable:
    from openpyxl.xml.functions import fromstring

    table = fromstring(archive.read(part))
    (cells,) = ranges_in(table.get("ref"))
    return ExcelTable(part, cells, has_totals=table.get("totalsRowCount", "0") != "0")
