"""Factors that a batch shares or that are fixed today, old runs outside the ranges, near twins and extrapolation."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from gplvm.transfer import Campaign
from gplvm.transfer.campaign.sheet import read_sheet
from tests.support.experiments import play

pytestmark = [pytest.mark.xdist_group("campaign"), pytest.mark.filterwarnings("error")]
RISING = pd.DataFrame({"x": np.linspace(0, 1.6, 9)}).assign(y=lambda runs: runs.x)


def test_a_plate_has_one_temperature_and_later_plates_find_the_best():
    campaign = Campaign({"T": {"range": (20, 100), "per_batch": True}, "x": (0, 1)}, {"y": "max"})
    sheet = play(campaign, lambda runs: {"y": -(((runs["T"] - 72) / 40) ** 2) - (runs.x - 0.3) ** 2}, [4] * 6)
    plates = sheet.groupby(sheet.index // 4)
    assert (plates["T"].nunique() == 1).all()
    assert (plates.x.nunique() == 4).all()
    assert campaign.best(sheet, 1)["T"].item() == pytest.approx(72, abs=8)


def test_a_batch_takes_a_class_that_has_enough_runs_left():
    campaign = Campaign({"plate": {"values": ["p", "q"], "per_batch": True}, "x": [1, 2, 3]}, {"y": "max"})
    sheet = pd.DataFrame({"plate": ["p"], "x": [1], "y": [5.0]})
    assert list(campaign.suggest(sheet, 3).plate) == ["q"] * 3
    with pytest.raises(ValueError, match=r"No one setting of \['plate'\] has 4 runs left"):
        campaign.suggest(sheet, 4)


def test_a_fixed_value_is_kept_and_the_other_factors_suit_it():
    campaign = Campaign({"humidity": (0, 1), "x": (0, 1)}, {"y": "max"})
    sheet = campaign.suggest(None, 24).assign(y=lambda runs: -((runs.x - runs.humidity) ** 2))
    for humidity in (0.2137, 0.8):
        runs = campaign.suggest(sheet, 2, fixed={"humidity": humidity})
        assert (runs.humidity == humidity).all()
        assert (runs.x - humidity).abs().min() < 0.08


def test_a_fixed_value_counts_in_a_sum_and_a_bad_one_is_named():
    factors = {"a": (0, 1), "b": (0, 1), "c": (0, 1), "salt": ["Na", "K"]}
    campaign = Campaign(factors, {"y": "max"}, constraints=[{"sum": ["a", "b", "c"], "equals": 1}])
    runs = campaign.suggest(None, 4, fixed={"a": 0.33333, "salt": "K"})
    np.testing.assert_allclose(runs.b + runs.c, 0.66667)
    assert set(zip(runs.a, runs.salt, strict=True)) == {(0.33333, "K")}
    for fixed, message in [({"d": 1}, "no factor"), ({"a": 2}, "from 0 to 1"), ({"a": 0.9, "b": 0.9}, "Only 0 runs")]:
        with pytest.raises(ValueError, match=message):
            campaign.suggest(None, 1, fixed=fixed)


@pytest.mark.parametrize("factor", [(1.7, 2), [1.7, 1.85, 2]])
def test_old_runs_outside_todays_range_are_used(factor):
    """A stationary kernel's mean turns back beyond the data, so the best run is near an end, and need not be on it."""
    highest = Campaign({"x": factor}, {"y": "max"}).suggest(RISING, 1)
    assert highest.x.item() > 1.9
    assert highest.y_predicted.item() == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("factor", "constraints"), [((0, 0.7), []), ((0, 1.6), [{"forbid": {"x": (0.7001, None)}}])], ids=["range", "rule"]
)
def test_new_runs_need_only_beat_the_old_ones_that_are_still_allowed(factor, constraints):
    run = Campaign({"x": factor}, {"y": "max"}, constraints=constraints).suggest(RISING, 1)
    chance, words = run.reason.item().split("% chance to ")
    assert run.x.item() == pytest.approx(0.7, abs=0.01)
    assert int(chance) > 80
    assert words == "be the best allowed run so far"


@pytest.mark.parametrize(
    ("factor", "cells", "meant"),
    [
        ((0, 30), ["5%", "20%", "40%"], [5, 20, 40]),
        ((0, 30), ["35%"], [35]),
        ((0, 0.3), ["5%", "20%", "40%"], [0.05, 0.2, 0.4]),
        ((0, 0.5), ["0%", "0.2%", "0.4%"], [0, 0.2, 0.4]),
        ((0, 2), ["50%", "120%"], [0.5, 1.2]),
        ({"range": (0.001, 1), "log": True}, ["0.1%", "0.5%", "50%"], [0.001, 0.005, 0.5]),
    ],
)
def test_a_factors_percentages_are_read_on_the_scale_of_its_range_even_outside_it(factor, cells, meant):
    campaign = Campaign({"x": factor}, {"y": "max"})
    runs = read_sheet(pd.DataFrame({"x": cells, "y": 1.0}), campaign.factors_, campaign.goals_, None, "")
    np.testing.assert_allclose(runs.points.ravel(), meant)


def test_a_slip_among_percentages_is_named_and_does_not_change_their_scale():
    with pytest.raises(ValueError, match="Row 2, column 'x' holds '250%'"):
        Campaign({"x": (0, 30)}, {"y": "max"}).best(pd.DataFrame({"x": ["5%", "20%", "250%"], "y": 1.0}))


def test_one_old_run_may_be_just_outside_but_a_slip_is_named():
    assert Campaign({"x": (0, 1.5)}, {"y": "max"}).best(RISING, 1).x.item() == 1.6
    with pytest.raises(ValueError, match="Row 8, column 'x' holds 16"):
        Campaign({"x": (0, 1)}, {"y": "max"}).best(RISING.replace({"x": {1.6: 16}}))


@pytest.mark.parametrize("candidates", [None, pd.DataFrame({"x": np.linspace(0, 2, 1001)})])
def test_a_batch_has_no_near_twins_and_marks_the_runs_that_extrapolate(candidates):
    campaign = Campaign({"x": (0, 2)}, {"y": "max"})
    runs = campaign.suggest(RISING, 4, candidates=candidates)
    later = campaign.suggest(pd.concat([RISING, runs]), 2, candidates=candidates)
    both = pd.concat([runs, later])
    assert runs.x.max() > 1.95
    assert pdist(both[["x"]]).min() > 0.099
    assert list(both.reason.str.contains("extrapolates in x")) == list(both.x > 1.68)


def test_a_batch_too_large_to_keep_its_distance_is_still_spread():
    runs = Campaign({"x": (0, 2)}, {"y": "max"}).suggest(RISING, 30)
    assert pdist(runs[["x"]]).min() > 0.01
