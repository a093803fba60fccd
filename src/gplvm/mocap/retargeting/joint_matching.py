"""Each joint of the target skeleton follows one joint of the source, which is its leader.

In order of precedence, joints are matched by the user's pairs, by being the same part of the body, by their place
along the spine, neck or a collar bone, and by name.

`above[j, a]`, from `ancestry`, says whether joint a is j or an ancestor of j.
"""

import warnings
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.anatomy import ARM, LEG, Parts, body_parts, limbs, side_and_stem, with_implied_parts
from gplvm.mocap.body.skeleton import Skeleton, ancestry, bone_lengths

# The ends of the chains whose number of joints differs from one skeleton to another.
_CHAINS = [("hips", "chest"), ("chest", "head"), ("chest", "left shoulder"), ("chest", "right shoulder")]
_MINOR_BRANCH = 0.25  # of the skeleton's longest branch: fingers and eyes are shorter, and may go without a match


class JointMatch(NamedTuple):
    leaders: dict[int, int]  # for joints of the target, in order, the source's joint that each follows
    source_parts: Parts
    target_parts: Parts  # the same parts


def match_joints(source: Skeleton, target: Skeleton, given: Mapping[str, str | None] | None) -> JointMatch:
    """Match the skeletons. `given` has, for some of the source's joints, the target's joint or None to ignore it."""
    if given is None:
        given = {}
    if not isinstance(given, Mapping):
        raise TypeError("joints must be a dict from the clip's joints to the skeleton's, as in {'lfemur': 'thigh.L'}.")
    ignored = {source.index(name) for name, other in given.items() if other is None}
    user_leaders = {target.index(other): source.index(name) for name, other in given.items() if other is not None}

    source_parts, target_parts = _corrected_parts(source, target, user_leaders)
    shared = [part for part, joint in source_parts.items() if part in target_parts and joint not in ignored]
    source_parts = {part: source_parts[part] for part in shared}
    target_parts = {part: target_parts[part] for part in shared}

    leaders: dict[int, int] = {}
    for start, end in _CHAINS:
        if start in shared and end in shared:
            source_chain = _chain(source, source_parts[start], source_parts[end])
            target_chain = _chain(target, target_parts[start], target_parts[end])
            leaders |= _match_chains(source_chain, target_chain)
    leaders |= {target_parts[part]: source_parts[part] for part in shared}
    leaders = _with_namesakes(leaders, source, target, target_parts) | user_leaders
    leaders = {joint: leader for joint, leader in sorted(leaders.items()) if leader not in ignored}
    _report_unmatched(source, target, leaders, warn=not ignored)
    return JointMatch(leaders, source_parts, target_parts)


def _corrected_parts(source: Skeleton, target: Skeleton, user_leaders: dict[int, int]) -> tuple[Parts, Parts]:
    """The parts of the source and of the target, after what the user's pairs say about them."""
    source_parts = body_parts(source)
    target_parts = body_parts(target)
    for follower, leader in user_leaders.items():
        parts_of_leader = [part for part, joint in source_parts.items() if joint == leader]
        if not parts_of_leader:
            source_parts |= {part: leader for part, joint in target_parts.items() if joint == follower}
        # The pair says which part the follower is, unless it is some extra joint, such as a tail.
        plausible = [part for part in parts_of_leader if _could_be(target, target_parts, follower, part)]
        for part in plausible:
            target_parts = {other: joint for other, joint in target_parts.items() if joint != follower}
            target_parts[part] = follower
    return with_implied_parts(source, source_parts), with_implied_parts(target, target_parts)


def _could_be(skeleton: Skeleton, parts: Parts, joint: int, part: str) -> bool:
    """Whether the joint could be this part: it is some part already, or is above or below the one found for it."""
    above = ancestry(skeleton.parents)
    found = parts.get(part, joint)
    return joint in parts.values() or bool(above[joint, found] or above[found, joint])


class _Chain(NamedTuple):
    joints: list[int]
    fractions: np.ndarray  # how far along the chain the middle of each joint's bone is


def _chain(skeleton: Skeleton, start: int, end: int) -> _Chain:
    """The joints strictly between two."""
    above = ancestry(skeleton.parents) > 0
    after_start = np.flatnonzero(above[end] & above[:, start])[1:]
    distances = np.cumsum(np.linalg.norm(skeleton.offsets[after_start], axis=1))
    fractions = (distances[:-1] + distances[1:]) / (2 * distances.max(initial=1e-300))
    return _Chain(after_start[:-1].tolist(), fractions)


def _match_chains(source: _Chain, target: _Chain) -> dict[int, int]:
    """Pair the joints in order if there are as many, and otherwise each with the nearest along the chain."""
    if len(source.joints) == len(target.joints):
        return dict(zip(target.joints, source.joints, strict=True))
    if not source.joints:
        return {}
    return {
        joint: source.joints[np.abs(source.fractions - fraction).argmin()]
        for joint, fraction in zip(target.joints, target.fractions, strict=True)
    }


def _with_namesakes(leaders: dict[int, int], source: Skeleton, target: Skeleton, target_parts: Parts) -> dict[int, int]:
    """Give each joint that has no leader its namesake, if that is free and hangs from its parent's leader."""
    leaders = dict(leaders)
    taken = set(leaders.values())
    above = ancestry(source.parents)
    by_stem = {side_and_stem(name): joint for joint, name in enumerate(source.joint_names)}
    # A joint part of the way along a limb's bone only twists it, whatever its name means on another skeleton.
    twist_joints = set()
    for limb in limbs(target, target_parts, LEG) + limbs(target, target_parts, ARM):
        for start, end in pairwise(limb):
            twist_joints.update(_chain(target, start, end).joints)

    for joint, name in enumerate(target.joint_names):
        namesake = None
        if name in source.joint_names:
            namesake = source.index(name)
        elif joint not in twist_joints:
            namesake = by_stem.get(side_and_stem(name))
        if namesake is None or namesake in taken:
            continue
        parents_leader = leaders.get(target.parents[joint])
        if parents_leader is None or above[namesake, parents_leader]:
            leaders.setdefault(joint, namesake)
    return leaders


def _report_unmatched(source: Skeleton, target: Skeleton, leaders: dict[int, int], *, warn: bool) -> None:
    """Raise if nothing matches, and warn of long branches in which nothing does."""
    above = ancestry(target.parents)
    depths = above @ bone_lengths(target)
    branch_lengths = (above * (depths[:, None] - depths)).max(0)
    is_major = branch_lengths >= _MINOR_BRANCH * branch_lengths.max()
    has_match_below = above[list(leaders)].any(0)
    unmatched = [repr(target.joint_names[joint]) for joint in np.flatnonzero(is_major & ~has_match_below)]
    problem = (
        f"No joint of the clip matches {', '.join(unmatched[:12])}. Pair them with joints={{'from': 'to'}}, or with "
        f"--joints FROM=TO. The clip has {', '.join(source.joint_names)}."
    )
    if not leaders:
        raise ValueError(problem)
    if unmatched and warn:
        warnings.warn(problem, stacklevel=4)
