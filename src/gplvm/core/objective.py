"""The one function that every fit maximises."""

import jax.numpy as jnp

from gplvm.core.arrays import Array
from gplvm.core.collapsed import collapsed_bound
from gplvm.core.exact import exact_likelihood
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Observations, Parameters
from gplvm.core.priors import Prior, with_prior


def likelihood(kernel: Kernel, parameters: Parameters, data: Observations) -> Array:
    """log p(Y | H), or its sparse lower bound if there are inducing points."""
    if len(parameters.effects):
        data = data._replace(values=data.values - data.design @ parameters.effects * data.patterns[:, data.group])
    log_jacobian = 0
    if len(parameters.scales):
        data = data._replace(values=data.values * parameters.scales)
        log_jacobian = data.counts @ jnp.log(parameters.scales)
    return (exact_likelihood if parameters.is_exact else collapsed_bound)(kernel, parameters, data) + log_jacobian


def objective(kernel: Kernel, parameters: Parameters, data: Observations, prior: Prior) -> Array:
    """The evidence lower bound of a Bayesian model, or the penalised likelihood of point latents."""
    parameters, cost = with_prior(kernel, prior, parameters)
    return likelihood(kernel, parameters, data) - cost
