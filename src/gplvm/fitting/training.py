"""From the user's table and settings to a checked problem, before any optimising."""

from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.conditional import INPUT_FAMILY
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Observations
from gplvm.core.priors.independent import Independent
from gplvm.core.priors.temporal import Temporal
from gplvm.data import checks
from gplvm.data.counts import size_factors
from gplvm.data.covariates import classes_of
from gplvm.data.scaling import warn_if_dominated, warn_if_noise
from gplvm.data.source import Source
from gplvm.data.survey import TrainingData, sample_rows
from gplvm.data.timing import time_order
from gplvm.data.units import PerRow
from gplvm.fitting.conditions import Conditions
from gplvm.fitting.initialise.warm_start import ProblemStart, WarmStart
from gplvm.fitting.limits import SizeLimits, default_limits
from gplvm.fitting.plan import FitPlan
from gplvm.fitting.problem import ModelSize, Problem
from gplvm.fitting.settings import Settings
from gplvm.maps.encoder import refuse_prior

_PREVIEW_ROWS = 200  # spread over the table, which show how the columns differ in their missing values


class Training(NamedTuple):
    """All that a fit needs."""

    settings: Settings
    method: str  # with "auto" decided
    seed: int
    data: TrainingData
    prior: Independent  # of all the rows, each on its own
    clock: np.ndarray | None  # their sequences and times, for a prior over time
    origin: np.ndarray  # (Q,), the user's latent point at the engine's zero
    n_pinned: int  # how many of the first dimensions have a role that fixes their place
    rows: np.ndarray  # of the sample, those that have any entries, in the order in which the problem has them
    problem: Problem
    limits: SizeLimits
    warm_start: ProblemStart | None  # the user's start, for those rows
    conditions: Conditions | None  # the rows' inputs and groups, if the user gave either

    @classmethod
    def of(
        cls,
        source: Source,
        per_row: PerRow,
        settings: Settings,
        seed: int,
        clock: np.ndarray | None,
        init: WarmStart | None,
    ) -> "Training":
        """Choose the method, sample the rows, learn the units, and pose the sample's problem."""
        kernel_names = settings.kernel_names
        n_rows = len(source)
        prior_mean, prior_var = checks.row_prior(per_row.prior_mean, per_row.prior_std, n_rows)
        n_anchored = prior_mean.shape[1]
        if settings.encoder:
            refuse_prior(prior_mean)
        if init:
            settings = init.complete_settings(settings)
        factors = size_factors(per_row.size_factors, n_rows, counts=source.counts)
        min_dims = max(len(kernel_names), n_anchored)
        conditions = Conditions.of(source, per_row, settings)
        n_inputs = conditions.n_coordinates if conditions else 0

        def n_latent_dims(n_columns: int) -> int:
            shape = conditions.shape_by_group(n_columns) if conditions else (n_rows, n_columns)
            return settings.n_dimensions(shape, min_dims)

        plan = _plan(source, settings, n_inputs + n_latent_dims(source.shape[1]), per_row.covariates)
        if conditions:
            sample = conditions.sample_rows(plan.n_sampled(), per_row.covariates, seed)
        else:
            sample = sample_rows(n_rows, plan.n_sampled(), per_row.covariates, seed)
        data = TrainingData.of(
            source, per_row.covariates, prior_mean, factors, sample, standardize=bool(settings.standardize)
        )
        if not settings.brief:  # the model of a mixed table has scaled its columns itself
            warn_if_dominated(data.units.columns, data.survey.std, source.column_name)
        if not conditions:  # with them, even one column may have structure
            warn_if_noise(data.values, in_order=clock is not None)

        families = (INPUT_FAMILY,) * n_inputs + checks.families(kernel_names, n_latent_dims(data.values.shape[1]))
        kernel = Kernel(families, as_mixture=settings.bayesian)
        if conditions:
            prior = conditions.prior(kernel)
        else:
            prior = Independent.standard(kernel, n_rows).anchored_at(prior_mean, prior_var)
        # Far from zero, as calendar years are, squared distances would be lost to rounding.
        origin = np.where(kernel.stationary & ~kernel.circular & ~prior.observed, np.median(prior.mean, axis=0), 0)
        prior = replace(prior, mean=prior.mean - origin)
        problem, rows = _pose_problem(data, settings, kernel, prior, clock)

        if init:
            n_pinned = len(families)
            limits = SizeLimits.fixed(problem.size)
            warm_start = init.with_inputs(np.asarray(prior.mean[:, :n_inputs])).for_rows(rows, origin, data.units)
        else:
            n_pinned = n_inputs + max(len(kernel_names) - 1, n_anchored)
            limits = default_limits(problem, settings, plan, n_inputs + min_dims)
            warm_start = None
        return cls(
            settings,
            plan.method,
            seed,
            data,
            prior,
            clock,
            origin,
            n_pinned,
            rows,
            problem,
            limits,
            warm_start,
            conditions,
        )

    def resize(self, size: ModelSize) -> "Training":
        """The training of a model of the size that the fit has chosen."""
        origin = np.pad(self.origin, (0, size.n_dims))[: size.n_dims]
        return self._replace(prior=self.prior.resized(size.n_dims), origin=origin, problem=self.problem.resize(size))

    def identity(self, arguments: dict[str, Any]) -> dict[str, str]:
        """What a checkpoint must agree with. A seed that is not a number is taken from the checkpoint."""
        plain = {name: np.array(value).tolist() for name, value in arguments.items() if name != "progress"}
        texts = {name: repr(value) for name, value in plain.items() if not isinstance(value, np.random.RandomState)}
        groups = self.conditions.groups if self.conditions else None
        if self.conditions:
            texts["the inputs or groups"] = _digest(self.prior.mean, groups)
        # Adding zero turns -0.0 into 0.0, whose bytes differ.
        return texts | {
            "the data": self.data.source.digest(),
            "the prior or times": _digest(self.prior.mean, self.prior.var, self.clock, groups),
            "the covariates": _digest(self.data.design.round(6) + 0),
            "the size factors": _digest(self.data.size_factors),
            "init": _digest(self.warm_start.coordinates.round(4) + 0 if self.warm_start else None),
        }


def _plan(source: Source, settings: Settings, n_dims: int, covariates: Any) -> FitPlan:
    """The plan of the fit, from a few of the table's rows. Raises an error if it would not fit in memory."""
    n_rows, n_columns = source.shape
    preview = source.read(np.unique(np.linspace(0, n_rows - 1, _PREVIEW_ROWS).astype(int)))
    plan = FitPlan(
        n_rows=n_rows,
        n_columns=n_columns,
        n_dims=n_dims,
        n_inducing=settings.structure(n_rows, n_dims, preview).n_inducing or 0,
        n_groups=Observations.of(preview).patterns.shape[1],
        has_encoder=bool(settings.encoder),
        method=settings.method if settings.conjugate else "minibatch",
        n_effects=sum(max(int(classes.max()), 1) for classes in classes_of(covariates, n_rows)),
        missing_share=np.isnan(preview).mean(),
    ).resolve_method()
    plan.require_room(can_sample="subsample" in settings.methods)
    return plan


def _pose_problem(
    data: TrainingData, settings: Settings, kernel: Kernel, prior: Independent, clock: np.ndarray | None
) -> tuple[Problem, np.ndarray]:
    """The problem of the sample's rows that have any values, and their numbers in the table. A series is sorted."""
    positions = np.arange(len(data.sample)) if clock is None else time_order(clock)
    positions = positions[~np.isnan(data.values[positions]).all(1)]
    rows = data.sample[positions]
    values = data.values[positions]
    design = data.design[rows]
    if settings.encoder:  # whose inputs must not move, so the covariates keep their least-squares effects
        design = design[:, :0]
    joint_prior = prior if clock is None else Temporal(prior.mean, prior.var, prior.anchored, clock)
    structure = settings.structure(len(rows), len(kernel.families), values)
    return Problem(kernel, structure, values, joint_prior.rows(rows), design), rows


def _digest(*arrays: Array | None) -> str:
    """A hash of the arrays in single precision, so that rounding errors do not change it."""
    return sha256(b"".join(np.float32(array).tobytes() for array in arrays if array is not None)).hexdigest()
