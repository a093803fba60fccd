"""What the plots draw."""

import numpy as np
import pandas as pd
import pytest

from gplvm import PPCA, assess, plot
from tests.support.common import sheet

Y, LATENT = sheet()


def test_the_overview_shows_the_fit(fitted):
    panels = {ax.get_label(): ax for ax in plot.overview(fitted, LATENT[:, 0]).axes}
    np.testing.assert_array_equal(panels["map"].collections[-1].get_offsets(), fitted.embedding_)
    assert [bar.get_height() for bar in plot.relevance(fitted).patches] == list(fitted.relevance_)
    np.testing.assert_array_equal(plot.convergence(fitted).lines[0].get_xydata(), fitted.history_)


@pytest.mark.parametrize("fitted", ["exact", "bayesian"], indirect=True)
def test_the_background_is_darker_away_from_the_data(fitted):
    fog = plot.latent(fitted).images[0].get_array()
    assert fog[0, 0] > fog[len(fog) // 2, len(fog) // 2]


def test_any_dimensions_can_be_shown():
    model = PPCA(3).fit(Y)
    np.testing.assert_array_equal(
        plot.latent(model, dims=(2, 0)).collections[-1].get_offsets(), model.embedding_[:, [2, 0]]
    )
    assert plot.latent(PPCA(1).fit(Y)).get_ylabel() == "standard deviation of h1"
    with pytest.raises(ValueError, match="of the model's 3"):
        plot.latent(model, dims=(0, 3))
    with pytest.raises(ValueError, match="each of the 80 training rows"):
        plot.latent(model, ["a", "b"])


def test_labels_are_drawn_as_text_and_share_one_legend():
    labels = pd.Series(["$\\frac{$", "_under", None, "b"] * 20, name="$cost$")
    figure = plot.compare({"$one": PPCA().fit(Y), "two": PPCA(3).fit(Y)}, labels)
    figure.canvas.draw()
    assert figure.axes[0].get_legend() is None
    names = [text.get_text() for text in figure.axes[1].get_legend().get_texts()]
    assert names == ["\\$\\frac{\\$", "_under", "b", "other or missing"]


def test_legends_are_in_natural_order_unless_the_user_chose_one():
    def legend(labels):
        return [text.get_text() for text in plot.latent(PPCA().fit(Y), labels).get_legend().get_texts()]

    names = ["day 2", "day 10", "16", "4"]
    assert legend(names * 20) == ["4", "16", "day 2", "day 10"]
    assert legend(pd.Categorical(names * 20, names)) == names


def test_long_error_bars_are_drawn_for_fewer_rows():
    def n_bars(noise):
        return len(
            plot.latent(PPCA().fit(sheet(1000)[1] @ Y[:2] * [[1, -1] * 4] + noise)).collections[0].get_segments()
        )

    noise = np.random.default_rng(0).normal(size=(1000, 8))
    assert n_bars(3 * noise) < 100 < n_bars(0.001 * noise)


def test_the_overview_takes_its_figures_from_the_assessment():
    model = PPCA(4).fit(Y)
    found = assess(model, Y)
    panels = {ax.get_label(): ax for ax in plot.overview(model, assessment=found).axes}
    heights = [bar.get_height() for bar in panels["dimensions"].patches]
    np.testing.assert_allclose(heights, found.dimensions.share)
    np.testing.assert_allclose([bar.get_width() for bar in panels["skill"].patches], np.sort(found.columns.skill))
    expected = [bar.get_height() for bar in plot.dimensions(model).patches]
    np.testing.assert_allclose(expected, heights, atol=0.03)
    with pytest.raises(TypeError, match=r"takes the result of gplvm\.assess"):
        plot.skill(model)


def test_many_classes_do_not_flood_the_legend():
    ax = plot.latent(PPCA().fit(Y), [f"class {row}" for row in range(80)])
    assert len(ax.get_legend().get_texts()) == 21
