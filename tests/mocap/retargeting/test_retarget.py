"""Moving clips between skeletons."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from gplvm import mocap
from gplvm.mocap.body.anatomy import ARM, LEG, body_parts, limbs
from gplvm.mocap.body.feet import find_legs
from gplvm.mocap.body.legs import solve_legs
from gplvm.mocap.body.skeleton import rest_positions
from tests.support.captures import joint_error, numbers, sliding, slower_toe_speeds
from tests.support.rigs import MIXAMO, flexions, with_bones_along_x
from tests.support.walker import SKELETON, dance, walk

WALK = walk(3, 2)
FEET = numbers(WALK, ["LeftFoot", "RightFoot"])
NAMELESS = replace(SKELETON, joint_names=[f"bone{n}" for n in range(22)])


@pytest.mark.parametrize("skeleton", [SKELETON, NAMELESS])
def test_the_same_skeleton_by_any_names_gets_the_same_motion(skeleton):
    assert_allclose(mocap.retarget(WALK, skeleton).positions(), WALK.positions(), atol=1e-4)


def test_a_t_pose_in_metres_with_z_up_moves_alike():
    offsets = SKELETON.offsets.copy()
    upright = Rotation.from_euler("x", 90, degrees=True)
    for side, angle in (("Left", 90), ("Right", -90)):
        arm = numbers(WALK, [side + name for name in ("ForeArm", "Hand", "Hand_End")])
        offsets[arm] = Rotation.from_euler("z", angle, degrees=True).apply(offsets[arm])
    moved = mocap.retarget(WALK, replace(NAMELESS, offsets=upright.apply(offsets) / 100))
    assert_allclose(moved.positions(), WALK.positions() @ upright.as_matrix().T / 100, atol=1e-5)


def test_feet_stay_planted_on_other_legs_where_copied_angles_slide():
    offsets = SKELETON.offsets.copy()
    offsets[numbers(WALK, ["LeftLeg", "RightLeg"])] *= 0.6
    other = replace(SKELETON, offsets=offsets)
    moved = mocap.retarget(WALK, other).positions()
    truth = WALK.positions()
    copied = mocap.Motion(other, WALK.rotations, WALK.translations[:, 0] * (0.6 * 44 + 42) / 86, 30).positions()
    assert sliding(moved, truth, FEET) < 0.2 * sliding(copied, truth, FEET)
    assert abs(moved[..., 1].min() - truth[..., 1].min()) < 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("clip", [dance(1.5), WALK], ids=["punch", "walk"])
@pytest.mark.parametrize("source_stands", [True, False])
@pytest.mark.parametrize("target_stands", [True, False])
def test_a_mixamo_rig_gets_the_sources_joint_angles_and_flat_toes(clip, source_stands, target_stands):
    source = clip if source_stands else with_bones_along_x(clip)
    target = MIXAMO if target_stands else with_bones_along_x(mocap.retarget(walk(1, 2, stoop=1), MIXAMO))
    moved = mocap.retarget(source, target)
    angles = flexions(moved, rest_positions(MIXAMO))
    assert (angles - flexions(clip)).abs().max().max() < 5
    assert angles.toe.abs().max().max() < 1  # the source has no joints there

    toes = np.diff(moved.positions()[:, numbers(moved, ["mixamorig:LeftToeBase", "mixamorig:LeftToe_End"])], axis=1)
    is_flat = clip.positions()[:, FEET[0], 1] < 7.01
    assert np.abs(toes[is_flat, 0, 1]).max() < 9.9 * np.sin(np.radians(2))
    assert np.quantile(slower_toe_speeds([moved]), 0.9) < 2  # centimetres a second


def test_the_pelvis_tilts_for_legs_of_unequal_length_and_the_trunk_does_not():
    stand = mocap.Motion(SKELETON, np.tile(np.eye(3), (10, 22, 1, 1)), np.tile([0, 93, 0], (10, 1)), 30)
    offsets = SKELETON.offsets.copy()
    offsets[SKELETON.index("LeftLeg"), 1] -= 1.5
    moved = mocap.retarget(stand, replace(SKELETON, offsets=offsets))
    assert flexions(moved).knee.abs().max().max() < 5  # it would take 21 degrees to shorten that leg
    assert np.ptp(moved.positions()[:, FEET, 1]) < 0.2
    assert_allclose(moved.orientations()[:, SKELETON.index("Chest")], stand.rotations[:, 0], atol=1e-9)


def test_a_rig_that_does_not_stand_keeps_its_lean_and_gives_its_hinges():
    old = walk(1, 2, stoop=1)
    direct, by_clip = (mocap.retarget(clip, MIXAMO) for clip in (old, with_bones_along_x(old)))

    def lean(clip):
        hips, neck = clip.positions()[:, numbers(clip, ["mixamorig:Hips", "mixamorig:Neck"])].swapaxes(0, 1)
        return np.degrees(np.arccos((neck - hips)[:, 1] / np.linalg.norm(neck - hips, axis=1))).mean()

    assert lean(direct) > 20
    assert abs(lean(by_clip) - lean(direct)) < 5
    knee = MIXAMO.index("mixamorig:LeftLeg")
    axes = Rotation.from_matrix(by_clip.rotations[:, knee]).as_rotvec()
    assert np.abs(axes[:, 1:]).max() < 0.03


def test_a_knee_that_is_locked_backwards_bends_forwards_and_is_otherwise_left_alone():
    rotations = np.tile(np.eye(3), (2, 22, 1, 1))
    rotations[:, numbers(WALK, ["LeftLeg", "RightLeg"])] = Rotation.from_euler("x", -3, degrees=True).as_matrix()
    locked = mocap.Motion(SKELETON, rotations, np.zeros((2, 3)), 30)
    goals = locked.positions()[:, FEET] + np.array([0, 10])[:, None, None] * [0, 1, 0]
    solved = solve_legs(locked, find_legs(SKELETON), goals, locked.orientations()[:, FEET])
    assert_allclose(solved.positions()[:, FEET], goals, atol=1e-3)
    assert_allclose(flexions(solved).knee, [[-3, -3], [55.9, 55.9]], atol=0.2)  # by the law of cosines


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_a_few_frames_are_enough(frames):
    moved = mocap.retarget(with_bones_along_x(dance()[:frames]), MIXAMO)
    assert (flexions(moved) - flexions(dance()[:frames])).abs().max().max() < 5


def test_a_limb_without_a_match_is_named_and_can_be_paired():
    tail = mocap.Skeleton(
        [*SKELETON.joint_names, "tail", "tail_End"],
        [*SKELETON.parents, 0, 22],
        [*SKELETON.offsets, (0, 0, -9), (0, 0, -60)],
    )
    with pytest.warns(UserWarning, match="'tail'.*--joints FROM=TO"):
        mocap.retarget(WALK, tail)
    moved = mocap.retarget(WALK, tail, {"LeftArm": "tail"})
    assert np.ptp(moved.rotations[:, 22], axis=0).max() > 0.3
    assert_allclose(moved.positions()[:, :22], WALK.positions(), atol=1e-4)
    with pytest.raises(ValueError, match="No joint of the clip matches 'a'"):
        mocap.retarget(WALK, mocap.Skeleton(["a", "b"], [-1, 0], [[0, 0, 0], [0, 1, 0]]))


def test_the_command_corrects_the_match(run):
    mocap.write(WALK, "a.bvh")
    mocap.write(replace(WALK[0], skeleton=NAMELESS), "b.bvh")
    assert run("mocap retarget a.bvh b.bvh --joints LeftHand= -o c.bvh -o c.glb")[0] == 0
    moved = mocap.read("c.bvh")
    assert joint_error(moved.positions()[:, FEET], WALK.positions()[:, FEET]) < 1e-3
    assert np.ptp(moved.rotations[:, SKELETON.index("LeftHand")], axis=0).max() < 1e-6
    assert "Did you mean 'Head'" in run("mocap retarget a.bvh b.bvh --joints head=bone4 -o c.bvh")[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["cmu_3dsmax_131_03", "cmu_daz_10_03", "bandai_walk_normal", "bvhtoolbox_walk01"])
def test_published_skeletons_point_their_limbs_alike(name, data_folder):
    def directions(motion):
        parts = body_parts(motion.skeleton)
        joints = limbs(motion.skeleton, parts, LEG) + limbs(motion.skeleton, parts, ARM)
        bones = np.diff(motion.positions()[:, joints], axis=2)
        return bones / np.linalg.norm(bones, axis=-1, keepdims=True)

    clips = [mocap.read(data_folder / "mocap" / path)[1:200:4] for path in ("cmu/35_01.amc", f"bvh/{name}.bvh")]
    for source, target in (clips, clips[::-1]):
        cosines = (directions(mocap.retarget(source, target)) * directions(source)).sum(-1)
        assert cosines.shape[1:] == (4, 2)
        assert np.degrees(np.arccos(cosines.clip(-1, 1))).mean(0).max() < 2
