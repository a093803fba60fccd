"""Which combinations of the factors may be run."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.transfer.campaign.factors import Factor, Quantity
from gplvm.transfer.campaign.settings import ends, is_number, require_keys


class Sum(NamedTuple):
    """low <= weights . settings <= high."""

    weights: np.ndarray
    low: float
    high: float

    def holds(self, points: np.ndarray) -> np.ndarray:
        return np.abs(self.excess(points)) <= 1e-9 * (np.abs(points) @ np.abs(self.weights))

    def excess(self, points: np.ndarray) -> np.ndarray:
        totals = points @ self.weights
        return totals - totals.clip(self.low, self.high)


class Forbidden(NamedTuple):
    """No run may have each of these factors within one of its spans."""

    spans: dict[int, np.ndarray]  # (n, 2), by the factor's position

    def holds(self, points: np.ndarray) -> np.ndarray:
        inside = [
            ((points[:, [k]] >= own[:, 0]) & (points[:, [k]] <= own[:, 1])).any(1) for k, own in self.spans.items()
        ]
        return ~np.logical_and.reduce(inside)


def constraint_of(given: Any, factors: Sequence[Factor], what: str) -> Sum | Forbidden:
    if not isinstance(given, Mapping) or ("sum" in given) == ("forbid" in given):
        raise ValueError(f"{what} is {given!r}. Give a `sum` with `equals`, `at_least` or `at_most`, or else `forbid`.")
    require_keys(given, ("sum", "equals", "at_least", "at_most") if "sum" in given else ("forbid",), what)
    terms = given.get("sum", given.get("forbid"))
    terms = dict.fromkeys(terms, 1) if "sum" in given and isinstance(terms, list | tuple) else terms
    if not isinstance(terms, Mapping) or not terms:
        raise ValueError(f"{what} has {terms!r}. Map each of its factors to a weight, or to the forbidden values.")
    names = [factor.name for factor in factors]
    for name in terms:
        if name not in names:
            raise ValueError(f"{what} names {name!r}, which is no factor. Choose from {names}.")
    own = {names.index(name): value for name, value in terms.items()}
    if "forbid" in given:
        return Forbidden({k: _spans(factors[k], value, what) for k, value in own.items()})
    for k, weight in own.items():
        if not (isinstance(factors[k], Quantity) and is_number(weight) and weight):
            raise ValueError(f"{what} cannot add up {names[k]!r}. It needs numeric factors, and weights other than 0.")
    if ("equals" in given) == ("at_least" in given or "at_most" in given):
        raise ValueError(f"{what} needs either `equals`, or one or both of `at_least` and `at_most`.")
    limits = [given.get("equals", given.get(side)) for side in ("at_least", "at_most")]
    return Sum(np.array([own.get(k, 0) for k in range(len(names))], float), *ends(limits, f"{what}'s limits"))


def _spans(factor: Factor, given: Any, what: str) -> np.ndarray:
    if isinstance(factor, Quantity) and isinstance(given, tuple | Mapping):
        span = given.get("range", given) if isinstance(given, Mapping) else given
        return np.array([ends(span, f"{what}'s ends for {factor.name!r}")])
    if factor.levels is None:
        raise ValueError(
            f"{what} forbids {given!r} for {factor.name!r}, which has no steps. Give {{range = [LOW, HIGH]}}."
        )
    cells = list(given) if isinstance(given, list | tuple) else [given]
    values = factor.read(pd.Series(cells, dtype=object))
    for position in np.flatnonzero(np.isnan(values)):
        raise ValueError(f"{what} forbids {cells[position]!r} for {factor.name!r}. Give {factor.allowed}.")
    return np.column_stack([values, values])
