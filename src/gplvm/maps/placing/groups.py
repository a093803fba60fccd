"""The posterior over the latent point that a group of new rows shares, and what it predicts at any input.

As for a single row (`placement.py`), each component of the latent density gets a Laplace approximation, and these are
mixed by their evidence. Every component is solved, since a subject's first few rows may say very little.

A new group differs from those of the fit in ways that no latent point expresses, and all its rows share that error. So
it also has a random intercept in each column, as in a linear mixed model (Laird and Ware, 1982).
"""

from math import ceil
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, softmax

from gplvm.core.arrays import Array
from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.groups import GroupMode, MappingVariance, SquaredError, group_mode, group_normal
from gplvm.core.posterior import Predictor
from gplvm.maps.mahalanobis import Extent
from gplvm.maps.placing.density import Density
from gplvm.maps.placing.group_sums import Block, GroupedRows, GroupSums, Intercepts
from gplvm.maps.placing.placement import Placement, predict
from gplvm.runtime.compiling import Effort, compiled
from gplvm.runtime.padding import in_batches

MOST_CELLS = 15  # of the latent density, each of which costs a search for every group
# Groups differ in how far they lie from the map, and the fit's estimate errs low. So the variance of the intercepts is
# one of these multiples of that estimate, with these prior probabilities.
_INTERCEPT_SCALES = (1, 4, 16)
_SCALE_WEIGHTS = np.array([0.8, 0.17, 0.03])
_MOST_ANCHORS = 1000  # with which each group is compared
_BATCH = 4  # groups in one call of a program, all of which wait for the slowest
_MOST_STEPS = 50
_MODE_TOLERANCE = 1e-3  # nats, or a twentieth of an error bar
_NORMAL_TOLERANCE = 1e-5  # likewise; a training group should land on its embedding


class _Mixture(NamedTuple):
    """Each group's posterior, with a mode for each of the density's C components."""

    modes: GroupMode
    probabilities: np.ndarray  # (G, C)
    intercepts: Intercepts
    log_density: np.ndarray  # (G,), of the group's measured entries

    @property
    def best(self) -> np.ndarray:
        """(G, Q): the most probable mode."""
        return np.asarray(self.modes.latent)[np.arange(len(self.probabilities)), self.probabilities.argmax(1)]


class GroupPlacer:
    """Places groups under a posterior and a latent density, and predicts their rows.

    In the methods, `intercept_var` is the prior variance of a group's intercept in each column.
    """

    def __init__(self, posterior: ConditionalPosterior, density: Density) -> None:
        self._posterior = posterior
        self._f = posterior.latent.f
        self._sums = GroupSums(posterior)
        self._density = density
        self._precisions = np.linalg.inv(density.covariances)
        self._log_weights = np.log(density.weights) + np.linalg.slogdet(self._precisions).logabsdet / 2
        stride = ceil(len(density.anchors) / _MOST_ANCHORS)
        self._anchors = density.anchors[::stride]
        self._is_in_cell = density.cell_of_anchor[::stride] == np.arange(len(density.weights) - 1)[:, None]

    def place(self, rows: GroupedRows, intercept_var: np.ndarray) -> Placement:
        """Give each row its group's latent point, its predicted entries, and its share of the group's log density."""
        blocks = list(self._sums.blocks(rows))
        placed = [self._place_at_every_scale(block, intercept_var) for block in blocks]
        order = np.argsort(np.concatenate([block.positions for block in blocks]))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[order], *placed)

    def log_density(self, rows: GroupedRows, intercept_var: np.ndarray) -> float:
        """Of all the rows together, with intercepts of just this variance."""
        return sum(self._solve(block, intercept_var).log_density.sum() for block in self._sums.blocks(rows))

    def normals(
        self, rows: GroupedRows, prior: Extent, starts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the mean and variance of the q(h) that maximises its group's term of the bound, as in a fit.

        Without `starts`, each group starts at the anchor that fits it best.
        """
        mean = np.empty((len(rows.values), len(prior.mean)))
        var = np.empty_like(mean)
        for block in self._sums.blocks(rows):
            mean[block.positions], var[block.positions] = self._normals(block, prior, starts)
        return mean, var

    def _normals(self, block: Block, prior: Extent, starts: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        precision = ~np.isnan(block.values) / self._f.noise
        error = self._sums.squared_error(block, precision)
        variance = self._sums.mapping_variance(block, precision)
        if starts is None:
            group_starts = self._anchors[self._sums.misfit(error, self._anchors).argmin(1)]
        else:
            group_starts = starts[block.positions[np.searchsorted(block.groups, np.arange(block.n_groups))]]

        def solve(*batch: Array) -> tuple[Array, Array]:
            return _normals(self._f, tuple(prior), *batch, effort=Effort.SOME)

        mean, var = in_batches(solve, _BATCH, error, variance, group_starts)
        is_empty = np.asarray(variance.prior)[:, None] == 0
        # An angle is given within half a turn of its prior mean.
        mean = np.where(is_empty, 0, self._f.kernel.difference(mean, prior.mean)) + prior.mean
        return mean[block.groups], np.where(is_empty, prior.var, var)[block.groups]

    def _place_at_every_scale(self, block: Block, intercept_var: np.ndarray) -> Placement:
        """Mix the placements under larger and larger intercepts, by each group's evidence for them."""
        if not intercept_var.any():
            return self._place(block, intercept_var)
        placements = [self._place(block, scale * intercept_var) for scale in _INTERCEPT_SCALES]
        placed = jax.tree.map(lambda *parts: np.array(parts), *placements)
        by_group = np.array([np.bincount(block.groups, of_rows) for of_rows in placed.log_density])
        log_joint = np.log(_SCALE_WEIGHTS)[:, None] + by_group
        probabilities = softmax(log_joint, 0)[:, block.groups, None]

        best = placed.latent[log_joint.argmax(0)[block.groups], np.arange(len(block.groups))]
        from_best = self._f.kernel.difference(placed.latent, best)
        filled = (probabilities * placed.filled).sum(0)
        return Placement(
            latent=best,
            latent_var=(probabilities * (placed.latent_var + from_best**2)).sum(0),
            filled=filled,
            filled_var=(probabilities * (placed.filled_var + (placed.filled - filled) ** 2)).sum(0),
            log_density=block.shared_out(logsumexp(log_joint, 0)),
        )

    def _place(self, block: Block, intercept_var: np.ndarray) -> Placement:
        mixture = self._solve(block, intercept_var)
        from_best = self._f.kernel.difference(mixture.modes.latent, mixture.best[:, None])
        latent_var = (mixture.probabilities[..., None] * (mixture.modes.latent_var + from_best**2)).sum(1)
        filled, filled_var = self._predict(block, mixture)
        log_density = block.shared_out(mixture.log_density)
        return Placement(mixture.best[block.groups], latent_var[block.groups], filled, filled_var, log_density)

    def _solve(self, block: Block, intercept_var: np.ndarray) -> _Mixture:
        """The variance of the mapping adds to the noise. It depends on the place, so the groups are solved twice."""
        noise = np.asarray(self._f.noise)
        rough = self._mixture(block, noise, intercept_var, starts=None)
        _, mapping_var = predict(self._posterior.joint, np.hstack([block.inputs, rough.best[block.groups]]))
        return self._mixture(block, noise + mapping_var, intercept_var, np.asarray(rough.modes.latent))

    def _mixture(self, block: Block, var: np.ndarray, intercept_var: np.ndarray, starts: np.ndarray | None) -> _Mixture:
        """The posterior if the entries have independent errors of variance `var`, beside their intercepts."""
        observed = ~np.isnan(block.values)
        intercepts = self._sums.intercepts(block, observed / var, intercept_var)
        error = self._sums.less_intercepts(self._sums.squared_error(block, observed / var), intercepts)

        def solve(*batch: Array) -> GroupMode:
            return _modes(self._f, self._density.means, self._precisions, *batch, effort=Effort.SOME)

        modes = in_batches(solve, _BATCH, error, self._best_anchors(error) if starts is None else starts)
        log_evidence = self._log_weights + modes.log_evidence
        log_determinant = np.bincount(block.groups, (observed * np.log(2 * np.pi * var)).sum(1))
        log_density = logsumexp(log_evidence, 1) - (log_determinant + intercepts.log_determinant) / 2
        return _Mixture(modes, softmax(log_evidence, 1), intercepts, log_density)

    def _best_anchors(self, error: SquaredError) -> np.ndarray:
        """(G, C, Q): the anchor in each cell that fits each group best, and for the broad normal the best of all."""
        misfit = self._sums.misfit(error, self._anchors)
        best_in_cells = [np.where(is_in_cell, misfit, np.inf).argmin(1) for is_in_cell in self._is_in_cell]
        return self._anchors[np.column_stack([*best_in_cells, misfit.argmin(1)])]

    def _predict(self, block: Block, mixture: _Mixture) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every entry. The mapping's mean and the intercept's are both linear in k(h)."""
        f = self._f
        groups = block.groups
        intercepts = mixture.intercepts
        features, covariance = _feature_moments(mixture)
        intercept_slopes = -intercepts.variance[..., None] * intercepts.slopes
        intercept_mean = intercepts.variance * intercepts.target + np.einsum("gdm,gm->gd", intercept_slopes, features)
        mean = (block.factors * features[groups]) @ f.weights + intercept_mean[groups]

        with_intercept = intercept_slopes @ covariance  # (G, D, M), the covariance of k(h) with the intercept's mean
        by_column = zip(with_intercept.transpose(1, 0, 2), f.weights.T, strict=True)
        cross_terms = np.column_stack([(block.factors * cross[groups]) @ weights for cross, weights in by_column])
        of_intercept = (with_intercept * intercept_slopes).sum(2)
        from_latent = self._sums.variance_of_mean(block, covariance) + 2 * cross_terms + of_intercept[groups]
        from_mapping = self._mapping_variance(block, mixture)
        return np.asarray(mean), f.noise + intercepts.variance[groups] + from_latent.clip(0) + from_mapping.clip(0)

    def _mapping_variance(self, block: Block, mixture: _Mixture) -> np.ndarray:
        """(N, D): the variance of f at each row's inputs, on average over its group's modes."""
        f = self._f
        points = mixture.modes.latent.reshape(-1, len(f.lengthscales))
        prior_var = f.signal * f.kernel.variance(f.lengthscales, points).reshape(mixture.probabilities.shape)
        weighted = np.sqrt(mixture.probabilities)[..., None] * mixture.modes.features
        reduction = self._sums.variance_reduction(block, weighted.mT @ weighted)
        return (mixture.probabilities * prior_var).sum(1)[block.groups, None] - reduction


def _feature_moments(mixture: _Mixture) -> tuple[np.ndarray, np.ndarray]:
    """The (G, M) mean and (G, M, M) covariance of each group's k(h), which is linearised at each mode."""
    modes = mixture.modes
    mean = np.einsum("gc,gcm->gm", mixture.probabilities, modes.features)
    roots = np.sqrt(mixture.probabilities)[..., None]
    between_modes = roots * (modes.features - mean[:, None])
    within_modes = (roots[..., None] * modes.feature_root).reshape(len(mean), -1, mean.shape[1])
    return mean, between_modes.mT @ between_modes + within_modes.mT @ within_modes


@compiled
def _modes(f: Predictor, centres: Array, precisions: Array, errors: SquaredError, starts: Array) -> GroupMode:
    def solve(error: SquaredError, start: Array, centre: Array, precision: Array) -> GroupMode:
        return group_mode(f, error, start, centre, precision, _MOST_STEPS, _MODE_TOLERANCE)

    over_components = jax.vmap(solve, in_axes=(None, 0, 0, 0))
    return jax.vmap(over_components, in_axes=(0, 0, None, None))(errors, starts, centres, precisions)


@compiled
def _normals(
    f: Predictor, prior: tuple[Array, Array], errors: SquaredError, variances: MappingVariance, starts: Array
) -> tuple[Array, Array]:
    def solve(error: SquaredError, variance: MappingVariance, start: Array) -> tuple[Array, Array]:
        return group_normal(f, error, variance, start, prior, _MOST_STEPS, _NORMAL_TOLERANCE)

    return jax.vmap(solve)(errors, variances, starts)
