"""Several views of the same rows."""

import json
import pickle
from pathlib import Path

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import spearmanr
from sklearn.linear_model import RidgeCV
from sklearn.manifold import trustworthiness

import gplvm
from gplvm import BayesianGPLVM, MultiViewGPLVM
from gplvm.datasets import two_views
from gplvm.singlecell import get, tl
from tests.support.common import rmse, run_page

pytestmark = pytest.mark.xdist_group("views")
TRUTH = two_views()
ASSAY = [f"assay:{n}" for n in range(1, 7)]
HIDDEN = np.arange(200) % 4 == 0
SHOWN = TRUTH.mask(np.outer(HIDDEN, TRUTH.columns.isin(ASSAY)))


def fit(table, **options):
    return MultiViewGPLVM(random_state=0, **options).fit(table)


def assigns_rightly(model, table):
    rows = table.notna().all(axis=1).to_numpy()
    links = np.abs(spearmanr(table.index.to_frame()[rows], model.embedding_[rows]).statistic[:3, 3:])
    used = model.view_relevance_.to_numpy()[:, links.argmax(1)] > 0.05
    return links.max(1).min() > 0.9 and (used == [[1, 1, 0], [1, 0, 1]]).all()


@pytest.fixture(scope="module")
def model():
    return fit(SHOWN)


@pytest.mark.slow
def test_one_view_gives_the_single_view_models_bound():
    table = two_views(curved=False)[ASSAY]
    single = max(BayesianGPLVM(2, standardize=flag, random_state=0).fit(table).elbo_ for flag in (False, True))
    assert fit(table, n_components=2).elbo_ == pytest.approx(single, abs=0.01 * table.size)


@pytest.mark.parametrize("curved", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_signals_are_assigned_to_their_views(curved):
    tables = [two_views(curved=curved, random_state=seed) for seed in (1, 2)]
    assert all(assigns_rightly(fit(table), table) for table in tables)


def test_a_view_that_is_absent_for_some_rows_still_has_its_signal(model):
    assert assigns_rightly(model, SHOWN) and model.view_relevance_.sum(axis=1).between(0.9, 1).all()
    private = (model.view_relevance_.loc["assay"] - model.view_relevance_.loc["spectrum"]).argmax()
    assert model.embedding_std_[HIDDEN, private].mean() > 3 * model.embedding_std_[~HIDDEN, private].mean()
    assert np.quantile(np.abs(model.transform(SHOWN) - model.embedding_)[:, :3], 0.95) < 0.03


def test_the_picture_has_the_signals_of_every_view(model):
    picture = gplvm.project(model)
    assert picture.shape == (len(model.embedding_), 4)
    assert trustworthiness(model.embedding_, picture[["map_x", "map_y"]]) > 0.9


def test_a_view_of_one_column_shares_what_it_can():
    signals = TRUTH.index.to_frame()
    table = TRUTH.drop(columns=ASSAY).assign(**{"assay:1": 0.6 * signals["shared"] + 0.8 * signals["assay"]})
    shares = fit(table).view_relevance_
    assert shares.loc["assay", shares.loc["spectrum"] > 0.05].sum() == pytest.approx(0.6**2, abs=0.12)


def test_an_absent_view_is_predicted_as_well_as_by_ridge_with_fair_error_bars(model):
    filled, std = model.impute(SHOWN, return_std=True)
    spectra = TRUTH.drop(columns=ASSAY)
    right = TRUTH[ASSAY][HIDDEN]
    ridge = RidgeCV(np.geomspace(0.01, 1e4, 13)).fit(spectra[~HIDDEN], TRUTH[ASSAY][~HIDDEN]).predict(spectra[HIDDEN])
    assert rmse(filled[ASSAY][HIDDEN], right) < min(1.02 * rmse(ridge, right), 0.85 * rmse(SHOWN[ASSAY].mean(), right))
    assert 0.85 < (np.abs(filled - TRUTH) <= 1.645 * std)[ASSAY][HIDDEN].mean(axis=None) < 0.95
    assert_frame_equal(model.impute(spectra[HIDDEN]), filled[HIDDEN])


def test_a_gap_inside_a_view_beats_the_column_mean(model):
    gaps = np.random.default_rng(0).random(TRUTH.shape) < 0.1
    assert rmse(model.impute(TRUTH.mask(gaps)).to_numpy()[gaps], TRUTH.to_numpy()[gaps]) < 0.4 * TRUTH.std().mean()
    assert rmse(model.inverse_transform(model.embedding_[~HIDDEN]), TRUTH[~HIDDEN]) < 0.15


def test_a_limit_is_never_taken_for_a_value(model, run):
    rows = TRUTH[:3].reset_index(drop=True).assign(**{"assay:1": ["<0.3", 0.5, np.nan], "assay:2": ["<0.3", 0.1, 0.2]})
    gplvm.save(model, "views.gplvm")
    rows.to_csv("rows.csv", index=False)
    assert run("impute views.gplvm rows.csv -o full.csv")[0] == 0
    filled = pd.read_csv("full.csv")
    assert list(filled[ASSAY[:2]].iloc[0]) == ["<0.3"] * 2 and filled.notna().all(axis=None)
    with pytest.raises(ValueError, match=r"holds <0.3 in column 'assay:1'.*TableGPLVM.impute"):
        model.impute(rows)
    for cell, message in [("<0.3", "takes no limits"), (-999, "a code for a missing value")]:
        with pytest.raises(ValueError, match=message):
            gplvm.MultiViewGPLVM().fit(TRUTH.assign(**{"assay:1": [cell, *TRUTH["assay:1"][1:]]}))


def test_views_hold_any_kinds_and_differ_a_hundredfold_in_width():
    rng = np.random.default_rng(0)
    state, other = rng.normal(size=(2, 150))
    rates = np.exp(1 + np.outer(state, rng.normal(0, 0.4, 300)) + np.outer(other, rng.normal(0, 0.4, 300)))
    clinic = {
        "sick": np.where(state > 0, "yes", "no"),
        "grade": np.digitize(state, [-1, 0, 1]),
        "age": rng.normal(50, 9, 150),
    }
    table = pd.DataFrame(rng.poisson(rates)).add_prefix("gene ").assign(**clinic, name=[f"p{n}" for n in range(150)])
    shown = table.astype({"grade": "Int64"})
    shown.loc[100:, list(clinic)] = np.nan
    shown.loc[:4, "gene 0"] = np.nan
    model = fit(shown, views={"genes": table.columns[:300], "clinic": list(clinic)})
    filled = model.impute(shown)
    assert model.set_aside_ == ["name"] and (filled["gene 0"] % 1 == 0).all() and filled["grade"].dtype == "Int64"
    assert (filled["sick"] == table["sick"])[100:].mean() > 0.85
    assert (filled["grade"] == table["grade"])[100:].mean() > 0.7


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ({"a": ASSAY, "b": ["assay:1", "spectrum:1"]}, "Column 'assay:1' is in the views 'a' and 'b'"),
        ({"a": ASSAY, "b": []}, "View 'b' is empty"),
        ({"a": ASSAY, "b": ["blank"]}, "View 'b' is empty"),
        ({"a": ASSAY, "b": ["same"]}, "Every column of view 'b' is constant"),
        ({"a": ["colour"]}, "View 'a' names 'colour', which is not a column"),
        ([ASSAY], "views must be a dict"),
        (None, "Say which columns each view has"),
    ],
)
def test_bad_views_are_named(views, message):
    with pytest.raises(ValueError, match=message):
        fit(TRUTH.assign(blank=np.nan, same=1.0), views=views)


def test_saved_and_pickled_models_answer_alike(model, tmp_path):
    gplvm.save(model, tmp_path / "views.gplvm")
    for other in (gplvm.load(tmp_path / "views.gplvm"), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(other.view_relevance_, model.view_relevance_)
        assert_frame_equal(other.impute(SHOWN[:9]), model.impute(SHOWN[:9]))


def test_an_assessment_flags_rows_whose_views_disagree(model):
    training = gplvm.assess(model, SHOWN)
    assert training.rows["foreign"].mean() < 0.03 and 0.85 < training.columns["coverage"].mean() < 0.95
    assert training.dimensions["explained"].iloc[-1] == pytest.approx(model.view_relevance_.sum(axis=1).mean())
    swapped = TRUTH.assign(**TRUTH[ASSAY].sample(frac=1, random_state=0).set_axis(TRUTH.index))
    other = gplvm.assess(model, swapped)
    assert (
        other.rows["foreign"].mean() > 0.5
        and other.columns["skill"][ASSAY].mean() < 0 < training.columns["skill"][ASSAY].mean()
    )


@pytest.fixture(scope="module")
def report(model):
    return gplvm.explore(model, SHOWN)


def test_the_plot_and_the_page_show_the_shares(model, report, visit):
    shares = model.view_relevance_
    np.testing.assert_array_equal(gplvm.plot.relevance(model).images[0].get_array(), shares)
    page = visit(report)
    assert page.texts("#dimensions thead th")[4:6] == ["Of spectrum", "Of assay"]
    assert page.table("#dimensions")[0][4:6] == [f"{share:.0%}" for share in shares["h1"]]
    point, mean, _ = page.probe(0.4, 0.6)
    np.testing.assert_allclose(mean, model.inverse_transform([point]).iloc[0], atol=1e-8)


def test_the_page_says_what_is_shared_lists_columns_by_view_and_agrees_with_impute_and_assess(model, report, visit):
    page = visit(report)
    words = {
        (True, True): "Shared by both views.",
        (True, False): "Private to spectrum.",
        (False, True): "Private to assay.",
    }
    is_active = model.view_relevance_.iloc[:, :3] > 0.05
    assert page.texts("#dimensions strong")[:3] == [words[tuple(active)] for _, active in is_active.items()]

    page.lasso((0.02, 0.02), (0.5, 0.02), (0.5, 0.98), (0.02, 0.98))
    for card, table in [("#columns-card", "#skill"), ("#contrast", "#differences .scrolls")]:
        page.frame.locator(card).get_by_label("View").select_option("assay")
        assert sorted(line[0] for line in page.table(table)) == ASSAY

    filled, std = model.impute(SHOWN, return_std=True)
    shown = np.array(page.visit(0)[1:])[:, SHOWN.columns.isin(ASSAY)]
    np.testing.assert_allclose(shown, [filled[ASSAY].iloc[0], std[ASSAY].iloc[0]], rtol=1e-5)

    found = gplvm.assess(model, SHOWN).rows.reset_index(drop=True)
    row = found.score.idxmin()
    worst = SHOWN.columns.get_loc(found.worst_column[row])
    assert page.visit(row)[1][worst] == pytest.approx(found.expected[row], rel=1e-3)


def test_the_command_joins_files_by_their_ids(run, model):
    table = SHOWN.set_axis(pd.Index([f"s{n}" for n in range(200)], name="sample")).rename(
        columns=lambda name: name.split(":")[1].rjust(3, "c")
    )
    table.iloc[:, :60].add_prefix("nm ").assign(site="north").to_csv("spectra.csv")
    table.iloc[:, 60:].dropna()[::-1].to_csv("assays.csv", sep=";", decimal=",")
    status, said = run("fit spectra.csv -o out --view spectrum=nm* --view assay=assays.csv --label site")
    assert status == 0 and "assays.csv lacks 50 of the ids" in said
    np.testing.assert_allclose(
        pd.read_csv("out/views.csv", index_col=0).iloc[:, :3], model.view_relevance_.iloc[:, :3], atol=0.03
    )
    assert json.loads(Path("out/summary.json").read_text())["views"]["assay"][0] == "assay:cc1"
    assert run("impute out/model.gplvm out/joined.csv -o full.csv --std")[0] == 0
    assert rmse(pd.read_csv("full.csv")["assay:cc1"], model.impute(SHOWN)["assay:1"]) < 0.05
    assert run("transform out/model.gplvm spectra.csv -o placed.csv")[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--view a=x* --view b=other.csv", "No id in other.csv (r0, r1"),
        ("--view a=x* --view b=twice.csv", "twice.csv has 's0' more than once"),
        ("--view a=x* --view b=x1", "Column 'x1' is in the views 'a' and 'b'"),
        ("--view a=x1 --view b=x2,z*", "View 'b' names 'z*', which matches no column"),
        ("--view a=x* --view b=stray.csv", "In stray.csv: Row 3, column 'x1' holds '1.2x'"),
        ("--view x*", "Give NAME=PATTERN"),
        ("--view a=x* --model pca", "--view is for --model table"),
    ],
)
def test_the_command_names_mistakes(run, options, message):
    table = pd.DataFrame(np.random.default_rng(0).random((5, 2)), [f"s{n}" for n in range(5)], ["x1", "x2"])
    table.to_csv("data.csv")
    table.rename(index=lambda name: name.replace("s", "r")).to_csv("other.csv")
    table.assign(x1=[0.5, "1.2x", 0.7, 0.1, 0.2]).to_csv("stray.csv")
    table.iloc[[0, 0, 1]].to_csv("twice.csv")
    assert message in run(f"fit data.csv -o out {options}")[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_mudata_is_mapped_by_its_modalities(model, tmp_path):
    table = SHOWN.set_axis([f"cell {n}" for n in range(200)])
    parts = {name: anndata.AnnData(table.filter(like=name).dropna()) for name in ("spectrum", "assay")}
    mdata = mudata.MuData(parts)
    tl.embed(mdata)
    mdata.write(tmp_path / "cells.h5mu")
    again = mudata.read_h5mu(tmp_path / "cells.h5mu")
    np.testing.assert_allclose(
        again.uns["gplvm"]["view_relevance"].iloc[:, :3], model.view_relevance_.iloc[:, :3], atol=0.03
    )
    np.testing.assert_array_equal(again.obsm["X_gplvm"], get.model(again).embedding_)
    with pytest.raises(ValueError, match="takes no likelihood"):
        tl.embed(mdata, likelihood="poisson")


@pytest.mark.slow
def test_the_guide_runs(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("breast_tcga.csv").symlink_to(data_folder / "views" / "breast_tcga.csv")
    page = run_page("docs/views.md")
    assert page["filled"].notna().all(axis=None) and page["skill"].mean() > 0.1
    assert (page["model"].view_relevance_["h1"] > 0.05).all()


@pytest.mark.parametrize(
    ("related", "seed"),
    [
        (True, 0),
        (False, 0),
        *(pytest.param(True, seed, marks=pytest.mark.slow) for seed in range(1, 6)),
        pytest.param(False, 1, marks=pytest.mark.slow),
    ],
)
def test_a_noisy_view_that_few_rows_have_is_still_shared_and_an_unrelated_one_is_not(related, seed):
    rng = np.random.default_rng(seed)
    causes = rng.standard_normal((50, 3))
    views = {
        name: causes @ rng.standard_normal((3, width)) + rng.normal(0, 2, (50, width))
        for name, width in [("a", 200), ("b", 60), ("c", 30)]
    }
    if not related:
        views["c"] = rng.standard_normal((50, 30))
    views["c"][15:] = np.nan
    table = pd.concat([pd.DataFrame(view).add_prefix(f"{name}:") for name, view in views.items()], axis=1)
    shares = MultiViewGPLVM(random_state=seed).fit(table).view_relevance_
    shared = shares.loc["c", shares.loc["a"] > 0.05].sum()
    if related:
        assert shared > 0.2
    else:
        assert shared < 0.05
