"""The rates of change that runs show: finite differences of each state's measurements, net of its feed.

The inputs of a rate are the mean states and settings over its interval. States are measured at different times, so
they are interpolated by monotone cubics, and averaged by Gauss-Legendre quadrature.

Kinetics change abruptly where a substrate runs out, and slowly elsewhere, which no stationary kernel allows. So a state
that runs out gives a second input with a lengthscale of its own: its saturation x / (x + K), as in Monod's
equation.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from gplvm.data.measurements import ErrorChain
from gplvm.transfer.process.runs import ColumnRoles, ProcessRun

NO_DRIVER = -1  # in place of a state's position, for a rate that is not proportional to any state
# On [-1, 1]. Two nodes would be exact for one cubic, but an interval may span several pieces of another state's curve.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_HALF_SATURATION = 0.1  # K, as a share of the state's standard deviation. The kernel can bend the curve further.


class ObservedRates(NamedTuple):
    """One state's mean rate in each interval between successive measurements of it."""

    conditions: np.ndarray  # (N, nodes, S + K), the states and settings at the nodes of each interval's quadrature
    drive: np.ndarray  # (N,), the mean amount of the driver that the values are divided by, or one
    products: np.ndarray  # (N,)
    values: np.ndarray  # (N,)
    error_scale: np.ndarray  # (N,), a rate's standard deviation if each measurement's were as large as its value
    share_before: np.ndarray  # (N,), as in `ErrorChain`
    share_after: np.ndarray  # (N,)
    run: np.ndarray  # (N,), the position of the run
    starts: np.ndarray  # (N,), the times at which the intervals start
    ends: np.ndarray  # (N,)

    @property
    def chain(self) -> ErrorChain:
        """Successive rates share a measurement, and so its error."""
        follows = (self.run[1:] == self.run[:-1]) & (self.starts[1:] == self.ends[:-1])
        share_before = self.share_before.copy()
        share_before[1:] = np.where(follows, share_before[1:], 0)  # where rates have been left out
        return ErrorChain(np.arange(len(self.values)), share_before, self.share_after)

    def take(self, index: np.ndarray | slice) -> "ObservedRates":
        """The rates with these positions, or under this mask."""
        return ObservedRates(*(field[index] for field in self))

    def per_unit_of(self, driver: int) -> "ObservedRates":
        """The specific rates: those for each unit of the driving state, where there is any of it."""
        rates = self._replace(drive=mean_over_nodes(driver_amounts(self.conditions, driver).clip(0)))
        rates = rates.take(rates.drive > 0)
        return rates._replace(values=rates.values / rates.drive, error_scale=rates.error_scale / rates.drive)


def mean_over_nodes(at_nodes: np.ndarray) -> np.ndarray:
    """Each interval's mean of (N, nodes, ...) values."""
    return np.einsum("q,nq...->n...", _WEIGHTS / 2, at_nodes)


def half_saturations(runs: list[ProcessRun]) -> np.ndarray:
    """Each state's K, or zero unless it runs out: in some run it falls from over a standard deviation to below K.

    A saturation that the runs do not call for would let a few of them explain their rates by the wrong state.
    """
    std = np.nanstd(np.vstack([run.states for run in runs]), axis=0)
    half_saturation = _HALF_SATURATION * std
    runs_out = np.zeros(len(std), bool)
    for run in runs:
        has_been_plentiful = np.logical_or.accumulate(run.states > std)
        runs_out |= (has_been_plentiful & (run.states < half_saturation)).any(0)
    return np.where(runs_out, half_saturation, 0)


def rate_inputs(conditions: np.ndarray, half_saturation: np.ndarray) -> np.ndarray:
    """The conditions, followed by the saturation of each state whose K is not zero."""
    saturating = np.flatnonzero(half_saturation)
    amounts = conditions[..., saturating].clip(0)
    return np.concatenate([conditions, amounts / (amounts + half_saturation[saturating])], axis=-1)


def driver_amounts(conditions: np.ndarray, driver: int) -> np.ndarray:
    """What a specific rate is multiplied by in these conditions: the driving state, or one if there is none."""
    return np.ones(conditions.shape[:-1]) if driver == NO_DRIVER else conditions[..., driver]


def runs_with_every_state(runs: list[ProcessRun], roles: ColumnRoles) -> list[ProcessRun]:
    """The runs that show rates. One that never measures some state is left out, with a warning."""
    usable = []
    for run in runs:
        unmeasured = [name for name, values in zip(roles.states, run.states.T, strict=True) if np.isnan(values).all()]
        if unmeasured:
            warnings.warn(f"{run.description} never measures {unmeasured}, and is left out.", stacklevel=3)
        else:
            usable.append(run)
    if not usable:
        raise ValueError(f"No run measures all of {list(roles.states)}. Leave out the states that are not measured.")
    return usable


def observed_rates(runs: list[ProcessRun], state: int) -> ObservedRates:
    """The rates of one state, over all the runs."""
    return _concatenate([_rates_of_run(run, position, state) for position, run in enumerate(runs)])


def _concatenate(parts: list[ObservedRates]) -> ObservedRates:
    return ObservedRates(*(np.concatenate([getattr(part, name) for part in parts]) for name in ObservedRates._fields))


def _rates_of_run(run: ProcessRun, position: int, state: int) -> ObservedRates:
    is_measured = ~np.isnan(run.states[:, state])
    times = run.times[is_measured]
    values = run.states[is_measured, state]
    durations = np.diff(times)
    net_changes = np.diff(values - run.total_fed[is_measured, state])

    # A measurement's error is proportional to its value, and a difference has the errors of both its ends.
    before = np.abs(values[:-1])
    after = np.abs(values[1:])
    error_scale = np.hypot(before, after)
    divisor = np.where(error_scale > 0, error_scale, 1)
    is_first = np.arange(len(durations)) == 0  # whose neighbour in the chain belongs to another run
    return ObservedRates(
        conditions=_conditions_at_nodes(run, times),
        drive=np.ones(len(durations)),
        products=np.full(len(durations), run.product, dtype=object),
        values=net_changes / durations,
        error_scale=error_scale / durations,
        share_before=np.where(is_first, 0, before / divisor),
        share_after=after / divisor,
        run=np.full(len(durations), position),
        starts=times[:-1],
        ends=times[1:],
    )


def _conditions_at_nodes(run: ProcessRun, times: np.ndarray) -> np.ndarray:
    """The states and settings at the nodes of each interval between these times."""
    durations = np.diff(times)
    nodes = (times[:-1, None] + durations[:, None] * (1 + _NODES) / 2).ravel()
    conditions = np.hstack([_interpolate_states(run, nodes), run.settings_at(nodes)])
    return conditions.reshape(len(durations), len(_NODES), conditions.shape[1])


def _interpolate_states(run: ProcessRun, times: np.ndarray) -> np.ndarray:
    """Smooth curves that never overshoot the measurements. A feed is known, so it is taken out and put back."""
    columns = []
    for net_of_feed, feed in zip((run.states - run.total_fed).T, run.feeds, strict=True):
        is_measured = ~np.isnan(net_of_feed)
        known_times = run.times[is_measured]
        values = net_of_feed[is_measured]
        within = times.clip(known_times.min(), known_times.max())
        if len(values) == 1:
            columns.append(np.repeat(values, len(times)))
        elif (values > 0).all() and not len(feed.times):  # a cubic cannot follow exponential growth, but its log can
            columns.append(np.exp(PchipInterpolator(known_times, np.log(values))(within)))
        else:
            columns.append(PchipInterpolator(known_times, values)(within))
    return np.column_stack(columns) + run.total_fed_at(times)
