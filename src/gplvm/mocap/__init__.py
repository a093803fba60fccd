"""Motion capture: clips and their files, style-based inverse kinematics, and gaps in markers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gplvm.mocap.body.markers import Markers
from gplvm.mocap.body.motion import Motion, concatenate
from gplvm.mocap.body.skeleton import Skeleton
from gplvm.mocap.formats.files import read, read_markers, write, write_markers
from gplvm.mocap.retargeting.angles import retarget

if TYPE_CHECKING:
    from gplvm.mocap.gaps.filling import fill_gaps
    from gplvm.mocap.model import StyleModel

__all__ = [
    "Markers",
    "Motion",
    "Skeleton",
    "StyleModel",
    "concatenate",
    "fill_gaps",
    "read",
    "read_markers",
    "retarget",
    "write",
    "write_markers",
]

# These are imported on first use, so that reading and writing files does not wait for JAX.
_LAZY_MODULES = {"StyleModel": "model", "fill_gaps": "gaps.filling"}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return getattr(import_module(f"gplvm.mocap.{_LAZY_MODULES[name]}"), name)
    if name == "plot":
        return import_module("gplvm.mocap.plot")
    raise AttributeError(f"module 'gplvm.mocap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot"]
