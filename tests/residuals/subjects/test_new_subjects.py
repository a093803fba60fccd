"""The times and the marginal distributions of synthetic subjects, which must give no real subject away."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import read_cells
from gplvm.residuals.columns.kinds import infer_fields
from gplvm.residuals.subjects.visits import Visits
from gplvm.residuals.synthetic.quantile_maps import QuantileMap, count_knots
from gplvm.residuals.synthetic.schedules import Schedules

DAY = 86_400


def new_visits(subjects, times, n=200):
    rng = np.random.default_rng(0)
    return Schedules.of(pd.Series(subjects), Visits.of(subjects, times), rng).draw(n, rng)


def test_new_ids_are_no_real_ones():
    subjects = np.arange(50).repeat(2)
    for ids in (pd.Series([f"new-{number}" for number in subjects]), pd.Series(subjects)):
        schedules = Schedules.of(ids, Visits.of(subjects), np.random.default_rng(0))
        assert not schedules.ids(subjects).isin(ids).any()


def test_a_shared_grid_of_times_is_kept():
    grid = np.tile([0, 0.1, 0.3, 0.3, 0.7, 2], 50)
    np.testing.assert_array_equal(new_visits(np.arange(50).repeat(6), grid, 50).times, grid)


def test_months_of_uneven_lengths_lose_no_last_visit():
    months = pd.date_range("2021-01-01", periods=12, freq="MS").to_numpy("datetime64[s]").astype(float)
    times = np.concatenate([months[first : first + 3] for first in np.arange(60) % 10])
    drawn = new_visits(np.arange(60).repeat(3), times)
    assert (np.bincount(drawn.subjects) == 3).all() and np.isin(drawn.times, months).all()


def test_no_real_timestamp_recurs_and_whole_days_stay_whole():
    rng = np.random.default_rng(1)
    seconds = 1.7e9 + rng.integers(0, 90 * DAY, (50, 6)).cumsum(1).ravel()
    subjects = np.arange(50).repeat(6)
    assert not np.isin(new_visits(subjects, seconds).times, seconds).any()
    assert not (new_visits(subjects, seconds // DAY * DAY).times % DAY).any()


def test_the_one_long_record_is_not_copied():
    subjects = np.r_[np.arange(20).repeat(4), np.full(30, 20)]
    times = pd.Series(np.random.default_rng(0).exponential(size=len(subjects))).groupby(subjects).cumsum()
    assert np.bincount(new_visits(subjects, times.to_numpy()).subjects).max() == 4


def mapped_draws(real, sizes, draws, visits):
    frame = pd.DataFrame({"x": real})
    fields = infer_fields(frame, None)
    (quantity,) = Coding.fit(fields, read_cells(fields, frame)).coders
    quantile_map = QuantileMap.fit(quantity, draws, count_knots(quantity, draws, visits, sizes))
    coded = quantile_map.forward(draws)
    np.testing.assert_allclose(quantile_map.backward(coded), draws, atol=1e-6)
    return quantity.decode(coded)


@pytest.mark.parametrize("change", [0, 0.001])
@pytest.mark.parametrize("longest", [10, 100])
def test_new_subjects_do_not_gather_at_the_levels_of_real_ones(change, longest):
    rng = np.random.default_rng(0)
    sizes = np.r_[np.full(29, 10), longest]
    levels = np.sort(rng.normal(size=30))  # the longest record is the most extreme too
    real = levels.repeat(sizes) + change * rng.normal(size=sizes.sum())
    visits = Visits.of(np.arange(2000).repeat(2))
    draws = rng.normal(size=2000)[visits.subjects] + change * rng.normal(size=4000)
    values = mapped_draws(real, sizes, draws, visits)
    assert not np.isin(values, real).any()
    assert (np.abs(values[:, None] - levels).min(1) < 0.003).mean() < 0.15  # of which 0.06 is chance
    if longest == 10:  # a record with a quarter of the rows leaves one knot, which gives only a rough spread
        assert values.std() == pytest.approx(real.std(), rel=0.2)


def test_many_independent_values_have_their_distribution_matched():
    rng = np.random.default_rng(0)
    real = rng.normal(rng.choice([0, 6], 600))
    visits = Visits.of(np.arange(200).repeat(20))
    values = mapped_draws(real, np.full(30, 20), rng.normal(size=4000), visits)
    assert ks_2samp(values, real).statistic < 0.02
