"""Several estimates of a marker in one gap, and the weighted mean of them that does best in the hidden stretches.

- A cubic spline, and a Gaussian process in time.
- The rigid fill: the marker keeps its place among its three steadiest donors.
- An affine mean of the donors, plus a Gaussian process in time.
- In each of three frames that move with the donors, a Gaussian process in time and in the donors' pose.

Their weights come from stacked regression (Breiman, 1996). The mean is then pulled to its likely distances from the
nearest donors, as in the soft skeleton constraints of Tits et al. (2018).
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import nnls

from gplvm.mocap.body.rotations import normalise, rotate
from gplvm.mocap.gaps.donors import RIGID, affine_weights, interpolated
from gplvm.mocap.gaps.regression import Estimate, Kernel, KernelSum, pose_kernels
from gplvm.mocap.gaps.window import Window

# For each frame that moves with the donors: how many define it, and the power of their steadiness that weights them.
_MOVING_FRAMES = {RIGID: 0, 6: 2, 8: 1}
_SPLINE_FRAMES = 6  # on each side, beyond which a cubic spline hardly feels the data
_CONSTRAINED_DONORS = 5
_N_CONSTRAINT_STEPS = 4
_N_REWEIGHTINGS = 3
_SHRINKAGE = 0.15  # of each estimate's mean square error is taken as independent, which steadies the weights
_RESIDUAL_FLOOR = 0.3  # of the mean residual, so that no frame has an unbounded weight
_NEARBY_FRAMES = 10  # with twice the gap's length, the distance at which a hidden frame counts half


class GapData(NamedTuple):
    window: Window
    path: np.ndarray  # (training frames, 3), of the lost marker
    donors: np.ndarray  # (frames, donors, 3), over the window
    spreads: np.ndarray  # (donors,), of their distances from the marker
    time_kernels: list[Kernel]


class _MovingFrame(NamedTuple):
    """Coordinates that follow the donors, in each frame of a window."""

    origins: np.ndarray  # (frames, 3)
    axes: np.ndarray  # (frames, 3, 3), as columns

    @classmethod
    def following(cls, points: np.ndarray, weights: np.ndarray, reference: int) -> "_MovingFrame":
        """The rigid movement that best takes (frames, points, 3) from a reference frame to each other (Kabsch)."""
        origins = weights @ points / weights.sum()
        centred = points - origins[:, None]
        u, _, vt = np.linalg.svd((weights[:, None] * centred).mT @ centred[reference])
        u[..., 2] *= np.linalg.det(u @ vt)[:, None]  # so that it is not a reflection
        return cls(origins, u @ vt)

    def local(self, points: np.ndarray) -> np.ndarray:
        """The coordinates of (frames, points, 3) in the window's first frames."""
        return (points - self.origins[: len(points), None]) @ self.axes[: len(points)]

    def in_world(self, window: Window, local: Estimate) -> Estimate:
        gap = slice(window.n_training, None)
        values = self.origins[gap] + rotate(self.axes[gap], local.values)
        return Estimate(values, rotate(self.axes[window.hidden], local.residuals), local.variance_ratio)


def estimate_gap(data: GapData) -> np.ndarray:
    """The marker's (gap frames, 3) positions."""
    window = data.window
    n_donors = data.donors.shape[1]
    estimates = [KernelSum(window, data.time_kernels, data.path).estimate()]
    if window.is_bounded:
        estimates.append(_spline(window, data.path))
    if not n_donors:
        return _stack(window, [*estimates, _straight_lines(window, data.path)]).values

    estimates.append(_affine_mean(data))
    distance_kernels = data.time_kernels
    if n_donors >= RIGID:
        frames = {count: _moving_frame(data, count) for count in _MOVING_FRAMES}
        estimates.append(_rigid_fill(data, frames[RIGID]))
        estimates += [_pose_regression(data, frame) for frame in frames.values()]
        distance_kernels = _time_and_pose_kernels(data, frames[max(frames)])
    stacked = _stack(window, estimates)
    return _stack(window, [stacked, _constrained(data, stacked, distance_kernels)]).values


def _moving_frame(data: GapData, n_donors: int) -> _MovingFrame:
    weights = data.spreads[:n_donors] ** -_MOVING_FRAMES[n_donors]
    return _MovingFrame.following(data.donors[:, :n_donors], weights, reference=data.window.n_training)


def _rigid_fill(data: GapData, frame: _MovingFrame) -> Estimate:
    local_path = frame.local(data.path[:, None])[:, 0]
    return frame.in_world(data.window, _straight_lines(data.window, local_path))


def _pose_regression(data: GapData, frame: _MovingFrame) -> Estimate:
    local_path = frame.local(data.path[:, None])[:, 0]
    regression = KernelSum(data.window, _time_and_pose_kernels(data, frame), local_path)
    return frame.in_world(data.window, regression.estimate())


def _time_and_pose_kernels(data: GapData, frame: _MovingFrame) -> list[Kernel]:
    return data.time_kernels + pose_kernels(data.window, frame.local(data.donors))


def _spline(window: Window, path: np.ndarray) -> Estimate:
    def across(start: int, stop: int, frames: np.ndarray) -> np.ndarray:
        beside = np.r_[max(start - _SPLINE_FRAMES, 0) : start, stop : min(stop + _SPLINE_FRAMES, len(path))]
        return CubicSpline(window.training[beside], path[beside])(frames)

    n_before = int(np.searchsorted(window.training, window.gap[0]))
    hidden = [across(part.start, part.stop, window.training[part]) for part in window.stretches]
    # A spline's error grows with the square of the length that it spans.
    return Estimate(
        across(n_before, n_before, window.gap), path[window.hidden] - np.concatenate(hidden), window.length_ratio**4
    )


def _straight_lines(window: Window, path: np.ndarray) -> Estimate:
    hidden = []
    for part in window.stretches:
        ends = [part.start - 1, part.stop]
        hidden.append(interpolated(window.training[part], window.training[ends], path[ends]))
    values = interpolated(window.gap, window.training, path)
    return Estimate(values, path[window.hidden] - np.concatenate(hidden), window.length_ratio)


def _affine_mean(data: GapData) -> Estimate:
    """The weights come from generalised least squares, so that they cancel what time alone cannot predict."""
    window = data.window
    to_donors = data.donors[: window.n_training] - data.path[:, None]
    ordinary = affine_weights(np.einsum("fax,fbx->ab", to_donors, to_donors), ridge=1e-6)
    precision = KernelSum(window, data.time_kernels, -ordinary @ to_donors).precision
    centred = to_donors - to_donors.mean(0)
    weights = affine_weights(np.einsum("fax,fbx->ab", centred, np.tensordot(precision, centred, 1)), ridge=0.01)
    remainder = KernelSum(window, data.time_kernels, -weights @ to_donors).estimate()
    return remainder._replace(values=weights @ data.donors[window.n_training :] + remainder.values)


def _stack(window: Window, estimates: list[Estimate]) -> Estimate:
    """The mean, with positive weights, that is nearest to the hidden frames, by iteratively reweighted least squares.

    Frames near the gap count most. An estimate that is less certain in the gap than it was in them counts for less.
    """
    residuals = np.array([estimate.residuals for estimate in estimates])
    excess_variances = np.array([max(estimate.variance_ratio - 1, 0) for estimate in estimates])
    distances = np.abs(window.training[window.hidden] - window.gap.mean())
    relevance = 1 / (1 + distances / (2 * window.length + _NEARBY_FRAMES))

    weights = np.full(len(estimates), 1 / len(estimates))
    for _ in range(_N_REWEIGHTINGS):
        errors = np.linalg.norm(np.tensordot(weights, residuals, 1), axis=-1)
        frame_weights = relevance / (errors + _RESIDUAL_FLOOR * errors.mean() + 1e-15)
        gram = np.einsum("afx,bfx->ab", residuals * frame_weights[:, None], residuals)
        gram += np.diag((_SHRINKAGE + excess_variances) * gram.diagonal() + 1e-30)
        weights = _least_variance_weights(gram)
    values = np.tensordot(weights, [estimate.values for estimate in estimates], 1)
    return Estimate(values, np.tensordot(weights, residuals, 1))


def _least_variance_weights(covariance: np.ndarray) -> np.ndarray:
    """The w >= 0 that sums to one and minimises w' C w. It is proportional to the minimiser of w' C w - 2 sum(w)."""
    scales = np.sqrt(covariance.diagonal() / covariance.diagonal().min())
    root = np.linalg.cholesky(covariance / covariance.diagonal().min() / np.outer(scales, scales))
    weights = nnls(root.T, np.linalg.solve(root, 1 / scales))[0] / scales
    return weights / weights.sum()


def _constrained(data: GapData, estimate: Estimate, kernels: list[Kernel]) -> Estimate:
    """The most probable points, given an estimate and a regression of their distances from the nearest donors."""
    window = data.window
    donors = data.donors[:, :_CONSTRAINED_DONORS]
    distances = np.linalg.norm(donors[: window.n_training] - data.path[:, None], axis=-1)
    predicted = KernelSum(window, kernels, distances, decorrelate=False).estimate()
    point_variance = (estimate.residuals**2).mean() + 1e-30
    stiffness = 1 / ((predicted.residuals**2).mean(0) / point_variance + 1e-6)

    def pulled(start: np.ndarray, anchors: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Gauss-Newton steps on |p - start|^2 + the sum of stiffness (|p - anchor| - wanted)^2."""
        points = start
        for _ in range(_N_CONSTRAINT_STEPS):
            offsets = points[:, None] - anchors
            directions = normalise(offsets)
            forces = stiffness * (np.linalg.norm(offsets, axis=-1) - wanted)
            gradient = points - start + rotate(directions.mT, forces)
            curvature = np.eye(3) + directions.mT * stiffness @ directions
            points = points - np.linalg.solve(curvature, gradient[..., None])[..., 0]
        return points

    truth = data.path[window.hidden]
    hidden = pulled(truth - estimate.residuals, donors[window.hidden], distances[window.hidden] - predicted.residuals)
    return Estimate(pulled(estimate.values, donors[window.n_training :], predicted.values), truth - hidden)
