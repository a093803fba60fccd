"""`tl.ingest`: placing new cells on the maps of a reference, and giving them its fates and labels.

Each cell goes through the fitted trees, if the map has them, and then through the model's `transform`, with the same
kind of prior as the reference's cells had.
"""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data.units import PerRow
from gplvm.maps.interface import Estimate
from gplvm.maps.reference import FOREIGN_P_VALUE
from gplvm.models.base import read_rows
from gplvm.projection import place_rows
from gplvm.singlecell import results
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.ingest.labels import MappedCells, check_labels, transfer_labels
from gplvm.singlecell.inputs import selection
from gplvm.singlecell.inputs.expression import as_names, lookup
from gplvm.singlecell.inputs.selection import CellData
from gplvm.singlecell.inputs.table import ExpressionTable
from gplvm.singlecell.trees.trajectory import TreePlacement

_USUAL_FLAGGED = 4 * FOREIGN_P_VALUE  # of the cells: well above the share of ordinary ones that the test flags


class _PlacedCells(NamedTuple):
    """The new cells on one map."""

    cell_map: CellMap
    table: ExpressionTable
    mean: np.ndarray  # of their latent points
    std: np.ndarray
    in_picture: Estimate | None  # if the map is that of `embed`
    on_trees: TreePlacement | None
    is_flagged: np.ndarray  # off the trajectory, or on a map without trees, foreign


def ingest(
    adata: AnnData,
    adata_ref: AnnData,
    *,
    key: str | None = None,
    copy: bool = False,
    obs: str | Sequence[str] = (),
) -> AnnData | None:
    """Place new cells on the maps of `adata_ref`, each on its own and without refitting.

    Genes are matched by name, and absent ones count as missing values. The cells must be normalised as the reference
    was, or be raw counts if it was. They need its layer, `use_rep`, covariates and size factors.
    Their capture times are used if `obs` has them.

    Parameters
    ----------
    adata : AnnData
        The new cells.
    adata_ref : AnnData
        It is not changed.
    key : str, optional
        The entry of `adata_ref.uns` with the map to use. By default, all of them.
    copy : bool
        Return a copy with the results, and leave `adata` alone.
    obs : str or list of str
        Columns of classes in `adata_ref.obs` to carry over.

    Returns
    -------
    None, or the copy. Sets the same entries as the fit and `lineages` gave the reference, and these:

    obs["gplvm_foreign"]
        Whether the cell is off a pseudotime's trajectory, or is foreign to another map by the test of `gplvm.assess`.
        Its place, labels and fates then say little.
    obs[name], obs[f"{name}_probability"], obsm[f"{name}_probabilities"]
        For each name in `obs`: the likeliest class, its probability, and a DataFrame with that of every class.
    """
    results.require_writable(adata, copy)
    keys = results.map_keys(adata_ref, key)
    labels = {name: check_labels(lookup(adata_ref.obs, name, "obs", "obs")) for name in as_names(obs)}

    placed = [_place(adata, results.read_map(adata_ref, map_key)) for map_key in keys]
    fate_models = [results.find_fates(adata_ref, each.cell_map) for each in placed]
    label_probabilities = _predict_labels(labels, adata_ref, placed)
    is_flagged = np.any([each.is_flagged for each in placed], axis=0)
    results.warn_of_flagged_cells(adata.obs_names, is_flagged, _USUAL_FLAGGED)

    adata = results.destination(adata, copy)
    for each, fate_model in zip(placed, fate_models, strict=True):
        cell_map = each.cell_map
        results.handle_stale_results(adata, cell_map, new_lineages_follow=fate_model is not None)
        results.write_map(adata, cell_map, each.table, each.mean, each.std, each.on_trees)
        results.write_picture(adata, cell_map, each.in_picture)
        if fate_model is not None:
            entry = deepcopy(adata_ref.uns[cell_map.result_name("lineages")])
            results.write_fates(adata, cell_map, fate_model, entry)
    adata.obs["gplvm_foreign"] = is_flagged

    for name, probabilities in label_probabilities.items():
        adata.obs[name] = pd.Categorical.from_codes(probabilities.to_numpy().argmax(1), dtype=labels[name].dtype)
        adata.obs[f"{name}_probability"] = probabilities.to_numpy().max(1)
        adata.obsm[f"{name}_probabilities"] = probabilities
        if f"{name}_colors" in adata_ref.uns:
            adata.uns[f"{name}_colors"] = deepcopy(adata_ref.uns[f"{name}_colors"])
    return adata if copy else None


def _place(adata: AnnData, cell_map: CellMap) -> _PlacedCells:
    prior = {}
    capture_times = cell_map.capture_times(adata.obs)
    if cell_map.capture_prior and capture_times is not None:
        prior = cell_map.capture_prior.arguments(capture_times)
    data = selection.matching_data(adata, cell_map)

    on_trees = None
    if cell_map.trajectory:
        on_trees = cell_map.trajectory.place(data.table, data.covariates)
        if cell_map.tree_span is not None:
            prior = cell_map.tree_prior(on_trees)
    if cell_map.programs:
        data = data.with_covariates(cell_map.programs.activities(data.table))

    in_picture = None
    if cell_map.tool == "embed":
        (mean, std), in_picture = place_rows(cell_map.model, data.table, **data.row_arguments())
    else:
        mean, std = cell_map.model.transform(data.table, return_std=True, **data.row_arguments(), **prior)
    is_flagged = on_trees.is_off_trajectory if on_trees else _find_foreign(cell_map, data, mean)
    return _PlacedCells(cell_map, data.table, mean, std, in_picture, on_trees, is_flagged)


def _find_foreign(cell_map: CellMap, data: CellData, latent: np.ndarray) -> np.ndarray:
    """A mask of the cells that `gplvm.assess` would call foreign, at the latent points that they already have."""
    model = cell_map.model
    rows = read_rows(model, data.table, PerRow(**data.row_arguments()))
    with warnings.catch_warnings(action="ignore"):  # transform has given them
        return model.map_.score_rows(rows, latent).foreign


def _predict_labels(
    labels: dict[str, pd.Series], adata_ref: AnnData, placed: list[_PlacedCells]
) -> dict[str, pd.DataFrame]:
    """The probabilities of each column's classes, by the genes and by the map that has the most dimensions."""
    if not labels:
        return {}
    widest = max(placed, key=lambda each: each.mean.shape[1])
    cell_map = widest.cell_map
    reference_table = selection.matching_data(adata_ref, cell_map).table
    reference_latent = np.asarray(adata_ref.obsm[f"{cell_map.key}_latent"])
    reference = MappedCells(reference_table, cell_map.coordinates(reference_latent))
    query = MappedCells(widest.table, cell_map.coordinates(widest.mean))
    return {name: transfer_labels(column, reference, query) for name, column in labels.items()}
