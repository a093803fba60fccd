"""Markers in delimited text: a few rows of headings, and then a row of cells for each frame."""

import csv
import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gplvm.data.columns.decimals import ungrouped_number
from gplvm.data.columns.missing import is_missing_marker
from gplvm.io.text import decode
from gplvm.mocap.body.markers import Markers
from gplvm.mocap.formats.clock import read_clock
from gplvm.mocap.formats.lines import Line

_MAX_FRAME_STEP = 10**5  # a larger jump in frame numbers is another take, not lost frames


class DelimitedRow(NamedTuple):
    """A line, cut into cells."""

    line: Line
    cells: list[str]

    def cell(self, column: int) -> str:
        """Empty beyond the end of the row."""
        return self.cells[column] if column < len(self.cells) else ""

    def number(self, column: int) -> float:
        """NaN for a cell that is empty, or holds a missing mark."""
        cell = self.cell(column)
        value = ungrouped_number(cell)
        if not (math.isfinite(value) or is_missing_marker(cell)):
            raise self.line.error(f"{cell[:30]!r} is not a number. Leave a lost marker's cells empty.")
        return value


class Headings(NamedTuple):
    """What a file's first rows say of the rest, each of which begins with its frame's number."""

    last: DelimitedRow
    names: list[str]
    columns: Sequence[int]  # at which each marker's coordinates start
    time_column: int | None
    rate: float  # NaN if none is stated
    units: str | None


def read_rows(path: Path) -> list[DelimitedRow]:
    """Every line, cut at whichever delimiter the headings use most, or at spaces if they have none."""
    texts = decode(path.read_bytes(), path).content.splitlines()
    if not any(map(str.strip, texts)):
        raise ValueError(f"{path} is empty. Export or copy it again.")
    head = re.sub(r"\d,\d", "", "".join(texts[:4]))  # those commas may be decimal marks
    delimiter = max("\t;,", key=head.count)

    def cut(line: Line) -> list[str]:
        if delimiter not in head:
            return line.words
        try:
            return next(csv.reader([line.text], delimiter=delimiter))
        except csv.Error as error:
            raise line.error("this is not delimited text. Export the file again.") from error

    lines = (Line(path, number, text) for number, text in enumerate(texts, 1))
    return [DelimitedRow(line, [cell.strip() for cell in cut(line)]) for line in lines]


def read_take(headings: Headings, rows: Sequence[DelimitedRow], fps: float | None) -> Markers:
    """The markers in the rows below some headings. A frame that is skipped has every marker lost."""
    if not rows or not headings.columns:
        raise headings.last.line.error("no marker positions follow. Export the take with its markers.")
    *earlier, last = rows
    width = max(headings.columns) + 3
    if earlier and len(last.cells) < width and all(len(row.cells) >= width for row in earlier):
        warnings.warn(last.line.message("the last row is cut short, and was left out."), stacklevel=4)
        rows = earlier

    numbers = np.array([row.number(0) for row in rows])
    steps = np.diff(numbers, prepend=numbers[0] - 1)
    for step, row in zip(steps, rows, strict=True):
        if not (0 < step < _MAX_FRAME_STEP and step.is_integer()):
            raise row.line.error("this frame's number does not follow the last one's. Export one take to a file.")
    times = None
    if headings.time_column is not None:
        times = np.array([ungrouped_number(row.cell(headings.time_column)) for row in rows])
    rate = headings.rate if 0 < headings.rate < math.inf else None
    clock = read_clock(last.line.path, numbers.astype(int), times, rate, fps)
    positions = [[row.number(column + axis) for column in headings.columns for axis in range(3)] for row in rows]
    return clock.take(np.reshape(positions, (len(rows), -1, 3)), headings.names, headings.units)
