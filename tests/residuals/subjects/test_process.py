"""The process of a subject's rows, against dense algebra and against the parameters that made its data."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import read_cells
from gplvm.residuals.columns.kinds import infer_fields
from gplvm.residuals.screening import corroborated
from gplvm.residuals.subjects import process as process_module
from gplvm.residuals.subjects.coregionalisation import TrainingWindow, update_matrices
from gplvm.residuals.subjects.drawing import draw_deviations
from gplvm.residuals.subjects.estimation import fit_process
from gplvm.residuals.subjects.process import ColumnBlock, SubjectProcess
from gplvm.residuals.subjects.trend import Trend, TrendBasis
from gplvm.residuals.subjects.visits import TimeAxis, Visits, component_kernels
from tests.support.common import rmse

AXIS = TimeAxis(first=0.0, step=1.0, span=10.0, staggered=False)
FLOOR = 1e-3


def random_process(rng, n_columns=3):
    roots = rng.normal(size=(7, n_columns, n_columns)) / 4
    matrices = roots @ roots.mT
    return SubjectProcess(
        axis=AXIS,
        trend=Trend(np.zeros(n_columns), ()),
        blocks=(ColumnBlock(np.arange(n_columns), matrices),),
        column_variances=np.einsum("kdd->dk", matrices),
        floors=np.full(n_columns, FLOOR),
        is_trait=np.zeros(n_columns, bool),
    )


def dense_covariance(process, visits):
    kernels = component_kernels(process.axis, visits)
    covariance = sum(map(np.kron, kernels, process.blocks[0].matrices))
    return covariance + FLOOR * np.eye(len(covariance))


def one_subject(rng, n_rows):
    """A process, visits in random order, a draw with gaps, and the exact posterior of those gaps."""
    process = random_process(rng)
    visits = Visits.of(np.zeros(n_rows), rng.uniform(0, n_rows, n_rows).round())  # some times tie
    covariance = dense_covariance(process, visits)
    values = rng.multivariate_normal(np.zeros(len(covariance)), covariance)
    missing = rng.random(len(values)) < 0.3
    gain = np.linalg.solve(covariance[~missing][:, ~missing], covariance[~missing][:, missing]).T
    posterior = covariance[missing][:, missing] - gain @ covariance[~missing][:, missing]
    return process, visits, np.where(missing, np.nan, values).reshape(n_rows, 3), gain @ values[~missing], posterior


def coding_of(values):
    frame = pd.DataFrame(values)
    fields = infer_fields(frame, None)
    return Coding.fit(fields, read_cells(fields, frame), warp_penalty=np.inf)


@pytest.fixture
def without_outliers(monkeypatch):
    monkeypatch.setattr(process_module, "_OUTLIER_Z_SCORE", np.inf)


@pytest.mark.usefixtures("without_outliers")
@pytest.mark.parametrize(("n_rows", "tolerance"), [(2, 1e-9), (9, 1e-9), (150, 0.05)])
def test_predictions_are_the_dense_posterior_and_nearly_so_in_windows(n_rows, tolerance):
    process, visits, coded, mean, covariance = one_subject(np.random.default_rng(2), n_rows)
    moments = process.predict(coded, visits)
    assert rmse(moments.joint_mean[np.isnan(coded)], mean) < tolerance
    np.testing.assert_allclose(moments.variance[np.isnan(coded)], np.diag(covariance), rtol=tolerance)


@pytest.mark.usefixtures("without_outliers")
def test_leaving_a_cell_out_is_the_same_as_hiding_it():
    process, visits, coded, _, _ = one_subject(np.random.default_rng(0), 8)
    left_out = process.predict(coded, visits, slice(1, 2))
    for row in range(len(coded)):
        hidden = coded.copy()
        hidden[row, 1] = np.nan
        expected = process.predict(hidden, visits)
        for name in ("joint_mean", "column_mean", "variance"):
            assert getattr(left_out, name)[row, 1] == pytest.approx(getattr(expected, name)[row, 1])


@pytest.mark.parametrize("n_rows", [6, 70])
def test_draws_have_the_posterior_covariance(n_rows):
    rng = np.random.default_rng(0)
    process, visits, coded, _, covariance = one_subject(rng, n_rows)
    known = ~np.isnan(coded)
    coding = coding_of(rng.normal(size=(50, 3)))
    deviations = draw_deviations(process, coding, known, np.zeros(coded.shape), visits, 5000, rng)
    std = np.sqrt(np.diag(covariance))
    assert np.abs((np.cov(deviations[:, ~known].T) - covariance) / np.outer(std, std)).max() < 0.1
    assert not deviations[:, known].any()


def test_the_updates_climb_to_a_stationary_point_of_the_likelihood_and_prior():
    rng = np.random.default_rng(0)
    kernels = component_kernels(None, Visits.of(np.zeros(4)))
    matrices = np.array([[[1, 0.7], [0.7, 1]], [[0.3, -0.1], [-0.1, 0.2]]])
    draws = rng.multivariate_normal(np.zeros(8), sum(map(np.kron, kernels, matrices)), 60)
    windows = [TrainingWindow(kernels, rows) for rows in np.arange(240).reshape(60, 4)]
    fitted = np.array([np.eye(2)] * 2)
    for _ in range(20):
        fitted = update_matrices(fitted, windows, draws.reshape(240, 2), np.zeros(2))

    def log_posterior(matrices):
        log_prior = 4 * np.log(np.linalg.det(matrices) / matrices[:, 0, 0] / matrices[:, 1, 1]).sum()
        return multivariate_normal(cov=sum(map(np.kron, kernels, matrices))).logpdf(draws).sum() + log_prior

    for step in rng.normal(size=(10, 2, 2, 2)) / 1000:
        assert log_posterior(fitted + step + step.mT) < log_posterior(fitted)


def test_the_trend_finds_shared_shocks_though_the_highest_subjects_drop_out():
    rng = np.random.default_rng(0)
    subjects, times = np.mgrid[:80, :10].reshape(2, -1)
    shocks = rng.normal(size=10)
    levels = rng.normal(size=80)[subjects]
    values = (shocks[times] + levels + 0.1 * rng.normal(size=800))[:, None]
    stays = (times < 5) | (levels < 0)
    visits = Visits.of(subjects[stays], times[stays].astype(float))
    axis = TimeAxis.fit(visits)
    fit = fit_process(coding_of(values), values[stays], visits, np.zeros(1, bool), axis, TrendBasis.of(axis, visits))
    mean, var = fit.process.trend.moments(axis, Visits.of(np.zeros(11), np.arange(11.0)))
    assert rmse(mean[:10, 0], shocks + levels.mean()) < 0.05  # the raw means of the later times are 0.8 too low
    assert not var[:10].any() and var[10] > 0.3  # next year's shock is unknown


def test_a_wide_table_is_modelled_in_blocks_of_related_columns():
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(60, 4)), 16) + 0.1 * rng.normal(size=(60, 64))
    visits = Visits.of(np.arange(60) // 3)
    fit = fit_process(coding_of(values), values, visits, np.zeros(64, bool), None, TrendBasis.of(None, visits))
    assert [block.columns.tolist() for block in fit.process.blocks] == np.arange(64).reshape(16, 4).T.tolist()


def test_rows_without_a_time_leave_the_kernels_positive_definite():
    for times in ([0, 3, np.nan, np.nan, 9], [np.nan, np.nan]):
        kernels = component_kernels(AXIS, Visits.of(np.zeros(len(times)), np.array(times)))
        assert np.linalg.eigvalsh(kernels).min() > -1e-12


def test_an_extreme_subject_is_no_gross_error_but_a_slip_or_a_copied_trait_is():
    values = np.array([[900, 950, 920, 5, 900, 6, 900, 900, 900]], float).T
    confirmed = corroborated(values, values > 100, np.arange(9) // 3)
    assert confirmed[:, 0].tolist() == [True] * 3 + [False] * 6
