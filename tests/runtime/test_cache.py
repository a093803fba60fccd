"""Compiled programs: their options, and their cache on disk."""

import gc
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from gplvm.core.linalg import invert
from gplvm.runtime import cache, compiling
from tests.support.common import GP_MODELS, ROOT, python, sheet

MATRIX = np.array([[2.0, 1], [1, 3]])
MAPPINGS = Path("/proc/self/maps")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("GPLVM_COMPILE_CACHE", str(tmp_path))
    return tmp_path / "programs"


@pytest.fixture
def builds(monkeypatch):
    """The descriptions of the programs that are compiled, as opposed to read."""
    built = []
    fetch = cache.fetch

    def fetch_and_note(description, build):
        def note_and_build():
            built.append(description)
            return build()

        return fetch(description, note_and_build)

    monkeypatch.setattr(cache, "fetch", fetch_and_note)
    return built


def invert_afresh(matrix=MATRIX):
    """By a program that nothing in memory knows of, as in a new process."""
    np.testing.assert_allclose(compiling.compiled(invert)(matrix)[0], np.linalg.inv(matrix))


def test_a_program_is_compiled_once_and_kept_private(programs, builds):
    invert_afresh()
    invert_afresh()
    assert len(builds) == 1
    assert [path.stat().st_mode & 0o777 for path in (programs, *programs.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-50], lambda _: b"", lambda data: data[:2000] + bytes([data[2000] ^ 1]) + data[2001:]]
)
def test_a_damaged_program_is_replaced(damage, programs, builds):
    invert_afresh()
    (path,) = programs.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    invert_afresh()
    invert_afresh()
    assert len(builds) == 2


def test_jaxs_own_cache_takes_the_place_of_ours(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    code = """
import numpy as np
from gplvm.core.linalg import invert
from gplvm.runtime.compiling import compiled
print([float(compiled(invert)(4 * np.eye(2))[0][0, 0]) for _ in range(2)])
"""
    assert python(code).strip() == "[0.25, 0.25]"
    assert any((tmp_path / "jax").iterdir())
    assert not programs.exists()


def test_a_folder_that_others_could_write_to_is_not_used(programs, builds):
    invert_afresh()
    programs.chmod(0o777)
    invert_afresh()
    assert len(builds) == 2


@pytest.mark.skipif(os.name != "posix", reason="modes say nothing on Windows")
@pytest.mark.parametrize(("mode", "is_used"), [(0o777, False), (0o1777, True), (0o755, True)])
def test_nor_is_one_that_others_could_swap_for_their_own(mode, is_used, tmp_path, monkeypatch):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(mode)
    for place in ("shared", "shared/cache"):
        monkeypatch.setenv("GPLVM_COMPILE_CACHE", str(tmp_path / place))
        assert (cache.folder() is not None) == is_used


@pytest.mark.skipif(os.name != "posix", reason="Windows has no list of users to lack one")
def test_a_user_without_a_home_works_without_a_cache(tmp_path, monkeypatch):
    def unknown(uid):
        raise KeyError(uid)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pwd.getpwuid", unknown)
    for name in ("HOME", "XDG_CACHE_HOME", "GPLVM_COMPILE_CACHE"):
        monkeypatch.delenv(name, raising=False)
    invert_afresh()
    assert cache.folder() is None and not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_written_is_still_read(programs, builds, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    invert_afresh()
    monkeypatch.setattr(cache, "NamedTemporaryFile", refuse)  # modes alone would not stop root
    monkeypatch.setattr(os, "utime", refuse)
    invert_afresh()
    invert_afresh(np.eye(3))
    assert (len(builds), len(list(programs.iterdir()))) == (2, 1)


@pytest.mark.parametrize("setting", ["off", "file/below"])
def test_no_cache_is_no_harm(setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPLVM_COMPILE_CACHE", setting)
    (tmp_path / "file").touch()
    invert_afresh()
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_the_programs_used_longest_ago_make_room(programs, builds, monkeypatch):
    for size in (2, 3, 2):
        invert_afresh(np.eye(size))
        time.sleep(0.02)  # for the files' times to differ
    monkeypatch.setattr(cache, "MOST_BYTES", 1.3 * sum(path.stat().st_size for path in programs.iterdir()))
    for size in (4, 2):
        invert_afresh(np.eye(size))
    assert (len(builds), len(list(programs.iterdir()))) == (3, 2)


@pytest.fixture
def room_for_two(monkeypatch):
    monkeypatch.setattr(compiling, "MOST_LOADED", 2)
    monkeypatch.setattr(compiling, "_LOADED", compiling._LoadedExecutables())


@pytest.mark.usefixtures("room_for_two")
def test_the_executable_used_longest_ago_is_unloaded(builds, monkeypatch):
    monkeypatch.setenv("GPLVM_COMPILE_CACHE", "off")
    program = compiling.compiled(invert)
    held_by_a_loop = program.for_shapes_of(np.eye(3))
    counts = []
    for size in (2, 4, 2, 5, 2, 4):
        program(np.eye(size))
        counts.append(len(builds))
    assert counts == [2, 3, 3, 4, 4, 5]
    np.testing.assert_allclose(held_by_a_loop(2 * np.eye(3))[0], np.eye(3) / 2)


@pytest.mark.skipif(not MAPPINGS.exists(), reason="only Linux lists a process's memory mappings")
@pytest.mark.usefixtures("room_for_two", "programs")
@pytest.mark.parametrize("function", [invert, lambda matrix: invert(matrix)], ids=["stored", "not stored"])
def test_ever_new_shapes_do_not_use_up_the_memory_mappings(function):
    def executable_mappings_after(sizes):
        for size in sizes:
            program(np.eye(size))
        gc.collect()
        return MAPPINGS.read_text().count(" r-xp ")

    program = compiling.compiled(function)
    at_first = executable_mappings_after(range(2, 5))
    assert executable_mappings_after(range(5, 15)) < at_first + 10  # each loaded executable has at least one


@pytest.mark.usefixtures("programs")
def test_processes_can_share_a_cache():
    code = "from gplvm.runtime.compiling import *; from gplvm.core.linalg import invert\n"
    code += "print(compiled(invert)(4 * np.eye(2))[0].sum())"
    with ThreadPoolExecutor(2) as starter:
        assert list(starter.map(python, [code] * 2)) == ["0.5\n"] * 2
    assert python("import jax; jax.stages.Lowered.compile = None; " + code) == "0.5\n"


@pytest.mark.slow
def test_another_process_compiles_nothing_for_a_table_of_nearly_the_same_size():
    GP_MODELS["bayesian"](n_components=None, n_starts=1).fit(sheet(80)[0]).transform(sheet(5)[0])
    code = f"""
import sys, jax; sys.path.insert(0, {str(ROOT)!r})
from tests.support.common import *
jax.stages.Lowered.compile = None
model = GP_MODELS["bayesian"](n_components=None, n_starts=1, random_state=1).fit(sheet(103, seed=1)[0])
print(model.transform(hide(sheet(9)[0], 0.2)).shape[0])
"""
    assert python(code) == "9\n"


def test_a_retired_compiler_option_leaves_the_others():
    kept = (("xla_backend_optimization_level", 1), ("xla_llvm_disable_expensive_passes", True))
    assert compiling.supported_options((kept[0], ("xla_no_such_option", True), kept[1])) == dict(kept)
