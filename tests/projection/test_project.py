"""`gplvm.project`, and the plots and files that open on its picture. PPCA stands in wherever any map would do."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsClassifier

import gplvm
from gplvm import PPCA, project
from gplvm.maps.disagreement import aligned_residuals
from gplvm.singlecell import get, pl, tl
from tests.support.common import FIXTURES, hide, sheet

POSITION = ["map_x", "map_y"]
STD = ["map_x_std", "map_y_std"]
PIXELS, DIGITS = load_digits(return_X_y=True)
TRAIN = PIXELS[:300]
NEW = PIXELS[300:400]


@pytest.fixture(scope="module")
def model():
    return PPCA(20).fit(TRAIN)


def accuracy(points, labels):
    return np.mean(KNeighborsClassifier().fit(points, labels).predict(None) == labels)


def test_it_keeps_neighbours_as_tsne_does_and_the_arrangement_better(model):
    ours = project(model)[POSITION].to_numpy()
    peer = TSNE(random_state=0, max_iter=500).fit_transform(TRAIN)
    assert accuracy(ours, DIGITS[:300]) > accuracy(peer, DIGITS[:300]) - 0.02
    assert trustworthiness(TRAIN, ours) > trustworthiness(TRAIN, peer) - 0.01
    assert spearmanr(pdist(TRAIN), pdist(ours)).statistic > spearmanr(pdist(TRAIN), pdist(peer)).statistic


def test_a_training_row_lands_where_it_was(model):
    assert_allclose(project(model, TRAIN)[POSITION], project(model)[POSITION], atol=1e-4)


def test_new_rows_are_placed_as_well_as_by_their_pixels_and_each_by_itself(model):
    placed = project(model, NEW)
    in_picture = KNeighborsClassifier().fit(project(model)[POSITION], DIGITS[:300])
    in_pixels = KNeighborsClassifier().fit(TRAIN, DIGITS[:300])
    assert in_picture.score(placed[POSITION], DIGITS[300:400]) > in_pixels.score(NEW, DIGITS[300:400]) - 0.05
    assert_allclose(project(model, NEW[7:8]), placed[7:8], atol=1e-6)


def test_error_bars_cover_where_a_row_with_gaps_belongs(model):
    gappy = project(model, hide(NEW, 0.8))
    complete = project(model, NEW)
    assert gappy[STD].to_numpy().mean() > 2 * complete[STD].to_numpy().mean()
    is_inside = np.abs(gappy[POSITION] - complete[POSITION]) < 1.645 * gappy[STD].to_numpy()
    assert is_inside.to_numpy().mean() > 0.75


def test_a_fitted_row_with_gaps_has_the_bars_that_it_would_have_as_a_new_row():
    rows = TRAIN[:150].copy()
    rows[:3] = hide(rows[:3], 0.85)
    model = PPCA(10, max_iter=20).fit(rows)
    as_fitted = project(model)[STD].to_numpy()
    assert as_fitted[:3].mean() == pytest.approx(project(model, rows[:3])[STD].to_numpy().mean(), rel=0.1)
    assert as_fitted[:3].mean() > 2 * np.median(as_fitted[3:])


def test_error_bars_cover_the_picture_of_a_refit(model):
    first = project(model)[30:]
    second = project(PPCA(20).fit(TRAIN[30:]))
    residuals = aligned_residuals(first[POSITION].to_numpy(), second[POSITION].to_numpy())
    assert 0.7 < np.mean(np.abs(residuals) < 1.645 * first[STD].to_numpy()) < 0.99


def test_a_fit_has_no_picture_until_asked_and_a_saved_model_has_the_same_one(model, tmp_path):
    fresh = PPCA(20).fit(TRAIN)
    assert fresh.layout_ is None
    gplvm.save(fresh, tmp_path / "before.gplvm")
    expected = project(model)
    gplvm.save(model, tmp_path / "after.gplvm")
    assert_array_equal(gplvm.load(tmp_path / "after.gplvm").layout_, expected)
    assert_array_equal(project(gplvm.load(tmp_path / "before.gplvm")), expected)


@pytest.mark.parametrize("name", ["1/pca", "2/counts", "2/dynamical", "3/views", "4/table", "4/series", "4/wide"])
def test_a_model_from_an_older_file_has_a_picture(name):
    model = gplvm.load(FIXTURES / f"format-{name}.gplvm")
    picture = project(model)
    assert picture.shape == (len(model.embedding_), 4)
    assert np.isfinite(picture.to_numpy()).all()
    assert trustworthiness(model.map_.features(model.embedding_), picture[POSITION]) > 0.85


def test_another_fit_forgets_the_picture():
    model = PPCA(5).fit(TRAIN[:40])
    project(model)
    assert len(project(model.fit(TRAIN[:50]))) == 50


def test_two_dimensions_are_the_picture_as_they_are(fitted):
    assert_array_equal(project(fitted), np.hstack([fitted.embedding_, fitted.embedding_std_]))
    rows = hide(sheet(5, 1)[0], 0.3)
    assert_allclose(project(fitted, rows), np.hstack(fitted.transform(rows, return_std=True)))


def test_two_dimensions_that_suffice_among_more_are_the_picture():
    rng = np.random.default_rng(0)
    plane = rng.standard_normal((200, 2)) @ rng.standard_normal((2, 10)) + 0.02 * rng.standard_normal((200, 10))
    model = PPCA(4).fit(plane)
    assert_array_equal(project(model)[POSITION], model.embedding_[:, :2])


def test_one_dimension_is_a_line():
    model = PPCA(1).fit(TRAIN)
    assert_array_equal(project(model)[POSITION], np.column_stack([model.embedding_, np.zeros(300)]))


@pytest.mark.parametrize("n_distinct", [6, 20, 45])
def test_copies_and_empty_rows_share_their_places(n_distinct):
    rows = np.vstack([TRAIN[:n_distinct], TRAIN[:n_distinct], np.full((3, 64), np.nan)])
    picture = project(PPCA(4, max_iter=5).fit(rows)).to_numpy()
    assert np.isfinite(picture).all()
    assert_allclose(picture[:n_distinct], picture[n_distinct:-3], atol=1e-6)


def test_a_large_table_is_placed_among_landmarks(monkeypatch):
    monkeypatch.setattr("gplvm.projection.layout._MAX_LAID_OUT", 400)
    monkeypatch.setattr("gplvm.projection.layout._LANDMARKS", 400)
    model = PPCA(20).fit(PIXELS)
    picture = project(model)[POSITION]
    assert accuracy(picture, DIGITS) > 0.93
    assert_allclose(project(model, PIXELS[:50])[POSITION], picture[:50], atol=1e-4)


def test_a_dataframe_keeps_its_index_and_may_have_further_columns():
    table = pd.DataFrame(TRAIN[:40], [f"row {i}" for i in range(40)]).add_prefix("pixel ")
    model = PPCA(5).fit(table).set_output(transform="pandas")
    placed = project(model, table.assign(digit=DIGITS[:40]))
    assert list(placed) == POSITION + STD
    assert placed.index.equals(table.index)


def test_mistakes_are_named(model):
    with pytest.raises(TypeError, match="takes a model of a table"):
        project(TRAIN)
    with pytest.raises(ValueError, match="not fitted"):
        project(PPCA())
    with pytest.raises(ValueError, match="covariates is for new rows"):
        project(model, covariates=DIGITS)


def test_the_plot_opens_on_the_picture(model):
    assert_array_equal(gplvm.plot.latent(model).collections[-1].get_offsets(), project(model)[POSITION])
    assert_array_equal(gplvm.plot.latent(model, dims=(2, 0)).collections[-1].get_offsets(), model.embedding_[:, [2, 0]])


@pytest.mark.usefixtures("no_picture")
def test_the_commands_write_the_picture(run):
    pd.DataFrame(TRAIN[:60, 8:56]).add_prefix("pixel").to_csv("data.csv", index=False)
    status, output = run("fit data.csv -o out --model ppca -q 8")
    assert status == 0
    assert "In the picture (map_x and map_y), a refit moves" in output
    written = pd.read_csv("out/embedding.csv")
    assert_allclose(written[POSITION + STD], gplvm.load("out/model.gplvm").layout_)
    assert run("transform out/model.gplvm data.csv -o new.csv")[0] == 0
    assert_allclose(pd.read_csv("new.csv")[POSITION], written[POSITION], atol=1e-4)


@pytest.mark.slow
def test_cells_have_the_picture_and_new_ones_are_placed_in_it():
    cells = AnnData(TRAIN[:128, 16:32])
    tl.embed(cells, 5, n_starts=1, n_inducing=20, max_iter=30)
    positions = cells.obsm["X_gplvm_map"]
    assert_array_equal(np.hstack([positions, cells.obsm["gplvm_map_std"]]), get.model(cells).layout_)
    assert_array_equal(pl.embedding(cells[:30]).collections[-1].get_offsets(), positions[:30])

    again = tl.ingest(AnnData(cells.X[:30]), cells, copy=True)
    assert np.median(np.abs(again.obsm["X_gplvm_map"] - positions[:30])) < 0.01 * positions.std()


@pytest.mark.slow
def test_a_mixed_table_with_gaps_has_a_picture_of_its_classes():
    table = pd.DataFrame(hide(TRAIN[:150, 24:40], 0.1)).add_prefix("pixel ")
    model = gplvm.TableGPLVM(random_state=0).fit(table.assign(half=np.where(DIGITS[:150] < 5, "low", "high")))
    picture = project(model)[POSITION]
    assert model.layout_ is not None
    assert accuracy(picture, DIGITS[:150]) > accuracy(model.embedding_[:, :2], DIGITS[:150])
    assert (model.embedding_std_ > model.posterior_std_).any()
