"""A model and its data, as the optimiser takes them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Mapping
from gplvm.core.priors.base import Prior
from gplvm.core.priors.neighbours import Neighbours
from gplvm.data.components import Components

NARROW = 20  # columns, beyond which a table is wide: it has over twice as many as a fit has dimensions at first


class ModelSize(NamedTuple):
    """The capacity of a model."""

    n_dims: int
    n_inducing: int  # zero if it is exact

    @classmethod
    def of(cls, mapping: Mapping) -> "ModelSize":
        """The size of a single mapping."""
        n_inducing = 0 if mapping.inducing is None else len(mapping.inducing)
        return cls(len(mapping.lengthscales), n_inducing)


class Structure(NamedTuple):
    """Which parameters a model has. Without inducing points it is exact."""

    bayesian: bool
    n_inducing: int | None
    noise_per_column: bool
    learns_scales: bool
    brief: bool = False  # as in `Settings`: it is padded generously, so that many tables share a compiled program

    @property
    def borrows_noise(self) -> bool:
        """Whether the noise is taken from a Bayesian fit and then held.

        Point latents with a noise for each column could copy one column, and claim that it has no noise.
        """
        return self.noise_per_column and not self.bayesian


class BackConstraint(NamedTuple):
    """What an encoder asks of a fit."""

    basis: np.ndarray  # (N, B), orthonormal; the latent means must be combinations of its columns
    neighbours: Neighbours
    strength: float  # nats, for each unit of t-SNE's divergence


class Problem(NamedTuple):
    """The values are NaN where missing, are centred, and have a variance of about one.

    With `view_widths`, the columns are several views side by side, and each view has a mapping of its own. A row then
    has all of a view's values or none of them.
    """

    kernel: Kernel
    structure: Structure
    values: np.ndarray
    prior: Prior
    design: np.ndarray  # (N, R), uncorrelated covariates of unit variance
    constraint: BackConstraint | None = None  # which holds for all the rows together, so a subset has none
    components: Components | None = None  # of the values, if the objective may be computed from those
    view_widths: tuple[int, ...] = ()

    @property
    def size(self) -> ModelSize:
        return ModelSize(len(self.kernel.families), self.structure.n_inducing or 0)

    @property
    def wide(self) -> bool:
        return self.values.shape[1] > NARROW

    @property
    def group_sizes(self) -> np.ndarray:
        """For each row, the number of rows that share its latent point."""
        return np.asarray(self.prior.group_totals(np.ones(len(self.values))))

    @property
    def grouped(self) -> bool:
        return bool(self.group_sizes.max() > 1)

    @property
    def conditional(self) -> bool:
        """Whether it has observed inputs, or rows that share a latent point."""
        return self.grouped or bool(self.prior.observed.any())

    @property
    def views(self) -> list[np.ndarray]:
        """The values of each view."""
        ends = np.cumsum(self.view_widths)
        return [np.ascontiguousarray(view) for view in np.split(self.values, ends[:-1], axis=1)]

    def rows(self, index: np.ndarray) -> "Problem":
        """The problem of only these rows."""
        if self.constraint and len(index) == len(self.values):
            return self
        return self._replace(
            values=self.values[index],
            prior=self.prior.rows(index),
            design=self.design[index],
            constraint=None,
            components=self.components.rows(index) if self.components else None,
        )

    def resize(self, size: ModelSize) -> "Problem":
        """The problem with the last dimensions removed, or with more of the last kernel family."""
        families = self.kernel.families[: size.n_dims]
        families += (families[-1],) * (size.n_dims - len(families))
        return self._replace(
            kernel=replace(self.kernel, families=families),
            structure=self.structure._replace(n_inducing=size.n_inducing or None),
            prior=self.prior.resized(size.n_dims),
        )

    def process_targets(self, mapping: Mapping) -> np.ndarray:
        """The values that the Gaussian process explains: less the covariates' effects, and times any learnt scales."""
        values = self.values
        if mapping.effects is not None:
            values = values - self.design @ mapping.effects
        if mapping.scales is not None:
            values = values * mapping.scales
        return values
