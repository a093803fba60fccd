"""Reading any genes for trends, tests and plots, with the corrections that a map applied to the genes it was fitted to.

Raw counts are scaled by the cells' sizes and logged. The map's outliers become missing values, and the linear effects
of its covariates are subtracted.
"""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data.covariates import Covariates
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.genes.depth import log_depths
from gplvm.singlecell.inputs import expression, selection
from gplvm.singlecell.inputs.totals import unlogged_totals

_CELLS_CHECKED_FOR_COUNTS = 100


class ExpressionReader:
    """Reads a few genes of every cell from one layer. Raw counts come out as log(1 + count / size)."""

    def __init__(self, adata: AnnData, layer: str | None, cell_map: CellMap | None) -> None:
        matrix = expression.find_matrix(adata, layer)
        sizes = None if cell_map is None else count_sizes(adata, layer, cell_map)
        self._are_raw_counts = sizes is not None
        if sizes is not None:
            matrix = matrix._replace(count_scales=1 / sizes[:, 0])
        elif totals := unlogged_totals(matrix.values):
            matrix = matrix.normalised(totals, None if cell_map is None else cell_map.target_total)
            self._are_raw_counts = totals.are_whole  # once cells are normalised, their totals no longer show depth
        self._matrix = matrix
        self.gene_names = matrix.names

    def read(self, positions: np.ndarray) -> np.ndarray:
        return self._matrix.dense_columns(positions)

    def log_depths(self) -> np.ndarray | None:
        """The log of each cell's depth of sequencing, if all the genes show it."""
        if self._matrix.count_scales is not None and self._are_raw_counts:
            return -np.log(self._matrix.count_scales)
        n_cells, n_genes = self._matrix.values.shape
        return log_depths(self._matrix.table(np.arange(n_genes), pd.RangeIndex(n_cells)))


def count_sizes(adata: AnnData, layer: str | None, cell_map: CellMap) -> np.ndarray | None:
    """A column of the cells' sizes, if the map took this layer for raw counts and it still holds them."""
    counts = cell_map.counts
    if not counts or cell_map.settings.use_rep is not None:
        return None
    if expression.layer_name(adata, layer) != expression.layer_name(adata, cell_map.settings.layer):
        return None
    table = selection.matching_data(adata, cell_map).table
    has_fractions = np.nansum(table[:_CELLS_CHECKED_FOR_COUNTS] % 1) != 0
    if has_fractions:  # the user has normalised them since
        return None
    return np.vstack([counts.sizes(table[block], table.size_factors[block]) for block in table.blocks()])


def remove_nuisance(adata: AnnData, values: np.ndarray, cell_map: CellMap | None) -> np.ndarray:
    """Make the map's outliers missing, and subtract the linear effects of its covariates from these genes."""
    if cell_map is None:
        return values
    values = np.where(adata.obs_names.isin(cell_map.outliers)[:, None], np.nan, values)
    covariates = cell_map.settings.read_covariates(adata)
    if covariates is None:
        return values
    with warnings.catch_warnings(action="ignore"):  # the map's own fit has warned of any confounding
        regression = Covariates.of(covariates, values, _time_regressors(adata, cell_map))
    return values - regression.design(covariates, len(values)) @ regression.effects


def _time_regressors(adata: AnnData, cell_map: CellMap) -> np.ndarray:
    """Regressors that keep time out of the covariates' effects: the angle, the capture times, or the pseudotime."""
    times = adata.obs[cell_map.time_column].to_numpy(float)
    if cell_map.tool == "cell_cycle":
        return np.column_stack([np.cos(times), np.sin(times)])
    capture_times = cell_map.capture_times(adata.obs)
    if capture_times is not None and pd.Series(capture_times).nunique() > 1:
        return np.nan_to_num(capture_times, nan=np.nanmean(capture_times))[:, None]
    return times[:, None]
