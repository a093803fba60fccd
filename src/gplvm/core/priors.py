"""The prior on the latent points."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.dynamics import smooth, time_steps, transitions
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Parameters


class Prior(NamedTuple):
    """An independent normal for each row and dimension. Unless `anchored`, it is the same in all rows.

    With a `clock`, those are the marginals of a process over time, and the rows are in its order.
    """

    mean: Array  # (N, Q)
    var: Array  # (N, Q)
    anchored: Array  # (Q,), true where the user gave the prior
    clock: Array = None  # (N, 2), each row's sequence and time

    @classmethod
    def standard(cls, kernel: Kernel, n_rows: int) -> "Prior":
        """N(0, 1), or for an angle N(0, pi^2), which is nearly uniform on the ring."""
        var = np.tile(np.where(kernel.having("periodic"), np.pi**2, 1.0), (n_rows, 1))
        return cls(np.zeros_like(var), var, np.zeros(var.shape[1], bool))

    def rows(self, index: Array) -> "Prior":
        return Prior(
            self.mean[index], self.var[index], self.anchored, None if self.clock is None else self.clock[index]
        )

    def take(self, dims: Array) -> "Prior":
        return Prior(self.mean[:, dims], self.var[:, dims], self.anchored[dims], self.clock)

    def free(self, kernel: Kernel) -> Array:
        """The dimensions that have no units of their own: rescaling one only rescales its lengthscale."""
        return ~self.anchored & ~kernel.having("periodic")


def best_frame(kernel: Kernel, prior: Prior, parameters: Parameters) -> tuple[Array, Array]:
    """The shift and scale that bring each free dimension closest to N(0, 1).

    The likelihood is blind to both, so an optimiser would crawl along that ridge. Setting them
    in closed form removes it. A linear kernel is not blind to a shift.
    """
    free = prior.free(kernel)
    shift = parameters.mean.mean(0) * (free & ~kernel.having("linear"))
    spread = ((parameters.mean - shift) ** 2).mean(0) + (parameters.var.mean(0) if parameters.is_bayesian else 1e-12)
    return shift, (spread * free + ~free) ** 0.5


def with_prior(kernel: Kernel, prior: Prior, p: Parameters) -> tuple[Parameters, Array]:
    """The parameters with the marginals of q(H) as their `mean` and `var`, and what the objective pays for them."""
    if prior.clock is None:
        return p, penalty(kernel, prior, p)
    (amplitude, *rates), shift = p.dynamics, best_frame(kernel, prior, p)[0]
    moves = transitions(jnp, time_steps(jnp, prior.clock), *rates)
    mean, var, cost = smooth(moves, evidence(p), (p.mean - shift) / amplitude)
    return p._replace(mean=shift + amplitude * mean, var=amplitude**2 * var), cost


def evidence(p: Parameters) -> Array:
    """The precision of each row's own evidence in units of the prior's, held within what a smoother can resolve."""
    return 1 / (p.var / p.dynamics[0] ** 2 + 1e-8)


def penalty(kernel: Kernel, prior: Prior, parameters: Parameters) -> Array:
    """KL(q(H) || p(H)) in the best frame. Point latents pay only for leaving a prior that the user gave."""
    if not parameters.is_bayesian:
        return (prior.anchored * offset(kernel, parameters.mean, prior.mean) ** 2 / prior.var).sum() / 2
    shift, scale = best_frame(kernel, prior, parameters)
    return divergence(kernel, (parameters.mean - shift) / scale, parameters.var / scale**2, prior.mean, prior.var)


def divergence(kernel: Kernel, mean: Array, var: Array, prior_mean: Array, prior_var: Array) -> Array:
    """The KL divergence between two normals with diagonal covariance."""
    return ((offset(kernel, mean, prior_mean) ** 2 + var) / prior_var - jnp.log(var / prior_var) - 1).sum() / 2


def offset(kernel: Kernel, a: Array, b: Array) -> Array:
    """a - b, the short way round in periodic dimensions."""
    difference, periodic = a - b, kernel.having("periodic")
    return difference - periodic * 2 * np.pi * (difference / (2 * np.pi)).round() if periodic.any() else difference
