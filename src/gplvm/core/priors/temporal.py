"""A Gaussian process prior over time (Damianou, Titsias and Lawrence, 2016)."""

from dataclasses import dataclass

import jax
from jaxtyping import Float

from gplvm.core.arrays import Array
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Parameters
from gplvm.core.priors.base import Prior
from gplvm.core.priors.state_space import smooth, time_steps, transitions


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Temporal(Prior):
    """The rows are in order of time. Their `Latents` are their own evidence, and q(H) is that times the prior."""

    clock: Float[Array, "N 2"]  # each row's sequence and time

    def marginals(self, kernel: Kernel, p: Parameters, weights: Array) -> tuple[Latents, Array]:
        assert p.dynamics is not None
        shift, amplitude = self.frame(kernel, p, weights)
        moves, centre = transitions(time_steps(self.clock), *p.dynamics[1:]), (p.latents.mean - shift) / amplitude
        mean, var, cost = smooth(moves, weights[:, None] * evidence(p), centre)
        return Latents(shift + amplitude * mean, amplitude**2 * var), cost

    def frame(self, kernel: Kernel, p: Parameters, weights: Array) -> tuple[Array, Array]:
        assert p.dynamics is not None
        return self.best_shift(kernel, p.latents.mean, weights), p.dynamics[0]


def evidence(p: Parameters) -> Float[Array, "N Q"]:
    """The precision of each row's own evidence in units of the prior's, held within what a smoother can resolve."""
    assert p.latents.var is not None and p.dynamics is not None
    return 1 / (p.latents.var / p.dynamics[0] ** 2 + 1e-8)
