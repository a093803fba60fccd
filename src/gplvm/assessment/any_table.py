"""Assessing a TableGPLVM, whose map gives the dimensions, and whose mixtures predict cells and judge rows."""

from typing import Any

import numpy as np
import pandas as pd

from gplvm.assessment.dimensions import dimensions_table, explained
from gplvm.assessment.result import Assessment
from gplvm.assessment.rows import rows_table
from gplvm.data.units import Batch, PerRow
from gplvm.inference.reference import Reference
from gplvm.models.table import TableGPLVM
from gplvm.tabular import checking, frames, mapping
from gplvm.tabular.fields import Cells, read

_MOST_PLACED = 1000  # rows, for the variation that the dimensions reproduce


def assessed(model: TableGPLVM, data: Any, per_row: PerRow) -> Assessment:
    for name in (name for name, value in per_row._asdict().items() if value is not None):
        raise ValueError(f"A TableGPLVM takes no {name}. Leave it out.")
    (frame, cells), table = cells_of(model, data), model.table_
    assert table.checks
    was_fitted = checking.digest_of(cells) == table.checks.reference.digest and len(frame) == len(model.embedding_)
    index = np.random.default_rng(0).permutation(len(frame))[:_MOST_PLACED]
    some = cells.take(index)
    if was_fitted:
        points, columns = model.embedding_[index], table.checks.columns.copy()
    else:
        points = mapping.placed(model.map_, *table.mapped(some))[0]
        trusted = cells.without(table.gross(cells))
        columns = checking.skill_and_coverage([table], np.zeros(len(frame), int), trusted, table.own(cells))
    mapped = Batch.plain(model.map_.units.columns.to_engine(table.trusted(some) * table.emphasis))
    return Assessment(
        dimensions=dimensions_table(explained(model.map_, points - model.map_.origin, mapped)),
        columns=pd.DataFrame(columns, _names(model), ["skill", "coverage"]),
        rows=_judged(model, cells, frame.index, among_themselves=was_fitted),
    )


def assessed_rows(model: TableGPLVM, data: Any) -> pd.DataFrame:
    frame, cells = cells_of(model, data)
    return _judged(model, cells, frame.index, among_themselves=False)


def cells_of(model: TableGPLVM, data: Any) -> tuple[pd.DataFrame, Cells]:
    frame = frames.frame_of(model, data, fitting=False)
    return frame, read(model.table_.fields, frame)


def _judged(model: TableGPLVM, cells: Cells, index: pd.Index, *, among_themselves: bool) -> pd.DataFrame:
    """Training rows fit better than new ones, so they are ranked among those of them that have no gross error."""
    table, width = model.table_, len(model.table_.emphasis)
    assert table.checks
    found, reference = table.distances(cells, table.own(cells)), table.checks.reference
    if among_themselves and (sound := ~table.gross(cells).any(1)).any():
        reference = Reference.of(found.squared[sound], found.n_entries[sound], width, reference.digest)
    return rows_table(found, *reference.judge(found.squared, found.n_entries, width), _names(model), index)


def _names(model: TableGPLVM) -> pd.Index:
    return pd.Index(list(model.kinds_), name="column")
