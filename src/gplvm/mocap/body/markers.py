"""A take: the positions of named optical markers in each frame, with NaN where one is lost."""

import re
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.motion import checked_rate
from gplvm.mocap.body.units import standard_name

_SMALLEST_SENTINEL = 9999  # programs write a lost marker as -9999.99, 9999999 or more, in all three coordinates
# As Vicon, Motive, Cortex and Qualisys name a point that has no label, after any subject.
_UNLABELLED = re.compile(r"(.*:)?(\*\d*|(unlabell?ed|unnamed|unidentified)(\W|_|\d|marker)*|u_\d+)?", re.IGNORECASE)


class Source(NamedTuple):
    """What the file that markers came from holds beside them."""

    extras: tuple[str, ...]  # in words, such as "analog channels"
    c3d: bytes | None = None  # the whole of a C3D file


@dataclass(frozen=True, eq=False, repr=False)
class Markers:
    """The paths of optical markers.

    Parameters
    ----------
    positions : (frames, markers, 3) array
        NaN where a marker is lost.
    names : list of str
    fps : float
        Frames per second.
    units : str, optional
        The unit of length, such as "mm" or "m", if it is known.
    start_time : float
        The time of the first frame in seconds, on the clock that force plates and events share.
    first_frame : int, optional
        The first frame's number. By default, frame 1 is at 0 seconds.
    frame_step : int
        From one frame's number to the next, which is more than 1 in a take that has been thinned.
    source : optional
        Set by `read_markers`, so that ``dataclasses.replace(markers, positions=filled)`` can be written
        with everything else that the file held.

    Examples
    --------
    >>> take = Markers(np.ones((200, 2, 3)), ["LHEE", "RHEE"], fps=100, units="mm", start_time=7)
    >>> take
    Markers(200 frames at 100 frames/s, 2 markers, 0.0% lost)
    >>> take.times[:2], take.frame_numbers[:2]
    (array([7.  , 7.01]), array([701, 702]))
    """

    positions: np.ndarray
    names: list[str]
    fps: float
    units: str | None = None
    _: KW_ONLY
    start_time: float = 0.0
    first_frame: int | None = None
    frame_step: int = 1
    source: Source | None = None

    def __post_init__(self) -> None:
        positions = np.array(self.positions, float)
        names = [str(name) for name in self.names]
        if positions.shape[1:] != (len(names), 3) or not positions.size:
            raise ValueError(
                f"positions has shape {positions.shape}, and there are {len(names)} names. "
                "Give (frames, markers, 3), with at least one frame and a name for each marker."
            )
        if np.isinf(positions).any():
            raise ValueError("positions holds infinity. Use NaN where a marker is lost.")
        if not (isinstance(self.start_time, Real) and np.isfinite(self.start_time)):
            raise ValueError(f"start_time is {self.start_time!r}. Give the first frame's time in seconds.")
        is_numbered = isinstance(self.first_frame, Integral | None) and isinstance(self.frame_step, Integral)
        if not is_numbered or self.frame_step < 1:
            raise ValueError("first_frame must be a whole number, and frame_step a positive one.")
        positions[np.isnan(positions).any(-1)] = np.nan
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(positions=positions, names=names, fps=checked_rate(self.fps), units=standard_name(self.units))

    def __repr__(self) -> str:
        frames = len(self.positions)
        lost = np.isnan(self.positions).mean()
        return f"Markers({frames} frames at {self.fps:g} frames/s, {len(self.names)} markers, {lost:.1%} lost)"

    @property
    def times(self) -> np.ndarray:
        """Each frame's time in seconds."""
        return self.start_time + np.arange(len(self.positions)) / self.fps

    @property
    def frame_numbers(self) -> np.ndarray:
        """Each frame's number."""
        by_clock = round(self.start_time * self.fps * self.frame_step) + 1
        first = by_clock if self.first_frame is None else self.first_frame
        return first + self.frame_step * np.arange(len(self.positions))

    def of_subject(self, subject: str) -> "Markers":
        """Only the markers of one subject, whose names begin as "Ann:" does for Ann."""
        columns = [column for column, name in enumerate(self.names) if subject_of(name) == subject]
        if not columns:
            subjects = ", ".join(dict.fromkeys(filter(None, map(subject_of, self.names))))
            advice = f"Choose from: {subjects}." if subjects else "No marker's name has one, as Ann:LASI would."
            raise ValueError(f"The take has no subject {subject!r}. {advice}")
        return replace(self, positions=self.positions[:, columns], names=[self.names[column] for column in columns])


def subject_of(name: str) -> str:
    """What comes before the last colon of a marker's name, if anything."""
    return name.rpartition(":")[0]


def is_seen(positions: np.ndarray) -> np.ndarray:
    """Which of some (..., 3) marker positions are not lost. A lost one is NaN in all of its coordinates."""
    return ~np.isnan(positions[..., 0])


def without_sentinels(positions: np.ndarray) -> np.ndarray:
    """A file's (..., 3) positions, with NaN in place of (0, 0, 0) and the like, which stand for a lost marker."""
    x = positions[..., :1]
    is_sentinel = (positions == x).all(-1, keepdims=True) & ((x == 0) | (np.abs(x) >= _SMALLEST_SENTINEL))
    return np.where(is_sentinel, np.nan, positions)


def stray_markers(markers: Markers) -> np.ndarray:
    """Which markers have no label, and so may be reflections. If none has a label, those that are mostly lost."""
    unlabelled = np.array([bool(_UNLABELLED.fullmatch(name.strip())) for name in markers.names])
    return is_seen(markers.positions).mean(0) < 0.5 if unlabelled.all() else unlabelled


def span(positions: np.ndarray) -> float:
    """How widely (frames, markers, 3) positions are spread in a typical frame: the diagonal of their bounding box."""
    occupied = positions[is_seen(positions).any(1)]
    if not len(occupied):
        return 0.0
    return float(np.median(np.linalg.norm(np.nanmax(occupied, 1) - np.nanmin(occupied, 1), axis=1)))
