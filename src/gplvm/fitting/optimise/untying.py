"""Giving each row its own latent variances in one step, where optimising them would take too long."""

import jax
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.bounds import log_likelihood
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Observations, Parameters
from gplvm.fitting.canonical import standardise
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.runtime.compiling import Effort, compiled


def with_row_variances(arranged: Arrangement, p: Parameters) -> Parameters:
    """The parameters with untied variances, by one fixed-point step.

    At the optimum of the bound, 1 / var = 1 / prior_var - 2 dL / dvar, where L is the expected log likelihood.
    L is nearly linear in small variances, so its gradient at the tied ones solves this. No variance passes the prior's.
    """
    problem = arranged.problem
    p = standardise(problem.kernel, problem.prior, p)._replace(fills=None)
    gradient = _gradient_in_variances(problem.kernel, arranged.pad(p), arranged.data, effort=Effort.SOME)
    information = np.maximum(-2 * problem.prior.group_totals(arranged.unpad_rows(gradient)), 0)
    return p._replace(latents=Latents(p.latents.mean, 1 / (1 / problem.prior.var + information)))


@compiled
def _gradient_in_variances(kernel: Kernel, p: Parameters, data: Observations) -> Array:
    return jax.grad(lambda var: log_likelihood(kernel, Latents(p.latents.mean, var), p.mapping, data))(p.latents.var)
