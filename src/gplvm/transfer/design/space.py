"""Where the next batch may be: the user's candidates, or a region, less the runs that must not be made again."""

from collections.abc import Iterator, Mapping

import numpy as np

from gplvm.transfer.design.region import FeasibleRegion, exclude_points

# Two runs of a batch must differ by this share of some factor's range, or in a class. Nearer ones are replicates.
MIN_SEPARATION = 0.05
_MAX_POOL_SIZE = 4096  # runs to predict; a larger region is sampled, and then searched locally
_MIN_BATCH_SETTING_SEPARATION = 0.1  # between the settings that are compared for a whole batch
_MAX_BATCH_SETTINGS_TRIED = 256  # of which most may leave too few runs, if the user's candidates are scattered


class SearchSpace:
    """A `pool` of allowed runs to choose among, which has at least `n` unless fewer exist."""

    def __init__(
        self,
        region: FeasibleRegion,
        candidates: np.ndarray | None,
        excluded: np.ndarray,
        n: int,
        rng: np.random.Generator,
    ) -> None:
        self.region = region
        self._candidates = candidates
        self._excluded = excluded
        self._n = n
        self._rng = rng
        if candidates is None:
            self.pool = exclude_points(region.sample(rng), excluded)[: max(_MAX_POOL_SIZE, n)]
        else:
            self.pool = exclude_points(candidates[region.allows(candidates)], excluded)

    @property
    def pool_is_a_sample(self) -> bool:
        """Whether there are allowed runs outside the pool, which a local search may find."""
        return self._candidates is None and self.region.n_combinations > _MAX_POOL_SIZE

    def near(self, points: np.ndarray, count: int, step_size: float) -> np.ndarray:
        """Allowed runs about these points, as `FeasibleRegion.perturb` makes them."""
        return exclude_points(self.region.perturb(points, count, step_size, self._rng), self._excluded)

    def with_each_batch_setting(self, preferred: np.ndarray) -> Iterator["SearchSpace"]:
        """Smaller spaces, each with one setting of the factors that are the same for a whole batch.

        The settings are those of the `preferred` points in turn, and then of the pool. Each leaves enough runs.
        """
        positions = self.region.per_batch_factors
        points = np.vstack([preferred, self.pool])
        is_found = False
        for _ in range(_MAX_BATCH_SETTINGS_TRIED):
            if not len(points):
                break
            space = self._fixing({k: points[0, k] for k in positions})
            distances = self.region.distances(points, points[0], among=positions)
            if len(space.pool) < self._n:
                points = points[distances > 0]
                continue
            is_found = True
            yield space
            points = points[distances >= _MIN_BATCH_SETTING_SEPARATION]
        if not is_found:
            names = [self.region.factors[k].name for k in positions]
            raise ValueError(f"No one setting of {names} has {self._n} runs left to try. Ask for fewer.")

    def _fixing(self, settings: Mapping[int, float]) -> "SearchSpace":
        return SearchSpace(self.region.fixing(settings), self._candidates, self._excluded, self._n, self._rng)


def is_well_separated(distances: np.ndarray) -> np.ndarray:
    """Which runs are far enough from those planned, given their distances. If none is, the farthest must do."""
    return (distances > 0) & (distances >= min(MIN_SEPARATION * (1 - 1e-9), distances.max()))
