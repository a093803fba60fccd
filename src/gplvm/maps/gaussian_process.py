"""The fitted map of a GPLVM, with point latents or Bayesian ones.

A new row's latent posterior may have several modes, which `placing/` finds. From the best, the row's term of the fit's
objective is maximised, so that a training row lands on its embedding.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gplvm.core.posterior import Posterior
from gplvm.core.priors.independent import Independent
from gplvm.core.rows import Row
from gplvm.data.units import Batch
from gplvm.maps.description import ELBO, Description
from gplvm.maps.encoder import Encoder, refuse_prior
from gplvm.maps.mahalanobis import Extent
from gplvm.maps.numeric import NumericMap
from gplvm.maps.placing.density import Density, draw, fit_density
from gplvm.maps.placing.placement import Placement, Placer
from gplvm.maps.placing.row_noise import noise_factors, with_row_noise

_NEGLIGIBLE = 1e-5  # the share of a variance that the page may get wrong


@dataclass(frozen=True, eq=False)
class ProcessMap(NumericMap):
    """A Gaussian process mapping, with the density of the training rows' latent points."""

    density: Density
    prior_mean: np.ndarray  # (Q,), for a row that comes without a prior
    prior_var: np.ndarray  # (Q,)
    encoder: Encoder | None
    bayesian: bool
    exact: bool  # its centres are the training rows' latent points, and not inducing points
    streamed: bool  # the fit placed rows a block at a time
    # If rows may differ in their noise: the degrees of freedom of the prior on each one's noise variance.
    row_noise_dof: float | None = field(default=None, kw_only=True)

    @property
    def description(self) -> Description:
        description = super().description._replace(holds_rows=self.exact or self.encoder is not None)
        if self.bayesian:
            return description._replace(title="Bayesian GPLVM", objective=ELBO)
        # The likelihood of point latents creeps upwards long after their map has settled.
        return description._replace(title="GPLVM", stops_early=True)

    @property
    def extent(self) -> Extent:
        return Extent(self.prior_mean, self.prior_var)

    @property
    def calibrates_fills(self) -> bool:
        return self.units.counts is None

    def standardised_residuals(self, rows: Batch, points: np.ndarray) -> np.ndarray:
        residuals = super().standardised_residuals(rows, points)
        if self.row_noise_dof is None:
            return residuals
        n_entries = (~np.isnan(residuals)).sum(1)
        return residuals / np.sqrt(noise_factors(residuals**2, n_entries, self.row_noise_dof))[:, None]

    def rescaled(self, scales: np.ndarray) -> Self:
        """Return the same map, with each latent coordinate multiplied by its scale."""
        f = self.posterior.f
        f = f._replace(lengthscales=f.lengthscales * scales, centres=f.centres * scales)
        density = self.density._replace(
            means=self.density.means * scales,
            covariances=self.density.covariances * np.outer(scales, scales),
            anchors=self.density.anchors * scales,
        )
        return replace(
            self,
            posterior=self.posterior._replace(f=f),
            origin=self.origin * scales,
            density=density,
            prior_mean=self.prior_mean * scales,
            prior_var=self.prior_var * scales**2,
        )

    def place(self, rows: Batch) -> Placement:
        problems = self._with_priors(rows)
        placed = self._placer.place(problems)
        is_empty = np.isnan(rows.values).all(1)
        placed.latent[is_empty] = problems.prior_mean[is_empty]
        placed.latent_var[is_empty] = problems.prior_var[is_empty]
        placed.log_density[is_empty] = 0
        if self.row_noise_dof is None:
            return placed
        return with_row_noise(placed, rows, self.posterior, self.row_noise_dof)

    def embed_batch(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Start each row from its best mode, and maximise its term of the fit's objective.

        Complete rows skip the search for modes if there is an encoder, or if they skipped it in a streamed fit.
        """
        problems = self._with_priors(rows)
        is_incomplete = rows.is_incomplete
        searches_every_row = not self.streamed and self.encoder is None
        is_searched = np.ones_like(is_incomplete) if searches_every_row else is_incomplete
        start = np.zeros(problems.prior_mean.shape)
        var_over_modes = np.zeros(problems.prior_mean.shape)
        if is_searched.any():
            placed = self.place(rows.take(is_searched))
            start[is_searched] = placed.latent
            var_over_modes[is_searched] = placed.latent_var

        if self.encoder is not None:
            mean = self.embed_batch_mean(rows)
            var = self._placer.solver.variances(problems, mean)
        else:
            if not is_searched.all():
                start[~is_searched] = self._placer.few_anchors.nearest(problems.take(~is_searched))
            mean, var = self._maximise(problems, start, is_incomplete)
        # One diagonal normal is too sure of a row whose missing values leave it several places to be.
        return mean, np.where(is_incomplete[:, None], np.maximum(var, var_over_modes), var)

    def embed_batch_mean(self, rows: Batch) -> np.ndarray:
        if self.encoder is None:
            return super().embed_batch_mean(rows)
        refuse_prior(rows.prior_mean)
        is_empty = np.isnan(rows.values).all(1)
        return np.where(is_empty[:, None], self.prior_mean, self.encoder.encode(rows.values))

    def embed_roughly(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Use Laplace's method, from the one training row that is nearest."""
        problems = self._with_priors(rows)
        mode = self._placer.solver.mode(problems, self._placer.anchors.nearest(problems))
        return mode.latent, mode.latent_var

    def draw(self, n: int, rng: np.random.RandomState) -> np.ndarray:
        return draw(self.density, n, rng)

    def with_density_of(self, mean: np.ndarray, var: np.ndarray) -> Self:
        f = self.posterior.f
        return replace(self, density=fit_density(f.kernel, np.asarray(f.lengthscales), mean, var, 0))

    def _maximise(self, problems: Row, start: np.ndarray, is_incomplete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance that maximise each row's term of the objective, from these starts."""
        solver = self._placer.solver
        if self.bayesian:
            return solver.normals(problems, start)
        # An incomplete row stays at its mode, since it may need the map's density to be pinned down.
        stays = is_incomplete[:, None]
        mean = np.where(stays, start, solver.points(problems, start))
        return mean, np.where(stays, 0, solver.variances(problems, mean))

    @cached_property
    def _placer(self) -> Placer:
        return Placer(self.posterior, self.density, exact=self.exact)

    def _with_priors(self, rows: Batch) -> Row:
        """Return the rows as the solver takes them: each with the user's prior where it has one, or else the map's."""
        usual_prior = Independent.repeated(self.prior_mean, self.prior_var, len(rows.values))
        prior = usual_prior.anchored_at(rows.prior_mean, rows.prior_var)
        mean = np.where(prior.anchored, prior.mean - self.origin, prior.mean)
        return Row.of(rows.values, rows.offset, replace(prior, mean=mean))

    def _posterior_for_page(self) -> Posterior:
        """Leave out most eigenvectors of an exact model, whose basis is square in its rows.

        Each changes a variance by at most the share eigenvalue / (eigenvalue + noise), which for most is nothing.
        """
        if not self.exact:
            return self.posterior
        basis = self.posterior.basis
        shrinkage = self.posterior.shrinkage
        is_needed = (1 - self.posterior.f.noise[:, None] * shrinkage > _NEGLIGIBLE).any(0)
        return self.posterior._replace(basis=basis[..., is_needed], shrinkage=shrinkage[:, is_needed])
