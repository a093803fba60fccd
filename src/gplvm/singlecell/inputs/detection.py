"""Which values are detections. A gene that was not detected has one fixed value, which need not be zero.

It is zero for logged counts, but another number for each gene after scaling, and a limit such as -14 for qPCR. So it is
taken to be the gene's commonest value.
"""

from typing import NamedTuple

import numpy as np


class Detection(NamedTuple):
    """What D genes show of their dropouts."""

    floors: np.ndarray  # (D,), the value that stands for no detection, or the least value if none repeats
    rates: np.ndarray  # (D,), the share of the cells with another value

    @property
    def has_dropouts(self) -> bool:
        """Whether enough values are undetected for the depth of sequencing to matter."""
        return bool(self.rates.mean() < 0.95)

    def shares_detected(self, values: np.ndarray) -> np.ndarray:
        """The share of its observed genes that each cell detects."""
        is_observed = np.isfinite(values)
        return (is_observed & (values != self.floors)).sum(1) / np.maximum(is_observed.sum(1), 1)


def find_detection(values: np.ndarray) -> Detection:
    """Find each column's commonest value, as the longest run among its sorted values. `values` may have NaN."""
    ordered = np.sort(values.T, axis=1)
    positions = np.arange(len(values))
    starts_run = np.column_stack([np.ones(len(ordered), bool), ordered[:, 1:] != ordered[:, :-1]])
    n_repeats = positions - np.maximum.accumulate(np.where(starts_run, positions, 0), axis=1)
    floors = ordered[np.arange(len(ordered)), n_repeats.argmax(1)]
    n_observed = np.maximum(np.isfinite(values).sum(0), 1)
    return Detection(floors, 1 - n_repeats.max(1) / n_observed)
