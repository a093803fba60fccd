"""Fitting each coded column by itself: the variance of each component, and the trend.

A column's values in one window have the covariance C = sum_k v_k K_k. With a = C^-1 (y - trend), the likelihood is
stationary where a' K_k a and trace(C^-1 K_k) have equal sums over the windows. So v_k is multiplied by their ratio,
which is the fixed-point iteration of MacKay (1992). The weights of the trend's kernels are found likewise.
"""

from typing import NamedTuple

import numpy as np

from gplvm.residuals.subjects.coregionalisation import TrainingWindow
from gplvm.residuals.subjects.trend import Trend, TrendBasis

_TREND_ROUNDS = 4  # updates of the trend's prior, in each round
_LEVEL_VARIANCE = 100.0  # of the prior on a coded column's mean, which is as good as flat
_START_VARIANCE = 0.1  # of each component; a coded column has about 1 in all
_MIN_VARIANCE = 1e-9  # a multiplicative update could never leave zero
_MAX_RATIO = 10  # by which one update may change a variance
_PRIOR_COUNT = 1e-3  # added to both sides of each ratio, so that a variance stays where the data says nothing of it


class WindowBatch(NamedTuple):
    """B windows of n rows each."""

    rows: np.ndarray  # (B, n)
    kernels: np.ndarray  # (B, K, n, n)
    design: np.ndarray  # (B, n, P), of the trend


class Marginal(NamedTuple):
    """The model of each column by itself."""

    variances: np.ndarray  # (D, K), of the components
    trend_variances: np.ndarray  # (D, J), the weights of the trend's kernels
    trend: Trend

    @classmethod
    def start(cls, basis: TrendBasis, n_components: int, is_trait: np.ndarray) -> "Marginal":
        """A trait has only the constant component, and the trend's level."""
        variances = np.full((len(is_trait), n_components), _START_VARIANCE)
        variances[is_trait, 1:] = 0
        trend_variances = np.full((len(is_trait), len(basis.kernels)), _START_VARIANCE)
        trend_variances[is_trait] = 0
        trend_variances[:, 0] = _LEVEL_VARIANCE
        return cls(variances, trend_variances, Trend(np.zeros(len(is_trait)), ()))


class _ColumnFit(NamedTuple):
    variances: np.ndarray  # (K,)
    trend_variances: np.ndarray  # (J,)
    coefficients: np.ndarray  # (P,), the trend's posterior mean
    covariance: np.ndarray  # (P, P)


def batch_windows(windows: list[TrainingWindow], design: np.ndarray) -> list[WindowBatch]:
    """Stack the windows that have equally many rows. `design` is the trend's, for the whole table."""
    batches = []
    for size in sorted({len(window.rows) for window in windows}):
        rows = np.array([window.rows for window in windows if len(window.rows) == size])
        kernels = np.array([window.kernels for window in windows if len(window.rows) == size])
        batches.append(WindowBatch(rows, kernels, design[rows]))
    return batches


def fit_marginal(
    start: Marginal, basis: TrendBasis, batches: list[WindowBatch], coded: np.ndarray, floors: np.ndarray, rounds: int
) -> Marginal:
    """Update every column's model so many times. `coded` has each trait only once in each window."""
    fits = []
    for d, column in enumerate(coded.T):
        fit = _update(start.variances[d], start.trend_variances[d], basis, batches, column, floors[d])
        for _ in range(rounds - 1):
            fit = _update(fit.variances, fit.trend_variances, basis, batches, column, floors[d])
        fits.append(fit)
    return Marginal(
        variances=np.array([fit.variances for fit in fits]),
        trend_variances=np.array([fit.trend_variances for fit in fits]),
        trend=basis.trend(np.array([fit.coefficients for fit in fits]), np.array([fit.covariance for fit in fits])),
    )


def _update(
    variances: np.ndarray,
    trend_variances: np.ndarray,
    basis: TrendBasis,
    batches: list[WindowBatch],
    column: np.ndarray,
    floor: float,
) -> _ColumnFit:
    """One round for one column: the trend under the present covariance, and then the covariance about that trend."""
    precisions = [_precisions(batch, variances, floor, ~np.isnan(column[batch.rows])) for batch in batches]
    column = np.nan_to_num(column)

    n_coefficients = basis.kernels.shape[1]
    information = np.zeros((n_coefficients, n_coefficients))
    projection = np.zeros(n_coefficients)
    for batch, precision in zip(batches, precisions, strict=True):
        weighted = (precision @ batch.design).reshape(-1, n_coefficients)
        information += weighted.T @ batch.design.reshape(-1, n_coefficients)
        projection += weighted.T @ column[batch.rows].ravel()
    trend_variances, coefficients, covariance = _fit_trend(trend_variances, basis.kernels, information, projection)

    squares = np.zeros(len(variances))
    traces = np.zeros(len(variances))
    for batch, precision in zip(batches, precisions, strict=True):
        weights = precision @ (column[batch.rows] - batch.design @ coefficients)[..., None]
        squares += np.einsum("bkij,bij->k", batch.kernels, weights * weights.mT)
        traces += np.einsum("bkij,bij->k", batch.kernels, precision)
    return _ColumnFit(_rescale(variances, squares, traces), trend_variances, coefficients, covariance)


def _precisions(batch: WindowBatch, variances: np.ndarray, floor: float, observed: np.ndarray) -> np.ndarray:
    """(B, n, n): the inverse covariance of each window's observed cells, with zeros for the others."""
    identity = np.eye(observed.shape[1])
    covariance = np.einsum("k,bkij->bij", variances, batch.kernels) + floor * identity
    both_observed = observed[:, :, None] & observed[:, None]
    return np.where(both_observed, np.linalg.inv(np.where(both_observed, covariance, identity)), 0)


def _fit_trend(
    variances: np.ndarray, kernels: np.ndarray, information: np.ndarray, projection: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kernels' new weights, and the coefficients' posterior mean and covariance, from X' C^-1 X and X' C^-1 y."""
    for _ in range(_TREND_ROUNDS):
        prior = np.tensordot(variances, kernels, 1)
        solved = np.linalg.solve(np.eye(len(prior)) + information @ prior, np.column_stack([projection, information]))
        weights = solved[:, 0]
        precision = solved[:, 1:]
        variances = _rescale(variances, kernels @ weights @ weights, np.tensordot(kernels, precision))
        variances[0] = _LEVEL_VARIANCE
    return variances, prior @ weights, prior - prior @ precision @ prior


def _rescale(variances: np.ndarray, squares: np.ndarray, traces: np.ndarray) -> np.ndarray:
    """The fixed-point update. A variance of exactly zero stays so."""
    ratios = (variances * squares + _PRIOR_COUNT) / (variances * traces.clip(0) + _PRIOR_COUNT)
    updated = np.maximum(variances * ratios.clip(1 / _MAX_RATIO, _MAX_RATIO), _MIN_VARIANCE)
    return np.where(variances > 0, updated, 0)
