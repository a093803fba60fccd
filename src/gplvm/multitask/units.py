"""Choosing the centre and the unit by which each task's values are standardised.

Tasks that share their units let one with few rows borrow its mean and scale from the others. So they share them, unless
a task's mean or standard deviation is clearly unlike that of the median task.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.multitask.posterior import TaskPosterior
from gplvm.multitask.rows import TaskRows

# A few rows show only a task's order of magnitude, so it must differ greatly from the median task's.
_FEW_ROWS = 3
_MAGNITUDE_RATIO = 30  # a task that is larger or smaller by this factor is in other units
_CLEAR_OF_ZERO = 3  # if the median task's mean is so many standard deviations from zero, no value is small by chance
# Many rows show a task's mean and standard deviation, so smaller differences count.
_MANY_ROWS = 10
_STD_RATIO = 4  # a task whose standard deviation is larger or smaller by this factor is in other units
_MEAN_DISTANCE = 16  # and so is one whose mean is off by so many of the median task's standard deviations
_OUTLYING = 6  # standard deviations of all fitted values, beyond which a new task is in other units
_MAX_SEPARATE_SHARE = 0.25  # beyond this share of tasks in other units, none is taken to share them
_MIN_LOG_UNIT_STD = 0.3  # of a new task's unit, since the fitted tasks' units may agree by chance


class TaskUnits(NamedTuple):
    """Each task's values are standardised as (value - centre) / unit."""

    centre: np.ndarray  # (P,)
    unit: np.ndarray  # (P,)
    separate: np.ndarray  # (P,), whether they are the task's own, and not the shared ones


class UnitPrior(NamedTuple):
    """The prior on the centre and unit of a new task."""

    centre: float
    unit: float
    log_unit_std: float
    centre_var: float  # in those units
    centred_on_rows: bool = False  # whether `centre` is the mean of the task's own rows


def choose_units(rows: TaskRows, standardize: bool | str) -> TaskUnits:
    """The units of the tasks of a fit. `standardize` says whether each has its own, or is "auto"."""
    tasks = _summarise(rows)
    separate = _in_other_units(tasks, tasks) if standardize == "auto" else np.full(len(tasks), bool(standardize))
    if separate.mean() > _MAX_SEPARATE_SHARE:
        separate[:] = True
    centre = tasks["mean"].to_numpy(copy=True)
    unit = _separate_units(tasks)
    if not separate.all():
        shared = rows.values[~separate[rows.task]]
        centre[~separate] = shared.mean()
        unit[~separate] = _without_rounding(shared.std(), shared.mean()) or abs(shared.mean()) or 1
    return TaskUnits(centre, unit, separate)


def new_task_unit_prior(
    posterior: TaskPosterior, separate: np.ndarray, rows: TaskRows, standardize: bool | str
) -> UnitPrior:
    """The prior on a new task's units, from its rows and the fitted tasks. `separate` is that of the fit's units."""
    none_share = separate.all()
    peers = np.arange(len(separate)) if none_share else np.flatnonzero(~separate)
    centres = posterior.centre[peers]
    log_units = np.log(posterior.unit[peers])
    usual_unit = np.exp(np.median(log_units))
    log_unit_std = float(np.hypot(log_units.std(), _MIN_LOG_UNIT_STD)) if none_share else 0.0
    like_peers = UnitPrior(centres.mean(), usual_unit, log_unit_std, centres.var() / usual_unit**2)
    if not rows.n_rows or standardize is False:
        return like_peers

    fitted_tasks = _summarise(posterior.rows_in_user_units())
    new_task = _summarise(rows)
    distance = np.abs(rows.values - like_peers.centre).mean()
    is_outlying = distance > _OUTLYING * usual_unit * np.sqrt(1 + like_peers.centre_var)
    is_unlike_peers = is_outlying or _in_other_units(new_task, fitted_tasks.iloc[peers]).item()
    if not is_unlike_peers and not none_share:
        return like_peers

    # Two estimates of the log of the unit are weighted by their precisions. That from the task's rows has one of 1.
    unit_of_rows = _separate_units(pd.concat([fitted_tasks, new_task]))[-1]
    peers_weight = 0 if is_unlike_peers else 1 / (1 + log_unit_std**2)
    return UnitPrior(
        centre=new_task["mean"].iloc[0],
        unit=unit_of_rows * (usual_unit / unit_of_rows) ** peers_weight,
        log_unit_std=np.sqrt(1 - peers_weight),
        centre_var=1.0,
        centred_on_rows=True,
    )


def _summarise(rows: TaskRows) -> pd.DataFrame:
    """Each task's `count`, `mean`, `std` and `magnitude`, or roughly its root mean square. Replicates count once."""
    merged = rows.merge_replicates().rows
    by_task = pd.Series(merged.values).groupby(merged.task)
    tasks = pd.DataFrame({"count": by_task.size(), "mean": by_task.mean()})
    tasks["std"] = _without_rounding(by_task.std().fillna(0), tasks["mean"])
    tasks["magnitude"] = np.hypot(tasks["mean"], tasks["std"])
    return tasks


def _without_rounding(std: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The standard deviation, or zero if it is no more than rounding error."""
    return np.where(std > 1e-12 * np.abs(mean), std, 0.0)


def _separate_units(tasks: pd.DataFrame) -> np.ndarray:
    """Each task's standard deviation. One that does not vary is taken to vary by the usual share of its magnitude."""
    varying = tasks[tasks["std"] > 0]
    usual_share = (varying["std"] / varying["magnitude"]).median() if len(varying) else 1
    unit_for_zeros = varying["std"].min() if len(varying) else 1
    guess = np.where(tasks["magnitude"] > 0, tasks["magnitude"] * usual_share, unit_for_zeros)
    return np.where(tasks["std"] > 0, tasks["std"], guess)


def _in_other_units(tasks: pd.DataFrame, peers: pd.DataFrame) -> np.ndarray:
    """Which tasks have rows that are too unlike those of a typical peer to be in its units."""
    other_magnitude = _of_other_magnitude(tasks, _typical_task(peers, _FEW_ROWS))
    typical = _typical_task(peers, _MANY_ROWS)
    other_std = (tasks["std"] > _STD_RATIO * typical["std"]) | (tasks["std"] < typical["std"] / _STD_RATIO)
    other_mean = (tasks["mean"] - typical["mean"]).abs() > _MEAN_DISTANCE * typical["std"]
    has_many_rows = tasks["count"] >= _MANY_ROWS
    return (other_magnitude | (has_many_rows & (other_std | other_mean))).to_numpy(copy=True)


def _of_other_magnitude(tasks: pd.DataFrame, typical: pd.Series) -> pd.Series:
    """Which tasks are far larger or far smaller than a typical one."""
    is_larger = tasks["magnitude"] > _MAGNITUDE_RATIO * typical["magnitude"]
    looks_smaller = tasks["magnitude"].between(0, typical["magnitude"] / _MAGNITUDE_RATIO, "neither")
    looks_smaller &= tasks["std"] < typical["std"] / _MAGNITUDE_RATIO
    # A value or two may be small by chance, unless typical tasks stay clear of zero, or two values are both minute.
    clear_of_zero = abs(typical["mean"]) > _CLEAR_OF_ZERO * typical["std"]
    is_minute = (tasks["count"] > 1) & (tasks["magnitude"] < typical["magnitude"] / _MAGNITUDE_RATIO**2)
    is_no_accident = (tasks["count"] >= _FEW_ROWS) | clear_of_zero | is_minute
    return is_larger | (looks_smaller & is_no_accident)


def _typical_task(tasks: pd.DataFrame, min_rows: int) -> pd.Series:
    """The medians over the tasks that vary and have so many rows. If there are none they are NaN, and prove nothing."""
    return tasks[(tasks["count"] >= min_rows) & (tasks["std"] > 0)].quantile(0.5, interpolation="lower")
