"""Reading a table of a process's runs, which has a row for each time in each run."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.measurements import names_in, numbers_in, require_columns
from gplvm.transfer.process.feeds import FeedChanges

_UNNAMED = "all"  # the name of the only run or product, in a table that has no column for them


class ColumnRoles(NamedTuple):
    """What each column of a table of runs is for."""

    states: tuple[str, ...]
    feeds: tuple[str | None, ...]  # for each state, the column of its feed rate, if it is fed
    settings: tuple[str, ...]
    time: str
    run: str
    product: str | None

    @property
    def feed_columns(self) -> list[str]:
        return [name for name in self.feeds if name]


class ProcessRun(NamedTuple):
    """One run's rows, in order of time. It has S states and K settings."""

    product: Any
    name: Any
    rows: np.ndarray  # (n,), positions in the table
    times: np.ndarray  # (n,)
    states: np.ndarray  # (n, S), with NaN where not measured
    feeds: tuple[FeedChanges, ...]  # of each state. One that is not fed has no changes.
    settings: np.ndarray  # (n, K), each holding until the next row

    @property
    def initial_states(self) -> np.ndarray:
        return self.states[0]

    @property
    def can_be_simulated(self) -> bool:
        """Whether its first row has every state."""
        return not np.isnan(self.initial_states).any()

    @property
    def total_fed(self) -> np.ndarray:
        """(n, S), since the start."""
        return self.total_fed_at(self.times)

    @property
    def description(self) -> str:
        """How a message names it."""
        run = "The run" if self.name == _UNNAMED else f"Run {self.name}"
        return run if self.product == _UNNAMED else f"{run} of {self.product}"

    def settings_at(self, times: np.ndarray) -> np.ndarray:
        """The settings of the latest row at each of these times."""
        return self.settings[np.searchsorted(self.times, times, "right").clip(1) - 1]

    def total_fed_at(self, times: np.ndarray) -> np.ndarray:
        """How much of each state has been fed by each of these times."""
        return np.column_stack([feed.total_fed(times) for feed in self.feeds])

    def with_delays(self, state: int, delays: np.ndarray) -> "ProcessRun":
        """The same run, if the changes of one state's feed took place so long after their rows."""
        feeds = list(self.feeds)
        feeds[state] = feeds[state]._replace(times=feeds[state].times + delays)
        return self._replace(feeds=tuple(feeds))


def read_runs(frame: pd.DataFrame, roles: ColumnRoles) -> list[ProcessRun]:
    """The table's runs. Without the column of runs, it has one for each product."""
    if not isinstance(frame, pd.DataFrame) or not len(frame):
        raise ValueError(f"Give a DataFrame with a row for each time in each run, and columns such as {roles.time!r}.")
    needed = [roles.time, *roles.states, *roles.feed_columns, *roles.settings]
    if roles.product:
        needed.append(roles.product)
    require_columns(frame, needed, "The table")
    labels = [
        names_in(frame[name]) if name in frame else [_UNNAMED] * len(frame) for name in (roles.product, roles.run)
    ]
    times = numbers_in(frame[[roles.time]], allow_missing=False).ravel()
    states = numbers_in(frame[list(roles.states)], allow_missing=True)
    settings = numbers_in(frame[list(roles.settings)], allow_missing=True)
    feed_rates = numbers_in(frame[roles.feed_columns], allow_missing=True)

    runs = []
    for (product, name), rows in pd.Series(times).groupby(labels, sort=False).indices.items():
        rows = rows[np.argsort(times[rows], kind="stable")]
        run = ProcessRun(
            product=product,
            name=name,
            rows=rows,
            times=times[rows],
            states=states[rows],
            feeds=_feed_changes(times[rows], feed_rates[rows], roles),
            settings=pd.DataFrame(settings[rows]).ffill().bfill().to_numpy(),
        )
        _check_run(run, feed_rates[rows], frame.index[rows], roles)
        runs.append(run)
    return runs


def _feed_changes(times: np.ndarray, feed_rates: np.ndarray, roles: ColumnRoles) -> tuple[FeedChanges, ...]:
    rates = np.zeros((len(times), len(roles.states)))
    rates[:, np.array(roles.feeds, bool)] = feed_rates
    return tuple(FeedChanges.of_rows(times, of_state) for of_state in rates.T)


def _check_run(run: ProcessRun, feed_rates: np.ndarray, row_labels: pd.Index, roles: ColumnRoles) -> None:
    """Raise an error if a time is repeated, a feed rate is missing before the last row, or a setting is never given."""
    repeated_times = run.times[1:][np.diff(run.times) == 0]
    if len(repeated_times):
        raise ValueError(
            f"{run.description} has more than one row at {roles.time} {repeated_times[0]:g}. "
            f"Average them, or check that the table has a column {roles.run!r} that tells runs apart."
        )
    missing_feeds = np.argwhere(np.isnan(feed_rates[:-1]))
    if len(missing_feeds):
        row, column = missing_feeds[0]
        raise ValueError(
            f"Row {row_labels[row]}, column {roles.feed_columns[column]!r} is missing. Give its rate, or 0."
        )
    for name, values in zip(roles.settings, run.settings.T, strict=True):
        if np.isnan(values).any():
            raise ValueError(f"{run.description} has no {name!r}. Give it in at least one row.")
