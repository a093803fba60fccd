"""From a user's inputs to the coordinates that the kernel takes."""

import numpy as np
import pandas as pd
import pytest

from gplvm.data.input_space import InputSpace
from gplvm.data.input_table import n_input_rows

N_ROWS = 12
DATES = pd.Series(pd.date_range("1970-01-11", periods=N_ROWS), name="visit")
DAYS = np.arange(10.0, 10 + N_ROWS)


@pytest.mark.parametrize(
    "dates",
    [DATES, DATES.dt.date, DATES.dt.to_period("D"), DATES.dt.tz_localize("UTC"), DATES.dt.strftime("%Y-%m-%d")],
    ids=["timestamps", "dates", "periods", "zoned", "text"],
)
def test_dates_of_every_type_count_in_days(dates):
    space = InputSpace.of(dates, N_ROWS)
    np.testing.assert_array_equal(space.read(DATES, N_ROWS)[:, 0], DAYS)
    np.testing.assert_array_equal(space.read(dates, N_ROWS)[:, 0], DAYS)
    for one_row in (dates[3], {"visit": dates[3]}):
        assert space.read(one_row, 2).tolist() == [[13], [13]]


def test_dates_and_numbers_do_not_stand_for_each_other():
    with pytest.raises(ValueError, match="'visit' held dates in the fit, and now holds 5"):
        InputSpace.of(DATES, N_ROWS).read(5, 1)
    with pytest.raises(ValueError, match="held numbers in the fit"):
        InputSpace.of(DAYS, N_ROWS).read(DATES, N_ROWS)


def test_ambiguous_dates_are_refused_unless_they_are_classes():
    batches = pd.Series(["01/02/2024", "01/03/2024"] * 6, name="batch")
    with pytest.raises(ValueError, match=r"'batch' holds '01/02/2024'. Write its dates as in 2024-01-15"):
        InputSpace.of(batches, N_ROWS)
    space = InputSpace.of(batches.astype("category"), N_ROWS)
    assert space.coordinates(space.read("01/03/2024", 1)).tolist() == [[0, 1]]


def test_a_category_without_rows_is_unseen():
    space = InputSpace.of(pd.Series([1, 2] * 6, dtype=pd.CategoricalDtype(range(20)), name="site"), N_ROWS)
    with pytest.warns(UserWarning, match="no class 3 of 'site'"):
        assert space.coordinates(space.read([2, 3], 2)).tolist() == [[0, 1], [0, 0]]


def test_inputs_are_taken_by_name_from_a_table_whose_other_columns_have_missing_values():
    table = pd.DataFrame({"day": DAYS, "weight": np.nan, "wait": pd.to_timedelta(DAYS, "h")})
    space = InputSpace.of(table[["wait", "day"]], N_ROWS)
    np.testing.assert_allclose(space.read(table, N_ROWS), np.column_stack([DAYS / 24, DAYS]))


def test_a_dilution_series_is_evenly_spaced():
    doses = np.repeat([0.01, 0.1, 1, 10, 100, 1000], 2)
    space = InputSpace.of(doses, N_ROWS)
    steps = np.diff(space.coordinates(space.read(doses[::2], 6))[:, 0])
    np.testing.assert_allclose(steps, steps.mean(), rtol=0.1)


def test_no_rows_of_inputs_are_refused():
    with pytest.raises(ValueError, match="holds nothing"):
        n_input_rows([])
