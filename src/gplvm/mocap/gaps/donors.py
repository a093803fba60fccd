"""Donors: the markers that move most rigidly with a lost one, and so show where it is."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import find_objects, label

from gplvm.mocap.body.markers import is_seen

RIGID = 3  # donors that fix a rigid body
_MAX_DONORS = 12
_MIN_FRAMES_TOGETHER = 8  # in which a marker and its donors must all be seen
_MIN_SHARE_TOGETHER = 0.25  # of the frames in which the marker is seen
_SAMPLED_FRAMES = 300  # from which distances and rough weights are learnt
_MIN_PART = 0.2  # of a gap, for a part of it to be filled on its own
_MIN_GAIN = 2  # the factor by which that part's donors must be steadier than those of the whole gap


class Donors(NamedTuple):
    markers: list[int]  # the steadiest first
    spreads: np.ndarray  # the standard deviation of each one's distance from the lost marker
    usable: np.ndarray  # (frames,): where the lost marker is known, and the first `RIGID` donors are seen


def runs(mask: np.ndarray) -> list[slice]:
    """The runs of successive true entries."""
    return [frames for (frames,) in find_objects(label(mask)[0])]


def nearest_frames(usable: np.ndarray, gap: slice, count: int) -> np.ndarray:
    """Of some frames, in order, as many on each side as could be among the `count` nearest to a gap."""
    middle = np.searchsorted(usable, gap.start)
    return usable[max(middle - count, 0) : middle + count]


def distance_spreads(positions: np.ndarray) -> np.ndarray:
    """The (markers, markers) standard deviations of their distances. It is infinite for a pair that cannot be told."""
    n_markers = positions.shape[1]
    spreads = np.full((n_markers, n_markers), np.inf)
    for marker in range(n_markers):
        frames = np.flatnonzero(is_seen(positions[:, marker]))
        points = positions[frames[:: len(frames) // _SAMPLED_FRAMES + 1]]
        distances = np.linalg.norm(points - points[:, [marker]], axis=-1)
        together = is_seen(points).sum(0) >= _MIN_FRAMES_TOGETHER
        spreads[marker, together] = np.nanstd(distances[:, together], axis=0) + 1e-12
        spreads[marker, marker] = np.inf
    return spreads


def choose_donors(seen: np.ndarray, spreads: np.ndarray, known: np.ndarray, gap: slice) -> Donors:
    """The steadiest markers that are seen all through a gap and on both sides of it.

    `seen` is (frames, markers). `spreads` and `known` are the lost marker's.
    """
    available = seen[max(gap.start - 1, 0) : gap.stop + 1].all(0) & np.isfinite(spreads)
    least_together = max(_MIN_SHARE_TOGETHER * known.sum(), _MIN_FRAMES_TOGETHER)
    markers: list[int] = []
    usable = known
    for other in np.argsort(spreads):
        if not available[other]:
            continue
        if len(markers) < RIGID:
            together = usable & seen[:, other]
            if together.sum() < least_together:
                continue
            usable = together
        markers.append(int(other))
    markers = markers[:_MAX_DONORS]
    return Donors(markers, spreads[markers], usable)


def best_part(seen: np.ndarray, spreads: np.ndarray, gap: slice) -> slice:
    """The part of a gap to fill first: all of it, unless much steadier donors are seen through a good part.

    Donors are compared by the product of the spreads of the steadiest three.
    """
    order = np.argsort(spreads)[: np.isfinite(spreads).sum()]
    first = max(gap.start - 1, 0)
    available = seen[first : gap.stop + 1, order]
    steadiest = available & (available.cumsum(1) <= RIGID)
    costs = np.where(steadiest.sum(1) == RIGID, steadiest @ np.log(spreads[order]), np.inf)
    of_whole_gap = spreads[order][available.all(0)][:RIGID]
    cost_of_whole = np.log(of_whole_gap).sum() if len(of_whole_gap) == RIGID else np.inf

    for cost in np.unique(costs[costs < cost_of_whole - np.log(_MIN_GAIN)]):
        donors = steadiest[np.argmax(costs == cost)]
        longest = max(runs(np.asarray(available[:, donors].all(1))), key=lambda run: run.stop - run.start)
        part = slice(first + longest.start + 1, min(first + longest.stop - 1, gap.stop))  # with a frame on each side
        if part.stop - part.start >= max(_MIN_PART * len(available), 3):
            return part
    return gap


def affine_weights(gram: np.ndarray, ridge: float) -> np.ndarray:
    """The weights, summing to one, that best cancel the vectors from a marker to its donors, from their Gram matrix G.

    They are proportional to inverse(G) 1, as in locally linear embedding. Such a mean follows any rigid movement.
    """
    penalties = ridge * np.diag(gram) + 1e-12 * gram.max() + 1e-100
    weights = np.linalg.solve(gram + np.diag(penalties), np.ones(len(gram)))
    return weights / weights.sum()


def roughly_filled(positions: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """A quick fill of every gap, so that a donor that is lost elsewhere in the take can still be learnt from.

    It is an affine mean of the donors, plus that mean's residuals interpolated linearly.
    """
    seen = is_seen(positions)
    filled = positions.copy()
    for marker, known in enumerate(seen.T):
        for gap in runs(~known):
            donors = choose_donors(seen, spreads[marker], known, gap)
            chosen, together = _seen_together(donors, seen)
            frames = nearest_frames(np.flatnonzero(together), gap, _SAMPLED_FRAMES)
            residuals = positions[frames, marker]
            filled[gap, marker] = 0
            if chosen:
                to_donors = positions[frames][:, chosen] - residuals[:, None]
                weights = affine_weights(np.einsum("fax,fbx->ab", to_donors, to_donors), ridge=1e-6)
                residuals = -weights @ to_donors
                filled[gap, marker] = weights @ positions[gap, chosen]
            filled[gap, marker] += interpolated(np.arange(gap.start, gap.stop), frames, residuals)
    return filled


def _seen_together(donors: Donors, seen: np.ndarray) -> tuple[list[int], np.ndarray]:
    """As many of the donors as are all seen in half of the usable frames, and the mask of those frames."""
    chosen = donors.markers[:RIGID]
    together = donors.usable
    least = max(donors.usable.sum() / 2, _MIN_FRAMES_TOGETHER)
    for other in donors.markers[RIGID:]:
        if (together & seen[:, other]).sum() >= least:
            together = together & seen[:, other]
            chosen.append(other)
    return chosen, together


def interpolated(frames: np.ndarray, known_frames: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Straight lines between (known frames, 3) points, which wait at the first and the last."""
    return np.column_stack([np.interp(frames, known_frames, coordinate) for coordinate in points.T])
