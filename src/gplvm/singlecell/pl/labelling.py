"""What the plots and the page share: the names and ticks of axes, and the values and colours of `color`."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import is_color_like, to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gplvm.maps.disagreement import nearest_values
from gplvm.plot.canvas import in_natural_order
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.genes.correction import ExpressionReader
from gplvm.singlecell.inputs.expression import RAW, lookup

INK = "#222222"  # the colour of lines that are drawn over the cells
_MOST_STAGES = 15  # that an axis has room to name


def model_with_these_cells(adata: AnnData, cell_map: CellMap) -> Any:
    """The map's model, changed to hold the latent points of this AnnData, which may be a subset or new cells."""
    model = cell_map.model
    points = np.array(lookup(adata.obsm, f"{cell_map.key}_latent", "key", "obsm"))
    std = np.array(lookup(adata.obsm, f"{cell_map.key}_latent_std", "key", "obsm"))
    if model.refit_std_ is not None:
        model.refit_std_ = np.minimum(nearest_values(points, model.embedding_, model.refit_std_), std)
    has_layout = model.layout_ is not None and all(name in adata.obsm for name in cell_map.picture_keys)
    model.layout_ = np.hstack([adata.obsm[name] for name in cell_map.picture_keys]) if has_layout else None
    model.embedding_ = points
    model.embedding_std_ = std
    model.embedding_[:, cell_map.is_periodic] %= 2 * np.pi
    return model


def axis_name(cell_map: CellMap, dim: int = 0) -> str:
    """The name of a latent dimension, with its unit."""
    if cell_map.is_periodic[dim]:
        return "angle (radians)" if dim == 0 else f"h{dim + 1} (radians)"
    if dim > 0 or not cell_map.time_axis:
        return f"h{dim + 1}"
    return f"pseudotime ({cell_map.time_key})" if cell_map.capture_prior else "pseudotime"


def capture_times_or_nan(adata: AnnData, cell_map: CellMap) -> np.ndarray:
    times = cell_map.capture_times(adata.obs)
    return np.full(adata.n_obs, np.nan) if times is None else times


def stage_times(capture_times: np.ndarray) -> list[float]:
    """The distinct capture times, or none if they are too many to name."""
    distinct = np.unique(capture_times[~np.isnan(capture_times)])
    return distinct.tolist() if len(distinct) <= _MOST_STAGES else []


def time_ticks(adata: AnnData, cell_map: CellMap, latent: ArrayLike) -> np.ndarray:
    """The capture times, or else round times, within the span of these latent points."""
    assert cell_map.time_axis
    low, high = np.sort(cell_map.time_axis.to_time(np.array([np.min(latent), np.max(latent)])))
    stages = stage_times(capture_times_or_nan(adata, cell_map))
    ticks = np.asarray(stages or MaxNLocator(6).tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]


def colour_values(adata: AnnData, cell_map: CellMap, color: str | None) -> pd.Series | None:
    """The column of obs or the gene that `color` names. By default it is the capture time, or else the lineage."""
    color = color or _default_colour(adata, cell_map)
    if color is None:
        return None
    if color not in adata.obs:
        if color in adata.var_names:
            return _gene_values(adata, cell_map, cell_map.settings.layer, color)
        if adata.raw is not None and color in adata.raw.var_names:
            return _gene_values(adata, cell_map, RAW, color)
    column = lookup(adata.obs, color, "color", "obs")
    values = _ordered_by_time(column, capture_times_or_nan(adata, cell_map)).copy()
    values.attrs = {"colours": scanpy_colours(adata, color)}
    return values


def scanpy_colours(adata: AnnData, name: str | None) -> dict[Any, str]:
    """The colours that scanpy keeps in uns for the classes of a column of obs."""
    colours = list(adata.uns.get(f"{name}_colors", []))
    if name not in adata.obs or adata.obs[name].dtype != "category" or not all(map(is_color_like, colours)):
        return {}
    return dict(zip(adata.obs[name].cat.categories, map(to_hex, colours), strict=False))


def _default_colour(adata: AnnData, cell_map: CellMap) -> str | None:
    if cell_map.time_key in adata.obs:
        return cell_map.time_key
    lineage_key = cell_map.result_name("lineage")
    return lineage_key if cell_map.trajectory and lineage_key in adata.obs else None


def _gene_values(adata: AnnData, cell_map: CellMap, layer: str | None, gene: str) -> pd.Series:
    reader = ExpressionReader(adata, layer, cell_map)
    return pd.Series(reader.read(np.flatnonzero(reader.gene_names == gene))[:, 0], name=gene)


def _ordered_by_time(column: pd.Series, capture_times: np.ndarray) -> pd.Series:
    """Order classes by their cells' median capture time, so that "day 10" comes after "day 2"."""
    if column.dtype.kind in "iuf" or np.isnan(capture_times).all():
        return column
    classes = column.astype("category").cat.remove_unused_categories()
    classes = classes.cat.reorder_categories(in_natural_order(classes.cat.categories))  # which breaks ties
    median_times = pd.Series(capture_times).groupby(classes.array, observed=True).median()
    return classes.cat.reorder_categories(list(median_times.sort_values(kind="stable").index), ordered=True)
