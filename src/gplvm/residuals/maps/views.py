"""The fitted map of a `MultiViewGPLVM`.

In its assessment each view counts alike, however wide it is, and a view is hidden as a whole: a column's skill is that
of the other views at predicting it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gplvm.core.posterior import Posterior
from gplvm.data.dependence import Dependence
from gplvm.data.units import PerRow
from gplvm.maps import dimensions, skill
from gplvm.maps.description import ELBO, Description
from gplvm.maps.display import CellPredictions, Decoder, DecoderMapping, Variation
from gplvm.maps.interface import CrossValidation, Estimate
from gplvm.maps.recognition import NEW, training_order
from gplvm.maps.reference import Reference, RowScores, WorstCells
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import Field, TableCells, refuse_limits, row_digests
from gplvm.residuals.maps.mixed import MixedMap, MixedRows
from gplvm.residuals.stacking import Fills, stacked_fills
from gplvm.residuals.views.fitted import FittedViews
from gplvm.residuals.views.held_out_cells import held_out_cells
from gplvm.residuals.views.view import View

_ENOUGH_TO_REFIT = 0.5  # of the training rows, on which the model is fitted again if they depend on each other
_NOTE = (
    "Each view counts alike in the variation reproduced. A column's skill is that of the other views at predicting it."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ViewsMap(MixedMap):
    """One latent space, with a mapping to each view."""

    fitted: FittedViews
    shares: np.ndarray  # (V, Q), of each view's variation that each dimension explains

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.fitted.fields

    @cached_property
    def coding(self) -> Coding:
        """The views' codings together, in the order of the fields."""
        coders: dict[int, Any] = {}
        for view in self.fitted.views:
            coders |= dict(zip(view.places, view.coding.coders, strict=True))
        return Coding(tuple(coders[j] for j in range(len(self.fields))))

    @property
    def columns_by_view(self) -> dict[Any, list]:
        return {view.name: [self.fields[j].name for j in view.places] for view in self.fitted.views}

    @property
    def optional_columns(self) -> list[list]:
        return [*super().optional_columns, *self.columns_by_view.values()]

    @property
    def description(self) -> Description:
        view_of_field = {j: number for number, view in enumerate(self.fitted.views) for j in view.places}
        return Description(
            title="GPLVM of several views",
            objective=ELBO,
            stops_early=True,
            holds_rows=True,
            typed_columns=[column._replace(view=view_of_field[j]) for j, column in enumerate(self._typed_columns())],
            view_shares=self.fitted.share_table(self.shares.copy()),
            notes=[_NOTE],
        )

    # Using it

    def read(self, estimator: BaseEstimator, table: Any, per_row: PerRow) -> MixedRows:
        rows = super().read(estimator, table, per_row)
        refuse_limits(self.fields, rows.cells)
        return rows

    def embed(self, rows: MixedRows) -> Estimate:
        mean, var = self.fitted.place(rows.cells)
        return Estimate(mean, np.sqrt(var))

    def decode(self, points: np.ndarray) -> Estimate:
        """Return the typical row at each point. Columns of mixed kinds have no standard deviation."""
        return Estimate(self.new_table(self.fitted.decode(points)), None)

    # Assessing it

    def score_rows(self, rows: MixedRows, embedding: np.ndarray | None = None) -> RowScores:  # noqa: ARG002 - a training row is placed anew, without its fold
        reference = Reference.of(self.fitted.training_distances.distances, len(self.fields), digest=0)
        found = self.fitted.distances(rows.cells)
        measured = rows.cells.values[np.arange(len(found.worst)), found.worst]
        is_empty = found.n_entries == 0
        worst = WorstCells(np.where(is_empty, -1, found.worst), measured, np.where(is_empty, np.nan, found.expected))
        return reference.score_rows(found.distances, len(self.fields), worst)

    def cross_validate(
        self,
        rows: MixedRows,
        training: Estimate,
        embedding: np.ndarray | None = None,
    ) -> CrossValidation:
        """Rows that the map keeps are recognised by their values, and each is predicted without itself."""
        positions = self.fitted.training_rows(rows.cells)
        is_fitted = positions != NEW
        is_given = np.isin(row_digests(self.fitted.training_cells), row_digests(rows.cells))
        keeps_every_row = len(self.fitted.rows) == len(training.value)
        has_same_rows = is_given.all() and (is_fitted.all() or len(positions) == len(training.value))
        shuffled = np.random.default_rng(0).permutation(len(positions))

        if has_same_rows:
            explained = self._explained(self.fitted.anchors, self.fitted.training_cells)
        else:
            index = shuffled[: skill.MOST_TRIALS]
            cells = rows.cells.take(index)
            points = self.fitted.place(cells)[0] if embedding is None else embedding[index]
            explained = self._explained(points, cells)

        residuals = self._baseline_residuals(rows.cells)
        parts = []
        part_residuals = []
        if is_fitted.any():
            parts.append(self._by_view(lambda number: self._leave_one_out_skill(number, is_given)))
            part_residuals.append(residuals[is_fitted])
        if not has_same_rows and not is_fitted.all():
            new_cells = rows.cells.take(shuffled[~is_fitted[shuffled]][: skill.MOST_TRIALS])
            parts.append(self._by_view(lambda number: self._skill_on_new_rows(number, new_cells)))
            part_residuals.append(residuals[~is_fitted])
        columns = parts[0] if len(parts) == 1 else skill.pooled_skill(parts, part_residuals)

        dependence = Dependence.none(len(positions)) if is_given.mean() >= _ENOUGH_TO_REFIT else None
        order = training_order(positions) if keeps_every_row and not self.is_training_table(rows) else None
        return CrossValidation(explained, columns, self.score_rows(rows), dependence, order)

    def is_training_table(self, rows: MixedRows) -> bool:
        return np.array_equal(row_digests(self.fitted.training_cells), row_digests(rows.cells))

    def expected_explained(self, embedding: np.ndarray) -> np.ndarray:  # noqa: ARG002 - it keeps its training rows
        return self._explained(self.fitted.anchors, self.fitted.training_cells)

    # Showing it

    def decoder(self) -> Decoder:
        """The outputs are the views' coded columns, side by side."""
        mappings = []
        first_outputs = np.zeros(len(self.fields), int)
        n_outputs = 0
        for view, posterior in zip(self.fitted.views, self.fitted.posteriors, strict=True):
            mappings.append(DecoderMapping(posterior, view.columns))
            first_outputs[view.places] = n_outputs + view.coding.first_columns
            n_outputs += len(view.columns.mean)
        return Decoder(mappings, self._codes(first_outputs))

    def features(self, points: np.ndarray) -> np.ndarray:
        """Each view counts alike, however many columns it has."""
        decoded = [np.asarray(posterior.f.mean(points)) for posterior in self.fitted.posteriors]
        return np.hstack([view / np.sqrt(view.shape[1]) for view in decoded])

    def leading_pair(self, embedding: np.ndarray) -> tuple[int, int]:  # noqa: ARG002
        """The dimensions are already in the order of their shares."""
        return 0, 1

    def uncertainty(self, points: np.ndarray) -> None:  # noqa: ARG002
        """Return None: each view's mapping has a different uncertainty, so the explorer has no single one to shade."""
        return None

    def variation(self, points: np.ndarray) -> Variation:
        typical = self.fitted.decode(points)
        return self._variation(typical, self.coding.encode(typical).var(0))

    def _fills(self, rows: MixedRows) -> Fills:
        return self.fitted.fills(rows.cells)

    def _predict_measured(self, cells: TableCells) -> CellPredictions:
        return held_out_cells(self.fitted, cells)

    def _explained(self, points: np.ndarray, cells: TableCells) -> np.ndarray:
        """Return the share that the first 1, 2, ... dimensions reproduce, on average over the views that rows have."""
        shares = []
        for view, posterior in zip(self.fitted.views, self.fitted.posteriors, strict=True):
            values = view.values(cells)
            if np.nansum(values**2) > 0:
                shares.append(dimensions.explained_variation(_reconstruction(posterior), points, values, centre=0.0))
        return np.mean(shares, 0) if shares else np.zeros(points.shape[1])

    def _by_view(self, view_skill: Callable[[int], np.ndarray | float]) -> np.ndarray:
        """Gather the skill and coverage of every column, from a function of a view's number."""
        columns = np.empty((len(self.fields), 2))
        for number, view in enumerate(self.fitted.views):
            columns[view.places] = view_skill(number)
        return columns

    def _leave_one_out_skill(self, number: int, is_given: np.ndarray) -> np.ndarray | float:
        """Predict one view of each given training row that has every view, from its other views and the other rows."""
        view = self.fitted.views[number]
        other_views = tuple(np.arange(len(self.fitted.views)) != number)
        regression = self.fitted.regression(other_views, number)
        if regression is None:
            return np.nan
        ridge, stackers = regression
        has_every_view = self.fitted.present(self.fitted.training_cells).all(1)
        truth = self.fitted.rows[has_every_view][:, view.places]
        fills = stacked_fills(view.coding, stackers, ridge.held_out, np.full(truth.shape, np.nan))
        counted = is_given[has_every_view]
        return self._skill(view, truth[counted], fills.expected[counted], fills.uncertainty[counted])

    def _skill_on_new_rows(self, number: int, cells: TableCells) -> np.ndarray:
        """Hide one view in the rows that have another too, and fill it."""
        view = self.fitted.views[number]
        present = self.fitted.present(cells)
        cells = cells.take(present[:, number] & (present.sum(1) > 1))
        is_in_view = np.isin(np.arange(len(self.fields)), view.places)
        fills = self.fitted.fills(cells.without(is_in_view))
        truth = cells.values[:, view.places]
        return self._skill(view, truth, fills.expected[:, view.places], fills.uncertainty[:, view.places])

    def _skill(self, view: View, truth: np.ndarray, expected: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
        """Return the skill and coverage of each of a view's columns.

        A quantity has its squared error, against that of the mean. A class has an error of 0 or 1, against that of the
        commonest class.
        """
        is_class = [self.fields[j].kind == "class" for j in view.places]
        training = pd.DataFrame(self.fitted.rows[:, view.places])
        usual = [column.mode()[0] if is_class[j] else column.mean() for j, column in training.items()]
        errors = np.where(is_class, truth != expected, (truth - expected) ** 2)
        baselines = np.where(is_class, truth != usual, (truth - usual) ** 2)
        # A wrong class is covered unless the model was sure enough of its choice to leave no room for any other.
        class_is_covered = (errors == 0) | (uncertainty > 1 - skill.LEVEL)
        covered = np.where(is_class, class_is_covered, skill.in_normal_interval(truth - expected, uncertainty))
        return skill.column_skill(truth, errors, baselines, covered, hidden=np.ones(truth.shape, bool))


def _reconstruction(posterior: Posterior) -> dimensions.Reconstruction:
    return lambda points, dims: np.asarray(posterior.f.mean(dimensions.keep_dimensions(points, dims, average=0.0)))
