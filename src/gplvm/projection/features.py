"""The space in which a picture's neighbours are sought: the principal components of the decoded rows.

Decoded rows are complete, numeric and free of noise, whatever the table was. Their distances also weigh each latent
dimension by what it does to the data, which distances between latent points do not.
"""

from typing import NamedTuple, Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from gplvm.maps.dimensions import sample_points
from gplvm.maps.interface import FittedMap

_COMPONENTS = 50  # as t-SNE is usually given
_SAMPLED_POINTS = 1000  # whose decoded rows give the axes
_BLOCK_ROWS = 2000  # that are decoded at once, to bound the memory


class FeatureSpace(NamedTuple):
    """From latent points to the principal components of their decoded rows."""

    fitted: FittedMap
    centre: np.ndarray  # (D,)
    axes: np.ndarray  # (K, D), orthonormal

    @classmethod
    def of(cls, fitted: FittedMap, embedding: np.ndarray) -> Self:
        decoded = fitted.features(sample_points(embedding, _SAMPLED_POINTS))
        centre = decoded.mean(0)
        _, _, axes = randomized_svd(decoded - centre, min(_COMPONENTS, *decoded.shape), n_iter=2, random_state=0)
        # The signs follow from the columns and not from the rows, so that a refit's picture is not mirrored.
        largest_loadings = axes[np.arange(len(axes)), np.abs(axes).argmax(1)]
        return cls(fitted, centre, axes * np.sign(largest_loadings)[:, None])

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Return the (N, K) components of the rows that these latent points decode to."""
        blocks = np.array_split(points, len(points) // _BLOCK_ROWS + 1)
        return np.vstack([(self.fitted.features(block) - self.centre) @ self.axes.T for block in blocks])
