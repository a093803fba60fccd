"""The one interface of a fitted model that embeds rows.

An estimator keeps a `FittedMap` as `map_`. The estimator's methods, `assess`, the plots, the page and the commands ask
only what is declared here, so they serve any kind of model.

A new kind is a frozen dataclass with three methods: `embed`, `decode` and `decoder`. All else has a default that
follows from those, for rows of numbers with normal noise and latent points that are centred on zero. Override what the
model can do better. `models/registry.py` says how it then gets model files and the commands.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator

from gplvm.data.dependence import Dependence
from gplvm.data.source import Source
from gplvm.data.units import PerRow
from gplvm.maps import dimensions, skill
from gplvm.maps.description import Description
from gplvm.maps.display import CellPredictions, Courses, Decoder, MeasuredValues, Variation
from gplvm.maps.frozen import Frozen
from gplvm.maps.recognition import Landing
from gplvm.maps.reference import Distances, Reference, RowScores, WorstCells


class Estimate(NamedTuple):
    """A table of values, and a table of their standard deviations. Both are in the user's units."""

    value: Any
    std: Any  # None for decoded rows of mixed kinds


class NumericRows(NamedTuple):
    """A table of numbers, with the arguments that have a value for each of its rows."""

    source: Source
    per_row: PerRow = PerRow()

    @classmethod
    def of_array(cls, values: np.ndarray) -> Self:
        """Rows that the package has made itself, and whose columns therefore need no check."""
        return cls(Source(BaseEstimator(), values, fitting=False))


class CrossValidation(NamedTuple):
    """What the residuals of a table say about a map, when each row is held out of the fit."""

    explained: np.ndarray  # (Q,), the share of the variation that the first 1, 2, ... dimensions reproduce
    columns: np.ndarray  # (C, 2), each column's skill and coverage, as `skill.column_skill` gives them
    rows: RowScores
    dependence: Dependence | None = None  # which of a sample of the training rows were held out together; None if new
    # An index into the table: the rows that `dependence` groups, and then any new ones. None means all, as given.
    order: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class FittedMap(Frozen, ABC):
    """A fitted model that goes from rows to latent points and back. It never changes.

    In every method, `rows` is what `read` returned, and `points` and `embedding` are (N, Q) arrays of latent points.
    """

    # What every map must give

    @abstractmethod
    def embed(self, rows: Any) -> Estimate:
        """Return the latent point of each row, which may have missing values."""

    @abstractmethod
    def decode(self, points: np.ndarray) -> Estimate:
        """Return the row that is expected at each point. Its standard deviations include the noise."""

    @abstractmethod
    def decoder(self) -> Decoder:
        """Return the mapping as the arrays from which the page computes `decode` in the browser."""

    # Using it

    @property
    def description(self) -> Description:
        """What to call the model, and which kinds of input it takes."""
        return Description()

    def read(self, estimator: BaseEstimator, table: Any, per_row: PerRow) -> Any:
        """Check a user's table against the columns that scikit-learn recorded on `estimator`, and return its rows."""
        refuse_per_row_arguments(estimator, per_row)
        return NumericRows(Source(estimator, table, fitting=False))

    def embed_mean(self, rows: Any) -> np.ndarray:
        """Return the latent points alone, which may be quicker than `embed`."""
        return self.embed(rows).value

    def fill(self, rows: Any) -> Estimate:
        """Return the user's kind of table, with each missing value filled. Observed ones have no uncertainty."""
        expected = self.decode(self.embed_mean(rows))
        missing = np.isnan(rows.source.whole())
        return Estimate(*rows.source.fill_missing(expected.value[missing], expected.std[missing]))

    def fill_valid(self, rows: Any) -> Estimate:
        """Fill with values that each column can really hold, where an expected value may lie between two of them."""
        return self.fill(rows)

    def log_density(self, rows: Any) -> np.ndarray:
        """Return the log density of each row's observed values, if the model has a density."""
        raise NotImplementedError(f"A {self.description.title} has no density.")

    # Assessing it

    def score_rows(self, rows: Any, embedding: np.ndarray | None = None) -> RowScores:
        """Say how far each row lies from the map, taking it as new. An `embedding` of the rows spares placing them."""
        expected = self.decode(self.embed_mean(rows) if embedding is None else embedding)
        values = rows.source.whole()
        residuals = (values - expected.value) / expected.std
        distances = Distances(squared=np.nansum(residuals**2, axis=1), n_entries=np.isfinite(residuals).sum(1))
        # The latent point has followed the worst cell, so that cell is predicted again without it.
        is_worst = np.arange(values.shape[1]) == np.nan_to_num(np.abs(residuals), nan=-1).argmax(1, keepdims=True)
        refilled = self.fill(NumericRows.of_array(np.where(is_worst, np.nan, values))).value
        n_columns = values.shape[1]
        return Reference.assumed(n_columns).score_rows(distances, n_columns, WorstCells.of(is_worst, values, refilled))

    def cross_validate(self, rows: Any, training: Estimate, embedding: np.ndarray | None = None) -> CrossValidation:
        """Measure the residuals of a table by dimension, by column and by row.

        `training` is the embedding of the rows that were fitted. A map that can recognise those rows should treat them
        as if the fit had not seen them. The default takes every row as new.
        """
        values = rows.source.whole()
        points = self.embed_mean(rows) if embedding is None else embedding
        average = self.decode(dimensions.sample_points(training.value)).value.mean(0)

        trials = skill.hiding_trials(len(values), values.shape[1], skill.MOST_TRIALS)
        truth = values[trials.rows]
        filled = self.fill(NumericRows.of_array(np.where(trials.hidden, np.nan, truth)))
        columns = skill.column_skill(
            truth,
            errors=(truth - filled.value) ** 2,
            baselines=(truth - average) ** 2,
            covered=skill.in_normal_interval(truth - filled.value, filled.std),
            hidden=trials.hidden,
        )
        explained = dimensions.explained_variation(self._reconstruct, points, values, average)
        return CrossValidation(explained, columns, self.score_rows(rows, points))

    def is_training_table(self, rows: Any) -> bool:  # noqa: ARG002
        """Say whether these are surely the training rows, all of them and in order, as a checksum can tell."""
        return False

    def landing(self, rows: Any, training: Estimate, embedding: np.ndarray | None = None) -> Landing:
        """Return where the rows lie among the `training` embedding, by which fitted ones are recognised."""
        placed = self.embed_mean(rows) if embedding is None else embedding
        description = self.description
        grouped = description.grouped or description.group_column is not None
        return Landing.in_latent_space(placed, training.value, training.std, description.periodic, grouped=grouped)

    def calibrated_on(self, rows: Any, embedding: np.ndarray) -> Self:  # noqa: ARG002
        """Return the map with its p-values and intervals learnt from its training `rows`, if it can learn them."""
        return self

    def expected_explained(self, embedding: np.ndarray) -> np.ndarray:
        """Return `CrossValidation.explained` without the data, for which the training rows' `embedding` stands in."""
        points = dimensions.sample_points(embedding)
        noise = (self.decode(points).std ** 2).mean(0).sum()
        return dimensions.expected_explained(self._reconstruct, points, noise)

    # Showing it

    def features(self, points: np.ndarray) -> np.ndarray:
        """Return the decoded rows as numbers, whose Euclidean distances a picture of the map should keep."""
        return self._reconstruct(points, range(points.shape[1]))

    def leading_pair(self, embedding: np.ndarray) -> tuple[int, int]:
        """Return the two dimensions that a picture of the training rows' `embedding` should show."""
        return dimensions.leading_pair(self._reconstruct, embedding)

    def uncertainty(self, points: np.ndarray) -> np.ndarray | None:
        """Return one variance for each point, by which plots shade the map, or None to leave them blank."""
        return (self.decode(points).std ** 2).mean(1)

    def variation(self, points: np.ndarray) -> Variation:
        """Say how the columns change over these points."""
        mean, std = self.decode(points)
        return Variation(mean, mean.std(0), low=(mean - 2 * std).min(0), high=(mean + 2 * std).max(0))

    def measured_values(self, rows: Any, index: np.ndarray) -> MeasuredValues:
        """Return the rows at this ascending index, which the page shows beside the decoded ones."""
        return MeasuredValues(rows.source.read(index))

    def predict_cells(self, rows: Any, index: np.ndarray, embedding: np.ndarray) -> CellPredictions | None:  # noqa: ARG002
        """Predict each cell of the training `rows` at this ascending index from the rest of its row, if the map can.

        The page shows these in place of the decoded row, which has followed the cells and so hides their errors.
        `embedding` is that of all the rows.
        """
        return None

    def courses(self, rows: Any, index: np.ndarray) -> Courses | None:  # noqa: ARG002
        """Predict the course of each subject that has a row at this index, if the map follows subjects over time."""
        return None

    def _reconstruct(self, points: np.ndarray, dims: Sequence[int]) -> np.ndarray:
        """Decode with all other dimensions than `dims` at their average, on the scale where variation is measured."""
        return self.decode(dimensions.keep_dimensions(points, dims, average=0.0)).value

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        our_leaves, our_structure = jax.tree.flatten(self.__getstate__())
        their_leaves, their_structure = jax.tree.flatten(other.__getstate__())
        return bool(our_structure == their_structure) and all(map(_are_equal, our_leaves, their_leaves))  # type: ignore[operator]


def refuse_per_row_arguments(estimator: BaseEstimator, per_row: PerRow) -> None:
    """Raise an error if a model that takes only the table is given priors, covariates or size factors."""
    for name, value in zip(PerRow._fields, per_row, strict=True):
        if value is not None:
            raise ValueError(f"A {type(estimator).__name__} takes no {name}. Leave it out.")


def _are_equal(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=np.asarray(first).dtype.kind == "f")
