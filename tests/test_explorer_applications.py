"""The pages of cells, motion and tasks, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from experiments import family, response
from numpy.testing import assert_allclose
from support import rmse
from test_explorer import assert_decodes
from test_motion import under_a_fixed_root
from walker import walk

import gplvm
from gplvm import LVMOGP, mocap, transfer
from gplvm.mocap.features import as_motion, decode
from gplvm.singlecell import get, pl

pytestmark = pytest.mark.xdist_group("pages")


def test_cells_show_their_genes_along_pseudotime(visit, timed):
    page = visit(pl.explore(timed))
    assert_decodes(page, get.model(timed))
    assert page.frame.locator("#key button").all_inner_texts() == ["0", "12", "24", "36"]
    assert page.frame.locator("#map .xtick text").all_text_contents() == ["0", "12", "24", "36"]
    _, mean, std = page.find("c17")
    assert float(page.frame.inner_text("#sliders output")) == pytest.approx(timed.obs.gplvm_pseudotime["c17"], abs=0.1)

    hidden = timed.var_names.difference(page.frame.locator(".profile th").all_inner_texts())[0]
    page.frame.fill("#column", hidden.upper())
    page.frame.press("#column", "Enter")
    name, _, text = page.frame.locator(".profile tr").first.locator("> *").all_inner_texts()
    gene = timed.var_names.get_loc(hidden)
    assert name == hidden
    assert_allclose(np.array(text.split("±"), float), [mean[gene], std[gene]], atol=0.01)


def test_a_subset_of_cells_coloured_by_a_gene(visit, timed):
    late = timed[timed.obs.hours > 20]
    page = visit(pl.explore(late, "g3"))
    groups = page.read("map.drawn.map((group) => group.rows)")
    assert sum(map(len, groups)) == len(late)
    assert (np.diff([late.X[rows, 3].mean() for rows in groups]) > 0).all()


@pytest.mark.parametrize("prepare", [lambda clip: clip, under_a_fixed_root], ids=["free", "fixed root"])
def test_the_stick_figure_has_the_models_pose(visit, prepare):
    style = mocap.StyleModel(3, n_inducing=15, n_starts=1, max_iter=15).fit(
        [prepare(walk(seed, 1.5)) for seed in (0, 1)]
    )
    page, own, body = visit(mocap.plot.explore(style, clips=["one", "two"])), style.styles_[0], style.body_
    assert_decodes(page, own.model)
    pose = decode(np, body, own.features([page.decoded()[0]]))
    joints = as_motion(style.skeleton_, body, pose.rotations, pose.height[:, None] * body.axes[2], 30).positions()[0]
    assert_allclose(page.read("view.joints"), joints[-len(body.bones) :], atol=1e-6)

    def drawn():
        return [line.get_attribute("x2") for line in page.frame.locator(".figure line").all()]

    before = drawn()
    page.frame.get_by_role("slider", name="Turn").press("PageUp")
    assert len(before) == len(body.bones) - 1
    assert drawn() != before
    assert page.frame.locator("#key button").all_inner_texts() == ["one", "two"]
    with pytest.raises(ValueError, match="one for each of the 2 training clips"):
        mocap.plot.explore(style, clips=["one"])


def test_a_known_task_shows_its_prediction(visit, related):
    X, y = family(3, 4, seed=1)
    model = related.adapt(X[:4], y[:4], task="<b>new")
    page = visit(transfer.plot.explore(model))
    x = page.read("[...view.inputs[0].x]")
    for task in ("t2", "<b>new"):
        assert_allclose(page.find(task)[1:], model.predict(pd.DataFrame({"x": x, "task": task}), return_std=True))
    assert_allclose(sorted(page.read("view.chart.plot.data.at(-1).y")), sorted(y[:4]))
    assert "<b>new" in page.frame.locator("#map .textpoint").all_text_contents()
    with pytest.raises(TypeError, match="For styles, tasks and cells use"):
        gplvm.explore(model)


def test_the_curve_between_two_tasks_beats_the_nearer_ones(visit, related):
    """A task whose hidden setting is midway between those of t2 and t3 was never measured."""
    page = visit(transfer.plot.explore(related))
    x, truth = np.array(page.read("[...view.inputs[0].x]")), np.linspace(-1, 1, 8)[2:4].mean()
    page.drag(page.read("probe.at"), related.task_embedding_[2:4].mean(0))
    _, mean, std = page.decoded()
    neighbours = [rmse(page.find(task)[1], response(x, truth)) for task in ("t2", "t3")]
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
    (across, up), path = page.read("[view.chart.ranges, view.chart.line.getAttribute('d')]")
    x, y = np.array([place.split(",") for place in path[1:].split("L")], float).T / 1000
    at = pd.DataFrame({"pH": X.pH.quantile(0.5, "lower"), "heat": across[0] + x * np.ptp(across)})
    assert_allclose(up[1] - y * np.ptp(up), model.predict(at)[:, 2], atol=1e-3 * np.ptp(up))
    assert 0 < y.min() < y.max() < 1
    for task in Y:  # beside a task, a curve is in its units
        known = page.find(task)[1]
        page.read("probe.moveTo(probe.point)")
        assert 0.3 < np.ptp(page.decoded()[1]) / np.ptp(known) < 3
