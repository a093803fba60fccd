"""Reading and writing the column of times."""

import numpy as np
import pandas as pd
import pytest

from gplvm.residuals.columns.times import TimeColumn

DAYS = pd.Series(pd.to_datetime(["2024-01-02", "2024-01-30", "2024-03-01"]))


@pytest.mark.parametrize(
    ("column", "unit"),
    [
        (pd.Series([0, 28, 59]), 1),
        (pd.Series([0, 28, 59], dtype="Int64"), 1),
        (pd.Series([0.5, 28.5, 59.5]), 1),
        (DAYS, 86400),
        (DAYS.dt.tz_localize("Asia/Tokyo"), 86400),
        (DAYS.dt.to_period("D"), 86400),
        (DAYS - DAYS[0], 86400),
        (DAYS.dt.strftime("%Y-%m-%d"), 86400),
        (DAYS.dt.strftime("%d/%m/%Y"), 86400),
        (DAYS.dt.strftime("%m/%d/%Y"), 86400),
        (DAYS.dt.strftime("%d %b %Y"), 86400),
    ],
)
def test_times_come_back_as_they_were_given(column, unit):
    frame = column.to_frame("when")
    time = TimeColumn.infer(frame, 0)
    times = time.read(frame)
    np.testing.assert_allclose((times - times[0]) / unit, [0, 28, 59])
    pd.testing.assert_series_equal(time.to_series(times), column)
    assert np.isnan(time.read(frame.reindex([0, 7]))).tolist() == [False, True]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "03/04/2024"], "'when', such as '01/02/2024', may have the day or the month first"),
        (["baseline", "week 4"], "'when' holds 'baseline', which is neither a number nor a date"),
        (["2024-01-02", "soon"], "Row 1 of the time column 'when' holds 'soon'"),
        ([1, np.inf], "Row 1 of the time column 'when' holds inf"),
        ([None, None], "'when' has no values"),
    ],
)
def test_bad_times_are_named(values, message):
    frame = pd.DataFrame({"when": values})
    with pytest.raises(ValueError, match=message):
        TimeColumn.infer(frame, 0).read(frame)


def test_numbers_are_not_taken_for_the_dates_of_the_fit():
    with pytest.raises(ValueError, match="as dates"):
        TimeColumn.infer(DAYS.to_frame("when"), 0).read(pd.DataFrame({"when": [3, 4]}))
