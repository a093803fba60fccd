"""Plots of an assessment."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.utils.validation import check_is_fitted

from gplvm.assessment import Assessment, views
from gplvm.assessment.dimensions import expected_explained, gains, n_needed, percent
from gplvm.models.multiview import MultiViewGPLVM
from gplvm.plot.canvas import ACCENT, MUTED, axes, plain

_MOST_NAMED = 12


def dimensions(assessment: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the variation that the first dimensions reproduce. Those that add little are grey.

    In place of an `Assessment` it takes a fitted model, and draws the shares that the model expects of its own rows.
    """
    ax, shares = axes(ax, (5, 3)), _shares_of(assessment)
    numbers, added, needed = np.arange(1, len(shares) + 1), gains(shares), n_needed(shares)
    ax.bar(numbers, added.cumsum() - added, color="#dde7f0")
    bars = ax.bar(numbers, added, bottom=added.cumsum() - added, color=np.where(numbers <= needed, ACCENT, MUTED))
    if len(shares) <= _MOST_NAMED:
        ax.set_xticks(numbers, [f"h{number}" for number in numbers])
        ax.bar_label(bars, [percent(share) for share in shares], size=8)
    ax.set(ylabel="variation reproduced so far", ylim=(0, 1.1), xlim=(0.4, max(len(shares), 3) + 0.6))
    ax.set_title(f"{needed} {'dimension matters' if needed == 1 else 'dimensions matter'}", size="medium")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def skill(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw how well each column's hidden cells are predicted. Of many columns, the best and the worst."""
    if not isinstance(assessment, Assessment):
        raise TypeError(f"skill takes the result of gplvm.assess(model, data), not a {type(assessment).__name__}.")
    ax, skills = axes(ax, (5, 3)), assessment.columns["skill"].dropna().sort_values()
    title, half = "Skill at predicting hidden cells", _MOST_NAMED // 2
    if len(skills) > _MOST_NAMED:
        title, skills = f"{title}: best and worst of {len(skills):,}", skills.iloc[np.r_[:half, -half:0]]
    bars = ax.barh(np.arange(len(skills)), skills.clip(lower=0), color=ACCENT)
    ax.bar_label(bars, [f"{own:.2f}" for own in skills], size=8, padding=2)
    names = [plain(name[:24] if isinstance(name, str) else f"column {name + 1}") for name in skills.index]
    ax.set_yticks(np.arange(len(skills)), names, size=8)
    ax.set(xlabel="0 is no better than the average, and 1 is perfect", xlim=(0, 1.1))
    ax.set_title(title, size="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _shares_of(source: Any) -> np.ndarray:
    if isinstance(source, Assessment):
        return source.dimensions["explained"].to_numpy()
    check_is_fitted(source)
    if isinstance(source, MultiViewGPLVM):
        return views.explained(source.table_, source.table_.anchors, source.table_.own)
    return expected_explained(source.map_, source.embedding_)
