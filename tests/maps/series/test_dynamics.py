"""The prior over time, against dense algebra, and the model of series that stands on it."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from gplvm import PCA, BayesianGPLVM, DynamicalGPLVM, assess, load, save
from gplvm.core.newton import solve_chain
from gplvm.core.priors.state_space import smooth, time_steps, transitions
from tests.support.common import rbf_bound, rmse, sheet

pytestmark = pytest.mark.xdist_group("dynamics")


def curve(times, phase=0.0):
    """Six columns that go round one loop with a period of five."""
    angle = 2 * np.pi * np.asarray(times)[:, None] / 5 + phase
    return np.sin([1, 1, 2, 2, 1, 3] * angle + np.arange(6)) + 0.3 * np.cos(angle) + 10


def series(seed, phase=0.0, n_rows=60):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, 15, n_rows))
    return curve(times, phase) + 0.03 * rng.standard_normal((n_rows, 6)), times


def joined(first, second):
    """The rows and times of two series, one after the other."""
    return tuple(np.concatenate(parts) for parts in zip(first, second, strict=True))


ROWS, TIMES = joined(series(0), series(1, 2.0))
LABELS = np.repeat(["a", "b"], 60)


def make(**options):
    return DynamicalGPLVM(3, n_inducing=20, n_starts=2, max_iter=300, random_state=0).set_params(**options)


@pytest.fixture(scope="module")
def model():
    return make().fit(ROWS, times=TIMES, sequences=LABELS)


def test_a_glitch_in_a_series_is_foreign_and_has_wide_bars(model):
    rows, times = series(2, 1.0)
    rows[30, 2] = -999
    report = assess(model, rows).rows
    _, std = model.transform(rows, True, times=times)
    assert (report.score.idxmin(), report.foreign[30], report.worst_column[30]) == (30, True, 2)
    assert report.foreign.sum() <= 4
    assert (std[30] >= np.median(std, 0)).all()


def dense_prior(sequences, times, decay, frequency):
    lag = np.abs(times[:, None] - times)
    kernel = np.exp(-decay * lag) * (np.cos(frequency * lag) + decay * np.sin(frequency * lag) / frequency)
    return kernel * (sequences[:, None] == sequences)


def dense_posterior(prior, precision, centre):
    """The mean, variances and KL, in a form that never inverts the prior."""
    inverse = np.linalg.inv(prior + np.diag(1 / precision))
    mean = prior @ inverse @ centre
    var = np.diag(prior - prior @ inverse @ prior)
    volume = np.linalg.slogdet(np.eye(len(prior)) + prior * precision)[1]
    return mean, var, (mean @ inverse @ centre - np.trace(inverse @ prior) + volume) / 2


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("seed", range(4))
def test_the_smoother_equals_dense_algebra_on_irregular_sequences(seed):
    rng = np.random.default_rng(seed)
    sequences = np.repeat([0, 1], [17, 13])
    times = np.concatenate([np.sort(rng.uniform(0, 9, n)) for n in (17, 13)])
    times[5] = times[4]
    rates = rng.lognormal(size=(2, 3))
    precision = rng.lognormal(0, 2, (30, 3))
    centre = rng.normal(size=(30, 3))
    # This is where the optimiser leaves a row that says nothing.
    precision[9] = 1e-18
    centre[9] = 1e9
    moves = transitions(time_steps(np.column_stack([sequences, times])), *rates)
    mean, var, kl = smooth(moves, precision, centre)
    for q in range(3):
        prior = dense_prior(sequences, times, *rates[:, q])
        dense_mean, dense_var, dense_kl = dense_posterior(prior, precision[:, q], centre[:, q])
        np.testing.assert_allclose([np.asarray(mean)[:, q], np.asarray(var)[:, q]], [dense_mean, dense_var], atol=1e-8)
        np.testing.assert_allclose(np.asarray(kl)[q], dense_kl)


@pytest.mark.usefixtures("x64")
def test_a_chain_is_solved_as_its_dense_matrix_is():
    rng = np.random.default_rng(0)
    near = np.kron(np.eye(6) + np.eye(6, k=-1), np.ones((3, 3))) * rng.normal(size=(18, 18))
    matrix = near @ near.T + np.eye(18)
    right = rng.normal(size=(6, 3))
    n = np.arange(6)
    blocks = matrix.reshape(6, 3, 6, 3)
    solution, covariances = solve_chain(blocks[n, :, n], blocks[n, :, n - 1], right)
    np.testing.assert_allclose(solution.ravel(), np.linalg.solve(matrix, right.ravel()))
    np.testing.assert_allclose(covariances, np.linalg.inv(matrix).reshape(6, 3, 6, 3)[n, :, n])


def test_the_bound_equals_a_dense_one(model):
    timeline = model.map_.timeline
    kl = 0
    for q, (timescale, period) in enumerate(zip(model.timescales_, model.periods_, strict=True)):
        prior = dense_prior(LABELS, TIMES, 1 / timescale, 2 * np.pi / period)
        mean, var, kl_of_dimension = dense_posterior(prior, timeline.precision[:, q], timeline.centre[:, q])
        np.testing.assert_allclose([mean, var**0.5], [model.embedding_[:, q], model.posterior_std_[:, q]], atol=1e-4)
        kl += kl_of_dimension
    latents = model.embedding_, model.posterior_std_**2, model.inducing_points_, model.lengthscales_
    fit = rbf_bound(ROWS - ROWS.mean(0), *latents, model.signal_variance_, model.noise_variance_)
    assert model.elbo_ == pytest.approx(fit - kl, abs=0.5)


def test_it_finds_the_period(model):
    assert np.isclose(model.periods_, 5, rtol=0.05).sum() >= 2


@pytest.mark.parametrize(("label", "phase"), [("a", 0), ("b", 2)])
def test_the_future_is_predicted_better_than_by_the_last_row_or_the_mean(model, label, phase):
    times = np.linspace(15, 20, 40)
    known = ROWS[label == LABELS]
    truth = curve(times, phase)
    mean, std = model.predict(times, label, return_std=True)
    assert rmse(mean, truth) < 0.25 * min(rmse(known[-1], truth), rmse(known.mean(0), truth))
    assert (np.abs(mean - truth) < 2 * std).mean() > 0.85
    assert model.predict([200], label, return_std=True)[1].mean() > std.mean()


def test_empty_rows_are_filled_better_than_by_straight_lines(model):
    truth, times = series(2, 1.0)
    incomplete = pd.DataFrame(truth, times).mask(((times > 6) & (times < 8.5))[:, None] & np.ones(6, bool))
    filled, std = model.impute(incomplete.to_numpy(), return_std=True, times=times)
    missing = incomplete.isna().to_numpy()
    assert rmse(filled, truth) < 0.2 * rmse(incomplete.interpolate("index"), truth)
    assert (np.abs(filled - truth) < 2 * std)[missing].mean() > 0.85
    np.testing.assert_equal([filled[~missing], std[~missing]], [truth[~missing], 0 * truth[~missing]])


def test_a_lost_column_follows_the_one_that_shares_what_the_map_leaves_out():
    def twinned(seed):
        rows, times = series(seed, seed)
        rows[:, :2] += 0.25 * np.random.default_rng(seed + 10).standard_normal((60, 1))
        return rows, times

    rows, times = joined(twinned(0), twinned(1))
    model = make(n_components=2).fit(rows, times=times, sequences=LABELS)
    truth, later = twinned(2)
    incomplete = truth.copy()
    incomplete[30:, 0] = np.nan
    filled, std = model.impute(incomplete, return_std=True, times=later)
    assert rmse(filled[30:, 0], truth[30:, 0]) < 0.9 * rmse(curve(later, 2)[30:, 0], truth[30:, 0])
    assert (np.abs(filled - truth) < 2 * std)[30:, 0].mean() > 0.85


def test_nothing_couples_across_sequences(model):
    first, times = series(2)
    second, later = series(3, 3.0)
    first[-10:] = np.nan
    options = {"times": np.append(times, later + times[-1]), "sequences": LABELS}
    together = model.impute(np.vstack([first, second]), **options)
    np.testing.assert_allclose(together[:60], model.impute(first, times=times), atol=1e-6)


def test_training_rows_are_placed_where_they_were_fitted(model):
    assert rmse(model.transform(ROWS, times=TIMES, sequences=LABELS), model.embedding_) < 0.1


@pytest.mark.slow
def test_the_order_of_rows_and_the_form_of_times_do_not_matter(model):
    order = np.append(0, 1 + np.random.default_rng(0).permutation(119))
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(TIMES[order], "D")
    other = clone(model).fit(ROWS[order], times=dates, sequences=LABELS[order])
    assert other.elbo_ == pytest.approx(model.elbo_, abs=10)
    assert np.isclose(other.periods_, 5 * 86400, rtol=0.05).sum() >= 2
    assert rmse(other.predict(pd.to_datetime(["2020-01-17"]), "b"), curve([16], 2)) < 0.15


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    save(model, tmp_path / "series.gplvm")
    loaded = load(tmp_path / "series.gplvm")
    np.testing.assert_equal(vars(loaded), vars(model))
    np.testing.assert_equal(loaded.predict([16], "b"), model.predict([16], "b"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": TIMES[1:]}, "each of the 120 rows"),
        ({"times": np.append(TIMES[1:], np.nan)}, "times is missing in row 119"),
        ({"times": ["soon"] * 120}, "'soon' in row 0"),
        ({"times": 0 * TIMES}, "no dynamics"),
        ({"sequences": np.arange(120)}, "no dynamics"),
    ],
)
def test_bad_times_say_why(options, message):
    with pytest.raises(ValueError, match=message):
        make().fit(ROWS, **options)


def test_other_bad_requests_say_why(model):
    with pytest.raises(ValueError, match=r"training sequences: \['a', 'b'\]"):
        model.predict([1])
    with pytest.raises(ValueError, match="no periodic kernel"):
        make(kernel="periodic").fit(ROWS)
    with pytest.raises(ValueError, match="True or False"):
        PCA(standardize="learn").fit(ROWS)


@pytest.mark.slow
def test_learnt_scales_turn_down_a_column_of_noise():
    train, _ = sheet()
    test, _ = sheet(seed=1)
    train[:, 0], test[:, 0] = np.random.default_rng(0).normal(size=(2, 80))
    model = BayesianGPLVM(2, n_inducing=25, n_starts=2, standardize="learn", random_state=0).fit(train)
    assert model.noise_std_[0] > 10 * np.median(model.noise_std_)
    assert model.score(test) > clone(model).set_params(standardize=True).fit(train).score(test)


def test_a_perfect_cycle_keeps_its_error_bars_positive():
    model = make().fit(curve(TIMES), times=TIMES, sequences=LABELS)
    assert (model.posterior_std_ > 0).all()
    assert rmse(model.predict([16], "a"), curve([16])) < 0.02


def test_replicates_a_moment_apart_with_a_covariate():
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(60) / 4, 2)
    dates = pd.Timestamp(0) + pd.to_timedelta(days + np.tile([0, 1e-7], 60), "D")
    dose = rng.normal(size=120)
    rows = curve(days) + dose[:, None] + 0.03 * rng.standard_normal((120, 6))
    model = make().fit(rows, times=dates, covariates=dose)
    assert rmse(model.predict([date(1970, 1, 17)], covariates=[2.0]), curve([16]) + 2) < 0.15
    with pytest.raises(ValueError, match="Give these times as dates"):
        model.predict([16])


@pytest.mark.slow
@pytest.mark.filterwarnings("error:No structure")
def test_one_smooth_column_is_not_taken_for_noise():
    assert make(n_components=1, n_starts=1).fit(ROWS[:60, :1], times=TIMES[:60]).noise_std_[0] < 0.2


@pytest.mark.parametrize("direction", [pytest.param(1, marks=pytest.mark.slow), -1])
def test_a_drift_that_is_mixed_with_fast_changes_is_followed(direction):
    rng = np.random.default_rng(0)
    times = np.arange(120.0)
    causes = np.column_stack([times / 12 + rng.normal(0, 0.3, 120), rng.normal(0, 0.3, (120, 2))])
    values = (causes @ rng.normal(size=(3, 6)) + rng.normal(0, 0.03, (120, 6)))[::direction]
    times = times[::direction]
    model = make().fit(values[:110], times=times[:110])
    forecast, std = model.predict(times[110:], return_std=True)
    assert rmse(forecast, values[110:]) < 0.8 * rmse(values[105:110].mean(0), values[110:])
    assert (np.abs(forecast - values[110:]) < 1.645 * std).mean() > 0.75


@pytest.mark.slow
def test_drifting_spectra_are_forecast_better_than_by_their_last_five_rows(data_folder):
    spectra = np.load(data_folder / "wide" / "spectra.npz")["values"][::4, ::10]
    forecast = DynamicalGPLVM(random_state=0).fit(spectra[:-10]).predict(np.arange(len(spectra))[-10:])
    assert rmse(forecast, spectra[-10:]) < rmse(spectra[-15:-10].mean(0), spectra[-10:])
