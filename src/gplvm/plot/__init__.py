"""Plots of fitted models, drawn with matplotlib."""

from gplvm.plot.diagnostics import convergence, overview, relevance
from gplvm.plot.maps import compare, latent

__all__ = ["compare", "convergence", "latent", "overview", "relevance"]
