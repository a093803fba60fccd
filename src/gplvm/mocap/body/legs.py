"""Two-bone inverse kinematics in closed form: bend the knees and aim the hips so that the ankles reach their goals."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from gplvm.mocap.body.anatomy import Limb
from gplvm.mocap.body.kinematics import forward_kinematics
from gplvm.mocap.body.motion import Motion, world_pose
from gplvm.mocap.body.rotations import normalise, rotate, rotvec_matrices, shortest_arc

_CROUCH_SECONDS = 0.08  # over which the hips sink
_MAX_CROUCH = 0.12  # of the leg's length
_MAX_EXTENSION = 0.99  # of the leg's length: the hips sink before a knee locks
_USUAL_HINGE_WEIGHT = 0.05  # a straight leg does not show its hinge, which is then taken from the rest of the clip


def crouch_needed(motion: Motion, legs: Sequence[Limb], goals: np.ndarray) -> np.ndarray:
    """How far the hips should sink in each frame for all ankles to reach their (frames, legs, 3) goals, smoothed."""
    positions = motion.positions()
    hip, knee, ankle = (positions[:, joints] for joints in np.transpose(legs))
    leg_length = _length(knee - hip) + _length(ankle - knee)
    reach = np.maximum(_length(ankle - hip), _MAX_EXTENSION * leg_length)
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
    """The rotation of each knee about its hinge that puts the ankle as far from the hip as its goal is."""
    hips, knees, ankles = np.transpose(legs)
    orientations, positions = world_pose(motion)
    thigh = positions[:, knees] - positions[:, hips]
    shin = positions[:, ankles] - positions[:, knees]
    thigh_length = _length(thigh)
    shin_length = _length(shin)

    def flexion(extension: np.ndarray) -> np.ndarray:
        """The knee's angle at this distance from hip to ankle, by the law of cosines."""
        cosine = (extension**2 - thigh_length**2 - shin_length**2) / (2 * thigh_length * shin_length)
        return np.arccos(np.clip(cosine, -1, 1))

    current = _length(thigh + shin)
    wanted = _length(goals - positions[:, hips])
    # A knee that snapped straight would jerk, so the last of its reach is approached gently.
    spare = thigh_length + shin_length - current + 1e-9 * current
    softened = np.where(wanted > current, current + spare * np.tanh((wanted - current) / spare), wanted)

    hinges = rotate(orientations[:, knees].mT, np.cross(thigh, shin))
    hinges = normalise(hinges + _USUAL_HINGE_WEIGHT * hinges.mean(0))
    return rotvec_matrices(hinges * (flexion(softened) - flexion(current))[..., None])


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)
