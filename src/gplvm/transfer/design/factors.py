"""The factors of an experiment: what an experimenter can set.

Inside the optimiser each factor is a column of floats, with a class as its number. Both kinds of factor read a sheet's
cells, write them, and map to and from the unit interval, on which space-filling designs are drawn.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gplvm.data.columns.classes import positions_among
from gplvm.data.measurements import as_names
from gplvm.transfer.design.settings import is_number, read_range, require_known_keys

_MAX_LEVELS = 1_000_000  # they are all held in memory
_MAX_IN_MESSAGE = 20  # classes or levels
_EXTRAPOLATION_MARGIN = 0.05  # a setting extrapolates if it passes the measured ones by this share of their span


@dataclass(frozen=True)
class CategoricalFactor:
    """One of some classes, in no order."""

    name: Any
    classes: np.ndarray
    per_batch: bool = False  # whether it is the same for all the runs of a batch

    @property
    def levels(self) -> np.ndarray:
        """The numbers of the classes."""
        return np.arange(len(self.classes), dtype=float)

    @property
    def allowed(self) -> str:
        """The values that it may take, in words."""
        words = f"one of {', '.join(map(repr, self.classes[:_MAX_IN_MESSAGE]))}"
        return f"{words}, ..." if len(self.classes) > _MAX_IN_MESSAGE else words

    def read(self, cells: pd.Series) -> np.ndarray:
        """The number of each cell's class, or NaN for a cell that is not allowed."""
        positions = positions_among(cells, self.classes)
        return np.where((positions < 0) | cells.isna().to_numpy(), np.nan, positions)

    def write(self, values: np.ndarray) -> np.ndarray:
        """The cells for these values."""
        return self.classes[values.astype(int)]

    def from_unit(self, fractions: np.ndarray) -> np.ndarray:
        """The values at these points of the unit interval, which the classes share equally."""
        return np.floor(fractions % 1 * len(self.classes))

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """The middle of each class's part of the unit interval."""
        return (values + 0.5) / len(self.classes)

    def snap(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that can be set."""
        return values.round()

    def distances(self, values: np.ndarray, other: float) -> np.ndarray:
        """1 for another class, and 0 for the same."""
        return (values != other).astype(float)

    def is_beyond(self, measured: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each value is a class that has never been measured."""
        return ~np.isin(values, measured)

    def covering(self, _values: np.ndarray) -> "CategoricalFactor":
        """The factor as it is, since it has no range to widen."""
        return self


@dataclass(frozen=True)
class NumericFactor:
    """A number in a range, or if there are `levels`, one of those."""

    name: Any
    low: float
    high: float
    log: bool  # whether it is spread and modelled on a log scale
    levels: np.ndarray | None
    listed: bool = False  # whether the levels were given one by one, so that a new run may have no other
    per_batch: bool = False  # whether it is the same for all the runs of a batch

    @property
    def allowed(self) -> str:
        """The values that it may take, in words."""
        if self.listed and self.levels is not None:
            return f"one of {', '.join(f'{level:g}' for level in self.levels[:_MAX_IN_MESSAGE])}"
        return f"a number from {self.low:g} to {self.high:g}"

    def read(self, cells: pd.Series) -> np.ndarray:
        """The number in each cell, or NaN for one that is not allowed. It may lie between two steps."""
        values = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float)
        nearest = self.snap(values) if self.listed else values.clip(self.low, self.high)
        return np.where(np.isclose(values, nearest, rtol=1e-9, atol=0), nearest, np.nan)

    def write(self, values: np.ndarray) -> np.ndarray:
        """The cells for these values, which are integers if every level is."""
        is_whole = self.levels is not None and not (self.levels % 1).any() and not (values % 1).any()
        return values.astype(int) if is_whole else values

    def from_unit(self, fractions: np.ndarray) -> np.ndarray:
        """The values at these points of the unit interval."""
        levels = self._equally_likely_levels
        if levels is not None:
            return levels[(fractions * len(levels)).astype(int).clip(0, len(levels) - 1)]
        low, high = self._on_scale(np.array([self.low, self.high]))
        values = low + fractions * (high - low)
        return self.snap(np.exp(values) if self.log else values)

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `from_unit`."""
        levels = self._equally_likely_levels
        if levels is not None:
            return (np.interp(values, levels, np.arange(len(levels))) + 0.5) / len(levels)
        return self.fraction_of_range(values)

    def fraction_of_range(self, values: np.ndarray) -> np.ndarray:
        """From 0 at `low` to 1 at `high`, on its linear or log scale."""
        low, high = self._on_scale(np.array([self.low, self.high]))
        return (self._on_scale(values) - low) / (high - low or 1)

    def snap(self, values: np.ndarray) -> np.ndarray:
        """The nearest level, or else the value rounded to about a thousandth of the range, as anyone would set it."""
        if self.levels is not None:
            midpoints = (self.levels[1:] + self.levels[:-1]) / 2
            return self.levels[np.searchsorted(midpoints, values)]
        values = values.clip(self.low, self.high)
        width = self.high - self.low or 1
        size = np.minimum(values, width) if self.log else width
        steps_per_unit = 10 ** (3 - np.floor(np.log10(3 * size)))
        return without_float_noise(np.round(values * steps_per_unit) / steps_per_unit).clip(self.low, self.high)

    def distances(self, values: np.ndarray, other: float) -> np.ndarray:
        """From each value to another, as a share of the range."""
        return np.abs(self.fraction_of_range(values) - self.fraction_of_range(np.array(other)))

    def is_beyond(self, measured: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each value lies clearly outside the span of the measured ones."""
        span = self.fraction_of_range(np.array([measured.min(), measured.max()]))
        fractions = self.fraction_of_range(values)
        return np.abs(fractions - fractions.clip(*span)) > _EXTRAPOLATION_MARGIN * np.ptp(span) + 1e-9

    def covering(self, values: np.ndarray) -> "NumericFactor":
        """The same factor, with its range widened to hold these values."""
        return replace(self, low=values.min(initial=self.low), high=values.max(initial=self.high))

    @property
    def _equally_likely_levels(self) -> np.ndarray | None:
        """Listed levels, and steps on a linear scale, share the unit interval equally. Steps on a log scale do not."""
        return self.levels if self.listed or not self.log else None

    def _on_scale(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.log else values


Factor = CategoricalFactor | NumericFactor


def without_float_noise(values: np.ndarray) -> np.ndarray:
    """The values to 12 digits, so that 0.1 + 0.2 is written as 0.3."""
    return np.array([float(f"{value:.12g}") for value in values])


def factor_of(name: Any, given: Any) -> Factor:
    """Read one entry of a campaign's `factors`: a list of values, a tuple (low, high), or a dict."""
    what = f"The factor {name!r}"
    if isinstance(given, tuple) and len(given) == 2 and all(map(is_number, given)):
        given = {"range": given}
    elif not isinstance(given, Mapping):
        given = {"values": given}
    require_known_keys(given, ("values", "range", "step", "whole", "log", "per_batch"), what)
    is_listed = "values" in given
    has_steps = "step" in given or "whole" in given
    if is_listed == ("range" in given) or (is_listed and has_steps):
        raise ValueError(f"{what} needs either `values`, or a `range` with any `step` or `whole`.")
    factor = _listed_factor(name, given, what) if is_listed else _ranged_factor(name, given, what)
    if given.get("log") and (isinstance(factor, CategoricalFactor) or factor.low <= 0):
        raise ValueError(f"{what} is on a log scale, so it needs numbers above zero. Change them, or leave out `log`.")
    return replace(factor, per_batch=bool(given.get("per_batch")))


def _listed_factor(name: Any, given: Mapping, what: str) -> Factor:
    """Numbers are the levels of a numeric factor, and anything else is classes."""
    values = given["values"]
    if isinstance(values, Iterable) and not isinstance(values, str):
        values = list(values)
    if not isinstance(values, list) or not values:
        raise ValueError(f"{what} is {values!r}. Give a list of its classes or levels, or a range.")
    if all(map(is_number, values)):
        levels = np.unique(np.array(values, float))
        return NumericFactor(name, levels.min(), levels.max(), bool(given.get("log")), levels, listed=True)
    distinct_names = {str(value).strip() for value in values} - {""}
    if len(distinct_names) < len(values):
        raise ValueError(f"{what} has a blank class, or one twice: {values}. Give each its own name.")
    return CategoricalFactor(name, as_names(values))


def _ranged_factor(name: Any, given: Mapping, what: str) -> NumericFactor:
    """A range, with levels if it has a `step` or is `whole`."""
    low, high = read_range(given["range"], f"The ends of the factor {name!r}")
    if not np.isfinite(high - low):
        raise ValueError(f"{what} has the range {given['range']}. Give two finite numbers.")
    log = bool(given.get("log"))
    whole = bool(given.get("whole"))
    step = given.get("step", 1 if whole else None)
    if step is None:
        return NumericFactor(name, low, high, log, levels=None)

    if not is_number(step) or step <= 0 or (high - low) / step > _MAX_LEVELS or (whole and step % 1):
        raise ValueError(f"{what} has the step {step!r}. Give one above zero, with under a million in its range.")
    first = np.ceil(low) if whole else low
    levels = first + step * np.arange(np.floor((high - first) / step + 1e-9) + 1)
    is_zero = np.abs(levels) < 1e-9 * step
    levels = without_float_noise(np.where(is_zero, 0, levels))
    if not len(levels):
        raise ValueError(f"{what} has no whole number from {low:g} to {high:g}. Widen its range.")
    return NumericFactor(name, low, high, log, levels)
