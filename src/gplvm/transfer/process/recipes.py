"""Variants of a planned run, and the search for the best: Sobol points, and then random steps from the leaders."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

from gplvm.transfer.process.feeds import EXACT
from gplvm.transfer.process.runs import ColumnRoles, ProcessRun, read_runs
from gplvm.transfer.ranges import read_bounds

_N_SOBOL_POINTS = 128  # each costs a roll-out; Sobol points are balanced at a power of two
_N_LEADERS = 4  # the best variants so far, about which each round searches
_N_PERTURBATIONS = 16  # of each of those
_STEP_SIZES = (0.15, 0.04)  # the standard deviation in each round, as a share of the bounds
_TIME_DIGITS = 2  # a chosen time is rounded to about a hundredth of the interval between the plan's rows


class _Switch(NamedTuple):
    """The start or the end of a feed."""

    feed: str  # its column
    is_start: bool


def chosen_value(plan: pd.DataFrame, roles: ColumnRoles, name: str) -> float:
    """The value that a suggested plan gives to one of the things that were varied."""
    switch = _switches(roles).get(name)
    if switch is None:
        return max(plan[name].dropna(), key=abs)  # its column holds that value, and otherwise zeros or blanks
    feeding_rows = np.flatnonzero(plan[switch.feed].iloc[:-1])
    if not len(feeding_rows):
        return np.nan
    return plan[roles.time].iloc[feeding_rows[0] if switch.is_start else feeding_rows[-1] + 1]


def _switches(roles: ColumnRoles) -> dict[str, _Switch]:
    """The times that can be varied, by name. A state or a setting of the same name takes precedence."""
    switches = {f"{feed}_start": _Switch(feed, is_start=True) for feed in roles.feed_columns}
    switches |= {f"{feed}_end": _Switch(feed, is_start=False) for feed in roles.feed_columns}
    return {name: switch for name, switch in switches.items() if name not in (*roles.states, *roles.settings)}


class RecipeSpace:
    """The variants of one planned run in which some columns take values within `bounds`.

    A varied setting holds throughout, a feed wherever the plan feeds at all, and a state at the start. Where a
    feed's start or end is varied, the plan gains a row at that time.
    """

    def __init__(self, plan: pd.DataFrame, roles: ColumnRoles, bounds: Mapping, feed_timings: np.ndarray) -> None:
        runs = read_runs(plan, roles)
        if len(runs) > 1 or len(plan) < 2:
            raise ValueError(f"The plan has {len(runs)} runs in {len(plan)} rows. Give one, from its start to its end.")
        (run,) = runs
        self._switches = _switches(roles)
        variable = [*roles.states, *roles.settings, *roles.feed_columns, *self._switches]
        if not isinstance(bounds, Mapping) or not bounds or set(bounds) - set(variable):
            raise ValueError(f"bounds is {bounds!r}. Give (low, high) for one or more of {variable}.")
        self._roles = roles
        self._timing_of_feed = dict(zip(roles.feeds, feed_timings, strict=True))
        self._names = sorted(bounds, key=lambda name: name in self._switches)  # a rate is set before its times
        self.times = run.times
        self._decimals = _TIME_DIGITS - round(np.log10(np.median(np.diff(run.times))))
        self.low, self.high = read_bounds(bounds, self._names)
        self._plan = plan.iloc[run.rows].reset_index(drop=True)
        self._plan.loc[1:, list(roles.states)] = np.nan
        for name, low, high in zip(self._names, self.low, self.high, strict=True):
            column = self._switches[name].feed if name in self._switches else name
            if column in roles.feeds and not self._plan[column].iloc[:-1].any():  # the last row's rate never applies
                raise ValueError(f"The plan's {column!r} is always 0. Give it any rate in the rows in which to feed.")
            if name in self._switches and not run.times[0] <= low <= high <= run.times[-1]:
                raise ValueError(
                    f"The bounds of {name!r} are {bounds[name]}. "
                    f"Keep them within the plan, from {run.times[0]:g} to {run.times[-1]:g}."
                )
        self._check_order_of_switches()

    def _check_order_of_switches(self) -> None:
        """Raise an error if some feed could never start before it ends."""
        low = dict(zip(self._names, self.low, strict=True))
        high = dict(zip(self._names, self.high, strict=True))
        for feed in self._roles.feed_columns:
            if not any(self._switches[name].feed == feed for name in self._names if name in self._switches):
                continue
            feeding_rows = np.flatnonzero(self._plan[feed].iloc[:-1])
            earliest_start = low.get(f"{feed}_start", self.times[feeding_rows[0]])
            latest_end = high.get(f"{feed}_end", self.times[feeding_rows[-1] + 1])
            if earliest_start >= latest_end:
                raise ValueError(
                    f"{feed!r} would start at {earliest_start:g} or later, and end by {latest_end:g}. "
                    "Give bounds that let it start before it ends."
                )

    def plan_with(self, values: np.ndarray) -> pd.DataFrame:
        """The plan, with a value for each varied column."""
        plan = self._plan.copy()
        time_of = {}
        for name, value in zip(self._names, values, strict=True):
            if name in self._switches:
                time_of[self._switches[name]] = np.clip(round(value, self._decimals), self.times[0], self.times[-1])
            elif name in self._roles.feeds:
                plan[name] = np.where(plan[name].fillna(0) != 0, value, 0)
            elif name in self._roles.settings:
                plan[name] = value
            else:
                plan[name] = np.where(plan.index == 0, value, np.nan)
        for feed in dict.fromkeys(switch.feed for switch in time_of):
            start = time_of.get(_Switch(feed, is_start=True))
            end = time_of.get(_Switch(feed, is_start=False))
            plan = self._feed_between(plan, feed, start, end)
        return plan

    def minimise(self, loss: Callable[[list[ProcessRun]], np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
        """The plan with the lowest loss that the search finds. `loss` takes many runs at once."""

        def losses_at(points: np.ndarray) -> np.ndarray:
            return loss([run for values in points for run in read_runs(self.plan_with(values), self._roles)])

        width = self.high - self.low
        points = self.low + width * qmc.Sobol(len(width), seed=rng).random(_N_SOBOL_POINTS)
        losses = losses_at(points)
        for step_size in _STEP_SIZES:
            leaders = points[np.argsort(losses)[:_N_LEADERS]].repeat(_N_PERTURBATIONS, axis=0)
            perturbed = (leaders + step_size * width * rng.standard_normal(leaders.shape)).clip(self.low, self.high)
            points = np.vstack([points, perturbed])
            losses = np.concatenate([losses, losses_at(perturbed)])
        return self.plan_with(points[losses.argmin()])

    def _feed_between(self, plan: pd.DataFrame, feed: str, start: float | None, end: float | None) -> pd.DataFrame:
        """The plan with a feed's start or end moved. Its first and last rates extend as far as that needs."""
        times = plan[self._roles.time].to_numpy(float)
        rates = plan[feed].to_numpy(float)
        feeding_rows = np.flatnonzero(rates[:-1])
        if not len(feeding_rows):
            return plan
        moved = [time for time in (start, end) if time is not None]
        timing = self._timing_of_feed[feed]
        if timing != EXACT:  # a second row, just beside the change, leaves it no room to be early or late
            moved += [round(time + timing * 10.0**-self._decimals, self._decimals) for time in moved]
        new_times = np.union1d(times, np.clip(moved, times[0], times[-1]))

        first = feeding_rows[0]
        last = feeding_rows[-1]
        start = times[first] if start is None else start
        end = times[last + 1] if end is None else end
        is_on = (start <= new_times) & (new_times < end)
        latest_row = np.searchsorted(times, new_times, "right") - 1
        plan = plan.iloc[latest_row].reset_index(drop=True)
        plan[self._roles.time] = new_times
        plan[feed] = np.where(is_on, rates[latest_row.clip(first, last)], 0)
        plan.loc[1:, list(self._roles.states)] = np.nan
        return plan
