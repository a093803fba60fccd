"""The format of the entries in `adata.uns`. Only this module knows their versions.

An entry is a dict of plain arrays, tables and text, so `write_h5ad` keeps it. Every saved name is spelt out here, so
renaming a field of a class changes no file. Changing the layout needs a new `FORMAT`, readers that still take the
older ones, and a fixture in tests/fixtures.

Version  Change                              An older entry
1        The first.
2        A pseudotime has a "trajectory".    Places new cells, but has no lineages or gene tests.
3        A map from `embed` has a "metric".  Keeps its coordinates, whose distances are the kernel's.
4        A trajectory has "ends", and its    Has the ends of its first tree, with the trees' vote as their support,
         forest an "averaging".              and averages arithmetically.
         A map may have a "target_total".    Reads new cells as they are.
"""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from gplvm.data.covariates import Covariates
from gplvm.io.models import archive
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.genes.tables import GeneTests, GeneTrends
from gplvm.singlecell.inputs.expression import InputSettings
from gplvm.singlecell.time.clock import CapturePrior, PiecewiseLinear, TimeAxis
from gplvm.singlecell.time.programs import GenePrograms
from gplvm.singlecell.trees.components import GeneComponents, no_covariates
from gplvm.singlecell.trees.ends import EndStates
from gplvm.singlecell.trees.ensemble import TreeEnsemble
from gplvm.singlecell.trees.fates import FateModel
from gplvm.singlecell.trees.given_ends import NO_LEAF, match_leaves
from gplvm.singlecell.trees.trajectory import TreeTrajectory
from gplvm.singlecell.trees.tree import PrincipalTree

FORMAT = 4
Entry = Mapping[str, Any]


def tool_of(value: Any) -> str | None:
    """The name of the tool that wrote this value of uns, or None if it is no entry."""
    return value.get("tool") if isinstance(value, Mapping) else None


def time_column_of(entry: Entry) -> str:
    """The column of obs that some lineages, trends or tests were computed from."""
    return entry["params"]["time_key"]


def is_of_modalities(entry: Entry) -> bool:
    """Whether a map is that of a MuData."""
    return "view_relevance" in entry


def without_slash(name: str) -> str:
    """Replace each slash by a bar, since in the name of a column it would be a path in an .h5ad file."""
    return name.replace("/", "|")


def _header(tool: str, params: dict[str, Any]) -> dict[str, Any]:
    """What every entry starts with. An .h5ad file cannot hold None, so arguments that were not given are left out."""
    given = {name: value for name, value in params.items() if value is not None}
    return {"gplvm_format": FORMAT, "tool": tool, "params": given}


def _require_known_format(entry: Entry, key: str) -> None:
    if entry["gplvm_format"] > FORMAT:
        raise ValueError(f"adata.uns[{key!r}] was written by a newer gplvm. Upgrade gplvm to use it.")


# Maps


def map_entry(cell_map: CellMap) -> dict[str, Any]:
    settings = cell_map.settings
    params = {
        "layer": settings.layer,
        "use_rep": settings.use_rep,
        "covariates": list(settings.covariates) or None,
        "size_factor_key": settings.size_factor_key,
        "time_key": cell_map.time_key,
        "target_total": cell_map.target_total,
    }
    entry = _header(cell_map.tool, params) | {
        "model": np.frombuffer(archive.to_bytes(cell_map.model), np.uint8).copy(),
        "elbo": cell_map.model.elbo_,
        "relevance": cell_map.model.relevance_,
        "outliers": np.array(cell_map.outliers, dtype=object),
    }
    if prior := cell_map.capture_prior:
        entry["prior"] = {"x": prior.to_latent.x, "y": prior.to_latent.y, "width": prior.std}
        entry["captures"] = {
            "labels": np.array(list(cell_map.label_times), dtype=object),
            "times": list(cell_map.label_times.values()),
        }
    if axis := cell_map.time_axis:
        entry["clock"] = {"x": axis.to_time.x, "y": axis.to_time.y, "doubt": axis.knot_std, "drift": axis.pace_std}
    if programs := cell_map.programs:
        entry["programs"] = {
            "mean": programs.mean,
            "scale": programs.scale,
            "directions": programs.directions,
            "n_programs": programs.n_programs,
        }
    if cell_map.trajectory:
        entry["trajectory"] = _trajectory_entry(cell_map.trajectory)
    if cell_map.tree_span is not None:
        entry["span"] = cell_map.tree_span
    if cell_map.metric is not None:
        entry["metric"] = cell_map.metric
    return entry


def modalities_entry(cell_map: CellMap) -> dict[str, Any]:
    return map_entry(cell_map) | {"view_relevance": cell_map.model.view_relevance_}


def read_model(entry: Entry, key: str) -> Any:
    """The estimator of a map, which is held as the bytes of a model file."""
    _require_known_format(entry, key)
    return archive.read(BytesIO(np.asarray(entry["model"]).tobytes()), f"adata.uns[{key!r}]['model']")


def read_map(entry: Entry, key: str) -> CellMap:
    model = read_model(entry, key)
    params = entry["params"]
    settings = InputSettings(
        layer=params.get("layer"),
        use_rep=params.get("use_rep"),
        covariates=tuple(params.get("covariates", ())),
        size_factor_key=params.get("size_factor_key"),
    )
    cell_map = CellMap(
        tool=entry["tool"],
        key=key,
        model=model,
        settings=settings,
        outliers=list(entry["outliers"]),
        target_total=params.get("target_total"),
        time_key=params.get("time_key"),
        tree_span=entry.get("span"),
        metric=entry.get("metric"),
    )
    if prior := entry.get("prior"):
        cell_map.capture_prior = CapturePrior(PiecewiseLinear(prior["x"], prior["y"]), std=float(prior["width"]))
        cell_map.label_times = dict(zip(entry["captures"]["labels"], entry["captures"]["times"], strict=True))
    if clock := entry.get("clock"):
        to_time = PiecewiseLinear(clock["x"], clock["y"])
        cell_map.time_axis = TimeAxis(to_time, knot_std=float(clock["doubt"]), pace_std=float(clock["drift"]))
    if programs := entry.get("programs"):
        cell_map.programs = GenePrograms(
            mean=programs["mean"],
            scale=programs["scale"],
            directions=programs["directions"],
            n_programs=programs["n_programs"],
        )
    if trajectory := entry.get("trajectory"):
        cell_map.trajectory = _read_trajectory(trajectory)
    return cell_map


def require_trajectory(pseudotime: CellMap) -> TreeTrajectory:
    """The trees of a pseudotime, which only an entry of version 1 lacks."""
    if pseudotime.trajectory is None:
        raise ValueError(
            f"adata.uns[{pseudotime.key!r}] is from an earlier gplvm, and has no tree. Run tl.pseudotime again."
        )
    return pseudotime.trajectory


def _trajectory_entry(trajectory: TreeTrajectory) -> dict[str, Any]:
    ensemble = trajectory.ensemble
    return {
        "features": _components_entry(trajectory.components),
        "forest": {"trees": _trees_entry(ensemble.trees), "origins": ensemble.origins, "averaging": ensemble.averaging},
        "ends": {"model": _fates_entry(trajectory.ends.model), "support": trajectory.ends.support},
        "root": trajectory.root,
        "last": trajectory.end_time,
        "limits": np.array([trajectory.residual_limit, trajectory.distance_limit]),
        "dissent": trajectory.between_tree_std,
        "divided": trajectory.has_separate_groups,
    }


def _read_trajectory(entry: Entry) -> TreeTrajectory:
    residual_limit, distance_limit = entry["limits"]
    forest = entry["forest"]
    ensemble = TreeEnsemble(_read_trees(forest["trees"]), forest["origins"], forest.get("averaging", "arithmetic"))
    if ends := entry.get("ends"):
        end_states = EndStates(_read_fate_model(ends["model"]), ends["support"])
    else:
        end_states = _ends_by_vote(ensemble.trees)
    return TreeTrajectory(
        components=_read_components(entry["features"]),
        ensemble=ensemble,
        ends=end_states,
        root=entry["root"],
        end_time=entry["last"],
        residual_limit=residual_limit,
        distance_limit=distance_limit,
        between_tree_std=entry["dissent"],
        has_separate_groups=entry["divided"],
    )


def _ends_by_vote(trees: list[PrincipalTree]) -> EndStates:
    """The ends of an entry before version 4: the first tree's leaves, and the share of the trees that have each."""
    end_points = trees[0].nodes[trees[0].leaves]
    leaves = np.array([trees[0].leaves] + [match_leaves(tree, end_points) for tree in trees[1:]])
    has_end = leaves != NO_LEAF
    complete = np.flatnonzero(has_end.all(1))
    return EndStates(FateModel.numbered([trees[number] for number in complete], leaves[complete]), has_end.mean(0))


def _components_entry(components: GeneComponents) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "mean": components.mean,
        "reach": components.clip,
        "scale": components.scale,
        "axes": components.axes,
    }
    covariates = components.covariates
    if len(covariates.classes):
        is_numeric = pd.isna(covariates.classes)  # a number's class is None, which the file cannot hold
        entry["covariates"] = {
            "names": covariates.names,
            "classes": np.where(is_numeric, "", covariates.classes).astype(object),
            "centre": covariates.centre,
            "mixing": covariates.mixing,
            "effects": covariates.effects,
            "numeric": is_numeric,
        }
    return entry


def _read_components(entry: Entry) -> GeneComponents:
    if saved := entry.get("covariates"):
        classes = np.array(saved["classes"], dtype=object)
        classes[saved["numeric"]] = None
        covariates = Covariates(
            names=saved["names"],
            classes=classes,
            centre=saved["centre"],
            mixing=saved["mixing"],
            effects=saved["effects"],
        )
    else:
        covariates = no_covariates(len(entry["mean"]))
    return GeneComponents(
        mean=entry["mean"], clip=entry["reach"], scale=entry["scale"], axes=entry["axes"], covariates=covariates
    )


def _trees_entry(trees: list[PrincipalTree]) -> dict[str, Any]:
    """A dict by each tree's number, since the file cannot hold a list of dicts."""
    return {
        str(number): {
            "parents": tree.parents,
            "nodes": tree.nodes,
            "weights": tree.weights,
            "noise": tree.noise_root,
            "dof": tree.dof,
        }
        for number, tree in enumerate(trees)
    }


def _read_trees(entry: Entry) -> list[PrincipalTree]:
    in_order = [entry[str(number)] for number in range(len(entry))]
    return [
        PrincipalTree(tree["parents"], tree["nodes"], tree["weights"], noise_root=tree["noise"], dof=tree["dof"])
        for tree in in_order
    ]


# Lineages


def lineages_entry(
    cell_map: CellMap, root: str, model: FateModel, ends: pd.DataFrame, branches: pd.DataFrame
) -> dict[str, Any]:
    return _header("lineages", {"time_key": cell_map.time_column}) | {
        "root": root,
        "ends": ends,
        "branches": branches,
        "model": _fates_entry(model),
    }


def read_fates(entry: Entry, key: str) -> FateModel:
    _require_known_format(entry, key)
    return _read_fate_model(entry["model"])


def _fates_entry(model: FateModel) -> dict[str, Any]:
    return {"names": np.array(model.names, dtype=object), "trees": _trees_entry(model.trees), "leaves": model.leaves}


def _read_fate_model(model: Entry) -> FateModel:
    return FateModel(names=list(model["names"]), trees=_read_trees(model["trees"]), leaves=model["leaves"])


# Genes


def trends_entry(trends: GeneTrends) -> dict[str, Any]:
    params = {"time_key": trends.time_key, "lineage_key": trends.lineage_key, "layer": trends.layer}
    return _header("gene_trends", params) | {
        "genes": trends.genes,
        "lineages": trends.lineages,
        "time": trends.time,
        "mean": trends.mean,
        "std": trends.std,
        "noise_std": trends.noise_std,
        "ranking": trends.ranking,
    }


def read_trends(entry: Entry, key: str) -> GeneTrends:
    _require_known_format(entry, key)
    params = entry["params"]
    return GeneTrends(
        time_key=params["time_key"],
        lineage_key=params.get("lineage_key"),
        layer=params.get("layer"),
        genes=np.asarray(entry["genes"]),
        lineages=np.asarray(entry["lineages"]),
        time=entry["time"],
        mean=entry["mean"],
        std=entry["std"],
        noise_std=entry["noise_std"],
        ranking=entry["ranking"],
    )


def tests_entry(tests: GeneTests) -> dict[str, Any]:
    params = {
        "time_key": tests.time_key,
        "between": tests.between,
        "sample_key": tests.sample_key,
        "layer": tests.layer,
    }
    return _header("gene_tests", params) | {
        "genes": tests.genes,
        "group": tests.groups,
        "reference": tests.references,
        "p_value": tests.p_values,
        "effect": tests.effects,
        "parting_time": tests.parting_times,
    }


def read_tests(entry: Entry, key: str) -> GeneTests:
    _require_known_format(entry, key)
    params = entry["params"]
    return GeneTests(
        time_key=params["time_key"],
        between=params.get("between"),
        sample_key=params.get("sample_key"),
        layer=params.get("layer"),
        genes=np.asarray(entry["genes"]),
        groups=np.asarray(entry["group"]),
        references=np.asarray(entry["reference"]),
        p_values=np.asarray(entry["p_value"]),
        effects=np.asarray(entry["effect"]),
        parting_times=np.asarray(entry["parting_time"]),
    )
