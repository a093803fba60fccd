"""Correcting a map's fills and their intervals by what held-out rows showed.

A mapping's noise may be wrong for a column, so each column's standard deviations get a factor. And a map of dependent
rows remembers its subjects, or its stretch of time: it is excellent near them, and confidently wrong elsewhere. So its
fills are averaged with a baseline's, each row by its evidence under the two (Bayesian model averaging).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from gplvm.data.dependence import Folds
from gplvm.maps import skill
from gplvm.maps.local_regression import LocalRegression, RegressionData
from gplvm.maps.placing.placement import Placement

_PRIOR_CELLS = 60  # a column with this many residuals has a factor halfway between its own and that of all columns
_LEAST_FACTOR = 0.7  # a sparse column's residuals are mostly tiny, but its standard deviation must cover the rest too
_MAPPING_LOG_ODDS = -2.0  # before a row is seen. A few cells match some known subject's by chance.
_DOF_PER_GROUP = 2  # a group's residuals are alike. With this, the futures of random walks are covered at the level.
_CERTAIN_GAIN = 4.0  # standard errors over the column means, from which the baseline has its whole weight


class Baseline(NamedTuple):
    """How far to trust a local regression on a new subject, or at a later time. Each array is (D,)."""

    centre: np.ndarray  # the column means
    weights: np.ndarray  # a fill moves this share of the way from them to the regression's
    std_factors: np.ndarray

    @classmethod
    def of(cls, data: RegressionData, values: np.ndarray, plan: Folds) -> Self:
        """Hide cells of the training rows, and predict them by regressions that lack their folds."""
        trials = skill.hiding_trials(len(values), values.shape[1], skill.MOST_TRIALS)
        truth = values[trials.rows]
        predicted = data.cross_predict(np.where(trials.hidden, np.nan, truth), plan.of_row[trials.rows], plan)
        centres = fold_means(values, plan)[plan.of_row[trials.rows]]
        counted = trials.hidden & ~np.isnan(truth)
        scale = data.rows.values.std(0) + 1e-12
        targets = np.where(counted, truth - centres, 0) / scale
        shifts = np.where(counted, predicted.mean - centres, 0) / scale

        weights = skill.slope(targets, shifts, axis=0) * _trust(targets, shifts, plan.groups[trials.rows])
        mean, var = cls(centres, weights, np.ones(len(weights))).shrink(predicted.mean, predicted.var)
        residuals = np.where(counted, (truth - mean) / np.sqrt(var), np.nan)
        return cls(np.zeros(len(weights)), weights, std_factors(residuals) * _few_groups_factor(plan))

    def without_fold(self, centre: np.ndarray, plan: Folds) -> Self:
        """Return the baseline for checking a fold. It was calibrated on that fold, so it needs no further margin."""
        return self._replace(centre=centre, std_factors=self.std_factors / _few_groups_factor(plan))

    def shrink(self, mean: np.ndarray, var: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a regression's predictions, moved towards the centre. What is given up is added to the variance."""
        shifts = mean - self.centre
        return self.centre + self.weights * shifts, (var + ((1 - self.weights) * shifts) ** 2) * self.std_factors**2


class FillCalibration(NamedTuple):
    """What a fit has learnt from its held-out rows about predicting cells."""

    std_factors: np.ndarray  # (D,), of the mapping's fills
    regression: LocalRegression | None = None  # unless the table is too wide
    baseline: Baseline | None = None  # if the training rows depend on each other. It needs the regression.

    def apply(self, placed: Placement, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of the missing entries of these rows, which the map has placed."""
        var = placed.filled_var * self.std_factors**2
        if self.regression is None or self.baseline is None:
            return placed.filled, var
        predicted = self.regression.conditionals(values)
        baseline_mean, baseline_var = self.baseline.shrink(predicted.mean, predicted.var)
        weight = expit(_MAPPING_LOG_ODDS + placed.log_density[:, None] - predicted.log_density_of_rest)
        differences = placed.filled - baseline_mean
        mixed_var = weight * var + (1 - weight) * baseline_var + weight * (1 - weight) * differences**2
        return baseline_mean + weight * differences, mixed_var


def std_factors(residuals: np.ndarray, least_overall: float = _LEAST_FACTOR) -> np.ndarray:
    """Return the factor for each column by which its intervals hold these standardised residuals. NaN is missing.

    All the factors are raised together, if that of the whole table would be below `least_overall`.
    """
    sizes = np.abs(residuals) / ndtri((1 + skill.LEVEL) / 2)
    counts = (~np.isnan(sizes)).sum(0)
    if not counts.any():
        return np.ones(len(counts))
    ranks = (skill.LEVEL * (counts - 1).clip(0)).round().astype(int)
    by_column = np.nan_to_num(np.sort(sizes, axis=0)[ranks, np.arange(len(counts))])
    pooled = np.nanquantile(sizes, skill.LEVEL)
    factors = (counts * by_column + _PRIOR_CELLS * pooled) / (counts + _PRIOR_CELLS)
    return np.maximum(factors * max(least_overall / (pooled + 1e-12), 1), _LEAST_FACTOR)


def fold_means(values: np.ndarray, plan: Folds) -> np.ndarray:
    """Return the (F, D) column means of the rows that each fold is predicted from. Independent rows all give zero."""
    means = np.zeros((len(plan.training), values.shape[1]))
    if plan.are_grouped:
        for mean, split in zip(means, plan.splits(), strict=True):
            training = values[split.training]
            mean[:] = np.nansum(training, 0) / (~np.isnan(training)).sum(0).clip(1)
    return means


def _few_groups_factor(plan: Folds) -> float:
    """Return how much wider Student's interval is than the normal one, for a spread estimated from these groups."""
    dof = _DOF_PER_GROUP * max(len(np.unique(plan.groups)) - 1, 1)
    level = (1 + skill.LEVEL) / 2
    return float(stdtrit(dof, level) / ndtri(level))


def _trust(targets: np.ndarray, shifts: np.ndarray, groups: np.ndarray) -> float:
    """Return how sure it is, from 0 to 1, that the shifts predict the targets in groups beyond these."""
    return float(np.interp(skill.gain_z_score(targets, shifts, groups), [skill.DOUBTFUL_GAIN, _CERTAIN_GAIN], [0, 1]))
