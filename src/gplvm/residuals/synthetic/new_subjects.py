"""Synthetic subjects: whole courses from the process of a subject's rows, none of which is near a real subject's.

The process is a Gaussian copula here. The mixtures are not drawn from, since one of them is centred on the real rows.
"""

import math
from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances

from gplvm.data.source import row_blocks
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.distributions.sampling import decode_draws
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.subjects.drawing import DiscreteColumns, draw_deviations
from gplvm.residuals.subjects.process import SubjectProcess
from gplvm.residuals.subjects.traits import Traits
from gplvm.residuals.subjects.visits import Visits
from gplvm.residuals.synthetic.disclosure import NEAR_COPY
from gplvm.residuals.synthetic.generation import MIN_YIELD, constrain_safely, replace_rare_classes, safe_class_shares
from gplvm.residuals.synthetic.quantile_maps import QuantileMap, count_knots
from gplvm.residuals.synthetic.schedules import Schedules

# The quantile maps are fitted to at least so many drawn rows and subjects, however few are wanted.
_REFERENCE_ROWS = 4000
_REFERENCE_SUBJECTS = 30
_OVERSAMPLING = 2  # subjects drawn for each that is still wanted, since some are rejected
_MIN_BATCH = 50  # subjects


class _Copula(NamedTuple):
    """The process, adjusted so that its draws have the training table's marginal distributions."""

    table: FittedTable
    process: SubjectProcess
    offset: np.ndarray  # (D,), the trend's mean. The coded rows have a mean of zero, as subjects who drop out leave it.
    quantile_maps: dict[int, QuantileMap]  # by coded column

    @classmethod
    def fit(
        cls, table: FittedTable, process: SubjectProcess, schedules: Schedules, rng: np.random.Generator
    ) -> "_Copula":
        n_subjects = max(math.ceil(_REFERENCE_ROWS / schedules.sizes.mean()), _REFERENCE_SUBJECTS)
        visits = schedules.draw(n_subjects, rng)
        trend, _ = process.trend.moments(process.axis, visits)
        unmapped = cls(table, process, trend.mean(0), quantile_maps={})
        draws = unmapped.draw_coded(np.full(trend.shape, np.nan), visits, rng)

        is_discrete = DiscreteColumns.of(table.coding).mask
        quantile_maps = {}
        for _, d, quantity in table.coding.quantities():
            if not is_discrete[d]:
                n_knots = count_knots(quantity, draws[:, d], visits, schedules.sizes)
                quantile_maps[d] = QuantileMap.fit(quantity, draws[:, d], n_knots)
        return unmapped._replace(quantile_maps=quantile_maps)

    def draw_coded(self, given: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        """Complete (N, D) coded rows, in which NaN is missing."""
        is_given = ~np.isnan(given)
        given = given.copy()
        for d, quantile_map in self.quantile_maps.items():
            given[:, d] = quantile_map.backward(given[:, d])
        if is_given.any():
            means = self.process.predict(given + self.offset, visits).joint_mean
        else:
            means, _ = self.process.trend.moments(self.process.axis, visits)
        means = np.where(is_given, given, means - self.offset)

        coded = means + draw_deviations(self.process, self.table.coding, is_given, means, visits, 1, rng)[0]
        for d, quantile_map in self.quantile_maps.items():
            coded[:, d] = quantile_map.forward(coded[:, d])
        return coded

    def draw(self, cells: TableCells, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        """(N, F) values, given these cells."""
        coded = self.draw_coded(self.table.encode_screened(cells), visits, rng)
        values = decode_draws(self.table.coding, coded, rng)
        if cells.censored.any():
            values[cells.censored] = self.table.draw_censored(cells, rng)[cells.censored]
        return values


def generate_subjects(
    table: FittedTable,
    process: SubjectProcess,
    schedules: Schedules,
    n: int,
    given: TableCells,
    given_time: float | None,
    n_training_rows: int,
    rng: np.random.Generator,
) -> tuple[Visits, np.ndarray]:
    """The visits of n new subjects, and their (N, F) values. Every row agrees with the one row of `given` cells.

    With a `given_time`, each subject has just one visit, at that time.
    """
    copula = _Copula.fit(table, process, schedules, rng)
    shares = safe_class_shares(table, given, n_training_rows)
    subjects = []
    times = []
    batches = []
    n_drawn = 0
    n_wanted = n
    while n_wanted > 0:
        size = max(_OVERSAMPLING * n_wanted, _MIN_BATCH)
        if given_time is None:
            visits = schedules.draw(size, rng)
        else:
            visits = Visits.of(np.arange(size), np.full(size, given_time))
        values, is_safe = _draw_batch(copula, given, visits, shares, rng)
        kept = _keep_subjects(table, visits, values, is_safe)[:n_wanted]

        rows = np.isin(visits.subjects, kept)
        subjects.append(n_drawn + visits.subjects[rows])
        times.append(visits.times[rows])
        batches.append(values[rows])
        n_drawn += size
        n_wanted -= len(kept)
    return Visits.of(np.concatenate(subjects), np.concatenate(times)), np.vstack(batches)


def _draw_batch(
    copula: _Copula, given: TableCells, visits: Visits, shares: dict[int, np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows that keep the rules and their subjects' traits, and a mask of those that have only safe classes."""
    traits = Traits(copula.table, visits.subjects)
    cells = given.take(np.zeros(len(visits.subjects), int))
    values = copula.draw(traits.share(cells), visits, rng)
    values = traits.copy_first(replace_rare_classes(values, shares, rng), cells)
    values, is_safe = constrain_safely(copula.table, cells, values, shares, rng)
    return traits.reconcile(values, cells), is_safe


def _keep_subjects(table: FittedTable, visits: Visits, values: np.ndarray, is_safe: np.ndarray) -> np.ndarray:
    """The subjects that are no near copy and have only safe classes, or if hardly any are, the farthest few."""
    separations = _separations(table, visits, values)
    separations[visits.subjects[~is_safe]] = 0
    kept = np.flatnonzero(separations >= NEAR_COPY)
    n_least = math.ceil(MIN_YIELD * len(separations))
    return kept if len(kept) >= n_least else np.argsort(-separations)[:n_least]


def _separations(table: FittedTable, visits: Visits, values: np.ndarray) -> np.ndarray:
    """For each subject, the least distance of its mean row from a real subject's, over that one's from the next."""
    assert table.centre_subjects is not None
    neighbours = table.neighbours
    real = _mean_rows(Visits.of(table.centre_subjects), neighbours.points)
    drawn = _mean_rows(visits, neighbours.standardise(table.coding.encode(values)))
    between = euclidean_distances(real)
    np.fill_diagonal(between, np.inf)
    isolation = between.min(1).clip(1e-12)
    return np.concatenate(
        [(euclidean_distances(drawn[rows], real) / isolation).min(1) for rows in row_blocks(len(drawn), len(real))]
    )


def _mean_rows(visits: Visits, points: np.ndarray) -> np.ndarray:
    _, first_rows = np.unique(visits.subjects, return_index=True)
    return visits.subject_means(points)[first_rows]
