"""What is wanted of each response, and which results are acceptable or Pareto optimal."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gplvm.transfer.design.settings import is_number, read_range, require_known_keys

Aim = str | float  # "max", "min" or a target
UNBOUNDED = (-np.inf, np.inf)


class Goal(NamedTuple):
    """The goal for one response."""

    name: Any
    aim: Aim | None  # None if it need only be acceptable
    within: tuple[float, float]  # the values that are acceptable
    limits: tuple[float, float]  # the values that are possible

    @property
    def prediction_columns(self) -> tuple[str, str]:
        """The sheet's columns for the predicted mean and standard deviation."""
        return f"{self.name}_predicted", f"{self.name}_predicted_std"

    @property
    def ideal(self) -> float:
        """The result with the highest utility, which may be infinite."""
        if self.aim is None:
            return sum(self.within) / 2 if np.isfinite(self.within).any() else np.inf
        return {"max": np.inf, "min": -np.inf}[self.aim] if isinstance(self.aim, str) else float(self.aim)

    def transformed(self, increasing: Callable[[np.ndarray], np.ndarray]) -> "Goal":
        """The same goal, for an increasing function of the response."""
        aim = float(increasing(np.array(self.aim))) if is_number(self.aim) else self.aim
        within = tuple(increasing(np.array(self.within)))
        limits = tuple(increasing(np.array(self.limits)))
        return Goal(self.name, aim, within, limits)

    def utility(self, values: np.ndarray) -> np.ndarray:
        """A number that is higher for a better result. Without an aim, that is one deeper inside the range."""
        if self.aim is None:
            low, high = self.within
            return np.minimum(values - low, high - values)
        if self.aim == "max":
            return values
        if self.aim == "min":
            return -values
        return -np.abs(values - float(self.aim))

    def violation(self, values: np.ndarray) -> np.ndarray:
        """The distance of each result from the acceptable range."""
        return np.abs(values - values.clip(*self.within))


def check_goal(goal: Any) -> None:
    """Raise an error unless the goal is an `Aim`."""
    is_direction = isinstance(goal, str) and goal in ("max", "min")
    is_target = isinstance(goal, Real) and np.isfinite(float(goal))
    if not (is_direction or is_target):
        raise ValueError(f"goal must be 'max', 'min' or a target value, not {goal!r}.")


def loss(values: np.ndarray, goal: Aim) -> np.ndarray:
    """A number that is lower for a better result: minus the value, the value, or its squared distance from a target."""
    if goal == "max":
        return -values
    if goal == "min":
        return values
    return (values - float(goal)) ** 2


def goal_of(name: Any, given: Any) -> Goal:
    """Read one entry of a campaign's `goals`: an aim, a range to keep within, or a dict."""
    what = f"The goal for {name!r}"
    if isinstance(given, tuple | list):
        given = {"within": given}
    elif not isinstance(given, Mapping):
        given = {"aim": given}
    require_known_keys(given, ("aim", "within", "limits"), what)
    aim = given.get("aim")
    within = read_range(given.get("within"), f"The ends of `within` for {name!r}")
    limits = read_range(given.get("limits"), f"The ends of `limits` for {name!r}")

    is_direction = isinstance(aim, str) and aim in ("max", "min")
    is_only_a_range = aim is None and np.isfinite(within).any()
    if not (is_direction or is_number(aim) or is_only_a_range):
        raise ValueError(f"{what} is {aim!r}. Give 'max', 'min', a target, or a range to keep within.")
    lows, highs = np.transpose([within, limits])
    target_is_outside = isinstance(aim, int | float) and not lows.max() <= aim <= highs.min()
    if lows.max() > highs.min() or target_is_outside:
        raise ValueError(f"{what} cannot be met: its aim, `within` and `limits` disagree. Widen one of them.")
    return Goal(name, aim, within, limits)


def objectives_among(goals: Sequence[Goal]) -> list[int]:
    """The positions of the goals to optimise: those with an aim, or all of them if none has one."""
    with_aim = [k for k, goal in enumerate(goals) if goal.aim is not None]
    return with_aim or list(range(len(goals)))


def is_acceptable(goals: Sequence[Goal], results: np.ndarray) -> np.ndarray:
    """Whether each row of results has every response, within its range."""
    return np.all([goal.violation(values) == 0 for goal, values in zip(goals, results.T, strict=True)], axis=0)


def is_pareto_optimal(utilities: np.ndarray) -> np.ndarray:
    """Whether no other row is at least as good in every column, and better in one."""
    is_dominated = [((utilities >= row).all(1) & (utilities > row).any(1)).any() for row in utilities]
    return ~np.array(is_dominated, bool)
