"""A warm start, which the user gives as `init`: coordinates, or an earlier model. It takes the place of the race."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gplvm.core.parameters import Latents, Mapping, Parameters
from gplvm.data.scaling import Columns
from gplvm.data.source import Source
from gplvm.data.units import PerRow, Units
from gplvm.fitting.initialise.conditional import starts_for
from gplvm.fitting.limits import MAX_INDUCING
from gplvm.fitting.problem import ModelSize, Problem
from gplvm.fitting.settings import Settings
from gplvm.maps.interface import NumericRows
from gplvm.maps.numeric import NumericMap

# As in a model that has grown by itself.
_INDUCING_PER_DIMENSION = 5
_MIN_INDUCING = 50
_MAX_REWEIGHTING = 2  # of one column against another, under which an earlier mapping is still a good start


class ProblemStart(NamedTuple):
    """A start for the rows of a problem, in the engine's units."""

    coordinates: np.ndarray
    variances: np.ndarray | None = None
    mapping: Mapping | None = None


class WarmStart(NamedTuple):
    """A start for every row of the user's table."""

    coordinates: np.ndarray
    variances: np.ndarray | None = None
    earlier: NumericMap | None = None  # if its mapping can be used again

    @classmethod
    def of_coordinates(cls, coordinates: ArrayLike, n_rows: int) -> "WarmStart":
        """A start at the user's coordinates, checked."""
        try:
            points = np.asarray(coordinates, float)
        except (TypeError, ValueError):
            raise ValueError(f"init must be a fitted model or an array of numbers, not {coordinates!r:.60}.") from None
        if points.ndim not in (1, 2) or len(points) != n_rows or not points.size:
            raise ValueError(
                f"init has shape {points.shape}. Give coordinates for each of the {n_rows} rows, or an earlier model, "
                "which also places rows that it has not seen."
            )
        points = points.reshape(n_rows, -1)
        if not np.isfinite(points).all():
            row = np.isfinite(points).all(1).argmin()
            raise ValueError(f"Row {row} of init is {points[row]}. Give finite coordinates, or an earlier model.")
        if not np.ptp(points, axis=0).all():
            column = np.ptp(points, axis=0).argmin()
            raise ValueError(f"Column {column} of init is the same in every row. Leave it out.")
        return cls(points)

    @classmethod
    def of_map(cls, earlier: NumericMap, source: Source, per_row: PerRow) -> "WarmStart":
        """The rows as the earlier map places them. It gets only the kinds of input that it was fitted with."""
        covariates = per_row.covariates if len(earlier.units.covariates.names) else None
        size_factors = per_row.size_factors if earlier.units.counts else None
        inputs = per_row.inputs if earlier.description.inputs else None
        rows = NumericRows(source, per_row._replace(covariates=covariates, size_factors=size_factors, inputs=inputs))
        placed = [earlier.embed_roughly(batch) for batch in earlier.placing_batches(rows)]
        mean = np.vstack([batch_mean for batch_mean, _ in placed])
        var = np.vstack([batch_var for _, batch_var in placed])
        # A linear model has no process, and one of counts has a process on another scale.
        reusable = np.any(earlier.posterior.f.signal) and not earlier.units.counts
        return cls(mean + earlier.origin, var, earlier if reusable else None)

    def complete_settings(self, settings: Settings) -> Settings:
        """The settings, with the sizes that were left to the fit taken from this start."""
        n_dims = self.coordinates.shape[1]
        if settings.n_components not in (None, n_dims):
            raise ValueError(
                f"init has {n_dims} dimensions, and n_components is {settings.n_components}. "
                f"Set n_components={n_dims}, or give another init."
            )
        if settings.n_starts not in (None, 1):
            raise ValueError(f"init is the only start, so n_starts cannot be {settings.n_starts}. Leave one out.")
        settings = replace(settings, n_components=n_dims)
        if not settings.bayesian or settings.n_inducing != "auto":
            return settings
        n_inducing = len(self.earlier.posterior.f.centres) if self.earlier else _INDUCING_PER_DIMENSION * n_dims
        return replace(settings, n_inducing=max(min(n_inducing, MAX_INDUCING), _MIN_INDUCING, n_dims + 1))

    def with_inputs(self, inputs: np.ndarray) -> "WarmStart":
        """With the coordinates of any observed inputs in front, of which an earlier mapping knows nothing."""
        return WarmStart(np.hstack([inputs, self.coordinates])) if inputs.size else self

    def for_rows(self, rows: np.ndarray, origin: np.ndarray, units: Units) -> ProblemStart:
        """The start of these rows, in a fit with this latent origin and these units."""
        variances = None if self.variances is None else self.variances[rows]
        mapping = _mapping_in_new_units(self.earlier, origin, units.columns) if self.earlier else None
        return ProblemStart(self.coordinates[rows] - origin, variances, mapping)


def _mapping_in_new_units(earlier: NumericMap, origin: np.ndarray, columns: Columns) -> Mapping | None:
    """The earlier mapping in the new engine units. None if the two fits weigh the columns differently."""
    old = earlier.units.columns
    ratios = old.scale * old.unit / (columns.scale * columns.unit)
    ratios = ratios[old.varying & columns.varying]
    if not len(ratios) or ratios.max() > _MAX_REWEIGHTING * ratios.min():
        return None
    f = earlier.posterior.f
    variance_ratio = np.mean(ratios**2)
    inducing = f.centres + earlier.origin - origin
    return Mapping(inducing, f.lengthscales, np.mean(f.signal) * variance_ratio, np.mean(f.noise) * variance_ratio)


def start_from(warm_start: ProblemStart, problem: Problem, rng: np.random.Generator) -> Parameters:
    """Parameters at the given coordinates, with as much of an earlier mapping as suits the problem."""
    start = starts_for(problem).at(warm_start.coordinates, int(rng.integers(2**31)))
    if warm_start.variances is not None and start.latents.var is not None:
        start = start._replace(latents=Latents(warm_start.coordinates, warm_start.variances))
    if warm_start.mapping is None:
        return start
    mapping = start.mapping._replace(
        lengthscales=warm_start.mapping.lengthscales,
        signal=warm_start.mapping.signal,
        noise=warm_start.mapping.noise * start.mapping.noise / start.mapping.noise.mean(),
    )
    if problem.size == ModelSize.of(warm_start.mapping):
        mapping = mapping._replace(inducing=warm_start.mapping.inducing)
    return start._replace(mapping=mapping)
