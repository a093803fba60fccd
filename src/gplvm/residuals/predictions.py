"""From the members' predictions for some rows to fills and conditional distributions that keep the table's rules."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gplvm.residuals.columns.coding import ClassCoder, Coding
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.rules.enforcement import deduce
from gplvm.residuals.rules.postprocessing import constrain_fills, restrict_probabilities
from gplvm.residuals.rules.rulebook import Rules
from gplvm.residuals.stacking import BasePredictions, ClassStacker, Fills, NumericStacker, Stacker, stacked_fills


class PredictedBlock(NamedTuple):
    """Some rows of a table, what each member predicts for them, and the stackers that combine those predictions.

    A cell's context says what is known around it, and chooses its stacker. Rows that stand alone have just one.
    """

    rows: np.ndarray  # their indices in the table
    coded: np.ndarray
    predictions: BasePredictions
    stackers: tuple[tuple[Stacker, ...], ...]  # for each context and field
    contexts: np.ndarray  # (N, F)

    def fills(self, coding: Coding, values: np.ndarray) -> Fills:
        """Impute the missing entries of these (N, F) values."""
        fills = stacked_fills(coding, self.stackers[0], self.predictions, values)
        for context in np.unique(self.contexts[self.contexts > 0]):
            in_context = stacked_fills(coding, self.stackers[context], self.predictions, values)
            for table, other in zip(fills, in_context, strict=True):
                np.copyto(table, other, where=self.contexts == context)
        return fills

    def probabilities(self, coding: Coding, j: int) -> np.ndarray:
        """(N, classes), for field j."""
        coder = coding.coders[j]
        assert isinstance(coder, ClassCoder)
        first = coding.first_columns[j]
        probabilities = np.empty((len(self.coded), len(coder.shares)))
        for rows, stacker in self.stackers_of(j):
            assert isinstance(stacker, ClassStacker)
            predictions = self.predictions.at(rows, slice(first, first + coder.width))
            probabilities[rows] = stacker.probabilities(coder, predictions)
        return probabilities

    def quantiles(self, coding: Coding, j: int, levels: np.ndarray) -> np.ndarray:
        """(N, levels), for field j."""
        coder = coding.coders[j]
        assert not isinstance(coder, ClassCoder)
        quantiles = np.empty((len(self.coded), len(levels)))
        for rows, stacker in self.stackers_of(j):
            assert isinstance(stacker, NumericStacker)
            quantiles[rows] = stacker.quantiles(coder, self.predictions.at(rows, coding.first_columns[j]), levels)
        return quantiles

    def stackers_of(self, j: int) -> list[tuple[np.ndarray, Stacker]]:
        """For each context that field j has: a mask of its rows, and its stacker."""
        contexts = self.contexts[:, j]
        return [(contexts == context, self.stackers[context][j]) for context in np.unique(contexts)]


def ruled_fills(
    coding: Coding, rules: Rules | None, cells: TableCells, rule_inputs: TableCells, block: PredictedBlock
) -> Fills:
    """Stack a block's predictions, with censored cells at their truncated means, and then apply the rules."""
    values = cells.values.copy()
    censored = cells.censored
    if censored.any():
        for j, d, quantity in coding.quantities():
            values[censored[:, j], j] = quantity.decode(block.coded[censored[:, j], d])
    fills = block.fills(coding, values)
    if not rules:
        return fills

    nested = rules.nested
    probabilities = {j: block.probabilities(coding, j) for j, _, _ in coding.classes() if j in nested}
    constrained = constrain_fills(rules, coding, rule_inputs, fills, probabilities)
    unknown = cells.unknown
    return Fills(
        expected=np.where(unknown, constrained.expected, fills.expected),
        valid=np.where(unknown, constrained.valid, fills.valid),
        uncertainty=np.where(unknown, constrained.uncertainty, fills.uncertainty),
    )


def ruled_conditional(
    coding: Coding, rules: Rules | None, rule_inputs: TableCells, block: PredictedBlock, j: int, levels: np.ndarray
) -> np.ndarray:
    """Field j's probabilities among the classes that the rules allow, or else its quantiles at these levels.

    Where the rules determine a quantity, the quantiles are those of a normal around that value.
    """
    if isinstance(coding.coders[j], ClassCoder):
        probabilities = block.probabilities(coding, j)
        if not rules or j not in rules.nested:
            return probabilities
        return restrict_probabilities(probabilities, deduce(rules, coding, rule_inputs).domains.allowed[j])

    quantiles = block.quantiles(coding, j, levels)
    if not rules:
        return quantiles
    deduced = deduce(rules, coding, rule_inputs)
    determined = deduced.values[:, [j]] + deduced.errors[:, [j]] * ndtri(levels.clip(1e-9, 1 - 1e-9))
    return np.where(np.isnan(determined), quantiles, determined)
