"""Tools that add their results to an AnnData, as those of `scanpy.tl` do. One that fails leaves it as it was."""

from gplvm.singlecell.branching import lineages
from gplvm.singlecell.ingestion import ingest
from gplvm.singlecell.mapping import cell_cycle, embed
from gplvm.singlecell.testing import gene_tests
from gplvm.singlecell.timing import pseudotime
from gplvm.singlecell.trends import gene_trends

__all__ = ["cell_cycle", "embed", "gene_tests", "gene_trends", "ingest", "lineages", "pseudotime"]
