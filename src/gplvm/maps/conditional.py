"""The fitted map of y = f(x, h): observed inputs x beside the latent point h, which the rows of a group may share.

Its `posterior` is the mapping over h at the typical inputs. So whatever has only latent points, as a plot does, sees an
ordinary map. Rows are placed and predicted at their own inputs, by `placing/groups.py`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.parameters import Latents, Mapping, Observations
from gplvm.core.posterior import Predictor, condition
from gplvm.core.priors.conditional import NO_VARIANCE
from gplvm.data.checks import warn
from gplvm.data.groups import group_sums, number_groups
from gplvm.data.input_space import SECONDS_PER_DAY, InputSpace
from gplvm.data.units import Batch
from gplvm.maps import dimensions
from gplvm.maps.courses import group_courses
from gplvm.maps.description import Description
from gplvm.maps.display import Courses, Decoder, DecoderInputs, DecoderMapping, InputControl, MeasuredValues, Variation
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.maps.interface import Estimate, NumericRows
from gplvm.maps.mahalanobis import Extent
from gplvm.maps.metric import mean_metric
from gplvm.maps.numeric import RowMapping
from gplvm.maps.placing.density import fit_density
from gplvm.maps.placing.group_sums import GroupedRows
from gplvm.maps.placing.groups import MOST_CELLS, GroupPlacer
from gplvm.maps.placing.placement import Placement, predict
from gplvm.runtime.compiling import Effort, compiled
from gplvm.runtime.padding import bucket, padded

_AVERAGED_POINTS = 500  # drawn from the map, wherever something is averaged over it
_ROW_STEP = 64  # to a multiple of which rows are padded, so that tables of about one size share a program

_condition = compiled(condition)


@dataclass(frozen=True, eq=False)
class ConditionalMap(ProcessMap):
    """A Bayesian map with observed inputs, or groups, or both."""

    conditional: ConditionalPosterior
    space: InputSpace
    input_relevance: np.ndarray  # (K,), as `fitting/conditional.py` measures it
    intercept_var: np.ndarray  # (D,), of a new group's random intercept in each column
    grouped: bool
    group_column: str | None

    @classmethod
    def of(cls, conditional: ConditionalPosterior, space: InputSpace, **fields: Any) -> Self:
        """Take all the other fields but `posterior`, which follows from these, and those that every such map shares."""
        (typical,) = space.coordinates(space.typical[None])
        posterior = conditional.at(typical)
        return cls(posterior=posterior, conditional=conditional, space=space, bayesian=True, exact=False, **fields)

    @property
    def description(self) -> Description:
        notes = []
        if self.grouped:
            notes.append(f"The rows of each {self.group_column or 'group'} share one point.")
        if self.space.names:
            names = ", ".join(self.space.labels)
            notes.append(
                f"The map, and each share of the variation, is of what the inputs ({names}) leave unexplained."
            )
        return super().description._replace(
            inputs=self.space.names,
            class_inputs=list(self.space.coding.categories),
            input_relevance=self.input_relevance.tolist(),
            grouped=self.grouped,
            group_column=self.group_column,
            notes=notes,
        )

    def rescaled(self, scales: np.ndarray) -> Self:
        latent = self.conditional.latent
        f = latent.f._replace(lengthscales=latent.f.lengthscales * scales, centres=latent.f.centres * scales)
        return replace(super().rescaled(scales), conditional=self.conditional._replace(latent=latent._replace(f=f)))

    # In the user's units

    def decode_at(self, points: np.ndarray, inputs: Any) -> Estimate:
        mean, var = self._predict_at(points, self.space.coordinates(self.space.read(inputs, len(points))))
        return Estimate(self.units.columns.mean_to_user(mean), self.units.columns.std_to_user(var))

    def predict_batch(self, rows: Batch) -> Estimate:
        """Return what is expected in every cell, measured or not, given all that is measured in the row's group."""
        mean, var = self._filled(rows)
        return Estimate(self.units.columns.mean_to_user(mean) + rows.shift, self.units.columns.std_to_user(var))

    def sample_at(self, n: int, rng: np.random.RandomState, inputs: Any, groups: Any) -> np.ndarray:
        numbers = number_groups(groups, n)
        mean, std = self.decode_at(self.draw(numbers.max() + 1, rng)[numbers], inputs)
        return mean + std * rng.standard_normal(mean.shape)

    def decoder(self) -> Decoder:
        space = self.space
        controls = [
            InputControl(
                name=label,
                classes=[str(name) for name in space.coding.classes[k]],
                low=space.low[k],
                high=space.high[k],
                typical=space.typical[k],
                log_scale=space.log_scales[k],
                is_log_axis=bool(space.has_log_axis[k]),
                mean=space.coding.mean[k],
                std=space.coding.std[k],
                relevance=self.input_relevance[k],
                dated=bool(space.dated[k]),
                unit=SECONDS_PER_DAY if space.dated[k] else 1,
            )
            for k, label in enumerate(space.labels)
        ]
        inputs = DecoderInputs(controls, self.conditional.input_lengthscales, self.conditional.input_centres)
        mapping = DecoderMapping(self.conditional.latent, self.units.columns, self.origin)
        return Decoder([mapping], inputs=inputs if controls else None)

    def measured_values(self, rows: NumericRows, index: np.ndarray) -> MeasuredValues:
        measured = super().measured_values(rows, index)
        if rows.per_row.inputs is None:
            return measured
        return measured._replace(inputs=self.space.read(rows.per_row.inputs, len(rows.source))[index])

    def courses(self, rows: NumericRows, index: np.ndarray) -> Courses | None:
        if not self.grouped:
            return None
        (batch,) = self.placing_batches(rows)
        return group_courses(self, batch, self.space.read(rows.per_row.inputs, len(rows.source)), index)

    def variation(self, points: np.ndarray) -> Variation:
        """The range of each column covers the whole range of the inputs."""
        variation = super().variation(points)
        for inputs in self.space.coordinates(np.vstack([self.space.examples, self.space.low, self.space.high])):
            mean, _ = self._predict_at(points, np.tile(inputs, (len(points), 1)))
            mean = self.units.columns.mean_to_user(mean)
            variation = variation._replace(
                low=np.minimum(variation.low, mean.min(0)), high=np.maximum(variation.high, mean.max(0))
            )
        return variation

    @cached_property
    def metric(self) -> np.ndarray:
        """It is averaged over the inputs too, since two groups may differ only at some of them."""
        return mean_metric(self._at_examples, self._draws) * self.units.columns.unit**2

    def explained(self, embedding: np.ndarray, rows: Batch) -> np.ndarray:
        """The variation is measured from what each row's inputs alone would predict."""
        f = self.conditional.latent.f
        factors = self.conditional.input_factors(_grouped(rows).inputs)

        def reconstruct(points: np.ndarray, dims: Sequence[int]) -> np.ndarray:
            return np.asarray(
                factors * f.features(dimensions.keep_dimensions(points, dims, self.prior_mean)) @ f.weights
            )

        from_inputs = factors * f.features(self._draws).mean(0) @ f.weights
        return dimensions.explained_variation(reconstruct, embedding, rows.values, np.asarray(from_inputs))

    # In the engine's units

    def batches(self, rows: NumericRows) -> Iterator[Batch]:
        n_rows = len(rows.source)
        inputs = self.space.coordinates(self.space.read(rows.per_row.inputs, n_rows))
        groups = number_groups(rows.per_row.groups if self.grouped else None, n_rows)
        if rows.per_row.prior_mean is not None:
            raise ValueError("A model with inputs or groups takes no prior_mean. Leave it out.")
        batches = zip(rows.source.blocks(), super().batches(rows), strict=True)
        return (batch._replace(inputs=inputs[block], groups=groups[block]) for block, batch in batches)

    def placing_batches(self, rows: NumericRows) -> Iterator[Batch]:
        """The whole table is one batch, since a group's rows may lie anywhere in it."""
        rows.source.require_room()
        yield Batch.join(self.batches(rows))

    @property
    def calibrates_fills(self) -> bool:
        """A regression on a row's own columns would overlook its inputs and its group."""
        return False

    def place(self, rows: Batch) -> Placement:
        return self._group_placer.place(_grouped(rows), self.intercept_var)

    def embed_batch(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Start each group from its best mode, and maximise its term of the bound.

        One diagonal normal is too sure of a group whose few rows leave it several places to be.
        """
        placed = self.place(rows)
        mean, var = self._group_placer.normals(_grouped(rows), self.extent, placed.latent)
        return mean, np.where(_is_in_empty_group(rows)[:, None], var, np.maximum(var, placed.latent_var))

    def embed_roughly(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        return self._group_placer.normals(_grouped(rows), self.extent)

    def with_density_of(self, mean: np.ndarray, var: np.ndarray) -> Self:
        """The rows of a group have one latent point, which counts once."""
        f = self.posterior.f
        _, distinct = np.unique(mean, axis=0, return_index=True)
        density = fit_density(f.kernel, np.asarray(f.lengthscales), mean[distinct], var[distinct], 0, MOST_CELLS)
        return replace(self, density=density)

    @property
    def conditions_on_folds(self) -> bool:
        """It has no regression to fall back on, so its skill rests on the mapping far from the rows that are kept."""
        return True

    def conditioned_on(self, rows: Batch, latents: Latents, weights: np.ndarray) -> Self:
        """The optimal q(U) of Titsias (2009), with the kernel, the noise and the inducing points as they are."""
        inputs = _grouped(rows).inputs
        size = bucket(len(inputs), _ROW_STEP)
        arguments = Latents(padded(np.hstack([inputs, latents.mean]), size))
        if latents.var is not None:
            var = np.hstack([np.full(inputs.shape, NO_VARIANCE), latents.var])
            arguments = arguments._replace(var=padded(var, size, filler=1))
        data = Observations.of(rows.values)
        data = data._replace(
            values=padded(weights[:, None] * data.values, size),
            patterns=padded(weights[:, None] * data.patterns, size),
        )
        f = self.conditional.joint.f
        mapping = Mapping(f.centres, f.lengthscales, f.signal, f.noise)
        joint = _condition(f.kernel, arguments, mapping, data, effort=Effort.for_one_call(size * len(f.centres) ** 2))
        conditional = ConditionalPosterior.split(joint, inputs.shape[1])
        (typical,) = self.space.coordinates(self.space.typical[None])
        return replace(self, conditional=conditional, posterior=conditional.at(typical))

    def row_mapping(self, rows: Batch, points: np.ndarray) -> RowMapping:
        """An input cannot move to explain a residual, and nor can a point that the group's other rows hold in place."""
        inputs = _grouped(rows).inputs
        padding = (inputs.shape[1], 0)
        latent_var = np.zeros_like(self.prior_var) if self.grouped else self.prior_var
        extent = Extent(np.pad(self.prior_mean, padding), np.pad(latent_var, padding))
        return RowMapping(self.conditional.joint.f, extent, np.hstack([inputs, points]))

    def _predict_at(self, points: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, var = predict(self.conditional.joint, np.hstack([inputs, points]))
        return mean, var + self.posterior.f.noise

    def _filled_batches(self, rows: NumericRows) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
        """A complete row is placed too, if another in its group has a missing value."""
        (batch,) = self.placing_batches(rows)
        if self.grouped and rows.per_row.groups is not None and _is_in_empty_group(batch).any():
            warn(
                "Some groups have no values at all, and get those of an average group. Every group counts as new, so "
                "to predict one from the fit, give its measured rows in the same call."
            )
        needed = batch.take(_group_means(np.isnan(batch.given), batch).max(1) > 0)
        if len(needed.given):
            yield needed, *self._filled(needed)

    def _filled(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        placed = self.place(rows)
        least_var = self._widening(rows, placed.latent) * self._column_variances
        return placed.filled, np.maximum(placed.filled_var, least_var)

    def _widening(self, rows: Batch, points: np.ndarray) -> np.ndarray:
        """A group's is the average over those of its rows that have any values."""
        has_values = ~np.isnan(rows.values).all(1, keepdims=True)
        return _group_means(super()._widening(rows, points), rows) / np.maximum(_group_means(has_values, rows), 1e-12)

    def _reconstruct(self, points: np.ndarray, dims: Sequence[int]) -> np.ndarray:
        return np.asarray(self._at_examples.mean(dimensions.keep_dimensions(points, dims, self.prior_mean)))

    @cached_property
    def _at_examples(self) -> Predictor:
        """The mean at several inputs side by side, scaled so that a squared distance is the average of theirs."""
        examples = self.space.coordinates(self.space.examples)
        weights = np.hstack([self.conditional.at(inputs).f.weights for inputs in examples])
        return self.posterior.f._replace(weights=weights / np.sqrt(len(examples)))

    @cached_property
    def _draws(self) -> np.ndarray:
        return self.draw(_AVERAGED_POINTS, np.random.RandomState(0))

    @cached_property
    def _group_placer(self) -> GroupPlacer:
        return GroupPlacer(self.conditional, self.density)


def _grouped(rows: Batch) -> GroupedRows:
    assert rows.inputs is not None and rows.groups is not None
    return GroupedRows(rows.values, rows.inputs, rows.groups)


def _is_in_empty_group(rows: Batch) -> np.ndarray:
    return _group_means(np.isnan(rows.values), rows).min(1) == 1


def _group_means(values: np.ndarray, rows: Batch) -> np.ndarray:
    """For each row, the mean of these (N, C) values over its group."""
    groups = _grouped(rows).groups
    return group_sums(values, groups)[groups] / np.bincount(groups)[groups, None]
