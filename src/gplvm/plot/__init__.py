"""Plots of fitted models, drawn with matplotlib."""

from gplvm.plot.assessed import dimensions, skill
from gplvm.plot.diagnostics import convergence, overview, relevance
from gplvm.plot.maps import compare, latent

__all__ = ["compare", "convergence", "dimensions", "latent", "overview", "relevance", "skill"]
