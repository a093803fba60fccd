"""`fill_gaps`: which points of a take to fill, and in what order. `estimators` fills each gap."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_random_state

from gplvm.mocap.body.markers import Markers, is_seen, span, stray_markers
from gplvm.mocap.gaps.donors import best_part, choose_donors, distance_spreads, roughly_filled, runs
from gplvm.mocap.gaps.estimators import GapData, estimate_gap
from gplvm.mocap.gaps.regression import stride_period, time_kernels
from gplvm.mocap.gaps.window import window_around
from gplvm.runtime.progress import Monitor

_MIN_FRAMES_SEEN = 10  # a marker that is seen in fewer is not filled


def fill_gaps(
    markers: Markers, *, max_gap: float | None = None, random_state: Any = 0, progress: bool = True
) -> Markers:
    """Fill the gaps in markers, from the other markers and from the rest of the take. Seen points do not change.

    Each gap gets the mixture of a spline, a rigid fill and several Gaussian processes that best restores stretches of
    the same length, which are hidden from the known frames of that marker.

    Unlabelled markers, such as *14, are left as they are. Some others stay lost, with a warning: a marker that is
    seen in fewer than ten frames, and all before the first or after the last frame that has any marker.

    Parameters
    ----------
    markers : Markers
    max_gap : float, optional
        Leave gaps that last longer than this many seconds.
    random_state : int, RandomState or None
        Decides where the hidden stretches lie.
    progress : bool
        Show a progress bar on a terminal.

    Returns
    -------
    Markers
    """
    if not isinstance(markers, Markers):
        raise TypeError("Give the Markers that read_markers returns, or Markers(positions, names, fps).")
    if max_gap is not None and not (isinstance(max_gap, Real) and max_gap > 0):
        raise ValueError(f"max_gap is {max_gap!r}. Give a positive number of seconds.")
    positions = markers.positions.copy()
    seen = is_seen(positions)
    is_labelled = ~stray_markers(markers)
    usable = is_labelled & (seen.sum(0) >= _MIN_FRAMES_SEEN)
    if not usable.any():
        raise ValueError(f"No marker is seen in {_MIN_FRAMES_SEEN} frames or more, so there is nothing to learn from.")
    occupied = np.flatnonzero(seen[:, usable].any(1))
    fillable = np.ix_(range(occupied[0], occupied[-1] + 1), usable)

    wanted = np.zeros_like(seen)
    for marker in np.flatnonzero(is_labelled):
        for gap in runs(~seen[:, marker]):
            wanted[gap, marker] = max_gap is None or gap.stop - gap.start <= max_gap * markers.fps
    if wanted[fillable].any():
        filler = _Filler(positions[fillable], markers.fps, check_random_state(random_state))
        estimates = filler.fill(wanted[fillable], progress=progress)
        positions[fillable] = np.where(wanted[fillable][..., None], estimates, positions[fillable])

    still_lost = wanted & ~is_seen(positions)
    if still_lost.any():
        names = ", ".join(np.array(markers.names)[still_lost.any(0)][:20])
        warnings.warn(
            f"{still_lost.sum()} points stay lost, as their marker is hardly ever seen, or the take has no markers at "
            f"all at its start or end: {names}",
            stacklevel=2,
        )
    return replace(markers, positions=positions)


class _Filler:
    """What the gaps of one take share. Lengths are in units of the markers' span."""

    def __init__(self, positions: np.ndarray, fps: float, rng: np.random.RandomState) -> None:
        self._unit = span(positions) or np.nanmax(np.abs(positions)) or 1
        self._positions = positions / self._unit
        self._fps = fps
        self._rng = rng
        self._seen = is_seen(positions)
        self._spreads = distance_spreads(self._positions)
        self._rough = roughly_filled(self._positions, self._spreads)
        self._period = stride_period(self._positions, fps)

    def fill(self, wanted: np.ndarray, *, progress: bool) -> np.ndarray:
        """The positions, with the gaps in a (frames, markers) mask filled."""
        filled = self._positions.copy()
        gaps = [(marker, gap) for marker, lost in enumerate(wanted.T) for gap in runs(lost)]
        with Monitor(show=progress) as monitor:
            monitor.stage("Filling gaps", len(gaps))
            for marker, gap in gaps:
                filled[gap, marker] = self._filled_gap(marker, gap)
                monitor.record(-np.inf)  # there is no objective
        return self._unit * filled

    def _filled_gap(self, marker: int, gap: slice) -> np.ndarray:
        """A part with better donors is filled first, and then counts as known, so that the rest joins on to it."""
        path = self._positions[:, marker].copy()
        remaining = [gap]
        while remaining:
            whole = remaining.pop()
            part = best_part(self._seen, self._spreads[marker], whole)
            path[part] = self._estimate(marker, path, part)
            rest = slice(whole.start, part.start), slice(part.stop, whole.stop)
            remaining += [frames for frames in rest if frames.stop > frames.start]
        return path[gap]

    def _estimate(self, marker: int, path: np.ndarray, part: slice) -> np.ndarray:
        known = is_seen(path)
        donors = choose_donors(self._seen, self._spreads[marker], known, part)
        window = window_around(part, known, donors.usable, self._rng)
        data = GapData(
            window=window,
            path=path[window.training],
            donors=self._rough[window.frames][:, donors.markers],
            spreads=donors.spreads,
            time_kernels=time_kernels(window, self._fps, self._period),
        )
        return estimate_gap(data)
