"""Fitting a principal tree of a given topology, by expectation maximisation (EM).

The E step finds each row's posterior over the nodes. The M step smooths the rows along the tree, under the integrated
Wiener process of `core/trees.py`, and estimates the weights and the noise. Student's noise is a scale mixture of
normals, so in the M step a row at squared distance d^2 from a node has the weight (dof + D) / (dof + d^2).
"""

import numpy as np
from scipy.special import polygamma

from gplvm.core import trees
from gplvm.singlecell.trees.tree import NodePosterior, PrincipalTree

_EM_STEPS = 3  # few, since more would let a branch creep into the cells of another
_NODE_SPACING = 1.5  # in standard deviations of the noise, which then cannot tell neighbouring nodes apart
_MOST_NODES = 120
_BANDWIDTH = 1.5  # in nodes. A curve that could bend more sharply would wind through the noise.
_STIFFNESS = 150  # of the prior, at that spacing: a curve bends with a radius of about eight standard deviations
_WEIGHT_SMOOTHING = 5  # neighbouring nodes exchange 1/5 of the difference in their counts, so rows do not clump
_PSEUDOCOUNT = 0.1  # rows added to each node, so that an empty one can win rows back
_DOF_GRID = np.array([3, 4, 6, 9, 14, 20, 30, 50, 100.0])


def refine(tree: PrincipalTree, values: np.ndarray) -> PrincipalTree:
    """Space the nodes evenly, and then take a few steps of EM."""
    most_nodes = min(_MOST_NODES, len(values) / 2)
    spacing = max(_NODE_SPACING, tree.edge_lengths(whitened=True).sum() / most_nodes)
    tree = respace(tree, spacing)
    return _run_em(tree, values, _prior_precision(tree, spacing, len(values)))


def refit_to_other_columns(tree: PrincipalTree, probabilities: np.ndarray, values: np.ndarray) -> PrincipalTree:
    """Fit the same nodes to other measurements of some rows, starting from the rows' `probabilities` of the nodes."""
    spacing = max(_NODE_SPACING, np.median(tree.edge_lengths(whitened=True)))
    prior = _prior_precision(tree, spacing, len(values))
    start = m_step(tree, values, probabilities, probabilities, prior)
    return _run_em(start, values, prior)


def robust_weights(tree: PrincipalTree, posterior: NodePosterior) -> np.ndarray:
    """Each row's probability of each node, times its expected precision there under Student's noise."""
    n_dims = len(tree.noise_root)
    return posterior.probabilities * (tree.dof + n_dims) / (tree.dof + posterior.squared_distances)


def m_step(
    tree: PrincipalTree, values: np.ndarray, probabilities: np.ndarray, row_weights: np.ndarray, prior: np.ndarray
) -> PrincipalTree:
    """Update the nodes, the noise and the nodes' weights.

    With the (N, S) `row_weights` W and the `prior` precision P, the nodes are the posterior mean of the Gaussian
    process, (diag(W'1) + P)^-1 W'Y. The nodes' weights come from the rows' `probabilities`.
    """
    counts = row_weights.sum(0)
    sums = row_weights.T @ values
    nodes = np.linalg.solve(np.diag(counts) + prior, sums)

    cross = nodes.T @ sums
    scatter = (values.T * row_weights.sum(1)) @ values - cross - cross.T + (nodes.T * counts) @ nodes
    noise_root = shrunk_noise_root(scatter / counts.sum(), len(values))

    weights = _smooth_weights(tree.parents, probabilities.sum(0))
    return tree._replace(nodes=nodes, weights=weights, noise_root=noise_root)


def shrunk_noise_root(covariance: np.ndarray, n_rows: float) -> np.ndarray:
    """The Cholesky factor of a sample covariance, shrunk towards a spherical one with the weight of D rows."""
    n_dims = len(covariance)
    typical_variance = np.median(covariance.diagonal()) + 1e-3 * covariance.trace() / n_dims + 1e-8
    spherical = typical_variance * np.eye(n_dims)
    return np.linalg.cholesky((n_rows * covariance + n_dims * spherical) / (n_rows + n_dims))


def respace(tree: PrincipalTree, spacing: float) -> PrincipalTree:
    """Interpolate new nodes along each branch, about `spacing` standard deviations apart. Leaves keep their order."""
    edge_lengths = tree.edge_lengths(whitened=True) + 1e-9
    to_children = np.bincount(tree.parents[1:], edge_lengths[1:], len(edge_lengths))
    densities = tree.weights / ((edge_lengths + to_children) / 2)  # each node covers half of each of its edges

    parents = [-1]
    node_parts = [tree.nodes[:1]]
    density_parts = [densities[:1]]
    new_numbers = {0: 0}  # of the root, the forks and the leaves
    for branch in trees.stretches(tree.parents):
        arc_lengths = np.append(0, np.cumsum(edge_lengths[branch[1:]]))
        n_new = max(round(arc_lengths[-1] / spacing), 1)
        new_arc_lengths = np.linspace(0, arc_lengths[-1], n_new + 1)[1:]
        positions = np.interp(new_arc_lengths, arc_lengths, np.arange(len(branch)))
        node_parts.append(_interpolate(tree.nodes[branch], positions))
        density_parts.append(_interpolate(densities[branch], positions))

        first = len(parents)
        parents.append(new_numbers[branch[0]])
        parents.extend(range(first, first + n_new - 1))
        new_numbers[branch[-1]] = len(parents) - 1

    weights = np.concatenate(density_parts)
    return tree._replace(parents=np.array(parents), nodes=np.vstack(node_parts), weights=weights / weights.sum())


def _interpolate(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate linearly along the first axis, at fractional row numbers."""
    before = np.minimum(positions.astype(int), len(rows) - 2)
    fraction = positions - before
    if rows.ndim == 2:
        fraction = fraction[:, None]
    return rows[before] * (1 - fraction) + rows[before + 1] * fraction


def _prior_precision(tree: PrincipalTree, spacing: float, n_rows: int) -> np.ndarray:
    """The precision of the nodes: a fixed prior on the curvature, plus a part that grows with the rows at a node.

    A cubic smoothing spline's bandwidth is the fourth root of its penalty for each row, so the second part keeps the
    bandwidth from shrinking as rows are added.
    """
    stiffness = _STIFFNESS * (_NODE_SPACING / spacing) ** 3 + _BANDWIDTH**4 * n_rows / len(tree.nodes)
    return stiffness * trees.precision(tree.parents)


def _run_em(tree: PrincipalTree, values: np.ndarray, prior: np.ndarray) -> PrincipalTree:
    for _ in range(_EM_STEPS):
        posterior = tree.posterior(values)
        tree = m_step(tree, values, posterior.probabilities, robust_weights(tree, posterior), prior)
    squared_residuals = (posterior.probabilities * posterior.squared_distances).sum(1)
    return tree._replace(dof=_estimate_dof(squared_residuals, values.shape[1]))


def _smooth_weights(parents: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Turn the expected counts at the nodes into shares, after one step of diffusion along the edges."""
    to_parent = (counts[1:] - counts[parents[1:]]) / _WEIGHT_SMOOTHING
    smoothed = counts + np.bincount(parents[1:], to_parent, len(counts)) - np.append(0, to_parent)
    smoothed = np.maximum(smoothed, 0) + _PSEUDOCOUNT
    return smoothed / smoothed.sum()


def _estimate_dof(squared_residuals: np.ndarray, n_dims: int) -> float:
    """Estimate Student's degrees of freedom by the method of moments.

    The squared residuals follow a scaled F distribution, whose log has the variance trigamma(D/2) + trigamma(dof/2).
    """
    excess_variance = np.log(squared_residuals + 1e-12).var() - polygamma(1, n_dims / 2)
    return float(_DOF_GRID[np.abs(polygamma(1, _DOF_GRID / 2) - excess_variance).argmin()])
