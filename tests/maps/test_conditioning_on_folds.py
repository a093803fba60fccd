"""Holding dependent rows out of a map with inputs, on a panel of firms that is sorted by their size."""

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


def test_stretches_of_a_series_have_the_skill_of_a_model_that_predicts(model):
    assessment = gplvm.assess(model, VALUES, inputs=INPUTS)
    assert assessment.held_out_together == ("series",)
    assert assessment.columns.skill.min() > 0.3
    assert assessment.columns.coverage.mean() > 0.6


def test_a_gross_error_in_a_new_row_is_flagged(model):
    values, inputs = panel(1)
    values.loc[105, "capital"] = 1000
    foreign = gplvm.assess(model, values, inputs=inputs).rows.foreign
    assert foreign[105]
    assert foreign.mean() < 0.04
