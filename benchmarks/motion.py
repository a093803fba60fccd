"""Posing, tracking and gap filling on captured motion, each beside a plain method.

    GPLVM_DATA=... ./run python benchmarks/motion.py [speed] [tracking] [actors] [treadmill] [between]
        [generating] [dancing] [retargeting] [gaps] [blackouts] [folds]

With no names it runs them all, in under two hours. Run nothing else beside `speed`.
"""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from itertools import permutations, product
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from gplvm import BayesianGPLVM, DynamicalGPLVM, mocap
from gplvm.data.folds import interleaved, splits
from gplvm.mocap.body.anatomy import body_parts
from gplvm.mocap.retargeting.neutral_pose import reference

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import captures, rigs
from tests.support.captures import CM, SIX_MARKERS, joint_error

DATA = Path(os.environ["GPLVM_DATA"])
SEEDS = range(3)


def timed(call: Callable, inputs: Iterable) -> tuple[list, np.ndarray]:
    """The results, and the milliseconds that each took."""
    results = []
    times = []
    for given in inputs:
        began = perf_counter()
        results.append(call(given))
        times.append(1000 * (perf_counter() - began))
    return results, np.array(times)


def speed() -> pd.DataFrame:
    """The time and joint error of each frame of a tenth walk, beside damped least squares."""
    *clips, truth = captures.cmu_walks(DATA)
    (style,), (fitting,) = timed(mocap.StyleModel(progress=False).fit, [clips])
    markers = captures.dropping_markers(truth, SIX_MARKERS)
    _, (compiling,) = timed(lambda frames: style.track(frames, SIX_MARKERS), [markers[:2]])
    print(f"Fitting takes {fitting / 1000:.0f} s, and compiling the solvers {compiling / 1000:.0f} s")

    rows = {}

    def add(name: str, solve: Callable, inputs: Iterable) -> None:
        positions, ms = timed(solve, inputs)
        rows[name] = {"mean ms": ms.mean(), "median ms": np.median(ms), "95% ms": np.quantile(ms, 0.95)}
        rows[name]["joint error"] = joint_error(np.array(positions), truth.positions())

    tracker = style.tracker(SIX_MARKERS)
    add("tracker.step", lambda frame: tracker.step(frame).motion.positions()[0], markers)
    for joints in (SIX_MARKERS, ["lhand", "rhand", "lfoot"]):
        targets = [captures.joint_targets(truth, frame, joints) for frame in range(len(truth))]
        add(f"pose, {len(joints)} targets", lambda frame: style.pose(frame).motion.positions()[0], targets)
        for damping in (0.02, 0.1, 0.5):
            plain = partial(captures.damped_least_squares, captures.mean_pose(clips), damping=damping)
            add(f"least squares, {len(joints)} targets, damping {damping}", plain, targets)
    return pd.DataFrame(rows).T


@cache
def ten_walks(seed: int) -> mocap.StyleModel:
    return mocap.StyleModel(random_state=seed, progress=False).fit(captures.cmu_walks(DATA))


def summary(rows: list[dict]) -> pd.DataFrame:
    return pd.DataFrame(rows).agg(["median", "min", "max"])


def tracking() -> pd.DataFrame:
    """For each later walk, medians over the styles' seeds."""
    walks = captures.cmu_walks(DATA)
    rows = {}
    for (name, truth), seed, smooth in product(captures.later_walks(DATA).items(), SEEDS, (True, False)):
        ratios = captures.tracking_ratios(ten_walks(seed), walks, truth, SIX_MARKERS, smooth)
        rows["smooth" if smooth else "live", name, seed] = ratios
    return pd.DataFrame(rows).T.groupby(level=[0, 1]).median().unstack(0)


def actors() -> pd.DataFrame:
    """Subject 35's style on other people, with four sets of markers for each take and seed."""
    cases = enumerate(product(SEEDS, captures.other_actors(DATA).values(), range(4)))
    return summary([captures.calibration_gain(ten_walks(seed), clip, number) for number, (seed, clip, _) in cases])


def treadmill() -> pd.DataFrame:
    """The error, in millimetres, of markers that are left out of the solve."""
    take = mocap.read_markers(DATA / "mocap" / "markers" / "treadmill_walk.trc")
    return pd.concat(captures.left_out_errors(ten_walks(seed), take) for seed in SEEDS).groupby(level=0).median()


def between() -> pd.DataFrame:
    """From one pose of each later walk to that a stride on, as a share of the error of straight lines."""
    rows = []
    for walk in captures.later_walks(DATA).values():
        clip = walk[20:55]
        truth = clip.positions()
        seconds = (len(clip) - 1) / clip.fps
        found = (ten_walks(seed).generate(seconds, clip[0], clip[-1], random_state=seed).motion for seed in SEEDS)
        error = np.median([joint_error(motion.positions(), truth) for motion in found])
        straight_lines = np.linspace(truth[0], truth[-1], len(clip))
        rows.append({"cm": CM * error, "share": error / joint_error(straight_lines, truth)})
    return summary(rows)


def generating() -> pd.DataFrame:
    """Thirty seconds along a figure of eight, with sliding and jerk as shares of the training clips'."""
    walks = captures.cmu_walks(DATA)
    angles = np.linspace(0, 2 * np.pi, 2000)
    path = 105 * np.column_stack([np.sin(angles), np.sin(2 * angles) / 2])
    toes = captures.numbers(walks[0], captures.TOES)
    learnt = np.concatenate([walk.rotations[:, 1:].reshape(len(walk), -1) for walk in walks])

    def roughness(motion: mocap.Motion) -> np.ndarray:
        positions = motion.positions()
        return np.array([captures.sliding(positions, positions, toes), captures.jerk(positions)])

    usual_roughness = np.mean([roughness(walk) for walk in walks], 0)
    rows = []
    for seed in SEEDS:
        motion = ten_walks(seed).generate(30, path=path, random_state=seed).motion
        sliding, jerk = roughness(motion) / usual_roughness
        hips_on_ground = motion.positions()[:, 0, [0, 2]]
        poses = motion.rotations[:900, 1:].reshape(900, -1)
        window_variances = poses.reshape(15, 60, -1).var(1).sum(1)
        # A replay lasts while the nearest training frame advances by about one.
        nearest_frames = cdist(poses, learnt).argmin(1)
        jumps = np.flatnonzero(np.abs(np.diff(nearest_frames) - 1) > 3)
        rows.append(
            {
                "farthest, cm": CM * cdist(hips_on_ground, path).min(1).max(),
                "sliding": sliding,
                "jerk": jerk,
                "stillest 2 s": np.sqrt(window_variances.min() / learnt.var(0).sum()),
                "longest replay, s": np.diff([0, *jumps, len(poses)]).max() / motion.fps,
            }
        )
    return summary(rows)


def dancing() -> pd.DataFrame:
    """Styles of a dance, of jumps and of the Bandai walks: new motion, and tracking the last quarter of each clip."""
    rows = {}
    for name in ("dance", "jumps", "bandai"):
        clips, later = captures.beyond_walking(DATA, name)
        style = mocap.StyleModel(progress=False).fit(clips)
        joints = captures.six_markers(style.skeleton_)
        errors = [captures.tracking_ratios(style, clips, truth, joints)["error"] for truth in later]
        rows[name] = captures.generation_ratios(style, clips) | {"tracking, worst clip": max(errors)}
    return pd.DataFrame(rows).T


def retargeting() -> pd.DataFrame:
    """Degrees by which joints differ from the source's, between all pairs of rigs.

    The Bandai rig does not stand at rest, so its flat feet are taken to be those that retargeting finds.
    """
    files = [
        "cmu/35_01.amc",
        "cmu/02_04.amc",
        "bvh/cmu_01_01.bvh",
        "bvh/cmu_3dsmax_131_03.bvh",
        "bvh/cmu_daz_10_03.bvh",
        "bvh/bandai_walk_normal.bvh",
        "bvh/bvhtoolbox_walk01.bvh",
    ]
    clips = {file: mocap.read(DATA / "mocap" / file)[1:].resample(30) for file in files}
    clips["mixamo"] = mocap.retarget(clips["bvh/cmu_3dsmax_131_03.bvh"], rigs.MIXAMO)
    standing = {
        name: reference(clip.skeleton, body_parts(clip.skeleton), clip).pose.positions if "bandai" in name else None
        for name, clip in clips.items()
    }
    differences = {}
    for source, target in permutations(clips, 2):
        moved = mocap.retarget(clips[source], clips[target])
        change = rigs.flexions(moved, standing[target]) - rigs.flexions(clips[source], standing[source])
        differences[source, target] = pd.concat(change.abs().xs(side, axis=1, level=1) for side in ("left", "right"))
    degrees = pd.concat(differences)
    over = (degrees > 5).where(degrees.notna()).astype(float)
    worst_pair = over.groupby(level=[0, 1]).mean().max()
    return pd.DataFrame(
        {"mean": degrees.mean(), "most": degrees.max(), "share over 5": over.mean(), "in the worst pair": worst_pair}
    )


def recordings() -> dict[str, mocap.Markers]:
    files = {"C3D": "c3d/markers_analogs.c3d", "treadmill": "markers/treadmill_walk.trc"}
    return {name: mocap.read_markers(DATA / "mocap" / file) for name, file in files.items()}


def gaps() -> pd.DataFrame:
    """In each of five copies of a take, every marker has a gap of 0.1 to 2 seconds. Errors are in millimetres."""
    takes = recordings()
    for name, file in {"dance": "cmu_3dsmax_131_03", "jumps": "cmu_01_01"}.items():
        clip = mocap.read(DATA / "mocap" / "bvh" / f"{file}.bvh")[100:1000]
        takes[name] = captures.simulated_markers(clip, 28, noise=0.5)
    rows = {}
    for name, truth in takes.items():
        errors = []
        seconds = []
        for seed in range(1, 6):
            gappy = captures.with_gaps_in_all(truth, seed)
            began = process_time()
            filled = mocap.fill_gaps(gappy, progress=False)
            seconds.append(process_time() - began)
            errors.append(captures.gap_errors(truth, gappy, filled))
        by_gap = pd.concat(errors)
        by_marker = by_gap.groupby(level=0).mean()
        gap_shares, marker_shares = (part.ours / part[["rigid", "spline"]].min(axis=1) for part in (by_gap, by_marker))
        rows[name] = dict(by_marker.mean()) | {
            "worst marker": marker_shares.max(),
            "markers over 1.1": (marker_shares > 1.1).sum(),
            "share of gaps over 1.1": (gap_shares > 1.1).mean(),
            "CPU seconds": np.median(seconds),
        }
    return pd.DataFrame(rows).T


def blackouts() -> pd.DataFrame:
    """All markers are lost at once, for half a second in every one and a half. Errors are in millimetres."""
    rows = {}
    for name, truth in recordings().items():
        is_dark = (np.arange(len(truth.positions)) // round(truth.fps / 2)) % 3 == 1
        is_dark[-1] = False
        gappy = replace(truth, positions=np.where(is_dark[:, None, None], np.nan, truth.positions))
        rows[name] = captures.gap_errors(truth, gappy, mocap.fill_gaps(gappy, progress=False))[
            ["ours", "spline"]
        ].mean()
    return pd.DataFrame(rows).T


def folds() -> pd.DataFrame:
    """Damianou's protocol, as shares of the nearest neighbour's error. The model without dynamics has one seed."""
    table = captures.angle_table(DATA)
    walks = table.xs("walk", level="motion").index.unique()
    fills = {("with", n): captures.with_dynamics(DynamicalGPLVM(random_state=n, progress=False)) for n in SEEDS}
    fills["without", 0] = captures.without_dynamics(BayesianGPLVM(random_state=0, progress=False))
    rows = {}
    for (dynamics, seed), fill in fills.items():
        for fold, split in enumerate(splits(interleaved(len(walks), 5))):
            ours = captures.hidden_errors(table, walks[split.held_out], fill)
            nearest = captures.hidden_errors(table, walks[split.held_out], captures.nearest_neighbour)
            rows[dynamics, seed, fold] = ours / nearest
    shares = pd.DataFrame(rows).T
    means = shares.groupby(level=[0, 1]).mean().groupby(level=0).median()
    return shares.groupby(level=[0, 2]).median().unstack().join(pd.concat({"mean": means}, axis=1))


if __name__ == "__main__":
    walking = speed, tracking, actors, treadmill, between, generating
    parts = {part.__name__: part for part in (*walking, dancing, retargeting, gaps, blackouts, folds)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(name, parts[name]().round(3).to_string(), sep="\n", end="\n\n", flush=True)
