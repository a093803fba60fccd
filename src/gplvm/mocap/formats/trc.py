"""TRC files of markers, as OpenSim and Motion Analysis use them.

Five rows come first: the file's type, the keys of its settings, their values, the markers' names, and their axes.
Each later row has a frame's number, its time, and the x, y and z of each marker, separated by tabs.
"""

import math
import re
import warnings
from pathlib import Path

import numpy as np

from gplvm.data.columns.decimals import ungrouped_number
from gplvm.mocap.body.markers import Markers
from gplvm.mocap.formats.delimited import DelimitedRow, Headings, read_rows, read_take
from gplvm.mocap.formats.lines import Line

_N_HEADINGS = 4  # without the row of axes, which some programs leave out
_TIME_COLUMN = 1
_FIRST_COLUMN = 2  # of the coordinates
_AXIS = re.compile(r"[XYZ]\d*", re.IGNORECASE)


def read_trc(path: Path, fps: float | None) -> Markers:
    rows = [row for row in read_rows(path) if any(row.cells)]
    if not rows or not rows[0].cell(0).startswith("PathFileType"):
        first = rows[0].line if rows else Line(path, 1, "")
        raise first.unexpected("PathFileType, with which a TRC file begins")
    frames = [row for row in rows[_N_HEADINGS:] if not any(map(_AXIS.fullmatch, row.cells))]
    if not frames:
        raise rows[-1].line.error("the file ends before its first frame. Export it again.")
    _, keys, values, heading = rows[:_N_HEADINGS]
    numbers, units = _settings(keys, values)
    names = _marker_names(heading)
    width = _FIRST_COLUMN + 3 * len(names)
    columns = range(_FIRST_COLUMN, width, 3)
    headings = Headings(heading, names, columns, _TIME_COLUMN, numbers.get("DataRate", math.nan), units)
    markers = read_take(headings, _one_cell_to_a_column(frames, width), fps)

    n_stated = numbers.get("NumFrames", len(frames))
    if n_stated not in (len(markers.positions), len(frames)):
        problem = f"{n_stated:g} frames are stated, but {len(markers.positions)} were found."
        warnings.warn(values.line.message(problem), stacklevel=3)
    return markers


def _settings(keys: DelimitedRow, values: DelimitedRow) -> tuple[dict[str, float], str | None]:
    """The numbers by their keys, and the unit. Programs pad these rows as they please, so only the order counts."""
    words = " ".join(values.cells).split()
    numbers = [ungrouped_number(word) for word in words]
    units = next((word for word, number in zip(words, numbers, strict=True) if math.isnan(number)), None)
    numeric_keys = [key for key in " ".join(keys.cells).split() if key != "Units"]
    return dict(zip(numeric_keys, filter(math.isfinite, numbers), strict=False)), units


def _marker_names(heading: DelimitedRow) -> list[str]:
    """Each name stands above its marker's first column, unless the row is padded otherwise.

    A marker without one is named by its number, as in C3D.
    """
    cells = heading.cells[_FIRST_COLUMN:]
    named = [column for column, name in enumerate(cells) if name]
    if not named or named[0] or any(column % 3 for column in named) or 3 not in np.diff(named):
        return [name for name in heading.cells if name][_FIRST_COLUMN:]
    return [name or f"*{number}" for number, name in enumerate(cells[: named[-1] + 1 : 3])]


def _one_cell_to_a_column(frames: list[DelimitedRow], width: int) -> list[DelimitedRow]:
    """The frames, without the empty cells of a file that is padded with extra delimiters.

    In such a file, and in one that is separated by spaces, nothing shows which marker a missing number belongs to.
    """
    packed = [row._replace(cells=[cell for cell in row.cells if cell]) for row in frames]
    is_padded = any(any(row.cells[width:]) and not _has_whole_markers(row, width) for row in frames)
    has_spaces = all(len(row.line.words) == len(row.cells) > 1 and "\t" not in row.line.text for row in frames)
    if not is_padded and not has_spaces:
        return frames
    for row in packed[:-1]:  # the last may be cut short
        if len(row.cells) != width:
            raise row.line.error(f"expected {width} numbers. Separate them by single tabs, or write NaN in the gaps.")
    return packed


def _has_whole_markers(row: DelimitedRow, width: int) -> bool:
    """Whether the row has its time, and of each marker all three coordinates or none."""
    triples = (row.cells[column : column + 3] for column in range(_FIRST_COLUMN, width, 3))
    return bool(row.cell(_TIME_COLUMN)) and all(all(triple) or not any(triple) for triple in triples)


def write_trc(markers: Markers, draft: Path, destination: Path) -> None:
    """Write the `draft` of a file that will move to its `destination`. A lost marker's cells are empty."""
    for name in markers.names:
        if not name.strip() or set(name) & set('\t\r\n"'):
            raise ValueError(f"TRC cannot hold the marker name {name!r}. Give it a name without tabs or quotes.")
    n_frames, n_markers, _ = markers.positions.shape
    rate = f"{markers.fps:.10g}"
    settings = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": n_frames,
        "NumMarkers": n_markers,
        "Units": markers.units,
        "OrigDataRate": rate,
        "OrigDataStartFrame": markers.frame_numbers[0],
        "OrigNumFrames": n_frames,
    }
    header: list[list] = [
        ["PathFileType", 4, "(X/Y/Z)", destination.name],
        list(settings),
        list(settings.values()),
        ["Frame#", "Time", *(cell for name in markers.names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number + 1}" for number in range(n_markers) for axis in "XYZ")],
        [],
    ]
    decimals = 9 if markers.units == "m" else 6
    with draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(map(str, row)) + "\n" for row in header)
        rows = markers.positions.reshape(n_frames, -1)
        for number, time, values in zip(markers.frame_numbers, markers.times, rows, strict=True):
            cells = ("" if np.isnan(value) else f"{value:.{decimals}f}" for value in values)
            file.write("\t".join([str(number), f"{time:.6f}", *cells]) + "\n")
