"""The public interface is a promise. The snapshot may gain lines, optional arguments and flags, but lose nothing."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from support import python, rmse
from typer.main import get_command

import gplvm
from gplvm import mocap, transfer
from gplvm.cli import app
from gplvm.singlecell import get, pl, tl

ROOT = Path(__file__).parents[1]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=inspect.Parameter.empty) for p in parameters]))


def interface():
    for module in (gplvm, gplvm.plot, gplvm.datasets, get, pl, tl, mocap, mocap.plot, transfer, transfer.plot):
        for name in module.__all__:
            member = getattr(module, name)
            yield f"{module.__name__}.{name}{signature(member)}"
            for method, function in inspect.getmembers(member, inspect.isfunction):
                if not method.startswith("_") and function.__module__.startswith("gplvm"):
                    yield f"{module.__name__}.{name}.{method}{signature(function)}"
    yield from commands("gplvm", get_command(app))


def commands(prefix, group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(f"{prefix} {name}", command)
        else:
            yield f"{prefix} {name} " + " ".join("/".join(parameter.opts) for parameter in command.params)


def test_the_interface_matches_its_snapshot():
    assert list(interface()) == (ROOT / "tests" / "fixtures" / "interface.txt").read_text().splitlines()


def test_jax_stays_invisible():
    code = """
import gplvm, jax, jax._src.xla_bridge as bridge
model = gplvm.BayesianGPLVM(n_starts=1, max_iter=5)
print(bridge.backends_are_initialized())
model.fit(gplvm.datasets.s_curve(40)[0])
print(jax.numpy.ones(1).dtype, model.embedding_.dtype)
print(any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(vars(model))))
"""
    assert python(code).split() == ["False", "float32", "float64", "False"]


def run_page(name):
    variables = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL)), variables)
    return variables


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page(page)["model"].n_active_ == 2


@pytest.mark.xdist_group("processes")
def test_the_page_on_scale_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = run_page("docs/scale.md")
    assert 0.07 < sorted(page["counter"].dispersion_)[10] < 0.14
    assert rmse(page["expected"] * page["depth"], page["rates"]) < rmse(page["counts"].toarray(), page["rates"])
    assert (page["placed"].shape, (tmp_path / "fit.checkpoint").exists()) == ((100, 2), True)


def test_the_single_cell_guide_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = run_page("docs/single-cell.md")["new"].obs
    assert rmse(cells.gplvm_pseudotime, cells.age) < rmse(cells.hours, cells.age)


def test_the_motion_guide_runs(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPLVM_CACHE", str(data_folder / "mocap" / "cmu"))
    page = run_page("docs/motion.md")
    assert rmse(page["tracked"].motion.positions(), page["new"].positions()) < 0.2
    assert not np.isnan(mocap.read_markers("filled.c3d").positions).any()


def test_the_transfer_guide_runs():
    page = run_page("docs/transfer.md")
    assert abs(page["next_runs"].pH[0] - page["best_ph"]["new"]) < 0.2
    final = page["plan"].titer.dropna()[-1:]
    assert abs(page["bands"]["titer"][0.5][final.index] / final - 1).item() < 0.3
