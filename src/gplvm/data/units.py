"""From the user's rows, with their covariates, size factors and priors, to the engine's, and back.

The engine is the numerical core, which fits and predicts. It sees the columns that vary, centred and scaled, less the
covariates' effects. Counts reach it unchanged, with their sizes and covariates as an offset to the mapping.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from gplvm.core.arrays import Array
from gplvm.data import checks
from gplvm.data.counts import Counts, size_factors
from gplvm.data.covariates import Covariates
from gplvm.data.scaling import Columns
from gplvm.data.source import Source


class PerRow(NamedTuple):
    """The arguments that have a value for each row, as the user gave them."""

    prior_mean: ArrayLike | None = None
    prior_std: ArrayLike | None = None
    covariates: Any = None
    size_factors: ArrayLike | None = None
    inputs: Any = None
    groups: Any = None


class Batch(NamedTuple):
    """Some of the user's rows, beside the same rows as the engine takes them."""

    given: np.ndarray  # (N, all columns)
    shift: np.ndarray  # the same shape: what the covariates add to them
    values: np.ndarray  # (N, D), the varying columns in engine units
    offset: np.ndarray | None  # (N, D), for counts: the log of their mean where the mapping is zero
    prior_mean: np.ndarray  # (N, K), on the first K dimensions
    prior_var: np.ndarray  # (N, K)
    inputs: np.ndarray | None = None  # (N, P), for a model with observed inputs or groups: their coordinates
    groups: np.ndarray | None = None  # (N,), and the number of each row's group

    @classmethod
    def plain(cls, values: np.ndarray) -> "Batch":
        """Engine values with nothing else known of them."""
        no_prior = np.zeros((len(values), 0))
        return cls(values, np.zeros_like(values), values, None, no_prior, no_prior)

    @classmethod
    def join(cls, batches: Iterable["Batch"]) -> "Batch":
        """The rows of all these batches, in order."""
        return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)

    @property
    def is_incomplete(self) -> np.ndarray:
        """Whether each row has a missing value."""
        return np.isnan(self.values).any(1)

    @property
    def adjusted(self) -> np.ndarray:
        """The values without the effects of covariates and size factors. Counts are then on a log scale."""
        if self.offset is None:
            return self.given - self.shift
        return np.log1p(self.values * np.exp(-self.offset))

    def take(self, index: np.ndarray) -> "Batch":
        """Some of the rows."""
        return jax.tree.map(lambda part: part[index], self)


class Units(NamedTuple):
    """The preprocessing that a fit has learnt: column scaling, covariate effects and, for counts, size factors."""

    columns: Columns
    covariates: Covariates
    counts: Counts | None

    def batches(self, source: Source, per_row: PerRow) -> Iterator[Batch]:
        """The whole table, a block at a time. The per-row arguments are checked before any block is read."""
        design = self.covariates.design(per_row.covariates, len(source))
        mean, var = checks.row_prior(per_row.prior_mean, per_row.prior_std, len(source))
        factors = size_factors(per_row.size_factors, len(source), counts=bool(self.counts))
        needs_factors = self.counts is not None and self.counts.given and not self.counts.equal
        if needs_factors and per_row.size_factors is None:
            checks.warn(
                "The model was fitted with size factors, but these rows have none, so their totals stand in. "
                "Give size_factors (--size-factors on the command line) to treat them alike."
            )
        return (
            self._batch(source.read(block), design[block], factors[block], mean[block], var[block])
            for block in source.blocks()
        )

    def whole(self, source: Source, covariates: Any) -> Batch:
        """The whole table as one batch, without priors or size factors."""
        design = self.covariates.design(covariates, len(source))
        no_prior = np.zeros((len(source), 0))
        return self._batch(source.whole(), design, np.ones(len(source)), no_prior, no_prior)

    def as_normal(self, given: np.ndarray, design: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Engine values for a model with normal noise, which takes counts by their logs."""
        if self.counts:
            given = self.counts.log_normalise(given, factors)
        return self.columns.to_engine(given - design @ self.covariates.effects)

    def fill_missing(self, source: Source, blocks: Iterable[tuple[Batch, np.ndarray, np.ndarray]]) -> tuple[Any, Any]:
        """The caller's table with its missing values filled, and a table of their standard deviations.

        `blocks` has, in order, every row that has a missing value, with the engine's means and variances for it.
        """
        fills = [np.zeros(0)]
        stds = [np.zeros(0)]
        for rows, mean, var in blocks:
            missing = np.isnan(rows.given)
            fills.append((self.columns.mean_to_user(mean) + rows.shift)[missing])
            stds.append(self.columns.std_to_user(var)[missing])
        return source.fill_missing(np.concatenate(fills), np.concatenate(stds))

    def with_effects(self, effects: Array) -> "Units":
        """With these effects of the covariates on the varying columns, in the data's units."""
        all_effects = self.covariates.effects.copy()
        all_effects[:, self.columns.varying] = effects
        return self._replace(covariates=self.covariates._replace(effects=all_effects))

    def of_counts(self, effects: Array) -> "Units":
        """The units of a count likelihood, which neither centre nor scale. The `effects` are on log rates."""
        assert self.counts
        varying = self.columns.varying
        mean = np.where(varying, 0.0, self.counts.rates)  # a constant column is always at its rate
        columns = Columns(mean, np.ones(len(mean)), varying, unit=1.0)
        covariates = self.covariates._replace(effects=np.zeros_like(self.covariates.effects))
        return Units(columns, covariates, self.counts).with_effects(effects)

    def _batch(
        self, given: np.ndarray, design: np.ndarray, factors: np.ndarray, prior_mean: np.ndarray, prior_var: np.ndarray
    ) -> Batch:
        shift = design @ self.covariates.effects
        if not self.counts:
            return Batch(given, shift, self.columns.to_engine(given - shift), None, prior_mean, prior_var)
        varying = self.columns.varying
        offset = self.counts.offsets(given, factors, varying) + shift[:, varying]
        return Batch(given, np.zeros_like(shift), given[:, varying], offset, prior_mean, prior_var)
