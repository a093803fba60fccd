"""The prior on the latent points."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Parameters


class Prior(NamedTuple):
    """An independent normal for each row and dimension. Unless `anchored`, it is the same in all rows."""

    mean: Array  # (N, Q)
    var: Array  # (N, Q)
    anchored: Array  # (Q,), true where the user gave the prior

    @classmethod
    def standard(cls, kernel: Kernel, n_rows: int) -> "Prior":
        """N(0, 1), or for an angle N(0, pi^2), which is nearly uniform on the ring."""
        var = np.tile(np.where(kernel.having("periodic"), np.pi**2, 1.0), (n_rows, 1))
        return cls(np.zeros_like(var), var, np.zeros(var.shape[1], bool))

    def rows(self, index: Array) -> "Prior":
        return Prior(self.mean[index], self.var[index], self.anchored)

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
