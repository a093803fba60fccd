"""The Monte Carlo acquisition function, against closed forms and NumPy's multivariate normal."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import norm

from gplvm.transfer.design.acquisition import SequentialDraws, expected_improvement

MEAN = np.array([0.3, -0.2, 0.5, 0.0])
ROOT = np.random.default_rng(0).normal(size=(4, 4)) / 2
COVARIANCE = ROOT @ ROOT.T
EVERY_RUN = slice(None)


def test_the_expected_improvement_of_one_run_equals_its_closed_form():
    draws = SequentialDraws(MEAN, COVARIANCE, 1024, np.random.default_rng(0))
    std = 1.4 * np.sqrt(np.diag(COVARIANCE))
    z = (MEAN - 0.6) / std
    ours = expected_improvement(draws.values(EVERY_RUN, 1.4), np.full(1024, 0.6))
    assert_allclose(ours, std * (z * norm.cdf(z) + norm.pdf(z)), atol=1e-3)


def test_the_improvement_on_planned_runs_equals_that_of_joint_draws():
    draws = SequentialDraws(MEAN, COVARIANCE, 100_000, np.random.default_rng(0))
    best = np.full(100_000, 0.1)
    for run in (2, 0, 2):  # a run may be planned twice
        best = np.maximum(best, draws.values(EVERY_RUN, 1)[:, run])
        draws.fix(run)
    joint = np.random.default_rng(1).multivariate_normal(MEAN, COVARIANCE, 400_000)
    expected = (joint - joint[:, [0, 2]].max(1, keepdims=True).clip(0.1)).clip(0).mean(0)
    assert_allclose(expected_improvement(draws.values(EVERY_RUN, 1), best), expected, atol=0.004)


def test_runs_that_never_improve_are_ranked_by_how_near_they_come():
    utilities = np.array([[-5.0, -2, -3], [-1, -2, -4]])
    assert list(np.argsort(-expected_improvement(utilities, np.zeros(2)))) == [0, 1, 2]
