"""Filling gaps in markers, without a skeleton. Two estimates are averaged by their precision.

- Donors: the markers that move most rigidly with a lost one predict it by ridge regression, and the residuals of
  that are interpolated in time. This is best while the marker's body part is in view.
- A `DynamicalGPLVM` of the shape of all markers knows how the body moves, which is best when a whole limb is lost.
"""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import find_objects, label

from gplvm.data import folds
from gplvm.maps.series.smoothing import ResidualProcess
from gplvm.mocap.body.markers import Markers, is_seen
from gplvm.models.dynamical import DynamicalGPLVM

_MAX_TRAINING_FRAMES = 1000  # from which a gap's donors and the model are learnt, so that a long take stays quick
_N_STRETCHES = 8  # over which the model's frames are spread in a longer take
_MAX_DONORS = 12
_RIDGE = 1e-4  # relative to each donor's squared distance
_MIN_FRAMES_SEEN = 10  # a marker that is seen in fewer is not filled
_N_FOLDS = 5


class _Gap(NamedTuple):
    frames: slice
    marker: int


class _Prediction(NamedTuple):
    positions: np.ndarray  # (..., 3)
    variances: np.ndarray  # (...), summed over the coordinates


def fill_gaps(
    markers: Markers, *, max_gap: float | None = None, random_state: Any = 0, progress: bool = True
) -> Markers:
    """Fill the gaps in markers, from the other markers and from the rest of the take. Seen points do not change.

    Some points stay lost, with a warning: those of a marker that is seen in fewer than ten frames, and those
    before the first or after the last frame that has any marker.

    Parameters
    ----------
    markers : Markers
    max_gap : float, optional
        Leave gaps that last longer than this many seconds.
    random_state, progress
        As in `BayesianGPLVM`.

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
    usable = seen.sum(0) >= _MIN_FRAMES_SEEN
    if not usable.any():
        raise ValueError(f"No marker is seen in {_MIN_FRAMES_SEEN} frames or more, so there is nothing to learn from.")
    occupied = np.flatnonzero(seen[:, usable].any(1))
    fillable = np.ix_(range(occupied[0], occupied[-1] + 1), usable)

    wanted = np.zeros_like(seen)
    for gap in _find_gaps(positions):
        if max_gap is None or gap.frames.stop - gap.frames.start <= max_gap * markers.fps:
            wanted[gap.frames, gap.marker] = True
    if wanted[fillable].any():
        model = DynamicalGPLVM(n_starts=1, max_iter=150, random_state=random_state, progress=progress)
        estimates = _estimate(positions[fillable], model)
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


def _find_gaps(positions: np.ndarray) -> list[_Gap]:
    """Each run of frames in which a marker is lost."""
    gaps = []
    for marker, is_lost in enumerate(~is_seen(positions).T):
        runs, _ = label(is_lost)
        gaps += [_Gap(frames, marker) for (frames,) in find_objects(runs)]
    return gaps


def _estimate(positions: np.ndarray, model: DynamicalGPLVM) -> np.ndarray:
    """The positions with every gap filled, by the precision-weighted mean of the two predictions."""
    by_donors = _Prediction(positions.copy(), np.zeros(positions.shape[:2]))
    for gap in _find_gaps(positions):
        prediction = _predict_from_donors(positions, gap)
        by_donors.positions[gap.frames, gap.marker] = prediction.positions
        by_donors.variances[gap.frames, gap.marker] = prediction.variances
    by_model = _predict_from_model(positions, by_donors.positions, model)
    model_weight = by_donors.variances / (by_donors.variances + by_model.variances + 1e-300)
    return by_donors.positions + model_weight[..., None] * (by_model.positions - by_donors.positions)


def _predict_from_donors(positions: np.ndarray, gap: _Gap) -> _Prediction:
    """One gap's points: a weighted mean of other markers, plus that mean's residuals, interpolated across the gap.

    Weights that sum to one follow any rigid movement. With no other marker in view, this only interpolates in time.
    """
    seen = np.flatnonzero(is_seen(positions[:, gap.marker]))
    middle = (gap.frames.start + gap.frames.stop) / 2
    nearest = seen[np.argsort(np.abs(seen - middle), kind="stable")[:_MAX_TRAINING_FRAMES]]
    frames = np.sort(np.append(nearest, np.arange(gap.frames.start, gap.frames.stop)))
    in_gap = (frames >= gap.frames.start) & (frames < gap.frames.stop)
    points = positions[frames]
    path = points[:, gap.marker]

    donors = _choose_donors(points, in_gap, gap.marker)
    regression = np.zeros_like(path)
    variance_inflation = 1.0
    if donors:
        to_donors = points[:, donors] - path[:, None]
        to_donors = to_donors[is_seen(to_donors).all(1)]
        regression = _donor_weights(to_donors) @ points[:, donors]
        variance_inflation = _overfitting_ratio(to_donors)

    residuals = path - regression
    mean_residual = np.nanmean(residuals, 0)
    centred = residuals - mean_residual
    steps = np.diff(frames, prepend=-np.inf)
    process = ResidualProcess.of(steps, centred, noise=np.array(1e-20))  # a Gaussian process in time
    interpolated, variances = process.interpolate(steps, centred)
    return _Prediction(
        (regression + mean_residual + interpolated)[in_gap], variance_inflation * variances[in_gap].sum(1)
    )


def _choose_donors(points: np.ndarray, in_gap: np.ndarray, marker: int) -> list[int]:
    """The markers at the steadiest distances that are seen all through a gap, and with each other in most frames."""
    distances = np.ma.masked_invalid(np.linalg.norm(points - points[:, marker, None], axis=-1))
    seen = is_seen(points)
    complete_frames = ~in_gap
    min_complete_frames = complete_frames.sum() / 2
    donors = []
    for other in distances.std(0).argsort():
        with_other = complete_frames & seen[:, other]
        if seen[in_gap, other].all() and with_other.sum() >= min_complete_frames:
            donors.append(other)
            complete_frames = with_other
    return donors[:_MAX_DONORS]


def _donor_weights(to_donors: np.ndarray) -> np.ndarray:
    """The weights, summing to one, that best cancel the (frames, donors, 3) vectors from a marker to its donors.

    They are proportional to inverse(G) 1 for the Gram matrix G, as in locally linear embedding.
    """
    gram = np.einsum("fax,fbx->ab", to_donors, to_donors)
    ridge = _RIDGE * np.diag(gram) + 1e-12 * gram.max() + 1e-100
    weights = np.linalg.solve(gram + np.diag(ridge), np.ones(len(gram)))
    return weights / weights.sum()


def _overfitting_ratio(to_donors: np.ndarray) -> float:
    """The regression's squared error on held-out stretches of frames, over that on its own frames, and at least 1."""

    def squared_error(training: np.ndarray, test: np.ndarray) -> float:
        return ((_donor_weights(training) @ test) ** 2).sum()

    splits = folds.splits(folds.contiguous(len(to_donors), _N_FOLDS))
    held_out = sum(squared_error(to_donors[split.training], to_donors[split.held_out]) for split in splits)
    return max(held_out / (squared_error(to_donors, to_donors) + 1e-300), 1)


def _predict_from_model(positions: np.ndarray, rough: np.ndarray, model: DynamicalGPLVM) -> _Prediction:
    """Every point, by a model of the markers' shape. The `rough` points, which have no gaps, say where the body is.

    A coordinate that the model cannot learn has an infinite variance.
    """
    n_frames, n_markers, _ = positions.shape
    frames = np.arange(n_frames)
    centres = rough.mean(1, keepdims=True)
    rotations = _rotations_onto_middle_frame(rough - centres)
    shapes = ((positions - centres) @ rotations).reshape(n_frames, -1)

    stretch_length = _MAX_TRAINING_FRAMES // _N_STRETCHES
    training = np.concatenate([stretch[:stretch_length] for stretch in np.array_split(frames, _N_STRETCHES)])
    learnable = (~np.isnan(shapes[training])).sum(0) >= _MIN_FRAMES_SEEN
    table = shapes[training][:, learnable]
    mean = np.zeros_like(shapes)
    variances = np.full_like(shapes, np.inf)
    has_changing_shape = n_markers > 3 and np.nanstd(table, axis=0).sum() > 1e-9 * np.abs(rough).max()
    if has_changing_shape:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # their advice is for tables
            model.fit(table, times=training)
        mean[:, learnable], std = model.impute(shapes[:, learnable], return_std=True, times=frames)
        variances[:, learnable] = std**2
    return _Prediction(
        mean.reshape(positions.shape) @ rotations.mT + centres, variances.reshape(positions.shape).sum(-1)
    )


def _rotations_onto_middle_frame(centred: np.ndarray) -> np.ndarray:
    """For each frame of (frames, markers, 3) points, the R for which points @ R best match the middle's (Kabsch)."""
    u, _, vt = np.linalg.svd(centred.mT @ centred[len(centred) // 2])
    u[..., 2] *= np.linalg.det(u @ vt)[:, None]  # so that it is not a reflection
    return u @ vt
