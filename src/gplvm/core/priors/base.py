"""What a prior on the latent points must offer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from gplvm.core.arrays import Array, namespace
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Parameters

P = TypeVar("P", bound="Prior")


@dataclass(frozen=True)
class Prior(ABC):
    """A prior p(H) under which each row's marginal is N(mean, diag var).

    Only an `anchored` dimension's marginal may differ between rows. Any field that a subclass adds must have a row for
    each of the table's. In the methods, `weights` are zero for rows that are padding, and else one.
    """

    mean: Float[Array, "N Q"]
    var: Float[Array, "N Q"]
    anchored: Bool[Array, " Q"]  # true where the user gave the prior

    @abstractmethod
    def marginals(self, kernel: Kernel, p: Parameters, weights: Float[Array, " N"]) -> tuple[Latents, Array]:
        """q(h) for each row, and each dimension's penalty in the objective: KL(q(H) || p(H)) if Bayesian."""

    @abstractmethod
    def frame(self, kernel: Kernel, p: Parameters, weights: Float[Array, " N"]) -> tuple[Array, Array]:
        """The shift and scale that standardise each dimension, before `marginals` compares it with the prior."""

    @property
    def observed(self) -> Bool[Array, " Q"]:
        """The dimensions that are observed inputs, and not latent. They come first."""
        return np.zeros(len(self.anchored), bool)

    @property
    def groups(self) -> Int[Array, " N"]:
        """The number of each row's group, whose rows share one latent point."""
        return np.arange(len(self.mean))

    def share(self, latents: Latents, weights: Float[Array, " N"]) -> Latents:  # noqa: ARG002
        """The nearest latents in which the inputs have their values, and the rows of each group agree."""
        return latents

    def group_totals(self, values: Array) -> Array:
        """For each row, the sum of these values over the rows of its group."""
        return values

    def rows(self: P, index: np.ndarray) -> P:
        """The prior of these rows."""
        by_row = (field.name for field in fields(self) if field.name != "anchored")
        return replace(self, **{name: getattr(self, name)[index] for name in by_row})

    def take(self: P, dims: np.ndarray) -> P:
        """The prior of these dimensions, in this order."""
        return replace(self, mean=self.mean[:, dims], var=self.var[:, dims], anchored=self.anchored[dims])

    def resized(self: P, n_dims: int) -> P:
        """With the last dimensions removed, or with more that are standard normal."""
        n_added = max(n_dims - len(self.anchored), 0)
        mean = np.pad(self.mean, ((0, 0), (0, n_added)))
        var = np.pad(self.var, ((0, 0), (0, n_added)), constant_values=1)
        return replace(self, mean=mean, var=var, anchored=np.pad(self.anchored, (0, n_added))).take(np.arange(n_dims))

    def free(self, kernel: Kernel) -> Bool[Array, " Q"]:
        """The dimensions that have no units of their own: rescaling one only rescales its lengthscale."""
        return ~self.anchored & ~kernel.circular

    def best_shift(self, kernel: Kernel, mean: Float[Array, "N Q"], weights: Float[Array, " N"]) -> Float[Array, " Q"]:
        """The mean of each dimension whose origin is arbitrary, being free and stationary. Zero for the others."""
        return weights @ mean / weights.sum() * (self.free(kernel) & kernel.stationary)


def divergence(difference: Array, var: Array, prior_var: Array | float) -> Array:
    """KL(q || p) for normals with these variances, whose means have this `difference`, entry by entry."""
    log = namespace(difference, var, prior_var).log
    return ((difference**2 + var) / prior_var + log(prior_var) - log(var) - 1) / 2
