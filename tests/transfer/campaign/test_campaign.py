"""Campaigns in Python, on a simulated screen of ligands."""

import numpy as np
import pandas as pd
import pytest

from gplvm.transfer import Campaign
from gplvm.transfer.design.goals import goal_of
from gplvm.transfer.design.hypervolume import HypervolumeScalarisation
from tests.support.common import rmse, run_page
from tests.support.experiments import PEAKS, play, reaction, screen

pytestmark = pytest.mark.xdist_group("campaign")
FACTORS = {"ligand": list(PEAKS), "pH": (5, 9)}


@pytest.mark.slow
def test_the_guide_finds_the_best_run_sooner_than_random_search():
    page = run_page("docs/campaign.md")
    rng = np.random.default_rng(0)
    random_search = rng.choice([40, 90, 60], (1000, 15)) * np.exp(-((rng.uniform(5, 9, (1000, 15)) - 7.4) ** 2) / 2)
    assert page["best"]["yield"].iloc[0] > np.quantile(random_search.max(1), 0.75)
    assert not page["sheet"].duplicated(["ligand", "pH"]).any()


@pytest.mark.slow
def test_sums_steps_whole_numbers_and_forbidden_runs_are_honoured():
    factors = {"a": (0, 1), "b": (0, 0.5), "c": {"range": (0, 1), "step": 0.1}, "ligand": ["A", "B"]}
    factors["length"] = {"range": (20, 500), "whole": True}
    rules = [{"sum": ["a", "b", "c"], "equals": 1}, {"forbid": {"ligand": "A", "length": (100, None)}}]
    rules.append({"sum": {"a": 2, "c": -1}, "at_most": 1})
    sheet = play(Campaign(factors, {"y": "max"}, constraints=rules), lambda runs: {"y": runs.a + runs.b}, [8, 3])
    np.testing.assert_allclose(sheet.a + sheet.b + sheet.c, 1)
    assert sheet.length.dtype.kind == "i"
    assert sheet.c.isin(np.arange(11) / 10).all()
    assert not ((sheet.ligand == "A") & (sheet.length >= 100)).any()
    assert (2 * sheet.a - sheet.c <= 1 + 1e-9).all()
    assert sheet.y[8:].mean() > sheet.y[:8].mean()


@pytest.mark.slow
def test_a_log_scale_has_a_fifth_of_the_error_of_a_linear_one():
    old, new = (pd.DataFrame({"dose": np.geomspace(*ends), "ligand": "A"}) for ends in [(1e-4, 1, 12), (2e-4, 0.7, 20)])

    def error(log):
        campaign = Campaign({"dose": {"range": (1e-4, 1), "log": log}, "ligand": ["A"]}, {"y": "max"})
        runs = campaign.suggest(old.assign(y=old.dose / (old.dose + 0.002)), len(new), candidates=new)
        return rmse(runs.y_predicted, runs.dose / (runs.dose + 0.002))

    assert error(log=True) < error(log=False) / 5


def test_a_log_scale_is_spread_over_its_decades_and_hits_a_target():
    campaign = Campaign({"dose": {"range": (1e-4, 1), "log": True}, "ligand": ["A"]}, {"y": 0.5})
    sheet = play(campaign, lambda runs: {"y": runs.dose / (runs.dose + 0.002)}, [8, 1, 1])
    assert np.histogram(np.log10(sheet.dose[:8]), range(-4, 1))[0].min() >= 1
    assert campaign.best(sheet, 1).dose.item() == pytest.approx(0.002, rel=0.1)


def test_pending_and_finished_runs_are_not_repeated_unless_asked():
    campaign = Campaign({"ligand": ["A", "B"], "pH": [5, 6, 7]}, {"y": "max"})
    sheet = campaign.suggest(pd.DataFrame(), 5).assign(y=[1, 2, "failed", None, ""])
    assert len(pd.concat([sheet, campaign.suggest(sheet, 1)]).drop_duplicates(["ligand", "pH"])) == 6
    with pytest.raises(ValueError, match="Only 1 runs are left"):
        campaign.suggest(sheet, 2)
    again = campaign.suggest(sheet, 3, repeats=True)
    assert sorted(sheet.merge(again[["ligand", "pH"]]).y) == [1, 2]


@pytest.mark.slow
def test_a_pending_run_sends_the_next_elsewhere():
    campaign = Campaign(FACTORS, {"y": "max"})
    sheet = screen(14)
    first = campaign.suggest(sheet, 1)
    pd.testing.assert_frame_equal(first, campaign.suggest(sheet, 1))
    second = campaign.suggest(pd.concat([sheet, first]), 1)
    assert first.ligand[0] != second.ligand[0] or abs(first.pH[0] - second.pH[0]) > 0.1


def test_failed_runs_teach_it_where_not_to_go():
    campaign = Campaign(FACTORS, {"y": "max"})
    sheet = screen(24)
    sheet["y"] = sheet.pH.astype(object).mask(sheet.pH > 7.5, "failed")
    assert campaign.suggest(sheet[sheet.pH <= 7.5], 1).pH.item() > 8
    assert campaign.suggest(sheet, 3).pH.max() < 7.8


@pytest.mark.slow
def test_failures_are_avoided_before_there_is_a_model_of_the_response():
    sheet = pd.DataFrame({"ligand": "A", "pH": np.linspace(5, 9, 15), "y": [1, 2, 3] + ["failed"] * 12})
    assert Campaign({"ligand": ["A"], "pH": (5, 9)}, {"y": "max"}).suggest(sheet, 4).pH.max() < 6.1


def test_a_new_product_whose_first_runs_fail_still_gets_a_varied_batch():
    sheet = pd.concat([screen(18).assign(product="old"), screen(3, 1).assign(product="new", y="failed")])
    runs = Campaign(FACTORS, {"y": "max"}, "product", "new").suggest(sheet, 4)
    assert len(runs.assign(pH=(2 * runs.pH).round()).drop_duplicates(["ligand", "pH"])) >= 3
    assert reaction(runs).mean() > screen(300).y.mean()
    assert "100% risk" not in "".join(runs.reason)


@pytest.mark.parametrize(("y", "waste", "name"), [([1, 2] + [None] * 8, range(10), "y"), (range(10), ">5", "waste")])
def test_the_search_waits_for_a_response_that_it_cannot_follow_yet(y, waste, name):
    runs = Campaign(FACTORS, {"y": "max", "waste": (None, 1.5)}).suggest(screen(10).assign(y=y, waste=waste), 2)
    assert f"until {name} has 4 results that differ" in runs.reason[0]


def test_a_run_that_has_only_its_cost_is_not_repeated():
    campaign = Campaign({"ligand": ["A", "B"]}, {"y": "max", "cost": "min"})
    sheet = pd.DataFrame({"ligand": ["A", "B"], "y": [None, 1], "cost": [1, 2]})
    assert campaign.suggest(sheet, 1, repeats=True).ligand.item() == "B"
    with pytest.raises(ValueError, match="Ask for fewer or widen"):
        campaign.suggest(sheet, 2, repeats=True)


def test_a_task_is_matched_by_its_number_and_one_in_another_case_is_refused():
    assert len(Campaign(FACTORS, {"y": "max"}, "product", 2).best(screen(3).assign(product="2.0"))) == 3
    with pytest.raises(ValueError, match=r"Row 0, column 'product' holds 'New'\. The task to improve is 'new'"):
        Campaign(FACTORS, {"y": "max"}, "product", "new").best(screen(3).assign(product="New"))


def test_a_result_below_a_limit_is_taken_to_be_below_it():
    campaign = Campaign(FACTORS, {"y": "min"})
    sheet = screen(24)
    sheet["y"] = (sheet.pH - 5.8).astype(object).mask(sheet.pH < 6, "<0.2")
    run = campaign.suggest(sheet, 1, candidates=pd.DataFrame({"ligand": ["A"], "pH": [5.1]}))
    assert run.y_predicted.item() < 0.1
    assert campaign.best(sheet, 1).y.item() == "<0.2"


def test_a_range_bounds_the_search_and_conflicting_aims_give_a_front():
    sheet = screen(20).assign(y=lambda runs: runs.pH, cost=lambda runs: runs.pH**2 + 20 * (runs.ligand > "C"))
    limited = Campaign(FACTORS, {"y": "max", "cost": (None, 50)})
    run = limited.suggest(sheet, 1)
    assert run.ligand.item() <= "C"
    assert run.pH.item() == pytest.approx(50**0.5, abs=0.25)
    assert limited.best(sheet).cost.max() <= 50
    both = Campaign(FACTORS, {"y": "max", "cost": "min"})
    unbeaten = [
        row for row, y, cost in sheet[["y", "cost"]].itertuples() if not ((sheet.y > y) & (sheet.cost < cost)).any()
    ]
    assert sorted(both.best(sheet).index) == unbeaten
    runs = both.suggest(sheet, 3)
    assert (runs.ligand <= "C").all()
    assert np.ptp(runs.pH) > 0.5


def test_a_range_that_nothing_is_likely_to_meet_gets_a_warning_and_the_nearest_runs():
    sheet = screen(20).assign(cost=lambda runs: runs.pH)
    with pytest.warns(UserWarning, match="No run is likely to keep every response"):
        run = Campaign(FACTORS, {"y": "max", "cost": (None, 1)}).suggest(sheet, 1)
    assert run.pH.item() < 5.1
    assert "100% risk of leaving a range" in run.reason.item()


@pytest.mark.slow
def test_many_classes_are_surveyed_before_the_search_narrows():
    campaign = Campaign(FACTORS | {"base": ["a", "b"]}, {"y": "max"})
    sheet = play(campaign, lambda runs: {"y": reaction(runs)}, [4, 2, 1])
    assert sheet.ligand[:6].is_unique
    assert sheet.y_predicted[4:].notna().all()
    assert "evenly" not in sheet.reason[6]


def test_the_mean_scalarisation_is_proportional_to_the_hypervolume():
    goals = [goal_of(name, "max") for name in "ab"]
    seen = [np.array([0.1, 1.1])] * 2
    utility = HypervolumeScalarisation(goals, seen, 200_000, np.random.default_rng(0))
    area = utility([np.array([[1.0, 0.4]]), np.array([[0.3, 0.9]])]).max(1).mean() * np.pi / 4
    assert area == pytest.approx(0.3 + 0.4 * 0.6, rel=0.01)


def test_a_response_with_missing_values_learns_from_a_correlated_one():
    sheet = screen(24)
    new = screen(12, 1)
    sheet = sheet.assign(quick=-0.1 * sheet.y, y=sheet.y.where(sheet.index < 6))

    def error(goals):
        runs = Campaign(FACTORS, goals).suggest(sheet, len(new), candidates=new)
        return rmse(runs.y_predicted, reaction(runs))

    assert error({"y": "max", "quick": "min"}) < 0.7 * error({"y": "max"})


def test_a_response_that_agrees_with_another_by_chance_does_not_inform_it():
    sheet = screen(8).assign(y=[1, 2, 3, 4, 5, 6, None, None], cost=[2, 1, 4, 3, 6, 4, 90, 80])
    new = screen(6, 1)
    both, alone = (
        Campaign(FACTORS, goals).suggest(sheet, 6, candidates=new)
        for goals in ({"y": "max", "cost": "min"}, {"y": "max"})
    )
    np.testing.assert_allclose(sorted(both.y_predicted), sorted(alone.y_predicted))


def test_descriptors_predict_a_class_that_was_never_run():
    sizes = pd.DataFrame({"size": [1.0, 2, 3, 4, 5, 4.5]}, list(PEAKS))
    sheet = screen(30).query("ligand != 'F'").assign(y=lambda runs: runs.ligand.map(sizes["size"]))
    new = pd.DataFrame({"ligand": ["F"], "pH": [7]})
    described, undescribed = (
        Campaign(FACTORS, {"y": "max"}, descriptors=given).suggest(sheet, 1, candidates=new).y_predicted.item()
        for given in ({"ligand": sizes}, None)
    )
    assert abs(described - 4.5) < 0.3 < abs(undescribed - 4.5)


@pytest.mark.slow
def test_descriptors_predict_a_product_that_was_never_run():
    sizes = pd.DataFrame({"size": [1.0, 2, 3, 4, 3.6]}, [*"pqrs", "new"])
    sheet = screen(24).assign(product=np.repeat(list("pqrs"), 6))
    sheet["y"] = -((sheet.pH - 4.5 - sheet["product"].map(sizes["size"])) ** 2)
    described, undescribed = (
        Campaign(FACTORS, {"y": "max"}, "product", "new", descriptors=given).suggest(sheet, 1).pH.item()
        for given in ({"product": sizes}, None)
    )
    assert abs(described - 8.1) < 0.3 < abs(undescribed - 8.1)


def test_old_products_guide_a_new_one_and_the_check_says_so():
    old = screen(24).assign(product=np.repeat(["p", "q"], 12))
    campaign = Campaign(FACTORS, {"y": "max"}, "product", "new")
    first = campaign.suggest(old, 2)
    assert (first["product"] == "new").all()
    assert reaction(first).max() > screen(300).y.quantile(0.8)
    assert "too few results" in campaign.check(None).verdict
    check = campaign.check(pd.concat([old, screen(8, 1).assign(product="new")], ignore_index=True))
    new = check.tasks.set_index("task").loc["new"]
    assert new.rmse < 0.7 * min(new.rmse_alone, new.rmse_mean)
    assert len(check.runs) == 32
    assert "The other tasks help" in str(check)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": {"pH": (9, 5)}}, "factor 'pH' are .* reversed"),
        ({"factors": {"pH": {"range": (0, 1), "log": True}}}, "above zero"),
        ({"factors": {"pH": {"range": (0, 1), "stpe": 1}}}, "unknown setting 'stpe'"),
        ({"goals": {"y": "most"}}, "goal for 'y' is 'most'"),
        ({"goals": {"pH": "max"}}, "'pH' has two roles"),
        ({"constraints": [{"sum": ["pH"], "at_least": 10}]}, "No run meets constraint 1"),
        ({"constraints": [{"sum": ["Ph"], "equals": 6}]}, "Constraint 1 names 'Ph'"),
        ({"constraints": [{"forbid": {"ligand": "Z"}}]}, "forbids 'Z'"),
        ({"constraints": [{"forbid": {"pH": [6, 7]}}]}, "'pH', which has no steps. Give .range"),
        ({"task": "new"}, "both task_column and"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(**{"factors": FACTORS, "goals": {"y": "max"}} | options)


@pytest.mark.parametrize(("column", "cell"), [("ligand", "Z"), ("pH", 12), ("y", "lots"), ("y", 120)])
def test_bad_cells_are_named(column, cell):
    sheet = screen(6).astype(object)
    sheet.loc[3, column] = cell
    with pytest.raises(ValueError, match=f"Row 3, column '{column}' holds {cell!r}"):
        Campaign(FACTORS, {"y": {"aim": "max", "limits": (0, 100)}}).suggest(sheet)
