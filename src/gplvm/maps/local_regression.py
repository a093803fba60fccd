"""Regressing each column on the others, locally: a mixture of Student-t distributions with full scale matrices.

A Gaussian process mapping has independent noise, so it overlooks tight relations between a few columns. It also bends
towards a fitted row's wrong cell, and a spare dimension lets that row's latent point follow. This mixture does neither,
and is so quick to fit that rows can really be held out of it. It names a row's worst cell, and it is the baseline that
a map's fills are compared with.

One component has all the rows, which is linear regression. The others have the k-means cells of the embedding, at two
resolutions. With P a component's precision matrix, r a row's deviation from its centre, and q = r' P r:

    mean of cell j given the others = y[j] - (P r)[j] / P[j, j]
    q of the others                 = q - (P r)[j]^2 / P[j, j]
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from gplvm.core.posterior import Predictor
from gplvm.data.dependence import Folds
from gplvm.maps.placing.density import k_means_cells

_DOF = 8  # tails so heavy that a few wrong rows do not stretch a scale matrix
_ROUNDS = 4  # of EM
_RESOLUTIONS = 4, 16  # numbers of k-means cells
_ROWS_PER_CELL = 15  # on average, for a resolution to be used
_LEAST_CELL_ROWS = 5  # a smaller cell may be just the wrong rows
_MOST_ENTRIES = 100_000  # in all the scale matrices, which a model file holds
_ROWS_PER_COLUMN = 3  # with fewer, a full scale matrix is mostly noise
_POOLED_ROWS = 3  # for each column: the weight with which a cell's scale matrix is shrunk towards that of all the cells
_SHRINKAGES = np.geomspace(1e-5, 1, 16)  # the candidates for the share by which correlations are shrunk to zero
_BLOCK_ENTRIES = 1_000_000  # in the largest array of a block of rows


class Conditionals(NamedTuple):
    """The distribution of each of (N, D) entries, given the other observed entries of its row."""

    mean: np.ndarray
    var: np.ndarray
    log_density_of_rest: np.ndarray  # of those others

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Conditionals":
        return cls(np.empty(shape), np.empty(shape), np.empty(shape))


class CompletedRows(NamedTuple):
    """Rows in which a prediction stands in for each missing value."""

    values: np.ndarray  # (N, D)
    var: np.ndarray  # (N, D), of the predictions, and zero elsewhere

    def take(self, rows: np.ndarray | slice) -> "CompletedRows":
        return CompletedRows(self.values[rows], self.var[rows])


class LocalRegression(NamedTuple):
    """The mixture, over the engine's columns."""

    weights: np.ndarray  # (K,)
    centres: np.ndarray  # (K, D)
    scales: np.ndarray  # (K, D, D)

    @property
    def spreads(self) -> np.ndarray:
        """The scale of each column, which the first component has."""
        return np.sqrt(np.diag(self.scales[0]))

    def conditionals(self, values: np.ndarray) -> Conditionals:
        """Predict every entry of rows, which may have missing values, from the rest of its row."""
        precisions = np.linalg.inv(self.scales)
        log_weights = np.log(self.weights) - np.linalg.slogdet(self.scales).logabsdet / 2
        result = Conditionals.empty(values.shape)
        for rows in self._blocks(np.isnan(values).sum(1)):
            parts = _condition(values[rows], self.centres, precisions, log_weights)
            responsibilities = softmax(parts.log_density_of_rest, axis=0)
            mean = (responsibilities * parts.mean).sum(0)
            result.mean[rows] = mean
            result.var[rows] = (responsibilities * (parts.var + (parts.mean - mean) ** 2)).sum(0)
            result.log_density_of_rest[rows] = logsumexp(parts.log_density_of_rest, axis=0)
        return result

    def _blocks(self, n_missing: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the indices of rows that lack equally many entries."""
        for count in np.unique(n_missing):
            rows = np.flatnonzero(n_missing == count)
            size = max(_BLOCK_ENTRIES // (self.centres.size * (count + 1)), 1)
            yield from np.split(rows, range(size, len(rows), size))


class RegressionData(NamedTuple):
    """Rows from which regressions are fitted, with all of them or without a fold."""

    rows: CompletedRows
    partitions: list[np.ndarray]  # each has the number of every row's cell
    shrinkage: float  # the share by which correlations are shrunk towards zero

    @classmethod
    def of(cls, rows: CompletedRows, f: Predictor, points: np.ndarray, plan: Folds) -> "RegressionData | None":
        """Take as many cells of the rows' latent `points` as the table affords. Return None if it is too wide."""
        n_rows, n_columns = rows.values.shape
        if n_rows < max(_ROWS_PER_COLUMN * n_columns, _ROWS_PER_CELL) or not 1 < n_columns**2 <= _MOST_ENTRIES:
            return None
        partitions = []
        n_components = 1
        for n_cells in _RESOLUTIONS:
            n_components += n_cells
            if n_components * n_columns**2 <= _MOST_ENTRIES and n_cells * _ROWS_PER_CELL <= n_rows:
                partitions.append(k_means_cells(f.kernel, np.asarray(f.lengthscales), points, 0, n_cells))
        return cls(rows, partitions, _choose_shrinkage(rows, plan))

    def fit(self, training: np.ndarray | slice = slice(None)) -> LocalRegression:
        """Fit a component to all the `training` rows, and one to those in each cell."""
        rows = self.rows.take(training)
        n_rows, n_columns = rows.values.shape
        # Weighting would shrink a column that is nearly constant to nothing, and its few other values would look gross.
        floors = self.shrinkage * self.rows.values.var(0)
        shrinkage = _Shrinkage(self.shrinkage, floors)
        weights = [1.0]
        components = [_student_t(rows, shrinkage)]
        for cells in self.partitions:
            members = [cells[training] == cell for cell in np.unique(cells[training])]
            within = rows.values.copy()
            for in_cell in members:
                within[in_cell] -= within[in_cell].mean(0)
            _, pooled = _student_t(rows._replace(values=within), shrinkage)
            for in_cell in members:
                if in_cell.sum() >= _LEAST_CELL_ROWS:
                    weights.append(in_cell.sum() / n_rows)
                    components.append(_student_t(rows.take(in_cell), shrinkage, pooled, _POOLED_ROWS * n_columns))
        centres = np.array([centre for centre, _ in components])
        scales = np.array([scale for _, scale in components])
        return LocalRegression(np.divide(weights, sum(weights)), centres, scales)

    def cross_predict(self, values: np.ndarray, fold_of_row: np.ndarray, plan: Folds) -> Conditionals:
        """Predict the entries of any rows, each by the regression that `plan` gives its fold."""
        result = Conditionals.empty(values.shape)
        for fold, split in enumerate(plan.splits()):
            rows = fold_of_row == fold
            for whole, part in zip(result, self.fit(split.training).conditionals(values[rows]), strict=True):
                whole[rows] = part
        return result


class _Shrinkage(NamedTuple):
    """A scale matrix S becomes (1 - share) S + diag(floors)."""

    share: float
    floors: np.ndarray


def _choose_shrinkage(rows: CompletedRows, plan: Folds) -> float:
    """Return the shrinkage under which held-out rows are likeliest, for the linear component.

    In units of the columns' standard deviations, it changes only eigenvalues. So one decomposition serves them all.
    """
    n_columns = rows.values.shape[1]
    std = rows.values.std(0) + 1e-6
    deviances = np.zeros(len(_SHRINKAGES))
    for training, held_out in plan.splits():
        centre, scale = _student_t(rows.take(training), _Shrinkage(_SHRINKAGES[0], _SHRINKAGES[0] * std**2))
        eigenvalues, eigenvectors = np.linalg.eigh(scale / np.outer(std, std))
        shrunk = np.outer(1 - _SHRINKAGES, eigenvalues) + _SHRINKAGES[:, None]
        axes = eigenvectors / std[:, None]
        squares = ((rows.values[held_out] - centre) @ axes) ** 2 + rows.var[held_out] @ axes**2
        distances = squares @ (1 / shrunk.T)
        deviances += held_out.sum() * np.log(shrunk).sum(1) + (_DOF + n_columns) * np.log1p(distances / _DOF).sum(0)
    return float(_SHRINKAGES[deviances.argmin()])


def _student_t(
    rows: CompletedRows, shrinkage: _Shrinkage, prior_scale: np.ndarray | float = 0.0, prior_rows: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and scale matrix of a Student-t, by EM (Liu and Rubin, 1995)."""
    n_rows, n_columns = rows.values.shape
    weights = np.ones(n_rows)
    for _ in range(_ROUNDS):
        centre = weights @ rows.values / weights.sum()
        deviations = rows.values - centre
        scatter = (deviations.T * weights) @ deviations + np.diag(rows.var.sum(0))
        shrunk = (1 - shrinkage.share) * scatter + np.diag(weights.sum() * (shrinkage.floors + 1e-10))
        scale = (shrunk + prior_rows * prior_scale) / (weights.sum() + prior_rows)
        distances = (deviations @ np.linalg.inv(scale) * deviations).sum(1)
        weights = (_DOF + n_columns) / (_DOF + distances)
    return centre, scale


def _condition(
    values: np.ndarray, centres: np.ndarray, precisions: np.ndarray, log_weights: np.ndarray
) -> Conditionals:
    """Return (K, N, D) arrays, by component, for rows that each lack G entries. The densities include the weights.

    Missing entries m are integrated out by the Schur complement: with V = inverse(P[m, m]), the observed ones have the
    precision P - P[:, m] V P[m, :].
    """
    n_rows, n_columns = values.shape
    is_missing = np.isnan(values)
    missing = np.nonzero(is_missing)[1].reshape(n_rows, -1)
    row = np.arange(n_rows)[:, None]
    deviations = np.where(is_missing, 0, values - centres[:, None])
    gradients = deviations @ precisions
    cell_precisions = np.diagonal(precisions, axis1=1, axis2=2)[:, None]
    log_weights = log_weights[:, None]
    missing_var = np.zeros((len(centres), *missing.shape))
    if missing.size:
        covariance = np.linalg.inv(precisions[:, missing[:, :, None], missing[:, None]])  # (K, N, G, G)
        cross = precisions[:, missing]  # (K, N, G, D)
        deviations[:, row, missing] = -(covariance @ gradients[:, row, missing, None])[..., 0]
        gradients = deviations @ precisions
        cell_precisions = np.where(is_missing, 1, cell_precisions - (covariance @ cross * cross).sum(2)).clip(1e-12)
        log_weights = log_weights + np.linalg.slogdet(covariance).logabsdet / 2
        missing_var = np.diagonal(covariance, axis1=2, axis2=3)

    # A missing entry has a gradient of zero, so for it these are the terms of all the observed entries.
    shifts = gradients / cell_precisions
    distances = ((gradients * deviations).sum(2, keepdims=True) - gradients * shifts).clip(0)
    n_others = n_columns - missing.shape[1] - np.where(is_missing, 0, 1)
    dof = _DOF + n_others
    log_constants = gammaln(dof / 2) - gammaln(_DOF / 2) - n_others / 2 * np.log(_DOF * np.pi)
    log_densities = log_weights[..., None] - np.log(cell_precisions) / 2 - dof / 2 * np.log1p(distances / _DOF)
    var = np.broadcast_to(1 / cell_precisions, shifts.shape).copy()
    var[:, row, missing] = missing_var
    mean = centres[:, None] + deviations - shifts
    return Conditionals(mean, var * (_DOF + distances) / (dof - 2), log_densities + log_constants)
