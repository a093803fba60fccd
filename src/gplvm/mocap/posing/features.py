"""Pose features: numbers that never wrap, and that do not say where the character stands or which way it faces.

Each joint has six: the first two rows of its rotation matrix (Zhou et al., 2019). The base, which is the joint that
carries the body, has instead the direction of up as it sees it, its height, and two zeros. What the features leave out
is the placement: a place on the ground, and a heading.

J is the number of joints. Functions that take `xp` work with NumPy and with JAX.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from sklearn.utils.extmath import svd_flip

from gplvm.core.arrays import Array
from gplvm.mocap.body.feet import ground_coordinates
from gplvm.mocap.body.motion import Motion, base_joint, world_pose
from gplvm.mocap.body.rotations import cayley, inverse_cayley, rotvec_matrices
from gplvm.mocap.body.skeleton import Skeleton

FEATURES_PER_JOINT = 6
HEIGHT = 3  # the index of the base's height among the features
HEIGHT_UNIT = 0.25  # of the body's size: a change in height that counts as much as a turn of one radian
_MIN_SPREAD = 1e-3  # radians: a joint that varies less shows only rounding
_MIN_RELATIVE_SPREAD = 0.2  # of a joint's main movement: less is mostly the curvature of that movement


class Body(NamedTuple):
    """The J joints from the base onwards, with bones of fixed length, and the ground on which they stand."""

    bones: Array  # (J, 3), each joint's place in its parent's frame, and zero for the base
    axes: Array  # (3, 3): as rows, two directions along the ground and then up, right-handed
    upright: Array  # (3, 3), the base's usual rotation
    size: float  # about its height. Many lengths are measured in this unit, the body size.

    @classmethod
    def from_clips(cls, motions: Sequence[Motion], up: int) -> "Body":
        base = base_joint(motions)
        bones = np.median(np.concatenate([motion.translations[:, base:] for motion in motions]), 0)
        bones[0] = 0
        first_pose = motions[0][0].positions()[0, base:]
        size = np.linalg.norm(first_pose[:, None] - first_pose, axis=-1).max()
        if not size:
            raise ValueError("The skeleton has no bones of any length. Give its joints their offsets.")
        up_from_base = np.concatenate([motion.orientations()[:, base, up] for motion in motions]).mean(0)
        upright = Rotation.align_vectors([np.eye(3)[up]], [up_from_base])[0].as_matrix()
        return cls(bones, ground_and_up(up), upright, float(size))

    @property
    def n_joints(self) -> int:
        return len(self.bones)

    @property
    def ground(self) -> Array:
        """The (2, 3) directions along the ground."""
        return self.axes[:2]

    @property
    def up(self) -> Any:
        return self.axes[2]

    @property
    def up_axis(self) -> int:
        return int(self.up.argmax())

    def base_in(self, skeleton: Skeleton) -> int:
        """The base's number in the skeleton. Subtract it from a joint's to get that joint's number in the body."""
        return len(skeleton.parents) - self.n_joints

    def from_world(self, points: np.ndarray) -> np.ndarray:
        """Points in body sizes, as two coordinates along the ground and a height."""
        return points @ self.axes.T / self.size

    def to_world(self, places: np.ndarray) -> np.ndarray:
        """Complex places on the ground, in body sizes, as (..., 3) vectors in the clips' units."""
        return self.size * ground_coordinates(places) @ self.ground

    def yaws(self, angles: np.ndarray) -> np.ndarray:
        """The matrices of rotations about up."""
        return rotvec_matrices(angles[..., None] * self.up)


def ground_and_up(up: int) -> np.ndarray:
    """A body's `axes` when this axis of the world points up."""
    return np.roll(np.eye(3), -up - 1, axis=0)


class Pose(NamedTuple):
    """A body at the origin of the ground, before it is turned to its heading."""

    height: Array  # (...), of the base
    rotations: Array  # (..., J, 3, 3), each relative to its parent


class GroundTrack(NamedTuple):
    """A body's placement in each frame."""

    places: np.ndarray  # (frames,), complex, in body sizes
    headings: np.ndarray  # (frames,), radians about up


def encode(body: Body, motion: Motion) -> np.ndarray:
    """The (frames, 6 J) features of a clip."""
    base = body.base_in(motion.skeleton)
    orientations, positions = world_pose(motion)
    up_from_base = body.up @ orientations[:, base]
    height = positions[:, base] @ body.up / (HEIGHT_UNIT * body.size)
    padding = np.zeros((len(motion), 2))
    first_two_rows = motion.rotations[:, base + 1 :, :2].reshape(len(motion), -1)
    return np.column_stack([up_from_base, height, padding, first_two_rows])


def decode(xp: ModuleType, body: Body, features: Array) -> Pose:
    """The pose of any (..., 6 J) features, such as an average of others. Rows are made orthonormal by Gram-Schmidt."""

    def normalise(vectors: Array) -> Array:
        return vectors / xp.sqrt((vectors**2).sum(-1, keepdims=True) + 1e-30)

    by_joint = features.reshape(*features.shape[:-1], -1, FEATURES_PER_JOINT)
    of_base = by_joint[..., :1, :]
    of_joints = by_joint[..., 1:, :]

    # The base takes its usual rotation, and then the least tilt that brings its direction of up to the world's.
    untilted_up = normalise(of_base[..., :3]) @ body.upright.T
    tilt = cayley(xp, 2 * xp.cross(untilted_up, body.up) / (1 + 1e-12 + untilted_up @ body.up)[..., None])
    height = of_base[..., 0, HEIGHT] * HEIGHT_UNIT * body.size

    first_row = normalise(of_joints[..., :3])
    third_row = normalise(xp.cross(of_joints[..., :3], of_joints[..., 3:]))
    joint_rotations = xp.stack([first_row, xp.cross(third_row, first_row), third_row], -2)
    return Pose(height, xp.concatenate([tilt @ body.upright, joint_rotations], -3))


def ground_track(body: Body, motion: Motion) -> GroundTrack:
    """What `encode` leaves out of a clip."""
    base = body.base_in(motion.skeleton)
    orientations, positions = world_pose(motion)
    without_heading = decode(np, body, encode(body, motion)).rotations[:, 0]
    yaws = orientations[:, base] @ without_heading.mT
    first_axis, second_axis = body.ground
    to_complex = first_axis + 1j * second_axis
    places = positions[:, base] @ to_complex / body.size
    return GroundTrack(places, np.unwrap(np.angle(yaws @ first_axis @ to_complex)))


def pose_residuals(body: Body, poses: Pose, reference: Pose) -> np.ndarray:
    """What leads from the reference to each pose, as (frames, 1 + 3 J).

    A pose residual is the change of height in body sizes, and then each joint's further rotation as a Cayley vector.
    """
    turns = inverse_cayley(reference.rotations.mT @ poses.rotations)
    return np.column_stack([(poses.height - reference.height) / body.size, turns.reshape(len(turns), -1)])


def split_residual(residual: Array) -> tuple[Array, Array]:
    """The change of height and the (J, 3, ...) Cayley vectors in a (1 + 3 J, ...) pose residual, or a basis of them."""
    return residual[0], residual[1:].reshape(-1, 3, *residual.shape[1:])


def movement_directions(features: np.ndarray) -> np.ndarray:
    """Each joint's own principal components, as orthonormal rows: about one for a hinge, and none if it is still."""
    n_joints = features.shape[1] // FEATURES_PER_JOINT
    blocks = []
    for centred in np.split(features - features.mean(0), n_joints, axis=1):
        scores, spreads, directions = np.linalg.svd(centred / np.sqrt(len(centred)), full_matrices=False)
        _, directions = svd_flip(scores, directions, u_based_decision=False)
        blocks.append(directions[spreads > max(_MIN_SPREAD, _MIN_RELATIVE_SPREAD * spreads[0])])
    return block_diag(*blocks)


def as_motion(skeleton: Skeleton, body: Body, rotations: Array, base_positions: Array, fps: float) -> Motion:
    """A clip from the body's rotations and the base's positions. Any joints above the base stay at rest."""
    base = body.base_in(skeleton)
    n_frames = len(base_positions)
    translations = np.tile(np.vstack([skeleton.offsets[:base], body.bones]), (n_frames, 1, 1))
    translations[:, base] = base_positions - skeleton.offsets[:base].sum(0)
    at_rest = np.tile(np.eye(3), (n_frames, base, 1, 1))
    return Motion(skeleton, np.hstack([at_rest, rotations]), translations, fps)
