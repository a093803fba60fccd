"""The command line, as a user meets it."""

import errno
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import gplvm
from gplvm.cli import app
from tests.support.common import ROOT, contents, hide, python, rmse, sheet, slow

NAMES = list("abcdefgh")
VERDICTS = ["score", "p_value", "foreign", "worst_column", "measured", "expected"]
FILES = ["columns.csv", "embedding.csv", "latent.png", "model.gplvm", "report.html", "summary.json"]


def write_data(path):
    values, latent = sheet()
    frame = pd.DataFrame(values, columns=NAMES)
    frame.insert(0, "id", [f"{row:03}" for row in range(80)])
    frame["side"] = np.where(latent[:, 0] > 0, "right", "left")
    frame["dose"] = latent[:, 1]
    frame.to_csv(path, index=False)


@pytest.fixture
def run(run):
    """Run commands in a folder that holds data.csv."""
    write_data("data.csv")
    return run


@pytest.fixture(scope="module")
def first_output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    write_data(folder / "data.csv")
    arguments = ["fit", str(folder / "data.csv"), "-o", str(folder / "out")]
    app([*arguments, "--model", "ppca", "--label", "side", "--drop", "dose"], standalone_mode=False)
    return folder / "out"


@pytest.fixture
def out(first_output, tmp_path):
    """The folder `out`, with what `gplvm fit` writes for data.csv."""
    return shutil.copytree(first_output, tmp_path / "out")


@pytest.mark.parametrize("model", ["bayesian", "ppca", *slow("gplvm", "pca")])
def test_fit_then_transform(run, model, tmp_path):
    status, printed = run(f"fit data.csv -o out --model {model} -q 2 --label side --drop dose --seed 1 --standardize")
    assert status == 0
    assert "Set aside as ids, text or labels: id, side" in printed
    assert sorted(contents(tmp_path / "out")) == FILES
    assert imread("out/latent.png").std() > 0.05

    fitted = gplvm.load("out/model.gplvm")
    table = pd.read_csv("out/embedding.csv", dtype={"id": str})
    assert fitted.standardize
    assert getattr(fitted, "random_state", 1) == 1
    assert list(table) == [
        "h1",
        "h2",
        "h1_std",
        "h2_std",
        "map_x",
        "map_y",
        "map_x_std",
        "map_y_std",
        "id",
        "side",
        *VERDICTS,
    ]
    assert table.id[7] == "007"
    np.testing.assert_allclose(table.iloc[:, :4], np.hstack([fitted.embedding_, fitted.embedding_std_]))
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["model"], summary["columns"], summary["n_rows"]) == (model, NAMES, 80)

    assert run("transform out/model.gplvm data.csv -o new.csv")[0] == 0
    assert rmse(pd.read_csv("new.csv")[["h1", "h2"]], fitted.embedding_) < 0.02


@pytest.mark.usefixtures("out")
def test_columns_are_matched_by_name_and_absent_ones_are_gaps(run):
    frame = pd.read_csv("data.csv")
    frame.iloc[:, ::-1].drop(columns="c").to_csv("other.csv", index=False)
    status, printed = run("transform out/model.gplvm other.csv -o new.csv")
    assert status == 0
    assert "treated as gaps: c" in printed
    model = gplvm.load("out/model.gplvm")
    rows = frame[NAMES].assign(c=np.nan)
    np.testing.assert_allclose(pd.read_csv("new.csv")[["h1", "h2"]], model.transform(rows))
    assert run("impute out/model.gplvm other.csv -o filled.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("filled.csv").c, model.impute(rows).c)


@pytest.mark.usefixtures("out")
def test_impute_changes_only_the_gaps(run):
    frame = pd.read_csv("data.csv", dtype={"id": str})
    frame[NAMES] = hide(frame[NAMES], 0.2)
    frame.to_csv("gaps.csv", index=False, float_format="%.3f", na_rep="NA")
    assert run("impute out/model.gplvm gaps.csv -o filled.csv --std")[0] == 0
    before, after = (pd.read_csv(name, dtype=str) for name in ("gaps.csv", "filled.csv"))
    pd.testing.assert_frame_equal(after[before.columns].mask(before.isna()), before)
    filled, std = gplvm.load("out/model.gplvm").impute(before[NAMES].astype(float), return_std=True)
    np.testing.assert_allclose(after[NAMES + [f"{name}_std" for name in NAMES]].astype(float), np.hstack([filled, std]))


@pytest.mark.usefixtures("no_picture")
def test_the_summary_the_files_and_the_page_agree_with_assess(run, visit, tmp_path):
    frame = pd.read_csv("data.csv", dtype={"id": str})
    frame.loc[11, "c"] += 3
    frame.to_csv("data.csv", index=False)
    printed = run("fit data.csv -o out --model ppca -q 4 --drop dose")[1]
    found = gplvm.assess(gplvm.load("out/model.gplvm"), gplvm.read_table("data.csv"))
    summary = json.loads(Path("out/summary.json").read_text())
    rows = pd.read_csv("out/embedding.csv")
    assert repr(found) in printed
    np.testing.assert_allclose(summary["explained"], found.dimensions.explained)
    pd.testing.assert_frame_equal(pd.read_csv("out/columns.csv", index_col="column"), found.columns)
    np.testing.assert_allclose(rows[["score", "p_value"]], found.rows[["score", "p_value"]])
    assert (summary["n_foreign"], rows.foreign[11], rows.worst_column[11]) == (rows.foreign.sum(), True, "c")
    page = visit(tmp_path / "out/report.html")
    assert page.texts("#findings li")[:-1] == repr(found).splitlines()
    assert page.texts("#needed")[0].startswith(f"{summary['n_needed']} dimensions matter")


@pytest.mark.usefixtures("out")
@pytest.mark.parametrize("command", ["transform", "impute"])
def test_foreign_rows_are_flagged_with_a_warning(run, command):
    frame = pd.DataFrame(sheet(6, seed=1)[0], columns=NAMES).assign(score="mine")
    frame.loc[1, "d"] = -500
    frame.loc[3, "a"] = np.nan
    frame.to_csv("new.csv", index=False)
    _, printed = run(f"{command} out/model.gplvm new.csv -o result.csv")
    written = pd.read_csv("result.csv")
    assert re.search(
        r"Warning: 1 of the 6 rows is unlike .* Check row 3 \(d is .*, where the rest predict .*\)", printed
    )
    assert written.foreign.tolist() == [False, True, False, False, False, False]
    assert (written.score[1], written.score_2.idxmin(), written.worst_column[1]) == ("mine", 1, "d")
    frame.drop(1).to_csv("new.csv", index=False)
    assert "Warning" not in run(f"{command} out/model.gplvm new.csv -o result.csv")[1]


@pytest.mark.usefixtures("out")
def test_a_filled_table_can_be_fitted_without_its_scores(run):
    run("impute out/model.gplvm data.csv -o once.csv")
    run("impute out/model.gplvm once.csv -o twice.csv")
    assert gplvm.read_table("twice.csv").columns.tolist() == [*NAMES, "dose"]


def test_covariates_are_read_from_their_columns(run):
    frame = pd.read_csv("data.csv")
    model = gplvm.PPCA().fit(frame[NAMES], covariates=frame[["side", "dose"]])
    gplvm.save(model, "corrected.gplvm")
    assert run("transform corrected.gplvm data.csv -o new.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("new.csv")[["h1", "h2"]], model.embedding_)
    frame.drop(columns="side").to_csv("fewer.csv", index=False)
    assert "covariates names 'side'" in run("impute corrected.gplvm fewer.csv -o new.csv")[0]


@pytest.mark.usefixtures("no_picture")
def test_shuffled_numbers_are_ids_and_an_empty_row_is_reported(run):
    frame = pd.read_csv("data.csv", index_col="id")[NAMES].sample(frac=1, random_state=0).rename_axis("subject")
    lines = frame.to_csv().splitlines()
    Path("mixed.csv").write_text("\n".join([*lines[:3], "," * 8, *lines[3:]]))
    printed = run("fit mixed.csv -o out --model ppca")[1]
    assert "Set aside as ids, text or labels: subject" in printed
    assert "are empty, and were skipped: 4" in printed


def test_a_model_fitted_on_an_array_matches_columns_by_position(run):
    model = gplvm.PPCA().fit(sheet()[0])
    gplvm.save(model, "array.gplvm")
    assert "8 unnamed columns" in run("transform array.gplvm data.csv -o new.csv")[0]
    pd.read_csv("data.csv").drop(columns="dose").to_csv("eight.csv", index=False)
    assert run("transform array.gplvm eight.csv -o new.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("new.csv")[["h1", "h2"]], model.embedding_)


@pytest.mark.parametrize(
    "options", [{"index": True}, {"encoding": "utf-8-sig", "lineterminator": "\r\n"}, {"quoting": 1}], ids=str
)
@pytest.mark.usefixtures("no_picture")
def test_files_as_they_are_saved(run, out, options):
    pd.read_csv("data.csv")[NAMES].to_csv("saved.csv", **{"index": False} | options)
    assert run("fit saved.csv -o again --model ppca")[0] == 0
    np.testing.assert_allclose(pd.read_csv("again/embedding.csv").h1, pd.read_csv(out / "embedding.csv").h1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n3,2\n1,oops\n5,6\n", "", "Row 3, column 'b' holds 'oops'"),
        ("a,b\n3,2\n1,inf\n5,6\n", "", "Row 3, column 'b' holds 'inf'"),
        ('a,b\n3.5,"2,5"\n1,"4,5"\n', "", "Row 2, column 'b' holds '2,5'"),
        ("a,b\n3,\n1,\n5,\n", "", "Column 'b' is empty"),
        ("a,b\nx,y\nz,w\n", "--model bayesian", "no numeric columns"),
        ("a,b\n1,2\n3\n", "", "Row 3 of bad.csv has 1 cells"),
        ("a,a\n1,2\n3,4\n", "", "more than one column named 'a'"),
        ("0.5,1.5\n1,2\n3,4\n", "", "Add a header row"),
        ("0.5,1.5,7\n1,2,3\n3,4,1\n", "", "Add a header row"),
        ("a,é\n1,2\n3,4\n", "--encoding utf-8", "--encoding cp1252"),
        ("", "", "has no data"),
        ("a,b\n3,2\n1,4\n", "--label c", "--label names 'c', which is not a column. Choose from: a, b"),
        ("a,b\n3,2\n1,4\n", "--drop a,z", "--drop names 'z'"),
    ],
)
def test_bad_input_is_named_and_earlier_output_stays(run, out, text, options, message):
    before = contents(out)
    (out.parent / "bad.csv").write_text(text, encoding="latin-1")
    assert message in run(f"fit bad.csv -o out {options}")[0]
    assert contents(out) == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nowhere.csv -o out", "No such file"),
        ("transform data.csv data.csv -o new.csv", "not a gplvm model"),
        ("transform out/model.gplvm out/embedding.csv -o new.csv", "none of the model's columns"),
        ("transform out/model.gplvm data.csv -o out", "is a folder"),
        ("impute out/model.gplvm data.csv -o data.csv", "would overwrite an input"),
    ],
)
@pytest.mark.usefixtures("out")
def test_wrong_paths_are_named(run, command, message):
    assert message in run(command)[0]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failure_in_the_last_file_leaves_all_the_earlier_ones(run, out, failure, monkeypatch):
    def fail(*_, **__):
        raise failure

    before = contents(out)
    monkeypatch.setattr(Figure, "savefig", fail)
    assert run("fit data.csv -o out --model pca")[0] != 0
    assert contents(out) == before


@pytest.mark.usefixtures("no_picture")
def test_warnings_are_printed_and_kept(run, tmp_path):
    pd.read_csv("data.csv").eval("b = 1000 * b").to_csv("data.csv", index=False)
    assert "Warning: Column 'b'" in run("fit data.csv -o out --model pca")[1]
    assert "Column 'b'" in json.loads((tmp_path / "out/summary.json").read_text())["warnings"][0]


def test_the_page_has_the_files_labels_warnings_and_pictures(run, visit, tmp_path):
    lines = Path("data.csv").read_text().splitlines()
    Path("data.csv").write_text("\n".join([*lines[:3], "", *lines[3:]]))
    assert "as in --image 28x28" in run("fit data.csv -o out --image big")[0]
    assert "2x4 do not match the 9 columns" in run("fit data.csv -o out --image 2x4")[0]
    assert run("fit data.csv -o out --model pca --label side --id id --drop dose --image 2x4")[0] == 0
    page = visit(tmp_path / "out/report.html")
    assert "are empty, and were skipped: 4" in page.frame.inner_text("#warnings")
    assert page.frame.locator("#key button").all_inner_texts() == ["left", "right"]
    assert "dose" not in page.frame.text_content("#colour")
    assert page.read("['height', 'width'].map((side) => view.holder.querySelector('canvas')[side])") == [2, 4]
    np.testing.assert_allclose(page.find("007")[0], gplvm.load("out/model.gplvm").embedding_[7])


def test_text_stays_text(run):
    pd.read_csv("data.csv").assign(**{"@kind": ["=1+1", r"$\frac{$", "-3", "_x"] * 20}).to_csv("data.csv", index=False)
    assert run("fit data.csv -o out --model pca --label @kind")[0] == 0
    assert pd.read_csv("out/embedding.csv")["'@kind"][:4].tolist() == ["'=1+1", r"$\frac{$", "-3", "_x"]


@pytest.mark.slow
def test_the_default_demo_shows_a_clear_picture_and_good_fills_with_fair_intervals(run):
    status, printed = run("demo")
    assert status == 0
    in_picture, in_pca = map(int, re.search(r"picture, (\d+)%.* PCA's, (\d+)%", printed).groups())
    assert in_picture > 90 > 70 > in_pca
    ours, neighbours, mean = map(
        float, re.search(r"error is ([\d.]+), against ([\d.]+) .* and ([\d.]+) ", printed).groups()
    )
    assert ours < min(1.05 * neighbours, 0.7 * mean)
    assert float(re.search(r"skill of ([\d.]+)", printed)[1]) > 0.6
    assert "Error bars are fair" in printed
    assert imread("gplvm-demo/digits.png").std() > 0.05

    next_command = printed.split("Try next: gplvm ")[1].strip()
    assert next_command in (ROOT / "README.md").read_text()
    status, printed_next = run(next_command)
    assert status == 0
    skills = [float(re.search(r"skill of ([\d.]+)", each)[1]) for each in (printed, printed_next)]
    assert skills[1] == pytest.approx(skills[0], abs=0.07)
    assert "Error bars are fair" in printed_next
    assert min(json.loads(Path("out/summary.json").read_text())["shares"]) > 0.01


@pytest.mark.slow
def test_the_demo_of_four_models(run):
    status, printed = run("demo s-curve")
    assert status == 0
    assert "Bayesian GPLVM  2 dimensions" in printed
    assert imread("gplvm-demo/s-curve.png").std() > 0.05
    assert run(printed.split("Try next: gplvm ")[1] + " --model pca")[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model pca --encoder", "--model pca has no --encoder"),
        ("--model ppca --checkpoint fit.npz", "--model ppca has no --checkpoint"),
        ("--model gplvm --likelihood poisson", "--model gplvm has only normal noise"),
        ("--model views", "Give --view NAME=PATTERN"),
    ],
)
def test_an_option_that_the_model_lacks_is_named(run, options, message):
    assert message in run(f"fit data.csv -o out {options}")[0]


def test_the_oil_loader_matches_the_published_table(data_folder, oil, tmp_path, monkeypatch):
    monkeypatch.setenv("GPLVM_CACHE", str(shutil.copytree(data_folder / "oil" / "original", tmp_path / "cache")))
    readings, regimes = gplvm.datasets.oil_flow()
    np.testing.assert_allclose(readings, oil[0].iloc[:, :12])
    assert regimes.map({"homogeneous": 0, "annular": 1, "stratified": 2}).tolist() == oil[0].label.tolist()


def test_the_oil_demo_says_what_to_do_offline(run, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(pooch.Pooch, "fetch", offline)
    assert "Check your connection, or put DataTrn.txt" in run("demo oil")[0]


def test_help_imports_neither_jax_nor_scikit_learn():
    code = "import sys; from gplvm.cli import app; app(['fit', '--help'], standalone_mode=False)"
    printed = python(code + "; print('jax' in sys.modules or 'sklearn' in sys.modules)")
    assert "embedding.csv" in printed
    assert printed.endswith("False\n")
