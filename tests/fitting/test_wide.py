"""Tables of many columns: their principal components, their starts, and the size that a fit chooses."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import multivariate_normal, multivariate_t, pearsonr
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsClassifier

import gplvm
from gplvm import GPLVM, PPCA, BayesianGPLVM
from gplvm.core.bounds import log_likelihood
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Mapping, Parameters
from gplvm.core.priors.independent import Independent
from gplvm.data.components import Components
from gplvm.data.units import Batch
from gplvm.fitting import limits
from gplvm.fitting.initialise.starts import Starts
from gplvm.fitting.optimise import stages
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.relaxations import with_components
from gplvm.fitting.problem import Problem, Structure
from gplvm.fitting.validation import Validation
from gplvm.maps.placing.placement import Placement
from gplvm.maps.placing.row_noise import with_row_noise
from gplvm.runtime.compiling import compiled
from tests.support.common import hide, rbf_bound, rmse, sheet

pytestmark = pytest.mark.xdist_group("wide")


def factors(n_rows, n_columns, rank, noise, seed=0):
    """Rows of a linear model, of which the first `n_rows` are to fit, and 100 more."""
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n_rows + 100, rank)) * rng.uniform(0.5, 1, rank) @ rng.normal(size=(rank, n_columns))
    return np.split(signal / signal.std() + noise * rng.standard_normal(signal.shape), [n_rows])


def coverage(model, new, shown):
    filled, std = model.impute(shown, return_std=True)
    return (np.abs(filled - new) < 1.645 * std)[np.isnan(shown)].mean()


@pytest.fixture(scope="module")
def grown():
    train, new = factors(120, 200, 16, 0.3)
    return BayesianGPLVM(random_state=0).fit(train), train, new


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_components_equal_the_singular_value_decomposition(shape):
    values = np.random.default_rng(0).standard_normal(shape)
    left, singular, right = np.linalg.svd(values, full_matrices=False)
    found = Components.of(values, 5)
    np.testing.assert_allclose(found.scores @ found.axes, left[:, :5] * singular[:5] @ right[:5], atol=1e-9)
    assert found.discarded(values) == pytest.approx((singular[5:] ** 2).sum())
    assert Components.of(values, 12).spans(values) and not found.spans(values)


@pytest.mark.parametrize("n_effects", [0, 2])
def test_the_bound_of_a_wide_table_follows_from_its_components(n_effects):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 70))
    design = rng.normal(size=(20, n_effects))
    effects = rng.normal(size=(n_effects, 20)) @ values / 20
    mapping = Mapping(rng.normal(size=(6, 2)), np.array([1.0, 2.0]), np.float64(1.5), np.array([0.7]))
    latents = Latents(rng.normal(size=(20, 2)), rng.uniform(0.1, 0.5, (20, 2)))
    kernel = Kernel(("rbf", "rbf"), as_mixture=True)
    problem = Problem(kernel, Structure(True, 6, False, False), values, Independent.standard(kernel, 20), design)

    def bound(arranged):
        p = arranged.pad(Parameters(latents, mapping._replace(effects=effects if n_effects else None)))
        return float(compiled(log_likelihood)(kernel, p.latents, p.mapping, arranged.data))

    whole, leading = (Arrangement(with_components(problem, 6), may_relax=relax) for relax in (False, True))
    assert (whole.data.values.shape[1], leading.data.values.shape[1]) == (24, 8)
    assert bound(whole) == pytest.approx(rbf_bound(values - design @ effects, *latents, *mapping[:4]), rel=1e-8)
    assert leading.truncated
    if not n_effects:
        assert bound(leading) < bound(whole)


def test_an_exact_model_of_a_wide_table_reports_the_likelihood_of_all_its_columns():
    train = factors(30, 200, 2, 0.3)[0]
    model = GPLVM(2, kernel="linear", n_starts=1, random_state=0).fit(train)
    scaled = model.embedding_ / model.lengthscales_
    covariance = model.signal_variance_ * scaled @ scaled.T + model.noise_variance_ * np.eye(30)
    assert model.log_likelihood_ == pytest.approx(
        multivariate_normal(cov=covariance).logpdf((train - model.mean_).T).sum()
    )
    assert model.history_[-2, 1] == pytest.approx(model.log_likelihood_, abs=0.5)  # the optimiser's own last value


def test_a_fit_grows_to_the_rank_of_the_data(grown):
    model, train, new = grown
    shown = hide(new, 0.5)
    assert 16 <= model.n_active_ <= 20
    assert rmse(model.impute(shown), new) < 1.03 * rmse(PPCA(16).fit(train).impute(shown), new)
    assert 0.86 < coverage(model, new, shown) < 0.95


def test_the_attributes_of_a_grown_model_give_its_bound(grown):
    model, train, _ = grown
    mean = model.embedding_
    var = model.posterior_std_**2
    mapping = model.inducing_points_, model.lengthscales_, model.signal_variance_, model.noise_variance_
    bound = rbf_bound(train - model.mean_, mean, var, *mapping) - (mean**2 + var - np.log(var) - 1).sum() / 2
    assert model.elbo_ == pytest.approx(bound, abs=1e-3 * train.size)
    assert model.history_[-1, 1] == pytest.approx(model.elbo_, abs=0.5)
    placed, std = model.transform(train[:20], return_std=True)
    assert rmse(placed, mean[:20]) < 0.05
    assert np.median(std / model.embedding_std_[:20]) == pytest.approx(1, abs=0.05)


def test_a_grown_model_is_saved_and_resumed(grown, tmp_path):
    model, train, new = grown
    gplvm.save(model, tmp_path / "model")
    shown = hide(new[:4], 0.5)
    np.testing.assert_array_equal(gplvm.load(tmp_path / "model").impute(shown, True), model.impute(shown, True))
    for _ in range(2):
        again = BayesianGPLVM(random_state=0).fit(train, checkpoint=tmp_path / "checkpoint")
        np.testing.assert_array_equal(again.embedding_, model.embedding_)


def test_the_limit_is_announced_and_the_users_sizes_are_kept(grown, monkeypatch, recwarn):
    train = factors(120, 200, 30, 0.3)[0]
    monkeypatch.setattr(limits, "MAX_DIMENSIONS", 20)
    with pytest.warns(UserWarning, match="grew to 20 dimensions .* raise n_components"):
        assert BayesianGPLVM(random_state=0).fit(train).n_active_ == 20
    assert BayesianGPLVM(10, n_inducing=50, random_state=0).fit(grown[1]).inducing_points_.shape == (50, 10)
    assert not recwarn


@pytest.mark.slow
def test_dimensions_that_only_absorb_noisy_columns_are_given_up():
    train, new = factors(120, 200, 3, 0.05)
    rng = np.random.default_rng(1)
    for rows in (train, new):
        rows[:, :80] += rng.normal(0, 0.5, (len(rows), 80))
    shown = hide(new, 0.5)
    chosen, fixed = (BayesianGPLVM(n_dims, random_state=0).fit(train) for n_dims in (None, 10))
    assert chosen.n_active_ <= 5
    assert rmse(chosen.impute(shown), new) < rmse(fixed.impute(shown), new)


@pytest.mark.parametrize("gaps", ["a few", "a block and more"])
@pytest.mark.slow
def test_a_table_with_gaps_grows_too(gaps, monkeypatch):
    train, new = factors(100, 60, 14, 0.3)
    if gaps == "a few":
        train[np.arange(7) * 3, np.arange(7) * 2] = np.nan
    else:
        train = hide(train, 0.03)
        train[:40, :20] = np.nan
    errors_of_sizes = []
    measure = Validation.errors

    def measure_and_keep(*arguments):
        errors = measure(*arguments)
        errors_of_sizes.append(errors)
        return errors

    monkeypatch.setattr(Validation, "errors", measure_and_keep)
    model = BayesianGPLVM(n_starts=2, random_state=0).fit(train)
    shown = hide(new, 0.5)
    error = rmse(model.impute(shown), new)
    assert error < 1.05 * rmse(PPCA(14, max_iter=100).fit(train).impute(shown), new)
    rmse_of_fills = error / np.sqrt(np.isnan(shown).mean())
    assert np.sqrt(min(map(np.mean, errors_of_sizes)) / 30) * np.sqrt(np.nanvar(train, 0).mean()) < 1.3 * rmse_of_fills


def test_rows_with_more_noise_get_wider_intervals(grown):
    model, _, new = grown
    noisier = new + np.random.default_rng(0).normal(0, 0.35, new.shape)
    assert 0.85 < coverage(model, noisier, hide(noisier, 0.5)) < 0.95


def test_a_rows_own_noise_level_makes_its_density_students(grown):
    posterior = grown[0].map_.posterior
    latent, values = grown[0].embedding_[:3], hide(np.random.default_rng(0).normal(size=(3, 200)), 0.9)
    mean, var = posterior.f.mean(latent), posterior.variance(latent) + posterior.f.noise
    seen = ~np.isnan(values)
    normal = [multivariate_normal(m[s], v[s]).logpdf(y[s]) for m, v, y, s in zip(mean, var, values, seen, strict=True)]
    placed = with_row_noise(
        Placement(latent, 0 * latent, mean, var, np.array(normal)), Batch.plain(values), posterior, 7
    )
    rows = zip(mean, var, values, seen, strict=True)
    np.testing.assert_allclose(
        placed.log_density, [multivariate_t(m[s], v[s], df=7).logpdf(y[s]) for m, v, y, s in rows]
    )


def test_metric_coordinates_have_the_distances_of_the_decoded_rows(grown):
    model, train, _ = grown
    decoded = pdist(model.inverse_transform(model.embedding_))
    found = pdist(model.metric_coordinates())
    assert pearsonr(found, decoded).statistic > 0.99
    assert np.median(found / decoded) == pytest.approx(1, abs=0.05)
    linear = PPCA(3).fit(train)
    points = linear.transform(train[:9])
    np.testing.assert_allclose(pdist(linear.metric_coordinates(points)), pdist(linear.inverse_transform(points)), 1e-6)


@pytest.mark.parametrize("model", [BayesianGPLVM(2, n_inducing=25, n_starts=1), GPLVM(2, n_inducing=25, n_starts=1)])
def test_a_race_that_ends_below_probabilistic_pca_starts_again(model, monkeypatch):
    class Dead(Starts):
        def varied(self, n_starts, rng):
            start = super().varied(n_starts, rng)[0]()
            return [lambda: start._replace(mapping=start.mapping._replace(signal=np.float64(1e-30)))]

    monkeypatch.setattr(stages, "starts_for", Dead)
    train, _ = sheet()
    new, _ = sheet(seed=1)
    assert model.set_params(random_state=0).fit(train).score(new) > PPCA(2).fit(train).score(new)


@pytest.mark.parametrize(
    "make",
    [
        lambda: BayesianGPLVM(30, n_inducing=50),
        pytest.param(lambda: GPLVM(30, n_inducing=50), marks=pytest.mark.slow),
        pytest.param(lambda: gplvm.DynamicalGPLVM(30, max_iter=100), marks=pytest.mark.slow),
    ],
)
def test_a_single_start_in_thirty_dimensions_keeps_its_signal(make):
    train = factors(120, 200, 30, 0.3)[0]
    model = make().set_params(n_starts=1, random_state=0).fit(train)
    assert rmse(model.inverse_transform(model.embedding_), train) < 0.5


# Rows, columns, rank, noise, and the shares of entries that are zero and that are missing.
SWEEP = [(20, 3, 2, 0.3, 0, 0), (150, 8, 2, 3, 0, 0), (120, 200, 5, 0.5, 0.9, 0)]
LONGER = [
    (150, 8, 6, 0.1, 0, 0),
    (120, 200, 3, 0.05, 0, 0),
    (120, 200, 5, 3, 0, 0),
    (20, 2000, 5, 0.3, 0, 0),
    (60, 500, 25, 0.1, 0, 0),
    (120, 40, 15, 0.3, 0, 0.3),
]


@pytest.mark.filterwarnings("ignore:No structure", "ignore:The model grew")
@pytest.mark.parametrize("case", [*SWEEP, *(pytest.param(case, marks=pytest.mark.slow) for case in LONGER)], ids=str)
def test_new_rows_are_never_clearly_less_likely_than_under_probabilistic_pca(case):
    n_rows, n_columns, rank, noise, zeros, missing = case
    train, new = factors(n_rows, n_columns, rank, noise)
    if zeros:
        train, new = (np.maximum(rows - np.quantile(train, zeros), 0) for rows in (train, new))
    train = hide(train, missing)
    model = BayesianGPLVM(random_state=0).fit(train)
    shortfall = PPCA(model.n_active_).fit(train).score(new) - model.score(new)
    assert shortfall / train.shape[1] < 0.1  # nats for each entry, which a noise level 10% too high would cost


def published(data_folder, name):
    file = np.load(data_folder / "wide" / f"{name}.npz")
    order = np.random.default_rng(0).permutation(len(file["labels"]))
    return file["values"][order].astype(float), file["labels"][order]


@pytest.mark.slow
def test_raw_digits_in_ten_dimensions_are_fitted_better_than_by_probabilistic_pca(data_folder):
    values = published(data_folder, "mnist")[0]
    model = BayesianGPLVM(10, n_inducing=50, random_state=0).fit(values[:1000])
    assert model.n_active_ == 10 and model.converged_
    assert model.score(values[1000:1100]) > PPCA(10).fit(values[:1000]).score(values[1000:1100])


@pytest.mark.parametrize("name", ["mnist", "coil20"])
@pytest.mark.slow
def test_raw_images_are_filled_better_than_by_the_usual_tools(name, data_folder):
    values, labels = published(data_folder, name)
    train, new = values[:1000], values[1000:1100]
    with pytest.warns(UserWarning, match="grew to 40 dimensions and 200 inducing points"):
        model = BayesianGPLVM(random_state=0).fit(train)
    shown = hide(new, 0.5)
    peers = PPCA(40).fit(train).impute(shown), KNNImputer(weights="distance").fit(train).transform(shown)
    assert rmse(model.impute(shown), new) < min(rmse(filled, new) for filled in peers)
    assert 0.86 < coverage(model, new, shown) < 0.95

    def accuracy(points):
        return np.mean(KNeighborsClassifier().fit(points, labels[:1000]).predict(None) == labels[:1000])

    assert accuracy(model.metric_coordinates()) >= accuracy(train)
