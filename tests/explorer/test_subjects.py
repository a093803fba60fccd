"""The page of a model with observed inputs and groups."""

import numpy as np
import pandas as pd
import pytest

import gplvm
from tests.support.dose_response import trial

DATA = trial(np.resize([1, 4, 7], 24), seed=0)
TABLE = DATA.responses.assign(
    dose=10 ** (DATA.dose / 5),
    site=np.where(DATA.subject % 2, "<b>north", "south"),
    patient="secret-" + DATA.subject.astype(str),
)
TABLE["bowl"] += DATA.subject % 2
COLUMNS = list(DATA.responses)


@pytest.fixture(scope="module")
def model():
    estimator = gplvm.BayesianGPLVM(2, n_inducing=20, n_starts=1, max_iter=60, random_state=0)
    return estimator.fit(TABLE[COLUMNS], inputs=TABLE[["dose", "site"]], groups=TABLE.patient)


def test_the_controls_decode_at_their_inputs_and_follow_a_row(model, visit):
    page = visit(gplvm.explore(model, TABLE))
    page.visit(5)
    assert page.frame.locator("#inputs select").input_value() == TABLE.site[5]
    page.frame.select_option("#inputs select", label="<b>north")
    page.frame.press("#inputs input", "End")
    point, mean, std = page.decoded()
    inputs = {"dose": TABLE.dose.max(), "site": "<b>north"}
    np.testing.assert_array_equal(point, model.embedding_[5])
    np.testing.assert_allclose([[mean], [std]], model.inverse_transform([point], True, inputs=inputs), atol=1e-6)


def test_a_subjects_band_is_the_forecast_from_its_rows(model, visit):
    page = visit(gplvm.explore(model, TABLE, ids="patient"))
    own = TABLE[TABLE.patient == "secret-1"].sort_values("dose")
    page.visit(own.index[0])
    assert page.texts("#course-title") == ["patient secret-1: 4 rows"]
    page.frame.click("#later")
    assert page.read("probe.row") == own.index[1]

    further = own[-1:].assign(dose=TABLE.dose.max(), **dict.fromkeys(COLUMNS, np.nan))
    rows = pd.concat([own, further])
    mean, std = model.impute(rows[COLUMNS], True, inputs=rows[["dose", "site"]], groups=rows.patient)
    band = page.read("explorer.course.band(1)")
    assert band["median"][-1] == pytest.approx(mean.slope.iloc[-1], abs=1e-4)
    assert band["high"][-1] - band["median"][-1] == pytest.approx(1.645 * std.slope.iloc[-1], rel=1e-3)
    assert not page.clipped()


def test_a_page_names_no_subject_unasked_and_needs_no_data(model, visit, tmp_path):
    gplvm.explore(model, TABLE).save(tmp_path / "page.html")
    assert "secret" not in (tmp_path / "page.html").read_text("utf-8")
    for data in (None, TABLE[COLUMNS]):
        page = visit(gplvm.explore(model, data))
        assert page.frame.locator("#inputs").is_visible()
        assert not page.frame.locator("#course-card").is_visible()
