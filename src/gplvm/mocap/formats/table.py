"""Markers as a plain table, with a row for each frame.

Each marker has columns such as head.x, head.y and head.z. The columns `time`, `frame` and `units` are optional.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.io import tables
from gplvm.mocap.body.markers import Markers
from gplvm.mocap.body.skeleton import unique_names
from gplvm.mocap.formats.clock import read_clock

_COORDINATE = re.compile(r"(?P<marker>.+)[._ :](?P<axis>[xyz])", re.IGNORECASE)  # a column's name


class TableOfMarkers(NamedTuple):
    markers: Markers
    columns: list[str]  # those that were used


def write_table(markers: Markers, path: Path) -> None:
    columns = [f"{name}.{axis}" for name in unique_names(markers.names) for axis in "xyz"]
    coordinates = pd.DataFrame(markers.positions.reshape(len(markers.positions), -1), columns=columns)
    after = pd.DataFrame({"frame": markers.frame_numbers})
    if markers.units is not None:
        after["units"] = markers.units
    tables.write_table(pd.concat([pd.Series(markers.times.round(9), name="time"), coordinates, after], axis=1), path)


def markers_from_table(cells: tables.Table, fps: float | None) -> TableOfMarkers:
    """The frame rate is `fps` if that is given, and otherwise comes from the times."""
    matches = filter(None, map(_COORDINATE.fullmatch, cells))
    columns = {(match["marker"], match["axis"].lower()): match.string for match in matches}
    names = list(dict.fromkeys(name for name, _ in columns))
    wanted = [(name, axis) for name in names for axis in "xyz"]
    absent = [f"{name}.{axis}" for name, axis in wanted if (name, axis) not in columns]
    if absent or not names:
        problem = f"lacks {tables.listed(absent)}" if absent else "has no markers"
        raise ValueError(f"{cells.path} {problem}. Give each marker three columns, as in head.x, head.y and head.z.")
    points = cells.numbers(columns[key] for key in wanted)

    optional = {name.lower(): name for name in cells if name.lower() in ("time", "frame", "units")}
    times = _times(cells, optional.get("time"), must_be_even=fps is None)
    numbers = _frame_numbers(cells, optional.get("frame"))
    clock = read_clock(cells.path, np.arange(1, len(cells) + 1) if numbers is None else numbers, times, None, fps)
    if numbers is None:
        clock = clock._replace(first_frame=None)
    positions = points.to_numpy().reshape(len(cells), -1, 3)
    markers = clock.take(positions, names, _units(cells, optional.get("units")))
    return TableOfMarkers(markers, [*optional.values(), *points])


def _times(cells: tables.Table, column: str | None, *, must_be_even: bool) -> np.ndarray | None:
    """Times in seconds. If they have to give the rate, uneven ones are an error."""
    if column is None or len(cells) < 2:
        if must_be_even:
            raise ValueError(f"{cells.path} does not show its frame rate. Give --fps, or a column 'time' in seconds.")
        return None if column is None else _numbers_or_nan(cells, column)
    if not must_be_even:
        return _numbers_or_nan(cells, column)
    times = cells.numbers([column])[column].to_numpy()
    steps = np.diff(times)
    is_one_frame = np.abs(steps - np.nanmedian(steps)) < 0.5 * np.nanmedian(steps)
    if not is_one_frame.all():
        row = int(np.argmin(is_one_frame)) + 1
        raise ValueError(
            f"{cells.describe_cell(column, row)}, which is not one frame after the last time in {cells.path}. "
            "Give every frame a row, with empty cells where markers are lost. If the times are rounded, give --fps."
        )
    if steps.mean() >= 1:
        raise ValueError(
            f"The times in {cells.path} are {steps.mean():.3g} apart. Give them in seconds, or give --fps."
        )
    return times


def _numbers_or_nan(cells: tables.Table, column: str) -> np.ndarray:
    try:
        return cells.numbers([column])[column].to_numpy()
    except ValueError:  # such as time codes, which the markers can do without
        return np.full(len(cells), np.nan)


def _frame_numbers(cells: tables.Table, column: str | None) -> np.ndarray | None:
    """The column's values, if they are whole numbers that rise evenly."""
    if column is None:
        return None
    numbers = _numbers_or_nan(cells, column)
    steps = np.diff(numbers)
    is_even = (numbers % 1 == 0).all() and (steps > 0).all() and len(set(steps)) <= 1
    return numbers.astype(int) if is_even else None


def _units(cells: tables.Table, column: str | None) -> str | None:
    if column is None:
        return None
    stated = list(dict.fromkeys(filter(None, cells.classes([column])[column])))
    if len(stated) > 1:
        raise ValueError(f"{cells.path} has the units {tables.listed(stated)}. Give all its rows the same one.")
    return stated[0] if stated else None
