"""The boundary between NumPy and JAX: every compiled function of the package is a `Program`.

Outside it all arrays are NumPy's. Float64 is switched on only around each call, so the user's JAX settings stay as
they are, and importing the package does no JAX work.
"""

import os
from collections import OrderedDict
from collections.abc import Callable, Hashable
from enum import Enum
from functools import cache, partial, update_wrapper
from threading import Lock
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from gplvm.runtime import cache as disk

R = TypeVar("R")
T = TypeVar("T")

# XLA's options for each `Effort`
_FULL: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,  # XLA stops at 256 bits, which on AVX-512 nearly doubles the time of exp
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT",  # fusing only matrix products saves a tenth
    # Each of the others shortens compiling, and leaves the code as fast.
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # float64 needs no pairwise sums
}
_SOME = _FULL | {"xla_cpu_use_fusion_emitters": False}
_LEAST = _SOME | {"xla_backend_optimization_level": 0, "xla_cpu_parallel_codegen_split_count": 1}

# Thresholds on the array entries that one call processes. Above each, the faster code repays its longer compilation.
_LOOP_REPAYS_SOME = 120_000
_LOOP_REPAYS_FULL = 1_500_000
_ONE_CALL_REPAYS_SOME = 8_000_000

# A loaded executable takes up to a few hundred memory mappings. Linux allows a process 65,530, and XLA aborts there.
MOST_LOADED = 128


class Effort(Enum):
    """How hard the compiler tries. A typical objective takes it a quarter of a second, one second, or two."""

    LEAST = tuple(_LEAST.items())
    SOME = tuple(_SOME.items())
    FULL = tuple(_FULL.items())

    @classmethod
    def for_loop(cls, work: float) -> "Effort":
        """The best effort for a program that is called hundreds of times, on about `work` entries each time."""
        if work < _LOOP_REPAYS_SOME:
            return cls.LEAST
        return cls.SOME if work < _LOOP_REPAYS_FULL else cls.FULL

    @classmethod
    def for_one_call(cls, work: float) -> "Effort":
        """The best effort for a program that is called only once."""
        return cls.LEAST if work < _ONE_CALL_REPAYS_SOME else cls.SOME


class _LoadedExecutables:
    """The `MOST_LOADED` executables that were used last, of all programs. Any thread may call its methods."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._oldest_first: OrderedDict[Hashable, Callable] = OrderedDict()

    def get(self, key: Hashable) -> Callable | None:
        with self._lock:
            if key not in self._oldest_first:
                return None
            self._oldest_first.move_to_end(key)
            return self._oldest_first[key]

    def add(self, key: Hashable, executable: Callable) -> None:
        with self._lock:
            self._oldest_first[key] = executable
            if len(self._oldest_first) > MOST_LOADED:
                self._oldest_first.popitem(last=False)


_LOADED = _LoadedExecutables()


class Program(Generic[R]):
    """A JAX function that runs in float64 and returns NumPy, and leaves the user's JAX settings alone.

    Each set of shapes has an executable, which all threads share. It is kept on disk, and unloaded if long unused.
    """

    def __init__(self, function: Callable[..., R], effort: Effort) -> None:
        update_wrapper(self, function)
        self.effort = effort
        self._function = function
        self._lock = Lock()

    def __call__(self, *args: Any, effort: Effort | None = None) -> R:
        args = jax.tree.map(lambda leaf: leaf if isinstance(leaf, jax.Array) else np.asarray(leaf), args)
        return self.for_shapes_of(*args, effort=effort)(*args)

    def for_shapes_of(self, *args: Any, effort: Effort | None = None) -> Callable[..., R]:
        """The program for arrays like these. A loop that keeps it spares the cost of looking it up."""
        _refuse_a_fork()
        effort = effort or self.effort
        leaves, structure = jax.tree.flatten(args)
        key = (effort.name, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))
        executable = _LOADED.get((self, key))
        if executable is None:
            with self._lock, jax.enable_x64(True):
                # Another thread may have compiled it meanwhile.
                executable = _LOADED.get((self, key)) or self._compile(key, args, effort)
                _LOADED.add((self, key), executable)
        return partial(_run, executable)

    def _compile(self, key: tuple, args: tuple, effort: Effort) -> Callable[..., R]:
        def jit() -> Any:
            # JAX keeps what it compiles for as long as the function lives, so it gets a wrapper that can be dropped.
            return jax.jit(partial(self._function), compiler_options=supported_options(effort.value))

        # The cache knows a function only by its name and this package's source, and binds it to one device.
        name = f"{self._function.__module__}.{self._function.__qualname__}"
        is_known_by_name = name.startswith("gplvm.") and "<" not in name and not hasattr(self._function, "__wrapped__")
        if not is_known_by_name or jax.device_count() > 1:
            return jit()
        # A program that JAX has read from its persistent cache is stored without its machine code, and then cannot run.
        if jax.config.values["jax_compilation_cache_dir"]:
            return jit()
        return disk.fetch(repr((name, key)), lambda: jit().lower(*args).compile())


def _run(executable: Callable[..., R], *args: Any) -> R:
    with jax.enable_x64(True):
        return jax.tree.map(np.array, executable(*args))


def compiled(function: Callable[..., R]) -> Program[R]:
    """A decorator that makes a `Program`, which takes the least effort unless a call asks for more."""
    return Program(function, Effort.LEAST)


def compiled_for_loops(function: Callable[..., R]) -> Program[R]:
    """`compiled`, for a function that is always called often enough to repay full effort."""
    return Program(function, Effort.FULL)


def resident(tree: T) -> T:
    """Arrays that many calls will take, copied to the device once."""
    _refuse_a_fork()
    with jax.enable_x64(True):
        return jax.device_put(tree)


@cache
def supported_options(options: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    """Those of the compiler's options that this XLA has. It retires them without notice, and they only save time."""
    try:
        jax.jit(lambda: None, compiler_options=dict(options)).lower().compile()
    except jax.errors.JaxRuntimeError:
        if len(options) == 1:
            return {}
        return dict(option for option in options if supported_options((option,)))
    return dict(options)


@cache
def _first_process() -> int:
    """The process in which this was first called, and so the one in which JAX started its threads."""
    return os.getpid()


def _refuse_a_fork() -> None:
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used gplvm, whose threads do not survive a fork. "
            'Use threads, or start processes with multiprocessing.get_context("spawn") or joblib, or fork '
            "before the first fit or transform."
        )
