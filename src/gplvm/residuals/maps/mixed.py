"""What the maps of mixed columns share: they read DataFrames as cells, and write answers back in the user's types."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gplvm.data.units import PerRow
from gplvm.maps.description import TypedColumn
from gplvm.maps.display import MOST_FILLED, CellPredictions, ClassCode, MeasuredValues, QuantityCode, Variation
from gplvm.maps.interface import Estimate, FittedMap, refuse_per_row_arguments
from gplvm.residuals.columns import frames
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import Field, TableCells, read_cells
from gplvm.residuals.stacking import Fills


class MixedRows(NamedTuple):
    """A user's table in three forms."""

    given: Any
    frame: pd.DataFrame  # with all the columns that the fit was given
    cells: TableCells  # of those that are modelled


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedMap(FittedMap):
    """A map of columns that are coded as numbers: quantities by a warp, and classes by indicators."""

    set_aside: tuple[Any, ...]  # the names of the table's columns that are not modelled
    from_array: bool  # the fit was given an array, so new rows come as arrays too

    @property
    @abstractmethod
    def fields(self) -> tuple[Field, ...]:
        """The columns that are modelled."""

    @property
    @abstractmethod
    def coding(self) -> Coding:
        """How they are coded."""

    @abstractmethod
    def _fills(self, rows: MixedRows) -> Fills:
        """Predict the missing and censored cells."""

    @abstractmethod
    def _predict_measured(self, cells: TableCells) -> CellPredictions:
        """Predict the measured cells of some training rows from each other."""

    @property
    def optional_columns(self) -> list[list]:
        """Sets of columns, each of which a table may leave out as a whole."""
        return [[name] for name in self.set_aside]

    def read(self, estimator: BaseEstimator, table: Any, per_row: PerRow) -> MixedRows:
        refuse_per_row_arguments(estimator, per_row)
        with_every_column = frames.with_optional_columns(estimator, table, self.optional_columns)
        frame = frames.as_frame(estimator, with_every_column, fitting=False)
        return MixedRows(table, frame, read_cells(self.fields, frame))

    def fill(self, rows: MixedRows) -> Estimate:
        """Use expected values in the columns that can hold them. A class's uncertainty is its probability of error."""
        fills = self._fills(rows)
        takes_expected = [field.takes_expected_value(rows.frame.iloc[:, field.place]) for field in self.fields]
        values = np.where(takes_expected, fills.expected, fills.valid)
        return Estimate(self.with_values(rows, values), self._like_rows(rows, fills.uncertainty))

    def fill_valid(self, rows: MixedRows) -> Estimate:
        fills = self._fills(rows)
        return Estimate(self.with_values(rows, fills.valid), self._like_rows(rows, fills.uncertainty))

    def measured_values(self, rows: MixedRows, index: np.ndarray) -> MeasuredValues:
        cells = rows.cells.take(index)
        return MeasuredValues(cells.values, sides=cells.sides)

    def predict_cells(self, rows: MixedRows, index: np.ndarray, embedding: np.ndarray) -> CellPredictions:  # noqa: ARG002
        """A missing cell gets what `fill_valid` puts there, which may depend on any of the rows."""
        cells = rows.cells.take(index)
        predictions = self._predict_measured(cells)
        missing = np.isnan(cells.values)
        if not missing.any() or rows.cells.values.size > MOST_FILLED:
            return predictions
        fills = self._fills(rows)
        value = fills.valid[index]
        uncertainty = fills.uncertainty[index]
        is_class = np.array([field.kind == "class" for field in self.fields])
        np.copyto(predictions.value, value, where=missing)
        np.copyto(predictions.low, value - uncertainty, where=missing & ~is_class)
        np.copyto(predictions.high, value + uncertainty, where=missing & ~is_class)
        np.copyto(predictions.probability, 1 - uncertainty, where=missing & is_class)
        return predictions

    def with_values(self, rows: MixedRows, values: np.ndarray) -> Any:
        """Return the user's table, with these values in its missing and censored cells."""
        return frames.like_input(rows.given, frames.fill_frame(self.fields, rows.frame, rows.cells, values))

    def new_table(self, values: np.ndarray) -> Any:
        """Return a table of the modelled columns, in the types that the fit was given."""
        frame = pd.DataFrame({field.name: field.to_series(values[:, j]) for j, field in enumerate(self.fields)})
        return frame.to_numpy() if self.from_array else frame

    def _like_rows(self, rows: MixedRows, numbers: np.ndarray) -> Any:
        names = rows.frame.columns[[field.place for field in self.fields]]
        return frames.like_input(rows.given, pd.DataFrame(numbers, rows.frame.index, names))

    def _baseline_residuals(self, cells: TableCells) -> np.ndarray:
        """Return each quantity less its column's mean, by which skills are pooled. Every class counts alike, as 1."""
        values = pd.DataFrame(cells.values)
        is_class = [field.kind == "class" for field in self.fields]
        return np.where(is_class & ~np.isnan(cells.values), 1, values - values.mean())

    def _typed_columns(self, ruled: Collection[int] = ()) -> list[TypedColumn]:
        """Describe the fields. `ruled` has the indices of those that are in a rule."""
        return [
            TypedColumn(
                name=field.name,
                position=field.place,
                kind=field.kind,
                labels=tuple(field.labels),
                exact=field.kind == "ordinal" or j in ruled,
            )
            for j, field in enumerate(self.fields)
        ]

    def _codes(self, first_outputs: Sequence[int] | np.ndarray) -> list[ClassCode | QuantityCode]:
        """Describe each field's coding, given where it starts among the decoder's outputs."""
        codes: dict[int, ClassCode | QuantityCode] = {}
        for j, _, classes in self.coding.classes():
            codes[j] = ClassCode(first_outputs[j], classes.centre, classes.slots, classes.shares)
        for j, _, quantity in self.coding.quantities():
            codes[j] = QuantityCode(
                first=first_outputs[j],
                knots=quantity.warp.knots,
                heights=quantity.warp.heights,
                bounds=quantity.bounds,
                whole=quantity.whole,
                levels=quantity.levels,
                level_heights=quantity.warp.forward(quantity.levels),
            )
        return [codes[j] for j in range(len(self.fields))]

    def _variation(self, typical: np.ndarray, coded_var: np.ndarray) -> Variation:
        """Describe the `typical` rows at some points, given the variance of each coded column over those points."""
        names = [str(self.fields[j].name) for j in self.coding.field_of_column]
        low = np.zeros(len(self.fields))
        high = np.zeros(len(self.fields))
        for j, _, quantity in self.coding.quantities():
            low[j] = quantity.quantiles[0]
            high[j] = quantity.quantiles[-1]
        for j, indicators, classes in self.coding.classes():
            labels = self.fields[j].labels
            high[j] = len(labels) - 1
            for slot, column in enumerate(range(indicators.start, indicators.stop)):
                in_slot = labels[classes.slots == slot]
                names[column] += f" = {in_slot[0] if len(in_slot) == 1 else 'other'}"
        movement = np.bincount(self.coding.field_of_column, coded_var)
        return Variation(self.coding.encode(typical), movement, low, high, feature_names=names)
