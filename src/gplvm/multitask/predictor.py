"""The predictive distribution of one task: its marginal and joint moments."""

import numpy as np

from gplvm.data.measurements import as_names
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.particles import thin_particles
from gplvm.multitask.posterior import TaskPrediction
from gplvm.multitask.prior import TaskPoints

_N_ROUGH_PARTICLES = 3  # of a new task, since the cost of a prediction grows with its particles


class TaskPredictor:
    """Predicts one task at standardised inputs. A task that the map lacks gets the prior of a new one."""

    def __init__(self, fitted: TaskMap, task: object) -> None:
        self._fitted = fitted if task in fitted.tasks else fitted.adapt(as_names([task]), None)
        self._task = list(self._fitted.tasks).index(task)

    def predict(self, inputs: np.ndarray, *, rough: bool = False) -> TaskPrediction:
        """The marginal moments. A `rough` prediction uses only a few of a new task's particles."""
        posterior = self._fitted.posterior
        if rough:
            posterior = thin_particles(posterior, self._task, _N_ROUGH_PARTICLES)
        return posterior.predict(TaskPoints.of_task(inputs, self._task))

    def joint_moments(self, inputs: np.ndarray, *, with_noise: bool) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the true values, or `with_noise` of a measurement at each input."""
        at = TaskPoints.of_task(inputs, self._task)
        predictive = self._fitted.joint_predictive(np.array([self._task]), at)
        covariance = predictive.covariance(at, at)
        if with_noise:
            covariance = covariance + np.diag(predictive.noise(at))
        return predictive.mean(at), covariance
