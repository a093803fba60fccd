"""Synthetic subjects: whole courses from the process of a subject's rows, none of which is near a real subject's."""

import numpy as np
from sklearn.metrics import euclidean_distances

from gplvm.data.source import row_blocks
from gplvm.residuals.columns.coding import NumericCoder
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.distributions.sampling import decode_draws
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.subjects.drawing import draw_deviations
from gplvm.residuals.subjects.fit import SubjectModel
from gplvm.residuals.subjects.table import SubjectTable
from gplvm.residuals.subjects.traits import Traits
from gplvm.residuals.subjects.visits import Visits
from gplvm.residuals.synthetic.disclosure import MIN_SUBJECTS, NEAR_COPY
from gplvm.residuals.synthetic.generation import constrain_safely, replace_rare_classes, safe_class_shares
from gplvm.residuals.synthetic.schedules import Schedules

_RANKED_ROWS = 2000  # the fewest among which ranks are taken, however few subjects are wanted
_OVERSAMPLING = 2  # subjects drawn for each that is wanted, since some are rejected


def generate_subjects(
    table: FittedTable,
    model: SubjectModel,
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
    n_drawn = _OVERSAMPLING * n + int(_RANKED_ROWS / schedules.sizes.mean())
    if given_time is None:
        visits = schedules.draw(n_drawn, rng)
    else:
        visits = Visits.of(np.arange(n_drawn), np.full(n_drawn, given_time))
    cells = given.take(np.zeros(len(visits.subjects), int))
    if np.isnan(given.values).all() and given_time is None:
        values = _prior_draws(table, model, visits, len(schedules.sizes), rng)
    else:
        values = next(SubjectTable(table, model, visits).completions(cells, 1, rng))

    traits = Traits(table, visits.subjects)
    shares = safe_class_shares(table, given, n_training_rows)
    values = traits.copy_first(replace_rare_classes(values, shares, rng), cells)
    values, is_safe = constrain_safely(table, cells, values, shares, rng)
    values = traits.reconcile(values, cells)

    # Take the first that pass both checks. If too few do, the rest are those that fail by least, so that this ends.
    margins = _separations(table, visits, values).clip(max=NEAR_COPY)
    margins[np.unique(visits.subjects[~is_safe])] -= NEAR_COPY
    chosen = np.argsort(-margins, kind="stable")[:n]
    is_chosen = np.isin(visits.subjects, chosen)
    return Visits.of(visits.subjects[is_chosen], visits.times[is_chosen]), values[is_chosen]


def _prior_draws(
    table: FittedTable, model: SubjectModel, visits: Visits, n_training_subjects: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw from the process, and give each quantity the training quantile at its rank, as in an empirical copula."""
    coding = table.coding
    process = model.process
    means, _ = process.trend.moments(process.axis, visits)
    means -= means.mean(0)  # as in the training rows, which lack the later visits of subjects who drop out
    coded = means + draw_deviations(process, coding, np.zeros(means.shape, bool), means, visits, 1, rng)[0]
    values = decode_draws(coding, coded, rng)
    for j, d, quantity in coding.quantities():
        if len(quantity.levels) == 2:
            continue
        _, positions, counts = np.unique(coded[:, d], return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts / 2)[positions] / len(coded)
        levels = np.linspace(0, 1, len(quantity.quantiles))
        quantiles = _without_rare_ties(quantity, n_training_subjects) if process.is_trait[d] else quantity.quantiles
        values[:, j] = quantity.valid(np.interp(ranks, levels, quantiles))
    return values


def _without_rare_ties(trait: NumericCoder, n_subjects: int) -> np.ndarray:
    """A trait's quantiles, smoothed where they tie because one subject has many rows. Its exact value would show."""
    quantiles = trait.quantiles
    _, firsts, positions, counts = np.unique(quantiles, return_index=True, return_inverse=True, return_counts=True)
    is_common = counts[positions] / len(quantiles) > 2 * MIN_SUBJECTS / n_subjects
    distinct = quantiles[firsts]
    distinct[[0, -1]] = distinct[:2].mean(), distinct[-2:].mean()  # every draw beyond an end would get its value
    smoothed = np.interp(np.arange(len(quantiles)), firsts + (counts - 1) / 2, distinct)
    return np.where(is_common, quantiles, smoothed)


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
