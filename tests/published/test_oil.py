"""Results on published data, with default settings. `benchmarks/quality.py` repeats them over seeds."""

import re
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.impute import KNNImputer

from gplvm import GPLVM, BayesianGPLVM, assess, explore
from tests.support.common import assert_uniform, hide, neighbour_errors, reproduced, rmse

pytestmark = pytest.mark.xdist_group("published")


@pytest.fixture(scope="module")
def readings(oil):
    return [table.iloc[:, :12].to_numpy() for table in oil]


@pytest.fixture(scope="module")
def model(readings):
    return BayesianGPLVM(random_state=0).fit(readings[0])


def test_the_bayesian_model_separates_the_flow_regimes(model, oil):
    assert model.elbo_ >= 10_500  # it is about 11,000, and varies by 300 with the seed
    assert neighbour_errors(model.embedding_[:, :2], oil[0].label) <= 2


@pytest.mark.slow
def test_the_exact_model_separates_the_flow_regimes(readings, oil):
    exact = GPLVM(random_state=0).fit(readings[0])
    assert exact.log_likelihood_ >= 16080
    assert neighbour_errors(exact.embedding_, oil[0].label) <= 2


def test_new_flows_land_beside_their_own_regime(model, readings, oil):
    nearest = cdist(model.transform(readings[1])[:, :2], model.embedding_[:, :2]).argmin(1)
    assert (oil[0].label.to_numpy()[nearest] != oil[1].label).sum() <= 10


def test_hidden_readings_are_filled_better_than_by_nearest_neighbours(model, readings):
    train, truth = readings
    rows = hide(truth, 0.3)
    filled, std = model.impute(rows, return_std=True)
    baseline = KNNImputer(n_neighbors=3, weights="distance").fit(train).transform(rows)
    assert np.abs(filled - truth).mean() <= 0.7 * np.abs(baseline - truth).mean()
    assert rmse(filled, truth) <= rmse(baseline, truth)
    assert 0.85 <= (np.abs(filled - truth) < 1.645 * std)[np.isnan(rows)].mean() <= 0.95


@pytest.mark.slow
def test_half_hidden_faces_are_restored(data_folder):
    rng = np.random.default_rng(0)
    train, truth = np.split(rng.permutation(np.load(data_folder / "images" / "frey_faces.npz")["images"]), [1000])
    hidden = rng.permuted(np.tile(np.arange(560) < 280, (965, 1)), axis=1)
    filled = BayesianGPLVM(30, random_state=0).fit(train).impute(np.where(hidden, np.nan, truth))
    assert np.abs(filled - truth)[hidden].mean() <= 7.40


def test_new_flows_are_seldom_flagged_and_shuffled_ones_nearly_always(model, readings):
    rows = assess(model, readings[1]).rows
    assert rows.foreign.mean() <= 0.03
    assert_uniform(rows.p_value, len(readings[0]))
    for axis in (0, 1):
        jumbled = np.random.default_rng(0).permuted(readings[1], axis=axis)[:200]
        assert assess(model, jumbled).rows.foreign.mean() >= 0.95


@pytest.mark.slow
def test_a_flipped_sign_and_a_shifted_reading_among_300_fitted_rows_are_named(readings):
    truth = readings[0][:300]
    rows = [10, 20]
    columns = [2, 7]
    spoilt = truth.copy()
    spoilt[10, 2] *= -1
    spoilt[20, 7] += 0.8
    found = assess(BayesianGPLVM(random_state=0).fit(spoilt), spoilt).rows.iloc[rows]
    assert found.foreign.all()
    assert found.worst_column.tolist() == columns
    assert_allclose(found.measured, spoilt[rows, columns])
    assert_allclose(found.expected, truth[rows, columns], atol=0.25)


def test_the_page_gives_one_answer_to_how_many_dimensions_matter(model, readings, visit):
    shares = reproduced(model, readings[0], model.embedding_)
    needed = np.argmax(np.array(shares) >= 0.95 * shares[-1]) + 1
    page = visit(explore(model, readings[0]))
    assert set(re.findall(r"(\d+) dimensions", page.frame.inner_text("body"))) == {str(needed)}
    totals = [float(line[3][:-1]) / 100 for line in page.table("#dimensions") if line[3]]
    assert_allclose(totals, shares[needed - 1 :], atol=0.006)
    assert len(page.texts("#dimensions tbody tr:not(.minor)")) == needed

    def error(pair):
        return rmse(model.inverse_transform(model.embedding_ * np.isin(range(len(shares)), pair)), readings[0])

    best_across, best_up = min(combinations(range(len(shares)), 2), key=error)
    page.frame.select_option("#across", label=f"h{best_across + 1}")
    assert page.read("map.plane.dims") == [best_across, best_up]


def test_a_flagged_row_shows_the_residual_that_flagged_it(model, readings, visit):
    rows = assess(model, readings[0]).rows.query("foreign")
    page = visit(explore(model, readings[0]))
    residuals = []
    for row, found in rows.iterrows():
        page.visit(row)
        line = page.table(".profile")[found.worst_column]
        expected, std = np.array(line[2].split("±"), float)
        assert expected == pytest.approx(found.expected, abs=0.051 * std)
        assert float(line[3]) == pytest.approx(found.measured)
        residuals.append(abs(found.measured - expected) / std)
    assert np.median(residuals) > 3
