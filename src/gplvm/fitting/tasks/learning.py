"""A multi-output fit from end to end. Embeddings fit their own rows too well, so the error bars are widened."""

from dataclasses import replace

import numpy as np

from gplvm.core.task_objective import Block, Grid
from gplvm.fitting.monitor import Monitor
from gplvm.fitting.tasks.fit import TaskProblem, TaskRun, optimise
from gplvm.fitting.tasks.knowledge import Knowledge
from gplvm.fitting.tasks.processes import Points
from gplvm.fitting.tasks.rows import as_blocks, as_grid

_RACED = 256  # rows
_FOLDS = 4
_FEWEST_HELD = 30  # rows, below which a quantile of the misses says little
_CROWDED = 0.06  # fitted numbers for each row, above which Akaike's correction is not enough
_WIDEST = 9.0


def learn(
    problem: TaskProblem, n_starts: int | None, max_iter: int, rng: np.random.Generator, monitor: Monitor
) -> tuple[TaskRun, Knowledge]:
    """The best run, and what it knows. Many rows leave little doubt about the optimum, so they get one start."""
    data = as_grid(problem.rows) or as_blocks(problem.rows, rng)
    separable, of_rates = isinstance(data, Grid), problem.rows.chain.any()
    small = isinstance(data, Block) and len(data.weight) == 1
    # It takes many rows to tell a task's own ripples from its noise.
    kernel = replace(
        problem.kernel,
        separable=separable,
        wandering=problem.kernel.inputs == "auto" and not (separable or small or of_rates),
    )
    problem = problem._replace(kernel=kernel)
    run = optimise(
        problem,
        data,
        n_starts or (3 if len(problem.rows.task) <= _RACED else 1),
        max_iter,
        rng,
        monitor,
        monitor.record,
    )
    _, place = np.unique(np.column_stack([problem.rows.task, problem.rows.inputs]), axis=0, return_inverse=True)
    p, n_places = run.parameters, place.max() + 1
    crowding = (np.clip(1 - p.var, 0, 1).sum() + len(p.lengthscales) + 3) / n_places
    widening = 1 + 2 * crowding  # Akaike's final prediction error
    if small and not of_rates and crowding > _CROWDED and n_places - len(p.mean) >= _FEWEST_HELD:
        misses = _held_out_misses(run, place, max_iter, rng, monitor)
        widening = np.clip((np.quantile(misses, 0.9) / 1.645) ** 2, widening, max(widening, _WIDEST))
    return run, Knowledge.of(run, widening)


def _held_out_misses(
    run: TaskRun, place: np.ndarray, max_iter: int, rng: np.random.Generator, monitor: Monitor
) -> np.ndarray:
    """The misses of fresh fits, in standard deviations. Replicates leave together, and every task keeps a row."""
    rows, misses = run.problem.rows, []
    fold = (rng.permutation(place.max() + 1) % _FOLDS)[place]
    order = rng.permutation(len(place))
    fold[np.isin(place, place[order[np.unique(rows.task[order], return_index=True)[1]]])] = -1
    for number in range(_FOLDS):
        problem, held = run.problem._replace(rows=rows.take(fold != number)), rows.take(fold == number)
        data = as_blocks(problem.rows, rng, least_length=run.data.values.shape[1])
        known = Knowledge.of(optimise(problem, data, 1, max_iter, rng, monitor, lambda _: monitor.record(-np.inf)), 1)
        mean, var, noise = known.predict(Points(held.inputs, held.task))
        misses.append(np.abs(held.values - mean) / np.sqrt(var + noise + known.prior.p.error_factor * held.errors))
    return np.concatenate(misses)
