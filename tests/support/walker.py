"""A made-up walker, for the tests that have no captured motion. Y is up, and lengths are in centimetres."""

import numpy as np
from scipy.spatial.transform import Rotation

from gplvm.mocap.body.feet import find_legs
from gplvm.mocap.body.legs import solve_legs
from gplvm.mocap.body.motion import Motion
from gplvm.mocap.body.skeleton import POSITIONS, Skeleton

THIGH = 44
SHIN = 42
ANKLE = 7  # above the floor
HIP = 9  # to each side
STANCE = 0.6  # the share of a stride for which a foot is planted


def _skeleton():
    """At rest it faces along Z with its arms down, and its left is towards X."""
    names = ["Hips"]
    parents = [-1]
    offsets = [(0, 0, 0)]

    def add_chain(parent, side, joints, bones):
        for joint, bone in zip([*joints, f"{joints[-1]}_End"], bones, strict=True):
            names.append(side + joint)
            parents.append(names.index(parent))
            offsets.append(np.multiply(bone, (-1 if side == "Right" else 1, 1, 1)))
            parent = side + joint

    spine = [(0, 10, 0), (0, 20, 0), (0, 22, 0), (0, 9, 1), (0, 17, 0)]
    arm = [(18, 17, 0), (0, -29, 0), (0, -25, 0), (0, -15, 0)]
    leg = [(HIP, -5, 0), (0, -THIGH, 0), (0, -SHIN, 0), (0, -ANKLE, 16)]
    add_chain("Hips", "", ["Spine", "Chest", "Neck", "Head"], spine)
    for side in ("Left", "Right"):
        add_chain("Chest", side, ["Arm", "ForeArm", "Hand"], arm)
    for side in ("Left", "Right"):
        add_chain("Hips", side, ["UpLeg", "Leg", "Foot"], leg)
    return Skeleton(names, parents, offsets)


SKELETON = _skeleton()
MARKERS = ["Hips", "Head", "LeftHand", "RightHand", "LeftFoot", "RightFoot"]


def _turn(x=0.0, y=0.0, z=0.0):
    return Rotation.from_euler("YZX", np.column_stack(np.broadcast_arrays(y, z, x))).as_matrix()


def walk(seed=0, seconds=3, fps=30, stoop=0.0):
    """A straight walk. The seed sets its gait, place and heading; `stoop`, from 0 to 1, ages it."""
    rng = np.random.default_rng(seed)
    cadence, stride, swing = rng.uniform([0.85, 100, 0.3], [1.0, 116, 0.45]) * (1 - stoop * np.array([0.1, 0.3, 0.6]))
    times = np.arange(round(seconds * fps)) / fps
    cycle = rng.uniform() + cadence * times
    wave = 2 * np.pi * cycle

    def noise():
        return 0.008 * np.sin(rng.uniform(1, 5, 3) * times[:, None] + rng.uniform(0, 7, 3)).sum(1)

    height = 90.5 - 4 * stoop - 2 * np.cos(2 * wave - 0.6)
    hips = np.column_stack([2 * np.sin(wave), height, stride * cycle])
    turns = {
        "Hips": _turn(0.1 * stoop + noise(), -0.08 * np.cos(wave) + noise(), 0.04 * np.sin(wave)),
        "Spine": _turn(0.03 + 0.3 * stoop + noise(), 0.07 * np.cos(wave), -0.04 * np.sin(wave)),
        "Chest": _turn(0.3 * stoop + noise(), 0.07 * np.cos(wave) + noise()),
        "Neck": _turn(-0.2 * stoop + noise(), -0.05 * np.cos(wave)),
        "Head": _turn(-0.2 * stoop + noise(), noise()),
    }
    for side, sign, lag in [("Left", 1, 0), ("Right", -1, 0.5)]:
        back = sign * swing * np.cos(wave)
        turns[f"{side}Arm"] = _turn(back - 0.55 * stoop + noise(), noise(), 0.1 * sign + noise())
        turns[f"{side}ForeArm"] = _turn(-0.45 - 0.5 * stoop + 0.5 * back + noise())
        turns[f"{side}Hand"] = _turn(0.2 * back + noise(), 0, noise())
        # The foot's path comes first, so that it stays planted, and the leg is bent to reach it.
        steps, phase = np.divmod(cycle + lag, 1)
        flight = np.clip((phase - STANCE) / (1 - STANCE), 0, 1)
        lift = np.sin(np.pi * flight) ** 2
        ahead = steps - lag + STANCE / 2 + (1 - np.cos(np.pi * flight)) / 2
        ankle = np.column_stack([np.full_like(lift, sign * HIP), ANKLE + (10 - 4 * stoop) * lift, stride * ahead])
        x, y, z = np.einsum("fij,fi->jf", turns["Hips"], ankle - hips) - np.array([[sign * HIP], [-5], [0]])
        knee = np.arccos(np.clip((x**2 + y**2 + z**2 - THIGH**2 - SHIN**2) / (2 * THIGH * SHIN), -1, 1))
        lead = np.arctan2(SHIN * np.sin(knee), THIGH + SHIN * np.cos(knee))
        thigh = turns[f"{side}UpLeg"] = _turn(-np.arctan2(z, np.hypot(x, y)) - lead, 0, np.arctan2(x, -y))
        shin = turns[f"{side}Leg"] = _turn(knee)
        turns[f"{side}Foot"] = (turns["Hips"] @ thigh @ shin).mT @ _turn(0.3 * lift)
    heading = _turn(y=rng.uniform(-np.pi, np.pi))[0]
    turns["Hips"] = heading @ turns["Hips"]
    rotations = np.stack([turns.get(name, _turn(0 * times)) for name in SKELETON.joint_names], 1)
    return Motion(SKELETON, rotations, hips @ heading.T + rng.uniform(-200, 200, 3) * [1, 0, 1], fps)


def dance(seconds=6):
    """On the spot, with feet planted apart: it sways, twists, boxes and crouches, and hops every two seconds."""
    times = np.arange(round(seconds * 30)) / 30
    hop = 12 * np.sin(np.pi * np.clip((times % 2 - 1.5) / 0.4, 0, 1)) ** 2
    punch = np.sin(2.3 * times) ** 2
    hips = np.column_stack([7 * np.sin(3.1 * times), 84 + 4 * np.sin(5 * times) + hop, 5 * np.sin(1.9 * times)])
    turns = {"Hips": _turn(0.15, 0.3 * np.sin(2.6 * times)), "Chest": _turn(0.1, 0.5 * punch)}
    for side, reach in (("Left", punch), ("Right", 1 - punch)):
        turns[f"{side}Arm"] = _turn(-0.5 - reach)
        turns[f"{side}ForeArm"] = _turn(-2 + 1.8 * reach)
        turns[f"{side}Leg"] = _turn(0.8 + 0 * times)
    rotations = np.stack([turns.get(name, _turn(0 * times)) for name in SKELETON.joint_names], 1)
    ankles = np.array([[16, ANKLE, 10], [-16, ANKLE, -10]]) + hop[:, None, None] * [0, 1, 0]
    return solve_legs(Motion(SKELETON, rotations, hips, 30), find_legs(SKELETON), ankles, np.eye(3))


def moved(motion, turns, shift=0):
    """The motion turned about the origin, by one rotation or by one for each frame, and then shifted."""
    rotations = motion.rotations.copy()
    rotations[:, 0] = turns.as_matrix() @ rotations[:, 0]
    return Motion(motion.skeleton, rotations, turns.apply(motion.translations[:, 0]) + shift, motion.fps)


def under_a_fixed_root(motion):
    """The same walk, with hips whose offset is where the take begins."""
    skeleton = Skeleton(
        ["Floor", *SKELETON.joint_names],
        [-1, *SKELETON.parents + 1],
        [[0, 0, 0], motion.translations[0, 0], *SKELETON.offsets[1:]],
        channels=[POSITIONS, *SKELETON.channels],
    )
    rotations = np.insert(motion.rotations, 0, np.eye(3), 1)
    translations = np.insert(motion.translations, 0, 0, 1)
    return Motion(skeleton, rotations, translations, motion.fps)
