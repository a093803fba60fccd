"""Error bars that include how far refits disagree, against whole refits."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import gplvm
from gplvm import BayesianGPLVM
from gplvm.assessment.arrangement import refit_shift
from gplvm.maps.disagreement import aligned_residuals
from gplvm.models.base import without_refits
from tests.support.common import GP_MODELS, sheet

# Eight pixels of digits, in the shape of `sheet()`. They have far more than two dimensions, and so many optima.
TANGLED = load_digits().data[:80, [10, 13, 18, 21, 26, 29, 42, 45]]
small_model = partial(GP_MODELS["bayesian"], n_starts=4)


@pytest.fixture(scope="module")
def tangled():
    return small_model().fit(TANGLED)


def coverage(model, std, refit_seed, rows):
    """The share of a whole refit's coordinates that lie in the 90% intervals of these standard deviations."""
    kept = np.random.default_rng(refit_seed).permutation(len(rows))[len(rows) // 10 :]
    refit = without_refits(model).set_params(random_state=refit_seed).fit(rows[kept])
    residuals = aligned_residuals(model.embedding_[kept], refit.embedding_)
    return [np.mean(np.abs(residuals) < 1.645 * each[kept]) for each in std]


def test_the_bars_hold_a_refit_where_the_posterior_does_not(tangled):
    std = [tangled.embedding_std_, tangled.posterior_std_]
    with_refits, posterior = np.mean([coverage(tangled, std, seed, TANGLED) for seed in (1, 2, 3)], axis=0)
    assert posterior < 0.6
    assert 0.75 < with_refits < 0.97


def test_the_summary_says_whether_the_arrangement_is_reproducible(tangled):
    rows, _ = sheet()
    assert "The arrangement is reproducible" in repr(gplvm.assess(small_model().fit(rows), rows))
    found = gplvm.assess(tangled, TANGLED)
    assert found.refit_shift > 0.2
    assert "The arrangement is reproducible" not in repr(found)
    assert "arrangement" not in repr(gplvm.assess(gplvm.PPCA().fit(rows), rows))


def test_a_map_whose_posterior_is_as_wide_as_itself_is_not_called_reproducible():
    embedding = np.random.default_rng(0).normal(0, 0.5, (50, 2))
    vague = SimpleNamespace(embedding_=embedding, embedding_std_=np.full((50, 2), 0.8), refit_std_=np.zeros((50, 2)))
    assert refit_shift(vague, np.array([0.5, 0.5])) == 1


def test_refits_change_only_the_bars(tangled):
    plain = without_refits(small_model()).fit(TANGLED)
    assert plain.refit_std_ is None
    assert_array_equal(plain.embedding_, tangled.embedding_)
    assert_allclose(plain.embedding_std_, tangled.posterior_std_)
    assert (tangled.embedding_std_ >= tangled.posterior_std_).all()


def test_transform_has_the_same_bars_also_after_saving(tangled, tmp_path):
    gplvm.save(tangled, tmp_path / "model.gplvm")
    _, std = gplvm.load(tmp_path / "model.gplvm").transform(TANGLED, return_std=True)
    assert np.median(np.abs(std / tangled.embedding_std_ - 1)) < 0.02


def test_a_warm_start_inherits_what_was_chance_in_the_earlier_map(tangled):
    again = small_model(n_starts=None).fit(TANGLED, init=tangled)
    assert again.refit_std_.mean() == pytest.approx(tangled.refit_std_.mean(), rel=0.2)


@pytest.mark.slow
def test_the_bars_of_a_draw_from_the_prior_stay_narrow():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((100, 2))
    covariance = np.exp(-((latent[:, None] - latent) ** 2).sum(2) / 8) + 0.1**2 * np.eye(100)
    model = BayesianGPLVM(2, random_state=0).fit(np.linalg.cholesky(covariance) @ rng.standard_normal((100, 15)))
    assert model.embedding_std_.mean() < 2 * model.posterior_std_.mean()


@pytest.mark.slow
def test_the_bars_of_usps_zeros_show_how_far_another_seed_moves_them(data_folder):
    usps = np.load(data_folder / "images" / "usps_test.npz")
    zeros = usps["images"][usps["labels"] == 0][:300]
    model = BayesianGPLVM(2, random_state=0).fit(zeros)
    with_refits, posterior = coverage(model, [model.embedding_std_, model.posterior_std_], 1, zeros)
    assert posterior < 0.2
    assert 0.75 < with_refits < 0.97
    assert "The arrangement is not reproducible" in repr(gplvm.assess(model, zeros))
