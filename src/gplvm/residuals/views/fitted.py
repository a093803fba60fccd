"""The fitted model of several views: placing rows, filling their missing cells, and measuring how unusual they are.

A view that a row lacks is predicted from its other views by `cross_view.py`, and a cell that is missing inside a view
is predicted by that view's mapping. A wide view overfits its training rows, so wherever those are used to judge or to
calibrate, they are placed by mappings that were conditioned without their fold.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gplvm.core.parameters import Latents, Mapping, Observations
from gplvm.core.posterior import Posterior, condition
from gplvm.data import folds
from gplvm.data.source import row_blocks
from gplvm.maps.frozen import Frozen
from gplvm.maps.placing.placement import predict
from gplvm.maps.placing.views import ViewSolvers
from gplvm.maps.reference import Distances
from gplvm.residuals.columns.fields import Field, TableCells, row_digests
from gplvm.residuals.stacking import (
    QUANTILE_LEVELS,
    BasePredictions,
    ClassStacker,
    Fills,
    NumericStacker,
    fit_stackers,
    stacked_fills,
)
from gplvm.residuals.views.cross_view import CrossViewRidge, ViewFeatures
from gplvm.residuals.views.view import View
from gplvm.runtime.compiling import compiled

_MIN_REGRESSION_ROWS = 10  # that have the given views and the target; with fewer, the mapping predicts the target
_CACHED_REGRESSIONS = 16  # each holds several arrays of the size of its target view
_FOLDS = 10  # so each is placed by mappings that have nearly all the rows

Stackers = tuple[NumericStacker | ClassStacker, ...]


class ViewRegression(NamedTuple):
    """The regressions of one view on others, and for each of its fields, how to combine them."""

    ridge: CrossViewRidge
    stackers: Stackers


class ViewResiduals(NamedTuple):
    """How far N rows lie from the mappings."""

    squared: np.ndarray  # as in `Distances`
    n_entries: np.ndarray
    worst: np.ndarray  # the field with the largest standardised residual
    expected: np.ndarray  # the typical value there, if the row is placed without it

    @property
    def distances(self) -> Distances:
        return Distances(self.squared, self.n_entries)


@dataclass(frozen=True, eq=False)
class FittedViews(Frozen):
    """A mapping for each view, and the rows from which one view is regressed on others."""

    fields: tuple[Field, ...]
    views: tuple[View, ...]
    posteriors: tuple[Posterior, ...]
    prior_var: np.ndarray  # (Q,)
    anchors: np.ndarray  # (N, Q), the latent means of the rows that were fitted together
    anchor_var: np.ndarray  # (N, Q)
    rows: np.ndarray  # (N, fields), their values

    @property
    def training_cells(self) -> TableCells:
        return TableCells(self.rows, np.zeros(self.rows.shape, np.int8))

    def present(self, cells: TableCells) -> np.ndarray:
        """(N, V): which views each row has."""
        return np.column_stack([view.present(cells) for view in self.views])

    def share_table(self, shares: np.ndarray) -> pd.DataFrame:
        """A (V, Q) array, with the names of the views and dimensions."""
        names = pd.Index([view.name for view in self.views], name="view")
        return pd.DataFrame(shares, names, [f"h{q + 1}" for q in range(len(self.prior_var))])

    def place(self, cells: TableCells) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each row's latent point, from whichever views it has."""
        n_rows, n_fields = cells.values.shape
        mean = np.empty((n_rows, len(self.prior_var)))
        var = np.empty(mean.shape)
        for block in row_blocks(n_rows, n_fields):
            block_cells = cells.take(block)
            mean[block], var[block] = self._solvers.normals([view.values(block_cells) for view in self.views])
        return mean, var

    def decode(self, points: np.ndarray) -> np.ndarray:
        """The typical values at latent points."""
        values = np.empty((len(points), len(self.fields)))
        for number, view in enumerate(self.views):
            values[:, view.places] = view.coding.decode(self._coded_means(number, points))
        return values

    def _coded_means(self, number: int, points: np.ndarray) -> np.ndarray:
        """What one view's mapping expects of its coded columns."""
        return self.views[number].columns.mean_to_user(np.asarray(self.posteriors[number].f.mean(points)))

    @cached_property
    def _solvers(self) -> ViewSolvers:
        return ViewSolvers(self.posteriors, self.anchors, self.prior_var)

    # Filling

    def fills(self, cells: TableCells) -> Fills:
        """Predict every missing cell. Rows that have the same views are filled together."""
        result = Fills(cells.values.copy(), cells.values.copy(), np.zeros(cells.values.shape))
        present = self.present(cells)
        incomplete = np.flatnonzero(np.isnan(cells.values).any(1))
        row_width = 4 * max(self.rows.shape)  # a row has four kernels with the training rows, and four predictions
        for given in np.unique(present[incomplete], axis=0):
            alike = incomplete[(present[incomplete] == given).all(1)]
            for block in row_blocks(len(alike), row_width):
                rows = alike[block]
                block_cells = cells.take(rows)
                mean, var = self.place(block_cells)
                for number, view in enumerate(self.views):
                    view_fills = self._fill_view(number, block_cells, given, mean, var)
                    for whole, part in zip(result, view_fills, strict=True):
                        whole[np.ix_(rows, view.places)] = part
        return result

    @cached_property
    def regression(self) -> Callable[[tuple[bool, ...], int], ViewRegression | None]:
        """From a mask of the views that are given, and the number of another, to its regression on them.

        That is None if too few rows have them all. The latest results are kept.
        """
        return lru_cache(_CACHED_REGRESSIONS)(self._fit_regression)

    def _fill_view(self, number: int, cells: TableCells, given: np.ndarray, mean: np.ndarray, var: np.ndarray) -> Fills:
        """Fill one view of rows that have the `given` views, and latent points of this mean and variance."""
        view = self.views[number]
        regression = None if given[number] else self.regression(tuple(given), number)
        if regression:
            predictions = regression.ridge.predict(self._features(cells, mean, given, number))
            stackers = regression.stackers
        else:
            predictions = self._predict_by_mapping(number, mean, var)
            stackers = tuple(_plain_stacker(self.fields[j]) for j in view.places)
        return stacked_fills(view.coding, stackers, predictions, cells.values[:, view.places])

    def _fit_regression(self, given_views: tuple[bool, ...], number: int) -> ViewRegression | None:
        given = np.array(given_views)
        view = self.views[number]
        present = self.present(self.training_cells)
        rows = np.flatnonzero(present[:, given].all(1) & present[:, number])
        if not given.any() or len(rows) < _MIN_REGRESSION_ROWS:
            return None
        cells = self.training_cells.take(rows)

        # The features must be those that a new row would have: from the given views alone, and not overfitted.
        hidden_fields = np.ones(len(self.fields), bool)
        for other in np.flatnonzero(given):
            hidden_fields[self.views[other].places] = False
        shown = cells.without(hidden_fields)
        points = np.empty((len(rows), len(self.prior_var)))
        for in_fold, without_fold in self.cross_fit(rows):
            points[in_fold], _ = without_fold.place(shown.take(in_fold))

        coded = view.coded(cells)
        target = np.where(np.isnan(coded), self._coded_means(number, self.anchors[rows]), coded)
        ridge = CrossViewRidge(self._features(shown, points, given, number), target)
        observed = ~np.isnan(cells.values[:, view.places])
        return ViewRegression(ridge, fit_stackers(view.coding, coded, observed, ridge.held_out))

    def _features(self, cells: TableCells, points: np.ndarray, given: np.ndarray, target: int) -> ViewFeatures:
        """The given views side by side, with missing cells filled by their mappings, and the latent points."""
        parts = []
        for number in np.flatnonzero(given):
            values = self.views[number].values(cells)
            filled = np.where(np.isnan(values), self.posteriors[number].f.mean(points), values)
            # A view's total variance becomes the root of its width: between counting views alike and columns alike.
            parts.append(filled / values.shape[1] ** 0.25)
        return ViewFeatures(np.hstack(parts), points / self.posteriors[target].f.lengthscales)

    def _predict_by_mapping(self, number: int, mean: np.ndarray, var: np.ndarray) -> BasePredictions:
        """One view's coded columns. The latent variances go through the mapping by central differences."""
        columns = self.views[number].columns
        f = self.posteriors[number].f
        expected, variance = predict(self.posteriors[number], mean)
        for axis in np.eye(mean.shape[1]):
            step = np.sqrt(var) * axis
            variance = variance + (f.mean(mean + step) - f.mean(mean - step)) ** 2 / 4
        return BasePredictions(columns.mean_to_user(expected)[None], columns.std_to_user(variance + f.noise)[None] ** 2)

    # Distances of rows from the mappings

    def distances(self, cells: TableCells) -> ViewResiduals:
        """Each row's distance. A training row is recognised by its hash, and gets its cross-validated one."""
        rows = self.training_rows(cells)
        result = ViewResiduals._make(part[rows] for part in self.training_distances)
        is_new = rows < 0
        if is_new.any():
            _assign(result, is_new, self.distances_as_new(cells.take(is_new)))
        return result

    def training_rows(self, cells: TableCells) -> np.ndarray:
        """The first training row that each of these is a copy of, or -1."""
        digests, first_rows = np.unique(row_digests(self.training_cells), return_index=True)
        matches = pd.Index(digests).get_indexer(row_digests(cells))
        return np.where(matches < 0, -1, first_rows[matches])

    @cached_property
    def training_distances(self) -> ViewResiduals:
        """The distance of each training row, under mappings that lack its fold."""
        n_rows = len(self.rows)
        result = ViewResiduals(np.empty(n_rows), np.empty(n_rows, int), np.empty(n_rows, int), np.empty(n_rows))
        for in_fold, without_fold in self.cross_fit(np.arange(n_rows)):
            _assign(result, in_fold, without_fold.distances_as_new(self.training_cells.take(in_fold)))
        return result

    def distances_as_new(self, cells: TableCells) -> ViewResiduals:
        """The sum of squared standardised residuals, reweighted so that a narrow view counts as much as a wide one."""
        points, _ = self.place(cells)
        largest_in_field = np.zeros(cells.values.shape)
        view_means = []
        for view, posterior in zip(self.views, self.posteriors, strict=True):
            mean, var = predict(posterior, points)
            squares = (view.values(cells) - mean) ** 2 / (var + posterior.f.noise)
            field_of_column = view.places[view.coding.field_of_column[view.columns.varying]]
            np.maximum.at(largest_in_field.T, field_of_column, np.nan_to_num(squares).T)
            view_means.append(np.nansum(squares, 1) / (~np.isnan(squares)).sum(1).clip(1))
        n_entries = (~np.isnan(cells.values)).sum(1)
        mean_square = np.sum(view_means, 0) / self.present(cells).sum(1).clip(1)
        worst = np.where(np.isnan(cells.values), -1, largest_in_field).argmax(1)
        is_worst = np.arange(len(self.fields)) == worst[:, None]
        without_worst, _ = self.place(cells.without(is_worst))
        return ViewResiduals(mean_square * n_entries, n_entries, worst, self.decode(without_worst)[is_worst])

    def cross_fit(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, "FittedViews"]]:
        """For each fold: a mask of those of these training rows that are in it, and the model without the fold."""
        latents = Latents(self.anchors, self.anchor_var)
        view_values = [view.values(self.training_cells) for view in self.views]
        for split in folds.splits(folds.interleaved(len(self.rows), _FOLDS)):
            if not split.held_out[rows].any():
                continue
            posteriors = tuple(
                _condition_on_rows(posterior, latents, values, split.training)
                for posterior, values in zip(self.posteriors, view_values, strict=True)
            )
            yield split.held_out[rows], replace(self, posteriors=posteriors, anchors=self.anchors[split.training])


def _plain_stacker(field: Field) -> NumericStacker | ClassStacker:
    """The stacker that takes a single prediction as it is: as a normal, or as the probabilities of the classes."""
    if field.kind == "class":
        return ClassStacker(np.array([1.0, 0]))
    return NumericStacker(np.ones(1), ndtri(QUANTILE_LEVELS))


def _assign(distances: ViewResiduals, rows: np.ndarray, new: ViewResiduals) -> None:
    for whole, part in zip(distances, new, strict=True):
        whole[rows] = part


def _condition_on_rows(posterior: Posterior, latents: Latents, values: np.ndarray, rows: np.ndarray) -> Posterior:
    """A view's posterior from only the rows in this mask, with the same kernel. Their missing cells take its means."""
    f = posterior.f
    used = rows & ~np.isnan(values).all(1)
    filled = np.where(np.isnan(values), f.mean(latents.mean), values)
    data = Observations(
        values=np.where(used[:, None], filled, 0),
        patterns=used[:, None].astype(float),
        group=posterior.group,
        counts=np.full(values.shape[1], float(used.sum())),
    )
    shared_noise = f.noise[:1]
    return _condition(f.kernel, latents, Mapping(f.centres, f.lengthscales, f.signal, shared_noise), data)


_condition = compiled(condition)
