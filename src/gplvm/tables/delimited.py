"""Text files whose cells are parted by commas, semicolons or tabs."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

import chardet

from gplvm.tables import layout, limits
from gplvm.tables.notation import is_quantity
from gplvm.tables.numbers import is_word
from gplvm.tables.table import Table

_SEPARATORS = ",;\t"
_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)  # Excel's first line
_BLOCK = 2**20
# A table has too few letters to tell one code page from another, so the only one on offer is the commonest.
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"
_NAME_IT = (
    "Name its encoding, as in --encoding cp1252 or --encoding utf-16. "
    "If it is no text file, save it as CSV, .xlsx, .parquet, .npy or .h5ad."
)
_END = "\0"  # follows the last line, to show whether a quote is still open there


def read_text(path: Path, encoding: str | None, decimal: str | None, transpose: bool) -> Table:
    with path.open("rb") as source:
        raw: Any = source if source.seekable() else io.BytesIO(source.read(limits.LIMITS["bytes when expanded"] + 1))
        is_gzip = raw.read(2) == b"\x1f\x8b"
        limits.require_at_most("bytes when expanded", raw.seek(0, io.SEEK_END), path)
        raw.seek(0)
        raw = gzip.GzipFile(fileobj=raw) if is_gzip else raw
        try:
            _measure(raw, path)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged or cut short. Compress or copy it again.") from error
        size = raw.tell() + 1  # all of it, since the only accent may be in the last row
        raw.seek(0)
        name = encoding or chardet.detect(raw.read(), max_bytes=size, include_encodings=_ENCODINGS)["encoding"]
        if name is None:
            raise ValueError(f"{path} does not look like text. {_NAME_IT}")
        raw.seek(0)
        try:
            file = io.TextIOWrapper(raw, name, newline="")
        except LookupError:
            raise ValueError(f"--encoding {encoding} is unknown. Give one such as utf-8, cp1252 or utf-16.") from None
        try:
            table = _table(file, path, decimal, transpose)
        except UnicodeError as error:
            raise ValueError(f"{path} is not {name} text. {_NAME_IT}") from error
    table.guessed_encoding = None if encoding or name.lower().startswith(("ascii", "utf")) else name
    return table


def text_rows(path: Path, encoding: str | None) -> tuple[list[list[str]], str, str]:
    """Every row of a small file as it stands, its separator and its encoding."""
    with path.open("rb") as file:
        _measure(file, path)
    raw = path.read_bytes()
    name = encoding or chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"]
    name = "utf-8" if name == "ascii" else name or "utf-8"
    try:
        lines = io.StringIO(raw.decode(name).lstrip("\ufeff"), newline="").readlines()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} is not {name} text. Save it as CSV in UTF-8, or as .xlsx.") from error
    hint = _HINT.fullmatch(lines[0]) if lines else None
    separator = hint[1] if hint else _separator(lines, None)
    return list(_rows(lines[bool(hint) :], separator, path)), separator, name


def _table(file: io.TextIOWrapper, path: Path, decimal: str | None, transpose: bool) -> Table:
    head = [file.readline().lstrip("\ufeff"), *file.readlines(_BLOCK), *islice(file, 5)]
    if any(_END in line for line in head):
        raise UnicodeError
    if hint := _HINT.fullmatch(head[0]):
        head[0] = "\n"
    separator = hint[1] if hint else _separator(head, decimal)
    rows = _rows(chain(head, file), separator, path)
    # A spreadsheet does not show the hint, nor count it as a row.
    return layout.from_rows(path, islice(rows, bool(hint), None), separator, transpose)


def _measure(file: Any, path: Path) -> None:
    """Pass over the bytes without keeping them, and stop as soon as they are past a limit."""
    counts: Counter[str] = Counter()
    line = 0
    while block := file.read(_BLOCK):
        counts.update({mark: block.count(ord(mark)) for mark in _SEPARATORS + " \r\n" if ord(mark) in block})
        ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
        limits.require_at_most("bytes in a line", line + min(ends, default=len(block)), path)
        line = len(block) - max(block.rfind(b"\n"), block.rfind(b"\r")) if ends else line + len(block)
        rows = max(counts["\n"], counts["\r"]) - 1
        limits.require_at_most("rows", rows, path)
        limits.require_at_most("cells", rows + (max(counts[mark] for mark in _SEPARATORS) or counts[" "]), path)
        limits.require_at_most("bytes when expanded", file.tell(), path)


def _separator(head: list[str], decimal: str | None) -> str:
    """The separator that gives rows of one length, and of those the one that leaves most digits in numbers."""
    lines = list(islice((line for line in head if line.strip()), 100))

    def merit(separator: str) -> tuple[bool, bool, int, int]:
        widths, digits = [], []
        with suppress(csv.Error):
            for row in csv.reader(lines, delimiter=separator):
                widths.append(len(row))
                digits.append(sum(sum(map(str.isdigit, cell)) for cell in row[:50] if is_quantity(cell)))
        data = widths[len(widths) // 2 :] or [1]
        width = mode(data)
        splits = width > 1 and 2 * data.count(width) >= len(data)
        return splits and len(set(widths)) == 1, splits, sum(digits) * splits, width * splits

    if decimal == "," and lines and "," not in lines[0] and not any(is_word(line) for line in lines[1:]):  # one column
        return ";"
    # R's write.table parts cells with spaces, and quotes its header.
    quoted = bool(lines) and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0])
    return max(_SEPARATORS + " " * bool(quoted), key=merit)


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[list[str]]:
    number = 1
    with suppress(csv.Error):
        for row in csv.reader(chain(lines, [_END]), delimiter=separator):
            if row and row[-1].endswith(_END):
                if row == [_END]:
                    return
                break
            yield row
            number += 1
    raise ValueError(
        f"Row {number} of {path} has a quote that is never closed, or a cell of more than "
        f"{csv.field_size_limit():,} characters. Close the quote, or shorten the cell."
    )
