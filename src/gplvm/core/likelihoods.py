"""How an entry depends on the mapping f: through normal noise, or as a count with mean exp(f + offset).

Entries without an `offset` are normal, and `noise` is their variance. Counts are negative binomial, and `noise` is
their dispersion: the variance is mean + noise * mean^2. Everything here works entry by entry.
"""

import jax.numpy as jnp
from jax.scipy.special import gammaln

from gplvm.core.arrays import Array

POISSON = 1e-8  # a dispersion that is zero for all purposes


def normaliser(values: Array, offset: Array, noise: Array) -> Array:
    """The part of log p(value | f) that does not depend on f."""
    if offset is None:
        return -jnp.log(2 * jnp.pi * noise) / 2
    return gammaln(values + 1 / noise) - gammaln(1 / noise) + values * jnp.log(noise) - gammaln(values + 1)


def log_likelihood(values: Array, offset: Array, noise: Array, mean: Array, var: Array = None) -> Array:
    """The rest of it, at f = mean, or on average over a normal f. For counts that is by Gauss-Hermite quadrature."""
    if offset is None:
        return -((values - mean) ** 2 + (0 if var is None else var)) / (2 * noise)
    odds = noise * jnp.exp(mean + offset)
    log_total = jnp.log1p(odds)
    if var is not None:
        factor = jnp.exp(jnp.sqrt(3 * jnp.maximum(var, 1e-12)))
        log_total = (4 * log_total + jnp.log1p(odds * (factor + 1 / factor + odds))) / 6
    return values * (mean + offset) - (values + 1 / noise) * log_total


def information(offset: Array, noise: Array, mean: Array) -> Array:
    """The Fisher information about f."""
    return 1 / noise if offset is None else 1 / (noise + jnp.exp(-mean - offset))


def slope(values: Array, offset: Array, noise: Array, mean: Array) -> Array:
    """The derivative of `log_likelihood` in f."""
    return information(offset, noise, mean) * (values - mean if offset is None else values / jnp.exp(mean + offset) - 1)


def widened(offset: Array, noise: Array, mean: Array, var: Array) -> tuple[Array, Array]:
    """The offset and noise with which f = mean gives an entry the same two moments as a normal f does."""
    if offset is None:
        return None, noise + var
    var = jnp.minimum(var, 10)  # far from all data, a log-normal's moments would overflow
    return jnp.broadcast_to(offset + var / 2, mean.shape), noise + (1 + noise) * jnp.expm1(var)


def entry_moments(offset: Array, noise: Array, mean: Array, var: Array) -> tuple[Array, Array]:
    """The mean and variance of an entry, for a normal f."""
    offset, noise = widened(offset, noise, mean, var)
    if offset is None:
        return mean, noise
    rate = jnp.exp(mean + offset)
    return rate, rate + noise * rate**2


def distances(values: Array, seen: Array, offset: Array, noise: Array, means: Array) -> Array:
    """Twice the negative log likelihood of one row for each of many values of f, up to a constant.

    For counts it is the Poisson's, discounted by each column's dispersion, so that it too is two matrix products.
    """
    if offset is None:
        return means**2 @ (seen / noise) - 2 * means @ (values / noise)
    weight = seen / (1 + noise * jnp.exp(offset))
    return 2 * (jnp.exp(means) @ (weight * jnp.exp(offset)) - means @ (weight * values))
