"""The page of a trajectory agrees with the results in the AnnData, in a real browser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gplvm.singlecell import get, pl, tl

pytestmark = pytest.mark.xdist_group("pages")


def test_a_pseudotime_has_the_one_error_that_obs_gives_it(visit, timed):
    page = visit(pl.explore(timed))
    page.page.mouse.move(*page.pixels(page.read("map.placeOf(17)"))[0])
    tip = page.texts("#tip div")
    cell = timed.obs.iloc[int(tip[0].removeprefix("cell ")) - 1]
    (line,) = [text for text in tip if "pseudotime" in text]
    expected = [cell.gplvm_pseudotime, cell.gplvm_pseudotime_std]
    assert_allclose(np.array(line.split(": ")[1].split("±"), float), expected, atol=0.051 * cell.gplvm_pseudotime_std)

    page.find("hours 12")
    rows = page.exported()
    names = ["gplvm_pseudotime", "gplvm_pseudotime_std"]
    assert rows.filter(regex="pseudotime|h1").columns.tolist() == names
    assert_allclose(rows[names], timed.obs[names].iloc[rows.row_number - 1], rtol=1e-6, atol=1e-9)


def test_the_unusual_cells_are_those_that_obs_flags_and_the_fates_are_whole(visit, forked):
    adata = forked.copy()
    adata.obs["gplvm_foreign"] = np.isin(np.arange(len(adata)), [5, 8])
    page = visit(pl.explore(adata), width=1000)
    assert sorted(line[0] for line in page.table("#unusual")) == ["cell 6", "cell 9"]
    assert [text for text in page.texts("#findings li") if " cells " in text] == [
        "2 of the 500 cells are off the trajectory."
    ]
    page.visit(5)
    assert page.texts("#flag")[0].startswith("Unusual: off the trajectory.")
    fates = adata.obsm["gplvm_fates"]
    assert all(f"fate: {name}: {fate:.0%}" in page.texts("#where")[0] for name, fate in fates.iloc[5].items())
    assert page.clipped() == []

    page.frame.click("text=Select 2 cells")
    rows = page.exported()
    assert rows.filter(like="foreign").to_dict("list") == {"gplvm_foreign": [True, True]}
    assert_allclose(rows.filter(like="fate: "), fates.iloc[[5, 8]])


def test_a_gene_has_its_stored_trends_and_tests(visit, forked):
    adata = forked.copy()
    gene = adata.var_names[adata.var.kind == "parting"][0]
    tl.gene_trends(adata, "gplvm_lineage")
    tl.gene_tests(adata, between="lineages")
    page = visit(pl.explore(adata, gene))
    page.find(gene)

    trends = get.trends(adata, gene).groupby("lineage")
    courses = page.read("view.lineageCourses")
    assert {course["name"] for course in courses} == set(trends.groups)
    for course in courses:
        trend = trends.get_group(course["name"])[::3]
        assert (np.diff(course["times"]) > 0).all()
        assert_allclose(course["expression"], trend["mean"], rtol=1e-5)
        assert_allclose(course["halfWidths"], 1.96 * trend["std"], rtol=1e-5)
    swatches = page.read("[...document.querySelectorAll('#lineage-key i')].map((swatch) => swatch.style.background)")
    assert len(set(swatches)) == len(courses)

    found = get.tests(adata).loc[gene]
    ((comparison, q_value, effect, _),) = page.table("#gene-tests")
    assert comparison == f"Between lineages: {found.group} against {found.reference}"
    assert float(q_value.removeprefix("<")) == pytest.approx(max(found.q_value, 1e-15), rel=0.06, abs=0)
    assert float(effect) == pytest.approx(found.effect, rel=0.06)
