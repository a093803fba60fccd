"""Which joint of a skeleton is which part of a human body.

Joints are recognised by the names that common rigs use. Where that fails, the limbs and the head are taken to be the
five longest branches of the tree.

`above[j, a]`, from `ancestry`, says whether joint a is j or an ancestor of j.
"""

import re
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.skeleton import Skeleton, ancestry, bone_lengths, rest_positions

SIDES = "left", "right"
LEG = "hip", "knee", "ankle"
ARM = "shoulder", "elbow", "wrist"

# The surest name comes first: a skeleton with both an arm and a shoulder means the collar bone by the latter.
_NAMES = {
    "hip": ["upleg", "upperleg", "thigh", "femur", "hip"],
    "knee": ["lowerleg", "lowleg", "shin", "calf", "tibia", "knee", "leg"],
    "ankle": ["ankle", "foot"],
    "shoulder": ["upperarm", "uparm", "humerus", "shldr", "arm", "shoulder"],
    "elbow": ["forearm", "lowerarm", "lowarm", "radius", "elbow"],
    "wrist": ["hand", "wrist"],
}
# Names that may follow a side with nothing between, as in "lfemur".
_STEMS = {name for names in _NAMES.values() for name in names}
_STEMS |= {"clavicle", "collar", "hipjoint", "toe", "toes", "thumb", "fingers"}
_RIG_PREFIX = re.compile(r"(?i)^(mixamorig\d*|bip\d+|def|cc_base)(?![a-z]*:)[ _-]*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")

# A limb starts at its first bone with this share of the longest one's length.
_THIGH_SHARE = 0.7  # a thigh may be somewhat shorter than its shin
_UPPER_ARM_SHARE = 0.8  # a collar bone may be nearly as long as the upper arm
_LOWER_PER_UPPER = 0.9  # the usual length of a shin or forearm, as a share of the bone above it
_TOE_REACH = 0.4  # of the foot's length: the toe is the first joint that is further than this from the ankle

Parts = dict[str, int]  # such as "left knee", and its joint


class Limb(NamedTuple):
    """The joints of a leg or an arm."""

    top: int  # the hip or shoulder
    middle: int  # the knee or elbow
    end: int  # the ankle or wrist


def words(name: str) -> list[str]:
    """The words of a name, in lower case and without its namespace: "Bob:LeftUpLeg" has left, up and leg."""
    return [word.lower() for word in _WORD.findall(without_namespace(name))]


def without_namespace(name: str) -> str:
    """What follows the last colon, before which exporters put the name of the subject or rig."""
    return name.rpartition(":")[2]


def side_and_stem(name: str) -> tuple[str, str]:
    """'left', 'right' or '', and the rest of a joint's name in lower case."""
    name_words = words(_RIG_PREFIX.sub("", name))
    whole = "".join(name_words)
    for side in SIDES:
        initial = side[0]
        if side in name_words or initial in name_words:
            return side, "".join(word for word in name_words if word not in (side, initial))
        stem = re.sub(f"^({side}|{initial})", "", whole)
        if stem != whole and stem in _STEMS:
            return side, stem
    return "", whole


def body_parts(skeleton: Skeleton) -> Parts:
    """The parts that can be found: hips, chest, head, and each side's `LEG`, toe and `ARM`."""
    named = _parts_by_name(skeleton)
    if all(f"{side} {part}" in named for side in SIDES for part in LEG + ARM):
        return with_implied_parts(skeleton, named)
    shaped = _parts_by_shape(skeleton)
    # The shape only hints at which side is left, so any names that are known decide that.
    mirrored = {_mirror(part): joint for part, joint in shaped.items()}
    agreeing = max(shaped, mirrored, key=lambda parts: len(parts.items() & named.items()))
    unnamed = {part: joint for part, joint in agreeing.items() if joint not in named.values()}
    return with_implied_parts(skeleton, unnamed | named)


def with_implied_parts(skeleton: Skeleton, parts: Parts) -> Parts:
    """Add the hips and chest, where the legs and arms meet, and the toes."""
    parts = dict(parts)
    above = ancestry(skeleton.parents) > 0

    def common_ancestor(one: str, other: str) -> int:
        return int(np.flatnonzero(above[parts[one]] & above[parts[other]])[-1])

    if "left hip" in parts and "right hip" in parts:
        parts.setdefault("hips", common_ancestor("left hip", "right hip"))
    if "left shoulder" in parts and "right shoulder" in parts:
        parts.setdefault("chest", common_ancestor("left shoulder", "right shoulder"))
    if "hips" in parts and "chest" in parts:  # some skeletons hang their legs from a pelvis beside the spine
        parts["hips"] = common_ancestor("hips", "chest")

    positions = rest_positions(skeleton)
    for side in SIDES:
        ankle = parts.get(f"{side} ankle")
        if ankle is None:
            continue
        in_foot = above[:, ankle]
        reach = np.where(in_foot, np.linalg.norm(positions - positions[ankle], axis=1), 0)
        if reach.any():
            towards_tip = above[reach.argmax()]
            parts.setdefault(f"{side} toe", int(np.argmax(towards_tip & (reach > _TOE_REACH * reach.max()))))
    return parts


def limbs(skeleton: Skeleton, parts: Parts, kind: tuple[str, str, str]) -> list[Limb]:
    """Each `LEG` or `ARM` whose three joints were found, and hang from each other. The left comes first."""
    above = ancestry(skeleton.parents)
    whole = []
    for side in SIDES:
        top, middle, end = (parts.get(f"{side} {part}", -1) for part in kind)
        if 0 <= top < middle < end and above[middle, top] and above[end, middle]:
            whole.append(Limb(top, middle, end))
    return whole


def _mirror(part: str) -> str:
    """The same part on the other side."""
    side, _, rest = part.partition(" ")
    if not rest:
        return part
    return f"right {rest}" if side == "left" else f"left {rest}"


def _parts_by_name(skeleton: Skeleton) -> Parts:
    """The head and the joints of the limbs, where they have one of the common names."""
    joints: dict[tuple[str, str], int] = {}
    for joint, name in enumerate(skeleton.joint_names):
        joints.setdefault(side_and_stem(name), joint)
    parts = {}
    if ("", "head") in joints:
        parts["head"] = joints["", "head"]
    for side in SIDES:
        for part, names in _NAMES.items():
            candidates = [joints[side, name] for name in names if (side, name) in joints]
            if candidates:
                parts[f"{side} {part}"] = candidates[0]
    return parts


def _parts_by_shape(skeleton: Skeleton) -> Parts:
    """The head and the joints of the limbs, from the shape of the tree alone. Empty if that is not a body's.

    A body has five long branches. The three that share the longest trunk are the arms and the head, which is the
    shortest of them. The other two are the legs, and the way that the toes point shows which side is left.
    """
    above = ancestry(skeleton.parents) > 0
    lengths = bone_lengths(skeleton)
    tips = _tips_of_longest_branches(above, lengths, 5)
    if not tips:
        return {}
    in_one_branch = above[tips].sum(0) == 1
    branches = {tip: np.flatnonzero(above[tip] & in_one_branch) for tip in tips}
    upper_tips = max(combinations(tips, 3), key=lambda three: above[list(three)].all(0) @ lengths)
    head_tip, *hand_tips = sorted(upper_tips, key=lambda tip: lengths[branches[tip]].sum())
    toe_tips = [tip for tip in tips if tip not in upper_tips]

    legs = _limbs_along(skeleton, [branches[tip] for tip in toe_tips], _THIGH_SHARE)
    arms = _limbs_along(skeleton, [branches[tip] for tip in hand_tips], _UPPER_ARM_SHARE)
    neck = branches[head_tip]
    if not legs or not arms or not len(neck):
        return {}

    positions = rest_positions(skeleton)
    upward = sum(positions[leg.top] - positions[leg.end] for leg in legs)
    forward = sum(positions[toe] - positions[leg.end] for toe, leg in zip(toe_tips, legs, strict=True))
    leftward = np.cross(upward, forward)
    if not np.linalg.norm(leftward) > 1e-2 * lengths.max() ** 2:  # the feet point along the legs
        leftward = np.array([1.0, 0, 0])
    parts = {"head": int(neck[-2] if len(neck) > 1 else neck[0])}  # the last joint is the top of the head
    for kind, pair in ((LEG, legs), (ARM, arms)):
        left_first = sorted(pair, key=lambda limb: -positions[limb.top] @ leftward)
        for side, limb in zip(SIDES, left_first, strict=True):
            parts |= {f"{side} {part}": joint for part, joint in zip(kind, limb, strict=True)}
    return parts


def _tips_of_longest_branches(above: np.ndarray, lengths: np.ndarray, count: int) -> list[int]:
    """Greedily take the tip that adds most length to those already taken. Empty if the tree has too few."""
    tips: list[int] = []
    for _ in range(count):
        covered = above[tips].any(0)
        gains = (above & ~covered) @ lengths
        if not gains.max() > 0:
            return []
        tips.append(int(gains.argmax()))
    return tips


def _limbs_along(skeleton: Skeleton, branches: list[np.ndarray], share: float) -> list[Limb]:
    """A limb in each branch, or none at all if any branch is too short.

    Its upper bone is the first that has this share of the longest one's length. It ends at the joint whose distance
    beyond that bone is nearest to the usual length of a shin or forearm.
    """
    found = []
    for branch in branches:
        lengths = np.linalg.norm(skeleton.offsets[branch[1:]], axis=1)
        if not len(lengths):
            return []
        upper = int(np.argmax(lengths >= share * lengths.max()))
        beyond_middle = np.cumsum(lengths[upper + 1 :])
        if not len(beyond_middle):
            return []
        end = upper + 2 + np.abs(beyond_middle - _LOWER_PER_UPPER * lengths[upper]).argmin()
        found.append(Limb(int(branch[upper]), int(branch[upper + 1]), int(branch[end])))
    return found
