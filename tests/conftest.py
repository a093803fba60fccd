import os
from pathlib import Path

import jax
import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from cells import course
from experiments import family
from pages import CHROMIUM, Visit, chromium
from support import MODELS, sheet

from gplvm import LVMOGP
from gplvm.cli import main
from gplvm.singlecell import tl

matplotlib.use("agg")
os.environ["NUMBA_DISABLE_JIT"] = "1"  # scanpy would compile for a minute, to save a second
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, which fill the cores


@pytest.fixture(scope="session", autouse=True)
def shared_compiling(tmp_path_factory, worker_id):
    """Most of the tests' time goes on compiling, so the workers of one run share what they compile."""
    if worker_id != "master":
        jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.getbasetemp().parent / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder. Gives the exit status or error message, and what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        monkeypatch.setattr("sys.argv", ["gplvm", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("There is no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report, or its file. The test fails if the page logs an error or asks the network for anything."""
    visits = []

    def visit(report, **options):
        path = report if isinstance(report, Path) else tmp_path / f"report-{len(visits)}.html"
        if path is not report:
            report.save(path)
        visits.append(Visit(browser, path, **options))
        return visits[-1]

    yield visit
    for each in visits:
        each.page.close()
    assert not [problem for each in visits for problem in each.problems]


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("GPLVM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GPLVM_DATA does not name a folder with the published data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def oil(data_folder):
    """The training and validation tables."""
    return [pd.read_csv(data_folder / "oil" / f"oil_{name}.csv") for name in ("train", "validation")]


@pytest.fixture(scope="session", params=MODELS)
def fitted(request):
    """Each kind of model, fitted to `sheet()`. Tests must not change it."""
    return MODELS[request.param]().fit(sheet()[0])


@pytest.fixture(scope="session")
def timed():
    """`course()` with its pseudotime. Tests must not change it."""
    return tl.pseudotime(course(), "hours", copy=True)


@pytest.fixture(scope="session")
def related():
    """An LVMOGP of `family()`. Tests must not change it."""
    return LVMOGP(task_column="task", random_state=0).fit(*family())
