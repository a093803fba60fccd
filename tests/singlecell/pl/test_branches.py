"""The tree and the fates, in plots and on the page."""

import numpy as np
import pandas as pd
import pytest

from gplvm.singlecell import pl
from tests.support.cells import (
    true_fates,
)

pytestmark = [
    pytest.mark.xdist_group("fates"),
    pytest.mark.filterwarnings("error::UserWarning:gplvm", "ignore::sklearn.exceptions.ConvergenceWarning"),
]


def test_the_plots_show_the_tree_and_the_fates(forked):
    names = list(forked.obsm["gplvm_fates"])
    for ax in (pl.lineages(forked), pl.embedding(forked), pl.lineages(forked, "g1", basis="gplvm_time")):
        assert [text.get_text() for text in ax.texts if text.get_text()] == names
        assert all(arrow.xy[0] > arrow.xyann[0] for arrow in ax.texts if arrow.arrow_patch)
        assert [line.get_marker() for line in ax.lines] == ["None"] * 5 + ["*"]
        ax.figure.canvas.draw()
    for ax, name in zip(pl.fates(forked).axes, names, strict=False):
        np.testing.assert_array_equal(ax.collections[0].get_array(), forked.obsm["gplvm_fates"][name])
    with pytest.raises(ValueError, match="basis names 'umap'"):
        pl.fates(forked, basis="umap")


def test_stages_are_listed_by_value(visit, forked):
    adata = forked.copy()
    stages = ["1", "2", "4", "16", "32"]
    adata.obs["stage"] = pd.Categorical(np.resize(stages, 500))
    assert [text.get_text() for text in pl.lineages(adata, "stage").get_legend().texts] == stages
    assert visit(pl.explore(adata, "stage")).frame.locator("#key button").all_inner_texts() == stages


def test_the_page_shows_the_tree_the_fates_and_a_gene_by_lineage(visit, forked):
    adata = forked.copy()
    names = list(forked.obsm["gplvm_fates"])
    adata.uns["gplvm_lineage_colors"] = ["red", "#00ff00", "blue"]
    page = visit(pl.explore(adata))
    assert page.read("map.groups.map((group) => [group.name, group.colour])").count([names[0], "#ff0000"]) == 1
    assert f"fate: {names[0]}" in page.frame.locator("option").all_inner_texts()
    gene = adata.var_names[adata.var.kind == "parting"][0]
    page.find(gene)
    lines = page.read("view.lineageCourses")
    assert [line["name"] for line in lines] == names
    assert all((np.diff(line["times"]) > 0).all() and min(line["halfWidths"]) > 0 for line in lines)
    swatches = page.read("[...document.querySelectorAll('#lineage-key i')].map((swatch) => swatch.style.background)")
    assert swatches == ["rgb(255, 0, 0)", "rgb(0, 255, 0)", "rgb(0, 0, 255)"]
    for line, fate in zip(lines, true_fates(adata), strict=True):
        last = adata[(adata.obs.fate == fate) & (adata.obs.truth > 0.9), gene].X.mean()
        assert line["expression"][-1] == pytest.approx(last, abs=0.5)
