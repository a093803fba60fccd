"""How far two embeddings of the same rows disagree, as a variance for each coordinate of each row.

A fit fixes its axes only up to a rotation and a scale, so the other embedding is first aligned by an affine map.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_NEIGHBOURS = 10  # over which a variance is averaged. One row's own residuals are too few to estimate it.


def aligned_residuals(target: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return what is left of `target` by the affine map of `other` that is nearest to it in least squares."""
    design = np.column_stack([np.ones(len(other)), other])
    coefficients, *_ = np.linalg.lstsq(design, target)
    return target - design @ coefficients


def local_mean(points: np.ndarray, known_points: np.ndarray, known_values: np.ndarray) -> np.ndarray:
    """Return, for each point, the mean of the values at the known points that are nearest to it."""
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(known_points))).fit(known_points)
    return known_values[search.kneighbors(points, return_distance=False)].mean(1)
