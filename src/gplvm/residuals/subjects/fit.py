"""Fitting what a table's model knows of subjects: the process, and then its stackers by cross-validation."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gplvm.data.folds import by_group, splits
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.stacking import Stacker
from gplvm.residuals.subjects.calibration import HeldOutSubjects, calibrate
from gplvm.residuals.subjects.estimation import fit_process
from gplvm.residuals.subjects.members import RowPredictions
from gplvm.residuals.subjects.process import SubjectProcess
from gplvm.residuals.subjects.traits import Traits
from gplvm.residuals.subjects.trend import TrendBasis
from gplvm.residuals.subjects.visits import TimeAxis, Visits
from gplvm.runtime.threads import one_blas_thread

_MAX_ROWS = 4000  # from which the process learns
_LEAST_SAMPLED_SUBJECTS = 16  # long records are cut short, so that at least so many subjects fit in those rows
_MIN_SUBJECTS_PER_COLUMN = 30  # subjects are added until so many have each column, or all that do
_N_FOLDS = 5
_LEAST_SUBJECTS = 5  # with fewer, none can be held out, and a shared trend cannot be told from their own courses


class SubjectModel(NamedTuple):
    """The process of a subject's rows, and a stacker for each context and field."""

    process: SubjectProcess
    stackers: tuple[tuple[Stacker, ...], ...]


class FoldTables(NamedTuple):
    """A table's model as it would be without each fold of its rows."""

    tables: list[FittedTable]
    fold_of_row: np.ndarray  # (N,). A row that the members never saw may be in any.
    left_out: np.ndarray  # (N,), the centre that each row must leave out of its fold's model, or -1

    def predict(self, rows: np.ndarray, coded: np.ndarray) -> RowPredictions:
        """Predict these rows, of which `coded` has what is known, each by the model that lacks it."""
        predictions = RowPredictions(stacked=np.empty(coded.shape), linear=np.empty(coded.shape))
        for fold in np.unique(self.fold_of_row[rows]):
            table = self.tables[fold]
            in_fold = self.fold_of_row[rows] == fold
            by_member = table.member_predictions(coded[in_fold], self.left_out[rows][in_fold])
            for whole, part in zip(
                predictions, RowPredictions.of(table.coding, table.stackers, by_member), strict=True
            ):
                whole[in_fold] = part
        return predictions


@one_blas_thread()
def fit_subject_model(
    table: FittedTable, without_fold: FoldTables, cells: TableCells, visits: Visits, rng: np.random.Generator
) -> SubjectModel:
    """Fit to a sample of whole subjects. The `table` is the model of these `cells`, a row at a time."""
    coding = table.coding
    axis = TimeAxis.fit(visits)
    has_many = len(np.unique(visits.subjects[~np.isnan(visits.times) | (axis is None)])) >= _LEAST_SUBJECTS
    rows = _sample_subjects(cells, visits, rng)
    visits = visits.take(rows)
    traits = Traits(table, visits.subjects)
    coded = table.encode_screened(traits.share(cells.take(rows)), visits.subjects)
    basis = TrendBasis.of(axis if has_many else None, visits)
    fit = fit_process(coding, coded, visits, traits.mask[coding.field_of_column], axis, basis)

    if not has_many:
        held_out = [HeldOutSubjects(coded, visits, fit.process, partial(without_fold.predict, rows))]
        return SubjectModel(fit.process, calibrate(coding, held_out, rng))
    held_out = []
    for training, in_fold in splits(by_group(visits.renumbered().subjects, _N_FOLDS, rng)):
        process = fit.refit(coded[training], visits.take(training))
        predict_rows = partial(without_fold.predict, rows[in_fold])
        held_out.append(HeldOutSubjects(coded[in_fold], visits.take(in_fold), process, predict_rows))
    return SubjectModel(fit.process, calibrate(coding, held_out, rng))


def _sample_subjects(cells: TableCells, visits: Visits, rng: np.random.Generator) -> np.ndarray:
    """The rows of random subjects. Of a very long record, they are one random stretch."""
    if len(visits.subjects) <= _MAX_ROWS:
        return np.arange(len(visits.subjects))
    subjects = list(visits.each_subject())
    max_rows = _MAX_ROWS // min(len(subjects), _LEAST_SAMPLED_SUBJECTS)
    stretches = []
    for number in rng.permutation(len(subjects)):
        start = rng.integers(max(len(subjects[number]) - max_rows, 0) + 1)
        stretches.append(subjects[number][start : start + max_rows])
    sizes = np.array([len(rows) for rows in stretches])
    is_chosen = sizes.cumsum() <= _MAX_ROWS
    has_column = np.array([(~np.isnan(cells.values[rows])).any(0) for rows in stretches])
    for observed in has_column[sizes < max_rows].T:
        is_chosen[np.flatnonzero(sizes < max_rows)[observed][:_MIN_SUBJECTS_PER_COLUMN]] = True
    return np.concatenate([stretches[number] for number in np.flatnonzero(is_chosen)])
