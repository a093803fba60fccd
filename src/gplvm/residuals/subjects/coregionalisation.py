"""The linear model of coregionalisation: cov(y_d(t), y_e(u)) = sum_k B_k[d, e] K_k(t, u), for the rows of one subject.

The matrices B_k are fitted by the minorise-maximise algorithm for variance components (Zhou, Hu, Zhou and Lange, 2019).
Their correlations have an LKJ prior (Lewandowski, Kurowicka and Joe, 2009), which shrinks them towards zero.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gplvm.residuals.subjects.windows import Cells

_PRIOR_COUNT = 8.0  # the LKJ prior is worth this many observations of independent columns
_OVER_RELAXATION = 1.7  # of each step. At 2 it would be exact for a single component, and might oscillate for several.


class TrainingWindow(NamedTuple):
    kernels: np.ndarray  # (K, n, n)
    rows: np.ndarray  # (n,), in the table


def covariance(matrices: np.ndarray, kernels: np.ndarray, left: Cells, right: Cells) -> np.ndarray:
    """The covariance between two sets of cells, from the (K, D, D) matrices and the window's (K, n, n) kernels."""
    over_time = kernels.take(right.rows, 2).take(left.rows, 1)
    between_columns = matrices.take(right.columns, 2).take(left.columns, 1)
    return np.einsum("kij,kij->ij", over_time, between_columns)


def variances(matrices: np.ndarray, kernels: np.ndarray, cells: Cells) -> np.ndarray:
    """The diagonal of `covariance`."""
    return (kernels[:, cells.rows, cells.rows] * matrices[:, cells.columns, cells.columns]).sum(0)


def precision(prior: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The inverse of a covariance with `noise` added to its diagonal."""
    if not len(prior):
        return prior
    total = prior.copy()
    total.flat[:: len(total) + 1] += noise
    root, _ = lapack.dpotrf(total.T, lower=True, overwrite_a=True)
    triangle, _ = lapack.dpotri(root, lower=True, overwrite_c=True)
    inverse = triangle + triangle.T
    inverse.flat[:: len(total) + 1] /= 2
    return inverse


def update_matrices(
    matrices: np.ndarray, windows: list[TrainingWindow], residuals: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """One step towards the most probable matrices. `residuals` from the trend are (N, D), with NaN for missing ones."""
    n_columns = residuals.shape[1]
    squares = np.zeros_like(matrices)
    traces = np.zeros_like(matrices)
    for kernels, rows in windows:
        values = residuals[rows]
        cells = Cells.of(~np.isnan(values))
        inverse = precision(covariance(matrices, kernels, cells, cells), floors[cells.columns])
        weights = np.zeros(values.shape)
        weights[cells] = inverse @ values[cells]
        squares += weights.T @ kernels @ weights

        # Lay the inverse out with a row for each pair of visits, and a column for each pair of columns.
        n_rows = len(rows)
        pairs = np.zeros(n_rows**2 * n_columns**2)
        left = (cells.rows * n_rows * n_columns + cells.columns) * n_columns
        right = cells.rows * n_columns**2 + cells.columns
        pairs[left[:, None] + right] = inverse
        traces += (kernels.reshape(len(kernels), -1) @ pairs.reshape(n_rows**2, -1)).reshape(matrices.shape)
    return np.array([_update_matrix(*parts) for parts in zip(matrices, squares, traces, strict=True)])


def _update_matrix(matrix: np.ndarray, squares: np.ndarray, traces: np.ndarray) -> np.ndarray:
    """With B = U U', the step is to U X U', where X (U' traces U) X = U' squares U. The prior adds to both sides."""
    varying = np.flatnonzero(np.diag(matrix) > 0)
    block = np.ix_(varying, varying)
    if not len(varying):
        return matrix
    std = np.sqrt(np.diag(matrix)[varying])
    correlation_root = _power(matrix[block] / np.outer(std, std), 0.5)
    root = std[:, None] * correlation_root
    whitened_squares = root.T @ squares[block] @ root + _PRIOR_COUNT * np.eye(len(varying))
    whitened_traces = root.T @ traces[block] @ root + _PRIOR_COUNT * correlation_root @ correlation_root

    half = _power(whitened_traces, 0.5)
    inverse_half = _power(whitened_traces, -0.5)
    step = inverse_half @ _power(half @ whitened_squares @ half, 0.5) @ inverse_half
    updated = np.zeros_like(matrix)
    updated[block] = root @ _power(step, _OVER_RELAXATION) @ root.T
    return updated


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    """A power of a symmetric positive definite matrix."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return eigenvectors * eigenvalues.clip(1e-12) ** exponent @ eigenvectors.T
