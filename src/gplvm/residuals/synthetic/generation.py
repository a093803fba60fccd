"""Synthetic rows, which keep a table's marginal distributions and rules, and copy none of its rows.

Rows are drawn from the ensemble in batches, given the training marginals by rank, constrained by the rules, and then
thinned by the `DisclosureFilter`.
"""

import math

import numpy as np

from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.distributions.sampling import decode_draws
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.rules.postprocessing import constrain_draws

_RANKED_DRAWS = 2000  # the fewest among which ranks are taken, however few rows are wanted
_BATCH_ENTRIES = 2_000_000  # draws times coded columns. To keep to it, a wide table ranks as few as a tenth of those.
_OVERSAMPLING = 1.5  # draws for each row that is still wanted, since some are rejected
_POOR_YIELD = 0.2  # the share of draws kept, below which the map is taken to have memorised its subjects
MIN_YIELD = 0.02  # this share of the draws, the farthest, is kept in any case, so that sampling always ends


def generate_rows(
    table: FittedTable, n: int, given: TableCells, n_training_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw batches until n rows have passed the disclosure filter, and return their (n, F) values.

    They agree with the one row of `given` cells. That may leave them no room to be as far from the training rows as
    others are. Then only near copies are rejected, since thinning would keep nothing but the distribution's tails.
    """
    shares = safe_class_shares(table, given, n_training_rows)
    is_conditional = not np.isnan(given.values).all()
    weights = table.mixing_weights.copy()
    if len(weights) > 1:
        weights[-1] = 0  # the mixture around the training rows is never drawn from
    max_batch = np.clip(_BATCH_ENTRIES // table.coding.width, _RANKED_DRAWS // 10, 10 * _RANKED_DRAWS)
    batches = [np.zeros((0, len(table.fields)))]
    n_wanted = n
    while n_wanted > 0:
        size = int(min(max(_OVERSAMPLING * n_wanted, _RANKED_DRAWS), max_batch))
        values = _draw_batch(table, given.take(np.zeros(size, int)), weights, shares, rng)
        distances = table.disclosure_filter.closest_distances(values)
        # Given cells confine the draws to a part of the table, whose rows may be more or less isolated than the rest.
        reference_rows = table.disclosure_filter.closest_rows(values) if is_conditional else None
        kept = table.disclosure_filter.thin(distances, reference_rows)
        if kept.mean() < _POOR_YIELD and is_conditional:
            kept = distances >= 0
        elif kept.mean() < _POOR_YIELD and weights[1:].any():
            weights[1:] = 0  # fall back on the linear model alone
            continue
        if kept.mean() < MIN_YIELD:
            farthest = np.argsort(-distances)[: math.ceil(MIN_YIELD * size)]
            kept[farthest] = True
        batches.append(rng.permutation(values[kept]))
        n_wanted -= int(kept.sum())
    return np.vstack(batches)[:n]


def safe_class_shares(table: FittedTable, given: TableCells, n_training_rows: int) -> dict[int, np.ndarray]:
    """The shares of the classes that may be shown, for each field of classes that is not given."""
    return {
        j: table.disclosure_filter.safe_shares(columns, classes, n_training_rows)
        for j, columns, classes in table.coding.classes()
        if np.isnan(given.values[0, j])
    }


def replace_rare_classes(values: np.ndarray, shares: dict[int, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A copy of the rows, in which each class that may not be shown is drawn again by the safe `shares`."""
    values = values.copy()
    for j, safe in shares.items():
        is_rare = safe[values[:, j].astype(int)] == 0
        values[is_rare, j] = rng.choice(len(safe), is_rare.sum(), p=safe / safe.sum())
    return values


def constrain_safely(
    table: FittedTable, given: TableCells, values: np.ndarray, shares: dict[int, np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows after the rules are applied, and a mask of those that still have only safe classes.

    A rule can force a rare class back in, as a region does whose towns are all rare.
    """
    if table.rules:
        values = constrain_draws(table.rules, table.coding, given, values, shares, rng)
    is_safe = np.ones(len(values), bool)
    for j, safe in shares.items():
        is_safe &= safe[values[:, j].astype(int)] > 0
    return np.where(given.unknown, values, given.values), is_safe


def _draw_batch(
    table: FittedTable, given: TableCells, weights: np.ndarray, shares: dict[int, np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Complete the `given` rows from members with these prior weights. Those forced into a rare class are dropped."""
    coding = table.coding
    if np.isnan(given.values).all():
        member_indices = rng.choice(len(weights), len(given.values), p=weights / weights.sum())
        coded = table.unconditional_draws(member_indices, rng)
        values = _match_marginals(coding, coded, decode_draws(coding, coded, rng))
    else:
        no_centres = np.full(len(given.values), -1)
        values = next(table.completions(given, 1, rng, no_centres, weights))
    values, is_safe = constrain_safely(table, given, replace_rare_classes(values, shares, rng), shares, rng)
    return values[is_safe] if is_safe.any() else values


def _match_marginals(coding: Coding, coded: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Replace each drawn quantity by the training quantile at its rank in the batch, as in an empirical copula."""
    values = values.copy()
    for j, d, quantity in coding.quantities():
        ranks = (coded[:, d].argsort().argsort() + 0.5) / len(coded)
        levels = np.linspace(0, 1, len(quantity.quantiles))
        values[:, j] = quantity.valid(np.interp(ranks, levels, quantity.quantiles))
    return values
