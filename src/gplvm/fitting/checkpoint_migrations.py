"""Reading the checkpoints of versions 1 to 3 as today's. No other module knows that they differ."""

from typing import Any

import numpy as np

from gplvm.fitting.optimise.lbfgs import MEMORY

Arrays = dict[str, np.ndarray]
Stages = dict[str, Arrays]

# Version 1 numbers each stage's arrays, in these orders.
_MAPPING = ["inducing", "lengthscales", "signal", "noise"]
_BAYESIAN_SUMS = ["done", "psi0", "psi1_y", "psi2", "squares", "counts"]
_POINT_SUMS = ["done", "log_likelihood"]
_PARAMETERS = ["mean", "var", *_MAPPING, "effects", "scales", "dynamics", "tsne_scale"]
_OPTIMISER = ["x", "value", "gradient", "evaluations", "stopped", "recent", "correction", "moving"]
_FINISH = ["limit", *_PARAMETERS, *_OPTIMISER]  # and then three arrays for each of L-BFGS's curvature pairs
_ADAM = ["count", *(f"mu.{name}" for name in _MAPPING), *(f"nu.{name}" for name in _MAPPING)]
_VARIATIONAL = ["q.mean", "q.covariance", "q.precision", "effects.mean", "effects.precision"]
_FIXED_ORDERS = {
    "seed": ["seed"],
    "history": ["records"],
    "latents": ["mean", "var"],
    "minibatch": ["step", *_MAPPING, *_ADAM, *_VARIATIONAL],
}


def old_stages(header: dict[str, Any], arrays: Arrays) -> Stages:
    """The stages of a checkpoint of an earlier version, under today's names."""
    stages = {}
    for stage, listing in header["stages"].items():
        if header["checkpoint"] == 1:
            stages[stage] = _name_arrays(stage, [arrays[f"{stage}.{number}"] for number in range(listing)])
        else:
            stages[stage] = {name: arrays[f"{stage}.{name}"] for name in listing}
    if header["checkpoint"] < 3:
        # Such a fit never chose its size, held its periodic dimensions fixed or used principal components.
        stages["choices"] = {name: np.array(False) for name in ("at_limit", "holds_angles", "projects")}
    if "choices" in stages:  # It is not known which starts led the race, so the refits take the most promising one.
        stages["choices"]["contenders"] = np.array([0])
    return stages


def equivalent_settings(header: dict[str, Any]) -> dict[str, str]:
    """Today's default for each setting that the old fit left at an older default, so that the same call resumes it."""
    had_old_default = header["checkpoint"] < 3 and header["identity"].get("n_inducing") == "50"
    return {"n_inducing": "'auto'"} if had_old_default else {}


def _name_arrays(stage: str, arrays: list[np.ndarray]) -> Arrays:
    if stage == "finish":
        return _name_optimiser_state(arrays)
    if stage in ("placed", "finished"):
        names = _BAYESIAN_SUMS if len(arrays) > len(_POINT_SUMS) else _POINT_SUMS
    else:
        names = _FIXED_ORDERS[stage]
    return dict(zip(names, arrays, strict=False))


def _name_optimiser_state(arrays: list[np.ndarray]) -> Arrays:
    """Version 1 has an empty array for a parameter that the model lacks, and L-BFGS's pairs one after another."""
    named = dict(zip(_FINISH, arrays, strict=False))
    state = {name: array for name, array in named.items() if array.size or name == "recent"}

    pairs = arrays[len(_FINISH) :]
    n_pairs = len(pairs) // 3
    steps = np.zeros((MEMORY, len(named["x"])))
    changes = np.zeros_like(steps)
    for pair in range(n_pairs):
        steps[pair] = pairs[3 * pair]
        changes[pair] = pairs[3 * pair + 1]
    return state | {"steps": steps, "changes": changes, "products": steps @ changes.T, "order": np.arange(n_pairs)}
