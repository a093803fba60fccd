"""The bound with an explicit q(U), which is a sum over rows and suits any likelihood (Hensman et al., 2013).

A column's inducing outputs are L v, where L L' is the unit-variance Kzz, so the prior is v ~ N(0, signal I).
With normal noise the bound is exact. For counts, a row's f is taken to be normal with its true mean and variance.
"""

from typing import NamedTuple

import jax.numpy as jnp

from gplvm.core import likelihoods
from gplvm.core.arrays import Array
from gplvm.core.kernels import Kernel
from gplvm.core.linalg import inverse_cholesky, one_by_one
from gplvm.core.parameters import Parameters
from gplvm.core.posterior import Expansion, Posterior, expansion, expected_outputs


class Belief(NamedTuple):
    """A normal distribution for each column, over its v or over the effects of the covariates on it."""

    mean: Array  # (D, M)
    covariance: Array  # (D, M, M)


def expanded(kernel: Kernel, p: Parameters, root: Array, q: Belief) -> Expansion:
    """The mapping under q. `root` is the inverse of L."""
    signal, noise = (jnp.broadcast_to(each, len(q.mean)) for each in (p.signal, p.noise))
    f = Posterior(kernel, p.lengthscales, p.signal, noise, p.inducing, root.T @ q.mean.T, None, None, None)
    return expansion(f, lambda prior, own: root.T @ (prior * jnp.eye(len(root)) - own) @ root, signal, q.covariance)


def frozen(kernel: Kernel, p: Parameters, root: Array, q: Belief) -> Posterior:
    """The same mapping in the form that every model ends in."""
    variances, vectors = jnp.linalg.eigh(q.covariance)
    return expanded(kernel, p, root, q).f._replace(
        basis=root.T @ vectors, shrinkage=jnp.reshape(p.signal, (-1, 1)) - variances, group=jnp.arange(len(q.mean))
    )


def expected_log_likelihood(g: Expansion, values: Array, offset: Array, mean: Array, var: Array) -> Array:
    """The sum over rows, which have NaN in their gaps, and normal latent points."""
    seen, values = ~jnp.isnan(values), jnp.nan_to_num(values)
    each = likelihoods.log_likelihood(values, offset, g.f.noise, *expected_outputs(g, mean, var))
    return (seen * (each + likelihoods.normaliser(values, offset, g.f.noise))).sum()


def belief_divergence(q: Belief, signal: Array) -> Array:
    """KL(q(v) || N(0, signal I)), summed over the columns."""
    roots, size = one_by_one(jnp.linalg.cholesky, q.covariance), q.mean.shape[1]
    half_log_det = jnp.log(jnp.diagonal(roots, 0, 1, 2)).sum()
    square = (q.mean**2).sum(1) + jnp.trace(q.covariance, axis1=1, axis2=2)
    return (square / signal + size * (jnp.log(signal) - 1)).sum() / 2 - half_log_det


def natural_step(mean: Array, precision: Array, gradient: Belief, signal: Array, rate: Array) -> tuple[Belief, Array]:
    """One natural-gradient step of the bound, from the gradient of its likelihood term. Also gives the new precision.

    With normal noise this is a running average of the sufficient statistics, and a `rate` of one gives the best q.
    """

    def column(mean: Array, precision: Array, by_mean: Array, by_covariance: Array, signal: Array) -> tuple:
        precision = (1 - rate) * precision + rate * (jnp.eye(len(mean)) / signal - by_covariance - by_covariance.T)
        root = inverse_cholesky(precision)
        covariance = root.T @ root
        return Belief(mean + rate * covariance @ (by_mean - mean / signal), covariance), precision

    return one_by_one(column, mean, precision, *gradient, jnp.broadcast_to(signal, len(mean)))
