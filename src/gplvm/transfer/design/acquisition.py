"""Monte Carlo expected improvement, given runs whose results are not known yet (Wilson, Hutter and Deisenroth, 2018).

The results of those runs are drawn one after another, each given the ones before it. A candidate's result is drawn
given them all, and must beat them in the same draw. All candidates share their random numbers, so they compare fairly.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from gplvm.transfer.design.responses import ResponseModel

_TIE_BREAK_WEIGHT = 1e-9  # too little to matter beside any improvement
_MIN_VARIANCE = 1e-10  # as a share of a run's first variance; less than this is rounding error


def stratified_normal(n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced quantiles of the standard normal in a random order: one column of a Latin hypercube."""
    return rng.permutation(ndtri((np.arange(n_draws) + 0.5) / n_draws))


def expected_improvement(utilities: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
    """The mean of max(utility - to_beat, 0) for each run, from (draws, runs) utilities. It is never quite zero.

    Runs that improve in no draw are ranked by how near they come, which is an upper confidence bound.
    """
    gains = utilities - to_beat[:, None]
    shortfall = -gains.max(0).clip(max=0)
    return gains.clip(0).mean(0) + _TIE_BREAK_WEIGHT / (1 + shortfall)


class SequentialDraws:
    """Draws of one normal vector, by a Cholesky factorisation whose pivots are chosen as it goes."""

    def __init__(self, mean: np.ndarray, covariance: np.ndarray, n_draws: int, rng: np.random.Generator) -> None:
        self._mean = mean
        self._covariance = covariance  # given the runs that are fixed so far
        self._min_variances = _MIN_VARIANCE * np.diag(covariance).clip(0)
        self._rng = rng
        self._deviations = np.zeros((n_draws, len(mean)))  # of the conditional means from `mean`
        self._standard = stratified_normal(n_draws, rng)

    def values(self, runs: slice, spread_factor: float) -> np.ndarray:
        """(draws, runs) values. Each column is a joint draw with the fixed runs, though not with the other columns."""
        std = np.sqrt(np.diag(self._covariance)[runs].clip(0))
        return self._mean[runs] + spread_factor * (self._deviations[:, runs] + np.outer(self._standard, std))

    def fix(self, run: int) -> None:
        """Keep the present draws of this run, and condition the others on them."""
        variance = self._covariance[run, run]
        if variance > self._min_variances[run]:
            column = self._covariance[run] / np.sqrt(variance)
            self._deviations += np.outer(self._standard, column)
            self._covariance = self._covariance - np.outer(column, column)
        self._standard = stratified_normal(len(self._standard), self._rng)


class JointResults:
    """`SequentialDraws` of every response at the same points. The responses are taken to be independent."""

    def __init__(self, responses: Sequence[ResponseModel], points: np.ndarray, n_draws: int, seed: int) -> None:
        self._responses = responses
        self._draws = [
            SequentialDraws(*response.joint(points), n_draws, np.random.default_rng([seed, k]))
            for k, response in enumerate(responses)
        ]

    def values(self, runs: slice, exploration_factor: float = 1) -> list[np.ndarray]:
        """For each response, its (draws, runs) values."""
        return [
            draws.values(runs, response.spread_factor(exploration_factor))
            for response, draws in zip(self._responses, self._draws, strict=True)
        ]

    def of_run(self, run: int, exploration_factor: float = 1) -> list[np.ndarray]:
        """For each response, the (draws, 1) values of one run."""
        return self.values(slice(run, run + 1), exploration_factor)

    def fix(self, run: int) -> None:
        """Keep the present draws of this run."""
        for draws in self._draws:
            draws.fix(run)


def keep_measured(draws: Sequence[np.ndarray], results: np.ndarray) -> list[np.ndarray]:
    """The (draws, runs) values of each response, with the (runs, responses) results in their place where known."""
    return [np.where(np.isnan(known), drawn, known) for drawn, known in zip(draws, results.T, strict=True)]
