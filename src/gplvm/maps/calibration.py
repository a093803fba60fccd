"""Giving a map of numbers its `Reference`: the scores among which any row is ranked for its p-value.

They come from a sample of the training rows, which are approximately held out as `held_out.py` describes.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from zlib import crc32

import jax
import numpy as np

from gplvm.data.units import Batch
from gplvm.maps.held_out import hold_out
from gplvm.maps.interface import NumericRows
from gplvm.maps.reference import Reference

if TYPE_CHECKING:
    from gplvm.maps.numeric import NumericMap

# The sample has about this many entries, within the limits on its rows. They bound the time that it adds to a fit.
_SAMPLE_ENTRIES = 400_000
_LEAST_ROWS = 500
_MOST_ROWS = 4000

AnyNumericMap = TypeVar("AnyNumericMap", bound="NumericMap")


class CalibrationSample(NamedTuple):
    """Enough of a table's rows to assess a map by."""

    positions: np.ndarray  # of its rows in the table
    rows: Batch
    digest: int  # a checksum of the whole table


def calibrate(fitted: AnyNumericMap, embedding: np.ndarray, rows: NumericRows) -> AnyNumericMap:
    """Return the map with a reference from its training `rows`, which lie at `embedding`."""
    sample = sample_rows(fitted, rows)
    points = embedding[sample.positions] - fitted.origin
    held_out = as_if_new(fitted, sample.rows, points, len(rows.source))
    return with_reference(fitted, held_out, points, sample.digest)


def with_reference(fitted: AnyNumericMap, rows: Batch, points: np.ndarray, digest: int) -> AnyNumericMap:
    """Return the map with the scores of these rows, which lie at `points`, as its reference."""
    distances = fitted.distances(rows, points)
    reference = Reference.of(distances.squared, distances.n_entries, rows.values.shape[1], digest)
    return replace(fitted, reference=reference)


def sample_rows(fitted: "NumericMap", rows: NumericRows) -> CalibrationSample:
    """Draw the sample in one pass over the table. It has no fewer rows than the mapping has inducing points."""
    size = int(np.clip(_SAMPLE_ENTRIES // len(fitted.units.columns.mean), _LEAST_ROWS, _MOST_ROWS))
    size = max(size, len(fitted.posterior.f.centres))
    is_chosen = np.random.default_rng(0).permutation(len(rows.source)) < size

    parts = []
    digest = 0
    for block, batch in zip(rows.source.blocks(), fitted.batches(rows), strict=True):
        parts.append(batch.take(is_chosen[block]))
        digest = crc32(np.where(np.isnan(batch.given), np.inf, batch.given).tobytes(), digest)
    joined = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    return CalibrationSample(np.flatnonzero(is_chosen), joined, digest)


def as_if_new(fitted: "NumericMap", rows: Batch, points: np.ndarray, n_fitted: int) -> Batch:
    """Return a sample of the `n_fitted` training rows, as they would look to a map that lacked their folds."""
    mapping = fitted.row_mapping(rows, points)
    return hold_out(mapping.f, mapping.extent, rows, mapping.points, fitted.folds(len(points)), n_fitted)
