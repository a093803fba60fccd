"""Tables that are fitted through a sample and read in blocks. The limits are lowered, so that they can be small."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gplvm import GPLVM, PPCA, BayesianGPLVM, DynamicalGPLVM, load, save
from gplvm.data import source
from gplvm.fitting import plan
from tests.support.common import hide, python, rbf_bound, rmse, sheet

Y, LATENT = sheet(1500)
NEW, _ = sheet(200, seed=5)
OPTIONS = {"n_components": 2, "n_inducing": 25, "n_starts": 2, "random_state": 0}
pytestmark = pytest.mark.xdist_group("large")


@pytest.fixture(autouse=True, scope="module")
def small_limits():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in [("_MAX_FULL_ROWS", 1000), ("_MIN_SAMPLE", 300), ("_ROWS_PER_INDUCING", 4)]:
            patch.setattr(plan, name, value)
        patch.setattr(source, "_BLOCK_ENTRIES", 4000)
        yield


@pytest.fixture(scope="module")
def model():
    return BayesianGPLVM(**OPTIONS).fit(Y)


@pytest.fixture(scope="module")
def placed(model):
    """The mean and standard deviation of each training row, placed anew."""
    return model.transform(Y, return_std=True)


def imputes_well(fitted):
    """As a share of the error of the columns' means."""
    shown = hide(NEW, 0.25)
    missing = np.isnan(shown)
    means = np.broadcast_to(Y.mean(0), NEW.shape)
    return rmse(fitted.impute(shown)[missing], NEW[missing]) < 0.25 * rmse(means[missing], NEW[missing])


def bound_by_formula(fitted, values):
    mean = fitted.embedding_
    var = fitted.posterior_std_**2
    kernel = fitted.inducing_points_, fitted.lengthscales_, fitted.signal_variance_, fitted.noise_variance_
    return rbf_bound(values - fitted.mean_, mean, var, *kernel) - (mean**2 + var - np.log(var) - 1).sum() / 2


def test_size_chooses_the_method_and_the_bound_is_that_of_every_row(model):
    assert model.method_ == "subsample"
    assert BayesianGPLVM(**OPTIONS, max_iter=2).fit(Y[:300]).method_ == "full"
    assert model.elbo_ == pytest.approx(bound_by_formula(model, Y), rel=1e-6)
    assert model.history_[-1, 1] == pytest.approx(model.elbo_)
    np.testing.assert_allclose(model.mean_, Y.mean(0))
    assert imputes_well(model)


def test_training_rows_land_on_their_embedding_whatever_their_company(model, placed):
    mean, std = placed
    assert np.quantile(abs(mean - model.embedding_) / std, 0.99) < 1
    np.testing.assert_allclose(model.transform(Y[700:702]), mean[700:702], atol=1e-9)


def test_minibatch_steps_keep_or_raise_the_bound(model):
    stepped = BayesianGPLVM(**OPTIONS, method="minibatch").fit(Y)
    assert stepped.elbo_ == pytest.approx(bound_by_formula(stepped, Y), rel=1e-6)
    assert stepped.elbo_ > model.elbo_
    assert imputes_well(stepped)


def test_gaps_empty_rows_and_a_column_that_the_sample_misses():
    values = np.column_stack([hide(Y, 0.1), np.zeros(len(Y))])
    values[5] = np.nan
    values[6, -1] = 0.5
    fitted = BayesianGPLVM(**OPTIONS, noise="per_column").fit(values)
    assert fitted.elbo_ == pytest.approx(bound_by_formula(fitted, values), rel=1e-4)
    np.testing.assert_equal((fitted.embedding_[5], fitted.embedding_std_[5]), ([0, 0], [1, 1]))
    assert fitted.noise_std_[-1] == pytest.approx(np.nanstd(values[:, -1]), rel=0.1)


def test_point_latents_scale_in_the_same_way():
    fitted = GPLVM(**OPTIONS).fit(Y)
    assert fitted.method_ == "subsample"
    assert rmse(fitted.inverse_transform(fitted.embedding_), Y) < 0.04
    assert imputes_well(fitted)


@pytest.mark.slow
def test_a_rare_batch_is_kept_out_of_the_map_and_a_prior_keeps_its_units():
    batch = np.where(np.arange(len(Y)) % 150, "usual", "rare")
    age = LATENT[:, 0]
    given = {"covariates": batch, "prior_mean": 2020 + age.round(), "prior_std": 0.4}
    fitted = BayesianGPLVM(**OPTIONS).fit(Y + 3 * (batch == "rare")[:, None], **given)
    for rows in (batch == "rare", batch == "usual"):
        assert rmse(fitted.embedding_[rows, 0], 2020 + age[rows]) < rmse(age.round(), age)


@pytest.mark.parametrize(
    "kind",
    [
        "csr",
        "memmap",
        "backed",
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("csc", "frame", "backed dense")),
    ],
)
def test_every_kind_of_table_gives_the_same_fit(model, placed, kind, tmp_path):
    if kind == "memmap":
        np.save(tmp_path / "table.npy", Y)
        table = np.load(tmp_path / "table.npy", mmap_mode="r")
    elif kind.startswith("backed"):
        anndata.AnnData(Y if "dense" in kind else sparse.csr_matrix(Y)).write_h5ad(tmp_path / "table.h5ad")
        table = anndata.read_h5ad(tmp_path / "table.h5ad", backed="r")
    else:
        table = {"csr": sparse.csr_matrix, "csc": sparse.csc_array, "frame": pd.DataFrame}[kind](Y)
    fitted = BayesianGPLVM(**OPTIONS).fit(table)
    np.testing.assert_allclose(fitted.embedding_, model.embedding_, atol=1e-6)
    expected, _ = placed
    np.testing.assert_allclose(fitted.transform(table), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:No structure")
@pytest.mark.slow
def test_a_sparse_table_is_never_dense_as_a_whole(monkeypatch):
    monkeypatch.setattr("gplvm.fitting.scalable.passes._MAX_BLOCK_ROWS", 256)
    monkeypatch.setattr(source, "_BLOCK_ENTRIES", 100_000)
    rng = np.random.default_rng(0)
    table = sparse.csr_matrix(sparse.eye(40, 400, format="csr")[rng.integers(40, size=60_000)])
    fitted = BayesianGPLVM(1, n_inducing=5, n_starts=1, max_iter=5)
    fitted.fit(table[:2000]).transform(table[:2000])  # compiling takes memory too
    tracemalloc.start()
    fitted.fit(table).transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(table.shape) / 3


def test_a_sparse_table_with_gaps_is_filled_and_stays_sparse(model):
    gappy = np.where(NEW > 4.3, hide(NEW, 0.2), 0)
    for ours, dense in zip(model.impute(sparse.csc_array(gappy), True), model.impute(gappy, True), strict=True):
        assert isinstance(ours, sparse.csc_array)
        np.testing.assert_allclose(ours.toarray(), dense)


def test_a_bad_entry_in_a_late_block_is_named():
    frame = pd.DataFrame(Y, [f"r{n}" for n in range(len(Y))], list("abcdefgh"), copy=True)
    frame.loc["r1403", "c"] = np.inf
    with pytest.raises(ValueError, match="Row r1403, column 'c' holds inf"):
        BayesianGPLVM().fit(frame)


def test_a_large_fit_is_saved_whole(model, tmp_path):
    save(model, tmp_path / "model.gplvm")
    np.testing.assert_equal(load(tmp_path / "model.gplvm").transform(NEW, True), model.transform(NEW, True))


HUGE = np.broadcast_to(np.arange(1000.0), (1_000_000, 1000))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (
            BayesianGPLVM(method="full"),
            r"needs about \d+\.\d GB of memory, and 4.0 GB is free. With method='subsample' it",
        ),
        (BayesianGPLVM(n_inducing=3000), r"With n_inducing=\d+ it would need about [0-3]\.\d GB"),
        (DynamicalGPLVM(), "Fit fewer rows or columns"),
        (PPCA(), r"about 32.0 GB of memory, and 4.0 GB is free. Give it at most 125,000 rows"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_with_a_cure(estimator, message, monkeypatch):
    for module in (plan, source):
        monkeypatch.setattr(module, "available", lambda: 4e9)
    with pytest.raises(ValueError, match=message):
        estimator.fit(HUGE)


@pytest.mark.slow
def test_wide_data_with_gaps_does_not_hang_on_two_cores():
    code = """
import os, signal
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [0, 1]), signal.alarm(240)
import numpy as np, gplvm
rng = np.random.default_rng(0)
Y = np.sin(rng.normal(size=(60, 1)) + np.arange(300)) + np.where(rng.random((60, 300)) < 0.2, np.nan, 0)
print([gplvm.BayesianGPLVM(1, n_starts=1, max_iter=1).fit(Y).n_active_ for _ in range(3)])
"""
    assert python(code).strip() == "[1, 1, 1]"
