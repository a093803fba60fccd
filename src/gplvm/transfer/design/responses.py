"""What the optimiser knows: a model of each response, and the runs that are finished or planned."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gplvm.multitask.predictor import TaskPredictor
from gplvm.transfer.design.goals import Goal


class ResponseModel(NamedTuple):
    """One response, with the model of it for the task to improve. The goal is in the model's units."""

    goal: Goal
    typical_values: np.ndarray  # such as its results so far, which set the scale of its utility
    predictor: TaskPredictor
    standardise: Callable[[np.ndarray], np.ndarray]  # from points to the predictor's inputs
    as_measured: bool  # whether runs are compared by their measurements, or by their true values

    def marginal(self, points: np.ndarray, *, rough: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation at each point. `rough` is as for `TaskPredictor.predict`."""
        prediction = self.predictor.predict(self.standardise(points), rough=rough)
        return prediction.mean, prediction.measurement_std if self.as_measured else np.sqrt(prediction.var.clip(0))

    def joint(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of a run at each point."""
        return self.predictor.joint_moments(self.standardise(points), with_noise=self.as_measured)

    def spread_factor(self, exploration_factor: float) -> float:
        """What its standard deviation is multiplied by in the search. That of a target or a range is left as it is."""
        return exploration_factor if self.goal.aim in ("max", "min") else 1


class FinishedRuns(NamedTuple):
    """Runs of the task to improve that have results."""

    points: np.ndarray
    results: np.ndarray  # (n, responses), with NaN where the model must stand in

    def take(self, index: np.ndarray) -> "FinishedRuns":
        return FinishedRuns(self.points[index], self.results[index])


class PlannedRuns(NamedTuple):
    """Runs whose results are not known yet."""

    points: np.ndarray
    tasks: np.ndarray  # 0 for the task to improve, and otherwise a position among the `Fidelities`

    @classmethod
    def of_target(cls, points: np.ndarray) -> "PlannedRuns":
        return cls(points, np.zeros(len(points), int))

    def with_run(self, point: np.ndarray, task: int) -> "PlannedRuns":
        """These runs, and one more."""
        return PlannedRuns(np.vstack([self.points, point]), np.append(self.tasks, task))
