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
    shifts = plan.freedom[:, None] * plan.shifts
    turns = plan.freedom[:, None] * plan.turns
    lifts = np.zeros(turns.shape)
    fixed_frames = np.flatnonzero(plan.freedom < 1e-9)

    first_column = 0
    for side, foot in enumerate(feet.find_feet(motion.skeleton)):
        columns = first_column + np.arange(len(foot))
        first_column += len(foot)
        contacts = plan.contacts[:, columns]
        places = feet.on_ground(points[:, foot]) + shifts[:, [side]]
        turns[:, side] += _against_swivel(_turned(places, turns[:, side]), contacts, motion.fps, fixed_frames)
        # Squaring lets go sooner where a cross-fade mixes a planted foot with one that moves.
        weights = _FIRMNESS * contacts**2
        shifts[:, side] += feet.sliding_correction(_turned(places, turns[:, side]), weights, motion.fps, fixed_frames)
        lifts[:, side] = plan.freedom * _lift(points[:, foot, 2], plan.floors[columns], motion.fps)
    goals = positions[:, ankles] + body.to_world(shifts) + body.size * lifts[..., None] * body.up

    translations = motion.translations.copy()
    crouch = plan.freedom * crouch_needed(motion, legs, goals)
    translations[:, body.base_in(motion.skeleton)] -= crouch[:, None] * body.up
    crouching = Motion(motion.skeleton, motion.rotations, translations, motion.fps)
    return solve_legs(crouching, legs, goals, body.yaws(turns) @ orientations[:, ankles])


def _turned(places: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The (frames, joints) places of a foot, turned about its ankle, which is the first."""
    ankle = places[:, :1]
    return ankle + (places - ankle) * np.exp(1j * angles[:, None])


def _against_swivel(places: np.ndarray, contacts: np.ndarray, fps: float, fixed_frames: np.ndarray) -> np.ndarray:
    """The turns that keep a foot's heading while its heel and toes are both down."""
    headings = np.unwrap(np.angle(places[:, -1:] - places[:, :1]), axis=0)
    flatness = contacts.min(1, keepdims=True)
    return feet.sliding_correction(headings, flatness**2, fps, fixed_frames).real


def _lift(heights: np.ndarray, floors: np.ndarray, fps: float) -> np.ndarray:
    """The smooth rise of a foot that keeps the (frames, joints) heights of its joints above their floors."""
    depths = (floors - heights).max(1).clip(0)
    return np.maximum(smooth_envelope(depths, _LIFT_SECONDS * fps), depths)
