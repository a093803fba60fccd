"""Filling and drawing the cells of a table whose rows belong to subjects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.distributions.sampling import decode_draws
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.predictions import PredictedBlock
from gplvm.residuals.rules.postprocessing import constrain_draws
from gplvm.residuals.stacking import Fills, NumericStacker
from gplvm.residuals.subjects.drawing import DiscreteColumns, draw_deviations
from gplvm.residuals.subjects.fit import SubjectModel
from gplvm.residuals.subjects.members import RowPredictions, predict_members, stacked_means
from gplvm.residuals.subjects.traits import Traits
from gplvm.residuals.subjects.visits import Visits

_BLOCK_ENTRIES = 100_000  # rows times coded columns, that are predicted at once, unless one subject has more


class _SubjectBlock(NamedTuple):
    predicted: PredictedBlock
    process_std: np.ndarray  # (N, D), as in `MemberPredictions`


class SubjectTable(NamedTuple):
    """A fitted table, for some rows that are these visits. Its methods are those of `FittedTable`.

    A model file from before version 5 has no `model`. Its subjects share their traits, and nothing else.
    """

    table: FittedTable
    model: SubjectModel | None
    visits: Visits

    def fills(self, cells: TableCells) -> Fills:
        left_out = self._left_out(cells)
        cells = self._traits.share(cells)
        fills = self.table.fills_from(cells, self._predict_blocks(cells, left_out))
        return Fills(
            expected=self._traits.reconcile(fills.expected, cells),
            valid=self._traits.reconcile(fills.valid, cells),
            uncertainty=self._traits.copy_first(fills.uncertainty, cells),
        )

    def conditional(self, cells: TableCells, column: int, levels: np.ndarray) -> np.ndarray:
        """Each cell's distribution given all the subject's other cells, those of the same column included.

        A trait counts as one cell. So it is predicted from the other columns, but a gap in a known trait is certain.
        """
        if self.model is None:
            return self.table.conditional(cells, column, levels)
        left_out = self._left_out(cells)
        shared = self._traits.share(cells)
        others = shared.without(np.arange(len(self.table.fields)) == column)
        blocks = (block.predicted for block in self._subject_blocks(shared, left_out, column))
        distribution = self.table.conditional_from(others, blocks, column, levels)

        is_certain = np.isnan(cells.values[:, column]) & ~np.isnan(shared.values[:, column])
        known = shared.values[is_certain, column, None]
        is_class = self.table.fields[column].kind == "class"
        distribution[is_certain] = known == np.arange(distribution.shape[1]) if is_class else known
        return distribution

    def completions(self, cells: TableCells, n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield n complete tables. A subject's cells are drawn together, each with its stacked distribution."""
        left_out = self._left_out(cells)
        cells = self._traits.share(cells)
        if self.model is None:
            tables = self.table.completions(cells, n, rng, left_out)
        else:
            tables = self._joint_completions(cells, n, rng, left_out)
        for values in tables:
            yield self._traits.reconcile(values, cells)

    def coded_moments(self, cells: TableCells) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every coded entry under the process. A known one has its value, and no variance."""
        assert self.model is not None
        coded = self.table.encode_screened(self._traits.share(cells), self.visits.subjects)
        moments = self.model.process.predict(coded, self.visits)
        missing = np.isnan(coded)
        return np.where(missing, moments.joint_mean, coded), np.where(missing, moments.variance, 0)

    def predict(self, cells: TableCells) -> Iterator[PredictedBlock]:
        """Condition the members on whole subjects, a block at a time."""
        return self._predict_blocks(self._traits.share(cells), self._left_out(cells))

    def _predict_blocks(self, cells: TableCells, left_out: np.ndarray) -> Iterator[PredictedBlock]:
        if self.model is None:
            return self.table.predict_blocks(cells, left_out)
        return (block.predicted for block in self._subject_blocks(cells, left_out))

    @property
    def _traits(self) -> Traits:
        return Traits(self.table, self.visits.subjects)

    def _left_out(self, cells: TableCells) -> np.ndarray:
        """A centre that stands for the row, or for another row of its subject, or -1."""
        left_out = self.table.centre_indices(cells)
        if self.model is None or self.table.centre_subjects is None:
            return left_out
        of_subject = np.full(self.visits.subjects.max() + 1, -1)
        np.maximum.at(of_subject, self.visits.subjects, left_out)
        return of_subject[self.visits.subjects]

    def _subject_blocks(
        self, cells: TableCells, left_out: np.ndarray, column: int | None = None
    ) -> Iterator[_SubjectBlock]:
        """With a `column`, its known cells are predicted too, each from the others."""
        assert self.model is not None
        table = self.table
        coding = table.coding
        is_hidden = coding.field_of_column == column
        columns = None
        if column is not None:
            first = int(is_hidden.argmax())
            columns = slice(first, first + int(is_hidden.sum()))
        for rows in self.visits.blocks(_BLOCK_ENTRIES // coding.width):
            coded = table.encode_screened(cells.take(rows), self.visits.subjects[rows])
            by_member = table.member_predictions(np.where(is_hidden, np.nan, coded), left_out[rows], by_subject=True)
            by_row = RowPredictions.of(coding, table.stackers, by_member)
            members = predict_members(self.model.process, coding, coded, self.visits.take(rows), by_row, columns)
            predicted = PredictedBlock(rows, coded, members.predictions, self.model.stackers, members.contexts)
            yield _SubjectBlock(predicted, members.process_std)

    def _joint_completions(
        self, cells: TableCells, n: int, rng: np.random.Generator, left_out: np.ndarray
    ) -> Iterator[np.ndarray]:
        table = self.table
        draws = np.empty((n, *cells.values.shape))
        for block in self._subject_blocks(cells, left_out):
            draws[:, block.predicted.rows] = self._draw_block(block, n, rng)

        rule_inputs = table.rule_inputs(cells)
        class_shares = {j: classes.shares for j, _, classes in table.coding.classes()}
        for values in draws:
            if cells.censored.any():
                values[cells.censored] = table.draw_censored(cells, rng)[cells.censored]
            if table.rules:
                yield constrain_draws(table.rules, table.coding, rule_inputs, values, class_shares, rng)
            else:
                yield values

    def _draw_block(self, block: _SubjectBlock, n: int, rng: np.random.Generator) -> np.ndarray:
        """(n, N, F) values. The process joins the stacked distributions of the quantities, as a Gaussian copula."""
        assert self.model is not None
        coding = self.table.coding
        predicted = block.predicted
        known = ~np.isnan(predicted.coded)
        means = np.where(known, predicted.coded, stacked_means(coding, predicted))
        visits = self.visits.take(predicted.rows)
        deviations = draw_deviations(self.model.process, coding, known, means, visits, n, rng)
        values = np.array([decode_draws(coding, means + each, rng) for each in deviations])

        is_discrete = DiscreteColumns.of(coding).mask
        for j, d, quantity in coding.quantities():
            if is_discrete[d]:
                continue
            for in_context, stacker in predicted.stackers_of(j):
                assert isinstance(stacker, NumericStacker)
                rows = in_context & ~known[:, d]
                normals = deviations[:, rows, d] / block.process_std[rows, d]
                drawn = stacker.draws(quantity, predicted.predictions.at(rows, d), normals.T)
                values[:, rows, j] = quantity.valid(drawn.T)
        return values
