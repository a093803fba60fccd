"""The runs of greatest expected improvement when each is taken alone. A batch is then filled from these."""

from collections.abc import Sequence

import numpy as np

from gplvm.transfer.design.acquisition import expected_improvement, keep_measured, stratified_normal
from gplvm.transfer.design.failures import FailureModel
from gplvm.transfer.design.hypervolume import HypervolumeScalarisation
from gplvm.transfer.design.region import FeasibleRegion, exclude_points
from gplvm.transfer.design.responses import FinishedRuns, ResponseModel
from gplvm.transfer.design.space import MIN_SEPARATION, SearchSpace

# These trade time for accuracy.
_N_DRAWS = 256  # of each run's result
_MIN_SIZE = 128  # the fewest runs on the shortlist, if the pool has so many that differ
_SIZE_PER_RUN = 4  # a large batch has this many for each of its runs
_MAX_CLASS_LEADERS = 256  # the most runs that are added as the best of their class
_N_INCUMBENTS = 48  # the finished runs that a new one is compared with
_N_LEADERS = 6  # the best of the shortlist, about which each round of the local search looks
_N_LEADING_INCUMBENTS = 2  # and the best finished runs, likewise
_N_PERTURBATIONS = 32  # random steps from each of those; a round adds as many of the best to the shortlist
_STEP_SIZES = (0.2, 0.05, 0.01)  # of the rounds, as shares of each factor's range
_CHUNK_SIZE = 2000  # points at once, which bounds the memory


class Shortlister:
    """Ranks runs by draws from their marginal distributions. `incumbents` are the finished runs that count."""

    def __init__(
        self,
        responses: Sequence[ResponseModel],
        failures: FailureModel,
        finished: FinishedRuns,
        rng: np.random.Generator,
    ) -> None:
        self._responses = responses
        self._failures = failures
        self._utility = HypervolumeScalarisation.of(responses, _N_DRAWS, rng)
        self._standard_draws = [stratified_normal(_N_DRAWS, rng) for _ in responses]
        self.incumbents = self._most_often_best(finished)

    def shortlist(self, space: SearchSpace, n: int, exploration_factor: float) -> np.ndarray:
        """The runs to consider for a batch of `n`, best first: from the pool, and from a local search."""
        to_beat = self._utility_to_beat(space.pool)
        improvement = self._expected_improvement(space.pool, to_beat, exploration_factor)
        kept = _varied_leaders(space.region, space.pool, improvement, n)
        points = space.pool[kept]
        improvement = improvement[kept]
        if space.pool_is_a_sample:
            for step_size in _STEP_SIZES:
                leaders = points[np.argsort(-improvement)[:_N_LEADERS]]
                starts = np.vstack([leaders, self.incumbents.points[:_N_LEADING_INCUMBENTS]])
                nearby = exclude_points(space.near(starts, _N_PERTURBATIONS, step_size), points)
                if len(nearby):
                    nearby_improvement = self._expected_improvement(nearby, to_beat, exploration_factor)
                    best = np.argsort(-nearby_improvement)[:_N_PERTURBATIONS]
                    points = np.vstack([points, nearby[best]])
                    improvement = np.concatenate([improvement, nearby_improvement[best]])
        return points[np.argsort(-improvement, kind="stable")]

    def _most_often_best(self, finished: FinishedRuns) -> FinishedRuns:
        """The finished runs that win most draws, and then those of the highest mean utility."""
        if not len(finished.points):
            return finished
        utilities = self._utilities_of_finished(finished)
        wins = np.bincount(utilities.argmax(1), minlength=len(finished.points))
        return finished.take(np.lexsort([-utilities.mean(0), -wins])[:_N_INCUMBENTS])

    def _utility_to_beat(self, pool: np.ndarray) -> np.ndarray:
        """The incumbents' best in each draw, or with one objective its mean. Before any run, that of a typical one."""
        if not len(self.incumbents.points):
            return np.full(_N_DRAWS, np.median(self._utility(self._draws(pool[:_MIN_SIZE], 1))))
        best = self._utilities_of_finished(self.incumbents).max(1)
        return np.full(_N_DRAWS, best.mean()) if self._utility.has_one_objective else best

    def _expected_improvement(self, points: np.ndarray, to_beat: np.ndarray, exploration_factor: float) -> np.ndarray:
        """Of each point alone, discounted by the risk of failure."""
        chunks = []
        for start in range(0, len(points), _CHUNK_SIZE):
            chunk = points[start : start + _CHUNK_SIZE]
            improvement = expected_improvement(self._utility(self._draws(chunk, exploration_factor)), to_beat)
            chunks.append(self._failures.discount(improvement, self._failures.success_probability(chunk)))
        return np.concatenate(chunks)

    def _utilities_of_finished(self, runs: FinishedRuns) -> np.ndarray:
        if np.isnan(runs.results).any():
            return self._utility(keep_measured(self._draws(runs.points, 1), runs.results))
        return self._utility([np.tile(results, (_N_DRAWS, 1)) for results in runs.results.T])

    def _draws(self, points: np.ndarray, exploration_factor: float) -> list[np.ndarray]:
        """For each response, its (draws, points) values."""
        draws = []
        for response, standard_draws in zip(self._responses, self._standard_draws, strict=True):
            mean, std = response.marginal(points, rough=True)
            draws.append(mean + np.outer(standard_draws, response.spread_factor(exploration_factor) * std))
        return draws


def _varied_leaders(region: FeasibleRegion, pool: np.ndarray, improvement: np.ndarray, n: int) -> np.ndarray:
    """The positions of the best points that are not near better ones, and of the best point of each class.

    So a batch need not stake all on one spot or class. If there are few such points, the next best are added.
    """
    order = np.argsort(-improvement, kind="stable")
    ranked = pool[order]
    size = max(_MIN_SIZE, _SIZE_PER_RUN * n)
    if len(pool) <= size:
        return order

    ranks: list[int] = []
    remaining = np.arange(len(pool))
    while len(remaining) and len(ranks) < size:
        ranks.append(remaining[0])
        remaining = remaining[region.distances(ranked[remaining], ranked[remaining[0]]) >= MIN_SEPARATION]
    if len(ranks) < _SIZE_PER_RUN * n:
        ranks += list(np.linspace(0, len(pool) - 1, _SIZE_PER_RUN * n).astype(int))
    for classes in ranked.T[region.is_categorical]:
        _, first_of_each_class = np.unique(classes, return_index=True)
        ranks += list(first_of_each_class)
    return order[np.unique(ranks)[: size + _MAX_CLASS_LEADERS]]
