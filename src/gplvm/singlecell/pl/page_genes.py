"""What the page of cells shows of each gene from the results in uns: its trend in each lineage, and its tests."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.singlecell import results
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.genes.tables import GeneTests
from gplvm.singlecell.inputs import expression

_N_TIMES = 34  # of the stored ones, at which a trend is drawn. Trends are smooth, and a page may have thousands.


def lineage_trends(adata: AnnData, cell_map: CellMap, genes: pd.Index, shown: Collection[Any]) -> dict[str, Any] | None:
    """The trends of these genes, if `tl.gene_trends` has fitted the map's layer by the classes of a `shown` column."""
    assert cell_map.time_column
    layer = expression.layer_name(adata, cell_map.settings.layer)
    for trends in results.trends_along(adata, cell_map.time_column):
        if trends.lineage_key not in shown or expression.layer_name(adata, trends.layer) != layer:
            continue
        positions = pd.Index(trends.genes).get_indexer(genes)
        columns = np.flatnonzero(positions >= 0)
        steps = np.linspace(0, trends.time.shape[1] - 1, _N_TIMES).round().astype(int)
        index = np.ix_(np.arange(len(trends.lineages)), steps, positions[columns])
        return {
            "label": trends.lineage_key,
            "lineages": [str(name) for name in trends.lineages],
            "columns": columns,
            "times": trends.time[:, steps],
            "mean": np.moveaxis(trends.mean[index], -1, 0).astype(np.float32),
            "std": np.moveaxis(trends.std[index], -1, 0).astype(np.float32),
            "logged": cell_map.counts is not None,
        }
    return None


def gene_tests(adata: AnnData, cell_map: CellMap, genes: pd.Index, shown: Collection[Any]) -> list[dict[str, Any]]:
    """Each test along the map's times, as `get.tests` has it. One between conditions needs their column to be shown."""
    assert cell_map.time_column
    every_test = results.tests_along(adata, cell_map.time_column)
    return [_describe_tests(tests, genes) for tests in every_test if tests.between in (None, "lineages", *shown)]


def _describe_tests(tests: GeneTests, genes: pd.Index) -> dict[str, Any]:
    table = tests.to_frame(None).reindex(genes)
    if tests.between is None:
        name = "Over time"
        comparisons = table["group"].where(table["group"] != "all", "")
    else:
        name = "Between lineages" if tests.between == "lineages" else f"By {tests.between}"
        comparisons = table["group"] + " against " + table["reference"]
    codes, levels = pd.factorize(comparisons)
    figures = {column: table[column].to_numpy(float) for column in ("q_value", "effect", "parting_time")}
    return {"name": name, "comparisons": list(levels), "codes": codes, **figures}
