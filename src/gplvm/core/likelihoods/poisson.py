"""Counts of independent events."""

import jax.numpy as jnp
from jax.scipy.special import gammaln

from gplvm.core.arrays import Array
from gplvm.core.likelihoods.negative_binomial import NegativeBinomial


class Poisson(NegativeBinomial):
    """A count has the mean and variance exp(f). That is the negative binomial's limit, where `noise` is zero."""

    has_noise = False

    def normaliser(self, values: Array, noise: Array) -> Array:  # noqa: ARG002
        return -gammaln(values + 1)

    def log_density(self, values: Array, noise: Array, mean: Array, var: Array | None = None) -> Array:  # noqa: ARG002
        return values * mean - jnp.exp(mean if var is None else mean + var / 2)
