"""The ids and the times of synthetic subjects."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from gplvm.residuals.subjects.trend import are_shared
from gplvm.residuals.subjects.visits import Visits
from gplvm.residuals.synthetic.disclosure import MIN_SUBJECTS

_MAX_SUBJECTS = 2000  # whose times are kept
_DECIMALS = 9  # to which a sum of steps is rounded


class Schedules(NamedTuple):
    """How many rows some training subjects have and at what times, and where new ids may begin."""

    sizes: np.ndarray  # (S,)
    times: np.ndarray  # each subject's in turn, ascending; empty if there are no times
    id_prefix: str  # that no real id starts with; empty if ids are numbers
    first_id: int  # above every real id, if they are numbers

    @classmethod
    def of(cls, ids: pd.Series, visits: Visits, rng: np.random.Generator) -> "Schedules":
        is_dated = ~np.isnan(visits.times)
        if is_dated.any():
            visits = visits.take(is_dated)
        subjects = list(visits.each_subject())
        kept = [subjects[number] for number in rng.permutation(len(subjects))[:_MAX_SUBJECTS]]
        times = visits.times[np.concatenate(kept)] if is_dated.any() else np.zeros(0)
        sizes = np.array([len(rows) for rows in kept])

        ids = pd.Series(ids.dropna().unique().tolist())
        if is_numeric_dtype(ids) and not is_bool_dtype(ids) and ids.abs().max() < 2**53:
            return cls(sizes, times, id_prefix="", first_id=int(ids.max()) + 1)
        prefix = "new-"
        while ids.astype(str).str.startswith(prefix).any():
            prefix += "new-"
        return cls(sizes, times, prefix, first_id=1)

    def ids(self, subjects: np.ndarray) -> pd.Series:
        """An id that no real subject has, for each of these numbers from zero."""
        numbers = pd.Series(subjects + self.first_id)
        return self.id_prefix + numbers.astype(str) if self.id_prefix else numbers

    def draw(self, n: int, rng: np.random.Generator) -> Visits:
        """The visits of n new subjects, which copy no real subject's unless many share them.

        The number of visits, the first time, and each step to the next visit all come from different subjects. No
        record is longer than a few real ones are, or its last steps could only be those of the longest.
        """
        most_visits = np.sort(self.sizes)[-MIN_SUBJECTS:][0]
        sizes = rng.choice(self.sizes, n).clip(max=most_visits)
        subjects = np.repeat(np.arange(n), sizes)
        if not len(self.times):
            return Visits.of(subjects)

        real_firsts = self.sizes.cumsum() - self.sizes
        firsts = sizes.cumsum() - sizes
        times = np.empty(len(subjects))
        times[firsts] = _draw_first_times(self.times[real_firsts], _resolution(self.times), n, rng)
        for position in range(1, sizes.max()):
            rows = firsts[sizes > position] + position
            donors = rng.choice(real_firsts[self.sizes > position], len(rows)) + position
            times[rows] = times[rows - 1] + (self.times[donors] - self.times[donors - 1])
        times = times.round(_DECIMALS)

        # Months and years are of uneven lengths, so a sum of them may overshoot the last time by a little.
        grid = np.unique(self.times)
        is_on_grid = are_shared(self.times) and len(grid) > 1
        tolerance = (grid[-1] - grid[-2]) / 2 if is_on_grid else 0
        is_kept = times <= grid[-1].round(_DECIMALS) + tolerance
        if is_on_grid:
            times = grid[np.interp(times, grid, np.arange(len(grid))).round().astype(int)]
        return Visits.of(subjects[is_kept], times[is_kept])


def _draw_first_times(real: np.ndarray, resolution: float, n: int, rng: np.random.Generator) -> np.ndarray:
    """A time that several subjects begin at is kept. Any other may identify one, so it moves towards another's."""
    real = np.sort(real)
    chosen = rng.integers(len(real), size=n)
    ranks = np.abs(chosen + MIN_SUBJECTS * rng.uniform(-1, 1, n))  # reflected at the first
    ranks = np.abs(len(real) - 1 - np.abs(len(real) - 1 - ranks))  # and at the last
    shifts = np.interp(ranks, np.arange(len(real)), real) - real[chosen]
    _, positions, counts = np.unique(real, return_inverse=True, return_counts=True)
    is_common = counts[positions[chosen]] >= MIN_SUBJECTS
    return real[chosen] + np.where(is_common, 0, resolution * np.round(shifts / resolution))


def _resolution(times: np.ndarray) -> float:
    """The largest unit of which all the differences between these times are multiples, such as a day."""
    offsets = times - times.min()
    for decimals in range(_DECIMALS):
        scaled = offsets * 10**decimals
        if scaled.max() < 2**53 and np.allclose(scaled, scaled.round(), rtol=0, atol=1e-4):
            return max(int(np.gcd.reduce(scaled.round().astype(np.int64))), 1) / 10**decimals
    return 10.0**-_DECIMALS
