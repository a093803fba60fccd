"""A mixture of Student-t distributions with equal weights and one scale matrix, conditioned on part of a row.

Let P be the inverse of the scale matrix, m a row's missing columns, and r the row minus a centre, with zeros in the
row where it is missing. Then for that centre, with n observed entries and v degrees of freedom:

    V = inverse(P[m, m])                        the scale matrix of the missing entries, before inflation
    mean = -V (P r)[m]                          their location
    q = r' P r - (P r)[m]' V (P r)[m]           the squared Mahalanobis distance of the observed entries
    inflation = (v + q) / (v + n)               which multiplies V; the degrees of freedom become v + n

Only P[m, m] is factorised, so the cost of that step follows the number of missing entries and not the table's width.

If there are several centres, each stands for one training row. `left_out` then has the centre that stands for each
row, or -1. That centre is given no weight, since a training row would otherwise be predicted from itself.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import gammaln

from gplvm.runtime.threads import in_parallel

# Chosen on the benchmarks: tails so heavy that an odd row does not stretch the scale matrix, yet too light to blur it.
DEGREES_OF_FREEDOM = 15.0
_BLOCK_ENTRIES = 400_000  # in the largest array of a block of rows
_MAX_BLOCK_ROWS = 256
_MAX_SERIAL_BLOCKS = 4  # more are shared among threads

R = TypeVar("R")


class StudentTMixture(NamedTuple):
    """The parameters, as they are saved. `MixtureConditioner` computes with them."""

    centres: np.ndarray  # (K, D)
    scale: np.ndarray  # (D, D)


class RowDiagnostics(NamedTuple):
    """How well each row fits a distribution."""

    log_density: np.ndarray  # of the observed entries
    peak: np.ndarray  # what that would be at a centre, if it were the only one


class ConditionedBlock(NamedTuple):
    """The distribution of the missing entries of B rows, each of which lacks up to G, under each of K centres."""

    rows: np.ndarray  # (B,), their indices among all the rows
    missing: np.ndarray  # (B, G), each row's missing columns. A row with fewer is padded with the number D.
    root: np.ndarray  # (B, G, G), the lower Cholesky factor of V
    whitened_means: np.ndarray  # (B, G, K): the locations are root @ whitened_means
    responsibilities: np.ndarray  # (B, K), the posterior probability of each centre
    inflation: np.ndarray  # (B, K)
    dof: np.ndarray  # (B,), the degrees of freedom
    log_density: np.ndarray  # (B,), as in `RowDiagnostics`
    peak: np.ndarray  # (B,), likewise

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The (B, G) means and variances, by the law of total variance over the centres."""
        means = self.root @ self.whitened_means
        weights = self.responsibilities[..., None]
        mean = (means @ weights)[..., 0]
        between = (np.square(means, out=means) @ weights)[..., 0] - mean**2
        inflation = np.einsum("bk,bk->b", self.responsibilities, self.inflation) * self.dof / (self.dof - 2)
        within = inflation[:, None] * (self.root**2).sum(2)
        return mean, between.clip(0) + within

    def pick_centres(self, uniforms: np.ndarray) -> np.ndarray:
        """A centre for each of the (B, n) numbers in [0, 1), by inverting each row's cumulative responsibilities."""
        cumulative = np.cumsum(self.responsibilities, 1)[:, :-1]
        return np.array([np.searchsorted(edges, row) for edges, row in zip(cumulative, uniforms, strict=True)])

    def scatter(self, table: np.ndarray, entries: np.ndarray) -> None:
        """Write (B, G) numbers into the missing entries of a table of all the rows."""
        is_real = self.missing < table.shape[1]
        rows = np.broadcast_to(self.rows[:, None], is_real.shape)
        table[rows[is_real], self.missing[is_real]] = entries[is_real]


class MixtureConditioner:
    """A mixture with its precision matrix worked out, ready to be conditioned on coded rows in which NaN is missing."""

    def __init__(self, mixture: StudentTMixture) -> None:
        precision = np.linalg.inv(mixture.scale)
        self._log_det = np.linalg.slogdet(mixture.scale).logabsdet
        # A last row and column of zeros serve the padding of `ConditionedBlock.missing`.
        self._padded_precision = np.pad((precision + precision.T) / 2, (0, 1))
        self._set_centres(mixture.centres)
        self._groups: np.ndarray | None = None

    def with_centres(self, centres: np.ndarray) -> "MixtureConditioner":
        """The same scale matrix around other centres."""
        other = copy(self)
        other._set_centres(centres)  # noqa: SLF001
        return other

    def with_groups(self, groups: np.ndarray) -> "MixtureConditioner":
        """The same mixture, in which a centre that is left out takes with it all that have its group's number."""
        other = copy(self)
        if len(groups) == len(self.centres) and np.ptp(groups) > 0:
            other._groups = groups  # noqa: SLF001
        return other

    def map_blocks(
        self, function: Callable[[ConditionedBlock], R], coded: np.ndarray, left_out: np.ndarray | None = None
    ) -> list[R]:
        """Condition on the rows a block at a time, and apply a function to each block, perhaps on several threads."""
        if left_out is None or len(self.centres) == 1:
            left_out = np.full(len(coded), -1)

        def apply(rows: np.ndarray) -> R:
            return function(self._condition(rows, coded[rows], left_out[rows]))

        blocks = list(self._blocks(np.isnan(coded).sum(1)))
        if len(blocks) > _MAX_SERIAL_BLOCKS:
            return in_parallel(apply, blocks)
        return [apply(rows) for rows in blocks]

    def moments(self, coded: np.ndarray, left_out: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every entry. An observed one keeps its value, with no variance."""
        mean = coded.copy()
        var = np.zeros_like(coded)
        incomplete = np.flatnonzero(np.isnan(coded).any(1))

        def store(block: ConditionedBlock) -> None:
            block = block._replace(rows=incomplete[block.rows])
            block_mean, block_var = block.moments()
            block.scatter(mean, block_mean)
            block.scatter(var, block_var)

        self.map_blocks(store, coded[incomplete], None if left_out is None else left_out[incomplete])
        return mean, var

    def log_densities(self, coded: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """The log density of each row's observed entries."""
        log_densities = np.empty(len(coded))

        def store(block: ConditionedBlock) -> None:
            log_densities[block.rows] = block.log_density

        self.map_blocks(store, coded, left_out)
        return log_densities

    def diagnostics(self, coded: np.ndarray, left_out: np.ndarray) -> RowDiagnostics:
        """Each row's log density, and its peak."""
        result = RowDiagnostics(np.empty(len(coded)), np.empty(len(coded)))

        def store(block: ConditionedBlock) -> None:
            result.log_density[block.rows] = block.log_density
            result.peak[block.rows] = block.peak

        self.map_blocks(store, coded, left_out)
        return result

    def residuals(self, filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one centre: each entry of complete rows minus what the others predict, and each column's precision."""
        precision = self._padded_precision[:-1, :-1]
        precisions = np.diag(precision)
        return (filled - self.centres) @ precision / precisions, precisions

    def standardised_residuals(self, coded: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """For one centre: those residuals in standard deviations, for rows that may have missing entries."""
        filled, _ = self.moments(coded, left_out)
        residuals, precisions = self.residuals(filled)
        return residuals * np.sqrt(precisions)

    def _set_centres(self, centres: np.ndarray) -> None:
        self.centres = centres
        self._precision_centres = self._padded_precision[:, :-1] @ centres.T  # (D + 1, K): P c
        self._centre_norms = np.einsum("kd,dk->k", centres, self._precision_centres[:-1])  # (K,): c' P c

    def _blocks(self, n_missing: np.ndarray) -> Iterator[np.ndarray]:
        """Indices of rows that lack about as many entries, so that there is little padding. The emptiest come first."""
        order = np.argsort(-n_missing, kind="stable")
        while len(order):
            width = n_missing[order[0]] + 1
            entries_per_row = width * max(len(self.centres), width)
            size = int(np.clip(_BLOCK_ENTRIES // entries_per_row, 1, _MAX_BLOCK_ROWS))
            yield order[:size]
            order = order[size:]

    def _condition(self, rows: np.ndarray, coded: np.ndarray, left_out: np.ndarray) -> ConditionedBlock:
        """The formulas of the module's docstring, for every pair of a row and a centre."""
        is_missing = np.isnan(coded)
        n_columns = coded.shape[1]
        n_missing = is_missing.sum(1)
        missing = np.sort(np.where(is_missing, np.arange(n_columns), n_columns), 1)[:, : n_missing.max()]
        root = self._conditional_root(missing)

        values = np.where(is_missing, 0, coded)
        precision_values = values @ self._padded_precision[:-1]
        whitened_means = self._precision_centres[missing]
        whitened_means -= np.take_along_axis(precision_values, missing, 1)[..., None]
        whitened_means = root.mT @ whitened_means
        value_norms = (precision_values[:, :-1] * values).sum(1)
        squared_distances = value_norms[:, None] + self._centre_norms - 2 * values @ self._precision_centres[:-1]
        squared_distances -= np.einsum("bgk,bgk->bk", whitened_means, whitened_means)

        n_observed = n_columns - n_missing
        dof = DEGREES_OF_FREEDOM + n_observed
        bases = DEGREES_OF_FREEDOM + squared_distances.clip(0)  # a centre's density goes as (v + q) ** (-dof / 2)
        log_weights = np.log(bases) * -dof[:, None] / 2
        has_centre = left_out >= 0
        log_weights[has_centre, left_out[has_centre]] = -np.inf
        n_centres = np.where(has_centre, len(self.centres) - 1, len(self.centres))
        if self._groups is not None:
            is_left_out = has_centre[:, None] & (self._groups[left_out, None] == self._groups)
            log_weights[is_left_out] = -np.inf
            n_centres = (~is_left_out).sum(1)
        largest = log_weights.max(1)
        weights = np.exp(log_weights - largest[:, None])
        total = weights.sum(1)

        log_det = self._log_det - 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(1)  # of the observed entries
        log_powers = DEGREES_OF_FREEDOM * np.log(DEGREES_OF_FREEDOM) - n_observed * np.log(np.pi)
        log_constant = gammaln(dof / 2) - gammaln(DEGREES_OF_FREEDOM / 2) + log_powers / 2
        return ConditionedBlock(
            rows=rows,
            missing=missing,
            root=root,
            whitened_means=whitened_means,
            responsibilities=weights / total[:, None],
            inflation=bases / dof[:, None],
            dof=dof,
            log_density=log_constant - log_det / 2 + largest + np.log(total / n_centres),
            peak=log_constant - (log_det + dof * np.log(DEGREES_OF_FREEDOM)) / 2,
        )

    def _conditional_root(self, missing: np.ndarray) -> np.ndarray:
        """The lower Cholesky factor of each row's V, with the identity in its padding."""
        blocks = self._padded_precision[missing[:, :, None], missing[:, None]]
        row, padding = np.nonzero(missing == self.centres.shape[1])
        blocks[row, padding, padding] = 1
        # Factorising in reverse order makes the root of the inverse lower triangular.
        reversed_root = np.linalg.cholesky(blocks[:, ::-1, ::-1])
        return np.tril(np.linalg.inv(reversed_root)[:, ::-1, ::-1].mT)
