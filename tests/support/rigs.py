"""Rigs with other rest poses, and joint angles measured from positions alone, to judge retargeting."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from gplvm.mocap import Motion, Skeleton
from gplvm.mocap.body.anatomy import SIDES, body_parts
from gplvm.mocap.body.rotations import normalise, shortest_arc
from gplvm.mocap.body.skeleton import rest_positions


def _mixamo():
    """About the proportions of Mixamo's characters, in centimetres: a T-pose, with high ankles and long flat toes."""
    joints = {"Hips": (None, (0, 100, 0))}

    def add_chain(parent, side, bones):
        for name, offset in bones.items():
            joints[side + name] = parent, np.multiply(offset, (-1 if side == "Right" else 1, 1, 1))
            parent = side + name

    spine = {"Spine": (0, 10, -1.2), "Spine1": (0, 11.6, -1.4), "Spine2": (0, 13.4, -1.6), "Neck": (0, 15, 0.9)}
    add_chain("Hips", "", spine | {"Head": (0, 10.3, 3.1), "HeadTop_End": (0, 18.5, 6.6)})
    arm = {"Shoulder": (6.1, 9.1, 0.8), "Arm": (12.6, -0.2, -2.6), "ForeArm": (27.4, 0, 0), "Hand": (27.6, 0, 0)}
    leg = {"UpLeg": (9.1, -6.7, 0), "Leg": (0.2, -40.6, -0.5), "Foot": (-0.2, -42.1, -2.1)}
    for side in ("Left", "Right"):
        add_chain("Spine2", side, arm | {"HandMiddle1": (12.8, 0, 0)})
        add_chain("Hips", side, leg | {"ToeBase": (0.4, -10.5, 12.6), "Toe_End": (0, 0, 9.9)})
    names = list(joints)
    parents = [-1 if parent is None else names.index(parent) for parent, _ in joints.values()]
    return Skeleton([f"mixamorig:{name}" for name in names], parents, [offset for _, offset in joints.values()])


MIXAMO = _mixamo()


def with_bones_along_x(motion):
    """The same clip on a rig that does not stand at rest, since its joints' axes follow their bones, with any twist."""
    skeleton = motion.skeleton
    n_joints = len(skeleton.parents)
    axes = np.tile(np.eye(3), (n_joints + 1, 1, 1))  # the last is the world's
    for joint, twist in enumerate(np.random.default_rng(0).uniform(-3, 3, n_joints)):
        children = np.flatnonzero(skeleton.parents == joint)
        bone = skeleton.offsets[children[0]] if len(children) else np.array([1.0, 0, 0])
        axes[joint] = shortest_arc(np.array([1, 1e-9, 0]), bone) @ Rotation.from_euler("x", twist).as_matrix()
    of_parents = axes[skeleton.parents]
    offsets = np.einsum("jab,ja->jb", of_parents, skeleton.offsets)
    other = Skeleton(skeleton.joint_names, skeleton.parents, offsets, end_sites=skeleton.end_sites)
    return Motion(other, of_parents.mT @ motion.rotations @ axes[:-1], motion.translations[:, 0], motion.fps)


def flexions(motion, standing=None):
    """Degrees of flexion in each frame, by joint and side.

    Knees and elbows have the angle between their bones, which for a knee is negative if it is bent towards the toes.
    An ankle has the angle from the shin to the sole, and toes have theirs from the sole, which lies as it does in the
    positions of a `standing` pose with flat feet and Y up. That is by default the rest pose.
    """
    skeleton = motion.skeleton
    parts = body_parts(skeleton)
    positions = motion.positions()
    standing = rest_positions(skeleton) if standing is None else standing

    def angle(a, b):
        return np.degrees(np.arccos(np.clip((normalise(a) * normalise(b)).sum(-1), -1, 1)))

    def bone(start, end, points=positions):
        return points[..., parts[f"{side} {end}"], :] - points[..., parts[f"{side} {start}"], :]

    angles = {}
    for side in SIDES:
        thigh = bone("hip", "knee")
        shin = bone("knee", "ankle")
        foot = bone("ankle", "toe")
        is_backwards = (np.cross(thigh, shin) * np.cross(foot, shin)).sum(-1) < 0
        angles["knee", side] = np.where(is_backwards & (angle(thigh, shin) < 60), -1, 1) * angle(thigh, shin)
        angles["elbow", side] = angle(bone("shoulder", "elbow"), bone("elbow", "wrist"))
        flat_foot = bone("ankle", "toe", standing)
        pitch = np.degrees(np.arctan2(np.hypot(*flat_foot[:2]), flat_foot[2]))
        angles["ankle", side] = angle(shin, foot) + pitch - 90
        toe = parts[f"{side} toe"]
        for tip in np.flatnonzero((skeleton.parents == toe) & skeleton.offsets.any(1)):
            toes = positions[:, tip] - positions[:, toe]
            across = normalise(np.cross(foot, shin))
            lift = np.degrees(np.arctan2((np.cross(toes, foot) * across).sum(-1), (toes * foot).sum(-1)))
            angles["toe", side] = lift - angle(flat_foot, standing[tip] - standing[toe])
    return pd.DataFrame(angles)
