"""Finding columns that add up: parts and their total, or shares of a constant.

Candidates come from runs of adjacent columns, and from stepwise regressions whose coefficients are about 1, 0 or -1.
A candidate becomes a rule if every row obeys it, exactly or to within rounding, and that is statistically significant.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gplvm.residuals.rules.rounding import round_to_step, storage_error
from gplvm.residuals.rules.significance import is_significant

_MIN_ROWS = 3  # that have all the terms
_MAX_RUN_LENGTH = 60  # adjacent columns
_MAX_REGRESSED_COLUMNS = 300  # the search by regression costs the square of the columns
_MAX_REGRESSORS = 30
_CANDIDATE_ROWS = 1000  # from which a run or a regression proposes a candidate
_SEARCHED_ROWS = 5000  # among which a regression looks for complete ones
_SPARE_ROWS = 4  # beyond one for each term, so that a regression is not exact merely by having so many terms
_MAX_RELATIVE_RESIDUAL = 0.05  # of its terms' spread, within which a candidate is worth checking
_MAX_ROUNDING_ERROR = 2  # times the standard deviation that the rounding of its terms gives a sum
_ROUNDING_TAIL = 4  # times a rule's error, beyond which a row breaks it
_FLOAT32_ERROR = 1e-7  # relative
_INEXACT_TOTALS = np.array([0, 1, 100])  # what a sum that holds only to within rounding may come to

Terms = tuple[tuple[int, int], ...]  # a column and its sign, for each term


class SumRule(NamedTuple):
    """values[:, columns] @ signs == constant."""

    columns: np.ndarray
    signs: np.ndarray
    constant: float
    error: float  # the root mean square of its residuals: 0, unless each term was rounded after the sum was made

    def holds(self, values: np.ndarray) -> np.ndarray:
        """A mask of the rows that have all its terms, and obey it."""
        terms = values[:, self.columns]
        tolerance = _ROUNDING_TAIL * self.error + _FLOAT32_ERROR * np.abs(terms).sum(1)
        return np.abs(terms @ self.signs - self.constant) <= tolerance

    def describe(self, names: list[str]) -> str:
        """As an equation, such as "net + tax = gross", with the side that has more terms on the left."""
        left_sign = 1 if (self.signs > 0).sum() >= (self.signs < 0).sum() else -1
        left = " + ".join(names[j] for j in self.columns[self.signs == left_sign])
        totals = [names[j] for j in self.columns[self.signs == -left_sign]]
        constant = left_sign * self.constant + 0.0  # adding zero turns -0.0 into 0.0
        right = " + ".join(totals) or f"{constant:.10g}"
        if totals and constant:
            right += f" {'+' if constant > 0 else '-'} {abs(constant):.10g}"
        return f"{left} = {right}, to within rounding" if self.error else f"{left} = {right}"


def find_sums(values: np.ndarray, imputed: np.ndarray, steps: np.ndarray) -> list[SumRule]:
    """Linearly independent sums among columns of numbers, whose rows are distinct and in random order.

    `imputed` has some complete rows, which only guide the search. `steps` are those that the columns are rounded to.
    """
    n_columns = values.shape[1]
    # For each candidate, the log of the number of such candidates that the search could have proposed.
    log_n_tried = dict.fromkeys(_run_candidates(values[:_CANDIDATE_ROWS]), np.log(3 * n_columns * _MAX_RUN_LENGTH))
    if n_columns <= _MAX_REGRESSED_COLUMNS:
        for terms in _regression_candidates(values[:_SEARCHED_ROWS], imputed):
            log_n_tried.setdefault(terms, len(terms) * np.log(2 * n_columns))
    rules = [_test_candidate(values, steps, terms, log_n) for terms, log_n in log_n_tried.items()]
    return _independent_rules([rule for rule in rules if rule is not None], n_columns)


def _independent_rules(rules: list[SumRule], n_columns: int) -> list[SumRule]:
    """Greedily keep the rules that do not follow from those already kept, the most exact and the shortest first."""
    kept: list[SumRule] = []
    coefficients = np.zeros((0, n_columns))
    for rule in sorted(rules, key=lambda rule: (rule.error, len(rule.columns))):
        # Rounding can hide a small term, so of inexact sums with mostly the same terms only the closest is kept.
        overlaps = (coefficients[:, rule.columns] != 0).mean(1)
        if rule.error > 0 and (overlaps > 0.5).any():
            continue
        extended = np.vstack([coefficients, np.bincount(rule.columns, rule.signs, n_columns)])
        if np.linalg.matrix_rank(extended) > len(kept):
            kept.append(rule)
            coefficients = extended
    return kept


def _run_candidates(values: np.ndarray) -> Iterator[Terms]:
    """Runs of adjacent columns that nearly add up to a constant, or to the first or last of them.

    There are so few runs that a handful of complete rows can prove one, however many terms it has.
    """
    squared_ranges = np.nan_to_num(_ranges(values)) ** 2
    # Column k of these is for the run that starts at k. Each turn makes every run one longer.
    totals = values
    run_squared_ranges = squared_ranges
    for length in range(2, min(_MAX_RUN_LENGTH, values.shape[1]) + 1):
        n_runs = values.shape[1] - length + 1
        firsts = values[:, :n_runs]
        lasts = values[:, -n_runs:]
        totals = totals[:, :n_runs] + lasts
        run_squared_ranges = run_squared_ranges[:n_runs] + squared_ranges[-n_runs:]
        has_enough_rows = (~np.isnan(totals)).sum(0) >= _MIN_ROWS
        if not has_enough_rows.any():
            return
        tolerances = _MAX_RELATIVE_RESIDUAL * np.sqrt(run_squared_ranges) / length**0.5
        sums_by_negated_term = {None: totals, 0: totals - 2 * firsts, length - 1: totals - 2 * lasts}
        for negated, sums in sums_by_negated_term.items():
            for start in np.flatnonzero(has_enough_rows & (_ranges(sums) < tolerances)).tolist():
                yield tuple((start + k, -1 if k == negated else 1) for k in range(length))


def _regression_candidates(values: np.ndarray, imputed: np.ndarray) -> Iterator[Terms]:
    """Each column's stepwise regression on the others, if it is nearly exact with its coefficients rounded.

    Few rows may be complete. So the imputed rows rank the regressors, and as many are tried as leave enough real rows.
    """
    correlations = _correlations(imputed)
    observed = ~np.isnan(values)
    for target in range(values.shape[1]):
        regressors, _ = _forward_selection(correlations, target)
        ranked = np.array([target, *regressors])
        has_all_up_to = np.logical_and.accumulate(observed[:, ranked], axis=1)
        n_terms = np.arange(1, len(ranked) + 1)
        n_tried = int((has_all_up_to.sum(0) >= n_terms + _SPARE_ROWS).sum())
        if n_tried < 2:
            continue
        complete_rows = np.flatnonzero(has_all_up_to[:, n_tried - 1])[:_CANDIDATE_ROWS]
        signs = _signs_explaining_first(values[np.ix_(complete_rows, ranked[:n_tried])])
        if signs:
            terms = [(int(ranked[position]), sign) for position, sign in signs.items()]
            yield tuple(sorted([(target, -1), *terms]))


def _signs_explaining_first(rows: np.ndarray) -> dict[int, int]:
    """The sign of each column in a sum that nearly equals the first column, plus a constant. Empty if there is none."""
    chosen, unexplained = _forward_selection(_correlations(rows), target=0)
    if not chosen or unexplained > _MAX_RELATIVE_RESIDUAL**2:
        return {}
    centred = rows - rows.mean(0)
    target = centred[:, 0]
    coefficients, *_ = np.linalg.lstsq(centred[:, chosen], target)
    signs = coefficients.round().clip(-1, 1).astype(int)
    if (target - centred[:, chosen] @ signs).std() < _MAX_RELATIVE_RESIDUAL * target.std():
        return {column: sign for column, sign in zip(chosen, signs.tolist(), strict=True) if sign}
    return {}


def _ranges(values: np.ndarray) -> np.ndarray:
    """The range of each column's values, or NaN if it has none."""
    return np.fmax.reduce(values) - np.fmin.reduce(values)


def _correlations(values: np.ndarray) -> np.ndarray:
    """The correlation matrix, with zeros for a constant column."""
    centred = values - values.mean(0)
    centred /= np.linalg.norm(centred, axis=0).clip(1e-300)
    return centred.T @ centred


def _forward_selection(correlations: np.ndarray, target: int) -> tuple[list[int], float]:
    """The columns that explain most of a target, in turn, and the share of its variance that they leave.

    It is a pivoted Cholesky factorisation, which tracks every column's variance and its covariance with the target,
    given the columns that are already chosen.
    """
    variances = np.diag(correlations).copy()
    covariances = correlations[target].copy()
    factor = np.zeros((len(variances), _MAX_REGRESSORS))
    chosen: list[int] = []
    while len(chosen) < _MAX_REGRESSORS and variances[target] > 1e-13:
        gains = np.where(variances > 1e-11, covariances**2 / variances.clip(1e-11), 0)
        gains[target] = 0
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        direction = (correlations[best] - factor @ factor[best]) / np.sqrt(variances[best])
        factor[:, len(chosen)] = direction
        variances -= direction**2
        covariances -= direction * direction[target]
        chosen.append(best)
    return chosen, float(variances[target])


def _test_candidate(values: np.ndarray, steps: np.ndarray, candidate: Terms, log_n_tried: float) -> SumRule | None:
    """The rule, if every row that has its terms obeys it, and that is no coincidence."""
    columns, signs = np.array(candidate).T
    steps = steps[columns]
    terms = values[:, columns]
    terms = terms[~np.isnan(terms).any(1)]
    if len(terms) < _MIN_ROWS:
        return None
    totals = terms @ signs
    tolerance = 2 * np.abs(terms).max(0) @ [storage_error(term) for term in terms.T]
    window = np.ptp(totals) + steps.max()  # within which the rest of a row must match its most variable term

    if np.ptp(totals) <= tolerance:
        if (np.ptp(terms, axis=0) <= tolerance).any():  # a constant is no term
            return None
        constant = round_to_step(totals.mean(), steps.min()) if abs(totals.mean()) > tolerance else 0.0
        error = 0.0
        log_probability = _log_probability_of_exact_sum(terms, window)
    else:
        nearest_total = _INEXACT_TOTALS[np.abs(np.abs(totals.mean()) - _INEXACT_TOTALS).argmin()]
        constant = nearest_total * np.sign(totals.mean())
        error = np.sqrt(np.mean((totals - constant) ** 2))
        rounding_std = np.sqrt((steps**2).sum() / 12)
        worst_rounding = steps.sum() / 2 + tolerance
        if error > _MAX_ROUNDING_ERROR * rounding_std or np.abs(totals - constant).max() > worst_rounding:
            return None
        log_probability = _log_probability_of_inexact_sum(np.nanvar(values[:, columns], 0), len(terms), window)
    if not is_significant(log_probability, log_n_tried):
        return None
    return SumRule(columns, signs.astype(float), float(constant), float(error))


def _log_probability_of_exact_sum(terms: np.ndarray, window: float) -> float:
    """Roughly, the log probability that independent terms would have the same total in every row.

    The most variable term must be cancelled by another. So each row is given the second least probability of a match.
    """
    probabilities = sorted(_probability_of_a_match(term, window) for term in terms.T)
    second_least = probabilities[1]
    return (len(terms) - 1) * np.log(second_least)  # one row only sets the constant


def _log_probability_of_inexact_sum(variances: np.ndarray, n_rows: int, window: float) -> float:
    """Roughly, the log probability that independent normal terms would have a total within the window in every row.

    Given the most variable term, the sum of the others must land in the window. Their density is taken at its peak.
    """
    std_of_others = np.sqrt(np.sort(variances)[:-1].sum())
    return n_rows * np.log(min(window / (np.sqrt(2 * np.pi) * std_of_others), 1))


def _probability_of_a_match(term: np.ndarray, window: float) -> float:
    """Roughly, the probability that two independent values of a term tie, or lie within a window of each other."""
    _, counts = np.unique(term, return_counts=True)
    of_a_tie = (counts * (counts - 1)).sum() / (len(term) * (len(term) - 1))
    within_window = window / (2 * np.sqrt(np.pi) * term.std() + 1e-300)
    return float(np.clip(max(of_a_tie, within_window), 1e-6, 1))
