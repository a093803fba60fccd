"""The one fit loop: race several starts, on a cheaper problem if there is one, and finish the winner."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Parameters
from gplvm.fitting.attempt import Attempt
from gplvm.fitting.monitor import Journal, Monitor
from gplvm.fitting.problem import Problem, Run
from gplvm.fitting.starts import Form, observed_distances, starts

A = TypeVar("A", bound=Attempt)
S = TypeVar("S")

_RACE_ROWS = 2000
_RACE_INDUCING = 50
_EXACT_RACE_ROWS = 200  # up to here, the exact likelihood is as cheap as its stand-in

# Evaluations in each leg of the race. The noise is held low in the first, or the model would
# explain everything as noise before the latent points had a chance to move.
_HELD, _OPENING, _PACED, _FINAL = 50, 40, 40, 60
_FINALISTS = 2
_OUTLOOK = 1.5  # the best start is often still behind, so count in this multiple of its latest gain


def optimise(
    problem: Problem,
    form: Form,
    n_starts: int,
    max_iter: int,
    rng: np.random.Generator,
    journal: Journal,
    *,
    final: bool,
) -> Run:
    """The best run, finished on the problem itself. Its values go into the fit's history if it is `final`."""
    monitor, checkpoint = journal

    def report(value: float) -> None:
        monitor.record(value if final else -np.inf)

    # Idle BLAS threads spin, and would take the cores from XLA's.
    with threadpool_limits(1, user_api="blas"):
        if saved := checkpoint.saved("finish"):
            n_fields, limit = len(Parameters._fields), int(saved[0])
            start = Parameters(*saved[1 : 1 + n_fields])
            run = Run(problem, start, report).resume(saved[1 + n_fields :])
        else:
            run = _winner(problem, form, n_starts, max_iter, rng, monitor, report)
            start, limit = run.parameters, run.evaluations + max_iter
        checkpoint.track("finish", lambda: (limit, start, run.state))
        monitor.stage("Finishing the best", limit - run.evaluations)
        run.advance(limit - run.evaluations, hold_noise=form.borrows_noise, pause=checkpoint.reached)
    if not np.isfinite(run.value):
        raise ValueError("No start gave a finite objective. Try standardize=True, or fewer inducing points.")
    checkpoint.reached(milestone=True)
    return run


def _winner(
    problem: Problem,
    form: Form,
    n_starts: int,
    max_iter: int,
    rng: np.random.Generator,
    monitor: Monitor,
    report: Callable[[float], None],
) -> Run:
    """The winner of the race, as a run on the problem itself."""
    rows = np.sort(rng.permutation(len(problem.values))[: None if problem.constraint else _RACE_ROWS])
    trial, trial_form = _stand_in(problem.rows(rows), form)
    # The sparse bound lies below the exact likelihood, so it counts as progress on it.
    comparable = len(rows) == len(problem.values) and trial.kernel == problem.kernel and not form.borrows_noise
    monitor.stage("Racing starts", race_length(n_starts))
    heard = report if comparable else lambda _: report(-np.inf)
    run = race(lambda start: Run(trial, start, heard), islice(starts(trial, trial_form, rng), n_starts), max_iter)
    if form.borrows_noise:
        monitor.stage("Finding the noise", max_iter)
        run.advance(max_iter)
    if comparable and trial_form == form:
        return run
    return Run(problem, _carry_over(run.parameters, problem, form, rows), report)


def race_length(n_starts: int) -> int:
    return n_starts * (_HELD + _OPENING + _PACED) + _FINALISTS * _FINAL


def race(begin: Callable[[S], A], openings: Iterable[S], cap: int) -> A:
    """The most promising attempt, unfinished. No leg takes more than `cap` evaluations."""

    def promise(run: A, evaluations: int) -> float:
        before = run.value
        after = run.advance(min(evaluations, cap)).value
        return after + _OUTLOOK * (after - before) if np.isfinite(after) else -np.inf

    def heat(start: S) -> tuple[float, A]:
        run = begin(start).advance(min(_HELD, cap), hold_noise=True)
        return promise(run.advance(min(_OPENING, cap)), _PACED), run

    # One worker runs the heats in turn, while this thread lays out the next starts.
    with ThreadPoolExecutor(1) as worker:
        try:
            heats = list(worker.map(heat, openings))
        finally:
            worker.shutdown(cancel_futures=True)
    finalists = [run for _, run in sorted(heats, key=lambda pair: -pair[0])[:_FINALISTS]]
    winner = max(finalists, key=lambda run: promise(run.advance(min(_FINAL - _PACED, cap)), _PACED))
    # A start that fell far behind gains quickly, and looks promising only because of that.
    leader = max((run for _, run in heats), key=lambda run: run.value)
    if winner is not leader and winner.advance(min(_FINAL, cap)).value < leader.value:
        return leader
    return winner


def _stand_in(problem: Problem, form: Form) -> tuple[Problem, Form]:
    """A problem that ranks starts in the same way for less: sparse for exact, and RBF for a mixture of them."""
    if form.borrows_noise:
        form = form._replace(bayesian=True, n_inducing=form.n_inducing or min(_RACE_INDUCING, len(problem.values)))
    if form.bayesian:
        families = tuple("rbf" if name.startswith("matern") else name for name in problem.kernel.families)
        problem = problem._replace(kernel=Kernel(families, as_mixture=True))
    if form.n_inducing is None and len(problem.values) > _EXACT_RACE_ROWS:
        form = form._replace(n_inducing=_RACE_INDUCING)
    return problem, form


def _carry_over(p: Parameters, problem: Problem, form: Form, rows: np.ndarray) -> Parameters:
    """Parameters for the whole problem. A row that sat out the race starts where its nearest racer ended."""
    racers, source = np.nan_to_num(problem.values[rows]), []
    for block in np.array_split(problem.values, len(problem.values) // 1000 + 1):
        source.append(observed_distances(block, racers).argmin(1))
    nearest = np.concatenate(source)
    nearest[rows] = np.arange(len(rows))
    var = p.var[nearest] if form.bayesian else p.var[:0]
    return p._replace(mean=p.mean[nearest], var=var, inducing=p.inducing[: form.n_inducing or 0])
