"""A space-filling batch, for when too little is known to predict the responses."""

import numpy as np

from gplvm.transfer.design.failures import FailureModel
from gplvm.transfer.design.space import SearchSpace, is_well_separated


def space_filling_batch(space: SearchSpace, existing: np.ndarray, failures: FailureModel, n: int) -> np.ndarray:
    """`n` runs, each of which adds least to the discrepancy of the `existing` runs and those before it."""
    region = space.region
    existing = existing[region.is_within_ranges(existing)]
    if region.per_batch_factors:
        pool = _safe_runs(space.pool, failures, 1)
        discrepancy = region.added_discrepancy(pool, existing, among=region.per_batch_factors)
        space = next(space.with_each_batch_setting(pool[np.argsort(discrepancy.round(9), kind="stable")]))

    pool = _safe_runs(space.pool, failures, n)
    discrepancy = region.added_discrepancy(pool, existing)
    distances = np.full(len(pool), np.inf)  # from the nearest run of this batch
    chosen = []
    for _ in range(n):
        # Ties go to the pool's random order, and not to rounding.
        best = np.where(is_well_separated(distances), discrepancy.round(9), np.inf).argmin()
        chosen.append(best)
        discrepancy += region.added_discrepancy(pool, pool[[best]])
        distances = np.minimum(distances, region.distances(pool, pool[best]))
    return pool[chosen]


def _safe_runs(pool: np.ndarray, failures: FailureModel, n: int) -> np.ndarray:
    """The runs that are not likely to fail, or all of them if there are not `n` of those."""
    is_safe = ~failures.is_poor(failures.success_probability(pool))
    return pool[is_safe] if is_safe.sum() >= n else pool
