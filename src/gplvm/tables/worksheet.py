"""Filling cells of a workbook in its XML. Saving it through openpyxl would lose its charts and its formulas' values."""

import io
import re
import zipfile
from collections.abc import Mapping
from typing import Any
from xml.dom import minidom


def with_cells(content: bytes, part: str, rows: Mapping[int, Mapping[int, Any]], styled_like: int | None) -> bytes:
    """A workbook with these values, by row number and column position. New cells take the styles of a given row."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.infolist():
            data = old.read(member)
            if member.filename == part:
                data = _filled(data, rows, styled_like)
            elif member.filename == "xl/workbook.xml" and b"fullCalcOnLoad" not in data:
                data = re.sub(rb"<(\w+:)?calcPr\b", rb'\g<0> fullCalcOnLoad="1"', data)  # formulas may read them
            new.writestr(member, data)
    return result.getvalue()


def _filled(data: bytes, rows: Mapping[int, Mapping[int, Any]], styled_like: int | None) -> bytes:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    document = minidom.parseString(data)
    body: Any = document.getElementsByTagNameNS("*", "sheetData")[0]

    def add(parent: Any, name: str, before: Any = None) -> Any:
        return parent.insertBefore(document.createElement(body.tagName.removesuffix("sheetData") + name), before)

    def child(parent: Any, name: str, number: int, reference: str) -> Any:
        known = _numbered(parent, name)
        own = known.get(number) or add(parent, name, next((known[n] for n in known if n > number), None))
        own.setAttribute("r", reference)
        return own

    above = _numbered(body, "row").get(styled_like or 0)
    styles = {number: cell.getAttribute("s") for number, cell in _numbered(above, "c").items()} if above else {}
    for number, values in rows.items():
        row = child(body, "row", number, str(number))
        if row.hasAttribute("spans"):
            row.removeAttribute("spans")
        for position, value in values.items():
            cell = child(row, "c", position + 1, f"{get_column_letter(position + 1)}{number}")
            if cell.getElementsByTagNameNS("*", "f"):
                raise ValueError(f"Cell {cell.getAttribute('r')} has a formula where a new run goes. Clear it.")
            for node in list(cell.childNodes):
                cell.removeChild(node)
            if not cell.hasAttribute("s") and styles.get(position + 1):
                cell.setAttribute("s", styles[position + 1])
            is_text = isinstance(value, str)
            cell.setAttribute("t", "inlineStr" if is_text else "n")
            text = re.sub(ILLEGAL_CHARACTERS_RE, "", value) if is_text else f"{value:.12g}"
            (add(add(cell, "is"), "t") if is_text else add(cell, "v")).appendChild(document.createTextNode(text))
    for size in document.getElementsByTagNameNS("*", "dimension"):  # which is optional, and now too small
        body.parentNode.removeChild(size)
    return document.toxml("utf-8")


def _numbered(parent: Any, name: str) -> dict[int, Any]:
    """Rows by their numbers, or cells by their columns'. One that does not say follows the last."""
    from openpyxl.utils import column_index_from_string

    found, number = {}, 0
    for node in parent.childNodes:
        if getattr(node, "tagName", "").rpartition(":")[2] == name:
            stated = node.getAttribute("r")
            letters = stated.rstrip("0123456789")
            number = column_index_from_string(letters) if letters else int(stated or number + 1)
            found[number] = node
    return found
