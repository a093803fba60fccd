"""Making room for new records in a workbook, as a spreadsheet would: rows are inserted, and a table grows.

Like `formats/sheet_xml.py`, it edits the XML as text, so whatever does not refer to a row that moves keeps its bytes.
"""

import io
import re
import zipfile
from collections.abc import Callable, Collection
from functools import partial
from html import unescape
from xml.sax.saxutils import escape

from gplvm.io.tables.appending.references import RowInsertion, ranges_in
from gplvm.io.tables.appending.structure import ExcelTable, SheetStructure
from gplvm.io.tables.formats.sheet_xml import ELEMENTS, XmlElement

# The elements whose text is a formula or a range: of a cell or a chart, a conditional format, a validation or a name.
_FORMULA = re.compile(r"(<(?:\w+:)?(?:f|formula[12]?|sqref|definedName|\w+Formula)(?:\s[^<>]*)?(?<!/)>)([^<]+)")
_MERGE = re.compile(r"""<(?:\w+:)?mergeCell\s+ref=["']([^"']*)["']\s*/>""")
_MERGES = re.compile(r"<(?P<tag>(?:\w+:)?mergeCells)\b[^>]*>(?P<content>.*?)</(?P=tag)>", re.DOTALL)
_ANCHOR_ROW = re.compile(r"(<(?:\w+:)?[Rr]ow>)(\d+)")  # in a drawing, which counts rows from 0
# Where a drawing lies: the row of a comment, or the one or two corners of a chart or a picture.
_ANCHOR = re.compile(r"<(\w+:)?Row>\d+|<(\w+:)?from>.*?</(\w+:)?from>(\s*<(\w+:)?to>.*?</(\w+:)?to>)?", re.DOTALL)
_REFERS_TO_SHEETS = re.compile(r"xl/(workbook|worksheets/[^/]+|charts/[^/]+|tables/[^/]+)\.xml")
# This lists the cells that have formulas. A spreadsheet makes it afresh, and would call a wrong one damage.
_CALCULATION_CHAIN = "xl/calcChain.xml"
_MENTION_OF_CHAIN = re.compile(r"<[^<>]*calcChain[^<>]*/>")


def make_room(
    content: bytes,
    structure: SheetStructure,
    table: ExcelTable | None,
    insertion: RowInsertion,
    columns: Collection[int],
) -> bytes:
    """Return a workbook's bytes with the rows inserted, if there are any, and with the table over the new records.

    A merged cell in these `columns` that reaches down from the last record is made to end there.
    """
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.infolist():
            name = member.filename
            if name == _CALCULATION_CHAIN and insertion.n_rows:
                continue
            xml = old.read(member).decode("utf-8", "surrogateescape")
            if name == structure.part:
                xml = _with_merges_cut(xml, insertion.last, columns)
            if insertion.n_rows:
                xml = _with_rows_inserted(name, xml, structure, insertion)
            if table is not None and name == table.part:
                xml = _with_ranges(xml, "table|autoFilter", "ref", partial(_reaching, row=insertion.new_last))
            new.writestr(member, xml.encode("utf-8", "surrogateescape"))
    return result.getvalue()


def _with_rows_inserted(name: str, xml: str, structure: SheetStructure, insertion: RowInsertion) -> str:
    """Return one part of the workbook, with all that it says of the sheet's rows brought up to date."""
    move = partial(insertion.update, grows=False)
    if name == structure.part:
        xml = _with_ranges(xml, "dimension|mergeCell|hyperlink|f", "ref", move)
        xml = _with_ranges(xml, "autoFilter", "ref", insertion.update)
        xml = _with_ranges(xml, "conditionalFormatting|dataValidation", "sqref", insertion.update)
        body = ELEMENTS["sheetData"].search(xml)
        assert body is not None  # since it has rows
        rows = ELEMENTS["row"].sub(partial(_moved_row, insertion=insertion), body.group())
        return xml[: body.start()] + rows + _with_formulas(xml[body.end() :], insertion.update)
    if name in structure.related_parts:
        xml = _with_ranges(xml, "table|autoFilter|sortState|comment|threadedComment", "ref", move)
        xml = _ANCHOR.sub(partial(_moved_anchor, insertion=insertion), xml)
        return _with_formulas(xml, insertion.update)
    if _REFERS_TO_SHEETS.fullmatch(name):
        return _with_formulas(xml, partial(insertion.update, on_sheet=False))
    if name in ("[Content_Types].xml", "xl/_rels/workbook.xml.rels"):
        return _MENTION_OF_CHAIN.sub("", xml)
    return xml


def _moved_row(found: re.Match[str], insertion: RowInsertion) -> str:
    row = XmlElement.parse("row", found)
    if not row.get("r"):
        raise ValueError("The sheet does not number its rows. Save it again from a spreadsheet.")
    number = int(row.get("r"))
    row.set("r", insertion.moved(number))
    row.content = _with_ranges(row.content, "c", "r", insertion.update)
    row.content = _with_formulas(row.content, partial(insertion.update, own_row=number))
    return row.xml()


def _moved_anchor(found: re.Match[str], insertion: RowInsertion) -> str:
    """Return a drawing's anchor, moved as far as its top row is. So a chart beside the records keeps its size."""
    top = _ANCHOR_ROW.search(found.group())
    if top is None or int(top[2]) + 1 < insertion.before:
        return found.group()
    return _ANCHOR_ROW.sub(lambda row: f"{row[1]}{insertion.moved(int(row[2]) + 1) - 1}", found.group())


def _with_formulas(xml: str, update: Callable[[str], str]) -> str:
    def updated(found: re.Match[str]) -> str:
        formula = unescape(found[2])
        new = update(formula)
        return found.group() if new == formula else found[1] + escape(new)

    return _FORMULA.sub(updated, xml)


def _with_ranges(xml: str, elements: str, attribute: str, update: Callable[[str], str]) -> str:
    """Return the XML with an attribute of some elements updated. `elements` is a regular expression."""
    pattern = rf"""(<(?:\w+:)?(?:{elements})\s(?:[^<>]*?\s)?{attribute}=["'])([^"']*)"""
    return re.sub(pattern, lambda found: found[1] + update(found[2]), xml)


def _reaching(reference: str, row: int) -> str:
    """Return a range that ends at this row, unless it ends lower already."""
    return re.sub(r"\d+$", lambda bottom: str(max(int(bottom.group()), row)), reference)


def _with_merges_cut(xml: str, last: int, columns: Collection[int]) -> str:
    """Return a sheet in which no merged cell of these columns passes the row `last`."""

    def cut(found: re.Match[str]) -> str:
        (cells,) = ranges_in(found[1])
        if not (cells.rows.start <= last < cells.rows[-1] and set(cells.columns) & set(columns)):
            return found.group()
        if cells.rows.start == last and len(cells.columns) == 1:
            return ""
        return found.group().replace(found[1], re.sub(r"\d+$", str(last), found[1]))

    def cut_all(found: re.Match[str]) -> str:
        content = _MERGE.sub(cut, found["content"])
        if content == found["content"]:
            return found.group()
        return f"<{found['tag']}>{content}</{found['tag']}>" if content.strip() else ""

    return _MERGES.sub(cut_all, xml)
