"""`BayesianGPLVM` with observed inputs and groups, on subjects whose response to a dose depends on a hidden trait."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import norm, spearmanr
from sklearn.impute import KNNImputer

import gplvm
from gplvm import GPLVM, PPCA, BayesianGPLVM
from gplvm.fitting import checkpoint, plan
from gplvm.fitting.optimise import stages
from tests.support.common import hide, rmse
from tests.support.dose_response import trial

NOISE = 0.1
TRAINING = trial(np.resize([1, 3, 6, 9, 6], 50), seed=0)
NEW = trial(np.full(150, 8), seed=1)


def small_model(**options):
    return BayesianGPLVM(2, n_inducing=30, n_starts=1, random_state=0).set_params(**options)


def rank_correlation(model, data):
    return abs(spearmanr(model.embedding_[:, 0], data.trait).statistic)


def first_visits(data, n_shown):
    return data.responses.mask(np.tile(data.visit[:, None] >= n_shown, 4))


@pytest.fixture(scope="module")
def model():
    return BayesianGPLVM(n_starts=2, random_state=0).fit(TRAINING.responses, **TRAINING.known)


def test_the_map_is_the_hidden_trait_and_a_subject_is_one_point(model):
    assert model.embedding_.shape == (len(TRAINING.trait), 1)
    assert (model.n_active_, model.relevance_.sum()) == (1, pytest.approx(1))
    assert rank_correlation(model, TRAINING) > 0.95
    assert model.noise_std_ == pytest.approx(NOISE, rel=0.1)
    assert (pd.Series(model.embedding_[:, 0]).groupby(TRAINING.subject).nunique() == 1).all()
    sizes = TRAINING.subject.map(TRAINING.subject.value_counts())
    assert model.posterior_std_[sizes == 1].mean() > 2 * model.posterior_std_[sizes == 9].mean()


def test_training_subjects_land_on_their_embedding_in_any_order_under_any_labels(model):
    order = np.random.default_rng(0).permutation(len(TRAINING.trait))
    labels = "patient " + TRAINING.subject.astype(str)
    placed = model.transform(TRAINING.responses.iloc[order], inputs=TRAINING.dose[order], groups=labels[order])
    np.testing.assert_allclose(placed, model.embedding_[order], atol=0.02)


@pytest.mark.parametrize(("n_shown", "most_error"), [(0, 0.45), (1, 0.16), (3, 0.12)])
@pytest.mark.filterwarnings("ignore:.*no values")
def test_new_subjects_are_forecast_with_fair_error_bars(model, n_shown, most_error):
    """The noise alone is 0.1, the average curve errs by 0.4, and a subject's own mean by over 0.7."""
    mean, std = model.impute(first_visits(NEW, n_shown), return_std=True, **NEW.known)
    later = NEW.visit >= n_shown
    assert rmse(mean[later], NEW.responses[later]) < most_error
    assert 0.85 < ((mean - NEW.responses).abs() < 1.645 * std)[later].mean(axis=None) < 0.95


def test_a_subject_that_lacks_a_column_gets_it_from_the_others(model):
    filled = model.impute(NEW.responses.assign(slope=np.nan), **NEW.known)
    is_familiar = (NEW.trait > TRAINING.trait.min()) & (NEW.trait < TRAINING.trait.max())
    assert rmse(filled.slope[is_familiar], NEW.responses.slope[is_familiar]) < 1.3 * NOISE
    assert rmse(filled.slope, NEW.responses.slope) < NEW.responses.slope.std() / 3


def test_a_group_without_values_is_told_how_to_forecast(model):
    with pytest.warns(UserWarning, match="no values.*same call"):
        model.impute(NEW.responses[:2] * np.nan, inputs=[1.0, 2.0], groups=[7, 7])


@pytest.mark.parametrize("intercept_var", [0.0, 0.02])
def test_forecasts_and_densities_match_quadrature_over_the_latent_point(model, intercept_var, monkeypatch):
    """Given the latent point, a column's three rows are normal, and dense algebra predicts the last from the others."""
    monkeypatch.setattr("gplvm.maps.placing.groups._INTERCEPT_SCALES", (1, 1, 1))
    unit = model.map_.units.columns.unit
    monkeypatch.setattr(model, "map_", replace(model.map_, intercept_var=np.full(4, intercept_var / unit**2)))
    doses = np.array([4.0, 13.0, 17.0])
    rows = pd.DataFrame(model.inverse_transform([[0.4]], inputs=doses) + NOISE, columns=NEW.responses.columns)
    rows.iloc[1, :2] = rows.iloc[2] = np.nan

    grid = np.linspace(-4, 4, 2001)
    density = model.map_.density
    prior = norm.pdf(grid[:, None], density.means[:, 0], np.sqrt(density.covariances[:, 0, 0])) @ density.weights
    decoded = [model.inverse_transform(grid[:, None], return_std=True, inputs=dose) for dose in doses]
    means, stds = np.transpose(decoded, (1, 3, 2, 0))  # by column, then by point, and then by row
    log_joint = np.log(prior * (grid[1] - grid[0]))
    forecasts = []
    for column, mean, std in zip(rows.to_numpy().T, means, stds, strict=True):
        seen = ~np.isnan(column)
        precision = np.linalg.inv(intercept_var + std[:, seen, None] ** 2 * np.eye(seen.sum()))
        residuals = column[seen] - mean[:, seen]
        squares = np.einsum("ni,nij,nj->n", residuals, precision, residuals)
        log_joint += (np.linalg.slogdet(precision / (2 * np.pi)).logabsdet - squares) / 2
        gain = intercept_var * precision.sum(1)
        forecasts.append([mean[:, 2] + (gain * residuals).sum(1), std[:, 2] ** 2 + intercept_var * (1 - gain.sum(1))])
    weights = np.exp(log_joint - logsumexp(log_joint))
    mean, var = np.transpose(forecasts, (1, 2, 0))

    known = {"inputs": doses, "groups": [0, 0, 0]}
    filled, filled_std = model.impute(rows, return_std=True, **known)
    np.testing.assert_allclose(filled.iloc[2], weights @ mean, atol=0.01)
    np.testing.assert_allclose(filled_std.iloc[2] ** 2, weights @ (var + (mean - weights @ mean) ** 2), rtol=0.05)
    assert model.score_samples(rows, **known).sum() == pytest.approx(logsumexp(log_joint), abs=0.1)


@pytest.mark.slow
def test_subjects_unlike_any_of_a_few_are_still_forecast_better_than_by_their_own_mean():
    """Each has its own level in every column, which two dimensions cannot hold."""
    levels = np.random.default_rng(0).normal(0, 0.5, (200, 4))
    training = TRAINING.responses + levels[TRAINING.subject]
    new = NEW._replace(responses=NEW.responses + levels[50 + NEW.subject])
    shown = first_visits(new, 3)
    mean, std = small_model().fit(training, **TRAINING.known).impute(shown, return_std=True, **new.known)
    later = new.visit >= 3
    own_mean = shown.groupby(new.subject).transform("mean")
    assert rmse(mean[later], new.responses[later]) < 0.6 * rmse(own_mean[later], new.responses[later])
    assert ((mean - new.responses).abs() < 1.645 * std)[later].mean(axis=None) > 0.85


def test_error_bars_widen_beyond_the_doses_that_were_seen(model):
    _, std = model.inverse_transform([[0.0]], return_std=True, inputs=[10, 40])
    assert (std[1] > 5 * std[0]).all()


def test_sampled_groups_are_subjects_of_the_same_kind(model):
    rows = pd.DataFrame(model.sample(len(NEW.dose), 0, **NEW.known), columns=NEW.responses.columns)
    assert model.score(rows, **NEW.known) == pytest.approx(model.score(NEW.responses, **NEW.known), abs=0.3)


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    gplvm.save(model, tmp_path / "model.gplvm")
    loaded = gplvm.load(tmp_path / "model.gplvm")
    assert loaded.map_ == model.map_
    pd.testing.assert_series_equal(loaded.input_relevance_, model.input_relevance_)


def test_assess_finds_its_columns_by_name_and_flags_a_row_of_another_subject(model):
    table = NEW.responses.join([NEW.dose, NEW.subject])
    columns = gplvm.assess(model, table).columns
    assert columns.skill.min() > 0.9
    assert 0.85 < columns.coverage.mean() < 0.95
    odd = int(np.argmax(np.abs(NEW.trait * (NEW.dose - 10))))
    table.loc[odd, "subject"] = NEW.subject[np.argmin(NEW.trait * NEW.trait[odd])]
    assessment = gplvm.assess(model, table)
    assert assessment.rows.score.argmin() == odd
    assert assessment.rows.foreign.mean() < 0.04
    assert gplvm.project(model, table).groupby(table.subject).map_x.nunique().max() == 1


@pytest.mark.slow
def test_inputs_without_groups_leave_the_trait_and_an_idle_one_has_no_relevance():
    data = trial(np.ones(200, int), seed=2)
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame({"dose": data.dose, "site": rng.choice(["north", "south"], 200), "idle": rng.random(200)})
    responses = data.responses.assign(bowl=data.responses.bowl + (inputs.site == "north") * data.trait / 2)
    gappy = pd.DataFrame(hide(responses, 0.1), columns=responses.columns)
    fitted = small_model(n_inducing=50, n_starts=2).fit(gappy, inputs=inputs)
    assert rank_correlation(fitted, data) > 0.95
    relevance = fitted.input_relevance_
    assert relevance["dose"] > 0.5 > relevance["site"] > 0.01 > 0.001 > relevance["idle"]
    by_neighbours = KNNImputer().fit_transform(gappy.assign(dose=data.dose / 5, site=inputs.site == "north"))[:, :4]
    assert rmse(fitted.impute(gappy, inputs=inputs), responses) < 0.8 * rmse(by_neighbours, responses)


@pytest.mark.slow
def test_groups_of_one_row_give_the_fit_of_independent_rows():
    plain = small_model(max_iter=10).fit(TRAINING.responses)
    grouped = small_model(max_iter=10).fit(TRAINING.responses, groups=np.arange(len(TRAINING.trait)))
    assert grouped.elbo_ == pytest.approx(plain.elbo_, rel=1e-6)
    np.testing.assert_allclose(grouped.embedding_, plain.embedding_, atol=1e-4)


@pytest.mark.slow
def test_subjects_outside_a_sample_are_placed_and_an_empty_row_has_its_subjects_point(monkeypatch):
    monkeypatch.setattr(plan, "_MIN_SAMPLE", 500)
    monkeypatch.setattr(plan, "_ROWS_PER_INDUCING", 1)
    monkeypatch.setattr(stages, "RACE_ROWS", 400)
    responses = first_visits(NEW, 5)
    fitted = small_model(method="subsample").fit(responses, **NEW.known)
    assert fitted.method_ == "subsample"
    assert rank_correlation(fitted, NEW) > 0.98
    assert rmse(fitted.inverse_transform(fitted.embedding_, inputs=NEW.dose), NEW.responses) < 1.2 * NOISE


@pytest.mark.slow
def test_a_stopped_fit_resumes_and_refuses_other_groups(tmp_path, monkeypatch):
    path = tmp_path / "fit.checkpoint"
    unbroken = small_model().fit(TRAINING.responses, **TRAINING.known)
    reached = checkpoint.Checkpoint.reached

    def stop_once_optimising(self, *, milestone=False):
        reached(self, milestone=True)
        if not milestone:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "reached", stop_once_optimising)
        small_model().fit(TRAINING.responses, **TRAINING.known, checkpoint=path)
    with pytest.raises(ValueError, match="the inputs or groups"):
        small_model().fit(TRAINING.responses, inputs=TRAINING.dose, groups=TRAINING.subject // 2, checkpoint=path)
    resumed = small_model().fit(TRAINING.responses, **TRAINING.known, checkpoint=path)
    np.testing.assert_array_equal(resumed.embedding_, unbroken.embedding_)


@pytest.mark.slow
def test_a_refit_from_an_earlier_model_keeps_the_subjects_in_place(model):
    refit = BayesianGPLVM(random_state=0).fit(TRAINING.responses, **TRAINING.known, init=model)
    assert np.abs(refit.embedding_ - model.embedding_).mean() < 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": TRAINING.dose.mask(TRAINING.dose.index == 3)}, "'dose' is missing in row 3"),
        ({"inputs": TRAINING.dose.replace(TRAINING.dose[4], np.inf)}, "Row 4, column 'dose' holds inf"),
        ({"groups": TRAINING.subject.mask(TRAINING.dose.index == 5)}, "'subject' is missing in row 5"),
        ({"inputs": TRAINING.responses.bowl}, "'bowl' is both one of the inputs and a column of X"),
        ({"inputs": TRAINING.subject}, "'subject' is both one of the inputs and the groups"),
        ({"covariates": TRAINING.dose}, "'dose' is both one of the inputs and a covariate"),
        ({"inputs": "dose"}, r"inputs=table\['dose'\]"),
        ({"groups": "subject"}, r"groups=table\['subject'\]"),
        ({"inputs": TRAINING.dose[:9]}, r"inputs has shape \(9, 1\)"),
        ({"groups": TRAINING.subject[:9]}, r"groups has shape \(9,\)"),
        ({"groups": 0 * TRAINING.subject}, "in one group"),
        ({"inputs": "row " + TRAINING.dose.astype(str)}, "'dose' has 250 classes"),
        ({"prior_mean": TRAINING.trait, "prior_std": 1}, "takes no prior_mean"),
    ],
)
def test_a_fit_names_what_is_wrong_with_its_inputs_or_groups(change, message):
    with pytest.raises(ValueError, match=message):
        BayesianGPLVM().fit(TRAINING.responses, **TRAINING.known | change)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GPLVM(), "Use BayesianGPLVM"),
        (BayesianGPLVM(encoder=True), "encoder"),
        (BayesianGPLVM(method="minibatch"), "minibatch"),
        (BayesianGPLVM(likelihood="poisson"), "needs normal noise"),
    ],
)
def test_a_model_that_cannot_take_them_says_so(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(TRAINING.responses.abs().round(), **TRAINING.known)


def test_new_rows_need_the_inputs_of_the_fit_and_no_others(model):
    with pytest.raises(ValueError, match=r"fitted with the inputs \['dose'\]"):
        model.transform(NEW.responses)
    with pytest.raises(ValueError, match=r"fitted with the inputs \['dose'\]"):
        model.inverse_transform([[0.0]])
    with pytest.raises(ValueError, match="no column 'dose'"):
        model.impute(NEW.responses, inputs=NEW.dose.rename("time"))
    plain = PPCA().fit(NEW.responses)
    for name, values in NEW.known.items():
        with pytest.raises(ValueError, match=f"fitted without {name}"):
            plain.transform(NEW.responses, **{name: values})
