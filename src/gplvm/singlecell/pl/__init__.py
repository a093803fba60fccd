"""Plots of the results in an AnnData, drawn with matplotlib."""

from gplvm.singlecell.pl.cells import embedding, pseudotime
from gplvm.singlecell.pl.genes import heatmap, trends

__all__ = ["embedding", "heatmap", "pseudotime", "trends"]
