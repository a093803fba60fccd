"""Fitting the trees again around ends that the user gives, and saying how well the cells support each."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gplvm.core import trees
from gplvm.singlecell.trees.bagging import cluster_graphs, fit_to_ends
from gplvm.singlecell.trees.ends import MOST_SEARCHED_CELLS, EndSearch, EndStates
from gplvm.singlecell.trees.fates import FateModel, TrajectoryCells
from gplvm.singlecell.trees.trajectory import SURE_SUPPORT, TreeTrajectory
from gplvm.singlecell.trees.tree import PrincipalTree

NO_LEAF = -1
_FORBIDDEN = 1e9  # the cost of a match that is not allowed
_END_NEIGHBOURS = 5  # a lone end cell is noisy, so its point is half way to these neighbours' mean
_REACHABLE = 0.1  # a given end with this probability of a found one is on the way to it, and takes its place
_LATE = 0.5  # of the time of an end that was found: a given end that is later, and on its branch, is the same end


def impose_ends(
    trajectory: TreeTrajectory, cells: TrajectoryCells, groups: list[np.ndarray], captures: np.ndarray | None
) -> EndStates:
    """Fit trees whose ends are these groups of cells. `captures` numbers each cell's capture time, if known."""
    ends = [_points_of(group, cells) for group in groups]
    graphs = cluster_graphs(cells.scores, 0, captures)
    with_others = fit_to_ends(graphs, trajectory.ensemble.root, ends + _other_lineages(trajectory.ends, ends))
    model = FateModel.numbered(with_others.trees, with_others.leaves[:, : len(ends)])
    latest_cells = np.array([_late_cell(group, cells) for group in groups])
    return EndStates(model, _support(trajectory, cells, latest_cells, captures))


def match_leaves(tree: PrincipalTree, end_points: np.ndarray) -> np.ndarray:
    """Give each end point a different leaf, or `NO_LEAF`, by the assignment with the least total distance.

    A point can have a leaf only if its nearest node is on the way from the root to that leaf.
    """
    leaves = tree.leaves
    distances = cdist(tree.whiten(end_points), tree.whiten(tree.nodes))
    is_on_the_way = trees.ancestry(tree.parents)[leaves][:, distances.argmin(1)].T
    points, choices = linear_sum_assignment(distances[:, leaves] + np.where(is_on_the_way, 0, _FORBIDDEN))
    matches = np.full(len(end_points), NO_LEAF)
    matches[points] = np.where(is_on_the_way[points, choices], leaves[choices], NO_LEAF)
    return matches


def _other_lineages(found: EndStates, given: list[np.ndarray]) -> list[np.ndarray]:
    """The points of the sure ends that no given one leads to.

    They keep their branches, without being fates. Otherwise their cells would bend the given lineages, and join them.
    """
    reaching = np.array([found.model.probabilities(points).of_reaching.mean(0) for points in given])
    is_other = (reaching.max(0) < _REACHABLE) & (found.support >= SURE_SUPPORT)
    return [point[None] for point in found.model.end_points[is_other]]


def _points_of(group: np.ndarray, cells: TrajectoryCells) -> np.ndarray:
    points = cells.scores[group]
    if len(group) > 1:
        return points
    return (points + cells.scores[cells.neighbours(group, _END_NEIGHBOURS)].mean(1)) / 2


def _late_cell(group: np.ndarray, cells: TrajectoryCells) -> int:
    """The cell at the upper quartile of a group's times, since the very last may be a stray."""
    in_order = group[np.argsort(cells.times[group])]
    return int(in_order[3 * len(in_order) // 4])


def _support(
    trajectory: TreeTrajectory, cells: TrajectoryCells, end_cells: np.ndarray, captures: np.ndarray | None
) -> np.ndarray:
    """The support of the found end that each cell stands for, or else that of a further end at the cell."""
    found = trajectory.ends.model
    sample = np.random.default_rng(0).permutation(len(cells.scores))[:MOST_SEARCHED_CELLS]
    rows = np.append(end_cells, sample)
    points = np.vstack([found.end_points, cells.scores[rows]])
    captures_of_points = None if captures is None else np.append(np.full(trajectory.n_ends, -1), captures[rows])
    search = EndSearch(trajectory.ensemble, points, depths=None, captures=captures_of_points)
    found_ends = list(range(trajectory.n_ends))
    support = np.array([search.evidence(len(found_ends) + end, found_ends).support for end in range(len(end_cells))])

    end_times = cells.node_times(found.best_tree)[found.leaves[0]] - cells.times.min()
    given_times = cells.times[end_cells] - cells.times.min()
    matches = match_leaves(found.best_tree, cells.scores[end_cells])
    for number, leaf in enumerate(found.leaves[0]):
        is_same = (matches == leaf) & (given_times >= _LATE * end_times[number])
        support = np.where(is_same, trajectory.ends.support[number], support)
    return support
