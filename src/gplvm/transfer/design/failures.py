"""The probability that a run works, from a regression on the runs that worked and failed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from gplvm.multitask.posterior import TaskPrediction

_MAX_REFERENCE_POINTS = 2000  # of the pool, which are predicted to find the highest probability on offer


class FailureModel(NamedTuple):
    """A run works if a measurement of a regression on 1 and -1 would be positive. Without one, every run works."""

    predict: Callable[[np.ndarray], TaskPrediction] | None = None
    min_probability: float = 0.0
    poor_probability: float = 0.0

    @classmethod
    def of(cls, predict: Callable[[np.ndarray], TaskPrediction], n_finished: int, pool: np.ndarray) -> "FailureModel":
        """The model for this regression. By Laplace's rule, a few failures rule out nothing for certain."""
        model = cls(predict, min_probability=1 / (n_finished + 2))
        return model._replace(poor_probability=model.success_probability(pool[:_MAX_REFERENCE_POINTS]).max() / 2)

    def success_probability(self, points: np.ndarray) -> np.ndarray:
        """The probability that a run at each point works."""
        if self.predict is None:
            return np.ones(len(points))
        prediction = self.predict(points)
        return ndtr(prediction.mean / prediction.measurement_std).clip(self.min_probability)

    def is_poor(self, success_probability: np.ndarray) -> np.ndarray:
        """Whether a run is less than half as likely to work as the safest on offer."""
        return success_probability < self.poor_probability

    def discount(self, improvement: np.ndarray, success_probability: np.ndarray) -> np.ndarray:
        """The improvement times the probability of success, or a negative number for a poor run.

        Where runs fail, the responses stay uncertain and so look promising for ever. So poor runs must come last.
        """
        return np.where(self.is_poor(success_probability), success_probability - 1, improvement * success_probability)
