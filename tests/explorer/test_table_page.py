"""The page of a table, driven in a real browser as a reader would."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Polygon
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix

import gplvm
from gplvm.explorer import decoder, points
from tests.support.common import hide, sheet
from tests.support.pages import FIREFOX

pytestmark = pytest.mark.xdist_group("pages")
NAMES = list("abcdefgh")
NASTY = ["</script><b>", "=1+1", r"$\frac{$", '<img src=x onerror="alert(1)">', "<!--", "${title} &amp; é,\n"]
QUICK = {"n_starts": 1, "max_iter": 10, "random_state": 0}


@pytest.fixture(scope="module")
def table():
    values, latent = sheet()
    frame = pd.DataFrame(values, pd.Index([f"s{row:03}" for row in range(80)], name="sample"), NAMES)
    return frame.assign(side=np.where(latent[:, 0] > 0, "right", "left"), dose=latent[:, 1])


@pytest.fixture(scope="module")
def linear(table):
    return gplvm.PPCA(3).fit(table[NAMES])


@pytest.fixture
def page(visit, linear, table):
    """It shows the first two latent dimensions."""
    page = visit(gplvm.explore(linear, table, labels="side", ids=["sample", "dose"]))
    page.show_dimensions("h1", "h2")
    return page


def assert_decodes(page, model):
    """Among the rows, and in a corner where the model knows little."""
    for place in [(0.45, 0.55), (0.98, 0.03)]:
        point, *ours = page.probe(*place)
        assert page.read("probe.at[0]") == pytest.approx(
            page.within(*place)[0], abs=0.01 * np.ptp(page.read("map.ranges[0]"))
        )
        dims = page.read("map.plane.dims")
        assert_allclose(point[dims], page.read("probe.at")[: len(dims)])
        mean, std = model.inverse_transform([point], return_std=True)
        assert_allclose(ours[0], mean[0], rtol=1e-8, atol=1e-8)
        assert_allclose(ours[1], std[0], rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("fitted", ["pca", "exact", "bayesian"], indirect=True)
def test_dragging_and_the_background_show_what_inverse_transform_gives(visit, fitted):
    page = visit(gplvm.explore(fitted))
    background = page.read("map.background")
    grid = np.stack(np.meshgrid(background["x"], background["y"]), -1).reshape(-1, 2)
    expected = np.log((fitted.inverse_transform(grid, return_std=True)[1] ** 2).mean(1))
    assert np.ptp(np.ravel(background["z"]) - expected) < 1e-4
    assert_decodes(page, fitted)
    mean, std = fitted.inverse_transform([page.decoded()[0]], return_std=True)
    shown = np.array([line[2].split("±") for line in page.table(".profile")], float)
    assert (np.abs(shown.T - [mean[0], std[0]]) < 0.051 * std).all()


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (gplvm.GPLVM(3, kernel=["periodic", "matern32", "linear"], **QUICK), {}),
        (
            gplvm.GPLVM(1, kernel="matern52", standardize=True, **QUICK),
            {"prior_mean": np.arange(80) + 1e9, "prior_std": 9},
        ),
        (gplvm.BayesianGPLVM(2, kernel="matern32", n_inducing=8, noise="per_column", **QUICK), {}),
    ],
    ids=["product", "far from zero", "mixture"],
)
def test_other_kernels_with_gaps_and_a_constant_column(visit, model, arguments):
    values = hide(sheet()[0], 0.1 * (np.arange(8) < 2)) * np.arange(8)
    assert_decodes(visit(gplvm.explore(model.fit(values, **arguments), values)), model)


def test_counts_are_decoded_and_a_full_page_keeps_the_columns_that_vary_most(visit, monkeypatch):
    rates = np.exp((sheet()[0] - 5) * np.linspace(0, 2, 8) + 3)
    counts = csr_matrix(np.random.default_rng(0).poisson(rates))
    model = gplvm.BayesianGPLVM(2, n_inducing=10, likelihood="negative_binomial", **QUICK).fit(counts, size_factors=1)
    page = visit(gplvm.explore(model, counts.multiply(np.resize([1, 3], (80, 1))), size_factors=np.resize([1, 3], 80)))
    assert_decodes(page, model)
    page.frame.select_option("#colour", label="column 8")
    assert (np.diff([counts[rows, 7].mean() for rows in page.groups()]) > 0).all()

    monkeypatch.setattr(decoder, "_MOST_NUMBERS", 500)
    page = visit(gplvm.explore(model))
    point, mean, std = page.probe(0.4, 0.4)
    kept = ~np.isnan(std)
    assert (kept.sum(), kept[0]) == (4, False)
    assert_allclose(mean[kept], model.inverse_transform([point])[0, kept])
    assert len(page.table(".profile")) == 4
    assert "the 4 columns that vary most" in page.frame.inner_text("#summary")


def test_a_point_can_be_hovered_clicked_and_found(page, linear, table):
    page.page.mouse.move(*page.pixels(linear.embedding_[7, :2])[0])
    assert f"sample: s007\nside: {table.side.iloc[7]}" in page.frame.inner_text("#tip")
    page.drag(linear.embedding_[7, :2])
    assert_allclose(page.decoded()[0], linear.embedding_[7])
    assert_allclose(page.find("S031")[0], linear.embedding_[31])
    assert "row 32" in page.frame.inner_text("#where")
    assert_allclose(page.find("row 5")[0], linear.embedding_[4])
    page.frame.fill("#search", "nowhere")
    assert page.frame.inner_text("#matches") == "Nothing matches."


def test_colours_and_dimensions_can_be_chosen(page, linear, table):
    assert page.frame.locator("#key button").all_inner_texts() == ["left", "right"]
    assert sorted(table.side.iloc[rows].unique().item() for rows in page.groups()) == ["left", "right"]
    fitted = linear.inverse_transform(linear.embedding_)[:, 2]
    for name, values in [("dose", table.dose), ("c", table.c), ("c (fitted)", fitted)]:
        page.frame.select_option("#colour", label=name)
        shades = [np.asarray(values)[rows] for rows in page.groups()]
        assert len(shades) > 10
        assert all(darker.max() < lighter.min() for darker, lighter in pairwise(shades))

    for menu, name, dims in [("#up", "h3", [0, 2]), ("#across", "h3", [2, 0]), ("#up", "h3", [0, 2])]:
        page.frame.select_option(menu, label=name)
        painted = page.colours_at(*linear.embedding_[:, dims])
        assert (np.ptp(painted[:, :3], axis=1) > 40).mean() > 0.9  # which the grey background is not


def test_the_lasso_exports_the_rows_inside_it(page, linear, table):
    corners = page.lasso((0.2, 0.2), (0.8, 0.25), (0.5, 0.9), (0.2, 0.2))
    inside = Polygon(corners).contains_points(linear.embedding_[:, :2])
    rows = page.exported()
    assert page.frame.inner_text("#selected") == f"{inside.sum()} rows selected"
    assert rows["sample"].tolist() == table.index[inside].tolist()
    assert_allclose(
        rows.filter(regex=r"^h\d"), np.hstack([linear.embedding_, linear.embedding_std_])[inside], rtol=1e-6
    )
    page.frame.click("#clear")
    assert page.frame.locator("#selection").is_hidden()


def test_the_probe_keeps_its_place_through_zoom_and_pan(page):
    def offset():
        (expected,) = page.pixels(page.read("probe.at"))
        ring = page.frame.locator("#probe").bounding_box()
        return np.add([ring["x"], ring["y"]], 14) - expected

    home = np.array(page.read("map.ranges"))
    page.frame.click("#zoom-in")
    assert_allclose(np.diff(page.read("map.ranges")), np.diff(home) / 1.6)
    page.frame.click("text=Pan")
    before = page.within(0.5, 0.5)
    page.drag(before, page.within(0.6, 0.7))
    assert_allclose(page.within(0.6, 0.7), before, atol=0.02)
    assert_allclose(offset(), 0, atol=1)
    page.frame.click("#zoom-reset")
    assert_allclose(page.read("map.ranges"), home)
    assert_allclose(offset(), 0, atol=1)


def test_the_keyboard_does_everything(page, linear, table):
    def tab_to(selector):
        for _ in range(30):
            if page.read(f"document.activeElement.matches({selector!r})"):
                return
            keys.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    keys = page.page.keyboard
    start = page.decoded()[0]
    tab_to("#probe")
    keys.press("Shift+ArrowRight")
    keys.press("ArrowUp")
    point, mean, _ = page.decoded()
    assert (point[:2] > start[:2]).all()
    assert_allclose(mean, linear.inverse_transform([point])[0])
    keys.press("Enter")
    assert page.decoded()[0].tolist() in linear.embedding_.tolist()
    tab_to("#key button")
    keys.press("Enter")
    assert page.exported()["sample"].tolist() == table.index[table.side == "left"].tolist()
    before = page.decoded()[0]
    tab_to("#sliders label:last-child input")
    keys.press("ArrowRight")
    assert np.sign(page.decoded()[0] - before).tolist() == [0, 0, 1]
    page.frame.focus("#search")
    keys.type("s07")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    assert_allclose(page.decoded()[0], linear.embedding_[71])


def test_alternating_rows_tiny_units_and_awkward_labels(visit):
    values = 1e-4 * (10 * (np.arange(600) % 2)[:, None] + np.random.default_rng(0).normal(size=(600, 4)))
    clusters = pd.Categorical(np.resize([*map(str, range(23)), None], 600))
    frame = pd.DataFrame(values).assign(dose=np.resize(np.float32([0.1, 0.2]), 600), kind=clusters, tags=[[1]] * 600)
    page = visit(gplvm.explore(gplvm.PPCA(1).fit(values), frame, labels="dose"))
    assert re.search(r"reproduces 9[67]% of the variation", page.frame.inner_text("#needed"))
    assert page.read("[...document.querySelectorAll('td')].every((cell) => cell.scrollWidth <= cell.clientWidth)")
    assert page.frame.locator("#key button").all_inner_texts() == ["0.1", "0.2"]
    page.frame.select_option("#colour", label="kind")
    assert page.frame.locator("#key button").all_inner_texts()[20:] == ["other", "missing"]


def test_hidden_dimensions_follow_both_of_two_alternating_groups(visit):
    centres = np.resize([[10, 0, 0, 0], [0, 0, 0, 0], [10, 0, 0, 0], [0, 8, 0, 0]], (1200, 4))
    model = gplvm.PPCA(3).fit(centres + np.random.default_rng(0).normal(size=(1200, 4)) * [0.1, 0.1, 0.5, 0.1])
    page = visit(gplvm.explore(model))
    page.show_dimensions("h1", "h3")
    for group in (model.embedding_[start::4].mean(0) for start in (0, 1, 3)):
        page.drag(page.read("probe.at"), group[[0, 2]])
        assert page.decoded()[0][1] == pytest.approx(group[1], abs=0.2)


@pytest.mark.skipif(bool(FIREFOX), reason="Playwright's taps do not reach Firefox")
def test_a_narrow_touch_screen(visit, linear, table):
    page = visit(gplvm.explore(linear, table, title="x" * 90), width=340, height=700, has_touch=True)
    assert page.read("document.documentElement.scrollWidth") <= 340
    page.page.touchscreen.tap(*page.pixels(gplvm.project(linear).iloc[9, :2])[0])
    assert_allclose(page.decoded()[0], linear.embedding_[9])


def test_text_stays_text(visit, table):
    names = [f"{text}{number}" for number in range(3) for text in NASTY]
    frame = pd.DataFrame(np.tile(table[NAMES], 3)[:, :18], columns=names)
    model = gplvm.PPCA(1).fit(frame)
    frame[NASTY[1]] = np.resize(NASTY, 80)
    page = visit(gplvm.explore(model, frame, labels=NASTY[1], title=NASTY[0], warnings=NASTY))
    assert page.page.title() == page.frame.inner_text("h1") == NASTY[0]
    assert page.frame.locator("#warnings li").all_text_contents() == NASTY
    assert sorted(page.frame.locator("#key button").all_text_contents()) == sorted(NASTY)
    for name in names[:5]:
        page.frame.select_option("#up", label=name)
        assert page.read("map.frame.axes[1].title") == name
        page.enter(page.frame.locator("#column"), name)
        assert name in [line[0] for line in page.table(".profile")]
    page.frame.fill("#search", "<")
    assert page.frame.locator("b, img").count() == 0
    page.frame.click("#matches >> text=Select all")
    assert set(page.exported()["'=1+1"]) == {text for text in NASTY if "<" in text}
    for text, written in [("=1+1", "'=1+1"), ("é", NASTY[-1])]:
        page.frame.fill("#search", text)
        page.frame.click("#matches >> text=Select")
        assert set(page.exported()["'=1+1"]) == {written}


@pytest.mark.parametrize("shape", [(4, 6), (2, 4, 3)])
def test_images_are_painted(visit, shape):
    images = (100 * np.tile(sheet()[0] - 3.8, 3) + np.arange(24)).round()
    model = gplvm.PPCA().fit(images)
    page = visit(gplvm.explore(model, images, image_shape=shape))

    def assert_painted(canvas, values):
        pixels = page.picture(canvas)
        levels = (255 * (values - images.min()) / np.ptp(images)).clip(0, 255).reshape(*shape[:2], -1)
        assert np.abs(pixels[..., :3] - levels).max() < 0.51

    assert_decodes(page, model)
    assert_painted(0, model.inverse_transform([page.decoded()[0]]))
    page.find("12")
    assert_painted(1, images[11])


def test_of_very_many_rows_a_sample_is_drawn_and_can_be_lassoed(visit, monkeypatch):
    monkeypatch.setattr(points, "_MOST_ROWS", 4000)
    model = gplvm.PPCA().fit(sheet(5000)[0])
    page = visit(gplvm.explore(model))
    assert "a random 4,000 rows" in page.frame.inner_text("#summary")
    page.lasso((0.3, 0.3), (0.7, 0.3), (0.5, 0.7))
    rows = page.exported()
    assert 100 < len(rows) < 2000
    assert_allclose(rows[["h1", "h2"]], model.embedding_[rows.row_number - 1])


def test_it_works_inside_a_notebook(visit, linear, table, tmp_path):
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + gplvm.explore(linear, table)._repr_html_(), "utf-8")
    page = visit(tmp_path / "cell.html")
    assert page.frame != page.page.main_frame
    assert_decodes(page, linear)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": np.ones((3, 8))}, "data has shape (3, 8), and the model was fitted on (80, 8)"),
        ({"data": pd.DataFrame({"a": range(80)})}, "lacks the model's columns b, c"),
        ({"labels": [1, 2]}, "Give one for each of the 80 rows"),
        ({"labels": "kind"}, "labels names 'kind'"),
        ({"image_shape": (3, 3)}, "3x3 do not match the 8 columns"),
    ],
)
def test_wrong_arguments_are_named(linear, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gplvm.explore(linear, **arguments)
