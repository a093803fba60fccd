"""Damped Newton minimisation of one small block of unknowns. `jax.vmap` it over independent blocks."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from gplvm.core.arrays import Array, Scalar
from gplvm.core.linalg import invert, solve


class Local(NamedTuple):
    """A loss near a point. The curvature is any positive definite stand-in for the Hessian."""

    value: Scalar
    gradient: Array
    curvature: Array


def dense_step(here: Local, damping: Array) -> Array:
    return -solve(here.curvature + damping * jnp.diag(jnp.diag(here.curvature)), here.gradient)


def minimise(
    local: Callable[[Array], Local],
    start: Array,
    max_steps: Array | int,
    tolerance: float,
    step_from: Callable[[Local, Array], Array] = dense_step,
) -> tuple[Array, Local]:
    """Levenberg-Marquardt, until the next step promises to gain less than `tolerance`.

    The last axis of `start` runs along the curvature. A block with more axes, such as a sequence, brings its own step.
    """

    def unfinished(state: tuple) -> Array:
        *_, promise, steps = state
        return (steps <= max_steps) & (promise > tolerance)

    def advance(state: tuple) -> tuple:
        x, here, step, damping, _, steps = state
        there = local(x + step)
        better = there.value < here.value
        x, here = jax.tree.map(lambda new, old: jnp.where(better, new, old), (x + step, there), (x, here))
        damping = jnp.where(better, damping / 4, jnp.maximum(damping * 8, 1e-3))
        step = step_from(here, damping)
        return x, here, step, damping, -jnp.vdot(step, here.gradient) / 2, steps + 1

    # The first pass takes a step of zero, so that `local` is compiled only once.
    zero = jnp.zeros_like(start)
    nowhere = Local(jnp.inf, zero, jnp.ones_like(start)[..., None] * jnp.eye(start.shape[-1]))
    x, here, *_ = jax.lax.while_loop(unfinished, advance, (start, nowhere, zero, 1e-3, jnp.inf, 0))
    return x, here


def solve_chain(diagonal: Array, below: Array, right: Array) -> tuple[Array, Array]:
    """Solve a positive definite block tridiagonal system, and give the diagonal blocks of its inverse.

    `diagonal` and `below` are (N, K, K), and below[n] links row n to row n - 1. `right` is (N, K).
    """

    def forward(before: tuple, row: tuple) -> tuple[tuple, tuple]:
        (inverse, solution), (block, link, target) = before, row
        inverse = invert(block - link @ inverse @ link.T)[0]
        return ((inverse, inverse @ (target - link @ solution)),) * 2

    def backward(after: tuple, row: tuple) -> tuple[tuple, tuple]:
        inverse, solution, link = row
        gain = inverse @ link.T
        return ((inverse + gain @ after[0] @ gain.T, solution - gain @ after[1]),) * 2

    nothing = jnp.zeros_like(diagonal[0]), jnp.zeros_like(right[0])
    partial = jax.lax.scan(forward, nothing, (diagonal, below, right))[1]
    return jax.lax.scan(backward, nothing, (*partial, jnp.roll(below, -1, 0)), reverse=True)[1][::-1]
