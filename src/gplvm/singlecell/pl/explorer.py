"""The interactive page of a map of cells. It is the explorer's page of any model, with time axes, trees and fates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.assessment.result import Finding
from gplvm.data.units import PerRow
from gplvm.explorer import privacy
from gplvm.explorer.page import Report
from gplvm.explorer.points import page_header
from gplvm.explorer.scene import model_scene
from gplvm.explorer.summary import Words
from gplvm.explorer.training_rows import TrainingRows
from gplvm.singlecell import results
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.genes.correction import count_sizes
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.pl import page_genes
from gplvm.singlecell.pl.labelling import axis_name, colour_values, model_with_these_cells, scanpy_colours, time_ticks
from gplvm.singlecell.pl.tree_overlay import tree_overlay

_MANY_OFF_TRAJECTORY = 0.03  # of the cells. Real data always has a few.


def explore(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str | None = None,
    title: str | None = None,
    warnings: Sequence[str] = (),
    ids: str | Sequence[str] = (),
) -> Report:
    """A page on which to move over the map of the cells, and see their genes there and along pseudotime.

    It holds any lineages, fates, gene trends and gene tests. Of `obs` it holds the fit's times, covariates and results,
    classes to colour by, and what `color` and `ids` name. For the cells' own names, `ids` takes the name of
    `obs_names`, or else "cell". `color` and `key` are as in `embedding`, and `title` and `warnings` as in
    `gplvm.explore`.
    """
    cell_map = results.read_map(adata, key)
    model = model_with_these_cells(adata, cell_map)
    labels = colour_values(adata, cell_map, color)
    colour_name = None if labels is None else labels.name

    obs = adata.obs.copy()
    # The page has the model's own genes already, so only any other gene becomes an annotation.
    if labels is not None and (colour_name in obs or colour_name not in model.feature_names_in_):
        obs[colour_name] = labels.array
    annotations = with_names_as_column(obs)
    requested = [colour_name, *privacy.names_in(ids, annotations.columns)]
    annotations, warnings = privacy.withhold_private(annotations, warnings, requested + always_shown(adata, cell_map))
    annotations = annotations.drop(columns=_shown_otherwise(cell_map, requested), errors="ignore")

    overlay = tree_overlay(adata, cell_map, model.embedding_)
    if overlay:
        fates = adata.obsm[cell_map.result_name("fates")].add_prefix("fate: ")
        annotations = pd.concat([annotations, fates.reset_index(drop=True)], axis=1)

    words = Words("cell", "gene" if cell_map.settings.are_genes else "component")
    scene = model_scene(model, annotations, words, _training_rows(adata, cell_map), first=_time_first(cell_map))
    scene["colour"] = None if labels is None else str(colour_name)
    _describe_axes(scene, adata, cell_map)
    _use_scanpy_colours(scene, adata)
    if cell_map.trajectory:
        _flag_cells_off_the_trajectory(scene, adata, cell_map)
    if overlay:
        for fate in scene["annotations"][-len(overlay.lineages) :]:
            fate["probability"] = True
        scene["lineageLabel"] = cell_map.result_name("lineage")
        scene["lineages"] = [
            {"name": name, "points": line.round(5).tolist()} for name, line in overlay.lineages.items()
        ]
    is_unnamed = _is_unnamed(adata)
    if is_unnamed:  # their index is only a row number, so the page exports it but does not show it
        scene["annotations"][0]["quiet"] = True
    scene["named"] = name_column(adata.obs) in requested and not is_unnamed

    view: dict[str, Any] = {"kind": "cells" if cell_map.time_column else "profile", "unordered": True}
    if cell_map.time_column and cell_map.settings.are_genes:
        genes = pd.Index(model.feature_names_in_)
        view["trends"] = page_genes.lineage_trends(adata, cell_map, genes, list(annotations))
        view["tests"] = page_genes.gene_tests(adata, cell_map, genes, list(annotations))
    return Report(scene | page_header(title or "Map of the cells", view, warnings))


def name_column(obs: pd.DataFrame) -> str:
    """What the page calls the column of the cells' names."""
    return obs.index.name or "cell"


def with_names_as_column(obs: pd.DataFrame) -> pd.DataFrame:
    return obs.rename_axis(name_column(obs)).reset_index(allow_duplicates=True)


def always_shown(adata: AnnData, cell_map: CellMap) -> list[str]:
    """The columns that the fit was given and that it wrote, and the numbers of cells that have no names."""
    given = [cell_map.time_key, cell_map.settings.size_factor_key, *cell_map.settings.covariates]
    written = [name for name in adata.obs if str(name).startswith(("gplvm_", f"{cell_map.key}_"))]
    numbers = [name_column(adata.obs)] if _is_unnamed(adata) else []
    return [*privacy.non_identifying_columns(adata.obs, given), *written, *numbers]


def _is_unnamed(adata: AnnData) -> bool:
    """Whether the cells' names are only row numbers: those of their file, or anndata's default."""
    return adata.obs_names.name == "row" or adata.obs_names.equals(pd.RangeIndex(adata.n_obs).astype(str))


def _shown_otherwise(cell_map: CellMap, requested: list[Any]) -> list[str]:
    """The columns of obs that would give a second figure: the times, which are an axis, and another map's flags."""
    names = [cell_map.time_column, f"{cell_map.time_column}_std"] if cell_map.time_column else []
    flags = cell_map.result_name("foreign")
    if not cell_map.trajectory and flags not in requested:
        names.append(flags)
    return names


def _flag_cells_off_the_trajectory(scene: dict[str, Any], adata: AnnData, cell_map: CellMap) -> None:
    """Let the unusual cells be those that obs flags, in place of those that the assessment does."""
    name = cell_map.result_name("foreign")
    is_off = adata.obs.get(name)
    if is_off is None:
        return
    for annotation in scene["annotations"]:
        if annotation["name"] == name and name != scene["colour"]:
            annotation["quiet"] = True  # the flag says it
    n_off = int(is_off.sum())
    finding = Finding(
        f"{n_off:,} of the {adata.n_obs:,} cells {'is' if n_off == 1 else 'are'} off the trajectory.",
        sound=n_off <= 1 + _MANY_OFF_TRAJECTORY * adata.n_obs,
    )
    *findings, ending = (found for found in scene["findings"] if not found["counts_foreign"])
    scene["findings"] = [*findings, finding._asdict(), ending]
    scene["flags"] = {"mask": is_off.to_numpy(np.uint8)[scene["rows"]], "reason": "off the trajectory"}


def _describe_axes(scene: dict[str, Any], adata: AnnData, cell_map: CellMap) -> None:
    """Name the axes. A pseudotime gets its units, and the standard deviation that obs gives it."""
    for dim, axis in enumerate(scene["axes"]):
        axis["name"] = axis_name(cell_map, dim)
    if cell_map.time_axis:
        to_time = cell_map.time_axis.to_time
        ticks = time_ticks(adata, cell_map, cell_map.model.embedding_[:, 0])
        scene["axes"][0] |= {"knots": {"x": to_time.x, "y": to_time.y}, "ticks": ticks.tolist()}
    if cell_map.time_column:
        _, time_std = cell_map.times(cell_map.model.embedding_, cell_map.model.embedding_std_)
        scene["std"][0] = time_std[scene["rows"]]
        scene["axes"][0]["column"] = cell_map.time_column


def _time_first(cell_map: CellMap) -> tuple[int, int] | None:
    """A page opens on any pseudotime or angle, against the dimension that matters most beside it."""
    if not cell_map.time_column:
        return None
    leading_dim, second_dim = cell_map.model.map_.leading_pair(cell_map.model.embedding_)
    return 0, second_dim if leading_dim == 0 else leading_dim


def _use_scanpy_colours(scene: dict[str, Any], adata: AnnData) -> None:
    for annotation in scene["annotations"]:
        colours = {str(name): colour for name, colour in scanpy_colours(adata, annotation["name"]).items()}
        if colours:
            annotation["colours"] = [colours.get(level) for level in annotation["levels"]]


def _training_rows(adata: AnnData, cell_map: CellMap) -> TrainingRows | None:
    """The cells as the model took them, or None if their counts have been normalised since."""
    settings = cell_map.settings
    if cell_map.counts and settings.use_rep is None and count_sizes(adata, settings.layer, cell_map) is None:
        return None
    table = expression.matching_table(adata, settings, cell_map.model.feature_names_in_, cell_map.target_total)
    covariates = None
    if set(settings.covariates) <= set(adata.obs):
        covariates = settings.read_covariates(adata)
        if cell_map.programs:
            covariates = pd.concat([covariates, adata.obsm[f"{cell_map.key}_programs"]], axis=1)
    return TrainingRows(table, PerRow(covariates=covariates, size_factors=settings.read_size_factors(adata)))
