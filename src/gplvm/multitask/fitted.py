"""The fitted value of a multi-output model: its posterior, with the names and units of its inputs and tasks.

Estimators, experiment design, process models and plots all put their questions to it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gplvm.data.checks import warn
from gplvm.data.inputs import InputCoding
from gplvm.data.measurements import ErrorChain, Measurements, as_names
from gplvm.maps.frozen import read_only
from gplvm.multitask.descriptors import Descriptors
from gplvm.multitask.kernel import N_CLASS_DIMS
from gplvm.multitask.new_tasks import infer_new_task
from gplvm.multitask.posterior import MAX_CONDITIONING_ROWS, MixturePredictive, TaskPosterior, TaskPrediction
from gplvm.multitask.prior import TaskPoints
from gplvm.multitask.rows import TaskRows
from gplvm.multitask.units import new_task_unit_prior

_MAX_NAMES_IN_MESSAGE = 8
_SAME_ROW_DISTANCE = 1e-7  # in standard deviations; true replicates seldom agree so closely


class TaskMap(NamedTuple):
    """A fitted multi-output model. It never changes: adapting gives a new one."""

    posterior: TaskPosterior
    inputs: InputCoding
    tasks: np.ndarray  # their names; a task's number is its position here
    separate_units: np.ndarray  # for each fitted task, whether it has units of its own
    standardize: bool | str  # whether a new task may have units of its own, as in `LVMOGP`
    flat_output: bool  # whether its one task came as a 1-D array, so that its predictions are 1-D too
    task_descriptors: Descriptors | None = None  # of its tasks, and of any others that the user described
    specific_share: float = 0.0  # the prior median of the share of a new task's variance that is task-specific

    @property
    def n_fitted_tasks(self) -> int:
        """The tasks that took part in the fit. They come before those that were adapted."""
        return self.posterior.n_fitted_tasks

    @property
    def standardised_lengthscales(self) -> np.ndarray:
        """In standard deviations of each input, so that they can be compared."""
        return np.asarray(self.posterior.prior.parameters.lengthscales)

    @property
    def lengthscales(self) -> np.ndarray:
        """In the units of each input."""
        return self.standardised_lengthscales * self.inputs.std

    @property
    def error_factor(self) -> float:
        """The learnt multiple of the stated error variances. It is 1 unless the rows are differences."""
        return float(self.posterior.prior.parameters.error_factor)

    def embedding(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of each task's latent position."""
        mean, var = self.posterior.embedding()
        return mean, np.sqrt(var)

    def noise_std(self) -> np.ndarray:
        """The standard deviation of each task's noise, in its units, apart from any stated error."""
        by_particle = self.posterior.noise_variance(np.arange(self.posterior.n_particles))
        return np.sqrt(self.posterior.average_by_task(by_particle))

    def task_correlation(self) -> np.ndarray:
        """The (tasks, tasks) correlations between the tasks' responses to the inputs, without noise."""
        covariance = self.posterior.task_covariance(np.arange(len(self.tasks)))
        scale = self.posterior.relatedness() / np.sqrt(np.diag(covariance))
        correlation = covariance * np.outer(scale, scale)
        np.fill_diagonal(correlation, 1)
        return correlation

    def class_embedding(self) -> dict[Any, pd.DataFrame]:
        """For each categorical input, its classes' positions: the learnt dimensions, and then any descriptors."""
        embedding = {}
        first_class = 0
        for name, classes in self.inputs.categories.items():
            positions = self.posterior.prior.parameters.class_positions[first_class : first_class + len(classes)]
            learnt, described = np.split(positions, [N_CLASS_DIMS], axis=1)
            positions = np.hstack([learnt, described[:, described.any(0)]])
            embedding[name] = pd.DataFrame(positions, classes, [f"h{q + 1}" for q in range(positions.shape[1])])
            first_class += len(classes)
        return embedding

    def all_rows(self) -> TaskRows:
        """Every measurement that it knows, with standardised inputs, and with values in the user's units."""
        return self.posterior.rows_in_user_units().concatenate(self.posterior.adapted_rows)

    def measured_inputs(self) -> np.ndarray:
        """The inputs of `all_rows`, in the user's units."""
        return self.inputs.to_user_units(self.all_rows().inputs)

    def points(self, inputs: np.ndarray, tasks: np.ndarray | int) -> TaskPoints:
        """Points for these inputs, which are in the user's units, and for one task's number or one for each."""
        return TaskPoints(self.inputs.standardise(inputs), np.broadcast_to(tasks, len(inputs)))

    def predict(self, inputs: np.ndarray, tasks: np.ndarray | int) -> TaskPrediction:
        """The marginal moments at the `points` of these inputs and tasks."""
        return self.posterior.predict(self.points(inputs, tasks))

    def joint_predictive(self, tasks: np.ndarray, near: TaskPoints) -> MixturePredictive:
        """The joint predictive distribution of these tasks, for points in the region that `near` spans."""
        return MixturePredictive(self.posterior, self.posterior.conditioned_process(near), tasks)

    def resolve_tasks(self, names: np.ndarray, *, distinct: bool = False) -> tuple["TaskMap", np.ndarray]:
        """A map that has these tasks, and their numbers in it.

        An unseen task gets the prior of a new one, with a warning unless it has descriptors. All unseen tasks share
        one number, unless they must be `distinct`.
        """
        numbers = pd.Index(self.tasks).get_indexer(names)
        unseen = pd.unique(names[numbers < 0])
        if not len(unseen):
            return self, numbers
        described = [name for name in unseen if self._descriptors_of(name) is not None]
        if described:
            return self.adapt(as_names(described), None).resolve_tasks(names, distinct=distinct)
        warn(
            f"The model has not seen the task {_list_names(unseen)}, and predicts the spread of all tasks for it. "
            f"Use `adapt` to teach it. It knows {_list_names(self.tasks)}."
        )
        if distinct:
            extended = self.adapt(unseen, None)
            return extended, pd.Index(extended.tasks).get_indexer(names)
        return self.adapt(as_names([unseen[0]]), None), np.where(numbers < 0, len(self.tasks), numbers)

    def adapt(self, names: np.ndarray, measured: Measurements | None) -> "TaskMap":
        """A map that also has these tasks, and any measurements of them. The kernel is not fitted again."""
        tasks = as_names(list(dict.fromkeys([*self.tasks, *names])))
        posterior = self.posterior
        if measured is not None:
            rows = self._without_repeats(TaskRows.of(measured, self.inputs, tasks))
            posterior = posterior._replace(adapted_rows=_append_rows(posterior.adapted_rows, rows))
        for task in np.unique(pd.Index(tasks).get_indexer(names)):
            rows = posterior.adapted_rows_of(task)
            if rows.n_rows > MAX_CONDITIONING_ROWS:
                raise ValueError(
                    f"`adapt` takes {MAX_CONDITIONING_ROWS} rows for a task, not {rows.n_rows}. "
                    "Fit a new model to them."
                )
            if task >= posterior.n_fitted_tasks:
                unit_prior = new_task_unit_prior(posterior, self.separate_units, rows, self.standardize)
                descriptors = self._descriptors_of(tasks[task])
                posterior = infer_new_task(posterior, task, unit_prior, descriptors, self.specific_share)
        flat_output = self.flat_output and len(tasks) == 1
        return read_only(self._replace(posterior=posterior, tasks=tasks, flat_output=flat_output))

    def without_differences(self, held_out: np.ndarray) -> "TaskMap | None":
        """The same map, not conditioned on some rows of its fit, or None if no row is left. The kernel is kept.

        The rows must be differences of successive measurements, since only those have serial numbers to be found by.
        `held_out` is a mask over the rows as the fit was given them, which is the order of their serial numbers.
        """
        rows = self.posterior.rows
        serial = ErrorChain.unpack(rows.chain).serial.astype(int)
        kept = rows.take(~held_out[serial])
        return self._replace(posterior=self.posterior._replace(rows=kept)) if kept.n_rows else None

    def _descriptors_of(self, task_name: Any) -> np.ndarray | None:
        return None if self.task_descriptors is None else self.task_descriptors.find(task_name)

    def _without_repeats(self, rows: TaskRows) -> TaskRows:
        """The rows that the map lacks, with a warning if it has some already.

        One exact match among several rows may be a true replicate, unless it is all that the map has of their tasks.
        """
        known = self.all_rows()
        known = known.take(np.isin(known.task, rows.task))
        if not known.n_rows:
            return rows
        unit = self.posterior.unit.min()
        tree = KDTree(np.column_stack([known.task, known.inputs, known.values / unit]))

        def is_known(values: np.ndarray) -> np.ndarray:
            coordinates = np.column_stack([rows.task, rows.inputs, values / unit])
            distances, _ = tree.query(coordinates, distance_upper_bound=_SAME_ROW_DISTANCE)
            return np.isfinite(distances)

        # A fit keeps only the mean of its replicates.
        _, setting = np.unique(np.column_stack([rows.task, rows.inputs]), return_inverse=True, axis=0)
        replicate_means = np.bincount(setting, rows.values) / np.bincount(setting)
        is_repeat = is_known(rows.values) | is_known(replicate_means[setting])
        if is_repeat.sum() < min(2, rows.n_rows, known.n_rows):
            return rows
        warn(f"The model already has {is_repeat.sum()} of these {rows.n_rows} rows, and counts those only once.")
        return rows.take(~is_repeat)


def _append_rows(earlier: TaskRows, rows: TaskRows) -> TaskRows:
    """Both sets of rows. Differences are renumbered past a break, so that they share no error with earlier ones."""
    if rows.are_differences:
        first_serial = ErrorChain.unpack(earlier.chain).serial.max(initial=0) + 2
        chain = ErrorChain.unpack(rows.chain)
        rows = rows._replace(chain=chain._replace(serial=chain.serial + first_serial).pack())
    return earlier.concatenate(rows)


def _list_names(names: np.ndarray) -> str:
    listed = ", ".join(map(repr, names[:_MAX_NAMES_IN_MESSAGE]))
    return f"{listed}, ..." if len(names) > _MAX_NAMES_IN_MESSAGE else listed
