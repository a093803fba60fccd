"""Plots of an embedding: the rows with their error bars, over the uncertainty of the mapping."""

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

from gplvm.plot.canvas import ACCENT, BARS, Colouring, axes, choose_error_bars, plain
from gplvm.projection import LatentPlane, picture_of

_GRID = 70  # points along each side of the background
_NEIGHBOURS = 20  # rows, which the dimensions that are not shown follow
_LEAST_CONTRAST = 0.5  # in the log variance, so that a nearly even uncertainty is not stretched into a pattern
_SHADES = LinearSegmentedColormap.from_list("uncertainty", ["white", "#c9ced6"])


def latent(
    model: Any,
    labels: ArrayLike | None = None,
    *,
    dims: tuple[int, int] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training rows in the picture of `gplvm.project`, or in two latent dimensions, with their error bars.

    Crosses span one standard deviation each way, and are drawn for as many rows as they would not bury. Behind latent
    dimensions, the background is darker where the model knows less about the data that it would generate. A model with
    one dimension is drawn against each row's standard deviation.

    Parameters
    ----------
    model : a fitted model
    labels : array-like of shape (n_rows,), optional
        Classes or measurements to colour by.
    dims : (int, int), optional
        The latent dimensions to show in place of the picture, counted from zero.
    legend : bool
        Add a key to the colours.
    ax : matplotlib Axes, optional
    """
    check_is_fitted(model)
    n_rows, n_dims = model.embedding_.shape
    if dims is not None:
        check_dims(dims, n_dims)
    colouring = None if labels is None else Colouring(labels, n_rows)
    picture = picture_of(model) if dims is None else LatentPlane(model, dims[:n_dims])
    ax = axes(ax, (6.5, 5))

    if n_dims == 1:
        x = model.embedding_[:, 0]
        y = model.embedding_std_[:, 0]
        ax.set(xlabel="h1", ylabel="standard deviation of h1", ylim=(0, 1.15 * y.max()))
    elif picture.dims is None:
        x, y = picture.positions.T
        _frame_picture(ax, picture.positions, n_dims)
        _crosses(ax, picture.positions, picture.std)
    else:
        x, y = picture.positions.T
        shade(ax, model, list(picture.dims))
        _crosses(ax, picture.positions, picture.std)
        ax.set(xlabel=f"h{picture.dims[0] + 1}", ylabel=f"h{picture.dims[1] + 1}")
    colours: Any = ACCENT if colouring is None else colouring.colours
    ax.scatter(x, y, s=np.clip(10_000 / n_rows, 1, 28), color=colours, linewidths=0, zorder=3)
    if legend and colouring is not None:
        colouring.add_key(ax)
    return ax


def compare(models: Mapping[str, Any], labels: ArrayLike | None = None) -> Figure:
    """Draw the pictures of several models of the same rows side by side, each titled with its key."""
    if not models:
        raise ValueError('There are no models to compare. Give a dict such as {"PCA": model}.')
    size = (3.7 * len(models) + 1.3, 3.9)
    figure, (panels,) = plt.subplots(1, len(models), figsize=size, layout="constrained", squeeze=False)
    for ax, (title, model) in zip(panels, models.items(), strict=True):
        latent(model, labels, legend=ax is panels[-1], ax=ax)
        ax.set_title(plain(title))
    return figure


def check_dims(dims: tuple[int, int], n_dims: int) -> None:
    """Require two of a model's dimensions. The default is always allowed, since a model may have only one."""
    if tuple(dims) != (0, 1) and (len(set(dims)) != 2 or not set(dims) <= set(range(n_dims))):
        raise ValueError(f"dims is {dims}. Give two different dimensions, counted from 0, of the model's {n_dims}.")


def shade(ax: Axes, model: Any, dims: list[int], border: float = 0.08, around: np.ndarray | None = None) -> None:
    """Fit the axes `around` some points or the training rows, and fill them with the log of the model's uncertainty.

    The `border` is a share of the points' range.
    """
    if around is None:
        around = model.embedding_[:, dims]
    margin = border * np.ptp(around, axis=0) + 1e-3 * model.embedding_std_[:, dims].mean(0)
    low = around.min(0) - margin
    high = around.max(0) + margin
    variances = model.map_.uncertainty(_grid_points(model.embedding_, dims, low, high))
    if variances is None:
        ax.update_datalim(around)
        ax.autoscale_view()
        return

    log_var = np.log(variances).reshape(_GRID, _GRID)
    darkest = max(log_var.max(), log_var.min() + _LEAST_CONTRAST)
    left, bottom = low
    right, top = high
    extent = (left, right, bottom, top)
    ax.imshow(log_var, _SHADES, extent=extent, origin="lower", aspect="auto", interpolation="bilinear", vmax=darkest)
    ax.set(xlim=(left, right), ylim=(bottom, top))


def _grid_points(embedding: np.ndarray, dims: list[int], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return latent points on a grid in two dimensions.

    A flat slice would miss the data, so the other dimensions follow the rows nearby, by inverse distance weighting.
    """
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), -1).reshape(-1, 2)
    size = high - low
    distances, nearby = KDTree(embedding[:, dims] / size).query(grid / size, k=min(_NEIGHBOURS, len(embedding)))
    weights = 1 / (distances + 0.01) ** 2
    points = np.einsum("gk,gkq->gq", weights / weights.sum(1, keepdims=True), embedding[nearby])
    points[:, dims] = grid
    return points


def _frame_picture(ax: Axes, positions: np.ndarray, n_dims: int) -> None:
    """A neighbour embedding has the same unit along both axes, and its coordinates mean nothing."""
    ax.update_datalim(positions)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xticks=[], yticks=[], xlabel=f"map_x (a picture of all {n_dims} dimensions)", ylabel="map_y")


def _crosses(ax: Axes, mean: np.ndarray, std: np.ndarray) -> None:
    plot_size = np.diff([ax.get_xlim(), ax.get_ylim()]).T
    rows = choose_error_bars((2 * std / plot_size).sum(1))
    x, y = mean[rows].T
    x_std, y_std = std[rows].T
    ax.hlines(y, x - x_std, x + x_std, **BARS)
    ax.vlines(x, y - y_std, y + y_std, **BARS)
