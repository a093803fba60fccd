"""Where a picture misleads: the continuity and trustworthiness of Venna and Kaski (2001), counted for each row."""

from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

_NEIGHBOURS = 10
_FAR = 5  # a row is far from another if this many times as many rows as the neighbours are nearer
_MIN_ROWS_PER_NEIGHBOUR = 10  # so that in a small table, half of the rows still count as far


class Distortion(NamedTuple):
    """For each of N rows. "In the data" is by the distances between decoded rows."""

    tearing: np.ndarray  # (N,), the share of its neighbours in the data that are far from it in the picture
    crowding: np.ndarray  # (N,), the share of its neighbours in the picture that are far from it in the data
    neighbours: np.ndarray  # (N, k), its neighbours in the data, the nearest first
    is_torn: np.ndarray  # (N, k), which of those are far from it in the picture


def distortion(scores: np.ndarray, positions: np.ndarray) -> Distortion:
    """Compare the neighbours of at least two rows in a `FeatureSpace` with those that they have in a picture."""
    n_neighbours = int(np.clip(len(scores) // _MIN_ROWS_PER_NEIGHBOUR, 1, _NEIGHBOURS))
    in_data = _Neighbourhoods(scores, n_neighbours)
    in_picture = _Neighbourhoods(positions, n_neighbours)
    is_torn = in_picture.are_far(in_data.neighbours)
    is_false = in_data.are_far(in_picture.neighbours)
    return Distortion(is_torn.mean(1), is_false.mean(1), in_data.neighbours, is_torn)


class _Neighbourhoods:
    """Each point's nearest others, and the radius beyond which another is far from it."""

    def __init__(self, points: np.ndarray, n_neighbours: int) -> None:
        n_near = min(_FAR * n_neighbours, len(points) - 1)
        near = NearestNeighbors(n_neighbors=n_near).fit(points).kneighbors(return_distance=False)
        self.neighbours = near[:, :n_neighbours]
        self._points = points
        self._radii = self._distances(near[:, -1:])

    def are_far(self, others: np.ndarray) -> np.ndarray:
        """Say which of each point's (N, k) `others` lie beyond its radius. Copies of it never do."""
        return self._distances(others) > self._radii

    def _distances(self, others: np.ndarray) -> np.ndarray:
        return np.column_stack([np.linalg.norm(self._points[each] - self._points, axis=1) for each in others.T])
