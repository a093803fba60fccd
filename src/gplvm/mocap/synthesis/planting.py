"""Planting the feet of new motion: still while they are in contact, and never below the floor.

Each foot is shifted as a whole, and its leg is then solved in closed form. Lengths are in body sizes.
"""

from typing import NamedTuple

import numpy as np

from gplvm.mocap.body import feet
from gplvm.mocap.body.legs import crouch_needed, smooth_envelope, solve_legs
from gplvm.mocap.body.motion import Motion, world_pose
from gplvm.mocap.posing.features import Body

_FIRMNESS = 10  # the weight of a sure contact, with which a foot that stands for seconds does not creep
_LIFT_SECONDS = 0.04  # over which a foot rises to clear the floor


class FootPlan(NamedTuple):
    """What the feet should do. P counts their joints, in the order of `feet.find_feet`."""

    shifts: np.ndarray  # (frames, feet), complex: from where the body carries each
    turns: np.ndarray  # (frames, feet), radians about up
    contacts: np.ndarray  # (frames, P)
    floors: np.ndarray  # (P,), the least height of each
    freedom: np.ndarray  # (frames,), from 0 where the pose is given and must not change, to 1


def plant_feet(motion: Motion, body: Body, plan: FootPlan) -> Motion:
    """Move the feet as planned, hold them still while in contact, lift them to the floor, and solve the legs."""
    legs = feet.find_legs(motion.skeleton)
    ankles = [leg.end for leg in legs]
    orientations, positions = world_pose(motion)
    points = body.from_world(positions)
    places = feet.on_ground(points)
    freedom = plan.freedom[:, None]
    shifts = freedom * plan.shifts
    turns = freedom * plan.turns
    lifts = np.zeros(turns.shape)
    fixed_frames = np.flatnonzero(plan.freedom < 1e-9)

    first_column = 0
    for side, foot in enumerate(feet.find_feet(motion.skeleton)):
        columns = first_column + np.arange(len(foot))
        first_column += len(foot)
        # Squaring lets go sooner where a cross-fade mixes a planted foot with one that moves.
        weights = _FIRMNESS * plan.contacts[:, columns] ** 2
        ankle = places[:, [ankles[side]]]
        from_ankle = places[:, foot] - ankle
        # A foot whose heel and toes are both down does not swivel.
        is_flat = plan.contacts[:, columns].min(1, keepdims=True)
        headings = np.unwrap(np.angle(from_ankle[:, -1:]), axis=0) + turns[:, [side]]
        turns[:, side] += feet.sliding_correction(headings, is_flat**2, motion.fps, fixed_frames).real
        moved = ankle + shifts[:, [side]] + from_ankle * np.exp(1j * turns[:, [side]])
        shifts[:, side] += feet.sliding_correction(moved, weights, motion.fps, fixed_frames)
        depths = (plan.floors[columns] - points[:, foot, 2]).max(1).clip(0)
        lifts[:, side] = plan.freedom * np.maximum(smooth_envelope(depths, _LIFT_SECONDS * motion.fps), depths)
    goals = positions[:, ankles] + body.to_world(shifts) + body.size * lifts[..., None] * body.up

    translations = motion.translations.copy()
    translations[:, body.base_in(motion.skeleton)] -= freedom * crouch_needed(motion, legs, goals)[:, None] * body.up
    crouching = Motion(motion.skeleton, motion.rotations, translations, motion.fps)
    return solve_legs(crouching, legs, goals, body.yaws(turns) @ orientations[:, ankles])
