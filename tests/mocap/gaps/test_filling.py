"""Filling gaps in markers. Its accuracy is tested through the command, in tests/cli/test_mocap.py."""

import numpy as np
import pytest

from gplvm import mocap
from tests.support.walker import walk


def test_long_gaps_and_unseen_markers_stay_lost():
    positions = walk(7, 2).positions()[:, :3]
    positions[:, 0] = positions[10:40, 1] = positions[50:53, 1] = np.nan
    with pytest.warns(UserWarning, match="60 points stay lost.*: a$"):
        filled = mocap.fill_gaps(mocap.Markers(positions, list("abc"), 30), max_gap=2).positions
    assert np.isnan(filled[..., 0]).sum(0).tolist() == [60, 0, 0]
    filled = mocap.fill_gaps(mocap.Markers(positions, list("abc"), 30), max_gap=0.5).positions
    assert np.isnan(filled[..., 0]).sum(0).tolist() == [60, 30, 0]
