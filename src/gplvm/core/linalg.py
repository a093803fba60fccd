"""Working through stacks of matrices."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

from gplvm.core.arrays import Array

_IN_CACHE = 40  # matrices


def inverse_cholesky(matrices: Array) -> Array:
    identity = jnp.broadcast_to(jnp.eye(matrices.shape[-1]), matrices.shape)
    return solve_triangular(jnp.linalg.cholesky(matrices), identity, lower=True)


def one_by_one(function: Callable[..., Any], *stacks: Array) -> Any:
    """`jax.vmap`, for a factorisation that a compiled function could run beside another.

    On a processor, JAX shares a stack among its threads and waits for them. With two cores, two such stacks at once
    would each hold the thread that the other waits for, and hang.
    """
    if len(stacks[0]) == 1 or jax.default_backend() != "cpu":
        return jax.vmap(function)(*stacks)
    return jax.lax.map(lambda each: function(*each), stacks)


def few_by_few(function: Callable[..., Any], *stacks: Array) -> Any:
    """`jax.vmap`, which on a processor keeps the temporaries in its cache, those of the gradient too."""
    if jax.default_backend() != "cpu":
        return jax.vmap(function)(*stacks)
    size = max(size for size in range(1, _IN_CACHE + 1) if len(stacks[0]) % size == 0)  # a remainder is compiled again
    return jax.lax.map(lambda each: jax.checkpoint(function)(*each), stacks, batch_size=size)
