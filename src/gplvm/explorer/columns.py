"""The parts of a scene that are about a model's columns: what each is, its measured values, and how to decode it.

The page has two decoders. One takes a mapping's outputs as they are. The other turns coded outputs back into classes,
levels and numbers in their own units.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gplvm.explorer.decoder import describe_mapping
from gplvm.maps.description import TypedColumn
from gplvm.maps.display import ClassCode, Decoder, DecoderMapping, MeasuredValues, QuantityCode, Variation

MOST_MEASUREMENTS = 1_500_000  # in single precision, which make 8 MB of the page. Half as many fit in double.
_SIDE_CODES = np.array([0, 2, 1], np.uint8)  # the page's codes for exact (0), above (1) and below (-1) a limit


class ColumnScene(NamedTuple):
    """The scene's entries of these names."""

    columns: dict[str, Any]
    decoder: dict[str, Any]


class _CodedColumn(NamedTuple):
    coder: dict[str, Any]
    levels: list[str]  # the names of its classes or levels, if it goes by their numbers
    values: np.ndarray


def numeric_columns(
    names: list[str], mapping: DecoderMapping, variation: Variation, measured: MeasuredValues | None
) -> ColumnScene:
    """Describe columns that are a mapping's outputs. If there is no room for all, those that move most are decoded."""
    decoder = describe_mapping(mapping, np.argsort(-variation.movement, kind="stable"))
    columns = {
        "names": names,
        "ranked": decoder["columns"],
        "varying": decoder["varying"],
        "low": variation.low,
        "high": variation.high,
    }
    if measured is not None:
        columns |= _pack_values(measured.values, mapping.columns.mean)
        columns["sizes"] = measured.sizes
        decoder["sizes"] = measured.sizes
        if measured.design is not None and measured.effects is not None:
            decoder["design"] = measured.design.astype(np.float32)
            decoder["effects"] = measured.effects.T[decoder["columns"]]
    return ColumnScene(columns, decoder)


def coded_columns(
    typed: Sequence[TypedColumn], decoder: Decoder, variation: Variation, measured: MeasuredValues | None
) -> ColumnScene:
    """Describe columns of any kind. A class or a level goes by its number."""
    values = np.empty((0, len(typed))) if measured is None else measured.values
    coded = [_coded_column(column, decoder.codes[j], values[:, j]) for j, column in enumerate(typed)]
    n_levels = np.array([len(column.levels) for column in coded])
    low = np.where(n_levels > 0, 0, variation.low)
    columns = {
        "names": [str(column.name) for column in typed],
        "kinds": [column.kind for column in typed],
        "levels": [column.levels or None for column in coded],
        "low": low,
        "high": np.where(n_levels > 0, n_levels - 1, variation.high),
        "ranked": np.argsort(-variation.movement, kind="stable"),
        "varying": (variation.movement > 0).astype(np.uint8),
    }
    page_decoder: dict[str, Any] = {
        "kind": "table",
        "mapping": [describe_mapping(mapping, np.arange(len(mapping.columns.mean))) for mapping in decoder.mappings],
        "coders": [column.coder for column in coded],
    }
    if measured is not None:
        columns |= _pack_values(np.column_stack([column.values for column in coded]), np.floor(low))
        if measured.sides is not None and measured.sides.any():
            columns["sides"] = _SIDE_CODES[measured.sides]
    return ColumnScene(columns, page_decoder)


def page_values(decoder: Decoder, measured: MeasuredValues | None, values: np.ndarray) -> np.ndarray:
    """Convert some (N, C) values to the page's units, in which an ordinal may go by the numbers of its levels."""
    converted = values.copy()
    in_page = values[:0] if measured is None else measured.values
    for j, code in enumerate(decoder.codes):
        if isinstance(code, QuantityCode) and _is_on_levels(code, in_page[:, j]):
            converted[:, j] = np.interp(values[:, j], code.levels, np.arange(len(code.levels)))
    return converted


def _is_on_levels(code: QuantityCode, values: np.ndarray) -> bool:
    return len(code.levels) > 1 and bool(np.isin(values[~np.isnan(values)], code.levels).all())


def _coded_column(column: TypedColumn, code: ClassCode | QuantityCode, values: np.ndarray) -> _CodedColumn:
    """Describe one column's coding. An ordinal whose values all lie on its levels goes by the levels' numbers."""
    labels = [str(label) for label in column.labels]
    if isinstance(code, ClassCode):
        coder = {"first": code.first, "centre": code.centre, "slots": code.slots, "shares": code.shares}
        return _CodedColumn(coder, labels, values)

    if not _is_on_levels(code, values):
        coder = {"knots": code.knots, "heights": code.heights, "bounds": code.bounds, "whole": code.whole}
        return _CodedColumn(coder | {"first": code.first}, labels, values)

    numbers = np.arange(len(code.levels), dtype=float)
    coder = {"knots": numbers, "heights": code.level_heights, "bounds": numbers[[0, -1]], "whole": True}
    if labels:
        levels = [labels[int(level)] for level in code.levels]
    else:
        levels = [repr(level).removesuffix(".0") for level in code.levels.tolist()]
    return _CodedColumn(coder | {"first": code.first}, levels, np.interp(values, code.levels, numbers))


def _pack_values(values: np.ndarray, centre: np.ndarray) -> dict[str, Any]:
    """Use single precision where it is exact. If there are too many for double, use it for offsets from `centre`."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    if np.array_equal(single, values, equal_nan=True):
        return {"measured": single}
    if 2 * values.size <= MOST_MEASUREMENTS:
        return {"measured": values}
    return {"measured": (values - centre).astype(np.float32), "base": centre}
