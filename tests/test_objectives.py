"""The objectives and the posterior, against dense formulas and finite differences."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from support import KERNELS, hide, rbf_bound

from gplvm.core import collapsed
from gplvm.core.kernels import Kernel
from gplvm.core.objective import likelihood, objective
from gplvm.core.parameters import Observations, Parameters
from gplvm.core.posterior import condition, predict_mean, predict_variance
from gplvm.core.priors import Prior, penalty

pytestmark = pytest.mark.usefixtures("x64")
RBF_KERNEL = Kernel(("rbf", "rbf"))
columns = pytest.mark.parametrize(("gaps", "per_column"), [(0, False), (0.3, False), (0, True), (0.3, True)])


def example(form, gaps=0.0, per_column=False, n_rows=14):
    rng = np.random.default_rng(0)
    mean, var = rng.normal(size=(n_rows, 2)), rng.uniform(0.05, 0.5, (n_rows, 2))
    inducing = {"exact": mean[:0], "all": mean}.get(form, rng.normal(size=(5, 2)))
    noise = rng.uniform(0.1, 0.4, 4 if per_column else 1)
    values = hide(rng.normal(size=(n_rows, 4)), gaps)
    values[:, 3] += 0 * values[:, 0]
    values[:, 0] += 0 * values[:, 3]  # two columns with the same gaps
    return Parameters(mean, var[: n_rows * (form == "bayesian")], inducing, np.array([0.8, 1.3]), 1.7, noise), values


def log_likelihood(p, values):
    return float(jax.jit(lambda *arguments: likelihood(*arguments))(RBF_KERNEL, p, Observations.of(values)))


@columns
def test_exact_likelihood_is_a_normal_density(gaps, per_column):
    p, values = example("exact", gaps, per_column, n_rows=301)
    expected = 0
    for column, noise in zip(values.T, np.broadcast_to(p.noise, 4), strict=True):
        seen = ~np.isnan(column)
        cov = p.signal * RBF(p.lengthscales)(p.mean[seen]) + noise * np.eye(seen.sum())
        expected += multivariate_normal(cov=cov).logpdf(column[seen])
    assert log_likelihood(p, values) == pytest.approx(expected, rel=1e-10)


@columns
def test_sparse_bound_is_tight_when_every_point_is_inducing(gaps, per_column):
    exact, tight, loose = (log_likelihood(*example(form, gaps, per_column)) for form in ("exact", "all", "sparse"))
    assert tight == pytest.approx(exact, abs=1e-3)
    assert tight < exact
    p, values = example("sparse", gaps, per_column)
    assert loose < log_likelihood(p._replace(inducing=p.inducing[:0]), values)


@columns
@pytest.mark.parametrize("form", ["bayesian", "sparse"])
@pytest.mark.parametrize("blocked", [False, True])
def test_collapsed_bound_matches_the_paper(form, gaps, per_column, blocked, monkeypatch):
    if blocked:
        monkeypatch.setattr(collapsed, "_ONE_BLOCK", 0)
    p, values = example(form, gaps, per_column, n_rows=300)
    expected = rbf_bound(values, p.mean, p.var if p.is_bayesian else 0 * p.mean, *p[2:6])
    assert log_likelihood(p, values) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("form", "family", "gaps", "per_column"),
    [
        *((form, family, 0, False) for form in ("exact", "bayesian") for family in KERNELS),
        *((form, "rbf", 0.3, flag) for form in ("exact", "sparse", "bayesian") for flag in (False, True)),
        ("bayesian", "rbf", 0, True),
    ],
)
def test_gradients_match_finite_differences(form, family, gaps, per_column):
    p, values = example(form, gaps, per_column)
    design = np.random.default_rng(1).normal(size=(len(values), 2))
    p = p._replace(effects=design[:4].T / 3)
    kernel, data = Kernel((family, family), as_mixture=p.is_bayesian), Observations.of(values, design)
    prior = Prior.standard(kernel, len(values))._replace(anchored=np.array([True, False]))
    x, unravel = ravel_pytree(p)
    both = jax.jit(jax.value_and_grad(lambda x: objective(kernel, unravel(x), data, prior)))
    differences = [(both(x + step)[0] - both(x - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    np.testing.assert_allclose(both(x)[1], differences, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("form", ["exact", "sparse", "bayesian"])
@pytest.mark.parametrize("family", KERNELS)
def test_coincident_points_give_finite_gradients(form, family):
    p, values = example(form)
    p.mean[7:] = p.mean[:7] + np.arange(7)[:, None] % 2 * 1e-8
    p = p._replace(inducing=p.mean[[0, 7, 1, 8, 2]][: len(p.inducing)])
    kernel = Kernel((family, family), as_mixture=p.is_bayesian)
    both = jax.jit(jax.value_and_grad(objective, argnums=1))
    result = both(kernel, p, Observations.of(values), Prior.standard(kernel, len(values)))
    assert np.isfinite(ravel_pytree(result)[0]).all()


def test_penalty_is_the_least_divergence_over_shifts_and_scales():
    p, _ = example("bayesian")
    least = penalty(RBF_KERNEL, Prior.standard(RBF_KERNEL, len(p.mean)), p)

    def divergence(shift, scale):
        return (((p.mean - shift) ** 2 + p.var) / scale**2 - np.log(p.var / scale**2) - 1).sum(0) / 2

    searched = [divergence(shift, scale) for shift in np.linspace(-1, 1, 101) for scale in np.linspace(0.5, 1.5, 101)]
    assert least == pytest.approx(np.min(searched, 0).sum(), abs=5e-3)


@columns
@pytest.mark.parametrize("form", ["exact", "all"])
def test_posterior_matches_gp_regression(form, gaps, per_column):
    p, values = example(form, gaps, per_column)
    posterior = jax.jit(condition)(RBF_KERNEL, p, Observations.of(values))
    points = np.random.default_rng(1).normal(size=(6, 2))
    mean, var = predict_mean(posterior, points), predict_variance(posterior, points)
    for d, noise in enumerate(np.broadcast_to(p.noise, 4)):
        seen = ~np.isnan(values[:, d])
        regression = GaussianProcessRegressor(p.signal * RBF(p.lengthscales), alpha=noise, optimizer=None)
        expected, std = regression.fit(p.mean[seen], values[seen, d]).predict(points, return_std=True)
        np.testing.assert_allclose(mean[:, d], expected, atol=1e-3)
        np.testing.assert_allclose(var[:, d], std**2, atol=1e-3)
