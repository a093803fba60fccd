"""One utility for several responses, by random hypervolume scalarisations (Golovin and Zhang, 2020).

For a random unit direction w in the positive orthant, and k objectives u measured from a reference point,

    s_w(u) = min_j max(u_j / w_j, 0)^k

The mean over w of the greatest s_w among some runs is proportional to the hypervolume that those runs dominate. Each
Monte Carlo draw of the results has its own w, so the expected improvement in s is that in hypervolume.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from gplvm.transfer.design.goals import UNBOUNDED, Goal, objectives_among
from gplvm.transfer.design.responses import ResponseModel

_REFERENCE_MARGIN = 0.1  # the reference point is this share of the range below the worst result, so that it counts too


class HypervolumeScalarisation:
    """The utility of `n_draws` draws of the results. `measured` has each goal's results so far, which set the scales.

    With one objective, it rises linearly with that objective. Results outside an acceptable range have a negative
    utility, so that coming closer is an improvement.
    """

    def __init__(
        self, goals: Sequence[Goal], measured: Sequence[np.ndarray], n_draws: int, rng: np.random.Generator
    ) -> None:
        self._goals = goals
        self._objectives = objectives_among(goals)
        self._result_ranges = [np.ptp(values) for values in measured]
        self._utility_ranges = {}
        self._reference_point = {}
        for k in self._objectives:
            utilities = goals[k].utility(measured[k])
            self._utility_ranges[k] = np.ptp(utilities) or self._result_ranges[k]
            self._reference_point[k] = utilities.min() - _REFERENCE_MARGIN * self._utility_ranges[k]
        directions = np.abs(rng.standard_normal((len(self._objectives), n_draws, 1)))
        self._directions = directions / np.linalg.norm(directions, axis=0)

    @classmethod
    def of(
        cls, responses: Sequence[ResponseModel], n_draws: int, rng: np.random.Generator
    ) -> "HypervolumeScalarisation":
        goals = [response.goal for response in responses]
        return cls(goals, [response.typical_values for response in responses], n_draws, rng)

    @property
    def has_one_objective(self) -> bool:
        return len(self._objectives) == 1

    def __call__(self, draws: Sequence[np.ndarray]) -> np.ndarray:
        """The (draws, runs) utilities, from an array of that shape for each response."""
        draws = [
            values.clip(*goal.limits) if goal.limits != UNBOUNDED else values
            for goal, values in zip(self._goals, draws, strict=True)
        ]
        lengths = [
            (self._goals[k].utility(draws[k]) - self._reference_point[k]) / (self._utility_ranges[k] * direction)
            for k, direction in zip(self._objectives, self._directions, strict=True)
        ]
        scalarised = reduce(np.minimum, lengths).clip(0) ** len(self._objectives)
        bounded = [k for k, goal in enumerate(self._goals) if goal.within != UNBOUNDED]
        if not bounded:
            return scalarised
        violation = np.sum([self._goals[k].violation(draws[k]) / self._result_ranges[k] for k in bounded], axis=0)
        return np.where(violation > 0, -violation, scalarised)
