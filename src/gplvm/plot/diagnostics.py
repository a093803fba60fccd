"""Plots for judging a fit: the relevance of its dimensions, its convergence, and an overview."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gplvm.assessment import Assessment
from gplvm.models.base import dimension_names, is_latent_model
from gplvm.plot.assessed import dimensions, skill
from gplvm.plot.canvas import ACCENT, MOST_NAMED_BARS, MUTED, PANEL_SIZE, axes, plain
from gplvm.plot.maps import latent


def relevance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each dimension's share of the relevance as a bar. Those that were dropped are grey.

    That is how sharply the data changes along it. For how much it matters, see `dimensions`.
    For a model of several views, draw the share of each that each dimension explains.
    """
    check_is_fitted(model)
    view_shares = model.map_.description.view_shares
    if view_shares is not None:
        return _view_heatmap(view_shares, axes(ax, (6, 1.5 + 0.4 * len(view_shares))))

    shares = model.relevance_
    numbers = np.arange(1, len(shares) + 1)
    is_kept = numbers <= model.embedding_.shape[1]
    ax = axes(ax, PANEL_SIZE)
    bars = ax.bar(numbers, shares, color=np.where(is_kept, ACCENT, MUTED))
    if len(shares) <= MOST_NAMED_BARS:
        ax.set_xticks(numbers, dimension_names(len(shares)))
        percentages = [f"{share:.0%}" if share >= 0.01 else "<1%" for share in shares]
        ax.bar_label(bars, np.where(is_kept, percentages, "off"), size=8)
    ax.set(xlabel="latent dimension", ylabel="share of relevance", ylim=(0, 1.15 * shares.max()))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the best objective so far against time."""
    check_is_fitted(model)
    seconds, best = model.history_.T
    ax = axes(ax, PANEL_SIZE)
    ax.plot(seconds, best, color=ACCENT, marker="o", markevery=[-1], markersize=4)
    # The first few values are far below the rest, and would flatten the part that matters.
    span = best[-1] - best[len(best) // 25]
    if span > 0:
        ax.set_ylim(best[-1] - 1.05 * span, best[-1] + 0.08 * span)
    # Any estimator with a history can be drawn, such as one of tasks, which has no description.
    objective = model.map_.description.objective.name if is_latent_model(model) else "objective"
    ax.set(xlabel="seconds", ylabel=objective, xlim=(0, 1.05 * seconds[-1]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def overview(model: Any, labels: ArrayLike | None = None, *, assessment: Assessment | None = None) -> Figure:
    """Draw the picture of the training rows, beside how much each dimension reproduces.

    Below that is the convergence of the fit, or given an `assessment` of the training rows, its columns' skill.
    """
    check_is_fitted(model)
    if assessment:
        below = "skill"
    elif len(model.history_) > 1:
        below = "convergence"
    else:  # a fit in closed form has nothing to draw there
        below = "dimensions"
    layout: Any = [["map", "dimensions"], ["map", below]]
    figure, panels = plt.subplot_mosaic(layout, figsize=(11.5, 5.8), width_ratios=(1.6, 1), layout="constrained")

    latent(model, labels, ax=panels["map"])
    if model.map_.description.view_shares is None:
        dimensions(assessment or model, ax=panels["dimensions"])
    else:
        relevance(model, ax=panels["dimensions"])
    if assessment:
        skill(assessment, ax=panels["skill"])
    elif "convergence" in panels:
        convergence(model, ax=panels["convergence"])
    return figure


def _view_heatmap(shares: pd.DataFrame, ax: Axes) -> Axes:
    """Draw a row for each view and a column for each dimension, with every percentage that does not round to zero."""
    ax.imshow(shares, "Blues", aspect="auto", vmin=0)
    for (view, dim), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * shares.max(axis=None) else "black"
        text = f"{100 * share:.0f}" if share >= 0.005 else ""
        ax.text(dim, view, text, ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(shares.shape[1]), shares.columns, size=8)
    ax.set_yticks(range(len(shares)), [plain(name) for name in shares.index])
    ax.set_title("Variation of each view explained (%)", size="medium")
    return ax
