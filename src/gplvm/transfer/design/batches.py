"""The optimiser of experiments. It fills a batch greedily from a shortlist, and each run maximises

    E max(utility - the best utility of the runs that are finished, pending or before it, 0) * P(the run works)

With cheaper tasks, that is multiplied by each one's weight in `fidelities`. No two runs of a batch are near twins.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gplvm.transfer.design.acquisition import JointResults, expected_improvement, keep_measured
from gplvm.transfer.design.failures import FailureModel
from gplvm.transfer.design.fidelities import Fidelities
from gplvm.transfer.design.hypervolume import HypervolumeScalarisation
from gplvm.transfer.design.region import FeasibleRegion, distinct_points
from gplvm.transfer.design.responses import FinishedRuns, PlannedRuns, ResponseModel
from gplvm.transfer.design.shortlist import Shortlister
from gplvm.transfer.design.space import SearchSpace, is_well_separated

_N_DRAWS = 1024  # trades time for accuracy
_N_BATCH_SETTINGS = 4  # of the factors that are the same for a whole batch, for each of which a batch is filled


class ChosenRun(NamedTuple):
    """One run of a batch, and what to expect of it."""

    point: np.ndarray
    task: int  # as in `PlannedRuns`
    acquisition: float
    p_improves: float  # on the runs that are finished, pending or before it
    p_works: float  # that it does not fail
    p_acceptable: float  # that it keeps every response within its range
    results: np.ndarray  # (responses, draws), of the task to improve at this point
    best_before: np.ndarray  # (responses, draws), the results of the run that it must beat, or NaN if there is none


class BatchOptimiser:
    """Chooses the next runs for one task.

    The standard deviation of a response to maximise or minimise is multiplied by an exploration factor in the search.
    Successive runs of the task take the `exploration_factors` in turn. The reported probabilities do not use them.
    """

    def __init__(
        self,
        responses: Sequence[ResponseModel],
        finished: FinishedRuns,
        rng: np.random.Generator,
        *,
        failures: FailureModel | None = None,
        exploration_factors: Sequence[float] = (1.0,),
        fidelities: Fidelities | None = None,
    ) -> None:
        self._responses = responses
        self._failures = failures or FailureModel()
        self._exploration_factors = exploration_factors
        self._n_finished = len(finished.points)
        self._fidelities = fidelities
        self._utility = HypervolumeScalarisation.of(responses, _N_DRAWS, rng)
        self._seed = int(rng.integers(2**31))
        self._shortlister = Shortlister(responses, self._failures, finished, rng)

    def choose(self, space: SearchSpace, pending: PlannedRuns, n: int) -> list[ChosenRun]:
        """The best batch of `n` runs that it finds."""
        shortlist = self._shortlist(space, len(pending.points), n)
        if not space.region.per_batch_factors:
            return self._fill(space.region, shortlist, pending, n)
        batches = [
            self._fill(space.region, self._shortlist(smaller, len(pending.points), n), pending, n)
            for smaller in islice(space.with_each_batch_setting(shortlist), _N_BATCH_SETTINGS)
        ]
        return max(batches, key=lambda batch: sum(run.acquisition for run in batch))

    def _exploration_factor(self, n_planned: int) -> float:
        """That of the run which follows the finished ones and so many planned ones."""
        return self._exploration_factors[(self._n_finished + n_planned) % len(self._exploration_factors)]

    def _shortlist(self, space: SearchSpace, n_pending: int, n: int) -> np.ndarray:
        """The shortlists for all the exploration factors that the batch will use, together."""
        in_use = dict.fromkeys(self._exploration_factor(n_pending + run) for run in range(n))
        shortlists = [self._shortlister.shortlist(space, n, exploration_factor) for exploration_factor in in_use]
        return distinct_points(np.vstack(shortlists))

    def _fill(self, region: FeasibleRegion, shortlist: np.ndarray, pending: PlannedRuns, n: int) -> list[ChosenRun]:
        """Choose each run in turn, given draws of the results of those before it."""
        draws, best = self._draws_after(pending, shortlist)
        on_shortlist = slice(len(shortlist))
        p_works = self._failures.success_probability(shortlist)
        planned = pending
        batch = []
        for _ in range(n):
            exploration_factor = self._exploration_factor(len(planned.points))
            utilities = self._utility(draws.values(on_shortlist, exploration_factor))
            improvement = expected_improvement(utilities, best.to_beat(utilities))
            weights = self._task_weights(shortlist, planned)
            acquisition = self._failures.discount(weights * improvement, p_works)
            distances = _distances_from_planned(region, shortlist, planned, n_tasks=len(weights))
            is_open = is_well_separated(np.where(weights > 0, distances, 0))
            if not is_open.any():
                raise ValueError("Every candidate is already chosen or pending. Give more candidates, or a smaller n.")
            task, run = np.unravel_index(np.where(is_open, acquisition, -np.inf).argmax(), acquisition.shape)

            results = draws.of_run(int(run))
            utility = self._utility(results).ravel()
            chosen = ChosenRun(
                point=shortlist[run],
                task=int(task),
                acquisition=acquisition[task, run],
                p_improves=(utility > best.utility).mean(),
                p_works=p_works[run],
                p_acceptable=(utility >= 0).mean(),
                results=np.hstack(results).T,
                best_before=best.results,
            )
            batch.append(chosen)
            if chosen.task == 0:
                best.include(results, draws.of_run(int(run), exploration_factor))
            draws.fix(int(run))
            planned = planned.with_run(chosen.point, chosen.task)
        return batch

    def _draws_after(self, pending: PlannedRuns, shortlist: np.ndarray) -> tuple[JointResults, "_BestSoFar"]:
        """Draws whose first runs are the shortlist's, given those of the incumbents and the pending runs."""
        incumbents = self._shortlister.incumbents
        is_complete = ~np.isnan(incumbents.results).any(1)
        incomplete = incumbents.take(~is_complete)
        points = np.vstack([shortlist, incomplete.points, pending.points])
        draws = JointResults(self._responses, points, _N_DRAWS, self._seed)

        best = _BestSoFar(self._utility, len(self._responses))
        for results in incumbents.results[is_complete]:
            known = [np.full((_N_DRAWS, 1), result) for result in results]
            best.include(known, known)
        for run, results in enumerate(incomplete.results, len(shortlist)):
            known = keep_measured(draws.of_run(run), results[None])
            best.include(known, known)
            draws.fix(run)
        for n_planned, task in enumerate(pending.tasks):
            run = len(shortlist) + len(incomplete.points) + n_planned
            if task == 0:
                best.include(draws.of_run(run), draws.of_run(run, self._exploration_factor(n_planned)))
            draws.fix(run)
        return draws, best

    def _task_weights(self, shortlist: np.ndarray, planned: PlannedRuns) -> np.ndarray:
        """The (tasks that may be run, shortlist) weights, which are zero for a run that is not allowed."""
        if self._fidelities is None:
            return np.ones((1, len(shortlist)))
        return self._fidelities.weights(shortlist, planned)


class _BestSoFar:
    """In each draw, the best of the runs that are counted so far."""

    def __init__(self, utility: HypervolumeScalarisation, n_responses: int) -> None:
        self._utility_of = utility
        self.utility = np.full(_N_DRAWS, -np.inf)
        self.results = np.full((n_responses, _N_DRAWS), np.nan)
        self._searched_utility = np.full(_N_DRAWS, -np.inf)

    def include(self, results: list[np.ndarray], searched_results: list[np.ndarray]) -> None:
        """Count a run, from its (draws, 1) results as they are predicted, and as its exploration factor makes them."""
        utility = self._utility_of(results).ravel()
        self.results = np.where(utility > self.utility, np.hstack(results).T, self.results)
        self.utility = np.maximum(self.utility, utility)
        self._searched_utility = np.maximum(self._searched_utility, self._utility_of(searched_results).ravel())

    def to_beat(self, utilities: np.ndarray) -> np.ndarray:
        """What the search compares these utilities with. With no run yet, it is their lowest, so the best mean wins."""
        return np.maximum(self._searched_utility, utilities.min())


def _distances_from_planned(
    region: FeasibleRegion, points: np.ndarray, planned: PlannedRuns, n_tasks: int
) -> np.ndarray:
    """The (tasks, points) distances from the nearest planned run of the same task."""
    distances = np.full((n_tasks, len(points)), np.inf)
    for point, task in zip(*planned, strict=True):
        if task < n_tasks:
            distances[task] = np.minimum(distances[task], region.distances(points, point))
    return distances
