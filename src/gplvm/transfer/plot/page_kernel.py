"""The kernel over inputs, as the plain arrays from which web/model/input-kernel.js computes it."""

from typing import Any

import numpy as np

from gplvm.multitask.kernel import TaskKernel, TaskParameters


def describe_kernel(kernel: TaskKernel, params: TaskParameters) -> dict[str, Any]:
    """Describe `input_covariance`, without the constant of a separable kernel."""
    return {
        "profiles": ["rbf", "matern32", "exponential"] if kernel.inputs == "auto" else [kernel.inputs],
        "shares": params.profile_weights / params.profile_weights.sum(),
        "lengthscales": params.lengthscales,
        "tilts": params.amplitude_slopes,
        "classes": _class_geometry(kernel, params),
        "effects": np.zeros(len(params.lengthscales)) if params.main_effects is None else params.main_effects,
    }


def _class_geometry(kernel: TaskKernel, params: TaskParameters) -> list[dict[str, Any] | None]:
    """For each input, the positions of its classes and the distance that any two add, or None if it is numeric."""
    geometry: list[dict[str, Any] | None] = []
    first_class = 0
    for k, n_classes in enumerate(kernel.counts_for(len(params.lengthscales))):
        if n_classes:
            positions = params.class_positions[first_class : first_class + n_classes]
            geometry.append({"count": n_classes, "places": positions, "distinct": float(params.class_distance[k])})
        else:
            geometry.append(None)
        first_class += n_classes
    return geometry
