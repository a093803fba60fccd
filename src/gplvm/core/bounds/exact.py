"""The exact marginal likelihood of point latents (Lawrence, 2005)."""

import jax
import jax.numpy as jnp
from jaxtyping import Float

from gplvm.core.arrays import Array
from gplvm.core.kernels import Kernel
from gplvm.core.linalg import inverse_cholesky
from gplvm.core.parameters import Latents, Mapping, Observations

_LEAF = 128  # below this size LAPACK is as quick as more recursion


def exact_likelihood(kernel: Kernel, latents: Latents, mapping: Mapping, data: Observations) -> Float[Array, ""]:
    """log p(Y | H): each column is N(0, K + noise I) over its observed rows."""
    gram = mapping.signal * kernel.covariance(mapping.lengthscales, latents.mean, latents.mean)
    return _both_terms(gram, mapping.noise, data.values, data) - data.counts.sum() * jnp.log(2 * jnp.pi) / 2


def normal_log_density(
    covariance: Float[Array, "N N"], values: Float[Array, " N"], seen: Float[Array, " N"]
) -> Float[Array, ""]:
    """log N(values; 0, covariance) over the entries where `seen` is one. The other values must be zero."""
    data = Observations(values[:, None], seen[:, None], jnp.zeros(1, int), seen.sum(keepdims=True))
    return _both_terms(covariance, jnp.zeros(1), data.values, data) - seen.sum() * jnp.log(2 * jnp.pi) / 2


def likelihood_terms(kernel: Kernel, latents: Latents, mapping: Mapping, data: Observations) -> Float[Array, " 2"]:
    """The data-fit term -tr(Y' C^-1 Y) / 2, and the complexity term -(D / 2) log |C|."""
    gram = mapping.signal * kernel.covariance(mapping.lengthscales, latents.mean, latents.mean)
    return _terms_and_gradient(gram, mapping.noise, data)[0]


@jax.custom_vjp
def _both_terms(gram: Array, noise: Array, values: Array, data: Observations) -> Array:
    return _forward(gram, noise, values, data)[0]


def _forward(gram: Array, noise: Array, values: Array, data: Observations) -> tuple[Array, tuple]:
    terms, gradient = _terms_and_gradient(gram, noise, data._replace(values=values))
    return terms.sum(), gradient


_both_terms.defvjp(_forward, lambda gradient, weight: (*(weight * g for g in gradient), None))


def _terms_and_gradient(gram: Array, noise: Array, data: Observations) -> tuple[Array, tuple]:
    """The gradient in C is (C^-1 Y Y' C^-1 - D C^-1) / 2: far cheaper than autodiff through a Cholesky."""

    def solve(values: Array, n_columns: Array, seen: Array, variance: Array) -> tuple[Array, tuple]:
        # A gap becomes an independent unit normal observed at zero, which adds nothing to either term.
        both = seen[:, None] * seen
        root = _by_halves(gram * both + jnp.diag(seen * variance + 1 - seen))
        inverse = _own_product(root)
        weights = inverse @ values
        terms = jnp.array([-(weights * values).sum() / 2, n_columns * jnp.log(jnp.diag(root)).sum()])
        return terms, (both * (weights @ weights.T - n_columns * inverse) / 2, -weights)

    def add(total: tuple, part: tuple) -> tuple[tuple, tuple]:
        members, seen, variance = part
        terms, gradient = solve(data.values * members, members @ (data.counts > 0), seen, variance)
        return jax.tree.map(jnp.add, total, gradient), (terms, jnp.trace(gradient[0]))

    # Columns share a factorisation if they have the same gaps and the same noise.
    n_groups, n_columns = data.patterns.shape[1], len(data.group)
    if len(noise) > 1:
        parts = jnp.eye(n_columns), data.patterns.T[data.group], noise
    else:
        parts = jax.nn.one_hot(data.group, n_groups).T, data.patterns.T, jnp.broadcast_to(noise, n_groups)
    zero = jnp.zeros_like(gram), jnp.zeros_like(data.values)
    (by_gram, by_values), (terms, by_noise) = jax.lax.scan(add, zero, parts)
    return terms.sum(0), (by_gram, by_noise.reshape(len(noise), -1).sum(1), by_values)


def _by_halves(matrix: Array) -> Array:
    """The inverse of the lower Cholesky factor, found so that nearly all the work is matrix products."""
    half = len(matrix) // 2
    if len(matrix) <= _LEAF:
        return inverse_cholesky(matrix)
    top = _by_halves(matrix[:half, :half])
    link = matrix[half:, :half] @ top.T
    bottom = _by_halves(matrix[half:, half:] - link @ link.T)
    return jnp.block([[top, jnp.zeros_like(link.T)], [-bottom @ link @ top, bottom]])


def _own_product(lower: Array) -> Array:
    """lower' lower, without multiplying by the block of zeros."""
    half = len(lower) // 2
    left, corner = lower[:, :half], lower[half:, half:]
    link = corner.T @ left[half:]
    return jnp.block([[left.T @ left, link.T], [link, corner.T @ corner]])
