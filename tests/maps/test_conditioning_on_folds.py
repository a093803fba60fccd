"""Holding dependent rows out of a map with inputs, on a panel of firms that is sorted by their size."""

import warnings

import numpy as np
import pandas as pd
import pytest

import gplvm
from gplvm.core.parameters import Latents
from gplvm.data.units import PerRow
from gplvm.models.base import read_rows, without_refits


def panel(seed):
    rng = np.random.default_rng(seed)
    year = np.tile(np.arange(20.0), 10)
    size = np.repeat(np.geomspace(30, 1, 10), 20) * np.exp(0.04 * rng.normal(size=(10, 20)).cumsum(1).ravel())
    values = pd.DataFrame({"invest": size * (1 + year / 10), "value": 5 * size, "capital": size * (year / 10) ** 2})
    return values * np.exp(0.03 * rng.normal(size=values.shape)), pd.DataFrame({"year": year})


VALUES, INPUTS = panel(0)


@pytest.fixture(scope="module")
def model():
    return without_refits(gplvm.BayesianGPLVM(2, n_inducing=30, n_starts=1, random_state=0)).fit(VALUES, inputs=INPUTS)


@pytest.fixture(scope="module")
def rows(model):
    (batch,) = model.map_.placing_batches(read_rows(model, VALUES, PerRow(inputs=INPUTS)))
    return batch


def mapping_at_rows(fitted, rows, points):
    mapping = fitted.row_mapping(rows, points)
    return mapping.f.mean(mapping.points)


def test_conditioning_on_every_row_gives_the_fitted_mapping(model, rows):
    points = model.embedding_
    conditioned = model.map_.conditioned_on(rows, Latents(points, model.posterior_std_**2), np.ones(len(points)))
    assert mapping_at_rows(conditioned, rows, points) == pytest.approx(
        mapping_at_rows(model.map_, rows, points), abs=1e-3
    )


def test_conditioning_on_some_points_is_sparse_regression_on_them_alone(model, rows):
    points = model.embedding_
    is_kept = np.arange(len(points)) >= 60
    f, _, arguments = model.map_.row_mapping(rows, points)
    features = f.features(arguments)
    kzz = f.features(f.centres) + 1e-6 * np.eye(len(f.centres))
    kept = features[is_kept]
    weights = np.linalg.solve(2 * kept.T @ kept + f.noise[0] / f.signal * kzz, 2 * kept.T @ rows.values[is_kept])
    conditioned = model.map_.conditioned_on(rows, Latents(points), 2.0 * is_kept)
    assert mapping_at_rows(conditioned, rows, points) == pytest.approx(features @ weights, abs=0.01)


@pytest.mark.slow
def test_stretches_of_a_series_have_the_skill_of_a_model_that_predicts(model):
    assessment = gplvm.assess(model, VALUES, inputs=INPUTS)
    assert assessment.held_out_together == ("series",)
    assert assessment.columns.skill.min() > 0.3


def test_a_gross_error_in_a_new_row_is_flagged(model):
    values, inputs = panel(1)
    values.loc[105, "capital"] = 1000
    foreign = gplvm.assess(model, values, inputs=inputs).rows.foreign
    assert foreign[105]
    assert foreign.mean() < 0.04


@pytest.mark.slow
def test_a_trend_that_must_be_extrapolated_has_the_coverage_of_refits():
    rng = np.random.default_rng(0)
    year = np.arange(120.0)
    values = pd.DataFrame(np.exp(year[:, None] / 50 + 0.05 * rng.normal(size=(120, 4)).cumsum(0)))
    inputs = pd.DataFrame({"year": year, "era": np.where(year < 110, "early", "late")})

    def fit(rows):
        model = gplvm.BayesianGPLVM(2, n_inducing=20, n_starts=1, max_iter=60, random_state=0)
        return without_refits(model).fit(values[rows], inputs=inputs[rows].astype({"era": "category"}))

    reported = gplvm.assess(fit(year >= 0), values, inputs=inputs)
    with warnings.catch_warnings(action="ignore"):  # of the late era, which these fits have not seen
        real = []
        for start in range(0, 120, 24):
            stretch = (year >= start) & (year < start + 24)
            longer_side = year < start if start >= 48 else year >= start + 24
            real.append(gplvm.assess(fit(longer_side), values[stretch], inputs=inputs[stretch]).columns.coverage)
    assert reported.columns.coverage.mean() == pytest.approx(np.mean(real), abs=0.15)
