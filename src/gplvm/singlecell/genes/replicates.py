"""Replicate samples, such as mice: finding them among the annotations, and the test between them.

Cells of one sample are not independent. So if the samples are known, each replicate is reduced to the level and the
slope over time of its cells' residuals, and moderated t tests compare those between two groups.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gplvm.singlecell.genes.statistics import moderated_t_test

_FEWEST_CELLS = 5  # in a replicate
_FEWEST_PAIRED = 4  # replicates, or two samples in both groups. One such sample would leave no degree of freedom.
_SLOPE_RIDGE = 0.1  # of the variance of all times: a replicate that spans little time says little about a slope
_LEAST_REPLICATED_SHARE = 0.9  # of the cells, that must lie in large enough classes for a column to hold samples
_LEAST_ATTENUATION = 0.1  # groups that are more confounded than this get a cautious test

# It must end the column's name, since "donor_sex" and "sample_type" describe the samples and do not name them.
_SAMPLE_NAME = re.compile(
    r"(sample|donor|mouse|mice|animal|patient|subject|individual|replicate|orig.?ident)s?.?(ids?|name|no|number)?$",
    re.IGNORECASE,
)

# Bonferroni's correction for the two tests is weighted towards a change of level, which is the commoner effect.
_LEVEL_WEIGHT = 0.8
_SLOPE_WEIGHT = 0.2


def count_replicates(samples: np.ndarray) -> int:
    """The number of samples with enough cells, among some cells' samples. An unknown one is -1."""
    return int((np.bincount(samples[samples >= 0]) >= _FEWEST_CELLS).sum())


def find_sample_column(obs: pd.DataFrame, conditions: np.ndarray) -> str | None:
    """The column that holds the samples of these conditions, if one does. A cell's condition is -1 if it has none.

    Each condition must have two of its classes or more. It must also have a name such as "donor", or be nested in the
    conditions, which no cell type is. Of several, that with the fewest classes is the unit, as mice over plates.
    """
    has_condition = conditions >= 0
    n_classes = dict(_sample_columns(obs[has_condition], conditions[has_condition]))
    return min(n_classes, key=lambda name: n_classes[name], default=None)


def _sample_columns(obs: pd.DataFrame, conditions: np.ndarray) -> Iterator[tuple[str, int]]:
    for name, column in obs.items():
        samples, classes = pd.factorize(column)
        sizes = np.bincount(samples[samples >= 0])
        if sizes[sizes >= _FEWEST_CELLS].sum() < _LEAST_REPLICATED_SHARE * len(obs):
            continue
        is_replicated = all(count_replicates(samples[conditions == code]) >= 2 for code in np.unique(conditions))
        is_nested = pd.Series(conditions).groupby(samples).nunique().drop(-1, errors="ignore").max() == 1
        if is_replicated and (is_nested or _SAMPLE_NAME.search(str(name))):
            yield str(name), len(classes)


def _attenuation(groups: np.ndarray, null: np.ndarray) -> float:
    """The share of the groups' difference that is left in the residuals: one over its variance inflation factor.

    If one group was sequenced less deeply, the regression on depth takes up some of any difference. It takes up at
    least that share of that difference's variance, but none of the variance within the groups.
    """
    has_group = groups >= 0
    contrast = np.where(has_group, groups - groups[has_group].mean(), 0)
    residuals = contrast - null @ np.linalg.lstsq(null, contrast)[0]
    return float(np.clip(residuals @ residuals / (contrast @ contrast + 1e-300), _LEAST_ATTENUATION, 1))


class ReplicateTest:
    """The test between two groups' replicates. A replicate is the cells of one sample in one group.

    Genes are added in batches, and are tested together at the end, since each borrows from the variances of all.
    """

    def __init__(self, samples: np.ndarray, groups: np.ndarray, null: np.ndarray, n_genes: int) -> None:
        """`samples` and `groups` number those of each cell in the regression, with -1 for a cell that has none.

        `null` has the regressors whose residuals will be added.
        """
        self._attenuation = _attenuation(groups, null)
        pairs, replicate_of_cell, sizes = np.unique(
            np.column_stack([samples, groups]), axis=0, return_inverse=True, return_counts=True
        )
        kept = np.flatnonzero((sizes >= _FEWEST_CELLS) & (pairs >= 0).all(1))
        self._membership = (replicate_of_cell == kept[:, None]).astype(float)  # (replicates, cells)
        self._samples, self._groups = pairs[kept].T
        self._mean_times = np.zeros(len(kept))
        self._levels = np.zeros((len(kept), n_genes))
        self._slopes = np.zeros((len(kept), n_genes))

    def add_genes(self, genes: np.ndarray, times: np.ndarray, residuals: np.ndarray) -> None:
        """Reduce the cells' residuals, for the genes at these positions, to each replicate's level and slope."""
        sizes = self._membership.sum(1)
        self._mean_times = self._membership @ times / sizes
        centred_times = self._membership * (times - self._mean_times[:, None])
        sums_of_squares = (centred_times**2).sum(1) + _SLOPE_RIDGE * sizes * times.var()
        scale = residuals.std(0) + 1e-150
        self._levels[:, genes] = (self._membership / sizes[:, None]) @ residuals / scale
        self._slopes[:, genes] = (centred_times / sums_of_squares[:, None]) @ residuals / scale

    def p_values(self, *, is_over_time: bool) -> np.ndarray:
        """Test every gene. Samples that are in both groups, as one donor may be, are compared with themselves.

        A test over time regresses on the replicates' mean times, which say more than their groups do. The p-values are
        NaN unless each group has two replicates.
        """
        if np.bincount(self._groups, minlength=2).min() < 2:
            return np.full(self._levels.shape[1], np.nan)
        is_paired = np.bincount(self._samples)[self._samples] > 1
        blocks = np.full(len(self._samples), -1)  # the unpaired replicates share one mean
        if is_paired.sum() >= _FEWEST_PAIRED:
            blocks[is_paired] = self._samples[is_paired]
        null = (blocks[:, None] == np.unique(blocks)).astype(float)
        contrast = self._mean_times if is_over_time else (self._groups == self._groups[0]).astype(float)
        of_level = moderated_t_test(self._levels, null, contrast, self._attenuation)
        of_slope = moderated_t_test(self._slopes, null, contrast)
        return np.minimum(np.minimum(of_level / _LEVEL_WEIGHT, of_slope / _SLOPE_WEIGHT), 1)
