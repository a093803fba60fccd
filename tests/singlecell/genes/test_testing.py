"""Tests of genes, on simulated trees whose null genes are known."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from sklearn.decomposition import PCA

from gplvm.singlecell import get, tl
from gplvm.singlecell.genes.replicates import find_sample_column
from tests.support.cells import SHORT_FIT, as_anndata, rooted, sequenced_mice, tree, true_fates

pytestmark = [pytest.mark.xdist_group("fates"), pytest.mark.filterwarnings("error::UserWarning:gplvm")]


def discovered(adata, *arguments, **options):
    return get.tests(tl.gene_tests(adata, *arguments, copy=True, **options)).q_value[adata.var_names] <= 0.05


def false_share(found, true):
    return (found & ~true).sum() / max(found.sum(), 1)


def test_genes_that_change_are_found_and_the_others_are_not(forked):
    """The rate is an average, so one tree's two tests are pooled here. The next test has many trees."""
    true = pd.concat([forked.var.kind != "flat", forked.var.kind == "parting"])
    found = pd.concat([discovered(forked), discovered(forked, "lineages")])
    assert false_share(found, true) <= 0.075
    assert found[true].mean() > 0.95


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("options", [{}, {"n_genes": 30}, {"counts": True, "n_genes": 1200}])
def test_false_discovery_rates_hold_over_many_trees(options):
    shares = []
    for seed in range(8):
        adata = rooted(tree(2, seed=seed, **options), **SHORT_FIT)
        kind = adata.var.kind
        tl.lineages(adata, list(adata.obs.groupby("fate").truth.idxmax()))
        over_time = false_share(discovered(adata), kind != "flat")
        between_lineages = false_share(discovered(adata, "lineages"), kind == "parting")
        shares.append([over_time, between_lineages])
    assert (np.mean(shares, 0) <= 0.075).all()


def test_a_pair_of_lineages_has_the_direction_and_the_time_of_each_gap(forked):
    adata = tl.gene_tests(forked, "lineages", copy=True)
    names = list(forked.obsm["gplvm_fates"])
    pair = [names[list(true_fates(adata)).index(fate)] for fate in (1, 0)]
    table = get.tests(adata, pair).loc[adata.var_names]
    late = adata[adata.obs.truth > 0.85]
    gap = late[late.obs.fate == 1].X.mean(0) - late[late.obs.fate == 0].X.mean(0)
    clear = abs(gap) > 1
    assert (table.q_value[clear] < 0.05).all()
    assert np.corrcoef(table.effect[clear], gap[clear])[0, 1] > 0.95
    assert table.parting_time[clear].median() == pytest.approx(adata.uns["forks"][0], abs=0.2)
    assert table.parting_time[table.q_value > 0.1].isna().all()
    assert (table.group.iloc[0], table.reference.iloc[0]) == tuple(pair)
    np.testing.assert_allclose(get.tests(adata, pair[::-1]).effect[adata.var_names], -table.effect)
    with pytest.raises(ValueError, match=r"groups is .*nowhere"):
        get.tests(adata, [pair[0], "nowhere"])


def test_random_conditions_find_nothing_even_if_one_is_older(forked):
    adata = forked.copy()
    rng = np.random.default_rng(0)
    anything = []
    for _ in range(20):
        adata.obs["side"] = rng.random(500) < 0.3 + 0.4 * adata.obs.truth
        anything.append(discovered(adata, "side").any())
    assert np.mean(anything) <= 0.075
    naive = stats.ttest_ind(adata.X[adata.obs.side], adata.X[~adata.obs.side]).pvalue
    assert (stats.false_discovery_control(naive) < 0.05).sum() > 10


def with_mice(adata, seed, mouse_effect):
    """Eight mice, of which four are treated. That raises ten genes, in the second half of the course."""
    adata = adata.copy()
    rng = np.random.default_rng(seed)
    mouse = rng.integers(8, size=500)
    true = (adata.var.kind == "flat") & (np.arange(adata.n_vars) < 30)
    adata.obs["mouse"] = mouse
    adata.obs["drug"] = np.where(mouse < 4, "control", "treated")
    adata.X += rng.normal(0, mouse_effect, (8, adata.n_vars))[mouse]
    adata.X += 1.5 * np.outer((mouse >= 4) & (adata.obs.truth > 0.5), true)
    return adata, true


def test_a_condition_is_found_with_its_size_and_its_time(forked, tmp_path):
    adata, true = with_mice(forked, 0, 0)
    tl.gene_tests(adata, "drug", sample_key=False)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    table = get.tests(anndata.read_h5ad(tmp_path / "cells.h5ad"))
    pd.testing.assert_frame_equal(table, get.tests(adata), check_index_type=False)
    assert set(table.index[:10]) == set(adata.var_names[true])
    assert table.effect[:10].median() == pytest.approx(1.5, abs=0.4)
    assert table.parting_time[:10].median() == pytest.approx(0.45, abs=0.2)
    assert (table.group.iloc[0], table.reference.iloc[0]) == ("treated", "control")


def test_replicates_are_the_unit_where_they_are_named(forked):
    shares = []
    for seed in range(8):
        adata, true = with_mice(forked, seed, 0.15)
        by_mouse = discovered(adata, "drug", sample_key="mouse")
        by_cell = discovered(adata, "drug", sample_key=False)
        shares.append([false_share(by_mouse, true), false_share(by_cell, true), by_mouse[true].mean()])
    by_mouse, by_cell, power = np.mean(shares, 0)
    assert by_mouse <= 0.075 < 0.3 < by_cell
    assert power > 0.8


def test_samples_that_are_nested_in_the_conditions_are_the_unit_unasked(forked):
    adata, _ = with_mice(forked, 0, 0.3)
    adata.obs = adata.obs.rename(columns={"mouse": "library"})
    adata.obs["lane"] = 2 * adata.obs.library + np.arange(500) % 2
    with pytest.warns(UserWarning, match="'library' seems to hold the replicate samples"):
        unasked = get.tests(tl.gene_tests(adata, "drug", copy=True))
    pd.testing.assert_frame_equal(unasked, get.tests(tl.gene_tests(adata, "drug", sample_key="library", copy=True)))


def test_a_column_that_describes_the_samples_is_not_taken_for_them():
    donor = np.arange(80) % 8
    obs = pd.DataFrame({"donor_sex": donor % 2, "Donor ID": donor})
    assert find_sample_column(obs, conditions=np.arange(80) // 40) == "Donor ID"
    assert find_sample_column(obs[["donor_sex"]], conditions=np.arange(80) // 40) is None


def test_samples_are_the_unit_over_time_too(forked):
    """Each of twelve samples holds one stretch of time, so its own offset passes for a trend."""
    adata = forked.copy()
    adata.obs["embryo"] = (adata.obs.truth * 12).astype(int)
    is_flat = adata.var.kind == "flat"
    adata.X += np.random.default_rng(0).normal(0, 0.2, (12, adata.n_vars))[adata.obs.embryo] * is_flat.to_numpy()
    by_sample = discovered(adata, sample_key="embryo")
    assert by_sample[is_flat].mean() <= 0.05 and discovered(adata)[is_flat].mean() > 0.4
    assert by_sample[~is_flat].mean() > 0.7


def test_another_tools_pseudotime_and_lineages_need_no_fit():
    adata = tree(2)
    kind = adata.var.kind
    adata.obs["branch"] = adata.obs.fate.where(adata.obs.truth > adata.uns["forks"][0])
    adata.obs["dpt"] = adata.obs.truth.where(np.arange(500) > 3, np.inf)  # as scanpy marks unreachable cells
    over_time = discovered(adata, time_key="dpt")
    between = discovered(adata, "lineages", time_key="dpt", lineage_key="branch")
    true = pd.concat([kind != "flat", kind == "parting"])
    found = pd.concat([over_time, between])
    assert false_share(found, true) <= 0.075
    assert found[true].mean() > 0.95

    adata.obs["shuffled"] = np.random.default_rng(0).permutation(adata.obs.truth)
    assert not discovered(adata, time_key="shuffled").any()


def test_an_order_that_was_fitted_to_noise_finds_no_genes():
    adata = as_anndata(np.random.default_rng(0).standard_normal((300, 40)))
    adata.obs["first_component"] = PCA(1).fit_transform(adata.X)[:, 0]
    naive = [stats.pearsonr(gene, adata.obs.first_component).pvalue for gene in adata.X.T]
    assert (stats.false_discovery_control(naive) < 0.05).sum() > 15
    assert discovered(adata, time_key="first_component").sum() <= 1


@pytest.mark.parametrize("preparation", ["raw", "logged", "scaled"])
def test_a_condition_that_was_sequenced_less_deeply_has_no_genes(preparation):
    adata = sequenced_mice(0, depth=0.5)
    if preparation != "raw":
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        naive = stats.ttest_ind(adata.X[adata.obs.drug == "treated"], adata.X[adata.obs.drug == "control"]).pvalue
        assert (stats.false_discovery_control(naive) < 0.05).sum() > 20
    if preparation == "scaled":
        sc.pp.scale(adata)
    for sample_key in ("mouse", False):
        assert discovered(adata, "drug", time_key="truth", sample_key=sample_key).mean() <= 0.01


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*raw counts")
def test_depth_is_allowed_for_in_counts_that_were_normalised_but_not_logged():
    adata = sequenced_mice(0, depth=0.5)
    adata.X *= 1e4 / adata.X.sum(1, keepdims=True)
    assert discovered(adata, "drug", sample_key="mouse", time_key="truth").mean() <= 0.01


def test_true_genes_are_still_found_at_half_the_depth():
    """At a false discovery rate of 5%, one draw in seven has over 1% of these null genes. So three are pooled."""
    draws = [rooted(sequenced_mice(seed, depth=0.5, fold_change=2), **SHORT_FIT) for seed in range(3)]
    found = pd.concat([discovered(adata, "drug", sample_key="mouse") for adata in draws])
    responds = pd.concat([adata.var.responds for adata in draws])
    assert found[responds].mean() > 0.6
    assert found[~responds].mean() <= 0.01


def test_a_donor_in_both_conditions_is_compared_with_itself(forked):
    adata, true = with_mice(forked, 0, 0)
    adata.obs["donor"] = adata.obs.mouse % 4
    donor_effects = np.random.default_rng(1).normal(0, 2, (4, adata.n_vars))[adata.obs.donor]
    adata.X += donor_effects * np.outer(adata.obs.truth > 0.5, true)
    assert discovered(adata, "drug", sample_key="donor")[true].mean() > 0.7
    assert discovered(adata, "drug", sample_key="mouse")[true].mean() < 0.3


def test_genes_that_are_only_in_raw_can_be_tested(forked):
    adata = forked.copy()
    extra = np.c_[adata.obs.truth, np.zeros(500)] + np.random.default_rng(0).normal(0, 0.3, (500, 2))
    adata.raw = anndata.AnnData(extra, var=pd.DataFrame(index=["rises", "stays"]))
    table = get.tests(tl.gene_tests(adata, use_raw=True, copy=True))
    assert table.q_value["rises"] < 1e-6 < 0.05 < table.q_value["stays"]
    assert table.effect["rises"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: tl.gene_tests(a, "same"), "between names 'same', which has only the class one"),
        (lambda a: tl.gene_tests(a, "drgu"), "between names 'drgu'"),
        (lambda a: tl.gene_tests(a, "truth"), "over 20 classes"),
        (lambda a: tl.gene_tests(a, "fate", sample_key="same"), "fewer than two samples in 'same'"),
        (lambda a: tl.gene_tests(a, sample_key="same"), "too few cells or samples"),
        (lambda a: tl.gene_tests(a, lineage_key="fate"), "Give time_key too"),
        (lambda a: tl.gene_tests(a, time_key="same"), "does not hold numbers"),
        (lambda a: tl.gene_tests(a, "lineages", time_key="truth"), "only one lineage"),
        (lambda a: tl.gene_tests(a, use_raw=True), "needs adata.raw"),
        (lambda a: get.tests(a), "Run tl.gene_tests first"),
    ],
)
def test_bad_input_is_named(forked, call, message):
    adata = forked.copy()
    adata.obs["same"] = "one"
    with pytest.raises(ValueError, match=message):
        call(adata)
    assert "gplvm_tests" not in adata.uns
