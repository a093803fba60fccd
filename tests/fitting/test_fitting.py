"""What a fit finds, and whether its attributes are what they claim to be."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, spearmanr
from sklearn.gaussian_process.kernels import Matern

from gplvm import GPLVM, PPCA, BayesianGPLVM, datasets
from gplvm.fitting.initialise import classical
from gplvm.fitting.initialise.starts import Starts
from tests.support.common import GP_MODELS, hide, python, rbf_bound, rmse, sheet

gp_models = pytest.mark.parametrize("make", GP_MODELS.values(), ids=GP_MODELS)
# The sparse model has the exact one's latent points and the Bayesian one's inducing points, so it adds the least.
gp_models_of_which_sparse_is_slow = pytest.mark.parametrize(
    "make",
    [
        pytest.param(make, id=name, marks=pytest.mark.slow if name == "sparse" else ())
        for name, make in GP_MODELS.items()
    ],
)


@pytest.mark.parametrize(
    ("options", "gaps"), [({}, 0), ({"standardize": True}, 0), ({"noise": "per_column", "n_components": 3}, 0.2)]
)
def test_attributes_determine_the_elbo(options, gaps):
    Y = hide(3 * sheet()[0], gaps)
    m = BayesianGPLVM(n_inducing=25, n_starts=2, random_state=0, **options).fit(Y)
    mean = m.embedding_
    var = m.posterior_std_**2
    mapping = m.inducing_points_, m.lengthscales_, m.signal_variance_, m.noise_variance_
    bound = rbf_bound((Y - m.mean_) / m.scale_, mean, var, *mapping) - (mean**2 + var - np.log(var) - 1).sum() / 2
    assert m.elbo_ == pytest.approx(bound - (~np.isnan(Y) @ np.log(m.scale_)).sum(), abs=1e-2)
    assert m.history_[-1, 1] == pytest.approx(m.elbo_, abs=0.5)
    np.testing.assert_allclose(m.noise_std_, np.sqrt(m.noise_variance_) * m.scale_)


def test_exact_model_reports_its_terms():
    Y = 3 * sheet()[0]
    m = GP_MODELS["exact"](kernel="matern52").fit(Y)
    cov = m.signal_variance_ * Matern(m.lengthscales_, nu=2.5)(m.embedding_) + m.noise_variance_ * np.eye(len(Y))
    centred = Y - m.mean_
    assert m.log_likelihood_ == pytest.approx(multivariate_normal(cov=cov).logpdf(centred.T).sum())
    assert m.data_fit_ == pytest.approx(-np.trace(centred.T @ np.linalg.solve(cov, centred)) / 2)
    assert m.complexity_ == pytest.approx(-8 / 2 * np.linalg.slogdet(cov)[1])


def test_dimensions_are_ordered_and_history_only_rises(fitted):
    assert fitted.relevance_.sum() == pytest.approx(1)
    assert (np.diff(fitted.relevance_) <= 0).all()
    assert (np.diff(fitted.history_, axis=0) >= 0).all()
    assert (fitted.posterior_std_ > 0).all()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_ard_finds_two_true_dimensions_among_eight(seed):
    model = BayesianGPLVM(8, random_state=seed).fit(sheet(150, seed)[0])
    assert model.n_active_ == 2
    assert model.embedding_.shape == (150, 8)


def test_switched_off_dimensions_are_dropped():
    model = BayesianGPLVM(random_state=0).fit(sheet(150)[0])
    assert (model.n_active_, len(model.relevance_)) == (2, 8)
    for part in (model.embedding_, model.posterior_std_, model.inducing_points_, model.transform(sheet(5)[0])):
        assert part.shape[1] == len(model.lengthscales_) == 2


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
@pytest.mark.parametrize("make", [BayesianGPLVM, lambda **options: GPLVM(1, **options)], ids=["bayesian", "exact"])
def test_a_noisy_curve_is_always_recovered(make, seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(-1, 1, 100)
    Y = np.column_stack([np.sin(3 * t), np.cos(3 * t), t, np.sin(5 * t), t**2]) + 0.15 * rng.normal(size=(100, 5))
    model = make(random_state=seed).fit(Y)
    assert abs(spearmanr(model.embedding_[:, 0], t).statistic) > 0.98
    assert 0.1 < model.noise_std_[0] < 0.2


@pytest.mark.slow
def test_the_s_curve_is_unrolled():
    Y, position = datasets.s_curve()
    model = BayesianGPLVM(random_state=0).fit(Y)
    assert model.n_active_ == 2
    assert abs(spearmanr(model.embedding_[:, 0], position).statistic) > 0.99


@gp_models_of_which_sparse_is_slow
@pytest.mark.parametrize(
    "kernel",
    [["rbf", "matern52"], pytest.param("matern32", marks=pytest.mark.slow)],
    ids=str,
)
def test_other_kernels_impute_new_rows_better_than_ppca(make, kernel):
    Y, _ = sheet()
    new, _ = sheet(seed=1)
    shown = hide(new, 0.2)
    model = make(kernel=kernel, max_iter=100).fit(Y)
    assert rmse(model.impute(shown), new) < 0.6 * rmse(PPCA(2).fit(Y).impute(shown), new)


@gp_models_of_which_sparse_is_slow
@pytest.mark.parametrize("kernel", [pytest.param(["periodic"], marks=pytest.mark.slow), ["periodic", "rbf"]], ids=str)
def test_a_periodic_dimension_finds_a_ring(make, kernel):
    rng = np.random.default_rng(0)
    angle = rng.uniform(-np.pi, np.pi, 120)
    height = rng.uniform(-0.5, 0.5, 120) * (len(kernel) - 1)
    clean = np.column_stack([np.cos(angle), np.sin(angle), 0.4 * np.cos(2 * angle), height, height * np.sin(angle)])
    Y = clean + 0.03 * rng.normal(size=clean.shape)
    model = make(n_components=len(kernel), kernel=kernel).fit(Y[:80])
    found = np.append(model.embedding_[:, 0], model.transform(Y[80:])[:, 0])
    assert max(abs(np.exp(1j * (found + sign * angle)).mean()) for sign in (-1, 1)) > 0.95
    ends = model.inverse_transform(np.array([[0, 0.3], [2 * np.pi, 0.3]])[:, : len(kernel)])
    np.testing.assert_allclose(ends[0], ends[1], atol=1e-8)


@gp_models_of_which_sparse_is_slow
def test_a_row_prior_sets_the_units_and_the_data_sharpens_it(make):
    rng = np.random.default_rng(0)
    hours = rng.uniform(1000, 1048, 120)
    Y = np.sin(np.outer(hours, rng.uniform(0.05, 0.15, 8)) + np.arange(8)) + 0.05 * rng.normal(size=(120, 8))
    coarse = 1006 + (hours - 1000) // 12 * 12
    model = make(n_components=1).fit(Y[:80], prior_mean=coarse[:80], prior_std=4)
    assert rmse(model.embedding_[:, 0], hours[:80]) < 0.6 * rmse(coarse, hours)
    assert rmse(model.transform(Y[80:])[:, 0], hours[80:]) < 0.6 * rmse(coarse, hours)

    blank = np.full((40, 8), np.nan)
    prior = {"prior_mean": hours[80:], "prior_std": 1}
    np.testing.assert_allclose(model.transform(blank, **prior)[:, 0], hours[80:], atol=1e-3)
    assert rmse(model.impute(blank, **prior), Y[80:]) < 0.4 * rmse(model.impute(blank), Y[80:])
    right, wrong = (model.score_samples(Y[80:], prior_mean=t, prior_std=2) for t in (hours[80:], hours[:40]))
    assert right.mean() > model.score(Y[80:]) > wrong.mean()


@gp_models_of_which_sparse_is_slow
def test_a_prior_far_from_zero_only_moves_the_map(make):
    Y, latent = sheet()
    new = hide(sheet(seed=1)[0], 0.2)
    rough = latent[:, 0].round()
    near = make().fit(Y, prior_mean=rough, prior_std=0.5)
    expected = near.transform(new, prior_mean=rough, prior_std=2)
    for origin in (2020, 1.7e9):
        far = make().fit(Y, prior_mean=rough + origin, prior_std=0.5)
        np.testing.assert_allclose(far.embedding_ - [origin, 0], near.embedding_, atol=1e-6)
        np.testing.assert_allclose(far.inverse_transform(far.embedding_), Y, atol=0.2)
        placed = far.transform(new, prior_mean=rough + origin, prior_std=2) - [origin, 0]
        np.testing.assert_allclose(placed, expected, atol=1e-6)
        np.testing.assert_allclose(far.sample(5, 0), near.sample(5, 0))


@pytest.mark.parametrize(
    "make",
    [*(GP_MODELS[name] for name in ("sparse", "bayesian")), pytest.param(GP_MODELS["exact"], marks=pytest.mark.slow)],
)
def test_noise_per_column(make):
    noise = np.tile([0.03, 0.2], 4)
    Y, new = (sheet(150, seed, noise)[0] for seed in (0, 1))
    model = make(noise="per_column").fit(Y)
    assert model.noise_std_[::2].max() < 0.06
    np.testing.assert_allclose(model.noise_std_[1::2], 0.2, rtol=0.25)
    assert model.score(new) > make().fit(Y).score(new)


@pytest.mark.slow
def test_large_data_is_raced_on_a_subsample():
    model = GP_MODELS["bayesian"](max_iter=60).fit(sheet(2500)[0])
    assert model.noise_std_[0] < 0.04
    assert model.history_[-1, 1] == pytest.approx(model.elbo_, abs=0.5)


def without_a_value(start):
    return start._replace(mapping=start.mapping._replace(signal=np.float64(np.nan)))


@pytest.mark.parametrize("damage", [without_a_value, lambda _: np.linalg.cholesky([[-1]])])
def test_one_failed_start_does_not_lose_the_others(damage, monkeypatch):
    varied = Starts.varied

    def first_is_broken(*arguments):
        first, *others = varied(*arguments)
        return [lambda: damage(first()), *others]

    monkeypatch.setattr(Starts, "varied", first_is_broken)
    assert GP_MODELS["bayesian"]().fit(sheet()[0]).noise_std_[0] < 0.1
    with pytest.raises(ValueError, match="No start gave a finite objective"):
        GP_MODELS["bayesian"](n_starts=1).fit(sheet()[0])


@gp_models
def test_a_few_distinct_rows_that_are_each_repeated(make):
    distinct = sheet(4)[0]
    model = make(n_starts=4).fit(np.repeat(distinct, 20, axis=0))
    np.testing.assert_allclose(model.inverse_transform(model.transform(distinct)), distinct, atol=0.01)


def test_repeated_rows_are_neighbours_in_isomap():
    line = np.repeat(np.arange(4.0), 20)
    found = classical.isomap(np.outer(line, [1, 2]), 1, neighbours=10, seed=0)[:, 0]
    assert abs(np.corrcoef(found, line)[0, 1]) > 0.999


@gp_models
def test_one_huge_entry_gives_only_our_own_warnings(make, recwarn):
    values = sheet()[0]
    values[3, 2] = 1e6
    assert np.isfinite(make().fit(values).embedding_).all()
    assert [(each.category, each.filename) for each in recwarn] == [(UserWarning, __file__)]


@pytest.mark.slow
def test_the_same_seed_gives_the_same_fit_in_two_processes():
    code = """
import gplvm
Y = gplvm.datasets.s_curve(60)[0]
for cls in (gplvm.GPLVM, gplvm.BayesianGPLVM):
    print(cls(n_starts=3, max_iter=60, random_state=3).fit(Y).embedding_.tolist())
"""
    assert python(code) == python(code)


def test_a_long_fit_shows_progress_only_when_asked(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("gplvm.runtime.progress._QUIET_SECONDS", 0)
    for progress in (True, False):
        GP_MODELS["bayesian"](progress=progress).fit(sheet()[0])
        assert ("Racing starts" in capsys.readouterr().err) == progress
