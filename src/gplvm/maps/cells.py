"""Each cell of a row of numbers beside what the row's other cells predict, and which cell is likeliest to be wrong."""

from typing import NamedTuple

import numpy as np

from gplvm.core.posterior import Predictor
from gplvm.data.scaling import Columns
from gplvm.data.units import Batch
from gplvm.maps.local_regression import Conditionals
from gplvm.maps.mahalanobis import MahalanobisDistances
from gplvm.maps.reference import Distances, WorstCells


class CellEstimates(NamedTuple):
    """(N, C) arrays in the user's units, which are NaN where a value is missing."""

    measured: np.ndarray
    expected: np.ndarray  # given the rest of the row
    std: np.ndarray
    residuals: np.ndarray  # in standard deviations
    suspicion: np.ndarray  # the log odds that the cell is the wrong one, up to a constant for each row

    @classmethod
    def by_mapping(cls, f: Predictor, columns: Columns, rows: Batch, found: MahalanobisDistances) -> "CellEstimates":
        """From the mapping, taken as linear around each row's latent point."""
        inflation = 1 / np.sqrt(found.unexplained)
        if rows.offset is None:
            std = np.sqrt(f.noise) * inflation * columns.factor
            expected = rows.given[:, columns.varying] - found.studentised * std
        else:  # undo the transform that stabilises the variance of counts
            root = np.sqrt(np.maximum(f.noise, 1e-12))
            stabilised = np.arcsinh(root * np.sqrt(rows.values)) - root / 2 * found.studentised * inflation
            expected = (np.sinh(stabilised.clip(0, 100)) / root) ** 2
            std = np.sqrt(expected + f.noise * expected**2) * inflation
        return cls._with_constant_columns(columns, rows, expected, std, found.studentised, found.studentised**2 / 2)

    @classmethod
    def by_regression(cls, columns: Columns, rows: Batch, found: Conditionals, spreads: np.ndarray) -> "CellEstimates":
        """The wrong cell is the one without which the row is likeliest, if an error could be anywhere in its column.

        That also tells apart two cells in a tight relation, whose residuals are alike. `spreads` has the columns'
        standard deviations, in the engine's units.
        """
        differences = rows.values - found.mean
        std = np.sqrt(found.var)
        residuals = differences / std
        odds = np.where(np.isnan(differences), -np.inf, found.log_density_of_rest - np.log(spreads))
        # On the scale of half a squared residual, so that a change in a constant column can be compared with them
        largest = np.nan_to_num(residuals**2).max(1, keepdims=True) / 2
        suspicion = odds - odds.max(1, keepdims=True, initial=-1e300) + largest
        expected = rows.given[:, columns.varying] - differences * columns.factor
        return cls._with_constant_columns(columns, rows, expected, std * columns.factor, residuals, suspicion)

    @classmethod
    def _with_constant_columns(cls, columns: Columns, rows: Batch, *of_varying: np.ndarray) -> "CellEstimates":
        """Take all the fields but `measured` for the columns that vary."""
        residuals = _constant_residuals(columns, rows)
        estimates = cls(
            measured=rows.given,
            expected=rows.shift + columns.mean,
            std=np.zeros(residuals.shape),
            residuals=residuals,
            suspicion=np.where(residuals == 0, -np.inf, residuals**2 / 2),
        )
        for whole, part in zip(estimates[1:], of_varying, strict=True):
            whole[:, columns.varying] = part
            whole[np.isnan(rows.given)] = np.nan
        return estimates

    def worst(self) -> WorstCells:
        return WorstCells.of(self.suspicion, self.measured, self.expected)


class RowFit(NamedTuple):
    """How far some rows lie from a map, and what it expects of their cells."""

    distances: Distances
    cells: CellEstimates

    @classmethod
    def by_mapping(cls, f: Predictor, columns: Columns, rows: Batch, found: MahalanobisDistances) -> "RowFit":
        squared = found.squared + (_constant_residuals(columns, rows) ** 2).sum(1)
        distances = Distances(squared, n_entries=(~np.isnan(rows.values)).sum(1))
        return cls(distances, CellEstimates.by_mapping(f, columns, rows, found))

    def with_regression(self, columns: Columns, rows: Batch, found: Conditionals, spreads: np.ndarray) -> "RowFit":
        """Take the cells from a regression, and average the distance with the sum of its squared residuals.

        Each is about one for an entry. The mapping notices a row that leaves a curved surface, and the regression a
        wrong cell that the row's latent point has followed.
        """
        cells = CellEstimates.by_regression(columns, rows, found, spreads)
        squared = (self.distances.squared + np.nansum(cells.residuals**2, axis=1)) / 2
        return RowFit(self.distances._replace(squared=squared), cells)


def _constant_residuals(columns: Columns, rows: Batch) -> np.ndarray:
    """Return (N, C) residuals that are zero in the columns that vary.

    A constant column has no noise to measure a change against, so it takes the scale of the widest column.
    """
    residuals = np.nan_to_num(rows.given - rows.shift - columns.mean) / columns.factor.max()
    residuals[:, columns.varying] = 0
    return residuals
