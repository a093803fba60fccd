"""The Mahalanobis distance of rows from a map.

Near a row's latent point the mapping is taken to be linear, so that the row is normal. Its squared distance is then
about one for each entry, and each entry's leave-one-out residual has a closed form. None of it needs compiling.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.posterior import Predictor
from gplvm.data.units import Batch

_STEP = 1e-5  # of the prior's standard deviation, for finite differences
_MOST_AT_ONCE = 1_000_000  # numbers in the largest temporary array


class Extent(NamedTuple):
    """A diagonal normal over the latent points of all rows: the prior of a row that comes without one."""

    mean: np.ndarray  # (Q,)
    var: np.ndarray  # (Q,)


class ScaledResiduals(NamedTuple):
    """The residuals of rows at their latent points. Each array is (N, D), and zero where a value is missing."""

    pearson: np.ndarray  # in standard deviations of the noise
    stabilised: np.ndarray  # the same, but for counts after the transform that stabilises their variance
    gain: np.ndarray  # the standard deviations by which an entry's mean moves for a unit change in the mapping

    @classmethod
    def at(cls, f: Predictor, rows: Batch, points: np.ndarray) -> "ScaledResiduals":
        observed = ~np.isnan(rows.values)
        mapped = f.mean(points)
        if rows.offset is not None:
            mapped = mapped + rows.offset
        mean, var = f.likelihood.moments(f.noise, mapped, np.zeros(1))
        std = np.sqrt(var) + 1e-100
        values = np.where(observed, rows.values, mean)
        pearson = (values - mean) / std
        if not f.likelihood.of_counts:
            return cls(pearson, pearson, observed / std)
        # A negative binomial with dispersion a is stabilised by 2 arcsinh(sqrt(a y)) / sqrt(a).
        root = np.sqrt(np.maximum(f.noise, 1e-12))
        stabilised = 2 * (np.arcsinh(root * np.sqrt(values)) - np.arcsinh(root * np.sqrt(mean))) / root
        return cls(pearson, stabilised, observed * mean / std)


class MahalanobisDistances(NamedTuple):
    squared: np.ndarray  # (N,)
    studentised: np.ndarray  # (N, D), each entry's residual in standard deviations, given the row's other entries
    unexplained: np.ndarray  # (N, D), 1 - leverage: the share of an entry's noise that its latent point cannot absorb


def jacobians(f: Predictor, extent: Extent, points: np.ndarray) -> np.ndarray:
    """Return the (N, Q, D) change in the mapping for one standard deviation along each dimension."""
    n_rows, n_dims = points.shape
    moved = points[:, None] + np.diag(_STEP * np.sqrt(extent.var))
    moved_features = np.reshape(f.features(moved.reshape(-1, n_dims)), (n_rows, n_dims, -1))
    feature_slopes = (moved_features - f.features(points)[:, None]) / _STEP
    return np.reshape(feature_slopes.reshape(n_rows * n_dims, -1) @ f.weights, (n_rows, n_dims, -1))


def mahalanobis(f: Predictor, extent: Extent, rows: Batch, points: np.ndarray) -> MahalanobisDistances:
    """Measure rows that lie at these latent points, a block at a time."""
    n_rows, n_dims = points.shape
    block_size = max(_MOST_AT_ONCE // (n_dims * sum(f.weights.shape)), 1)
    parts = []
    for first in range(0, n_rows, block_size):
        block = np.arange(first, min(first + block_size, n_rows))
        parts.append(_measure_block(f, extent, rows.take(block), points[block]))
    return MahalanobisDistances(
        squared=np.concatenate([part.squared for part in parts]),
        studentised=np.concatenate([part.studentised for part in parts]),
        unexplained=np.concatenate([part.unexplained for part in parts]),
    )


def _measure_block(f: Predictor, extent: Extent, rows: Batch, points: np.ndarray) -> MahalanobisDistances:
    """The squared distance is the least, over steps d, of |r - J d|^2 + |h + d|^2.

    The residuals r, the Jacobian J and the latent point h are all in standard deviations.
    """
    residuals = ScaledResiduals.at(f, rows, points)
    jacobian = jacobians(f, extent, points) * residuals.gain[:, None]
    latent_std = np.where(extent.var > 0, np.sqrt(extent.var), np.inf)  # a dimension that is held adds nothing
    latent = np.asarray(f.kernel.difference(points, extent.mean)) / latent_std
    if f.likelihood.of_counts:
        # The row's size is one more free dimension. One wrong count changes the total, and so all the others' means.
        jacobian = np.concatenate([jacobian, residuals.gain[:, None]], axis=1)
        latent = np.pad(latent, ((0, 0), (0, 1)))

    covariance = np.linalg.inv(jacobian @ jacobian.mT + np.eye(jacobian.shape[1]))
    step = covariance @ (jacobian @ residuals.stabilised[..., None] - latent[..., None])
    remaining = residuals.stabilised - (step.mT @ jacobian)[:, 0]
    leverage = np.einsum("nqd,nqd->nd", covariance @ jacobian, jacobian)
    unexplained = np.maximum(1 - leverage, 1e-9)
    return MahalanobisDistances(
        squared=(remaining**2).sum(1) + ((latent + step[..., 0]) ** 2).sum(1),
        studentised=remaining / np.sqrt(unexplained),
        unexplained=unexplained,
    )
