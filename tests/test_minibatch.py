"""The minibatch bound and the likelihoods, against the collapsed bound, SciPy and finite differences."""

import jax
import numpy as np
import pytest
from scipy import integrate, stats
from support import hide, rbf_bound

from gplvm.core import likelihoods
from gplvm.core.collapsed import inducing_root
from gplvm.core.kernels import Kernel
from gplvm.core.minibatch import Belief, expanded, frozen, natural_step
from gplvm.core.posterior import expected_outputs, predict_mean, predict_variance
from gplvm.fitting import devices, stochastic
from gplvm.fitting.precision import compiled
from gplvm.fitting.refining import Row

KERNEL = Kernel(("rbf", "rbf"), as_mixture=True)
N, D, M = 256, 4, 6
SPREAD = np.random.default_rng(1).uniform(0.05, 0.5, (N, 2))
bound_and_gradient = compiled(stochastic.bound_and_gradient)


def example(counts=False):
    """A state with an arbitrary q(U), and rows with gaps."""
    rng = np.random.default_rng(0)
    knobs = stochastic.Knobs(
        rng.normal(size=(M, 2)), np.log([0.8, 1.3]), np.array(0.5), np.log(rng.uniform(0.1, 0.4, D))
    )
    roots = 0.2 * rng.normal(size=(D, M, M))
    q, effects = Belief(rng.normal(size=(D, M)), roots @ roots.mT + 0.01 * np.eye(M)), np.zeros((D, 0))
    state = stochastic.State(0, knobs, None, q, np.linalg.inv(q.covariance), effects, effects[..., None])
    values = hide(rng.poisson(3, (N, D)) if counts else rng.normal(size=(N, D)), 0.2)
    offset, ones = rng.normal(size=(N, D)) if counts else None, np.ones((N, 2))
    return state, (Row(values, offset, 0 * ones, ones, 0 * ones), rng.normal(size=(N, 2)), np.zeros((N, 0)))


def evaluate(state, table, rows=slice(None), weight=1.0, row_steps=0):
    block = devices.spread(lambda index: jax.tree.map(lambda part: part[index], table), np.arange(N)[rows])
    return bound_and_gradient(KERNEL, state, block, 0, weight, row_steps)


@pytest.fixture
def held(monkeypatch):
    """The bound with the rows held at their starts, with the variances `SPREAD`, which a spare field carries."""
    monkeypatch.setattr(stochastic, "normal_of", lambda _g, row, start, *_: (start, row.prior_precision))
    function = compiled(lambda *arguments: stochastic.bound_and_gradient(KERNEL, *arguments, 0, 1.0, 0))
    return lambda state, table: function(state, (table[0]._replace(prior_precision=SPREAD), *table[1:]))


def test_at_its_best_q_the_minibatch_bound_is_the_collapsed_bound(held):
    state, table = example()
    inducing, (lengthscales, signal, noise) = state.knobs.inducing, map(np.exp, state.knobs[1:])
    rows, mean, var = *table[:2], SPREAD
    before, (_, by_q, _), _ = held(state, table)
    best = compiled(natural_step)(state.q.mean, state.precision, by_q, signal, 1.0)[0]
    after = held(state._replace(q=best), table)[0]
    cost = ((mean**2 + var - np.log(var) - 1) / 2)[~np.isnan(rows.values).all(1)].sum()
    assert after == pytest.approx(rbf_bound(rows.values, mean, var, inducing, lengthscales, signal, noise) - cost, 1e-9)
    assert before < after


def test_the_batches_of_an_epoch_average_to_the_whole():
    state, table = example(counts=True)
    halves = [evaluate(state, table, slice(first, None, 2), weight=2.0)[:2] for first in (0, 1)]
    jax.tree.map(
        lambda a, b, whole: np.testing.assert_allclose((a + b) / 2, whole, 1e-8), *halves, evaluate(state, table)[:2]
    )


def test_an_epoch_takes_every_row_once():
    batches = np.concatenate([stochastic._batch(1300, step, seed=0) for step in range(3, 6)])
    assert sorted(batches[batches < 1300]) == list(range(1300))


def test_the_gradient_for_counts_matches_finite_differences(held):
    state, table = example(counts=True)
    way = jax.tree.map(lambda knob: np.random.default_rng(2).normal(size=knob.shape), state.knobs)

    def moved(length):
        return held(
            state._replace(knobs=jax.tree.map(lambda knob, part: knob + length * part, state.knobs, way)), table
        )

    slope = sum(np.vdot(a, b) for a, b in zip(moved(0)[1][0], way, strict=True))
    assert (moved(1e-5)[0] - moved(-1e-5)[0]) / 2e-5 == pytest.approx(slope, rel=1e-5)


@pytest.mark.usefixtures("x64")
def test_the_moments_of_a_rows_outputs_match_monte_carlo():
    state, _ = example()
    p, mean, var = state.knobs.parameters(), np.array([[0.3, -0.5]]), np.array([[0.2, 0.4]])
    root, points = inducing_root(KERNEL, p, 0), mean + np.sqrt(var) * np.random.default_rng(0).normal(size=(100_000, 2))
    f = frozen(KERNEL, p, root, state.q)
    first, second = expected_outputs(expanded(KERNEL, p, root, state.q), mean, var)
    np.testing.assert_allclose(first[0], predict_mean(f, points).mean(0), atol=0.01)
    np.testing.assert_allclose(second[0], predict_mean(f, points).var(0) + predict_variance(f, points).mean(0), 0.02)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("dispersion", [likelihoods.POISSON, 0.05, 2.0])
@pytest.mark.parametrize("count", [0.0, 1.0, 40.0])
def test_the_likelihood_of_a_count_matches_scipy(count, dispersion):
    def exact(f):
        rate = np.exp(f + 0.5)
        if dispersion == likelihoods.POISSON:
            return stats.poisson.logpmf(count, rate)
        return stats.nbinom.logpmf(count, 1 / dispersion, 1 / (1 + dispersion * rate))

    def ours(*f):
        return likelihoods.log_likelihood(count, 0.5, dispersion, *f) + likelihoods.normaliser(count, 0.5, dispersion)

    assert ours(1.0) == pytest.approx(exact(1.0), abs=1e-4)
    assert ours(1.0, 0.25) == pytest.approx(
        integrate.quad(lambda f: exact(f) * stats.norm.pdf(f, 1, 0.5), -4, 6)[0], abs=3e-3
    )
    assert likelihoods.slope(count, 0.5, dispersion, 1.0) == pytest.approx((exact(1.001) - exact(0.999)) / 0.002, 1e-4)
