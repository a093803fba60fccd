"""Real cells, shuffled, with default settings. `benchmarks/single_cell.py` repeats these beside other methods."""

import anndata
import pytest
import scanpy as sc
from cells import hidden_time_auc, hide_times, phase_accuracy, published
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from support import neighbour_errors

from gplvm.singlecell import tl


def test_guo_parts_te_from_icm_and_then_pe_from_epi(data_folder):
    adata = tl.pseudotime(published(data_folder, "guo"), "time", 2, copy=True)
    points, stage = adata.obsm["X_gplvm_time"] / adata.obsm["X_gplvm_time"].std(0), adata.obs.stage
    assert neighbour_errors(points, stage) <= 20
    for pair in (["32 TE", "32 ICM"], ["64 PE", "64 EPI"]):
        chosen = stage.isin(pair).to_numpy()
        assert cross_val_score(LogisticRegression(C=100), points[chosen], stage[chosen] == pair[0]).mean() > 0.9


def test_windram_recovers_the_hidden_hours(data_folder):
    cells = tl.pseudotime(published(data_folder, "windram"), "time", copy=True).obs
    assert spearmanr(cells.gplvm_pseudotime, cells.true_hours).statistic >= 0.997


@pytest.mark.parametrize(("name", "least"), [("kouno", 0.77), ("klein", 0.95)])
def test_hidden_capture_times_are_told_apart(data_folder, name, least):
    adata = hide_times(published(data_folder, name))
    assert hidden_time_auc(tl.pseudotime(adata, "merged", copy=True)) >= least  # the given times alone have 0.5


@pytest.mark.slow
def test_mcdavids_phases_part_on_the_ring(data_folder):
    adata = tl.cell_cycle(published(data_folder, "mcdavid"), copy=True)
    assert phase_accuracy(adata.obs.gplvm_angle, adata.obs.phase) > 0.74  # the commonest phase has 0.39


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
