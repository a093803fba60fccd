"""Predicting each run from models that lack it, beside the baselines that the verdicts compare them with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.data import folds
from gplvm.transfer.campaign.fitter import SurrogateFitter
from gplvm.transfer.campaign.sheet import SheetRuns
from gplvm.transfer.campaign.surrogates import Surrogate, fit_surrogate
from gplvm.transfer.design.goals import Goal

_N_FOLDS = 4  # each costs a fit, for each response and each baseline
_N_DONORS = 8  # the runs whose settings stand in for a factor that is left out


class HeldOut(NamedTuple):
    """The held-out predictions of one response. Both tables are indexed by position in the sheet."""

    runs: pd.DataFrame  # as `Check.runs`
    without_factor: pd.DataFrame  # for the target's runs, a column for each factor: the prediction if it were not known


class CrossValidation:
    """Holds out the results of response `k`. A queried or censored one is fitted, and never scored."""

    def __init__(
        self, fitter: SurrogateFitter, runs: SheetRuns, goals: Sequence[Goal], k: int, target: str, seed: int
    ) -> None:
        self._fitter = fitter
        self._runs = runs
        self._goals = goals
        self._k = k
        self._target = target
        self._rng = np.random.default_rng(seed)
        _, self._task_numbers = np.unique(runs.tasks, return_inverse=True)
        self._folds = _stratified_folds(self._task_numbers, runs.points, self._rng)
        self._is_target = runs.tasks == target
        self._is_scored = runs.is_trusted[:, k]

    def run(self, *, other_tasks: bool) -> HeldOut:
        """Predict the target's runs, with all of the other tasks' known, as in use. With `other_tasks`, those too."""
        runs = self._runs
        values = runs.results[:, self._k]
        table = pd.DataFrame({"response": self._goals[self._k].name, "task": runs.tasks, "measured": values}, runs.rows)
        every_run = np.ones(runs.n_runs, bool)
        target_folds = np.where(self._is_target, self._folds, folds.NEVER_HELD_OUT)
        fits = self._fits(target_folds, every_run)
        without_factor = np.full(runs.points.shape, np.nan)
        for held_out, surrogate in fits:
            without_factor[held_out] = self._predict_without_each_factor(surrogate, held_out)

        has_other_tasks = not self._is_target.all()
        if has_other_tasks and other_tasks:
            fits += self._fits(np.where(self._is_target, folds.NEVER_HELD_OUT, self._folds), every_run)
        table["predicted"], table["predicted_std"] = self._predict(fits)
        table["mean"] = list(map(self._mean_of_other_folds, self._task_numbers, self._folds))
        if has_other_tasks:
            if other_tasks:
                table["as_new"], _ = self._predict(self._fits(folds.by_group(self._task_numbers, _N_FOLDS), every_run))
            table["alone"], _ = self._predict(self._fits(target_folds, self._is_target))
        is_predicted = table["predicted"].notna().to_numpy()
        return HeldOut(table[is_predicted], pd.DataFrame(without_factor, runs.rows)[is_predicted & self._is_target])

    def _fits(self, fold_of_run: np.ndarray, is_used: np.ndarray) -> list[tuple[np.ndarray, Surrogate]]:
        """For each fold, a mask of its runs to score, and a model of the used runs of the other folds."""
        fits = []
        for split in folds.splits(fold_of_run):
            held_out = split.held_out & self._is_scored
            if held_out.any():
                training = self._runs.take(split.training & is_used)
                fits.append((held_out, fit_surrogate(self._fitter, training, self._goals, self._k, self._target)))
        return [(held_out, surrogate) for held_out, surrogate in fits if surrogate is not None]

    def _predict(self, fits: list[tuple[np.ndarray, Surrogate]]) -> tuple[np.ndarray, np.ndarray]:
        mean, std = np.full((2, self._runs.n_runs), np.nan)
        for held_out, surrogate in fits:
            mean[held_out], std[held_out] = surrogate.predict(self._runs.points[held_out], self._runs.tasks[held_out])
        return mean.clip(*self._goals[self._k].limits), std

    def _predict_without_each_factor(self, surrogate: Surrogate, held_out: np.ndarray) -> np.ndarray:
        """(held-out runs, factors) predictions, each averaged over other runs' settings of that factor."""
        points = self._runs.points[held_out]
        n_runs, n_factors = points.shape
        donors = self._rng.permutation(self._runs.points[self._is_target])[:_N_DONORS]
        swapped = np.tile(points[:, None, None], (1, n_factors, len(donors), 1))
        for k in range(n_factors):
            swapped[:, k, :, k] = donors[:, k]
        response = surrogate.response(self._goals[self._k], self._target)
        mean, _ = response.marginal(swapped.reshape(-1, n_factors))
        averaged = mean.reshape(n_runs, n_factors, len(donors)).mean(2)
        return surrogate.warp.inverse(averaged).clip(*self._goals[self._k].limits)

    def _mean_of_other_folds(self, task: int, fold: int) -> float:
        others = self._is_scored & (self._task_numbers == task) & (self._folds != fold)
        return self._runs.results[others, self._k].mean() if others.any() else np.nan


def _stratified_folds(task_numbers: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each run's fold. Replicates leave together, and each task's runs are dealt evenly, in a random order."""
    _, first_runs, replicate_group = np.unique(
        np.column_stack([task_numbers, points]), return_index=True, return_inverse=True, axis=0
    )
    dealing_order = np.lexsort([rng.random(len(first_runs)), task_numbers[first_runs]])
    fold_of_group = np.zeros(len(first_runs), int)
    fold_of_group[dealing_order] = folds.interleaved(len(first_runs), _N_FOLDS)
    return fold_of_group[replicate_group]
