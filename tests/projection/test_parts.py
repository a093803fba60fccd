"""Placing among landmarks, and the measures of distortion."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gplvm.projection import distortion
from gplvm.projection.landmarks import Landmarks


def test_a_row_between_two_clusters_goes_to_the_nearer_and_not_between_them():
    rng = np.random.default_rng(0)
    side = np.repeat([[-1.0], [1.0]], 3, axis=0)
    landmarks = Landmarks(side + rng.normal(0, 0.01, (6, 4)), 30 * side + rng.normal(0, 0.1, (6, 2)))
    assert_allclose(landmarks.place(np.array([[0.05] * 4, [-0.05] * 4])), [[30, 30], [-30, -30]], atol=0.5)


def test_distortion_agrees_with_ranks_counted_directly():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((150, 5))
    positions = scores[:, :2]
    in_data, in_picture = (cdist(each, each).argsort(1).argsort(1) for each in (scores, positions))
    found = distortion(scores, positions)
    assert_allclose(found.tearing, ((in_data <= 10) & (in_picture > 50)).sum(1) / 10)
    assert_allclose(found.crowding, ((in_picture <= 10) & (in_data > 50)).sum(1) / 10)


def test_a_ring_that_is_cut_open_is_torn_only_at_its_ends():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    found = distortion(np.column_stack([np.cos(angles), np.sin(angles)]), np.column_stack([angles, 0 * angles]))
    assert np.flatnonzero(found.tearing).tolist() == [*range(5), *range(195, 200)]
    assert not found.crowding.any()
