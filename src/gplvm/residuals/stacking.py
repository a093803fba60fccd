"""Stacking (Wolpert, 1992): one prediction from several models, weighted for each column on cells hidden from them.

For a quantity the weights are convex, and the predictive distribution is the empirical one of the standardised held-out
residuals. For classes the stacker is a multinomial logistic regression. Each column's stacker is shrunk towards one
that is fitted to all the columns together.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, ndtr, ndtri, softmax

from gplvm.maps.fill_calibration import fold_means
from gplvm.maps.skill import DOUBTFUL_GAIN, gain_z_score
from gplvm.residuals.columns.coding import ClassCoder, Coding, NumericCoder
from gplvm.residuals.distributions.estimation import CodedRows, MemberFit
from gplvm.residuals.distributions.factors import FactorModel
from gplvm.residuals.distributions.members import Conditioner, conditioner_of

# The levels at which the residuals' quantiles are kept: 50 evenly spaced, for averaging, and three more in each tail.
_TAIL_LEVELS = np.array([1e-4, 1e-3, 0.0035])
QUANTILE_LEVELS = np.r_[_TAIL_LEVELS, (np.arange(50) + 0.5) / 50, 1 - _TAIL_LEVELS[::-1]]
_EVEN_LEVELS = slice(len(_TAIL_LEVELS), -len(_TAIL_LEVELS))

_HIDDEN_SHARE = 0.15  # of the cells, in each trial
_TRIAL_ROWS = 3000  # a smaller table is tried several times, with other cells hidden
_MAX_TRIALS = 6  # more would run out of cells that no trial has hidden

# The strength of the shrinkage: a column with this many hidden cells lies halfway between its fit and the pooled one.
_WEIGHT_PRIOR_CELLS = 300  # for the weights
_RESIDUAL_PRIOR_CELLS = 60  # for the distribution of the residuals

# The precisions of the normal priors on a logistic regression's weights.
_POOLED_PRECISION = 10  # for all the columns, around the members' plain average
_COLUMN_PRECISION = 30  # for one column, around the weights of all

_MAX_VARIANCE = 1.5  # a heavy tail would make an odd row's predictions wider than their whole columns
_MIN_PROBABILITY = 0.01  # times the root of a class's share: added to a member's probability before its log is taken
_STD_INFLATION = 1.05  # the warps and the map have seen the hidden cells, whose residuals are thus a little too small


class BasePredictions(NamedTuple):
    """What each of M models predicts for some coded entries."""

    means: np.ndarray  # (M, N, D), or (M, N) for one column
    variances: np.ndarray

    @classmethod
    def of(cls, members: Sequence[Conditioner], coded: np.ndarray, left_out: np.ndarray) -> "BasePredictions":
        """Condition each member on the observed entries of these rows."""
        means = np.empty((len(members), *coded.shape))
        variances = np.empty_like(means)
        for number, member in enumerate(members):
            means[number], variances[number] = member.moments(coded, left_out)
        return cls(means, variances)

    def at(self, rows: np.ndarray | slice, columns: int | slice) -> "BasePredictions":
        return BasePredictions(self.means[:, rows, columns], self.variances[:, rows, columns])

    def combine(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one column: the weighted mean, and the root of the weighted variance.

        Any weight that is left over goes to the coded column's own mean and variance, which are zero and one.
        """
        variance = weights @ self.variances + max(1 - weights.sum(), 0)
        return weights @ self.means, np.sqrt(np.minimum(variance, _MAX_VARIANCE))


class NumericStacker(NamedTuple):
    """Predicts a coded quantity as mean + std * z, where z is distributed as the held-out residuals were."""

    weights: np.ndarray  # (M,)
    residual_quantiles: np.ndarray  # of z, at the QUANTILE_LEVELS

    def moments(self, coder: NumericCoder, predictions: BasePredictions) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation in the user's units, by the smearing estimate (Duan, 1983)."""
        values = self._values(coder, predictions, self.residual_quantiles[_EVEN_LEVELS])
        return values.mean(1), _STD_INFLATION * values.std(1)

    def quantiles(self, coder: NumericCoder, predictions: BasePredictions, levels: np.ndarray) -> np.ndarray:
        """(N, levels): quantiles in the user's units, as values that the column can hold.

        They are rounded towards the median. That keeps the share of values between two quantiles, ends included.
        """
        values = self._values(coder, predictions, self._z_at(levels))
        median = coder.valid(self._values(coder, predictions, self._z_at(np.array([0.5]))))
        lower = np.minimum(coder.valid(values, towards=1), median)
        upper = np.maximum(coder.valid(values, towards=-1), median)
        return np.select([levels < 0.5, levels > 0.5], [lower, upper], median)

    def draws(self, coder: NumericCoder, predictions: BasePredictions, normals: np.ndarray) -> np.ndarray:
        """(N, n): the values at the same quantiles as these standard normal draws, in the user's units."""
        return self._values(coder, predictions, self._z_at(ndtr(normals)))

    def _z_at(self, levels: np.ndarray) -> np.ndarray:
        """Interpolated on the probit scale, where normal residuals lie on a straight line."""
        return _STD_INFLATION * np.interp(ndtri(levels), ndtri(QUANTILE_LEVELS), self.residual_quantiles)

    def _values(self, coder: NumericCoder, predictions: BasePredictions, z: np.ndarray) -> np.ndarray:
        mean, std = predictions.combine(self.weights)
        return coder.decode(mean[:, None] + std[:, None] * z)


class ClassStacker(NamedTuple):
    """Predicts a class by a logistic regression on what each model predicts for the indicators."""

    weights: np.ndarray  # (2 M,), of the `_class_features`

    def probabilities(self, coder: ClassCoder, predictions: BasePredictions) -> np.ndarray:
        """(N, classes)."""
        logits = np.log(coder.centre) + _class_features(coder, predictions) @ self.weights
        return coder.class_probabilities(softmax(logits, axis=1))


Stacker = NumericStacker | ClassStacker


class Fills(NamedTuple):
    """Three (N, F) tables, with a prediction in every cell that is missing or censored."""

    expected: np.ndarray  # for classes, the likeliest
    valid: np.ndarray  # that, moved to the nearest value that the column can hold
    uncertainty: np.ndarray  # the standard deviation, or for a class the probability that it is wrong


def stacked_fills(
    coding: Coding, stackers: tuple[Stacker, ...], predictions: BasePredictions, values: np.ndarray
) -> Fills:
    """Impute the missing entries of these (N, F) values."""
    fills = Fills(expected=values.copy(), valid=values.copy(), uncertainty=np.zeros(values.shape))
    for j, d, quantity in coding.quantities():
        stacker = stackers[j]
        assert isinstance(stacker, NumericStacker)
        missing = np.isnan(values[:, j])
        mean, std = stacker.moments(quantity, predictions.at(missing, d))
        fills.expected[missing, j] = mean
        fills.valid[:, j] = quantity.valid(fills.expected[:, j])
        fills.uncertainty[missing, j] = std
    for j, columns, classes in coding.classes():
        stacker = stackers[j]
        assert isinstance(stacker, ClassStacker)
        missing = np.isnan(values[:, j])
        probabilities = stacker.probabilities(classes, predictions.at(missing, columns))
        likeliest = probabilities.argmax(1)
        fills.expected[missing, j] = likeliest
        fills.valid[missing, j] = likeliest
        fills.uncertainty[missing, j] = 1 - probabilities.max(1)
    return fills


def cross_validate_stackers(
    coding: Coding, rows: CodedRows, member_fits: list[MemberFit], rng: np.random.Generator
) -> tuple[Stacker, ...]:
    """Hide cells of the training rows, predict them by members that lack their folds, and fit each field's stacker."""
    trial_rows, hidden = _hide_cells(coding, rows, rng)
    truth = rows.coded[trial_rows]
    shown = np.where(hidden[:, coding.field_of_column], np.nan, truth)
    left_out = rows.left_out_of_fold[trial_rows]
    means = np.empty((len(member_fits), *shown.shape))
    variances = np.empty_like(means)
    for fold in range(rows.n_folds):
        held_out = rows.folds[trial_rows] == fold
        members = [conditioner_of(fit.without_fold[fold]) for fit in member_fits]
        means[:, held_out], variances[:, held_out] = BasePredictions.of(members, shown[held_out], left_out[held_out])
    predictions = BasePredictions(means, variances)
    if _is_chance(rows, trial_rows, shown, predictions):
        return _marginal_stackers(coding, truth, hidden, predictions)
    stackers = fit_stackers(coding, truth, hidden, predictions)

    linear = member_fits[0].member
    if isinstance(linear, FactorModel):  # a wide table, whose residuals on hidden cells are smaller than on new ones
        inflation = 1 / (1 - linear.optimism(np.isnan(rows.coded).mean()))
        return tuple(_inflate(stacker, inflation) for stacker in stackers)
    return stackers


def fit_stackers(
    coding: Coding,
    truth: np.ndarray,
    hidden: np.ndarray,
    predictions: BasePredictions,
    weights: dict[int, np.ndarray] | None = None,
) -> tuple[Stacker, ...]:
    """A stacker for each field, from held-out predictions of the (N, F) `hidden` cells of the coded rows `truth`.

    The `weights` of each quantity are chosen here, unless they are given.
    """
    numeric_trials = {
        j: _NumericTrial(predictions.at(hidden[:, j], d), truth[hidden[:, j], d]) for j, d, _ in coding.quantities()
    }
    class_trials = {
        j: _ClassTrial(
            log_shares=np.log(classes.centre),
            features=_class_features(classes, predictions.at(hidden[:, j], columns)),
            coded=truth[hidden[:, j], columns],
        )
        for j, columns, classes in coding.classes()
    }
    n_members = len(predictions.means)
    if weights is None:
        weights = _shrunk_weights(numeric_trials, n_members)
    stackers = _fit_numeric_stackers(numeric_trials, weights) | _fit_class_stackers(class_trials, n_members)
    return tuple(stackers[j] for j in range(len(coding.coders)))


def _is_chance(rows: CodedRows, trial_rows: np.ndarray, shown: np.ndarray, predictions: BasePredictions) -> bool:
    """Whether no member clearly beats the column means in new groups. A few dozen subjects are correlated by chance.

    A drifting series is excused, since the gaps in its own rows need their neighbours.
    """
    if not rows.plan.are_grouped or rows.plan.drifts:
        return False
    truth = rows.coded[trial_rows]
    is_hidden = np.isnan(shown) & ~np.isnan(truth)
    centres = fold_means(rows.coded, rows.plan)[rows.folds[trial_rows]]
    targets = np.where(is_hidden, truth - centres, 0)
    groups = rows.plan.groups[trial_rows]
    z_scores = [gain_z_score(targets, np.where(is_hidden, mean - centres, 0), groups) for mean in predictions.means]
    return max(z_scores) < DOUBTFUL_GAIN


def _marginal_stackers(
    coding: Coding, truth: np.ndarray, hidden: np.ndarray, predictions: BasePredictions
) -> tuple[Stacker, ...]:
    """Stackers that give the members no weight, and so predict each column by its own distribution."""
    n_members = len(predictions.means)
    weights = {j: np.zeros(n_members) for j, _, _ in coding.quantities()}
    stackers = fit_stackers(coding, truth, hidden, predictions, weights)
    return tuple(stacker._replace(weights=np.zeros_like(stacker.weights)) for stacker in stackers)


def _hide_cells(coding: Coding, rows: CodedRows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Indices of rows, repeated for each trial, and a mask of the cells to hide in each. No cell is hidden twice."""
    n_rows = len(rows.coded)
    n_trials = min(math.ceil(_TRIAL_ROWS / n_rows), _MAX_TRIALS)
    observed = ~np.isnan(rows.coded[:, coding.first_columns])
    trial_of_cell = rng.random(observed.shape) // _HIDDEN_SHARE
    hidden = np.vstack([observed & (trial_of_cell == trial) for trial in range(n_trials)])
    return np.tile(np.arange(n_rows), n_trials), hidden


def _inflate(stacker: Stacker, inflation: float) -> Stacker:
    """Widen a quantity's predictive distribution by this factor. Classes are left as they are."""
    if isinstance(stacker, NumericStacker):
        return stacker._replace(residual_quantiles=inflation * stacker.residual_quantiles)
    return stacker


class _NumericTrial(NamedTuple):
    """The n hidden cells of one quantity."""

    predictions: BasePredictions  # (M, n)
    truth: np.ndarray  # (n,)

    def error_gram(self) -> np.ndarray:
        """(M, M): the inner products of the members' errors, in units of the best member's mean squared error."""
        errors = self.predictions.means - self.truth
        if not len(self.truth):
            return np.zeros((len(errors), len(errors)))
        return errors @ errors.T / (np.mean(errors**2, 1).min() + 1e-12)

    def standardised_residuals(self, weights: np.ndarray) -> np.ndarray:
        mean, std = self.predictions.combine(weights)
        return (self.truth - mean) / std


def _shrunk_weights(trials: dict[int, _NumericTrial], n_members: int) -> dict[int, np.ndarray]:
    """Each quantity's weights, shrunk towards those of all the quantities together."""
    grams = {j: trial.error_gram() for j, trial in trials.items()}
    n_cells = sum(len(trial.truth) for trial in trials.values())
    # Two imaginary cells with independent errors keep this positive definite.
    pooled_gram = sum(grams.values(), start=2 * np.eye(n_members)) / (n_cells + 2)
    return {j: convex_weights(gram + _WEIGHT_PRIOR_CELLS * pooled_gram) for j, gram in grams.items()}


def _fit_numeric_stackers(trials: dict[int, _NumericTrial], weights: dict[int, np.ndarray]) -> dict[int, Stacker]:
    """Give each quantity its weights, and residual quantiles that are shrunk towards those of all the quantities."""
    residuals = {j: trial.standardised_residuals(weights[j]) for j, trial in trials.items()}
    all_residuals = np.concatenate([np.zeros(0), *residuals.values()])
    pooled_quantiles = _shrunk_quantiles(all_residuals, prior=ndtri(QUANTILE_LEVELS))
    return {j: NumericStacker(weights[j], _shrunk_quantiles(residuals[j], prior=pooled_quantiles)) for j in trials}


def convex_weights(gram: np.ndarray) -> np.ndarray:
    """The non-negative weights with a sum of one that minimise w' G w, by non-negative least squares."""
    root = np.linalg.cholesky(gram / gram.trace() + 1e-9 * np.eye(len(gram)))
    weights, _ = nnls(root.T, np.linalg.solve(root, np.ones(len(gram))))
    return weights / weights.sum()


def _shrunk_quantiles(residuals: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The residuals' quantiles at the QUANTILE_LEVELS, shrunk towards the prior's, and shifted to a mean of zero."""
    n_residuals = len(residuals)
    if not n_residuals:
        return prior
    empirical = np.quantile(residuals, QUANTILE_LEVELS, method="weibull")
    # At levels that so few residuals cannot show, the tails are at least as heavy as the prior's.
    is_beyond_data = np.minimum(QUANTILE_LEVELS, 1 - QUANTILE_LEVELS) * (n_residuals + 1) < 1
    empirical = np.where(is_beyond_data & (np.abs(prior) > np.abs(empirical)), prior, empirical)
    weight = n_residuals / (n_residuals + _RESIDUAL_PRIOR_CELLS)
    quantiles = np.sort(weight * empirical + (1 - weight) * prior)
    return quantiles - quantiles[_EVEN_LEVELS].mean()


class _ClassTrial(NamedTuple):
    """The n hidden cells of one column of classes, with K indicators."""

    log_shares: np.ndarray  # (K,), the regression's offsets
    features: np.ndarray  # (n, K, 2 M)
    coded: np.ndarray  # (n, K), the true centred indicators


def _class_features(coder: ClassCoder, predictions: BasePredictions) -> np.ndarray:
    """(N, K, 2 M): each member's mean of each indicator, as a log probability ratio and as a linear discriminant."""
    smoothing = _MIN_PROBABILITY * np.sqrt(coder.centre)
    probabilities = (predictions.means + coder.centre).clip(0, 1) + smoothing
    log_ratios = np.log(probabilities / (coder.centre + smoothing))
    discriminants = predictions.means / (predictions.variances + coder.floor)
    return np.moveaxis(np.concatenate([log_ratios, discriminants]), 0, -1)


def _fit_class_stackers(trials: dict[int, _ClassTrial], n_members: int) -> dict[int, Stacker]:
    """Fit one regression to all the columns of classes, and use its weights as the prior mean for each of them."""
    plain_average = np.concatenate([np.full(n_members, 1 / n_members), np.zeros(n_members)])
    pooled = _fit_logistic(list(trials.values()), plain_average, _POOLED_PRECISION)
    return {j: ClassStacker(_fit_logistic([trial], pooled, _COLUMN_PRECISION)) for j, trial in trials.items()}


def _fit_logistic(trials: list[_ClassTrial], prior_mean: np.ndarray, prior_precision: float) -> np.ndarray:
    """The most probable non-negative weights of a multinomial logistic regression, under a normal prior."""

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss = prior_precision * ((weights - prior_mean) ** 2).sum() / 2
        gradient = prior_precision * (weights - prior_mean)
        for trial in trials:
            log_probabilities = log_softmax(trial.log_shares + trial.features @ weights, axis=1)
            one_hot = trial.coded + np.exp(trial.log_shares)
            loss -= (one_hot * log_probabilities).sum()
            gradient += np.tensordot(np.exp(log_probabilities) - one_hot, trial.features)
        return loss, gradient

    return minimize(loss_and_gradient, prior_mean, jac=True, bounds=[(0, None)] * len(prior_mean), tol=1e-6).x
