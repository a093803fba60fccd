"""Two tests of whether some regressors add to a linear model, each for many columns at once.

`score_test` is for many noisy rows, such as cells. `moderated_t_test` is for a few replicates.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import orth
from scipy.optimize import brentq

_RANK_TOLERANCE = 1e-8  # of the null model's regressors
_COLLINEARITY_TOLERANCE = 1e-3  # of an added regressor's usual norm: a direction this near the null model is not tested
_IMPUTATION_STEPS = 5  # of EM, which fills missing values from the null model
_LEAST_RESIDUAL_SHARE = 0.1  # the floor of 1 - leverage, so that no one row dominates the sandwich variance
_MOST_PRIOR_DOF = 10  # of the moderated t test's prior on the variances, which is estimated from all the columns
_FEWEST_PRIOR_COLUMNS = 10  # with fewer, the variances' prior cannot be estimated


class ScoreTest(NamedTuple):
    """What J regressors add to a null model, for each of D columns."""

    p_values: np.ndarray  # (D,)
    coefficients: np.ndarray  # (J, D), by least squares
    covariance: np.ndarray  # (J, J), of the coefficients, for noise of unit variance
    noise_variance: np.ndarray  # (D,), that is left with the regressors
    residuals: np.ndarray  # (N, D), of the null model, and zero where a value is missing


def score_test(
    values: np.ndarray,
    null: np.ndarray,
    added: np.ndarray,
    null_errors: np.ndarray | None = None,
    error_scales: np.ndarray | float = 1,
) -> ScoreTest:
    """Test the `added` regressors against the `null` ones, assuming little of the noise. `values` may have NaN.

    The score's variance is estimated twice: from the pooled noise, which gives an F test, and by the sandwich
    estimator (White, 1980), which gives a chi-squared test. The first is too small where the noise is uneven, and the
    second where a sparse column is all zeros, so the larger p-value is kept.

    `null_errors` has shape (K, *null.shape): K ways in which the null regressors may be wrong, each by one standard
    deviation. The bias that they would give the score, times a column's `error_scales`, is added to its variance.
    """
    n_rows, n_columns = values.shape
    null_basis = orth(null, _RANK_TOLERANCE)
    is_observed = np.isfinite(values)
    filled = _fill_from_null(values, is_observed, null_basis)
    residuals = np.where(is_observed, _project_out(null_basis, filled), 0)

    directions, to_coefficients = _directions_beyond_null(added, null_basis)
    n_directions = directions.shape[1]
    scores = directions.T @ residuals
    sum_of_squares = (residuals**2).sum(0)
    dof = np.maximum(is_observed.sum(0) - null_basis.shape[1] - n_directions, 1)
    noise_variance = np.maximum(sum_of_squares - (scores**2).sum(0), 0) / dof

    p_values = np.ones(n_columns)
    if n_directions:
        identity = np.eye(n_directions)
        extra_variance = 1e-9 * (sum_of_squares[:, None, None] + 1e-200) / n_rows * identity  # keeps it invertible
        if null_errors is not None:
            null_coefficients = np.linalg.pinv(null, _RANK_TOLERANCE) @ filled
            biases = directions.T @ null_errors @ null_coefficients * error_scales
            extra_variance = extra_variance + np.einsum("kid,kjd->dij", biases, biases)
        robust = _quadratic_form(scores, _sandwich_variance(directions, residuals, null_basis) + extra_variance)
        pooled = _quadratic_form(scores, noise_variance[:, None, None] * identity + extra_variance)
        larger = np.maximum(
            special.chdtrc(n_directions, robust), special.fdtrc(n_directions, dof, pooled / n_directions)
        )
        is_more_than_rounding = sum_of_squares > 1e-18 * np.nansum(values**2, 0)
        p_values = np.where(is_more_than_rounding, larger, 1)
    return ScoreTest(p_values, to_coefficients @ scores, to_coefficients @ to_coefficients.T, noise_variance, residuals)


def observed_means(values: np.ndarray) -> np.ndarray:
    """Each column's mean without its missing values, or zero if it has no others."""
    return np.nansum(values, 0) / np.maximum(np.isfinite(values).sum(0), 1)


def _project_out(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The residuals of least squares on an orthonormal basis."""
    return values - basis @ (basis.T @ values)


def _fill_from_null(values: np.ndarray, is_observed: np.ndarray, null_basis: np.ndarray) -> np.ndarray:
    filled = np.where(is_observed, values, observed_means(values))
    if not is_observed.all():
        for _ in range(_IMPUTATION_STEPS):
            filled = np.where(is_observed, values, null_basis @ (null_basis.T @ filled))
    return filled


def _directions_beyond_null(added: np.ndarray, null_basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis of what `added` has beyond the null, and the matrix from scores on it to coefficients."""
    directions, singular_values, rotation = np.linalg.svd(_project_out(null_basis, added), full_matrices=False)
    is_kept = singular_values > _COLLINEARITY_TOLERANCE * np.linalg.norm(added) / np.sqrt(added.shape[1])
    return directions[:, is_kept], rotation[is_kept].T / singular_values[is_kept]


def _sandwich_variance(directions: np.ndarray, residuals: np.ndarray, null_basis: np.ndarray) -> np.ndarray:
    """Each column's (J, J) variance of the score, from each row's squared residual over 1 - leverage (HC2)."""
    n_rows, n_directions = directions.shape
    leverages = (null_basis**2).sum(1)
    row_variances = residuals**2 / np.maximum(1 - leverages, _LEAST_RESIDUAL_SHARE)[:, None]
    products = (directions[:, :, None] * directions[:, None]).reshape(n_rows, -1)
    return (row_variances.T @ products).reshape(-1, n_directions, n_directions)


def _quadratic_form(scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """s' V^-1 s for each column, from (J, D) scores and (D, J, J) variances."""
    return (scores.T * np.linalg.solve(variances, scores.T[..., None])[..., 0]).sum(1)


def moderated_t_test(values: np.ndarray, null: np.ndarray, added: np.ndarray, variance_ratio: float = 1) -> np.ndarray:
    """Each column's p-value for one `added` regressor, with its variance shrunk towards the others' (Smyth, 2004).

    `variance_ratio` is that of the noise along the regressor to the noise in the residuals.
    """
    null_basis = orth(null)
    direction = _project_out(null_basis, added)
    residuals = _project_out(null_basis, values)
    scores = direction @ residuals / np.linalg.norm(direction)
    dof = len(values) - null_basis.shape[1] - 1
    variances = np.maximum((residuals**2).sum(0) - scores**2, 0) / dof

    prior_dof, prior_variance = _variance_prior(variances, dof)
    moderated = (prior_dof * prior_variance + dof * variances) / (prior_dof + dof)
    return special.fdtrc(1, dof + prior_dof, scores**2 / (variance_ratio * moderated + 1e-30))


def _variance_prior(variances: np.ndarray, dof: int) -> tuple[float, float]:
    """The degrees of freedom and scale of an inverse chi-squared prior, from the moments of the log variances."""
    logs = np.log(variances[variances > 1e-20]) - special.digamma(dof / 2) + np.log(dof / 2)
    if len(logs) < _FEWEST_PRIOR_COLUMNS:
        return 0.0, 0.0
    excess_variance = logs.var(ddof=1) - special.polygamma(1, dof / 2)
    prior_dof: float = _MOST_PRIOR_DOF
    if excess_variance > special.polygamma(1, prior_dof / 2):
        prior_dof = brentq(lambda trial: special.polygamma(1, trial / 2) - excess_variance, 1e-3, prior_dof)
    return prior_dof, np.exp(logs.mean() + special.digamma(prior_dof / 2) - np.log(prior_dof / 2))
