"""Filling gaps in markers."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from gplvm import mocap
from gplvm.mocap.gaps.regression import KernelSum, time_kernels
from gplvm.mocap.gaps.window import window_around
from tests.support.captures import gap_errors, joint_error, on_skin, spline_filled, with_gaps_in_all
from tests.support.walker import SKELETON, walk

BONES = [name for name, is_end in zip(SKELETON.joint_names, SKELETON.end_sites, strict=True) if not is_end]
WALK = mocap.Markers(on_skin(walk(0, 5), BONES, 3, 8), BONES, 30, "cm")


def test_every_marker_is_filled_better_than_rigidly_or_by_a_spline():
    noisy = replace(WALK, positions=np.random.default_rng(0).normal(WALK.positions, 0.05))
    gappy = with_gaps_in_all(noisy, 0, shortest=0.5, longest=1.2)
    filled = mocap.fill_gaps(gappy)
    errors = gap_errors(noisy, gappy, filled)
    assert errors.ours.mean() < 0.85 * min(errors.rigid.mean(), errors.spline.mean())
    assert (errors.ours < 1.1 * errors[["rigid", "spline"]].min(axis=1)).all()
    seen = ~np.isnan(gappy.positions)
    assert_array_equal(filled.positions[seen], gappy.positions[seen])


@pytest.mark.parametrize("unit", [1e-3, 1e3])
@pytest.mark.parametrize("gap", [slice(20, 50), slice(0, 25), slice(12, None)], ids=["within", "start", "mostly"])
def test_a_rigid_body_that_tumbles_at_random_is_filled_exactly(gap, unit):
    rng = np.random.default_rng(0)
    truth = unit * (rng.normal(size=(4, 3)) @ Rotation.random(80, rng).as_matrix() + rng.normal(size=(80, 1, 3)))
    positions = truth.copy()
    positions[gap, 0] = np.nan
    assert_allclose(mocap.fill_gaps(mocap.Markers(positions, list("abcd"), 30)).positions, truth, atol=1e-6 * unit)


def test_a_walk_goes_on_through_a_blackout():
    positions = WALK.positions[:, -6:].copy()
    positions[60:85] = np.nan
    filled = mocap.fill_gaps(mocap.Markers(positions, BONES[-6:], 30)).positions
    truth = WALK.positions[60:85, -6:]
    assert joint_error(filled[60:85], truth) < 0.5 * joint_error(spline_filled(positions)[60:85], truth)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["*14", "Unlabeled 1189", "Ann:Unlabeled_3"])
def test_a_stray_marker_is_left_alone(name, run):
    positions = WALK.positions[:, :5].copy()
    positions[15:, 4] = positions[50:55, 0] = np.nan
    mocap.write_markers(mocap.Markers(positions, [*BONES[:4], name], 30, "cm"), "a.c3d")
    status, printed = run("mocap fill a.c3d -o b.c3d")
    assert (status, name in printed, "Filled 5 of 5" in printed) == (0, True, True)
    assert np.isnan(mocap.read_markers("b.c3d").positions[..., 0]).sum(0).tolist() == [0, 0, 0, 0, 135]


@pytest.mark.filterwarnings("error", "ignore:.*stay lost")
@pytest.mark.parametrize("seed", range(8))
def test_any_pattern_of_gaps_in_a_small_take_gives_finite_points(seed):
    """Some of the markers stand still, and two may coincide."""
    rng = np.random.default_rng(seed)
    positions = WALK.positions[: rng.integers(16, 30), rng.integers(0, 16, rng.integers(1, 6))]
    positions[:, rng.random(positions.shape[1]) < 0.3] = rng.normal(size=3)
    positions[rng.random(positions.shape[:2]) < 0.15] = np.nan
    filled = mocap.fill_gaps(mocap.Markers(positions, list("abcde")[: positions.shape[1]], 30)).positions
    inside = np.flatnonzero(~np.isnan(positions).all((1, 2)))
    assert np.abs(filled[inside[0] : inside[-1] + 1]).max() < 2 * np.nanmax(np.abs(positions))


def test_held_out_residuals_equal_those_of_a_regression_without_the_stretch():
    known = np.ones(150, bool)
    known[70:80] = False
    window = window_around(slice(70, 80), known, known, np.random.RandomState(0))
    path = WALK.positions[window.training, 0]
    regression = KernelSum(window, time_kernels(window, 30, None), path)
    covariance = np.linalg.inv(regression.precision)
    centred = path - path.mean(0)
    hidden = window.stretches[0]
    rest = np.delete(np.arange(len(path)), hidden)
    predicted = covariance[hidden, rest] @ np.linalg.solve(covariance[np.ix_(rest, rest)], centred[rest])
    assert_allclose(regression.estimate().residuals[: len(predicted)], centred[hidden] - predicted, atol=1e-2)


def test_long_gaps_and_unseen_markers_stay_lost():
    positions = walk(7, 2).positions()[:, :3]
    positions[:, 0] = positions[10:40, 1] = positions[50:53, 1] = np.nan
    with pytest.warns(UserWarning, match="60 points stay lost.*: a$"):
        filled = mocap.fill_gaps(mocap.Markers(positions, list("abc"), 30), max_gap=2).positions
    assert np.isnan(filled[..., 0]).sum(0).tolist() == [60, 0, 0]
    filled = mocap.fill_gaps(mocap.Markers(positions, list("abc"), 30), max_gap=0.5).positions
    assert np.isnan(filled[..., 0]).sum(0).tolist() == [60, 30, 0]
