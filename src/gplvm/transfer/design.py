"""Choosing the next experiments."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gplvm.data import checks
from gplvm.data.measurements import as_names, frame_of, names_in
from gplvm.models.multioutput import LVMOGP
from gplvm.transfer.acquisition import Goal, Outlook, check_goal, expected_improvement, log_chance, loss
from gplvm.transfer.spaces import Box, Candidates, interval, task_column


def suggest(
    model: LVMOGP,
    task: Any = None,
    *,
    candidates: Any = None,
    bounds: Mapping | None = None,
    goal: Goal = "max",
    n: int = 1,
    constraints: Sequence[tuple[LVMOGP, float | None, float | None]] = (),
    pending: Any = None,
    costs: Mapping | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """The experiments that promise to improve a task most.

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
        The size of the batch. Each choice allows for those before it.
    constraints : list of (model, low, high)
        Models of other outputs, with the same inputs, whose value for this task must lie in a range. None is no limit.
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

    Examples
    --------
    >>> import pandas as pd, gplvm
    >>> runs = pd.DataFrame({"pH": [4.0, 5, 6, 7, 8, 9, 10]})
    >>> model = gplvm.LVMOGP(random_state=0).fit(runs, -((runs.pH - 7.5) ** 2))
    >>> suggest(model, bounds={"pH": (4, 10)}).pH.round(1).tolist()
    [7.5]
    """
    _check(model, candidates, bounds, goal, n)
    names, prices = _tasks_and_prices(model, task, costs)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    space = Candidates(model, candidates, names) if bounds is None else Box(model, bounds, rng)
    waiting, their_names = _pending(model, pending, names[0])
    everyone = as_names(list(dict.fromkeys([*names, *their_names])))
    outlook, limits = (
        Outlook(*model.map_.numbered(everyone, apart=True), space.inputs),
        _limits(model, constraints, names, space.inputs),
    )
    for place, which in zip(waiting, pd.Index(everyone).get_indexer(their_names), strict=True):
        outlook.plan(place[None], outlook.tasks[[which]])
        if which < len(names):
            space.close(place, which)

    def log_feasible(places: np.ndarray) -> np.ndarray:
        chances = (log_chance(*other.forecast(places[:, order])[:2], *ends)[0] for other, order, ends in limits)
        return sum(chances, np.zeros(len(places)))

    def best_so_far() -> np.ndarray:
        """Believed values, since measured ones are noisy. With no feasible run, a typical place is the one to beat."""
        tried = outlook.tried()
        if len(tried) and len(feasible := tried[log_feasible(tried) > np.log(0.5)]):
            return loss(outlook.forecast(feasible).mean, goal).min(1, keepdims=True)
        return np.median(loss(outlook.forecast(space.inputs).mean, goal), 1, keepdims=True)

    def score(places: np.ndarray) -> np.ndarray:
        """The log of the improvement for each unit of cost, times the share of it that the run would reveal."""
        mean, std, correlation = outlook.forecast(places)
        worth = expected_improvement(mean, std, goal, best).mean(0) / prices[:, None]
        worth *= correlation[: len(names)] if len(names) > 1 else 1
        # Where every improvement is lost to rounding, the most doubtful place still comes first.
        return np.log(worth + 1e-200 * std) + log_feasible(places)

    rows = []
    for _ in range(n):
        best = best_so_far()
        which, place, row = space.best(score)
        mean, std = outlook.moments(place[None], outlook.tasks[which])
        columns = {
            "task" if model.task_column is None else model.task_column: names[which],
            "predicted": mean,
            "predicted_std": std,
        }
        columns["expected_improvement"] = expected_improvement(*outlook.forecast(place[None])[:2], goal, best).mean(0)
        if limits:
            columns["chance_feasible"] = np.exp(log_feasible(place[None]))
        own = pd.DataFrame(columns, row.index)
        rows.append(
            pd.concat(
                [row.drop(columns=[name for name in own if name not in model.inputs_], errors="ignore"), own], axis=1
            )
        )
        outlook.plan(place[None], outlook.tasks[[which]])
        space.close(place, which)
    return pd.concat(rows, ignore_index=bounds is not None)


def _check(model: Any, candidates: Any, bounds: Any, goal: Any, n: Any) -> None:
    if not isinstance(model, LVMOGP):
        raise TypeError(f"suggest needs a fitted LVMOGP, not a {type(model).__name__}.")
    check_is_fitted(model)
    checks.whole_number("n", n)
    if (candidates is None) == (bounds is None):
        raise ValueError("Give either candidates to choose from, or bounds to search within.")
    check_goal(goal)


def _tasks_and_prices(model: LVMOGP, task: Any, costs: Mapping | None) -> tuple[np.ndarray, np.ndarray]:
    """The tasks that may be run, with the one to improve first."""
    if task is None and len(model.tasks_) > 1:
        raise ValueError(
            f"Say which task to improve. The model knows {list(model.tasks_[:20])}, and takes a new name too."
        )
    task = model.tasks_[0] if task is None else task
    costs = {} if costs is None else dict(costs)
    if costs and task not in costs:
        raise ValueError(f"costs must include the task to improve, {task!r}. It has {list(costs)}.")
    prices = {task: 1} | costs
    for name, price in prices.items():
        if name != task and name not in model.tasks_:
            raise ValueError(f"costs names {name!r}, which the model has not seen. It knows {list(model.tasks_[:20])}.")
        if not (isinstance(price, Real) and 0 < float(price) < np.inf):
            raise ValueError(f"The cost of {name!r} is {price!r}. Give a positive number.")
    return as_names(list(prices)), np.array(list(prices.values()), float)


def _pending(model: LVMOGP, pending: Any, task: Any) -> tuple[np.ndarray, np.ndarray]:
    if pending is None or not len(frame := frame_of(pending)):
        return np.zeros((0, len(model.inputs_))), as_names([])
    column = task_column(model, frame)
    tasks = as_names([task] * len(frame)) if column is None else names_in(frame[column])
    return model.map_.inputs.values(frame, "pending"), tasks


def _limits(
    model: LVMOGP, constraints: Sequence, names: np.ndarray, near: np.ndarray
) -> list[tuple[Outlook, np.ndarray, tuple[float, float]]]:
    """For each constraint: its belief, where its inputs are among the model's, and its range."""
    limits = []
    for number, constraint in enumerate(constraints or ()):
        if not (isinstance(constraint, tuple | list) and len(constraint) == 3 and isinstance(constraint[0], LVMOGP)):
            raise ValueError(f"Constraint {number} must be (model, low, high), with a fitted LVMOGP, in a list.")
        other, *ends = constraint
        check_is_fitted(other)
        order = pd.Index(model.inputs_).get_indexer(other.inputs_)
        if (order < 0).any():
            raise ValueError(
                f"Constraint {number} needs the inputs {list(other.inputs_[order < 0])}, which the model lacks."
            )
        for name, classes in (model.map_.inputs.categories | other.map_.inputs.categories).items():
            own = (each.map_.inputs.categories.get(name, ()) for each in (model, other))
            if name in other.inputs_ and not all(np.array_equal(classes, each) for each in own):
                raise ValueError(f"Constraint {number} has other classes of {name!r}. Fit both to the same table.")
        alone = other.task_column is None and len(other.tasks_) == 1
        fitted, tasks = other.map_.numbered(other.tasks_ if alone else names[:1])
        outlook = Outlook(fitted, tasks, near[:, order])
        limits.append((outlook, order, interval(tuple(ends), f"The limits of constraint {number}")))
    return limits
