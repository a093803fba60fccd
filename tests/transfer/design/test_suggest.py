"""`transfer.suggest`, for a new task of a simulated family of curves."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from gplvm import LVMOGP
from gplvm.transfer import suggest
from tests.support.experiments import chi_square_improvement, cost_to_optimum, family, response

BOX = {"x": (0, 1)}
LINE = np.linspace(0, 1, 101)
CANDIDATES = pd.DataFrame({"x": LINE, "note": "kept"}, index=np.arange(101) + 500)
TRUTH = response(LINE, 0.3)


@pytest.fixture(scope="module")
def model(related):
    x = np.array([0.05, 0.6])
    return related.adapt(pd.DataFrame({"x": x}), response(x, 0.3), "new")


@pytest.mark.parametrize("space", [{"bounds": BOX}, {"candidates": CANDIDATES}])
@pytest.mark.parametrize(("goal", "best"), [("max", TRUTH.max()), ("min", TRUTH.min()), (-0.5, -0.5)])
def test_the_first_suggestion_beats_most_random_ones(model, space, goal, best):
    chosen = suggest(model, "new", goal=goal, **space).iloc[0]
    assert abs(response(chosen.x, 0.3) - best) <= np.quantile(abs(TRUTH - best), 0.15)
    np.testing.assert_allclose([[chosen.predicted], [chosen.predicted_std]], model.predict(chosen.to_frame().T, True))


def test_a_batch_is_the_same_as_choosing_with_pending_runs(model):
    batch = suggest(model, "new", candidates=CANDIDATES, n=3)
    assert batch.index.is_unique
    pd.testing.assert_frame_equal(batch[["x", "note"]], CANDIDATES.loc[batch.index])
    assert batch.expected_improvement.is_monotonic_decreasing
    pd.testing.assert_frame_equal(suggest(model, "new", candidates=CANDIDATES, pending=batch[:2]), batch[2:])


@pytest.mark.parametrize("goal", ["max", 0.6])
def test_the_expected_improvement_equals_its_closed_form(model, goal):
    chosen = suggest(model, "new", candidates=CANDIDATES, goal=goal)
    fitted = model.map_
    mean, var, _ = fitted.predict(np.array([[chosen.x.item()], [0.05], [0.6]]), len(fitted.tasks) - 1)
    std = np.sqrt(var[0])
    if goal == "max":
        z = (mean[0] - mean[1:].max()) / std
        expected = std * (z * norm.cdf(z) + norm.pdf(z))
    else:
        expected = chi_square_improvement(mean[0], std, goal, ((mean[1:] - goal) ** 2).min())
    assert chosen.expected_improvement.item() == pytest.approx(expected, rel=0.02)


def test_a_batch_has_no_near_twins_and_extrapolation_is_marked():
    runs = pd.DataFrame({"x": LINE[::10]})
    batch = suggest(LVMOGP(n_starts=1, random_state=0).fit(runs, runs.x), bounds={"x": (0, 1.2)}, n=4)
    assert np.diff(np.sort(batch.x)).min() > 0.059
    assert list(batch.extrapolates) == list(batch.x > 1.05)
    assert 0 < batch.extrapolates.sum() < 4


def test_a_constraint_keeps_the_search_inside_it(model):
    X, _ = family()
    impurity = LVMOGP(random_state=0).fit(X[["x"]], 10 * X.x)
    chosen = suggest(model, "new", bounds=BOX, constraints=[(impurity, None, 1.5)]).iloc[0]
    assert 0.12 < chosen.x < 0.152 < suggest(model, "new", bounds=BOX).x[0]
    assert chosen.chance_feasible > 0.5


@pytest.mark.slow
def test_a_batch_under_a_constraint_has_distinct_runs():
    runs = pd.DataFrame(np.random.default_rng(0).random((12, 2)), columns=["a", "b"])
    gain, impurity = (LVMOGP(n_starts=1, random_state=0).fit(runs, y) for y in (runs.a + runs.b, runs.a))
    batch = suggest(gain, bounds={"a": (0, 1), "b": (0, 1)}, n=2, constraints=[(impurity, None, 2)])
    assert batch[["a", "b"]].iloc[0].min() > 0.95
    assert np.ptp(batch[["a", "b"]].to_numpy(), axis=0).max() > 0.01


@pytest.mark.slow
def test_a_constraint_may_be_on_another_column_of_a_wide_model():
    x = LINE[::8]
    wide = LVMOGP(n_starts=1, random_state=0).fit(pd.DataFrame({"x": x}), pd.DataFrame({"gain": x, "waste": 10 * x**2}))
    for constraint in [("waste", None, 2.5), (wide, "waste", None, 2.5)]:
        assert suggest(wide, "gain", bounds=BOX, constraints=[constraint]).x[0] == pytest.approx(0.5, abs=0.02)


def test_hopeless_constraints_and_bounds_far_outside_the_data_get_warnings(model):
    with pytest.warns(UserWarning, match="No experiment is likely to meet"):
        suggest(model, "new", bounds=BOX, constraints=[(model, 50, None)])
    with pytest.warns(UserWarning, match="bounds of 'x' reach far outside"):
        suggest(model, "new", bounds={"x": (0, 100)})


def test_a_task_without_runs_starts_where_the_others_do_well(related):
    with pytest.warns(UserWarning, match="has not seen"):
        assert 0.15 < suggest(related, "new", bounds=BOX).x[0] < 0.5


def test_the_price_decides_which_task_is_run(model):
    def chosen(price):
        return suggest(model, "new", candidates=CANDIDATES, costs={"new": 1, "t5": price}).task.iloc[0]

    assert (chosen(0.001), chosen(1)) == ("t5", "new")


@pytest.mark.slow
def test_cheap_runs_find_the_optimum_for_less():
    both, alone = (
        sum(cost_to_optimum(costs, seed) for seed in range(2)) for costs in ({"high": 10, "low": 1}, {"high": 10})
    )
    assert both < alone


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"x": (1, 0)}}, r"bounds of 'x' are \(1, 0\), which is reversed"),
        ({"bounds": {"z": (0, 1)}}, r"bounds names \['z'\]"),
        ({"bounds": {}}, r"no bounds for \['x'\]"),
        ({"bounds": {"x": (0, None)}}, "two finite numbers"),
        ({}, "either candidates"),
        ({"candidates": CANDIDATES[["note"]]}, "candidates has no column 'x'"),
        ({"candidates": CANDIDATES[:2], "n": 3}, "smaller n"),
        ({"bounds": BOX, "goal": "best"}, "goal must be"),
        ({"bounds": BOX, "costs": {"t0": 1}}, "must include the task to improve"),
        ({"bounds": BOX, "costs": {"new": 1, "t9": 1}}, "'t9', which the model has not seen"),
        ({"bounds": BOX, "costs": {"new": 0}}, "positive number"),
        ({"bounds": BOX, "constraints": [(0, 1)]}, r"\(model, low, high\)"),
        ({"bounds": BOX, "constraints": [("t9", 0, 1)]}, "Constraint 0 names 't9'"),
    ],
)
def test_bad_requests_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        suggest(model, "new", **options)


@pytest.mark.slow
def test_a_batch_for_a_target_does_not_repeat_itself(related):
    model = related.adapt(pd.DataFrame({"x": [0.9]}), [response(0.9, 0.3)], "new")
    assert np.ptp(suggest(model, "new", candidates=CANDIDATES, goal=0.6, n=3).x) > 0.1
