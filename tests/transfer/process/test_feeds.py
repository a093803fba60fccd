"""The amounts that a feed adds, and the times of its changes."""

import numpy as np

from gplvm.transfer.process.feeds import EARLIER, LATER, BalanceResiduals, FeedChanges


def test_the_total_is_the_integral_of_the_rates():
    rng = np.random.default_rng(0)
    for _ in range(20):
        times = np.cumsum(rng.uniform(0.1, 2, 8))
        rates = rng.choice([0, 0, 1.5, 4], 8)
        expected = np.concatenate([[0], np.cumsum(rates[:-1] * np.diff(times))])
        np.testing.assert_allclose(FeedChanges.of_rows(times, rates).total_fed(times), expected, atol=1e-12)


def test_precise_residuals_give_the_true_times_of_the_changes():
    times = np.array([0, 1, 3, 4, 6.5, 7, 8])
    changes = FeedChanges.of_rows(times, np.array([1, 1, 3, 3, 0, 0, 0]))
    for timing, delays in ((LATER, [0, 0.8, 0.1]), (EARLIER, [0, -1.5, -0.4])):
        surplus = np.diff(changes.total_fed(times, np.array(delays)) - changes.total_fed(times))
        residuals = BalanceResiduals(changes, times[:-1], times[1:], surplus, std=np.full(6, 1e-6))
        np.testing.assert_allclose(residuals.estimate_delays(timing), delays, atol=1e-6)
