"""Formulas whose inputs are not there yet. A spreadsheet takes a blank as zero, so `=C3/2*100` shows a result of 0."""

import re
from collections.abc import Collection, Mapping, Sequence

from gplvm.data.columns.numbers import is_number, plain_number
from gplvm.io.tables.appending.references import inputs_in_row
from gplvm.io.tables.cells.file_layout import CellAddress

PENDING_ERRORS = ["#DIV/0!", "#N/A"]  # what a formula may show while its input cells are blank
_ALLOWS_FOR_BLANKS = re.compile(r"\b(IFS?|COUNT\w*|AVERAGE|MEDIAN|SUM|MIN|MAX)\(")


class PendingFormulas:
    """Judges the formulas of one row. `keys` are the columns that say what a record is, as a run's settings do."""

    def __init__(
        self,
        number: int,
        texts: Sequence[str],
        formulas: Mapping[CellAddress, str],
        header: Sequence[str],
        keys: Collection[int],
    ) -> None:
        self._number = number
        self._texts = texts
        self._formulas = formulas
        self._header = header
        self._keys = keys

    def is_pending(self, column: int, readers: tuple[int, ...] = ()) -> bool:
        """Return whether this cell is a formula that has no result yet. `readers` are the formulas that led here."""
        formula = self._formulas.get(CellAddress(self._number, column))
        if formula is None or column in readers:
            return False
        text = self._text(column)
        if self._keys and not any(map(self._text, self._keys)):  # it was filled down in advance
            return True
        is_calculated = not text.startswith("=")
        if is_calculated and not is_number(text):  # a word such as "failed" is an answer
            return False

        inputs = [cells for cells in inputs_in_row(formula, self._number, self._header) if cells]
        measured_inputs = [cells for cells in inputs if not set(cells) <= set(self._keys)]
        is_blank = [all(self._is_blank(cell, (*readers, column)) for cell in cells) for cells in measured_inputs]
        if not is_calculated:  # as in the rows that have just been added
            return any(is_blank) or not measured_inputs
        if _ALLOWS_FOR_BLANKS.search(formula) and plain_number(text) != 0:
            return bool(is_blank) and all(is_blank)
        return any(is_blank)

    def _is_blank(self, column: int, readers: tuple[int, ...]) -> bool:
        return self._text(column) in ("", *PENDING_ERRORS) or self.is_pending(column, readers)

    def _text(self, column: int) -> str:
        return self._texts[column] if column < len(self._texts) else ""
