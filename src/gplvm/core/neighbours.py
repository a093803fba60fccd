"""A prior that keeps neighbours near each other on the map (van der Maaten, 2009)."""

from typing import NamedTuple

import jax.numpy as jnp

from gplvm.core.arrays import Array
from gplvm.core.kernels import squared_distances


class Neighbours(NamedTuple):
    index: Array  # (N, K), each row's nearest others in the data
    affinity: Array  # (N, K), how much each counts; they sum to one


def estrangement(points: Array, near: Neighbours) -> Array:
    """The KL divergence that t-SNE minimises, between pairs in the data and on the map, apart from a constant."""
    apart = ((points[:, None] - points[near.index]) ** 2).sum(-1)
    closeness = (1 / (1 + squared_distances(points, points))).sum() - len(points)
    return (near.affinity * jnp.log1p(apart)).sum() + jnp.log(closeness)
