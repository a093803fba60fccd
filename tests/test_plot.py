"""What the plots draw."""

import numpy as np
import pandas as pd
import pytest
from support import sheet

from gplvm import PPCA, plot

Y, LATENT = sheet()


def test_the_overview_shows_the_fit(fitted):
    panels = {ax.get_label(): ax for ax in plot.overview(fitted, LATENT[:, 0]).axes}
    np.testing.assert_array_equal(panels["map"].collections[-1].get_offsets(), fitted.embedding_)
    assert [bar.get_height() for bar in panels["relevance"].patches] == list(fitted.relevance_)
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


def test_many_classes_do_not_flood_the_legend():
    ax = plot.latent(PPCA().fit(Y), [f"class {row}" for row in range(80)])
    assert len(ax.get_legend().get_texts()) == 21
