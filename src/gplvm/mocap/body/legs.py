"""Two-bone inverse kinematics in closed form: bend the knees and aim the hips so that the ankles reach their goals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from gplvm.mocap.body.anatomy import Limb
from gplvm.mocap.body.kinematics import forward_kinematics
from gplvm.mocap.body.motion import Motion, world_pose
from gplvm.mocap.body.rotations import normalise, rotate, rotvec_matrices, shortest_arc
from gplvm.mocap.body.skeleton import ancestry

_CROUCH_SECONDS = 0.08  # over which the hips sink
_MAX_CROUCH = 0.12  # of the leg's length
MAX_EXTENSION = 0.99  # of the leg's length: the hips sink before a knee locks
_FOOT_HINGE_WEIGHT = 0.15  # a leg that never bends does not show its hinge, but the toes point away from the bend
_UNLOCKING = 0.1  # radians of extra flexion, over which a knee that was locked backwards comes forwards


def crouch_needed(motion: Motion, legs: Sequence[Limb], goals: np.ndarray) -> np.ndarray:
    """How far the hips should sink in each frame for all ankles to reach their (frames, legs, 3) goals, smoothed."""
    positions = motion.positions()
    hip, knee, ankle = (positions[:, joints] for joints in np.transpose(legs))
    leg_length = _length(knee - hip) + _length(ankle - knee)
    reach = np.maximum(_length(ankle - hip), MAX_EXTENSION * leg_length)
    shortfall = np.clip(_length(goals - hip) - reach, 0, _MAX_CROUCH * leg_length).max(1)
    return smooth_envelope(shortfall, _CROUCH_SECONDS * motion.fps)


def smooth_envelope(values: np.ndarray, width: float) -> np.ndarray:
    """Values smoothed over so many frames. Widening each peak first keeps the smoothing from cutting it short."""
    return gaussian_filter1d(maximum_filter1d(values, 2 * round(width) + 1), width, mode="nearest")


def solve_legs(motion: Motion, legs: Sequence[Limb], goals: np.ndarray, foot_orientations: np.ndarray) -> Motion:
    """The motion with its ankles at (frames, legs, 3) goals, and its feet in these orientations in world space."""
    parents = motion.skeleton.parents
    hips, knees, ankles = np.transpose(legs)
    rotations = motion.rotations.copy()

    rotations[:, knees] @= _knee_bends(motion, legs, goals)

    orientations, positions = forward_kinematics(np, parents, rotations, motion.translations)
    aims = shortest_arc(positions[:, ankles] - positions[:, hips], goals - positions[:, hips])
    rotations[:, hips] = orientations[:, parents[hips]].mT @ aims @ orientations[:, hips]

    orientations = forward_kinematics(np, parents, rotations, motion.translations).orientations
    rotations[:, ankles] = orientations[:, parents[ankles]].mT @ foot_orientations
    return Motion(motion.skeleton, rotations, motion.translations, motion.fps)


def _knee_bends(motion: Motion, legs: Sequence[Limb], goals: np.ndarray) -> np.ndarray:
    """The rotation of each knee about its hinge that puts the ankle as far from the hip as its goal is.

    A knee bends further only forwards. Vectors are in its own frame.
    """
    hips, knees, ankles = np.transpose(legs)
    orientations, positions = world_pose(motion)

    def bones(starts: np.ndarray, ends: ArrayLike) -> np.ndarray:
        return rotate(orientations[:, knees].mT, positions[:, ends] - positions[:, starts])

    thigh = bones(hips, knees)
    shin = bones(knees, ankles)
    above = ancestry(motion.skeleton.parents)
    foot = bones(ankles, [np.flatnonzero(above[:, ankle])[-1] for ankle in ankles])
    bends = np.cross(normalise(thigh), normalise(shin)) + _FOOT_HINGE_WEIGHT * np.cross(
        normalise(foot), normalise(shin)
    )
    hinges = normalise(bends.mean(0))

    # By the law of cosines in the plane of the bend, extension^2 = constant + amplitude cos(flexion).
    along_hinge = _dot(thigh, hinges) * _dot(shin, hinges)
    constant = _dot(thigh, thigh) + _dot(shin, shin) + 2 * along_hinge
    cosine = 2 * (_dot(thigh, shin) - along_hinge)
    sine = 2 * _dot(np.cross(thigh, shin), hinges)
    amplitude = np.hypot(cosine, sine)
    flexion = np.arctan2(sine, cosine)

    current = _length(thigh + shin)
    wanted = _length(goals - positions[:, hips])
    # A knee that snapped straight would jerk, so the last of its reach is approached gently.
    spare = np.abs(np.sqrt(constant + amplitude) - current) + 1e-9 * current
    softened = np.where(wanted > current, current + spare * np.tanh((wanted - current) / spare), wanted)
    needed = np.arccos(np.clip((softened**2 - constant) / amplitude, -1, 1))

    stays_locked = np.exp(-((np.maximum(needed - np.abs(flexion), 0) / _UNLOCKING) ** 2))
    backwards = np.clip(-flexion, 0, needed) * stays_locked
    return rotvec_matrices(hinges * (needed - 2 * backwards - flexion)[..., None])


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(-1)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)
