"""Plots with a point for each cell: the map, and pseudotime against capture time."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from gplvm.plot import latent
from gplvm.plot.canvas import ACCENT, BARS, Colouring, axes, choose_error_bars, plain
from gplvm.singlecell import results
from gplvm.singlecell.cell_map import DEFAULT_KEYS, CellMap
from gplvm.singlecell.inputs.expression import lookup
from gplvm.singlecell.pl.labelling import (
    INK,
    axis_name,
    capture_times_or_nan,
    colour_values,
    model_with_these_cells,
    stage_times,
    time_ticks,
)
from gplvm.singlecell.pl.tree_overlay import tree_overlay

# A class is a stage of the path only if it has this many of one capture's cells, and this share.
_FEWEST_STAGE_CELLS = 3
_LEAST_STAGE_SHARE = 0.05


def embedding(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str | None = None,
    dims: tuple[int, int] | None = None,
    path: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cells with their error bars. Behind latent dimensions, it is darker where the model knows less.

    Parameters
    ----------
    adata : AnnData
    color : str, optional
        A column of `obs`, or a gene. By default the capture time or the lineage, if the map has one.
    key : str, optional
        The map's key in `uns`. By default that of `pseudotime`, or else of `embed` or `cell_cycle`.
    dims : (int, int), optional
        The latent dimensions to show, counted from zero. By default, the picture of a map from `embed`, and the first
        two of any other. A map of one dimension is drawn against its standard deviation.
    path : bool
        Draw the tree, once `tl.lineages` has run. Until then, join the stages by arrows. A stage is the cells of one
        capture time and, if `color` holds classes, one class. Its arrow comes from its own class at the time before,
        or else from the nearest stage then.
    ax : matplotlib Axes, optional
    """
    cell_map = results.read_map(adata, key)
    labels = colour_values(adata, cell_map, color)
    model = model_with_these_cells(adata, cell_map)
    if dims is None and cell_map.tool == "embed":
        return latent(model, labels, ax=ax)
    if dims is None:
        dims = (0, 1)
    ax = latent(model, labels, dims=dims, ax=ax)

    if model.embedding_.shape[1] == 1:
        _label_axis(ax.xaxis, adata, cell_map, dim=0)
        ax.set_ylabel(plain(f"standard deviation of {axis_name(cell_map)}"))
        if cell_map.time_axis:  # the heights were drawn in latent units
            _, time_std = cell_map.times(model.embedding_, model.embedding_std_)
            ax.collections[-1].set_offsets(np.column_stack([model.embedding_, time_std]))
            ax.set_ylim(0, 1.15 * time_std.max())
        return ax

    x_dim, y_dim = dims
    _label_axis(ax.xaxis, adata, cell_map, x_dim)
    _label_axis(ax.yaxis, adata, cell_map, y_dim)
    if not path:
        return ax
    points = model.embedding_[:, dims]
    overlay = tree_overlay(adata, cell_map, points)
    if overlay:
        overlay.draw(ax)
    else:
        has_classes = labels is not None and labels.dtype.kind != "f"
        classes = pd.factorize(labels)[0] if has_classes else np.zeros(adata.n_obs, int)
        _draw_stages(ax, points, model.lengthscales_[list(dims)], capture_times_or_nan(adata, cell_map), classes)
    return ax


def pseudotime(
    adata: AnnData, color: str | None = None, *, key: str = DEFAULT_KEYS["pseudotime"], ax: Axes | None = None
) -> Axes:
    """Draw each cell's pseudotime, with one standard deviation, against its capture time.

    Without capture times the cells are drawn in order. The arguments are those of `embedding`.
    """
    cell_map = results.read_map(adata, key)
    if cell_map.time_axis is None:
        raise ValueError(f"adata.uns[{key!r}] has no pseudotime. Give the key of a map from tl.pseudotime.")
    mean = lookup(adata.obs, cell_map.result_name("pseudotime"), "key", "obs").to_numpy()
    std = lookup(adata.obs, cell_map.result_name("pseudotime_std"), "key", "obs").to_numpy()
    capture_times = capture_times_or_nan(adata, cell_map)
    labels = colour_values(adata, cell_map, color)
    colouring = None if labels is None else Colouring(labels, len(mean))
    colours: Any = ACCENT if colouring is None else colouring.colours
    ax = axes(ax, (6.5, 5))

    if np.isnan(capture_times).all():
        x = mean.argsort().argsort()
        ax.set_xlabel("cells, in order")
    else:
        x = _draw_capture_axis(ax, capture_times)
        ax.set_xlabel(f"capture time ({plain(cell_map.time_key)})")
    has_bar = choose_error_bars(2 * std / (np.ptp(mean) or 1))
    ax.vlines(x[has_bar], (mean - std)[has_bar], (mean + std)[has_bar], **BARS)
    ax.scatter(x, mean, s=np.clip(6000 / len(mean), 1, 24), color=colours, linewidths=0, zorder=3)
    ax.set_ylabel(plain(axis_name(cell_map)))
    ax.spines[["top", "right"]].set_visible(False)
    if colouring is not None and color is not None:
        colouring.add_key(ax)
    return ax


def _label_axis(axis: Axis, adata: AnnData, cell_map: CellMap, dim: int) -> None:
    """Name the axis. If it is the pseudotime, tick it in the user's units, and make time grow along it."""
    axis.set_label_text(plain(axis_name(cell_map, dim)))
    if dim != 0 or cell_map.time_axis is None:
        return
    to_time = cell_map.time_axis.to_time
    time_at_low_end, time_at_high_end = to_time(np.sort(axis.get_view_interval()))
    ticks = time_ticks(adata, cell_map, axis.get_view_interval())
    axis.set_ticks(to_time.inverse()(ticks), [f"{tick:.4g}" for tick in ticks])
    axis.set_inverted(time_at_low_end > time_at_high_end)


def _draw_capture_axis(ax: Axes, capture_times: np.ndarray) -> np.ndarray:
    """Mark where pseudotime equals capture time, and return each cell's x: in a strip, if the captures are few."""
    stages = stage_times(capture_times)
    if not stages:
        middle = np.nanmean(capture_times)
        ax.axline((middle, middle), slope=1, color=INK, linewidth=1)
        return capture_times

    is_unknown = np.isnan(capture_times)
    names = [f"{time:.4g}" for time in stages]
    if is_unknown.any():
        names.append("unknown")
    ax.set_xticks(range(len(names)), names)
    centres = np.arange(len(stages))
    ax.hlines(stages, centres - 0.4, centres + 0.4, INK, linewidth=1, zorder=4)
    strips = np.where(is_unknown, len(stages), np.searchsorted(stages, capture_times))
    return strips + np.random.default_rng(0).uniform(-0.3, 0.3, len(capture_times))


def _draw_stages(
    ax: Axes, points: np.ndarray, lengthscales: np.ndarray, capture_times: np.ndarray, classes: np.ndarray
) -> None:
    """Mark the median of each stage, with an arrow from its own class at the time before, or else from the nearest."""
    style = {"arrowstyle": "-|>", "color": INK, "linewidth": 1.2, "shrinkA": 3, "shrinkB": 3}
    earlier: dict[int | None, np.ndarray] = {}
    for time in stage_times(capture_times):
        in_capture = capture_times == time
        centres = _class_medians(points[in_capture], classes[in_capture])
        for code, centre in centres.items():
            x, y = centre
            ax.scatter(x, y, s=26, color="white", edgecolors=INK, zorder=5)
            if not earlier:
                continue
            parent = earlier.get(code)
            if parent is None:
                candidates = np.array(list(earlier.values()))
                parent = candidates[np.linalg.norm((candidates - centre) / lengthscales, axis=1).argmin()]
            ax.annotate("", xy=tuple(centre), xytext=tuple(parent), arrowprops=style, zorder=4)
        earlier = centres


def _class_medians(points: np.ndarray, classes: np.ndarray) -> dict[int | None, np.ndarray]:
    """The median point of each class that is large enough. If none is, that of all the cells, under the key None."""
    codes, sizes = np.unique(classes, return_counts=True)
    large = codes[sizes >= max(_FEWEST_STAGE_CELLS, _LEAST_STAGE_SHARE * len(points))]
    if not len(large):
        return {None: np.median(points, 0)}
    return {code: np.median(points[classes == code], 0) for code in large}
