"""The posterior over the latent point that a group of new rows shares, and what it predicts at any input.

As for a single row (`placement.py`), each component of the latent density gets a Laplace approximation, and these are
mixed by their evidence. Every component is solved, since a subject's first few rows may say very little. The rows enter
only through the sums of `core/groups.py`.
"""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import NamedTuple

import jax
import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from gplvm.core.arrays import Array
from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.groups import GroupMode, MappingVariance, SquaredError, group_mode, group_normal
from gplvm.core.posterior import Predictor
from gplvm.maps.placing.density import Density
from gplvm.maps.placing.placement import Placement, predict
from gplvm.runtime.compiling import Effort, compiled
from gplvm.runtime.padding import in_batches

MOST_CELLS = 15  # of the latent density, each of which costs a search for every group
_MOST_ANCHORS = 1000  # with which each group is compared
_MOST_AT_ONCE = 2_000_000  # numbers in the largest temporary array
_BATCH = 4  # groups in one call of a program, all of which wait for the slowest
_MOST_STEPS = 50
_MODE_TOLERANCE = 1e-3  # nats, or a twentieth of an error bar
_NORMAL_TOLERANCE = 1e-5  # likewise; a training group should land on its embedding


class GroupedRows(NamedTuple):
    """Rows in the engine's units."""

    values: np.ndarray  # (N, D), NaN where missing
    inputs: np.ndarray  # (N, P)
    groups: np.ndarray  # (N,), any whole numbers


class _Block(NamedTuple):
    """The rows of a few groups."""

    index: np.ndarray  # (N,), their positions among all the rows
    values: np.ndarray  # (N, D)
    inputs: np.ndarray  # (N, P)
    factors: np.ndarray  # (N, M), the inputs' kernel at the inducing points
    groups: np.ndarray  # (N,), ascending from zero

    @property
    def n_groups(self) -> int:
        return int(self.groups[-1]) + 1


class _Mixture(NamedTuple):
    """Each group's posterior, with a mode for each of the density's C components."""

    modes: GroupMode
    probabilities: np.ndarray  # (G, C)
    log_evidence: np.ndarray  # (G,), without the noise's normalising constant

    @property
    def best(self) -> np.ndarray:
        """(G, Q): the most probable mode."""
        return np.asarray(self.modes.latent)[np.arange(len(self.probabilities)), self.probabilities.argmax(1)]


class GroupSolver:
    """Sums groups' rows under one posterior, and finds the q(h) that a fit would give each."""

    def __init__(self, posterior: ConditionalPosterior, prior_mean: np.ndarray, prior_var: np.ndarray) -> None:
        self.posterior = posterior
        self.prior_mean = prior_mean
        self.prior_var = prior_var
        self._f = posterior.latent.f
        self._first, self._second = np.triu_indices(len(self._f.centres))
        self._multiplicity = np.where(self._first == self._second, 1, 2)  # of each pair, in a symmetric matrix

    def normals(self, rows: GroupedRows, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the mean and variance that maximise its group's term of the bound, from the group's start."""
        mean = np.empty(starts.shape)
        var = np.empty(starts.shape)
        for block in self._blocks(rows):
            first_rows = np.searchsorted(block.groups, np.arange(block.n_groups))
            error = self._squared_error(block, 1 / self._f.noise)
            mean[block.index], var[block.index] = self._normals(block, error, starts[block.index[first_rows]])
        return mean, var

    def normals_from_nearest(self, rows: GroupedRows, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `normals`, with each group starting at whichever of these points fits it best."""
        anchors = points[:: ceil(len(points) / _MOST_ANCHORS)]
        features = np.asarray(self._f.features(anchors))
        pairs = self._multiplicity * self._pairs(features)
        mean = np.empty((len(rows.values), points.shape[1]))
        var = np.empty_like(mean)
        for block in self._blocks(rows):
            error = self._squared_error(block, 1 / self._f.noise)
            misfit = error.gram @ pairs.T - 2 * error.linear @ features.T
            mean[block.index], var[block.index] = self._normals(block, error, anchors[misfit.argmin(1)])
        return mean, var

    def _normals(self, block: _Block, error: SquaredError, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = ~np.isnan(block.values) / self._f.noise
        variance = MappingVariance(
            prior=self._f.signal * np.bincount(block.groups, precision.sum(1)),
            reduction=self._summed_pairs(block, precision, self._variance_reductions),
        )

        def solve(*batch: Array) -> tuple[Array, Array]:
            return _normals(self._f, (self.prior_mean, self.prior_var), *batch, effort=Effort.SOME)

        mean, var = in_batches(solve, _BATCH, error, variance, starts)
        is_empty = np.asarray(variance.prior)[:, None] == 0
        mean = np.where(is_empty, 0, self._f.kernel.difference(mean, self.prior_mean)) + self.prior_mean
        return mean[block.groups], np.where(is_empty, self.prior_var, var)[block.groups]

    def _blocks(self, rows: GroupedRows) -> Iterator[_Block]:
        """All the rows, in blocks of whole groups."""
        groups = np.unique_inverse(rows.groups).inverse_indices
        order = np.argsort(groups, kind="stable")
        groups_per_block = max(_MOST_AT_ONCE // (4 * len(self._first)), _BATCH)
        first_groups = np.arange(groups_per_block, groups.max() + 1, groups_per_block)
        for index in np.split(order, np.searchsorted(groups[order], first_groups)):
            inputs = rows.inputs[index]
            factors = self.posterior.input_factors(inputs)
            yield _Block(index, rows.values[index], inputs, factors, groups[index] - groups[index[0]])

    def _squared_error(self, block: _Block, precision: np.ndarray) -> SquaredError:
        """Each group's squared error, if its measured entries have these precisions."""
        precision = ~np.isnan(block.values) * precision
        values = np.nan_to_num(block.values)
        membership = _membership(block.groups, block.n_groups)
        return SquaredError(
            constant=membership @ (precision * values**2).sum(1),
            linear=membership @ (block.factors * ((precision * values) @ self._f.weights.T)),
            gram=self._summed_pairs(block, precision, self._weight_pairs),
        )

    def _summed_pairs(self, block: _Block, precision: np.ndarray, by_column: np.ndarray) -> np.ndarray:
        """Sum each column's matrix over a group's entries, times their precisions and their inputs' factors."""
        total = np.zeros((block.n_groups, len(self._first)))
        for rows in self._runs(block):
            terms = self._pairs(block.factors[rows]) * (precision[rows] @ by_column)
            total += _membership(block.groups[rows], block.n_groups) @ terms
        return total

    def _runs(self, block: _Block) -> Iterator[slice]:
        """Runs of rows that are short enough to hold a number for each pair of inducing points."""
        length = max(_MOST_AT_ONCE // len(self._first), 1)
        return (slice(first, first + length) for first in range(0, len(block.index), length))

    def _pairs(self, vectors: np.ndarray) -> np.ndarray:
        """The upper triangle of each row's outer product with itself."""
        return vectors.take(self._first, 1) * vectors.take(self._second, 1)

    @cached_property
    def _weight_pairs(self) -> np.ndarray:
        """(D, pairs): w w' for each column's weights w."""
        return self._pairs(np.asarray(self._f.weights).T)

    @cached_property
    def _variance_reductions(self) -> np.ndarray:
        """(D, pairs): for each column, the matrix B such that its variance is the prior's minus k' B k."""
        latent = self.posterior.latent
        reductions = np.empty((len(latent.group), len(self._first)))
        for column, (group, shrinkage) in enumerate(zip(latent.group, latent.shrinkage, strict=True)):
            basis = np.asarray(latent.basis[group])
            reductions[column] = ((basis * shrinkage) @ basis.T)[self._first, self._second]
        return reductions


class GroupPlacer(GroupSolver):
    """Also places groups under a latent density, and predicts their rows."""

    def __init__(
        self, posterior: ConditionalPosterior, prior_mean: np.ndarray, prior_var: np.ndarray, density: Density
    ) -> None:
        super().__init__(posterior, prior_mean, prior_var)
        self._density = density
        self._precisions = np.linalg.inv(density.covariances)
        self._log_weights = np.log(density.weights) + np.linalg.slogdet(self._precisions).logabsdet / 2
        stride = ceil(len(density.anchors) / _MOST_ANCHORS)
        self._anchors = density.anchors[::stride]
        self._is_in_cell = density.cell_of_anchor[::stride] == np.arange(len(density.weights) - 1)[:, None]
        self._anchor_features = np.asarray(self._f.features(self._anchors))
        self._anchor_pairs = self._multiplicity * self._pairs(self._anchor_features)

    def place(self, rows: GroupedRows) -> Placement:
        """Give each row its group's latent point, its predicted entries, and its share of the group's log density."""
        blocks = list(self._blocks(rows))
        order = np.argsort(np.concatenate([block.index for block in blocks]))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[order], *map(self._place, blocks))

    def _place(self, block: _Block) -> Placement:
        """The variance of the mapping adds to the noise. It depends on the place, so the groups are solved twice."""
        error = self._squared_error(block, 1 / self._f.noise)
        rough = self._mixture(error, self._starts(error))
        _, mapping_var = predict(self.posterior.joint, np.hstack([block.inputs, rough.best[block.groups]]))
        var = self._f.noise + mapping_var
        mixture = self._mixture(self._squared_error(block, 1 / var), np.asarray(rough.modes.latent))

        from_best = self._f.kernel.difference(mixture.modes.latent, mixture.best[:, None])
        latent_var = (mixture.probabilities[..., None] * (mixture.modes.latent_var + from_best**2)).sum(1)
        filled, filled_var = self._predict(block, mixture)
        observed = ~np.isnan(block.values)
        n_entries = observed.sum(1)
        shares = n_entries / np.maximum(np.bincount(block.groups, n_entries), 1)[block.groups]
        log_density = shares * mixture.log_evidence[block.groups] - (observed * np.log(2 * np.pi * var)).sum(1) / 2
        return Placement(mixture.best[block.groups], latent_var[block.groups], filled, filled_var, log_density)

    def _starts(self, error: SquaredError) -> np.ndarray:
        """(G, C, Q): the anchor in each cell that fits each group best, and for the broad normal the best of all."""
        misfit = error.gram @ self._anchor_pairs.T - 2 * error.linear @ self._anchor_features.T
        best_in_cells = [np.where(is_in_cell, misfit, np.inf).argmin(1) for is_in_cell in self._is_in_cell]
        return self._anchors[np.column_stack([*best_in_cells, misfit.argmin(1)])]

    def _mixture(self, error: SquaredError, starts: np.ndarray) -> _Mixture:
        def solve(*batch: Array) -> GroupMode:
            return _modes(self._f, self._density.means, self._precisions, *batch, effort=Effort.SOME)

        modes = in_batches(solve, _BATCH, error, starts)
        log_evidence = self._log_weights + modes.log_evidence
        return _Mixture(modes, softmax(log_evidence, 1), logsumexp(log_evidence, 1))

    def _predict(self, block: _Block, mixture: _Mixture) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every entry, from the first two moments of each group's k(h)."""
        f = self._f
        modes = mixture.modes
        n_groups, n_components, n_dims = modes.latent.shape
        roots = np.sqrt(mixture.probabilities)[..., None]
        mean_features = np.einsum("gc,gcm->gm", mixture.probabilities, modes.features)
        between_modes = roots * (modes.features - mean_features[:, None])
        within_modes = (roots[..., None] * modes.feature_root).reshape(n_groups, n_components * n_dims, -1)
        covariance = self._packed_grams(np.concatenate([between_modes, within_modes], axis=1))
        second_moment_of_modes = self._packed_grams(roots * modes.features)
        variance_of_modes = f.kernel.variance(f.lengthscales, modes.latent.reshape(-1, n_dims)).reshape(n_groups, -1)
        prior_var = f.signal * (mixture.probabilities * variance_of_modes).sum(1, keepdims=True)

        mean = (block.factors * mean_features[block.groups]) @ f.weights
        var = np.empty(mean.shape)
        for rows in self._runs(block):
            groups = block.groups[rows]
            pairs = self._pairs(block.factors[rows])
            from_latent = (pairs * covariance[groups]) @ self._weight_pairs.T
            from_mapping = prior_var[groups] - (pairs * second_moment_of_modes[groups]) @ self._variance_reductions.T
            var[rows] = f.noise + from_latent.clip(0) + from_mapping.clip(0)
        return np.asarray(mean), var

    def _packed_grams(self, stacks: np.ndarray) -> np.ndarray:
        """For each matrix A, the weights on the pairs that give an inner product with A'A."""
        return self._multiplicity * (stacks.mT @ stacks)[:, self._first, self._second]


def _membership(groups: np.ndarray, n_groups: int) -> csr_array:
    """The (G, N) matrix that sums rows within their groups."""
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=(n_groups, len(groups)))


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
