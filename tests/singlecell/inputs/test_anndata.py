"""AnnData as biologists have it, and what is stored in it."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

from gplvm.singlecell import get, pl, tl
from tests.support.cells import (
    N_GENES,
    as_anndata,
    assert_same_times,
    course,
)

pytestmark = pytest.mark.xdist_group("cells")
BRIEF_FIT = {"n_inducing": 5, "max_iter": 10}  # enough to tell whether two inputs were read alike


@pytest.fixture(scope="module")
def with_zeros():
    """Dense cells in which many values are zero, with their pseudotime and trends."""
    adata = course()
    adata.X = np.maximum(adata.X, 0)
    tl.pseudotime(adata, "hours", **BRIEF_FIT)
    tl.gene_trends(adata)
    return adata


def test_text_times_give_the_result_of_their_numbers(timed):
    adata = course()
    adata.obs["hours"] = [f"hour {time:.0f}" for time in adata.obs.hours]
    assert_same_times(tl.pseudotime(adata, "hours", copy=True), timed)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("backed", [False, True])
def test_sparse_and_backed_zeros_are_data(with_zeros, form, backed, tmp_path):
    stored = anndata.AnnData(form(with_zeros.X), with_zeros.obs[["hours"]], with_zeros.var[[]])
    if backed:
        stored.write_h5ad(tmp_path / "cells.h5ad")
        stored = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    tl.pseudotime(stored, "hours", **BRIEF_FIT)
    tl.gene_trends(stored)
    assert_same_times(stored, with_zeros)
    pd.testing.assert_frame_equal(get.trends(stored), get.trends(with_zeros))


def test_genes_are_chosen_before_densifying(with_zeros):
    others = sparse.random(160, 200_000, 1e-4, random_state=0)
    wide = anndata.AnnData(sparse.hstack([sparse.csr_matrix(with_zeros.X), others], "csr"), with_zeros.obs[["hours"]])
    wide.var["highly_variable"] = np.arange(wide.n_vars) < N_GENES
    tracemalloc.start()
    tl.pseudotime(wide, "hours", **BRIEF_FIT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * wide.n_obs * wide.n_vars / 3
    assert_same_times(wide, with_zeros)


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_a_view_gets_results_and_its_parent_does_not(timed):
    parent = anndata.concat([course(), course(seed=1)], index_unique="-")
    view = parent[:160]
    tl.pseudotime(view, "hours")
    assert_same_times(view, timed)
    assert list(parent.obs) == ["hours", "truth"]
    assert not parent.obsm
    assert not parent.uns


def test_raw_counts_are_fitted_and_ingested_as_if_scanpy_had_normalised_them():
    raw = course()
    raw.X = sparse.csr_matrix(np.random.default_rng(0).poisson(5 * np.exp(raw.X)).astype(float))
    logged = raw.copy()
    logged.X = raw.X.toarray()
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    tl.pseudotime(logged, "hours", **BRIEF_FIT)
    with pytest.warns(UserWarning, match="raw counts.*log1p"):
        tl.pseudotime(raw, "hours", **BRIEF_FIT)
    assert_same_times(raw, logged, 1e-3)
    assert raw.X.max() > 20

    trends = [get.trends(tl.gene_trends(each, copy=True))["mean"] for each in (raw, logged)]
    np.testing.assert_allclose(*trends, atol=1e-2)
    early = (raw.obs.hours == 0).to_numpy()  # whose own median total is another
    assert_same_times(*(tl.ingest(each[early].copy(), raw, copy=True) for each in (raw, logged)), 1e-3)


def test_layer_key_added_and_copy_follow_scanpy(timed):
    adata = course()
    adata.layers["logged"] = adata.X
    adata.X = np.zeros(adata.shape)
    result = tl.pseudotime(adata, "hours", layer="logged", key_added="mine", copy=True)
    np.testing.assert_allclose(result.obs.mine_pseudotime, timed.obs.gplvm_pseudotime)
    assert list(result.uns) == ["mine"]
    assert "mine" in result.obsm
    assert not adata.uns


def test_a_representation_can_stand_in_for_the_genes():
    adata = course()
    adata.obsm["X_other"] = adata.X
    adata.X = None
    tl.pseudotime(adata, "hours", use_rep="X_other")
    assert adata.obs.gplvm_pseudotime.corr(adata.obs.truth) > 0.98


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: tl.pseudotime(a, "huors"), "time_key names 'huors'.*holds: hours"),
        (lambda a: tl.pseudotime(a, "hours", layer="spliced"), "layer names 'spliced'"),
        (lambda a: tl.pseudotime(a, "hours", layer="zero"), r"layers\['zero'\] are all zero"),
        (lambda a: tl.pseudotime(a, "hours", prior_std=-1), "prior_std must be a positive"),
        (lambda a: tl.pseudotime(a, "hours", root=a.obs.hours.idxmax()), "captured at 36.*time_key or root"),
        (lambda a: tl.pseudotime(a, "hours", 0), "n_components"),
        (lambda a: tl.pseudotime(a, root="nobody"), "root is 'nobody'"),
        (lambda a: tl.embed(a, use_rep="X_pca"), "use_rep names 'X_pca'"),
        (lambda a: tl.embed(a, mask_var="chosen"), "mask_var names 'chosen'"),
        (lambda a: tl.embed(a, mask_var=np.zeros(N_GENES, bool)), "True for some"),
        (lambda a: tl.embed(a, inducing=5), "no argument named 'inducing'"),
        (lambda a: tl.cell_cycle(a, covariates=["plate"]), "covariates names 'plate'"),
        (lambda a: tl.gene_trends(a), "Run tl.pseudotime first"),
        (lambda a: tl.gene_trends(a, "fate", time_key="truth"), "lineage_key names 'fate'"),
        (lambda a: tl.gene_trends(a, time_key="truth", layer="zero"), "all zero"),
        (lambda a: tl.ingest(a, a), "no fitted map"),
        (lambda a: pl.trends(a), "Run tl.gene_trends first"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    adata = course()
    adata.layers["zero"] = sparse.csr_matrix(adata.shape)
    before = repr(adata), adata.to_df().to_csv(), adata.obs.to_csv()
    with pytest.raises((ValueError, TypeError), match=message):
        call(adata)
    assert (repr(adata), adata.to_df().to_csv(), adata.obs.to_csv()) == before


def test_new_cells_must_share_some_genes(timed):
    with pytest.raises(ValueError, match="none of the fitted genes: g0"):
        tl.ingest(as_anndata(np.ones((3, 40)))[:, 30:], timed)


def test_repeated_gene_names_are_made_unique(timed):
    adata = course()
    adata.var_names = ["g0", "g0", *adata.var_names[2:]]
    for tool, arguments in [(tl.pseudotime, ["hours"]), (tl.gene_trends, [])]:
        with pytest.warns(UserWarning, match="More than one gene is named g0"):
            tool(adata, *arguments)
    assert_same_times(adata, timed)
    assert adata.var.gplvm_trends_score.iloc[1] == adata.uns["gplvm_trends"]["ranking"].score["g0-1"]


def test_genes_in_raw_and_colours_in_uns_are_used_as_scanpy_uses_them(timed):
    adata = timed.copy()
    adata.raw = anndata.AnnData(adata.obs[["truth"]].to_numpy(), var=pd.DataFrame(index=["hidden"]))
    np.testing.assert_array_equal(
        *(pl.pseudotime(adata, color).collections[-1].get_facecolor() for color in ("hidden", "truth"))
    )
    assert list(tl.gene_trends(adata, use_raw=True, copy=True).uns["gplvm_trends"]["genes"]) == ["hidden"]
    adata.obs["kind"] = pd.Categorical(["b", "a"] * 80)
    adata.uns["kind_colors"] = ["#ff0000", "blue"]
    drawn = pl.embedding(adata, "kind").collections[-1].get_facecolor()
    np.testing.assert_array_equal(drawn[:2, :3], [[0, 0, 1], [1, 0, 0]])
    bare = anndata.AnnData(None, adata.obs[["hours"]], raw={"X": adata.X, "var": adata.var[[]]})
    assert_same_times(tl.pseudotime(bare, "hours", copy=True), timed)
