"""Disclosure control: keeping synthetic rows as far from the training rows as the rows of a new subject would be.

The measure is the distance to the closest record. A training row's isolation is its distance to the closest row of
another subject. Draws are thinned until their distances stochastically dominate those. It is not differential privacy.
"""

import numpy as np
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from gplvm.data.source import row_blocks
from gplvm.residuals.columns.coding import ClassCoder, Coding
from gplvm.residuals.knn_distance import KnnDistance
from gplvm.residuals.rules.rulebook import Rules
from gplvm.residuals.synthetic.subject_groups import group_rows

# For each level p, at most a share p of the draws may lie nearer to a training row than the p quantile of the
# isolation. At the first level, none may.
_LEVELS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
_SAFETY_FACTOR = 1.05  # times those quantiles, which are themselves estimates
_FEW_TIES = 4  # rows whose isolation is equal anyway: two that are each other's nearest, and their copies
NEAR_COPY = 0.5  # of a row's isolation, within which no draw may lie
_LONE_SHARE = 0.05  # of the rows: around these, the most isolated, no draw may lie within the whole isolation
MIN_SUBJECTS = 3  # that a class needs to be shown, so that it identifies nobody
_DECIMALS = 4  # to which distances are rounded, so that equal ones tie


class DisclosureFilter:
    """Says which classes may be shown, and which draws lie far enough from the training rows."""

    def __init__(
        self, coding: Coding, neighbours: KnnDistance, subjects: np.ndarray | None, rules: Rules | None
    ) -> None:
        """`subjects` has the number of each training row's subject, if a column names them."""
        self._coding = coding
        self._neighbours = neighbours
        self._groups = _subject_groups(coding, neighbours, subjects, rules)
        distances = euclidean_distances(neighbours.points).round(_DECIMALS)
        distances[self._groups[:, None] == self._groups] = np.inf
        isolation = np.nan_to_num(distances.min(1), posinf=0)
        self._isolation = isolation
        is_lone = isolation > np.quantile(isolation, 1 - _LONE_SHARE)
        self._exclusion_radii = np.where(is_lone, isolation, NEAR_COPY * isolation)

    def safe_shares(self, columns: slice, classes: ClassCoder, n_training_rows: int) -> np.ndarray:
        """The shares of a column's classes, with zero for those of very few subjects, unless all are such."""
        slot_of_row = (self._neighbours.coded[:, columns] + classes.centre).argmax(1)
        subjects_per_row = np.ones(classes.width)
        for slot in np.unique(slot_of_row):
            groups = self._groups[slot_of_row == slot]
            subjects_per_row[slot] = len(np.unique(groups)) / len(groups)
        n_subjects = classes.counts(n_training_rows) * subjects_per_row[classes.slots]
        is_safe = n_subjects.round() >= MIN_SUBJECTS
        return np.where(is_safe, classes.shares, 0) if is_safe.any() else classes.shares

    def closest_distances(self, values: np.ndarray) -> np.ndarray:
        """Each draw's distance to the closest training row, or -1 if it is a near copy of any."""
        points = self._neighbours.standardise(self._coding.encode(values))
        closest = np.empty(len(values))
        for rows in row_blocks(len(values), len(self._neighbours.points)):
            distances = euclidean_distances(points[rows], self._neighbours.points).round(_DECIMALS)
            is_near_copy = (distances < self._exclusion_radii).any(1)
            closest[rows] = np.where(is_near_copy, -1, distances.min(1))
        return closest

    def closest_rows(self, values: np.ndarray) -> np.ndarray:
        """The training rows that are the closest to some draw."""
        points = self._neighbours.standardise(self._coding.encode(values))
        return np.unique(pairwise_distances_argmin(points, self._neighbours.points))

    def thin(self, distances: np.ndarray, reference_rows: np.ndarray | None) -> np.ndarray:
        """A mask of as many draws as can be kept, given their `closest_distances`.

        They are compared with the isolations of the `reference_rows`, or without those, of all the training rows.

        The edges cut the distances into bands. All of the farthest band is kept, and of each nearer one as many as its
        quota allows. The draws are in random order, so the first of a band are a fair sample of it.
        """
        edges = _band_edges(self._isolation if reference_rows is None else self._isolation[reference_rows])
        bands = np.searchsorted(edges, distances, side="right")
        max_shares = np.r_[0, _LEVELS[1:]]  # of the kept draws, that may lie nearer than each edge
        n_beyond = (distances >= edges[:, None]).sum(1)
        n_kept = (n_beyond / (1 - max_shares)).min()

        kept = bands == len(_LEVELS)
        n_nearer = 0
        for band, max_share in enumerate(max_shares):
            quota = max(int(n_kept * max_share) - n_nearer, 0)
            rows = np.flatnonzero(bands == band)[:quota]
            kept[rows] = True
            n_nearer += len(rows)
        return kept


def _subject_groups(
    coding: Coding, neighbours: KnnDistance, subjects: np.ndarray | None, rules: Rules | None
) -> np.ndarray:
    """A number for each training row, which the rows of one subject share."""
    points = np.empty((len(neighbours.points), len(coding.coders)))
    is_personal = np.zeros(len(coding.coders), bool)
    for j, columns, classes in coding.classes():
        points[:, j] = (neighbours.coded[:, columns] + classes.centre).argmax(1)
    for j, d, _ in coding.quantities():
        points[:, j] = neighbours.points[:, d]
        is_personal[j] = True
    if rules is not None:
        for rule in rules.nestings:
            if isinstance(coding.coders[rule.child], ClassCoder):
                is_personal[rule.parent] = False  # it belongs to the class, as a town's altitude does
    return group_rows(points, subjects, is_personal)


def _band_edges(isolation: np.ndarray) -> np.ndarray:
    """The quantiles of the isolation, with the safety factor, in ascending order.

    Between rows of classes many distances are equal. A quantile that is such a tie is exact, and needs no factor.
    """
    quantiles = np.quantile(isolation, _LEVELS, method="higher")
    n_ties = (isolation == quantiles[:, None]).sum(1)
    is_exact = n_ties > max(_LEVELS[0] * len(isolation), _FEW_TIES)
    edges = np.where(is_exact, quantiles, _SAFETY_FACTOR * quantiles)
    return np.minimum.accumulate(edges[::-1])[::-1]
