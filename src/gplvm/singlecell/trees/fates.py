"""Each cell's probability of reaching each end state of the principal trees.

A cell's fate probabilities are those of its nodes, averaged over its posterior and over the trees that have all the
ends. A node's are those of a random walk that takes each branch in proportion to the cells beyond it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gplvm.core import trees
from gplvm.singlecell.trees.tree import PrincipalTree


class TrajectoryCells(NamedTuple):
    """The cells of an AnnData that are on its trajectory."""

    rows: np.ndarray  # their positions in the AnnData
    scores: np.ndarray  # in the trees' principal components
    times: np.ndarray  # their pseudotimes, in the user's units

    def node_times(self, tree: PrincipalTree) -> np.ndarray:
        """The pseudotime at each node: that of its cells, smoothed, and never falling on the way from the root."""
        smoothed = tree.smooth(self.scores, self.times[:, None])[:, 0]
        smoothed = smoothed.clip(self.times.min(), self.times.max())
        return np.where(trees.ancestry(tree.parents), smoothed, -np.inf).max(1)

    def neighbours(self, cells: np.ndarray, count: int) -> np.ndarray:
        """For each of these cells, the nearest ones, itself included. All are positions among the trajectory's."""
        return np.argsort(cdist(self.scores[cells], self.scores), axis=1)[:, :count]


class FateProbabilities(NamedTuple):
    """Two (cells, ends) tables."""

    of_reaching: np.ndarray  # each row adds up to one
    of_commitment: np.ndarray  # that the cell has already passed the last fork before the end


class FateModel(NamedTuple):
    """Named ends, and the trees that have all of them, the best first."""

    names: list[str]
    trees: list[PrincipalTree]
    leaves: np.ndarray  # (trees, ends), each end's node in each tree

    @classmethod
    def numbered(cls, fitted_trees: list[PrincipalTree], leaves: np.ndarray) -> "FateModel":
        """The model of ends that have no names yet."""
        return cls([f"end {number + 1}" for number in range(leaves.shape[1])], fitted_trees, leaves)

    @property
    def end_points(self) -> np.ndarray:
        """Where the best tree has each end."""
        return self.best_tree.nodes[self.leaves[0]]

    @property
    def best_tree(self) -> PrincipalTree:
        return self.trees[0]

    def routes(self, tree_number: int = 0) -> np.ndarray:
        """A (nodes, ends) mask of whether each node of a tree, by default the best, is on the way to each end."""
        return trees.ancestry(self.trees[tree_number].parents)[self.leaves[tree_number]].T

    def node_fates(self, tree_number: int = 0) -> np.ndarray:
        """The (nodes, ends) probability of going on from each node of a tree, by default the best, to each end.

        A node that leads to none of the ends has its parent's.
        """
        tree = self.trees[tree_number]
        fates = tree.leaf_probabilities()[:, np.searchsorted(tree.leaves, self.leaves[tree_number])]
        for node in np.flatnonzero(fates.sum(1) == 0):
            fates[node] = fates[tree.parents[node]]
        return fates / fates.sum(1, keepdims=True)

    def heights(self, scores: np.ndarray) -> np.ndarray:
        """Each cell's expected height in the layout of the best tree, whose leaves are one apart."""
        layout = self.best_tree.layout()
        blocks = self.best_tree.posterior_in_blocks(scores)
        return np.concatenate([posterior.probabilities @ layout for _, posterior in blocks])

    def probabilities(self, scores: np.ndarray) -> FateProbabilities:
        of_reaching = np.zeros((len(scores), len(self.names)))
        of_commitment = np.zeros((len(scores), len(self.names)))
        for number, tree in enumerate(self.trees):
            fates = self.node_fates(number)
            routes = self.routes(number)
            is_committed = routes & (routes.sum(1, keepdims=True) == 1)
            for rows, posterior in tree.posterior_in_blocks(scores):
                of_reaching[rows] += posterior.probabilities @ fates / len(self.trees)
                of_commitment[rows] += posterior.probabilities @ is_committed / len(self.trees)
        # A sum of probabilities may round to just above one.
        return FateProbabilities(np.minimum(of_reaching, 1), np.minimum(of_commitment, 1))


def could_reach(probabilities: np.ndarray) -> np.ndarray:
    """A mask of the cells that could still reach a fate, from their probabilities of it.

    The threshold is relative, since on the trunk the probability of a rare fate is only its share of the cells.
    """
    return probabilities > probabilities.mean() / 2
