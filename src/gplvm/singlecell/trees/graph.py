"""A graph of k-means clusters, and its trees of shortest paths from the root, from which principal trees start.

Two clusters are linked if they touch, or if the minimum spanning tree links them. The two rules serve different ends:

- Among clusters that touch, a path from the root takes the shortest way. So it has no reason to wind through a sister
  lineage, as a spanning tree or a principal curve does.
- Across a gap between stages, only the spanning tree's link exists, so a path cannot skip a stage. That link is chosen
  by the clusters' means, so a stray cell or a doublet makes no bridge, as it does in a graph of nearest neighbours.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial.distance import cdist

from gplvm.core import trees
from gplvm.data.landmarks import landmarks
from gplvm.singlecell.trees.em import shrunk_noise_root
from gplvm.singlecell.trees.tree import PrincipalTree

_KMEANS_STEPS = 8
_FEWEST_CLUSTER_ROWS = 5  # a smaller cluster is as likely to be doublets or damaged cells, and would make false bridges
_STARTING_DOF = 10.0
_NO_END = -1
_CLAIM = 1 / 3  # an end claims the clusters that hold over this share of what its fullest cluster holds of its points

# Clusters touch if their centres are under this many standard deviations apart, along the line between them. On an
# evenly filled line, neighbouring clusters are sqrt(12) = 3.5 apart, and the next but one 6.9.
_TOUCHING = 6


class ClusterGraph(NamedTuple):
    """K clusters of some rows."""

    rows: np.ndarray  # (N, D)
    cluster_of_row: np.ndarray  # (N,)
    centres: np.ndarray  # (K, D)
    is_touching: np.ndarray  # (K, K)
    bridging_costs: np.ndarray  # (K, K), by which the spanning tree is chosen

    def nearest_cluster(self, points: np.ndarray) -> np.ndarray:
        return cdist(points, self.centres).argmin(1)

    def shortest_path_tree(self, root: np.ndarray) -> PrincipalTree:
        """The tree that reaches every cluster by its shortest path from that of the `root` point."""
        origin = int(self.nearest_cluster(root[None])[0])
        tree, _ = self._tree_along(self._links(np.ones(len(self.centres), bool)), origin)
        return tree

    def tree_to_ends(self, root: np.ndarray, ends: list[np.ndarray]) -> tuple[PrincipalTree, np.ndarray]:
        """The shortest paths from the `root` point to some ends, none through another. Also return the ends' leaves.

        Each end is an array of one or more points. Its clusters can be entered but not left (Street et al., 2018), and
        its leaf is the last of them. An end that has no cluster to itself gets a new leaf, at the mean of its points.
        """
        origin = int(self.nearest_cluster(root[None])[0])
        end_of_cluster = self._end_of_cluster(ends)
        end_of_cluster[origin] = _NO_END
        is_free = end_of_cluster == _NO_END
        links = np.zeros_like(self.is_touching)
        for end in range(len(ends)):
            is_of_end = end_of_cluster == end
            links |= self._links(is_free | is_of_end) & is_of_end
        links |= self._links(is_free)
        tree, order = self._tree_along(links, origin)

        arc_lengths = tree.arc_lengths()
        free_nodes = np.flatnonzero(is_free[order])
        leaves = []
        for end, points in enumerate(ends):
            nodes = np.flatnonzero(end_of_cluster[order] == end)
            if len(nodes):
                leaves.append(nodes[arc_lengths[nodes].argmax()])
                continue
            position = points.mean(0)
            parent = free_nodes[cdist(position[None], tree.nodes[free_nodes]).argmin()]
            leaves.append(len(tree.nodes))
            tree = tree.add_leaf(parent, position, tree.weights[parent] / 2)

        is_on_a_path = np.asarray(trees.ancestry(tree.parents)[leaves].any(0))
        return tree.subtree(is_on_a_path), np.cumsum(is_on_a_path)[leaves] - 1

    def _end_of_cluster(self, ends: list[np.ndarray]) -> np.ndarray:
        """The end that each cluster belongs to, or `_NO_END` if none or several claim it."""
        n_clusters = len(self.centres)
        counts = np.array([np.bincount(self.nearest_cluster(points), minlength=n_clusters) for points in ends])
        is_claimed = counts > _CLAIM * counts.max(1, keepdims=True)
        return np.where(is_claimed.sum(0) == 1, is_claimed.argmax(0), _NO_END)

    def _links(self, is_included: np.ndarray) -> np.ndarray:
        """A symmetric mask of the links between some clusters, which connect all of those."""
        are_included = np.outer(is_included, is_included)
        costs = np.where(are_included, self.bridging_costs + 1e-9, 0)
        is_bridge = minimum_spanning_tree(csr_array(costs)).toarray() > 0
        return are_included & (self.is_touching | is_bridge | is_bridge.T)

    def _tree_along(self, links: np.ndarray, origin: int) -> tuple[PrincipalTree, np.ndarray]:
        """The shortest paths along links that go from row to column, and the cluster at each of the tree's nodes."""
        lengths = np.where(links, cdist(self.centres, self.centres) + 1e-9, 0)
        _, predecessors = dijkstra(csr_array(lengths), indices=origin, return_predecessors=True)
        order, parents = trees.rerooted(predecessors, origin)

        residuals = self.rows - self.centres[self.cluster_of_row]
        noise_root = shrunk_noise_root(residuals.T @ residuals / len(residuals), len(residuals))
        sizes = np.bincount(self.cluster_of_row, minlength=len(self.centres))[order] + 0.1
        return PrincipalTree(parents, self.centres[order], sizes / sizes.sum(), noise_root, _STARTING_DOF), order


def cluster_graph(rows: np.ndarray, n_clusters: int, seed: int, captures: np.ndarray | None = None) -> ClusterGraph:
    """Cluster the rows. `captures` numbers each row's capture time, with -1 for an unknown one."""
    centres = _kmeans(rows, n_clusters, seed)
    cluster_of_row = cdist(rows, centres, "sqeuclidean").argmin(1)
    membership = np.eye(len(centres))[cluster_of_row]
    distances = cdist(centres, centres)

    # Entry (i, j) is the standard deviation of cluster i along the line to the centre of cluster j.
    residuals = rows - centres[cluster_of_row]
    projections = residuals @ centres.T - (residuals * centres[cluster_of_row]).sum(1, keepdims=True)
    variances = membership.T @ projections**2 / np.maximum(membership.sum(0) - 1, 1)[:, None]
    spreads = np.sqrt(variances) / np.where(distances > 0, distances, np.inf)
    is_touching = distances < _TOUCHING * np.sqrt(spreads * spreads.T)
    if captures is None:
        return ClusterGraph(rows, cluster_of_row, centres, is_touching, distances)

    # A step of one capture counts as much as the usual distance between neighbouring clusters. So bridges follow the
    # order of the captures where expression leaves a choice. Nor may a path skip a capture among touching clusters.
    by_cluster = pd.Series(captures).where(captures >= 0).groupby(cluster_of_row)
    mean_captures = by_cluster.mean().reindex(range(len(centres))).to_numpy()
    steps = np.nan_to_num(np.abs(mean_captures[:, None] - mean_captures))
    usual_distance = np.median(np.sort(distances, axis=1)[:, 1])
    costs = np.hypot(distances, usual_distance * steps)
    return ClusterGraph(rows, cluster_of_row, centres, is_touching & (steps < 2), costs)


def _kmeans(rows: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """The centres by Lloyd's algorithm. Tiny clusters are dropped on the way, but at least two centres stay."""
    centres = rows[landmarks(rows, n_clusters, seed)]
    fewest_rows = min(_FEWEST_CLUSTER_ROWS, len(rows) // n_clusters)
    for _ in range(_KMEANS_STEPS):
        membership = np.eye(len(centres))[((centres**2).sum(1) - 2 * rows @ centres.T).argmin(1)]
        sizes = membership.sum(0)
        is_kept = sizes >= min(fewest_rows, np.sort(sizes)[-2])
        centres = membership[:, is_kept].T @ rows / np.maximum(sizes[is_kept], 1)[:, None]
    return centres
