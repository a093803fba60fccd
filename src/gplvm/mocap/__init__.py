"""Motion capture: skeletons, clips and their files."""

from gplvm.mocap.files import read, write
from gplvm.mocap.motion import Motion, concatenate
from gplvm.mocap.skeleton import Skeleton

__all__ = ["Motion", "Skeleton", "concatenate", "read", "write"]
