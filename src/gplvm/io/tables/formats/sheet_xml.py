"""Filling cells of a workbook in its XML. Saving it through openpyxl would lose its charts and its formulas' values.

The XML is edited as text, so that the rest of it keeps its bytes, and a long sheet needs no tree of its cells. That is
sound because rows and cells do not nest, and a `<` in a cell's text is always escaped.
"""

import io
import math
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import numpy as np

NewCells = Mapping[int, Mapping[int, Any]]  # values, by row number and column position
STALE = object()  # in place of a value: the cell keeps its formula, and loses the result that was saved with it
BLANK = object()  # in place of a value: the cell keeps any content, and gets the style of its column

_ROWS_FOR_STYLES = 1000  # spread over the table, which are enough to show a column's usual style
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")
# In SpreadsheetML, c is a cell, f its formula and v its value. Its attributes are r for its reference, s for its style
# and t for its type.
ELEMENTS = {
    name: re.compile(rf"<((?:\w+:)?){name}(\s[^>]*?)?(?:/>|>(.*?)</\1{name}\s*>)", re.DOTALL)
    for name in ("sheetData", "row", "c", "f", "v", "dimension")
}


class Formula(NamedTuple):
    """In place of a value: a formula for a cell that is empty. Any other cell keeps its content."""

    text: str  # with its equals sign


class PercentagePoints(NamedTuple):
    """In place of a value: a number that must be shown as it is, so a cell with a percent format gets a hundredth."""

    points: float


@dataclass
class XmlElement:
    """An element of a sheet, such as a row or a cell, whose content stays unparsed text."""

    prefix: str  # of its namespace, with the colon
    name: str
    attributes: dict[str, str]  # each value with its quotes
    content: str = ""

    @classmethod
    def parse(cls, name: str, found: re.Match[str]) -> "XmlElement":
        """Make an element from a match of its pattern in `ELEMENTS`."""
        prefix, attributes, content = found.groups("")
        return cls(prefix, name, dict(_ATTRIBUTE.findall(attributes)), content)

    def get(self, attribute: str) -> str:
        """Return an attribute's value without its quotes, or an empty string."""
        return self.attributes.get(attribute, "")[1:-1]

    def set(self, attribute: str, value: object) -> None:
        """Add or replace an attribute."""
        self.attributes[attribute] = f'"{value}"'

    def xml(self) -> str:
        """Return the element as text."""
        attributes = "".join(f" {name}={value}" for name, value in self.attributes.items())
        return f"<{self.prefix}{self.name}{attributes}>{self.content}</{self.prefix}{self.name}>"


def with_cells(content: bytes, part: str, rows: NewCells, styled_like: Collection[int]) -> bytes:
    """Return a workbook's bytes with these values in the sheet whose name in the archive is `part`.

    A cell with no style takes the one that is commonest in its column, among the rows numbered in `styled_like`.
    """
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        has_points = any(isinstance(value, PercentagePoints) for row in rows.values() for value in row.values())
        percent_styles = _percent_styles(old) if has_points else set()
        for member in old.infolist():
            data = old.read(member)
            if member.filename == part:
                # Whatever ASCII-based encoding the sheet declares, its bytes come back as they were.
                data = _edit_sheet(data.decode("latin-1"), rows, styled_like, percent_styles).encode("latin-1")
            elif member.filename == "xl/workbook.xml" and b"fullCalcOnLoad" not in data:
                # Formulas may read the new values, so the spreadsheet is asked to recalculate on opening.
                data = re.sub(rb"<(\w+:)?calcPr\b", rb'\g<0> fullCalcOnLoad="1"', data)
            new.writestr(member, data)
    return result.getvalue()


def escape_control_characters(text: str) -> str:
    """Spell control characters as a workbook does, since XML has none."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", lambda found: f"_x{ord(found.group()):04X}_", text)


def is_percent_format(number_format: str) -> bool:
    """Return whether a format shows a hundred times its number. A quoted or escaped percent sign is only text."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def _percent_styles(archive: zipfile.ZipFile) -> set[str]:
    """Return the numbers of the workbook's styles that have a percent format, as a cell's attribute gives them."""
    from openpyxl.styles.numbers import BUILTIN_FORMATS
    from openpyxl.xml.functions import fromstring

    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = {str(number): code for number, code in BUILTIN_FORMATS.items()}
    formats |= {code.get("numFmtId"): code.get("formatCode") for code in styles.findall("{*}numFmts/{*}numFmt")}
    codes = [formats.get(style.get("numFmtId"), "") for style in styles.findall("{*}cellXfs/{*}xf")]
    return {str(number) for number, code in enumerate(codes) if is_percent_format(code)}


def _edit_sheet(sheet: str, rows: NewCells, styled_like: Collection[int], percent_styles: Collection[str]) -> str:
    """Return a sheet's XML with the new cells in it."""
    found = ELEMENTS["sheetData"].search(sheet)
    if found is None:
        raise ValueError("The sheet is stored in a form that cannot be edited. Save it again from a spreadsheet.")
    body = XmlElement.parse("sheetData", found)
    known_rows = _children(body, "row")
    styles = _usual_styles([known_rows[number] for number in styled_like if number in known_rows])
    new_rows = {}
    for number, values in rows.items():
        row = _child(body, "row", known_rows.get(number))
        _fill_row(row, number, values, styles, percent_styles)
        new_rows[number] = row
    _replace_children(body, known_rows, new_rows)
    head = _with_dimension(sheet[: found.start()], rows)
    return head + body.xml() + sheet[found.end() :]


def _fill_row(
    row: XmlElement, number: int, values: Mapping[int, Any], styles: Mapping[int, str], percent_styles: Collection[str]
) -> None:
    """Put values into a row, by their positions. `styles` are by the columns' numbers, which count from 1."""
    from openpyxl.utils import get_column_letter

    row.set("r", number)
    row.attributes.pop("spans", None)  # an optional note of the row's extent, which may now be wrong
    known_cells = _children(row, "c")
    new_cells = {}
    for position, value in values.items():
        column = position + 1
        cell = _child(row, "c", known_cells.get(column))
        cell.set("r", f"{get_column_letter(column)}{number}")
        if value is STALE:
            cell.content = ELEMENTS["v"].sub("", cell.content)
            cell.attributes.pop("t", None)
        else:
            if not cell.get("s") and styles.get(column):
                cell.set("s", styles[column])
            if isinstance(value, PercentagePoints):
                value = float(f"{value.points / 100:.15g}") if cell.get("s") in percent_styles else value.points
            if isinstance(value, Formula):
                _set_formula(cell, value)
            elif value is not BLANK:
                _set_value(cell, value)
        new_cells[column] = cell
    _replace_children(row, known_cells, new_cells)


def _with_dimension(head: str, rows: NewCells) -> str:
    """Return the part before the cells, with the range that it states widened to hold the new ones."""
    from openpyxl.utils import column_index_from_string, get_column_letter

    found = ELEMENTS["dimension"].search(head)
    if found is None or not rows:
        return head
    dimension = XmlElement.parse("dimension", found)
    corner = re.search(r"(?P<column>[A-Z]+)\$?(?P<row>\d+)$", dimension.get("ref"))
    if corner is None:
        return head
    last_new_position = max(max(row, default=0) for row in rows.values())
    last_column = max(column_index_from_string(corner["column"]), last_new_position + 1)
    last_row = max(int(corner["row"]), max(rows))
    dimension.set("ref", f"A1:{get_column_letter(last_column)}{last_row}")
    return head[: found.start()] + dimension.xml() + head[found.end() :]


def _usual_styles(rows: list[re.Match[str]]) -> dict[int, str]:
    """Return the commonest style of each column's cells, by the column's number."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    stride = len(rows) // _ROWS_FOR_STYLES + 1
    for row in rows[::stride]:
        for number, cell in _children(XmlElement.parse("row", row), "c").items():
            counts[number][XmlElement.parse("c", cell).get("s")] += 1
    return {number: max(styles, key=styles.__getitem__) for number, styles in counts.items()}


def _set_formula(cell: XmlElement, formula: Formula) -> None:
    if not cell.content:
        text = escape(formula.text.removeprefix("=")).encode("ascii", "xmlcharrefreplace").decode()
        cell.attributes.pop("t", None)
        cell.content = XmlElement(cell.prefix, "f", {}, text).xml()


def _set_value(cell: XmlElement, value: Any) -> None:
    """Store a boolean, a number or text in a cell. Text is stored as text, and so is never a formula."""
    if ELEMENTS["f"].search(cell.content):
        raise ValueError(f"Cell {cell.get('r')} has a formula where a new value goes. Clear it.")

    def tagged(name: str, content: object) -> str:
        return XmlElement(cell.prefix, name, {}, str(content)).xml()

    if isinstance(value, bool | np.bool_):
        cell.set("t", "b")
        cell.content = tagged("v", int(value))
    elif isinstance(value, int | float | np.number) and math.isfinite(value):
        cell.set("t", "n")
        cell.content = tagged("v", value)
    else:
        text = escape(escape_control_characters(str(value)), {"\r": "&#13;"})  # a bare CR would be read as LF
        cell.set("t", "inlineStr")
        cell.content = tagged("is", tagged("t", text.encode("ascii", "xmlcharrefreplace").decode()))


def _children(parent: XmlElement, name: str) -> dict[int, re.Match[str]]:
    """Return rows by their numbers, or cells by their columns' numbers. One that does not say follows the last."""
    from openpyxl.utils import column_index_from_string

    children = {}
    number = 0
    for found in ELEMENTS[name].finditer(parent.content):
        reference = XmlElement.parse(name, found).get("r")
        letters = reference.rstrip("0123456789")
        if letters:
            number = column_index_from_string(letters)
        elif reference:
            number = int(reference)
        else:
            number += 1
        children[number] = found
    return children


def _child(parent: XmlElement, name: str, found: re.Match[str] | None) -> XmlElement:
    """Return the child that was `found`, or else a new, empty one."""
    if found is None:
        return XmlElement(parent.prefix, name, {})
    return XmlElement.parse(name, found)


def _replace_children(parent: XmlElement, known: Mapping[int, re.Match[str]], new: Mapping[int, XmlElement]) -> None:
    """Put each new row or cell in place of the known one with its number, or else in order among them."""
    if any(earlier > later for earlier, later in pairwise(known)):
        raise ValueError("The sheet stores its cells out of order. Save it again from a spreadsheet.")
    pieces = []
    copied_to = 0
    for number in sorted(known.keys() | new.keys()):
        if number in known:
            start, end = known[number].span()
            kept_until = start if number in new else end
            pieces.append(parent.content[copied_to:kept_until])
            copied_to = end
        if number in new:
            pieces.append(new[number].xml())
    parent.content = "".join(pieces) + parent.content[copied_to:]
