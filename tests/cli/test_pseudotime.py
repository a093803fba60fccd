"""`gplvm pseudotime` and the Guo demo, as a user meets them."""

import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.sparse import csr_matrix
from sklearn.decomposition import PCA

import gplvm
from tests.support.cells import course, sequenced_mice, tree, with_empty_droplets, write_tenx
from tests.support.common import contents

pytestmark = pytest.mark.xdist_group("cells")


@pytest.fixture
def run(run):
    """Run commands in a folder that holds cells.csv."""
    adata = course()
    adata.to_df().assign(day=[f"{time:.0f}h" for time in adata.obs.hours], kind="=1+1").to_csv("cells.csv")
    return run


def test_a_csv_gives_the_librarys_result(run, timed, tmp_path):
    assert run("pseudotime cells.csv -o out --time day --label kind")[0] == 0
    table = pd.read_csv("out/pseudotime.csv")
    assert list(table)[:7] == ["cell", "pseudotime", "pseudotime_std", "day", "kind", "foreign", "lineage"]
    assert (table.cell[7], table.kind[7]) == ("c7", "'=1+1")
    np.testing.assert_allclose(table.pseudotime, timed.obs.gplvm_pseudotime, atol=0.01)
    np.testing.assert_allclose(anndata.read_h5ad("out/result.h5ad").obs.gplvm_pseudotime, table.pseudotime)
    assert pd.read_csv("out/genes.csv").score.is_monotonic_decreasing
    assert json.loads((tmp_path / "out/summary.json").read_text())["genes"] == list(timed.var_names)
    assert [imread(path).std() > 0.05 for path in (tmp_path / "out").glob("*.png")] == [True] * 6


def test_cells_without_names_are_numbered_alike_in_every_output(run, visit, tmp_path):
    """`row` is the line of the file, as in a spreadsheet, and `row_number` leaves out the header."""
    cells = pd.read_csv("cells.csv", index_col=0)
    cells.to_csv("cells.csv", index=False)
    assert run("pseudotime cells.csv -o out --time day --label day")[0] == 0
    page = visit(tmp_path / "out/report.html")
    table = pd.read_csv("out/pseudotime.csv", index_col="row")
    page.find("12h")
    rows = page.exported()
    np.testing.assert_allclose(rows.g0, cells.g0.iloc[rows.row_number - 1])
    assert rows.row.tolist() == (rows.row_number + 1).tolist() == table.index[table.day == "12h"].tolist()


@pytest.mark.slow
def test_counts_in_an_h5ad_with_a_second_table(run):
    adata = course()
    rng = np.random.default_rng(0)
    plate = rng.integers(2, size=160)
    counts = rng.poisson(30 * np.exp(adata.X + np.outer(plate, rng.standard_normal(24))))
    anndata.AnnData(None, adata.obs[[]], adata.var, layers={"counts": csr_matrix(counts)}).write_h5ad("cells.h5ad")
    adata.obs.assign(plate=plate)[::-1].to_csv("more.csv")
    options = "--cells more.csv --time hours --batch plate --layer counts --drop g0"
    assert run(f"pseudotime cells.h5ad -o out {options}")[0] == 0
    result = anndata.read_h5ad("out/result.h5ad")
    np.testing.assert_array_equal(result.layers["counts"].toarray(), counts[:, 1:])
    assert np.corrcoef(result.obs.gplvm_pseudotime, adata.obs.truth)[0, 1] > 0.98


@pytest.mark.slow
def test_numbered_cells_keep_their_numbers_and_their_own_annotations(run):
    adata = course()
    adata.obs.index = pd.Index(np.random.default_rng(0).permutation(900)[:160].astype(str), name="well")
    adata.to_df().to_csv("cells.csv")
    adata.obs[::-1].to_csv("more.csv")
    assert run("pseudotime cells.csv -o out --cells more.csv --time hours")[0] == 0
    table = pd.read_csv("out/pseudotime.csv", dtype={"cell": str})
    assert (table.cell.tolist(), table.hours.tolist()) == (list(adata.obs_names), adata.obs.hours.tolist())
    assert len(pd.read_csv("out/genes.csv")) == 24
    adata.to_df().round().to_csv("cells.csv", index=False)
    assert "a first column that names each cell" in run("pseudotime cells.csv -o out --cells more.csv")[0]


def test_a_10x_folder_goes_from_counts_to_fates_and_tests(run, tmp_path):
    adata = tree(2, 160, n_genes=25, noise=0.1)
    rng = np.random.default_rng(0)
    cells = adata.obs.assign(drug=rng.choice(["no", "yes"], 160))
    genes = ["g0", "g0", *adata.var_names[2:]]
    adata.X[:, 2] += cells.drug == "yes"
    write_tenx(tmp_path, rng.poisson(50 * np.exp(adata.X / 2)), adata.obs_names, genes)
    cells.assign(mouse=rng.integers(4, size=160)).to_csv("more.csv")
    ends = " ".join(f"--end {'AB'[fate]}={lineage.truth.idxmax()}" for fate, lineage in cells.groupby("fate"))
    options = f"--root {cells.truth.idxmin()} {ends} --cells more.csv --condition drug --sample mouse"
    status, printed = run(f"pseudotime v3 -o out {options}")
    assert (status, "End states: A, B" in printed) == (0, True)
    table = pd.read_csv("out/pseudotime.csv")
    tests = pd.read_csv("out/tests.csv").groupby("test").first()
    assert np.corrcoef(table.pseudotime, cells.truth)[0, 1] > 0.9
    assert (table["fate:B"].round().to_numpy() == cells.fate)[cells.truth > 0.9].all()
    assert (tests.gene["conditions"], list(tests.index)) == ("g2", ["conditions", "lineages", "time"])
    assert sorted(pd.read_csv("out/branches.csv").ends) == ["A", "A, B", "B"]
    assert "More than one gene" in json.loads((tmp_path / "out/summary.json").read_text())["warnings"][0]
    (tmp_path / "v3/barcodes.tsv.gz").unlink()
    assert "no barcodes.tsv beside" in run("pseudotime v3 -o out")[0]


@pytest.mark.slow
def test_an_unfiltered_10x_matrix_gives_the_cells_alone_and_a_logged_one_is_not_logged_again(run, tmp_path):
    adata = sequenced_mice(0, n_cells=200)
    barcodes = [*adata.obs_names, *(f"empty{number}" for number in range(1800))]
    write_tenx(tmp_path, with_empty_droplets(adata.X, 1800), barcodes, list(adata.var_names))
    root = adata.obs.truth.idxmin()
    status, printed = run(f"pseudotime v2 -o raw --root {root}")
    assert (status, "1800 of 2000 barcodes" in printed) == (0, True)
    from_raw = pd.read_csv("raw/pseudotime.csv")
    assert from_raw.cell.tolist() == list(adata.obs_names)
    assert np.corrcoef(from_raw.pseudotime, adata.obs.truth)[0, 1] > 0.85

    logged = anndata.read_h5ad("raw/result.h5ad").layers["log_normalized"].toarray()
    (tmp_path / "logged").mkdir()
    write_tenx(tmp_path / "logged", np.c_[logged, np.zeros(200)], adata.obs_names, list(adata.var_names))
    assert run(f"pseudotime logged/v2 -o out --root {root}")[0] == 0
    np.testing.assert_allclose(pd.read_csv("out/pseudotime.csv").pseudotime, from_raw.pseudotime, atol=0.01)


@pytest.mark.slow
def test_an_integrated_embedding_orders_the_cells_and_the_genes_are_still_tested(run):
    adata = tree(2, 300)
    adata.obsm["X_harmony"] = PCA(10).fit_transform(adata.X)
    adata.obs["type"] = np.where(adata.obs.truth > 0.8, np.array(["A", "B"])[adata.obs.fate], "early")
    adata.obs["plate"] = np.arange(300) % 2
    adata.X += np.outer(adata.obs.plate, np.random.default_rng(0).normal(0, 2, adata.n_vars))
    adata.write_h5ad("cells.h5ad")
    options = f"--root {adata.obs.truth.idxmin()} --use-rep X_harmony --batch plate --label type --end A --end B"
    status, printed = run(f"pseudotime cells.h5ad -o out {options}")
    assert (status, "End states: A, B" in printed) == (0, True)
    assert np.corrcoef(pd.read_csv("out/pseudotime.csv").pseudotime, adata.obs.truth)[0, 1] > 0.95
    q_values = pd.read_csv("out/tests.csv").query("test == 'time'").set_index("gene").q_value
    assert ((q_values[adata.var_names] < 0.05) == (adata.var.kind != "flat")).mean() > 0.9


@pytest.mark.slow
def test_a_root_and_a_second_dimension(run):
    truth = course().obs.truth
    assert run(f"pseudotime cells.csv -o out --root {truth.idxmax()} -q 2")[0] == 0
    table = pd.read_csv("out/pseudotime.csv")
    assert list(table)[3:5] == ["h2", "h2_std"]
    assert np.corrcoef(table.pseudotime, truth)[0, 1] < -0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cells.csv --time dya", "--time names 'dya'"),
        ("cells.csv --time day --root c0", "time_key or root, but not both"),
        ("cells.csv --root nobody", "The root is 'nobody'"),
        ("cells.csv --time day --normalize", "--normalize needs counts"),
        ("cells.csv --time day --layer counts", "layer names 'counts'"),
        ("cells.csv --time day --prior-std 0", "prior_std must be a positive number"),
        ("out/result.h5ad --time day", "would overwrite an input"),
        ("cells.csv --root c0 --end nobody", "An end is 'nobody'"),
        ("cells.csv --root c0 --condition kind", "'kind', which has only the class"),
        ("cells.csv --root c0 --use-rep X_harmony", "use_rep names 'X_harmony'"),
        ("out --root c0", "0 files named like matrix.mtx"),
        ("damaged.h5ad", "damaged.h5ad is damaged"),
    ],
)
def test_bad_input_is_named_and_earlier_output_stays(run, tmp_path, arguments, message):
    (tmp_path / "out").mkdir()
    for name in ("out/result.h5ad", "damaged.h5ad"):
        (tmp_path / name).write_text("earlier")
    assert message in run(f"pseudotime {arguments} -o out")[0]
    assert contents(tmp_path / "out") == {"result.h5ad": b"earlier"}


@pytest.mark.slow
def test_the_guo_demo(run, data_folder, tmp_path, monkeypatch, request):
    monkeypatch.setenv("GPLVM_CACHE", str(tmp_path))
    shutil.copy(data_folder / "guo" / "guo_qpcr.csv", tmp_path)
    genes, stages = gplvm.datasets.guo()
    table = pd.read_csv(data_folder / "guo" / "guo.csv")
    np.testing.assert_allclose(genes, table[genes.columns], atol=1e-6)
    assert stages.tolist() == table.stage.tolist()
    status, printed = run("demo guo")
    assert status == 0
    assert "Try next: gplvm pseudotime" in printed
    assert imread("gplvm-demo/guo.png").std() > 0.05
    means = pd.read_csv("gplvm-demo/guo.csv").groupby("stage").mean().loc[["64 TE", "64 PE", "64 EPI"]]
    assert means[["Cdx2", "Gata4", "Nanog"]].idxmax().tolist() == list(means.index)
    page = request.getfixturevalue("visit")(tmp_path / "gplvm-demo/report.html")
    page.find("16")
    rows = page.exported()
    assert (rows.row_number - 1).tolist() == np.flatnonzero(stages == "16").tolist()
