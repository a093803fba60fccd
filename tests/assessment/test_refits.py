"""A series that drifts, against fits of its parts that the test makes itself."""

import numpy as np
import pytest
from scipy import sparse

import gplvm
from gplvm.data.dependence import find_dependence
from gplvm.maps.calibration import sample_rows
from gplvm.models.base import read_rows
from tests.support.dependent_rows import random_walks

WALKS = random_walks().to_numpy()


def skill_of_own_fits(values, stretches, n_components=3):
    """Each stretch is predicted from those on its longer side, and counts by its squared errors about their mean."""
    errors = 0
    baselines = 0
    last = stretches.max()
    for number in range(last + 1):
        training = values[stretches < number if 2 * number >= last else stretches > number]
        held_out = values[stretches == number]
        skill = gplvm.assess(gplvm.PPCA(n_components).fit(training), held_out).columns.skill.to_numpy()
        baseline = ((held_out - training.mean(0)) ** 2).sum(0)
        errors += (1 - skill) * baseline
        baselines += baseline
    return 1 - errors / baselines


@pytest.fixture(scope="module")
def model():
    return gplvm.PPCA(3).fit(WALKS)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda rows: rows[::-1]])
def test_each_stretch_is_predicted_by_a_fit_that_has_not_seen_it(model, form):
    expected = skill_of_own_fits(WALKS, find_dependence(WALKS).groups)
    assert gplvm.assess(model, form(WALKS)).columns.skill.to_numpy() == pytest.approx(expected)


def test_later_rows_are_one_more_stretch():
    fitted = WALKS[:200]
    stretches = np.append(find_dependence(fitted).groups, np.full(40, 5))
    found = gplvm.assess(gplvm.PPCA(3).fit(fitted), WALKS)
    assert found.columns.skill.to_numpy() == pytest.approx(skill_of_own_fits(WALKS, stretches))


def test_a_series_that_is_too_long_to_hold_out_whole_is_refitted_on_a_sample():
    walks = random_walks(6000).to_numpy()
    model = gplvm.PPCA(3).fit(walks)
    sample = walks[sample_rows(model.map_, read_rows(model, walks)).positions]
    assert len(sample) < len(walks)
    expected = skill_of_own_fits(sample, find_dependence(sample).groups)
    assert gplvm.assess(model, walks).columns.skill.to_numpy() == pytest.approx(expected)


def test_a_column_that_starts_late_leaves_the_others_their_figures():
    walks = WALKS.copy()
    walks[:170, 0] = np.nan
    skill = gplvm.assess(gplvm.PPCA(1).fit(walks), walks).columns.skill.to_numpy()
    expected = skill_of_own_fits(WALKS[:, 1:], find_dependence(walks).groups, n_components=1)
    assert np.median(skill[1:]) == pytest.approx(np.median(expected), abs=0.15)


def test_folds_that_are_too_short_for_the_model_are_left_out():
    walks = np.random.default_rng(0).normal(size=(40, 30)).cumsum(0)
    found = gplvm.assess(gplvm.PPCA(20).fit(walks), walks)
    assert found.held_out_together == ("series",)
    assert found.columns.skill.median() < 0.5


def test_labels_that_group_nothing_change_nothing(model):
    assert gplvm.assess(model, WALKS, groups=range(240)).columns.equals(gplvm.assess(model, WALKS).columns)


@pytest.mark.slow
def test_priors_and_covariates_follow_their_rows():
    arguments = {
        "prior_mean": np.outer(np.linspace(-1, 1, 240), [1, 0]),
        "prior_std": [0.3, 1.0],
        "covariates": np.repeat(["early", "late"], [200, 40]),
    }
    model = gplvm.BayesianGPLVM(2, n_inducing=10, n_starts=1, max_iter=30, random_state=0).fit(WALKS, **arguments)
    assert gplvm.assess(model, WALKS, **arguments).columns.notna().all(axis=None)
