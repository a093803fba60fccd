"""Samples of whole groups, and the coding of observed inputs."""

import numpy as np
import pandas as pd
import pytest

from gplvm.data.groups import sample_groups
from gplvm.data.input_space import InputSpace


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_has_whole_groups(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(900), rng.integers(1, 15, 900)))
    rows = sample_groups(groups, 2000, rng)
    assert 2000 <= len(rows) < 2015
    np.testing.assert_array_equal(rows, np.flatnonzero(np.isin(groups, groups[rows])))


def test_a_sample_shows_every_one_of_a_few_large_groups():
    groups = np.repeat(np.arange(5), 10_000)
    assert np.bincount(groups[sample_groups(groups, 2000, np.random.default_rng(0))]).tolist() == [400] * 5


def test_a_dilution_series_is_about_evenly_spaced_and_even_doses_stay_as_they_are():
    table = pd.DataFrame({"diluted": [0, 0.01, 0.1, 1, 10, 100], "even": [0.0, 1, 2, 3, 4, 5]})
    space = InputSpace.of(table, 6)
    diluted, even = np.diff(space.coordinates(space.read(table, 6)), axis=0).T
    assert diluted.max() < 3 * diluted.min()
    np.testing.assert_allclose(even, 1 / table.even.std(ddof=0))


def test_classes_are_indicators_whatever_their_spelling_and_an_unseen_one_has_none():
    space = InputSpace.of(pd.Series(["north", "south", "north", "south"], name="site"), 4)
    with pytest.warns(UserWarning, match="no class 'east' of 'site'"):
        values = space.read(pd.Series(["South ", "east"], name="site"), 2)
    assert space.coordinates(values).tolist() == [[0, 1], [0, 0]]


def test_dates_count_in_days_in_any_time_zone():
    dates = pd.Series(pd.to_datetime(["1970-01-02", "1970-01-05"]), name="date")
    space = InputSpace.of(dates, 2)
    assert space.read(dates.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), 2).tolist() == [[1], [4]]
