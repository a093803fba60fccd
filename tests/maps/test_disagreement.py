"""The variance of an embedding over refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gplvm.maps.disagreement import Refits, refit_variance, total_variance, unrolled

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((600, 2))
ROWS = np.arange(600)


def test_an_affine_copy_with_more_dimensions_and_fewer_rows_does_not_disagree():
    refit = POINTS @ RNG.standard_normal((2, 3)) + 5
    refit[::10] = np.nan
    assert_allclose(refit_variance(POINTS, Refits(ROWS, POINTS, [refit]), ()), 0, atol=1e-20)


def test_the_variance_is_found_where_it_is():
    is_loose = POINTS[:, 0] > 0
    refit = POINTS + np.outer(is_loose, [0, 0.1]) * RNG.standard_normal(POINTS.shape)
    variance = refit_variance(POINTS, Refits(ROWS, POINTS, [POINTS, refit]), ())
    assert variance[POINTS[:, 0] > 0.5, 1].mean() == pytest.approx(0.01, rel=0.25)
    assert variance[POINTS[:, 0] < -0.5].mean() < 1e-3


def test_angles_may_be_turned_and_reflected():
    angles = RNG.uniform(-np.pi, np.pi, (600, 1))
    refit = unrolled(2 - angles + RNG.normal(0, 0.1, angles.shape), [0])
    variance = refit_variance(angles, Refits(ROWS, unrolled(angles, [0]), [refit]), [0])
    assert variance.mean() == pytest.approx(0.01, rel=0.2)


def test_what_the_fit_did_after_the_stage_that_refits_repeat_is_no_disagreement():
    finished = POINTS + RNG.normal(0, 0.3, POINTS.shape)
    assert_allclose(refit_variance(finished, Refits(ROWS, POINTS, [POINTS]), ()), 0, atol=1e-20)


def test_the_total_is_never_below_the_posterior_nor_raised_beyond_the_embedding():
    embedding = np.array([[-1.0], [1.0]])
    total = total_variance(np.array([[0.1], [0.8], [2.0]]), np.full((3, 1), 0.5), embedding)
    assert_allclose(total[:, 0], [0.6, 1, 2])
