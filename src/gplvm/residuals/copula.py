"""The warps of a table's columns, and the linear model of the warped rows. Together they are a Student-t copula.

Each warp is chosen twice: for its column alone, and then by how well the other columns predict the warped column.
Censored cells are handled by stochastic EM: draw them from their truncated conditionals, and fit again.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gplvm.data.dependence import Folds
from gplvm.data.groups import group_sums
from gplvm.residuals.columns.coding import Coding, NumericCoder, coded_width
from gplvm.residuals.columns.fields import Field, TableCells
from gplvm.residuals.columns.warps import ColumnRegression
from gplvm.residuals.distributions.censoring import encode_censored
from gplvm.residuals.distributions.estimation import CodedRows, MemberFit, fit_factors, fit_linear
from gplvm.residuals.distributions.factors import FactorModel, is_wide
from gplvm.residuals.distributions.mixture import MixtureConditioner, StudentTMixture

# Rounds of EM for a full scale matrix.
_FIRST_ROUNDS = 5  # under the first warps
_FINAL_ROUNDS = 6  # under the second
_CENSORED_ROUNDS = 12  # after either, each with new draws of the censored cells

# For a wide table, whose linear model is a factor analysis.
_FIRST_FACTOR_ROUNDS = 3  # under the first warps
_CENSORED_REFITS = 2  # under the second, each with new draws of the censored cells
# Nats for each value, by which a curve must beat the straight line to be a first warp. A few rows often look skewed by
# chance, and columns that are warped in different ways no longer share their factors.
_WIDE_WARP_PENALTY = 0.5

# From a coded column's index, and (N, k) targets that stand in for it, to their leave-one-out residuals.
LeaveOneOut = Callable[[int, np.ndarray], np.ndarray]


class TrainingSample(NamedTuple):
    """The N rows of a table that its model learns from. K of them also give the mixtures a centre each."""

    rows: np.ndarray  # (N,), their indices in the table
    plan: Folds
    centre_indices: np.ndarray  # (N,), the number of each row's centre, or -1 if it gives none
    subjects: np.ndarray | None = None  # (N,), the number of each row's subject, if a column names them

    @property
    def folds(self) -> np.ndarray:
        """(N,): the number of each row's fold."""
        return self.plan.of_row

    @property
    def centre_positions(self) -> np.ndarray:
        """(K,): where in the sample each centre's row is."""
        positions = np.flatnonzero(self.centre_indices >= 0)
        return positions[np.argsort(self.centre_indices[positions])]

    def encode(self, coding: Coding, cells: TableCells) -> CodedRows:
        """Code these rows of a whole table. A censored cell is put at its limit."""
        return CodedRows(coding.encode(cells.values[self.rows]), self.plan, self.centre_indices, coding.floors)


class CopulaFit(NamedTuple):
    """The warps and indicators of the columns, and the linear model of the rows that they code."""

    coding: Coding
    rows: CodedRows  # the sample under that coding, with a draw in each censored cell
    linear: MemberFit  # one Student-t with a full scale matrix, or for a wide table, factors


def fit_copula(
    fields: tuple[Field, ...], cells: TableCells, sample: TrainingSample, rng: np.random.Generator
) -> CopulaFit:
    """Choose the coding of a table's columns, and fit a linear model to the coded sample."""
    if is_wide(len(sample.rows), coded_width(fields)):
        return _fit_with_factors(fields, cells, sample, rng)
    return _fit_with_full_scale(fields, cells, sample, rng)


def _fit_with_full_scale(
    fields: tuple[Field, ...], cells: TableCells, sample: TrainingSample, rng: np.random.Generator
) -> CopulaFit:
    """Fit one Student-t under the first warps, choose the warps again by ridge regression, and fit it again."""
    sample_cells = cells.take(sample.rows)

    def fit_under(coding: Coding, rounds: int, start: StudentTMixture | None = None) -> CopulaFit:
        rows = sample.encode(coding, cells)
        linear = fit_linear(rows, rounds, start)
        if sample_cells.censored.any():
            for _ in range(_CENSORED_ROUNDS):
                coded = encode_censored(coding, MixtureConditioner(linear.member), sample_cells, rng)
                rows = rows._replace(coded=coded)
                linear = fit_linear(rows, rounds=1, start=linear.member)
        return CopulaFit(coding, rows, linear)

    first = fit_under(Coding.fit(fields, cells), _FIRST_ROUNDS)
    filled, _ = MixtureConditioner(first.linear.member).moments(first.rows.coded)
    coding = _choose_warps_again(first.coding, fields, cells, sample, filled, _ridge_leave_one_out(filled))
    return fit_under(coding, _FINAL_ROUNDS, start=first.linear.member)


def _fit_with_factors(
    fields: tuple[Field, ...], cells: TableCells, sample: TrainingSample, rng: np.random.Generator
) -> CopulaFit:
    """Fit factors under the first warps, choose the warps again by regression on those factors, and fit them again.

    Every row of the sample is a centre here. The factor model keeps its rows in the centres' order, so indexing by
    `centre_indices` puts them back in the sample's.
    """
    coding = Coding.fit(fields, cells, _WIDE_WARP_PENALTY)
    first = FactorModel.fit(sample.encode(coding, cells).centre_rows, coding.floors, _FIRST_FACTOR_ROUNDS)
    filled = first.rows[sample.centre_indices]
    hat_matrix = first.hat_matrix()[np.ix_(sample.centre_indices, sample.centre_indices)]
    coding = _choose_warps_again(coding, fields, cells, sample, filled, _smoother_leave_one_out(hat_matrix))

    rows = sample.encode(coding, cells)
    factors = fit_factors(rows)
    sample_cells = cells.take(sample.rows)
    if sample_cells.censored.any():
        for _ in range(_CENSORED_REFITS):
            rows = rows._replace(coded=encode_censored(coding, factors.member, sample_cells, rng))
            factors = fit_factors(rows)
    return CopulaFit(coding, rows, factors)


def _smoother_leave_one_out(hat_matrix: np.ndarray) -> LeaveOneOut:
    """Leave-one-out residuals under one hat matrix H that serves every column: (y - H y) / (1 - diag(H))."""
    divisors = (1 - np.diag(hat_matrix)).clip(1e-3)[:, None]

    def residuals(_: int, targets: np.ndarray) -> np.ndarray:
        return (targets - hat_matrix @ targets) / divisors

    return residuals


def _ridge_leave_one_out(filled: np.ndarray) -> LeaveOneOut:
    """Leave-one-out residuals of a ridge regression of each column on the others.

    Dropping a column from the regressors is a rank-one downdate of the hat matrix, so one inverse serves them all.
    """
    n_rows, n_columns = filled.shape
    ridge = 0.1 + n_columns**2 / n_rows / 2
    inverse = np.linalg.inv(filled.T @ filled + ridge * np.eye(n_columns))
    solved = filled @ inverse  # the hat matrix is solved @ filled.T
    leverages = (solved * filled).sum(1)

    def residuals(d: int, targets: np.ndarray) -> np.ndarray:
        downdate = solved[:, d] / np.sqrt(inverse[d, d])
        fitted = solved @ (filled.T @ targets) - np.outer(downdate, downdate @ targets)
        return (targets - fitted) / (1 - leverages + downdate**2).clip(1e-3)[:, None]

    return residuals


def _choose_warps_again(
    coding: Coding,
    fields: tuple[Field, ...],
    cells: TableCells,
    sample: TrainingSample,
    filled: np.ndarray,
    leave_one_out: LeaveOneOut,
) -> Coding:
    """Give each quantity the warp under which the other columns of the imputed sample, `filled`, predict it best.

    If there are subjects, their other rows help to predict it, so the warp suits the changes within a subject.
    """
    coders = list(coding.coders)
    for j, d, quantity in coding.quantities():
        column = cells.column(j)
        sampled = column.take(sample.rows)
        observed = ~sampled.unknown
        values = np.where(observed, sampled.values, quantity.decode(filled[:, d]))
        residuals: Callable[[np.ndarray], np.ndarray] = partial(leave_one_out, d)
        if sample.subjects is not None:
            residuals = _within_subjects(residuals, sample.subjects, observed)
        coders[j] = NumericCoder.fit(fields[j], column, ColumnRegression(values, observed, residuals))
    return Coding(tuple(coders))


def _within_subjects(
    residuals: Callable[[np.ndarray], np.ndarray], subjects: np.ndarray, observed: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Take from each residual a random intercept: the mean of the subject's other residuals, and of one zero."""
    _, subjects = np.unique(subjects, return_inverse=True)
    counts = np.bincount(subjects, observed)[subjects, None].clip(1)

    def within(targets: np.ndarray) -> np.ndarray:
        known = np.where(observed[:, None], residuals(targets), 0)
        return known - (group_sums(known, subjects)[subjects] - known) / counts

    return within
