"""A fitted model as plain state: JSON values and numeric arrays. Nothing in it can run code."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gplvm.core.kernels import Kernel
from gplvm.core.posterior import Posterior
from gplvm.fitting.density import Density
from gplvm.fitting.linear import Factors
from gplvm.models.base import LatentModel
from gplvm.models.columns import Columns
from gplvm.models.covariates import Covariates

# These names, their fields and the models' attribute names are the file format.
# Changing one needs a new format version, and a migration from the old one.
_RECORDS: dict[str, Any] = {
    "Columns": Columns,
    "Covariates": Covariates,
    "Density": Density,
    "Factors": Factors,
    "Kernel": Kernel,
    "Posterior": Posterior,
}
_INTERNALS = ("_columns", "_covariates", "_density", "_factors", "_origin", "_posterior", "_prior_mean", "_prior_var")


def export(model: LatentModel) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A JSON description of the model, and the arrays that it refers to by name."""
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any, path: str) -> Any:
        if type(value) in _RECORDS.values():
            fields = asdict(value) if isinstance(value, Kernel) else value._asdict()
            return {"record": type(value).__name__, "fields": {k: encode(v, f"{path}.{k}") for k, v in fields.items()}}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"text": value.tolist()}
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if isinstance(value, tuple):
            return {"tuple": list(value)}
        if isinstance(value, np.random.RandomState):
            return None  # it has moved on since the fit, and nothing fitted depends on it
        return value.item() if isinstance(value, np.generic) else value

    fitted = {name: value for name, value in vars(model).items() if _is_fitted_state(name)}
    return {
        "parameters": {name: encode(value, name) for name, value in model.get_params().items()},
        "fitted": {name: encode(value, name) for name, value in fitted.items()},
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
    }, arrays


def restore(cls: type[LatentModel], description: dict[str, Any], arrays: dict[str, np.ndarray]) -> LatentModel:
    """The inverse of `export`."""

    def decode(value: Any) -> Any:
        match value:
            case {"record": name, "fields": fields}:
                return _RECORDS[name](**{key: decode(field) for key, field in fields.items()})
            case {"text": items}:
                return np.array(items, dtype=object)
            case {"array": path}:
                return arrays[path]
            case {"tuple": items}:
                return tuple(items)
        return value

    model = cls(**{name: decode(value) for name, value in description["parameters"].items()})
    for name in filter(_is_fitted_state, description["fitted"]):
        setattr(model, name, decode(description["fitted"][name]))
    return model.set_output(transform=description["output"])


def _is_fitted_state(name: str) -> bool:
    return name in _INTERNALS or (name.endswith("_") and not name.startswith("_"))
