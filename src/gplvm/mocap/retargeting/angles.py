"""`retarget`, which gives a target skeleton the joint angles of a source.

1. Both are bent into the same neutral pose. Failing that, the target's bones are aimed along the source's.
2. Each matched joint turns from there, in world space, as its leader in the source does.
3. The body is carried over the ground, so that planted feet stay planted.
"""

import warnings
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from gplvm.mocap.body.anatomy import ARM, LEG, limbs
from gplvm.mocap.body.motion import Motion, checked_clip
from gplvm.mocap.body.rotations import normalise
from gplvm.mocap.body.skeleton import Skeleton
from gplvm.mocap.retargeting.joint_matching import JointMatch, match_joints
from gplvm.mocap.retargeting.neutral_pose import Figure, Reference, reference
from gplvm.mocap.retargeting.travel import Stance, travel_on_legs, travel_without_legs


def retarget(motion: Motion, skeleton: Skeleton | Motion, joints: Mapping[str, str | None] | None = None) -> Motion:
    """The same movement on a skeleton of other proportions, units, joint names or rest pose.

    Joints are matched by their names and by the shape of the tree. They keep their angles, as measured from a T-pose
    with flat feet. Steps and heights grow with the legs, and planted feet stay planted, for which the knees and
    pelvis give a little while both are down. A joint without a match stays at rest, with a warning if it carries a
    limb.

    Parameters
    ----------
    motion : Motion
    skeleton : Skeleton or Motion
        Give a clip of the skeleton if its rest pose does not stand, as when every bone lies along one axis.
        The clip then shows how the bones are twisted, and which way is up.
    joints : dict, optional
        Corrects the match: for joints of the motion, the skeleton's joint, or None to ignore one.

    Returns
    -------
    Motion
    """
    source = checked_clip(motion).skeleton
    target_clip = skeleton if isinstance(skeleton, Motion) else None
    target = skeleton.skeleton if isinstance(skeleton, Motion) else skeleton
    if not isinstance(target, Skeleton):
        raise TypeError("Give the Skeleton to move the clip to, as in mocap.read('actor.bvh').skeleton.")
    match = match_joints(source, target, joints)
    source_reference = reference(source, match.source_parts, motion)
    target_reference = reference(target, match.target_parts, target_clip)
    if source_reference.is_neutral and not target_reference.is_neutral:
        warnings.warn(
            "The skeleton's rest pose does not stand, so its bones may be twisted. Give a clip of it in its place.",
            stacklevel=2,
        )
    source_up = 1 if source_reference.up is None else source_reference.up
    target_up = source_up if target_reference.up is None else target_reference.up
    to_target_axes = Rotation.from_rotvec([(target_up - source_up) * np.pi / 2, 0, 0]).as_matrix()

    if source_reference.is_neutral and target_reference.is_neutral:
        target_start = target_reference.pose.orientations
    else:
        target_start = _aim_like_source(target, target_reference, source_reference.pose.positions, match)
    source_turns = to_target_axes @ motion.orientations() @ source_reference.pose.orientations.mT
    rotations = _follow_leaders(target, target_reference, target_start, source_turns, match.leaders)
    in_place = Motion(target, rotations, np.zeros((len(motion), 3)), motion.fps)

    target_legs = limbs(target, match.target_parts, LEG)
    if len(limbs(source, match.source_parts, LEG)) < 2 or len(target_legs) < 2:
        return travel_without_legs(in_place, motion.positions() @ to_target_axes.T, match.leaders)
    axes = np.roll(np.eye(3), -target_up - 1, axis=0)  # as rows, two directions along the ground and then up
    source_stance = Stance.of(motion, match.source_parts, source_reference, axes @ to_target_axes)
    target_stance = Stance.of(in_place, match.target_parts, target_reference, axes)
    return travel_on_legs(in_place, target_legs, target_stance, source_stance, axes)


def _aim_like_source(
    target: Skeleton, target_reference: Reference, source_positions: np.ndarray, match: JointMatch
) -> np.ndarray:
    """The target's world orientations when its bones point along those of the source's reference pose."""
    figure = Figure(target, target_reference.pose)
    leaders = match.leaders

    def nearest_matched_descendants(joint: int) -> list[int]:
        """The first matched joint on each branch below that lies apart from this one in both skeletons."""
        descendants = [
            other
            for other in leaders
            if figure.above[other, joint]
            and figure.bone(joint, other).any()
            and (source_positions[leaders[other]] != source_positions[leaders[joint]]).any()
        ]
        return [other for other in descendants if figure.above[other, descendants].sum() == 1]

    aims_at = {joint: nearest_matched_descendants(joint) for joint in leaders}
    for limb in limbs(target, match.target_parts, LEG) + limbs(target, match.target_parts, ARM):
        aims_at |= {joint: [child] for joint, child in pairwise(limb)}
    for joint, children in sorted(aims_at.items()):
        if not children or not {joint, *children} <= leaders.keys():
            continue
        wanted = source_positions[[leaders[child] for child in children]] - source_positions[leaders[joint]]
        current = figure.positions[children] - figure.positions[joint]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that children in line leave a twist
            figure.turn(joint, Rotation.align_vectors(normalise(wanted), normalise(current))[0].as_matrix())
    return figure.orientations


def _follow_leaders(
    target: Skeleton,
    target_reference: Reference,
    start_orientations: np.ndarray,
    source_turns: np.ndarray,
    leaders: dict[int, int],
) -> np.ndarray:
    """The target's local rotations in each frame. A joint without a leader keeps that of its reference pose."""
    orientations = np.empty((len(source_turns), len(target.parents), 3, 3))
    rotations = np.empty_like(orientations)
    for joint, parent in enumerate(target.parents):
        parent_orientation = orientations[:, parent] if parent >= 0 else np.eye(3)
        if joint in leaders:
            orientations[:, joint] = source_turns[:, leaders[joint]] @ start_orientations[joint]
        else:
            orientations[:, joint] = parent_orientation @ target_reference.rotations[joint]
        rotations[:, joint] = parent_orientation.mT @ orientations[:, joint]
    return rotations
