"""How much of the data's variation a map's dimensions reproduce: the R squared of decoding from only some of them."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

# From latent points and the dimensions to keep, to decoded rows. The other dimensions are held at their average.
Reconstruction = Callable[[np.ndarray, Sequence[int]], np.ndarray]

_MOST_POINTS = 2000  # that stand in for the data, to bound the time
_IMPORTANCE_POINTS = 1000  # that are decoded for each dimension
_PAIRED_DIMENSIONS = 5  # the leading ones, among whose ten pairs the best is sought
_PAIRED_POINTS = 300  # that are decoded for each pair


def sample_points(embedding: np.ndarray, most: int = _MOST_POINTS) -> np.ndarray:
    """Return some of the points, chosen at random but the same on every call."""
    return np.random.default_rng(0).permutation(embedding)[:most]


def keep_dimensions(points: np.ndarray, dims: Sequence[int] | np.ndarray, average: np.ndarray | float) -> np.ndarray:
    """Return the points with every dimension outside `dims` at its average."""
    return np.where(np.isin(np.arange(points.shape[1]), dims), points, average)


def explained_variation(
    reconstruct: Reconstruction, points: np.ndarray, values: np.ndarray, centre: np.ndarray | float
) -> np.ndarray:
    """Return 1 - |values - decoded|^2 / |values - centre|^2, decoding from the first 1, 2, ... dimensions."""
    errors = [np.nansum((values - reconstruct(points, dims)) ** 2) for dims in _leading_sets(points)]
    total = np.nansum((values - centre) ** 2)
    return 1 - np.array(errors) / max(total, 1e-300)


def expected_explained(reconstruct: Reconstruction, points: np.ndarray, noise: float) -> np.ndarray:
    """Return what `explained_variation` would be for the decoded rows plus noise of this total variance."""
    whole = reconstruct(points, range(points.shape[1]))
    errors = [((reconstruct(points, dims) - whole) ** 2).mean(0).sum() + noise for dims in _leading_sets(points)]
    return 1 - np.array(errors) / (whole.var(0).sum() + noise)


def importances(decode: Callable[[np.ndarray], np.ndarray], embedding: np.ndarray) -> np.ndarray:
    """Return each dimension's share of the decoded rows' variation, which does not depend on the dimensions' order.

    It is how far the rows move when that dimension alone is held at its average, as a share of the sum over all
    dimensions. That is a total effect, as in Sobol's sensitivity analysis. For PCA it gives the components' variances.
    """
    points = sample_points(embedding, _IMPORTANCE_POINTS)
    dims = np.arange(points.shape[1])
    whole = decode(points)
    losses = [((decode(keep_dimensions(points, dims[dims != dim], points.mean(0))) - whole) ** 2).sum() for dim in dims]
    return np.divide(losses, max(sum(losses), 1e-300))


def leading_pair(reconstruct: Reconstruction, embedding: np.ndarray) -> tuple[int, int]:
    """Return the two dimensions that reproduce most by themselves. On a curved map they need not be the first two."""
    points = sample_points(embedding, _PAIRED_POINTS)
    n_dims = points.shape[1]
    whole = reconstruct(points, range(n_dims))

    def squared_error(pair: tuple[int, int]) -> float:
        return ((reconstruct(points, pair) - whole) ** 2).sum()

    pairs = combinations(range(min(n_dims, _PAIRED_DIMENSIONS)), 2)
    return min(pairs, key=squared_error, default=(0, 1))


def _leading_sets(points: np.ndarray) -> list[range]:
    return [range(n_kept) for n_kept in range(1, points.shape[1] + 1)]
