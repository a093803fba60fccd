"""Plots for judging a fit."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gplvm.assessment import Assessment
from gplvm.assessment.dimensions import leading_pair
from gplvm.plot.assessed import dimensions, skill
from gplvm.plot.canvas import ACCENT, MUTED, axes, plain
from gplvm.plot.maps import latent


def relevance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each dimension's share of the relevance as a bar. Those that were dropped are grey.

    That is how sharply the data changes along it. For how much it matters, see `dimensions`.
    For a model of several views, draw the share of each that each dimension explains.
    """
    check_is_fitted(model)
    if hasattr(model, "view_relevance_"):
        return _by_view(model.view_relevance_, axes(ax, (6, 1.5 + 0.4 * len(model.view_relevance_))))
    ax, shares = axes(ax, (5, 3)), model.relevance_
    numbers = np.arange(1, len(shares) + 1)
    bars = ax.bar(numbers, shares, color=np.where(numbers <= model.embedding_.shape[1], ACCENT, MUTED))
    if len(shares) <= 12:
        ax.set_xticks(numbers, [f"h{number}" for number in numbers])
        texts = [f"{share:.0%}" if share >= 0.01 else "<1%" for share in shares]
        ax.bar_label(
            bars, texts[: model.embedding_.shape[1]] + ["off"] * len(texts[model.embedding_.shape[1] :]), size=8
        )
    ax.set(xlabel="latent dimension", ylabel="share of relevance", ylim=(0, 1.15 * shares.max()))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the best objective so far against time."""
    check_is_fitted(model)
    ax, (seconds, best) = axes(ax, (5, 3)), model.history_.T
    ax.plot(seconds, best, color=ACCENT, marker="o", markevery=[-1], markersize=4)
    # The first values are far below the rest, and would flatten the part that matters.
    span = best[-1] - best[len(best) // 25]
    if span > 0:
        ax.set_ylim(best[-1] - 1.05 * span, best[-1] + 0.08 * span)
    name = "evidence lower bound" if hasattr(model, "elbo_") else "log likelihood"
    ax.set(xlabel="seconds", ylabel=name, xlim=(0, 1.05 * seconds[-1]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def overview(model: Any, labels: ArrayLike | None = None, *, assessment: Assessment | None = None) -> Figure:
    """Draw the map in the two dimensions that matter most, beside how much each reproduces.

    Below that is the convergence of the fit, or given an `assessment` of the training rows, its columns' skill.
    """
    check_is_fitted(model)
    below = "skill" if assessment else "convergence" if len(model.history_) > 1 else "dimensions"
    layout: Any = [["map", "dimensions"], ["map", below]]
    figure, panels = plt.subplot_mosaic(layout, figsize=(11.5, 5.8), width_ratios=(1.6, 1), layout="constrained")
    if hasattr(model, "view_relevance_"):
        latent(model, labels, ax=panels["map"])
        relevance(model, ax=panels["dimensions"])
    else:
        latent(model, labels, dims=leading_pair(model.map_, model.embedding_), ax=panels["map"])
        dimensions(assessment or model, ax=panels["dimensions"])
    if assessment:
        skill(assessment, ax=panels["skill"])
    elif "convergence" in panels:
        convergence(model, ax=panels["convergence"])
    return figure


def _by_view(shares: pd.DataFrame, ax: Axes) -> Axes:
    ax.imshow(shares, "Blues", aspect="auto", vmin=0)
    for (view, dim), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * shares.max(axis=None) else "black"
        ax.text(dim, view, f"{100 * share:.0f}" * bool(share >= 0.005), ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(shares.shape[1]), shares.columns, size=8)
    ax.set_yticks(range(len(shares)), [plain(str(name)) for name in shares.index])
    ax.set_title("Variation of each view explained (%)", size="medium")
    return ax
