"""Fits that are killed and resumed, and fits that several processes share."""

import json
import pickle
import shutil
import socket
import subprocess
import sys
from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest

from gplvm import BayesianGPLVM
from gplvm.fitting import checkpoint
from gplvm.fitting.scalable import passes
from gplvm.singlecell import tl
from tests.core.bounds.test_minibatch import evaluate, example
from tests.support.cells import course, droplets
from tests.support.common import FIXTURES, GP_MODELS, ROOT, sheet
from tests.support.large_tables import sparse_counts

COUNTS = sparse_counts(300, 20, level=1)[0]
Y = sheet()[0]


def count_model(**options):
    model = BayesianGPLVM(2, n_inducing=12, n_starts=1, max_iter=16, likelihood="poisson", random_state=0)
    return model.set_params(**options)


def start(code, *arguments):
    """A new interpreter that can import these tests."""
    prelude = f"import sys; sys.path.insert(0, {str(ROOT)!r}); import jax\n"
    command = [sys.executable, "-c", prelude + code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def stages(path):
    return json.loads(np.load(path)["header"].tobytes())["stages"]


def assert_same(a, b):
    for name in ("embedding_", "embedding_std_", "elbo_", "lengthscales_", "n_iter_"):
        np.testing.assert_equal(getattr(a, name), getattr(b, name), name)


@pytest.fixture(scope="module")
def unbroken():
    return count_model().fit(COUNTS)


@pytest.mark.slow
@pytest.mark.xdist_group("processes")
def test_a_killed_fit_resumes_to_the_same_result(unbroken, tmp_path, monkeypatch):
    code = """
from tests.fitting.test_checkpoints import *
import time
reached = checkpoint.Checkpoint.reached
def slow(self, milestone=False):
    reached(self, milestone=True)
    if "minibatch" in stages(sys.argv[1]) and np.load(sys.argv[1])["minibatch.step"] == 14:
        print("half way", flush=True)
        time.sleep(600)
checkpoint.Checkpoint.reached = slow
count_model().fit(COUNTS, checkpoint=sys.argv[1])
"""
    path = tmp_path / "fit.checkpoint"
    with start(code, path) as process:
        said = process.stdout.readline()
        process.kill()
    assert said == "half way\n"
    steps = []
    update = passes.Stream.update
    monkeypatch.setattr(passes.Stream, "update", lambda *arguments: steps.append(update(*arguments)))
    assert_same(count_model().fit(COUNTS, checkpoint=path), unbroken)
    assert len(steps) == 16 - 14 + 1  # and one block to finish


@pytest.mark.xdist_group("processes")
@pytest.mark.parametrize(
    ("make", "values", "expected_stages"),
    [
        (count_model, COUNTS, {"placed", "minibatch", "finished"}),
        (partial(GP_MODELS["bayesian"], max_iter=15), Y, {"finish"}),
        (partial(BayesianGPLVM, n_starts=1, max_iter=15, random_state=0), sheet(150)[0], {"relaxed"}),
    ],
)
def test_a_fit_can_be_stopped_at_any_checkpoint(make, values, expected_stages, tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "_MAX_BLOCK_ROWS", 128)
    expected = make().fit(values)
    reached = checkpoint.Checkpoint.reached
    calls = Counter()

    def stop_once_in_each_stage(self, milestone=False):
        reached(self, milestone=True)
        if milestone:
            return
        stage = list(stages(tmp_path / "file"))[-1]
        calls[stage] += 1
        if calls[stage] == 2:
            raise KeyboardInterrupt(stage)

    monkeypatch.setattr(checkpoint.Checkpoint, "reached", stop_once_in_each_stage)
    seen = set()
    while True:
        try:
            fitted = make().fit(values, checkpoint=tmp_path / "file")
            break
        except KeyboardInterrupt as stop:
            seen.add(str(stop))
    assert seen >= expected_stages
    assert_same(fitted, expected)
    assert (np.diff(fitted.history_[:, 0]) >= 0).all()


@pytest.mark.xdist_group("processes")
def test_a_checkpoint_of_version_1_still_resumes(unbroken, tmp_path):
    folder = FIXTURES / "format-2"
    path = shutil.copy(folder / "poisson.checkpoint", tmp_path)
    resumed = count_model().fit(np.load(folder / "scale.npz")["table"], checkpoint=path)
    assert resumed.elbo_ == pytest.approx(unbroken.elbo_, rel=0.01)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_checkpoint_from_the_middle_of_an_optimisation_still_resumes(version, tmp_path, monkeypatch):
    path = shutil.copy(FIXTURES / "checkpoints" / f"version-{version}.checkpoint", tmp_path)
    reached = np.load(path)["history.0" if version == 1 else "history.records"][:, 1].max()
    monkeypatch.delattr("gplvm.fitting.optimise.stages.race")
    values = sheet(110)[0].round(3)
    resumed = BayesianGPLVM(2, n_starts=1, max_iter=12, random_state=0).fit(values, checkpoint=path)
    assert resumed.elbo_ > reached - values.size * np.log(values.var(0).mean()) / 2 + 0.1
    assert resumed.noise_std_[0] == pytest.approx(0.03, rel=0.3)
    if version == 2:
        assert resumed.elbo_ == pytest.approx(857.14, abs=0.5)  # where the release that wrote it ends


def test_a_fit_without_a_seed_takes_the_checkpoints(tmp_path):
    first, second = (GP_MODELS["bayesian"](random_state=None).fit(Y, checkpoint=tmp_path / "file") for _ in range(2))
    assert_same(first, second)


@pytest.fixture(scope="module")
def finished_checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "file"
    GP_MODELS["bayesian"](max_iter=3).fit(Y, checkpoint=path)
    return path


@pytest.mark.parametrize(
    ("options", "values", "given", "message"),
    [
        ({}, Y + 1e-9 * (np.arange(80) == 7)[:, None], {}, "differs in: the data\\."),
        ({"noise": "per_column", "random_state": 1}, Y, {}, "differs in: noise, random_state\\."),
        ({}, Y, {"prior_mean": Y[:, 0], "prior_std": 1}, "differs in: the prior"),
        ({}, Y, {"covariates": np.arange(80.0)}, "differs in: the covariates"),
    ],
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(options, values, given, message, finished_checkpoint):
    before = finished_checkpoint.read_bytes()
    with pytest.raises(ValueError, match=message):
        GP_MODELS["bayesian"](max_iter=3, **options).fit(values, checkpoint=finished_checkpoint, **given)
    assert finished_checkpoint.read_bytes() == before


def test_the_checkpoint_of_another_kind_of_model_is_refused(finished_checkpoint):
    with pytest.raises(ValueError, match="differs in: the model"):
        GP_MODELS["sparse"](max_iter=3).fit(Y, checkpoint=finished_checkpoint)


@pytest.mark.xdist_group("cells")
@pytest.mark.parametrize("cells", [course, pytest.param(partial(droplets, n_programs=3), marks=pytest.mark.slow)])
def test_pseudotime_resumes_without_making_its_choices_again(cells, tmp_path, monkeypatch):
    first = tl.pseudotime(cells(), "hours", checkpoint=tmp_path / "file", copy=True)
    assert ("gplvm_time_programs" in first.obsm) == (cells is not course)
    monkeypatch.delattr("gplvm.singlecell.time.curve._select_curve")
    second = tl.pseudotime(cells(), "hours", checkpoint=tmp_path / "file", copy=True)
    np.testing.assert_array_equal(second.obs.gplvm_pseudotime, first.obs.gplvm_pseudotime)
    with pytest.raises(ValueError, match="differs in: the data"):
        tl.pseudotime(cells(seed=1), "hours", checkpoint=tmp_path / "file")


def test_a_file_that_is_no_checkpoint_is_refused_and_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="is not a gplvm checkpoint"):
        BayesianGPLVM().fit(Y, checkpoint=tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.xdist_group("processes")
def test_two_processes_match_one_in_bound_gradient_and_fit(unbroken, tmp_path):
    code = """
import os
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]
jax.config.update("jax_platforms", "cpu")
address, number, path = sys.argv[1], int(sys.argv[2]), sys.argv[3]
jax.distributed.initialize(address, num_processes=2, process_id=number, coordinator_bind_address=address)
from tests.fitting.test_checkpoints import *
fitted = count_model(random_state=[0, None][number]).fit(COUNTS)
from pathlib import Path
Path(path).write_bytes(pickle.dumps((jax.device_count(), evaluate(*example(counts=True), row_steps=2), fitted)))
"""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = [start(code, address, number, tmp_path / str(number)) for number in range(2)]
    try:
        assert [process.wait(timeout=400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    expected = evaluate(*example(counts=True), row_steps=2)
    for number in range(2):
        n_devices, shared, fitted = pickle.loads((tmp_path / str(number)).read_bytes())
        assert n_devices == 2
        jax.tree.map(lambda ours, alone: np.testing.assert_allclose(ours, alone, 1e-8, 1e-10), shared, expected)
        assert fitted.elbo_ == pytest.approx(unbroken.elbo_, rel=1e-5)
        np.testing.assert_allclose(fitted.embedding_, unbroken.embedding_, atol=0.02)
