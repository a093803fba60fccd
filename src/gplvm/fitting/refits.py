"""Short refits, which show how much of an embedding is chance.

The variational posterior lies round one optimum, and real data has many that are about as good. So the fit is repeated
from the starts that won its race or nearly did, each with another seed and without a tenth of the rows. A refit skips
the race and the choice of a size, and stops early. It is padded to the fit's own shapes, so nothing is compiled again.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.parameters import Latents, Parameters
from gplvm.core.priors.state_space import time_steps
from gplvm.core.priors.temporal import Temporal, site_precision
from gplvm.data.groups import sample_groups
from gplvm.fitting.canonical import active_dimensions, standardise
from gplvm.fitting.initialise.conditional import starts_for
from gplvm.fitting.initialise.resizing import with_all_rows, with_size
from gplvm.fitting.initialise.views import joint_embedding, start_at
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.map_attempt import MapAttempt
from gplvm.fitting.optimise.race import NOISE_HELD, SETTLED, planned_evaluations
from gplvm.fitting.optimise.stages import LINEAR_AT_CHOSEN_SIZE, NEARLY_LINEAR, RACE_ROWS, Optimum, Search, surrogate
from gplvm.fitting.problem import ModelSize, Problem
from gplvm.maps.disagreement import Refits, unrolled
from gplvm.maps.series.smoothing import smooth_columns
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import in_parallel

_N_PARTS = 10  # of the rows, of which each refit leaves out another
_MIN_PARTS = 3  # that must have values in a column, if it is to lose one of them
_EFFORT = 0.35  # the refits' evaluations, together, as a share of the fit's
_MIN_EVALUATIONS = 15  # at the final size, in which new dimensions settle


class _Budget(NamedTuple):
    """The evaluations of one refit."""

    opening: int  # at the size of the race
    closing: int  # at the size that the fit chose


def refit(optimum: Optimum, search: Search, seed: int, monitor: Monitor, *, keeps_inactive: bool) -> Refits | None:
    """Refit a sample of the problem's rows. None if the fit had a warm start, which settles its arrangement.

    With `keeps_inactive`, the dimensions that ARD switches off are part of an embedding too.
    """
    if search.warm_start:
        return None
    rng = np.random.default_rng([seed, 1])  # another stream than the fit's
    whole = optimum.problem
    n_sampled = len(whole.values) if whole.constraint else RACE_ROWS
    rows = sample_groups(np.asarray(whole.prior.groups), n_sampled, rng)
    problem = whole.rows(rows)

    share = _EFFORT / len(optimum.contenders)
    budget = _Budget(
        opening=min(round(share * planned_evaluations(search.n_starts)), search.max_iter),
        closing=min(max(round(share * optimum.evaluations), _MIN_EVALUATIONS), search.max_iter),
    )
    monitor.stage("Refitting", len(optimum.contenders) * sum(budget))
    refitter = _Refitter(problem, optimum.first_size, budget, monitor, keeps_inactive=keeps_inactive)
    parts = _parts(problem, rng)
    seeds = rng.integers(2**31, size=len(optimum.contenders))

    def run(number: int) -> np.ndarray | None:
        return refitter.points(optimum.contenders[number], np.flatnonzero(parts != number), int(seeds[number]))

    points = [each for each in in_parallel(run, range(len(seeds))) if each is not None]
    if not points:
        return None
    original = _points(whole, optimum.parameters, keeps_inactive=True)
    return Refits(rows, original[rows], points)


def _parts(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Number each row's part, which is the same within a group. A row that no refit can do without has -1."""
    groups = np.asarray(problem.prior.groups)
    n_groups = groups.max() + 1
    if problem.constraint or n_groups < _N_PARTS:
        return np.full(len(groups), -1)
    parts = (rng.permutation(n_groups) % _N_PARTS)[groups]
    is_observed = ~np.isnan(problem.values)
    n_parts_with_column = sum(is_observed[parts == part].any(0) for part in range(_N_PARTS))
    has_rare_column = is_observed[:, n_parts_with_column < _MIN_PARTS].any(1)
    return np.where(has_rare_column, -1, parts)


class _Refitter:
    """Makes refits of one problem."""

    def __init__(
        self, problem: Problem, first_size: ModelSize, budget: _Budget, monitor: Monitor, *, keeps_inactive: bool
    ) -> None:
        self._problem = problem
        self._first_size = first_size
        self._budget = budget
        self._monitor = monitor
        self._keeps_inactive = keeps_inactive

    def points(self, start: int, rows: np.ndarray, seed: int) -> np.ndarray | None:
        """Fit some rows from the start of this number, and give NaN for the others. None if the start fails."""
        problem = self._problem.rows(rows)
        try:
            attempt = self._opening(problem, start, seed)
        except np.linalg.LinAlgError:
            return None
        opened = attempt.arranged.problem
        if (opened.kernel, opened.structure) != (problem.kernel, problem.structure):
            attempt = self._attempt(problem, _carried_over(attempt, problem, seed))
        attempt.advance(self._budget.closing, hold_noise=problem.structure.borrows_noise)
        if not np.isfinite(attempt.value):
            return None

        fitted = _points(problem, attempt.parameters, keeps_inactive=self._keeps_inactive)
        points = np.full((len(self._problem.values), fitted.shape[1]), np.nan)
        points[rows] = fitted
        return points

    def _opening(self, problem: Problem, start: int, seed: int) -> MapAttempt:
        """The start after its heat. One that is made at the final size has none."""
        if start == LINEAR_AT_CHOSEN_SIZE:
            return self._attempt(surrogate(problem), starts_for(surrogate(problem)).nearly_linear())
        if problem.view_widths:
            embedding = joint_embedding(problem, seed, isomap=start > 0)
            attempt = self._attempt(problem, start_at(embedding, problem, seed), embedding.points)
        else:
            raced = surrogate(problem.resize(self._first_size))
            starts = starts_for(raced)
            if start == NEARLY_LINEAR:
                make_start = starts.nearly_linear
            else:
                make_start = starts.varied(start + 1, np.random.default_rng(seed))[start]
            attempt = self._attempt(raced, make_start())
        n_held = min(NOISE_HELD, self._budget.opening)
        return attempt.advance(n_held, SETTLED, hold_noise=True).advance(self._budget.opening - n_held, SETTLED)

    def _attempt(self, problem: Problem, start: Parameters, rough_embedding: np.ndarray | None = None) -> MapAttempt:
        n_rows = len(self._problem.values)
        arranged = Arrangement(problem, may_relax=True, n_rows=n_rows, rough_embedding=rough_embedding)
        return MapAttempt(arranged, start, report=lambda _: self._monitor.advance())


def _carried_over(attempt: MapAttempt, problem: Problem, seed: int) -> Parameters:
    """A start for the problem itself, from an attempt at its surrogate, which may have another size."""
    opened = attempt.arranged.problem
    p = standardise(opened.kernel, opened.prior, attempt.parameters)
    if problem.size.n_inducing and opened.size != problem.size:
        p = with_size(p, problem, seed)
    return with_all_rows(p, problem, np.arange(len(problem.values)))


def _points(problem: Problem, p: Parameters, *, keeps_inactive: bool) -> np.ndarray:
    """The latent means as a finished fit would have them, unrolled, and without any observed inputs."""
    p = standardise(problem.kernel, problem.prior, p)
    if isinstance(problem.prior, Temporal):  # whose parameters are sites
        assert p.dynamics is not None
        steps = time_steps(problem.prior.clock)
        latents = Latents(*smooth_columns(steps, p.dynamics[1:], site_precision(p), p.latents.mean))
    else:
        latents, _ = problem.prior.marginals(problem.kernel, p, np.ones(len(problem.values)))
    is_kept = ~problem.prior.observed
    if not keeps_inactive:
        is_kept = is_kept & active_dimensions(problem.prior, latents)
    return unrolled(np.asarray(latents.mean)[:, is_kept], np.flatnonzero(problem.kernel.circular[is_kept]))
