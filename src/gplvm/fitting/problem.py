"""An objective as the optimiser sees it: a function of one unconstrained vector."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.expectations import SHORTEST_PERIODIC
from gplvm.core.kernels import Kernel
from gplvm.core.neighbours import Neighbours, estrangement
from gplvm.core.objective import objective
from gplvm.core.parameters import Observations, Parameters
from gplvm.core.priors import Prior
from gplvm.fitting.attempt import NOISE_FLOOR, Attempt, Layout
from gplvm.fitting.precision import compiled, compiled_for_loops

_SLOWEST_DECAY = 1e-6  # per step; a perfect oscillator would leave the smoother nothing but rounding errors
_FIRST_CLOSENESS = 0.2  # times the root of the number of rows
_POSITIVE = "var", "signal", "scales", "dynamics", "closeness"
_SMALL = 1_500_000  # N M^2 for each pattern of gaps: below this, better compiling costs more time than it saves


class Constraint(NamedTuple):
    """What an encoder asks of a fit."""

    basis: np.ndarray  # (N, B), orthonormal; the latent means must be combinations of its columns
    neighbours: Neighbours
    strength: float  # nats, for each unit of `estrangement`


class Problem(NamedTuple):
    """A model and its data, which has NaN in the gaps, is centred and has a variance of about one."""

    kernel: Kernel
    values: np.ndarray
    prior: Prior
    design: np.ndarray  # (N, R), uncorrelated covariates of unit variance
    constraint: Constraint | None = None  # which holds for all the rows together, so a subset has none

    def rows(self, index: np.ndarray) -> "Problem":
        if self.constraint and len(index) == len(self.values):
            return self
        return Problem(self.kernel, self.values[index], self.prior.rows(index), self.design[index])

    def take(self, dims: np.ndarray) -> "Problem":
        """The same problem with only the latent dimensions in this mask."""
        kernel = replace(self.kernel, families=tuple(compress(self.kernel.families, dims)))
        return self._replace(kernel=kernel, prior=self.prior.take(dims))


class Run(Attempt):
    """The optimisation of one problem from one start."""

    def __init__(self, problem: Problem, start: Parameters, report: Callable[[float], None]) -> None:
        self.problem = problem
        self._data = Observations.of(problem.values, problem.design)
        variances = (self._data.values**2).sum(0) / np.maximum(self._data.counts, 1)
        self._noise_floor = NOISE_FLOOR * (np.maximum(variances, 1e-6) if len(start.noise) > 1 else np.ones(1))
        work = len(start.mean) * (len(start.inducing) or len(start.mean)) ** 2 * self._data.patterns.shape[1]
        self._objective = _for_large if work > _SMALL else _for_small
        if problem.constraint:
            closeness = start.closeness if len(start.closeness) else _FIRST_CLOSENESS * len(start.mean) ** 0.5
            start = start._replace(mean=problem.constraint.basis.T @ start.mean, closeness=np.reshape(closeness, 1))
        size = self._data.counts.sum() + (problem.constraint.strength if problem.constraint else 0)
        super().__init__(_unconstrain(problem.kernel, start, self._noise_floor), size, report)

    @property
    def parameters(self) -> Parameters:
        return self._at(self._ascent.x)

    def _at(self, x: np.ndarray) -> Parameters:
        return _constrain(np, self.problem.kernel, self._layout.split(x), self._noise_floor, self.problem.constraint)

    def _value_and_gradient(self, x: np.ndarray) -> tuple[Array, np.ndarray]:
        kernel, _, prior, _, constraint = self.problem
        return self._objective(x, self._layout, kernel, self._data, prior, self._noise_floor, constraint)

    def _step_sizes(self, x: np.ndarray) -> Parameters:
        """A latent mean moves in units of its posterior spread, and the rest by how much data bears on them."""
        p = self._at(x)
        (n_rows, n_columns), size = self._data.values.shape, len(p.inducing) or len(p.mean)
        reach = np.minimum(p.lengthscales, 30 * np.sqrt(p.mean.var(0) + self.problem.prior.var.mean(0)))
        slope = np.sqrt((p.signal / p.noise).mean() * n_columns) / p.lengthscales
        spread = np.sqrt(p.var) if p.is_bayesian else (slope**2 + 1 / self.problem.prior.var) ** -0.5
        return Parameters(
            mean=np.median(spread, 0) if self.problem.constraint else spread,
            var=0.65,
            inducing=0.1 * reach / np.sqrt(n_rows * n_columns / size),
            lengthscales=n_rows**-0.5,
            signal=(size * n_columns) ** -0.5,
            noise=(n_rows * n_columns / len(p.noise) / 2) ** -0.5,
            effects=np.sqrt(p.noise / n_rows),
            scales=(2 * n_rows) ** -0.5,
            dynamics=2 * n_rows**-0.5,
            closeness=(n_rows * n_columns) ** -0.5,
        )


def _constrain(
    xp: Array, kernel: Kernel, raw: Parameters, noise_floor: Array, constraint: Constraint | None
) -> Parameters:
    """Positive parameters are stored as the log of their distance from a floor. `xp` is NumPy or JAX."""
    lengthscales = SHORTEST_PERIODIC * kernel.having("periodic") + xp.exp(raw.lengthscales)
    positive = {name: xp.exp(getattr(raw, name)) for name in _POSITIVE}
    if len(raw.scales):
        positive["scales"] /= xp.exp(raw.scales.mean())  # their common factor belongs to the signal and the noise
    if len(raw.dynamics):
        positive["dynamics"] += np.array([[0], [_SLOWEST_DECAY], [0]])
    mean = constraint.basis @ raw.mean if constraint else raw.mean
    return raw._replace(mean=mean, lengthscales=lengthscales, noise=noise_floor + xp.exp(raw.noise), **positive)


def _unconstrain(kernel: Kernel, p: Parameters, noise_floor: np.ndarray) -> Parameters:
    lengthscales = np.maximum(p.lengthscales - SHORTEST_PERIODIC * kernel.having("periodic"), 1e-6 * p.lengthscales)
    noise = np.maximum(p.noise - noise_floor, 1e-6 * noise_floor)
    if len(p.dynamics):
        p = p._replace(dynamics=np.maximum(p.dynamics - [[0], [_SLOWEST_DECAY], [0]], 1e-6 * p.dynamics))
    logs = {name: np.log(getattr(p, name)) for name in _POSITIVE}
    return p._replace(lengthscales=np.log(lengthscales), noise=np.log(noise), **logs)


def _value_and_gradient(
    x: Array,
    layout: Layout,
    kernel: Kernel,
    data: Observations,
    prior: Prior,
    noise_floor: Array,
    constraint: Constraint | None,
) -> tuple[Array, Array]:
    def of_raw(raw: Parameters) -> Array:
        p = _constrain(jnp, kernel, raw, noise_floor, constraint)
        value = objective(kernel, p, data, prior)
        if constraint:
            value -= constraint.strength * estrangement(p.closeness * p.mean / p.lengthscales, constraint.neighbours)
        return value

    value, gradient = jax.value_and_grad(of_raw)(layout.split(x))
    return value, jnp.concatenate([part.ravel() for part in gradient])


_for_small, _for_large = compiled(_value_and_gradient), compiled_for_loops(_value_and_gradient)
