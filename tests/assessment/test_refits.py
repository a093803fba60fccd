"""A series that drifts, against fits of its parts that the test makes itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gplvm
from gplvm.data.dependence import find_dependence
from gplvm.maps.calibration import sample_rows
from gplvm.models.base import read_rows
from tests.support.dependent_rows import random_walks

WALKS = random_walks().to_numpy()


def small_model(**options):
    return gplvm.BayesianGPLVM(2, n_inducing=10, n_starts=1, max_iter=30, random_state=0, **options)


def skill_of_own_fits(values, stretches, n_components=3):
    """Each stretch is predicted from its longer side, and counts by its squared errors about that side's mean.

    Stretches 0 to 4 are the fitted rows. A stretch 5 has new ones.
    """
    errors = 0
    baselines = 0
    for number in np.unique(stretches):
        training = values[stretches < number if number >= 2 else (stretches > number) & (stretches < 5)]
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


def test_later_rows_are_pooled_with_the_stretches():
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


@pytest.mark.parametrize(("n_components", "n_refused"), [(20, "[1-4]"), (36, "5")])
def test_folds_that_are_too_short_for_the_model_are_left_out_with_a_warning(n_components, n_refused):
    walks = np.random.default_rng(0).normal(size=(40, 40)).cumsum(0)
    with pytest.warns(UserWarning, match=f"could not be fitted again for {n_refused} of the series' 5 stretches"):
        found = gplvm.assess(gplvm.PPCA(n_components).fit(walks), walks)
    assert found.columns.skill.isna().all() == (n_refused == "5")


def test_a_batch_effect_does_not_hide_the_series(model):
    rng = np.random.default_rng(0)
    batch = rng.integers(4, size=len(WALKS))
    shifted = WALKS + 5 * WALKS.std() * rng.normal(size=(4, 6))[batch]
    assert not find_dependence(shifted).causes
    found = gplvm.assess(
        gplvm.PPCA(3).fit(shifted, covariates=batch.astype(str)), shifted, covariates=batch.astype(str)
    )
    assert found.held_out_together == ("series",)
    assert found.columns.coverage.mean() == pytest.approx(gplvm.assess(model, WALKS).columns.coverage.mean(), abs=0.1)


@pytest.mark.slow
def test_nor_do_size_factors():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(sigma=0.5, size=120)
    counts = rng.poisson(
        np.exp(6 + 0.08 * rng.normal(size=(120, 3)).cumsum(0) @ rng.normal(size=(3, 12))) * sizes[:, None]
    )
    assert not find_dependence(counts).causes
    model = small_model(likelihood="negative_binomial").fit(counts, size_factors=sizes)
    assert gplvm.assess(model, counts, size_factors=sizes).held_out_together == ("series",)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The model could not be fitted again")
def test_inputs_in_an_array_are_those_of_the_fit():
    inputs = pd.DataFrame({"day": np.arange(240), "era": np.repeat(["early", "late"], [220, 20])})
    model = small_model().fit(WALKS, inputs=inputs)
    by_position = gplvm.assess(model, WALKS, inputs=inputs.to_numpy())
    assert by_position.columns.equals(gplvm.assess(model, WALKS, inputs=inputs).columns)


def test_labels_that_group_nothing_change_nothing(model):
    assert gplvm.assess(model, WALKS, groups=range(240)).columns.equals(gplvm.assess(model, WALKS).columns)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The model could not be fitted again")
def test_priors_and_covariates_follow_their_rows():
    arguments = {
        "prior_mean": np.outer(np.linspace(-1, 1, 240), [1, 0]),
        "prior_std": [0.3, 1.0],
        "covariates": np.repeat(["early", "late"], [200, 40]),
    }
    model = small_model().fit(WALKS, **arguments)
    assert gplvm.assess(model, WALKS, **arguments).columns.notna().all(axis=None)
