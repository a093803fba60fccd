"""Real cells, shuffled, with default settings. `benchmarks/single_cell.py` repeats these beside other methods."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from gplvm.singlecell import get, tl
from tests.support.cells import (
    SHORT_FIT,
    TRUE_ENDS,
    hidden_time_auc,
    hide_times,
    medoid,
    phase_accuracy,
    published,
    ring_agreement,
    snapshot,
)
from tests.support.common import neighbour_errors


def test_guo_parts_te_from_icm_and_then_pe_from_epi(data_folder):
    adata = tl.pseudotime(published(data_folder, "guo"), "time", 2, copy=True)
    points = adata.obsm["X_gplvm_time"] / adata.obsm["X_gplvm_time"].std(0)
    stage = adata.obs.stage
    assert neighbour_errors(points, stage) <= 20
    for pair in (["32 TE", "32 ICM"], ["64 PE", "64 EPI"]):
        chosen = stage.isin(pair).to_numpy()
        assert cross_val_score(LogisticRegression(C=100), points[chosen], stage[chosen] == pair[0]).mean() > 0.9


def test_windram_recovers_the_hidden_hours(data_folder):
    cells = tl.pseudotime(published(data_folder, "windram"), "time", copy=True).obs
    assert spearmanr(cells.gplvm_pseudotime, cells.true_hours).statistic >= 0.997


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("kouno", 0.77), ("klein", 0.95)])
def test_hidden_capture_times_are_told_apart(data_folder, name, least):
    adata = hide_times(published(data_folder, name))
    assert hidden_time_auc(tl.pseudotime(adata, "merged", copy=True)) >= least  # the given times alone have 0.5


@pytest.mark.slow
def test_a_curve_that_follows_depth_gives_way_to_the_trees(data_folder):
    adata = hide_times(snapshot(data_folder, "shalek")[0])
    assert hidden_time_auc(tl.pseudotime(adata, "merged", copy=True)) > 0.7  # DPT has 0.68, and the curve 0.55


@pytest.mark.slow
def test_a_curve_that_follows_the_captures_worse_gives_way_to_the_trees(data_folder):
    adata = hide_times(published(data_folder, "moignard")[:800].copy())
    assert hidden_time_auc(tl.pseudotime(adata, "merged", copy=True)) > 0.68  # on all the cells, DPT has 0.66


@pytest.mark.slow
def test_mcdavids_phases_part_on_the_ring(data_folder):
    adata = tl.cell_cycle(published(data_folder, "mcdavid"), copy=True)
    assert phase_accuracy(adata.obs.gplvm_angle, adata.obs.phase) > 0.74  # the commonest phase has 0.39


@pytest.mark.slow
def test_a_scanpy_workflow(data_folder, tmp_path):
    adata = anndata.read_h5ad(data_folder / "single_cell" / "pbmc68k_reduced.h5ad")
    tl.embed(adata)
    sc.pp.neighbors(adata, use_rep="X_gplvm")
    sc.tl.diffmap(adata)
    ax = sc.pl.embedding(adata, "gplvm", color="bulk_labels", show=False)
    assert len(ax.collections[0].get_offsets()) == 700
    adata.write_h5ad(tmp_path / "pbmc.h5ad")
    points = anndata.read_h5ad(tmp_path / "pbmc.h5ad").obsm["X_gplvm"]
    ours, naive = (
        cross_val_score(KNeighborsClassifier(15), x, adata.obs.bulk_labels).mean() for x in (points, adata.X)
    )
    assert ours > max(naive, 0.75)


def with_lineages(folder, name, **options):
    """The times and the fates come from the trees alone, so the map that follows them is cut short."""
    adata, root = snapshot(folder, name)
    tl.pseudotime(adata, root=root, **SHORT_FIT, **options)
    tl.lineages(adata, label_key="label")
    return adata, root


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
def test_guo_from_a_root_alone(data_folder, seed):
    adata, root = with_lineages(data_folder, "guo", random_state=seed)
    cells = adata.obs
    fates = adata.obsm["gplvm_fates"]
    assert cells.gplvm_pseudotime[root] == 0
    assert spearmanr(cells.gplvm_pseudotime, cells.time).statistic >= 0.85
    assert sorted(fates) == ["64 EPI", "64 PE", "64 TE"]
    assert (fates.idxmax(axis=1) == cells.label)[cells.time == 6].mean() >= 0.95
    assert cells.gplvm_lineage[cells.time <= 2].isna().all()
    assert fates[cells.time <= 2].to_numpy().max() < 0.8

    tl.gene_tests(adata, "lineages")
    markers = get.tests(adata, ["64 PE", "64 EPI"]).loc[["Pdgfra", "Gata4", "Nanog", "Sox2"]]
    assert (markers.q_value < 0.05).all()
    assert np.sign(markers.effect).tolist() == [1, 1, -1, -1]
    adata.obs["random"] = np.random.default_rng(0).choice(["a", "b"], len(adata))
    assert get.tests(tl.gene_tests(adata, "random", copy=True)).q_value.min() > 0.05


@pytest.mark.slow
def test_the_worms_neuron_types_are_its_ends(data_folder):
    assert set(with_lineages(data_folder, "packer")[0].obsm["gplvm_fates"]) >= {"ADL", "ASG", "AWA", "AWB", "AWC"}


@pytest.mark.slow
def test_klein_from_a_root_alone_says_that_its_order_is_uncertain(data_folder):
    with pytest.warns(UserWarning, match="order is a guess|disagree on the order"):
        cells = with_lineages(data_folder, "klein")[0].obs
    assert cells.gplvm_pseudotime_std.median() > 0.05
    assert spearmanr(cells.gplvm_pseudotime, cells.time).statistic > 0.75  # DPT follows the depth, and has 0.50


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The expression values look like raw counts")
def test_pauls_marker_genes_part_the_erythroid_lineage_from_the_myeloid(data_folder):
    """The erythroid cells detect few of these 23 genes, which is no sign of damage."""
    genes = pd.read_csv(data_folder / "single_cell" / "paul_expression.csv", index_col=0)
    monocle = pd.read_csv(data_folder / "single_cell" / "paul_cells.csv", index_col=0)
    adata = anndata.AnnData(genes[::4], monocle[::4])
    tl.pseudotime(adata, root=medoid(adata[adata.obs.monocle_pseudotime < 0.05]), **SHORT_FIT)
    tl.lineages(adata, label_key="monocle_state")
    assert sorted(adata.obsm["gplvm_fates"]) == ["2", "3"]


def test_olssons_monocytes_and_granulocytes_are_sister_lineages(data_folder):
    adata, _ = with_lineages(data_folder, "olsson")
    label = adata.obs.label
    medoids = {name: medoid(adata[label == name]) for name in ("Mono", "Gran")}
    assert spearmanr(adata.obs.gplvm_pseudotime, adata.obs.time).statistic > 0.9  # DPT has 0.93

    for ends in (None, medoids, ["Mono", "Gran"]):
        tl.lineages(adata, ends, label_key="label")
        fates = adata.obsm["gplvm_fates"].groupby(label).mean()
        granulocyte_end = fates.loc["Gran"].idxmax()  # unaided, it is at their next stage
        assert granulocyte_end in ("Gran", "Myelocyte")
        assert min(fates.loc["Mono", "Mono"], fates.loc["Gran", granulocyte_end]) >= 0.7
        tl.gene_tests(adata, "lineages")
        markers = get.tests(adata, ["Mono", granulocyte_end]).loc[["Irf8", "Gfi1"]]
        assert (markers.q_value < 0.05).all()
        assert np.sign(markers.effect).tolist() == [1, -1]


@pytest.mark.parametrize(("name", "best_peer"), [("chu", 0.80), pytest.param("bargaje", 0.87, marks=pytest.mark.slow)])
def test_a_time_course_runs_forwards_and_ends_at_its_last_stages(data_folder, name, best_peer):
    adata, _ = with_lineages(data_folder, name)
    cells = adata.obs
    assert spearmanr(cells.gplvm_pseudotime, cells.time).statistic >= best_peer - 0.03
    assert set(cells.label[adata.uns["gplvm_lineages"]["ends"].cell]) <= TRUE_ENDS[name][0]

    passing, last = (medoid(adata[cells.time == time]) for time in (24, cells.time.max()))
    tl.lineages(adata, {"passing": passing, "last": last})
    support = adata.uns["gplvm_lineages"]["ends"].support
    assert support["passing"] < 0.1 and support["last"] > 0.7


@pytest.mark.slow
def test_labels_are_carried_to_held_out_blood_cells(data_folder):
    adata = anndata.read_h5ad(data_folder / "single_cell" / "pbmc68k_reduced.h5ad")
    held_out = np.random.default_rng(0).random(700) < 0.3
    old = tl.embed(adata[~held_out], copy=True)
    new = adata[held_out].copy()
    truth = new.obs.pop("bulk_labels")
    tl.ingest(new, old, obs="bulk_labels")
    naive = make_pipeline(PCA(30, random_state=0), KNeighborsClassifier(15)).fit(old.X, old.obs.bulk_labels)
    assert (new.obs.bulk_labels == truth).mean() >= naive.score(new.X, truth)
    assert new.obs.gplvm_foreign.mean() < 0.05


@pytest.mark.slow
def test_the_cell_cycle_is_closer_to_hsiaos_imaging_than_two_principal_components(data_folder):
    adata = tl.cell_cycle(snapshot(data_folder, "hsiao")[0], copy=True)
    naive = np.arctan2(*PCA(2).fit_transform(adata.X).T)
    assert ring_agreement(adata.obs.gplvm_angle, adata.obs.theta) > ring_agreement(naive, adata.obs.theta)
