"""Cheaper tasks that may be run in place of the one to improve, such as a smaller scale (Huang et al., 2006).

The target's expected improvement at an input is multiplied by

    |correlation between the target's true value and a measurement of the task that is run| / cost

The correlation is that which will remain once the planned runs are in, which does not depend on their results.
"""

from collections.abc import Callable

import numpy as np

from gplvm.core.regression import DenseRegression
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.posterior import TaskPrediction
from gplvm.transfer.design.responses import PlannedRuns

_MIN_VARIANCE = 1e-9  # as a share of the noise, so that rounding leaves no variance negative
_MIN_CORRELATION = 1e-9  # so that only a run that is not allowed has a weight of zero


class Fidelities:
    """Tasks of one model, by their numbers: the target, any others that have `prices`, and any that are only pending.

    `near` spans the inputs that will be asked about. `is_allowed` gives a (priced tasks, n) mask for some inputs.
    """

    def __init__(
        self,
        fitted: TaskMap,
        tasks: np.ndarray,
        prices: np.ndarray,
        near: np.ndarray,
        is_allowed: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._fitted = fitted
        self._tasks = tasks
        self._prices = prices
        self._is_allowed = is_allowed
        self._predictive = fitted.joint_predictive(tasks, fitted.points(near, tasks[0]))

    def weights(self, inputs: np.ndarray, planned: PlannedRuns) -> np.ndarray:
        """The (priced tasks, n) weights of a run of each task at each input."""
        weights = self._correlations(inputs, planned).clip(_MIN_CORRELATION) / self._prices[:, None]
        return np.where(self._is_allowed(inputs), weights, 0)

    def _correlations(self, inputs: np.ndarray, planned: PlannedRuns) -> np.ndarray:
        # Arrays have a first axis of tasks, on which the target is number 0.
        predictive = self._predictive
        points = [self._fitted.points(inputs, task) for task in self._tasks[: len(self._prices)]]
        predictions = TaskPrediction(*np.stack([predictive.predict(at) for at in points], axis=1))
        var = predictions.var
        with_other_tasks = [np.diag(predictive.covariance(points[0], at)) for at in points[1:]]
        covariance_with_target = np.array([var[0], *with_other_tasks])

        if len(planned.tasks):
            runs = self._fitted.points(planned.points, self._tasks[planned.tasks])
            covariance = predictive.covariance(runs, runs) + np.diag(predictive.noise(runs))
            regression = DenseRegression(covariance, targets=np.zeros(len(covariance)))
            whitened = np.array([regression.whiten(predictive.covariance(runs, at).T) for at in points])
            var = var - (whitened**2).sum(2)
            covariance_with_target = covariance_with_target - (whitened * whitened[0]).sum(2)

        var = np.maximum(var, _MIN_VARIANCE * predictions.noise)
        return np.abs(covariance_with_target) / np.sqrt(var[0] * (var + predictions.noise))
