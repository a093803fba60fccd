"""Fitting the process of a subject's rows: first each column by itself, and then the covariances between columns."""

from typing import NamedTuple

import numpy as np

from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.subjects.coregionalisation import TrainingWindow, update_matrices
from gplvm.residuals.subjects.marginal import Marginal, batch_windows, fit_marginal
from gplvm.residuals.subjects.process import ColumnBlock, SubjectProcess, traits_once
from gplvm.residuals.subjects.trend import TrendBasis
from gplvm.residuals.subjects.visits import TimeAxis, Visits, component_kernels
from gplvm.residuals.subjects.windows import training_windows, window_rows

# Predictions hardly change after these many rounds.
_MARGINAL_ROUNDS = 12
_JOINT_ROUNDS = 8
_REFIT_ROUNDS = 2  # of each kind, to forget the subjects of a fold

_MAX_SINGLE_BLOCK = 48  # coded columns
_BLOCK_COLUMNS = 16  # in a wider table, since the cost of a cell grows with the square of this
# The process has white noise of its own, so it needs only a part of the floors that keep a mixture's density finite.
_FLOOR_SHARE = 0.02
_MIN_FLOOR = 1e-6


class ProcessFit(NamedTuple):
    """A fitted process, with what it takes to fit it again to some of the same rows."""

    process: SubjectProcess
    marginal: Marginal
    basis: TrendBasis

    def refit(self, coded: np.ndarray, visits: Visits) -> SubjectProcess:
        """The process of just these rows, from a warm start."""
        return _improve(self, coded, visits, _REFIT_ROUNDS, _REFIT_ROUNDS).process


def fit_process(
    coding: Coding, coded: np.ndarray, visits: Visits, is_trait: np.ndarray, axis: TimeAxis | None, basis: TrendBasis
) -> ProcessFit:
    """Fit by maximum likelihood to some coded rows, in which NaN is missing."""
    n_components = len(component_kernels(axis, visits.take(np.arange(1))))
    marginal = Marginal.start(basis, n_components, is_trait)
    floors = _MIN_FLOOR + _FLOOR_SHARE * coding.floors
    process = SubjectProcess(axis, marginal.trend, (), marginal.variances, floors, is_trait)
    fit = _improve(ProcessFit(process, marginal, basis), coded, visits, _MARGINAL_ROUNDS, joint_rounds=0)

    blocks = []
    for columns in _related_columns(coding, coded):
        matrices = np.array([np.diag(variances) for variances in fit.marginal.variances[columns].T])
        blocks.append(ColumnBlock(columns, matrices))
    fit = fit._replace(process=fit.process._replace(blocks=tuple(blocks)))
    return _improve(fit, coded, visits, marginal_rounds=1, joint_rounds=_JOINT_ROUNDS)


def _improve(fit: ProcessFit, coded: np.ndarray, visits: Visits, marginal_rounds: int, joint_rounds: int) -> ProcessFit:
    process = fit.process
    if process.axis is not None:
        is_dated = ~np.isnan(visits.times)
        coded = coded[is_dated]
        visits = visits.take(is_dated)
    coded = traits_once(coded, visits, process.is_trait)
    max_rows = window_rows(min((~process.is_trait).sum(), _MAX_SINGLE_BLOCK))
    windows = [
        TrainingWindow(component_kernels(process.axis, visits.take(window)), window)
        for rows in visits.each_subject()
        for window in training_windows(rows, max_rows)
    ]
    batches = batch_windows(windows, fit.basis.design(visits))
    marginal = fit_marginal(fit.marginal, fit.basis, batches, coded, process.floors, marginal_rounds)

    trend_mean, _ = marginal.trend.moments(process.axis, visits)
    residuals = coded - trend_mean
    blocks = []
    for columns, matrices in process.blocks:
        for _ in range(joint_rounds):
            matrices = update_matrices(matrices, windows, residuals[:, columns], process.floors[columns])
        blocks.append(ColumnBlock(columns, matrices))
    process = process._replace(trend=marginal.trend, blocks=tuple(blocks), column_variances=marginal.variances)
    return ProcessFit(process, marginal, fit.basis)


def _related_columns(coding: Coding, coded: np.ndarray) -> list[np.ndarray]:
    """Blocks of whole fields. Each takes the first field that is left, and those that correlate with it most."""
    if coding.width <= _MAX_SINGLE_BLOCK:
        return [np.arange(coding.width)]
    field_of_column = coding.field_of_column
    widths = np.bincount(field_of_column)
    leading = np.nan_to_num(coded[:, coding.first_columns])
    leading /= np.linalg.norm(leading, axis=0).clip(1e-12)
    remaining = np.arange(len(widths))
    blocks = []
    while len(remaining):
        correlations = np.abs(leading[:, remaining[0]] @ leading[:, remaining])
        ranked = remaining[np.argsort(-correlations, kind="stable")]
        n_taken = max(int((widths[ranked].cumsum() <= _BLOCK_COLUMNS).sum()), 1)
        blocks.append(np.flatnonzero(np.isin(field_of_column, ranked[:n_taken])))
        remaining = np.sort(ranked[n_taken:])
    return blocks
