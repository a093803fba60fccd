"""Plots of styles and clips."""

from gplvm.mocap.explorer import explore
from gplvm.mocap.figures import animate, compare, poses
from gplvm.mocap.maps import latent

__all__ = ["animate", "compare", "explore", "latent", "poses"]
