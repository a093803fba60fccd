"""The fitted map of a `TableGPLVM` with a `group_column`: a point for each subject, and samples of whole subjects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gplvm.data.checks import warn
from gplvm.data.groups import sample_groups
from gplvm.data.input_space import SECONDS_PER_DAY
from gplvm.data.units import PerRow
from gplvm.maps.description import Description
from gplvm.maps.display import Courses, Decoder, MeasuredValues
from gplvm.maps.interface import Estimate, NumericRows
from gplvm.residuals.columns.identifiers import Subjects
from gplvm.residuals.columns.times import DATES
from gplvm.residuals.maps.mixed import MixedRows
from gplvm.residuals.maps.table import MOST_PLACED, TableMap
from gplvm.residuals.stacking import Fills
from gplvm.residuals.subjects.courses import predict_courses
from gplvm.residuals.subjects.embedding import SubjectRows, elapsed_shares
from gplvm.residuals.subjects.fit import SubjectModel
from gplvm.residuals.subjects.table import SubjectTable
from gplvm.residuals.subjects.visits import read_visits
from gplvm.residuals.synthetic.given import read_given
from gplvm.residuals.synthetic.new_subjects import generate_subjects
from gplvm.residuals.synthetic.schedules import Schedules


@dataclass(frozen=True, eq=False, kw_only=True)
class SubjectMap(TableMap):
    """A map in which the rows of a subject share their latent point, and time is an input of the mapping."""

    subject_model: SubjectModel
    schedules: Schedules

    @property
    def subjects(self) -> Subjects:
        assert self.table.subjects is not None
        return self.table.subjects

    @property
    def description(self) -> Description:
        note = f"The rows of each {self.subjects.name} share one point."
        if self.time is not None:
            note += " The map is of whole courses."
        return super().description._replace(title="GPLVM of subjects", notes=[note], group_column=self.subjects.name)

    def read(self, estimator: BaseEstimator, table: Any, per_row: PerRow) -> MixedRows:
        rows = super().read(estimator, table, per_row)
        if rows.frame.iloc[:, self.subjects.place].isna().all():
            warn(f"No row has a value of the group column {self.subjects.name!r}, so each is taken as a new subject.")
        return rows

    def predictor(self, rows: MixedRows) -> SubjectTable:
        return SubjectTable(self.table, self.subject_model, read_visits(rows.frame, self.subjects, self.time))

    def embed(self, rows: MixedRows) -> Estimate:
        """Place each subject from all its rows."""
        mean, var = SubjectRows.of(self.predictor(rows), rows.cells).embed(self.coded_map)
        return Estimate(mean, np.sqrt(var))

    def decoder(self) -> Decoder:
        """The map's input is the share of the axis's span that has elapsed, which the page shows as a time."""
        decoder = super().decoder()
        axis = self.subject_model.process.axis
        if decoder.inputs is None or axis is None or self.time is None:
            return decoder
        (elapsed,) = decoder.inputs.controls
        is_dated = self.time.kind == DATES
        if not axis.staggered:
            control = elapsed._replace(name=str(self.time.name), dated=is_dated, origin=axis.first, unit=axis.span)
        elif is_dated:
            control = elapsed._replace(name="days since the first visit", unit=axis.span / SECONDS_PER_DAY)
        else:
            control = elapsed._replace(name=f"{self.time.name} since the first visit", unit=axis.span)
        control = control._replace(is_log_axis=False)
        return decoder._replace(inputs=decoder.inputs._replace(controls=[control]))

    def measured_values(self, rows: MixedRows, index: np.ndarray) -> MeasuredValues:
        measured = super().measured_values(rows, index)
        axis = self.subject_model.process.axis
        if axis is None:
            return measured
        return measured._replace(inputs=elapsed_shares(axis, self.predictor(rows).visits)[index, None])

    def courses(self, rows: MixedRows, index: np.ndarray) -> Courses:
        predictor = self.predictor(rows)
        subjects = np.unique(predictor.visits.subjects[index])
        fields = sorted(j for j, _, _ in self.coding.quantities() if j not in self.subjects.traits)
        times, quantiles = predict_courses(predictor, rows.cells, subjects, fields)
        return Courses(
            subject_of_row=predictor.visits.subjects,
            row_times=predictor.visits.times,
            time_name=None if self.time is None else str(self.time.name),
            dated=self.time is not None and self.time.kind == DATES,
            columns=np.array(fields, int),
            subjects=subjects,
            times=times,
            low=quantiles[..., 0],
            median=quantiles[..., 1],
            high=quantiles[..., 2],
        )

    def sample(self, n: int, given: dict[Any, Any], n_training_rows: int, rng: np.random.Generator) -> Any:
        """Return the rows of n new subjects, with their ids and times where the training table had those."""
        if self.subjects.name in given:
            raise ValueError(
                f"given names {self.subjects.name!r}, but samples are new subjects. To draw further visits of a real "
                "one, add empty rows for them, and use completions."
            )
        given = dict(given)
        given_time = None
        if self.time is not None and self.time.name in given:
            given_time = self._read_given_time(given.pop(self.time.name))
        cells = read_given(self.table, given)
        visits, values = generate_subjects(
            self.table, self.subject_model.process, self.schedules, n, cells, given_time, n_training_rows, rng
        )

        columns = {field.place: field.to_series(values[:, j]).rename(field.name) for j, field in enumerate(self.fields)}
        columns[self.subjects.place] = self.schedules.ids(visits.subjects).rename(self.subjects.name)
        if self.time is not None:
            columns[self.time.place] = self.time.to_series(visits.times).rename(self.time.name)
        frame = pd.concat([columns[place] for place in sorted(columns)], axis=1)
        return frame.to_numpy() if self.from_array else frame

    def _fills(self, rows: MixedRows) -> Fills:
        predictor = self.predictor(rows)
        n_values = np.bincount(predictor.visits.subjects, (~np.isnan(rows.cells.values)).sum(1))
        if not n_values.all():
            warn(
                f"{(n_values == 0).sum():,} of these {len(n_values):,} subjects have no values, and get those of an "
                "average subject. The model remembers no subject, so give each one's known rows in the same table."
            )
        return predictor.fills(rows.cells)

    def _explained(self, rows: MixedRows, embedding: np.ndarray | None) -> np.ndarray:
        """The variation is that which the time leaves, in a sample of whole subjects."""
        predictor = self.predictor(rows)
        index = sample_groups(predictor.visits.subjects, MOST_PLACED, np.random.default_rng(0))
        visits = predictor.visits.take(index)
        sample = SubjectRows.of(predictor._replace(visits=visits.renumbered()), rows.cells.take(index))
        points = sample.embed(self.coded_map)[0] if embedding is None else embedding[index]
        (batch,) = self.coded_map.placing_batches(NumericRows.of_array(sample.values)._replace(per_row=sample.per_row))
        return self.coded_map.explained(points[sample.rows], batch)

    def _read_given_time(self, value: Any) -> float:
        assert self.time is not None
        time = self.time._replace(place=0).read(pd.DataFrame([value], ["given"]))[0]
        known = self.schedules.times
        if not known.min() <= time <= known.max():
            first, last = self.time.to_series(np.array([known.min(), known.max()]))
            warn(
                f"The given cells lie outside the data, so these samples are an extrapolation: {self.time.name!r} is "
                f"{value}, and the data runs from {first} to {last}."
            )
        return float(time)
