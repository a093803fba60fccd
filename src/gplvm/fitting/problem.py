"""A model and its data, as the optimiser takes them."""

from typing import NamedTuple

import numpy as np

from gplvm.core.kernels import Kernel
from gplvm.core.priors.base import Prior
from gplvm.core.priors.neighbours import Neighbours


class Structure(NamedTuple):
    """Which parameters a model has. Without inducing points it is exact."""

    bayesian: bool
    n_inducing: int | None
    noise_per_column: bool
    learns_scales: bool
    brief: bool = False  # so it is padded generously, to share a compiled program with many other tables

    @property
    def borrows_noise(self) -> bool:
        """Point latents could copy one column and claim that it has no noise, so a Bayesian fit finds the noise."""
        return self.noise_per_column and not self.bayesian


class Constraint(NamedTuple):
    """What an encoder asks of a fit."""

    basis: np.ndarray  # (N, B), orthonormal; the latent means must be combinations of its columns
    neighbours: Neighbours
    strength: float  # nats, for each unit of t-SNE's divergence


class Problem(NamedTuple):
    """The data has NaN in its gaps, is centred and has a variance of about one."""

    kernel: Kernel
    structure: Structure
    values: np.ndarray
    prior: Prior
    design: np.ndarray  # (N, R), uncorrelated covariates of unit variance
    constraint: Constraint | None = None  # which holds for all the rows together, so a subset has none

    def rows(self, index: np.ndarray) -> "Problem":
        if self.constraint and len(index) == len(self.values):
            return self
        return Problem(self.kernel, self.structure, self.values[index], self.prior.rows(index), self.design[index])
