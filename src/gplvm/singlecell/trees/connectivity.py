"""Finding groups of cells that no chain of similar cells joins to the rest.

The method is single linkage on the mutual reachability distance, as in HDBSCAN: a link is at least as long as the
neighbourhood radius of either end, so that a few scattered cells make no bridge. Gaps are measured against the median
radius, or where the cells are sparser than that, against their own.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances_argmin

_MOST_CELLS = 2000  # that are clustered, since the cost is quadratic. The others follow the nearest of those.
_NEIGHBOURS = 5  # a cell's radius is its distance to this neighbour, and no smaller group counts
_GAP = 2  # in radii: the order of groups that are so far apart is a guess
_WIDE_GAP = 3  # in radii: a small group that is so far away is left out
_STAGE = 0.05  # of the cells: gaps between groups this large are those of the sampling in time
_STAGE_GAP_RATIO = 2  # a small group within this many such gaps may be a later stage, and is kept
_LARGE_GROUP = 0.1  # of the cells: only groups this large count as separate
_MAIN_GROUP = 0.25  # of the cells: a group this large is never left out


class Connectivity(NamedTuple):
    """What the gaps between the cells mean for a trajectory."""

    is_disconnected: np.ndarray  # a mask of a minority of the cells, beyond a wide gap
    has_separate_groups: bool  # large groups of the others are also apart, so the way between them is a guess


def find_gaps(scores: np.ndarray, root: int) -> Connectivity:
    """Cluster the cells' principal component scores. The group of the `root` row is never disconnected."""
    connected = Connectivity(np.zeros(len(scores), bool), False)
    if len(scores) < 4 * _NEIGHBOURS:
        return connected
    sample = scores[np.random.default_rng(0).permutation(len(scores))[:_MOST_CELLS]]
    distances = squareform(pdist(sample))
    to_distinct_cells = np.where(distances == 0, np.inf, distances)
    radii = np.partition(to_distinct_cells, _NEIGHBOURS - 1)[:, _NEIGHBOURS - 1]
    usual_radius = np.median(radii)
    if not np.isfinite(usual_radius):  # nearly all cells are copies
        return connected

    reachability = np.maximum(distances, np.maximum.outer(radii, radii))
    reachability = np.minimum(reachability, 1e6 * usual_radius)  # linkage needs finite distances
    dendrogram = linkage(squareform(reachability, checks=False), "single")
    nearest_in_sample = pairwise_distances_argmin(scores, sample)

    groups = fcluster(dendrogram, _WIDE_GAP * usual_radius, "distance")
    least_gap = _STAGE_GAP_RATIO * _gap_between_stages(dendrogram, _WIDE_GAP * usual_radius)
    is_disconnected = _disconnected_minority(groups, groups[nearest_in_sample[root]], distances, radii, least_gap)
    finer_groups = _groups_at_local_scale(distances, np.clip(radii, usual_radius, 1e6 * usual_radius))
    n_large_groups = (np.bincount(finer_groups[~is_disconnected]) >= _LARGE_GROUP * len(sample)).sum()
    return Connectivity(is_disconnected[nearest_in_sample], bool(n_large_groups > 1))


def _groups_at_local_scale(distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Link cells of like radii that are near for those radii, and number the groups that this connects.

    So cells that thin out gradually, as in a fast transition, stay connected, and a stray cell still makes no bridge.
    """
    reachability = np.maximum(distances, np.maximum.outer(radii, radii))
    is_linked = reachability <= _GAP * np.minimum.outer(radii, radii)
    return connected_components(csr_array(is_linked), directed=False)[1]


def _gap_between_stages(dendrogram: np.ndarray, limit: float) -> float:
    """The longest link, up to `limit`, that joins two groups of the size of a stage. It is zero if there is none."""
    n_cells = len(dendrogram) + 1
    sizes = np.append(np.ones(n_cells), dendrogram[:, 3])
    smaller_sizes = sizes[dendrogram[:, :2].astype(int)].min(1)
    lengths = dendrogram[:, 2]
    return float(lengths[(smaller_sizes >= _STAGE * n_cells) & (lengths <= limit)].max(initial=0))


def _disconnected_minority(
    groups: np.ndarray, root_group: int, distances: np.ndarray, radii: np.ndarray, least_gap: float
) -> np.ndarray:
    """A mask of the small groups that lie beyond a wide gap, unless together they are no longer a small minority."""
    usual_radius = np.median(radii)
    is_disconnected = np.zeros(len(groups), bool)
    for group, size in enumerate(np.bincount(groups)):
        if group == root_group or not _NEIGHBOURS <= size < _MAIN_GROUP * len(groups):
            continue
        # A sparse lineage also falls into groups, but other cells lie between those. So the gap is the distance from
        # the group to the second nearest cell outside it.
        in_group = groups == group
        gap = np.partition(distances[np.ix_(in_group, ~in_group)].min(0), 1)[1]
        if gap > max(_WIDE_GAP * usual_radius, _WIDE_GAP * np.median(radii[in_group]), least_gap):
            is_disconnected |= in_group
    if is_disconnected.mean() >= _MAIN_GROUP:
        return np.zeros(len(groups), bool)
    return is_disconnected
