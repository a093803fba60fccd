"""The sparse lower bound on log p(Y | H), with the inducing outputs integrated out (Titsias, 2009)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from gplvm.core.arrays import Array
from gplvm.core.expectations import summed_moments, unpack
from gplvm.core.kernels import Kernel, covariance, variance
from gplvm.core.linalg import inverse_cholesky
from gplvm.core.parameters import Observations, Parameters

JITTER = 1e-6  # the least that is added to the diagonal of Kzz, as a share of it
_ROUNDING = 2e-14  # of each row's term in psi2, with a wide margin
_ONE_BLOCK = 4_000_000  # rows times pairs of inducing points that are held in memory at once
_BLOCK_ROWS = 256


class Statistics(NamedTuple):
    """Sums over each column's observed rows. They are all that the bound needs to know of the rows."""

    psi0: Array  # (G,)
    psi1_y: Array  # (M, D)
    psi2: Array  # (G, M, M)


def statistics(kernel: Kernel, p: Parameters, data: Observations) -> Statistics:
    """Sum the kernel's moments, for a signal variance of one."""
    n_rows, size = len(p.mean), len(p.inducing)

    def block(mean: Array, var: Array, values: Array, patterns: Array) -> Statistics:
        if p.is_bayesian:
            psi0, psi1, pairs = summed_moments(kernel, p.lengthscales, mean, var, p.inducing, patterns)
            psi2 = unpack(pairs, size)
        else:
            psi0, psi1 = variance(kernel, p.lengthscales, mean), covariance(kernel, p.lengthscales, mean, p.inducing)
            psi2 = jnp.einsum("ngi,nj->gij", patterns[:, :, None] * psi1[:, None], psi1)
        return Statistics(psi0 @ patterns, psi1.T @ values, psi2)

    rows = p.mean, p.var if p.is_bayesian else p.mean, data.values, data.patterns
    width = size * (size + 1) // 2 if p.is_bayesian else size * data.patterns.shape[1]
    if n_rows * width <= _ONE_BLOCK or n_rows <= _BLOCK_ROWS:
        return block(*rows)

    def add(total: Statistics, part: list[Array]) -> tuple[Statistics, None]:
        return jax.tree.map(jnp.add, total, block(*part)), None

    # Padding rows have an all-zero pattern, so they add nothing.
    blocks = [jnp.pad(a, ((0, -n_rows % _BLOCK_ROWS), (0, 0))).reshape(-1, _BLOCK_ROWS, a.shape[1]) for a in rows]
    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(block, *(a[0] for a in blocks)))
    return jax.lax.scan(jax.checkpoint(add), zero, blocks)[0]


def inducing_root(kernel: Kernel, p: Parameters, n_rows: Array) -> Array:
    """The inverse Cholesky factor of the unit-variance Kzz, to whiten sums over this many rows."""
    kzz = covariance(kernel, p.lengthscales, p.inducing, p.inducing)
    # Whitening divides psi2's rounding errors by the jitter, and they must stay well below the noise.
    size = jnp.trace(kzz) / len(kzz)
    jitter = jnp.maximum(JITTER, _ROUNDING * n_rows * size * jnp.max(p.signal) / p.noise.min())
    return inverse_cholesky(kzz + jitter * size * jnp.eye(len(kzz)))


def whiten(p: Parameters, root: Array, sums: Statistics) -> Statistics:
    """The statistics of features whose weights have a standard normal prior."""
    psi2 = p.signal * root @ sums.psi2 @ root.T
    return Statistics(p.signal * sums.psi0, jnp.sqrt(p.signal) * root @ sums.psi1_y, psi2)


def collapsed_bound(kernel: Kernel, p: Parameters, data: Observations) -> Array:
    """The expected log likelihood, less the KL divergence of the best q(U), summed over the columns."""
    sums = statistics(kernel, p, data)
    whitened = whiten(p, inducing_root(kernel, p, len(p.mean)), sums)
    return bound_from(whitened, (data.values**2).sum(0), data.counts, p.noise, data.group)


def bound_from(whitened: Statistics, squares: Array, counts: Array, noise: Array, group: Array) -> Array:
    """`collapsed_bound` from sums alone: also each column's sum of squares, and its number of entries."""
    psi0, psi1_y, psi2 = whitened
    unexplained = squares + (psi0 - jnp.trace(psi2, axis1=1, axis2=2))[group]
    as_noise = -(counts * jnp.log(2 * jnp.pi * noise) + unexplained / noise).sum() / 2
    return as_noise + _evidence_gain(psi1_y, psi2, noise, group)


@jax.custom_vjp
def _evidence_gain(psi1_y: Array, psi2: Array, noise: Array, group: Array) -> Array:
    """The sum over columns of (c' S c / s^2 + log |S|) / 2, where S = (I + P / s)^-1.

    c is the column's `psi1_y`, P its `psi2` and s its noise. q(u) has covariance S and mean S c / s.
    The gradient is written out, since differentiating `eigh` fails on repeated eigenvalues.
    """
    return _gain_and_gradient(psi1_y, psi2, noise, group)[0]


def _gain_and_gradient(psi1_y: Array, psi2: Array, noise: Array, group: Array) -> tuple[Array, tuple]:
    n_groups, size, _ = psi2.shape
    # Either way S = basis diag(scales) basis'. One eigendecomposition serves every noise in a group.
    if len(noise) == 1:
        basis = inverse_cholesky(jnp.eye(size) + psi2 / noise).mT
        scales = jnp.ones((len(group), size))
        log_det = 2 * jnp.log(jnp.diagonal(basis, axis1=1, axis2=2))[group].sum()
    else:
        eigenvalues, basis = jnp.linalg.eigh(psi2)
        scales = 1 / (1 + eigenvalues[group] / noise[:, None])
        log_det = jnp.log(scales).sum()
    s = jnp.broadcast_to(noise, len(group))[:, None]
    mean = per_column(basis, group, scales * per_column(basis.mT, group, psi1_y.T)) / s
    fit = (mean * psi1_y.T / s).sum(1)

    if n_groups == 1:
        outer = ((mean / s).T @ mean)[None]
    else:
        outer = jax.ops.segment_sum((mean / s)[:, :, None] * mean[:, None], group, n_groups)
    spread = (basis * jax.ops.segment_sum(scales / s, group, n_groups)[:, None]) @ basis.mT
    trace = (scales * (basis**2).sum(1)[group]).sum(1)
    by_noise = (size - trace - fit - (mean**2).sum(1)) / (2 * s[:, 0])
    gradient = (mean / s).T, -(outer + spread) / 2, by_noise.reshape(len(noise), -1).sum(1)
    return (fit.sum() + log_det) / 2, gradient


_evidence_gain.defvjp(_gain_and_gradient, lambda gradient, weight: (*(weight * g for g in gradient), None))


def per_column(matrices: Array, group: Array, vectors: Array) -> Array:
    """Multiply each column's vector, from (D, M), by the matrix of its group, from (G, M, M)."""
    if len(matrices) == 1:
        return vectors @ matrices[0].T
    return jnp.einsum("dij,dj->di", matrices[group], vectors)
