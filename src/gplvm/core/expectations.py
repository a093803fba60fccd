"""Expectations of a kernel under independent Gaussian latent points (Titsias and Lawrence, 2010)."""

from itertools import product
from math import isqrt, prod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.kernels import MIXTURES, Kernel

# The product of two periodic kernels has no harmonic above 1e-13 that this many angles miss,
# provided that its lengthscale is at least SHORTEST_PERIODIC.
_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)
SHORTEST_PERIODIC = 0.25


class Moments(NamedTuple):
    """For each row: E k(h, h), E k(h, z) for each inducing point z, and E k(h, z) k(h, z') for each pair.

    Shapes are (N,), (N, M) and (N, M (M + 1) / 2); `unpack` makes matrices of the last.
    """

    psi0: Array
    psi1: Array
    psi2: Array


def moments(kernel: Kernel, lengthscales: Array, mean: Array, var: Array, inducing: Array) -> Moments:
    """The moments of a unit-variance kernel. They factorise as the kernel does, since `var` is diagonal."""
    factors = []
    for family, dims in kernel.groups():
        if family == "periodic":
            rings = np.flatnonzero(kernel.having(family))
            factors += [_periodic(lengthscales[q], mean[:, q], var[:, q], inducing[:, q]) for q in rings]
            continue
        scale = lengthscales[dims]
        scaled = mean[:, dims] / scale, var[:, dims] / scale**2, inducing[:, dims] / scale
        factors.append(_linear(*scaled) if family == "linear" else _mixture(*MIXTURES[family], *scaled))
    return Moments(*(prod(parts[1:], start=parts[0]) for parts in zip(*factors, strict=True)))


def summed_moments(
    kernel: Kernel, lengthscales: Array, mean: Array, var: Array, inducing: Array, patterns: Array
) -> Moments:
    """`moments`, with psi2 summed over the rows in each of the (N, G) patterns."""
    psi0, psi1, psi2 = moments(kernel, lengthscales, mean, var, inducing)
    if set(kernel.families) != {"rbf"} or patterns.shape[1] > 1:
        return Moments(psi0, psi1, patterns.T @ psi2)
    # The default case has its own gradient, which passes over the N x M^2 / 2 terms half as often.
    # The compiler drops the unused psi2 above.
    centres, offset = _pair_centres(inducing / lengthscales, 1, 1)
    rows, columns = _exponent(mean / lengthscales, var / lengthscales**2, centres, 2, offset)
    return Moments(psi0, psi1, _sum_of_exp(rows, columns, patterns)[None])


def unpack(pairs: Array, size: int) -> Array:
    """Symmetric matrices from their upper triangles, which lie along the last axis."""
    i, j = np.triu_indices(size)
    position = np.zeros((size, size), int)
    position[i, j] = position[j, i] = np.arange(len(i))
    return pairs[..., position]


@jax.custom_vjp
def pack(matrix: Array) -> Array:
    """The weights on the pairs in psi2 that give its inner product with a symmetric matrix."""
    i, j = np.triu_indices(len(matrix))
    return matrix.ravel()[i * len(matrix) + j] * np.where(i == j, 1, 2)


# Left to itself, JAX would scatter the gradient, which is far slower.
pack.defvjp(lambda matrix: (pack(matrix), None), lambda _, by: (unpack(by, isqrt(2 * len(by))),))


def _linear(mean: Array, var: Array, inducing: Array) -> Moments:
    i, j = np.triu_indices(len(inducing))
    psi1 = mean @ inducing.T
    return Moments((mean**2 + var).sum(1), psi1, psi1[:, i] * psi1[:, j] + var @ (inducing[i] * inducing[j]).T)


def _mixture(weights: tuple, precisions: tuple, mean: Array, var: Array, inducing: Array) -> Moments:
    def pair(weight: Array, a: Array, b: Array) -> Array:
        centres, offset = _pair_centres(inducing, a, b)
        return _rbf(mean, var, centres, a + b, offset + jnp.log(weight))

    parts = list(zip(weights, precisions, strict=True))
    psi1 = sum(_rbf(mean, var, inducing, a, jnp.full(len(inducing), np.log(w))) for w, a in parts)
    terms = np.array([(v * w, a, b) for (v, a), (w, b) in product(parts, parts)])
    psi2 = pair(*terms[0])
    if len(terms) > 1:
        psi2, _ = jax.lax.scan(jax.checkpoint(lambda total, term: (total + pair(*term), None)), psi2, terms[1:])
    return Moments(jnp.ones(len(mean)), psi1, psi2)


def _pair_centres(inducing: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The product of RBFs of precisions a and b is one of precision a + b. Its centre and log height, for each pair."""
    left, right = (inducing[index] for index in np.triu_indices(len(inducing)))
    return (a * left + b * right) / (a + b), -a * b / (a + b) * ((left - right) ** 2).sum(1) / 2


def _rbf(mean: Array, var: Array, centres: Array, precision: Array, offset: Array) -> Array:
    """E exp(offset - precision |h - centre|^2 / 2), for every row and centre."""
    rows, columns = _exponent(mean, var, centres, precision, offset)
    return jnp.exp(rows @ columns.T)


def _exponent(mean: Array, var: Array, centres: Array, precision: Array, offset: Array) -> tuple[Array, Array]:
    """The log of `_rbf` as a product of two matrices of width 2 Q + 2, whence most of the engine's speed.

    It comes from expanding the square, which cancels badly unless the latents are centred.
    """
    w = precision / (1 + precision * var)
    row = -(jnp.log1p(precision * var) + w * mean**2).sum(1, keepdims=True) / 2
    rows = jnp.hstack([w * mean, -w / 2, row, jnp.ones_like(row)])
    return rows, jnp.column_stack([centres, centres**2, jnp.ones_like(offset), offset])


@jax.custom_vjp
def _sum_of_exp(rows: Array, columns: Array, weights: Array) -> Array:
    """The sum of exp(rows @ columns.T) over the rows, with (N, 1) weights. The last column of `rows` is ones."""
    return _sum_forward(rows, columns, weights)[0]


def _sum_forward(rows: Array, columns: Array, weights: Array) -> tuple[Array, tuple]:
    terms = jnp.exp(columns @ rows.T)
    by_columns = terms @ (weights * rows)
    return by_columns[:, -1], (terms, columns, weights, by_columns)


def _sum_backward(saved: tuple, gradient: Array) -> tuple:
    terms, columns, weights, by_columns = saved
    return weights * ((gradient[:, None] * columns).T @ terms).T, gradient[:, None] * by_columns, None


_sum_of_exp.defvjp(_sum_forward, _sum_backward)


def _periodic(lengthscale: Array, mean: Array, var: Array, inducing: Array) -> Moments:
    """Weight a ring of angles by the Fourier series of the wrapped normal: exact for band-limited functions."""
    i, j = np.triu_indices(len(inducing))
    order = np.arange(1, len(_ANGLES) // 2)
    damping, phase, ring = jnp.exp(-var[:, None] * order**2 / 2), mean[:, None] * order, np.outer(order, _ANGLES)
    harmonics = (damping * jnp.cos(phase)) @ np.cos(ring) + (damping * jnp.sin(phase)) @ np.sin(ring)
    weights = (1 + 2 * harmonics) / len(_ANGLES)
    values = jnp.exp((jnp.cos(_ANGLES[:, None] - inducing) - 1) / lengthscale**2)
    return Moments(jnp.ones(len(mean)), weights @ values, weights @ (values[:, i] * values[:, j]))
