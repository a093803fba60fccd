"""Back-constraints (Lawrence and Quiñonero-Candela, 2006): each latent point is a smooth function of its row."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from gplvm.core.neighbours import Neighbours
from gplvm.fitting import layouts
from gplvm.fitting.problem import Constraint
from gplvm.fitting.starts import fill_gaps, observed_distances, spread_out

_MOST_CENTRES = 1000
_NEIGHBOURS = 30
_WIDTH = 0.2
_FILLERS = 5
_STRENGTH = 3.0  # nats for each entry of the table


class Encoder(NamedTuple):
    """A row's latent point is a weighted mean of a point for each centre, plus a linear function of the row."""

    stretch: np.ndarray  # (D,), from engine values to the units of the centres
    centres: np.ndarray  # (K, D), training rows
    width: float  # of the weights, as a variance
    axes: np.ndarray  # (D, L), the leading principal components
    weights: np.ndarray  # (K + L, Q)

    def features(self, values: np.ndarray) -> np.ndarray:
        """A gap takes the mean of the centres that are nearest in the other columns."""
        values = values * self.stretch
        if (gaps := np.isnan(values)).any():
            distances = observed_distances(values, self.centres)
            near = distances <= np.sort(distances)[:, :_FILLERS][:, -1:]
            values = np.where(gaps, near @ self.centres / near.sum(1, keepdims=True), values)
        closeness = (values @ self.centres.T - (self.centres**2).sum(1) / 2) / self.width
        return np.hstack([softmax(closeness, 1), values @ self.axes])

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.features(values) @ self.weights


def untrained(values: np.ndarray, seed: int) -> tuple[Encoder, Constraint]:
    """An encoder for these rows, and the constraint. Until it is `trained`, it gives the constraint's basis."""
    filled = fill_gaps(values)
    centres = spread_out(filled, np.ones(filled.shape[1]), min(_MOST_CENTRES, max(len(filled) // 2, 2)), seed)
    # In many dimensions all distances are large, and only their differences say which centres are near.
    near = np.sort(euclidean_distances(centres, squared=True))[:, 1 : _FILLERS + 1]
    spacing = np.ptp(near, axis=1).mean() + 0.01 * near.mean()
    axes = np.linalg.lstsq(filled, layouts.principal(filled, 10) / np.sqrt(filled.size))[0]
    encoder = Encoder(np.ones(filled.shape[1]), centres, float(_WIDTH * spacing + 1e-9), axes, np.zeros(0))
    basis, sizes, directions = np.linalg.svd(encoder.features(values), full_matrices=False)
    kept = sizes > 1e-4 * sizes[0]
    constraint = Constraint(basis[:, kept], _neighbours(filled), _STRENGTH * values.size)
    return encoder._replace(weights=directions[kept].T / sizes[kept]), constraint


def trained(encoder: Encoder, constraint: Constraint, mean: np.ndarray, scales: np.ndarray) -> Encoder:
    """The encoder that gives the rows these latent means, once the fit has multiplied the columns by any `scales`."""
    weights = encoder.weights @ (constraint.basis.T @ mean)
    return encoder._replace(weights=weights, stretch=1 / scales if len(scales) else encoder.stretch)


def _neighbours(values: np.ndarray) -> Neighbours:
    """Affinities fall with the squared distance, at a rate for each row that follows how crowded it is."""
    distances, index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(values) - 1)).fit(values).kneighbors()
    excess = distances**2 - distances[:, :1] ** 2
    return Neighbours(index, softmax(-3 * excess / (excess.mean(1, keepdims=True) + 1e-12), 1) / len(values))
