"""Approximate cross-validation: training rows, as they would look to a map that had not seen them.

A map overfits its training rows, so their residuals are smaller than those of new ones. Fitting again without each fold
would take too long. One Gauss-Newton step from the fit tells how the mapping would move, with the other rows' latent
points free to follow it. The mapping is taken as linear in its Nyström features.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from gplvm.core.posterior import Predictor
from gplvm.core.regression import nystrom_projection
from gplvm.data.dependence import Folds
from gplvm.data.units import Batch
from gplvm.maps.mahalanobis import Extent, ScaledResiduals, jacobians

_MOST_JACOBIAN_ENTRIES = 10_000_000  # beyond which a table is so wide that its latent points have little room to follow
_VAGUE_VARIANCE = 1e6  # of the prior on a linear model's weights, which have none
_TOLERANCE = 0.03  # of the conjugate gradients. The step is itself an approximation.
_MOST_ITERATIONS = 30


def hold_out(f: Predictor, extent: Extent, rows: Batch, points: np.ndarray, plan: Folds, n_fitted: int) -> Batch:
    """Return the rows, each moved by the influence that its fold had on the mapping.

    They may be a sample of the `n_fitted` rows. Their residuals from `f` are then those from a mapping without them.
    """
    residuals = ScaledResiduals.at(f, rows, points)
    gain = residuals.gain
    features = _nystrom_features(f, points)
    prior_var = np.where(f.signal, f.signal, _VAGUE_VARIANCE)
    tangents = _whitened_tangents(f, extent, points, gain)

    row_gradients = gain * residuals.pearson
    # At the optimum, the data's gradient is balanced by the prior and by the uncertainty of the latent points.
    balanced = features.T @ row_gradients
    influence = np.zeros_like(gain)
    for kept, held_out in plan.splits():
        removed = ~kept
        gradient = features[removed].T @ row_gradients[removed] - removed.mean() * balanced
        weight = np.sqrt((n_fitted - removed.sum()) / kept.sum())  # the sample stands for all the other rows
        step = _gauss_newton_step(weight * features[kept], gain[kept], tangents[kept], prior_var, gradient)
        influence[held_out] = features[held_out] @ step

    if rows.offset is None:
        return rows._replace(values=rows.values + influence)
    return rows._replace(offset=rows.offset - influence)  # counts must stay whole, so their log mean moves instead


def _nystrom_features(f: Predictor, points: np.ndarray) -> np.ndarray:
    """Return features whose weights are independent under the prior. A last, constant one stands for the mean."""
    projection = nystrom_projection(np.asarray(f.features(np.asarray(f.centres))))
    return np.column_stack([f.features(points) @ projection, np.ones(len(points))])


def _whitened_tangents(f: Predictor, extent: Extent, points: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Return each row's (Q, D) matrix T such that T'T r is the part of a residual r that its latent point absorbs."""
    n_rows, n_dims = points.shape
    if gain.size * n_dims > _MOST_JACOBIAN_ENTRIES:
        return np.zeros((n_rows, 0, gain.shape[1]))
    jacobian = jacobians(f, extent, points) * gain[:, None]
    root = np.linalg.cholesky(jacobian @ jacobian.mT + np.eye(n_dims))
    return np.linalg.inv(root) @ jacobian


def _gauss_newton_step(
    features: np.ndarray, gain: np.ndarray, tangents: np.ndarray, prior_var: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    """Solve H step = gradient for the weights, where H is these rows' Gauss-Newton Hessian, by conjugate gradients.

    With the latent points held still, H is nearly diagonal in the features' eigenbasis. That is the preconditioner.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(features.T @ features)
    scale = np.sqrt(eigenvalues.clip(0)[:, None] * (gain**2).mean(0) + 1 / prior_var)
    rotated = features @ eigenvectors

    def hessian_product(flat: np.ndarray) -> np.ndarray:
        weights = flat.reshape(scale.shape) / scale
        change = rotated @ weights * gain
        change -= ((tangents @ change[..., None]).mT @ tangents)[:, 0]
        return ((rotated.T @ (change * gain) + weights / prior_var) / scale).ravel()

    hessian = LinearOperator((scale.size, scale.size), hessian_product, dtype=float)
    right_side = (eigenvectors.T @ gradient / scale).ravel()
    solution, _ = cg(hessian, right_side, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS)
    return eigenvectors @ (solution.reshape(scale.shape) / scale)
