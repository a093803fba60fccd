"""The references in a formula, such as B2, $B$2:D9 and Runs!B2, and how they change when rows are inserted."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Quoted text and the bracketed names of a table's columns are matched first, so that nothing in them is a reference.
_REFERENCE = re.compile(
    r"""
    "[^"]*" | \[[^\]]*\]
    | (?<![\w.$])
      (?:(?P<sheet>'(?:[^']|'')+'|[\w.]+)!)?
      \$?(?P<left>[A-Z]{1,3})\$?(?P<top>\d+)
      (?::\$?(?P<right>[A-Z]{1,3})(?P<bottom_is_fixed>\$?)(?P<bottom>\d+))?
      (?![\w(\[])
    """,
    re.VERBOSE,
)
# Runs[[#This Row],[mass]] is how a workbook stores Runs[@mass].
_IN_THIS_ROW = re.compile(r"\[(?:\[#This Row\],\s*|@)\[?(?P<first>[^\[\]]+)\]?(?::\[(?P<last>[^\[\]]+)\])?\]")
_LAST_ROW = 1_048_576  # of any sheet


class CellRange(NamedTuple):
    """Row numbers, which count from 1, and column positions, which count from 0."""

    rows: range
    columns: range


def ranges_in(formula: str) -> Iterator[CellRange]:
    """Yield each cell or range that a formula reads on its own sheet."""
    from openpyxl.utils import column_index_from_string

    for found in _REFERENCE.finditer(formula):
        if found["left"] and not found["sheet"]:
            left = column_index_from_string(found["left"])
            right = column_index_from_string(found["right"] or found["left"])
            yield CellRange(range(int(found["top"]), int(found["bottom"] or found["top"]) + 1), range(left - 1, right))


def inputs_in_row(formula: str, row: int, header: Sequence[str]) -> list[range]:
    """Return the columns of each cell or range that a formula reads in its own row, by address or by name."""
    inputs = [cells.columns for cells in ranges_in(formula) if cells.rows == range(row, row + 1)]
    for found in _IN_THIS_ROW.finditer(formula):
        first = found["first"]
        last = found["last"] or first
        if first in header and last in header:
            inputs.append(range(header.index(first), header.index(last) + 1))
    return inputs


class RowInsertion(NamedTuple):
    """`n_rows` go into a sheet above the row `before`, so that its records can reach from `last` to `new_last`."""

    sheet_name: str
    before: int
    n_rows: int
    last: int
    new_last: int

    def moved(self, row: int) -> int:
        """Return a row's new number."""
        return min(row + self.n_rows, _LAST_ROW) if row >= self.before else row

    def update(self, formula: str, *, on_sheet: bool = True, grows: bool = True, own_row: int | None = None) -> str:
        """Return a formula or a list of ranges with its rows moved. If it `grows`, so does a range over the records.

        Unless it stands `on_sheet`, only references that name the sheet are to it. `own_row` is that of its cell.
        """

        def updated(found: re.Match[str]) -> str:
            if not found["left"] or not self._is_on_sheet(found["sheet"], on_sheet):
                return found.group()
            new_rows = {"top": self.moved(int(found["top"]))}
            if found["bottom"]:
                is_widened = grows and self._ends_with_the_records(found, own_row)
                new_rows["bottom"] = self.new_last if is_widened else self.moved(int(found["bottom"]))
            text = found.group()
            for name in reversed(new_rows):
                start, end = (position - found.start() for position in found.span(name))
                text = f"{text[:start]}{new_rows[name]}{text[end:]}"
            return text

        return _REFERENCE.sub(updated, formula)

    def _is_on_sheet(self, named: str | None, by_default: bool) -> bool:
        if named is None:
            return by_default
        return named.removeprefix("'").removesuffix("'").replace("''", "'") == self.sheet_name

    def _ends_with_the_records(self, found: re.Match[str], own_row: int | None) -> bool:
        top = int(found["top"])
        bottom = int(found["bottom"])
        is_along_a_row = top == bottom and found["left"] != found["right"]
        is_running_total = bottom == own_row and not found["bottom_is_fixed"]
        return top <= self.last <= bottom < self.before and not is_along_a_row and not is_running_total
