"""An ensemble of principal trees, and the pseudotime that they give together.

Each tree gives a row the posterior mean of its nodes' times. The ensemble averages those. Its variance is the mean
variance within a tree, plus the variance between the trees, plus terms for the unknown pace. `bagging.py` fits it.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core import trees
from gplvm.singlecell.trees.tree import PrincipalTree

# Lineages with at least this share of the longest one's arc length all end at time 1. A shorter one ends earlier.
_FULL_LENGTH = 0.75
_PACE_STD = 0.04  # the standard deviation at time 1/2 that comes from the unknown pace of development


class EnsembleTimes(NamedTuple):
    """Each row's time, from 0 at the root to about 1."""

    mean: np.ndarray
    std: np.ndarray
    between_tree_std: np.ndarray  # the part of `std` that comes from the trees' disagreement
    squared_distance: np.ndarray  # from the nearest node, in units of the noise: the median over the trees


class TreeEnsemble(NamedTuple):
    """Trees with the same root."""

    trees: list[PrincipalTree]
    origins: np.ndarray  # each tree's node at time zero. Any nodes before it hold the rows just behind the root.
    averaging: str = "geometric"  # of a node's two measures of progress, or "arithmetic"

    @property
    def root(self) -> np.ndarray:
        """The point at time zero."""
        return np.median([tree.nodes[origin] for tree, origin in zip(self.trees, self.origins, strict=True)], 0)

    def times(self, values: np.ndarray) -> EnsembleTimes:
        shape = (len(self.trees), len(values))
        means = np.zeros(shape)
        variances = np.zeros(shape)
        squared_distances = np.zeros(shape)
        shifts = np.zeros((*shape, 2))
        node_times = _geometric_times if self.averaging == "geometric" else _arithmetic_times
        for number, (tree, origin) in enumerate(zip(self.trees, self.origins, strict=True)):
            nodes = node_times(tree, origin)
            for rows, posterior in tree.posterior_in_blocks(values):
                means[number, rows] = posterior.probabilities @ nodes.mean
                second_moments = posterior.probabilities @ (nodes.mean**2 + nodes.variance)
                variances[number, rows] = second_moments - means[number, rows] ** 2
                shifts[number, rows] = posterior.probabilities @ nodes.shifts
                squared_distances[number, rows] = posterior.squared_distances.min(1)

        mean = means.mean(0)
        between_tree_std = means.std(0)
        # The shifts are averaged before they are squared, since much of one tree's comes from its own spurs.
        measure_variance = (shifts.mean(0) ** 2).mean(1)
        pace_variance = 4 * _PACE_STD**2 * np.maximum(mean * (1 - mean), 0.05)  # a Brownian bridge, with a floor
        std = np.sqrt(variances.mean(0) + between_tree_std**2 + measure_variance + pace_variance)
        return EnsembleTimes(mean, std, between_tree_std, np.median(squared_distances, 0))


class _NodeTimes(NamedTuple):
    """The time at each of a tree's S nodes, from two measures of progress.

    Arc length is right if expression changes at a steady rate. The quantile among the lineage's rows is right if rows
    are sampled evenly in time. Nothing says which holds, so the time is a mean of both, and their distances from it
    widen its error bar.
    """

    mean: np.ndarray  # (S,)
    variance: np.ndarray  # (S,)
    shifts: np.ndarray  # (S, 2), from the mean to each measure, unless the variance already covers those


def _geometric_times(tree: PrincipalTree, origin: int) -> _NodeTimes:
    by_length = _from_origin(tree.arc_lengths(), origin)
    by_quantile = _scaled_to_lengths(tree, _quantiles(tree, origin), by_length)
    mean = _geometric_progress(tree, origin)
    within_node_variance = tree.weights**2 / 12  # of a uniform distribution
    return _NodeTimes(mean, within_node_variance, np.column_stack([by_length - mean, by_quantile - mean]))


def _arithmetic_times(tree: PrincipalTree, origin: int) -> _NodeTimes:
    """The times of AnnData entries before version 4, whose trees have no spurs."""
    by_length = _from_origin(tree.arc_lengths(), origin)
    by_quantile = _quantiles(tree, origin)
    mean = (by_length + _scaled_to_lengths(tree, by_quantile, by_length)) / 2
    within_node_variance = tree.lineage_quantiles().at_node ** 2 / 12
    variance = ((by_length - mean) ** 2 + (by_quantile - mean) ** 2) / 2 + within_node_variance
    return _NodeTimes(mean, variance, np.zeros((len(mean), 2)))


def _quantiles(tree: PrincipalTree, origin: int) -> np.ndarray:
    """Each node's quantile among the rows of its lineage that lie beyond the origin."""
    shares = tree.lineage_quantiles()
    before_origin = shares.before[origin]
    return np.maximum(shares.before + shares.at_node / 2 - before_origin, 0) / (1 - before_origin)


def _geometric_progress(tree: PrincipalTree, origin: int) -> np.ndarray:
    """The sum, along the way to each node, of the geometric mean of each edge's length and its share of the rows.

    An edge counts only if it has both. So neither a crowd of alike rows takes long, nor the way to a few stray ones.
    """
    steps = np.sqrt(tree.edge_lengths() * tree.weights)
    return _from_origin(trees.ancestry(tree.parents) @ steps, origin)


def _scaled_to_lengths(tree: PrincipalTree, by_quantile: np.ndarray, by_length: np.ndarray) -> np.ndarray:
    """Scale each node's quantile by the time at which it expects to end, since quantiles reach 1 on any branch.

    The running maximum from the root keeps time from falling.
    """
    end_times = np.minimum(by_length[tree.leaves] / _FULL_LENGTH, 1)
    rescaled = by_quantile * (tree.leaf_probabilities() @ end_times)
    return np.where(trees.ancestry(tree.parents), rescaled, 0).max(1)


def _from_origin(progress: np.ndarray, origin: int) -> np.ndarray:
    """Rescale to 0 up to the origin, and 1 at the last node."""
    since_origin = np.maximum(progress - progress[origin], 0)
    return since_origin / (since_origin.max() + 1e-300)
