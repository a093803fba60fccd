"""Pseudotime from a root, lineages and fates, on simulated trees."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from gplvm.singlecell import get, results, tl
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.inputs.ends import read_ends
from gplvm.singlecell.inputs.expression import InputSettings
from gplvm.singlecell.trees.components import warn_if_confounded
from gplvm.singlecell.trees.trajectory import fit_trajectory
from tests.support.cells import SHORT_FIT, as_anndata, course, coverage, flawed_tree, rooted, tree, true_fates

pytestmark = [
    pytest.mark.xdist_group("fates"),
    pytest.mark.filterwarnings("error::UserWarning:gplvm", "ignore::sklearn.exceptions.ConvergenceWarning"),
]


def test_time_starts_at_the_root_and_grows_along_every_branch(forked):
    cells = forked.obs
    root = forked.obs.truth.idxmin()
    assert (cells.gplvm_pseudotime[root], cells.gplvm_pseudotime.max()) == (0, pytest.approx(1))
    straight = np.linalg.norm(forked.X - forked[root].X, axis=1)  # the baseline
    assert spearmanr(cells.gplvm_pseudotime, cells.truth)[0] > max(0.97, spearmanr(straight, cells.truth)[0])
    assert coverage(cells) >= 0.85
    assert cells.gplvm_pseudotime_std.median() < 0.1
    assert not cells.gplvm_foreign.any()
    np.testing.assert_allclose(forked.obsm["X_gplvm_time"][:, 0], cells.gplvm_pseudotime)


def test_the_ends_the_tree_and_the_fates(forked):
    cells = forked.obs
    fates = forked.obsm["gplvm_fates"]
    entry = forked.uns["gplvm_lineages"]
    order = true_fates(forked)
    assert sorted(order) == [0, 1, 2]
    np.testing.assert_allclose(fates.sum(axis=1), 1)
    late = cells.truth > 0.9
    early = cells.truth < 0.15
    assert (order[cells.gplvm_lineage[late].cat.codes] == cells.fate[late]).mean() > 0.97
    assert cells.gplvm_lineage[early].isna().all()
    np.testing.assert_allclose(fates[early], 1 / 3, atol=0.1)
    branches = entry["branches"]
    assert (len(branches), branches.parent[0], set(branches.ends) > set(fates)) == (5, -1, True)
    np.testing.assert_allclose(branches.start[1:], branches.stop[branches.parent[1:]])
    np.testing.assert_allclose(np.unique(branches.start[1:]), forked.uns["forks"], atol=0.17)
    assert (entry["ends"].support >= 0.8).all()


@pytest.mark.parametrize("n_ends", range(1, 6))
def test_the_trees_alone_count_the_ends(n_ends):
    adata = tree(n_ends)
    table = expression.training_table(adata, InputSettings(), mask_var=None)
    trajectory, _ = fit_trajectory(table, None, root=adata.obs.truth.argmin(), seed=0, are_genes=True)
    assert trajectory.n_ends == n_ends


@pytest.mark.slow
def test_the_ends_are_counted_nine_times_in_ten_and_the_probabilities_are_calibrated():
    right = []
    covered = []
    pairs = []
    for seed in range(1, 7):
        for n_ends in range(1, 6):
            adata = rooted(tree(n_ends, seed=seed), **SHORT_FIT)
            right.append(adata.obsm["gplvm_fates"].shape[1] == n_ends)
            covered.append(coverage(adata.obs))
            if right[-1]:
                happened = adata.obs.fate.to_numpy()[:, None] == true_fates(adata)
                pairs.append(np.c_[adata.obsm["gplvm_fates"].to_numpy().ravel(), happened.ravel()])
    said, happened = np.vstack(pairs).T
    bins = pd.DataFrame({"said": said, "happened": happened}).groupby(said // 0.2001)
    assert np.mean(right) >= 0.9
    assert np.mean(covered) >= 0.85
    assert np.average((bins.mean().said - bins.mean().happened).abs(), weights=bins.size()) < 0.03


def test_a_lineage_of_a_fiftieth_of_the_cells_is_found():
    adata = tree(3, 3000)
    rare = (adata.obs.fate == 2) & (adata.obs.truth > 0.65)  # past the last fork
    adata = rooted(adata[[*np.flatnonzero(rare)[:10], *np.flatnonzero(adata.obs.fate < 2)[:490]]].copy(), **SHORT_FIT)
    assert sorted(true_fates(adata)) == [0, 1, 2]
    assert adata.obs.gplvm_lineage.value_counts().min() < 20
    assert adata.obs.gplvm_lineage[:10].nunique() == 1


def test_a_root_in_the_middle_has_two_ends_and_one_near_the_start_has_one():
    adata = tree(1)
    truth = adata.obs.truth
    tl.pseudotime(adata, root=(truth - 0.5).abs().idxmin(), **SHORT_FIT)
    tl.lineages(adata)
    assert spearmanr(adata.obs.gplvm_pseudotime, abs(truth - 0.5))[0] > 0.9
    assert sorted(truth[adata.obsm["gplvm_fates"].columns].round()) == [0, 1]
    with pytest.warns(UserWarning, match="lineages.*follow the old times"):
        tl.pseudotime(adata, root=(truth - 0.1).abs().idxmin(), **SHORT_FIT)
    assert "gplvm_fates" not in adata.obsm
    tl.lineages(adata)
    assert (adata.obsm["gplvm_fates"].to_numpy() == pytest.approx(1), adata.obs.gplvm_lineage.nunique()) == (True, 1)
    with pytest.raises(ValueError, match="only one lineage"):
        tl.gene_tests(adata, "lineages")


def test_given_ends_are_named_and_need_not_be_those_that_were_found(forked):
    cells = forked.obs
    last = {f"fate {fate}": lineage.truth.idxmax() for fate, lineage in cells.groupby("fate")}
    late = cells.truth > 0.9
    given = tl.lineages(forked, last, copy=True)
    assert (given.obs.gplvm_lineage[late].cat.codes == cells.fate[late]).mean() > 0.97
    two = tl.lineages(forked, list(last.values())[:2], copy=True)
    assert list(two.obsm["gplvm_fates"]) == list(last.values())[:2]
    assert two.obs.gplvm_lineage[late & (cells.fate == 2)].isna().all()
    more = tl.lineages(forked, last | {"early": (cells.truth - 0.15).abs().idxmin()}, copy=True)
    assert more.uns["gplvm_lineages"]["ends"].support.tolist()[-1] < 0.5
    assert (more.obsm["gplvm_fates"][late].to_numpy().argmax(1) == cells.fate[late]).mean() > 0.97
    assert sorted(tl.lineages(forked, label_key="fate", copy=True).obsm["gplvm_fates"]) == ["0", "1", "2"]


def test_an_end_may_be_a_class_a_mask_or_a_list_of_cells(forked):
    adata = forked.copy()
    cells = adata.obs
    cells["type"] = np.where(cells.truth > 0.8, "type " + cells.fate.astype(str), "immature")
    tl.lineages(adata, ["type 0", cells.type == "type 1", cells.index[cells.type == "type 2"]], label_key="type")
    assert list(adata.obsm["gplvm_fates"]) == ["type 0", "type 1", "type 2"]
    assert (adata.obs.gplvm_lineage == cells.type)[cells.truth > 0.9].mean() > 0.97
    assert (adata.uns["gplvm_lineages"]["ends"].support > 0.8).all()
    with pytest.raises(ValueError, match="'immature' holds the root"):
        tl.lineages(adata, "immature", label_key="type")
    with pytest.raises(ValueError, match=r"neither a cell nor a class of 'type'.*type 0"):
        tl.lineages(adata, "type 9", label_key="type")


def test_numbered_clusters_are_not_taken_for_numbered_cells():
    cells = as_anndata(np.zeros((6, 1)), leiden=["0", "0", "1", "1", "2", "2"])
    cells.obs_names = list("012345")
    for ends in (["1", "2"], [1, 2], {"a": "1", "b": "2"}):
        assert [end.rows.tolist() for end in read_ends(cells, ends, "leiden", root="0")] == [[2, 3], [4, 5]]
    with pytest.warns(UserWarning, match="'2' names both a cell and a class"):
        assert [end.rows.tolist() for end in read_ends(cells, ["2", "5"], "leiden", root="0")] == [[2], [5]]


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_cells_that_thin_out_in_a_fast_transition_are_not_separate_groups():
    adata = sc.datasets.krumsiek11()
    adata.obs_names_make_unique()
    tl.pseudotime(adata, root=0, **SHORT_FIT)
    tl.lineages(adata, label_key="cell_type")
    assert sorted(adata.obsm["gplvm_fates"]) == ["Ery", "Mk", "Mo", "Neu"]


SPUR_IS_AN_END = pytest.mark.xfail(strict=True, reason="only capture times tell a long spur from an early lineage")


@pytest.mark.parametrize("flaw", ["uneven", "gaps", "batches", pytest.param("transient", marks=SPUR_IS_AN_END)])
def test_the_flaws_of_an_experiment_make_no_false_ends(flaw):
    adata = flawed_tree(flaw, 2, seed=0)
    truth = adata.obs.truth
    table = expression.training_table(adata, InputSettings(), mask_var=None)
    trajectory, placement = fit_trajectory(table, None, root=truth.argmin(), seed=0, are_genes=True)
    end_cells = cdist(trajectory.ends.model.end_points, placement.scores).argmin(1)
    assert sorted(adata.obs.fate.iloc[end_cells]) == [0, 1]
    assert truth.iloc[end_cells].min() > 0.7
    assert spearmanr(placement.time, truth)[0] > 0.9


@pytest.mark.parametrize(("n_ends", "seed"), [(2, 0), (5, 201)])
def test_a_state_that_later_captures_lack_is_no_end(n_ends, seed):
    adata = flawed_tree("transient", n_ends, seed)
    truth = adata.obs.truth
    table = expression.training_table(adata, InputSettings(), mask_var=None)
    days = np.floor(5 * truth.to_numpy())
    trajectory, placement = fit_trajectory(table, None, truth.argmin(), 0, are_genes=True, capture_times=days)
    end_cells = cdist(trajectory.ends.model.end_points, placement.scores).argmin(1)
    assert sorted(adata.obs.fate.iloc[end_cells]) == list(range(n_ends))
    assert truth.iloc[end_cells].min() > 0.7


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        (["nobody"], "An end is 'nobody'"),
        ([9999], "An end is 9999"),
        (["c1", 1], "'c1' is given twice"),
        ([], "empty"),
        ([[True, False]], "a mask of 2 cells"),
        ([[]], "no cells"),
    ],
)
def test_bad_ends_are_named(forked, ends, message):
    with pytest.raises(ValueError, match=message):
        tl.lineages(forked, ends, copy=True)


def test_lineages_name_the_step_before(forked):
    with pytest.raises(ValueError, match=r"Run tl\.pseudotime first"):
        tl.lineages(course())
    with pytest.raises(ValueError, match="is the root"):
        tl.lineages(forked, [forked.obs.truth.idxmin()], copy=True)


@pytest.mark.slow
def test_capture_times_follow_the_branches_too():
    adata = tree(3)
    rng = np.random.default_rng(0)
    adata.obs["day"] = np.clip((adata.obs.truth + rng.normal(0, 0.1, 500)) * 3 // 1, 0, 2)
    curve = tl.pseudotime(adata, "day", prior_std=0.5, n_inducing=40, copy=True).obs.gplvm_pseudotime
    tl.pseudotime(adata, "day", root=adata.obs.truth.idxmin(), n_inducing=40)
    tl.lineages(adata)
    assert sorted(true_fates(adata)) == [0, 1, 2]
    assert spearmanr(adata.obs.gplvm_pseudotime, adata.obs.truth)[0] > spearmanr(curve, adata.obs.truth)[0]
    np.testing.assert_allclose(adata.obs.groupby("day").gplvm_pseudotime.mean(), [0, 1, 2], atol=0.1)


def test_unconnected_cells_are_flagged_and_spoil_nothing():
    adata = tree(2)
    rng = np.random.default_rng(0)
    stray = (np.arange(500) < 50) & (adata.obs.truth > 0.01)
    adata.X[stray] = rng.normal(0, 1.5, adata.n_vars) + rng.normal(0, 0.5, (stray.sum(), adata.n_vars))
    with pytest.warns(UserWarning, match="cells do not belong with the others: c0"):
        cells = rooted(adata, **SHORT_FIT).obs
    assert (cells.gplvm_foreign == stray).all()
    assert cells.gplvm_pseudotime_std[stray].min() > cells.gplvm_pseudotime_std[~stray].max()
    assert cells.gplvm_lineage[stray].isna().all()
    assert sorted(true_fates(adata)) == [0, 1]


def test_separate_groups_get_a_warning():
    rng = np.random.default_rng(0)
    adata = as_anndata(np.repeat(rng.standard_normal((3, 120)), 166, 0) + 0.5 * rng.standard_normal((498, 120)))
    with pytest.warns(UserWarning, match="separate groups"):
        tl.pseudotime(adata, root=0, **SHORT_FIT)


@pytest.mark.slow
def test_a_batch_for_each_day_gets_one_warning_and_a_true_batch_is_taken_out(recwarn):
    adata = tree(2)
    rng = np.random.default_rng(0)
    adata.obs["day"] = (adata.obs.truth * 4 // 1).astype(str)
    adata.obs["plate"] = rng.choice(list("abcd"), 500)
    tl.pseudotime(adata, root=adata.obs.truth.idxmin(), covariates="day", **SHORT_FIT)
    assert sum("confounded" in str(each.message) for each in recwarn) == 1
    recwarn.clear()
    adata.X += np.outer(adata.obs.plate == "a", rng.standard_normal(adata.n_vars))
    cells = rooted(adata, covariates="plate", **SHORT_FIT).obs
    assert not any("confounded" in str(each.message) for each in recwarn)
    assert (spearmanr(cells.gplvm_pseudotime, cells.truth)[0] > 0.97, sorted(true_fates(adata))) == (True, [0, 1])


def test_only_a_batch_that_follows_time_seems_confounded():
    adata = tree(2)
    rng = np.random.default_rng(0)
    batches = pd.DataFrame({"day": (adata.obs.truth * 4 // 1).astype(str), "plate": rng.choice(list("abcd"), 500)})
    table = expression.training_table(adata, InputSettings(), mask_var=None)
    with pytest.warns(UserWarning, match=r"confounded with time.*batch: day\."):
        warn_if_confounded(table, batches, are_genes=True)


def test_fates_are_probabilities_however_their_sums_round(forked):
    fates = results.read_fates(forked, results.read_map(forked, "gplvm_time"))
    scores = np.asarray(forked.obsm["gplvm_time_scores"])
    for n_trees in range(1, 12):  # their shares need not add up to exactly one
        repeated = fates._replace(trees=fates.trees[:1] * n_trees, leaves=fates.leaves[[0] * n_trees])
        probabilities = np.array(repeated.probabilities(3 * scores))
        assert probabilities.min() >= 0 and probabilities.max() <= 1


def test_each_lineage_has_its_own_trend_and_shares_the_trunk(forked):
    adata = tl.gene_trends(forked, "gplvm_lineage", copy=True)
    courses = get.trends(adata, list(adata.var_names[adata.var.kind == "parting"])).groupby(["gene", "lineage"])["mean"]
    first, last = (each.groupby("gene").std().mean() for each in (courses.first(), courses.last()))
    assert first < 0.15 < 0.8 < last
