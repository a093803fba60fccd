"""From the rows of several tasks to their parameters: starts, and their run through the race."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.kernels.radial import squared_distances
from gplvm.core.parameters import NOISE_FLOOR, constrain
from gplvm.fitting.optimise.attempt import Attempt, Layout, flattened
from gplvm.fitting.optimise.race import race
from gplvm.multitask.descriptors import Traits
from gplvm.multitask.kernel import TaskKernel, TaskParameters
from gplvm.multitask.objective import Block, Grid, cost, log_likelihood, log_priors
from gplvm.multitask.rows import TaskRows
from gplvm.runtime.compiling import Effort, compiled
from gplvm.runtime.padding import rounded_up
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import one_blas_thread

_REACHES = 1.0, 0.4, 2.0  # the starts' lengthscales, in turn, as multiples of the spread of all inputs
_FEWEST_GAPS, _FEW_LEVELS = 2, 6
_STRONGEST = 100  # the prior variance above which the noise floor rises with it
_LANDMARKS = 64
_FEW, _MANY = 64, 2000  # rows, below which better compiling costs more time than it saves


class TaskProblem(NamedTuple):
    """A model and its rows, whose inputs and values are centred and of size one."""

    kernel: TaskKernel
    rows: TaskRows
    n_dims: int
    learns_scales: np.ndarray  # (P,)
    traits: Traits


class TaskAttempt(Attempt):
    """The optimisation of a multi-output problem from one start."""

    def __init__(
        self, problem: TaskProblem, data: Block | Grid, raw: TaskParameters, report: Callable[[float], None]
    ) -> None:
        self.problem, self.data = problem, data
        self._shortest = np.array([_shortest_lengthscale(column) for column in problem.rows.inputs.T])
        self._quantities = np.equal(problem.kernel.classes or 0, 0)
        self._shortest *= self._quantities
        self._counts = np.bincount(problem.rows.task, minlength=len(raw.mean))
        n_rows = self._counts.sum()
        effort = Effort.LEAST if n_rows <= _FEW else Effort.SOME if n_rows <= _MANY else Effort.FULL
        # Without descriptors, the compiled code does not depend on the number of tasks.
        tasks = problem.traits.tasks
        traits = problem.traits._replace(tasks=tasks if tasks.size else tasks[:0])
        given = problem.kernel, data, self._shortest, traits
        super().__init__(raw, _value_and_gradient, effort, given, n_rows, report)

    @property
    def parameters(self) -> TaskParameters:
        """Without the tasks that are only padding, and with learnt dimensions by relevance and of positive skew."""
        p, real = self.problem.traits.joined(_constrain(self._raw, self._shortest)), self._counts > 0
        p = p._replace(**{name: getattr(p, name)[real] for name in ("mean", "var", "task_noise", "scales")})
        latent = self.problem.kernel.latent
        pull = (latent != "linear") * p.signal / p.latent_lengthscales**2 + (latent != "rbf") * p.slopes
        learnt = np.arange(len(pull)) < self.problem.n_dims
        order = np.argsort(-pull * p.mean.var(0) * learnt, kind="stable")
        p = p._replace(mean=p.mean * np.where(learnt & ((p.mean**3).sum(0) < 0), -1, 1))
        return p._replace(
            **{name: getattr(p, name)[..., order] for name in ("mean", "var", "latent_lengthscales", "slopes")}
        )

    def _noise_of(self, raw: TaskParameters) -> list:
        return [raw.noise, raw.scales]

    def _step_sizes(self, raw: TaskParameters) -> TaskParameters:
        p, shared = _constrain(raw, self._shortest), self._counts.sum() ** -0.5
        own = (self._counts / 2 + 2) ** -0.5
        steps = TaskParameters(
            mean=np.sqrt(p.var),
            var=np.ones(()),
            lengthscales=2 * shared,
            # Along a series, one stormy stretch would set it.
            tilts=shared * (not self.problem.kernel.wandering) * self._quantities,
            shares=8 * shared,
            latent_lengthscales=3 * shared,
            signal=3 * shared,
            slopes=8 * shared,
            offset=2 * len(own) ** -0.5,
            common=np.ones(()),
            wander=3 * shared,
            noise=2 * shared,
            task_noise=own,
            scales=own / 2 * np.resize(self.problem.learns_scales, len(own)),
            error_factor=2
            * shared
            * self.problem.rows.chain.any(),  # those of differences are known only up to a factor
            fills=np.sqrt(p.noise),
        )
        if raw.places is None:
            return steps
        step, described = np.array(min(0.4, 5 * shared)), np.asarray(self.problem.traits.classes.any(0))
        return steps._replace(
            places=step, effects=step, distinct=2 * step * described.any(1), stretches=step * described
        )


def optimise(
    problem: TaskProblem,
    data: Block | Grid,
    n_starts: int,
    max_iter: int,
    rng: np.random.Generator,
    monitor: Monitor,
    report: Callable[[float], None],
) -> TaskAttempt:
    """The best run on the problem's rows, as `data` arranges them."""
    starts = [_start(problem, data, _REACHES[number % len(_REACHES)], rng) for number in range(n_starts)]
    with one_blas_thread():
        attempt = race([partial(TaskAttempt, problem, data, start, report) for start in starts], max_iter, monitor)
        monitor.stage("Finishing the best", max_iter)
        return attempt.advance(max_iter)


def _start(problem: TaskProblem, data: Block | Grid, reach: float, rng: np.random.Generator) -> TaskParameters:
    """Unconstrained parameters, with tasks placed by the principal components of rough curves through their rows."""
    rows, n_dims = problem.rows, problem.n_dims
    lengthscales = np.full(rows.inputs.shape[1], reach * rows.inputs.shape[1] ** 0.5)
    classes = problem.kernel.classes
    curves = _curves(rows, _spread_out(rows.inputs, lengthscales, classes), rng)
    if isinstance(data, Grid):
        curves -= curves.mean(1, keepdims=True)  # shapes first, since levels have another way in
    vectors, sizes, _ = np.linalg.svd(curves - (problem.kernel.latent != "linear") * curves.mean(0), False)
    n_tasks = len(curves)
    size = n_tasks if isinstance(data, Grid) else rounded_up(n_tasks, 32)
    mean, var = np.zeros((size, n_dims)), np.ones((size, n_dims))
    mean[:n_tasks], var[:n_tasks] = 0.1 * rng.standard_normal((n_tasks, n_dims)), 0.15
    mean[:n_tasks, : len(sizes)] += (vectors * np.sqrt(0.8 * n_tasks * sizes / (sizes[0] + 1e-12)))[:, :n_dims]
    priors, n_latent = log_priors(len(lengthscales), with_classes=bool(classes)), n_dims + problem.traits.tasks.shape[1]
    shapes = {"latent_lengthscales": n_latent, "slopes": n_latent, "stretches": problem.traits.classes.shape[1:]}
    shapes |= {"effects": len(classes), "distinct": len(classes)}
    logs = {name: np.full(shapes.get(name, ()), centre) for name, (centre, _) in priors.items()}
    logs |= {"lengthscales": np.log(lengthscales), "task_noise": np.zeros(size), "scales": np.zeros(size)}
    if problem.kernel.latent == "linear":
        logs["slopes"] = np.full(n_latent, -np.log(n_latent))
    logs["shares"] = np.array([0, 0, -2.0])[: problem.kernel.n_profiles]
    fills = np.zeros(0)
    if isinstance(data, Grid):
        levels = data.values.sum(1) / np.bincount(rows.task)
        fills, logs["offset"] = np.take(levels, data.gaps[0]), np.log(10 * levels.var() + 0.05)
    # Descriptors get the first chance to explain their classes.
    room = np.where(np.any(problem.traits.classes, (1, 2)), 0.1, 1)[:, None]
    places = room * _places(rows, classes, rng) if classes else None
    return TaskParameters(mean=mean, var=np.log(var), tilts=0 * lengthscales, fills=fills, places=places, **logs)


def _spread_out(inputs: np.ndarray, lengthscales: np.ndarray, classes: tuple[int, ...]) -> np.ndarray:
    """The inputs in lengthscales, with a column for each class."""
    if not classes:
        return inputs / lengthscales
    columns = zip(inputs.T[:, :, None], classes, lengthscales, strict=True)
    return np.hstack([(own == np.arange(count) if count else own) / size for own, count, size in columns])


def _places(rows: TaskRows, classes: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Classes start in order of their mean values. One without rows stays at the origin."""
    parts = [np.zeros((0, 2))]
    for column, count in zip(rows.inputs.T, classes, strict=True):
        if count:
            sizes, sums = (np.bincount(column.astype(int), weights, count) for weights in (None, rows.values))
            parts.append(np.column_stack([sums / (sizes + 2), 0.2 * rng.standard_normal(count) * (sizes > 0)]))
    return np.vstack(parts)


def _curves(rows: TaskRows, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each task's values at some of the inputs, by ridge regression about the curve of all tasks together."""

    def ridge(design: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.linalg.solve(design.T @ design + 0.2 * np.eye(design.shape[1]), design.T @ values)

    chosen = rng.permutation(len(points))[:_LANDMARKS]
    features = np.exp(-squared_distances(points, points[chosen]) / 2)
    sizes, vectors = np.linalg.eigh(features[chosen])
    features = features @ (vectors / np.sqrt(np.abs(sizes) + 1e-8))
    pooled = ridge(features, rows.values)
    misses = rows.values - features @ pooled
    members = np.split(np.argsort(rows.task), np.cumsum(np.bincount(rows.task))[:-1])
    return np.array([pooled + ridge(features[own], misses[own]) for own in members]) @ features[chosen].T


def _shortest_lengthscale(values: np.ndarray) -> float:
    """Wiggles between an input's settings would pass for noise, and predict nothing. A few levels may be unrelated."""
    gaps = np.diff(np.unique(values))
    return _FEWEST_GAPS * float(np.median(gaps)) if len(gaps) >= _FEW_LEVELS else 0.0


def _constrain(raw: TaskParameters, shortest: Array) -> TaskParameters:
    floors: dict[str, Any] = dict.fromkeys(raw._fields, 0.0) | {"lengthscales": shortest}
    floors |= dict.fromkeys(("mean", "tilts", "fills", "places"))
    p = constrain(raw, TaskParameters(**floors))
    # Noiseless data would raise the signal until the covariance was singular to rounding.
    floor = NOISE_FLOOR * (1 + (p.signal + p.slopes.sum() + p.common + p.offset) / _STRONGEST)
    return p._replace(task_noise=p.task_noise + floor / p.noise)


@compiled
def _value_and_gradient(
    x: Array, layout: Layout, kernel: TaskKernel, data: Block | Grid, shortest: Array, traits: Traits
) -> Array:
    """Blocks are differentiated one at a time, so that memory never holds them all."""

    def add(total: tuple, part: Block | Grid) -> tuple[tuple, None]:
        term = jax.value_and_grad(lambda raw: log_likelihood(kernel, traits.joined(_constrain(raw, shortest)), part))
        return jax.tree.map(jnp.add, total, term(layout.split(x))), None

    total = jax.value_and_grad(lambda raw: -cost(_constrain(raw, shortest)))(layout.split(x))
    value, gradient = (add(total, data) if isinstance(data, Grid) else jax.lax.scan(add, total, data))[0]
    return flattened(value, gradient)
