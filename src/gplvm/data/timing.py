"""From users' times and sequence labels to the engine's clock."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype

from gplvm.core.arrays import Array
from gplvm.core.priors.state_space import time_steps


class TimeUnit(NamedTuple):
    """The engine counts time in the training rows' typical step."""

    step: float
    dated: bool  # whether the times are dates, which count in seconds

    @classmethod
    def of(cls, times: ArrayLike | None, numbers: np.ndarray) -> "TimeUnit":
        return cls(_typical_step(cls(1, _are_dates(times)).clock(times, numbers)), _are_dates(times))

    def clock(self, times: ArrayLike | None, numbers: np.ndarray) -> np.ndarray:
        """Each row's sequence, and its time in steps. Without times, a sequence's rows are one step apart."""
        if times is None:
            return np.column_stack([numbers, pd.Series(numbers).groupby(numbers).cumcount()]).astype(float)
        clock = np.column_stack([numbers, _as_numbers(times, len(numbers)) / self.step])
        if _are_dates(times) != self.dated:
            kind = "dates" if self.dated else "numbers"
            raise ValueError(f"The model was fitted with {kind} as its times. Give these times as {kind} too.")
        return clock


def numbered(sequences: ArrayLike | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sequence number, and the labels in order of appearance."""
    labels = _one_per_row("sequences", np.zeros(n_rows, int) if sequences is None else sequences, n_rows)
    numbers, names = pd.factorize(labels)
    return numbers, np.array([plain_label(name) for name in names], dtype=object)


def plain_label(label: Any) -> Any:
    """A label as a model file can hold it."""
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    return label if isinstance(label, int | float) else str(label)


def _are_dates(times: ArrayLike | None) -> bool:
    if times is None or np.ndim(times) != 1:
        return False
    return infer_dtype(pd.Series(times)) in ("datetime64", "datetime", "date", "period")


def _as_numbers(times: ArrayLike, n_rows: int) -> np.ndarray:
    """Times as floats. Dates and durations become seconds."""
    series = _one_per_row("times", times, n_rows).infer_objects()
    if _are_dates(series):
        series = series.dt.start_time if isinstance(series.dtype, pd.PeriodDtype) else pd.to_datetime(series)
        series = series - pd.Timestamp(0, tz=series.dt.tz and "UTC")
    numbers = series.dt.total_seconds() if series.dtype.kind == "m" else pd.to_numeric(series, errors="coerce")
    for row in np.flatnonzero(~np.isfinite(numbers.to_numpy(float, na_value=np.nan)))[:1]:
        raise ValueError(
            f"times holds {series.tolist()[row]!r} in row {row}. Give finite numbers, or dates from pandas.to_datetime."
        )
    return numbers.to_numpy(float)


def _typical_step(clock: np.ndarray) -> float:
    """The median step, without those that are so small that their rows are replicates."""
    steps = time_steps(clock[in_order(clock)])
    steps = steps[np.isfinite(steps) & (steps > 0)]
    if not len(steps):
        raise ValueError(
            "No sequence has rows at two different times, so there are no dynamics to learn. "
            "Check times and sequences, or use BayesianGPLVM."
        )
    return float(np.median(steps[steps > np.quantile(steps, 0.95, method="lower") / 100]))


def in_order(clock: np.ndarray) -> np.ndarray:
    return np.lexsort(clock.T[::-1])


def each_sequence(clock: np.ndarray) -> Iterator[tuple[np.ndarray, Array]]:
    """The rows of each sequence in order of time, and the steps between them."""
    order = in_order(clock)
    for rows in np.split(order, np.flatnonzero(np.diff(clock[order, 0])) + 1):
        yield rows, time_steps(clock[rows])


def _one_per_row(name: str, values: Any, n_rows: int) -> pd.Series:
    if np.shape(values) != (n_rows,):
        raise ValueError(f"{name} has shape {np.shape(values)}. Give one value for each of the {n_rows} rows.")
    series = pd.Series(values)
    for row in np.flatnonzero(series.isna())[:1]:
        raise ValueError(f"{name} is missing in row {row}. Give it a value, or drop the row.")
    return series
