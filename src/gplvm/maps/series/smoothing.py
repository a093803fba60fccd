"""Kalman smoothing of each column under a damped oscillator, and a model of the mapping's residuals that uses it.

Time is counted in typical steps. `steps` has the time since the row before, which is infinite where a sequence starts.
`rates` is (2, columns): each oscillator's decay, and then its frequency.
"""

from itertools import product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.priors.state_space import log_normaliser, smooth, transitions
from gplvm.runtime.compiling import compiled
from gplvm.runtime.padding import padded

_SHORTEST_PADDED = 128  # rows. Each further length is four times the last.
_MOST_ROWS = 2048  # on which an oscillator is chosen

# The grid from which it is chosen
_N_TIMESCALES = 14  # in equal ratios, from one step to half the total time
_OSCILLATOR_SHAPES = ((1, 0.3), (0.2, 1))  # decay and frequency, times the timescale: nearly Matérn, and ringing
_WHITE_SHARES = (0.99, 0.6, 0.15, 1e-2, 1e-4, 1e-6)  # of a residual's variance


class Oscillators(NamedTuple):
    """The process of each column: a damped oscillator plus white noise, with a total variance of one."""

    decay: Any
    frequency: Any
    white_share: Any


def pad_sequence(array: Array, filler: float) -> np.ndarray:
    """Add rows, up to one of a few lengths, so that sequences share what is compiled."""
    length = _SHORTEST_PADDED
    while length < len(array):
        length *= 4
    return padded(array, length, filler)


def smooth_columns(steps: Array, rates: Array, precision: Array, centre: Array) -> tuple[Array, Array]:
    """The posterior mean and variance of each column, if each entry is observed at `centre` with this precision."""
    mean, var = _smooth(pad_sequence(steps, np.inf), rates, pad_sequence(precision, 0), pad_sequence(centre, 0))
    return mean[: len(steps)], np.maximum(var[: len(steps)], 1e-15)


def fit_oscillators(steps: Array, values: np.ndarray, white_shares: tuple[float, ...]) -> Oscillators:
    """For each column of unit variance, the process on a grid that has the highest marginal likelihood."""
    steps = pad_sequence(steps[:_MOST_ROWS], np.inf)
    values = pad_sequence(values[:_MOST_ROWS], np.nan)
    longest_timescale = max(steps[np.isfinite(steps)].sum() / 2, 2)
    options = product(np.geomspace(1 / longest_timescale, 1, _N_TIMESCALES), _OSCILLATOR_SHAPES, white_shares)
    grid = np.array([(decay * rate, frequency * rate, white) for rate, (decay, frequency), white in options])
    best = np.argmax([_log_likelihoods(steps, values, option) for option in grid], 0)
    return Oscillators(*grid[best].T)


class ResidualProcess(NamedTuple):
    """A Gaussian process for each column's residuals: an offset for each sequence + an oscillator + white noise.

    The residuals of a smooth series are autocorrelated. So those beside a stretch of missing values predict those
    within it, and each entry tells less about the latent path than an independent one would.
    """

    var: np.ndarray  # (D,)
    rates: np.ndarray  # (2, D)
    white: np.ndarray  # (D,), as a share of `var`
    effective_noise: np.ndarray  # (D,), the variance of independent noise that is equally informative

    @classmethod
    def of(cls, steps: Array, residuals: np.ndarray, noise: Array) -> "ResidualProcess":
        """Fit it to the training rows' residuals, which are NaN where missing. The `noise` counts as one more row."""
        counts = (~np.isnan(residuals)).sum(0)
        var = (np.nansum(residuals**2, 0) + noise) / (counts + 1)
        standardised = residuals / np.sqrt(var)
        oscillators = fit_oscillators(steps, standardised, _WHITE_SHARES)
        effective_noise = var * _redundancy_in_time(steps, standardised) * _redundancy_in_columns(standardised, counts)
        return cls(var, np.array([oscillators.decay, oscillators.frequency]), oscillators.white_share, effective_noise)

    def interpolate(self, steps: Array, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of one sequence's residuals where they are missing, given the others.

        The offset has the prior variance `var`, and is integrated out like the constant mean in ordinary kriging.
        """
        observed = ~np.isnan(residuals)
        values = np.nan_to_num(residuals)
        oscillator_share = 1 - self.white
        precision = observed * oscillator_share / self.white
        curve, curve_var = smooth_columns(steps, self.rates, precision, values)

        # What the oscillator does not reproduce of a constant is left for the offset to explain.
        smoothed_constant, _ = smooth_columns(steps, self.rates, precision, np.ones_like(values))
        left_to_offset = 1 - smoothed_constant
        weights = observed * left_to_offset / self.white
        offset_var = 1 / (1 + weights.sum(0))
        offset = offset_var * (weights * values).sum(0)

        # A new sequence may be further from the mapping than those that it was fitted to.
        var = np.maximum(self.var, ((values**2).sum(0) + self.var) / (observed.sum(0) + 1))
        unexplained_share = oscillator_share * curve_var + self.white + left_to_offset**2 * offset_var
        return curve + left_to_offset * offset, var * unexplained_share


def _redundancy_in_time(steps: Array, standardised: np.ndarray) -> np.ndarray:
    """Each column's variance inflation factor, (1 + r) / (1 - r), where r is its autocorrelation at lag one."""
    squared_changes = np.diff(standardised, axis=0)[np.isfinite(steps[1:])] ** 2
    # This is 2 (1 - r), with one more change at r = 0 as a prior.
    mean_square = (np.nansum(squared_changes, 0) + 2) / ((~np.isnan(squared_changes)).sum(0) + 1)
    return np.maximum(4 / mean_square - 1, 1)


def _redundancy_in_columns(standardised: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each column's effective number of copies: the sum of its squared correlations with all columns."""
    normalised = np.nan_to_num(standardised[:_MOST_ROWS]) / np.sqrt(np.minimum(counts, _MOST_ROWS))
    # The correlations are R = X'X. This is the diagonal of R R, without a matrix of columns by columns.
    return np.maximum((normalised * (normalised @ normalised.T @ normalised)).sum(0), 1)


@compiled
def _smooth(steps: Array, rates: Array, precision: Array, centre: Array) -> tuple[Array, Array]:
    decay, frequency = rates
    mean, var, _ = smooth(transitions(steps, decay, frequency), precision, centre)
    return mean, var


@compiled
def _log_likelihoods(steps: Array, values: Array, option: Array) -> Array:
    """Each column's log marginal likelihood, up to a constant, under one decay, frequency and share of white noise."""
    decay, frequency, white_share = option
    observed = ~jnp.isnan(values)
    values = jnp.nan_to_num(values)
    amplitude = jnp.sqrt(1 - white_share)
    moves = transitions(steps, jnp.full(values.shape[1], decay), frequency)
    precision = observed * amplitude**2 / white_share
    log_evidence = log_normaliser(moves, precision, values / amplitude, jnp.zeros_like(values))
    return log_evidence - observed.sum(0) * jnp.log(white_share) / 2
