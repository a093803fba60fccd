"""Choosing the stack's weights and the widths of its intervals, on cells that are hidden from held-out subjects.

Cells are hidden in three ways: at random, from some visit onwards, and a column at a time. That gives cells in every
context, and each context gets its own stackers.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gplvm.residuals.columns.coding import Coding, NumericCoder
from gplvm.residuals.stacking import BasePredictions, Stacker, convex_weights, fit_stackers
from gplvm.residuals.subjects.members import COLUMN_ALONE, N_MEMBERS, Context, RowPredictions, predict_members
from gplvm.residuals.subjects.process import SubjectProcess
from gplvm.residuals.subjects.visits import Visits

_HIDDEN_SHARE = 0.2  # of the cells, or of a subject's columns
_TRIAL_ROWS = 3000  # for each way of hiding. A smaller table is tried several times.
_TRIAL_ENTRIES = 60_000  # the same in coded entries, which is the limit for a wide table
_MAX_REPEATS = 5
_STRETCH_ROWS = 40  # a longer record is cut into stretches, and the end of each is hidden
_CELLS_PER_ABSENT_COLUMN = 2  # that count. A subject's errors in such a column are alike, so more would add little.
_SURE_Z_SCORE = 3.0  # of a gain that is no chance, and needs no shrinking
_WEIGHT_PENALTY = 5.0  # the squared error of so many cells is the price of giving all the weight to another member


class HeldOutSubjects(NamedTuple):
    """Some whole subjects, and the models that were fitted without them."""

    coded: np.ndarray
    visits: Visits
    process: SubjectProcess
    predict_rows: Callable[[np.ndarray], RowPredictions]  # from a copy of `coded` with more missing


class _Trial(NamedTuple):
    truth: np.ndarray  # (N, D)
    scored: np.ndarray  # (N, F), a mask
    contexts: np.ndarray  # (N, F)
    predictions: BasePredictions


def calibrate(
    coding: Coding, folds: list[HeldOutSubjects], rng: np.random.Generator
) -> tuple[tuple[Stacker, ...], ...]:
    """A stacker for each context and field."""
    n_rows = sum(len(fold.coded) for fold in folds)
    n_repeats = min(math.ceil(min(_TRIAL_ROWS, _TRIAL_ENTRIES / coding.width) / n_rows), _MAX_REPEATS)
    trials = [
        _run_trial(coding, fold, hidden, rng)
        for fold in folds
        for hidden in _hidden_cells(fold.visits, fold.process.is_trait[coding.first_columns], n_repeats, rng)
    ]
    truth = np.vstack([trial.truth for trial in trials])
    scored = np.vstack([trial.scored for trial in trials])
    contexts = np.vstack([trial.contexts for trial in trials])
    predictions = BasePredictions(
        means=np.hstack([trial.predictions.means for trial in trials]),
        variances=np.hstack([trial.predictions.variances for trial in trials]),
    )
    stackers = []
    for context in Context:
        cells = scored & (contexts == context)
        choose_weights = _absent_weights if context == Context.ABSENT else _column_weights
        weights = choose_weights(coding, truth, cells, predictions)
        stackers.append(fit_stackers(coding, truth, cells, predictions, weights))
    return tuple(stackers)


def _hidden_cells(visits: Visits, is_trait: np.ndarray, n_repeats: int, rng: np.random.Generator) -> list[np.ndarray]:
    """(N, F) masks. Those of cells or of columns hide nothing twice."""
    n_rows = len(visits.subjects)
    n_subjects = visits.subjects.max() + 1
    turn_of_cell = rng.random((n_rows, len(is_trait))) // _HIDDEN_SHARE
    turn_of_column = rng.random((n_subjects, len(is_trait)))[visits.subjects] // _HIDDEN_SHARE
    masks = []
    for repeat in range(n_repeats):
        is_late = np.zeros(n_rows, bool)
        for rows in visits.each_subject():
            for stretch in np.array_split(rows, math.ceil(len(rows) / _STRETCH_ROWS)):
                is_late[stretch[rng.integers(1, max(len(stretch), 2)) :]] = True
        masks += [(turn_of_cell == repeat) & ~is_trait, is_late[:, None] & ~is_trait, turn_of_column == repeat]
    return masks


def _run_trial(coding: Coding, fold: HeldOutSubjects, hidden: np.ndarray, rng: np.random.Generator) -> _Trial:
    shown = np.where(hidden[:, coding.field_of_column], np.nan, fold.coded)
    members = predict_members(fold.process, coding, shown, fold.visits, fold.predict_rows(shown))
    n_visits = fold.visits.subject_sums(np.ones((len(shown), 1)))
    is_thinned = (members.contexts == Context.ABSENT) & (rng.random(hidden.shape) * n_visits > _CELLS_PER_ABSENT_COLUMN)
    scored = hidden & ~np.isnan(fold.coded[:, coding.first_columns]) & ~is_thinned
    return _Trial(fold.coded, scored, members.contexts, members.predictions)


def _column_weights(
    coding: Coding, truth: np.ndarray, scored: np.ndarray, predictions: BasePredictions
) -> dict[int, np.ndarray]:
    """Columns differ too much over time to share their weights, so each is shrunk towards the joint process alone.

    Errors count both as they are coded and in the user's units. A strong warp hides large errors in a column's tail,
    while in the user's units a few cells of that tail would decide everything.
    """
    penalty = _WEIGHT_PENALTY * np.diag(np.arange(N_MEMBERS) > 0) + 1e-3 * np.eye(N_MEMBERS)
    weights = {}
    for j, d, quantity in coding.quantities():
        means = predictions.means[:, scored[:, j], d]
        values = truth[scored[:, j], d]
        slopes = _secant_slopes(quantity, values, means[0])
        gram = (_error_gram(means - values) + _error_gram(slopes * (means - values))) / 2
        weights[j] = convex_weights(gram + penalty)
    return weights


def _absent_weights(
    coding: Coding, truth: np.ndarray, scored: np.ndarray, predictions: BasePredictions
) -> dict[int, np.ndarray]:
    """An absent column is predicted across subjects, of which there may be few. So the columns pool their weights.

    Even then, few subjects show chance relations. So each column's weights are shrunk towards its own trend, by the
    factor 1 - 1 / z^2 of James and Stein (1961), where z measures the held-out gain over that trend.
    """
    pooled = fit_stackers(coding, truth, scored, predictions)
    weights = {}
    for j, d, _ in coding.quantities():
        errors = predictions.means[:, scored[:, j], d] - truth[scored[:, j], d]
        gains = errors[COLUMN_ALONE] ** 2 - (pooled[j].weights @ errors) ** 2
        z_score = _z_score(gains) / np.sqrt(_CELLS_PER_ABSENT_COLUMN)
        shrinkage = 0 if z_score >= _SURE_Z_SCORE else 1 / max(z_score, 1) ** 2
        weights[j] = (1 - shrinkage) * pooled[j].weights + shrinkage * np.eye(N_MEMBERS)[COLUMN_ALONE]
    return weights


def _z_score(gains: np.ndarray) -> float:
    """Their mean over its standard error."""
    if len(gains) < 2 or not gains.std():
        return 0.0
    return float(gains.mean() / gains.std() * np.sqrt(len(gains)))


def _secant_slopes(quantity: NumericCoder, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The user's units for each coded unit, between each true value and its prediction."""
    low = np.minimum(truth, predicted) - 1e-6
    high = np.maximum(truth, predicted) + 1e-6
    return (quantity.decode(high) - quantity.decode(low)) / (high - low)


def _error_gram(errors: np.ndarray) -> np.ndarray:
    """The inner products of the members' (M, n) errors, in units of the best member's mean squared error."""
    gram = errors @ errors.T
    if not gram.any():
        return gram
    return errors.shape[1] * gram / max(gram.diagonal().min(), 1e-12 * gram.max())
