"""Maximising the multi-output objective by L-BFGS, in the race of starts that every model shares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.parameters import NOISE_FLOOR, constrain
from gplvm.fitting.optimise.attempt import Attempt, Layout, flattened
from gplvm.fitting.optimise.race import race
from gplvm.multitask.arrangement import RowBlock, TaskGrid
from gplvm.multitask.descriptors import DescriptorArrays
from gplvm.multitask.hyperpriors import penalty
from gplvm.multitask.initialise import TaskProblem, starting_parameters
from gplvm.multitask.kernel import UNCONSTRAINED, TaskKernel, TaskParameters, latent_relevance
from gplvm.multitask.objective import log_likelihood
from gplvm.runtime.compiling import Effort, compiled
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import one_blas_thread

_LENGTHSCALE_FACTORS = (1.0, 0.4, 2.0)  # of the starts in turn, so that the race tries medium, short and long ones
_MIN_LENGTHSCALE_SPACINGS = 2  # wiggles between an input's settings would pass for noise, and predict nothing
_MIN_SPACINGS_FOR_FLOOR = 6  # an input with fewer settings may have unrelated levels, so it gets no such floor
_STRONG_SIGNAL = 100  # the prior variance at which the noise floor has doubled
_MAX_ROWS_FOR_LEAST_EFFORT = 64  # with so few rows, better compiling costs more time than it saves
_MAX_ROWS_FOR_SOME_EFFORT = 2000  # the same, for the best compiling


class TaskAttempt(Attempt):
    """The optimisation of a multi-output problem from one start."""

    def __init__(
        self, problem: TaskProblem, data: RowBlock | TaskGrid, raw: TaskParameters, report: Callable[[float], None]
    ) -> None:
        self.problem = problem
        self.data = data
        inputs = problem.rows.inputs
        self._is_numeric = np.equal(problem.kernel.counts_for(inputs.shape[1]), 0)
        self._min_lengthscales = np.where(self._is_numeric, [_min_lengthscale(column) for column in inputs.T], 0)
        self._rows_per_task = np.bincount(problem.rows.task, minlength=len(raw.latent_mean))

        descriptors = problem.descriptors
        if not descriptors.of_tasks.size:  # then the compiled code need not depend on the number of tasks
            descriptors = descriptors._replace(of_tasks=np.zeros((0, 0)))
        constants = (problem.kernel, data, self._min_lengthscales, descriptors)
        n_rows = problem.rows.n_rows
        super().__init__(raw, _value_and_gradient, _compile_effort(n_rows), constants, n_rows, report)

    @property
    def parameters(self) -> TaskParameters:
        """The current parameters, with their descriptors, and without the tasks that are only padding."""
        params = self.problem.descriptors.append_to(_constrain(self._raw, self._min_lengthscales))
        is_real = self._rows_per_task > 0
        params = params._replace(
            latent_mean=params.latent_mean[is_real],
            latent_var=params.latent_var[is_real],
            task_noise=params.task_noise[is_real],
            scales=params.scales[is_real],
        )
        return _canonical_axes(self.problem.kernel, params, self.problem.n_dims)

    def _noise_of(self, raw: TaskParameters) -> list:
        return [raw.noise, raw.scales]

    def _step_sizes(self, raw: TaskParameters) -> TaskParameters:
        """Rough posterior standard deviations, which precondition L-BFGS. A step of zero holds a parameter fixed."""
        params = _constrain(raw, self._min_lengthscales)
        shared_step = self._rows_per_task.sum() ** -0.5  # for a parameter that every row informs
        task_steps = (self._rows_per_task / 2 + 2) ** -0.5  # for one that only a task's rows and its prior inform
        learns_scales = np.resize(self.problem.learns_scales, len(task_steps))
        # Along a series, one volatile stretch would set the amplitude's slope.
        learns_amplitude = self._is_numeric & (not self.problem.kernel.task_specific)
        # The errors of differences are known only up to a factor. Other stated errors are taken as they are.
        learns_error_factor = self.problem.rows.are_differences
        steps = TaskParameters(
            latent_mean=np.sqrt(params.latent_var),
            latent_var=np.ones(()),
            lengthscales=2 * shared_step,
            amplitude_slopes=np.where(learns_amplitude, shared_step, 0),
            profile_weights=8 * shared_step,
            latent_lengthscales=3 * shared_step,
            rbf_variance=3 * shared_step,
            linear_variances=8 * shared_step,
            bias_variance=2 * len(task_steps) ** -0.5,
            shared_bias_variance=np.ones(()),
            specific_variance=3 * shared_step,
            noise=2 * shared_step,
            task_noise=task_steps,
            scales=np.where(learns_scales, task_steps / 2, 0),
            error_factor=np.where(learns_error_factor, 2 * shared_step, 0),
            missing_values=np.sqrt(params.noise),
        )
        if raw.class_positions is None:
            return steps
        class_step = np.array(min(0.4, 5 * shared_step))
        has_descriptor = np.any(self.problem.descriptors.of_classes, axis=0)  # (K, features)
        return steps._replace(
            class_positions=class_step,
            class_distance=np.where(has_descriptor.any(1), 2 * class_step, 0),
            main_effects=class_step,
            descriptor_scales=np.where(has_descriptor, class_step, 0),
        )


def optimise(
    problem: TaskProblem,
    data: RowBlock | TaskGrid,
    n_starts: int,
    max_iter: int,
    rng: np.random.Generator,
    monitor: Monitor,
    report: Callable[[float], None],
) -> TaskAttempt:
    """Race some starts on the problem's rows, as `data` arranges them, and finish the best."""
    factors = np.resize(_LENGTHSCALE_FACTORS, n_starts)
    starts = [starting_parameters(problem, data, factor, rng) for factor in factors]
    with one_blas_thread():
        attempt = race([partial(TaskAttempt, problem, data, start, report) for start in starts], max_iter, monitor)
        monitor.stage("Finishing the best", max_iter)
        return attempt.advance(max_iter)


def _compile_effort(n_rows: int) -> Effort:
    if n_rows <= _MAX_ROWS_FOR_LEAST_EFFORT:
        return Effort.LEAST
    return Effort.SOME if n_rows <= _MAX_ROWS_FOR_SOME_EFFORT else Effort.FULL


def _min_lengthscale(values: np.ndarray) -> float:
    """The floor of a numeric input's lengthscale: twice the median spacing of its settings, if it has enough."""
    spacings = np.diff(np.unique(values))
    if len(spacings) < _MIN_SPACINGS_FOR_FLOOR:
        return 0.0
    return _MIN_LENGTHSCALE_SPACINGS * float(np.median(spacings))


def _canonical_axes(kernel: TaskKernel, params: TaskParameters, n_dims: int) -> TaskParameters:
    """The same model, with its learnt dimensions in order of relevance, and each flipped to a positive skew."""
    is_learnt = np.arange(params.latent_mean.shape[1]) < n_dims
    relevance = np.where(is_learnt, latent_relevance(kernel, params) * params.latent_mean.var(0), 0)
    order = np.argsort(-relevance, kind="stable")
    flips = is_learnt & ((params.latent_mean**3).sum(0) < 0)
    latent_mean = np.where(flips, -params.latent_mean, params.latent_mean)
    return params._replace(
        latent_mean=latent_mean[:, order],
        latent_var=params.latent_var[:, order],
        latent_lengthscales=params.latent_lengthscales[order],
        linear_variances=params.linear_variances[order],
    )


def _constrain(raw: TaskParameters, min_lengthscales: Array) -> TaskParameters:
    """From the optimiser's unconstrained values to parameters that are above their floors."""
    floors: dict[str, Any] = {name: None if name in UNCONSTRAINED else 0.0 for name in raw._fields}
    floors["lengthscales"] = min_lengthscales
    params = constrain(raw, TaskParameters(**floors))
    # Noiseless data would raise the signal until the covariance was singular, so the noise floor rises with it.
    signal = params.rbf_variance + params.linear_variances.sum() + params.shared_bias_variance + params.bias_variance
    noise_floor = NOISE_FLOOR * (1 + signal / _STRONG_SIGNAL)
    return params._replace(task_noise=params.task_noise + noise_floor / params.noise)


@compiled
def _value_and_gradient(
    x: Array,
    layout: Layout,
    kernel: TaskKernel,
    data: RowBlock | TaskGrid,
    min_lengthscales: Array,
    descriptors: DescriptorArrays,
) -> Array:
    """The objective and its gradient. Blocks are differentiated one at a time, so that memory never holds them all."""

    def log_prior(raw: TaskParameters) -> Array:
        return -penalty(_constrain(raw, min_lengthscales))

    def data_term(raw: TaskParameters, part: RowBlock | TaskGrid) -> Array:
        return log_likelihood(kernel, descriptors.append_to(_constrain(raw, min_lengthscales)), part)

    def add_part(total: tuple, part: RowBlock | TaskGrid) -> tuple[tuple, None]:
        term = jax.value_and_grad(data_term)(layout.split(x), part)
        return jax.tree.map(jnp.add, total, term), None

    total = jax.value_and_grad(log_prior)(layout.split(x))
    if isinstance(data, TaskGrid):
        total, _ = add_part(total, data)
    else:
        total, _ = jax.lax.scan(add_part, total, data)
    value, gradient = total
    return flattened(value, gradient)
