"""The cluster graph's paths, on layouts whose right tree is plain."""

import numpy as np
import pytest

from gplvm.core import trees
from gplvm.singlecell.trees.graph import cluster_graph


def stages(means, seed):
    """Sixty cells about each of some means, and each cell's stage."""
    stage = np.repeat(np.arange(len(means)), 60)
    return np.array(means, float)[stage] + 0.4 * np.random.default_rng(seed).standard_normal((len(stage), 2)), stage


def stages_passed(tree, means, point):
    """The stages on the way from the root to the node at a point."""
    node = np.linalg.norm(tree.nodes - point, axis=1).argmin()
    route = tree.nodes[trees.ancestry(tree.parents)[node]]
    return list(dict.fromkeys(np.linalg.norm(route[:, None] - means, axis=2).argmin(1)))


@pytest.mark.parametrize("seed", range(3))
def test_a_path_skips_no_stage_across_gaps_though_a_stray_cell_offers_a_shortcut(seed):
    means = [[0, 0], [0, 8], [8, 9], [10, 1]]
    rows = np.vstack([stages(means, seed)[0], [[5, 0.5]]])
    tree = cluster_graph(rows, 10, seed).shortest_path_tree(np.zeros(2))
    assert stages_passed(tree, means, means[3]) == [0, 1, 2, 3]


def test_capture_times_decide_a_close_call():
    means = [[0, 0], [0, 8], [7, 3]]  # the last stage is slightly nearer the first than the second
    rows, stage = stages(means, 0)
    unaided, timed = (cluster_graph(rows, 3, 0, each).shortest_path_tree(np.zeros(2)) for each in (None, stage))
    assert stages_passed(unaided, means, means[2]) == [0, 2]
    assert stages_passed(timed, means, means[2]) == [0, 1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_no_path_passes_through_a_given_end(seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((200, 3)) * [5, 1, 1]
    ends = [rows[[row]] for row in range(1, 5)] + [rows[[1]] + 0.01]  # the last shares the first's cluster
    tree, leaves = cluster_graph(rows, 12, seed).tree_to_ends(rows[0], ends)
    assert sorted(leaves) == list(tree.leaves)
    assert np.linalg.norm(tree.nodes[leaves] - np.vstack(ends), axis=1).max() < 4
