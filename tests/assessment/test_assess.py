"""What `assess` says of a map, against what can be worked out without it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.exceptions import NotFittedError

import gplvm
from gplvm import assess
from gplvm.assessment import Assessment
from gplvm.maps.dimensions import importances
from tests.support.common import ROOT, assert_uniform, hide, reproduced, sheet

Y = sheet()[0]
NEW = sheet(200, seed=1)[0]
LOADINGS = np.random.default_rng(0).normal(size=(2, 8))


def flat(n_rows, seed):
    """Rows of which PPCA is the true model."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, 2)) @ LOADINGS + 0.5 * rng.normal(size=(n_rows, 8))


def test_a_dimensions_share_is_what_decoding_gives(fitted):
    for values, points in [(Y, fitted.embedding_), (NEW[:30], fitted.transform(NEW[:30]))]:
        assert_allclose(assess(fitted, values).dimensions.explained, reproduced(fitted, values, points), atol=1e-6)


def test_the_shares_of_pca_are_its_explained_variance():
    model = gplvm.PCA(5).fit(Y)
    assert_allclose(assess(model, Y).dimensions.explained, model.explained_variance_ratio_.cumsum())


def test_skill_and_coverage_are_those_of_the_true_conditionals():
    model = gplvm.PPCA().fit(flat(3000, 0))
    covariance = LOADINGS.T @ LOADINGS + 0.25 * np.eye(8)
    columns = assess(model, flat(3000, 1)).columns
    best = 1 - 1 / np.diag(np.linalg.inv(covariance)) / covariance.diagonal()
    assert_allclose(columns.skill, best, atol=0.1)
    assert_allclose(columns.coverage, 0.9, atol=0.05)


def test_a_column_that_is_only_memorised_has_no_skill():
    """With a dimension to spare, the map reproduces a column of noise, but cannot predict it."""
    values = np.column_stack([flat(300, 0), 3 * np.random.default_rng(5).normal(size=300), np.ones(300)])
    found = assess(gplvm.PPCA(3).fit(values), values)
    assert found.dimensions.explained.iloc[-1] > 0.9
    assert found.columns.skill[8] < 0.05 < 0.3 < found.columns.skill[:8].median()
    assert found.columns.loc[9].isna().all()
    assert "says little about" in repr(found)


def test_ordinary_rows_have_uniform_p_values(fitted):
    assert_uniform(assess(fitted, NEW).rows.p_value, len(Y))


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_digits])
@pytest.mark.parametrize(
    "model", [gplvm.PPCA(5), pytest.param(gplvm.BayesianGPLVM(random_state=0), marks=pytest.mark.slow)], ids=str
)
def test_p_values_are_uniform_on_real_tables(load, model):
    train, new = np.array_split(np.random.default_rng(0).permutation(load().data), 2)
    model.set_params(standardize=load is not load_digits).fit(train)
    assert_uniform(assess(model, new).rows.p_value, len(train))


@pytest.mark.parametrize("shape", [(300, 50), (600, 1000)], ids=["held out", "too large for that"])
def test_training_rows_have_uniform_p_values_too(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(shape[0], 10)) @ rng.normal(size=(10, shape[1])) + rng.normal(size=shape)
    assert_uniform(assess(gplvm.PPCA(10).fit(values), values).rows.p_value, len(values))


def test_p_values_stay_uniform_with_gaps():
    assert_uniform(assess(gplvm.PPCA().fit(flat(1000, 0)), hide(flat(1000, 1), 0.3)).rows.p_value, 1000)


def test_far_rows_are_foreign_and_no_surer_than_real_ones(fitted):
    direction = np.random.default_rng(0).choice([-1, 1], 8) * Y.std(0)
    strays = np.array([Y[0] + 10 * direction, Y[0] + 100 * direction, np.where(np.arange(8) == 3, -999, Y[0])])
    rows = assess(fitted, strays).rows
    assert rows.foreign.all()
    assert rows.worst_column[2] == 3
    assert (fitted.transform(strays, return_std=True)[1] >= fitted.transform(Y, return_std=True)[1].max(0)).all()
    gappy = np.where(np.arange(8) == 6, np.nan, np.vstack([strays, NEW[:20]]))
    std = fitted.impute(gappy, return_std=True)[1][:, 6]
    assert std[:3].min() >= np.median(std[3:])


def test_a_row_does_not_depend_on_its_company_and_keeps_its_name(fitted):
    frame = pd.DataFrame(NEW[:4].copy(), list("wxyz"))
    frame.loc["y"] = np.nan
    together = assess(fitted, frame).rows
    pd.testing.assert_frame_equal(assess(fitted, frame[1:2]).rows, together[1:2], check_dtype=False)
    assert (together.p_value["y"], together.foreign["y"], together.worst_column.isna()["y"]) == (1, False, True)


def test_gross_errors_among_the_training_rows_do_not_excuse_each_other():
    """They are 3% of the rows, so ranks alone could flag only five of them."""
    values = flat(500, 0)
    values[np.arange(15), np.arange(15) % 8] += 8
    rows = assess(gplvm.PPCA().fit(values), values).rows
    assert rows.score[:15].max() < rows.score[15:].min()
    assert rows.foreign[:15].sum() > 10
    assert rows.foreign[15:].mean() < 0.01


def test_covariates_and_labels_are_taken_from_a_frame():
    batch = np.resize(["a", "b"], 300)
    frame = pd.DataFrame(flat(300, 0) + 9 * (batch == "b")[:, None], columns=list("cdefghij"))
    model = gplvm.PPCA().fit(frame, covariates=batch)
    assert assess(model, frame.assign(name=batch), covariates=batch).rows.foreign.mean() < 0.03
    assert assess(model, frame, covariates=batch[::-1]).rows.foreign.all()


def test_a_saved_model_judges_as_before(fitted, tmp_path):
    gplvm.save(fitted, tmp_path / "model.gplvm")
    for values in (Y, NEW[:10]):
        pd.testing.assert_frame_equal(
            assess(gplvm.load(tmp_path / "model.gplvm"), values).rows, assess(fitted, values).rows
        )


def test_an_earlier_file_still_flags_far_rows_and_says_that_it_is_rough():
    model = gplvm.load(ROOT / "tests/fixtures/format-1/ppca.gplvm")
    rows = model.sample(50, random_state=0)
    rows[0, 1] = -999
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        foreign = assess(model, pd.DataFrame(rows, columns=getattr(model, "feature_names_in_", None))).rows.foreign
    assert np.flatnonzero(foreign).tolist() == [0]
    assert "Fit it again" in str(caught[0].message)


def test_what_cannot_be_assessed_is_named():
    with pytest.raises(TypeError, match="takes a model of a table, such as a BayesianGPLVM, not a LVMOGP"):
        assess(gplvm.LVMOGP(), Y)
    with pytest.raises(NotFittedError):
        assess(gplvm.PPCA(), Y)
    with pytest.raises(ValueError, match="expecting 8 features"):
        assess(gplvm.PPCA().fit(Y), Y[:, :3])


def test_shares_are_pcas_variances_and_do_not_depend_on_the_order_of_the_dimensions(fitted):
    linear = gplvm.PCA(5).fit(Y)
    assert_allclose(assess(linear, Y).dimensions.share, linear.explained_variance_ratio_)

    def reversed_features(points):
        return fitted.map_.features(points[:, ::-1])

    dimensions = assess(fitted, Y).dimensions
    in_reverse = importances(reversed_features, fitted.embedding_[:, ::-1])
    assert_allclose(dimensions.share, dimensions.explained.iloc[-1] * in_reverse[::-1])
    assert dimensions.share.min() > 0


def test_a_surface_that_folds_has_structure_but_no_skill_and_the_findings_say_why():
    dimensions = pd.DataFrame({"explained": [0.7, 0.999], "share": [0.8, 0.199]})
    columns = pd.DataFrame({"skill": [-0.1, -0.12, 0.05], "coverage": 0.9})
    text = repr(Assessment(dimensions, columns, pd.DataFrame({"foreign": np.zeros(300, bool)})))
    assert "Both dimensions matter" in text
    assert "where it folds" in text
