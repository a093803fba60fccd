"""A sheet that its owner keeps editing, and to which rows are added. `gplvm campaign` keeps experiments in one.

sheet         reads it, and adds rows to a text file or a workbook
structure     what a workbook has besides values: formulas, percent formats, tables and merged cells
pending       formulas whose inputs are not there yet
footers       totals and notes, which are no records
workbook_rows where new rows go in a workbook, and what they inherit
growing       makes room for new rows above those
references    the cells that a formula reads, and how they move
locks         whether a spreadsheet has the file open
"""

from gplvm.io.tables.appending.locks import require_closed
from gplvm.io.tables.appending.sheet import AppendOnlySheet, require_appendable

__all__ = ["AppendOnlySheet", "require_appendable", "require_closed"]
