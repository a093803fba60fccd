"""A prior that keeps neighbours near each other on the map (van der Maaten, 2009)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Float, Int

from gplvm.core.arrays import Array

_IN_CACHE = 32  # rows


class Neighbours(NamedTuple):
    others: Int[Array, "N near"]  # each row's nearest others in the data
    affinity: Float[Array, "N near"]  # how much each counts; they sum to one


def tsne_divergence(points: Float[Array, "N Q"], near: Neighbours) -> Float[Array, ""]:
    """The KL divergence that t-SNE minimises, between pairs in the data and on the map, apart from a constant."""
    apart = ((points[:, None] - points[near.others]) ** 2).sum(-1)
    real = 1.0 * near.affinity.any(1)  # a row of padding has no neighbours
    return (near.affinity * jnp.log1p(apart)).sum() + jnp.log(_closeness(points, real) - real.sum())


@jax.custom_jvp
def _closeness(points: Array, real: Array) -> Array:
    return _closeness_and_gradient(points, real)[0]


@_closeness.defjvp
def _closeness_jvp(points: tuple[Array, Array], moves: tuple[Array, Array]) -> tuple[Array, Array]:
    value, gradient = _closeness_and_gradient(*points)
    return value, (gradient * moves[0]).sum()


def _closeness_and_gradient(points: Array, real: Array) -> tuple[Array, Array]:
    """The sum of 1 / (1 + distance^2) over all pairs. The gradient comes in the same pass, so no pair is stored."""

    def one(point: Array) -> tuple[Array, Array]:
        away = [here - others for here, others in zip(point, points.T, strict=True)]
        weights = real / (1 + sum(each**2 for each in away))
        return weights.sum(), -4 * jnp.stack([(weights**2 * each).sum() for each in away])

    values, gradient = jax.lax.map(one, points, batch_size=_IN_CACHE)
    return values @ real, gradient * real[:, None]
