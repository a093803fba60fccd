"""Training rows that are reordered, filtered or mixed with new ones, against the same rows in the fit's order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gplvm
from gplvm import assess
from gplvm.maps.recognition import NEW, Landing
from tests.support.common import sheet, slow

COLUMNS = list("abcdefgh")
TABLE = pd.DataFrame(sheet(120, noise=0.2)[0], columns=COLUMNS)
TRAINING = TABLE[:80]
FITS = {
    "ppca": lambda: gplvm.PPCA(4).fit(TRAINING),
    "bayesian": lambda: gplvm.BayesianGPLVM(3, n_inducing=15, n_starts=1, random_state=0).fit(TRAINING),
    "series": lambda: gplvm.DynamicalGPLVM(2, random_state=0).fit(TRAINING),
    "table": lambda: gplvm.TableGPLVM(random_state=0).fit(TRAINING),
    "views": lambda: gplvm.MultiViewGPLVM(views={"u": COLUMNS[:4], "v": COLUMNS[4:]}, random_state=0).fit(TRAINING),
}


@pytest.fixture(scope="module", params=["ppca", "bayesian", *slow("series", "table", "views")])
def model(request):
    return FITS[request.param]()


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_order_of_training_rows_changes_nothing(model):
    in_order = assess(model, TRAINING)
    shuffled = assess(model, TRAINING.sample(frac=1, random_state=0))
    assert_allclose(shuffled.columns, in_order.columns, atol=1e-6)
    assert_allclose(shuffled.rows.score.sort_index(), in_order.rows.score, atol=1e-6)
    assert shuffled.held_out_together == in_order.held_out_together


@pytest.mark.filterwarnings("error::UserWarning")
def test_fitted_and_new_rows_in_one_table_score_as_they_do_apart(model):
    fitted = assess(model, TRAINING)
    new = assess(model, TABLE[80:])
    mixed = assess(model, TABLE.sample(frac=1, random_state=0))
    assert_allclose(mixed.rows.score.sort_index(), pd.concat([fitted.rows.score, new.rows.score]), atol=0.02)
    pooled = (2 * fitted.columns.skill.mean() + new.columns.skill.mean()) / 3
    assert mixed.columns.skill.mean() == pytest.approx(pooled, abs=0.05)


@pytest.mark.filterwarnings("error::UserWarning")
def test_dropping_a_row_leaves_the_others_held_out(model):
    whole = assess(model, TRAINING)
    rest = assess(model, TRAINING[1:])
    assert rest.rows.score.mean() == pytest.approx(whole.rows.score[1:].mean(), abs=0.08)
    assert rest.columns.skill.mean() == pytest.approx(whole.columns.skill.mean(), abs=0.08)


@pytest.mark.parametrize(("n_rows", "message"), [(20, "20 of these 20 rows were fitted"), (50, "Only 50 of the 80")])
def test_a_small_part_of_the_training_table_gets_a_warning(n_rows, message):
    with pytest.warns(UserWarning, match=f"{message}.*Assess the whole training table"):
        assess(FITS["ppca"](), TRAINING[:n_rows])


@pytest.mark.parametrize("kind", ["ppca", *slow("table")])
def test_fitted_rows_that_cannot_be_held_out_have_no_part_in_the_skill(kind):
    model = FITS[kind]()
    with pytest.warns(UserWarning, match="no part in the skill"):
        alone = assess(model, TRAINING[:30])
    assert alone.columns.isna().all(axis=None)
    assert "skill" not in repr(alone)
    assert not gplvm.plot.skill(alone).patches

    with pytest.warns(UserWarning, match="no part in the skill"):
        mixed = assess(model, pd.concat([TRAINING[:30], TABLE[80:]]))
    assert mixed.columns.skill.mean() == pytest.approx(assess(model, TABLE[80:]).columns.skill.mean(), abs=0.02)


def test_a_shuffled_series_is_still_held_out_in_stretches():
    walks = np.random.default_rng(0).normal(size=(200, 6)).cumsum(0)
    found = assess(gplvm.PPCA(3).fit(walks), np.random.default_rng(1).permutation(walks))
    assert found.held_out_together == ("series",)


@pytest.mark.parametrize("n_dims", [1, 2, 20])
def test_new_rows_are_not_taken_for_fitted_ones(n_dims):
    training, new = np.random.default_rng(0).normal(size=(2, 1000, n_dims))
    assert (Landing(new, training).positions() == NEW).all()
    assert_array_equal(Landing(training[::-1], training).positions(), np.arange(1000)[::-1])


def test_nor_are_copies_that_a_table_of_few_values_has_by_chance():
    training, new = np.random.default_rng(0).integers(2, size=(2, 300, 8)).astype(float)
    assert (Landing(new, training).positions() == NEW).all()


def test_the_page_refuses_rows_that_it_would_pair_with_the_wrong_points(model):
    for rows in (TRAINING[::-1], TABLE[40:]):
        with pytest.raises(ValueError, match=r"in another order.*Give the table as fit had it"):
            gplvm.explore(model, rows)
    gplvm.explore(model, TRAINING.round(3))


@pytest.mark.slow
def test_shuffled_rows_of_subjects_are_still_held_out_together():
    visits = TABLE.assign(patient=np.arange(120) // 10, week=np.arange(120) % 10)
    visits[COLUMNS] += np.random.default_rng(0).normal(size=(12, 8))[visits.patient]
    model = gplvm.TableGPLVM(group_column="patient", time_column="week", random_state=0).fit(visits)
    shuffled = assess(model, visits.sample(frac=1, random_state=0))
    assert shuffled.held_out_together == ("subjects",)
    assert_allclose(shuffled.columns, assess(model, visits).columns)
