"""From rows of text to a table: the title, the header, row names, and samples in columns."""

import warnings
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables import limits
from gplvm.tables.names import completed, listed
from gplvm.tables.numbers import is_number, is_word
from gplvm.tables.table import Table

Row = list[str]
_BATCH = 500_000  # cells that are Python strings at once
_SAMPLE = 200  # rows in which the header is sought
_PROBED = 200  # columns by which it is judged


class HeaderOnlyError(ValueError):
    pass


def from_rows(path: Path, rows: Iterable[Row], separator: str | None, transpose: bool) -> Table:
    """The table in a file's rows. With no `separator` they are a sheet's, and end at their last filled cell."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row)))
    sample = list(islice(numbered, 3))
    longest = max((len(row) for _, row in sample), default=1)
    limits.require_at_most("rows" if transpose else "columns", longest - transpose, path)
    sample += islice(numbered, min(_SAMPLE, 4 * _BATCH // longest))
    if len(sample) < 2:
        raise (HeaderOnlyError if sample else ValueError)(
            f"{path} has no data. It needs a header row, and then one row for each observation."
        )
    if separator is None:
        width = max(len(row) for _, row in sample)
        sample = [(number, row + [""] * (width - len(row))) for number, row in sample]
    start = _find_header(*zip(*sample, strict=True))
    (header_row, header), below = sample[start], [row for _, row in sample[start + 1 :]]
    header = [name.strip() for name in header]
    if separator and _has_row_names(header, below, separator):
        header = ["", *header]
    if not transpose and (header[0] or not all(is_word(row[0]) for row in below)):  # an empty corner marks a header
        _check_header(f"Row {header_row} of {path}", [name for name in header if name], titled=start > 0)
    body = _evened(path, chain(sample[start + 1 :], numbered), header, header_row, ragged=separator is None)
    table = _turned(path, header, header_row, body) if transpose else _upright(path, header, body)
    table.header_row, table.separator = header_row, separator
    return table


def _filled(row: Row) -> list[int]:
    return [j for j, cell in enumerate(row) if cell.strip()]


def _find_header(numbers: Sequence[int], rows: Sequence[Row]) -> int:
    """The first row that is no title. A title leaves out columns that the data fill, or stands apart from a heading."""
    data = rows[max(len(rows) // 2, 1) :]
    width = mode(map(len, data))
    data = [row for row in data if len(row) == width]
    used = [j for j in range(width) if any(row[j].strip() for row in data)]
    numeric = [j for j in used[:_PROBED] if sum(is_number(row[j]) - is_word(row[j]) for row in data) > 0]

    def is_heading(row: Row) -> bool:
        cells = [row[j] for j in numeric if j < len(row)]
        return len(row) >= width - 1 and 2 * sum(map(is_word, cells)) > len(numeric)

    def is_data(row: Row) -> bool:
        return len(row) >= width and 2 * sum(is_number(row[j]) for j in numeric) > len(numeric)

    for i, row in enumerate(rows[:-1]):
        filled, below = _filled(row), rows[i + 1]
        stands_apart = numbers[i + 1] > numbers[i] + 1 or (len(filled) < len(_filled(below)) and filled != used[1:])
        if stands_apart and len(numeric) > 1 and all(j < len(below) and is_word(below[j]) for j in numeric):
            continue
        if len(filled) >= len(used) or filled == used[1:] or len(filled) == len(used) - 1 > 2:
            return i
        later = next((own for own in rows[i + 1 :] if len(_filled(own)) > len(filled) and is_heading(own)), None)
        if later is not None and not any(
            is_data(own) and len(_filled(own)) >= len(used) - 1 for own in rows[i + 1 : rows.index(later, i + 1)]
        ):
            continue
        is_caption = len(filled) == 1 and filled[0] <= used[0] and (len(used) > 2 or len(row) < width)
        if len(row) >= width - 1 and not is_caption:
            return i
    return 0


def _has_row_names(header: Row, below: list[Row], separator: str) -> bool:
    """R's write.table gives the row names no cell in the header."""
    end = _filled(header)[-1] + 1
    if len(below[0]) != len(header) + 1 or 2 * sum(bool("".join(row[end:]).strip()) for row in below) <= len(below):
        return False
    names = [row[0].strip() for row in below]
    if separator == "," and len(header) == 1 and is_number(names[0]):  # perhaps one column with decimal commas
        return False
    stems = [name.split(".")[0] for name in names if is_number(name)]  # R names a second copy of row 5 "5.1"
    return len(set(names)) == len(names) and all(stem.isdigit() and stem in names for stem in stems)


def _evened(
    path: Path, rows: Iterable[tuple[int, Row]], header: Row, header_row: int, ragged: bool
) -> Iterator[tuple[int, Row]]:
    """Rows with one cell for each in the header. Only separators at the end may differ."""
    width, least = len(header), 0 if ragged else _filled(header)[-1] + 1
    for number, row in rows:
        if len(row) != width:
            if len(row) < least or _filled(row[width:]):
                raise ValueError(
                    f"Row {number} of {path} has {len(row)} cells, but the header in row {header_row} has {width}. "
                    "Give every row one cell for each column, and delete any notes."
                )
            row = row[:width] + [""] * (width - len(row))
        yield number, row


def _upright(path: Path, header: Row, body: Iterator[tuple[int, Row]]) -> Table:
    limits.require_at_most("columns", len(header), path)
    numbers = array("q")
    chunks: list[list[pa.Array]] = [[] for _ in header]
    while batch := list(islice(body, max(_BATCH // len(header), 50))):
        numbers.extend(number for number, _ in batch)
        limits.require_shape(len(numbers), len(header), path)
        cells = pa.array(list(chain.from_iterable(row for _, row in batch)), pa.string())
        cells = cells.take(np.arange(len(cells)).reshape(len(batch), -1).T.ravel())
        for j, own in enumerate(chunks):
            own.append(cells.slice(j * len(batch), len(batch)))
    index = pd.Index(np.asarray(numbers))
    if len(skipped := pd.RangeIndex(index[0], index[-1]).difference(index)):
        warnings.warn(f"These rows of {path} are empty, and were skipped: {listed(map(str, skipped))}", stacklevel=2)
    named = [(name, pa.chunked_array(own)) for name, own in zip(header, chunks, strict=True)]
    names, columns = zip(*((name, own) for name, own in named if name or _has_text(own).any()), strict=True)
    full = completed(list(names), path)
    return Table(path, dict(zip(full, columns, strict=True)), index, set() if names[0] else {full[0]})


def _turned(path: Path, header: Row, header_row: int, body: Iterator[tuple[int, Row]]) -> Table:
    """Each row is a column, which its first cell names."""
    lines, filled = {}, np.zeros(len(header), bool)
    for number, row in chain([(header_row, header)], body):
        lines[number] = pa.chunked_array([row], pa.string())
        filled |= _has_text(lines[number])
        limits.require_shape(len(header) - 1, len(lines), path)
    first, *kept = np.flatnonzero(filled)
    if not kept:
        raise ValueError(f"{path} has only one column. With --transpose, it needs names and a column for each sample.")
    corners = [line[first].as_py().strip() for line in lines.values()]
    if not any(corners[1:]) or all(is_number(name) for name in corners):
        raise ValueError(f"The first column of {path} has no names. With --transpose, it must name each row.")
    names, positions = completed(corners, path), np.array(kept)
    table = Table(path, {}, pd.Index(positions + 1), rows=dict(zip(names, lines, strict=True)))
    table.columns = {name: lines.pop(number).take(positions) for name, number in table.rows.items()}
    samples = [header[j] for j in kept]
    if not corners[0] or (len(set(samples)) == len(samples) and not _looks_like_data(samples, ordered=3)):
        table.indexes.add(names[0])
    return table


def _has_text(column: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(column, "").to_numpy()


def _as_numbers(names: Row) -> pd.Series:
    return pd.to_numeric(pd.Series([name.replace(",", ".") for name in names], dtype=object), errors="coerce")


def _is_ordered(values: pd.Series) -> bool:
    return values.is_monotonic_increasing or values.is_monotonic_decreasing


def _looks_like_data(names: Row, ordered: int = 6) -> bool:
    """Numbers, most with decimals. But this many that only rise or only fall are wavelengths or times."""
    values = _as_numbers(names)
    if values.isna().any() or np.mean(["." in name or "," in name for name in names]) <= 0.5:
        return False
    return len(names) < ordered or not _is_ordered(values)


def _check_header(place: str, names: Row, titled: bool) -> None:
    values = _as_numbers(names).dropna()
    doubtful = 2 * len(values) > len(names) and not (_is_ordered(values) and len(values) > 2 * titled)
    if _looks_like_data(names) or (doubtful and titled):
        commas = ", or if its commas are decimal ones, save it with semicolons" * titled
        raise ValueError(f"{place} looks like data. Add a header row that names every column{commas}.")
    if doubtful:
        warnings.warn(f"{place} looks like data, but is taken as the header. If it is data, add one.", stacklevel=2)
