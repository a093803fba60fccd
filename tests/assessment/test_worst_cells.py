"""A wrong cell among the fitted rows is named, beside what the rest of its row predicts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import gplvm
from gplvm.data.units import PerRow
from gplvm.models.base import read_rows
from tests.support.common import sheet
from tests.support.wrong_cells import named_by_regression, plant

TRUE = sheet(300)[0]
VALUES, ROWS, COLUMNS = plant(TRUE, n_cells=10)


@pytest.fixture(scope="module")
def model():
    return gplvm.BayesianGPLVM(n_starts=1, max_iter=200, random_state=0).fit(VALUES)


def test_planted_cells_are_flagged_and_named_with_their_true_values(model):
    rows = gplvm.assess(model, VALUES).rows.iloc[ROWS]
    is_named = rows.worst_column.to_numpy() == COLUMNS
    assert is_named.mean() >= max(0.9, np.mean(named_by_regression(VALUES)[ROWS] == COLUMNS))
    assert rows.foreign.mean() >= 0.8
    assert_allclose(rows.measured[is_named], VALUES[ROWS, COLUMNS][is_named])
    errors = (rows.expected - TRUE[ROWS, COLUMNS]) / TRUE.std(0)[COLUMNS]
    assert errors.abs().median() < 0.25


def test_the_page_is_given_the_residuals_that_flagged_a_row(model):
    rows = gplvm.assess(model, VALUES).rows
    flagged = np.flatnonzero(rows.foreign)
    cells = model.map_.predict_cells(read_rows(model, VALUES, PerRow()), flagged, model.embedding_)
    worst = np.arange(len(flagged)), rows.worst_column[flagged].astype(int)
    assert_allclose(cells.value[worst], rows.expected[flagged])
    assert (np.abs(cells.residuals).max(1) > 2).all()


def test_a_linear_model_expects_what_it_would_fill():
    linear = gplvm.PPCA(3).fit(TRUE)
    new = sheet(20, seed=1)[0]
    rows = gplvm.assess(linear, new).rows
    is_worst = np.arange(new.shape[1]) == rows.worst_column.to_numpy(int)[:, None]
    assert_allclose(rows.expected, linear.impute(np.where(is_worst, np.nan, new))[is_worst], atol=1e-4)


def test_a_pixel_that_is_nearly_always_blank_has_no_absurd_skill():
    digits = load_digits().data
    skills = gplvm.assess(gplvm.PPCA(10).fit(digits[:900]), digits[900:]).columns.skill
    assert skills.min() > -1
    assert skills.count() > 45


def test_a_term_of_a_sum_is_named_only_in_a_row_that_breaks_it():
    table = pd.DataFrame(np.exp(TRUE[:, :5]).round(2), columns=["net", "tax", "c", "d", "e"])
    table["gross"] = (table.net + table.tax).round(2)
    model = gplvm.TableGPLVM(random_state=0).fit(table)
    assert set(gplvm.assess(model, table).rows.worst_column) == {"c", "d", "e"}
    broken = table[:30].assign(gross=table.gross[:30] + 2 * table.gross.std())
    assert (gplvm.assess(model, broken).rows.worst_column == "gross").mean() >= 0.9
