"""Compressing the bad tail of a response, so that a few terrible results do not hide the differences among good ones.

It follows the half-rank warping of Song et al. (2024). Results that are better than the median stay as they are. The
others are moved towards it, to where their ranks would put them in a normal tail as wide as the good half.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from gplvm.transfer.design.goals import Goal

_MIN_GOOD_RESULTS = 3  # fewer say little of the good half's spread
_HEAVY_TAIL = 3.0  # a worst result so many of those spreads below the median is rare in a normal sample
_TAIL_WIDTH = 1.5  # of the compressed tail, in those spreads; a little slack leaves the mildly bad results alone
_NORMAL_QUANTILES = ndtri((np.arange(200) + 0.5) / 200)


class Warp(NamedTuple):
    """An increasing, piecewise linear function. Beyond its knots it has a slope of one."""

    measured: np.ndarray
    warped: np.ndarray

    def forward(self, values: np.ndarray) -> np.ndarray:
        """From the user's units to the model's."""
        return _interpolate(values, self.measured, self.warped)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """From the model's units to the user's."""
        return _interpolate(values, self.warped, self.measured)

    def summarise(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A centre and a standard deviation in the user's units, for normal predictions in the model's.

        They are the median, and the standard deviation of a normal that is as near to that with a probability of 90%.
        Moments would be ruled by a small chance of a terrible result.
        """
        median = self.inverse(mean)
        distances = np.abs(self.inverse(mean + np.outer(_NORMAL_QUANTILES, std)) - median)
        return median, np.quantile(distances, 0.9, axis=0) / np.quantile(np.abs(_NORMAL_QUANTILES), 0.9)


IDENTITY = Warp(np.zeros(1), np.zeros(1))


def half_rank_warp(goal: Goal, values: np.ndarray, is_target: np.ndarray) -> Warp | None:
    """The warp for these results, or None unless their bad tail is heavy.

    All tasks share it, so that they stay comparable. The best quarter of the task to improve is never compressed.
    """
    utilities = goal.utility(values)
    pivot = np.median(utilities)
    if is_target.sum() >= _MIN_GOOD_RESULTS:
        pivot = min(pivot, np.quantile(utilities[is_target], 0.75))
    margins = utilities[utilities > pivot] - pivot
    if len(margins) < _MIN_GOOD_RESULTS:
        return None
    spread = np.sqrt(np.mean(margins**2))
    if utilities.min() >= pivot - _HEAVY_TAIL * spread:
        return None

    is_bad = utilities < pivot
    lower_half_quantiles = ndtri((rankdata(utilities[is_bad]) - 0.5) / is_bad.sum() / 2)
    gains = (pivot + _TAIL_WIDTH * spread * lower_half_quantiles - utilities[is_bad]).clip(0)
    warped = values.copy()
    warped[is_bad] += np.sign(goal.ideal - values[is_bad]) * gains
    if np.isfinite(goal.ideal):  # both sides of a target must stay as they are, even one that has no good result
        ends = goal.ideal + np.array([-1, 1]) * (goal.utility(np.array(goal.ideal)) - pivot)
        values = np.concatenate([values, ends])
        warped = np.concatenate([warped, ends])
    knots, first = np.unique(values, return_index=True)
    return Warp(knots, warped[first])


def _interpolate(values: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    inside = values.clip(knots[0], knots[-1])
    return np.interp(inside, knots, images) + (values - inside)
