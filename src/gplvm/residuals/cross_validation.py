"""Checking a table's model on held-out data: the distances of whole rows, and the predictions of hidden cells.

`tables` has a model for each fold, which was fitted without that fold's rows. To check new rows, give the whole model,
and no `plan` of folds. `left_out` has the mixture centre that stands for each row, or -1; that centre is ignored.
"""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from gplvm.data.dependence import Folds
from gplvm.maps.reference import Distances, Reference
from gplvm.maps.skill import LEVEL, column_skill, hiding_trials
from gplvm.residuals.columns.coding import ClassCoder, NumericCoder
from gplvm.residuals.columns.fields import TableCells, row_digests
from gplvm.residuals.diagnostics import HeldOutChecks
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.stacking import BasePredictions, ClassStacker, NumericStacker

_MAX_TRIALS = 800  # rows to fill. A fifth of their cells are hidden, which is about 160 of each column.
_INTERVAL_LEVELS = 0.5 + np.array([-LEVEL, LEVEL]) / 2


class _CellScores(NamedTuple):
    """How well each of some hidden cells was predicted."""

    errors: np.ndarray  # the squared error, or for a class the Brier score
    baselines: np.ndarray  # the same, for the column's marginal distribution
    covered: np.ndarray  # whether the prediction's interval holds the truth; for a class, the probability that it does

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "_CellScores":
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape))

    def store(self, index: np.ndarray | tuple, scores: "_CellScores") -> None:
        self.errors[index] = scores.errors
        self.baselines[index] = scores.baselines
        self.covered[index] = scores.covered


def table_digest(cells: TableCells) -> int:
    """A checksum by which the training table is recognised."""
    return crc32(row_digests(cells).tobytes())


def held_out_checks(
    tables: Sequence[FittedTable], plan: Folds | None, cells: TableCells, left_out: np.ndarray, digest: int
) -> HeldOutChecks:
    """Cross-validate on the training rows. `digest` is the whole training table's."""
    folds = _fold_of_rows(plan, cells)
    squared = np.empty(len(folds))
    n_entries = np.empty(len(folds))
    for fold, table in enumerate(tables):
        rows = folds == fold
        distances = table.distances(cells.take(rows), left_out[rows])
        squared[rows] = distances.squared
        n_entries[rows] = distances.n_entries
    reference = Reference.of(Distances(squared, n_entries), tables[0].coding.width, digest)
    return HeldOutChecks(reference, skill_and_coverage(tables, plan, cells, left_out))


def skill_and_coverage(
    tables: Sequence[FittedTable], plan: Folds | None, cells: TableCells, left_out: np.ndarray
) -> np.ndarray:
    """(F, 2): each field's skill and coverage on hidden cells. A censored cell has no true value, and is not hidden."""
    n_rows, n_fields = cells.values.shape
    trial_rows, hidden = hiding_trials(n_rows, n_fields, _MAX_TRIALS)
    means = _baseline_means(tables, plan, cells)
    folds = _fold_of_rows(plan, cells)[trial_rows]
    cells = cells.take(trial_rows)
    left_out = left_out[trial_rows]
    hidden &= ~cells.unknown

    scores = _CellScores.zeros(hidden.shape)
    for fold in np.unique(folds):
        rows = folds == fold
        in_fold = _score_hidden_cells(tables[fold], cells.take(rows), hidden[rows], left_out[rows], means[fold])
        scores.store(rows, in_fold)
    varies = np.fmax.reduce(cells.values) > np.fmin.reduce(cells.values)
    return column_skill(cells.values, scores.errors, scores.baselines, scores.covered, hidden & varies)


def _fold_of_rows(plan: Folds | None, cells: TableCells) -> np.ndarray:
    return np.zeros(len(cells.values), int) if plan is None else plan.of_row


def _baseline_means(tables: Sequence[FittedTable], plan: Folds | None, cells: TableCells) -> np.ndarray:
    """(folds, F): each quantity's mean in the rows that a fold's model was fitted to.

    Stackers without weights predict the mean of all the rows, so that is then the baseline too.
    """
    means = np.zeros((len(tables), cells.values.shape[1]))
    for j, _, quantity in tables[0].coding.quantities():
        means[:, j] = np.mean(quantity.quantiles[:-1] / 2 + quantity.quantiles[1:] / 2)  # by the trapezoidal rule
    if plan is not None and plan.are_grouped and any(stacker.weights.any() for stacker in tables[0].stackers):
        for mean, split in zip(means, plan.splits(), strict=True):
            others = np.ma.masked_invalid(cells.values[split.training]).mean(0)
            mean[:] = np.where(np.ma.getmaskarray(others), mean, others)
    return means


def _score_hidden_cells(
    table: FittedTable, cells: TableCells, hidden: np.ndarray, left_out: np.ndarray, means: np.ndarray
) -> _CellScores:
    """Score the stacked predictions, before any rule is applied. A cell that is not hidden scores zero."""
    scores = _CellScores.zeros(hidden.shape)
    for block in table.predict_blocks(cells.without(hidden), left_out):
        for j, d, quantity in table.coding.quantities():
            stacker = table.stackers[j]
            assert isinstance(stacker, NumericStacker)
            in_block = np.flatnonzero(hidden[block.rows, j])
            index = block.rows[in_block], j
            predictions = block.predictions.at(in_block, d)
            scores.store(index, _score_quantity(quantity, stacker, predictions, cells.values[index], means[j]))
        for j, columns, classes in table.coding.classes():
            stacker = table.stackers[j]
            assert isinstance(stacker, ClassStacker)
            in_block = np.flatnonzero(hidden[block.rows, j])
            index = block.rows[in_block], j
            probabilities = stacker.probabilities(classes, block.predictions.at(in_block, columns))
            scores.store(index, _score_classes(classes, probabilities, cells.values[index]))
    return scores


def _score_quantity(
    coder: NumericCoder, stacker: NumericStacker, predictions: BasePredictions, truth: np.ndarray, column_mean: float
) -> _CellScores:
    """The squared error of the expected value, and whether the central interval holds the truth."""
    expected, _ = stacker.moments(coder, predictions)
    low, high = stacker.quantiles(coder, predictions, _INTERVAL_LEVELS).T
    return _CellScores(
        errors=(truth - expected) ** 2,
        baselines=(truth - column_mean) ** 2,
        covered=(low <= truth) & (truth <= high),
    )


def _score_classes(coder: ClassCoder, probabilities: np.ndarray, truth: np.ndarray) -> _CellScores:
    """The Brier score, and how far the prediction set covers the true class.

    That set takes the likeliest classes until their probabilities total LEVEL. The last of them counts only in part.
    """
    one_hot = truth[:, None] == np.arange(len(coder.shares))
    true_probability = probabilities[one_hot]
    likelier_mass = np.where(probabilities > true_probability[:, None], probabilities, 0).sum(1)
    return _CellScores(
        errors=((probabilities - one_hot) ** 2).sum(1),
        baselines=((coder.shares - one_hot) ** 2).sum(1),
        covered=((LEVEL - likelier_mass) / true_probability.clip(1e-12)).clip(0, 1),
    )
