"""The rows below a sheet's header that are no records: totals, whatever follows those, and merged notes."""

from collections.abc import Collection, Mapping, Sequence

from gplvm.io.tables.appending.references import ranges_in
from gplvm.io.tables.appending.structure import ExcelTable, SheetStructure


def rows_without_records(
    body: Mapping[int, Sequence[str]],
    structure: SheetStructure,
    table: ExcelTable | None,
    needed: Collection[int],
    keys: Collection[int],
) -> set[int]:
    """Return their numbers. `body` has the texts of each row. Of the `needed` columns, a record has all the `keys`."""

    def filled(number: int, columns: Collection[int]) -> list[bool]:
        texts = body.get(number, ())
        return [column < len(texts) and texts[column] != "" for column in columns]

    totals = set()
    if table is not None and table.has_totals:
        totals.add(table.cells.rows[-1])
    for (number, column), formula in structure.formulas.items():
        if number in body and _sums_up_its_column(formula, number, column):
            is_complete = all(filled(number, keys))
            if column in needed or (not is_complete and any(filled(number, needed))):
                totals.add(number)
    first_total = min(totals, default=max(body, default=0))
    below_totals = {number for number in body if number > first_total and not all(filled(number, keys))}

    notes: set[int] = set()
    for merge in structure.merges:
        if len(merge.columns) > 1 and set(merge.columns) & set(keys) and merge.rows.start in body:
            notes.update(number for number in merge.rows if sum(filled(number, needed)) <= 1)
    return totals | below_totals | notes


def _sums_up_its_column(formula: str, row: int, column: int) -> bool:
    """Return whether a formula reads a range of the cells above it, as =MAX(D2:D9) in D10 does."""
    return any(
        cells.columns == range(column, column + 1) and len(cells.rows) > 1 and cells.rows.stop <= row
        for cells in ranges_in(formula)
    )
