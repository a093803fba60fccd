"""`ProcessModel`, on a tank whose solution is known, and on the published runs."""

import numpy as np
import pandas as pd
import pytest

from gplvm import load, save, transfer
from tests.support.common import rmse
from tests.support.experiments import DECAYS, process_model, published_process_scores, tank, tank_runs

pytestmark = pytest.mark.xdist_group("process")


def tank_model(**options):
    return transfer.ProcessModel(
        **{"states": ["level"], "feeds": {"level": "feed"}, "settings": ["warmth"], "time": "hour"} | options
    )


@pytest.fixture(scope="module")
def model():
    return tank_model().fit(tank_runs("abc", range(4))).adapt(tank_runs(["new"], [0]))


def test_roll_outs_beat_the_run_that_was_given_and_a_pooled_model(model):
    truth = tank_runs(["new"], range(10, 16), noise=0)
    bands = model.simulate(truth)["level"]
    pooled = tank_model(product=None).fit(tank_runs(DECAYS, [0]).eval("run = product")).simulate(truth)["level"]
    replayed = np.interp(truth.hour, *tank("new", 0)[["hour", "level"]].to_numpy().T)
    assert rmse(bands[0.5], truth.level) < 0.5 * min(rmse(pooled[0.5], truth.level), rmse(replayed, truth.level))
    assert truth.level.between(bands[0.05], bands[0.95]).mean() > 0.8
    assert (model.drivers_, list(model.products_)) == (("level",), list(DECAYS))
    assert 0.01 < model.relative_noise_[0] < 0.04


def test_only_a_runs_own_first_row_and_plan_matter(model):
    plan = tank_runs(["new", "a"], [10, 11])
    bare = plan.assign(level=plan.level.where(plan.hour == 0)).sample(frac=1, random_state=0).query("run == 11")
    pd.testing.assert_frame_equal(model.simulate(bare), model.simulate(plan).loc[bare.index])


def test_states_stay_above_zero_and_noise_widens_the_bands(model):
    plan = pd.DataFrame({"hour": np.arange(40), "level": 1.0, "feed": 0, "warmth": 1.3, "product": "c"})
    measured, true = (model.simulate(plan, (0.01, 0.99), noise=noise)["level"] for noise in (True, False))
    assert measured.min(axis=None) >= 0
    assert (measured[0.99] - measured[0.01]).sum() > (true[0.99] - true[0.01]).sum()


def test_a_process_model_is_saved(model, tmp_path):
    save(model, tmp_path / "tank.gplvm")
    copy = load(tmp_path / "tank.gplvm")
    plan = tank("new", 10)
    assert copy.get_params() == model.get_params()
    pd.testing.assert_frame_equal(copy.simulate(plan), model.simulate(plan))


def test_roll_outs_are_drawn_with_the_measurements(model):
    plan = tank_runs(["new"], [10, 11]).assign(run=lambda table: "$\\frac{" + table.run.astype(str) + "$")
    figure = transfer.plot.rollouts(model, plan)
    figure.canvas.draw()
    np.testing.assert_allclose(figure.axes[1].collections[1].get_offsets(), plan[["hour", "level"]][9:])


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"states": ["Level"], "feeds": None}, {}, "no column 'Level'"),
        ({"feeds": {"feed": "level"}}, {}, r"feeds names \['feed'\]"),
        ({}, {"run": 1}, "more than one row at hour 0"),
        ({}, {"feed": np.nan}, "column 'feed' is missing"),
        ({}, {"warmth": np.nan}, "has no 'warmth'"),
    ],
)
def test_bad_tables_are_named(options, change, message):
    with pytest.raises(ValueError, match=message):
        tank_model(**options).fit(tank_runs("a", range(2)).assign(**change))


def test_bad_plans_are_named(model):
    with pytest.raises(ValueError, match="has no first 'level'"):
        model.simulate(tank("a", 0).assign(level=np.nan))
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.simulate(tank("a", 0), (5, 95))


def test_the_simulator_matches_the_published_runs(data_folder):
    design, published = (
        pd.read_csv(data_folder / "bioprocess" / f"shifted_{name}.csv", index_col="run") for name in ("design", "runs")
    )
    for run in range(10):
        ours = transfer.simulated_fed_batch(**design.loc[run])
        theirs = published.loc[run]
        for state in ("VCD", "glucose", "lactate", "titer"):
            np.testing.assert_allclose(ours[state], theirs[state], atol=0.015 * theirs[state].max())


def test_calibration_mends_bands_for_runs_that_are_noisier_than_it_knew(model, tmp_path):
    def coverage(of_model):
        bands = of_model.simulate(new)["level"]
        return new.level.between(bands[0.05], bands[0.95])[new.hour > 0].mean()

    new = tank_runs(["a"], range(20, 45), noise=0.12)
    calibrated = model.calibrate(tank_runs(["a"], range(10, 20), noise=0.12))
    assert coverage(model) < 0.7
    assert 0.8 <= coverage(calibrated) <= 0.97
    save(calibrated, tmp_path / "model.gplvm")
    pd.testing.assert_frame_equal(load(tmp_path / "model.gplvm").simulate(new[:9]), calibrated.simulate(new[:9]))
    with pytest.raises(ValueError, match="'level' only 8 times"):
        model.calibrate(new[:9])


@pytest.mark.slow
def test_a_fit_widens_its_bands_for_runs_that_differ_in_ways_that_it_cannot_see():
    """The warmth of each run is withheld, so its errors persist from one sample to the next."""
    new = tank_runs("a", range(20, 50))
    coverages = []
    for first in (0, 100, 200):  # twelve runs fix the coverage only to within about 0.05
        model = tank_model(settings=[]).fit(tank_runs("a", range(first, first + 12)))
        bands = model.simulate(new)["level"]
        coverages.append(new.level.between(bands[0.05], bands[0.95])[new.hour > 0].mean())
        assert model.band_factors_[0] > 1.2
    assert 0.8 <= np.mean(coverages) <= 0.97


@pytest.mark.slow
def test_twelve_published_runs_forecast_others_twice_as_well_as_a_regression_on_their_designs(data_folder):
    scores = published_process_scores(data_folder, n_runs=12, seed=0, n_tests=25)
    assert scores["error"] < 0.5 * scores["design GP"]
    assert 0.8 <= scores["coverage"] <= 0.97


def switched_runs(runs, logged):
    """Tanks whose feed starts and stops between the hourly samples, in closed form. `logged` rounds those times."""
    tables = []
    hours = np.arange(11.0)
    for run in runs:
        rng = np.random.default_rng(run)
        initial, rate, start, end = rng.uniform([1, 1, 1, 5], [5, 3, 3, 7])
        decayed = np.exp(-0.3 * (hours[:, None] - [end, start]).clip(0))
        level = initial * np.exp(-0.3 * hours) + rate / 0.3 * (decayed @ [1, -1])
        level[1:] *= 1 + 0.01 * rng.standard_normal(10)
        feed = np.where((logged(start) <= hours) & (hours < logged(end)), rate, 0)
        tables.append(pd.DataFrame({"run": run, "hour": hours, "level": level, "feed": feed}))
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize(
    ("logged", "timing"), [(np.floor, "later"), pytest.param(np.ceil, "earlier", marks=pytest.mark.slow)]
)
def test_feeds_that_change_between_the_rows_are_found_and_allowed_for(logged, timing, tmp_path):
    fitted = tank_model(settings=[], product=None).fit(switched_runs(range(6), logged))
    save(fitted.adapt(switched_runs([6, 7], logged)), tmp_path / "model.gplvm")
    model = load(tmp_path / "model.gplvm")
    assert model.feed_timing_ == {"level": timing}

    # An exact plan has a second row just beside each change. It shows that the rates themselves are right.
    plan = switched_runs([10], logged).assign(level=4.0, feed=lambda rows: 2.0 * (rows.feed > 0))
    exact = model.suggest(plan, "level", bounds={"feed_start": (2.4, 2.4), "feed_end": (5.3, 5.3)})
    decayed = np.exp(-0.3 * (exact.hour.to_numpy()[:, None] - [5.3, 2.4]).clip(0))
    truth = 4 * np.exp(-0.3 * exact.hour) + 2 / 0.3 * (decayed @ [1, -1])
    assert rmse(model.simulate(exact)["level"][0.5], truth) < 0.1

    new = switched_runs(range(20, 40), logged)
    bands = model.simulate(new)["level"]
    assert new.level.between(bands[0.05], bands[0.95])[new.hour > 0].mean() >= 0.8
    assert (bands[0.95] - bands[0.05]).mean() < 5 * rmse(bands[0.5], new.level)  # 3.3 if they were exactly right


@pytest.mark.slow
def test_two_noisy_runs_roll_out_far_better_than_their_mean_course():
    measured = transfer.simulated_products(1, 6, noise=0.05)
    exact = transfer.simulated_products(1, 6, noise=0)
    new = exact[exact.run > 2]
    given = measured[measured.run <= 2].sort_values("day")
    bands = process_model().fit(given).simulate(new)
    assert rmse(bands["glucose"][0.5], new.glucose) < 0.7 * rmse(
        np.interp(new.day, given.day, given.glucose), new.glucose
    )
    assert rmse(bands["lactate"][0.5], new.lactate) < 0.35 * new.lactate.std()


def test_a_feed_that_is_logged_exactly_is_believed(model):
    assert model.feed_timing_ == {"level": "exact"}


def test_the_baseline_takes_over_where_the_states_do_not_determine_the_rates(tmp_path):
    """The level rises and falls with the time of day, so one level has two rates."""

    def tides(runs):
        hours = np.arange(13.0)
        starts = np.random.default_rng(runs[0]).uniform(5, 8, len(runs))
        tables = [
            pd.DataFrame({"run": run, "hour": hours, "level": start + 3 * np.sin(hours)})
            for run, start in zip(runs, starts, strict=True)
        ]
        return pd.concat(tables, ignore_index=True)

    save(transfer.ProcessModel(["level"], time="hour", product=None).fit(tides(range(8))), tmp_path / "model.gplvm")
    model = load(tmp_path / "model.gplvm")
    held_out = model.held_out_.loc["level"]
    assert held_out.rmse <= held_out.baseline_rmse
    new = tides(range(10, 15))
    assert rmse(model.simulate(new)["level"][0.5], new.level) < 0.1 * new.level.std()
    assert model.suggest(new[:13], "level", bounds={"level": (5, 8)}, goal=5).level[0] == pytest.approx(6.61, abs=0.2)


def test_a_suggested_feed_stops_when_that_hits_the_target(model):
    plan = pd.DataFrame({"hour": [0, 3, 6], "level": [3, None, None], "feed": [2, 0, 0], "warmth": 1, "product": "b"})
    best = model.suggest(plan, "level", bounds={"feed_end": (1, 5)}, goal=2.5)
    end = best.hour[best.feed == 0].min()
    rate = DECAYS["b"]
    assert 3 * np.exp(-6 * rate) + 2 / rate * (np.exp((end - 6) * rate) - np.exp(-6 * rate)) == pytest.approx(
        2.5, abs=0.2
    )
    assert best.feed.tolist() == [2, 2, 0, 0]
    with pytest.raises(ValueError, match="within the plan, from 0 to 6"):
        model.suggest(plan, "level", bounds={"feed_end": (1, 7)})


@pytest.mark.slow
def test_a_suggested_recipe_ends_nearer_its_target_than_most(model):
    def final(feed, warmth):
        rate = DECAYS["b"] * warmth
        return 3 * np.exp(-5 * rate) + feed / rate * (np.exp(-2 * rate) - np.exp(-5 * rate))

    plan = pd.DataFrame({"hour": [0, 3, 5], "level": [3, None, None], "feed": [1, 0, 0], "warmth": 1, "product": "b"})
    bounds = {"feed": (1, 3), "warmth": (0.7, 1.3)}
    best = model.suggest(plan, "level", bounds=bounds, goal=3)
    random_recipes = final(*np.random.default_rng(0).uniform([1, 0.7], [3, 1.3], (1000, 2)).T)
    assert abs(final(best.feed[0], best.warmth[0]) - 3) < np.quantile(abs(random_recipes - 3), 0.15)
    assert best.feed[1:].eq(0).all()
    assert best.warmth.nunique() == 1
    assert model.suggest(plan, "level", bounds={"level": (1, 5)}, goal="min").level[0] == pytest.approx(1, abs=0.05)
    with pytest.warns(UserWarning, match="takes 'level' far outside"):
        model.suggest(plan, "level", bounds={"feed": (1, 300)})
    with pytest.raises(ValueError, match="'feed' is always 0"):
        model.suggest(plan.assign(feed=0), "level", bounds=bounds)


@pytest.mark.parametrize("bounds", [{"feed_start": (5, 7), "feed_end": (1, 3)}, {"feed_start": (7, 8)}])
def test_a_feed_that_could_never_start_before_it_ends_is_refused(model, bounds):
    plan = pd.DataFrame({"hour": [0, 2, 6, 9], "level": 2.0, "feed": [0, 1.0, 0, 0], "warmth": 1.0, "product": "a"})
    with pytest.raises(ValueError, match="start before it ends"):
        model.suggest(plan, "level", bounds=bounds)


def test_runs_without_their_column_are_refused_in_plain_words():
    with pytest.raises(ValueError, match=r"^The run has more than one row at hour 0.*column 'run'"):
        tank_model(product=None).fit(tank_runs("a", range(2)).drop(columns="run"))
