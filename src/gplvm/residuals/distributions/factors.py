"""Factor analysis for a table that has too few rows for a full scale matrix.

The scale matrix is W W' + diag(noise), so nothing costs more than the columns times the square of the rank. W holds
the principal axes of the rows after each column is divided by its residual standard deviation (image factor analysis).
With few rows the sample eigenvalues are far too large, so each is replaced by the variance that held-out rows have
along its axis (cross-validated eigenvalue shrinkage). No rank has to be chosen: an axis of pure noise gets no variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, gammaln
from sklearn.isotonic import isotonic_regression

from gplvm.data.folds import by_group, interleaved
from gplvm.maps.frozen import Frozen
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.distributions.kernel_ridge import KernelRidgeCorrection, choose_correction, squared_distances
from gplvm.residuals.distributions.mixture import DEGREES_OF_FREEDOM, RowDiagnostics
from gplvm.residuals.distributions.sampling import draw_indicators

_MAX_FACTORS = 100  # the cost of a row grows as the square of this
_FOLD_BUDGET = 2500  # folds times rows: up to 50 rows are left out one at a time, and more in fewer folds
_MIN_FOLDS = 5
_PRIOR_ROWS = 2  # the weight, in rows, with which each column's share of noise is shrunk towards the median column's
_MIN_VARIANCE = 0.02  # of a factor, over that of the noise, below which it is not worth its cost
_HIDDEN_SHARE = 0.15  # of the cells, on which a kernel ridge correction is tried
_BLOCK_ENTRIES = 2_000_000  # in the largest array of a block of rows
# With fewer rows for each column, a full scale matrix fits the very cells that it is calibrated on, and its 90%
# intervals hold about 80%.
_MIN_ROWS_PER_COLUMN = 3
_NO_FOLD = -1  # to leave out this fold is to use all the rows


def is_wide(n_rows: int, n_columns: int) -> bool:
    """Whether a table has too many coded columns for anything but factors."""
    return n_rows < _MIN_ROWS_PER_COLUMN * n_columns


class _FactorPosterior(NamedTuple):
    """The posterior over the factors of some rows, given their observed entries."""

    mean: np.ndarray  # (N, R)
    covariance: np.ndarray  # (N, R, R), before the Student-t inflation
    squared_distance: np.ndarray  # (N,), the Mahalanobis distance of the observed entries
    n_observed: np.ndarray  # (N,)
    log_det: np.ndarray  # (N,), of their scale matrix


class _Spectrum(NamedTuple):
    """Part of the singular value decomposition of some whitened, centred rows."""

    left_vectors: np.ndarray  # (n, R)
    singular_values: np.ndarray  # (R,), descending


class LowRankStudentT(NamedTuple):
    """A Student-t distribution whose scale matrix is loadings @ loadings.T + diag(noise). NaN is missing."""

    centre: np.ndarray  # (D,)
    loadings: np.ndarray  # (D, R)
    noise: np.ndarray  # (D,)

    def moments(self, coded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every entry. An observed one keeps its value, with no variance."""
        posterior = self._posterior(coded)
        inflation = (DEGREES_OF_FREEDOM + posterior.squared_distance) / (DEGREES_OF_FREEDOM + posterior.n_observed - 2)
        var = np.zeros(coded.shape)
        for row, missing in enumerate(np.isnan(coded)):
            loadings = self.loadings[missing]
            var[row, missing] = self.noise[missing] + (loadings @ posterior.covariance[row] * loadings).sum(1)
        return self._fill(coded, posterior), inflation[:, None] * var

    def residuals(self, filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each entry of complete rows minus what the others predict, and each column's precision given the others."""
        weighted = self.loadings / self.noise[:, None]
        gain = np.linalg.solve(np.eye(weighted.shape[1]) + self.loadings.T @ weighted, weighted.T)
        precisions = 1 / self.noise - (weighted * gain.T).sum(1)
        deviations = filled - self.centre
        return (deviations / self.noise - deviations @ weighted @ gain) / precisions, precisions

    def diagnostics(self, coded: np.ndarray) -> RowDiagnostics:
        """Each row's log density, and its peak."""
        posterior = self._posterior(coded)
        dof = DEGREES_OF_FREEDOM + posterior.n_observed
        normaliser = posterior.n_observed * np.log(DEGREES_OF_FREEDOM * np.pi) + posterior.log_det
        peak = gammaln(dof / 2) - gammaln(DEGREES_OF_FREEDOM / 2) - normaliser / 2
        log_density = peak - dof / 2 * np.log1p(posterior.squared_distance / DEGREES_OF_FREEDOM)
        return RowDiagnostics(log_density, peak)

    def standardised_residuals(self, coded: np.ndarray) -> np.ndarray:
        """The `residuals` in standard deviations, for rows that may have missing entries."""
        residuals, precisions = self.residuals(self._fill(coded, self._posterior(coded)))
        return residuals * np.sqrt(precisions)

    def draw(self, coding: Coding, coded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Complete the rows at random: first draw the factors, and then each column given those."""
        posterior = self._posterior(coded)
        # A Student-t draw is a normal one, whose variance is divided by a chi-square draw.
        chi_square = chdtri(DEGREES_OF_FREEDOM + posterior.n_observed, rng.random(len(coded)))
        scale = np.sqrt((DEGREES_OF_FREEDOM + posterior.squared_distance) / chi_square)[:, None]
        normal = np.linalg.cholesky(posterior.covariance) @ rng.standard_normal((*posterior.mean.shape, 1))
        factors = posterior.mean + scale * normal[..., 0]
        mean = self.centre + factors @ self.loadings.T
        draws = mean + scale * np.sqrt(self.noise) * rng.standard_normal(coded.shape)
        for _, columns, classes in coding.classes():
            draws[:, columns] = draw_indicators(classes, mean[:, columns], rng.random(len(coded)))
        return np.where(np.isnan(coded), draws, coded)

    def _posterior(self, coded: np.ndarray) -> _FactorPosterior:
        """By Woodbury's identity. Each row's precision is that of a complete row, minus its missing entries' terms."""
        observed = ~np.isnan(coded)
        deviations = np.where(observed, coded - self.centre, 0)
        whitened = self.loadings / np.sqrt(self.noise)[:, None]
        complete_precision = np.eye(whitened.shape[1]) + whitened.T @ whitened
        precision = np.array([complete_precision - whitened[missing].T @ whitened[missing] for missing in ~observed])
        covariance = np.linalg.inv(precision)
        projections = deviations / self.noise @ self.loadings
        mean = (covariance @ projections[..., None])[..., 0]
        squared_distance = (deviations**2 / self.noise).sum(1) - (projections * mean).sum(1)
        log_det = np.linalg.slogdet(precision).logabsdet + observed @ np.log(self.noise)
        return _FactorPosterior(mean, covariance, squared_distance.clip(0), observed.sum(1), log_det)

    def _fill(self, coded: np.ndarray, posterior: _FactorPosterior) -> np.ndarray:
        return np.where(np.isnan(coded), self.centre + posterior.mean @ self.loadings.T, coded)


@dataclass(frozen=True, eq=False)
class FactorModel(Frozen):
    """Keeps its training rows, and derives a `LowRankStudentT` from all of them, or from all but one fold.

    With more columns than rows, axes that had seen a row would reproduce its noise, and be sure of it. So the methods
    take `left_out`, which has each row's index among the training rows, or -1. A training row is then predicted without
    its fold.
    """

    rows: np.ndarray  # (N, D), coded, with their missing entries imputed
    folds: np.ndarray  # (N,)
    noise: np.ndarray  # (D,)
    variances: np.ndarray  # (R,), along the principal axes, over that of the noise
    correction: KernelRidgeCorrection | None = None

    @classmethod
    def fit(cls, coded: np.ndarray, floors: np.ndarray, rounds: int) -> "FactorModel":
        """Alternately impute each fold from the others, and estimate the noise and variances from held-out rows."""
        missing = np.isnan(coded)
        every_row = np.arange(len(coded))
        n_observed = (~missing).sum(0)
        means = np.nansum(coded, 0) / n_observed.clip(1)
        filled = np.where(missing, means, coded)
        total_variances = (((filled - means) ** 2).sum(0) + 1e-12) / n_observed.clip(1) + floors
        folds = _assign_folds(filled)

        model = cls(filled, folds, total_variances, variances=np.zeros(0)).with_held_out_variances(missing)
        for _ in range(rounds):
            filled, _ = model.moments(coded, every_row)
            squares = np.where(missing, 0, model.residuals(filled, every_row) ** 2).sum(0)
            prior_noise = total_variances * np.median(squares / n_observed.clip(1) / total_variances)
            noise = (squares + _PRIOR_ROWS * prior_noise) / (n_observed + _PRIOR_ROWS) + floors
            model = cls(filled, folds, noise, variances=np.zeros(0)).with_held_out_variances(missing)
        return model

    def with_held_out_variances(self, missing: np.ndarray) -> "FactorModel":
        """Give each axis the variance of held-out rows along it, minus the noise's, made to fall from axis to axis."""
        squares = np.zeros(_MAX_FACTORS)
        counts = np.zeros(_MAX_FACTORS)
        for fold in np.unique(self.folds):
            held_out = self.folds == fold
            axes = self._axes(fold, _MAX_FACTORS)
            deviations = self._whitened[held_out] - self._whitened[~held_out].mean(0)
            absent_noise = missing[held_out].sum(0) @ axes**2  # an imputed entry lacks the noise of its true value
            squares[: axes.shape[1]] += ((deviations @ axes) ** 2).sum(0) + absent_noise
            counts[: axes.shape[1]] += held_out.sum()
        variances = squares[counts > 0] / counts[counts > 0] - 1
        if len(variances):
            variances = isotonic_regression(variances, increasing=False)
        model = FactorModel(self.rows, self.folds, self.noise, variances[variances > _MIN_VARIANCE])
        vars(model)["_fold_spectra"] = self._fold_spectra  # hand on the cache, which does not depend on the variances
        return model

    def with_correction(self, coded: np.ndarray) -> "FactorModel":
        """Add a kernel ridge correction, if it helps to predict hidden cells of the training rows, `coded`."""
        hidden = ~np.isnan(coded) & (np.random.default_rng(0).random(coded.shape) < _HIDDEN_SHARE)
        queries, _ = self.moments(np.where(hidden, np.nan, coded), np.arange(len(coded)))
        return replace(self, correction=choose_correction(self._whitened, self._whiten(queries), hidden, self.folds))

    def of_rows(self, kept: np.ndarray) -> "FactorModel":
        """The model whose axes come from only the training rows in this mask."""
        return replace(self, rows=self.rows[kept], folds=self.folds[kept])

    @cached_property
    def distribution(self) -> LowRankStudentT:
        """The distribution that all the training rows give."""
        return self._distribution_without(_NO_FOLD)

    def moments(self, coded: np.ndarray, left_out: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every entry. Only the means have the kernel ridge correction."""
        mean = np.empty(coded.shape)
        var = np.empty(coded.shape)
        for rows, fold, distribution in self._blocks(len(coded), left_out):
            mean[rows], var[rows] = distribution.moments(coded[rows])
            if self.correction:
                shifts = self._kernel_ridge_mean(self.correction, fold, mean[rows]) - mean[rows]
                mean[rows] += self.correction.weight * np.where(np.isnan(coded[rows]), shifts, 0)
        return mean, var

    def residuals(self, filled: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """Each entry of complete rows minus what the row's other entries predict."""
        residuals = np.empty(filled.shape)
        for rows, _, distribution in self._blocks(len(filled), left_out):
            residuals[rows], _ = distribution.residuals(filled[rows])
        return residuals

    def diagnostics(self, coded: np.ndarray, left_out: np.ndarray | None = None) -> RowDiagnostics:
        """Each row's log density, and its peak."""
        result = RowDiagnostics(np.empty(len(coded)), np.empty(len(coded)))
        for rows, _, distribution in self._blocks(len(coded), left_out):
            block = distribution.diagnostics(coded[rows])
            result.log_density[rows] = block.log_density
            result.peak[rows] = block.peak
        return result

    def standardised_residuals(self, coded: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """The `residuals` in standard deviations, for rows that may have missing entries."""
        residuals = np.empty(coded.shape)
        for rows, _, distribution in self._blocks(len(coded), left_out):
            residuals[rows] = distribution.standardised_residuals(coded[rows])
        return residuals

    def log_densities(self, coded: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """The log density of each row's observed entries."""
        return self.diagnostics(coded, left_out).log_density

    def draw(self, coding: Coding, coded: np.ndarray, left_out: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Complete the rows at random."""
        draws = np.empty(coded.shape)
        for rows, _, distribution in self._blocks(len(coded), left_out):
            draws[rows] = distribution.draw(coding, coded[rows], rng)
        return draws

    def optimism(self, missing_share: float) -> float:
        """The share by which residuals on hidden cells of the training rows fall short of those on new cells.

        A hidden cell has helped to impute its column in other folds, and those values come back in its own prediction.
        To first order, that is the share of missing values times the mean leverage of a row.
        """
        return float(missing_share * (self.variances / (self.variances + 1)).sum() / len(self.rows))

    def hat_matrix(self) -> np.ndarray:
        """The (N, N) hat matrix of a ridge regression of any column on the training rows' factors."""
        every_row = np.ones(len(self.rows), bool)
        vectors = self._spectrum(every_row).left_vectors[:, : len(self.variances)]
        variances = self.variances[: vectors.shape[1]]
        return 1 / len(self.rows) + vectors * (variances / (variances + 1)) @ vectors.T

    @cached_property
    def _whitened(self) -> np.ndarray:
        return self._whiten(self.rows)

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._whitened @ self._whitened.T

    @cached_property
    def _fold_spectra(self) -> dict[int, _Spectrum]:
        """A cache of the spectrum of the rows outside each fold."""
        return {}

    def _whiten(self, filled: np.ndarray) -> np.ndarray:
        return (filled - self.rows.mean(0)) / np.sqrt(self.noise)

    def _kernel_ridge_mean(self, correction: KernelRidgeCorrection, fold: int, filled: np.ndarray) -> np.ndarray:
        """What the regression on the training rows outside a fold predicts for some linearly imputed rows."""
        training = self.folds != fold
        gram = self._gram[np.ix_(training, training)]
        training_distances = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
        query_distances = squared_distances(self._whiten(filled), self._whitened[training])
        return correction.predict(training_distances, query_distances, self.rows[training])

    def _spectrum(self, training: np.ndarray) -> _Spectrum:
        """The leading singular vectors of the masked rows, from their double-centred Gram matrix."""
        gram = self._gram[np.ix_(training, training)]
        eigenvalues, eigenvectors = np.linalg.eigh(gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean())
        nonzero = np.flatnonzero(eigenvalues > 1e-10 * max(eigenvalues[-1], 1))
        leading = nonzero[::-1][:_MAX_FACTORS]
        return _Spectrum(eigenvectors[:, leading], np.sqrt(eigenvalues[leading]))

    def _axes(self, fold: int, max_axes: int) -> np.ndarray:
        """(D, R): the leading principal axes of the whitened rows outside a fold."""
        training = self.folds != fold
        if fold not in self._fold_spectra:
            self._fold_spectra[fold] = self._spectrum(training)
        spectrum = self._fold_spectra[fold]
        return self._whitened[training].T @ (spectrum.left_vectors / spectrum.singular_values)[:, :max_axes]

    def _distribution_without(self, fold: int) -> LowRankStudentT:
        axes = self._axes(fold, len(self.variances))
        loadings = np.sqrt(self.noise)[:, None] * axes * np.sqrt(self.variances[: axes.shape[1]])
        return LowRankStudentT(self.rows[self.folds != fold].mean(0), loadings, self.noise)

    def _blocks(self, n_rows: int, left_out: np.ndarray | None) -> Iterator[tuple[np.ndarray, int, LowRankStudentT]]:
        """Indices of rows that share a fold, with that fold and the distribution that never saw it."""
        if left_out is None:
            folds = np.full(n_rows, _NO_FOLD)
        else:
            folds = np.where(left_out < 0, _NO_FOLD, self.folds[left_out])
        size = _BLOCK_ENTRIES // max(len(self.variances) ** 2, len(self.noise))
        for fold in np.unique(folds):
            distribution = self.distribution if fold == _NO_FOLD else self._distribution_without(fold)
            rows = np.flatnonzero(folds == fold)
            for first in range(0, len(rows), size):
                yield rows[first : first + size], fold, distribution


def _assign_folds(filled: np.ndarray) -> np.ndarray:
    """Folds in which copies of a row stay together, unless all the rows are copies. A random projection finds them."""
    n_folds = max(_FOLD_BUDGET // len(filled), _MIN_FOLDS)
    projections = filled @ np.random.default_rng(0).normal(size=filled.shape[1])
    distinct, groups = np.unique(projections, return_inverse=True)
    if len(distinct) == 1:
        return interleaved(len(filled), n_folds)
    return by_group(groups, n_folds)
