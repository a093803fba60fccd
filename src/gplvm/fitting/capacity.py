"""Choosing the number of dimensions and of inducing points by held-out prediction.

The bound cannot choose. It rewards dimensions that only absorb the noise of a few columns, and on a table of few rows
it rewards a mapping that bends through every one of them. Both make predictions worse. So the size is doubled, with a
short fit each time, for as long as the errors of `validation.py` do not clearly rise.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.parameters import Latents, Parameters
from gplvm.core.posterior import Posterior
from gplvm.fitting.canonical import active_dimensions, standardise
from gplvm.fitting.initialise.conditional import starts_for
from gplvm.fitting.initialise.inducing import nystrom_error
from gplvm.fitting.initialise.resizing import with_inducing_points, with_more_dimensions
from gplvm.fitting.limits import SizeLimits
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.map_attempt import MapAttempt
from gplvm.fitting.problem import ModelSize, Problem
from gplvm.fitting.validation import Validation, paired_z_score
from gplvm.maps.metric import mean_metric
from gplvm.runtime.progress import Monitor

_EVALUATIONS = 25  # for each size. From the smaller fit, that ranks the sizes as a full optimisation does.
_MAX_NYSTROM_ERROR = 0.1  # the variance that the inducing points leave, over the noise, below which more cannot help
_ROWS_PER_INDUCING = 4  # with more rows, a mapping cannot hide missing dimensions by bending through each row
_CLEAR = 1.0  # standard errors, beyond which two held-out errors count as different


class SizeChoice(NamedTuple):
    """The size that predicts best, and its short fit."""

    size: ModelSize
    parameters: Parameters  # for the `rows` that were not held out
    rows: np.ndarray
    at_limit: bool  # it grew as far as it may, and is still short of dimensions or inducing points
    restarted: bool  # it comes from the nearly linear start, and not from the fit that was given


class _Candidate(NamedTuple):
    """A short fit to the rows that are not held out."""

    problem: Problem
    parameters: Parameters
    posterior: Posterior
    errors: np.ndarray  # of each held-out trial
    restarted: bool  # as in `SizeChoice`


def choose_capacity(
    problem: Problem, p: Parameters, limits: SizeLimits, max_iter: int, rng: np.random.Generator, monitor: Monitor
) -> SizeChoice | None:
    """The size that predicts best, starting from the fit `p`. None if that is plainly large enough."""
    could_memorise = len(problem.values) < _ROWS_PER_INDUCING * problem.size.n_inducing
    if not (could_memorise or _uses_every_dimension(problem, p) or _lacks_inducing_points(problem, p)):
        return None
    validation = Validation(problem, limits.largest.n_dims, rng)
    search = _SizeSearch(validation, min(_EVALUATIONS, max_iter), int(rng.integers(2**31)), monitor)
    best = search.best_from(_take_rows(p, validation.rows), limits)

    size = best.problem.size
    if size.n_inducing == len(validation.rows):  # one for each row, so the held-out rows bring theirs
        size = size._replace(n_inducing=limits.largest.n_inducing)
    at_limit = _is_at_limit(best, problem.size, limits.largest)
    return SizeChoice(size, best.parameters, validation.rows, at_limit, best.restarted)


class _SizeSearch:
    """Short fits of several sizes, each of which starts from another."""

    def __init__(self, validation: Validation, evaluations: int, seed: int, monitor: Monitor) -> None:
        self._validation = validation
        self._evaluations = evaluations
        self._seed = seed
        self._monitor = monitor

    def best_from(self, start: Parameters, limits: SizeLimits) -> _Candidate:
        """The best size. If no larger one beats the first, and that uses all its dimensions, half as many are tried."""
        first = self._fit_no_worse_than_linear(start, restarted=False)
        best = self._grow(first, limits.largest)
        may_shrink = limits.min_dims < first.problem.size.n_dims
        if best is first and may_shrink and _uses_every_dimension(first.problem, first.parameters):
            smaller = self._fit(_halve_dimensions(first, limits.min_dims), restarted=first.restarted)
            if paired_z_score(smaller.errors, first.errors) > _CLEAR:
                return smaller
        return best

    def _grow(self, first: _Candidate, largest: ModelSize) -> _Candidate:
        """Double whatever the latest fit is short of, until that does clear harm, and give the best."""
        latest = first
        best = first
        while True:
            size = self._next_size(latest, largest)
            if size == latest.problem.size:
                return best
            candidate = self._fit_no_worse_than_linear(self._enlarge(latest, size), restarted=latest.restarted)
            improvement = paired_z_score(candidate.errors, best.errors)
            if improvement > 0:
                best = candidate
            if improvement > -_CLEAR:  # a step that makes no clear difference may lead on to one that does
                latest = candidate
            elif size.n_dims > latest.problem.size.n_dims:  # more inducing points alone may still help
                latest = best
                largest = largest._replace(n_dims=best.problem.size.n_dims)
            else:
                return best

    def _fit_no_worse_than_linear(self, start: Parameters, *, restarted: bool) -> _Candidate:
        """If probabilistic PCA of as many dimensions predicts better, start again from it and keep the better fit."""
        candidate = self._fit(start, restarted=restarted)
        linear_errors = self._validation.linear_errors(candidate.problem.size.n_dims)
        if paired_z_score(linear_errors, candidate.errors) <= 0:
            return candidate
        restart = self._fit(starts_for(candidate.problem).nearly_linear(), restarted=True)
        return restart if paired_z_score(restart.errors, candidate.errors) > 0 else candidate

    def _fit(self, start: Parameters, *, restarted: bool) -> _Candidate:
        """Optimise the relaxed objective briefly at the start's size, and measure the held-out errors."""
        validation = self._validation
        size = ModelSize.of(start.mapping)
        problem = validation.training.resize(size)
        self._monitor.stage(f"Trying {size.n_dims} dimensions and {size.n_inducing} inducing points", self._evaluations)
        arranged = Arrangement(problem, may_relax=True, n_rows=validation.n_rows)
        if start.fills is None:  # a smaller fit may not have needed any
            start = start._replace(fills=validation.filled)
        attempt = MapAttempt(arranged, start, report=lambda _: self._monitor.record(-np.inf))
        attempt.advance(self._evaluations)
        p = standardise(problem.kernel, problem.prior, attempt.parameters)
        posterior = validation.posterior(p, arranged.unknowns)
        return _Candidate(problem, p, posterior, validation.errors(p, posterior), restarted)

    def _next_size(self, fit: _Candidate, largest: ModelSize) -> ModelSize:
        """The next size to try. More dimensions need more inducing points to span them."""
        n_dims, n_inducing = fit.problem.size
        doubled_dims = min(2 * n_dims, largest.n_dims)
        lacks_dims = doubled_dims > n_dims and (
            _uses_every_dimension(fit.problem, fit.parameters)
            or paired_z_score(self._validation.linear_errors(doubled_dims), fit.errors) > _CLEAR
        )
        if lacks_dims:
            n_dims = doubled_dims
        if lacks_dims or _lacks_inducing_points(fit.problem, fit.parameters):
            n_inducing = max(n_inducing, min(2 * n_inducing, largest.n_inducing, len(fit.problem.values)))
        return ModelSize(n_dims, n_inducing)

    def _enlarge(self, fit: _Candidate, size: ModelSize) -> Parameters:
        """A start of a larger size, whose new dimensions come from the fit's residuals."""
        p = fit.parameters
        n_added = size.n_dims - fit.problem.size.n_dims
        if n_added:
            residuals = fit.problem.process_targets(p.mapping) - fit.posterior.f.mean(p.latents.mean)
            p = with_more_dimensions(p, np.nan_to_num(residuals), n_added, self._seed)
        return with_inducing_points(p, size.n_inducing, self._seed)


def _take_rows(p: Parameters, rows: np.ndarray) -> Parameters:
    mean, var = p.latents
    latents = Latents(mean[rows], None if var is None else var[rows])
    return p._replace(latents=latents, fills=None if p.fills is None else p.fills[rows])


def _is_at_limit(fit: _Candidate, first: ModelSize, largest: ModelSize) -> bool:
    """Whether the fit grew to the most dimensions or inducing points that it may have, and is still short of them."""
    size = fit.problem.size
    if first.n_dims < size.n_dims == largest.n_dims and _uses_every_dimension(fit.problem, fit.parameters):
        return True
    grew_to_most_inducing = first.n_inducing < size.n_inducing == largest.n_inducing
    return grew_to_most_inducing and _lacks_inducing_points(fit.problem, fit.parameters)


def _uses_every_dimension(problem: Problem, p: Parameters) -> bool:
    latents = standardise(problem.kernel, problem.prior, p).latents
    return bool(active_dimensions(problem.prior, latents).all())


def _lacks_inducing_points(problem: Problem, p: Parameters) -> bool:
    """Whether the inducing points leave so much of the mapping's variance that more could help."""
    mapping = p.mapping
    share = nystrom_error(
        problem.kernel, np.asarray(mapping.lengthscales), np.asarray(p.latents.mean), np.asarray(mapping.inducing)
    )
    return bool(mapping.signal * share > _MAX_NYSTROM_ERROR * mapping.noise.mean())


def _halve_dimensions(fit: _Candidate, n_pinned: int) -> Parameters:
    """Keep the half of the dimensions along which the decoded rows move most, and the first `n_pinned`."""
    mean = np.asarray(fit.parameters.latents.mean)
    importance = np.diag(mean_metric(fit.posterior.f, mean)) * mean.var(0)
    importance[:n_pinned] = np.inf
    n_kept = max(len(importance) // 2, n_pinned)
    most_important = np.argsort(-importance, kind="stable")[:n_kept]
    return fit.parameters.take(np.sort(most_important))
