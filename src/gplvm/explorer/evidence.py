"""The data behind a map, as far as a page has room for it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.assessment import Assessment
from gplvm.assessment.whole import assessed, source_of
from gplvm.data import counts
from gplvm.data.units import PerRow

MOST_MEASUREMENTS = 1_500_000  # half as many fit in double precision


class Evidence(NamedTuple):
    """The rows of a model's `embedding_`, in its own columns."""

    data: Any
    per_row: PerRow

    def assessment(self, model: Any) -> Assessment | None:
        """Rows cannot be judged without their covariates."""
        if model.map_.units.covariates.columns and self.per_row.covariates is None:
            return None
        return assessed(model, self.data, self.per_row, model.embedding_)

    def read(self, model: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Some rows' values, and for counts their sizes."""
        source, of_counts = source_of(model, self.data, counts=False), model.map_.units.counts
        values = source.read(rows)
        factors = counts.size_factors(self.per_row.size_factors, len(source), counts=bool(of_counts))
        return values, of_counts.sizes(values, factors[rows])[:, 0] if of_counts else None

    def for_page(self, model: Any, rows: np.ndarray, decoded: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the scene's columns gain, and what its decoder does, which has room for the `decoded` columns."""
        (columns, causes, _), n_entries = model.map_.units, len(rows) * model.n_features_in_
        if n_entries > MOST_MEASUREMENTS:
            return {}, {}
        values, sizes = self.read(model, rows)
        own: dict[str, Any] = {"sizes": sizes}
        if self.per_row.covariates is not None:
            design = causes.design(self.per_row.covariates, len(model.embedding_))[rows]
            own |= {"design": design.astype(np.float32), "effects": causes.effects.T[decoded]}
        return packed(values, columns.mean) | {"sizes": sizes}, own


def packed(values: np.ndarray, centre: np.ndarray) -> dict[str, Any]:
    """Single precision serves wherever it is exact, and otherwise for very many departures from the centre."""
    with np.errstate(over="ignore"):
        if np.array_equal(single := values.astype(np.float32), values, equal_nan=True):
            return {"measured": single}
    if 2 * values.size <= MOST_MEASUREMENTS:
        return {"measured": values}
    return {"measured": (values - centre).astype(np.float32), "base": centre}


def judged(assessment: Assessment, rows: np.ndarray) -> dict[str, np.ndarray]:
    table, names = assessment.rows.iloc[rows], pd.Index(assessment.columns.index.tolist(), dtype=object)
    return {
        **{name: table[name].to_numpy(np.float32) for name in ("score", "p_value")},
        "foreign": table["foreign"].to_numpy(np.uint8),
        "worst": names.get_indexer(table["worst_column"].astype(object)),
    }
