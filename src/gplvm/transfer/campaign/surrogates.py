"""The surrogate model of one response, made to resolve its good region whatever the bad one does.

A possible typing error is left out or becomes a hint, a heavy bad tail is compressed, and one result that its
neighbours contradict is discounted. A censored result is replaced by the mean of a truncated normal. Another response
that is correlated with this one, and was measured where it was not, joins its model as further tasks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, pearsonr, truncnorm

from gplvm.core.regression import DenseRegression
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.predictor import TaskPredictor
from gplvm.multitask.prior import TaskPoints
from gplvm.transfer.campaign.fitter import MIN_RESULTS, SurrogateFitter, SurrogateRows
from gplvm.transfer.campaign.sheet import SheetRuns
from gplvm.transfer.campaign.typing_errors import as_hints
from gplvm.transfer.campaign.warping import IDENTITY, Warp, half_rank_warp
from gplvm.transfer.design.goals import Goal
from gplvm.transfer.design.responses import ResponseModel

_MIN_AUXILIARY_CORRELATION = 0.5  # for another response to join a model
_MAX_AUXILIARY_P_VALUE = 0.01  # of that correlation, so that a coincidence does not count
_MAX_UNEXPLAINED = 0.5  # the share of the variance that a model may miss, and still overrule a queried result
# A result is contradicted if the other runs predict a better one by so many standard deviations. The fit has raised the
# noise to cover it, so that number is modest, and it must also be a large multiple of the median residual.
_MIN_CONTRADICTION = 2.5
_MIN_CONTRADICTION_IN_MEDIANS = 8.0


class Surrogate(NamedTuple):
    """A fitted model of one response, whose units are those of its `warp`."""

    fitter: SurrogateFitter
    model: TaskMap
    warp: Warp
    rows: SurrogateRows  # as they were fitted, with the response's own first

    def predict(self, points: np.ndarray, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the standard deviation of a measurement at each point, in the user's units."""
        return self.warp.summarise(*self.fitter.predict(self.model, points, tasks))

    def response(self, goal: Goal, task: str) -> ResponseModel:
        """As the optimiser takes it. Runs are compared as measured, since much of their noise belongs to the run."""
        return ResponseModel(
            goal=goal.transformed(self.warp.forward),
            typical_values=self.rows.values,
            predictor=TaskPredictor(self.model, task),
            standardise=self.fitter.standardise,
            as_measured=True,
        )


def fit_surrogate(
    fitter: SurrogateFitter, runs: SheetRuns, goals: Sequence[Goal], k: int, target: str
) -> Surrogate | None:
    """A model of response `k`, or None if it has too few results, or they are all equal.

    A queried result that is too good is left out if it is another task's, or if the other runs are well explained. If
    they are not, it may be all that there is to go on, so it stays as a hint.
    """
    is_too_good = runs.queried[:, k].copy()
    if is_too_good.any():
        utilities = goals[k].utility(runs.results[:, k])
        is_too_good &= utilities > np.nanmedian(utilities)
    if is_too_good.any():
        without = _fit_with_hints(fitter, runs.take(~is_too_good), goals, k, target)
        if without is not None and (target not in runs.tasks[is_too_good] or _explains_its_runs(without)):
            return without
    return _fit_with_hints(fitter, runs, goals, k, target)


def _fit_with_hints(
    fitter: SurrogateFitter, runs: SheetRuns, goals: Sequence[Goal], k: int, target: str
) -> Surrogate | None:
    has_result = ~np.isnan(runs.results[:, k])
    measured = runs.take(has_result)
    if measured.n_runs < MIN_RESULTS or not np.ptp(measured.results[:, k]):
        return None
    rows = _with_hints(measured, k)
    if not np.ptp(rows.values):  # then only a queried result differs
        rows = SurrogateRows.of(measured, measured.results[:, k])

    def fit_under(warp: Warp) -> Surrogate:
        warped = rows._replace(values=warp.forward(rows.values))
        warped = warped._replace(std=warped.std.clip(max=warped.values.std()))
        if measured.censoring[:, k].any():
            limits = warp.forward(np.array(goals[k].limits))
            warped = _impute_censored(fitter, warped, measured.censoring[:, k], limits, target)
        for auxiliary in _auxiliary_rows(runs, has_result, warped.values):
            warped = warped.concatenate(auxiliary)
        return Surrogate(fitter, fitter.fit(warped, target), warp, warped)

    warp = half_rank_warp(goals[k], rows.values, rows.tasks == target)
    surrogate = fit_under(warp or IDENTITY)
    if len(surrogate.model.tasks) > 1:  # the other tasks' rows make further fits costly
        return surrogate
    surrogate = _discount_contradicted(surrogate, goals[k], target)
    if warp is None:
        return surrogate
    # Both leave the good half as it is, so their predictions of it can be compared. A smooth bowl needs no warp.
    unwarped = _discount_contradicted(fit_under(IDENTITY), goals[k], target)
    utilities = goals[k].utility(rows.values)
    is_good = utilities > np.median(utilities)
    return max([surrogate, unwarped], key=lambda fit: _leave_one_out(fit).log_density(is_good))


class _Residuals(NamedTuple):
    """Each result less its prediction from the other runs, and the standard deviation of that."""

    values: np.ndarray
    std: np.ndarray

    def log_density(self, index: np.ndarray) -> float:
        return norm.logpdf(self.values[index], scale=self.std[index]).sum()


def _leave_one_out(surrogate: Surrogate) -> _Residuals:
    """For a model of one task, without fitting it again (Rasmussen and Williams, 2006, section 5.4.2)."""
    posterior = surrogate.model.posterior
    rows = surrogate.rows
    points = TaskPoints.of_task(surrogate.fitter.standardise(rows.points), 0)
    noise = posterior.noise_variance(points.task) + rows.std**2
    covariance = posterior.prior.covariance(points, points) * posterior.unit[0] ** 2 + np.diag(noise)
    regression = DenseRegression(covariance, rows.values - posterior.centre[0])
    precisions = np.diag(regression.solve(np.eye(len(covariance))))
    return _Residuals(regression.weights / precisions, precisions**-0.5)


def _explains_its_runs(surrogate: Surrogate) -> bool:
    """Whether it is a model of one task, and predicts most of the variance of each result from the others."""
    if len(surrogate.model.tasks) > 1:
        return False
    return np.mean(_leave_one_out(surrogate).values ** 2) < _MAX_UNEXPLAINED * surrogate.rows.values.var()


def _discount_contradicted(surrogate: Surrogate, goal: Goal, target: str) -> Surrogate:
    """Fit again with a large error on one result that is far worse than its neighbours, as 8.5 typed for 85 is.

    A result that is far better is left alone, since that is what the search is for.
    """
    rows = surrogate.rows
    residuals = _leave_one_out(surrogate)
    z_scores = residuals.values / residuals.std
    shortfalls = -z_scores * np.sign(goal.transformed(surrogate.warp.forward).ideal - rows.values)
    worst = shortfalls.argmax()
    if shortfalls[worst] < max(_MIN_CONTRADICTION, _MIN_CONTRADICTION_IN_MEDIANS * np.median(np.abs(z_scores))):
        return surrogate
    std = rows.std.copy()
    std[worst] = abs(residuals.values[worst])
    rows = rows._replace(std=std)
    return surrogate._replace(model=surrogate.fitter.fit(rows, target), rows=rows)


def _with_hints(measured: SheetRuns, k: int) -> SurrogateRows:
    """The rows of response `k`, in which each queried result is a hint."""
    rows = SurrogateRows.of(measured, measured.results[:, k].copy())
    for task in np.unique(measured.tasks[measured.queried[:, k]]):
        of_task = measured.tasks == task
        rows.values[of_task], rows.std[of_task] = as_hints(rows.values[of_task], measured.queried[of_task, k])
    return rows


def _impute_censored(
    fitter: SurrogateFitter, rows: SurrogateRows, censoring: np.ndarray, limits: np.ndarray, target: str
) -> SurrogateRows:
    """Give each censored row the moments of its prediction, truncated to the values that it may have.

    The prediction is from a first fit, in which each censored row holds its limit, with a large error.
    """
    is_censored = censoring != 0
    first_fit = fitter.fit(rows._replace(std=np.where(is_censored, rows.values.std(), rows.std)), target)
    mean, std = fitter.predict(first_fit, rows.points[is_censored], rows.tasks[is_censored])
    limit = rows.values[is_censored]
    is_below = censoring[is_censored] < 0
    lowest, highest = limits
    z_low = (np.where(is_below, lowest, limit) - mean) / std
    z_high = (np.where(is_below, limit, highest) - mean) / std
    z_high = np.maximum(z_high, z_low + 1e-3)  # an interval of no width has no moments
    truncated_mean, truncated_var = truncnorm.stats(z_low, z_high, mean, std)

    imputed = rows._replace(values=rows.values.copy(), std=rows.std.copy())
    imputed.values[is_censored] = truncated_mean
    imputed.std[is_censored] = np.sqrt(np.nan_to_num(truncated_var).clip(0))
    return imputed


def _auxiliary_rows(runs: SheetRuns, has_response: np.ndarray, values: np.ndarray) -> list[SurrogateRows]:
    """The rows of each response that correlates with one's values, and has results that it lacks, in its units."""
    auxiliaries = []
    for other, has_other in enumerate(runs.is_trusted.T):
        x = runs.results[has_other & has_response, other]
        y = values[has_other[has_response]]
        adds_runs = (has_other & ~has_response & ~runs.failed).any()
        if not adds_runs or len(x) < MIN_RESULTS or not np.ptp(x) or not np.ptp(y):
            continue
        correlation, p_value = pearsonr(x, y)
        if abs(correlation) >= _MIN_AUXILIARY_CORRELATION and p_value <= _MAX_AUXILIARY_P_VALUE:
            rescaled = y.mean() + np.sign(correlation) * y.std() * (runs.results[has_other, other] - x.mean()) / x.std()
            auxiliaries.append(SurrogateRows.of(runs.take(has_other), rescaled, auxiliary=other))
    return auxiliaries
