"""Finding when feet are planted."""

import numpy as np

from gplvm.mocap.body import feet


def test_a_foot_that_is_held_up_and_still_is_not_planted():
    points = np.tile([[0, 0, 0.04], [0.1, 0, 0], [0, 0.1, 0.3]], (30, 1, 1))  # an ankle, its toe, and the other toe
    np.testing.assert_array_equal(feet.contact_weights(points, 30), np.tile([1, 1, 0], (30, 1)))


def test_a_toe_takes_only_the_stances_of_its_ankle_that_it_has_missed():
    ankle = np.array([1, 1, 1, 1, 0, 0, 1, 1, 1, 1.0])
    toe = np.array([0, 1, 1, 1, 1, 0, 0, 0, 0, 1.0])
    assert feet.toe_contacts(toe[:, None], ankle[:, None]).ravel().tolist() == [0, 1, 1, 1, 1, 0, 1, 1, 1, 1]
