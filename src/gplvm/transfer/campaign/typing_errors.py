"""Results that may be typing errors, such as 850 among yields up to 90. They are found by a gap ratio (Dixon, 1950).

A breakthrough looks the same. So such a result is queried, and is at most a hint to the model.
"""

from typing import NamedTuple

import numpy as np

from gplvm.transfer.design.goals import Goal

_MIN_RESULTS = 6  # fewer cannot show what is usual
_MAX_SHARE = 0.1  # of the results, beyond which the far ones confirm each other
_GAP_RATIO = 4.0  # of the gap to the spread of the rest; ten exponential draws pass it once in two hundred times
_MAGNITUDE_RATIO = 3.0  # a bad result is common enough, so it is queried only if it also has this many times their size


class Hints(NamedTuple):
    """Results as a model should take them."""

    values: np.ndarray
    std: np.ndarray  # the error of a queried result, and otherwise zero


def find_typing_errors(goal: Goal, values: np.ndarray) -> np.ndarray:
    """A mask over one task's results. A limit of the goal vouches for every result on its side."""
    is_queried = np.zeros(len(values), bool)
    for side, limit in zip((-1, 1), goal.limits, strict=True):
        if len(values) < _MIN_RESULTS or np.isfinite(limit):
            continue
        is_far = _far_above_the_rest(side * values)
        rest = values[~is_far]
        would_win = goal.utility(values) > goal.utility(rest).max()
        has_extra_digit = (np.abs(values) > _MAGNITUDE_RATIO * np.abs(rest).max()) & (values * np.median(rest) > 0)
        is_queried |= is_far & (would_win | has_extra_digit)
    return is_queried


def as_hints(values: np.ndarray, is_queried: np.ndarray) -> Hints:
    """One task's results, with each queried one winsorised to just beyond the rest, and given a large error."""
    rest = values[~is_queried]
    if not is_queried.any() or len(rest) < 2:
        return Hints(values, np.zeros(len(values)))
    low, lower_quartile, upper_quartile, high = np.quantile(rest, [0, 0.25, 0.75, 1])
    winsorised = values.clip(low - (upper_quartile - low) / 2, high + (high - lower_quartile) / 2)
    spread = np.where(values > high, high - lower_quartile, upper_quartile - low)
    return Hints(winsorised, np.where(is_queried, spread / 3, 0))


def _far_above_the_rest(values: np.ndarray) -> np.ndarray:
    """A mask of the few highest values, if a wide gap parts them from the others."""
    descending = np.sort(values)[::-1]
    for n_far in range(max(1, int(_MAX_SHARE * len(values))), 0, -1):
        lowest_far = descending[n_far - 1]
        lower_quartile, upper_quartile, highest = np.quantile(descending[n_far:], [0.25, 0.75, 1])
        spread = highest - lower_quartile
        # Results that span decades have wide gaps at the top, so the gap must stand out on a log scale too.
        spans_decades = lower_quartile > 0 and lowest_far / highest < highest / upper_quartile
        if spread > 0 and lowest_far - highest > _GAP_RATIO * spread and not spans_decades:
            return values >= lowest_far
    return np.zeros(len(values), bool)
