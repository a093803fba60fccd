"""Damped Newton minimisation of one small block of unknowns. `jax.vmap` it over independent blocks."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_factor, cho_solve

from gplvm.core.arrays import Array


class Local(NamedTuple):
    """A loss near a point. The curvature is any positive definite stand-in for the Hessian."""

    value: Array
    gradient: Array
    curvature: Array


def minimise(local: Callable[[Array], Local], start: Array, max_steps: int, tolerance: float) -> tuple[Array, Local]:
    """Levenberg-Marquardt, until the next step promises to gain less than `tolerance`."""

    def unfinished(state: tuple) -> Array:
        *_, promise, steps = state
        return (steps <= max_steps) & (promise > tolerance)

    def advance(state: tuple) -> tuple:
        x, here, step, damping, _, steps = state
        there = local(x + step)
        better = there.value < here.value
        x, here = jax.tree.map(lambda new, old: jnp.where(better, new, old), (x + step, there), (x, here))
        damping = jnp.where(better, damping / 4, jnp.maximum(damping * 8, 1e-3))
        step = -cho_solve(cho_factor(here.curvature + damping * jnp.diag(jnp.diag(here.curvature))), here.gradient)
        return x, here, step, damping, -step @ here.gradient / 2, steps + 1

    # The first pass takes a step of zero, so that `local` is compiled only once.
    zero = jnp.zeros_like(start)
    nowhere = Local(jnp.inf, zero, jnp.eye(len(start)))
    x, here, *_ = jax.lax.while_loop(unfinished, advance, (start, nowhere, zero, 1e-3, jnp.inf, 0))
    return x, here
