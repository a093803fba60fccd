"""New motion in the made-up walker's style."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gplvm import mocap
from gplvm.mocap.posing.features import encode
from tests.mocap.walks import CLIPS, NEW, TOES, TRUTH, bone_lengths
from tests.support.captures import (
    jerk,
    joint_error,
    lowest_toe,
    sliding,
    slower_toe_speeds,
    toe_paths,
)
from tests.support.walker import dance

pytestmark = pytest.mark.xdist_group("style")


def test_between_poses_a_stride_apart_it_steps_where_straight_lines_glide(style):
    found = style.generate(32 / 30, NEW[:11], NEW[42:], random_state=0).motion.positions()
    np.testing.assert_allclose(found[[0, -1]], TRUTH[[10, 42]], atol=1e-4)
    assert joint_error(found, TRUTH[10:43]) < 0.4 * joint_error(np.linspace(*TRUTH[[10, 42]], 33), TRUTH[10:43])


def test_a_figure_of_eight_is_walked_with_planted_feet(style):
    angles = np.linspace(0, 2 * np.pi, 2000)
    path = 480 * np.column_stack([np.sin(angles), np.sin(2 * angles) / 2])
    motion = style.generate(30, path=path, random_state=0).motion
    found = motion.positions()
    distances = cdist(found[:, 0, ::2], path)
    assert len(motion) == 901
    assert max(distances.min(0).max(), distances.min(1).max()) < 10
    assert sliding(found, found, TOES) < 0.05 * np.linalg.norm(np.diff(found[:, 0], axis=0), axis=1).mean()
    assert jerk(found) < 2 * jerk(TRUTH)
    np.testing.assert_allclose(bone_lengths(motion), bone_lengths(NEW[0]).repeat(901, 0))


def test_free_motion_neither_freezes_nor_repeats(style):
    one, again, other = (style.generate(20, fps=60, random_state=seed).motion for seed in (0, 0, 1))
    np.testing.assert_equal(one.rotations, again.rotations)
    assert np.abs(one.rotations - other.rotations).max() > 0.1
    body = style.body_
    features = encode(body, one[::2])
    learnt = np.concatenate([encode(body, clip) for clip in CLIPS])
    assert np.linalg.norm(features[:600].reshape(10, 60, -1).std(1), axis=1).min() > 0.7 * np.linalg.norm(learnt.std(0))
    assert set(cdist(features, learnt).argmin(1) // 60) == {0, 1, 2}


def test_a_dance_on_the_spot_keeps_its_feet_planted_between_hops_and_above_the_floor():
    """The clip starts with a T-pose, as some exporters' do."""
    clip = dance()
    at_rest = mocap.Motion(clip.skeleton, np.tile(np.eye(3), (1, 22, 1, 1)), [[0, 0, 0]], 30)
    style = mocap.StyleModel(3, n_inducing=20).fit(mocap.concatenate([at_rest, clip]))
    assert len(style.models_[0].embedding_) == len(clip)
    motion = style.generate(20, random_state=0).motion
    heights = toe_paths(motion)[..., 1]
    is_down = heights.max(1) < 1
    assert 0.5 < is_down.mean() < 0.95
    assert heights.max() > 8
    assert np.quantile(slower_toe_speeds([motion])[is_down[1:]], 0.9) < 3  # centimetres a second
    assert lowest_toe([motion]) > -0.2
    assert np.ptp(motion.positions()[:, 0, 0]) > 7  # it does sway


def test_a_way_that_is_too_long_for_the_time_gets_a_warning(style):
    with pytest.warns(UserWarning, match="Give it about"):
        style.generate(1, path=[[0, 0], [900, 0]])
