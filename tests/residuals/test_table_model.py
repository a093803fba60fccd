"""TableGPLVM on generated tables."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import gplvm
from gplvm import TableGPLVM
from gplvm.datasets import harvest
from tests.residuals.tables import fit
from tests.support.common import neighbour_errors, rmse, sheet

pytestmark = pytest.mark.xdist_group("mixed")
NUMBERS = ["diameter_mm", "weight_g", "sugar", "acidity", "price"]
NEW = harvest(300, missing=0, random_state=1)


@pytest.fixture(scope="module")
def model():
    return fit(harvest())


def assert_valid(rows):
    assert rows.notna().all(axis=None)
    assert (rows[NUMBERS] > 0).all(axis=None) and (rows["blemishes"] >= 0).all() and not (rows["blemishes"] % 1).any()
    assert all(rows[name].isin(NEW[name]).all() for name in ("variety", "orchard", "organic", "grade"))
    assert rows.dtypes.equals(harvest().dtypes)


@pytest.mark.parametrize(
    ("change", "kinds", "message"),
    [
        ({}, {"colour": "class"}, "'colour', which is not a column"),
        ({}, {"sugar": "float"}, "kind of column 'sugar' must be one of.*'float'"),
        ({}, {"sugar": "count"}, "'sugar' holds .* which is no count"),
        ({}, {"variety": "ordinal"}, "'variety' holds text, whose order is unknown"),
        ({}, {"variety": ["Cox", "Gala"]}, "'Bramley', which its levels lack"),
        ({}, {"variety": "number"}, "Row 0, column 'variety' holds"),
        ({}, ["sugar"], "kinds must be a dict"),
        ({"sugar": np.nan}, None, "'sugar' has no values"),
        ({"sugar": np.inf}, None, "Row 0, column 'sugar' holds inf"),
    ],
)
def test_bad_input_is_named(change, kinds, message):
    with pytest.raises(ValueError, match=message):
        fit(NEW.assign(**change), kinds=kinds)


def test_bad_requests_are_named(model):
    with pytest.raises(ValueError, match="'colour' is not a column"):
        model.conditional(NEW, "colour")
    with pytest.raises(ValueError, match="quantiles must lie between 0 and 1"):
        model.conditional(NEW, "sugar", quantiles=(5, 95))
    with pytest.raises(ValueError, match="column 'sugar' holds 'sweet'"):
        model.impute(NEW.assign(sugar="sweet"))
    with pytest.raises(ValueError, match="takes up to 10,000"):
        fit(np.random.default_rng(0).normal(size=(5, 10_001)))


@pytest.mark.parametrize("seed", [0, 1], ids=["training", "new"])
def test_fills_beat_the_column_averages(model, seed):
    shown = harvest(missing=0.1, random_state=seed)
    truth = harvest(missing=0, random_state=seed)
    filled = model.impute(shown)
    missing = shown.isna()
    assert_valid(filled)
    assert_frame_equal(filled.mask(missing), shown)
    for name in NUMBERS:
        right = truth[name][missing[name]]
        assert rmse(filled[name][missing[name]], right) < 0.5 * rmse(shown[name].mean(), right)
    for name in ("variety", "organic", "grade"):
        right = truth[name][missing[name]]
        assert (filled[name][missing[name]] != right).mean() < 0.7 * (right != shown[name].mode()[0]).mean()


def test_intervals_and_error_bars_hold_on_new_rows(model):
    held = [NEW[name].between(*model.conditional(NEW, name, quantiles=(0.05, 0.95)).T.to_numpy()) for name in NUMBERS]
    assert 0.86 < np.mean(held) < 0.94
    filled, std = model.impute(NEW.assign(weight_g=np.nan), return_std=True)
    assert 0.8 < ((filled["weight_g"] - NEW["weight_g"]) / std["weight_g"]).std() < 1.25
    assert not std.drop(columns="weight_g").any(axis=None)


def test_class_probabilities_beat_the_shares_of_the_classes(model):
    for name in ("variety", "orchard", "organic"):
        probabilities = model.conditional(NEW.drop(columns=name), name)
        shares = NEW[name].value_counts(normalize=True)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert log_loss(NEW[name], probabilities.sort_index(axis=1)) < 0.85 * stats.entropy(shares)
    grades = model.conditional(NEW, "grade")
    assert (grades[0.05] <= grades[0.5]).all() and (grades[0.5] <= grades[0.95]).all()
    assert (grades[0.5] == NEW["grade"]).mean() > 0.8


def test_completions_keep_a_slope_and_its_uncertainty(model):
    shown = NEW.assign(weight_g=NEW["weight_g"].mask(NEW["sugar"] > 11))
    tables = model.completions(shown.astype({"blemishes": float}), 10, random_state=0)
    for table in tables:
        assert_valid(table)
    slopes = [stats.linregress(table["diameter_mm"], table["weight_g"]).slope for table in tables]
    assert np.ptp(slopes) > 0
    assert np.mean(slopes) == pytest.approx(stats.linregress(NEW["diameter_mm"], NEW["weight_g"]).slope, rel=0.03)
    assert_frame_equal(*(model.completions(shown, 1, random_state=3)[0] for _ in range(2)))


def test_synthetic_rows_beat_shuffled_columns_and_copy_no_row(model):
    synthetic = model.sample(len(NEW), 0)
    assert_valid(synthetic)
    shuffled = NEW.apply(lambda column: column.sample(frac=1, random_state=len(column.name)).array)
    coded = scale(pd.get_dummies(pd.concat([NEW, synthetic, shuffled, harvest(missing=0)]), dtype=float))
    real_rows, synthetic_rows, shuffled_rows, training_rows = np.split(coded, [300, 600, 900])

    def detectability(rows):
        forest = RandomForestClassifier(30, random_state=0)
        return cross_val_score(forest, np.vstack([real_rows, rows]), np.arange(600) < 300, cv=3).mean()

    def median_distance(rows):
        distances, _ = NearestNeighbors().fit(training_rows).kneighbors(rows, 1)
        return np.median(distances)

    assert detectability(synthetic_rows) < 0.7
    assert detectability(shuffled_rows) > 0.9
    assert median_distance(synthetic_rows) > 0.95 * median_distance(real_rows)


def test_odd_rows_score_low(model):
    odd = NEW.assign(weight_g=NEW["weight_g"].to_numpy()[::-1], variety=NEW["variety"].to_numpy()[::-1])
    scores = np.r_[model.score_samples(NEW), model.score_samples(odd)]
    assert roc_auc_score(np.arange(600) < 300, scores) > 0.9
    assert model.score_samples(NEW[:1].assign(sugar=-999))[0] < scores[:300].min()


def test_the_map_places_rows_and_gives_them_back(model):
    table = harvest()
    mean, std = model.transform(table, return_std=True)
    assert np.quantile(np.abs(mean - model.embedding_), 0.95) < 0.05
    np.testing.assert_allclose(model.transform(table[:2]), mean[:2])
    assert std[table.isna().sum(axis=1) > 2].mean() > std[table.notna().all(axis=1)].mean()
    assert neighbour_errors(mean, harvest(missing=0)["variety"]) < 8
    back = model.inverse_transform(model.transform(NEW))
    assert_valid(back)
    assert (back["variety"] == NEW["variety"]).mean() > 0.98
    assert rmse(back["sugar"], NEW["sugar"]) < 0.4 * NEW["sugar"].std()
    empty, wide = model.transform(table[:1].mask(table[:1].notna()), return_std=True)
    np.testing.assert_allclose([empty[0], wide[0]], [mean.mean(0), mean.std(0)], atol=0.1)


def test_units_make_no_difference(model):
    table = harvest().assign(weight_g=harvest()["weight_g"] * 1024)
    filled = fit(table).impute(table)
    usual = model.impute(harvest())
    assert rmse(filled["weight_g"] / 1024, usual["weight_g"]) < 0.02 * usual["weight_g"].std()


def test_an_unseen_class_is_a_gap_and_other_spellings_are_not(model):
    with pytest.warns(UserWarning, match="'variety' holds 'Fuji', which the fit never saw"):
        placed, kept = (method(NEW[:3].assign(variety="Fuji")) for method in (model.transform, model.impute))
    np.testing.assert_array_equal(placed, model.transform(NEW[:3].assign(variety=np.nan)))
    assert (kept["variety"] == "Fuji").all()
    respelt = NEW[:9].assign(variety=" " + NEW["variety"][:9].str.upper())
    np.testing.assert_array_equal(model.transform(respelt), model.transform(NEW[:9]))


def test_an_empty_column_of_integers_takes_fractions(model):
    row = NEW[:1].assign(sugar=np.nan)
    assert model.impute(row.convert_dtypes())["sugar"][0] == pytest.approx(model.impute(row)["sugar"][0])


def test_every_type_comes_back_and_names_are_set_aside():
    rng = np.random.default_rng(0)
    observed = harvest().notna()
    types = {"variety": "category", "orchard": "string", "blemishes": "Int64", "sugar": "float32"}
    table = (
        harvest()
        .astype(types)
        .assign(
            organic=harvest()["organic"].map({"yes": True, "no": False}).astype("boolean"),
            band=pd.cut(harvest()["price"], 3),
            score=(harvest()["acidity"] // 0.4 + 1),
            lot=pd.Series(rng.integers(40, size=400)).map("lot {}".format).where(observed["price"]),
            year=pd.Series(2020.0, observed.index).where(observed["sugar"]),
            name=[f"apple {n}" for n in range(400)],
            tags=[["red", "round"]] * 400,
            sold=[f"2026-10-0{1 + n % 5}" for n in range(400)],
            picked=pd.date_range("2026-09-01", periods=400, freq="h"),
        )
    )
    table.index = table.index // 2
    with pytest.warns(UserWarning, match="Set aside as names, dates or free text: 'name', 'tags', 'sold', 'picked'"):
        model = fit(table, kinds={"score": "ordinal"})
    filled = model.impute(table)
    synthetic = model.sample(50, 0)
    assert model.set_aside_ == ["name", "tags", "sold", "picked"]
    assert list(synthetic) == list(model.kinds_) == list(table)[:-4]
    assert filled.dtypes.equals(table.dtypes) and filled.notna().all(axis=None) and filled.index.equals(table.index)
    assert list(map(str, synthetic.dtypes)) == list(map(str, table.dtypes[:-4]))
    assert np.isfinite(model.score_samples(synthetic)).all()
    for rows in (filled, synthetic):
        assert all(rows[name].isin(table[name]).all() for name in ("score", "lot", "year"))


def test_values_below_a_limit_beat_half_the_limit():
    truth = harvest(missing=0)
    limit = truth["acidity"].quantile(0.35)
    below = truth["acidity"] < limit
    table = truth.assign(acidity=truth["acidity"].astype(object).mask(below, f"<{limit}"))
    model = fit(table)
    filled = model.impute(table)["acidity"][below]
    (completion,) = model.completions(table, 1, random_state=0)
    drawn = completion["acidity"][below]
    assert filled.between(0, limit).all() and drawn.between(0, limit).all()
    assert rmse(filled, truth["acidity"][below]) < 0.5 * rmse(limit / 2, truth["acidity"][below])


def test_gross_errors_are_named_and_leave_the_map_alone():
    values, latent = sheet(300)
    bad = np.random.default_rng(0).random(values.shape) < 0.01
    with pytest.warns(UserWarning, match=rf"{bad.sum()} cells are far out of line.*row {bad.any(1).argmax()}, column"):
        model = fit(values * np.where(bad, 100, 1))
    np.testing.assert_array_equal(model.suspect_cells_[["row", "column"]], np.argwhere(bad))
    near = NearestNeighbors(n_neighbors=1).fit(model.embedding_).kneighbors(return_distance=False).ravel()
    assert np.quantile(np.linalg.norm(latent - latent[near], axis=1), 0.97) < 0.3
    assert model.sample(5).shape == (5, 8)


@pytest.mark.slow
def test_a_table_of_only_yes_and_no_gets_a_map():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=200)
    table = pd.DataFrame(np.where((rng.random((200, 12)) < 0.12) ^ group[:, None] ^ (np.arange(12) % 2), "yes", "no"))
    assert neighbour_errors(fit(table).embedding_, group) < 5


@pytest.mark.filterwarnings("ignore:No structure")
@pytest.mark.parametrize(
    "table",
    [harvest(6, missing=0), harvest(12, missing=0.3), harvest()[["sugar"]], pd.concat([harvest(4, missing=0)] * 20)],
)
def test_tiny_and_repeated_tables_fit(table):
    model = fit(table, n_components=1)
    assert model.impute(table).notna().all(axis=None) and model.sample(3).notna().all(axis=None)
    assert np.isfinite(model.score_samples(table)).all() and np.isfinite(model.embedding_).all()


@pytest.mark.slow
def test_it_works_in_a_pipeline():
    steps = make_pipeline(TableGPLVM(random_state=0).set_output(transform="pandas"), KNeighborsClassifier())
    steps.fit(harvest().drop(columns="variety"), harvest(missing=0)["variety"])
    assert steps.score(NEW.drop(columns="variety"), NEW["variety"]) > 0.9


def test_it_takes_an_arrow_table(model):
    np.testing.assert_array_equal(model.transform(pa.table(NEW)), model.transform(NEW))


def test_saved_and_pickled_models_answer_alike(model, tmp_path):
    gplvm.save(model, tmp_path / "model.gplvm")
    for other in (gplvm.load(tmp_path / "model.gplvm"), pickle.loads(pickle.dumps(model))):
        assert other.kinds_ == model.kinds_
        assert_frame_equal(other.impute(harvest()), model.impute(harvest()))
        assert_frame_equal(other.sample(5, 0), model.sample(5, 0))
        np.testing.assert_array_equal(other.transform(NEW[:5]), model.transform(NEW[:5]))


def test_pure_noise_on_which_the_optimiser_drifts_is_filled_with_about_the_mean():
    values = 3 * np.random.RandomState(0).uniform(size=(20, 5)).astype("float32")
    with pytest.warns(UserWarning, match="No structure"):
        model = TableGPLVM(2, random_state=1).fit(values)
    filled = model.impute(np.where(np.eye(5, dtype=bool), np.nan, values[:5]))
    np.testing.assert_allclose(np.diag(filled), values.mean(0), atol=0.4)
    assert np.isfinite(model.transform(values, return_std=True)).all()


def test_samples_agree_with_the_given_cells_and_vary_in_the_rest(model):
    variety = NEW["variety"].mode()[0]
    real = NEW[NEW["variety"] == variety]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        drawn = model.sample(500, 0, given={"variety": variety})
        heavy = model.sample(500, 0, given={"weight_g": NEW["weight_g"].quantile(0.9)})
    assert_valid(drawn)
    assert (drawn["variety"] == variety).all() and (heavy["weight_g"] == NEW["weight_g"].quantile(0.9)).all()
    assert (np.abs(drawn[NUMBERS].mean() - real[NUMBERS].mean()) < 0.35 * real[NUMBERS].std()).all()
    np.testing.assert_allclose(drawn[NUMBERS].std(), real[NUMBERS].std(), rtol=0.35)
    expected = model.conditional(heavy.assign(**dict.fromkeys(heavy.columns.drop("weight_g"))).head(1), "price")
    assert 0.8 < heavy["price"].between(*expected.iloc[0, [0, 2]]).mean() < 0.97


def test_samples_of_a_dense_class_are_not_pushed_into_its_tails(model):
    """The smallest apples lie closer together than the others do."""
    real = harvest(6000, missing=0, random_state=2).query("variety == 'Cox'")
    drawn = model.sample(3000, 0, given={"variety": "Cox"})
    assert drawn["weight_g"].std() == pytest.approx(real["weight_g"].std(), rel=0.1)


def test_given_cells_outside_the_data_bring_a_warning(model):
    with pytest.warns(UserWarning, match="outside the data.*'weight_g' is 5000"):
        assert (model.sample(3, 0, given={"weight_g": 5000})["weight_g"] == 5000).all()
    heavy_but_small = {"weight_g": NEW["weight_g"].quantile(0.97), "diameter_mm": NEW["diameter_mm"].quantile(0.03)}
    with pytest.warns(UserWarning, match="Together, the given cells of .* lie outside the data"):
        model.sample(3, 0, given=heavy_but_small)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"colour": 1}, "'colour' is not a column"),
        ({"variety": "Quince"}, "'variety' has no class 'Quince'"),
        ({"price": "dear"}, "'price' holds 'dear'"),
        ({"price": [1, 2]}, "for 'price'. Give it one value"),
        ("price", "given must be a dict"),
    ],
)
def test_wrong_given_cells_are_named(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.sample(given=given)
