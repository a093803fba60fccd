"""Which bone each marker is on, and where on it: guessed from the common names, or as calibration has learnt.

The patterns match the start of a name as Plug-in Gait, OpenSim and others write it. So "LTHI" and "L.Thigh.Front" are
both read as the side "left" and a stem that begins with "thi": half-way along the bone that starts at the left hip.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.anatomy import SIDES, body_parts, without_namespace, words
from gplvm.mocap.body.markers import Markers, is_seen, subject_of
from gplvm.mocap.body.skeleton import Skeleton


class _NamingRule(NamedTuple):
    pattern: str  # of the start of a name, without its side
    part: str
    along: float  # as a share of that joint's bone
    on_parent: bool = False  # whether it is on the bone that ends at the part, not the one that starts there


_LIMB_RULES = [
    _NamingRule("thi|th[0-9]", "hip", 0.5),
    _NamingRule("hip|troch|gtr", "hip", 0),
    _NamingRule("kne", "knee", 0),
    _NamingRule("tib|shank|shin|shn|calf|sk[0-9]", "knee", 0.5),
    _NamingRule("ank|mall|hee|midfoot|foot|cal", "ankle", 0),
    _NamingRule("toe|mt[0-9]|met", "toe", 0),
    _NamingRule("sho|acr", "shoulder", 1, on_parent=True),
    _NamingRule("upa|bicep|upperarm", "shoulder", 0.5),
    _NamingRule("elb", "elbow", 0),
    _NamingRule("frm|fra|forearm", "elbow", 0.5),
    _NamingRule("wr[abi]|[io]wr", "wrist", 1, on_parent=True),
    _NamingRule("fin|hand|thumb|thm", "wrist", 0.5),
]
_TRUNK_RULES = [
    _NamingRule("v?(asi|psi|sacr)|[fb]wt|pelvis|waist|iliac|hips|root", "hips", 0),
    _NamingRule("clav|c7|t[1-4]$|manub|jugul", "chest", 1),
    _NamingRule("ster|strn|t[0-9]|xiph|bak|back|chest", "chest", 0),
    _NamingRule("[fb]hd|(top|fore)?head|temple|ear$", "head", 0.5),
]
_FRONT_OR_BACK = re.compile("^(back|front)(?=waist|hip|head|thi|sho|kne)")  # in BackHead, it does not name the part

# How far a marker on the trunk or head is in front of its bone, in body sizes. Without that, the actor would stoop.
_AHEAD = {
    "asi|fwt|fhd|forehead|front|ster|strn|xiph|clav|manub|jugul": 0.05,
    "temple": 0.03,
    "v?(psi|sacr)|bwt|bhd|c7|t[0-9]|bak|back": -0.05,
}


class _BodyLandmark(NamedTuple):
    """What a marker's name says, whatever the skeleton."""

    part: str  # with its side, if it has one
    rule: _NamingRule
    ahead: float


class MarkerSite(NamedTuple):
    """Where a marker is expected on a skeleton."""

    joint: str
    along: float = 0  # as a share of that joint's bone
    ahead: float = 0  # in body sizes


class MarkerSet(NamedTuple):
    """The markers of one actor."""

    names: list[str]
    joints: list[str]
    offsets: np.ndarray  # (M, 3), each in its joint's frame
    noise: float  # their mean residual distance in the calibration, which serves as their standard deviation

    def columns_in(self, names: Sequence[str]) -> dict[str, int]:
        """The position among these names of each of its markers that is there, whatever subject either name states."""
        own_subjects = {subject_of(name) for name in names if name in self.names} - {""}
        bare_names = {without_namespace(name) for name in self.names}
        namesakes = [name for name in names if without_namespace(name) in bare_names]
        if own_subjects:  # then another's markers do not stand in for any that are absent
            namesakes = [name for name in namesakes if subject_of(name) in own_subjects]
        else:
            _require_one_subject({name: without_namespace(name) for name in namesakes})
        column_of = {without_namespace(name): names.index(name) for name in namesakes}
        column_of |= {name: column for column, name in enumerate(names)}
        columns = {}
        for name in self.names:
            if name in column_of:
                columns[name] = column_of[name]
            elif without_namespace(name) in column_of:
                columns[name] = column_of[without_namespace(name)]
        return columns

    def joints_and_offsets(self, labels: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """For markers that are labelled by name, or by joint in the order of the calibration.

        A label that is neither is taken to be a joint, with its marker exactly on it.
        """
        labels = list(labels)
        joints = []
        offsets = []
        for position, label in enumerate(labels):
            candidates = self._markers_labelled(label, labels.count(label))
            if candidates:
                marker = candidates[labels[:position].count(label)]
                joints.append(self.joints[marker])
                offsets.append(self.offsets[marker])
            else:
                joints.append(label)
                offsets.append(np.zeros(3))
        return joints, np.array(offsets)

    def _markers_labelled(self, label: str, count: int) -> list[int]:
        """The markers that a label stands for when it is given `count` times: all on its joint, or its namesake."""
        markers = [marker for marker, joint in enumerate(self.joints) if joint == label]
        if len(markers) != count and label in self.names:
            markers = [self.names.index(label)]
        if markers and len(markers) != count:
            names = ", ".join(self.names[marker] for marker in markers)
            raise ValueError(f"{label!r} was calibrated with the markers {names}. Give each once, by its name.")
        return markers


def sites_by_name(skeleton: Skeleton, names: Sequence[str]) -> dict[str, MarkerSite]:
    """The site of each marker that is named after a joint, or after a landmark on a part that the skeleton has."""
    parts = body_parts(skeleton)
    sites = {}
    for name in names:
        bare_name = name if name in skeleton.joint_names else without_namespace(name)
        if bare_name in skeleton.joint_names:
            sites[name] = MarkerSite(bare_name)
            continue
        landmark = _landmark(name)
        if landmark is not None and landmark.part in parts:
            joint = parts[landmark.part]
            carrier = skeleton.parents[joint] if landmark.rule.on_parent else joint
            sites[name] = MarkerSite(skeleton.joint_names[carrier], landmark.rule.along, landmark.ahead)
    return sites


def expected_sites(skeleton: Skeleton, names: list[str], joints: list[str]) -> list[MarkerSite]:
    """Where markers on known joints should be: as the name says, or at the joint if alone on it, or else midway."""
    named = sites_by_name(skeleton, names)
    sites = []
    for name, joint in zip(names, joints, strict=True):
        if name != joint and name in named and named[name].joint == joint:
            sites.append(named[name])
        else:
            sites.append(MarkerSite(joint, along=0.5 if joints.count(joint) > 1 else 0))
    return sites


def _landmark(name: str) -> _BodyLandmark | None:
    """What the first rule that matches says of the name, or None. A limb's rules need a side."""
    for side, stem in _readings(name):
        rules = _TRUNK_RULES + _LIMB_RULES if side else _TRUNK_RULES
        for rule in rules:
            if re.match(rule.pattern, _FRONT_OR_BACK.sub("", stem)):
                part = rule.part if rule in _TRUNK_RULES else f"{side} {rule.part}"
                ahead = next((distance for pattern, distance in _AHEAD.items() if re.match(pattern, stem)), 0)
                return _BodyLandmark(part, rule, ahead)
    return None


def _readings(name: str) -> list[tuple[str, str]]:
    """Ways to split a name into a side and a stem, with the surest first: by a word, by its first letter, or not."""
    name_words = words(name)
    whole = "".join(name_words)
    readings = []
    for side in SIDES:
        stem_words = [word for word in name_words if word not in (side, side[0])]
        if stem_words != name_words:
            readings.append((side, "".join(stem_words)))
    readings += [(side, whole[1:]) for side in SIDES if whole.startswith(side[0])]
    return [*readings, ("", whole)]


def assign_joints(
    skeleton: Skeleton,
    names: Sequence[str],
    joints: Sequence[str | None] | Mapping[str, str | None] | None,
    positions: np.ndarray,
) -> list[str | None]:
    """Each marker's joint, or None. A list gives them all, and a dict corrects those that the names suggest."""
    if joints is not None and not isinstance(joints, Mapping):
        if isinstance(joints, str) or len(joints) != len(names):
            raise ValueError(f"There are {len(names)} markers. Give joints a name, or None, for each of them.")
        return list(joints)
    corrections = dict(joints or {})
    for name in corrections:
        if name not in names:
            raise ValueError(f"There is no marker {name!r}. Choose from: {', '.join(names)}.")
    proposed = {name: site.joint for name, site in sites_by_name(skeleton, names).items() if name not in corrections}
    _require_one_subject(proposed)
    joint_of = proposed | corrections

    unassigned = [name for name in names if name not in joint_of]
    if unassigned:
        warnings.warn(
            f"No joint is known for the markers {', '.join(unassigned)}, so they are left out. "
            "Give theirs with joints={'marker': 'joint'}, or with --joints MARKER=JOINT.",
            stacklevel=3,
        )
    seen = is_seen(positions)
    never_seen = [name for column, name in enumerate(names) if not seen[:, column].any()]
    dropped = [name for name in never_seen if name in joint_of and name not in corrections]
    if dropped:
        warnings.warn(f"The markers {', '.join(dropped)} are never seen, so they are left out.", stacklevel=3)
    return [None if name in dropped else joint_of.get(name) for name in names]


def _require_one_subject(places: Mapping[str, str]) -> None:
    """Refuse markers, given by name with their places on the body, if two subjects have one at the same place."""
    subjects_at: dict[str, set[str]] = {}
    for name, place in places.items():
        if subject_of(name):
            subjects_at.setdefault(place, set()).add(subject_of(name))
    rivals = sorted({subject for subjects in subjects_at.values() if len(subjects) > 1 for subject in subjects})
    if rivals:
        raise ValueError(
            f"The take has several subjects: {', '.join(rivals)}. Choose one, as with --subject {rivals[0]}, or "
            f"take.of_subject({rivals[0]!r}) in Python."
        )


def select_markers(
    take: Markers, labels: Sequence[str] | None, calibrated: MarkerSet | None
) -> tuple[np.ndarray, Sequence[str]]:
    """The positions in a take to track, and their labels.

    Calibrated markers are found by name. Otherwise the labels, or the take's own names, go with its columns in order.
    """
    if calibrated is None or not set(labels or ()) <= set(calibrated.names):
        return take.positions, take.names if labels is None else labels
    available = calibrated.columns_in(take.names)
    wanted = labels or calibrated.names
    columns = {name: available[name] for name in wanted if name in available}
    if not columns and labels:
        return take.positions, labels
    advice = "Rename the take's markers, or calibrate with them (--calibrate)."
    if not columns:
        raise ValueError(f"The take has none of the calibrated markers: {', '.join(calibrated.names)}. {advice}")
    absent = [name for name in wanted if name not in columns]
    has_unused_markers = len(take.names) > len(columns)
    if absent and has_unused_markers:
        warnings.warn(f"The take lacks the calibrated markers {', '.join(absent)}. {advice}", stacklevel=3)
    return take.positions[:, list(columns.values())], list(columns)
