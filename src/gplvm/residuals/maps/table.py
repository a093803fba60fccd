"""The fitted map of a `TableGPLVM`, in two parts.

A Bayesian GPLVM of the coded columns gives the embedding, and so the dimensions. The `FittedTable` around it, whose
Student-t mixtures take up what that leaves unexplained, fills cells and scores rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gplvm.data.dependence import find_dependence
from gplvm.data.units import Batch, PerRow
from gplvm.maps import skill
from gplvm.maps.description import ELBO, Description
from gplvm.maps.display import CellPredictions, Decoder, DecoderMapping, Variation
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.maps.interface import CrossValidation, Estimate
from gplvm.maps.recognition import NEARLY_ALL, NEW, training_order, warn_of_fitted_rows
from gplvm.maps.reference import Distances, Reference, RowScores, WorstCells
from gplvm.residuals import cross_validation, table_map
from gplvm.residuals.cell_conditionals import cell_conditionals
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import Field, TableCells
from gplvm.residuals.columns.times import TimeColumn
from gplvm.residuals.diagnostics import HeldOutChecks
from gplvm.residuals.distributions.members import residual_scales
from gplvm.residuals.distributions.mixture import DEGREES_OF_FREEDOM
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.maps.mixed import MixedMap, MixedRows
from gplvm.residuals.series import SeriesTable
from gplvm.residuals.stacking import Fills
from gplvm.residuals.subjects.fit import SubjectModel
from gplvm.residuals.subjects.table import SubjectTable
from gplvm.residuals.subjects.visits import read_visits
from gplvm.residuals.synthetic.generation import generate_rows
from gplvm.residuals.synthetic.given import read_given
from gplvm.residuals.synthetic.schedules import Schedules

MOST_PLACED = 1000  # rows, on which the variation that the dimensions reproduce is measured
# Each field takes a pass over the rows. A table with more cannot be copied by its map, so its decoded rows will do.
_MOST_CONDITIONED_FIELDS = 150


@dataclass(frozen=True, eq=False, kw_only=True)
class TableMap(MixedMap):
    """A Gaussian process map of a table's coded columns, and the model of its residuals."""

    coded_map: ProcessMap  # of the coded columns, each times its weight
    table: FittedTable
    by_row: FittedTable | None = None  # if the training rows are a series without times: the model of those rows
    time: TimeColumn | None = None
    subject_model: SubjectModel | None = None
    schedules: Schedules | None = None  # which only a `SubjectMap` has

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.table.fields

    @property
    def coding(self) -> Coding:
        return self.table.coding

    @property
    def description(self) -> Description:
        class_columns = (field.name for field in self.fields if field.kind == "class")
        return Description(
            title="GPLVM",
            objective=ELBO,
            stops_early=True,
            holds_rows=True,
            typed_columns=self._typed_columns(self._ruled_fields()),
            takes_limits=True,
            rules=self.table.describe_rules(),
            colour_by=next(class_columns, None),
            time_column=None if self.time is None else self.time.name,
            withheld=self._set_aside_but_time,  # it models every column of classes, so these hold something else
        )

    @property
    def optional_columns(self) -> list[list]:
        return [[name] for name in self._set_aside_but_time]

    @property
    def reference(self) -> Reference:
        """The scores of the training rows, each under mixtures that lack its fold."""
        return self._checks.reference

    # Using it

    def read(self, estimator: BaseEstimator, table: Any, per_row: PerRow) -> MixedRows:
        if self.time is not None and isinstance(table, pd.DataFrame) and self.time.name not in table:
            raise ValueError(f"The table lacks the model's time column, {self.time.name!r}. Give each row its time.")
        return super().read(estimator, table, per_row)

    def embed(self, rows: MixedRows) -> Estimate:
        return self._embed_cells(rows.cells)

    def decode(self, points: np.ndarray) -> Estimate:
        """Return the typical row at each point. Columns of mixed kinds have no standard deviation."""
        return Estimate(self.new_table(self._typical_values(self.coded_map.decode(points).value)), None)

    def log_density(self, rows: MixedRows) -> np.ndarray:
        """Return the log density, less a penalty for rows that are far from every training row."""
        return self.table.scores(rows.cells)

    def predictor(self, rows: MixedRows) -> FittedTable | SeriesTable | SubjectTable:
        """Return what fills and draws the cells of these rows: by subject, if a column has their subjects or times."""
        if self.by_row is not None and self._is_training_table(rows.cells):
            return SeriesTable(self.table, self.by_row)
        if self.table.subjects is None and self.time is None:
            return self.table
        return SubjectTable(self.table, self.subject_model, read_visits(rows.frame, self.table.subjects, self.time))

    def sample(self, n: int, given: dict[Any, Any], n_training_rows: int, rng: np.random.Generator) -> Any:
        """Return a table of n new rows that agree with the `given` cells."""
        return self.new_table(generate_rows(self.table, n, read_given(self.table, given), n_training_rows, rng))

    # Assessing it

    def score_rows(self, rows: MixedRows, embedding: np.ndarray | None = None) -> RowScores:  # noqa: ARG002 - the mixtures need no latent points
        distances, worst = self._measure(self.table, rows.cells)
        return self.reference.score_rows(distances, self._n_coded, worst)

    def cross_validate(
        self, rows: MixedRows, training: Estimate, embedding: np.ndarray | None = None
    ) -> CrossValidation:
        """For the training rows, the columns' skill is that which the fit measured, with each fold held out."""
        cells = rows.cells
        if self._is_training_table(cells) and len(cells.values) == len(training.value):
            explained = self._explained(rows, training.value)
            subjects = self.table.subjects.numbers(rows.frame) if self.table.subjects else None
            dependence = find_dependence(cells.values, subjects)
            return CrossValidation(explained, self._checks.columns.copy(), self._score_training_rows(cells), dependence)

        if (self.table.centre_indices(cells) >= 0).any():
            embedding = self.embed_mean(rows) if embedding is None else embedding
            positions = self.landing(rows, training, embedding).positions()
            is_new = positions == NEW
            n_fitted = (~is_new).sum()
            if n_fitted >= NEARLY_ALL * len(training.value):
                return self._cross_validate_fitted_and_new(rows, embedding, positions)
            if n_fitted:
                warn_of_fitted_rows(n_fitted, len(positions))
                cells = cells.take(is_new)
        return CrossValidation(self._explained(rows, embedding), self._skill_on_new_rows(cells), self.score_rows(rows))

    def is_training_table(self, rows: MixedRows) -> bool:
        return self._is_training_table(rows.cells)

    def expected_explained(self, embedding: np.ndarray) -> np.ndarray:
        return self.coded_map.expected_explained(embedding)

    # Showing it

    def decoder(self) -> Decoder:
        """The map has one noise level for all coded columns, so each takes its noise from the mixtures instead."""
        weights = self.table.column_weights
        weighted = self.coded_map.units.columns
        columns = weighted._replace(mean=weighted.mean / weights, scale=weighted.scale / weights)
        of_coded = self.coded_map.decoder()
        (coded_mapping,) = of_coded.mappings
        posterior = coded_mapping.posterior
        f = posterior.f._replace(noise=self._residual_variances()[columns.varying] / columns.factor**2)
        mapping = DecoderMapping(posterior._replace(f=f), columns, self.coded_map.origin)
        return Decoder([mapping], self._codes(self.coding.first_columns), of_coded.inputs)

    def features(self, points: np.ndarray) -> np.ndarray:
        return self.coded_map.features(points)

    def leading_pair(self, embedding: np.ndarray) -> tuple[int, int]:
        return self.coded_map.leading_pair(embedding)

    def uncertainty(self, points: np.ndarray) -> np.ndarray:
        return self.coded_map.uncertainty(points)

    def variation(self, points: np.ndarray) -> Variation:
        weighted = self.coded_map.decode(points).value
        return self._variation(self._typical_values(weighted), weighted.var(0))

    def _predict_measured(self, cells: TableCells) -> CellPredictions:
        if len(self.fields) > _MOST_CONDITIONED_FIELDS:
            return CellPredictions.unknown(cells.values.shape)
        return cell_conditionals(self._table_of_training_rows, cells)

    @property
    def _checks(self) -> HeldOutChecks:
        assert self.table.checks is not None
        return self.table.checks

    @property
    def _set_aside_but_time(self) -> tuple[Any, ...]:
        return tuple(name for name in self.set_aside if self.time is None or name != self.time.name)

    @property
    def _n_coded(self) -> int:
        return len(self.table.column_weights)

    @property
    def _table_of_training_rows(self) -> FittedTable:
        """A row of a series is judged by its neighbours, which are the best evidence that one of its cells is wrong."""
        return self.table if self.by_row is None else self.by_row

    def _is_training_table(self, cells: TableCells) -> bool:
        return cross_validation.table_digest(cells) == self.reference.digest

    def _fills(self, rows: MixedRows) -> Fills:
        return self.predictor(rows).fills(rows.cells)

    def _embed_cells(self, cells: TableCells) -> Estimate:
        mean, var = table_map.embed(self.coded_map, *self.table.map_inputs(cells))
        return Estimate(mean, np.sqrt(var))

    def _typical_values(self, weighted: np.ndarray) -> np.ndarray:
        return self.coding.decode(weighted / self.table.column_weights)

    def _ruled_fields(self) -> set[int]:
        ruled = set()
        rules = self.table.rules
        if rules is not None:
            ruled |= {*np.flatnonzero(rules.steps).tolist(), *rules.nested, *rules.arithmetic}
        if self.table.subjects is not None:
            ruled |= set(self.table.subjects.traits.tolist())
        return ruled

    def _measure(self, table: FittedTable, cells: TableCells) -> tuple[Distances, WorstCells]:
        """Return the rows' distances, and for each worst cell its median or likeliest class, given the others."""
        left_out = table.centre_indices(cells)
        worst = table.worst_fields(cells, left_out)
        is_worst = np.arange(len(self.fields)) == worst[:, None]
        expected = np.full(is_worst.shape, np.nan)
        for j in np.unique(worst):
            rows = worst == j
            distribution = table.conditional(cells.take(rows), j, levels=np.array([0.5]))
            expected[rows, j] = distribution.argmax(1) if self.fields[j].kind == "class" else distribution[:, 0]
        return table.distances(cells, left_out), WorstCells.of(is_worst, cells.values, expected)

    def _skill_on_new_rows(self, cells: TableCells) -> np.ndarray:
        if not len(cells.values):
            return np.full_like(self._checks.columns, np.nan)
        screened = cells.without(self.table.gross_errors(cells))
        return cross_validation.skill_and_coverage([self.table], None, screened, self.table.centre_indices(cells))

    def _cross_validate_fitted_and_new(
        self, rows: MixedRows, embedding: np.ndarray, positions: np.ndarray
    ) -> CrossValidation:
        """Assess a table that has nearly all the training rows, at these `positions` in the training table."""
        cells = rows.cells
        is_fitted = (positions != NEW) | (self.table.centre_indices(cells) >= 0)
        columns = self._checks.columns.copy()
        scores = self._score_training_rows(cells.take(is_fitted))
        if not is_fitted.all():
            residuals = self._baseline_residuals(cells)
            of_new_rows = self._skill_on_new_rows(cells.take(~is_fitted))
            columns = skill.pooled_skill([columns, of_new_rows], [residuals[is_fitted], residuals[~is_fitted]])
            scores = self.score_rows(rows).with_rows(is_fitted, scores)

        order = training_order(positions)
        subjects = self.table.subjects.numbers(rows.frame)[order] if self.table.subjects else None
        dependence = find_dependence(cells.values[order], subjects)
        return CrossValidation(self._explained(rows, embedding), columns, scores, dependence, order)

    def _score_training_rows(self, cells: TableCells) -> RowScores:
        """Training rows fit better than new ones, so they are ranked among those of them that have no gross error."""
        distances, worst = self._measure(self._table_of_training_rows, cells)
        reference = self.reference
        is_sound = ~self.table.gross_errors(cells).any(1)
        if is_sound.any():
            sound = Distances(distances.squared[is_sound], distances.n_entries[is_sound])
            reference = Reference.of(sound, self._n_coded, reference.digest)
        return reference.score_rows(distances, self._n_coded, worst)

    def _explained(self, rows: MixedRows, embedding: np.ndarray | None) -> np.ndarray:
        """Return the share of a sample's variation that the first 1, 2, ... dimensions reproduce, in coded columns.

        The sample is embedded here, unless the `embedding` of all the rows is given.
        """
        index = np.random.default_rng(0).permutation(len(rows.frame))[:MOST_PLACED]
        sample = rows.cells.take(index)
        points = self._embed_cells(sample).value if embedding is None else embedding[index]
        weighted = self.table.encode_screened(sample) * self.table.column_weights
        return self.coded_map.explained(points, Batch.plain(self.coded_map.units.columns.to_engine(weighted)))

    def _residual_variances(self) -> np.ndarray:
        """Return each coded column's variance about the map. A wide table takes what its factors leave."""
        members = self.table.members
        # The last member has its centres on the training rows, and the one before it on the map.
        along_map = members[-2] if len(members) > 1 else members[0]
        return residual_scales(along_map) * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM - 2)
