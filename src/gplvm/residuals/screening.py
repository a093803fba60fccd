"""Finding gross errors, such as a slipped decimal point: cells far outside their column, and at odds with their row.

A rough linear model is fitted to the numeric columns, robustly: its warps come from each column's trimmed values, and
distant cells are left out. A cell is an error if it lies outside its column's fences and its residual, given the rest
of its row, is far larger than the column's usual ones.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.dependence import Folds
from gplvm.residuals.columns.warps import Warp
from gplvm.residuals.distributions.estimation import CodedRows, fit_linear
from gplvm.residuals.distributions.factors import FactorModel, LowRankStudentT, is_wide
from gplvm.residuals.distributions.mixture import MixtureConditioner, StudentTMixture

_TRIM = 0.03  # the share at each end of a column that has no say in its warp
_MIN_VALUES = 30  # that a column needs after trimming, to be screened
_MAX_Z_SCORE = 6  # beyond which a cell has no say in the correlations either
_NOISE_FLOOR = 1e-3  # the variance that is added to each column's noise in the rough model
_FIT_ROUNDS = 3  # of its EM
_USUAL_LEVEL = 0.9  # the quantile of a column's absolute residuals that counts as usual
_GROSS_RATIO = 7  # times that, from which a residual is gross
_FENCE = 0.5  # the fences lie this many trimmed ranges outside that range; an error inside them does little harm
_WORST_ONLY_ROUNDS = 3  # in which only a row's worst cell is removed, since it makes the others look wrong too
_SEVERAL_ERRORS = 4  # in one column of one subject, which independent slips would hardly make


class OutlierScreen(NamedTuple):
    """A robust linear model of S numeric fields, with the thresholds beyond which a cell is a gross error."""

    columns: np.ndarray  # (S,), the fields
    warps: tuple[Warp, ...]
    model: StudentTMixture | LowRankStudentT  # with one centre
    thresholds: np.ndarray  # (S,), of the absolute residuals
    fences: np.ndarray  # (2, S), the lower and the upper, in the user's units

    @classmethod
    def fit(cls, values: np.ndarray, is_numeric: np.ndarray) -> "OutlierScreen | None":
        """Learn from (N, F) values. It is None if no numeric field has enough of them."""
        trimmed = {j: _trimmed_values(values[:, j]) for j in np.flatnonzero(is_numeric)}
        columns = np.array([j for j, kept in trimmed.items() if len(kept) >= _MIN_VALUES and np.ptp(kept) > 0], int)
        if not len(columns):
            return None
        warps = tuple(Warp.fit(trimmed[j]) for j in columns)
        coded = _encode(warps, values[:, columns])
        coded[np.abs(coded) > _MAX_Z_SCORE] = np.nan
        model, residuals = _fit_rough_model(coded)

        usual_residuals = [
            np.nanquantile(np.abs(residuals[_rows_without_excess_ties(values[:, j]), d]), _USUAL_LEVEL)
            for d, j in enumerate(columns)
        ]
        low = np.array([trimmed[j].min() for j in columns])
        high = np.array([trimmed[j].max() for j in columns])
        fences = np.array([low - _FENCE * (high - low), high + _FENCE * (high - low)])
        return cls(columns, warps, model, _GROSS_RATIO * np.nan_to_num(usual_residuals), fences)

    def gross_errors(self, values: np.ndarray) -> np.ndarray:
        """A mask of the errors among (N, F) values. After some are found, their rows are tried again without them."""
        errors = np.zeros(values.shape, bool)
        screened = values[:, self.columns]
        lower_fence, upper_fence = self.fences
        is_outside = (screened < lower_fence) | (screened > upper_fence)
        rows = np.flatnonzero(is_outside.any(1))
        if not len(rows):
            return errors

        coded = _encode(self.warps, screened)
        model = MixtureConditioner(self.model) if isinstance(self.model, StudentTMixture) else self.model
        for round_number in range(_WORST_ONLY_ROUNDS + 1):
            residuals, precisions = _residuals(model, coded[rows])
            sizes = np.nan_to_num(np.abs(residuals))
            is_wrong = (sizes > self.thresholds) & is_outside[rows]
            if round_number < _WORST_ONLY_ROUNDS:
                z_scores = np.where(is_wrong, sizes * np.sqrt(precisions), 0)
                is_wrong &= z_scores == z_scores.max(1, keepdims=True)
            positions, columns = np.nonzero(is_wrong)
            errors[rows[positions], self.columns[columns]] = True
            coded[rows[positions], columns] = np.nan
            rows = rows[is_wrong.any(1)]
            if not len(rows):
                break
        return errors


def corroborated(values: np.ndarray, errors: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """A mask of the gross errors that a subject's other rows bear out. Such a subject is extreme, and not mistyped.

    It must have several different such values in the column, or two if they are at least half of its values there.
    """
    confirmed = np.zeros_like(errors)
    for j in np.flatnonzero(errors.any(0)):
        n_different = pd.Series(np.where(errors[:, j], values[:, j], np.nan)).groupby(subjects).transform("nunique")
        n_values = pd.Series(values[:, j]).groupby(subjects).transform("count")
        confirmed[:, j] = (n_different >= _SEVERAL_ERRORS) | (n_different >= np.maximum(n_values / 2, 2))
    return errors & confirmed


def _encode(warps: tuple[Warp, ...], values: np.ndarray) -> np.ndarray:
    warped = np.column_stack([warp.forward(column) for warp, column in zip(warps, values.T, strict=True)])
    return warped.clip(-1e6, 1e6)


def _fit_rough_model(coded: np.ndarray) -> tuple[StudentTMixture | LowRankStudentT, np.ndarray]:
    """A linear model, and its residuals. Those of factors are held out, since factors overfit their training rows."""
    floors = np.full(coded.shape[1], _NOISE_FLOOR)
    if is_wide(*coded.shape):
        factors = FactorModel.fit(coded, floors, _FIT_ROUNDS)
        residuals = factors.residuals(factors.rows, left_out=np.arange(len(coded)))
        return factors.distribution, np.where(np.isnan(coded), np.nan, residuals)
    rows = CodedRows(coded, Folds.interleaved(len(coded)), centre_indices=np.full(len(coded), -1), floors=floors)
    model = fit_linear(rows, _FIT_ROUNDS).member
    residuals, _ = _residuals(MixtureConditioner(model), coded)
    return model, residuals


def _residuals(model: MixtureConditioner | LowRankStudentT, coded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each observed entry minus what the rest of its imputed row predicts, and each column's precision."""
    filled, _ = model.moments(coded)
    residuals, precisions = model.residuals(filled)
    return np.where(np.isnan(coded), np.nan, residuals), precisions


def _rows_without_excess_ties(column: np.ndarray) -> np.ndarray:
    """The rows that have a value, with at most a third of them at the mode.

    A column of mostly zeros then takes its scale from the rest of its values.
    """
    rows = np.flatnonzero(~np.isnan(column))
    if not len(rows):
        return rows
    distinct, counts = np.unique(column[rows], return_counts=True)
    is_mode = column[rows] == distinct[counts.argmax()]
    max_at_mode = max((~is_mode).sum() // 2, 1)
    return rows[~is_mode | (np.cumsum(is_mode) <= max_at_mode)]


def _trimmed_values(column: np.ndarray) -> np.ndarray:
    """A column's sorted values, without excess ties and without its two ends."""
    ordered = np.sort(column[_rows_without_excess_ties(column)])
    n_cut = int(np.ceil(_TRIM * len(ordered)))
    return ordered[n_cut : len(ordered) - n_cut]
