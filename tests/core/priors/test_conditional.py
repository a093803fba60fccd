"""The bound with observed inputs and groups, against sparse regression and the bound of independent rows."""

import jax
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from gplvm.core.bounds import objective
from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Mapping, Observations, Parameters
from gplvm.core.posterior import condition
from gplvm.core.priors.conditional import Conditional
from gplvm.core.priors.independent import Independent
from gplvm.runtime.compiling import compiled
from tests.support.common import hide, rbf_bound

N_ROWS = 12
KERNEL = Kernel(("rbf", "rbf"))
LENGTHSCALES = np.array([0.8, 1.3])
SIGNAL = 1.7
NOISE = 0.2
rng = np.random.default_rng(0)
VALUES = hide(rng.normal(size=(N_ROWS, 3)), 0.2)
VALUES[:, 0] = rng.normal(size=N_ROWS)  # so that no row is empty
INPUTS = rng.normal(size=(N_ROWS, 2))
MAPPING = Mapping(rng.normal(size=(5, 2)), LENGTHSCALES, SIGNAL, np.array([NOISE]))
value_and_gradient = compiled(jax.value_and_grad(objective, 1))


def standard_latents(n_points, n_dims):
    """Means and variances whose second moment is one, so that the prior's best frame is the standard one."""
    mean = np.random.default_rng(1).normal(size=(n_points, n_dims))
    var = np.random.default_rng(2).uniform(0.05, 0.5, (n_points, n_dims))
    mean -= mean.mean(0)
    second_moment = (mean**2 + var).mean(0)
    return mean / np.sqrt(second_moment), var / second_moment


def kl_divergence(mean, var):
    return (mean**2 + var - np.log(var) - 1).sum() / 2


def bound(prior, mean, var):
    return value_and_gradient(KERNEL, Parameters(Latents(mean, var), MAPPING), Observations.of(VALUES), prior)


def test_with_inputs_alone_it_is_the_bound_of_sparse_regression():
    """Titsias (2009): log N(y; 0, Q + noise) - tr(K - Q) / (2 noise), where Q is the Nyström approximation of K."""
    cross = SIGNAL * RBF(LENGTHSCALES)(INPUTS, MAPPING.inducing)
    nystrom = cross @ np.linalg.solve(SIGNAL * (RBF(LENGTHSCALES)(MAPPING.inducing) + 1e-6 * np.eye(5)), cross.T)
    expected = 0
    for column in VALUES.T:
        seen = ~np.isnan(column)
        covariance = nystrom[np.ix_(seen, seen)]
        expected += multivariate_normal(cov=covariance + NOISE * np.eye(seen.sum())).logpdf(column[seen])
        expected -= (SIGNAL - covariance.diagonal()).sum() / (2 * NOISE)

    value, gradient = bound(Conditional.of(KERNEL, INPUTS, np.arange(N_ROWS)), *standard_latents(N_ROWS, 2))
    assert value == pytest.approx(expected, rel=1e-10)
    assert not np.any(gradient.latents)


def test_with_inputs_alone_and_every_row_inducing_it_predicts_as_exact_regression():
    prior = Conditional.of(KERNEL, INPUTS, np.arange(N_ROWS))
    latents = Latents(prior.mean, prior.var)
    posterior = compiled(condition)(KERNEL, latents, MAPPING._replace(inducing=INPUTS), Observations.of(VALUES[:, :1]))
    exact = GaussianProcessRegressor(SIGNAL * RBF(LENGTHSCALES), alpha=NOISE, optimizer=None).fit(INPUTS, VALUES[:, 0])
    points = np.column_stack([np.full(6, 0.3), np.linspace(-2, 2, 6)])
    mean, std = exact.predict(points, return_std=True)

    sliced = ConditionalPosterior.split(posterior, 1).at(np.array([0.3]))
    np.testing.assert_allclose(sliced.f.mean(points[:, 1:])[:, 0], mean, atol=1e-3)
    np.testing.assert_allclose(sliced.variance(points[:, 1:])[:, 0], std**2, atol=1e-3)


def test_with_groups_of_one_row_it_is_the_bound_of_independent_rows():
    mean, var = standard_latents(N_ROWS, 2)
    value, gradient = bound(Conditional.of(KERNEL, INPUTS[:, :0], np.arange(N_ROWS)), mean, var)
    expected = rbf_bound(VALUES, mean, var, MAPPING.inducing, LENGTHSCALES, SIGNAL, NOISE) - kl_divergence(mean, var)
    assert value == pytest.approx(expected, rel=1e-10)
    _, independent_gradient = bound(Independent.standard(KERNEL, N_ROWS), mean, var)
    np.testing.assert_allclose(gradient.latents, independent_gradient.latents, atol=1e-10)


def test_the_rows_of_a_group_share_one_normal_which_pays_one_divergence():
    groups = np.array([0, 1, 0, 2, 1, 0, 0, 3, 2, 0, 1, 2])  # uneven and shuffled, and one has a single row
    mean, var = standard_latents(4, 1)
    points = np.hstack([INPUTS[:, :1], mean[groups]])
    variances = np.hstack([np.zeros((N_ROWS, 1)), var[groups]])
    value, _ = bound(Conditional.of(KERNEL, INPUTS[:, :1], groups), points, variances)
    expected = rbf_bound(VALUES, points, variances, MAPPING.inducing, LENGTHSCALES, SIGNAL, NOISE)
    assert value == pytest.approx(expected - kl_divergence(mean, var), rel=1e-10)
