"""The figures of a campaign's page: its progress, and the effect of each factor."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gplvm.plot.canvas import ACCENT, MUTED, plain
from gplvm.transfer.campaign.sheet import SheetRuns
from gplvm.transfer.campaign.verdicts import CANNOT_TELL
from gplvm.transfer.design.factors import CategoricalFactor, Factor
from gplvm.transfer.design.goals import UNBOUNDED, Goal, objectives_among

_PANELS_PER_ROW = 3
_PANEL_SIZE = (4.2, 3.2)  # inches
_UNSURE = "#5b6675"  # the colour of an effect that the runs cannot tell from none
_QUERIED = "#d9730d"
_LONGEST_CLASS = 20  # characters, on an axis
_LEVEL_TEXT_WIDTH = 36  # characters of the classes' names that fit side by side under a panel


def progress_figure(goals: Sequence[Goal], runs: SheetRuns, row_numbers: np.ndarray, is_best: np.ndarray) -> Figure:
    """A panel for each response by row, and one for each further objective against the first."""
    first, *further = objectives_among(goals)
    figure, panels = _panels(len(goals) + len(further))
    colours = np.where(is_best, ACCENT, MUTED)
    results = np.where(runs.queried, np.nan, runs.results)
    is_within_ranges = np.ones(runs.n_runs, bool)
    for goal, values in zip(goals, runs.comparable_results.T, strict=True):
        if goal.within != UNBOUNDED:
            is_within_ranges &= goal.violation(values) == 0
    for k, goal in enumerate(goals):
        ax = panels[k]
        ax.scatter(row_numbers, results[:, k], c=colours, zorder=3)
        may_be_a_record = is_within_ranges & ~np.isnan(results[:, k])
        _draw_goal(ax, goal, row_numbers[may_be_a_record], results[may_be_a_record, k])
        for run in np.flatnonzero(runs.queried[:, k]):  # at the edge, so that it does not squash the rest
            is_high = runs.results[run, k] > np.nanmedian(results[:, k])
            label = f"{runs.results[run, k]:g}?"
            height = 1.02 if is_high else 0.02
            ax.text(row_numbers[run], height, label, transform=ax.get_xaxis_transform(), color=_QUERIED, ha="center")
        ax.set(xlabel="row of the sheet", ylabel=plain(goal.name), xlim=(row_numbers.min() - 1, row_numbers.max() + 1))
        ax.locator_params(axis="x", integer=True)
    for ax, k in zip(panels[len(goals) :], further, strict=True):
        ax.scatter(results[:, k], results[:, first], c=colours)
        ax.set(xlabel=plain(goals[k].name), ylabel=plain(goals[first].name))
    return figure


def effects_figure(
    factors: Sequence[Factor], runs: SheetRuns, k: int, goal: Goal, ranked: pd.DataFrame, effects: pd.DataFrame
) -> Figure:
    """A panel for each factor of response `k`, on one scale. The tables are a `Check`'s `factors` and `effects`."""
    figure, panels = _panels(len(ranked))
    names = [factor.name for factor in factors]
    results = np.where(runs.queried[:, k], np.nan, runs.results[:, k])
    for number, (ax, name, verdict) in enumerate(zip(panels, ranked["factor"], ranked["verdict"], strict=True)):
        position = names.index(name)
        curve = effects[(effects["response"] == goal.name) & (effects["factor"] == name)]
        ax.scatter(runs.points[:, position], results, s=14, color=MUTED)
        _draw_effect(ax, factors[position], curve, _UNSURE if verdict.startswith(CANNOT_TELL) else ACCENT)
        ax.set_title(verdict.partition(":")[0], fontsize="medium", loc="right")
        ax.set_xlabel(plain(name))
        if number % _PANELS_PER_ROW == 0:
            ax.set_ylabel(plain(goal.name))
    limits = np.array([ax.get_ylim() for ax in panels])
    for ax in panels:
        ax.set_ylim(limits.min(), limits.max())
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    n_columns = min(count, _PANELS_PER_ROW)
    n_rows = ceil(count / _PANELS_PER_ROW)
    width, height = _PANEL_SIZE
    figure = Figure((width * n_columns, height * n_rows), layout="constrained")
    return figure, [figure.add_subplot(n_rows, n_columns, number + 1) for number in range(count)]


def _draw_goal(ax: Axes, goal: Goal, row_numbers: np.ndarray, values: np.ndarray) -> None:
    """The best of these results so far, and dotted lines at any target and range."""
    if goal.aim is not None and len(values):
        utilities = goal.utility(values)
        is_record = utilities == np.maximum.accumulate(utilities)
        latest_record = np.maximum.accumulate(np.where(is_record, np.arange(len(utilities)), 0))
        ax.step(row_numbers, values[latest_record], where="post", color=ACCENT)
    for level in (goal.aim, *goal.within):
        if isinstance(level, int | float) and np.isfinite(level):
            ax.axhline(level, color="k", linestyle=":", linewidth=1)


def _draw_effect(ax: Axes, factor: Factor, curve: pd.DataFrame, colour: str) -> None:
    """A line within its band, or for classes, a point with a bar for each."""
    if isinstance(factor, CategoricalFactor):
        positions = factor.levels
        labels = [_shortened(str(name)) for name in factor.classes]
        is_crowded = len(labels) * max(map(len, labels)) > _LEVEL_TEXT_WIDTH
        ax.set_xticks(positions, list(map(plain, labels)), rotation=90 if is_crowded else 0, fontsize="small")
        ax.set_xlim(-0.5, len(labels) - 0.5)
    else:
        positions = curve["setting"].to_numpy(float)
        ax.set_xscale("log" if factor.log else "linear")
    if isinstance(factor, CategoricalFactor) or len(positions) == 1:
        ax.vlines(positions, curve["low"], curve["high"], color=colour, alpha=0.35, linewidth=6)
        ax.plot(positions, curve["predicted"], "o", color=colour)
    else:
        ax.fill_between(positions, curve["low"], curve["high"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(positions, curve["predicted"], color=colour)


def _shortened(name: str) -> str:
    """The name, without its middle if it is long. Long names tend to differ at their ends."""
    half = _LONGEST_CLASS // 2
    return name if len(name) <= _LONGEST_CLASS else f"{name[:half]}…{name[-half:]}"
