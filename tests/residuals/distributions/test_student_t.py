"""The Student-t distributions, against dense formulas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from gplvm.data.dependence import Folds
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import TableCells, read_cells
from gplvm.residuals.columns.kinds import infer_fields
from gplvm.residuals.distributions import sampling
from gplvm.residuals.distributions.censoring import encode_censored
from gplvm.residuals.distributions.estimation import CodedRows, fit_linear
from gplvm.residuals.distributions.factors import LowRankStudentT
from gplvm.residuals.distributions.mixture import DEGREES_OF_FREEDOM, MixtureConditioner, StudentTMixture
from tests.support.common import hide


def scale_matrix(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T / size + 0.2 * np.eye(size)


def coding_of(frame):
    fields = infer_fields(frame, None)
    return Coding.fit(fields, read_cells(fields, frame))


def textbook_conditional(row, centres, scale):
    """The log density of a row's observed entries, and the mean and variance of its missing ones."""
    missing = np.isnan(row)
    observed = ~missing
    observed_scale = scale[np.ix_(observed, observed)]
    cross_scale = scale[np.ix_(observed, missing)]
    inverse = np.linalg.inv(observed_scale)
    log_densities = [
        stats.multivariate_t(centre[observed], observed_scale, DEGREES_OF_FREEDOM).logpdf(row[observed])
        for centre in centres
    ]
    residuals = row[observed] - centres[:, observed]
    means = centres[:, missing] + residuals @ inverse @ cross_scale
    schur_diagonal = np.diag(scale[np.ix_(missing, missing)] - cross_scale.T @ inverse @ cross_scale)
    squared_distances = (residuals @ inverse * residuals).sum(1)
    inflation = (DEGREES_OF_FREEDOM + squared_distances) / (DEGREES_OF_FREEDOM + observed.sum() - 2)
    weights = softmax(log_densities)
    mean = weights @ means
    var = weights @ (means**2 + inflation[:, None] * schur_diagonal) - mean**2
    return logsumexp(log_densities) - np.log(len(centres)), mean, var


@pytest.mark.parametrize("seed", range(4))
def test_conditioning_agrees_with_the_textbook_formulas(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(7, 5))
    scale = scale_matrix(rng, 5)
    rows = hide(rng.normal(size=(30, 5)), 0.4, seed)
    rows[:, 0] = rng.normal(size=30)
    left_out = rng.integers(-1, 7, 30)
    mixture = MixtureConditioner(StudentTMixture(centres, scale))
    means, variances = mixture.moments(rows, left_out)
    log_densities = mixture.log_densities(rows, left_out)
    for i, row in enumerate(rows):
        missing = np.isnan(row)
        log_density, mean, var = textbook_conditional(row, centres[np.arange(7) != left_out[i]], scale)
        assert log_densities[i] == pytest.approx(log_density)
        np.testing.assert_allclose(means[i, missing], mean)
        np.testing.assert_allclose(variances[i, missing], var)
        assert (means[i, ~missing] == row[~missing]).all()
        assert not variances[i, ~missing].any()


def test_factors_agree_with_their_full_scale_matrix():
    rng = np.random.default_rng(0)
    factors = LowRankStudentT(rng.normal(size=7), rng.normal(size=(7, 2)), rng.uniform(0.2, 1, 7))
    scale = factors.loadings @ factors.loadings.T + np.diag(factors.noise)
    dense = MixtureConditioner(StudentTMixture(factors.centre[None], scale))
    rows = hide(rng.normal(size=(20, 7)), 0.3)
    np.testing.assert_allclose(factors.moments(rows), dense.moments(rows))
    np.testing.assert_allclose(factors.diagnostics(rows), dense.diagnostics(rows, np.full(20, -1)))
    complete = rng.normal(size=(3, 7))
    wanted = stats.multivariate_t(factors.centre, scale, DEGREES_OF_FREEDOM).logpdf(complete)
    np.testing.assert_allclose(factors.diagnostics(complete).log_density, wanted)


def test_a_scale_matrix_is_recovered_from_rows_with_missing_values():
    rng = np.random.default_rng(0)
    scale = scale_matrix(rng, 4)
    centre = rng.normal(size=4)
    n_rows = 6000
    coded = hide(stats.multivariate_t(centre, scale, DEGREES_OF_FREEDOM).rvs(n_rows, random_state=0), 0.3)
    rows = CodedRows(coded, Folds.interleaved(n_rows), centre_indices=np.full(n_rows, -1), floors=np.zeros(4))
    found = fit_linear(rows, rounds=15).member
    np.testing.assert_allclose(found.centres[0], centre, atol=0.06)
    np.testing.assert_allclose(found.scale, scale, atol=0.1)


def test_draws_have_the_conditional_moments():
    rng = np.random.default_rng(0)
    coding = coding_of(pd.DataFrame(rng.normal(size=(50, 4))))
    mixture = MixtureConditioner(StudentTMixture(rng.normal(size=(3, 4)), scale_matrix(rng, 4)))
    rows = np.tile([np.nan, 1, np.nan, np.nan], (20_000, 1))
    (centres,) = sampling.draw_centres(mixture, rows, np.full(len(rows), -1), 1, rng)
    draws = sampling.draw_rows(coding, mixture, rows, centres, rng)
    mean, var = mixture.moments(rows[:1])
    np.testing.assert_allclose(draws.mean(0), mean[0], atol=0.04)
    np.testing.assert_allclose(draws.var(0), var[0], rtol=0.05, atol=1e-12)


def test_a_censored_value_gets_the_truncated_mean():
    coding = coding_of(pd.DataFrame({"x": np.linspace(-100, 100, 50)}))
    linear = MixtureConditioner(StudentTMixture(np.zeros((1, 1)), np.array([[0.1]])))
    cells = TableCells(values=np.array([[20.0], [20.0]]), sides=np.array([[-1], [1]]))
    std = np.sqrt(0.1 * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM - 2))
    z_limit = coding.encode(cells.values)[0, 0] / std
    wanted = [std * stats.truncnorm.mean(-np.inf, z_limit), std * stats.truncnorm.mean(z_limit, np.inf)]
    np.testing.assert_allclose(encode_censored(coding, linear, cells)[:, 0], wanted, atol=0.01)
