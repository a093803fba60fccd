"""Constraints on the factors: limits on a weighted sum of them, and combinations that are forbidden."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.transfer.design.factors import Factor, NumericFactor
from gplvm.transfer.design.settings import is_number, read_range, require_known_keys


class SumConstraint(NamedTuple):
    """low <= weights . settings <= high."""

    weights: np.ndarray  # (factors,)
    low: float
    high: float

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each point meets it, up to rounding."""
        return np.abs(self.excess(points)) <= 1e-9 * (np.abs(points) @ np.abs(self.weights))

    def excess(self, points: np.ndarray) -> np.ndarray:
        """How far each point's sum is above `high`, or as a negative number, below `low`."""
        totals = points @ self.weights
        return totals - totals.clip(self.low, self.high)


class ForbiddenCombination(NamedTuple):
    """No run may have every one of these factors within one of its intervals."""

    intervals: dict[int, np.ndarray]  # by the factor's position, a row (low, high) for each

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each point avoids the combination."""
        is_forbidden = np.ones(len(points), bool)
        for k, intervals in self.intervals.items():
            low, high = intervals.T
            values = points[:, k, None]
            is_forbidden &= ((values >= low) & (values <= high)).any(1)
        return ~is_forbidden


FactorConstraint = SumConstraint | ForbiddenCombination


def constraint_of(given: Any, factors: Sequence[Factor], what: str) -> FactorConstraint:
    """Read one entry of a campaign's `constraints`. `what` names it in an error."""
    if not isinstance(given, Mapping) or ("sum" in given) == ("forbid" in given):
        raise ValueError(f"{what} is {given!r}. Give a `sum` with `equals`, `at_least` or `at_most`, or else `forbid`.")
    if "sum" in given:
        return _sum_constraint(given, factors, what)
    require_known_keys(given, ("forbid",), what)
    forbidden = _by_position(given["forbid"], factors, what)
    return ForbiddenCombination({k: _intervals(factors[k], values, what) for k, values in forbidden.items()})


def _sum_constraint(given: Mapping, factors: Sequence[Factor], what: str) -> SumConstraint:
    require_known_keys(given, ("sum", "equals", "at_least", "at_most"), what)
    terms = given["sum"]
    if isinstance(terms, list | tuple):
        terms = dict.fromkeys(terms, 1)
    weights = np.zeros(len(factors))
    for k, weight in _by_position(terms, factors, what).items():
        if not (isinstance(factors[k], NumericFactor) and is_number(weight) and weight):
            raise ValueError(
                f"{what} cannot add up {factors[k].name!r}. It needs numeric factors, and weights other than 0."
            )
        weights[k] = weight
    if ("equals" in given) == ("at_least" in given or "at_most" in given):
        raise ValueError(f"{what} needs either `equals`, or one or both of `at_least` and `at_most`.")
    limits = [given.get("equals", given.get(side)) for side in ("at_least", "at_most")]
    low, high = read_range(limits, f"{what}'s limits")
    return SumConstraint(weights, low, high)


def _by_position(terms: Any, factors: Sequence[Factor], what: str) -> dict[int, Any]:
    """A mapping from the names of factors, as one from their positions."""
    if not isinstance(terms, Mapping) or not terms:
        raise ValueError(f"{what} has {terms!r}. Map each of its factors to a weight, or to the forbidden values.")
    names = [factor.name for factor in factors]
    for name in terms:
        if name not in names:
            raise ValueError(f"{what} names {name!r}, which is no factor. Choose from {names}.")
    return {names.index(name): value for name, value in terms.items()}


def _intervals(factor: Factor, given: Any, what: str) -> np.ndarray:
    """The forbidden values of one factor, as rows (low, high). A single value is an interval of no width."""
    if isinstance(factor, NumericFactor) and isinstance(given, tuple | Mapping):
        ends = given.get("range", given) if isinstance(given, Mapping) else given
        return np.array([read_range(ends, f"{what}'s ends for {factor.name!r}")])
    if factor.levels is None:
        raise ValueError(
            f"{what} forbids {given!r} for {factor.name!r}, which has no steps. Give {{range = [LOW, HIGH]}}."
        )
    cells = list(given) if isinstance(given, list | tuple) else [given]
    values = factor.read(pd.Series(cells, dtype=object))
    for cell, value in zip(cells, values, strict=True):
        if np.isnan(value):
            raise ValueError(f"{what} forbids {cell!r} for {factor.name!r}. Give {factor.allowed}.")
    return np.column_stack([values, values])
