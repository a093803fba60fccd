"""Gaussian process latent variable models: maps with error bars that place new rows, fill gaps and generate data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gplvm.assessment import assess
    from gplvm.explorer import explore
    from gplvm.io.models.archive import load, save
    from gplvm.io.tables import read_table
    from gplvm.models.bayesian import BayesianGPLVM
    from gplvm.models.dynamical import DynamicalGPLVM
    from gplvm.models.multioutput import LVMOGP
    from gplvm.models.multiview import MultiViewGPLVM
    from gplvm.models.pca import PCA
    from gplvm.models.point import GPLVM
    from gplvm.models.ppca import PPCA
    from gplvm.models.table import TableGPLVM
    from gplvm.projection import project

__all__ = [
    "GPLVM",
    "LVMOGP",
    "PCA",
    "PPCA",
    "BayesianGPLVM",
    "DynamicalGPLVM",
    "MultiViewGPLVM",
    "TableGPLVM",
    "assess",
    "explore",
    "load",
    "project",
    "read_table",
    "save",
]

# Each name's module. It is imported on first use, so that `gplvm --help` does not wait for JAX.
_MODULE_OF = {
    "BayesianGPLVM": "models.bayesian",
    "DynamicalGPLVM": "models.dynamical",
    "GPLVM": "models.point",
    "LVMOGP": "models.multioutput",
    "MultiViewGPLVM": "models.multiview",
    "PCA": "models.pca",
    "PPCA": "models.ppca",
    "TableGPLVM": "models.table",
    "assess": "assessment",
    "explore": "explorer",
    "load": "io.models.archive",
    "project": "projection",
    "read_table": "io.tables",
    "save": "io.models.archive",
}
_SUBMODULES = ["datasets", "mocap", "plot", "singlecell", "transfer"]


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(import_module(f"gplvm.{_MODULE_OF[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"gplvm.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("gplvm")
    raise AttributeError(f"module 'gplvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
