"""The stages of a climb, from the cheapest objective to the true one: race, converge, and polish."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gplvm.core.kernels import FAMILIES, Kernel
from gplvm.core.kernels.radial import Radial
from gplvm.core.parameters import Latents, Mapping, Observations, Parameters
from gplvm.data.gaps import fill_gaps, observed_distances
from gplvm.fitting.checkpoint import Journal, key
from gplvm.fitting.initialise.starts import starts
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.attempt import CONVERGED
from gplvm.fitting.optimise.lbfgs import Patience
from gplvm.fitting.optimise.map_attempt import MapAttempt
from gplvm.fitting.optimise.race import race
from gplvm.fitting.problem import Problem
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import one_blas_thread

_RACE_ROWS = 2000
_RACE_INDUCING = 50
_EXACT_RACE_ROWS = 200  # up to here, the exact likelihood is as cheap as its sparse bound
# Data with little noise can creep upwards for a thousand evaluations. Beyond this many with tied variances, the
# held-out scores of the oil flow data stay level, so the polish takes over. It goes on if there is still much to gain.
_MOST_TIED = 350
_POLISHED = Patience(8, 2e-3)  # a rate of gain at which each of its dear evaluations pays as a tied one last did


class Optimum(NamedTuple):
    parameters: Parameters
    evaluations: int  # spent on the winning start
    converged: bool


_START_KEYS = Parameters(
    latents=Latents(mean=key("mean"), var=key("var")),
    mapping=Mapping(
        inducing=key("inducing"),
        lengthscales=key("lengthscales"),
        signal=key("signal"),
        noise=key("noise"),
        effects=key("effects"),
        scales=key("scales"),
    ),
    dynamics=key("dynamics"),
    tsne_scale=key("tsne_scale"),
    fills=key("fills"),
)
_OPTIMISER_KEYS = "x value gradient evaluations stopped recent correction moving steps changes products order"
_KEYS = _START_KEYS, "limit", {name: name for name in _OPTIMISER_KEYS.split()}


def optimise(
    problem: Problem, n_starts: int, max_iter: int, rng: np.random.Generator, journal: Journal, *, final: bool
) -> Optimum:
    """The best optimum found. Its values go into the fit's history if it is `final`."""
    monitor, checkpoint = journal

    def attempt_at(arranged: Arrangement, start: Parameters) -> MapAttempt:
        # Tied variances and the sparse bound lie below the objective, so they count as progress on it.
        own = arranged.problem
        counts = (
            final and not arranged.filled and own.kernel == problem.kernel and len(own.values) == len(problem.values)
        )
        counts &= own.structure.bayesian == problem.structure.bayesian
        return MapAttempt(arranged, start, lambda value: monitor.record(value if counts else -np.inf))

    def climb(
        stage: str, arranged: Arrangement, patience: Patience, most: int, begin: Callable[[], MapAttempt]
    ) -> Optimum:
        if checkpoint.has(stage):
            start, limit, state = checkpoint.restored(stage, _KEYS)
            attempt = attempt_at(arranged, start)
            attempt.optimiser.state = state
        else:
            attempt = begin()
            start, limit = attempt.parameters, attempt.evaluations + most
        checkpoint.track(stage, _KEYS, lambda: (start, limit, attempt.optimiser.state))
        monitor.stage("Finishing the best", left := int(limit) - attempt.evaluations)
        attempt.advance(left, patience, hold_noise=problem.structure.borrows_noise, pause=checkpoint.reached)
        if not np.isfinite(attempt.value):
            raise ValueError("No start gave a finite objective. Try standardize=True, or fewer inducing points.")
        checkpoint.reached(milestone=True)
        return Optimum(attempt.parameters, attempt.evaluations, attempt.converged(patience))

    with one_blas_thread():
        # A checkpoint of version 1 has only the last stage.
        first = Arrangement(problem, may_relax=checkpoint.has("relaxed") or not checkpoint.has("finish"))
        raced = partial(_winner, first, n_starts, max_iter, rng, monitor, attempt_at)
        if not (first.tied or first.filled):
            return climb("finish", first, CONVERGED, max_iter, raced)
        rough = climb("relaxed", first, CONVERGED, min(max_iter, _MOST_TIED) if first.tied else max_iter, raced)
        last = Arrangement(problem)
        best = climb("finish", last, _POLISHED, max_iter, lambda: attempt_at(last, rough.parameters))
    return Optimum(best.parameters, rough.evaluations + best.evaluations, best.converged)


def _winner(
    arranged: Arrangement,
    n_starts: int,
    max_iter: int,
    rng: np.random.Generator,
    monitor: Monitor,
    attempt_at: Callable[[Arrangement, Parameters], MapAttempt],
) -> MapAttempt:
    """The winner of the race, as an attempt at the problem itself."""
    problem = arranged.problem
    rows = np.sort(rng.permutation(len(problem.values))[: None if problem.constraint else _RACE_ROWS])
    trial = _stand_in(problem.rows(rows))
    same = len(rows) == len(problem.values) and trial[:2] == problem[:2]
    track = arranged if same else Arrangement(trial, may_relax=True)

    def begin(make: Callable[[], Parameters]) -> MapAttempt:
        return attempt_at(track, make())

    winner = race([partial(begin, make) for make in starts(trial, n_starts, rng)], max_iter, monitor)
    if problem.structure.borrows_noise:
        monitor.stage("Finding the noise", max_iter)
        winner = attempt_at(Arrangement(trial), winner.parameters) if track.tied or track.filled else winner
        winner.advance(max_iter)
    return winner if same else attempt_at(arranged, _carried_over(winner.parameters, problem, rows))


def _stand_in(problem: Problem) -> Problem:
    """A problem that ranks starts in the same way for less: sparse for exact, and RBF for a mixture of them."""
    structure, n_rows = problem.structure, len(problem.values)
    if structure.borrows_noise:
        structure = structure._replace(bayesian=True, n_inducing=structure.n_inducing or min(_RACE_INDUCING, n_rows))
    if structure.bayesian:
        families = tuple("rbf" if isinstance(FAMILIES[name], Radial) else name for name in problem.kernel.families)
        problem = problem._replace(kernel=Kernel(families, as_mixture=True))
    n_groups = Observations.of(problem.values).patterns.shape[1]
    if structure.n_inducing is None and n_rows > max(_EXACT_RACE_ROWS / n_groups ** (1 / 3), _RACE_INDUCING):
        structure = structure._replace(n_inducing=_RACE_INDUCING)
    return problem._replace(structure=structure)


def _carried_over(p: Parameters, problem: Problem, rows: np.ndarray) -> Parameters:
    """Parameters for the whole problem. A row that sat out the race starts where its nearest racer ended."""
    racers = fill_gaps(problem.values[rows])
    blocks = np.array_split(problem.values, len(problem.values) // 1000 + 1)
    nearest = np.concatenate([observed_distances(block, racers).argmin(1) for block in blocks])
    nearest[rows] = np.arange(len(rows))
    (mean, var), (bayesian, n_inducing, *_) = p.latents, problem.structure
    latents = Latents(mean[nearest], var[nearest] if bayesian and var is not None else None)
    mapping = p.mapping if n_inducing else p.mapping._replace(inducing=None)
    return p._replace(latents=latents, mapping=mapping, fills=racers[nearest])
