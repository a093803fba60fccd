"""A prior that keeps neighbours near each other on the map (van der Maaten, 2009)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from gplvm.core.arrays import Array

_IN_CACHE = 32  # rows


class Neighbours(NamedTuple):
    index: Array  # (N, K), each row's nearest others in the data
    affinity: Array  # (N, K), how much each counts; they sum to one


def estrangement(points: Array, near: Neighbours) -> Array:
    """The KL divergence that t-SNE minimises, between pairs in the data and on the map, apart from a constant."""
    apart = ((points[:, None] - points[near.index]) ** 2).sum(-1)
    return (near.affinity * jnp.log1p(apart)).sum() + jnp.log(_closeness(points) - len(points))


@jax.custom_jvp
def _closeness(points: Array) -> Array:
    return _closeness_and_gradient(points)[0]


@_closeness.defjvp
def _closeness_jvp(points: tuple[Array], moves: tuple[Array]) -> tuple[Array, Array]:
    value, gradient = _closeness_and_gradient(*points)
    return value, (gradient * moves[0]).sum()


def _closeness_and_gradient(points: Array) -> tuple[Array, Array]:
    """The sum of 1 / (1 + distance^2) over all pairs. The gradient comes in the same pass, so no pair is stored."""

    def one(point: Array) -> tuple[Array, Array]:
        away = [here - others for here, others in zip(point, points.T, strict=True)]
        weights = jnp.reciprocal(1 + sum(each**2 for each in away))
        return weights.sum(), -4 * jnp.stack([(weights**2 * each).sum() for each in away])

    values, gradient = jax.lax.map(one, points, batch_size=_IN_CACHE)
    return values.sum(), gradient
