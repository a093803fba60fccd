"""The one function that every fit maximises."""

from gplvm.core.arrays import Array
from gplvm.core.collapsed import collapsed_bound
from gplvm.core.exact import exact_likelihood
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Observations, Parameters
from gplvm.core.priors import Prior, penalty


def likelihood(kernel: Kernel, parameters: Parameters, data: Observations) -> Array:
    """log p(Y | H), or its sparse lower bound if there are inducing points."""
    if len(parameters.effects):
        data = data._replace(values=data.values - data.design @ parameters.effects * data.patterns[:, data.group])
    return (exact_likelihood if parameters.is_exact else collapsed_bound)(kernel, parameters, data)


def objective(kernel: Kernel, parameters: Parameters, data: Observations, prior: Prior) -> Array:
    """The evidence lower bound of a Bayesian model, or the penalised likelihood of point latents."""
    return likelihood(kernel, parameters, data) - penalty(kernel, prior, parameters)
