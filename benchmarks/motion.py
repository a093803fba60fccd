"""Posing, tracking and gap filling on captured motion, each beside a plain method.

    GPLVM_DATA=... ./run python benchmarks/motion.py [speed] [tracking] [actors] [treadmill] [generating]
        [gaps] [hidden] [folds]

With no names it runs them all, in about an hour. Run nothing else beside `speed`.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from gplvm import BayesianGPLVM, DynamicalGPLVM, mocap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import captures
from captures import SIX_MARKERS, joint_error

DATA = Path(os.environ["GPLVM_DATA"])
CM = 2.54 / 0.45  # in CMU's unit of length


def timed(call: Callable, inputs: Iterable) -> tuple[list, np.ndarray]:
    """The results, and the milliseconds that each took."""
    results, times = [], []
    for given in inputs:
        began = perf_counter()
        results.append(call(given))
        times.append(1000 * (perf_counter() - began))
    return results, np.array(times)


def speed() -> pd.DataFrame:
    *clips, truth = captures.cmu_walks(DATA)
    (style,), (fitting,) = timed(mocap.StyleModel(progress=False).fit, [clips])
    markers, rows = captures.dropping_markers(truth, SIX_MARKERS), {}
    compiling = timed(lambda some: style.track(some, SIX_MARKERS), [markers[:2]])[1][0]
    print(f"Fitting takes {fitting / 1000:.0f} s, and compiling the solvers {compiling / 1000:.0f} s")

    def add(name: str, solve: Callable, inputs: Iterable) -> None:
        positions, ms = timed(solve, inputs)
        rows[name] = {"mean ms": ms.mean(), "median ms": np.median(ms), "95% ms": np.quantile(ms, 0.95)}
        rows[name]["joint error"] = joint_error(np.array(positions), truth.positions())

    tracker = style.tracker(SIX_MARKERS)
    add("tracker.step", lambda frame: tracker.step(frame).motion.positions()[0], markers)
    for joints in (SIX_MARKERS, ["lhand", "rhand", "lfoot"]):
        targets = [captures.handles(truth, frame, joints) for frame in range(len(truth))]
        add(f"pose, {len(joints)} targets", lambda own: style.pose(own).motion.positions()[0], targets)
        for damping in (0.02, 0.1, 0.5):
            plain = partial(captures.damped_least_squares, captures.mean_pose(clips), damping=damping)
            add(f"least squares, {len(joints)} targets, damping {damping}", plain, targets)
    return pd.DataFrame(rows).T


def tracking() -> pd.DataFrame:
    walks, rows = captures.cmu_walks(DATA), {}
    for number, truth in enumerate(walks):
        clips = walks[:number] + walks[number + 1 :]
        style = mocap.StyleModel(progress=False).fit(clips)
        rows[f"35_{number + 1:02}"] = captures.tracking_ratios(style, clips, truth, SIX_MARKERS, smooth=False)
    return pd.DataFrame(rows).T


@cache
def ten_walks() -> mocap.StyleModel:
    return mocap.StyleModel(progress=False).fit(captures.cmu_walks(DATA))


def actors() -> pd.DataFrame:
    """Subject 35's style on other people, from six markers that are 3 to 10 cm from their joints."""
    style, rows = ten_walks(), {}
    for number, name in enumerate(["02_01", "07_01", "07_02"]):
        clip = mocap.read(DATA / "mocap" / "cmu" / f"{name}.amc").resample(30)
        truth, toes = clip.positions(), captures.numbers(clip, ["ltoes", "rtoes"])
        for seed in range(10 + 3 * number, 13 + 3 * number):
            markers = captures.on_skin(clip, SIX_MARKERS, 3 / CM, 10 / CM, seed)
            styles = style, style.calibrate(markers, SIX_MARKERS)
            before, after = (own.track(markers, SIX_MARKERS).motion.positions() for own in styles)
            errors = CM * joint_error(before, truth), CM * joint_error(after, truth)
            slides = captures.sliding(after, truth, toes) / captures.sliding(truth, truth, toes)
            rows[name, seed] = *errors, 1 - errors[1] / errors[0], slides
    return pd.DataFrame(rows, ["before, cm", "after, cm", "cut", "sliding"]).T


def treadmill() -> pd.DataFrame:
    """Calibrate on the first half, and predict every fourth marker in the second half without it."""
    take, rows = mocap.read_markers(DATA / "mocap" / "markers" / "treadmill_walk.trc"), {}
    first, second = np.array_split(take.positions, 2)
    fitted = ten_walks().calibrate(replace(take, positions=first))
    for fold in range(4):
        gappy = second.copy()
        gappy[:, fold::4] = np.nan
        rows[fold] = {"mm": joint_error(fitted.track(gappy).markers[:, fold::4], second[:, fold::4])}
    return pd.DataFrame(rows).T


def generating() -> pd.DataFrame:
    """Thirty seconds along a figure of eight, with sliding and jerk as shares of the training clips'."""
    walks, angles, rows = captures.cmu_walks(DATA), np.linspace(0, 2 * np.pi, 2000), {}
    path, toes = (
        105 * np.column_stack([np.sin(angles), np.sin(2 * angles) / 2]),
        captures.numbers(walks[0], ["ltoes", "rtoes"]),
    )

    def roughness(motion: mocap.Motion) -> np.ndarray:
        return np.array([captures.sliding(*[motion.positions()] * 2, toes), captures.jerk(motion.positions())])

    for seed in range(5):
        motion = ten_walks().generate(30, path=path, random_state=seed).motion
        stray = CM * cdist(motion.positions()[:, 0, ::2], path).min(1).max()
        rows[seed] = stray, *roughness(motion) / np.mean([roughness(walk) for walk in walks], 0)
    return pd.DataFrame(rows, ["farthest, cm", "sliding", "jerk"]).T


def gaps() -> pd.DataFrame:
    recording, rows = mocap.read_markers(DATA / "mocap" / "c3d" / "markers_analogs.c3d"), {}
    cases = {f"30 markers, seed {seed}": captures.with_gaps(recording, 30, seed)[0] for seed in range(3)}
    dark = (np.arange(len(recording.positions)) % 150 >= 50) & (np.arange(len(recording.positions)) % 150 < 100)
    cases["all at once"] = replace(recording, positions=np.where(dark[:, None, None], np.nan, recording.positions))
    for name, gappy in cases.items():
        hidden = np.isnan(gappy.positions[..., 0]) & ~np.isnan(recording.positions[..., 0])
        with warnings.catch_warnings(action="ignore"):
            (ours,), (ms,) = timed(lambda own: mocap.fill_gaps(own, progress=False).positions, [gappy])
        fills = {"ours, mm": ours, "splines, mm": captures.spline_filled(gappy.positions)}
        rows[name] = {key: joint_error(own[hidden], recording.positions[hidden]) for key, own in fills.items()}
        rows[name]["seconds"] = ms / 1000
    return pd.DataFrame(rows).T


def shares_of_nearest(walks: list[str], seed: int) -> pd.Series:
    table, options = captures.angle_table(DATA), {"random_state": seed, "progress": False}
    nearest = captures.hidden_errors(table, walks, captures.nearest_neighbour)
    fills = {
        "with dynamics": captures.with_dynamics(DynamicalGPLVM(**options)),
        "without": captures.without_dynamics(BayesianGPLVM(**options)),
    }
    return pd.concat({name: captures.hidden_errors(table, walks, fill) / nearest for name, fill in fills.items()})


def hidden() -> pd.DataFrame:
    return pd.DataFrame({f"seed {seed}": shares_of_nearest(captures.TEST_WALKS, seed) for seed in range(5)}).T


def folds() -> pd.DataFrame:
    walks = captures.angle_table(DATA).xs("walk", level="motion").index.unique()
    return pd.DataFrame({f"fold {fold}": shares_of_nearest(walks[fold::5], 0) for fold in range(5)}).T


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, tracking, actors, treadmill, generating, gaps, hidden, folds)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(name, parts[name]().round(3).to_string(), sep="\n", end="\n\n", flush=True)
