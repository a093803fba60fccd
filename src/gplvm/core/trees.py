"""Trees of nodes, and a Gaussian process along them.

A tree is an array of each node's parent. Node 0 is the root, whose parent is -1, and parents come before children.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

_TENSION = 0.003  # of the stiffness: enough to hold a stretch with no rows


def spanning(distances: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the nodes in the shortest tree that joins them, and their parents in that order."""
    return _walked(minimum_spanning_tree(csr_array(distances + 1e-9)), root)


def rerooted(parents: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the nodes from another root, and their parents in that order. Parents may come in any order."""
    size, children = len(parents), np.flatnonzero(parents >= 0)
    ends = children.astype(np.int32), parents[children].astype(np.int32)
    return _walked(csr_array((np.ones(len(children)), ends), (size, size)), root)


def _walked(graph: csr_array, root: int) -> tuple[np.ndarray, np.ndarray]:
    order, before = depth_first_order(graph, root, directed=False)
    return order, np.append(-1, np.argsort(order)[before[order[1:]]])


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
    through, result = n_children(parents) == 1, []
    through[0] = False
    for last in np.flatnonzero(~through)[1:]:
        run = [int(last), int(parents[last])]
        while through[run[-1]]:
            run.append(int(parents[run[-1]]))
        result.append(run[::-1])
    return result


def precision(parents: np.ndarray) -> np.ndarray:
    """The prior precision of a function's values at evenly spaced nodes, for a stiffness of one.

    Along a stretch its second differences are independent normals, as in an integrated Wiener process. Stretches
    share their value at a fork, and may leave it in any direction.
    """
    size = len(parents)
    steps = np.eye(size) - np.eye(size)[parents]
    through = 1 + np.flatnonzero((n_children(parents)[parents[1:]] == 1) & (parents[1:] > 0))
    bends = steps[through] - steps[parents[through]]
    return bends.T @ bends + _TENSION * steps[1:].T @ steps[1:]
