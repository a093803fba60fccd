"""The frames around a gap from which it is filled, and the stretches of them that are hidden to test each estimator."""

import math
from typing import NamedTuple

import numpy as np

from gplvm.mocap.gaps.donors import nearest_frames

_FRAMES_PER_LOST_FRAME = 10  # a short gap needs few training frames
_TRAINING_FRAMES = 60, 180  # the least and the most, since a regression's time grows with their cube
_SAMPLES_PER_GAP = 6  # thinning leaves at least so many frames in a stretch as long as the gap
_EDGE_FRAMES = 4  # beside the gap, which are never thinned, since they show its velocity
_MAX_STRETCHES = 24
_MAX_HIDDEN_SHARE = 0.25  # of the window, in one stretch


class Window(NamedTuple):
    training: np.ndarray  # (n,) frames, in order
    gap: np.ndarray  # the frames to fill
    stretches: list[slice]  # of the training frames. Each has others on both sides.
    length: int  # frames between known ones, that the gap lies in. Beyond the last it is twice the distance.
    is_bounded: bool  # whether there are known frames on both sides

    @property
    def frames(self) -> np.ndarray:
        """The training frames, and then the gap's. Arrays over a window are in this order."""
        return np.append(self.training, self.gap)

    @property
    def n_training(self) -> int:
        return len(self.training)

    @property
    def hidden(self) -> np.ndarray:
        """The place among the training frames of each frame of each stretch in turn."""
        return np.concatenate([np.arange(stretch.start, stretch.stop) for stretch in self.stretches])

    @property
    def length_ratio(self) -> float:
        """How many times as long the gap is as the stretches, in a take that is too short to hide as much."""
        return max(self.length / _stretch_length(self.training, self.length), 1)


def window_around(gap: slice, known: np.ndarray, usable: np.ndarray, rng: np.random.RandomState) -> Window:
    """`known` marks the frames that have the lost marker, and `usable` those of them that have its donors too."""
    beside = nearest_frames(np.flatnonzero(known), gap, 1)
    is_bounded = len(beside) == 2
    length = int(np.ptp(beside) - 1 if is_bounded else 2 * max(gap.stop - beside[0], beside[0] - gap.start))
    training = _training_frames(np.flatnonzero(usable), gap, length)
    return Window(training, np.arange(gap.start, gap.stop), _stretches(training, length, rng), length, is_bounded)


def _training_frames(frames: np.ndarray, gap: slice, gap_length: int) -> np.ndarray:
    """The frames that are nearest to the gap. For a long one they are thinned, so that they reach further."""
    count = int(np.clip(_FRAMES_PER_LOST_FRAME * gap_length, *_TRAINING_FRAMES))
    stride_to_reach_all = math.ceil(len(frames) / count)
    stride = max(min(gap_length // _SAMPLES_PER_GAP, stride_to_reach_all), 1)
    frames = nearest_frames(frames, gap, count * stride)
    n_before = np.searchsorted(frames, gap.start)
    ranks = np.abs(np.arange(len(frames)) - n_before + 0.5).astype(int)  # from 0, outwards on each side
    frames = frames[(ranks < _EDGE_FRAMES) | (ranks % stride == 0)]
    distances = np.maximum(gap.start - frames, frames - gap.stop + 1)
    return np.sort(frames[np.argsort(distances, kind="stable")[:count]])


def _stretch_length(training: np.ndarray, gap_length: int) -> int:
    return max(min(gap_length, int(_MAX_HIDDEN_SHARE * len(training) * np.median(np.diff(training)))), 1)


def _stretches(training: np.ndarray, gap_length: int, rng: np.random.RandomState) -> list[slice]:
    """Stretches as long as the gap, evenly spread from a random start. Each overlaps the last by half at most."""
    length = _stretch_length(training, gap_length)
    last = len(training) - 1
    starts = 1 + (np.arange(_MAX_STRETCHES) + rng.uniform()) * (last - 1) / _MAX_STRETCHES
    stretches: list[slice] = []
    for start in np.unique(starts.astype(int)):
        stop = int(np.searchsorted(training, training[start] + length))
        if not stretches or (stop <= last and 2 * start >= stretches[-1].start + stretches[-1].stop):
            stretches.append(slice(int(start), min(stop, last)))
    return stretches
