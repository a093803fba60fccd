"""What the plots share: axes to draw on, and colours for labels."""

import re
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

ACCENT, MUTED = "#1f77b4", "#b8b8b8"
_PALETTE = np.array([*colormaps["tab20"](range(0, 20, 2)), *colormaps["tab20"](range(1, 20, 2))])
_BLANK = (0.6, 0.6, 0.6, 1.0)
_LONGEST_LABEL = 30
BARS: dict[str, Any] = {"colors": "#5b6675", "linewidth": 0.6, "alpha": 0.35}
_FEW_BARS, _MOST_BARS, _BAR_INK = 40, 300, 8  # the last is the length of them all, in widths of the plot


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def plain(text: Any) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def with_bars(lengths: np.ndarray) -> np.ndarray:
    """The rows whose error bars to draw, given their lengths as shares of the plot. The longer, the fewer."""
    count = np.clip(_BAR_INK / (np.nanmean(lengths) + 1e-12), 10, _MOST_BARS) if len(lengths) > _FEW_BARS else _FEW_BARS
    return np.sort(np.random.default_rng(0).permutation(len(lengths))[: int(count)])


def in_natural_order(names: Iterable) -> list:
    """2 comes before 16, and "day 2" before "day 10"."""

    def key(name: Any) -> list:
        parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(name).casefold())
        return [float(part) if number % 2 else part for number, part in enumerate(parts)]

    return sorted(names, key=key)


class Colouring:
    """A colour for each label: a scale for measurements, and a palette for classes.

    A Series may bring colours for its classes, as a dict in `attrs["colours"]`.
    """

    def __init__(self, labels: ArrayLike, n_rows: int, blank: str = "other or missing") -> None:
        if np.shape(labels) != (n_rows,):
            raise ValueError(f"labels has shape {np.shape(labels)}. Give one for each of the {n_rows} training rows.")
        series = pd.Series(labels)
        self._title = "" if series.name is None else plain(series.name)
        self._scale, self._entries = None, []
        if pd.api.types.is_numeric_dtype(series) and series.nunique() > 12:
            numbers = np.ma.masked_invalid(series.to_numpy(float, na_value=np.nan))
            self._scale = ScalarMappable(Normalize(numbers.min(), numbers.max()), "viridis")
            self.colours = np.where(series.isna().to_numpy()[:, None], _BLANK, self._scale.to_rgba(numbers))
            return
        commonest = set(series.value_counts().index[: len(_PALETTE)])
        classes = [name for name in series.astype("category").cat.categories if name in commonest]
        # pandas sorts text by its letters, so only another order can be one that the user chose.
        if all(isinstance(name, str) for name in classes) and classes == sorted(classes) and not _is_ordered(series):
            classes = in_natural_order(classes)
        codes = pd.Index(classes).get_indexer(series)
        own = getattr(labels, "attrs", {}).get("colours", {})
        palette = [to_rgba(own.get(name, colour)) for name, colour in zip(classes, _PALETTE, strict=False)]
        self.colours = np.array([*palette, _BLANK])[codes]
        self._entries = list(zip(classes, palette, strict=True)) + [(blank, _BLANK)] * (-1 in codes)

    def add_key(self, ax: Axes) -> None:
        """A colour bar or a legend, to the right of the axes."""
        if self._scale is not None:
            ax.figure.colorbar(self._scale, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=self._title)
            return
        handles = [Line2D([], [], marker="o", linestyle="", color=colour) for _, colour in self._entries]
        names = [f"{name:g}" if isinstance(name, float) else str(name) for name, _ in self._entries]
        names = [plain(name if len(name) <= _LONGEST_LABEL else name[:_LONGEST_LABEL] + "…") for name in names]
        ax.legend(handles, names, title=self._title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _is_ordered(series: pd.Series) -> bool:
    return bool(getattr(series.dtype, "ordered", False))
