"""The boundary between NumPy and JAX."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

# XLA stops at 256-bit vectors unless asked, which on AVX-512 nearly doubles the time of exp.
# The others each shorten compiling, and leave the code as fast. Float64 needs no pairwise sums.
_QUICK_TO_RUN = (
    ("xla_cpu_prefer_vector_width", 512),
    ("xla_backend_optimization_level", 1),
    ("xla_llvm_disable_expensive_passes", True),
    ("xla_disable_hlo_passes", "tree_reduction_rewriter"),
)
_QUICK_TO_COMPILE = *_QUICK_TO_RUN, ("xla_cpu_use_fusion_emitters", False)


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a JAX function to run in float64 and return NumPy, leaving the user's JAX settings alone."""
    return _compiled(function, _QUICK_TO_COMPILE)


def compiled_for_loops(function: Callable[P, R]) -> Callable[P, R]:
    """`compiled`, for a function that runs often enough to repay twice the time spent compiling."""
    return _compiled(function, _QUICK_TO_RUN)


def _compiled(function: Callable[P, R], options: tuple[tuple[str, Any], ...]) -> Callable[P, R]:
    jitted = cache(lambda: jax.jit(function, compiler_options=_accepted(options)))

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return jax.tree.map(np.array, jitted()(*args, **kwargs))

    return call


@cache
def _accepted(options: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    """XLA retires options without notice. These only save time, so do without them once it has."""
    try:
        jax.jit(lambda: None, compiler_options=dict(options)).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return dict(options)
