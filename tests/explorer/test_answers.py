"""What the page tells a reader about the map, a row and a selection, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Polygon
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import gplvm
from gplvm.explorer import predictions, training_rows

pytestmark = pytest.mark.xdist_group("pages")
NAMES = ["tall", "short", "wide", "broad", "faint", "x16"]


@pytest.fixture(scope="module")
def table():
    """One factor moves the first two columns in opposite ways, and another the next two. Row 41 has a wrong value."""
    rng = np.random.default_rng(0)
    height, width = rng.normal(size=(2, 200))
    noise = 0.2 * rng.normal(size=(200, 6))
    values = np.column_stack([3 * height, -3 * height, 2 * width, 2 * width, 0 * width, 0.5 * height]) + noise
    values[40, 4] += 2
    stage = np.resize(["16", "161", "2", "day 16"], 200)
    return pd.DataFrame(values, columns=NAMES).assign(stage=stage, dose=0.16 + rng.random(200))


@pytest.fixture(scope="module")
def model(table):
    return gplvm.PPCA(2).fit(table[NAMES])


@pytest.fixture
def page(visit, model, table):
    return visit(gplvm.explore(model, table, labels="stage", ids="dose"))


def number(text):
    return float(text.replace("−", "-"))  # noqa: RUF001 - the page's minus sign


def lasso(page, model, corners, key=None):
    """Gives the rows that it encloses."""
    if key:
        page.page.keyboard.down(key)
    places = page.lasso(*corners)
    if key:
        page.page.keyboard.up(key)
    return set(np.flatnonzero(Polygon(places).contains_points(model.embedding_)))


def test_the_cards_say_what_assess_found(page, model, table):
    found = gplvm.assess(model, table)
    first, second = page.table("#dimensions")
    assert [first[3], second[3]] == ["", f"{found.dimensions.explained.h2:.1%}"]
    assert first[2] == f"{found.dimensions.share.h1:.0%}"
    assert f"they reproduce {second[3]} " in page.texts("#needed")[0]
    rising, falling = first[4].split(";") if model.components_[0, 0] > 0 else first[4].split(";")[::-1]
    assert ("tall" in rising, "short" in falling, "wide" in first[4], "wide" in second[4]) == (True, True, False, True)
    skills = {line[0]: float(line[2]) for line in page.table("#skill")}
    assert skills == pytest.approx(found.columns.skill.to_dict(), abs=0.005)
    assert list(skills)[-1] == "faint"
    listed = page.table("#unusual")
    assert [line[0] for line in listed] == [
        f"row {row + 1}" for row in found.rows.query("foreign").sort_values("score").index
    ]
    assert listed[0][2].startswith(f"faint = {table.faint[40]:.6g}, where the rest predict ")
    assert page.texts("#verdict") == ["The fit passes its checks"]


def test_a_fit_of_noise_is_not_called_sound(visit):
    noise = np.random.default_rng(0).normal(size=(200, 30))
    with pytest.warns(UserWarning, match="noise"):
        model = gplvm.PPCA(1).fit(noise)
    page = visit(gplvm.explore(model, noise))
    assert "a look" in page.texts("#verdict")[0]
    assert any("says little about 30 of the 30 columns" in text for text in page.texts("#findings .doubtful"))


@pytest.mark.parametrize("has_room", [True, False])
def test_an_unusual_row_shows_what_its_other_cells_predict(visit, model, table, monkeypatch, has_room):
    """The oracle conditions the normal distribution that the table was drawn from."""
    if not has_room:
        monkeypatch.setattr(training_rows, "MOST_MEASUREMENTS", 100)
        monkeypatch.setattr(predictions, "_MOST_CELLS", 100)
    page = visit(gplvm.explore(model, table))
    page.frame.click("#unusual >> text=row 41")
    lines = page.table(".profile")
    measured = table[NAMES].iloc[40].to_numpy()
    loadings = np.array([[3, -3, 0, 0, 0, 0.5], [0, 0, 2, 2, 0, 0]])
    precision = np.linalg.inv(loadings.T @ loadings + 0.2**2 * np.eye(6))
    expected = measured - precision @ measured / np.diag(precision)
    mean, std = np.array([line[2].split("±") for line in lines], float).T
    assert page.texts(".profile thead th")[2] == "From the rest"
    assert (np.abs(mean - expected) < std).all()
    assert_allclose([float(line[3]) for line in lines], measured, rtol=1e-5)
    assert_allclose([number(line[4]) for line in lines], (measured - mean) / std, rtol=0.05, atol=0.1)
    assert page.texts(".profile .grave th") == page.texts(".profile .worst th") == ["faint"]

    found = gplvm.assess(model, table).rows.iloc[40]
    assert mean[4] == pytest.approx(found.expected, abs=0.01)
    flag = f"Most surprising: faint = {found.measured:.6g}, where the rest predict {found.expected:.3f}."
    assert page.texts("#flag")[0].endswith(flag)


def test_a_missing_cell_shows_what_impute_gives(visit, table):
    gaps = table[NAMES].copy()
    gaps.loc[::7, ["tall", "short"]] = np.nan
    model = gplvm.PPCA(2).fit(gaps)
    page = visit(gplvm.explore(model, gaps))
    filled, std = model.impute(gaps, return_std=True)
    assert_allclose(np.array(page.visit(14)[1:])[:, :2], [filled.iloc[14, :2], std.iloc[14, :2]], rtol=1e-5)


def test_an_image_shows_its_residuals_at_a_row_and_its_uncertainty_elsewhere(visit):
    images, digits = (part[:300] for part in load_digits(return_X_y=True))
    model = gplvm.PPCA().fit(images)
    page = visit(gplvm.explore(model, images, labels=digits, image_shape=(8, 8)))
    page.find("image 12")
    residuals = images[11] - model.inverse_transform(model.embedding_[[11]])[0]
    assert_allclose(
        [float(text) for text in page.texts("#view .scale span")], abs(residuals).max() * np.array([-1, 1]), rtol=0.05
    )
    red, _, blue, _ = page.picture(2).reshape(64, 4).T
    assert np.corrcoef(red - blue, residuals)[0, 1] > 0.99
    std = page.probe(0.03, 0.97)[2]
    assert page.texts("#view figcaption")[-1].endswith(f"Standard deviation, up to {std.max():.2f}")
    assert page.texts("#view .scale span")[0] == "0"

    page.find("7")
    assert set(page.exported().label) == {7}
    assert page.selected() == np.flatnonzero(digits == 7).tolist()


def test_a_label_a_row_number_and_a_column_are_told_apart(page, table):
    page.frame.fill("#search", "16")
    assert [text.split(" · ")[0] for text in page.texts("#matches button")] == [
        "Select stage: 16 (50 rows)",
        "Go to row 16",
        "Select stage: day 16 (50 rows)",
        "Select all 100 rows with “16” in stage",
        "Colour by x16",
    ]
    page.frame.press("#search", "Enter")
    assert page.selected() == np.flatnonzero(table.stage == "16").tolist()


def test_selections_combine_and_are_saved_with_their_measurements(page, model, table):
    left = lasso(page, model, [(0.02, 0.02), (0.4, 0.02), (0.4, 0.98), (0.02, 0.98)])
    top = lasso(page, model, [(0.02, 0.6), (0.98, 0.6), (0.98, 0.98), (0.02, 0.98)], "Shift")
    assert set(page.selected()) == left | top
    page.frame.click("#key >> text=161", modifiers=["Shift"])
    chosen = left | top | set(np.flatnonzero(table.stage == "161"))
    assert set(page.selected()) == chosen
    page.frame.fill("#name", "=first")
    page.frame.click("#keep")
    page.frame.select_option("#combine", "remove")
    page.frame.click("#key >> text=day 16")
    rows = page.exported()
    expected = table.iloc[sorted(chosen)].query("stage != 'day 16'")
    assert (rows.row_number - 1).tolist() == expected.index.tolist()
    np.testing.assert_array_equal(rows[[*NAMES, "dose"]], expected[[*NAMES, "dose"]])
    figures = ["p_value", "measured", "expected"]
    assert_allclose(rows[figures], gplvm.assess(model, table).rows.loc[expected.index, figures], rtol=1e-6)
    assert rows["'=first"].all()


def test_the_page_says_what_sets_a_selection_apart(page, model, table):
    top = sorted(lasso(page, model, [(0.02, 0.65), (0.98, 0.65), (0.98, 0.98), (0.02, 0.98)]))
    lines = page.table("#differences")
    assert {line[0] for line in lines[:2]} == {"wide", "broad"}
    means = table[lines[0][0]].iloc[top].mean(), table[lines[0][0]].drop(top).mean()
    assert_allclose([float(text) for text in lines[0][2:]], means, atol=0.06)
    assert page.texts("#headline")[0].startswith(f"Above all: higher {lines[0][0]}")

    page.frame.click("#keep")
    bottom = sorted(lasso(page, model, [(0.02, 0.02), (0.98, 0.02), (0.98, 0.35), (0.02, 0.35)]))
    page.frame.select_option("#against", "selection 1")
    name, _, *shown = page.table("#differences")[0]
    assert_allclose(np.array(shown, float), [table[name].iloc[rows].mean() for rows in (bottom, top)], atol=0.06)


def test_the_menus_agree_with_the_map_after_going_back(page, tmp_path):
    page.frame.select_option("#colour", label="dose")
    page.frame.select_option("#across", label="h2")
    (tmp_path / "other.html").write_text("<link rel=icon href=data:,>")
    page.leave_for(tmp_path / "other.html")
    page.page.evaluate("setTimeout(() => history.back())")
    page.wait()
    colour, *axes = page.read(
        "['colour', 'across', 'up'].map((id) => document.getElementById(id).selectedOptions[0].text)"
    )
    assert axes == page.read("map.frame.axes.map((axis) => axis.title)")
    assert len(page.texts("#key button")) == {"stage": 4, "dose": 0}[colour]


def test_after_a_pan_the_keys_zoom_on_what_is_in_view_and_a_click_picks_a_row(page, model):
    page.frame.click("text=Pan")
    leftmost = model.embedding_[:, 0].argmin()
    page.drag(model.embedding_[leftmost])
    assert page.read("probe.row") == leftmost
    page.drag(page.within(0.8, 0.1), page.within(0.4, 0.1))
    centre = page.within(0.5, 0.5)
    before = np.diff(page.read("map.ranges"))
    page.page.keyboard.press("+")
    assert_allclose(page.within(0.5, 0.5), centre)
    assert_allclose(np.diff(page.read("map.ranges")), before / 1.6)
