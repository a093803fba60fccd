"""The manual's code runs, and its reference is whole."""

import re
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_digits

from gplvm import mocap
from tests.manual.test_interface import interface
from tests.support.common import ROOT, rmse, run_page


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_command_reference_names_every_command_and_flag():
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    for line in (line for line in interface() if line.startswith("gplvm ")):
        assert re.match(r"gplvm (mocap |multioutput |campaign |process )?\w+", line)[0] in page
        for flags in re.findall(r"(?<= )-\S+", line):
            assert any(re.search(rf"{flag}\b", page) for flag in flags.split("/")), line


def test_the_quick_start_runs(tmp_path):
    (tmp_path / "gplvm-demo").mkdir()
    digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
    digits[:100].to_csv("gplvm-demo/digits.csv", index=False)
    assert run_page("docs/index.md")["model"].n_features_in_ == 64
    assert (tmp_path / "report.html").exists()


def test_the_tutorial_draws_the_pictures_that_it_shows(tmp_path):
    run_page("docs/tutorial.md")
    shown = re.findall(r"\(images/(.+)\)", (ROOT / "docs/tutorial.md").read_text("utf-8"))
    assert sorted(path.name for path in tmp_path.glob("*.png")) == sorted(shown)


@pytest.mark.xdist_group("mixed")
def test_the_page_on_ordinary_tables_runs():
    page = run_page("docs/any-table.md")
    assert page["filled"].notna().all(axis=None) and page["synthetic"].shape == (1000, 10)


@pytest.mark.slow
def test_the_page_on_images_and_spectra_draws_the_pictures_that_it_shows(tmp_path):
    run_page("docs/images-and-spectra.md")
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["denoising.png", "interpolating.png"]


def test_every_page_is_in_the_sites_menu():
    listed = re.findall(r": (\S+\.md)", (ROOT / "mkdocs.yml").read_text("utf-8"))
    docs = ROOT / "docs"
    assert sorted(listed) == sorted(path.relative_to(docs).as_posix() for path in docs.rglob("*.md"))


def test_the_page_on_the_picture_runs():
    assert run_page("docs/picture.md")["new"].shape == (20, 4)


def test_the_page_on_trust_runs():
    assert run_page("docs/trust.md")["rows"].p_value[1] < 0.001


@pytest.mark.slow
def test_the_page_on_inputs_and_groups_runs():
    assert run_page("docs/inputs.md")["curve"].shape == (50, 2)


@pytest.mark.slow
def test_the_page_on_repeated_measures_runs(data_folder, tmp_path):
    shutil.copy(data_folder / "longitudinal" / "pbcseq.csv", tmp_path)
    page = run_page("docs/repeated-measures.md")
    assert page["forecast"].notna().all(axis=None) and page["men"]["id"].nunique() == 100
    assert (tmp_path / "forecast.png").exists()


def test_the_page_on_tables_runs():
    np.testing.assert_array_equal(run_page("docs/tables.md")["plants"], [[2.5, 0.8], [3.1, np.nan]])


@pytest.mark.slow
def test_the_page_on_the_explorer_runs(tmp_path):
    run_page("docs/explorer.md")
    assert "<h1>Handwritten digits</h1>" in (tmp_path / "digits.html").read_text("utf-8")


@pytest.mark.parametrize("page", ["README.md", pytest.param("docs/guide.md", marks=pytest.mark.slow)])
def test_the_python_in_the_docs_runs(page):
    assert run_page(page)["model"].n_active_ == 2


@pytest.mark.xdist_group("processes")
@pytest.mark.slow
def test_the_page_on_scale_runs(tmp_path):
    page = run_page("docs/scale.md")
    assert 0.07 < sorted(page["counter"].dispersion_)[10] < 0.14
    assert rmse(page["expected"] * page["depth"], page["rates"]) < rmse(page["counts"].toarray(), page["rates"])
    assert (page["placed"].shape, (tmp_path / "fit.checkpoint").exists()) == ((100, 2), True)


@pytest.mark.slow
def test_the_single_cell_guide_runs(data_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("GPLVM_CACHE", str(data_folder / "guo"))
    page = run_page("docs/single-cell.md")
    assert (page["new"].obs.stage.astype(str) == page["truth"].astype(str)).mean() > 0.85
    assert np.sign(page["markers"].effect).tolist() == [1, 1, -1, -1]
    assert (tmp_path / "fates.png").exists()


@pytest.mark.slow
def test_the_motion_guide_runs(data_folder, monkeypatch):
    monkeypatch.setenv("GPLVM_CACHE", str(data_folder / "mocap" / "cmu"))
    page = run_page("docs/motion.md")
    assert rmse(page["tracked"].motion.positions(), page["new"].positions()) < 0.2
    assert not np.isnan(mocap.read_markers("filled.c3d").positions).any()


@pytest.mark.slow
def test_the_transfer_guide_runs():
    page = run_page("docs/transfer.md")
    assert abs(page["next_runs"].pH[0] - page["best_ph"]["new"]) < 0.2
    final = page["plan"].titer.dropna()[-1:]
    assert abs(page["bands"]["titer"][0.5][final.index] / final - 1).item() < 0.3
