"""Summing the rows of groups under one posterior, into the quadratic forms of `core/groups.py`.

A symmetric matrix over the M inducing points is held as its upper triangle, whose entries are called pairs.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.groups import MappingVariance, SquaredError

_MOST_AT_ONCE = 2_000_000  # numbers in the largest temporary array
_LEAST_GROUPS = 4  # in a block


class GroupedRows(NamedTuple):
    """Rows in the engine's units."""

    values: np.ndarray  # (N, D), NaN where missing
    inputs: np.ndarray  # (N, P)
    groups: np.ndarray  # (N,), any whole numbers

    def take(self, index: np.ndarray) -> "GroupedRows":
        return GroupedRows(*(part[index] for part in self))


class Block(NamedTuple):
    """The rows of a few groups."""

    positions: np.ndarray  # (N,), among all the rows
    values: np.ndarray  # (N, D)
    inputs: np.ndarray  # (N, P)
    factors: np.ndarray  # (N, M), the inputs' kernel at the inducing points
    groups: np.ndarray  # (N,), ascending from zero

    @property
    def n_groups(self) -> int:
        return int(self.groups[-1]) + 1

    def shared_out(self, totals: np.ndarray) -> np.ndarray:
        """Divide a number for each group among its rows, in proportion to their measured entries."""
        n_entries = (~np.isnan(self.values)).sum(1)
        return n_entries * (totals / np.maximum(np.bincount(self.groups, n_entries), 1))[self.groups]

    def membership(self, rows: slice = slice(None)) -> csr_array:
        """The sparse matrix that sums these rows within their groups."""
        groups = self.groups[rows]
        return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=(self.n_groups, len(groups)))


class Intercepts(NamedTuple):
    """The posterior of each group's random intercept in each column, given its latent point h.

    Its mean is variance * (target - slopes @ k(h)), and the bracket is the sum of the residuals times their precisions.
    """

    variance: np.ndarray  # (G, D)
    target: np.ndarray  # (G, D)
    slopes: np.ndarray  # (G, D, M)
    log_determinant: np.ndarray  # (G,), what the intercepts add to that of the group's covariance


class GroupSums:
    """In the methods, `precision` is that of each entry, and is zero for one that is missing."""

    def __init__(self, posterior: ConditionalPosterior) -> None:
        self._posterior = posterior
        self._f = posterior.latent.f
        self._weights = np.asarray(self._f.weights)
        self._first, self._second = np.triu_indices(len(self._f.centres))
        self._multiplicity = np.where(self._first == self._second, 1, 2)  # of each pair, in its matrix

    def blocks(self, rows: GroupedRows) -> Iterator[Block]:
        """All the rows, in blocks of whole groups."""
        groups = np.unique_inverse(rows.groups).inverse_indices
        order = np.argsort(groups, kind="stable")
        groups_per_block = max(_MOST_AT_ONCE // (4 * len(self._first) + self._weights.size), _LEAST_GROUPS)
        first_groups = np.arange(groups_per_block, groups.max() + 1, groups_per_block)
        for index in np.split(order, np.searchsorted(groups[order], first_groups)):
            inputs = rows.inputs[index]
            factors = self._posterior.input_factors(inputs)
            yield Block(index, rows.values[index], inputs, factors, groups[index] - groups[index[0]])

    def squared_error(self, block: Block, precision: np.ndarray) -> SquaredError:
        values = np.nan_to_num(block.values)
        membership = block.membership()
        return SquaredError(
            constant=membership @ (precision * values**2).sum(1),
            linear=membership @ (block.factors * ((precision * values) @ self._weights.T)),
            gram=self._summed_pairs(block, precision, self._weight_pairs),
        )

    def mapping_variance(self, block: Block, precision: np.ndarray) -> MappingVariance:
        return MappingVariance(
            prior=self._f.signal * np.bincount(block.groups, precision.sum(1)),
            reduction=self._summed_pairs(block, precision, self._variance_reductions),
        )

    def intercepts(self, block: Block, precision: np.ndarray, prior_var: np.ndarray) -> Intercepts:
        """`prior_var` has the variance of an intercept in each column."""
        membership = block.membership()
        information = prior_var * (membership @ precision)
        summed_factors = np.stack([membership @ (column[:, None] * block.factors) for column in precision.T], axis=1)
        return Intercepts(
            variance=prior_var / (1 + information),
            target=membership @ (precision * np.nan_to_num(block.values)),
            slopes=summed_factors * self._weights.T,
            log_determinant=np.log1p(information).sum(1),
        )

    def less_intercepts(self, error: SquaredError, intercepts: Intercepts) -> SquaredError:
        """The squared error with the intercepts integrated out, by the Sherman-Morrison formula."""
        variance, target, slopes, _ = intercepts
        weighted = variance[..., None] * slopes
        return SquaredError(
            constant=error.constant - (variance * target**2).sum(1),
            linear=error.linear - np.einsum("gd,gdm->gm", target, weighted),
            gram=error.gram - (weighted.mT @ slopes)[:, self._first, self._second],
        )

    def misfit(self, error: SquaredError, points: np.ndarray) -> np.ndarray:
        """Each group's squared error at each of these latent points, apart from its constant."""
        features = np.asarray(self._f.features(points))
        return np.asarray(error.gram @ (self._multiplicity * self._pairs(features)).T - 2 * error.linear @ features.T)

    def variance_of_mean(self, block: Block, covariances: np.ndarray) -> np.ndarray:
        """(N, D): the variance of the mapping's mean at each row, if its group's k(h) has this (M, M) covariance."""
        return self._quadratic_forms(block, covariances, self._weight_pairs)

    def variance_reduction(self, block: Block, second_moments: np.ndarray) -> np.ndarray:
        """(N, D): how far the mapping's variance is below the prior's, if each group's k(h) has this second moment."""
        return self._quadratic_forms(block, second_moments, self._variance_reductions)

    def _summed_pairs(self, block: Block, precision: np.ndarray, by_column: np.ndarray) -> np.ndarray:
        """Sum each column's matrix over a group's entries, times their precisions and their inputs' factors."""
        total = np.zeros((block.n_groups, len(self._first)))
        for rows in self._runs(block):
            total += block.membership(rows) @ (self._pairs(block.factors[rows]) * (precision[rows] @ by_column))
        return total

    def _quadratic_forms(self, block: Block, by_group: np.ndarray, by_column: np.ndarray) -> np.ndarray:
        """For each entry, the inner product of its group's matrix and its column's, times its inputs' factors."""
        packed = self._multiplicity * by_group[:, self._first, self._second]
        forms = [
            (self._pairs(block.factors[rows]) * packed[block.groups[rows]]) @ by_column.T for rows in self._runs(block)
        ]
        return np.concatenate(forms)

    def _runs(self, block: Block) -> Iterator[slice]:
        """Runs of rows that are short enough to hold a number for each pair."""
        length = max(_MOST_AT_ONCE // len(self._first), 1)
        return (slice(first, first + length) for first in range(0, len(block.positions), length))

    def _pairs(self, vectors: np.ndarray) -> np.ndarray:
        """The upper triangle of each row's outer product with itself."""
        return vectors.take(self._first, 1) * vectors.take(self._second, 1)

    @cached_property
    def _weight_pairs(self) -> np.ndarray:
        """(D, pairs): w w' for each column's weights w."""
        return self._pairs(self._weights.T)

    @cached_property
    def _variance_reductions(self) -> np.ndarray:
        """(D, pairs): for each column, the matrix B such that its variance is the prior's minus k' B k."""
        latent = self._posterior.latent
        reductions = np.empty((len(latent.group), len(self._first)))
        for column, (group, shrinkage) in enumerate(zip(latent.group, latent.shrinkage, strict=True)):
            basis = np.asarray(latent.basis[group])
            reductions[column] = ((basis * shrinkage) @ basis.T)[self._first, self._second]
        return reductions
