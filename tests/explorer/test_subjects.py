"""The page of a model with observed inputs and groups."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gplvm
from gplvm.explorer.picture import _distortion
from gplvm.projection.distortion import distortion
from tests.residuals.subjects.test_model import clinic, with_gaps
from tests.support.dose_response import trial

pytestmark = pytest.mark.xdist_group("pages")
DATA = trial(np.resize([1, 4, 7], 24), seed=0)
IS_NORTH = (DATA.subject + (DATA.dose > 5)) % 2  # each subject has low doses at one site, and high ones at the other
TABLE = DATA.responses.assign(
    dose=10 ** (DATA.dose / 5),
    site=np.where(IS_NORTH, "<b>north", "south"),
    patient="secret-" + DATA.subject.astype(str),
)
TABLE["bowl"] += IS_NORTH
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
    assert_allclose([[mean], [std]], model.inverse_transform([point], True, inputs=inputs), atol=1e-6)


def test_a_subjects_band_is_the_forecast_from_its_rows(model, visit):
    page = visit(gplvm.explore(model, TABLE, ids="patient"))
    own = TABLE[TABLE.patient == "secret-10"].sort_values("dose")
    page.visit(own.index[0])
    assert page.texts("#course-title") == ["patient secret-10: 4 rows"]
    page.frame.click("#later")
    assert page.read("probe.row") == own.index[1]

    assert own.site.nunique() == 2
    further = own.iloc[[0, -1]].assign(dose=[TABLE.dose.min(), TABLE.dose.max()], **dict.fromkeys(COLUMNS, np.nan))
    rows = pd.concat([own, further])
    mean, std = model.impute(rows[COLUMNS], True, inputs=rows[["dose", "site"]], groups=rows.patient)
    ends = pd.DataFrame(page.read(f"explorer.course.band({COLUMNS.index('bowl')})")).iloc[[0, -1]]
    assert_allclose(ends["median"], mean.bowl.iloc[-2:], atol=1e-4)
    assert_allclose(ends["high"] - ends["median"], 1.645 * std.bowl.iloc[-2:], rtol=1e-3)
    assert not page.clipped()


def test_finding_a_subject_shows_its_course_and_fades_the_others_however_many_rows_they_have(model, visit):
    page = visit(gplvm.explore(model, TABLE, ids="patient"))
    page.frame.uncheck("#bars")
    page.find("secret-22")
    assert page.texts("#course-title") == ["patient secret-22: 4 rows"]
    is_other = TABLE.patient != "secret-22"
    opacities = page.colours_at(*model.embedding_[is_other][:, page.read("map.plane.dims")])[:, 3]
    assert np.median(opacities) < 128


def test_a_subjects_own_rows_are_not_its_neighbours():
    """Of 60 subjects along a line, with 12 rows each, the first is drawn at the wrong end."""
    subjects = np.arange(60).repeat(12)
    points = np.column_stack([subjects, np.zeros(len(subjects))])
    positions = points.copy()
    positions[subjects == 0, 0] = 60
    picture = SimpleNamespace(positions=positions, distortion=lambda rows: distortion(points[rows], positions[rows]))
    found = _distortion(picture, np.arange(len(subjects)), subjects)
    assert (found["torn"][subjects == 0] == 1).all()
    assert (found["crowded"][subjects == 0] == 1).all()
    assert (subjects[found["tears"]] == 0).any(1).all()


def test_a_page_names_no_subject_unasked_and_needs_no_data(model, visit, tmp_path):
    gplvm.explore(model, TABLE).save(tmp_path / "page.html")
    assert "secret" not in (tmp_path / "page.html").read_text("utf-8")
    for data in (None, TABLE[COLUMNS]):
        page = visit(gplvm.explore(model, data))
        assert page.frame.locator("#inputs").is_visible()
        assert not page.frame.locator("#course-card").is_visible()


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture")
def test_the_command_gives_a_mixed_table_a_chart_for_each_quantity_with_the_models_band(run, visit):
    table, _ = clinic(30, 0)
    rng = np.random.default_rng(1)
    for number in range(10):
        table[f"assay{number}"] = table.marker + rng.normal(size=len(table))
    table = with_gaps(table)
    table.to_csv("visits.csv", index=False)
    assert not run("fit visits.csv -o out --model table --group patient --time date --id patient")[0]
    page = visit(Path("out/report.html"), width=375)
    patient = table.patient.mode()[0]
    own = table[table.patient == patient].sort_values("date")
    page.find(patient)
    assert page.texts("#course-title") == [f"patient {patient}: {len(own)} rows"]
    assert page.read("explorer.course.rows") == own.index.tolist()
    assert page.texts("#inputs span") == ["days since the first visit"]
    assert page.frame.locator("#courses canvas:visible").count() == 12
    page.frame.click("text=Show all 13 charts")
    assert page.frame.locator("#courses canvas:visible").count() == 13
    assert not page.clipped()

    band = pd.DataFrame(page.read("explorer.course.band(0)"))
    further = pd.DataFrame({"patient": patient, "date": pd.to_datetime(band.x.round(), unit="s")})
    rows = pd.concat([further, own], ignore_index=True)[table.columns]
    expected = gplvm.load("out/model.gplvm").conditional(rows, "marker", quantiles=(0.05, 0.5, 0.95))
    assert further.date.max() > own.date.max()
    assert_allclose(band[["low", "median", "high"]], expected[: len(band)], atol=1e-3)
