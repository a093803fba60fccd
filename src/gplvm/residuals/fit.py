"""Fitting the model of a table, step by step. docs/methods/mixed-tables.md describes each step.

1. Screen out gross errors.
2. Choose the warps, and fit a linear model to the coded rows.
3. Fit a small Bayesian GPLVM to the rows as the linear model imputes them.
4. Fit the other members of the ensemble: factors, mixtures along the map, and a mixture around the training rows.
5. Weight the members: for the density by EM, and for each column's predictions by stacking.
6. Find the rules that every row obeys.
7. Cross-validate the result.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from gplvm.data.dependence import SERIES, Folds, find_dependence
from gplvm.data.source import row_blocks
from gplvm.fitting.fit import Fit
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.residuals import cross_validation, table_map
from gplvm.residuals.columns.coding import Coding, coded_width
from gplvm.residuals.columns.fields import Field, TableCells, row_digests
from gplvm.residuals.columns.kinds import guess_numeric_kind
from gplvm.residuals.copula import TrainingSample, fit_copula
from gplvm.residuals.distributions.censoring import encode_censored
from gplvm.residuals.distributions.estimation import CodedRows, MemberFit, fit_factors, fit_linear, fit_scale
from gplvm.residuals.distributions.factors import is_wide
from gplvm.residuals.distributions.members import Conditioner, conditioner_of
from gplvm.residuals.distributions.mixture import StudentTMixture
from gplvm.residuals.fitted import ROW_CENTRE_SHRINKAGE, FittedTable
from gplvm.residuals.knn_distance import KnnDistance
from gplvm.residuals.rules.rulebook import Rules
from gplvm.residuals.screening import OutlierScreen, corroborated
from gplvm.residuals.stacking import cross_validate_stackers
from gplvm.residuals.subjects.fit import FoldTables
from gplvm.runtime.threads import one_blas_thread

MAX_CODED_COLUMNS = 10_000  # each takes some milliseconds to warp and to calibrate
_MAX_ROWS = 5000  # from which the members learn
_MIN_CELLS_PER_COLUMN = 100  # rows are added to those until each column has this many values, or all that there are

# Conditioning a row costs centres times columns, so the number of centres falls with the width, between two bounds.
_CENTRE_ENTRIES = 150_000  # centres times coded columns
_MIN_CENTRES = 600
_MAX_CENTRES = 2000

_SCALE_ROUNDS = 4  # of EM, for the scale matrix of each mixture
_WEIGHT_ROUNDS = 30  # of EM, for the members' weights in the density
_AMPLE_ROWS_PER_COLUMN = 10  # with this many, a factor model adds nothing to a full scale matrix


class TableFit(NamedTuple):
    """The model of a table, and what else its fit found."""

    table: FittedTable
    fit: Fit  # of the GPLVM
    gross_errors: np.ndarray  # a mask of the cells that were left out
    without_fold: FoldTables
    by_row: FittedTable | None  # of a series: the model of its own rows, as `series.py` describes


@one_blas_thread()
def fit_table(
    fields: tuple[Field, ...],
    cells: TableCells,
    n_components: int | None,
    seed: int,
    *,
    progress: bool,
    refits: bool,
    subjects: np.ndarray | None = None,
    maps_every_row: bool = True,
) -> TableFit:
    """Fit a table's model and its map. `subjects` has the number of each row's subject, if a column names them.

    Unless it `maps_every_row`, the map has only the rows that the members learn from, and serves to lay their centres.
    """
    check_width(coded_width(fields))
    rng = np.random.default_rng(seed)
    sample = _draw_sample(cells, coded_width(fields), subjects, rng)
    centre_rows = sample.rows[sample.centre_positions]
    # Rows are recognised later by these hashes, so they are taken before the gross errors are removed.
    centre_digests = row_digests(cells.take(centre_rows))
    digest = cross_validation.table_digest(cells)

    screen, gross_errors = _screen(fields, cells, sample)
    if subjects is not None:
        gross_errors &= ~corroborated(cells.values, gross_errors, subjects)
    fields = _guess_kinds_again(fields, cells, gross_errors)
    cells = cells.without(gross_errors)
    sample_cells = cells.take(sample.rows)
    coding, rows, linear = fit_copula(fields, cells, sample, rng)

    filled, filled_var = _impute_linearly(coding, cells, conditioner_of(linear.member))
    column_weights = table_map.choose_column_weights(coding, sample_cells.values, filled[sample.rows])
    mapped = np.arange(len(filled)) if maps_every_row else np.sort(sample.rows)
    weighted = filled[mapped] * column_weights
    weighted_var = filled_var[mapped] * column_weights**2
    map_fit = table_map.fit_table_map(weighted, weighted_var, n_components, seed, progress=progress, refits=refits)
    points = map_fit.embedding[np.searchsorted(mapped, sample.rows)]

    member_fits = _fit_members(linear, rows, sample, filled[sample.rows], map_fit.map, points)
    mixing_weights, log_densities = _fit_mixing_weights(member_fits)
    log_densities = _comparable_log_densities(log_densities, coding, sample_cells, rows)
    table = FittedTable(
        fields=fields,
        screen=screen,
        coding=coding,
        members=tuple(fit.member for fit in member_fits),
        mixing_weights=mixing_weights,
        stackers=cross_validate_stackers(coding, rows, member_fits, rng),
        digests=centre_digests,
        column_weights=column_weights,
        remoteness_penalty=KnnDistance(coding, filled[centre_rows]).fit_penalty(log_densities),
        rules=Rules.find(fields, _distinct_rows(cells, seed), coding.decode(filled[sample.rows])),
        centre_subjects=None if subjects is None else subjects[centre_rows],
    )
    tables = _fold_tables(table, member_fits, rows)
    folds = rows.plan if len(tables) > 1 else None
    checks = cross_validation.held_out_checks(tables, folds, sample_cells, rows.left_out_of_fold, digest)

    fold_of_row = np.zeros(len(cells.values), int)
    left_out = np.full(len(cells.values), -1)
    if folds is not None:
        fold_of_row[sample.rows] = folds.of_row
    if subjects is not None:  # a row outside the sample goes with the rest of its subject
        fold_of_row = pd.Series(fold_of_row).groupby(subjects).transform("max").to_numpy()
    left_out[sample.rows] = rows.left_out_of_fold
    table = replace(table, checks=checks)
    by_row = None
    if SERIES in sample.plan.causes:
        by_row = _calibrated_by_row(table, rows, sample, filled[sample.rows], map_fit.map, points, rng)
    return TableFit(table, map_fit, gross_errors, FoldTables(tables, fold_of_row, left_out), by_row)


def check_width(n_coded: int) -> None:
    """Raise a ValueError if a table has too many coded columns."""
    if n_coded > MAX_CODED_COLUMNS:
        raise ValueError(
            f"This table has {n_coded:,} columns, counting one for each class, and TableGPLVM takes up to "
            f"{MAX_CODED_COLUMNS:,}. Keep fewer, or map its numbers with BayesianGPLVM(standardize=True)."
        )


def _draw_sample(
    cells: TableCells, n_coded: int, subjects: np.ndarray | None, rng: np.random.Generator
) -> TrainingSample:
    """Choose the rows to learn from, in random order. The first of them are centres; in a wide table, all are.

    Copies, a subject's rows and neighbours in a series share a fold.
    """
    order = rng.permutation(len(cells.values))
    wide = is_wide(min(len(order), _MAX_ROWS), n_coded)
    is_chosen = np.arange(len(order)) < (_MAX_CENTRES if wide else _MAX_ROWS)
    for observed in ~np.isnan(cells.values[order]).T:
        is_chosen[np.flatnonzero(observed)[:_MIN_CELLS_PER_COLUMN]] = True
    rows = order[is_chosen]

    n_centres = len(rows) if wide else int(np.clip(_CENTRE_ENTRIES // n_coded, _MIN_CENTRES, _MAX_CENTRES))
    # Centres are numbered in the order of their digests, so that a binary search finds a row's centre.
    by_digest = np.argsort(row_digests(cells.take(rows[:n_centres])), kind="stable")
    centre_indices = np.full(len(rows), -1)
    centre_indices[by_digest] = np.arange(len(by_digest))

    in_order = np.sort(rows)
    dependence = find_dependence(cells.values[in_order], None if subjects is None else subjects[in_order])
    positions = np.searchsorted(in_order, rows)
    return TrainingSample(
        rows, dependence.folds(positions).take(positions), centre_indices, None if subjects is None else subjects[rows]
    )


def _screen(
    fields: tuple[Field, ...], cells: TableCells, sample: TrainingSample
) -> tuple[OutlierScreen | None, np.ndarray]:
    """The screen, if any column can have one, and a mask of the gross errors in all the rows."""
    exact = cells.exact_values
    is_numeric = np.array([not field.is_labelled for field in fields])
    screen = OutlierScreen.fit(exact[sample.rows], is_numeric)
    if screen is None:
        return None, np.zeros(exact.shape, bool)
    return screen, screen.gross_errors(exact)


def _guess_kinds_again(fields: tuple[Field, ...], cells: TableCells, gross_errors: np.ndarray) -> tuple[Field, ...]:
    """Without its gross errors, a column may turn out to be of another kind."""
    revised = list(fields)
    for j, field in enumerate(fields):
        if gross_errors[:, j].any() and not field.stated:
            revised[j] = field._replace(kind=guess_numeric_kind(cells.values[~gross_errors[:, j], j]))
    return tuple(revised)


def _impute_linearly(coding: Coding, cells: TableCells, linear: Conditioner) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of every coded entry under the linear model."""
    shape = len(cells.values), coding.width
    mean = np.empty(shape)
    var = np.empty(shape)
    for rows in row_blocks(*shape):
        mean[rows], var[rows] = linear.moments(encode_censored(coding, linear, cells.take(rows)))
    return mean, var


def _fit_members(
    linear: MemberFit,
    rows: CodedRows,
    sample: TrainingSample,
    filled: np.ndarray,
    row_map: ProcessMap,
    points: np.ndarray,
) -> list[MemberFit]:
    """The whole ensemble, in the order of `FittedTable.members`. A wide table has only its factors.

    `filled` has the sample's imputed rows, and `points` their latent points.
    """
    if not isinstance(linear.member, StudentTMixture):
        return [linear]
    fits: list[MemberFit] = [linear]
    n_rows, n_columns = rows.coded.shape
    if n_rows < _AMPLE_ROWS_PER_COLUMN * n_columns:
        fits.append(fit_factors(rows))

    start = linear.member.scale / 2
    for n_dims in sorted({min(2, points.shape[1]), points.shape[1]}):
        centres, fold_centres = table_map.centres_along(row_map, points[:, :n_dims], filled, sample)
        fits.append(fit_scale(rows, centres, fold_centres, start, _SCALE_ROUNDS))
    row_centres = ROW_CENTRE_SHRINKAGE * filled[sample.centre_positions]
    fits.append(fit_scale(rows, row_centres, [row_centres] * rows.n_folds, start, _SCALE_ROUNDS))
    return fits


def _calibrated_by_row(
    table: FittedTable,
    rows: CodedRows,
    sample: TrainingSample,
    filled: np.ndarray,
    row_map: ProcessMap,
    points: np.ndarray,
    rng: np.random.Generator,
) -> FittedTable:
    """The table's model with another ensemble, for which each row is held out by itself."""
    plan = Folds.interleaved(len(sample.rows))
    rows = rows._replace(plan=plan)
    start = table.members[0]
    linear = fit_linear(rows, _SCALE_ROUNDS, start) if isinstance(start, StudentTMixture) else fit_factors(rows)
    member_fits = _fit_members(linear, rows, sample._replace(plan=plan), filled, row_map, points)
    mixing_weights, _ = _fit_mixing_weights(member_fits)
    return replace(
        table,
        members=tuple(fit.member for fit in member_fits),
        mixing_weights=mixing_weights,
        stackers=cross_validate_stackers(table.coding, rows, member_fits, rng),
    )


def _fit_mixing_weights(member_fits: list[MemberFit]) -> tuple[np.ndarray, np.ndarray]:
    """The members' weights, by EM with a pseudocount of one row for each, and the rows' log densities under them."""
    log_densities = np.array([fit.log_densities for fit in member_fits])
    counts = np.ones(len(member_fits))
    for _ in range(_WEIGHT_ROUNDS):
        responsibilities = softmax(log_densities + np.log(counts)[:, None], axis=0)
        counts = responsibilities.sum(1) + 1
    weights = counts / counts.sum()
    return weights, logsumexp(log_densities, axis=0, b=weights[:, None])


def _comparable_log_densities(
    coded_log_densities: np.ndarray, coding: Coding, cells: TableCells, rows: CodedRows
) -> np.ndarray:
    """Log densities with the warps' Jacobians but not the columns' units, scaled up as if each row were complete."""
    log_jacobians = coding.log_jacobians(cells.values)
    log_densities = coded_log_densities + np.nansum(log_jacobians - np.nanmean(log_jacobians, 0), 1)
    observed_share = (~np.isnan(rows.coded)).mean(1)
    has_values = observed_share > 0
    return log_densities[has_values] / observed_share[has_values]


def _distinct_rows(cells: TableCells, seed: int) -> TableCells:
    """The rows in random order, without copies, which are no further evidence for a rule."""
    _, firsts = np.unique(row_digests(cells), return_index=True)
    return cells.take(np.random.default_rng(seed).permutation(np.sort(firsts)))


def _fold_tables(table: FittedTable, member_fits: list[MemberFit], rows: CodedRows) -> list[FittedTable]:
    """For each fold of the sample, the model whose members lack that fold."""
    if len(member_fits) == 1 and not rows.plan.are_grouped:  # factors leave out a training row's fold by themselves
        return [table]
    return [
        replace(table, members=tuple(fit.without_fold[fold] for fit in member_fits)) for fold in range(rows.n_folds)
    ]
