"""The pages of cells, motion and tasks, in a real browser."""

import re
import shutil
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gplvm
from gplvm import LVMOGP, mocap, transfer
from gplvm.mocap.posing.features import as_motion, decode
from gplvm.singlecell import get, pl
from gplvm.transfer.plot import page_curves, page_nystrom
from tests.explorer.test_table_page import assert_decodes
from tests.support.common import rmse
from tests.support.experiments import dna, family, response, screen
from tests.support.walker import under_a_fixed_root, walk

pytestmark = pytest.mark.xdist_group("pages")


def curve(decoded):
    """The mean and standard deviation along the input, without the last values, which are the readout's."""
    return [part[:-1] for part in decoded[1:]]


def test_cells_show_their_genes_along_pseudotime(visit, timed):
    page = visit(pl.explore(timed, ids="cell"))
    assert_decodes(page, get.model(timed))
    assert page.frame.locator("#key button").all_inner_texts() == ["0", "12", "24", "36"]
    assert page.read("map.frame.axes[0].ticks.map((tick) => tick.text)") == ["0", "12", "24", "36"]
    _, mean, std = page.find("c17")
    assert float(page.frame.inner_text("#sliders output")) == pytest.approx(timed.obs.gplvm_pseudotime["c17"], abs=0.1)

    hidden = timed.var_names.difference(page.texts(".profile th"))[0]
    page.enter(page.frame.locator("#column"), hidden.upper())
    name, _, text, *_ = page.table(".profile")[0]
    gene = timed.var_names.get_loc(hidden)
    assert name == hidden
    assert_allclose(np.array(text.split("±"), float), [mean[gene], std[gene]], atol=0.01)


def test_a_gene_is_drawn_along_pseudotime(visit, timed):
    page = visit(pl.explore(timed))
    model = get.model(timed)
    page.find("g5")
    times, course, expression, titles = page.read(
        "[view.times, view.course, view.expression, view.chart.axes.map((a) => a.title)]"
    )
    assert titles == [pl.pseudotime(timed).get_ylabel(), "g5"] == ["pseudotime (hours)", "g5"]
    assert_allclose(expression, timed.X[:, 5])
    assert_allclose(np.transpose(course), np.array(model.inverse_transform(np.c_[times], True))[..., 5], rtol=1e-4)
    assert (min(times), max(times)) == (model.embedding_.min(), pytest.approx(model.embedding_.max()))


def test_a_subset_of_cells_coloured_by_a_gene(visit, timed):
    late = timed[timed.obs.hours > 20]
    page = visit(pl.explore(late, "g3"))
    groups = page.groups()
    assert sum(map(len, groups)) == len(late)
    assert (np.diff([late.X[rows, 3].mean() for rows in groups]) > 0).all()


@pytest.fixture(scope="module", params=[lambda clip: clip, under_a_fixed_root], ids=["free", "fixed root"])
def style(request):
    clips = [request.param(walk(seed, 1.5)) for seed in (0, 1)]
    return mocap.StyleModel(3, n_inducing=15, n_starts=1, max_iter=15).fit(clips)


def joints_at(style, points):
    pose = decode(np, style.body_, style.styles_[0].features(np.array(points)))
    body = style.body_
    return as_motion(style.skeleton_, body, pose.rotations, pose.height[:, None] * body.axes[2], 30).positions()


def test_the_stick_figure_has_the_models_pose(visit, style, tmp_path):
    paths = [tmp_path / "private" / "one.bvh", "private/takes/two.amc"]
    page = visit(mocap.plot.explore(style, clips=paths))
    body = style.body_
    assert "private" not in page.page.content()
    assert_decodes(page, style.models_[0])
    joints = joints_at(style, [page.decoded()[0]])[0]
    assert_allclose(page.read("view.figure.joints.places"), joints[-len(body.bones) :], atol=1e-6)

    def drawn():
        return [line.get_attribute("x2") for line in page.frame.locator(".figure line").all()]

    before = drawn()
    page.frame.get_by_role("slider", name="Turn").press("PageUp")
    assert len(before) == len(body.bones) - 1
    assert drawn() != before
    assert page.frame.locator("#key button").all_inner_texts() == ["one", "two"]
    with pytest.raises(ValueError, match="one for each of the 2 training clips"):
        mocap.plot.explore(style, clips=["one"])


def test_clips_play_and_poses_and_paths_are_saved_as_bvh(visit, style, tmp_path):
    def saved(button):
        return mocap.read(shutil.copy(page.downloaded(f"text={button}"), tmp_path / "saved.bvh"))

    page = visit(mocap.plot.explore(style, clips=["one", "two"]))
    embedding = style.models_[0].embedding_
    second = len(embedding) // 2
    page.frame.select_option("#clip", "two")
    assert page.texts("#where")[0].startswith("At two, frame 1 ")
    assert_allclose(saved("Save pose").positions(), joints_at(style, embedding[[second]]), atol=1e-4)
    page.frame.click("text=Play")
    page.frame.wait_for_function(f"() => explorer.probe.row > {second + 2}")
    page.frame.click("text=Pause")
    clip = saved("Save motion")
    assert clip.fps == pytest.approx(style.fps_)
    assert_allclose(clip.positions(), joints_at(style, embedding[second:]), atol=1e-4)

    page.frame.click("text=Draw a path")
    ends = [page.within(0.2, 0.3), page.within(0.8, 0.7)]
    page.drag(*ends, steps=5)
    points = np.array(page.read("view.player.take.points"))
    assert_allclose(np.array(page.read("map.path"))[[0, -1]], ends, atol=0.02 * np.ptp(ends))
    assert_allclose(points[0], page.read("map.plane.latentPoint(map.path[0])"))
    page.drag(page.read("map.placeOf(3)"))
    assert page.read("probe.row") is not None
    assert_allclose(saved("Save motion").positions(), joints_at(style, points), atol=1e-4)


def assert_ranks_tasks_as_the_model_does(page, model):
    for row, task in enumerate(model.tasks_):
        page.visit(row)
        others = pd.Series(model.task_correlation_[row], model.tasks_).drop(task).nlargest(5)
        lines = page.table("#similar")
        assert_allclose(others[[line[0] for line in lines]], others, atol=1e-6)
        assert_allclose([float(line[2]) for line in lines], others, atol=0.0051)


def assert_no_jump_beside_a_task(page, model):
    for row in range(len(model.tasks_)):
        at = np.array(page.visit(row)[1:])
        page.read("probe.moveTo(probe.point.map((h) => h + 0.001))")
        assert np.abs(page.decoded()[1:] - at).max() < 0.01 * np.ptp(page.read("view.chart.axes[1].range"))


def assert_reads_off_predictions(page, model, settings):
    """Go to each row's task, and type its inputs with the six digits that a box shows."""
    assert len(settings)
    for (_, setting), mean, std in zip(settings.iterrows(), *model.predict(settings, return_std=True), strict=True):
        page.visit(list(model.tasks_).index(setting.task))
        for name, value in setting.drop("task").items():
            box = page.frame.get_by_label(f"{name}, exactly")
            box.fill(f"{value:.6g}")
            box.press("Enter")
        shown = re.fullmatch(r"\w+: (\S+) \(90% range (\S+) to (\S+)\)", page.texts("#readout")[0]).groups()
        assert_allclose(np.array(shown, float), mean + 1.645 * std * np.array([0, -1, 1]), atol=0.1 * std)


def test_similar_tasks_are_ranked_and_curves_are_continuous_and_can_be_read_off(visit, related):
    page = visit(transfer.plot.explore(related, output="yield"))
    assert_ranks_tasks_as_the_model_does(page, related)
    assert_no_jump_beside_a_task(page, related)
    assert_reads_off_predictions(page, related, pd.DataFrame({"x": [0.37], "task": "t3"}))
    assert page.texts("#readout")[0].startswith("yield: ")


@pytest.mark.slow
def test_the_page_of_the_dna_surfaces(visit, data_folder):
    X, y, _ = dna(data_folder)
    model = LVMOGP(task_column="task", random_state=0).fit(X, y)
    page = visit(transfer.plot.explore(model))
    assert_ranks_tasks_as_the_model_does(page, model)
    assert_no_jump_beside_a_task(page, model)
    assert_reads_off_predictions(page, model, X[(X.task == "FP001-RP001x-Probe") & np.isclose(X.GC, 0.797619)][:1])
    assert_reads_off_predictions(page, model, X[::60])


@pytest.mark.parametrize("exact_rows", [800, 0], ids=["regression", "nystrom"])
def test_the_readout_is_the_prediction_at_measured_settings_however_many(visit, related, monkeypatch, exact_rows):
    monkeypatch.setattr(page_curves, "_MAX_EXACT_ROWS", exact_rows)
    monkeypatch.setattr(page_nystrom, "_SUPPORT_RANGE", (3, 3))
    page = visit(transfer.plot.explore(related))
    X, _ = family()
    assert_reads_off_predictions(page, related, X[::20])
    page.enter(page.frame.get_by_label("x, exactly"), "0.37")
    assert ("about" in page.texts("#readout")[0]) == (exact_rows == 0)


def test_a_kernel_within_each_task_is_decoded_exactly(visit, related):
    posterior = related.map_.posterior
    kernel = replace(posterior.prior.kernel, task_specific=True)
    prior = posterior.prior._replace(
        kernel=kernel, parameters=posterior.prior.parameters._replace(specific_variance=0.1)
    )
    model = copy(related)
    model.map_ = related.map_._replace(posterior=posterior._replace(prior=prior))
    page = visit(transfer.plot.explore(model))
    expected = model.predict(pd.DataFrame({"x": page.read("view.x"), "task": "t2"}), return_std=True)
    assert_allclose(curve(page.find("t2")), expected, atol=1e-6)


def test_a_known_task_shows_its_prediction(visit, related):
    X, y = family(3, 4, seed=1)
    model = related.adapt(X[:4], y[:4], task="<b>new")
    page = visit(transfer.plot.explore(model))
    x = page.read("view.x")
    for task in ("t2", "<b>new"):
        expected = model.predict(pd.DataFrame({"x": x, "task": task}), return_std=True)
        assert_allclose(curve(page.find(task)), expected, atol=1e-4)
    assert page.texts("#where")[0].startswith("At <b>new · measurements: 4")
    with pytest.raises(TypeError, match="For styles, tasks and cells use"):
        gplvm.explore(model)


def test_a_task_unlike_the_rest_is_ranked_so_and_its_curve_is_close(visit, related):
    x = np.linspace(0, 1, 16)
    model = related.adapt(pd.DataFrame({"x": x}), np.sin(17 * x), "new")
    page = visit(transfer.plot.explore(model))
    expected = model.predict(pd.DataFrame({"x": page.read("view.x"), "task": "new"}), return_std=True)
    assert_allclose(curve(page.find("new")), expected, atol=0.02)
    assert {line[2].lstrip("-") for line in page.table("#similar")} == {"0.00"}


def test_categories_have_menus_and_can_be_drawn_along(visit):
    X = screen(30).assign(task=np.repeat(["p", "q"], 15)).replace({"ligand": {"B": "<b>"}})
    model = LVMOGP(task_column="task", n_starts=1, random_state=0).fit(X.drop(columns="y"), X.y)
    page = visit(transfer.plot.explore(model))
    page.frame.get_by_label("ligand", exact=True).last.select_option(label="<b>")
    expected = model.predict(pd.DataFrame({"ligand": "<b>", "pH": page.read("view.x"), "task": "q"}), return_std=True)
    assert_allclose(curve(page.find("q")), expected, atol=0.01)
    page.frame.select_option("#along", label="ligand")
    x, (_, pH) = page.read("[view.x, view.settings]")
    along = pd.DataFrame({"ligand": model.class_embedding_["ligand"].index[np.round(x).astype(int)], "pH": pH})
    assert_allclose(curve(page.decoded())[0], model.predict(along.assign(task="q")), atol=0.01)


def test_the_curve_between_two_tasks_beats_the_nearer_ones(visit, related):
    """A task whose hidden setting is midway between those of t2 and t3 was never measured."""
    page = visit(transfer.plot.explore(related))
    x = np.array(page.read("view.x"))
    truth = np.linspace(-1, 1, 8)[2:4].mean()
    page.drag(page.read("probe.at"), related.task_embedding_[2:4].mean(0))
    mean, std = curve(page.decoded())
    neighbours = [rmse(curve(page.find(task))[0], response(x, truth)) for task in ("t2", "t3")]
    assert rmse(mean, response(x, truth)) < 0.5 * min(neighbours)
    assert (np.abs(mean - response(x, truth)) < 2 * std).all()
    assert page.probe(0.999, 0.5)[2].mean() > std.mean()


@pytest.mark.slow
def test_tasks_in_their_own_units_along_several_inputs(visit):
    X = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["pH", "heat"])
    Y = pd.DataFrame({f"y{k}": 100.0**k * np.sin(5 * X.pH + k + X.heat) for k in range(3)})
    model = LVMOGP(1, n_starts=1, max_iter=30, random_state=0).fit(X, Y)
    page = visit(transfer.plot.explore(model))
    page.find("y2")
    page.frame.select_option("#along", label="heat")
    page.enter(page.frame.get_by_label("pH, exactly"), "0.3")
    x, (low, high) = page.read("[view.x, view.chart.axes[1].range]")
    y, _ = curve(page.decoded())
    assert_allclose(y, model.predict(pd.DataFrame({"pH": 0.3, "heat": x}))[:, 2], atol=1e-3 * (high - low))
    assert low < y.min() < y.max() < high
    for task in Y:  # beside a task, a curve is in its units
        known = page.find(task)[1]
        page.read("probe.moveTo(probe.point)")
        assert 0.3 < np.ptp(page.decoded()[1]) / np.ptp(known) < 3
