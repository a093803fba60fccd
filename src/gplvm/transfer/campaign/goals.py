"""What is wanted of each response, and how good a set of results is."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gplvm.transfer.campaign.settings import ends, is_number, require_keys


class Goal(NamedTuple):
    name: Any
    aim: str | float | None  # "max", "min" or a target
    within: tuple[float, float]  # the values that are acceptable
    limits: tuple[float, float]  # and those that are possible

    def merit(self, values: np.ndarray) -> np.ndarray:
        """More is better. Without an aim, that is to be deep inside the range."""
        if self.aim is None:
            return np.minimum(values - self.within[0], self.within[1] - values)
        return values if self.aim == "max" else -values if self.aim == "min" else -np.abs(values - float(self.aim))

    def excess(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values - values.clip(*self.within))


def goal_of(name: Any, given: Any) -> Goal:
    what = f"The goal for {name!r}"
    if not isinstance(given, Mapping):
        given = {"within" if isinstance(given, tuple | list) else "aim": given}
    require_keys(given, ("aim", "within", "limits"), what)
    aim = given.get("aim")
    within, limits = (ends(given.get(key), f"The ends of `{key}` for {name!r}") for key in ("within", "limits"))
    if not (
        aim in ("max", "min") if isinstance(aim, str) else is_number(aim) or (aim is None and np.isfinite(within).any())
    ):
        raise ValueError(f"{what} is {aim!r}. Give 'max', 'min', a target, or a range to keep within.")
    low, high = max(within[0], limits[0]), min(within[1], limits[1])
    if low > high or (isinstance(aim, int | float) and not low <= aim <= high):
        raise ValueError(f"{what} cannot be met: its aim, `within` and `limits` disagree. Widen one of them.")
    return Goal(name, aim, within, limits)


def aimed(goals: Sequence[Goal]) -> list[int]:
    """The positions of the goals to improve. Ranges only say what is acceptable, unless there is nothing else."""
    return [k for k, goal in enumerate(goals) if goal.aim is not None] or list(range(len(goals)))


def acceptable(goals: Sequence[Goal], results: np.ndarray) -> np.ndarray:
    """The rows that have every result, within its range."""
    return np.logical_and.reduce([goal.excess(own) == 0 for goal, own in zip(goals, results.T, strict=True)])


def front(merits: np.ndarray) -> np.ndarray:
    """The rows that no other beats on one count without losing on another."""
    return np.array([not ((merits >= own).all(1) & (merits > own).any(1)).any() for own in merits], bool)


class Worth:
    """A worth for each draw of the results, whose best over some runs has their hypervolume as its mean.

    Each draw has its own direction, and measures how far the results reach along it. With one aim that is the merit
    itself. Results outside a range are worth less than nothing, so that coming closer counts.
    """

    def __init__(self, goals: Sequence[Goal], seen: Sequence[np.ndarray], count: int, rng: np.random.Generator) -> None:
        self._goals, self._aimed, self._spans = goals, aimed(goals), [np.ptp(own) for own in seen]
        merits = [goals[k].merit(seen[k]) for k in self._aimed]
        self._widths = [np.ptp(own) or self._spans[k] for k, own in zip(self._aimed, merits, strict=True)]
        self._worst = [own.min() - 0.1 * width for own, width in zip(merits, self._widths, strict=True)]
        directions = np.abs(rng.standard_normal((len(merits), count, 1)))
        self._directions = directions / np.linalg.norm(directions, axis=0)
        self.is_single = len(merits) == 1

    def __call__(self, draws: Sequence[np.ndarray]) -> np.ndarray:
        """From the (count, runs) draws of each response."""
        draws = [own.clip(*goal.limits) for goal, own in zip(self._goals, draws, strict=True)]
        parts = zip(self._aimed, self._worst, self._widths, self._directions, strict=True)
        reach = np.min([(self._goals[k].merit(draws[k]) - worst) / width / way for k, worst, width, way in parts], 0)
        excess = sum(goal.excess(own) / span for goal, own, span in zip(self._goals, draws, self._spans, strict=True))
        return np.where(excess > 0, -excess, reach.clip(0) ** len(self._aimed))
