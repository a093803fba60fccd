"""Trees of nodes, and a Gaussian process along them.

A tree is an array of each node's parent. Node 0 is the root, whose parent is -1, and parents come before children.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order

_TENSION = 0.003  # the penalty on first differences over that on second ones: enough to hold a stretch with no rows


def rerooted(parents: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the nodes from another root, and their parents in that order. Parents may come in any order."""
    size = len(parents)
    children = np.flatnonzero(parents >= 0)
    ends = children.astype(np.int32), parents[children].astype(np.int32)
    graph = csr_array((np.ones(len(children)), ends), (size, size))
    order, predecessors = depth_first_order(graph, root, directed=False)
    position = np.argsort(order)
    return order, np.append(-1, position[predecessors[order[1:]]])


def n_children(parents: np.ndarray) -> np.ndarray:
    return np.bincount(parents[1:], minlength=len(parents))


def leaves(parents: np.ndarray) -> np.ndarray:
    return np.flatnonzero(n_children(parents) == 0)


def ancestry(parents: np.ndarray) -> np.ndarray:
    """Entry (i, j) says whether node j is on the way from the root to node i, both included."""
    result = np.eye(len(parents), dtype=bool)
    for node in range(1, len(parents)):
        result[node] |= result[parents[node]]
    return result


def stretches(parents: np.ndarray) -> list[list[int]]:
    """The runs of nodes between the root, the forks and the leaves, with both ends. Earlier runs come first."""
    is_interior = n_children(parents) == 1
    is_interior[0] = False
    forks_and_leaves = np.flatnonzero(~is_interior)[1:]
    result = []
    for last in forks_and_leaves:
        run = [int(last), int(parents[last])]
        while is_interior[run[-1]]:
            run.append(int(parents[run[-1]]))
        result.append(run[::-1])
    return result


def precision(parents: np.ndarray) -> np.ndarray:
    """The prior precision of a function's values at evenly spaced nodes, for a stiffness of one.

    Along a stretch its second differences are independent normals, as in an integrated Wiener process. Stretches
    share their value at a fork, and may leave it in any direction.
    """
    size = len(parents)
    differences = np.eye(size) - np.eye(size)[parents]  # the root's row means nothing
    has_interior_parent = (n_children(parents)[parents[1:]] == 1) & (parents[1:] > 0)
    nodes = 1 + np.flatnonzero(has_interior_parent)
    second_differences = differences[nodes] - differences[parents[nodes]]
    return second_differences.T @ second_differences + _TENSION * differences[1:].T @ differences[1:]
