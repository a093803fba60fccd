"""Cross-fitting over genes: placing the cells on the tree without the genes that are under test.

A gene that helped to order the cells follows that order by chance, and would seem to change. So the genes are split
into folds. For each fold, the components and the tree's nodes are fitted again to the other genes. The tree's topology
and its nodes' times stay as they are.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data import folds
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.genes.ordering import NodeAssignments, Ordering
from gplvm.singlecell.inputs import expression, selection
from gplvm.singlecell.inputs.expression import HIGHLY_VARIABLE, InputSettings
from gplvm.singlecell.inputs.table import ExpressionTable
from gplvm.singlecell.inputs.totals import unlogged_totals
from gplvm.singlecell.trees.components import fit_components
from gplvm.singlecell.trees.em import refit_to_other_columns

_N_FOLDS = 5
_MOST_REFITTED_CELLS = 4000


def assignments_by_fold(
    adata: AnnData, ordering: Ordering, layer: str | None, covariates: pd.DataFrame | None, tested_genes: pd.Index
) -> Iterator[tuple[np.ndarray, NodeAssignments]]:
    """For each fold, yield its positions in `tested_genes`, and assignments of the cells that owe nothing to them."""
    cell_map = ordering.cell_map
    is_off_trajectory = ~np.isin(np.arange(adata.n_obs), ordering.rows)
    table = _ordering_genes(adata, cell_map, layer).excluding(is_off_trajectory)
    n_genes = table.shape[1]
    fold_of_gene = folds.shuffled(n_genes, min(_N_FOLDS, n_genes), np.random.default_rng(0))
    # A tested gene that did not help to order the cells can join any fold.
    fold_of_tested = pd.Series(fold_of_gene, table.columns).reindex(tested_genes, fill_value=0).to_numpy()

    capture_times = None if cell_map is None else cell_map.capture_times(adata.obs)
    sample = np.random.default_rng(0).permutation(len(ordering.rows))[:_MOST_REFITTED_CELLS]
    for fold in np.unique(fold_of_tested):
        others = table.select_genes(fold_of_gene != fold) if n_genes > 1 else table  # a lone gene has no others
        components = fit_components(others, covariates, capture_times, are_genes=True)
        scores = np.nan_to_num(components.project(others, covariates).scores[ordering.rows])
        refitted = refit_to_other_columns(
            ordering.fates.best_tree, ordering.cells.probabilities[sample], scores[sample]
        )
        assignments = ordering.cells._replace(probabilities=refitted.node_probabilities(scores))
        yield np.flatnonzero(fold_of_tested == fold), assignments


def _ordering_genes(adata: AnnData, cell_map: CellMap | None, layer: str | None) -> ExpressionTable:
    """The map's genes. If it has none, those from which its representation, or another tool's order, likely came."""
    with warnings.catch_warnings(action="ignore"):
        if cell_map is not None and cell_map.settings.are_genes:
            return selection.matching_data(adata, cell_map).table
        settings = InputSettings(layer)
        totals = unlogged_totals(expression.find_matrix(adata, layer).values)
        return selection.without_rare_genes(expression.training_table(adata, settings, HIGHLY_VARIABLE, totals))
