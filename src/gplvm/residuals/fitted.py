"""The fitted model of a table: imputation, conditional distributions, random completions and scores.

It takes and returns floats, as `columns/fields.py` reads and writes them. A prediction goes through four steps: hide
gross errors and code the rows; condition each member of the ensemble on them; stack the members' predictions; and
adjust the result so that it keeps the table's rules.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from gplvm.data.source import row_blocks
from gplvm.maps.frozen import Frozen
from gplvm.maps.reference import Distances
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import Field, TableCells, row_digests
from gplvm.residuals.columns.identifiers import Subjects
from gplvm.residuals.columns.sentinels import PlausibleRange
from gplvm.residuals.diagnostics import HeldOutChecks, equivalent_distances, worst_fields
from gplvm.residuals.distributions import sampling
from gplvm.residuals.distributions.censoring import encode_censored
from gplvm.residuals.distributions.factors import FactorModel
from gplvm.residuals.distributions.members import Conditioner, Member, conditioner_of, with_centre_groups
from gplvm.residuals.distributions.mixture import MixtureConditioner, StudentTMixture
from gplvm.residuals.knn_distance import KnnDistance
from gplvm.residuals.predictions import PredictedBlock, ruled_conditional, ruled_fills
from gplvm.residuals.rules.postprocessing import constrain_draws
from gplvm.residuals.rules.rulebook import Rules
from gplvm.residuals.screening import OutlierScreen, corroborated
from gplvm.residuals.stacking import BasePredictions, Fills, Stacker
from gplvm.residuals.synthetic.disclosure import DisclosureFilter

ROW_CENTRE_SHRINKAGE = 0.95  # a training row is noisy, so it is shrunk towards the mean by this to make a centre
_BLOCK_COPIES = 8  # of a block of coded rows, that a prediction holds at once
_CENSORED_DRAWS = 30  # from which the standard deviation of a censored cell is estimated


@dataclass(frozen=True, eq=False)
class FittedTable(Frozen):
    """The coding of a table's columns, an ensemble of distributions over the coded rows, and the table's rules.

    The members are, in order: the linear model; factors, if rows are few; mixtures with centres along the map; and a
    mixture with a centre on each training row. A wide table has only factors, which are then its linear model.
    """

    fields: tuple[Field, ...]
    screen: OutlierScreen | None
    coding: Coding
    members: tuple[Member, ...]
    mixing_weights: np.ndarray  # of the members in the density
    stackers: tuple[Stacker, ...]  # one for each field
    digests: np.ndarray  # hashes of the training rows that the centres stand for, ascending
    column_weights: np.ndarray  # (D,): the map's columns are the coded ones times these
    remoteness_penalty: np.ndarray  # the threshold and slope from `KnnDistance.fit_penalty`
    checks: HeldOutChecks | None = None  # which the fit makes last, by cross-validating this model
    rules: Rules | None = None
    subjects: Subjects | None = None
    centre_subjects: np.ndarray | None = None  # the number of each centre's subject, if a column names them

    # Preparing rows

    def gross_errors(self, cells: TableCells, subjects: np.ndarray | None = None) -> np.ndarray:
        """A mask of the cells that are taken for errors, or for sentinels such as -999. `subjects` may acquit some."""
        sentinels = self._plausible_range.sentinels(cells)
        if self.screen is None:
            return sentinels
        errors = self.screen.gross_errors(cells.without(sentinels).exact_values)
        if subjects is not None:
            errors &= ~corroborated(cells.values, errors, subjects)
        return sentinels | errors

    def rule_inputs(self, cells: TableCells) -> TableCells:
        """The cells that rules are applied to: all but sentinels, and gross errors that have an impossible sign.

        Any other gross error may be a true value, so the rest of its row is made to agree with it.
        """
        gross_errors = self.gross_errors(cells)
        if not gross_errors.any():
            return cells
        is_never_negative = np.ones(len(self.fields), bool)
        for j, _, quantity in self.coding.quantities():
            is_never_negative[j] = quantity.bounds[0] >= 0
        has_wrong_sign = gross_errors & (cells.values < 0) & is_never_negative
        return cells.without(self._plausible_range.sentinels(cells) | has_wrong_sign)

    def encode_screened(self, cells: TableCells, subjects: np.ndarray | None = None) -> np.ndarray:
        """Coded rows, in which gross errors are missing and censored cells have their expected values."""
        return self._encode(cells.without(self.gross_errors(cells, subjects)))

    def map_inputs(self, cells: TableCells) -> tuple[np.ndarray, np.ndarray]:
        """The rows as the map takes them, imputed by the linear model, and the variances of the imputed entries."""
        mean, var = self._linear.moments(self.encode_screened(cells))
        return mean * self.column_weights, var * self.column_weights**2

    def centre_indices(self, cells: TableCells) -> np.ndarray:
        """The mixture centre that stands for each row, found by the row's hash, or -1 if there is none.

        A prediction leaves that centre out, since a training row would otherwise be predicted from itself.
        """
        indices = self._look_up_centres(cells)
        sentinels = self._plausible_range.sentinels(cells)
        if sentinels.any():  # the fit may have been given the row without them
            return np.where(indices < 0, self._look_up_centres(cells.without(sentinels)), indices)
        return indices

    # Predicting

    def fills(self, cells: TableCells) -> Fills:
        """Impute every missing or censored cell."""
        return self.fills_from(cells, self.predict_blocks(cells, self.centre_indices(cells)))

    def fills_from(self, cells: TableCells, blocks: Iterable[PredictedBlock]) -> Fills:
        """Impute them from these predictions, which cover all the rows."""
        shape = cells.values.shape
        fills = Fills(expected=np.empty(shape), valid=np.empty(shape), uncertainty=np.empty(shape))
        for block in blocks:
            given = cells.take(block.rows)
            in_block = ruled_fills(self.coding, self.rules, given, self.rule_inputs(given), block)
            for whole, part in zip(fills, in_block, strict=True):
                whole[block.rows] = part
        has_censored = cells.censored.any(1)
        if has_censored.any():
            fills.uncertainty[has_censored] += self._censored_std(cells.take(has_censored))
        return fills

    def conditional(self, cells: TableCells, column: int, levels: np.ndarray) -> np.ndarray:
        """A quantity's quantiles at these levels, or a probability for each class, given each row's other cells."""
        others = cells.without(np.arange(len(self.fields)) == column)
        return self.conditional_from(others, self.predict_blocks(others, self.centre_indices(cells)), column, levels)

    def conditional_from(
        self, others: TableCells, blocks: Iterable[PredictedBlock], column: int, levels: np.ndarray
    ) -> np.ndarray:
        """That distribution from these predictions, which cover all the rows."""
        rows = []
        parts = []
        for block in blocks:
            rule_inputs = self.rule_inputs(others.take(block.rows))
            rows.append(block.rows)
            parts.append(ruled_conditional(self.coding, self.rules, rule_inputs, block, column, levels))
        return np.vstack(parts)[np.argsort(np.concatenate(rows))]

    def predict_blocks(self, cells: TableCells, left_out: np.ndarray) -> Iterator[PredictedBlock]:
        """Condition every member on the rows, a block at a time. `left_out` is as `centre_indices` gives it."""
        for rows in row_blocks(len(left_out), _BLOCK_COPIES * self.coding.width):
            coded = self.encode_screened(cells.take(rows))
            predictions = self.member_predictions(coded, left_out[rows])
            contexts = np.zeros((len(coded), len(self.fields)), int)
            yield PredictedBlock(np.arange(len(left_out))[rows], coded, predictions, (self.stackers,), contexts)

    def member_predictions(
        self, coded: np.ndarray, left_out: np.ndarray, *, by_subject: bool = False
    ) -> BasePredictions:
        """Condition every member on coded rows. `by_subject`, a centre is left out with its whole subject."""
        members = self._conditioners
        if by_subject and self.centre_subjects is not None:
            members = [with_centre_groups(member, self.centre_subjects) for member in members]
        return BasePredictions.of(members, coded, left_out)

    # Drawing

    def completions(
        self,
        cells: TableCells,
        n: int,
        rng: np.random.Generator,
        left_out: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        """Yield n complete tables. Each row draws a member by its posterior probability, a centre, and then values.

        By default `left_out` is as `centre_indices` gives it, and the members' prior `weights` are the density's.
        """
        if left_out is None:
            left_out = self.centre_indices(cells)
        rule_inputs = self.rule_inputs(cells)
        screened = cells.without(self.gross_errors(cells))
        coded = self._encode(screened)

        with np.errstate(divide="ignore"):  # a member with no weight is never drawn
            log_prior = np.log(self.mixing_weights if weights is None else weights)
        log_joint = log_prior[:, None] + self._member_log_densities(coded, left_out)
        member_indices = (log_joint + rng.gumbel(size=(n, *log_joint.shape))).argmax(1)  # the Gumbel-max trick
        centres = np.tile(left_out, (len(self.members), n, 1))
        for number, member in enumerate(self._conditioners):
            if isinstance(member, MixtureConditioner):
                centres[number] = sampling.draw_centres(member, coded, left_out, n, rng)

        class_shares = {j: classes.shares for j, _, classes in self.coding.classes()}
        for draw in range(n):
            complete = self._draw_missing(self._encode(screened, rng), member_indices[draw], centres[:, draw], rng)
            values = sampling.decode_draws(self.coding, complete, rng)
            if self.rules:
                values = constrain_draws(self.rules, self.coding, rule_inputs, values, class_shares, rng)
            yield values

    def draw_censored(self, cells: TableCells, rng: np.random.Generator) -> np.ndarray:
        """(N, F) values, which in each censored cell are a draw from beyond its limit."""
        return self.coding.decode(np.nan_to_num(self._encode(cells, rng)))

    def unconditional_draws(self, member_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a whole coded row from each of these members."""
        n_rows = len(member_indices)
        centres = np.full((len(self.members), n_rows), -1)
        for number, member in enumerate(self._conditioners):
            if isinstance(member, MixtureConditioner):
                centres[number] = rng.integers(len(member.centres), size=n_rows)
        return self._draw_missing(np.full((n_rows, self.coding.width), np.nan), member_indices, centres, rng)

    @cached_property
    def disclosure_filter(self) -> DisclosureFilter:
        return DisclosureFilter(self.coding, self.neighbours, self.centre_subjects, self.rules)

    # Scoring and describing

    def scores(self, cells: TableCells) -> np.ndarray:
        """Each row's log density in the user's units, minus a penalty if it is remote from the training rows.

        A density alone overlooks a remote row that keeps the correlations.
        """
        coded = self._encode(cells)
        left_out = self.centre_indices(cells)
        log_densities = logsumexp(self._member_log_densities(coded, left_out), axis=0, b=self._scoring_weights[:, None])
        log_jacobians = np.nansum(self.coding.log_jacobians(cells.values), 1)
        return log_densities + log_jacobians - self._remoteness_penalties(coded, left_out)

    def distances(self, cells: TableCells, left_out: np.ndarray) -> Distances:
        """Each row's squared distance from the model."""
        coded = self._encode(cells)
        penalties = self._remoteness_penalties(coded, left_out)
        return equivalent_distances(self._conditioners, self._scoring_weights, coded, left_out, penalties)

    def worst_fields(self, cells: TableCells, left_out: np.ndarray) -> np.ndarray:
        """The field of each row that is likeliest to be wrong. The terms of a sum that holds confirm each other."""
        is_confirmed = np.zeros(cells.values.shape, bool)
        for rule in self.rules.sums if self.rules else ():
            is_confirmed[np.ix_(rule.holds(cells.values), rule.columns)] = True
        coded = self._encode(cells)
        field_of_column = self.coding.field_of_column
        return worst_fields(self._conditioners, self._scoring_weights, coded, left_out, field_of_column, is_confirmed)

    def describe_rules(self) -> list[str]:
        """A line for each trait of a subject, and for each rule."""
        lines: list[str] = []
        if self.subjects is not None:
            lines += [f"{self.subjects.name} determines {self.fields[j].name}" for j in self.subjects.traits]
        if self.rules:
            lines += self.rules.describe(self.fields)
        return lines

    # The ensemble

    @cached_property
    def _scoring_weights(self) -> np.ndarray:
        """The members' weights in a row's score, which leave out a factor model unless it is the only member.

        Its independent noise is too broad along the table's tightest relations. So at any weight it would put a floor
        under the density of a row that breaks one of them.
        """
        has_full_scale = np.array([isinstance(member, StudentTMixture) for member in self.members])
        if has_full_scale.all() or not has_full_scale.any():
            return self.mixing_weights
        weights = np.where(has_full_scale, self.mixing_weights, 0)
        return weights / weights.sum()

    @cached_property
    def _conditioners(self) -> list[Conditioner]:
        return [conditioner_of(member) for member in self.members]

    @property
    def _linear(self) -> Conditioner:
        return self._conditioners[0]

    @cached_property
    def neighbours(self) -> KnnDistance:
        """The training rows, which the last member holds."""
        last = self.members[-1]
        rows = last.rows if isinstance(last, FactorModel) else last.centres / ROW_CENTRE_SHRINKAGE
        return KnnDistance(self.coding, rows)

    def _encode(self, cells: TableCells, rng: np.random.Generator | None = None) -> np.ndarray:
        return encode_censored(self.coding, self._linear, cells, rng)

    def _look_up_centres(self, cells: TableCells) -> np.ndarray:
        digests = row_digests(cells)
        indices = np.searchsorted(self.digests[:-1], digests)
        return np.where(self.digests[indices] == digests, indices, -1)

    def _member_log_densities(self, coded: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        return np.array([member.log_densities(coded, left_out) for member in self._conditioners])

    def _remoteness_penalties(self, coded: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """A hinge in each row's remoteness from the training rows, scaled by the share of the row that is observed."""
        threshold, slope = self.remoteness_penalty
        excess = (self.neighbours.remoteness(coded, left_out) - threshold).clip(0)
        observed_share = (~np.isnan(coded)).mean(1)
        return slope * excess * observed_share

    def _draw_missing(
        self, coded: np.ndarray, member_indices: np.ndarray, centres: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Complete each coded row from the member that is given for it.

        `centres` is (members, N). For a mixture it has the centre to draw around, and for factors the one to leave out.
        """
        complete = np.empty_like(coded)
        for number, member in enumerate(self._conditioners):
            rows = member_indices == number
            if isinstance(member, MixtureConditioner):
                complete[rows] = sampling.draw_rows(self.coding, member, coded[rows], centres[number, rows], rng)
            else:
                complete[rows] = member.draw(self.coding, coded[rows], centres[number, rows], rng)
        return complete

    def _censored_std(self, cells: TableCells) -> np.ndarray:
        """The standard deviation of each censored cell in the user's units, by Monte Carlo. Other cells get zero."""
        rng = np.random.default_rng(0)
        draws = [self.draw_censored(cells, rng) for _ in range(_CENSORED_DRAWS)]
        return np.where(cells.censored, np.std(draws, 0), 0)

    @cached_property
    def _plausible_range(self) -> PlausibleRange:
        return PlausibleRange.of(self.fields, self.coding)
