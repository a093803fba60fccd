"""Fitting ensembles of principal trees, each tree to its own subsample and at its own resolution (Breiman, 1996).

No one number of clusters is right. A few clusters bridge the gaps between stages best, and many resolve rare lineages.
So every tree starts from a cluster graph of its own (`graph.py`), and the results are averaged.

`fit_ensemble` lets the trees branch freely, and gives pseudotime. `fit_to_ends` gives each exactly the same ends.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core import trees
from gplvm.singlecell.trees.em import refine
from gplvm.singlecell.trees.ensemble import TreeEnsemble
from gplvm.singlecell.trees.fates import FateModel
from gplvm.singlecell.trees.graph import ClusterGraph, cluster_graph
from gplvm.singlecell.trees.tree import PrincipalTree

_N_TREES = 20
_SUBSAMPLE_SHARE = 0.8
_FEWEST_ROWS = 20  # in a subsample, unless there are fewer in all
_MOST_ROWS = 2000  # in a subsample, which bounds the time

# The numbers of clusters are spread evenly on a log scale, between these.
_FEWEST_CLUSTERS = 8
_MOST_CLUSTERS = 40
_ROWS_PER_CLUSTER = 8  # at least, on average

# The user's root is an early row, and seldom the earliest. A branch behind it is a lineage only if it has some share
# of the longest one's length. No one share is right, so each tree has its own between these two.
_LEAST_LINEAGE_SHARE = 0.2
_MOST_LINEAGE_SHARE = 0.6
_SHORTEST_LINEAGE = 4  # standard deviations of the noise, within which a branch behind the root is never a lineage


class _RootedTree(NamedTuple):
    tree: PrincipalTree
    origin: int  # the node at time zero


def cluster_graphs(values: np.ndarray, seed: int, captures: np.ndarray | None = None) -> list[ClusterGraph]:
    """A graph for each tree. `captures` numbers each row's capture time, with -1 for an unknown one."""
    rng = np.random.default_rng(seed)
    n_rows = len(values)
    subsample_size = max(round(_SUBSAMPLE_SHARE * n_rows), min(n_rows, _FEWEST_ROWS))
    subsample_size = min(subsample_size, _MOST_ROWS)
    most_clusters = np.clip(n_rows / _ROWS_PER_CLUSTER, _FEWEST_CLUSTERS, _MOST_CLUSTERS)

    graphs = []
    for n_clusters in np.geomspace(_FEWEST_CLUSTERS, most_clusters, _N_TREES):
        rows = rng.permutation(n_rows)[:subsample_size]
        kmeans_seed = int(rng.integers(2**31))
        graphs.append(
            cluster_graph(values[rows], round(n_clusters), kmeans_seed, None if captures is None else captures[rows])
        )
    return graphs


def fit_ensemble(graphs: list[ClusterGraph], root: np.ndarray) -> TreeEnsemble:
    """Fit a tree through all the clusters of each graph, from the point `root`."""
    lineage_shares = np.linspace(_LEAST_LINEAGE_SHARE, _MOST_LINEAGE_SHARE, len(graphs))
    members = []
    for graph, lineage_share in zip(graphs, np.random.default_rng(0).permutation(lineage_shares), strict=True):
        tree = refine(graph.shortest_path_tree(root), graph.rows)
        members.append(_orient(tree, root, lineage_share))
    return TreeEnsemble([member.tree for member in members], np.array([member.origin for member in members]))


def fit_to_ends(graphs: list[ClusterGraph], root: np.ndarray, ends: list[np.ndarray]) -> FateModel:
    """Fit a tree from `root` to the `ends` on each graph, and keep the more typical half, with the most typical first.

    Each end is an array of one or more points. The likelihood would be a poor guide among these trees, since it
    rewards a branch for winding through cells that are not its own.
    """
    fitted_trees = []
    leaves = []
    for graph in graphs:
        start, start_leaves = graph.tree_to_ends(root, ends)
        tree = refine(refine(start, graph.rows), graph.rows)
        leaf_ranks = np.searchsorted(start.leaves, start_leaves)  # refining renumbers the nodes, but keeps this order
        fitted_trees.append(tree)
        leaves.append(tree.leaves[leaf_ranks])

    model = FateModel.numbered(fitted_trees, np.array(leaves))
    kept = np.argsort(_atypicality(model, graphs[0].rows))[: len(graphs) // 2]
    return FateModel.numbered([fitted_trees[number] for number in kept], model.leaves[kept])


def _atypicality(model: FateModel, values: np.ndarray) -> np.ndarray:
    """For each tree, the mean squared difference of the rows' fates and progress from their medians over the trees."""
    placements = []
    for number, tree in enumerate(model.trees):
        arc_lengths = tree.arc_lengths()
        at_nodes = np.column_stack([model.node_fates(number), arc_lengths / (arc_lengths.max() + 1e-300)])
        placements.append(tree.posterior(values).probabilities @ at_nodes)
    return ((placements - np.median(placements, 0)) ** 2).mean((1, 2))


def _orient(tree: PrincipalTree, root: np.ndarray, lineage_share: float) -> _RootedTree:
    """Root the tree at the node of the `root` point, or else at the tip of a short branch behind that node."""
    tree = tree.reroot(int(tree.posterior(root[None]).probabilities.argmax()))
    n_children = trees.n_children(tree.parents)
    root_to_leaf = [branch for branch in trees.stretches(tree.parents) if branch[0] == 0 and not n_children[branch[-1]]]
    if n_children[0] <= 1 or not root_to_leaf:
        return _RootedTree(tree, 0)

    arc_lengths = tree.arc_lengths()
    shortest = min(root_to_leaf, key=lambda branch: arc_lengths[branch[-1]])
    tip = shortest[-1]
    is_short = arc_lengths[tip] < lineage_share * arc_lengths.max()
    is_within_noise = tree.arc_lengths(whitened=True)[tip] < _SHORTEST_LINEAGE
    if not (is_short or is_within_noise):
        return _RootedTree(tree, 0)
    # Time still starts near the user's root: one node before it, since noise may have moved that row forwards.
    root_node = len(shortest) - 1  # its number in the rerooted tree, which counts from the tip
    return _RootedTree(tree.reroot(tip), origin=root_node - 1)
