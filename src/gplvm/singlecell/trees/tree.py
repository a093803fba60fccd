"""A principal tree: y = f(h) + noise, where the latent point h is a node of a tree and f is a Gaussian process.

The latent space is discrete, so the model is a mixture with one component for each node:

    p(y) = sum_s weights[s] StudentT(y; nodes[s], noise_root noise_root', dof)

It extends principal curves (Hastie and Stuetzle, 1989) to branches. `em.py` fits it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from gplvm.core import trees
from gplvm.data.source import row_blocks


class NodePosterior(NamedTuple):
    """The posterior over the S nodes of a tree, for each of N rows."""

    probabilities: np.ndarray  # (N, S)
    squared_distances: np.ndarray  # (N, S), Mahalanobis distances under the noise
    log_density: np.ndarray  # (N,)


class LineageQuantiles(NamedTuple):
    """For each node, the shares of its lineage's rows that lie before it and at it."""

    before: np.ndarray
    at_node: np.ndarray


class PrincipalTree(NamedTuple):
    """A tree of S nodes in D dimensions. The nodes lie closer together than the noise can tell apart.

    The noise is Student's t with a full scale matrix. So neither an outlying row, nor variation that is the same all
    along the tree, needs a branch to explain it.
    """

    parents: np.ndarray  # (S,), as in `core/trees.py`: node 0 is the root, and parents come before their children
    nodes: np.ndarray  # (S, D), the posterior mean of f
    weights: np.ndarray  # (S,), the share of the rows at each node
    noise_root: np.ndarray  # (D, D), the lower Cholesky factor of the noise's scale matrix
    dof: float  # the noise's degrees of freedom

    @property
    def leaves(self) -> np.ndarray:
        return trees.leaves(self.parents)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """Transform rows to coordinates in which the noise's scale matrix is the identity."""
        return solve_triangular(self.noise_root, values.T, lower=True, check_finite=False).T

    def posterior(self, values: np.ndarray) -> NodePosterior:
        """Compute each row's probability of each node, by Bayes' rule."""
        rows = self.whiten(values)
        nodes = self.whiten(self.nodes)
        squared_distances = np.maximum((rows**2).sum(1)[:, None] + (nodes**2).sum(1) - rows @ (2 * nodes.T), 0)

        # Student's density is proportional to (dof + d^2)^-power. Relative to the nearest node's it cannot underflow,
        # and single precision is enough for it.
        n_dims = len(self.noise_root)
        power = (self.dof + n_dims) / 2
        nearest = self.dof + squared_distances.min(1)
        ratios = np.float32(nearest[:, None] / (self.dof + squared_distances))
        joint = np.exp(np.log(ratios) * np.float32(power)) * self.weights
        total = joint.sum(1)

        log_normaliser = gammaln(power) - gammaln(self.dof / 2) - n_dims / 2 * np.log(np.pi * self.dof)
        log_determinant = np.log(self.noise_root.diagonal()).sum()
        log_density = np.log(total) - power * np.log(nearest / self.dof) + log_normaliser - log_determinant
        return NodePosterior(joint / total[:, None], squared_distances, log_density)

    def posterior_in_blocks(self, values: np.ndarray) -> Iterator[tuple[slice, NodePosterior]]:
        """Yield blocks of rows with their `posterior`, so that the memory does not grow with the rows."""
        for rows in row_blocks(len(values), 8 * len(self.nodes)):
            yield rows, self.posterior(values[rows])

    def node_probabilities(self, values: np.ndarray) -> np.ndarray:
        """The (N, S) probabilities of `posterior`, for any number of rows."""
        return np.vstack([posterior.probabilities for _, posterior in self.posterior_in_blocks(values)])

    def smooth(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Regress `targets` on the nodes at which the rows of `values` lie, and return the value at each node.

        The targets are anything else that is known of the rows, such as their coordinates in a picture.
        """
        counts = np.zeros(len(self.nodes))
        sums = np.zeros((len(self.nodes), targets.shape[1]))
        for rows, posterior in self.posterior_in_blocks(values):
            counts += posterior.probabilities.sum(0)
            sums += posterior.probabilities.T @ targets[rows]
        return np.linalg.solve(np.diag(counts) + counts.mean() * trees.precision(self.parents), sums)

    def reorder(self, order: np.ndarray, parents: np.ndarray) -> "PrincipalTree":
        """Return the tree of the nodes in `order`, which `parents` links by their new numbers."""
        weights = self.weights[order]
        return self._replace(parents=parents, nodes=self.nodes[order], weights=weights / weights.sum())

    def reroot(self, node: int) -> "PrincipalTree":
        order, parents = trees.rerooted(self.parents, node)
        return self.reorder(order, parents)

    def subtree(self, is_kept: np.ndarray) -> "PrincipalTree":
        """Return the tree of the nodes in a mask, which must be connected."""
        new_numbers = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
        old_parents = self.parents[is_kept]
        return self.reorder(np.flatnonzero(is_kept), np.append(-1, new_numbers[old_parents[1:]]))

    def add_leaf(self, parent: int, position: np.ndarray, weight: float) -> "PrincipalTree":
        """Return the tree with one more node, which comes last."""
        return self._replace(
            parents=np.append(self.parents, parent),
            nodes=np.vstack([self.nodes, position]),
            weights=np.append(self.weights, weight) / (1 + weight),
        )

    def edge_lengths(self, *, whitened: bool = False) -> np.ndarray:
        """Each node's distance from its parent, and zero for the root. A `whitened` one is in units of the noise."""
        nodes = self.whiten(self.nodes) if whitened else self.nodes
        return np.append(0, np.linalg.norm(nodes[1:] - nodes[self.parents[1:]], axis=1))

    def arc_lengths(self, *, whitened: bool = False) -> np.ndarray:
        """Each node's distance from the root, along the tree."""
        return trees.ancestry(self.parents) @ self.edge_lengths(whitened=whitened)

    def leaf_probabilities(self) -> np.ndarray:
        """The (S, leaves) probability that a random walk away from the root goes on from each node to each leaf.

        At a fork the walk takes each branch in proportion to the rows on and beyond that branch.
        """
        ancestry = trees.ancestry(self.parents)
        subtree_weights = self.weights @ ancestry
        weights_beyond = subtree_weights - self.weights
        step_probabilities = np.append(1, subtree_weights[1:] / weights_beyond[self.parents[1:]])
        routes = ancestry[self.leaves]
        joint = routes.T * np.exp(routes @ np.log(step_probabilities))
        return joint / joint.sum(1, keepdims=True)

    def lineage_quantiles(self) -> LineageQuantiles:
        """The share of a lineage's rows that lie before each node, and the share at it.

        This is a product-limit estimate. The hazard at a node is its weight over that of its whole subtree.
        """
        ancestry = trees.ancestry(self.parents)
        hazards = np.minimum(self.weights / (self.weights @ ancestry), 1)
        is_earlier = ancestry & ~np.eye(len(hazards), dtype=bool)
        survival = np.where(is_earlier, 1 - hazards, 1).prod(1)
        return LineageQuantiles(before=1 - survival, at_node=survival * hazards)

    def layout(self) -> np.ndarray:
        """Give each node a height, so that no branches cross when the tree is drawn from left to right.

        The leaves are one apart, a fork lies at the mean height of its leaves, and a branch leaves it on a parabola.
        """
        depth_first, _ = trees.rerooted(self.parents, 0)
        leaves = depth_first[np.isin(depth_first, self.leaves)]
        routes = trees.ancestry(self.parents)[leaves]
        leaf_heights = np.arange(len(leaves)) - (len(leaves) - 1) / 2
        heights = leaf_heights @ routes / routes.sum(0)

        arc_lengths = self.arc_lengths()
        for branch in trees.stretches(self.parents):
            start = branch[0]
            end = branch[-1]
            tie_breaker = 1e-12 * np.arange(len(branch))  # for a branch of no length
            travelled = arc_lengths[branch] - arc_lengths[start] + tie_breaker
            progress = travelled / (np.ptp(arc_lengths[branch]) + tie_breaker[-1])
            heights[branch] = heights[end] + (heights[start] - heights[end]) * (1 - progress) ** 2
        return heights
