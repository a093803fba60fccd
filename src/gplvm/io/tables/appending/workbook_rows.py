"""Adding records to a workbook's sheet: above any totals or merged cells, and within its table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from gplvm.io.tables.appending.growing import make_room
from gplvm.io.tables.appending.references import RowInsertion, inputs_in_row
from gplvm.io.tables.appending.structure import ExcelTable, SheetStructure
from gplvm.io.tables.cells.file_layout import CellAddress
from gplvm.io.tables.formats.sheet_xml import BLANK, STALE, Formula, with_cells


class WorkbookRecords(NamedTuple):
    """Where the records lie in a sheet."""

    structure: SheetStructure
    header: Sequence[str]
    header_row: int
    columns: Collection[int]  # that are read or written
    table: ExcelTable | None
    other_rows: Collection[int]  # totals and notes

    def with_rows(self, content: bytes, last: int, rows: Sequence[Mapping[int, Any]]) -> bytes:
        """Return the workbook's bytes with these values, by column, in the rows after the row `last`."""
        insertion = self._insertion(last, len(rows))
        content = make_room(content, self.structure, self.table, insertion, self.columns)
        by_number = {}
        for number, values in enumerate(rows, last + 1):
            by_number[number] = self._other_cells(number, insertion) | dict(values)
        styled_like = [last] if last > self.header_row else []
        return with_cells(content, self.structure.part, by_number, styled_like)

    def _insertion(self, last: int, n_rows: int) -> RowInsertion:
        """Return as many rows as it takes to keep clear of whatever lies below, which may be none."""
        merged = [merge.rows.start for merge in self.structure.merges if set(merge.columns) & set(self.columns)]
        new_last = last + n_rows
        before = min((number for number in [*self.other_rows, *merged] if number > last), default=new_last + 1)
        count = max(0, new_last + 1 - before)
        is_in_table = self.table is not None and before in self.table.cells.rows
        if count and before > last + 1 and not is_in_table:  # a blank row sets the footer apart, and goes on doing so
            count += 1
        return RowInsertion(self.structure.name, before, count, last, new_last)

    def _other_cells(self, number: int, insertion: RowInsertion) -> dict[int, Any]:
        """Return what a new row needs besides its values, by column.

        A formula that was filled down in advance loses its result, which was of blank cells. A table, or a sheet into
        which rows are inserted, also continues the formats of its last record, and the formulas that read that row.
        """
        from openpyxl.formula.translate import Translator

        formulas = self.structure.formulas
        cells: dict[int, Any] = {}
        if insertion.last > self.header_row and (self.table or insertion.n_rows):
            for column in self.table.cells.columns if self.table else range(len(self.header)):
                formula = formulas.get(CellAddress(insertion.last, column), "")
                cells[column] = BLANK
                if inputs_in_row(formula, insertion.last, self.header):
                    translator = Translator(insertion.update(formula, own_row=insertion.last), "A1")
                    cells[column] = Formula(translator.translate_formula(row_delta=number - insertion.last))
        if number < insertion.before:
            cells |= {column: STALE for row, column in formulas if row == number}
        return cells
