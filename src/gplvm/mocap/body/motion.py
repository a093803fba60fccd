"""A clip, which is the poses of one skeleton at a steady frame rate: slicing, resampling and joining clips."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from scipy.spatial.transform import Rotation

from gplvm.mocap.body.kinematics import WorldPose, forward_kinematics
from gplvm.mocap.body.rotations import rotvec_matrices
from gplvm.mocap.body.skeleton import Skeleton, first_fork, require_same

_MAX_FRAMES = 10**6  # that resampling makes, so that a mistyped rate cannot exhaust the memory
_MIN_TRAVEL = 0.01  # of the body's size: a joint whose translation varies by less does not carry the body


@dataclass(frozen=True, eq=False, repr=False)
class Motion:
    """The poses of a skeleton over time. Slicing gives a shorter Motion, and a step divides its frame rate.

    Parameters
    ----------
    skeleton : Skeleton
    rotations : (frames, joints, 3, 3) array
        Each joint's rotation matrix, relative to its parent.
    translations : (frames, joints, 3) or (frames, 3) array
        Each joint's place in its parent's frame. Given the root's alone, the others keep their offsets.
    fps : float
        Frames per second.

    Examples
    --------
    >>> stick = Skeleton(["base", "tip"], [-1, 0], [[0, 0, 0], [0, 2, 0]])
    >>> motion = Motion(stick, np.tile(np.eye(3), (60, 2, 1, 1)), np.ones((60, 3)), fps=60)
    >>> motion[::2]
    Motion(30 frames at 30 frames/s, 2 joints)
    >>> motion.positions()[0, 1]
    array([1., 3., 1.])
    """

    skeleton: Skeleton
    rotations: np.ndarray
    translations: np.ndarray
    fps: float

    def __post_init__(self) -> None:
        offsets = self.skeleton.offsets
        rotations = np.array(self.rotations, float)
        translations = np.array(self.translations, float)
        if rotations.shape[1:] != (len(offsets), 3, 3) or not len(rotations):
            raise ValueError(
                f"rotations has shape {rotations.shape}. Give (frames, {len(offsets)}, 3, 3): "
                "a matrix for each joint, in at least one frame."
            )
        n_frames = len(rotations)
        if translations.shape == (n_frames, 3):
            root_path = translations
            translations = np.tile(offsets, (n_frames, 1, 1))
            translations[:, 0] = root_path
        if translations.shape != (n_frames, *offsets.shape):
            raise ValueError(
                f"translations has shape {translations.shape}. Give {(n_frames, *offsets.shape)}, "
                f"or {(n_frames, 3)} for the root alone."
            )
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(rotations=rotations, translations=translations, fps=checked_rate(self.fps))
        self._require(np.isfinite(translations), "translation", "finite")
        self._require(np.abs(rotations @ rotations.mT - np.eye(3)) < 1e-3, "rotation", "finite and orthonormal")

    def _require(self, holds: np.ndarray, what: str, quality: str) -> None:
        """Name the first frame and joint at which a (frames, joints, ...) condition fails."""
        if not holds.all():
            frame, joint, *_ = np.argwhere(~holds)[0]
            raise ValueError(f"The {what} of {self.skeleton.joint_names[joint]!r} in frame {frame} must be {quality}.")

    def __repr__(self) -> str:
        return f"Motion({len(self)} frames at {self.fps:g} frames/s, {len(self.skeleton.joint_names)} joints)"

    def __len__(self) -> int:
        return len(self.rotations)

    def __getitem__(self, frames: int | slice) -> "Motion":
        if not isinstance(frames, slice | Integral):
            raise TypeError("Index a motion with a frame number or a slice. Join several parts with concatenate.")
        if not isinstance(frames, slice):
            if not -len(self) <= frames < len(self):
                raise IndexError(f"There is no frame {frames} in a motion of {len(self)} frames.")
            first = frames % len(self)
            frames = slice(first, first + 1)
        chosen = range(len(self))[frames]
        if not chosen:
            raise ValueError(f"The slice holds none of the motion's {len(self)} frames.")
        return Motion(self.skeleton, self.rotations[frames], self.translations[frames], self.fps / abs(chosen.step))

    def positions(self) -> np.ndarray:
        """The point that each joint turns about, (frames, joints, 3), in world space and the file's units."""
        return world_pose(self).positions

    def orientations(self) -> np.ndarray:
        """Each joint's rotation matrix in world space, (frames, joints, 3, 3)."""
        return world_pose(self).orientations

    def resample(self, fps: float) -> "Motion":
        """The same movement at another frame rate. Between frames, joints turn steadily along the shortest arc."""
        step = self.fps / checked_rate(fps)
        if len(self) / step > max(len(self), _MAX_FRAMES):
            raise ValueError(f"At {fps:g} frames/s there would be over {_MAX_FRAMES} frames. Give a lower rate.")
        n_frames = int((len(self) - 1) / step + 1e-9) + 1
        times = np.round(step * np.arange(n_frames), 9)  # in old frames, rounded so that whole ones are copied
        before = times.astype(int)
        rotations = self.rotations[before]
        translations = self.translations[before]
        between = times > before
        if between.any():
            after = np.minimum(before[between] + 1, len(self) - 1)
            fraction = (times - before)[between, None, None]
            rotations[between] = _slerp(rotations[between], self.rotations[after], fraction)
            translations[between] += fraction * (self.translations[after] - translations[between])
        return Motion(self.skeleton, rotations, translations, fps)


def _slerp(start: np.ndarray, end: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    """Spherical linear interpolation between (frames, joints, 3, 3) rotations."""
    arcs = Rotation.from_matrix((start.mT @ end).reshape(-1, 3, 3)).as_rotvec()
    return start @ rotvec_matrices(fraction * arcs.reshape(len(start), -1, 3))


def world_pose(motion: Motion) -> WorldPose:
    """The orientations and the positions together, for the cost of one."""
    return forward_kinematics(np, motion.skeleton.parents, motion.rotations, motion.translations)


def scaled(motion: Motion, factor: float) -> Motion:
    """The clip with every length multiplied."""
    skeleton = replace(motion.skeleton, offsets=factor * motion.skeleton.offsets)
    return Motion(skeleton, motion.rotations, factor * motion.translations, motion.fps)


def with_y_up(motion: Motion, up: int) -> Motion:
    """The clip and its skeleton in axes that are turned by a right angle, so that this one becomes Y."""
    if up == 1:
        return motion
    turn = Rotation.from_rotvec(np.cross(np.eye(3)[up], [0, 1, 0]) * np.pi / 2).as_matrix().round()
    skeleton = replace(motion.skeleton, offsets=motion.skeleton.offsets @ turn.T)
    return Motion(skeleton, turn @ motion.rotations @ turn.T, motion.translations @ turn.T, motion.fps)


def checked_clip(motion: object) -> Motion:
    if not isinstance(motion, Motion):
        raise TypeError(f"Give a Motion, not a {type(motion).__name__}. A result has its own as result.motion.")
    return motion


def checked_rate(fps: float) -> float:
    if not isinstance(fps, Real) or not 0 < float(fps) < np.inf:
        raise ValueError(f"fps is {fps!r}. Give a positive number of frames per second.")
    return float(fps)


def concatenate(motions: Iterable[Motion]) -> Motion:
    """Join clips of one skeleton and frame rate, one after another. Nothing is blended or moved at the joins."""
    motions = list(map(checked_clip, motions))
    if not motions:
        raise ValueError("There are no motions to join. Give at least one.")
    require_same([motion.skeleton for motion in motions], [f"clip {n + 1}" for n in range(len(motions))])
    fps = motions[0].fps
    for number, motion in enumerate(motions, 1):
        if not np.isclose(motion.fps, fps):
            raise ValueError(
                f"Clip 1 has {fps:g} frames/s, but clip {number} has {motion.fps:g}. Use .resample({fps:g}) on it."
            )
    rotations = np.concatenate([motion.rotations for motion in motions])
    translations = np.concatenate([motion.translations for motion in motions])
    return Motion(motions[0].skeleton, rotations, translations, fps)


def base_joint(motions: Sequence[Motion]) -> int:
    """The joint that carries the body about: the root, or the hips where they travel below a fixed root.

    The body is this joint and all later ones. The earlier ones only place it.
    """
    skeleton = motions[0].skeleton
    fork = first_fork(skeleton)
    first_pose = motions[0][0].positions()[0]
    size = np.ptp(first_pose[fork:], axis=0).max()
    # The offsets count as one more frame, so that a single pose also shows which joints have moved.
    translations = np.concatenate([skeleton.offsets[None], *(motion.translations for motion in motions)])
    travel = np.ptp(translations[:, : fork + 1], axis=0).max(1)
    return int(max(np.flatnonzero(travel > _MIN_TRAVEL * size), default=0))


def up_axis(motions: Sequence[Motion]) -> int:
    """1 if Y is up, or 2 if Z is: the axis along which the hips lie well within the body, above a steady floor.

    Y is the usual choice, so Z must win clearly.
    """
    fork = first_fork(motions[0].skeleton)
    evidence = np.zeros(2)
    for motion in motions:
        heights = motion.positions()[:, fork:, 1:]  # along Y and along Z
        hips = heights[:, 0]
        floor = heights.min(1)
        depth_in_body = np.minimum(hips - floor, heights.max(1) - hips)
        evidence += len(motion) * (depth_in_body.mean(0) - floor.std(0))
    for_y, for_z = evidence
    return 2 if for_z > max(for_y, 2 * for_y) else 1  # doubling would lower the bar if the evidence is negative
