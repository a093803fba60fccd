"""Placing any row in a picture, among landmarks whose positions are known.

A weighted mean of its neighbours' positions would put a row between two clusters, where nothing is. So it goes to a
mode of them instead, by mean shift with t-SNE's own kernel. The weights are Shepard's (1968): they grow without bound
as the row nears a landmark, so a landmark is placed on itself.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_NEIGHBOURS = 6
_DISTANCE_POWER = 4  # of the weights. In many dimensions all neighbours are about as far, so a lower one would blur.
_SHIFTS = 3  # from the best landmark, after which a row hardly moves
_COINCIDENT = 1e-6  # of the distance to the last neighbour


class Landmarks:
    """Rows with (L, K) `scores` in a `FeatureSpace`, and (L, 2) `positions` in the units of t-SNE."""

    def __init__(self, scores: np.ndarray, positions: np.ndarray) -> None:
        self._search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(scores)), algorithm="brute").fit(scores)
        self._positions = positions

    def place(self, scores: np.ndarray) -> np.ndarray:
        """Return the position of each row, which does not depend on the other rows."""
        distances, neighbours = self._search.kneighbors(scores)
        relative = distances / np.maximum(distances[:, -1:], np.finfo(float).tiny)
        weights = np.maximum(relative, _COINCIDENT) ** -_DISTANCE_POWER
        around = self._positions[neighbours]

        densities = np.column_stack([(weights * _kernel(around, each)).sum(1) for each in around.swapaxes(0, 1)])
        positions = around[np.arange(len(around)), densities.argmax(1)]
        for _ in range(_SHIFTS):
            attraction = weights * _kernel(around, positions)
            positions = np.einsum("nk,nkd->nd", attraction, around) / attraction.sum(1, keepdims=True)
        return positions


def _kernel(around: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The Cauchy kernel between each of (N, 2) positions and its (N, k, 2) neighbours."""
    offsets = around - positions[:, None]
    return 1 / (1 + np.einsum("nkd,nkd->nk", offsets, offsets))
