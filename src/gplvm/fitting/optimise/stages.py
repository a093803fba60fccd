"""The stages of a fit, from the cheapest objective to the true one.

1. Find a first attempt: race several starts and choose a size, or fit a mapping to the user's warm start.
2. Converge, on a relaxed objective if the problem is large enough to gain by one.
3. With several views, restart any that has lost its signal.
4. If the objective was relaxed, polish on the true one.

A relaxed objective is a cheaper approximation (`relaxations.py`), and the polish is a short run on the true one.
A checkpoint keeps the optimiser's state in the stages 2 and 4. The first is run again if it was not finished.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.kernels import FAMILIES, Kernel
from gplvm.core.kernels.radial import Radial
from gplvm.core.parameters import Latents, Mapping, Observations, Parameters
from gplvm.data.groups import sample_groups
from gplvm.fitting.capacity import choose_capacity
from gplvm.fitting.checkpoint import Journal, key
from gplvm.fitting.initialise.conditional import starts_for
from gplvm.fitting.initialise.resizing import with_all_rows, with_inducing_points
from gplvm.fitting.initialise.rings import equalise_steps
from gplvm.fitting.initialise.view_restarts import lost_views, with_linear_mappings
from gplvm.fitting.initialise.views import joint_embedding, start_at
from gplvm.fitting.initialise.warm_start import ProblemStart, start_from
from gplvm.fitting.limits import SizeLimits
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.attempt import CONVERGED
from gplvm.fitting.optimise.lbfgs import Patience
from gplvm.fitting.optimise.map_attempt import MapAttempt
from gplvm.fitting.optimise.race import race
from gplvm.fitting.optimise.relaxations import with_components
from gplvm.fitting.optimise.untying import with_row_variances
from gplvm.fitting.problem import ModelSize, Problem
from gplvm.runtime.threads import one_blas_thread

RACE_ROWS = 2000  # a larger table's starts are ranked on a random subset
_RACE_INDUCING = 50  # of the sparse bound that ranks the starts of an exact model
_EXACT_RACE_ROWS = 200  # up to here, the exact likelihood is as cheap as its sparse bound
_LINEAR_EVALUATIONS = 15  # in which the nearly linear start comes up to probabilistic PCA
_MAPPING_EVALUATIONS = 60  # in which a mapping is fitted to given coordinates, before they may move
# Data with little noise can creep upwards for a thousand evaluations. Beyond this many with tied variances, the
# held-out scores of the oil flow data stay level, so the polish takes over. It goes on if there is still much to gain.
_MAX_TIED_EVALUATIONS = 350
_POLISHED = Patience(8, 2e-3)  # the polish is dearer, so it stops at the same gain for its time as the tied stage
_REFITTED = Patience(3, 3e-3)  # slower gains come from the whole embedding creeping away from where the user had it
# Dimensions times the square of the inducing points. Beyond this, the polish would take longer than all the rest.
_MAX_POLISHED = 100_000
# Nats for each entry. On real tables, a start that is this near the winner may win with other rows and another seed.
_CLOSE_RACE = 0.05

# The numbers of the starts that are not raced: the nearly linear one, at the race's size and at the one that is chosen.
NEARLY_LINEAR = -1
LINEAR_AT_CHOSEN_SIZE = -2


class Search(NamedTuple):
    """How to look for an optimum."""

    n_starts: int
    max_iter: int  # evaluations in any one stage
    limits: SizeLimits
    warm_start: ProblemStart | None  # the user's own start, which takes the place of the race
    has_every_row: bool  # so the problem's objective is that of the table, and goes into the fit's history


class Decisions(NamedTuple):
    """What the first stage settles, and a resumed fit must keep."""

    at_limit: bool = False  # the size grew as far as it may, and is still too small
    holds_angles: bool = False  # the rows lie in equal steps round a ring
    projects: bool = True  # whether principal components may stand for a wide table; false in an old checkpoint
    # The numbers of the starts that a refit might end from: the winner's, and the runner-up's if it was close.
    contenders: np.ndarray = np.array([0])


class Optimum(NamedTuple):
    """The end of a search."""

    parameters: Parameters
    evaluations: int  # spent on the winning start
    converged: bool
    at_limit: bool  # of the sizes that a fit tries by itself
    problem: Problem  # at the size that was chosen
    first_size: ModelSize  # at which the starts were raced
    contenders: list[int]  # as in `Decisions`


# The names in a checkpoint: of the stages on a relaxed objective and on the true one, and of their arrays.
_RELAXED = "relaxed"
_FINISH = "finish"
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
_STAGE_KEYS = _START_KEYS, "limit", {name: name for name in _OPTIMISER_KEYS.split()}
_DECISION_KEYS = Decisions(
    at_limit=key("at_limit"), holds_angles=key("holds_angles"), projects=key("projects"), contenders=key("contenders")
)


@one_blas_thread()
def optimise(problem: Problem, search: Search, seed: int, journal: Journal) -> Optimum:
    """The best optimum found. It may have another size than the problem, within the limits of the search."""
    return _Stages(problem, search, seed, journal).run()


class _Stages:
    """One search. Its problem changes when a size is chosen."""

    def __init__(self, problem: Problem, search: Search, seed: int, journal: Journal) -> None:
        self._search = search
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._monitor = journal.monitor
        self._checkpoint = journal.checkpoint
        self._decisions = self._checkpoint.restore("choices", _DECISION_KEYS, Decisions())
        self._restarted_views: list[int] = []
        self._first_size = problem.size
        self._problem = problem
        if self._decisions.projects:
            self._problem = with_components(problem, search.limits.largest.n_inducing)

    def run(self) -> Optimum:
        attempt = None
        if self._checkpoint.has(_RELAXED) or self._checkpoint.has(_FINISH):
            arranged = self._saved_arrangement()
        else:
            attempt = self._first_attempt()
            arranged = attempt.arranged
        self._checkpoint.track("choices", _DECISION_KEYS, lambda: self._decisions)

        optimum = self._converge(arranged, attempt)
        if self._problem.view_widths:
            optimum = self._restart_lost_views(arranged, optimum)
        if not arranged.relaxed:
            return optimum
        if arranged.tied and self._too_large_to_polish():
            return optimum._replace(parameters=with_row_variances(Arrangement(self._problem), optimum.parameters))
        return self._polish(optimum)

    # The first attempt

    def _saved_arrangement(self) -> Arrangement:
        """The arrangement of the earliest stage in the checkpoint, at the size that the fit had chosen."""
        stage = _RELAXED if self._checkpoint.has(_RELAXED) else _FINISH
        start = self._checkpoint.restore(stage, _START_KEYS)
        self._problem = self._problem.resize(ModelSize.of(start.mapping))
        return Arrangement(self._problem, may_relax=stage == _RELAXED)

    def _first_attempt(self) -> MapAttempt:
        if self._search.warm_start:
            return self._from_warm_start(self._search.warm_start)
        if self._problem.view_widths:
            return self._race_views()
        return self._race_and_choose_size()

    def _from_warm_start(self, warm_start: ProblemStart) -> MapAttempt:
        """An attempt at the user's start, with the mapping fitted to it."""
        problem = self._problem
        # Tied variances have an optimum of their own, to which the rows would move.
        may_relax = self._too_large_to_polish() or bool(np.isnan(problem.values).any())
        attempt = self._attempt(Arrangement(problem, may_relax=may_relax), start_from(warm_start, problem, self._rng))
        evaluations = min(_MAPPING_EVALUATIONS, self._search.max_iter)
        self._monitor.stage("Fitting the mapping", evaluations)
        return attempt.advance(evaluations, _POLISHED, hold=lambda raw: raw.latents.mean)

    def _race_views(self) -> MapAttempt:
        """The better of the two starts that come from the views' principal components and from their Isomaps."""
        problem = self._problem
        by_pca = joint_embedding(problem, self._seed, isomap=False)
        by_isomap = joint_embedding(problem, self._seed, isomap=True)
        arranged = Arrangement(problem, may_relax=True, rough_embedding=by_pca.points)
        starts = [partial(start_at, embedding, problem, self._seed) for embedding in (by_pca, by_isomap)]
        return self._race(arranged, starts[: self._search.n_starts])

    def _race_and_choose_size(self) -> MapAttempt:
        """The winner of the race at the size that predicts best, as an attempt at the problem itself."""
        problem = self._problem
        search = self._search
        n_raced = len(problem.values) if problem.constraint else RACE_ROWS  # a constraint needs all its rows
        rows = sample_groups(np.asarray(problem.prior.groups), n_raced, self._rng)
        has_all_rows = len(rows) == len(problem.values)
        raced = surrogate(problem.rows(rows))
        winner = self._race_no_worse_than_linear(Arrangement(raced, may_relax=True))
        if problem.structure.borrows_noise:
            winner = self._converge_noise(winner)

        p = winner.parameters
        choice = None
        if search.limits.largest != problem.size:
            choice = choose_capacity(raced, p, search.limits, search.max_iter, self._rng, self._monitor)
        angles = self._equally_spaced_angles(p) if has_all_rows else None
        at_limit = bool(choice and choice.at_limit)
        self._decisions = self._decisions._replace(at_limit=at_limit, holds_angles=angles is not None)
        if choice and choice.restarted:
            self._note_linear_restart()

        if choice or angles is not None:
            self._monitor.forget_values()  # the race's bound is that of another model
        elif has_all_rows and raced.kernel == problem.kernel and raced.structure == problem.structure:
            return winner
        if choice:
            self._problem = problem.resize(choice.size)
            return self._extend_to_all_rows(choice.parameters, rows[choice.rows], angles)
        return self._extend_to_all_rows(p, rows, angles)

    def _race(self, arranged: Arrangement, starts: Sequence[Callable[[], Parameters]]) -> MapAttempt:
        """The most promising start. Each is made on the thread that runs it."""
        attempts: dict[int, MapAttempt] = {}

        def begin(number: int) -> MapAttempt:
            attempts[number] = self._attempt(arranged, starts[number]())
            return attempts[number]

        winner = race([partial(begin, number) for number in range(len(starts))], self._search.max_iter, self._monitor)
        close = winner.value - _CLOSE_RACE * np.isfinite(arranged.problem.values).sum()
        numbers = sorted(number for number, attempt in attempts.items() if attempt.value >= close)
        numbers.sort(key=lambda number: (attempts[number] is not winner, -attempts[number].value))
        self._decisions = self._decisions._replace(contenders=np.array(numbers[:2]))
        return winner

    def _race_no_worse_than_linear(self, arranged: Arrangement) -> MapAttempt:
        """The most promising start, unless it is worse than probabilistic PCA. Then the fit starts again from that."""
        starts = starts_for(arranged.problem)
        winner = self._race(arranged, starts.varied(self._search.n_starts, self._rng))
        linear = self._attempt(arranged, starts.nearly_linear())
        linear.advance(min(_LINEAR_EVALUATIONS, self._search.max_iter))
        if linear.value > winner.value:
            self._note_linear_restart()
            return linear
        return winner

    def _note_linear_restart(self) -> None:
        """Note that the race's result was given up, as a refit's would be."""
        self._decisions = self._decisions._replace(contenders=np.array([LINEAR_AT_CHOSEN_SIZE, NEARLY_LINEAR]))

    def _converge_noise(self, winner: MapAttempt) -> MapAttempt:
        """The Bayesian surrogate from which point latents take their noise, converged on its true bound."""
        self._monitor.stage("Finding the noise", self._search.max_iter)
        if winner.arranged.relaxed:
            winner = self._attempt(Arrangement(winner.arranged.problem), winner.parameters)
        return winner.advance(self._search.max_iter)

    def _equally_spaced_angles(self, p: Parameters) -> np.ndarray | None:
        """Equally spaced angles, if the model has one angle with no prior, and its rows were taken in equal steps."""
        circular = self._problem.kernel.circular
        if circular.sum() != 1 or self._problem.prior.anchored[circular].any() or self._problem.grouped:
            return None
        return equalise_steps(np.asarray(self._angles(p)))

    def _extend_to_all_rows(self, p: Parameters, rows: np.ndarray, angles: np.ndarray | None) -> MapAttempt:
        """An attempt at the problem itself, from a fit of some of its rows, and with any angles that are settled."""
        problem = self._problem
        start = with_all_rows(p, problem, rows)
        if angles is not None:
            self._angles(start)[:] = angles
        if problem.size.n_inducing and (angles is not None or ModelSize.of(start.mapping) != problem.size):
            start = with_inducing_points(start, problem.size.n_inducing, int(self._rng.integers(2**31)))
        return self._attempt(Arrangement(problem, may_relax=True), start)

    # The later stages

    def _converge(self, arranged: Arrangement, attempt: MapAttempt | None) -> Optimum:
        """Take the first attempt to the optimum of its own objective."""
        search = self._search
        patience = _REFITTED if search.warm_start else CONVERGED
        evaluations = search.max_iter
        if arranged.tied and not self._too_large_to_polish():
            evaluations = min(evaluations, _MAX_TIED_EVALUATIONS)
        elif arranged.tied and not search.warm_start:
            patience = _POLISHED  # no polish follows, so this stage ends as one would
        return self._run_stage(_RELAXED if arranged.relaxed else _FINISH, arranged, attempt, patience, evaluations)

    def _restart_lost_views(self, arranged: Arrangement, optimum: Optimum) -> Optimum:
        """Converge again with a nearly linear mapping for any view that is shared, but was taken for noise."""
        self._restarted_views = lost_views(optimum.parameters, self._problem.views, self._seed)
        if not self._restarted_views:
            return optimum
        self._monitor.forget_values()  # the bound may now be lower
        start = with_linear_mappings(optimum.parameters, self._restarted_views, self._seed)
        return self._converge(arranged, self._attempt(arranged, start))

    def _polish(self, relaxed: Optimum) -> Optimum:
        """Go on from the optimum of a relaxed objective, on the true one."""
        arranged = Arrangement(self._problem)
        attempt = None if self._checkpoint.has(_FINISH) else self._attempt(arranged, relaxed.parameters)
        polished = self._run_stage(_FINISH, arranged, attempt, _POLISHED, self._search.max_iter)
        return polished._replace(evaluations=relaxed.evaluations + polished.evaluations)

    def _too_large_to_polish(self) -> bool:
        n_dims, n_inducing = self._problem.size
        return self._problem.wide and n_dims * n_inducing**2 > _MAX_POLISHED

    # What the stages share

    def _attempt(self, arranged: Arrangement, start: Parameters) -> MapAttempt:
        """An attempt whose values go into the history if they are lower bounds on the table's objective.

        That holds with leading components, for the sparse bound of an exact model, and with tied variances unless a
        group may have two of them.
        """
        problem = self._problem
        tried = arranged.problem
        is_lower_bound = (
            self._search.has_every_row
            and not arranged.filled
            and not (arranged.tied and tried.grouped)
            and tried.kernel == problem.kernel
            and len(tried.values) == len(problem.values)
            and tried.structure.bayesian == problem.structure.bayesian
        )
        return MapAttempt(arranged, start, lambda value: self._monitor.record(value if is_lower_bound else -np.inf))

    def _run_stage(
        self, stage: str, arranged: Arrangement, attempt: MapAttempt | None, patience: Patience, evaluations: int
    ) -> Optimum:
        """Take the attempt on for at most so many evaluations. Without one, go on from the checkpoint."""
        checkpoint = self._checkpoint
        if attempt is None:
            start, limit, state = checkpoint.restore(stage, _STAGE_KEYS)
            attempt = self._attempt(arranged, start)
            attempt.optimiser.state = state
        else:
            start = attempt.parameters
            limit = attempt.evaluations + evaluations
        optimiser = attempt.optimiser
        checkpoint.track(stage, _STAGE_KEYS, lambda: (start, limit, optimiser.state))

        remaining = int(limit) - attempt.evaluations
        self._monitor.stage("Finishing the best", remaining)
        hold_noise = self._problem.structure.borrows_noise
        attempt.advance(remaining, patience, hold_noise=hold_noise, hold=self._held, pause=checkpoint.reached)
        if not np.isfinite(attempt.value):
            raise ValueError("No start gave a finite objective. Try standardize=True, or fewer inducing points.")
        checkpoint.reached(milestone=True)
        return Optimum(
            parameters=attempt.parameters,
            evaluations=attempt.evaluations,
            converged=attempt.converged(patience),
            at_limit=bool(self._decisions.at_limit),
            problem=self._problem,
            first_size=self._first_size,
            contenders=self._decisions.contenders.tolist(),
        )

    def _held(self, p: Parameters) -> list[Array]:
        """The parts of the parameters that must stay as they are, as slices that share their memory."""
        held = []
        if self._decisions.holds_angles:
            held.append(self._angles(p))
        for view in self._restarted_views:  # or the bound would switch it off again
            held.append(p.mapping.lengthscales[view])
            held.append(np.asarray(p.mapping.signal)[view : view + 1])
        return held

    def _angles(self, p: Parameters) -> Array:
        """The latent means of the first periodic dimension, as a slice that shares their memory."""
        return p.latents.mean[:, self._problem.kernel.circular.argmax()]


def surrogate(problem: Problem) -> Problem:
    """A problem that ranks starts in the same way for less: sparse for exact, and RBF for a mixture of them."""
    structure = problem.structure
    n_rows = len(problem.values)
    if structure.borrows_noise:
        structure = structure._replace(bayesian=True, n_inducing=structure.n_inducing or min(_RACE_INDUCING, n_rows))
    if structure.bayesian:
        families = tuple("rbf" if isinstance(FAMILIES[name], Radial) else name for name in problem.kernel.families)
        problem = problem._replace(kernel=Kernel(families, as_mixture=True))
    n_groups = Observations.of(problem.values).patterns.shape[1]
    max_exact_rows = max(_EXACT_RACE_ROWS / n_groups ** (1 / 3), _RACE_INDUCING)
    if structure.n_inducing is None and n_rows > max_exact_rows:
        structure = structure._replace(n_inducing=_RACE_INDUCING)
    return problem._replace(structure=structure)
