"""Estimating the members of a table's ensemble from rows with missing values.

A mixture's scale matrix is found by expectation maximisation for the Student-t distribution (Liu and Rubin, 1995).
The sufficient statistics are kept by fold. That gives the matrix without each fold at no further cost, and lets the
held-out likelihood choose how far to shrink the correlations towards zero.
"""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gplvm.data.dependence import Folds
from gplvm.residuals.distributions.factors import FactorModel
from gplvm.residuals.distributions.mixture import ConditionedBlock, MixtureConditioner, StudentTMixture

_CENTRES_PER_ROW = 8  # taken at even quantiles of a row's responsibilities, in place of the sum over all the centres
_SHRINKAGES = np.geomspace(1e-4, 1, 25)  # the candidates for the share by which correlations are shrunk
_ONE_FOLD_WIDTH = 150  # coded columns, above which one fold is enough to choose the shrinkage
_FACTOR_ROUNDS = 4  # with more, a row's values creep into the other folds' imputations, and intervals grow too narrow

M = TypeVar("M", StudentTMixture, FactorModel)


class CodedRows(NamedTuple):
    """The rows that the members learn from."""

    coded: np.ndarray  # (N, D), with NaN where a value is missing
    plan: Folds
    centre_indices: np.ndarray  # (N,), the centre that stands for each row, or -1
    floors: np.ndarray  # (D,), variances that are added to the noise

    @property
    def folds(self) -> np.ndarray:
        """(N,): the number of each row's fold."""
        return self.plan.of_row

    @property
    def n_folds(self) -> int:
        return len(self.plan.training)

    @property
    def centre_rows(self) -> np.ndarray:
        """The coded rows that centres stand for, in the centres' order."""
        return self.coded[self._centre_positions]

    @property
    def left_out_of_fold(self) -> np.ndarray:
        """The centre that each row must leave out of the members that lack its fold, or -1 if they lack that too."""
        return np.full(len(self.folds), -1) if self.plan.are_grouped else self.centre_indices

    def centres_kept(self, fold: int) -> np.ndarray:
        """A mask of the centres that a member without this fold has. An independent row is not helped by its fold's."""
        if self.plan.are_grouped:
            return self.plan.training[fold, self.folds[self._centre_positions]]
        return np.ones(len(self._centre_positions), bool)

    @property
    def _centre_positions(self) -> np.ndarray:
        positions = np.flatnonzero(self.centre_indices >= 0)
        return positions[np.argsort(self.centre_indices[positions])]


class MemberFit(NamedTuple, Generic[M]):
    """A fitted member, with what cross-validation needs of it."""

    member: M
    without_fold: list[M]  # the member as it would be without each fold
    log_densities: np.ndarray  # (N,), of the training rows


class _FoldStatistics(NamedTuple):
    """Sums over the rows of each fold, where r is a row minus its centre, and u its expected Student-t precision."""

    weight: np.ndarray  # (folds,), of u
    first_moment: np.ndarray  # (folds, D), of u r
    second_moment: np.ndarray  # (folds, D, D), of u r r', plus the conditional covariance of the missing entries

    def about(self, centre: np.ndarray) -> "_FoldStatistics":
        """The sums that r - centre would give."""
        first_moment = self.first_moment - self.weight[:, None] * centre
        second_moment = (
            self.second_moment - first_moment[:, :, None] * centre - centre[:, None] * self.first_moment[:, None]
        )
        return _FoldStatistics(self.weight, first_moment, second_moment)

    def mean(self, folds: np.ndarray) -> np.ndarray:
        """The weighted mean of r over the folds in this mask."""
        return self.first_moment[folds].sum(0) / self.weight[folds].sum()

    def scale(self, folds: np.ndarray) -> np.ndarray:
        """The weighted mean of r r' over the folds in this mask."""
        return self.second_moment[folds].sum(0) / self.weight[folds].sum()


class _FoldScale(NamedTuple):
    """The scale matrix that a fold is predicted by, and that fold's sums about the same centre."""

    training: np.ndarray  # (D, D)
    held_out_weight: float
    held_out_moment: np.ndarray  # (D, D)

    @classmethod
    def of(cls, statistics: _FoldStatistics, plan: Folds, fold: int) -> "_FoldScale":
        return cls(
            statistics.scale(plan.training[fold]), statistics.weight[fold], statistics.second_moment[fold].copy()
        )


def fit_linear(rows: CodedRows, rounds: int, start: StudentTMixture | None = None) -> MemberFit[StudentTMixture]:
    """Fit the centre and scale matrix of a single Student-t. On warped columns, that is a copula."""
    mixture = start or StudentTMixture(np.zeros((1, len(rows.floors))), np.diag(np.nanvar(rows.coded, 0) + rows.floors))
    every_fold = np.ones(rows.n_folds, bool)
    for _ in range(rounds):
        statistics, log_densities = _e_step(rows, [mixture.centres] * rows.n_folds, mixture.scale)
        shift = statistics.mean(every_fold)
        centred = statistics.about(shift)
        fold_centres = [mixture.centres + shift] * rows.n_folds
        by_fold = []
        for fold, training in enumerate(rows.plan.training):
            about_centre = centred
            if rows.plan.are_grouped:  # a few groups can move the mean far, where independent rows hardly do
                fold_centres[fold] = mixture.centres + statistics.mean(training)
                about_centre = statistics.about(statistics.mean(training))
            by_fold.append(_FoldScale.of(about_centre, rows.plan, fold))
        scale, fold_scales = _m_step(centred.scale(every_fold), by_fold, rows.floors)
        mixture = StudentTMixture(mixture.centres + shift, scale)
    return MemberFit(mixture, list(map(StudentTMixture, fold_centres, fold_scales)), log_densities)


def fit_scale(
    rows: CodedRows, centres: np.ndarray, fold_centres: list[np.ndarray], scale: np.ndarray, rounds: int
) -> MemberFit[StudentTMixture]:
    """Fit the scale matrix of a mixture with fixed centres, starting from `scale`.

    The rows of each fold are measured from its `fold_centres`, which were computed without them.
    """
    fold_centres = [each[rows.centres_kept(fold)] for fold, each in enumerate(fold_centres)]
    for _ in range(rounds):
        statistics, log_densities = _e_step(rows, fold_centres, scale)
        by_fold = [_FoldScale.of(statistics, rows.plan, fold) for fold in range(rows.n_folds)]
        scale, fold_scales = _m_step(statistics.scale(np.ones(rows.n_folds, bool)), by_fold, rows.floors)
    without_fold = list(map(StudentTMixture, fold_centres, fold_scales))
    return MemberFit(StudentTMixture(centres, scale), without_fold, log_densities)


def fit_factors(rows: CodedRows) -> MemberFit[FactorModel]:
    """Fit a factor model to the rows that are centres. It leaves out a training row's fold by itself."""
    centre_rows = rows.centre_rows
    model = FactorModel.fit(centre_rows, rows.floors, _FACTOR_ROUNDS).with_correction(centre_rows)
    if not rows.plan.are_grouped:
        return MemberFit(model, [model] * rows.n_folds, model.log_densities(rows.coded, rows.centre_indices))
    without_fold = [model.of_rows(rows.centres_kept(fold)) for fold in range(rows.n_folds)]
    log_densities = np.empty(len(rows.coded))
    for fold, member in enumerate(without_fold):
        log_densities[rows.folds == fold] = member.log_densities(rows.coded[rows.folds == fold])
    return MemberFit(model, without_fold, log_densities)


def _e_step(rows: CodedRows, fold_centres: list[np.ndarray], scale: np.ndarray) -> tuple[_FoldStatistics, np.ndarray]:
    """The expected sufficient statistics of each fold, and each row's log density."""
    n_folds = len(fold_centres)
    n_columns = len(scale)
    statistics = _FoldStatistics(
        weight=np.empty(n_folds),
        first_moment=np.empty((n_folds, n_columns)),
        second_moment=np.empty((n_folds, n_columns, n_columns)),
    )
    log_densities = np.empty(len(rows.coded))
    mixture = MixtureConditioner(StudentTMixture(fold_centres[0], scale))
    for fold, centres in enumerate(fold_centres):
        in_fold = rows.folds == fold
        left_out = rows.left_out_of_fold[in_fold]
        expected = _expected_residuals(mixture.with_centres(centres), rows.coded[in_fold], left_out)
        residuals = expected.residuals.reshape(-1, n_columns)
        weighted = residuals * expected.weights.reshape(-1, 1)
        statistics.weight[fold] = expected.weights.sum()
        statistics.first_moment[fold] = weighted.sum(0)
        statistics.second_moment[fold] = weighted.T @ residuals + expected.covariance
        log_densities[in_fold] = expected.log_densities
    return statistics, log_densities


class _ExpectedResiduals(NamedTuple):
    """N rows, each measured from S of its centres."""

    residuals: np.ndarray  # (S, N, D), with each missing entry at its conditional mean
    weights: np.ndarray  # (S, N), the expected Student-t precision, divided by S
    covariance: np.ndarray  # (D, D), that of the missing entries, summed over the rows
    log_densities: np.ndarray  # (N,)


def _expected_residuals(mixture: MixtureConditioner, coded: np.ndarray, left_out: np.ndarray) -> _ExpectedResiduals:
    """Complete each row under a few of its centres, and subtract those. The centres are a systematic sample."""
    n_rows, n_columns = coded.shape
    n_picks = min(_CENTRES_PER_ROW, len(mixture.centres))
    quantiles = (np.arange(n_picks) + 0.5) / n_picks
    residuals = np.empty((n_picks, n_rows, n_columns))
    weights = np.empty((n_picks, n_rows))
    log_densities = np.empty(n_rows)
    padded_width = n_columns + 1  # a block pads its lists of missing columns with the number D

    def store(block: ConditionedBlock) -> tuple[np.ndarray, np.ndarray]:
        """Store a block's rows. Their covariances overlap, so those are returned, to be summed on one thread."""
        picks = block.pick_centres(np.broadcast_to(quantiles, (len(block.rows), n_picks)))
        means = block.root @ np.take_along_axis(block.whitened_means, picks[:, None], 2)
        for pick, table in enumerate(residuals):
            table[block.rows] = coded[block.rows]
            block.scatter(table, means[..., pick])
            table[block.rows] -= mixture.centres[picks[:, pick]]
        weights[:, block.rows] = 1 / np.take_along_axis(block.inflation, picks, 1).T / n_picks
        log_densities[block.rows] = block.log_density
        flat_indices = block.missing[:, :, None] * padded_width + block.missing[:, None]
        return flat_indices.ravel(), (block.root @ block.root.mT).ravel()

    flat_covariance = np.zeros(padded_width**2)
    for flat_indices, entries in mixture.map_blocks(store, coded, left_out):
        np.add.at(flat_covariance, flat_indices, entries)
    covariance = flat_covariance.reshape(padded_width, padded_width)[:n_columns, :n_columns]
    return _ExpectedResiduals(residuals, weights, covariance, log_densities)


def _m_step(whole: np.ndarray, by_fold: list[_FoldScale], floors: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Shrink the scale matrix S of all the folds, and that without each: (1 - s) S + s diag(S) + diag(floors)."""
    shrinkage = _choose_shrinkage(by_fold, floors)

    def shrink(scale: np.ndarray) -> np.ndarray:
        return (1 - shrinkage) * scale + np.diag(shrinkage * np.diag(scale) + floors)

    return shrink(whole), [shrink(fold.training) for fold in by_fold]


def _choose_shrinkage(by_fold: list[_FoldScale], floors: np.ndarray) -> float:
    """The shrinkage s, by the normal likelihood of each fold under the scale matrix of the others.

    Shrinking a correlation matrix changes only its eigenvalues, so one decomposition serves every candidate.
    """
    n_folds_tried = 1 if len(floors) > _ONE_FOLD_WIDTH else len(by_fold)
    deviances = np.zeros(len(_SHRINKAGES))
    for fold in by_fold[:n_folds_tried]:
        scale = fold.training + np.diag(floors)
        std = np.sqrt(np.diag(scale))
        eigenvalues, eigenvectors = np.linalg.eigh(scale / np.outer(std, std))
        shrunk = np.outer(1 - _SHRINKAGES, eigenvalues) + _SHRINKAGES[:, None]
        axes = eigenvectors / std[:, None]
        weight = fold.held_out_weight
        held_out_squares = ((fold.held_out_moment + np.diag(weight * floors)) @ axes * axes).sum(0)
        deviances += (weight * np.log(shrunk) + held_out_squares / shrunk).sum(1)
    best = _SHRINKAGES[deviances.argmin()]
    # The missing values were imputed under the last matrix, which favours too little shrinkage. So it is doubled, but
    # moved no more than halfway to 1.
    return min(2 * best, (1 + best) / 2)
