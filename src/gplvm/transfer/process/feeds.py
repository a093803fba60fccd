"""What a run was fed, and when each change of a feed's rate really took place.

A table can state a change only at one of its rows. A feed that started at noon on day 2 is often logged from day 2, or
from day 3. The interval beside such a change then seems to show a rate that the culture never had. So each feed has a
timing: its changes are exact, or each falls at a uniformly distributed time in the interval after its row, or in the
one before. The timing is chosen by the likelihood of the residuals in those intervals.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

# A timing is the side of its row on which a change takes place.
EARLIER = -1
EXACT = 0
LATER = 1
TIMING_NAMES = {EARLIER: "earlier", EXACT: "exact", LATER: "later"}

_UNIFORM_MEAN = 1 / 2  # of the share of its interval by which a change is off
_UNIFORM_VAR = 1 / 12
_STUDENT_DOF = 4  # heavy tails, so that one badly predicted interval does not decide the timing
_MIN_LOG_BAYES_FACTOR = 3.0  # strong evidence, on the scale of Kass and Raftery (1995), is needed to doubt the table


class FeedChanges(NamedTuple):
    """The E changes of one state's feed rate in one run. The first row's rate is a change from zero, and is exact."""

    times: np.ndarray  # (E,)
    sizes: np.ndarray  # (E,), the new rate minus the old
    interval_before: np.ndarray  # (E,), the time since the previous row
    interval_after: np.ndarray  # (E,), and until the next

    @classmethod
    def of_rows(cls, times: np.ndarray, rates: np.ndarray) -> "FeedChanges":
        """From a rate in each row. The last row's never applies."""
        sizes = np.diff(rates[:-1], prepend=0)
        intervals = np.diff(times)
        rows = np.flatnonzero(sizes)
        is_first_row = rows == 0
        return cls(
            times=times[rows],
            sizes=sizes[rows],
            interval_before=np.where(is_first_row, 0, intervals[rows - 1]),
            interval_after=np.where(is_first_row, 0, intervals[rows]),
        )

    def largest_delays(self, timing: int) -> np.ndarray:
        """How long after its row each change may take place. That is negative if it is earlier."""
        return timing * (self.interval_after if timing == LATER else self.interval_before)

    def expected_delays(self, timing: int) -> np.ndarray:
        return _UNIFORM_MEAN * self.largest_delays(timing)

    def sample_delays(self, timing: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """(draws, E) delays, from a Latin hypercube."""
        if timing == EXACT or not len(self.times):
            return np.zeros((n_draws, len(self.times)))
        return stats.qmc.LatinHypercube(len(self.times), seed=rng).random(n_draws) * self.largest_delays(timing)

    def total_fed(self, times: np.ndarray, delays: np.ndarray | float = 0.0) -> np.ndarray:
        """The amount that has been fed by each of n times: (n,), or (draws, n) for (draws, E) delays."""
        elapsed = times[:, None] - (self.times + delays)[..., None, :]
        return elapsed.clip(0) @ self.sizes

    def largest_shortfalls(self, timing: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """(intervals, E): how much less than logged is fed in each interval, if a change has its largest delay."""
        midpoints = self.times + self.expected_delays(timing)
        is_inside = (starts[:, None] < midpoints) & (midpoints < ends[:, None])
        return np.where(is_inside, self.sizes * self.largest_delays(timing), 0)

    def is_beside_a_change(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Which intervals were fed an amount that depends on the timing."""
        if_earlier = self.largest_shortfalls(EARLIER, starts, ends)
        if_later = self.largest_shortfalls(LATER, starts, ends)
        return np.count_nonzero(np.hstack([if_earlier, if_later]), axis=1) > 0


class BalanceResiduals(NamedTuple):
    """By how much one state rose more than its rate and its logged feed explain, in some intervals of one run."""

    changes: FeedChanges
    starts: np.ndarray
    ends: np.ndarray
    values: np.ndarray  # in the state's units
    std: np.ndarray  # of the rate's prediction and of the measurements

    def log_likelihood(self, timing: int) -> float:
        mean, var = self._moments(timing)
        return float(stats.t.logpdf(self.values, _STUDENT_DOF, mean, np.sqrt(var)).sum())

    def estimate_delays(self, timing: int) -> np.ndarray:
        """The best linear estimate of each change's delay, kept within its interval."""
        mean, var = self._moments(timing)
        covariance = -_UNIFORM_VAR * self.changes.largest_shortfalls(timing, self.starts, self.ends)
        shares = _UNIFORM_MEAN + ((self.values - mean) / var) @ covariance
        return shares.clip(0, 1) * self.changes.largest_delays(timing)

    def _moments(self, timing: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of each residual under this timing."""
        shortfalls = self.changes.largest_shortfalls(timing, self.starts, self.ends)
        return -_UNIFORM_MEAN * shortfalls.sum(1), self.std**2 + _UNIFORM_VAR * (shortfalls**2).sum(1)


def choose_timing(residuals: list[BalanceResiduals]) -> int:
    """The timing that best explains the residuals of some runs. It is exact unless another is far likelier."""

    def log_posterior(timing: int) -> float:
        log_prior = 0 if timing == EXACT else -_MIN_LOG_BAYES_FACTOR
        return log_prior + sum(of_run.log_likelihood(timing) for of_run in residuals)

    return max(TIMING_NAMES, key=log_posterior)
