"""Tools that add their results to an AnnData, as those of `scanpy.tl` do. One that fails leaves it as it was."""

from gplvm.singlecell.mapping import cell_cycle, embed, ingest, pseudotime
from gplvm.singlecell.trends import gene_trends

__all__ = ["cell_cycle", "embed", "gene_trends", "ingest", "pseudotime"]
