"""How well a model predicts cells that are hidden from it: each column's skill, and the coverage of its intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

LEVEL = 0.9  # of the central intervals whose coverage is counted
MOST_TRIALS = 2000  # rows to fill, which hide about 400 cells of each column
# Standard errors, below which a gain over the column means is put down to chance. A few groups estimate an error badly.
DOUBTFUL_GAIN = 2.5
_LEAST_DIFFERENT = 4  # hidden cells that must differ from their median, for a column to have a skill
_TURNS = 5  # times that a row is filled, with another fifth of its cells hidden each time


class HidingTrials(NamedTuple):
    """Rows in which some cells are to be hidden. Those of a small table come several times, with other cells."""

    rows: np.ndarray  # (T,), an index into the table
    hidden: np.ndarray  # (T, C), a mask


def hiding_trials(n_rows: int, n_columns: int, most: float) -> HidingTrials:
    """Choose up to `most` trials. Each row's cells are dealt to its turns at random, so that none is hidden twice."""
    rng = np.random.default_rng(0)
    n_turns = min(n_columns, _TURNS)
    n_trials = min(n_rows * n_turns, int(most))
    turn, row = np.divmod(np.arange(n_trials), n_rows)
    columns_of_each_row = np.tile(np.arange(n_columns), (min(n_rows, n_trials), 1))
    turn_of_cell = rng.permuted(columns_of_each_row, axis=1) % n_turns
    return HidingTrials(rows=rng.permutation(n_rows)[row], hidden=turn_of_cell[row] == turn[:, None])


def column_skill(
    truth: np.ndarray, errors: np.ndarray, baselines: np.ndarray, covered: np.ndarray, hidden: np.ndarray
) -> np.ndarray:
    """Return a (C, 2) array of each column's skill and coverage, over the `hidden` cells that have a `truth`.

    The skill is 1 - sum(errors) / sum(baselines), for the errors of the model and of the column's average. It is NaN
    unless a few of those cells differ from the rest: in a pixel that is nearly always blank, the average is exact by
    luck. The coverage is the mean of `covered`, which says whether each cell lay in its interval.
    """
    counted = hidden & ~np.isnan(truth)
    error = np.where(counted, errors, 0).sum(0)
    baseline = np.where(counted, baselines, 0).sum(0)
    n_covered = np.where(counted, covered, 0).sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        skill = np.where(_varies(np.where(counted, truth, np.nan)) & (baseline != 0), 1 - error / baseline, np.nan)
        coverage = n_covered / counted.sum(0)
    return np.column_stack([skill, coverage])


def _varies(values: np.ndarray) -> np.ndarray:
    """Say which columns have enough values that differ from their median, or in a few rows, any that does."""
    counts = (~np.isnan(values)).sum(0)
    if not len(values):
        return counts > 0
    medians = np.sort(values, axis=0)[counts // 2, np.arange(len(counts))]
    n_different = (np.abs(values - medians) > 0).sum(0)
    return n_different >= np.clip(counts // _LEAST_DIFFERENT**2, 1, _LEAST_DIFFERENT)


def pooled_skill(parts: Sequence[np.ndarray], residuals: Sequence[np.ndarray]) -> np.ndarray:
    """Pool the results of `column_skill` for parts of a table, given each part's residuals from the baseline.

    A skill is a ratio of squared errors, so it counts by its denominator, and a coverage by its cells.
    """
    weights = [np.column_stack([np.nansum(part**2, 0), (~np.isnan(part)).sum(0)]) for part in residuals]
    return np.ma.filled(np.ma.average(np.ma.masked_invalid(parts), axis=0, weights=np.array(weights)), np.nan)


def slope(targets: np.ndarray, shifts: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Return the least squares weight of the shifts, between 0 and 1."""
    return np.clip((targets * shifts).sum(axis) / ((shifts**2).sum(axis) + 1e-300), 0, 1)


def gain_z_score(targets: np.ndarray, shifts: np.ndarray, groups: np.ndarray) -> float:
    """Return the skill of predictions over the column means, in standard errors over the rows' groups.

    `targets` and `shifts` are (N, D): the hidden values and their predictions, less the means, and zero elsewhere.
    The skill is a ratio of two sums over the groups, and its standard error is that of a ratio estimator.
    """
    _, groups = np.unique(groups, return_inverse=True)
    totals = np.bincount(groups, (targets**2).sum(1))
    gains = totals - np.bincount(groups, ((targets - slope(targets, shifts) * shifts) ** 2).sum(1))
    deviations = gains - totals * gains.sum() / (totals.sum() + 1e-300)
    error = np.sqrt((deviations**2).sum() * len(gains) / max(len(gains) - 1, 1))
    return float(gains.sum() / (error + 1e-300))


def in_normal_interval(residuals: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Say which residuals lie in the central interval of a normal."""
    return np.abs(residuals) <= ndtri(0.5 + LEVEL / 2) * std


def in_count_interval(counts: np.ndarray, mean: np.ndarray, var: np.ndarray) -> np.ndarray:
    """Say how far each count lies in the central interval of the negative binomial with these moments.

    A whole number spans a range of quantiles, and counts by the share of that range that is inside the interval. This
    is the non-randomised probability integral transform of Czado, Gneiting and Held (2009).
    """
    overdispersion = np.maximum(var / mean - 1, 1e-6)

    def probability_below(count: np.ndarray) -> np.ndarray:
        return betainc(mean / overdispersion, np.maximum(count, 1), 1 / (1 + overdispersion))

    start = np.where(counts > 0, probability_below(counts), 0)
    width = np.maximum(probability_below(counts + 1) - start, 1e-12)

    def share_below(quantile: float) -> np.ndarray:
        return ((quantile - start) / width).clip(0, 1)

    return share_below(0.5 + LEVEL / 2) - share_below(0.5 - LEVEL / 2)
