"""The page opens on the picture of `gplvm.project`, decodes over it, and shows where it misleads."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gplvm

pytestmark = pytest.mark.xdist_group("pages")
N_CLUSTERS = 6
CLUSTERS = np.arange(180) % N_CLUSTERS
POSITIONS = ["map_x", "map_y"]


@pytest.fixture(scope="module")
def table():
    """Clusters at the corners of a simplex, which no two linear dimensions can hold apart."""
    return pd.DataFrame(8 * np.eye(8)[CLUSTERS] + np.random.default_rng(0).normal(size=(180, 8))).add_prefix("x")


@pytest.fixture(scope="module")
def model(table):
    return gplvm.PPCA(5).fit(table)


@pytest.fixture
def page(visit, model, table):
    return visit(gplvm.explore(model, table, labels=CLUSTERS))


def test_the_page_opens_on_the_picture_with_its_error_bars_and_exports_it(page, model):
    picture = gplvm.project(model)
    assert page.read("map.frame.axes.map((axis) => axis.title)") == POSITIONS
    assert (np.ptp(page.colours_at(*picture[POSITIONS].to_numpy())[:, :3], axis=1) > 40).mean() > 0.9
    across, up = np.abs(page.read("map.frame.scales"))
    assert across == pytest.approx(up, rel=0.03)
    assert_allclose(
        page.read("map.plane.errorBar(1, 7)"), picture.map_y[7] + picture.map_y_std[7] * np.array([-1, 1]), atol=1e-5
    )

    page.page.mouse.move(*page.pixels(picture[POSITIONS].iloc[7])[0])
    name, *_, last = page.texts("#tip div")
    row = picture.iloc[int(name.removeprefix("row ")) - 1]
    shown = np.array(last.removeprefix("map_y: ").split("±"), float)
    assert_allclose(shown, [row.map_y, row.map_y_std], atol=0.051 * row.map_y_std)

    page.find("label 2")
    assert_allclose(page.exported()[picture.columns], picture[CLUSTERS == 2], rtol=1e-6)


def test_dragging_to_a_cluster_decodes_a_row_of_that_cluster(page, model):
    centres = gplvm.project(model)[POSITIONS].groupby(CLUSTERS).median()
    for cluster, centre in centres.iterrows():
        page.drag(page.read("probe.at"), centre)
        point, *shown = page.decoded()
        assert_allclose(shown, np.vstack(model.inverse_transform([point], return_std=True)), atol=1e-8)
        assert_allclose(shown[0], 8 * np.eye(8)[cluster], atol=2.5)


def test_the_ring_follows_the_sliders_to_the_nearest_row(page, model):
    page.read(f"probe.moveTo({(model.embedding_[11] + 0.01).tolist()})")
    assert_allclose(page.read("probe.at"), gplvm.project(model)[POSITIONS].iloc[11])


def test_the_latent_dimensions_can_be_the_axes_and_the_picture_comes_back(page, model):
    page.visit(3)
    page.frame.select_option("#up", label="h4")
    across, up = page.read("map.plane.dims")
    assert up == 3 != across
    assert_allclose(page.read("probe.at"), model.embedding_[3, [across, up]])
    assert page.frame.locator("#distortion-key").is_hidden()
    page.frame.select_option("#across", label="map_x")
    assert_allclose(page.read("probe.at"), gplvm.project(model)[POSITIONS].iloc[3])
    assert page.frame.locator("#up option:checked").inner_text() == "map_y"


def test_a_row_that_is_drawn_in_the_wrong_cluster_is_shown_as_torn_and_crowded(visit, table):
    model = gplvm.PPCA(5).fit(table)
    picture = gplvm.project(model)[POSITIONS].to_numpy()
    far = cdist(picture[:1], picture).argmax()
    model.layout_[0, :2] = picture[CLUSTERS[far] == CLUSTERS].mean(0)
    page = visit(gplvm.explore(model))

    tears = np.reshape(page.read("[...map.plane.distortion.tears]"), (-1, 2))
    assert (tears == 0).any(1).all()
    assert (CLUSTERS[tears] == CLUSTERS[0]).all()
    for name in ("torn (share of neighbours drawn far off)", "crowded (share of false neighbours)"):
        page.frame.select_option("#colour", label=name)
        assert page.groups()[-1] == [0]

    along_tear = np.linspace(*model.layout_[tears[0], :2], 60)
    with_tears = page.colours_at(*along_tear)
    page.frame.uncheck("#distortion")
    assert (page.colours_at(*along_tear) != with_tears).any(1).mean() > 0.3


def test_a_drag_between_angles_either_side_of_zero_stays_near_zero(visit):
    angles, *others = np.random.default_rng(0).uniform(0, 2 * np.pi, (3, 80))
    values = np.column_stack([3 * np.cos(angles), 3 * np.sin(angles), *np.divide(others, 3)]).repeat(2, axis=1)
    options = {"kernel": ["periodic", "rbf", "rbf"], "n_starts": 1, "max_iter": 10, "random_state": 0}
    model = gplvm.GPLVM(3, **options).fit(values)
    page = visit(gplvm.explore(model))
    picture = gplvm.project(model)[POSITIONS].to_numpy()
    assert page.read("map.plane.dims") == []
    is_near_zero = np.cos(model.embedding_[:, 0]) > 0.9
    place = picture[is_near_zero].mean(0).tolist()
    assert np.cos(page.read(f"map.plane.latentPoint({place})")[0]) > 0.8
