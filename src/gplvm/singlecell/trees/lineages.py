"""`tl.lineages`: name the end states of a trajectory, and tabulate its branches and the cells' fates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy.spatial.distance import cdist

from gplvm.singlecell import results, saved
from gplvm.singlecell.cell_map import DEFAULT_KEYS
from gplvm.singlecell.inputs.ends import GivenEnd, read_ends
from gplvm.singlecell.inputs.expression import lookup
from gplvm.singlecell.time.clock import capture_groups
from gplvm.singlecell.trees.fates import FateModel, TrajectoryCells
from gplvm.singlecell.trees.given_ends import impose_ends

_NAMING_CELLS = 15  # nearest to an end, whose commonest label names it


def lineages(
    adata: AnnData,
    ends: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    label_key: str | None = None,
    key: str = DEFAULT_KEYS["pseudotime"],
    copy: bool = False,
) -> AnnData | None:
    """Find the end states, the times at which the lineages part, and each cell's probability of each fate.

    They are read from the principal trees, so run `pseudotime` first. A cell before a fork is taken to go each way as
    often as the cells beyond it did.

    Parameters
    ----------
    adata : AnnData
    ends : list or dict, optional
        The end of each lineage, or a dict from a name for each lineage to its end. An end is a late cell, by name or
        position, or a cluster: a class of `label_key`, a list of cells, or a mask of them. Numbers mean classes if
        every end is one. The tree is fitted again, around these ends. By default the ends are found.
    label_key : str, optional
        A column of `obs`, such as a cell type. Its commonest class at each end names it, unless `ends` is a dict.
        Otherwise an end has the name of its cell.
    key : str
        The pseudotime's key in `uns`. Unless it is the default, it takes the place of "gplvm" in the names below.
    copy : bool
        Return a copy with the results, and leave `adata` alone.

    Returns
    -------
    None, or the copy. Sets these:

    obsm["gplvm_fates"]
        A DataFrame of probabilities, with a column for each end state.
    obs["gplvm_lineage"]
        The end to which a cell is committed, or NaN if it is still before a fork or is off the trajectory.
    uns["gplvm_lineages"]["ends"]
        A DataFrame with each end's `cell`, its `time`, the `share` of the cells that are bound for it, and its
        `support`: the probability that it is a real end, by the cells alone.
    uns["gplvm_lineages"]["branches"]
        The tree, as a DataFrame with a row for each branch: its `parent`, the `ends` that it leads to, its `start`
        and `stop` times, and `start_std`. Each start but the first is a branching time.
    """
    results.require_writable(adata, copy)
    cell_map, trajectory = results.read_trajectory(adata, key)
    cells = results.trajectory_cells(adata, cell_map)
    labels = None if label_key is None else lookup(adata.obs, label_key, "label_key", "obs").iloc[cells.rows]

    if ends is None:
        end_states = trajectory.ends
        groups = [np.arange(len(cells.rows))] * trajectory.n_ends
        given_names = {}
    else:
        given = read_ends(adata, ends, label_key, trajectory.root)
        groups = [_among_trajectory(end, cells) for end in given]
        given_names = {number: end.name for number, end in enumerate(given) if end.name is not None}
        capture_times = cell_map.capture_times(adata.obs)
        captures = None if capture_times is None else capture_groups(capture_times)[cells.rows]
        end_states = impose_ends(trajectory, cells, groups, captures)

    end_cells = _nearest_cells(end_states.model, cells, groups)
    cell_names = adata.obs_names[cells.rows[end_cells]]
    names = list(cell_names)
    if labels is not None:
        names = _commonest_labels(labels, cells.neighbours(end_cells, _NAMING_CELLS), names)
    names = [given_names.get(number, name) for number, name in enumerate(names)]
    unique_names = make_index_unique(pd.Index([saved.without_slash(str(name)) for name in names]))
    model = end_states.model._replace(names=list(unique_names))

    node_times = [cells.node_times(tree) for tree in model.trees]
    end_columns = {
        "cell": cell_names.to_numpy(object),
        "time": node_times[0][model.leaves[0]],
        "share": model.probabilities(cells.scores).of_reaching.mean(0),
        "support": end_states.support,
    }
    end_table = pd.DataFrame(end_columns, pd.Index(model.names, name="end"))
    entry = saved.lineages_entry(cell_map, trajectory.root, model, end_table, _branch_table(model, node_times))
    adata = results.destination(adata, copy)
    results.write_fates(adata, cell_map, model, entry)
    return adata if copy else None


def _among_trajectory(end: GivenEnd, cells: TrajectoryCells) -> np.ndarray:
    """The positions of an end's cells among the trajectory's."""
    positions = np.flatnonzero(np.isin(cells.rows, end.rows))
    if not len(positions):
        raise ValueError(
            f"The end {end.description} is off the trajectory. Give a late cell or cluster of each lineage."
        )
    return positions


def _nearest_cells(model: FateModel, cells: TrajectoryCells, groups: list[np.ndarray]) -> np.ndarray:
    """For each end, the cell of its group that is nearest its leaf."""
    tree = model.best_tree
    distances = cdist(tree.whiten(model.end_points), tree.whiten(cells.scores))
    return np.array([group[to_cells[group].argmin()] for to_cells, group in zip(distances, groups, strict=True)])


def _commonest_labels(labels: pd.Series, neighbourhoods: np.ndarray, fallbacks: list[Any]) -> list[Any]:
    """The commonest label in each neighbourhood, or its fallback if none of its cells has a label."""
    names = []
    for neighbours, fallback in zip(neighbourhoods, fallbacks, strict=True):
        modes = labels.iloc[neighbours].mode()
        names.append(modes.iloc[0] if len(modes) else fallback)
    return names


def _branch_table(model: FateModel, node_times: list[np.ndarray]) -> pd.DataFrame:
    """A row for each branch, which is a run of the best tree's nodes that lead to the same ends.

    The standard deviation of a branching time combines its spread over the trees with the step between two nodes.
    """
    routes = model.routes()
    parents = model.best_tree.parents
    times = node_times[0]
    names = np.array(model.names)
    branching_times = np.array([_branching_times(model.routes(k), node_times[k]) for k in range(len(model.trees))])

    branches = [{"parent": -1, "ends": ", ".join(names), "start": times[0], "start_std": 0.0, "stop": times[0]}]
    branch_of_node = {0: 0}
    for node in range(1, len(parents)):
        parent = parents[node]
        ends = routes[node]
        if not ends.any():
            continue
        ends_left_behind = routes[parent] & ~ends
        if ends_left_behind.any():
            # In each tree, the branch starts when the last of its ends parts from any that it leaves behind.
            parting_times = branching_times[:, ends][:, :, ends_left_behind]  # (trees, its ends, the other ends)
            start_in_each_tree = parting_times.max((1, 2))
            branch_of_node[node] = len(branches)
            branches.append(
                {
                    "parent": branch_of_node[parent],
                    "ends": ", ".join(names[ends]),
                    "start": times[parent],
                    "start_std": np.hypot(start_in_each_tree.std(), times[node] - times[parent]),
                }
            )
        else:
            branch_of_node[node] = branch_of_node[parent]
        branches[branch_of_node[node]]["stop"] = times[node]
    return pd.DataFrame(branches).rename_axis("branch")


def _branching_times(routes: np.ndarray, node_times: np.ndarray) -> np.ndarray:
    """For each pair of ends, the time of the last node that their routes share."""
    is_shared = routes[:, :, None] & routes[:, None]
    return np.where(is_shared, node_times[:, None, None], -np.inf).max(0)
