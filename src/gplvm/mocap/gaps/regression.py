"""Gaussian process regression over a window, with a sum of kernels in time and in the pose of the donors.

The kernels' variances are fitted by marginal likelihood, with MacKay's multiplicative updates:

    v_i <- v_i (a' K_i a) / trace(C^-1 K_i),    where  C = sum of v_i K_i  and  a = C^-1 y
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.regression import DenseRegression
from gplvm.mocap.body.markers import is_seen
from gplvm.mocap.gaps.window import Window

_MATERN_SECONDS = 0.06, 0.25, 1.0  # from the wobble of skin to a change of posture
_SMOOTH_FRAMES = 3, 8  # lengthscales of squared exponentials, since most takes have been low-pass filtered
_PERIODIC_LENGTHSCALE = 0.5
_PERIODS_REMEMBERED = 4
_PERIOD_SECONDS = 0.4, 2.5  # the range of a stride
_MAX_PERIOD_MISMATCH = 0.5  # the mean square change of velocity over a period, relative to that over any lag
_MAX_PERIOD_SAMPLES = 200
_NEAREST_DONORS = 5  # whose pose has kernels of its own
_POSE_LENGTHSCALE = 2  # in standard deviations of the pose

_N_UPDATES = 6  # more gain nothing on hidden frames
_FIRST_VARIANCE = 0.3
_FIRST_NOISE = 0.01
_UPDATE_LIMITS = 0.03, 10
_MIN_RELATIVE_VARIANCE = 0.03  # of a direction of the targets, so that one in which nothing moves is not magnified


class Kernel(NamedTuple):
    matrix: np.ndarray  # (frames, training frames) of a window
    gap_variances: np.ndarray  # its diagonal in the gap


class Estimate(NamedTuple):
    """A prediction for a gap, and how the same method fares in the hidden stretches."""

    values: np.ndarray  # (gap frames, D)
    residuals: np.ndarray  # (hidden frames, D): the truth less the prediction
    variance_ratio: float = 1  # the mean square error to expect in the gap, over that in the stretches


def stride_period(positions: np.ndarray, fps: float) -> float | None:
    """The frames after which the markers' velocities repeat, as in gait. None if they do not."""
    velocities = np.diff(positions, axis=0)
    shortest, longest = (round(seconds * fps) for seconds in _PERIOD_SECONDS)
    lags = np.arange(max(shortest, 2), min(longest, 2 * len(velocities) // 3))
    step = len(velocities) // _MAX_PERIOD_SAMPLES + 1
    mismatches = np.full(len(lags), np.inf)
    for number, lag in enumerate(lags):
        changes = velocities[lag::step] - velocities[:-lag:step]
        changes = changes[is_seen(changes)]
        if len(changes):
            mismatches[number] = (changes**2).mean()
    compared = mismatches[np.isfinite(mismatches)]
    if not len(compared) or not compared.min() < _MAX_PERIOD_MISMATCH * compared.mean():
        return None
    return float(lags[mismatches.argmin()])


def time_kernels(window: Window, fps: float, period: float | None) -> list[Kernel]:
    """Matérn 5/2 and squared exponential kernels at several scales, and a quasi-periodic one if there is a period."""
    lags, places = np.unique(np.abs(window.frames[:, None] - window.training), return_inverse=True)
    profiles = []
    for seconds in _MATERN_SECONDS:
        scaled = np.sqrt(5) * lags / (seconds * fps)
        profiles.append((1 + scaled + scaled**2 / 3) * np.exp(-scaled))
    profiles += [np.exp(-((lags / frames) ** 2) / 2) for frames in _SMOOTH_FRAMES]
    if period is not None:
        phase = np.sin(np.pi * lags / period) / _PERIODIC_LENGTHSCALE
        profiles.append(np.exp(-2 * phase**2 - (lags / (_PERIODS_REMEMBERED * period)) ** 2 / 2))
    return [Kernel(profile[places], np.ones(len(window.gap))) for profile in profiles]


def pose_kernels(window: Window, donors: np.ndarray) -> list[Kernel]:
    """Linear and squared exponential kernels of the (frames, donors, 3) positions of the nearest donors, and of all."""
    n_training = window.n_training
    kernels = []
    for chosen in (donors[:, :_NEAREST_DONORS], donors):
        poses = chosen.reshape(len(chosen), -1)
        poses = poses - poses[:n_training].mean(0)
        poses /= np.sqrt(poses[:n_training].var(0).sum()) + 1e-9
        products = poses @ poses[:n_training].T
        squares = (poses**2).sum(1)
        squared_distances = squares[:, None] + squares[:n_training] - 2 * products
        kernels.append(Kernel(products, squares[n_training:]))
        kernels.append(Kernel(np.exp(-squared_distances / _POSE_LENGTHSCALE**2), np.ones(len(window.gap))))
    return kernels


class KernelSum:
    """The regression of a window's (training frames, D) `targets` on a sum of kernels, a constant and white noise.

    The columns share the kernels. With `decorrelate` they are first turned to their principal axes.
    """

    def __init__(self, window: Window, kernels: list[Kernel], targets: np.ndarray, *, decorrelate: bool = True) -> None:
        self._window = window
        self._kernels = kernels
        self._mean = targets.mean(0)
        centred = targets - self._mean
        variances = centred.var(0)
        axes = np.eye(len(variances))
        if decorrelate:
            variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
            variances += _MIN_RELATIVE_VARIANCE * variances.max()
        scales = np.sqrt(variances + 1e-30)
        self._to_targets = (axes * scales).T
        self._fit(centred @ axes / scales)

    def _fit(self, whitened: np.ndarray) -> None:
        n_training, n_columns = whitened.shape
        matrices = [kernel.matrix[:n_training] for kernel in self._kernels]
        components = np.array([*matrices, np.eye(n_training)]).reshape(len(matrices) + 1, -1)

        def posterior() -> DenseRegression:
            covariance = (self._variances @ components).reshape(n_training, n_training) + 1
            covariance[np.diag_indices(n_training)] += 1e-9 * covariance.diagonal().max()
            return DenseRegression(covariance, whitened)

        self._variances = np.array([_FIRST_VARIANCE] * len(matrices) + [_FIRST_NOISE])
        self._posterior = posterior()
        for _ in range(_N_UPDATES):
            weights = self._posterior.weights
            observed = components @ (weights @ weights.T).ravel()
            expected = n_columns * components @ self._posterior.precision.ravel()
            self._variances *= np.clip(observed / np.maximum(expected, 1e-30), *_UPDATE_LIMITS)
            self._posterior = posterior()

    @property
    def precision(self) -> np.ndarray:
        """The inverse of the training frames' covariance."""
        return self._posterior.precision

    def estimate(self) -> Estimate:
        n_training = self._window.n_training
        *variances, noise = self._variances
        terms = list(zip(variances, self._kernels, strict=True))
        cross = 1 + np.sum([variance * kernel.matrix[n_training:] for variance, kernel in terms], 0)
        prior = 1 + noise + np.sum([variance * kernel.gap_variances for variance, kernel in terms], 0)
        gap_variance = (prior - self._posterior.explained_variance(cross)).mean()

        held_out = [self._posterior.held_out(np.arange(part.start, part.stop)) for part in self._window.stretches]
        residuals = np.concatenate([residuals for residuals, _ in held_out])
        hidden_variance = np.concatenate([covariance.diagonal() for _, covariance in held_out]).mean()
        return Estimate(
            values=self._mean + self._posterior.mean(cross) @ self._to_targets,
            residuals=residuals @ self._to_targets,
            variance_ratio=float(gap_variance / hidden_variance),
        )
