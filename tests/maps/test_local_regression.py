"""The mixture that regresses each column on the others, against SciPy's densities and dense conditioning."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t

from gplvm.maps.fill_calibration import std_factors
from gplvm.maps.local_regression import LocalRegression
from tests.support.common import hide

DOF = 8


def dense_conditional(mixture, row, j):
    """The mean, variance and log density of the rest, for entry j of a row."""
    rest = ~np.isnan(row) & (np.arange(len(row)) != j)
    log_joint, means, variances = [], [], []
    for weight, centre, scale in zip(*mixture, strict=True):
        of_rest = scale[np.ix_(rest, rest)]
        deviation = (row - centre)[rest]
        slopes = np.linalg.solve(of_rest, scale[rest, j])
        inflation = (DOF + deviation @ np.linalg.solve(of_rest, deviation)) / (DOF + rest.sum() - 2)
        log_joint.append(np.log(weight) + multivariate_t(centre[rest], of_rest, DOF).logpdf(row[rest]))
        means.append(centre[j] + slopes @ deviation)
        variances.append(inflation * (scale[j, j] - slopes @ scale[rest, j]))
    weights = softmax(log_joint)
    mean = weights @ means
    return mean, weights @ (variances + (means - mean) ** 2), logsumexp(log_joint)


def test_every_cell_is_conditioned_on_the_observed_others():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(3, 7, 9))
    mixture = LocalRegression(np.array([0.5, 0.3, 0.2]), rng.normal(size=(3, 7)), roots @ roots.mT)
    rows = hide(3 * rng.normal(size=(12, 7)), 0.2)
    dense = [[dense_conditional(mixture, row, j) for j in range(7)] for row in rows]
    assert_allclose(np.stack(mixture.conditionals(rows), axis=2), dense, rtol=1e-8)


def test_each_columns_factor_makes_its_intervals_hold():
    residuals = hide(np.random.default_rng(0).normal(size=(5000, 3)) * [0.8, 1, 2], 0.2)
    assert_allclose(std_factors(residuals), [0.8, 1, 2], rtol=0.06)
    assert std_factors(residuals / 10, least_overall=1)[2] > 1
