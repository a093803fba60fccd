"""Gaussian process regression on known inputs, in NumPy (Rasmussen and Williams, 2006, chapters 2, 5 and 8).

`core/posterior.py` is the posterior of a latent model. This is for every other regression, whose shapes change too
often to repay compiling. Callers bring their own kernels, as matrices.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular


class DenseRegression:
    """The exact posterior of a zero-mean Gaussian process, by a Cholesky factor. Its mean is kernel ridge regression.

    `covariance` is that of the (N,) or (N, D) `targets`, noise included: C = K + noise. In the methods, `cross` is the
    (n, N) prior covariance between new points and the training rows.
    """

    def __init__(self, covariance: np.ndarray, targets: np.ndarray) -> None:
        self._root = cholesky(covariance, lower=True)
        self.weights = self.solve(targets)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """C^-1 right."""
        return cho_solve((self._root, True), right, check_finite=False)

    @property
    def log_determinant(self) -> float:
        """log |C|."""
        return 2 * np.log(np.diag(self._root)).sum()

    def mean(self, cross: np.ndarray) -> np.ndarray:
        """The posterior mean, cross C^-1 y."""
        return cross @ self.weights

    def whiten(self, cross: np.ndarray) -> np.ndarray:
        """An (n, N) matrix W such that the posterior covariance is the prior's minus W W'."""
        return solve_triangular(self._root, cross.T, lower=True, check_finite=False).T

    def explained_variance(self, cross: np.ndarray) -> np.ndarray:
        """The prior variance of each new point minus its posterior variance."""
        return (self.whiten(cross) ** 2).sum(1)

    def held_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals of some training rows when the others predict them, and their covariance, without a refit."""
        columns = self._inverse_root[:, rows]
        covariance = np.linalg.inv(columns.T @ columns)
        return covariance @ self.weights[rows], covariance

    @cached_property
    def precision(self) -> np.ndarray:
        """C^-1."""
        return self._inverse_root.T @ self._inverse_root

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        return lapack.dtrtri(self._root, lower=True)[0]


class KernelRidgePath:
    """Kernel ridge regression of (N, D) `targets` at any penalty, from one eigendecomposition of the `gram` matrix.

    With `intercept`, each column also has a constant that is not shrunk.
    """

    def __init__(self, gram: np.ndarray, targets: np.ndarray, *, intercept: bool = False) -> None:
        if intercept:
            # Centring makes the constant vector an eigenvector. Its eigenvalue is put at -1, so it is first.
            means = gram.mean(0)
            eigenvalues, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean() - 1 / len(gram))
            self._eigenvalues = eigenvalues[1:].clip(0)
            self._vectors = vectors[:, 1:]
        else:
            self._eigenvalues, self._vectors = np.linalg.eigh(gram)
        self._rotated_targets = self._vectors.T @ targets

    def weights(self, penalty: float) -> np.ndarray:
        """The dual weights (K + penalty I)^-1 y. An intercept is then the targets' mean less that of K weights."""
        return self._vectors / (self._eigenvalues + penalty) @ self._rotated_targets

    def leave_one_out(self, penalty: float, columns: slice = slice(None)) -> np.ndarray:
        """Each row's residuals when the others predict it: its weights over its diagonal entry of the inverse."""
        scaled = self._vectors / (self._eigenvalues + penalty)
        return scaled @ self._rotated_targets[:, columns] / (scaled * self._vectors).sum(1, keepdims=True)


def nystrom_projection(
    gram: np.ndarray, tolerance: float = 1e-8, *, truncate: bool = True, jitter: float | None = None
) -> np.ndarray:
    """The (M, rank) matrix P of the Nyström feature map (Williams and Seeger, 2001), from the kernel of M landmarks.

    The features k(x, landmarks) P have inner products that approximate the kernel, so their weights are independent
    under the prior. Eigenvalues below `tolerance` times the largest are rounding errors, and are left out.
    Without `truncate` they are raised to that floor instead, which damps their features and keeps the rank at M.
    A `jitter` takes the place of both: it is added to every eigenvalue, as if to the diagonal of `gram`.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    if jitter is not None:
        return eigenvectors / np.sqrt(np.abs(eigenvalues) + jitter)
    floor = tolerance * eigenvalues[-1]
    if not truncate:
        return eigenvectors / np.sqrt(eigenvalues.clip(floor))
    kept = eigenvalues > floor
    return eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])


def ridge_weights(features: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """The posterior mean of a linear model's weights, whose prior precision is `penalty` times that of the noise."""
    return np.linalg.solve(features.T @ features + penalty * np.eye(features.shape[1]), features.T @ targets)


class RidgePath:
    """Bayesian linear regression with noise of unit variance, for any prior variance, from one eigendecomposition.

    With (N, F) `features` X and a prior variance r for each weight, each column of `targets` has covariance I + r X X'.
    """

    def __init__(self, features: np.ndarray, targets: np.ndarray) -> None:
        self._eigenvalues, self._eigenvectors = np.linalg.eigh(features.T @ features)
        self._projections = self._eigenvectors.T @ (features.T @ targets)

    def log_determinant(self, prior_variance: float) -> float:
        """log |I + r X X'|."""
        return np.log1p(prior_variance * self._eigenvalues).sum()

    def explained_sum_of_squares(self, prior_variance: float) -> np.ndarray:
        """y'y - y' (I + r X X')^-1 y, for each column y."""
        return self._weight_variances(prior_variance) @ self._projections**2

    def predict(self, features: np.ndarray, prior_variance: float) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean (n, D) and variance (n,) of the function at new rows, without the noise."""
        rotated = features @ self._eigenvectors
        variances = self._weight_variances(prior_variance)
        return rotated * variances @ self._projections, rotated**2 @ variances

    def _weight_variances(self, prior_variance: float) -> np.ndarray:
        """The posterior variances of the weights, in the basis of the eigenvectors."""
        return 1 / (self._eigenvalues + 1 / prior_variance)
