"""The clock of a take in a text file, from its rows' frame numbers and times, and from the rate that it states.

These can disagree, as when rows have been thinned under an old header. The times then decide, since other programs
match a take to its forces by them. They are rounded, so a stated rate that fits them is the more exact.
"""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.markers import Markers, without_sentinels
from gplvm.mocap.body.motion import checked_rate

_MAX_DECIMALS = 6  # times are trusted to a microsecond at best
_LAST_ROWS = 20  # which show how times are rounded, since some programs give fewer decimals to larger numbers
NTSC = 1000 / 1001  # video rates are whole numbers times this
_MAX_FRAMES_PER_ROW = 100  # times that would need more lost frames than this are not one take's


class Clock(NamedTuple):
    fps: float
    start_time: float
    first_frame: int | None
    frame_step: int
    row_frames: np.ndarray  # the frame of each row, counted from zero

    def take(self, rows: np.ndarray, names: list[str], units: str | None) -> Markers:
        """The markers whose (rows, markers, 3) positions a file has. In a frame without a row, all are lost."""
        positions = np.full((self.row_frames[-1] + 1, *rows.shape[1:]), np.nan)
        positions[self.row_frames] = without_sentinels(rows)
        return Markers(
            positions,
            names,
            self.fps,
            units,
            start_time=self.start_time,
            first_frame=self.first_frame,
            frame_step=self.frame_step,
        )


def read_clock(
    path: Path, numbers: np.ndarray, times: np.ndarray | None, stated_rate: float | None, fps: float | None
) -> Clock:
    """The clock of rows with these rising frame numbers. The user's `fps` overrules the file."""
    step = max(int(np.gcd.reduce(np.diff(numbers))), 1)
    row_frames = (numbers - numbers[0]) // step
    rate = None if stated_rate is None else stated_rate / step
    start_time = None

    if times is not None and _are_usable(times):
        if rate is not None and len(times) > 1 and np.isclose(np.ptp(times) * rate / row_frames[-1], 1000, rtol=0.05):
            times = times / 1000  # they are in milliseconds
        start_time = float(times[0])
        if len(times) > 1:
            row_frames = _frames_by_time(path, times, row_frames)
            rate = _rate_of_times(times, row_frames[-1], [fps, rate, stated_rate])
            if fps is None and stated_rate is not None and rate not in (stated_rate, stated_rate / step):
                warnings.warn(
                    f"{path} states {stated_rate:g} frames/s, but its times show {rate:g}, which is used. "
                    "If that is wrong, give --fps, or fps= in Python.",
                    stacklevel=2,
                )
        if rate is not None:
            start_time = _unrounded(start_time, rate, _resolution(times))

    if fps is not None:
        fps = checked_rate(fps)
        if start_time is not None and rate is not None:
            start_time *= rate / fps  # the file's clock ran at the wrong rate from its zero
        rate = fps
    if rate is None:
        raise ValueError(f"{path} does not show its frame rate. Give it with --fps, or fps= in Python.")
    if start_time is None:
        start_time = max(numbers[0] - 1, 0) / (rate * step)
    return Clock(rate, float(start_time), int(numbers[0]), step, row_frames)


def _are_usable(times: np.ndarray) -> bool:
    """Some programs leave the column empty, or fill it with zeros."""
    rises = len(times) == 1 or times[-1] > times[0]
    return bool(np.isfinite(times).all() and rises and (np.diff(times) >= 0).all())


def _resolution(times: np.ndarray) -> float:
    """The last decimal place to which the times are given, in seconds."""
    last = times[-_LAST_ROWS:]
    is_exact = (np.allclose(last.round(decimals), last, rtol=0, atol=1e-9) for decimals in range(_MAX_DECIMALS))
    return 10.0 ** -next((decimals for decimals, exact in enumerate(is_exact) if exact), _MAX_DECIMALS)


def _frames_by_time(path: Path, times: np.ndarray, row_frames: np.ndarray) -> np.ndarray:
    """The rows' frames as numbered, unless the times jump where frames were dropped and the rest renumbered."""
    period = np.ptp(times) / row_frames[-1]
    lateness = np.abs(times - times[0] - period * row_frames).max()
    typical_period = np.median(np.diff(times) / np.diff(row_frames))
    is_coarse = _resolution(times) > typical_period / 2 and lateness <= _resolution(times) / 2
    if lateness < period / 3 or is_coarse or not typical_period:
        return row_frames
    steps = np.maximum(np.round(np.diff(times) / typical_period), 1)
    if steps.mean() > _MAX_FRAMES_PER_ROW:
        raise ValueError(f"The times in {path} jump by {np.diff(times).max():g} seconds. Export one take to a file.")
    if (steps == np.diff(row_frames)).all() and lateness >= period / 2:
        warnings.warn(
            f"The times in {path} are uneven. The frames are taken to be evenly spaced, which moves some by "
            f"{lateness:.2g} seconds.",
            stacklevel=2,
        )
    return np.append(0, np.cumsum(steps)).astype(int)


def _rate_of_times(times: np.ndarray, n_periods: int, preferred: list[float | None]) -> float:
    """The first preferred rate that fits the times within their rounding, or else the simplest one that does."""
    duration = np.ptp(times)
    measured = float(n_periods / duration)
    simple = [round(measured), round(measured / NTSC) * NTSC, *(round(measured, n) for n in (1, 2))]
    resolution = _resolution(times)
    tolerance = min(1.01 * resolution, duration / 4)
    # The start tells 59.94 from 60000/1001 long before the duration does.
    simple.sort(key=lambda rate: not rate or abs(round(times[0] * rate) / rate - times[0]) > 0.51 * resolution)
    for rate in [*preferred, *simple, round(measured, 4)]:
        if rate and abs(n_periods / rate - duration) <= tolerance:
            return float(rate)
    return measured


def _unrounded(time: float, rate: float, resolution: float) -> float:
    """The time of a whole number of frames, if this is that time rounded."""
    on_frame = round(time * rate) / rate
    return on_frame if abs(on_frame - time) <= 0.51 * resolution else time
