"""Each cell's depth of sequencing, which the gene tests allow for.

Scaling by the total does not remove it. A shallow cell has more zeros, so the mean of its logged counts is lower, by an
amount that depends on the gene's level. Given the depth, though, cells that express a gene alike have the same
distribution of it. So the tests regress on the best measure of depth that the values allow:

1. the size by which counts were divided, which log(1 + count / size) betrays in its least value, that of one count;
2. or else the share of the genes that a cell detects (Finak et al., 2015).
"""

import numpy as np

from gplvm.singlecell.inputs.detection import find_detection
from gplvm.singlecell.inputs.table import ExpressionTable

_SAMPLED_CELLS = 500  # that tell how the values were made
_ROUNDING = 0.02  # of a count, which allows for values saved with a few digits
_LEAST_WHOLE_SHARE = 0.9  # of the recovered counts
_FEWEST_GENES = 100  # in a smaller panel, the genes that a cell detects say more of its type than of its depth


def log_depths(table: ExpressionTable) -> np.ndarray | None:
    """The log of each cell's depth, up to a constant, or None if the values do not show it."""
    sample = table[np.sort(np.random.default_rng(0).permutation(len(table))[:_SAMPLED_CELLS])]
    if _are_logged_counts(sample):
        depths = np.concatenate([1 / np.expm1(_least_positive(table[block])) for block in table.blocks()])
    else:
        detection = find_detection(sample)
        if table.shape[1] < _FEWEST_GENES or not detection.has_dropouts:
            return None
        depths = np.concatenate([detection.shares_detected(table[block]) for block in table.blocks()])
    has_depth = depths > 0
    return np.log(np.where(has_depth, depths, depths[has_depth].min()))


def _least_positive(values: np.ndarray) -> np.ndarray:
    """Each row's, or infinity if it has none."""
    return np.where(values > 0, values, np.inf).min(1)


def _are_logged_counts(values: np.ndarray) -> bool:
    """Whether each row, with its log undone, holds whole multiples of its least value."""
    is_positive = values > 0
    if (values < 0).any() or not is_positive.any():
        return False
    with np.errstate(over="ignore", invalid="ignore"):  # of values that are no logs, which then fail the test
        counts = (np.expm1(values) / np.expm1(_least_positive(values))[:, None])[is_positive]
        return bool(np.mean(np.abs(counts - counts.round()) < _ROUNDING) >= _LEAST_WHOLE_SHARE)
