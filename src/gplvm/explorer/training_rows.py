"""The data behind a map, which a page shows beside the decoded rows, and on which the map is assessed."""

from typing import Any, NamedTuple

import numpy as np

from gplvm.assessment import Assessment
from gplvm.assessment.tables import assess_table, read_rows_to_assess
from gplvm.data.checks import warn
from gplvm.data.units import PerRow
from gplvm.explorer.columns import MOST_MEASUREMENTS
from gplvm.maps.display import CellPredictions, Courses, MeasuredValues
from gplvm.maps.interface import Estimate
from gplvm.models.base import LatentModel, modelled_columns, read_rows


class TrainingRows(NamedTuple):
    """The rows of a model's `embedding_`, with just the columns that it was fitted on."""

    data: Any
    per_row: PerRow

    def lacks_inputs(self, model: LatentModel) -> bool:
        """Say whether the model's fit was given inputs beside its table, and these rows come without them."""
        description = model.map_.description
        return bool(description.inputs) and not description.typed_columns and self.per_row.inputs is None

    def check_order(self, model: LatentModel) -> None:
        """Refuse rows that do not lie at the points of the model's `embedding_`, with which a page pairs them."""
        fitted = model.map_
        rows = read_rows_to_assess(model, self.data, self.per_row)
        if fitted.is_training_table(rows):
            return
        if not self._can_be_placed(model):
            warn(
                "data may not be the table that was fitted, in the same order, and the page would then pair its rows "
                "with the wrong points. Give the covariates and inputs of the fit, so that this can be checked."
            )
        elif not fitted.landing(rows, Estimate(model.embedding_, model.posterior_std_)).is_in_order():
            raise ValueError(
                "data has other rows than were fitted, or has them in another order, so the page would pair them with "
                "the wrong points. Give the table as fit had it: data.loc[training.index] restores a DataFrame's "
                "order. To place other rows in the picture, use gplvm.project."
            )

    def assessment(self, model: LatentModel) -> Assessment | None:
        """Assess the model on these rows. That cannot be done without the covariates and inputs of its fit."""
        if not self._can_be_placed(model):
            return None
        return assess_table(model, self.data, self.per_row, model.embedding_)

    def measured_values(self, model: LatentModel, index: np.ndarray) -> MeasuredValues | None:
        """Return the rows at this index, unless a page has no room for them."""
        if len(index) * len(modelled_columns(model)) > MOST_MEASUREMENTS:
            return None
        return model.map_.measured_values(read_rows(model, self.data, self.per_row), index)

    def predict_cells(self, model: LatentModel, index: np.ndarray) -> CellPredictions | None:
        """Predict each cell of the rows at this index from the rest of its row, if the model can."""
        return model.map_.predict_cells(read_rows(model, self.data, self.per_row), index, model.embedding_)

    def courses(self, model: LatentModel, index: np.ndarray) -> Courses | None:
        """Predict the course of each subject that has a row at this index, if the model has subjects."""
        return model.map_.courses(read_rows(model, self.data, self.per_row), index)

    def _can_be_placed(self, model: LatentModel) -> bool:
        lacks_covariates = bool(model.map_.description.covariates) and self.per_row.covariates is None
        return not (lacks_covariates or self.lacks_inputs(model))
