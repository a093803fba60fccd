"""The `constraints` of `suggest`: ranges for other outputs, each of which has its own model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gplvm.data.checks import warn
from gplvm.data.measurements import as_names
from gplvm.models.multioutput import is_task_model, task_map_of
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.predictor import TaskPredictor
from gplvm.transfer.design.goals import UNBOUNDED, Goal
from gplvm.transfer.design.responses import ResponseModel
from gplvm.transfer.ranges import read_interval

_UNLIKELY = 0.05  # if no experiment is more likely than this to be feasible, the user is warned


def read_output_constraints(fitted: TaskMap, constraints: Sequence, task: Any, pool: np.ndarray) -> list[ResponseModel]:
    """A response for each constraint on this task of a model. `pool` has the inputs that will be searched."""
    responses = [_read_constraint(fitted, given, number, task, pool) for number, given in enumerate(constraints or ())]
    probability = np.ones(len(pool))
    for response in responses:
        mean, std = response.marginal(pool, rough=True)
        low, high = response.goal.within
        with np.errstate(divide="ignore"):
            probability *= ndtr((high - mean) / std) - ndtr((low - mean) / std)
    if probability.max() < _UNLIKELY:
        warn(
            f"No experiment is likely to meet the constraints: the highest probability is {probability.max():.0%}. "
            "Loosen them, or search elsewhere."
        )
    return responses


def true_response(fitted: TaskMap, goal: Goal, input_order: np.ndarray, pool: np.ndarray) -> ResponseModel:
    """The true value of the task that the goal names. `input_order` has the positions of its inputs in a point."""

    def standardise(points: np.ndarray) -> np.ndarray:
        return fitted.inputs.standardise(points[:, input_order])

    predictor = TaskPredictor(fitted, goal.name)
    prediction = predictor.predict(standardise(pool), rough=True)
    typical_values = prediction.mean + np.outer([-1, 1], prediction.measurement_std)
    return ResponseModel(goal, typical_values.ravel(), predictor, standardise, as_measured=False)


def _read_constraint(fitted: TaskMap, constraint: Any, number: int, task: Any, pool: np.ndarray) -> ResponseModel:
    """Read (model, low, high), (column, low, high) or (model, column, low, high)."""
    match constraint:
        case (model, low, high) if is_task_model(model):
            output = task_map_of(model, "A constraint")
            has_one_output = output.inputs.task_column is None and len(output.tasks) == 1
            name = output.tasks[0] if has_one_output else task
        case (name, low, high):
            output = fitted
            _require_task(output, name, number)
        case (model, name, low, high) if is_task_model(model):
            output = task_map_of(model, "A constraint")
            _require_task(output, name, number)
        case _:
            raise ValueError(f"Constraint {number} must be (model, low, high), with a fitted LVMOGP, in a list.")

    input_order = _match_inputs(fitted, output, number)
    output, (task_number,) = output.resolve_tasks(as_names([name]))
    within = read_interval((low, high), f"The limits of constraint {number}")
    goal = Goal(output.tasks[task_number], aim=None, within=within, limits=UNBOUNDED)
    return true_response(output, goal, input_order, pool)


def _require_task(output: TaskMap, name: Any, number: int) -> None:
    if name not in list(output.tasks):
        raise ValueError(
            f"Constraint {number} names {name!r}. Give a fitted LVMOGP, or one of {list(output.tasks[:20])}."
        )


def _match_inputs(fitted: TaskMap, output: TaskMap, number: int) -> np.ndarray:
    """The positions of a constraint's inputs among those of the search. Their classes must be numbered alike."""
    order = pd.Index(fitted.inputs.names).get_indexer(output.inputs.names)
    if (order < 0).any():
        raise ValueError(
            f"Constraint {number} needs the inputs {list(output.inputs.names[order < 0])}, which the model lacks."
        )
    for name in output.inputs.names:
        if not np.array_equal(fitted.inputs.categories.get(name, ()), output.inputs.categories.get(name, ())):
            raise ValueError(f"Constraint {number} has other classes of {name!r}. Fit both to the same table.")
    return order
