"""Checking a campaign's models: their held-out errors beside three baselines, and which factors matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gplvm.transfer.campaign import verdicts
from gplvm.transfer.campaign.effects import FactorEffect, factor_effect
from gplvm.transfer.campaign.fitter import SurrogateFitter
from gplvm.transfer.campaign.held_out import CrossValidation, HeldOut
from gplvm.transfer.campaign.sheet import SheetRuns
from gplvm.transfer.campaign.surrogates import fit_surrogate
from gplvm.transfer.design.factors import CategoricalFactor, Factor
from gplvm.transfer.design.goals import Goal

_BASELINES = ("mean", "as_new", "alone")
_FACTOR_COLUMNS = ["response", "factor", "share", "verdict"]
_EFFECT_COLUMNS = ["response", "factor", "setting", "predicted", "low", "high"]
_CONFOUNDED = 0.9  # the share of a factor's variance that another explains, above which they cannot be told apart
_MIN_RUNS_PER_CLASS = 2  # on average; with fewer, classes would explain any other factor by chance


@dataclass(frozen=True)
class Check:
    """Held-out errors, and the effects of the factors. Printing it gives the tasks, the verdict and the factors.

    Attributes
    ----------
    runs : DataFrame
        Each result, under the sheet's index: `measured`, and `predicted` and `predicted_std` without that run. Beside
        them is what the `mean` of its task's other runs says, and with several tasks, the prediction with its task left
        out (`as_new`) and for the campaign's own task, from that `alone`.
    tasks : DataFrame
        For each response and task: the number of `runs`, the `rmse`, the `coverage` of 90% intervals, and the errors
        of those other predictions.
    verdict : str
    factors : DataFrame
        For each response, its factors in order of their `share` of the total effects. The `verdict` is "matters",
        "matters little" or "cannot tell", with the cause if that lies in how the runs were set.
    effects : DataFrame
        For each response and factor, the mean that is `predicted` at each `setting`, within a 90% band from `low` to
        `high`. The other factors are as in the runs so far.
    """

    runs: pd.DataFrame
    tasks: pd.DataFrame
    verdict: str
    factors: pd.DataFrame
    effects: pd.DataFrame

    def __str__(self) -> str:
        parts = [self.verdict]
        if len(self.tasks):
            parts.insert(0, self.tasks.to_string(index=False, float_format="{:.3g}".format, na_rep=""))
        if len(self.factors):
            parts.append(self.factors.to_string(index=False, float_format="{:.0%}".format))
        return "\n".join(parts)


def check_campaign(
    fitter: SurrogateFitter,
    runs: SheetRuns,
    goals: Sequence[Goal],
    target: str,
    index: pd.Index,
    seed: int,
    *,
    other_tasks: bool,
) -> Check:
    """Check the model of every response. `index` is the sheet's, and `target` is the task to improve."""
    held_out = [
        CrossValidation(fitter, runs, goals, k, target, seed).run(other_tasks=other_tasks) for k in range(len(goals))
    ]
    lines = [f"{goal.name}: {verdicts.response_verdict(held_out[k].runs, target)}" for k, goal in enumerate(goals)]
    by_run = pd.concat([response.runs for response in held_out])
    by_run.index = index[by_run.index.to_numpy(int)]
    by_task = _errors_by_task(by_run)
    if target == "":  # the campaign has no task column
        by_run = by_run.drop(columns="task")
        by_task = by_task.drop(columns="task", errors="ignore")

    factor_rows = []
    effect_rows = []
    for k, goal in enumerate(goals):
        measured = runs.take((runs.tasks == target) & ~np.isnan(runs.results[:, k]))
        surrogate = fit_surrogate(fitter, runs, goals, k, target) if measured.n_runs else None
        if surrogate is None:
            continue
        response = surrogate.response(goal, target)
        background = np.random.default_rng(seed).permutation(np.unique(measured.points, axis=0))
        effects = [
            factor_effect(response, surrogate.warp, factor, position, background)
            for position, factor in enumerate(fitter.factors)
        ]
        variance = surrogate.rows.values[surrogate.rows.model_tasks == target].var()
        factor_rows += _ranked_factors(goal, fitter, effects, held_out[k], measured.points, variance)
        for factor, effect in zip(fitter.factors, effects, strict=True):
            curves = np.clip([effect.mean, effect.low, effect.high], *goal.limits)
            for setting, *band in zip(factor.write(effect.settings), *curves, strict=True):
                effect_rows.append([goal.name, factor.name, setting, *band])
    factors = pd.DataFrame(factor_rows, columns=_FACTOR_COLUMNS)
    return Check(by_run, by_task, "\n".join(lines), factors, pd.DataFrame(effect_rows, columns=_EFFECT_COLUMNS))


def _errors_by_task(by_run: pd.DataFrame) -> pd.DataFrame:
    summaries = []
    for (response, task), table in by_run.groupby(["response", "task"], sort=False):
        summary = {"response": response, "task": task, "runs": len(table)}
        summary |= {"rmse": verdicts.rmse(table, "predicted"), "coverage": verdicts.coverage(table)}
        summary |= {f"rmse_{name}": verdicts.rmse(table, name) for name in _BASELINES if name in table}
        summaries.append(summary)
    return pd.DataFrame(summaries)


def _ranked_factors(
    goal: Goal,
    fitter: SurrogateFitter,
    effects: Sequence[FactorEffect],
    held_out: HeldOut,
    points: np.ndarray,
    variance: float,
) -> list[list]:
    """One response's rows of `Check.factors`. `points` and `variance` are those of the target's results."""
    total = sum(effect.variance for effect in effects) or 1
    table = held_out.runs.loc[held_out.without_factor.index]
    inputs = fitter.standardise(points)
    rows = []
    for k in np.argsort([-effect.variance for effect in effects], kind="stable"):
        flaw = _flaw_of_design(fitter.factors, inputs, k)
        if flaw:
            verdict = f"{verdicts.CANNOT_TELL}: {flaw}"
        else:
            expected_share = effects[k].expected_variance / variance if variance else np.inf
            verdict = verdicts.factor_verdict(table, held_out.without_factor[k], expected_share)
        rows.append([goal.name, fitter.factors[k].name, effects[k].variance / total, verdict])
    return rows


def _flaw_of_design(factors: Sequence[Factor], inputs: np.ndarray, k: int) -> str:
    """Why these runs cannot show the effect of factor `k`, or an empty string."""
    if not np.ptp(inputs[:, k]):
        return "it has not been varied"
    columns = [_as_regressors(factor, values) for factor, values in zip(factors, inputs.T, strict=True)]
    for other, regressors in enumerate(columns):
        if other != k and len(inputs) >= _MIN_RUNS_PER_CLASS * (regressors.shape[1] + 1):
            residuals = columns[k] - regressors @ np.linalg.lstsq(regressors, columns[k], rcond=None)[0]
            if (residuals**2).sum() < (1 - _CONFOUNDED) * (columns[k] ** 2).sum():
                return f"it has changed together with {factors[other].name}"
    return ""


def _as_regressors(factor: Factor, values: np.ndarray) -> np.ndarray:
    """One centred column, or one for each class that was run."""
    columns = values[:, None] == np.unique(values) if isinstance(factor, CategoricalFactor) else values[:, None]
    return columns - columns.mean(0)
