"""Which bone each marker is on, from the common names, and where on it once that has been learnt."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gplvm.mocap.anatomy import SIDES, parts, words
from gplvm.mocap.skeleton import Skeleton

# The start of a name, its part, and how far along that joint's bone it is. "^" is the joint above the part.
_SIDED = [
    ("thi|th[0-9]", "hip", 0.5),
    ("hip|troch|gtr", "hip", 0),
    ("kne", "knee", 0),
    ("tib|shank|shin|shn|sk[0-9]", "knee", 0.5),
    ("ank|mall|hee|midfoot|foot|cal", "ankle", 0),
    ("toe|mt[0-9]|met", "toe", 0),
    ("sho|acr", "^shoulder", 1),
    ("upa|bicep|upperarm", "shoulder", 0.5),
    ("elb", "elbow", 0),
    ("frm|fra|forearm", "elbow", 0.5),
    ("wr[abi]|[io]wr", "^wrist", 1),
    ("fin|hand|thumb|thm", "wrist", 0.5),
]
_CENTRAL = [
    ("v?(asi|psi|sacr)|[fb]wt|pelvis|waist|iliac|hips|root", "hips", 0),
    ("stern|strn|clav|c7|t[0-9]|xiph|bak|back|chest", "chest", 0),
    ("[fb]hd|(top|fore)?head|temple|ear$", "head", 0.5),
]


class MarkerSet(NamedTuple):
    """The markers of one actor."""

    names: list[str]
    joints: list[str]
    offsets: np.ndarray  # (M, 3), each in its joint's frame
    noise: float  # the standard deviation of what the calibration missed

    def chosen(self, labels: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """The joints and offsets of markers that are given by name, or by joint in the order of the calibration."""
        labels, joints, offsets = list(labels), [], []
        for n, label in enumerate(labels):
            own = [m for m, joint in enumerate(self.joints) if joint == label]
            if len(own) != labels.count(label) and label in self.names:
                own = [self.names.index(label)]
            elif label in self.names and not own:
                own = [self.names.index(label)] * labels.count(label)
            if own and len(own) != labels.count(label):
                names = ", ".join(self.names[m] for m in own)
                raise ValueError(f"{label!r} was calibrated with the markers {names}. Give each once, by its name.")
            marker = own[labels[:n].count(label)] if own else None
            joints.append(label if marker is None else self.joints[marker])
            offsets.append(np.zeros(3) if marker is None else self.offsets[marker])
        return joints, np.array(offsets)


def proposed(skeleton: Skeleton, names: Sequence[str]) -> dict[str, tuple[str, float]]:
    """For each marker whose name is known, its joint and how far along the bone it should be."""
    found, proposals = parts(skeleton), {}
    for name in names:
        if (bare := name if name in skeleton.joint_names else name.rpartition(":")[2]) in skeleton.joint_names:
            proposals[name] = bare, 0.0
        elif (known := _part(name)) and (joint := found.get(known[0].replace("^", ""))) is not None:
            proposals[name] = skeleton.joint_names[skeleton.parents[joint] if "^" in known[0] else joint], known[1]
    return proposals


def _part(name: str) -> tuple[str, float] | None:
    own = words(name)
    whole = "".join(own)
    readings = [
        (side, "".join(w for w in own if w not in (side, side[0]))) for side in SIDES if {side, side[0]} & {*own}
    ]
    readings += [(side, whole[1:]) for side in SIDES if whole.startswith(side[0])]
    for side, stem in [*readings, ("", whole)]:
        for pattern, part, along in _CENTRAL + _SIDED * bool(side):
            if re.match(pattern, stem):
                return part if (pattern, part, along) in _CENTRAL else f"{side} {part}", along
    return None


def matched(
    skeleton: Skeleton, names: Sequence[str], joints: Sequence[str | None] | Mapping[str, str | None] | None
) -> list[str | None]:
    """Each marker's joint, or None. A list gives them all, and a dict corrects those that the names suggest."""
    if joints is not None and not isinstance(joints, Mapping):
        if isinstance(joints, str) or len(joints) != len(names):
            raise ValueError(f"There are {len(names)} markers. Give joints a name, or None, for each of them.")
        return list(joints)
    for name in (name for name in joints or {} if name not in names):
        raise ValueError(f"There is no marker {name!r}. Choose from: {', '.join(names)}.")
    pairs = {name: joint for name, (joint, _) in proposed(skeleton, names).items()} | dict(joints or {})
    if strays := [name for name in names if name not in pairs]:
        warnings.warn(
            f"No joint is known for the markers {', '.join(strays)}, so they are left out. "
            "Give theirs with joints={'marker': 'joint'}, or with --joints MARKER=JOINT.",
            stacklevel=3,
        )
    return [pairs.get(name) for name in names]
