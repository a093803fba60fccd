"""What an objective is a function of: the parameters of a model, and the data."""

from typing import NamedTuple

import numpy as np

from gplvm.core.arrays import Array


class Parameters(NamedTuple):
    """Everything that a fit learns.

    Point latents have no `var`, and the exact model has no `inducing`: both then have no rows.
    Under a prior over time, `mean` and `var` are each row's own evidence, and q(H) is that times the prior.
    """

    mean: Array  # (N, Q)
    var: Array  # (N, Q)
    inducing: Array  # (M, Q)
    lengthscales: Array  # (Q,)
    signal: Array  # ()
    noise: Array  # (1,) if shared, or (D,)
    effects: Array = np.zeros((0, 0))  # (R, D), of the covariates on the columns
    scales: Array = np.zeros(0)  # (D,), which multiply the columns
    dynamics: Array = np.zeros((0, 0))  # (3, Q): the amplitude, decay and frequency of a prior over time
    closeness: Array = np.zeros(0)  # (1,): how many of t-SNE's units make a lengthscale, with an encoder

    @property
    def is_bayesian(self) -> bool:
        return len(self.var) > 0

    @property
    def is_exact(self) -> bool:
        return len(self.inducing) == 0

    def take(self, dims: Array) -> "Parameters":
        """The same parameters with only these latent dimensions, in this order."""
        mean, var, inducing, lengthscales = (part[..., dims] for part in self[:4])
        dynamics = self.dynamics[:, dims] if len(self.dynamics) else self.dynamics
        return Parameters(mean, var, inducing, lengthscales, *self[4:])._replace(dynamics=dynamics)


class Observations(NamedTuple):
    """Centred data, with its columns grouped by where their gaps are: a group shares its linear algebra."""

    values: Array  # (N, D), zero in the gaps
    patterns: Array  # (N, G), one where the group's columns are observed
    group: Array  # (D,), the pattern of each column
    design: Array = None  # (N, R), the covariates

    @classmethod
    def of(cls, values: np.ndarray, design: np.ndarray | None = None) -> "Observations":
        """Group a table that has NaN in its gaps."""
        seen = ~np.isnan(values)
        keys = [column.tobytes() for column in seen.T]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        group = np.array([numbers[key] for key in keys])
        first = np.unique(group, return_index=True)[1]
        return cls(np.where(seen, values, 0.0), seen[:, first].astype(float), group, design)

    @property
    def counts(self) -> Array:
        """The number of observed entries in each column."""
        return self.patterns.sum(0)[self.group]
