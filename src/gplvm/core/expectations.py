"""Expectations of a kernel under independent Gaussian latent points (Titsias and Lawrence, 2010)."""

from itertools import product
from math import prod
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
            factors += [_periodic(lengthscales[q], mean[:, q], var[:, q], inducing[:, q]) for q in dims]
            continue
        scale = lengthscales[dims]
        scaled = mean[:, dims] / scale, var[:, dims] / scale**2, inducing[:, dims] / scale
        factors.append(_linear(*scaled) if family == "linear" else _mixture(*MIXTURES[family], *scaled))
    return Moments(*(prod(parts[1:], start=parts[0]) for parts in zip(*factors, strict=True)))


def unpack(pairs: Array, size: int) -> Array:
    """Symmetric matrices from their upper triangles, which lie along the last axis."""
    i, j = np.triu_indices(size)
    position = np.zeros((size, size), int)
    position[i, j] = position[j, i] = np.arange(len(i))
    return pairs[..., position]


def _linear(mean: Array, var: Array, inducing: Array) -> Moments:
    i, j = np.triu_indices(len(inducing))
    psi1 = mean @ inducing.T
    return Moments((mean**2 + var).sum(1), psi1, psi1[:, i] * psi1[:, j] + var @ (inducing[i] * inducing[j]).T)


def _mixture(weights: tuple, precisions: tuple, mean: Array, var: Array, inducing: Array) -> Moments:
    i, j = np.triu_indices(len(inducing))
    left, right = inducing[i], inducing[j]
    gap = ((left - right) ** 2).sum(1)

    def pair(weight: Array, a: Array, b: Array) -> Array:
        """The product of two RBFs is one RBF, about the weighted midpoint of their centres."""
        return _rbf(mean, var, (a * left + b * right) / (a + b), a + b, jnp.log(weight) - a * b / (a + b) * gap / 2)

    parts = list(zip(weights, precisions, strict=True))
    psi1 = sum(_rbf(mean, var, inducing, a, jnp.full(len(inducing), np.log(w))) for w, a in parts)
    terms = np.array([(v * w, a, b) for (v, a), (w, b) in product(parts, parts)])
    psi2 = pair(*terms[0])
    if len(terms) > 1:
        psi2, _ = jax.lax.scan(jax.checkpoint(lambda total, term: (total + pair(*term), None)), psi2, terms[1:])
    return Moments(jnp.ones(len(mean)), psi1, psi2)


def _rbf(mean: Array, var: Array, centres: Array, precision: Array, offset: Array) -> Array:
    """E exp(offset - precision |h - centre|^2 / 2), for every row and centre.

    Expanding the square makes the exponent a single matrix product of width 2 Q + 2, which is
    where most of the engine's speed comes from. It cancels badly unless the latents are centred.
    """
    w = precision / (1 + precision * var)
    row = -(jnp.log1p(precision * var) + w * mean**2).sum(1, keepdims=True) / 2
    rows = jnp.hstack([w * mean, -w / 2, row, jnp.ones_like(row)])
    columns = jnp.column_stack([centres, centres**2, jnp.ones_like(offset), offset])
    return jnp.exp(rows @ columns.T)


def _periodic(lengthscale: Array, mean: Array, var: Array, inducing: Array) -> Moments:
    """Weight a ring of angles by the Fourier series of the wrapped normal: exact for band-limited functions."""
    i, j = np.triu_indices(len(inducing))
    order = np.arange(1, len(_ANGLES) // 2)
    damping, phase, ring = jnp.exp(-var[:, None] * order**2 / 2), mean[:, None] * order, np.outer(order, _ANGLES)
    harmonics = (damping * jnp.cos(phase)) @ np.cos(ring) + (damping * jnp.sin(phase)) @ np.sin(ring)
    weights = (1 + 2 * harmonics) / len(_ANGLES)
    values = jnp.exp((jnp.cos(_ANGLES[:, None] - inducing) - 1) / lengthscale**2)
    return Moments(jnp.ones(len(mean)), weights @ values, weights @ (values[:, i] * values[:, j]))
