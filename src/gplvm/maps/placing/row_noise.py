"""A noise level for each row of a wide table, as in a Student-t process (Shah, Wilson and Ghahramani, 2014).

Real rows differ greatly in the size of their residuals, and new rows have larger ones than the training rows. A row
with many columns has enough residuals to estimate its noise level.
"""

import numpy as np
from scipy.special import gammaln, ndtri

from gplvm.core.posterior import Posterior
from gplvm.data.units import Batch
from gplvm.maps.placing.placement import Placement, predict
from gplvm.maps.skill import LEVEL


def with_row_noise(placed: Placement, rows: Batch, posterior: Posterior, prior_dof: float) -> Placement:
    """Scale each row's variances by a factor with an inverse gamma prior of `prior_dof` degrees of freedom.

    Integrating the factor out makes the row's density a Student's t. Its posterior scales the variances of the imputed
    values.
    """
    _, mapping_var = predict(posterior, placed.latent)
    var = mapping_var + posterior.f.noise
    squared_residuals = (rows.values - placed.filled) ** 2 / var
    squares = np.nansum(squared_residuals, 1)
    # As in linear regression, a residual has 1 - leverage degrees of freedom, since the latent point is fitted to it.
    leverage = np.clip(placed.filled_var / var - 1, 0, 1)
    dof = np.where(np.isnan(rows.values), 0, 1 - leverage).sum(1)

    # The terms in which the two log densities differ
    as_normal = -squares / 2
    as_student = gammaln((prior_dof + dof) / 2) - gammaln(prior_dof / 2) - dof / 2 * np.log(prior_dof / 2)
    as_student -= (prior_dof + dof) / 2 * np.log1p(squares / prior_dof)

    return placed._replace(
        filled_var=placed.filled_var * noise_factors(squared_residuals, dof, prior_dof)[:, None],
        log_density=placed.log_density - as_normal + as_student,
    )


def noise_factors(squared_residuals: np.ndarray, dof: np.ndarray, prior_dof: float) -> np.ndarray:
    """Estimate each row's factor from its standardised residuals, which have `dof` degrees of freedom together.

    Their sum of squares is taken as the geometric mean of two estimates: the plain sum, and one from their 90%
    quantile. The two agree for normal noise. In sparse data the first makes intervals too wide, and the second makes
    standard deviations too small.
    """
    robust_squares = np.sqrt(np.nansum(squared_residuals, 1) * _squares_by_quantile(squared_residuals))
    return (robust_squares + prior_dof) / (dof + prior_dof)


def _squares_by_quantile(squared_residuals: np.ndarray) -> np.ndarray:
    """For each row, the sum of squares of normal residuals that have the same 90% interval."""
    counts = (~np.isnan(squared_residuals)).sum(1)
    ascending = np.sort(np.nan_to_num(squared_residuals, nan=np.inf), 1)
    ranks = np.minimum(LEVEL * (counts + 1) - 0.5, counts - 1).astype(int)
    quantiles = np.where(counts > 0, ascending[np.arange(len(counts)), ranks], 0)
    return counts * quantiles / ndtri((1 + LEVEL) / 2) ** 2
