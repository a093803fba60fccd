"""Plots of styles and clips."""

from gplvm.mocap.figures import animate, compare, poses
from gplvm.mocap.maps import latent

__all__ = ["animate", "compare", "latent", "poses"]
