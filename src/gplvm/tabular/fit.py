"""From a table's cells to its fitted model and its map."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from gplvm.data.source import row_blocks
from gplvm.fitting.fit import Fit
from gplvm.runtime.threads import one_blas_thread
from gplvm.tabular import checking, learning, mapping
from gplvm.tabular.blending import calibrated
from gplvm.tabular.coding import Coding, Quantity
from gplvm.tabular.crowd import Crowd
from gplvm.tabular.fields import Cells, Field
from gplvm.tabular.fitted import NEIGHBOURLINESS, FittedTable, digests_of
from gplvm.tabular.kinds import guessed
from gplvm.tabular.learning import Learnt, Rows
from gplvm.tabular.limits import settled
from gplvm.tabular.mixture import Prepared
from gplvm.tabular.screening import Screen
from gplvm.tabular.warps import Regression

MOST_CODED = 2000  # columns, whose cube is the cost of a scale matrix
_MOST_ROWS = 5000  # from which the mixtures learn
_MOST_CENTRES, _LEAST_CENTRES, _CENTRE_ENTRIES = 2000, 600, 150_000
_FOLDS = 5
_FIRST_ROUNDS, _LINEAR_ROUNDS, _LIMIT_ROUNDS, _ROUNDS = 5, 6, 12, 4


class TableFit(NamedTuple):
    table: FittedTable
    fit: Fit  # of the map
    gross: np.ndarray  # a mask of the cells that were taken for errors


@one_blas_thread()
def fit_table(
    fields: tuple[Field, ...], cells: Cells, n_components: int | None, seed: int, *, progress: bool
) -> TableFit:
    rng = np.random.default_rng(seed)
    sample = _sampled(cells, rng)
    folds, digests = np.arange(len(sample)) % _FOLDS, digests_of(cells.take(sample))
    fields, screen, gross = _screened(fields, cells, sample, folds)
    digest, cells = checking.digest_of(cells), cells.without(gross)
    coding, rows, linear = _linear_model(fields, cells, sample, folds, rng)

    filled, guess_var = _filled(coding, cells, Prepared(linear.mixture))
    emphasis = mapping.emphasis_of(coding, cells.values[sample], filled[sample])
    fit = mapping.fitted_map(filled * emphasis, guess_var * emphasis**2, n_components, seed, progress=progress)

    n_centres = int(np.clip(_CENTRE_ENTRIES // len(emphasis), _LEAST_CENTRES, _MOST_CENTRES))
    chosen, filled = np.argsort(digests[:n_centres], kind="stable"), filled[sample]
    rows.own[chosen], neighbours = np.arange(len(chosen)), NEIGHBOURLINESS * filled[chosen]
    layouts = [*mapping.centres_on(fit.map, fit.embedding[sample], filled, rows.folds, chosen)]
    layouts.append((neighbours, [neighbours] * rows.n_folds))
    members = [linear, *(learning.around(rows, *layout, linear.mixture.scale / 2, _ROUNDS) for layout in layouts)]

    shares, log_densities = _mixed(members)
    # Without the columns' units, and as if each row had all its cells.
    volumes, seen = coding.log_volumes(cells.values[sample]), (~np.isnan(rows.coded)).mean(1)
    log_densities = (log_densities + np.nansum(volumes - np.nanmean(volumes, 0), 1))[seen > 0] / seen[seen > 0]
    table = FittedTable(
        fields=fields,
        screen=screen,
        coding=coding,
        mixtures=tuple(member.mixture for member in members),
        shares=shares,
        blends=calibrated(coding, rows, members, rng),
        digests=digests[chosen],
        emphasis=emphasis,
        penalty=Crowd(coding, filled[chosen]).penalty_for(log_densities),
    )
    folded = [replace(table, mixtures=own) for own in zip(*(member.folded for member in members), strict=True)]
    checks = checking.held_out(folded, folds, cells.take(sample), rows.own, digest)
    return TableFit(replace(table, checks=checks), fit, gross)


def _sampled(cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """Rows in random order, and some more for any column that few rows have."""
    order = rng.permutation(len(cells.values))
    seen = ~np.isnan(cells.values[order])
    chosen = np.arange(len(order)) < _MOST_ROWS
    for column in seen.T:
        chosen[np.flatnonzero(column)[:100]] = True
    return order[chosen]


def _screened(
    fields: tuple[Field, ...], cells: Cells, sample: np.ndarray, folds: np.ndarray
) -> tuple[tuple[Field, ...], Screen | None, np.ndarray]:
    """A mask of the gross errors, without which a column may turn out to be of another kind."""
    exact = np.where(cells.sides, np.nan, cells.values)
    screen = Screen.of(exact[sample], np.array([not len(field.labels) for field in fields]), folds)
    gross = screen.gross(exact) if screen else np.zeros(exact.shape, bool)
    again = (
        field._replace(kind=guessed(values[~wrong])) if wrong.any() and not field.stated else field
        for field, values, wrong in zip(fields, cells.values.T, gross.T, strict=True)
    )
    return tuple(again), screen, gross


def _linear_model(
    fields: tuple[Field, ...], cells: Cells, sample: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> tuple[Coding, Rows, Learnt]:
    """Each warp is chosen twice: for its column alone, and then for the column given the others."""
    coding, some = Coding.of(fields, cells), cells.take(sample)
    if len(owners := coding.owners) > MOST_CODED:
        raise ValueError(
            f"This table has {len(owners):,} columns, counting one for each class, and TableGPLVM takes up to "
            f"{MOST_CODED:,}. Keep fewer, or map its numbers with BayesianGPLVM(standardize=True)."
        )

    def learnt(coding: Coding, rounds: int, last: Learnt | None) -> tuple[Rows, Learnt]:
        rows = Rows(coding.encode(some.values), folds, np.full(len(folds), -1), coding.floors)
        result = learning.linear(rows, rounds, last and last.mixture)
        for _ in range(_LIMIT_ROUNDS * some.sides.any()):
            rows = rows._replace(coded=settled(coding, Prepared(result.mixture), some, rng))
            result = learning.linear(rows, 1, result.mixture)
        return rows, result

    rows, first = learnt(coding, _FIRST_ROUNDS, None)
    coding = _rewarped(coding, fields, cells, sample, Prepared(first.mixture).moments(rows.coded)[0])
    return coding, *learnt(coding, _LINEAR_ROUNDS, first)


def _rewarped(
    coding: Coding, fields: tuple[Field, ...], cells: Cells, sample: np.ndarray, filled: np.ndarray
) -> Coding:
    """By the leave-one-out misses of a ridge regression on the other columns, all of which come from one inverse."""
    n_rows, n_columns = filled.shape
    inverse = np.linalg.inv(filled.T @ filled + (0.1 + n_columns**2 / n_rows / 2) * np.eye(n_columns))
    spread, coders = filled @ inverse, list(coding.coders)
    leverages = (spread * filled).sum(1)

    def misses(d: int, seen: np.ndarray, whole: np.ndarray) -> np.ndarray:
        own = spread[:, d] / np.sqrt(inverse[d, d])
        fitted = spread @ (filled.T @ whole) - np.outer(own, own @ whole)
        return ((whole - fitted) / (1 - leverages + own**2).clip(1e-3)[:, None])[seen]

    for j, d, quantity in coding.quantities():
        column, seen = cells.take((slice(None), j)), ~np.isnan(cells.values[sample, j]) & (cells.sides[sample, j] == 0)
        values = np.where(seen, cells.values[sample, j], quantity.decode(filled[:, d]))
        coders[j] = Quantity.of(fields[j], column, Regression(values, seen, partial(misses, d, seen)))
    return Coding(tuple(coders))


def _filled(coding: Coding, cells: Cells, linear: Prepared) -> tuple[np.ndarray, np.ndarray]:
    mean, var = np.empty((2, len(cells.values), len(coding.owners)))
    for rows in row_blocks(*mean.shape):
        mean[rows], var[rows] = linear.moments(settled(coding, linear, cells.take(rows), None))
    return mean, var


def _mixed(members: list[Learnt]) -> tuple[np.ndarray, np.ndarray]:
    """The shares under which the rows are likeliest, with one more row for each mixture, and their log densities."""
    logs, shares = np.array([member.log_densities for member in members]), np.ones(len(members))
    for _ in range(30):
        shares = softmax(logs + np.log(shares)[:, None], 0).sum(1) + 1
    return shares / shares.sum(), logsumexp(logs, 0, shares[:, None] / shares.sum())
