"""Folds for cross-validation. Every held-out check in the package takes its rows from here.

A fold assignment is an integer array with the number of each row's fold. Rows that would stand in for each other must
share a fold, or a check flatters the model: use `contiguous` for neighbours in time, and `by_group` for copies,
replicates and the rows of one subject. `dependence.py` finds such rows in a user's table.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

NEVER_HELD_OUT = -1  # in place of a fold's number, for a row that every fit needs


class Split(NamedTuple):
    """Two masks over the rows."""

    training: np.ndarray
    held_out: np.ndarray


def interleaved(n_rows: int, n_folds: int) -> np.ndarray:
    """Deal rows to the folds in turn. It suits rows that are in random order already, or sorted by stratum."""
    return np.arange(n_rows) % n_folds


def contiguous(n_rows: int, n_folds: int) -> np.ndarray:
    """Cut the rows into stretches of nearly equal length, as a time series needs."""
    return np.arange(n_rows) * n_folds // n_rows


def shuffled(n_rows: int, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Assign independent rows to folds of nearly equal size at random."""
    return interleaved(n_rows, n_folds)[rng.permutation(n_rows)]


def by_group(groups: np.ndarray, n_folds: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Keep the rows of each group together. Groups are numbered from zero, and dealt in turn unless `rng` is given."""
    n_groups = int(groups.max()) + 1
    fold_of_group = interleaved(n_groups, n_folds) if rng is None else shuffled(n_groups, n_folds, rng)
    return fold_of_group[groups]


def splits(folds: np.ndarray, training_folds: np.ndarray | None = None) -> Iterator[Split]:
    """Hold out each fold that has rows, in order of their numbers. It is predicted from all the other rows.

    Or row f of `training_folds` masks the folds that it is predicted from, as `all_others` and `one_side` give.
    """
    for fold in np.unique(folds[folds != NEVER_HELD_OUT]):
        training = folds != fold if training_folds is None else training_folds[fold, folds]
        yield Split(training, held_out=folds == fold)


def all_others(n_folds: int) -> np.ndarray:
    """The training folds of plain cross-validation."""
    return ~np.eye(n_folds, dtype=bool)


def one_side(n_folds: int) -> np.ndarray:
    """The training folds of stretches in time: each is forecast from those before it, or after it if they are more.

    Between its two neighbours, a stretch of a drifting series is far easier to predict than the future is.
    """
    is_earlier = np.tri(n_folds, k=-1, dtype=bool)
    has_more_before = 2 * np.arange(n_folds) >= n_folds - 1
    return np.where(has_more_before[:, None], is_earlier, is_earlier.T)


def single_split(n_rows: int, n_held_out: int, rng: np.random.Generator) -> Split:
    """Hold out one random set of rows, where a fit for each fold would cost too much."""
    held_out = np.zeros(n_rows, bool)
    held_out[held_out_rows(n_rows, n_held_out, rng)] = True
    return Split(training=~held_out, held_out=held_out)


def held_out_rows(n_rows: int, n_held_out: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of the rows that `single_split` holds out, in random order, so that the first few are random too."""
    return rng.permutation(n_rows)[:n_held_out]
