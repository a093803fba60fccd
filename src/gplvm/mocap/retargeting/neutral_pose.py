"""A skeleton's neutral pose, from which joint angles are measured: a T-pose with straight limbs and flat feet.

Rest poses differ. Arms may hang, legs may be splayed, and in some rigs every bone lies along one axis. So each skeleton
is bent into the same pose, in axes where X is its left, Y is up and Z is forward. A rest pose that stands shows how
the knees and elbows hinge and how the soles lie. Any other needs a clip to show that.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from gplvm.mocap.body import feet
from gplvm.mocap.body.anatomy import ARM, LEG, SIDES, Limb, Parts, limbs
from gplvm.mocap.body.kinematics import WorldPose, forward_kinematics
from gplvm.mocap.body.motion import Motion, up_axis, world_pose
from gplvm.mocap.body.rotations import normalise, rotate, shortest_arc
from gplvm.mocap.body.skeleton import Skeleton, ancestry, rest_positions

_LEFT, _UP, _FORWARD = np.eye(3)
_STANDING_COSINE = 0.5  # a pose stands if both legs are within 60 degrees of the line of its trunk
_SNAP_COSINE = 0.95  # a direction this near to an axis is meant to be that axis
_MIN_BEND = np.sin(np.radians(15))  # a straighter limb does not show its hinge
_MAX_STANCE_ANGLE = np.radians(12)  # legs that are wider apart were swung out with their feet, as in CMU's skeletons
_FLAT_SHARE = 0.3  # of the frames in which an ankle is low, those in which its foot turns least


class Reference(NamedTuple):
    """What retargeting knows of how a skeleton stands."""

    rotations: np.ndarray  # (J, 3, 3), each relative to its parent, for joints that follow no other
    pose: WorldPose  # the neutral pose, or else the rest pose
    is_neutral: bool
    up: int | None  # the world's axis, if it is known


class Figure:
    """One pose in world space, which can be turned at its joints."""

    def __init__(self, skeleton: Skeleton, pose: WorldPose) -> None:
        self.orientations = pose.orientations.copy()
        self.positions = pose.positions.copy()
        self.above = ancestry(skeleton.parents) > 0  # [j, a]: whether joint a is j or an ancestor of j

    @property
    def pose(self) -> WorldPose:
        return WorldPose(self.orientations, self.positions)

    def bone(self, start: int, end: int) -> np.ndarray:
        return self.positions[end] - self.positions[start]

    def turn(self, joint: int, rotation: np.ndarray) -> None:
        """Turn a joint, and all that hangs from it, by a rotation in world space."""
        below = self.above[:, joint]
        pivot = self.positions[joint].copy()
        self.orientations[below] = rotation @ self.orientations[below]
        self.positions[below] = pivot + (self.positions[below] - pivot) @ rotation.T

    def align(self, joint: int, current: list[np.ndarray], wanted: list[np.ndarray]) -> None:
        """Turn a joint so that the first of two directions is as wanted, and the second as nearly as it can be."""
        if all(np.linalg.norm(np.cross(normalise(a), normalise(b))) > 1e-6 for a, b in (current, wanted)):
            self.turn(joint, _axes(*wanted) @ _axes(*current).T)
        else:
            self.turn(joint, shortest_arc(current[0], wanted[0]))


def reference(skeleton: Skeleton, parts: Parts, clip: Motion | None) -> Reference:
    """The neutral pose, if the skeleton is a body's and either stands at rest or has a clip."""
    rotations = np.tile(np.eye(3), (len(skeleton.parents), 1, 1))
    at_rest = forward_kinematics(np, skeleton.parents, rotations, skeleton.offsets)
    up = None if clip is None else up_axis([clip])
    legs = limbs(skeleton, parts, LEG)
    if len(legs) < 2 or "chest" not in parts:
        return Reference(rotations, at_rest, is_neutral=False, up=up)

    upward = _upward_at_rest(skeleton, parts, legs)
    if upward is not None:
        if up is None and upward[1:].max() == 1:
            up = int(upward.argmax())
        figure = Figure(skeleton, at_rest)
        figure.align(0, [upward, _snap_to_axis(figure.bone(legs[1].top, legs[0].top))], [_UP, _LEFT])
        _close_legs(figure, legs)
        shown = WorldPose(figure.orientations[None].copy(), figure.positions[None].copy())
        soles = {joint: figure.orientations[joint].T @ _UP for joint in _foot_joints(parts)}
    elif clip is not None and up is not None:
        shown = world_pose(clip)
        rotations = np.array(
            [Rotation.from_matrix(joint).mean().as_matrix() for joint in clip.rotations.swapaxes(0, 1)]
        )
        figure = Figure(skeleton, forward_kinematics(np, skeleton.parents, rotations, skeleton.offsets))
        _raise_trunk(figure, parts, shown.orientations[:, :, up].mean(0))
        soles = _soles_in_clip(shown, parts, up)
    else:
        return Reference(rotations, at_rest, is_neutral=False, up=None)

    for leg in legs:
        _straighten(figure, leg, shown, direction=-_UP, bends_towards=-_FORWARD)
    for arm in limbs(skeleton, parts, ARM):
        outward = _LEFT if arm.top == parts["left shoulder"] else -_LEFT
        _straighten(figure, arm, shown, direction=outward, bends_towards=_FORWARD)
    _flatten_feet(figure, parts, soles)
    return Reference(rotations, figure.pose, is_neutral=True, up=up)


def _upward_at_rest(skeleton: Skeleton, parts: Parts, legs: list[Limb]) -> np.ndarray | None:
    """The direction in which the rest pose stands, if it does."""
    hips, _, ankles = np.transpose(legs)
    positions = rest_positions(skeleton)
    up_the_legs = normalise(positions[hips] - positions[ankles])
    up_the_trunk = normalise(positions[parts["chest"]] - positions[hips].mean(0))
    return _snap_to_axis(up_the_legs.sum(0)) if (up_the_legs @ up_the_trunk > _STANDING_COSINE).all() else None


def _snap_to_axis(vector: np.ndarray) -> np.ndarray:
    """The direction, or the axis that it nearly follows."""
    direction = normalise(vector)
    return np.round(direction) if np.abs(direction).max() > _SNAP_COSINE else direction


def _axes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Orthonormal columns, of which the first is along one direction, and the second is towards another."""
    third = normalise(np.cross(first, second))
    return np.column_stack([normalise(first), np.cross(third, normalise(first)), third])


def _close_legs(figure: Figure, legs: list[Limb]) -> None:
    """Swing splayed legs in, with their feet."""
    for leg in legs:
        sideways, upward, _ = figure.bone(leg.top, leg.end)
        if abs(np.arctan2(sideways, -upward)) > _MAX_STANCE_ANGLE:
            figure.turn(leg.top, shortest_arc(np.array([sideways, upward, 0]), -_UP))


def _raise_trunk(figure: Figure, parts: Parts, mean_ups: np.ndarray) -> None:
    """Take a clip's own lean and twist out of its mean pose. `mean_ups` is the world's up as each joint sees it."""
    hips = figure.positions[[parts["left hip"], parts["right hip"]]]
    shoulders = [parts[f"{side} shoulder"] for side in SIDES if f"{side} shoulder" in parts]
    upward = figure.positions[shoulders or [parts["chest"]]].mean(0) - hips.mean(0)
    figure.align(0, [upward, hips[0] - hips[1]], [_UP, _LEFT])
    if len(shoulders) == len(SIDES) and parts["chest"] != parts["hips"]:
        figure.align(parts["chest"], [_UP, figure.bone(shoulders[1], shoulders[0])], [_UP, _LEFT])
    if "head" in parts:  # which people hold level, however they lean
        head = parts["head"]
        figure.turn(head, shortest_arc(figure.orientations[head] @ mean_ups[head], _UP))


def _straighten(figure: Figure, limb: Limb, shown: WorldPose, direction: np.ndarray, bends_towards: np.ndarray) -> None:
    """Lay both bones along a direction, and twist them so that the limb would bend the right way.

    The hinge is that of the poses that are `shown`. If they are all straight, the limb is taken to bend that way.
    """
    upper, lower = (normalise(shown.positions[:, end] - shown.positions[:, start]) for start, end in pairwise(limb))
    bends = np.cross(upper, lower)
    is_bent = np.linalg.norm(bends, axis=1) > _MIN_BEND
    for start, end in pairwise(limb):
        bone = figure.bone(start, end)
        if is_bent.any():
            hinge = figure.orientations[start] @ rotate(shown.orientations[is_bent, start].mT, bends[is_bent]).sum(0)
        else:
            hinge = np.cross(bone, bends_towards)
        figure.align(start, [bone, hinge], [direction, np.cross(direction, bends_towards)])


def _foot_joints(parts: Parts) -> list[int]:
    return [parts[name] for side in SIDES for name in (f"{side} ankle", f"{side} toe") if name in parts]


def _soles_in_clip(clip: WorldPose, parts: Parts, up: int) -> dict[int, np.ndarray]:
    """For each ankle and toe, the direction of up as it sees it while the foot is flat: low, and hardly turning."""
    soles = {}
    for side in SIDES:
        ankle = parts[f"{side} ankle"]
        leg_length = np.linalg.norm(clip.positions[:, ankle] - clip.positions[:, parts[f"{side} hip"]], axis=1).max()
        heights = clip.positions[:, [ankle], up] * feet.LEG_LENGTH / leg_length
        low = np.flatnonzero(feet.lowness(heights)[:, 0] > feet.SURE_CONTACT)
        ups = clip.orientations[:, :, up]
        turning = np.linalg.norm(np.gradient(ups[:, ankle], axis=0), axis=1) if len(ups) > 1 else np.zeros(1)
        flat = low[turning[low] <= np.quantile(turning[low], _FLAT_SHARE)]
        for joint in (ankle, parts.get(f"{side} toe", ankle)):
            soles[joint] = normalise(np.median(ups[flat, joint], 0))
    return soles


def _flatten_feet(figure: Figure, parts: Parts, soles: dict[int, np.ndarray]) -> None:
    """Lay each foot flat and pointing forward, and then its toes flat."""
    for side in SIDES:
        ankle = parts[f"{side} ankle"]
        toe = parts.get(f"{side} toe", ankle)
        figure.align(ankle, [figure.orientations[ankle] @ soles[ankle], figure.bone(ankle, toe)], [_UP, _FORWARD])
        figure.turn(toe, shortest_arc(figure.orientations[toe] @ soles[toe], _UP))
