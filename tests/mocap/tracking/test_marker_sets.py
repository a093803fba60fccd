"""From the names of markers to bones, and to the columns of a take."""

import numpy as np
import pytest

from gplvm.mocap import Markers
from gplvm.mocap.tracking.marker_sets import MarkerSet, _landmark, select_markers

KNOWN = MarkerSet(["LTOE", "RTOE", "C7"], ["ltoes", "rtoes", "neck"], np.zeros((3, 3)), 0.1)


def take(*names):
    return Markers(np.arange(len(names))[None, :, None] * np.ones((2, 1, 3)), list(names), 30)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("R.Calf", "right knee"),
        ("LCAL", "left ankle"),
        ("LBackWaist", "hips"),
        ("RFrontHead", "head"),
        ("L.Back.Thigh", "left hip"),
        ("RBAK", "chest"),
        ("BackTop", "chest"),
    ],
)
def test_a_name_says_which_part_carries_the_marker(name, part):
    assert _landmark(name).part == part


def test_calibrated_markers_are_found_by_name_in_any_order_and_under_any_subject():
    positions, names = select_markers(take("Bob:C7", "RTOE", "Bob:LTOE"), None, KNOWN)
    assert (list(names), positions[0, :, 0].tolist()) == (KNOWN.names, [2, 1, 0])
    assert select_markers(take("C7", "RTOE", "LTOE"), ["RTOE", "C7"], KNOWN)[0][0, :, 0].tolist() == [1, 0]


def test_calibrated_markers_that_a_take_names_otherwise_are_reported():
    with pytest.warns(UserWarning, match=r"lacks the calibrated markers LTOE, RTOE\. Rename"):
        select_markers(take("C7", "left toe"), None, KNOWN)
    with pytest.raises(ValueError, match="none of the calibrated markers"):
        select_markers(take("left toe"), None, KNOWN)


def test_calibrated_markers_are_taken_from_one_subject():
    calibrated = MarkerSet(["Ann:LASI", "Ann:RASI"], ["Hips", "Hips"], np.zeros((2, 3)), 1)
    assert calibrated.columns_in(["Bob:RASI", "Ann:LASI", "Bob:LASI"]) == {"Ann:LASI": 1}
    assert calibrated.columns_in(["box:corner", "Bob:RASI", "Bob:LASI"]) == {"Ann:LASI": 2, "Ann:RASI": 1}
    with pytest.raises(ValueError, match="several subjects: Bob, Cy"):
        calibrated.columns_in(["Bob:LASI", "Cy:LASI"])
