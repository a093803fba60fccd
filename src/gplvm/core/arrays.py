"""The array type of the engine."""

from typing import Any, TypeAlias

# The same containers hold NumPy arrays at rest and JAX tracers inside a compiled function.
# No static type covers both, so shapes are given in docstrings: N rows, D columns, Q latent
# dimensions, M inducing points, and G groups of columns that have their gaps in the same rows.
Array: TypeAlias = Any
