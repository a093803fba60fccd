"""The order of the cells along which genes are tested: that of the principal trees, or another tool's pseudotime.

Another tool's is laid out as a tree too, with a trunk and a branch for each lineage, so the tests treat both alike.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.singlecell import results
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.inputs.expression import lookup
from gplvm.singlecell.trees.fates import FateModel
from gplvm.singlecell.trees.tree import PrincipalTree

_NODES_PER_BRANCH = 15
_FEWEST_CELLS = 5  # at different times, and in a lineage
_MOST_LINEAGES = 20  # every pair is compared
_FORK_QUANTILE = 0.05  # of the times of the cells that have a lineage, at which the lineages part
_STARTING_DOF = 10.0


class NodeAssignments(NamedTuple):
    """Where some cells lie on a tree."""

    probabilities: np.ndarray  # (cells, nodes)
    node_times: np.ndarray

    @property
    def times(self) -> np.ndarray:
        return self.probabilities @ self.node_times


class Ordering(NamedTuple):
    """Some cells of an AnnData, and their places on the best tree of `fates`."""

    time_key: str
    rows: np.ndarray
    fates: FateModel
    cells: NodeAssignments
    cell_map: CellMap | None  # the map whose pseudotime this is, if it is not another tool's


def tree_ordering(adata: AnnData, key: str, *, needs_lineages: bool) -> Ordering:
    """The order of `tl.pseudotime`, with the ends of `tl.lineages`, or if that has not run, those that were found."""
    cell_map, trajectory = results.read_trajectory(adata, key)
    cells = results.trajectory_cells(adata, cell_map)
    if needs_lineages:
        fates = results.read_fates(adata, cell_map)
    else:
        fates = results.find_fates(adata, cell_map) or trajectory.ends.model
    tree = fates.best_tree
    assignments = NodeAssignments(tree.node_probabilities(cells.scores), cells.node_times(tree))
    return Ordering(cell_map.result_name("pseudotime"), cells.rows, fates, assignments, cell_map)


def read_times(adata: AnnData, time_key: str) -> np.ndarray:
    if time_key == "gplvm_pseudotime" and time_key not in adata.obs:
        raise ValueError("There is no pseudotime yet. Run tl.pseudotime first, or name another column as time_key.")
    column = lookup(adata.obs, time_key, "time_key", "obs")
    if column.dtype.kind not in "iuf":
        raise ValueError(f"time_key names {time_key!r}, which does not hold numbers. Give a column of pseudotimes.")
    return column.to_numpy(float, na_value=np.nan)


def given_ordering(adata: AnnData, time_key: str, lineage_key: str | None) -> Ordering:
    """The order in a column of obs. Cells with no finite time are left out, and those with no lineage are the trunk."""
    all_times = read_times(adata, time_key)
    rows = np.flatnonzero(np.isfinite(all_times))
    times = all_times[rows]
    if len(rows) < _FEWEST_CELLS or np.ptp(times) == 0:
        raise ValueError(f"time_key names {time_key!r}, which has under {_FEWEST_CELLS} cells at different times.")
    lineages = pd.Categorical(np.full(len(rows), "all"))
    if lineage_key is not None:
        lineages = pd.Categorical(lookup(adata.obs, lineage_key, "lineage_key", "obs").iloc[rows])
        lineages = lineages.remove_unused_categories()
        if not 0 < len(lineages.categories) <= _MOST_LINEAGES:
            raise ValueError(
                f"lineage_key {lineage_key!r} has {len(lineages.categories)} classes. Give from 1 to {_MOST_LINEAGES}."
            )
    names = [str(name) for name in lineages.categories]
    tree, cells = _tree_of_times(times, lineages.codes)
    return Ordering(time_key, rows, FateModel(names, [tree], tree.leaves[None]), cells, None)


def _tree_of_times(times: np.ndarray, lineages: np.ndarray) -> tuple[PrincipalTree, NodeAssignments]:
    """A trunk, and from its last node a branch for each lineage. The nodes' only coordinate is their time.

    Each cell is shared between the two nodes about its time. One without a lineage is shared among the branches too.
    """
    has_lineage = lineages >= 0
    fork_time = np.quantile(times[has_lineage], _FORK_QUANTILE)
    trunk_times = np.unique(np.linspace(times.min(), fork_time, _NODES_PER_BRANCH))
    fork = len(trunk_times) - 1
    shares = np.bincount(lineages[has_lineage]) / has_lineage.sum()

    parents = list(range(-1, fork))
    node_times = list(trunk_times)
    probabilities = np.zeros((len(times), len(trunk_times) + len(shares) * _NODES_PER_BRANCH))
    for lineage, share in enumerate(shares):
        is_of_lineage = lineages == lineage
        end_time = max(times[is_of_lineage].max(), fork_time + 1e-6 * np.ptp(times))
        branch = np.arange(_NODES_PER_BRANCH) + len(parents)
        parents += [fork, *branch[:-1]]
        node_times += list(np.linspace(fork_time, end_time, _NODES_PER_BRANCH + 1)[1:])

        route = np.append(np.arange(fork + 1), branch)
        route_times = np.take(node_times, route)
        memberships = np.where(has_lineage, is_of_lineage, share)
        for node, one_hot in zip(route, np.eye(len(route)), strict=True):
            probabilities[:, node] += memberships * np.interp(times, route_times, one_hot)

    weights = probabilities.sum(0) + 0.1
    nodes = np.array(node_times)[:, None]
    noise_root = np.full((1, 1), np.ptp(times))
    tree = PrincipalTree(np.array(parents), nodes, weights / weights.sum(), noise_root, _STARTING_DOF)
    return tree, NodeAssignments(probabilities, nodes[:, 0])
