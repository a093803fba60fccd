"""The boundary between NumPy and JAX."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

# XLA stops at 256-bit vectors unless asked. With AVX-512 this nearly halves the time of exp.
# The lower optimisation level compiles a quarter sooner, and the code runs as fast.
_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": 1}


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a JAX function to run in float64 and return NumPy, leaving the user's JAX settings alone."""
    jitted = jax.jit(function, compiler_options=_OPTIONS)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return jax.tree.map(np.array, jitted(*args, **kwargs))

    return call
