"""Whether 92% in a sheet means 92 or 0.92. It is read as shown, unless its column is clearly kept in fractions."""

import numpy as np
import pandas as pd

from gplvm.data.columns import limits
from gplvm.transfer.design.factors import Factor, NumericFactor
from gplvm.transfer.design.goals import Goal
from gplvm.transfer.design.settings import is_number

_MAX_ROWS_IN_MESSAGE = 5
_SMALLEST_USUAL_SHARE = 0.1  # of the top of a linear range; most settings are larger


def factor_is_in_points(factor: Factor, cells: pd.Series) -> bool:
    """Whether a factor's 25% is 25. The reading that is nearer to its usual settings, on a log scale, wins.

    Counting the cells within the range would not do: old runs may lie outside it, and 0 to 30 holds every fraction.
    """
    if not isinstance(factor, NumericFactor):
        return False
    shown = _percentages(cells).dropna().abs()
    shown = shown[shown > 0].to_numpy()
    smallest, largest = sorted([abs(factor.low), abs(factor.high)])
    if not factor.log:
        smallest = _SMALLEST_USUAL_SHARE * largest
    if not len(shown) or largest == 0:
        return bool(largest > 1)

    def distance_from_usual(sizes: np.ndarray) -> float:
        return np.abs(np.log(sizes / sizes.clip(smallest, largest))).sum()

    as_points = distance_from_usual(shown)
    as_fractions = distance_from_usual(shown / 100)
    return bool(largest > 1 if np.isclose(as_points, as_fractions) else as_points < as_fractions)


def response_is_in_points(goal: Goal, cells: pd.Series) -> bool:
    """Whether a response's 92% is 92, by the size of its plain results and of the numbers in its goal."""
    shown = _percentages(cells).dropna().abs()
    plain = [limits.censored_number(str(cell)).value for cell in cells]
    largest_plain = _largest(plain)
    largest_stated = _largest([goal.aim, *goal.within, *goal.limits])
    largest = max(largest_plain, largest_stated)
    if largest == 0 or largest > 1:
        return True
    _, highest_possible = goal.limits
    if shown.empty or shown.max() > highest_possible:
        return False
    is_trace = shown.median() <= 10 * largest  # so, on a log scale, nearer to it as points than as fractions
    if not is_trace and not largest_stated:
        rows = ", ".join(map(str, shown.index[:_MAX_ROWS_IN_MESSAGE]))
        raise ValueError(
            f"Column {cells.name!r} has percentages (in rows {rows}) among plain numbers of at most 1, which may be "
            "fractions or percentages too. Write them all alike, or give the goal `limits` of [0, 100] or [0, 1]."
        )
    return bool(is_trace)


def without_percent_signs(cells: pd.Series, *, in_points: bool) -> pd.Series:
    """The cells with each percentage, or limit such as >95%, as a plain one."""
    plain = cells.to_numpy(object, copy=True)
    for position, shown in enumerate(_percentages(cells)):
        if not np.isnan(shown):
            side = limits.split_side(plain[position]).side
            plain[position] = limits.with_side(side, f"{shown if in_points else shown / 100:.12g}")
    return pd.Series(plain, cells.index, object, cells.name)


def _percentages(cells: pd.Series) -> pd.Series:
    """The number before each cell's percent sign, or NaN."""

    def percentage(cell: object) -> float:
        if isinstance(cell, str) and cell.strip().endswith("%"):
            return limits.censored_number(cell.strip().removesuffix("%")).value
        return np.nan

    return pd.Series([percentage(cell) for cell in cells.tolist()], cells.index, float)


def _largest(values: list) -> float:
    return max((abs(value) for value in values if is_number(value)), default=0)
