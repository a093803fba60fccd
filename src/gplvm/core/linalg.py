"""Linear algebra for compiled functions.

On a processor, JAX shares a stack of matrices among its threads and waits for them. Two such stacks at once can each
hold the thread that the other waits for, and hang. So under `jax.vmap` these take their matrices one at a time, and
ruff allows `jax.numpy.linalg` nowhere else.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Float

from gplvm.core.arrays import Array

_IN_CACHE = 40  # matrices


def _in_turn(function: Callable[..., Any]) -> Callable[..., Any]:
    sequential = sequential_vmap(function)
    return wraps(function)(lambda *arrays: (sequential if jax.default_backend() == "cpu" else function)(*arrays))


@jax.custom_jvp
@_in_turn
def inverse_cholesky(matrix: Float[Array, "M M"]) -> Float[Array, "M M"]:
    """The inverse R of the lower Cholesky factor, so that the matrix's inverse is R'R."""
    return solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True)


@inverse_cholesky.defjvp
def _inverse_cholesky_jvp(matrix: tuple[Array], change: tuple[Array]) -> tuple[Array, Array]:
    """By matrix products alone, which are quicker than the triangular solves of automatic differentiation."""
    root = inverse_cholesky(*matrix)
    lower_half = jnp.tri(len(root)) - jnp.eye(len(root)) / 2
    return root, -(lower_half * (root @ ((change[0] + change[0].T) / 2) @ root.T)) @ root


def invert(matrix: Float[Array, "M M"]) -> tuple[Float[Array, "M M"], Float[Array, ""]]:
    """The inverse of a positive definite matrix, and the log determinant of the matrix."""
    root = inverse_cholesky(matrix)
    return root.T @ root, -2 * jnp.log(jnp.diag(root)).sum()


@_in_turn
def solve(matrix: Float[Array, "M M"], right: Float[Array, " M"]) -> Float[Array, " M"]:
    """The solution of a positive definite system."""
    return cho_solve((jnp.linalg.cholesky(matrix), True), right)


@_in_turn
def eigh(matrix: Float[Array, "M M"]) -> tuple[Float[Array, " M"], Float[Array, "M M"]]:
    values, vectors = jnp.linalg.eigh(matrix)
    return values, vectors


def grams(runs: Float[Array, "K M run"], weights: Float[Array, "N G"]) -> Float[Array, "G K M M"]:
    """A diag(w) A' for each matrix A, whose columns are a run of the N rows, and for each column w of the weights."""
    return jnp.stack([_gram(runs * jnp.sqrt(own).reshape(len(runs), 1, -1)) for own in weights.T])


@jax.custom_vjp
def _gram(stack: Array) -> Array:
    return stack @ stack.mT


# The gradient takes one product, where autodiff's takes two.
_gram.defvjp(lambda stack: (_gram(stack), stack), lambda stack, by: ((by + by.mT) @ stack,))


def one_by_one(function: Callable[..., Any], *stacks: Array) -> Any:
    """`jax.vmap`, which on a processor takes each matrix through the whole function while it is in the cache."""
    return jax.vmap(_in_turn(function))(*stacks)


def few_by_few(function: Callable[..., Any], *stacks: Array) -> Any:
    """`jax.vmap`, which on a processor keeps the temporaries in its cache, those of the gradient too."""
    if jax.default_backend() != "cpu":
        return jax.vmap(function)(*stacks)
    size = max(size for size in range(1, _IN_CACHE + 1) if len(stacks[0]) % size == 0)  # a remainder is compiled again
    return jax.lax.map(lambda each: jax.checkpoint(function)(*each), stacks, batch_size=size)
