"""Choosing the next experiments for a fitted `LVMOGP`: its arguments become a problem for `batches`.

Runs are compared by their true values. Those of finished runs are taken to be their posterior means.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gplvm.data import checks
from gplvm.data.measurements import as_names, frame_of, names_in
from gplvm.models.base import draw_seed
from gplvm.models.multioutput import LVMOGP, task_map_of
from gplvm.multitask.fitted import TaskMap
from gplvm.transfer.design.batches import BatchOptimiser, ChosenRun
from gplvm.transfer.design.extrapolation import extrapolating_factors
from gplvm.transfer.design.fidelities import Fidelities
from gplvm.transfer.design.goals import UNBOUNDED, Aim, Goal, check_goal, is_acceptable, loss
from gplvm.transfer.design.output_constraints import read_output_constraints, true_response
from gplvm.transfer.design.region import FeasibleRegion
from gplvm.transfer.design.requests import CandidateSet, SearchBox, task_column_in, task_label
from gplvm.transfer.design.responses import FinishedRuns, PlannedRuns, ResponseModel
from gplvm.transfer.design.space import SearchSpace


def suggest(
    model: LVMOGP,
    task: Any = None,
    *,
    candidates: Any = None,
    bounds: Mapping | None = None,
    goal: Aim = "max",
    n: int = 1,
    constraints: Sequence[tuple] = (),
    pending: Any = None,
    costs: Mapping | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """The experiments with the greatest expected improvement of a task.

    Parameters
    ----------
    model : LVMOGP
        Fitted, and adapted to the task's runs so far, if it has any.
    task : optional
        The task to improve. It may be left out if the model has only one.
    candidates : DataFrame or array-like, optional
        Rows of inputs to choose from. Their index and other columns are kept.
    bounds : dict, optional
        In place of candidates, (low, high) for each input.
    goal : "max", "min" or float
        A number is a target to hit.
    n : int
        The size of the batch. Each choice allows for those before it, and is no near twin of them.
    constraints : list of (model, low, high)
        Models of other outputs, with the same inputs, whose value for this task must lie in a range. None is no limit.
        For another column of a wide model, give (column, low, high), or (model, column, low, high).
    pending : DataFrame or array-like, optional
        Runs that are under way: of this task, unless they have the task column.
    costs : dict, optional
        The cost of a run of this task, and of others that may stand in for it, such as a smaller scale.
    random_state : int, RandomState or None
        Seeds the search within bounds.

    Returns
    -------
    DataFrame
        A row for each experiment: its inputs and task, the `predicted` measurement and its `predicted_std`, and the
        `expected_improvement` of `task`, which for a target is in squared units. Constraints add `chance_feasible`.
        `extrapolates` says whether an input lies beyond all of its measurements.

    Examples
    --------
    >>> import pandas as pd, gplvm
    >>> runs = pd.DataFrame({"pH": [4.0, 5, 6, 7, 8, 9, 10]})
    >>> model = gplvm.LVMOGP(random_state=0).fit(runs, -((runs.pH - 7.5) ** 2))
    >>> suggest(model, bounds={"pH": (4, 10)}).pH.between(7.4, 7.6).tolist()
    [True]
    """
    fitted = task_map_of(model, "suggest")
    checks.whole_number("n", n)
    if (candidates is None) == (bounds is None):
        raise ValueError("Give either candidates to choose from, or bounds to search within.")
    check_goal(goal)
    runnable, prices = _runnable_tasks(fitted, task, costs)
    target = runnable[0]
    request = CandidateSet(fitted, candidates, runnable) if bounds is None else SearchBox(fitted, bounds, runnable)
    pending_inputs, pending_tasks = _read_pending(fitted, pending, target)
    involved = as_names(list(dict.fromkeys([*runnable, *pending_tasks])))
    planned = PlannedRuns(pending_inputs, pd.Index(involved).get_indexer(pending_tasks))
    extended, numbers = fitted.resolve_tasks(involved, distinct=True)

    rng = np.random.default_rng(draw_seed(random_state))
    # With several tasks, an input that is pending for one may still be run for another.
    excluded = pending_inputs[planned.tasks == 0] if len(prices) == 1 else pending_inputs[:0]
    space = SearchSpace(FeasibleRegion(request.factors), request.points, excluded, n, rng)
    if not len(space.pool):
        raise ValueError("Every candidate is pending. Give more candidates.")
    every_input = np.arange(len(request.factors))
    objective = true_response(extended, Goal(target, goal, UNBOUNDED, UNBOUNDED), every_input, space.pool)
    responses = [objective, *read_output_constraints(fitted, constraints, target, space.pool)]
    fidelities = Fidelities(extended, numbers, prices, space.pool, request.is_allowed) if len(prices) > 1 else None
    optimiser = BatchOptimiser(responses, _finished_runs(extended, numbers[0], responses), rng, fidelities=fidelities)
    batch = optimiser.choose(space, planned, n)

    points = np.array([run.point for run in batch])
    tasks = [run.task for run in batch]
    prediction = extended.predict(points, numbers[tasks])
    columns = {
        task_label(fitted.inputs): list(runnable[tasks]),
        "predicted": prediction.mean,
        "predicted_std": prediction.measurement_std,
        "expected_improvement": _expected_improvements(batch, responses, goal, space.pool),
    }
    if constraints:
        columns["chance_feasible"] = [run.p_acceptable for run in batch]
    columns["extrapolates"] = list(map(bool, extrapolating_factors(request.factors, fitted.measured_inputs(), points)))
    settings = pd.concat([request.row(run.point, run.task) for run in batch], ignore_index=bounds is not None)
    outdated = [name for name in columns if name not in fitted.inputs.names]  # if candidates are old suggestions
    return pd.concat([settings.drop(columns=outdated, errors="ignore"), pd.DataFrame(columns, settings.index)], axis=1)


def _finished_runs(fitted: TaskMap, task: int, responses: Sequence[ResponseModel]) -> FinishedRuns:
    """The task's runs, with the posterior mean of each response, since measurements are noisy."""
    points = np.unique(fitted.measured_inputs()[fitted.all_rows().task == task], axis=0)
    if not len(points):
        return FinishedRuns(points, np.zeros((0, len(responses))))
    means = [mean for mean, _ in (response.marginal(points) for response in responses)]
    return FinishedRuns(points, np.column_stack(means))


def _expected_improvements(
    batch: Sequence[ChosenRun], responses: Sequence[ResponseModel], aim: Aim, pool: np.ndarray
) -> list[float]:
    """How far each run should lower the `loss` of the best feasible run before it, or without one, of a typical run."""
    goals = [response.goal for response in responses]
    pool_means, _ = responses[0].marginal(pool, rough=True)
    typical_loss = np.median(loss(pool_means, aim))
    improvements = []
    for run in batch:
        to_beat = np.where(is_acceptable(goals, run.best_before.T), loss(run.best_before[0], aim), typical_loss)
        improvements.append((to_beat - loss(run.results[0], aim)).clip(0).mean())
    return improvements


def _runnable_tasks(fitted: TaskMap, task: Any, costs: Mapping | None) -> tuple[np.ndarray, np.ndarray]:
    """The names of the tasks that may be run, with the one to improve first, and the cost of a run of each."""
    some_tasks = list(fitted.tasks[:20])
    if task is None:
        if len(fitted.tasks) > 1:
            raise ValueError(f"Say which task to improve. The model knows {some_tasks}, and takes a new name too.")
        (task,) = fitted.tasks
    costs = {} if costs is None else dict(costs)
    if costs and task not in costs:
        raise ValueError(f"costs must include the task to improve, {task!r}. It has {list(costs)}.")
    prices = {task: 1} | costs
    for name, price in prices.items():
        if name != task and name not in fitted.tasks:
            raise ValueError(f"costs names {name!r}, which the model has not seen. It knows {some_tasks}.")
        if not (isinstance(price, Real) and 0 < float(price) < np.inf):
            raise ValueError(f"The cost of {name!r} is {price!r}. Give a positive number.")
    return as_names(list(prices)), np.array(list(prices.values()), float)


def _read_pending(fitted: TaskMap, pending: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """The inputs of the runs under way, and the names of their tasks."""
    frame = pd.DataFrame() if pending is None else frame_of(pending)
    if not len(frame):
        return np.zeros((0, len(fitted.inputs.names))), as_names([])
    column = task_column_in(fitted.inputs, frame)
    tasks = as_names([target] * len(frame)) if column is None else names_in(frame[column])
    return fitted.inputs.read(frame, "pending"), tasks
