"""Results on captured motion, with default settings. `benchmarks/motion.py` repeats them over seeds and splits."""

import numpy as np
import pandas as pd
import pytest

from gplvm import BayesianGPLVM, DynamicalGPLVM, mocap
from tests.support import captures


@pytest.mark.slow
def test_hidden_limbs_are_restored_better_than_by_neighbours_or_without_dynamics(data_folder):
    """The protocol of Damianou et al. (2016). Each fit takes about a minute, so the benchmark has the other seeds."""
    table = captures.angle_table(data_folder)

    def errors(fill):
        return captures.hidden_errors(table, captures.TEST_WALKS, fill)

    nearest = errors(captures.nearest_neighbour)
    ours = errors(captures.with_dynamics(DynamicalGPLVM(random_state=0)))
    np.testing.assert_allclose(nearest, [4.37, 3.56], atol=0.01)
    assert (ours / nearest <= [0.6, 0.66]).all()
    assert (ours < errors(captures.without_dynamics(BayesianGPLVM(random_state=0)))).all()


@pytest.fixture(scope="module")
def clips(data_folder):
    return captures.cmu_walks(data_folder)


@pytest.fixture(scope="module")
def style(clips):
    return mocap.StyleModel().fit(clips)


@pytest.mark.slow
@pytest.mark.xdist_group("walks")
def test_ten_walks_track_and_pose_later_ones(style, clips, data_folder):
    later = captures.later_walks(data_folder)
    # The two that differ most from the style in tempo and posture, and the one that is tracked worst.
    for truth in (later[name] for name in ("35_30", "35_31", "35_33")):
        ratios = captures.tracking_ratios(style, clips, truth, captures.SIX_MARKERS)
        assert ratios["error"] <= 0.55
        assert max(ratios["sliding"], ratios["jerk"]) <= 2
    targets = [captures.joint_targets(truth, frame, captures.SIX_MARKERS) for frame in range(0, len(truth), 10)]
    ours = [style.pose(frame).motion.positions()[0] for frame in targets]
    plain = [captures.damped_least_squares(captures.mean_pose(clips), frame) for frame in targets]
    assert captures.joint_error(ours, truth[::10].positions()) < captures.joint_error(plain, truth[::10].positions())


@pytest.mark.slow
@pytest.mark.xdist_group("walks")
def test_calibration_cuts_the_error_on_other_actors(style, data_folder):
    cases = enumerate(3 * list(captures.other_actors(data_folder).values()))
    gains = pd.DataFrame([captures.calibration_gain(style, clip, seed) for seed, clip in cases]).median()
    assert gains.cut > 0.25
    assert gains.sliding <= 1.5


@pytest.mark.slow
@pytest.mark.xdist_group("walks")
def test_markers_that_a_treadmill_solve_lacks_are_predicted(style, data_folder):
    take = mocap.read_markers(data_folder / "mocap" / "markers" / "treadmill_walk.trc")
    errors = captures.left_out_errors(style, take)
    assert (errors.ours < 25).all()  # millimetres
    assert (errors.ours < 0.3 * errors.plain).all()
    front, back = (take.positions[:, take.names.index(name), 0] for name in ("L.ASIS", "V.Sacral"))
    hips = style.calibrate(take).track(take).motion.positions()[:, 0, 0]
    assert 0.3 < np.mean((hips - back) / (front - back)) < 0.7


@pytest.mark.slow
def test_a_blend_goes_steadily_from_a_normal_walk_to_an_old_one(data_folder):
    normal, old = (mocap.read(data_folder / "mocap" / "bvh" / f"bandai_walk_{name}.bvh") for name in ("normal", "old"))
    first, second = (mocap.StyleModel().fit(clip) for clip in (normal, old))
    feet = ["Foot_L", "Foot_R"]
    markers = normal[:60].positions()[:, captures.numbers(normal, feet)]
    shares = np.linspace(0, 1, 5)
    blends = [first.blend(second, share) for share in shares]

    live = [blend.track(markers, feet, smooth=False).motion.positions() for blend in blends]
    from_normal = np.array([captures.joint_error(poses, live[0]) for poses in live])
    from_old = np.array([captures.joint_error(poses, live[-1]) for poses in live])
    for progress in (from_normal / from_normal[-1], 1 - from_old / from_old[0]):
        np.testing.assert_allclose(progress, shares, atol=0.12)
    assert from_normal[-1] > 4  # centimetres

    # Smoothing and planting the toes move each blend off the line between the two walks, so measure along that line.
    smoothed = np.array([blend.track(markers, feet).motion.positions().ravel() for blend in blends])
    moves = smoothed - smoothed[0]
    np.testing.assert_allclose(moves @ moves[-1] / (moves[-1] @ moves[-1]), shares, atol=0.12)


@pytest.mark.slow
def test_a_dance_is_generated_with_planted_feet_and_tracked(data_folder):
    clips, (later,) = captures.beyond_walking(data_folder, "dance")
    style = mocap.StyleModel().fit(clips)
    ratios = captures.generation_ratios(style, clips)
    assert max(ratios["slower toe, median"], ratios["slower toe, mean"]) <= 2
    assert ratios["above the floor"] >= 0
    assert ratios["joint speed"] > 0.6  # so it does not merely stand
    assert captures.tracking_ratios(style, clips, later, captures.six_markers(later.skeleton))["error"] <= 0.6


@pytest.mark.slow
def test_one_second_gaps_in_a_dance_beat_a_rigid_fill_and_splines_on_every_marker(data_folder):
    dance = mocap.read(data_folder / "mocap" / "bvh" / "cmu_3dsmax_131_03.bvh")[100:1000]
    truth = captures.simulated_markers(dance, 28, noise=0.5)
    errors = []
    for seed in range(2):
        gappy = captures.with_gaps_in_all(truth, seed, shortest=1, longest=1)
        errors.append(captures.gap_errors(truth, gappy, mocap.fill_gaps(gappy)))
    by_marker = pd.concat(errors).groupby(level=0).mean()
    assert by_marker.ours.mean() <= 0.85 * min(by_marker.rigid.mean(), by_marker.spline.mean())
    assert (by_marker.ours <= 1.1 * by_marker[["rigid", "spline"]].min(axis=1)).all()
