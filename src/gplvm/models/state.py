"""A fitted model as plain state: JSON values and numeric arrays. Nothing in it can run code."""

from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gplvm.core.kernels import Kernel
from gplvm.core.posterior import Posterior
from gplvm.fitting.density import Density
from gplvm.fitting.encoder import Encoder
from gplvm.fitting.linear import Factors
from gplvm.fitting.series import Residuals
from gplvm.models.columns import Columns
from gplvm.models.counts import Counts
from gplvm.models.covariates import Covariates
from gplvm.models.dynamical import Timeline

# These names, their fields and the models' attribute names are the file format.
# Changing one needs a new format version, and a migration from the old one.
# An application's model lists its own in `_records` and `_internals`.
_RECORDS = Columns, Counts, Covariates, Density, Encoder, Factors, Kernel, Posterior, Residuals, Timeline
_INTERNALS = (
    *("_columns", "_covariates", "_density", "_factors", "_origin", "_posterior", "_prior_mean", "_prior_var"),
    *("_counts", "_dated", "_encoder", "_residuals", "_step", "_timeline"),
)


def export(model: BaseEstimator) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A JSON description of the model, and the arrays that it refers to by name."""
    arrays: dict[str, np.ndarray] = {}
    records = _records(type(model)).values()

    def describe(model: BaseEstimator, prefix: str) -> dict[str, Any]:
        fitted = {name: value for name, value in vars(model).items() if _is_fitted_state(type(model), name)}
        return {
            "parameters": {name: encode(value, prefix + name) for name, value in model.get_params().items()},
            "fitted": {name: encode(value, prefix + name) for name, value in fitted.items()},
            "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        }

    def encode(value: Any, path: str) -> Any:
        if type(value) in records and isinstance(value, BaseEstimator):
            return {"class": type(value).__name__, "model": describe(value, f"{path}.")}
        if type(value) in records:
            fields = asdict(value) if is_dataclass(value) and not isinstance(value, type) else value._asdict()
            return {"record": type(value).__name__, "fields": {k: encode(v, f"{path}.{k}") for k, v in fields.items()}}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"text": value.tolist()}
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if isinstance(value, tuple):
            return {"tuple": [encode(item, f"{path}.{number}") for number, item in enumerate(value)]}
        if isinstance(value, pd.Index | pd.Series):
            return value.tolist()
        if isinstance(value, dict):
            return {"pairs": list(value.items())}
        if isinstance(value, np.random.RandomState):
            return None  # it has moved on since the fit, and nothing fitted depends on it
        return value.item() if isinstance(value, np.generic) else value

    return describe(model, ""), arrays


def restore(cls: type[BaseEstimator], description: dict[str, Any], arrays: dict[str, np.ndarray]) -> BaseEstimator:
    """The inverse of `export`."""
    records = _records(cls)

    def decode(value: Any) -> Any:
        match value:
            case {"class": name, "model": inner}:
                return restore(records[name], inner, arrays)
            case {"record": name, "fields": fields}:
                return records[name](**{key: decode(field) for key, field in fields.items()})
            case {"text": items}:
                return np.array(items, dtype=object)
            case {"array": path}:
                return arrays[path]
            case {"pairs": pairs}:
                return dict(pairs)
            case {"tuple": items}:
                return tuple(map(decode, items))
        return value

    model = cls(**{name: decode(value) for name, value in description["parameters"].items()})
    for name, value in description["fitted"].items():
        if _is_fitted_state(cls, name):
            setattr(model, name, decode(value))
    return model.set_output(transform=description["output"]) if description["output"] else model


def _records(cls: type) -> dict[str, Any]:
    return {record.__name__: record for record in (*_RECORDS, *getattr(cls, "_records", ()))}


def _is_fitted_state(cls: type, name: str) -> bool:
    return name in getattr(cls, "_internals", _INTERNALS) or (name.endswith("_") and not name.startswith("_"))
