"""How far refits disagree with a fit, as a variance for each coordinate of each row.

A fit fixes its axes only up to a rotation and a scale, so a refit is first aligned to it by an affine map.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

_NEIGHBOURS = 10  # over which a variance is averaged. One row's own residuals are too few to estimate it.
_MOST_ANCHORS = 2000  # training rows, from the nearest of which a new row takes its variance


class Refits(NamedTuple):
    """Other fits of a sample of the training rows. All points are as `unrolled` gives them."""

    rows: np.ndarray  # (n,), the sample
    original: np.ndarray  # (n, K), its points at the stage of the fit that the refits repeat
    points: Sequence[np.ndarray]  # (n, any) for each refit, with NaN in the rows that it left out

    def among(self, rows: np.ndarray) -> "Refits":
        """The same refits, numbered as in a larger table of which the fit had only these rows."""
        return self._replace(rows=rows[self.rows])


def unrolled(points: np.ndarray, periodic: Sequence[int] | np.ndarray) -> np.ndarray:
    """Replace each angle by its cosine, and append its sine, so that an affine map can turn and reflect it."""
    is_angle = np.isin(np.arange(points.shape[1]), periodic)
    return np.hstack([np.where(is_angle, np.cos(points), points), np.sin(points[:, is_angle])])


def refit_variance(embedding: np.ndarray, refits: Refits, periodic: Sequence[int]) -> np.ndarray:
    """Return the (N, Q) squared distance of an aligned refit from the embedding, averaged over near rows.

    Of several refits, the farthest counts. One that happens to find the same optimum does not show that the next will.
    """
    n_dims = embedding.shape[1]
    points = unrolled(embedding, periodic)
    sample = points[refits.rows]
    # A fit may have gone on from that stage, to other rows or another likelihood. A refit would go on in the same way.
    target = sample - aligned_residuals(sample, refits.original)

    variances = []
    for refit in refits.points:
        is_fitted = ~np.isnan(refit[:, 0])
        residuals = aligned_residuals(target[is_fitted], refit[is_fitted])
        variance = local_mean(sample, sample[is_fitted], residuals**2)
        variance[:, list(periodic)] += variance[:, n_dims:]  # a short chord is as long as its arc
        variances.append(variance[:, :n_dims])
    return nearest_values(points, sample, np.max(variances, axis=0))


def total_variance(posterior_var: np.ndarray, refit_var: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Add the two, up to the variance of the whole embedding: no refit makes a row less certain than an unknown one."""
    return np.maximum(posterior_var, np.minimum(posterior_var + refit_var, embedding.var(0)))


def nearest_values(points: np.ndarray, embedding: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each point, the values of the training row that is nearest to it."""
    step = ceil(len(embedding) / _MOST_ANCHORS)
    search = NearestNeighbors(n_neighbors=1).fit(embedding[::step])  # a k-d tree, if there are few dimensions
    return values[::step][search.kneighbors(points, return_distance=False)[:, 0]]


def aligned_residuals(target: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return what is left of `target` by the affine map of `other` that is nearest to it in least squares."""
    design = np.column_stack([np.ones(len(other)), other])
    coefficients, *_ = np.linalg.lstsq(design, target)
    return target - design @ coefficients


def local_mean(points: np.ndarray, known_points: np.ndarray, known_values: np.ndarray) -> np.ndarray:
    """Return, for each point, the mean of the values at the known points that are nearest to it."""
    n_neighbours = min(_NEIGHBOURS, len(known_points))
    search = NearestNeighbors(n_neighbors=n_neighbours, algorithm="brute").fit(known_points)
    return known_values[search.kneighbors(points, return_distance=False)].mean(1)
