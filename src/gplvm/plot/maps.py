"""The latent map."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.utils.validation import check_is_fitted

from gplvm.plot.canvas import ACCENT, BARS, Colouring, axes, plain, with_bars

_GRID = 70
_FOG = LinearSegmentedColormap.from_list("fog", ["white", "#c9ced6"])


def latent(
    model: Any,
    labels: ArrayLike | None = None,
    *,
    dims: tuple[int, int] = (0, 1),
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training rows on the map, with their error bars, over the model's uncertainty.

    The background is darker where the model knows less about the data that it would generate. Crosses
    span one standard deviation each way, and are drawn for as many rows as they would not bury. A model with one
    dimension is drawn against each row's standard deviation.

    Parameters
    ----------
    model : a fitted model
    labels : array-like of shape (n_rows,), optional
        Classes or measurements to colour by.
    dims : (int, int)
        The dimensions to show, counted from zero.
    legend : bool
        Add a key to the colours.
    ax : matplotlib Axes, optional
    """
    check_is_fitted(model)
    mean, std = model.embedding_, model.embedding_std_
    n_rows, n_dims = mean.shape
    check_dims(dims, n_dims)
    colouring = None if labels is None else Colouring(labels, n_rows)
    colours: Any = ACCENT if colouring is None else colouring.colours
    ax = axes(ax, (6.5, 5))

    if n_dims == 1:
        x, y = mean[:, 0], std[:, 0]
        ax.set(xlabel="h1", ylabel="standard deviation of h1", ylim=(0, 1.15 * y.max()))
    else:
        x, y = mean[:, dims].T
        if hasattr(model, "map_"):  # several views have a doubt each
            shade(ax, model, list(dims))
        else:
            ax.update_datalim(mean[:, dims])
            ax.autoscale_view()
        _crosses(ax, mean[:, dims], std[:, dims])
        ax.set(xlabel=f"h{dims[0] + 1}", ylabel=f"h{dims[1] + 1}")
    ax.scatter(x, y, s=np.clip(10_000 / n_rows, 1, 28), color=colours, linewidths=0, zorder=3)
    if legend and colouring is not None:
        colouring.add_key(ax)
    return ax


def compare(models: Mapping[str, Any], labels: ArrayLike | None = None) -> Figure:
    """Draw the maps of several models of the same rows side by side, each titled with its key."""
    if not models:
        raise ValueError('There are no models to compare. Give a dict such as {"PCA": model}.')
    size = 3.7 * len(models) + 1.3, 3.9
    figure, (panels,) = plt.subplots(1, len(models), figsize=size, layout="constrained", squeeze=False)
    for ax, (title, model) in zip(panels, models.items(), strict=True):
        latent(model, labels, legend=ax is panels[-1], ax=ax).set_title(plain(title))
    return figure


def _crosses(ax: Axes, mean: np.ndarray, std: np.ndarray) -> None:
    barred = with_bars((2 * std / np.diff([ax.get_xlim(), ax.get_ylim()]).T).sum(1))
    (x, y), (dx, dy) = mean[barred].T, std[barred].T
    ax.hlines(y, x - dx, x + dx, **BARS)
    ax.vlines(x, y - dy, y + dy, **BARS)


def check_dims(dims: tuple[int, int], n_dims: int) -> None:
    if tuple(dims) != (0, 1) and (len(set(dims)) != 2 or not set(dims) <= set(range(n_dims))):
        raise ValueError(f"dims is {dims}. Give two different dimensions, counted from 0, of the model's {n_dims}.")


def shade(ax: Axes, model: Any, dims: list[int], border: float = 0.08, around: np.ndarray | None = None) -> None:
    """Fill the axes with the model's uncertainty, around some points or the training rows."""
    shown = model.embedding_[:, dims]
    around = shown if around is None else around
    margin = border * np.ptp(around, axis=0) + 1e-3 * model.embedding_std_[:, dims].mean(0)
    low, high = around.min(0) - margin, around.max(0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), -1).reshape(-1, 2)
    # A flat slice would miss the data, so the hidden dimensions follow the rows nearby.
    distances, near = KDTree(shown / (high - low)).query(grid / (high - low), k=min(20, len(shown)))
    weights = 1 / (distances + 0.01) ** 2
    points = np.einsum("gk,gkq->gq", weights / weights.sum(1, keepdims=True), model.embedding_[near])
    points[:, dims] = grid
    (mean, std), (columns, _, counts) = model.map_.decode(points), model.map_.units
    # Counts vary more where they are larger, which is no doubt of the model's.
    doubt = np.log1p(np.abs(std**2 - mean) / (mean**2 + 1e-12)) if counts else (std / columns.scale) ** 2
    fog = np.log(doubt.mean(1)).reshape(_GRID, _GRID)
    extent = low[0], high[0], low[1], high[1]
    darkest = max(fog.max(), fog.min() + 0.5)  # so that a nearly even uncertainty is not stretched into a pattern
    ax.imshow(fog, _FOG, extent=extent, origin="lower", aspect="auto", interpolation="bilinear", vmax=darkest)
    ax.set(xlim=extent[:2], ylim=extent[2:])
