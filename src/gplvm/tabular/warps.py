"""Monotone changes of scale, under which a skewed column depends on the others more simply (Snelson et al., 2004)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox, boxcox1p

from gplvm.tabular.kinds import FEW

_KNOTS = 60
_PLAINNESS = 2  # nats, by which a curve must beat the straight line


class Regression(NamedTuple):
    """A way to predict one column from the others, however it is warped."""

    values: np.ndarray  # (N,), with guesses in the gaps
    seen: np.ndarray  # (N,)
    misses: Callable[[np.ndarray], np.ndarray]  # at the rows that are seen, for each column of an (N, k) matrix


class Warp(NamedTuple):
    """Straight between its knots, and beyond them."""

    knots: np.ndarray
    heights: np.ndarray

    @classmethod
    def fitted(cls, values: np.ndarray, given: Regression | None = None, reluctance: float = 0) -> "Warp":
        """The likeliest of a few curves, scaled so that the values have mean 0 and variance 1.

        Unless the other columns are `given`, it makes the values themselves as normal as it can. A curve must
        beat the straight line by a further `reluctance`, in nats for each value.
        """
        distinct = np.unique(values)
        if distinct[-1] - distinct[0] <= 1e-12 * np.abs(distinct).max():
            return cls(distinct[0] + np.array([0, max(abs(distinct[0]), 1)]), np.array([0.0, 1]))
        warps = [cls(distinct[[0, -1]], np.array([0.0, 1]))]
        if len(distinct) > FEW:
            knots = _knots(distinct)
            warps += [cls(knots, heights) for curve in _curves(values) if (np.diff(heights := curve(knots)) > 0).all()]
        warps = [warp.standardised(values) for warp in warps]
        spread = np.ones(len(warps))
        if given and len(warps) > 1 and given.seen.sum() > FEW:
            misses = given.misses(np.column_stack([warp.forward(given.values) for warp in warps]))
            values, spread = given.values[given.seen], np.mean(misses**2, 0) + 1e-8
        scores = [warp.log_slopes(values).sum() for warp in warps] - len(values) * np.log(spread) / 2
        return warps[np.argmax(scores + (_PLAINNESS + reluctance * len(values)) * (np.arange(len(warps)) == 0))]

    def standardised(self, values: np.ndarray) -> "Warp":
        warped = self.forward(values)
        return self._replace(heights=(self.heights - warped.mean()) / (warped.std() or 1))

    def forward(self, values: np.ndarray) -> np.ndarray:
        return _along(values, self.knots, self.heights)

    def backward(self, warped: np.ndarray) -> np.ndarray:
        return _along(warped, self.heights, self.knots)

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.diff(self.heights) / np.diff(self.knots))[_pieces(values, self.knots)]


def _knots(distinct: np.ndarray) -> np.ndarray:
    """Some lie below a positive column's least value, so that a logarithm goes on bending there."""
    knots = np.r_[np.quantile(distinct, np.linspace(0, 1, _KNOTS)), np.linspace(distinct[0], distinct[-1], 8)[1:-1]]
    knots = np.unique(np.r_[knots, distinct[0] / 2.0 ** np.arange(1, 6) if distinct[0] > 0 else []])
    return knots[np.diff(knots, prepend=-np.inf) > 1e-9 * np.ptp(knots)]


def _curves(values: np.ndarray) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Powers of the values (Box and Cox, 1964), and of their distances from the middle (Yeo and Johnson, 2000)."""
    middle, spread = np.median(values), values.std()

    def from_middle(power: float, x: np.ndarray) -> np.ndarray:
        return np.sign(x - middle) * boxcox1p(np.abs(x - middle) / spread, np.where(x > middle, power, 2 - power))

    def from_zero(power: float, x: np.ndarray) -> np.ndarray:
        return boxcox(x / middle, power)

    yield from (partial(from_middle, power) for power in (-1.0, -0.5, 0.0, 0.5, 1.5, 2.0, 3.0))
    yield from (partial(from_zero, power) for power in (0.5, 0, -0.5, -1) if values.min() > 0)


def _pieces(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.searchsorted(knots[1:-1], x, side="right")


def _along(x: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    piece = _pieces(x, knots)
    return heights[piece] + (x - knots[piece]) * (np.diff(heights) / np.diff(knots))[piece]
