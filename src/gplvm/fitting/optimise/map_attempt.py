"""A GPLVM's objective as the optimiser sees it: a function of one unconstrained vector, with a preconditioner."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gplvm.core.arrays import Array, namespace
from gplvm.core.bounds import objective
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import (
    NOISE_FLOOR,
    Latents,
    Mapping,
    Observations,
    Parameters,
    constrain,
    stack_views,
    unconstrain,
    unstack_views,
)
from gplvm.core.priors.base import Prior
from gplvm.core.priors.neighbours import tsne_divergence
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.attempt import Attempt, Layout, flattened
from gplvm.fitting.problem import BackConstraint, Problem
from gplvm.runtime.compiling import Effort, compiled

_SLOWEST_DECAY = 1e-6  # per step; a perfect oscillator would leave the smoother nothing but rounding errors
_PASSES = 10  # over the kernel matrix of point latents, in one evaluation
_MAX_REACH = 30  # latent standard deviations; a switched-off dimension's lengthscale would give boundless steps


class MapAttempt(Attempt):
    """The optimisation of one problem from one start."""

    def __init__(self, arranged: Arrangement, start: Parameters, report: Callable[[float], None]) -> None:
        self.arranged = arranged
        problem = arranged.problem
        observed = ~np.isnan(problem.values)
        self._group_sizes = problem.group_sizes
        self._min_noise = np.full(1, NOISE_FLOOR)
        if problem.structure.noise_per_column:
            variances = np.maximum(np.nansum(problem.values**2, 0) / np.maximum(observed.sum(0), 1), 1e-6)
            self._min_noise = NOISE_FLOOR * arranged.pad_columns(variances, 1)
        self._view_shapes = []  # the rows that have each view, and its columns
        if problem.view_widths:
            self._view_shapes = [((~np.isnan(view[:, 0])).sum(), view.shape[1]) for view in problem.views]

        raw = unconstrain(arranged.pad(_shared(problem, start)), _floors(problem.kernel, self._min_noise))
        n_entries = observed.sum()
        constraint = arranged.constraint
        if constraint:  # the optimiser then holds the means' coefficients in its basis
            raw = raw._replace(latents=raw.latents._replace(mean=constraint.basis.T @ raw.latents.mean))
            n_entries += constraint.strength
        constants = problem.kernel, arranged.data, arranged.prior, self._min_noise, problem.values.shape[1], constraint
        super().__init__(raw, _value_and_gradient, _effort(arranged), constants, n_entries, report)

    @property
    def parameters(self) -> Parameters:
        """Where the attempt stands, in the problem's own shapes."""
        return self._parameters_at(self._raw)

    def _parameters_at(self, raw: Parameters) -> Parameters:
        problem = self.arranged.problem
        floors = _floors(problem.kernel, self._min_noise)
        p = _constrain(raw, floors, problem.values.shape[1], self.arranged.constraint)
        return _shared(problem, self.arranged.unpad(p))

    def _noise_of(self, raw: Parameters) -> list:
        return [raw.mapping.noise, raw.mapping.scales]

    def _step_sizes(self, raw: Parameters) -> Parameters:
        """A latent mean moves in units of its posterior standard deviation, and the rest by the data that they have."""
        p = self._parameters_at(raw)
        arranged = self.arranged
        n_rows, n_columns = arranged.problem.values.shape
        posterior_std = self._posterior_std(p)
        # A group moves by the average of its rows' steps. An observed input never moves.
        row_factors = np.sqrt(self._group_sizes)[:, None] * ~arranged.problem.prior.observed
        rows_per_variance = arranged.run_lengths.mean() if arranged.tied else 1
        column_scales = 1 if p.mapping.scales is None else p.mapping.scales
        sizes = Parameters(
            latents=Latents(row_factors * posterior_std, row_factors * 0.65 / np.sqrt(rows_per_variance)),
            mapping=self._mapping_step_sizes(p),
            dynamics=2 * n_rows**-0.5,
            tsne_scale=(n_rows * n_columns) ** -0.5,
            fills=np.sqrt(p.mapping.noise) / column_scales,
        )
        sizes = arranged.pad_step_sizes(_broadcast_like(p, sizes))
        if arranged.constraint:  # whose coefficients each move many rows
            sizes = sizes._replace(latents=sizes.latents._replace(mean=np.median(posterior_std, 0)))
        return sizes

    def _posterior_std(self, p: Parameters) -> np.ndarray:
        """Of each latent coordinate. For point latents it is Laplace's, under a mapping of typical slope."""
        if p.latents.var is not None:
            return np.sqrt(p.latents.var)
        problem = self.arranged.problem
        slope = np.sqrt(np.mean(p.mapping.signal / p.mapping.noise) * problem.values.shape[1]) / p.mapping.lengthscales
        return (slope**2 + 1 / problem.prior.var) ** -0.5

    def _mapping_step_sizes(self, p: Parameters) -> Mapping:
        problem = self.arranged.problem
        latent_std = np.sqrt(p.latents.mean.var(0) + problem.prior.var.mean(0))
        n_centres = problem.size.n_inducing or len(problem.values)
        if not problem.view_widths:
            return _steps_of_mapping(p.mapping, latent_std, problem.values.shape, n_centres)
        views = zip(unstack_views(p.mapping), self._view_shapes, strict=True)
        return stack_views(
            [
                _broadcast_like(mapping, _steps_of_mapping(mapping, latent_std, shape, n_centres))
                for mapping, shape in views
            ]
        )


def _shared(problem: Problem, p: Parameters) -> Parameters:
    return p._replace(latents=problem.prior.share(p.latents, np.ones(len(problem.values))))


def _steps_of_mapping(mapping: Mapping, latent_std: np.ndarray, shape: tuple[int, ...], n_centres: int) -> Mapping:
    """Rough standard errors of one mapping's unconstrained parameters, for a table of this shape."""
    n_rows, n_columns = shape
    reach = np.minimum(mapping.lengthscales, _MAX_REACH * latent_std)
    return Mapping(
        inducing=0.1 * reach / np.sqrt(n_rows * n_columns / n_centres),
        lengthscales=n_rows**-0.5,
        signal=(n_centres * n_columns) ** -0.5,
        noise=(n_rows * n_columns / len(mapping.noise) / 2) ** -0.5,
        effects=np.sqrt(mapping.noise / n_rows),
        scales=(2 * n_rows) ** -0.5,
    )


def _broadcast_like(parameters: Any, steps: Any) -> Any:
    """Each step in the shape of its parameter, or None if the model lacks that."""

    def broadcast(parameter: Array | None, step: Array) -> np.ndarray | None:
        return None if parameter is None else np.broadcast_to(step, np.shape(parameter))

    return jax.tree.map(broadcast, parameters, steps, is_leaf=lambda part: part is None)


def _effort(arranged: Arrangement) -> Effort:
    """How hard the compiler should try, from the rough number of terms in one evaluation."""
    if arranged.tied:  # such an objective is called a thousand times
        return Effort.FULL
    problem = arranged.problem
    n_centres = problem.size.n_inducing or len(problem.values)
    terms_per_centre = n_centres if problem.structure.bayesian else _PASSES
    n_mappings = len(problem.view_widths) or 1
    n_groups = arranged.data.patterns.shape[-1]
    return Effort.for_loop(n_mappings * arranged.n_padded_rows * n_centres * terms_per_centre * n_groups**0.5)


def _floors(kernel: Kernel, min_noise: Array) -> Parameters:
    """The lower limit of each parameter, for `constrain`, or None where it has none."""
    return Parameters(
        latents=Latents(mean=None, var=np.zeros(())),  # type: ignore[arg-type]
        mapping=Mapping(inducing=None, lengthscales=kernel.shortest, signal=0.0, noise=min_noise, scales=np.zeros(())),
        dynamics=np.array([[0], [_SLOWEST_DECAY], [0]]),
        tsne_scale=0.0,
    )


def _constrain(
    raw: Parameters, floors: Parameters, n_columns: Array | int, constraint: BackConstraint | None
) -> Parameters:
    """The padded parameters that the optimiser's unconstrained ones stand for."""
    p = constrain(raw, floors)
    if raw.mapping.scales is not None:  # their common factor belongs to the signal and the noise
        geometric_mean = namespace(raw).exp(raw.mapping.scales.sum() / n_columns)
        p = p._replace(mapping=p.mapping._replace(scales=p.mapping.scales / geometric_mean))
    if constraint:
        p = p._replace(latents=p.latents._replace(mean=constraint.basis @ p.latents.mean))
    return p


@compiled
def _value_and_gradient(
    x: Array,
    layout: Layout,
    kernel: Kernel,
    data: Observations,
    prior: Prior,
    min_noise: Array,
    n_columns: Array,
    constraint: BackConstraint | None,
) -> Array:
    def objective_of(raw: Parameters) -> Array:
        p = _constrain(raw, _floors(kernel, min_noise), n_columns, constraint)
        value = objective(kernel, p, data, prior)
        if constraint and p.tsne_scale is not None:
            points = p.tsne_scale * p.latents.mean / p.mapping.lengthscales
            value -= constraint.strength * tsne_divergence(points, constraint.neighbours)
        return value

    value, gradient = jax.value_and_grad(objective_of)(layout.split(x))
    return flattened(value, gradient)
