"""Responses with cliffs, heavy tails and typing errors."""

import numpy as np
import pandas as pd
import pytest

from gplvm.transfer import Campaign
from gplvm.transfer.campaign.typing_errors import find_typing_errors
from gplvm.transfer.campaign.warping import IDENTITY, half_rank_warp
from gplvm.transfer.design.goals import goal_of
from tests.support.common import rmse
from tests.support.experiments import peak_and_cliff, play

pytestmark = [pytest.mark.xdist_group("campaign"), pytest.mark.filterwarnings("error")]
SQUARE = {"a": (0, 1), "b": (0, 1)}


def random_runs(count, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((count, 2)), columns=["a", "b"])


def hill(runs):
    return 90 - 100 * (runs.a - 0.6) ** 2 - 60 * (runs.b - 0.4) ** 2


def test_a_peak_is_found_beside_a_cliff():
    sheet = play(Campaign(SQUARE, {"y": "max"}), lambda runs: {"y": peak_and_cliff(runs)}, [4] * 6)
    assert sheet.y.min() < -10
    assert sheet.y.max() >= 0.95


@pytest.mark.parametrize(("aim", "sign"), [("max", 1), ("min", -1), (1.0, 1)])
def test_the_good_region_is_predicted_however_deep_the_cliff(aim, sign):
    sheet = random_runs(30)
    sheet["y"] = sign * peak_and_cliff(sheet).mask(sheet.a + sheet.b > 1.4, -1e6)
    new = 0.3 * random_runs(10, 1) + [0.2, 0.45]
    runs = Campaign(SQUARE, {"y": aim}).suggest(sheet, 10, candidates=new)
    assert rmse(sign * runs.y_predicted, peak_and_cliff(runs)) < 0.15


@pytest.mark.parametrize("goal", ["max", "min", 0.5, (None, 1), (-1, 2)])
def test_a_warp_keeps_the_order_and_the_good_half_and_can_be_undone(goal):
    goal = goal_of("y", goal)
    values = np.append(
        np.random.default_rng(0).normal(size=38), np.array([20, 90, 1e4]) * (-1 if goal.aim == "max" else 1)
    )
    warp = half_rank_warp(goal, values, np.ones(41, bool))
    line = np.linspace(-200, 200, 4001)
    assert (np.diff(warp.forward(line)) > 0).all()
    np.testing.assert_allclose(warp.inverse(warp.forward(line)), line, atol=1e-8)
    is_good = goal.utility(values) >= np.median(goal.utility(values))
    np.testing.assert_allclose(warp.forward(values[is_good]), values[is_good])
    assert np.ptp(warp.forward(values)) < 10


def test_a_summary_of_a_warped_prediction_holds_nine_tenths_of_it():
    np.testing.assert_allclose(IDENTITY.summarise(np.array([3.0]), np.array([2.0])), [[3], [2]])
    warp = half_rank_warp(goal_of("y", "max"), np.array([-90.0, -9, 0, 1, 2, 3, 4]), np.ones(7, bool))
    centre, std = warp.summarise(np.array([1.0]), np.array([1.5]))
    draws = warp.inverse(np.random.default_rng(0).normal(1, 1.5, 100_000))
    assert np.mean(abs(draws - centre) < 1.645 * std) == pytest.approx(0.9, abs=0.01)


def test_a_result_with_an_extra_digit_is_queried_and_does_not_steer():
    sheet = random_runs(20).assign(y=hill)
    sheet.loc[sheet.y.idxmin(), "y"] = 850
    with pytest.warns(UserWarning, match=f"Row {sheet.y.idxmax()}, column 'y' holds 850, far from the other results"):
        runs = Campaign(SQUARE, {"y": "max"}).suggest(sheet, 4)
    assert runs.y_predicted.max() < 110
    assert hill(runs).median() > 80
    vouched = Campaign(SQUARE, {"y": {"aim": "max", "limits": (0, 1000)}})
    assert vouched.best(sheet, 1).y.item() == 850


def test_a_lone_breakthrough_is_queried_and_still_followed():
    sheet = random_runs(20).assign(y=np.random.default_rng(1).normal(0, 0.02, 20))
    sheet.loc[3, "y"] = 0.9
    with pytest.warns(UserWarning, match="Row 3"):
        runs = Campaign(SQUARE, {"y": "max"}).suggest(sheet, 4)
    assert np.hypot(runs.a - sheet.a[3], runs.b - sheet.b[3]).min() < 0.15


def test_a_result_that_lacks_a_digit_is_outvoted_by_its_neighbours():
    sheet = random_runs(24).assign(y=hill)
    top = sheet.y.idxmax()
    beside = sheet.loc[[top], ["a", "b"]] + 0.02
    sheet.loc[top, "y"] /= 10
    run = Campaign(SQUARE, {"y": "max"}).suggest(sheet, 1, candidates=beside)
    assert run.y_predicted.item() == pytest.approx(hill(beside).item(), abs=3)


@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential", "lognormal"])
def test_ordinary_results_are_seldom_queried(kind):
    samples = getattr(np.random.default_rng(0), kind)(size=(200, 15))
    assert np.mean([find_typing_errors(goal_of("y", "max"), values).any() for values in samples]) < 0.05
