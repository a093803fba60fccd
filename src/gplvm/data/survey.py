"""What a fit learns of its table before it optimises: the columns' units, the covariates, and a sample of rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.counts import Counts
from gplvm.data.covariates import Covariates, classes_of
from gplvm.data.scaling import Columns
from gplvm.data.source import Source
from gplvm.data.units import Units

_ROWS_PER_CLASS = 20  # of a covariate, which the sample must have to show that class's effect


class Survey(NamedTuple):
    """The statistics of a table's columns, from one pass over it."""

    counts: np.ndarray  # (D,), of observed entries
    mean: np.ndarray  # (D,)
    std: np.ndarray  # (D,)
    occupied: np.ndarray  # (N,), whether the row has any entry

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> "Survey":
        """Blocks are merged by the pairwise update of Chan et al. (1979), so that a large mean costs no digits."""
        counts = np.zeros(1)
        mean = np.zeros(1)
        squares = np.zeros(1)  # about the mean
        occupied = []
        for values in blocks:
            observed = ~np.isnan(values)
            block_counts = observed.sum(0)
            block_mean = np.nansum(values, 0) / np.maximum(block_counts, 1)
            block_squares = np.nansum((values - block_mean) ** 2, 0)
            block_share = block_counts / np.maximum(counts + block_counts, 1)
            squares = squares + block_squares + (block_mean - mean) ** 2 * counts * block_share
            mean = mean + (block_mean - mean) * block_share
            counts = counts + block_counts
            occupied.append(observed.any(1))
        return cls(counts, mean, np.sqrt(squares / np.maximum(counts, 1)), np.concatenate(occupied))

    def groups(self, columns: np.ndarray) -> np.ndarray:
        """Group the masked `columns` by missing values: the complete ones together, and each other one alone."""
        is_complete = self.counts[columns] == self.occupied.sum()
        keys = np.where(is_complete, -1, np.flatnonzero(columns))
        return np.unique_inverse(keys).inverse_indices


class TrainingData(NamedTuple):
    """The whole training table, with all that was given for each of its rows."""

    source: Source
    units: Units
    design: np.ndarray  # (N, R), the covariates' contrasts
    size_factors: np.ndarray  # (N,)
    survey: Survey
    sample: np.ndarray  # the rows of the first fit
    values: np.ndarray  # the sample in engine units, as a model with normal noise sees it

    @classmethod
    def of(
        cls,
        source: Source,
        covariates: Any,
        prior_mean: np.ndarray,
        factors: np.ndarray,
        sample: np.ndarray,
        *,
        standardize: bool,
    ) -> "TrainingData":
        """Estimate the covariates' effects on the sample, and then the columns' units on the residuals of all rows."""
        counts = Counts.of(source, factors) if source.counts else None

        def read(rows: slice | np.ndarray) -> np.ndarray:
            values = source.read(rows)
            return counts.log_normalise(values, factors[rows]) if counts else values

        sample_values = read(sample)
        regression = Covariates.of(covariates, sample_values, prior_mean, sample)
        design = regression.design(covariates, len(source))
        sample_residuals = sample_values - design[sample] @ regression.effects
        if len(sample) == len(source):
            survey = Survey.of([sample_residuals])
        else:
            survey = Survey.of(read(block) - design[block] @ regression.effects for block in source.blocks())

        empty = np.flatnonzero(survey.counts == 0)
        if len(empty):
            raise ValueError(f"Column {source.column_name(empty[0])} is empty. Drop it, since it has nothing to fit.")
        columns = Columns.of(survey.mean, survey.std, standardize=standardize)
        units = Units(columns, regression, counts)
        return cls(source, units, design, factors, survey, sample, columns.to_engine(sample_residuals))

    def log_jacobian(self, columns: Columns) -> float:
        """What to add to the table's log density in these engine units, to put it in the user's."""
        return float(self.survey.counts[columns.varying] @ -np.log(columns.factor))


def sample_rows(n_rows: int, n_sampled: int, covariates: Any, seed: int) -> np.ndarray:
    """Random rows in ascending order, and more where they would have too few of one of the covariates' classes."""
    order = np.random.default_rng(seed).permutation(n_rows)
    return np.union1d(order[:n_sampled], rows_of_each_class(classes_of(covariates, n_rows), order))


def rows_of_each_class(columns: Iterable[np.ndarray], order: np.ndarray) -> np.ndarray:
    """The first rows in this order that a sample needs, to show the effect of every class in each column."""
    chosen = np.zeros(len(order), bool)
    for classes in columns:
        shuffled = classes[order]
        rank_in_class = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy()
        chosen |= rank_in_class < _ROWS_PER_CLASS
    return order[chosen]
