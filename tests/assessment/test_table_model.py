"""A TableGPLVM in `assess`, in the plots and on the page."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gplvm
from gplvm.datasets import harvest
from gplvm.models.base import read_rows
from tests.support.common import assert_uniform

pytestmark = pytest.mark.xdist_group("pages")
NEW = harvest(400, random_state=1)


@pytest.fixture(scope="module")
def table():
    """With names, which are set aside, a limit in row 4, and a slipped decimal point in row 8."""
    rows = harvest(400).astype({"acidity": object}).assign(tag=[f"apple {n}" for n in range(400)])
    rows.loc[3, "acidity"] = "<2"
    rows.loc[7, "weight_g"] = 15_000
    return rows


@pytest.fixture(scope="module")
def model(table):
    with pytest.warns(UserWarning, match="far out of line|Set aside"):
        return gplvm.TableGPLVM(random_state=0).fit(table)


def test_training_rows_are_judged_as_new_ones_are(model, table, tmp_path):
    gplvm.save(model, tmp_path / "model.gplvm")
    loaded = gplvm.load(tmp_path / "model.gplvm")
    training = gplvm.assess(loaded, table)
    new = gplvm.assess(loaded, NEW.assign(tag=""))
    for found in (training, new):
        assert_uniform(found.rows.p_value, len(table))
        assert 0.86 < found.columns.coverage.mean() < 0.95
    assert training.columns.index.tolist() == list(model.kinds_)
    assert training.columns.skill.mean() == pytest.approx(new.columns.skill.mean(), abs=0.05)
    assert_allclose(training.dimensions, new.dimensions, atol=0.1)
    assert training.rows.score.idxmin() == 7
    assert training.rows.foreign[7]
    assert training.rows.worst_column[7] == "weight_g"


def test_skill_is_that_of_filling_hidden_cells(model):
    rows = harvest(600, missing=0, random_state=2).assign(tag="")
    shown = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1)
    skill = gplvm.assess(model, rows).columns.skill
    sugar = model.impute(shown.assign(sugar=np.nan)).sugar
    assert skill["sugar"] == pytest.approx(1 - ((sugar - rows.sugar) ** 2).mean() / rows.sugar.var(), abs=0.04)
    probabilities = model.conditional(shown, "orchard")
    truth = pd.get_dummies(rows.orchard)[probabilities.columns].astype(float)
    assert skill["orchard"] == pytest.approx(
        1 - ((probabilities - truth) ** 2).mean().sum() / truth.var().sum(), abs=0.15
    )


def test_a_wrong_class_is_named_and_a_far_row_is_foreign(model):
    rows = harvest(60, missing=0, random_state=3).query("variety == 'Bramley'")[:3].assign(tag="")
    rows.iloc[1, 0] = "Cox"
    numbers = ["diameter_mm", "weight_g", "sugar", "acidity", "price"]
    rows.loc[rows.index[2], numbers] += 100 * NEW[numbers].std()
    scores = gplvm.assess(model, rows).rows
    std = model.transform(rows, return_std=True)[1]
    assert scores.p_value.iloc[0] > 0.05 > scores.p_value.iloc[1]
    assert (scores.worst_column.iloc[1], scores.foreign.iloc[2]) == ("variety", True)
    assert (std[2] >= std[0]).all()
    with pytest.raises(ValueError, match="takes no covariates"):
        gplvm.assess(model, rows, covariates=[1, 2, 3])


def test_the_overview_shows_it(model, table):
    found = gplvm.assess(model, table)
    panels = {ax.get_label(): ax for ax in gplvm.plot.overview(model, table.variety, assessment=found).axes}
    assert {text.get_text() for text in panels["skill"].get_yticklabels()} == set(model.kinds_)
    assert len(panels["map"].collections[-1].get_offsets()) == len(table)


def test_the_page_shows_classes_and_grades_as_what_they_are(visit, model, table):
    page = visit(gplvm.explore(model, table, ids="tag"))
    assert page.texts("#key button") == ["Bramley", "Cox", "Gala", "missing"]
    for place in [(0.3, 0.4), (0.7, 0.6)]:
        point, mean, _ = page.probe(*place)
        expected = model.inverse_transform([point]).iloc[0]
        shown = {line[0]: line[2] for line in page.table(".profile")}
        assert_allclose(mean[3:8], expected.iloc[3:8].astype(float), rtol=1e-8)
        assert shown["variety"].endswith(f"% {expected.variety}")
        assert table.grade.cat.categories[int(mean[8])] == expected.grade
        assert set(shown["grade"].split(" to ")) <= set(table.grade.cat.categories)

    page.find("apple 3")
    measured = {line[0]: line[3] for line in page.table(".profile")}
    assert measured["acidity"] == "<2"
    assert [measured[name] for name in ("variety", "grade")] == table.loc[3, ["variety", "grade"]].astype(
        object
    ).fillna("missing").tolist()
    page.frame.select_option("#colour", label="grade")
    assert page.texts("#key button") == ["juice", "second", "first", "missing"]

    page.find(table.variety[3])
    rows = page.exported()
    chosen = table[table.variety == table.variety[3]]
    assert page.texts("#headline")[0].startswith(f"Above all: variety is more often {table.variety[3]}")
    for name in ("tag", "orchard", "grade", "acidity"):
        assert rows[name].tolist() == chosen[name].astype(object).fillna("").map(str).tolist()


@pytest.fixture(scope="module")
def report(model, table):
    return gplvm.explore(model, table)


def test_a_rows_values_are_the_models_own_predictions_from_the_rest(visit, report, model, table):
    page = visit(report)
    rows = table.sugar.dropna().index[:10]
    shown = np.array([page.visit(row)[1][5] for row in rows])
    assert_allclose(shown, model.conditional(table.loc[rows], "sugar", quantiles=[0.5])[0.5])
    page.frame.click("#unusual >> text=row 8")
    assert page.texts(".profile .grave th") == ["weight_g"]

    page.lasso((0, 0), (1, 0), (1, 1), (0, 1))
    exported = page.exported().set_index("row_number")
    found = gplvm.assess(model, table).rows.iloc[exported.index - 1]
    assert exported.expected.str.removesuffix(".0").tolist() == found.expected.map(str).str.removesuffix(".0").tolist()

    filled, std = model.impute(table, return_std=True)
    row = table.sugar.isna().idxmax()
    assert_allclose(np.array(page.visit(row)[1:])[:, 5], [filled.sugar[row], std.sugar[row]], rtol=1e-5)


def test_a_class_has_the_probability_that_filling_gives_it_also_after_a_step_away_and_back(visit, report, model, table):
    page = visit(report)
    filled, error = model.impute(table, return_std=True)
    row = error.orchard.idxmax()
    page.find(f"row {row + 1}")
    at_row = page.table(".profile")
    assert {line[0]: line[2] for line in at_row}["orchard"] == f"{1 - error.orchard[row]:.0%} {filled.orchard[row]}"
    page.page.keyboard.press("ArrowRight")
    assert page.read("probe.row") is None
    page.page.keyboard.press("ArrowLeft")
    assert page.table(".profile") == at_row


def test_residuals_from_the_rest_are_standard_normal(model):
    rows = read_rows(model, NEW.assign(tag=""))
    predictions = model.map_.predict_cells(rows, np.arange(len(NEW)), model.embedding_)
    names = list(model.kinds_)
    for name in ("weight_g", "sugar", "price"):
        residuals = pd.Series(predictions.residuals[:, names.index(name)]).dropna()
        assert abs(residuals.mean()) < 0.2
        assert 0.8 < residuals.std() < 1.2


def test_a_page_without_the_data_colours_by_the_fitted_class(visit, model):
    page = visit(gplvm.explore(model))
    fitted = model.inverse_transform(model.embedding_).variety
    assert sorted(fitted[rows].unique().item() for rows in page.groups()) == ["Bramley", "Cox", "Gala"]
    with pytest.raises(ValueError, match="has no images"):
        gplvm.explore(model, image_shape=(1, 11))
