"""Plots of the results in an AnnData, drawn with matplotlib, and their interactive page."""

from gplvm.singlecell.pl.branches import fates, lineages
from gplvm.singlecell.pl.cells import embedding, pseudotime
from gplvm.singlecell.pl.explorer import explore
from gplvm.singlecell.pl.genes import heatmap, trends

__all__ = ["embedding", "explore", "fates", "heatmap", "lineages", "pseudotime", "trends"]
