"""The CSV files of markers that Vicon Nexus and OptiTrack's Motive export."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from gplvm.data.columns.decimals import ungrouped_number
from gplvm.io.text import decode
from gplvm.mocap.body.markers import Markers, Source
from gplvm.mocap.formats.delimited import DelimitedRow, Headings, read_rows, read_take

# Motive's first cell, or the title of any of Vicon's sections.
_OPENING = re.compile(
    r'\s*"?(Format Version"?[,;\t]|(Trajectories|Devices|Events|Joints|Model Outputs|Segments|Gait Cycle Parameters)'
    r'[",;\t ]*[\r\n])'
)
_VICON_EXTRAS = {"Devices": "analog channels", "Events": "events"}  # by the title of their section


def is_export(path: Path) -> bool:
    """Whether the file opens as one of these exports does."""
    with path.open("rb") as file:
        start = file.read(4096)
    try:
        return bool(_OPENING.match(decode(start, path, errors="replace").content))  # it may end within a letter
    except ValueError:  # no text at all
        return False


def read_export(path: Path, fps: float | None) -> Markers:
    rows = read_rows(path)
    filled = [row for row in rows if any(row.cells)]
    if filled[0].cell(0) == "Format Version":
        return _read_motive(filled, fps)
    return _read_vicon(rows, fps)


def _read_vicon(rows: list[DelimitedRow], fps: float | None) -> Markers:
    """Each section has a title, a rate, and rows of names, axes and units, and then its frames."""
    n_headings = 5
    start = next((n for n, row in enumerate(rows[:-n_headings]) if row.cell(0) == "Trajectories"), None)
    if start is None:
        raise ValueError(f"{rows[0].line.path} has no Trajectories section with frames. Export it with trajectories.")
    _, rate, names, axes, units = rows[start : start + n_headings]
    section = takewhile(lambda row: not _is_title(row), rows[start + n_headings :])
    frames = [row for row in section if any(row.cells)]
    columns = [column for column in _xyz_columns(axes) if names.cell(column)]
    headings = Headings(
        last=axes,
        names=[names.cell(column) for column in columns],
        columns=columns,
        time_column=None,
        rate=rate.number(0),
        units=units.cell(columns[0]) if columns else None,
    )
    extras = tuple(_VICON_EXTRAS[row.cell(0)] for row in rows if row.cell(0) in _VICON_EXTRAS)
    return replace(read_take(headings, frames, fps), source=Source(extras))


def _is_title(row: DelimitedRow) -> bool:
    return row.cell(0)[:1].isalpha() and not any(row.cells[1:])


def _read_motive(rows: list[DelimitedRow], fps: float | None) -> Markers:
    """Rigid bodies, bones, their rotations and the places where they expect their markers are left out.

    The settings are followed by rows of types, names, ids, perhaps parents, quantities and axes. Only later versions
    give those rows titles.
    """
    least_headings = 4
    start = next((n for n, row in enumerate(rows) if row.cell(0) == "Frame"), 0)
    if start < least_headings:
        raise rows[0].line.error("the rows of types, names and axes do not follow. Export it with its header.")
    settings, types, names, *_ = rows
    quantities = rows[start - 1]
    axes = rows[start]
    columns = [
        column
        for column in _xyz_columns(axes)
        if types.cell(column) == "Marker" and quantities.cell(column) == "Position"
    ]
    values = dict(zip(settings.cells[::2], settings.cells[1::2], strict=False))  # keys and values come in turn
    headings = Headings(
        last=axes,
        names=[names.cell(column) for column in columns],
        columns=columns,
        time_column=1 if axes.cell(1).startswith("Time") else None,
        rate=ungrouped_number(values.get("Export Frame Rate", values.get("Capture Frame Rate", ""))),
        units=values.get("Length Units"),
    )
    return read_take(headings, rows[start + 1 :], fps)


def _xyz_columns(axes: DelimitedRow) -> list[int]:
    """The columns at which a run of X, Y and Z starts."""
    return [column for column in range(len(axes.cells)) if axes.cells[column : column + 3] == ["X", "Y", "Z"]]
