"""Protocols on captured motion, and the plain methods that ours must beat. The benchmarks use them too."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.ndimage import find_objects, label
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from gplvm import mocap
from gplvm.data import folds
from gplvm.mocap import Motion
from gplvm.mocap.body.anatomy import body_parts
from gplvm.mocap.body.skeleton import ancestry, bone_lengths

TEST_WALKS = ["35_01", "35_06", "35_11", "35_28", "35_34"]
HIDDEN = {"leg": slice(7, 14), "body": slice(20, 50)}  # columns of `angle_table`
SIX_MARKERS = ["root", "head", "lhand", "rhand", "lfoot", "rfoot"]
TOES = ["ltoes", "rtoes"]
CM = 2.54 / 0.45  # in CMU's unit of length


def angle_table(folder):
    """The 59 features of Damianou et al. (2016) for CMU subject 35, indexed by trial and kind of motion."""
    table = pd.read_csv(folder / "mocap" / "cmu35_walk_run_30fps.csv.gz", index_col=["trial", "motion"])
    channels = table.drop(columns="frame").set_axis(range(1, 63), axis=1)

    def fall(values):
        return -values.groupby("trial").diff()

    angles = np.radians(channels[[*range(7, 39), *range(41, 48), 49, 50, *range(53, 60), 61, 62]])
    parts = [np.arcsin(np.sin(angles)), fall(channels[[1, 3]]), channels[[2]]]
    for wave in (np.sin(np.radians(channels)), np.cos(np.radians(channels))):
        parts += [wave[[4, 6]], fall(wave[[5]])]
    return pd.DataFrame(np.hstack(parts), table.index).dropna()


def hidden_errors(table, walks, fill):
    """RMS degrees when a part is hidden in the second half of each walk. `fill(train)` gives `impute(rows, trials)`."""
    trials = table.index.get_level_values("trial")
    impute = fill(table[~trials.isin(walks)])
    test = table[trials.isin(walks)]
    truth = test.to_numpy()
    grouped = test.groupby("trial")[0]
    late = (grouped.cumcount() >= grouped.transform("size") // 2).to_numpy()
    errors = {}
    for part, columns in HIDDEN.items():
        gappy = truth.copy()
        gappy[late, columns] = np.nan
        residuals = impute(gappy, test.index.get_level_values("trial")) - truth
        errors[part] = np.degrees(np.sqrt(np.mean(residuals[late, columns] ** 2)))
    return pd.Series(errors)


def nearest_neighbour(train):
    known = train.to_numpy()

    def impute(gappy, _):
        seen = ~np.isnan(gappy).any(0)
        nearest = cdist(gappy[:, seen], known[:, seen], "seuclidean", V=known[:, seen].var(0)).argmin(1)
        return np.where(np.isnan(gappy), known[nearest], gappy)

    return impute


def with_dynamics(model):
    def fill(train):
        model.fit(train.to_numpy(), sequences=train.index.get_level_values("trial"))
        return lambda gappy, trials: model.impute(gappy, sequences=trials)

    return fill


def without_dynamics(model):
    def fill(train):
        model.fit(train.to_numpy())
        return lambda gappy, _: model.impute(gappy)

    return fill


def numbers(motion, joints):
    """The numbers of the joints with these names."""
    return [motion.skeleton.index(name) for name in joints]


def dropping_markers(motion, joints):
    """The joints' positions. After the first half second one is always lost, each in turn for half a second."""
    markers = motion.positions()[:, numbers(motion, joints)]
    frames = np.arange(len(motion))
    turn = frames // round(motion.fps / 2) - 1
    markers[frames[turn >= 0], turn[turn >= 0] % len(joints)] = np.nan
    return markers


def on_skin(motion, joints, least, most, seed=0):
    """Markers that ride on the joints' bones, in random directions and at random distances."""
    rng = np.random.default_rng(seed)
    carriers = numbers(motion, joints)
    offsets = rng.normal(size=(len(carriers), 3))
    offsets *= rng.uniform(least, most, (len(carriers), 1)) / np.linalg.norm(offsets, axis=1, keepdims=True)
    return motion.positions()[:, carriers] + (motion.orientations()[:, carriers] @ offsets[..., None])[..., 0]


def best_training_poses(clips, markers, joints):
    """For each frame, the positions of the training pose that fits its markers best once rigidly aligned (Kabsch)."""
    poses = np.concatenate([clip.positions() for clip in clips])
    marked = poses[:, numbers(clips[0], joints)]
    result = []
    for frame in markers:
        seen = ~np.isnan(frame).any(1)
        centre = frame[seen].mean(0)
        pose_centres = marked[:, seen].mean(1, keepdims=True)
        centred = marked[:, seen] - pose_centres
        u, _, vt = np.linalg.svd(centred.mT @ (frame[seen] - centre))
        u[..., 2] *= np.linalg.det(u @ vt)[:, None]
        best = ((centred @ u @ vt + centre - frame[seen]) ** 2).sum((1, 2)).argmin()
        result.append((poses[best] - pose_centres[best]) @ u[best] @ vt[best] + centre)
    return np.array(result)


def joint_error(positions, truth):
    return np.linalg.norm(positions - truth, axis=-1).mean()


def jerk(positions):
    return np.linalg.norm(np.diff(positions, 3, axis=0), axis=-1).mean()


def sliding(positions, truth, feet):
    """The feet's mean step from frame to frame, in the frames in which each truly moves least: the slowest 40%."""
    steps, true_steps = (np.linalg.norm(np.diff(p[:, feet], axis=0), axis=-1) for p in (positions, truth))
    return steps[true_steps < np.quantile(true_steps, 0.4, axis=0)].mean()


def toe_paths(motion):
    parts = body_parts(motion.skeleton)
    return motion.positions()[:, [parts["left toe"], parts["right toe"]]]


def slower_toe_speeds(motions):
    """In each frame of some clips with Y up, the speed over the ground of whichever toe is slower."""
    steps = [clip.fps * np.diff(toe_paths(clip)[..., ::2], axis=0) for clip in motions]
    return np.linalg.norm(np.concatenate(steps), axis=-1).min(1)


def lowest_toe(motions):
    return min(toe_paths(clip)[..., 1].min() for clip in motions)


def spline_filled(positions):
    filled = positions.copy()
    frames = np.arange(len(positions))
    for path in filled.swapaxes(0, 1):
        seen = ~np.isnan(path).any(1)
        path[~seen] = CubicSpline(frames[seen], path[seen])(frames[~seen])
    return filled


def rigid_filled(positions):
    """Each gap follows the three markers at the steadiest distances that are seen through it and on both its sides.

    The marker is carried rigidly (Kabsch) from the frames before and after the gap, and the two are cross-faded.
    """
    filled = positions.copy()
    seen = ~np.isnan(positions[..., 0])
    for marker in np.flatnonzero(~seen.all(0)):
        spreads = np.ma.masked_invalid(np.linalg.norm(positions - positions[:, [marker]], axis=-1)).std(0)
        for (gap,) in find_objects(label(~seen[:, marker])[0]):
            edges = [frame for frame in (gap.start - 1, gap.stop) if 0 <= frame < len(positions)]
            donors = [other for other in spreads.argsort() if seen[gap, other].all() and seen[edges, other].all()][:3]
            if len(donors) < 3:
                continue
            centres = positions[gap, donors].mean(1)
            carried = []
            for edge in edges:
                centre = positions[edge, donors].mean(0)
                u, _, vt = np.linalg.svd(
                    (positions[edge, donors] - centre).T @ (positions[gap, donors] - centres[:, None])
                )
                u[..., 2] *= np.linalg.det(u @ vt)[:, None]
                carried.append(centres + (positions[edge, marker] - centre) @ (u @ vt))
            share = np.linspace(0, 1, len(centres) + 2)[1:-1, None]
            filled[gap, marker] = (1 - share) * carried[0] + share * carried[-1]
    return filled


def with_gaps_in_all(markers, seed, shortest=0.1, longest=2.0):
    """The markers with one gap each, of a log-uniform length in seconds, that leaves some of the take."""
    rng = np.random.default_rng(seed)
    positions = markers.positions.copy()
    longest = min(longest, len(positions) / markers.fps - 0.5)
    for path in positions.swapaxes(0, 1):
        length = round(markers.fps * np.exp(rng.uniform(np.log(shortest), np.log(longest))))
        start = rng.integers(5, len(positions) - length - 5)
        path[start : start + length] = np.nan
    return replace(markers, positions=positions)


def gap_errors(truth, gappy, filled):
    """Each marker's mean error in its hidden frames: ours, the rigid fill's, and the spline's."""
    fills = {"ours": filled.positions, "rigid": rigid_filled(gappy.positions), "spline": spline_filled(gappy.positions)}
    hidden = np.isnan(gappy.positions[..., 0]) & ~np.isnan(truth.positions[..., 0])
    errors = {
        name: pd.DataFrame(np.linalg.norm(fill - truth.positions, axis=-1), columns=truth.names).where(hidden).mean()
        for name, fill in fills.items()
    }
    return pd.DataFrame(errors)[hidden.any(0)]


def simulated_markers(clip, count, noise, seed=0):
    """Markers in millimetres, 3 to 8 cm from the middles of a CMU clip's longest bones, which take them in turn."""
    rng = np.random.default_rng(seed)
    skeleton = clip.skeleton
    lengths = bone_lengths(skeleton)
    tips = np.resize([joint for joint in np.argsort(-lengths) if CM * lengths[joint] > 8], count)
    offsets = rng.normal(size=(count, 3))
    offsets *= rng.uniform(3 / CM, 8 / CM, (count, 1)) / np.linalg.norm(offsets, axis=1, keepdims=True)
    offsets += rng.uniform(0.2, 0.8, (count, 1)) * skeleton.offsets[tips]
    carriers = skeleton.parents[tips]
    positions = clip.positions()[:, carriers] + (clip.orientations()[:, carriers] @ offsets[..., None])[..., 0]
    positions = 10 * CM * positions + rng.normal(0, noise, positions.shape)
    return mocap.Markers(positions, [f"M{number}" for number in range(count)], clip.fps, "mm")


def mean_pose(clips):
    by_joint = np.concatenate([clip.rotations for clip in clips]).swapaxes(0, 1)
    means = [Rotation.from_matrix(rotations).mean().as_matrix() for rotations in by_joint]
    return Motion(clips[0].skeleton, [means], [[0, 0, 0]], 1)


def damped_least_squares(start, targets, damping=0.1, steps=200):
    """Positions by plain inverse kinematics on every joint, from a pose that is first rigidly aligned to them."""
    skeleton = start.skeleton
    goals = np.array(list(targets.values()))
    held = numbers(start, targets)
    above = ancestry(skeleton.parents)

    def world_pose(rotations, place):
        motion = Motion(skeleton, rotations[None], place[None], 1)
        return motion.positions()[0], motion.orientations()[0]

    rotations = start.rotations[0].copy()
    points, _ = world_pose(rotations, np.zeros(3))
    size = np.ptp(points, axis=0).max()
    centre = points[held].mean(0)
    rigid, _ = Rotation.align_vectors(goals - goals.mean(0), points[held] - centre)
    rotations[0] = rigid.as_matrix() @ rotations[0]
    place = goals.mean(0) - rigid.apply(centre)
    for _ in range(steps):
        points, orientations = world_pose(rotations, place)
        residuals = (goals - points[held]).ravel() / size
        if np.abs(residuals).max() < 1e-4:
            break
        arms = above[held, :, None] * (points[held, None] - points) / size
        by_turns = np.cross(orientations.mT, arms[:, :, None]).transpose(0, 3, 1, 2).reshape(len(residuals), -1)
        jacobian = np.hstack([np.tile(np.eye(3), (len(held), 1)), by_turns])
        step = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping**2 * np.eye(len(residuals)), residuals)
        shift, turns = np.split(step, [3])
        place += size * shift
        rotations = rotations @ Rotation.from_rotvec(turns.reshape(-1, 3)).as_matrix()
    return points


def cmu_walks(folder):
    return [mocap.read(folder / "mocap" / "cmu" / f"35_{number:02}.amc").resample(30) for number in range(1, 11)]


def other_actors(folder):
    return {
        name: mocap.read(folder / "mocap" / "cmu" / f"{name}.amc").resample(30) for name in ("02_01", "07_01", "07_02")
    }


def later_walks(folder):
    """Subject 35's other eleven walks, by trial. They come as a table of AMC's channels."""
    table = pd.read_csv(folder / "mocap" / "cmu35_walk_run_30fps.csv.gz").query("motion == 'walk'")
    walks = {}
    bones = table.columns[3:].str.rpartition("_").get_level_values(0)
    for trial, rows in table[table.trial > "35_10"].groupby("trial"):
        lines = [":DEGREES"]
        for frame, row in enumerate(rows.iloc[:, 3:].to_numpy(), 1):
            lines += [str(frame), *(" ".join([bone, *map(str, row[bones == bone])]) for bone in bones.unique())]
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "walk.amc")
            path.write_text("\n".join(lines) + "\n")
            walks[trial] = mocap.read(path, folder / "mocap" / "cmu" / "35.asf", 30)
    return walks


def joint_targets(motion, frame, joints):
    """Where these joints are in one frame, by name."""
    return dict(zip(joints, motion[frame].positions()[0, numbers(motion, joints)], strict=True))


def six_markers(skeleton):
    """The joints of any rig that stand for `SIX_MARKERS`."""
    parts = body_parts(skeleton)
    chosen = "hips", "head", "left wrist", "right wrist", "left ankle", "right ankle"
    return [skeleton.joint_names[parts[part]] for part in chosen]


def beyond_walking(folder, name):
    """The first three quarters of each of a style's clips, and their last quarters, at 30 frames/s."""
    files = {
        "dance": ["cmu_3dsmax_131_03"],
        "jumps": ["cmu_01_01"],
        "bandai": ["bandai_walk_normal", "bandai_walk_happy", "bandai_walk_old"],
    }
    clips = [mocap.read(folder / "mocap" / "bvh" / f"{file}.bvh").resample(30) for file in files[name]]
    return [clip[: 3 * len(clip) // 4] for clip in clips], [clip[3 * len(clip) // 4 :] for clip in clips]


def generation_ratios(style, clips, seeds=range(3)):
    """Twenty seconds from each seed, beside the clips without any T-pose at their start. Depth is in body sizes."""
    clips = [clip[1:] for clip in clips]
    motions = [style.generate(20, random_state=seed).motion for seed in seeds]
    speeds, captured_speeds = map(slower_toe_speeds, (motions, clips))

    def liveliness(group):
        return np.concatenate([np.abs(np.diff(clip.rotations[:, 2:], axis=0)) for clip in group]).mean()

    return {
        "slower toe, median": np.median(speeds) / np.median(captured_speeds),
        "slower toe, mean": speeds.mean() / captured_speeds.mean(),
        "above the floor": (lowest_toe(motions) - lowest_toe(clips)) / style.body_.size,
        "joint speed": liveliness(motions) / liveliness(clips),
    }


def tracking_ratios(style, clips, truth, joints, smooth=True):
    """The joint error over that of the best training poses, and the sliding and jerk over the truth's.

    The last two joints are the feet.
    """
    markers = dropping_markers(truth, joints)
    true = truth.positions()
    feet = numbers(truth, joints[-2:])
    body = slice(style.body_.base_in(truth.skeleton), None)  # without any fixed root
    tracked = style.track(markers, joints, smooth=smooth).motion.positions()
    best = best_training_poses(clips, markers, joints)
    return {
        "error": joint_error(tracked[:, body], true[:, body]) / joint_error(best[:, body], true[:, body]),
        "sliding": sliding(tracked, true, feet) / max(sliding(true, true, feet), 1e-9),
        "jerk": jerk(tracked) / jerk(true),
    }


def calibration_gain(style, clip, seed):
    """From six markers 3 to 10 cm off their joints: the error in cm before and after, its cut, and the sliding."""
    markers = on_skin(clip, SIX_MARKERS, 3 / CM, 10 / CM, seed)
    truth = clip.positions()
    toes = numbers(clip, TOES)
    plain = style.track(markers, SIX_MARKERS).motion.positions()
    fitted = style.calibrate(markers, SIX_MARKERS).track(markers, SIX_MARKERS).motion.positions()
    before = CM * joint_error(plain, truth)
    after = CM * joint_error(fitted, truth)
    slides = sliding(fitted, truth, toes) / sliding(truth, truth, toes)
    return {"before": before, "after": after, "cut": 1 - after / before, "sliding": slides}


def left_out_errors(style, take):
    """Calibrate on the first half of the treadmill take, and predict markers that the second half's solve lacks.

    The plain method keeps each where it was on average, from the middle of the markers that are given.
    """
    first, second = np.array_split(take.positions, 2)
    fitted = style.calibrate(replace(take, positions=first))

    def errors(lost):
        found = fitted.track(np.where(lost[:, None], np.nan, second)).markers[:, lost]
        still = (first[:, lost] - first[:, ~lost].mean(1)[:, None]).mean(0) + second[:, ~lost].mean(1)[:, None]
        return joint_error(found, second[:, lost]), joint_error(still, second[:, lost])

    six = ["V.Sacral", "Top.Head", "L.Wrist.Lat", "R.Wrist.Lat", "L.Heel", "R.Heel"]
    quarters = np.mean([errors(split.held_out) for split in folds.splits(folds.interleaved(len(take.names), 4))], 0)
    return pd.DataFrame([quarters, errors(~np.isin(take.names, six))], ["a quarter", "all but six"], ["ours", "plain"])
