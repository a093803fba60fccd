"""`tl.gene_trends`: each gene's mean expression over pseudotime, in each lineage.

The method is Gaussian process regression (`regression.py`), on a time axis that is warped to give more room to the
stretches that have more cells.
"""

import warnings
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.interpolate import PchipInterpolator

from gplvm.io.tables import listed
from gplvm.singlecell import results, saved
from gplvm.singlecell.genes.correction import ExpressionReader, remove_nuisance
from gplvm.singlecell.genes.ordering import read_times
from gplvm.singlecell.genes.regression import TrendPosterior, fit_trends
from gplvm.singlecell.genes.tables import GeneTrends
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.inputs.expression import HIGHLY_VARIABLE, lookup
from gplvm.singlecell.trees.fates import could_reach

_GRID = np.linspace(0, 1, 100)  # on the warped axis, where the trends are stored
_WARP_KNOTS = 9  # quantiles of the times
_FEWEST_CELLS = 5  # in a lineage
_MOST_LINEAGES = 50  # a column with more classes is hardly one of lineages
_MOST_CLIPPED = 2  # cells at each extreme of a gene, for its score

# These bound the memory.
_GENES_AT_ONCE = 500
_VALUES_AT_ONCE = 20_000_000


class _Lineage(NamedTuple):
    """The cells of one lineage, on its own warped axis from 0 to 1."""

    name: str
    cells: np.ndarray  # a mask
    inputs: np.ndarray  # each of those cells on the axis
    grid_times: np.ndarray  # the time at each point of `_GRID`


def gene_trends(
    adata: AnnData,
    lineage_key: str | None = None,
    *,
    time_key: str = "gplvm_pseudotime",
    layer: str | None = None,
    mask_var: Any = HIGHLY_VARIABLE,
    key_added: str | None = None,
    copy: bool = False,
    use_raw: bool = False,
) -> AnnData | None:
    """Fit each gene a smooth trend with its own smoothness and noise, and rank the genes that change.

    Parameters
    ----------
    adata : AnnData
    lineage_key : str, optional
        A column of `obs`. Each of its classes gets its own trends. Cells with NaN are the shared trunk, and
        count towards all of them. With "gplvm_lineage", they count only towards the fates that are open to them.
    time_key : str
        The column of `obs` to follow. With an angle from `cell_cycle`, the trends are periodic. If a map gave
        these times, its outliers are left out and the effects of its covariates are taken out.
    layer : str, optional
        The layer to fit, or "X". By default, the one that the map used. Raw counts are scaled and logged.
    mask_var : str, boolean array or None
        The genes to fit. By default those marked as highly variable, or all if none are. None fits all.
    key_added : str, optional
        The key in `uns`, in place of "gplvm_trends".
    copy : bool
        Return a copy with the results, and leave `adata` alone.
    use_raw : bool
        Fit the genes of `adata.raw`.

    Returns
    -------
    None, or the copy. Sets these:

    uns["gplvm_trends"]["ranking"]
        A DataFrame of the genes, best first. `score` is the log Bayes factor against a flat line, in the `lineage`
        where it is greatest. There the trend spans `change`, and is highest at `peak_time`.
    uns["gplvm_trends"]
        Also holds the trends, which `get.trends` returns as a table.
    var["gplvm_trends_score"]
        The score, or NaN for a gene that was not fitted.
    """
    results.require_writable(adata, copy, key_added)
    times = read_times(adata, time_key)
    cell_map = results.map_of_column(adata, time_key)
    periodic = cell_map is not None and cell_map.tool == "cell_cycle"
    layer = expression.layer_or_raw(adata, layer, use_raw)
    if layer is None and cell_map is not None:
        layer = cell_map.settings.layer
    masks = _lineage_masks(adata, lineage_key, times)
    lineages = [_warp_lineage(name, cells, times[cells], periodic) for name, cells in masks.items()]

    reader = ExpressionReader(adata, layer, cell_map)
    positions = expression.marked_genes(adata, mask_var, layer)
    genes_at_once = int(np.clip(_VALUES_AT_ONCE // adata.n_obs, 1, _GENES_AT_ONCE))
    batches: list[list[TrendPosterior]] = []
    for batch in np.array_split(positions, ceil(len(positions) / genes_at_once)):
        values = reader.read(batch)
        expression.require_finite(values, adata.obs_names, reader.gene_names[batch])
        values = remove_nuisance(adata, values, cell_map)
        batches.append([_fit_lineage(lineage, values, periodic) for lineage in lineages])
    posterior = _join(batches)
    if not (posterior.noise_variance > 1e-200).any():
        raise ValueError(
            "The chosen genes are all zero, or the same in every cell. Check that this is the right matrix."
        )

    genes = reader.gene_names[positions].to_numpy(object)
    names = np.array([lineage.name for lineage in lineages], dtype=object)
    grid_times = np.array([lineage.grid_times for lineage in lineages])
    trends = GeneTrends(
        time_key=time_key,
        lineage_key=lineage_key,
        layer=layer,
        genes=genes,
        lineages=names,
        time=grid_times,
        mean=posterior.mean,
        std=np.sqrt(posterior.variance),
        noise_std=np.sqrt(posterior.noise_variance),
        ranking=_rank_genes(genes, names, grid_times, posterior),
    )
    key = key_added or results.TRENDS_KEY
    adata = results.destination(adata, copy)
    adata.var[f"{key}_score"] = trends.ranking["score"].reindex(expression.unique_names(adata.var_names)).to_numpy()
    adata.uns[key] = saved.trends_entry(trends)
    return adata if copy else None


def _lineage_masks(adata: AnnData, lineage_key: str | None, times: np.ndarray) -> dict[str, np.ndarray]:
    """A mask of the cells with a time in each lineage that has enough of them."""
    has_time = np.isfinite(times)
    if lineage_key is None:
        masks = {"all": has_time}
    else:
        masks = {name: cells & has_time for name, cells in _class_masks(adata, lineage_key).items()}

    too_small = [name for name, cells in masks.items() if cells.sum() < _FEWEST_CELLS or np.ptp(times[cells]) == 0]
    if len(too_small) == len(masks):
        raise ValueError(f"A trend needs at least {_FEWEST_CELLS} cells at different times. Give more cells.")
    if too_small:
        warnings.warn(
            f"These lineages have too few cells for a trend, and are left out: {listed(too_small)}", stacklevel=3
        )
    return {name: cells for name, cells in masks.items() if name not in too_small}


def _class_masks(adata: AnnData, lineage_key: str) -> dict[str, np.ndarray]:
    """A mask for each class: its cells, and those with no class, which are the trunk that all lineages share.

    If the column is from `tl.lineages`, a cell counts only towards the fates that it could still reach.
    """
    classes = lookup(adata.obs, lineage_key, "lineage_key", "obs").astype("category").cat.remove_unused_categories()
    names = [str(name) for name in classes.cat.categories]
    if not 0 < len(names) <= _MOST_LINEAGES:
        raise ValueError(f"lineage_key {lineage_key!r} has {len(names)} classes. Give from 1 to {_MOST_LINEAGES}.")
    codes = classes.cat.codes.to_numpy()
    is_trunk = codes == -1
    masks = {name: (codes == code) | is_trunk for code, name in enumerate(names)}

    fates = adata.obsm.get(lineage_key.removesuffix("lineage") + "fates")
    if isinstance(fates, pd.DataFrame) and set(names) <= set(fates):
        return {name: cells & could_reach(fates[name].to_numpy()) for name, cells in masks.items()}
    return masks


def _warp_lineage(name: str, cells: np.ndarray, times: np.ndarray, periodic: bool) -> _Lineage:
    """Map the times to [0, 1], by the mean of a linear scale and their smoothed distribution function."""
    if periodic:
        return _Lineage(name, cells, times / (2 * np.pi) % 1, 2 * np.pi * _GRID)
    knots = np.unique(np.quantile(times, np.linspace(0, 1, _WARP_KNOTS)))
    by_count = np.linspace(0, 1, len(knots))
    by_time = (knots - knots[0]) / np.ptp(knots)
    warp = PchipInterpolator(knots, (by_count + by_time) / 2)
    # Invert the warp by interpolation, with equally many points between each pair of knots.
    fine_times = np.interp(np.linspace(0, len(knots) - 1, 2000), np.arange(len(knots)), knots)
    return _Lineage(name, cells, warp(times), np.interp(_GRID, warp(fine_times), fine_times))


def _fit_lineage(lineage: _Lineage, values: np.ndarray, periodic: bool) -> TrendPosterior:
    """Fit the trends, and score winsorised values. Otherwise a gene seen only in the last cell would score best."""
    values = values[lineage.cells]
    n_clipped = min(_MOST_CLIPPED, len(values) // 10)
    low = np.sort(values, 0)[n_clipped]
    high = -np.sort(-values, 0)[n_clipped]  # negated, so that missing values again sort last
    winsorised = fit_trends(lineage.inputs, values.clip(low, high), grid=np.zeros(0), periodic=periodic)
    posterior = fit_trends(lineage.inputs, values, _GRID, periodic=periodic)
    return posterior._replace(log_bayes_factor=winsorised.log_bayes_factor)


def _join(batches: list[list[TrendPosterior]]) -> TrendPosterior:
    """Join batches of genes, each with a posterior for each lineage. The lineages become a new first axis."""

    def join_field(name: str) -> np.ndarray:
        return np.concatenate([[getattr(posterior, name) for posterior in batch] for batch in batches], axis=-1)

    return TrendPosterior(**{name: join_field(name) for name in TrendPosterior._fields})


def _rank_genes(
    genes: np.ndarray, lineages: np.ndarray, grid_times: np.ndarray, posterior: TrendPosterior
) -> pd.DataFrame:
    """Describe each gene in the lineage where it scores best, and sort the genes by that score."""
    best_lineage = np.nan_to_num(posterior.log_bayes_factor, nan=-np.inf).argmax(0)
    each_gene = np.arange(len(genes))
    means = posterior.mean[best_lineage, :, each_gene]
    columns = {
        "score": posterior.log_bayes_factor[best_lineage, each_gene],
        "change": np.ptp(means, axis=1),
        "peak_time": grid_times[best_lineage, means.argmax(1)],
        "lineage": lineages[best_lineage],
    }
    ranking = pd.DataFrame(columns, pd.Index(genes, name="gene"))
    return ranking.sort_values("score", ascending=False, kind="stable")
