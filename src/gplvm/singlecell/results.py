"""Where the tools' results live in an AnnData: writing them to obs, obsm and uns, and finding them again.

The layout of an entry of uns is in `saved.py`.
"""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data.checks import warn
from gplvm.io.tables import listed
from gplvm.maps.interface import Estimate
from gplvm.projection import picture_of
from gplvm.singlecell import saved
from gplvm.singlecell.cell_map import DEFAULT_KEYS, CellMap
from gplvm.singlecell.genes.tables import GeneTests, GeneTrends
from gplvm.singlecell.inputs.expression import lookup
from gplvm.singlecell.inputs.table import ExpressionTable
from gplvm.singlecell.trees.fates import FateModel, TrajectoryCells
from gplvm.singlecell.trees.trajectory import TreePlacement, TreeTrajectory

TRENDS_KEY = "gplvm_trends"
TESTS_KEY = "gplvm_tests"


# Writing


def require_writable(adata: AnnData, copy: bool, key_added: str | None = None) -> None:
    """Raise an error now, and not after a long fit, if the results could not be stored."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData, not a {type(adata).__name__}. Wrap a table in anndata.AnnData(table).")
    if key_added is not None and (not isinstance(key_added, str) or not key_added or "/" in key_added):
        raise ValueError(f"key_added is {key_added!r}. Give a name without a slash, which an .h5ad file can hold.")
    if adata.isbacked and adata.is_view and not copy:
        raise ValueError("A view of a backed AnnData cannot hold results. Pass copy=True, or call .to_memory() first.")


def destination(adata: AnnData, copy: bool) -> AnnData:
    """The AnnData to write to: this one, or a copy in memory."""
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def store_fit(
    adata: AnnData, table: ExpressionTable, cell_map: CellMap, copy: bool, placement: TreePlacement | None = None
) -> AnnData | None:
    """Write a map that has just been fitted to these cells. Return the copy if one was asked for, or else None."""
    model = cell_map.model
    picture = picture_of(model) if cell_map.tool == "embed" else None  # first, so that the saved model has it
    adata = destination(adata, copy)
    handle_stale_results(adata, cell_map)
    cell_map.target_total = table.target_total
    write_map(adata, cell_map, table, model.embedding_.copy(), model.embedding_std_.copy(), placement)
    write_picture(adata, cell_map, Estimate(picture.positions, picture.std) if picture else None)
    return adata if copy else None


def write_map(
    adata: AnnData,
    cell_map: CellMap,
    table: ExpressionTable,
    mean: np.ndarray,
    std: np.ndarray,
    placement: TreePlacement | None,
) -> None:
    """Write a map, the latent posterior of each of these cells, and their `placement` on its trees."""
    if placement:
        mean, std = cell_map.combine_with_trees(mean, std, placement)
    key = cell_map.key
    entry = saved.map_entry(cell_map)  # before anything is written, in case it fails

    adata.obsm[cell_map.coordinates_key] = cell_map.coordinates(mean)
    adata.obsm[f"{key}_latent"] = mean
    adata.obsm[f"{key}_latent_std"] = std
    if cell_map.time_column:
        times, time_std = cell_map.times(mean, std)
        adata.obs[cell_map.time_column] = times
        adata.obs[f"{cell_map.time_column}_std"] = time_std
    if placement:
        adata.obs[cell_map.result_name("foreign")] = placement.is_off_trajectory
        adata.obsm[f"{key}_scores"] = placement.scores
    adata.obsm.pop(f"{key}_programs", None)
    if cell_map.programs:
        adata.obsm[f"{key}_programs"] = cell_map.programs.activities(table)
    adata.uns[key] = entry


def write_picture(adata: AnnData, cell_map: CellMap, in_picture: Estimate | None) -> None:
    """Write the cells' positions in the map's picture. If it has none, remove those of any map that it replaces."""
    for name in cell_map.picture_keys:
        adata.obsm.pop(name, None)
    if in_picture is not None:
        positions_key, std_key = cell_map.picture_keys
        adata.obsm[positions_key] = in_picture.value.copy()
        adata.obsm[std_key] = in_picture.std.copy()


def write_fates(adata: AnnData, cell_map: CellMap, model: FateModel, entry: saved.Entry) -> None:
    """Write the lineages' entry, and each cell's fate probabilities and lineage.

    A cell that is off the trajectory, or has no data, gets the root's probabilities and no lineage.
    """
    scores = np.asarray(adata.obsm[f"{cell_map.key}_scores"])
    is_unplaced = adata.obs[cell_map.result_name("foreign")].to_numpy(bool) | np.isnan(scores[:, 0])
    of_reaching, of_commitment = model.probabilities(np.nan_to_num(scores))
    of_reaching[is_unplaced] = model.node_fates()[0]
    is_committed = (of_commitment.max(1) > 0.5) & ~is_unplaced
    lineage_codes = np.where(is_committed, of_commitment.argmax(1), -1)

    adata.obsm[cell_map.result_name("fates")] = pd.DataFrame(of_reaching, adata.obs_names, model.names)
    adata.obs[cell_map.result_name("lineage")] = pd.Categorical.from_codes(lineage_codes, model.names)
    adata.uns[cell_map.result_name("lineages")] = entry


def handle_stale_results(adata: AnnData, cell_map: CellMap, *, new_lineages_follow: bool = False) -> None:
    """Warn of trends, tests and lineages that were computed from the times that this map replaces.

    Such lineages are also removed, since they cannot be drawn on the new map. If the caller is about to write new
    lineages, there is no warning about the old ones.
    """
    for key, entry in _entries(adata, "gene_trends", "gene_tests", "lineages").items():
        if saved.time_column_of(entry) != cell_map.time_column:
            continue
        tool = str(saved.tool_of(entry))
        are_lineages = tool == "lineages"
        if not (are_lineages and new_lineages_follow):
            warn(f"The {tool.replace('_', ' ')} in uns[{key!r}] follow the old times. Run tl.{tool} again.")
        if are_lineages:
            del adata.uns[key]
            adata.obsm.pop(cell_map.result_name("fates"), None)
            adata.obs.drop(columns=cell_map.result_name("lineage"), errors="ignore", inplace=True)


def warn_of_flagged_cells(names: pd.Index, is_flagged: np.ndarray, expected_share: float) -> None:
    """Warn if more than the `expected_share` of the cells are flagged. Real data always has a few."""
    if is_flagged.mean() > expected_share:
        warn(
            f"{is_flagged.sum()} of {len(names)} cells do not belong with the others: {listed(names[is_flagged])}. "
            "They are flagged in obs (gplvm_foreign by default), and where they lie says little. Check their quality "
            "and their type."
        )


# Reading


def map_keys(adata: AnnData, key: str | None) -> list[str]:
    """The one key that was asked for, or else those of all the maps, with the default map first."""
    maps = _entries(adata, *DEFAULT_KEYS)
    if not maps:
        raise ValueError("This AnnData has no fitted map. Run tl.embed, tl.pseudotime or tl.cell_cycle on it first.")
    if key is not None:
        if key not in maps:
            raise ValueError(f"key names {key!r}, which is not a fitted map in adata.uns. Choose from: {listed(maps)}.")
        return [key]

    keys = []
    for tool in DEFAULT_KEYS:
        keys += sorted(_entries(adata, tool), key=lambda name: (name not in DEFAULT_KEYS.values(), name))
    return keys


def read_model(adata: AnnData, key: str | None) -> Any:
    """The estimator under `key`. Without one, that of `pseudotime`, `embed` or `cell_cycle`, in that order."""
    key = map_keys(adata, key)[0]
    return saved.read_model(adata.uns[key], key)


def read_map(adata: AnnData, key: str | None) -> CellMap:
    """The map under `key`, with the same default as in `read_model`."""
    key = map_keys(adata, key)[0]
    if saved.is_of_modalities(adata.uns[key]):
        raise ValueError(
            f"The map {key!r} is of several modalities, and this needs a map of one. Take get.model(mdata), and "
            "use its own transform and impute, or gplvm.plot and gplvm.explore."
        )
    return saved.read_map(adata.uns[key], key)


def map_of_column(adata: AnnData, column: str) -> CellMap | None:
    """The map that wrote this column of obs, if one did."""
    for key in _entries(adata, *DEFAULT_KEYS):
        cell_map = read_map(adata, key)
        if cell_map.time_column == column:
            return cell_map
    return None


def read_trajectory(adata: AnnData, key: str) -> tuple[CellMap, TreeTrajectory]:
    """The map of a pseudotime, and its trees."""
    if key not in _entries(adata, "pseudotime"):
        raise ValueError(f"There is no pseudotime in adata.uns[{key!r}]. Run tl.pseudotime first.")
    cell_map = read_map(adata, key)
    return cell_map, saved.require_trajectory(cell_map)


def trajectory_cells(adata: AnnData, cell_map: CellMap) -> TrajectoryCells:
    """The cells that have data and are on a pseudotime's trajectory."""
    scores = np.asarray(lookup(adata.obsm, f"{cell_map.key}_scores", "key", "obsm"))
    is_off_trajectory = lookup(adata.obs, cell_map.result_name("foreign"), "key", "obs").to_numpy(bool)
    times = lookup(adata.obs, cell_map.result_name("pseudotime"), "key", "obs").to_numpy(float)
    rows = np.flatnonzero(~is_off_trajectory & np.isfinite(scores[:, 0]))
    if len(rows) < 2:
        raise ValueError("Fewer than two of these cells belong to the trajectory. Give the AnnData that was fitted.")
    return TrajectoryCells(rows, scores[rows], times[rows])


def find_fates(adata: AnnData, cell_map: CellMap) -> FateModel | None:
    """What `tl.lineages` stored for this map, if it has been run."""
    key = cell_map.result_name("lineages")
    if cell_map.trajectory is None or key not in _entries(adata, "lineages"):
        return None
    return saved.read_fates(adata.uns[key], key)


def read_fates(adata: AnnData, cell_map: CellMap) -> FateModel:
    model = find_fates(adata, cell_map)
    if model is None:
        key = cell_map.result_name("lineages")
        raise ValueError(f"There are no lineages in adata.uns[{key!r}]. Run tl.lineages first.")
    return model


def read_trends(adata: AnnData, key: str) -> GeneTrends:
    if key not in _entries(adata, "gene_trends"):
        raise ValueError(f"There are no gene trends in adata.uns[{key!r}]. Run tl.gene_trends first.")
    return saved.read_trends(adata.uns[key], key)


def read_tests(adata: AnnData, key: str) -> GeneTests:
    if key not in _entries(adata, "gene_tests"):
        raise ValueError(f"There are no gene tests in adata.uns[{key!r}]. Run tl.gene_tests first.")
    return saved.read_tests(adata.uns[key], key)


def trends_along(adata: AnnData, time_column: str) -> list[GeneTrends]:
    """Every result of `tl.gene_trends` that follows these times, with that under the default key first."""
    entries = _entries(adata, "gene_trends")
    keys = [key for key, entry in entries.items() if saved.time_column_of(entry) == time_column]
    return [read_trends(adata, key) for key in sorted(keys, key=lambda key: key != TRENDS_KEY)]


def tests_along(adata: AnnData, time_column: str) -> list[GeneTests]:
    """Every result of `tl.gene_tests` that follows these times."""
    entries = _entries(adata, "gene_tests")
    return [read_tests(adata, key) for key, entry in entries.items() if saved.time_column_of(entry) == time_column]


def _entries(adata: AnnData, *tools: str) -> dict[str, saved.Entry]:
    """What these tools have stored in uns, by key."""
    return {key: value for key, value in adata.uns.items() if saved.tool_of(value) in tools}
