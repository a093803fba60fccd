"""Plots of an assessment: the variation that the dimensions reproduce, and each column's skill."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.utils.validation import check_is_fitted

from gplvm.assessment import Assessment
from gplvm.assessment.dimensions import DimensionSummary, percent
from gplvm.assessment.result import dimension_summary
from gplvm.models.base import dimension_names
from gplvm.plot.canvas import ACCENT, MOST_NAMED_BARS, MUTED, PANEL_SIZE, axes, plain

_LONGEST_NAME = 24  # characters, so that a name leaves room for its bar


def dimensions(assessment: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the variation that each dimension accounts for. Those that add little are grey.

    In place of an `Assessment` it takes a fitted model, and draws the shares that the model expects of its own rows.
    """
    summary = _summary(assessment)
    shares = summary.shares
    numbers = np.arange(1, len(shares) + 1)
    needed = summary.n_needed

    ax = axes(ax, PANEL_SIZE)
    bars = ax.bar(numbers, shares, color=np.where(numbers <= needed, ACCENT, MUTED))
    if len(shares) <= MOST_NAMED_BARS:
        ax.set_xticks(numbers, dimension_names(len(shares)))
        ax.bar_label(bars, [percent(share) for share in shares], size=8)
    ax.set(
        ylabel="share of the variation", ylim=(0, max(1.15 * shares.max(), 0.1)), xlim=(0.4, max(len(shares), 3) + 0.6)
    )
    titles = {0: "No structure was found", 1: "1 dimension matters"}
    ax.set_title(titles.get(needed, f"{needed} dimensions matter"), size="medium")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def skill(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw how well each column's hidden cells are predicted. Of many columns, the best and the worst."""
    if not isinstance(assessment, Assessment):
        raise TypeError(f"skill takes the result of gplvm.assess(model, data), not a {type(assessment).__name__}.")
    skills = assessment.columns["skill"].dropna().sort_values()
    title = "Skill at predicting hidden cells"
    if len(skills) > MOST_NAMED_BARS:
        title += f": best and worst of {len(skills):,}"
        skills = pd.concat([skills.head(MOST_NAMED_BARS // 2), skills.tail(MOST_NAMED_BARS // 2)])

    ax = axes(ax, PANEL_SIZE)
    positions = np.arange(len(skills))
    bars = ax.barh(positions, skills.clip(lower=0), color=ACCENT)
    ax.bar_label(bars, [f"{value:.2f}" for value in skills], size=8, padding=2)
    ax.set_yticks(positions, [_column_label(name) for name in skills.index], size=8)
    ax.set(xlabel="0 is no better than the average, and 1 is perfect", xlim=(0, 1.1))
    ax.set_title(title, size="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _summary(assessment_or_model: Any) -> DimensionSummary:
    if isinstance(assessment_or_model, Assessment):
        return dimension_summary(assessment_or_model)
    check_is_fitted(assessment_or_model)
    return DimensionSummary.expected(assessment_or_model)


def _column_label(name: Any) -> str:
    return plain(name[:_LONGEST_NAME]) if isinstance(name, str) else f"column {name + 1}"
