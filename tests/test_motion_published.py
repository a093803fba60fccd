"""Results on captured motion, with default settings. `benchmarks/motion.py` repeats them over seeds and splits."""

import captures
import numpy as np
import pytest

from gplvm import BayesianGPLVM, DynamicalGPLVM, mocap


@pytest.mark.slow
def test_hidden_limbs_are_restored_better_than_by_neighbours_or_without_dynamics(data_folder):
    def errors(fill):
        return captures.hidden_errors(captures.angle_table(data_folder), captures.TEST_WALKS, fill)

    def median(way, model):
        return np.median([errors(way(model(random_state=seed))) for seed in range(5)], 0)

    nearest, ours = errors(captures.nearest_neighbour), median(captures.with_dynamics, DynamicalGPLVM)
    np.testing.assert_allclose(nearest, [4.37, 3.56], atol=0.01)
    assert (ours / nearest <= [0.66, 0.72]).all()
    assert (ours < median(captures.without_dynamics, BayesianGPLVM)).all()


def test_nine_walks_track_and_pose_the_tenth(data_folder):
    *clips, truth = captures.cmu_walks(data_folder)
    style = mocap.StyleModel().fit(clips)
    ratios = captures.tracking_ratios(style, clips, truth, captures.SIX_MARKERS)
    assert ratios["error"] <= 0.6
    assert max(ratios["sliding"], ratios["jerk"]) <= 2
    targets = [captures.handles(truth, frame, captures.SIX_MARKERS) for frame in range(0, len(truth), 10)]
    ours = [style.pose(own).motion.positions()[0] for own in targets]
    plain = [captures.damped_least_squares(captures.mean_pose(clips), own) for own in targets]
    assert captures.joint_error(ours, truth[::10].positions()) < captures.joint_error(plain, truth[::10].positions())


@pytest.mark.slow
def test_a_blend_goes_steadily_from_a_normal_walk_to_an_old_one(data_folder):
    normal, old = (mocap.read(data_folder / "mocap" / "bvh" / f"bandai_walk_{name}.bvh") for name in ("normal", "old"))
    first, second = (mocap.StyleModel().fit(clip) for clip in (normal, old))
    feet = ["Foot_L", "Foot_R"]
    markers = normal[:60].positions()[:, captures.numbers(normal, feet)]
    poses = [first.blend(second, share).track(markers, feet).motion.positions() for share in np.linspace(0, 1, 5)]
    from_normal, from_old = np.array([[captures.joint_error(own, end) for own in poses] for end in poses[::4]])
    for progress in (from_normal / from_normal[-1], 1 - from_old / from_old[0]):
        np.testing.assert_allclose(progress, np.linspace(0, 1, 5), atol=0.12)
    assert from_normal[-1] > 4  # centimetres


@pytest.mark.filterwarnings("ignore:.*stay lost")
@pytest.mark.slow
def test_half_second_gaps_in_a_recording_beat_splines(data_folder):
    truth = mocap.read_markers(data_folder / "mocap" / "c3d" / "markers_analogs.c3d")
    gappy, hidden = captures.with_gaps(truth, 30)
    ours, splines = mocap.fill_gaps(gappy).positions, captures.spline_filled(gappy.positions)
    true = truth.positions[hidden]
    assert captures.joint_error(ours[hidden], true) < 0.5 * captures.joint_error(splines[hidden], true)
