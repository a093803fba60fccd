"""The Bayesian GPLVM with a prior over time."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gplvm.core.dynamics import time_steps
from gplvm.core.parameters import Parameters
from gplvm.core.priors import evidence, with_prior
from gplvm.fitting.paths import follow, predict_along
from gplvm.fitting.placement import Placement
from gplvm.fitting.precision import compiled
from gplvm.fitting.problem import Problem
from gplvm.fitting.series import Residuals, smoothed
from gplvm.models import inputs, timing
from gplvm.models.bayesian import BayesianGPLVM
from gplvm.models.rows import Rows
from gplvm.models.source import Source
from gplvm.models.training import Training

_with_prior = compiled(with_prior)


class Timeline(NamedTuple):
    """The training rows in time, in their given order. An empty row has no evidence."""

    rates: np.ndarray  # (2, Q), the decay and frequency of each dimension
    clock: np.ndarray  # (N, 2)
    values: np.ndarray  # (N, D)
    precision: np.ndarray  # (N, Q), of each row's own evidence on its latent point
    centre: np.ndarray  # (N, Q), where that evidence points


class DynamicalGPLVM(BayesianGPLVM):
    """A Bayesian GPLVM for series, whose latent points move smoothly in time (Damianou, Titsias and Lawrence, 2016).

    Each latent dimension is a Gaussian process over time, independent between sequences. It learns how long it
    remembers and whether it oscillates, so it can carry a cycle through a gap or into the future. The cost is
    linear in the rows.

    Parameters
    ----------
    n_components, kernel, n_inducing, noise, standardize, n_starts, max_iter, random_state, progress
        As in `BayesianGPLVM`, but without the periodic kernel: a cycle becomes a loop on the map.

    Attributes
    ----------
    timescales_, periods_ : ndarray of shape (n_dimensions,)
        In the units of `times`, how long each dimension takes to forget by a factor of e, and the period of its
        oscillation. With a period far beyond the timescale, its prior is the Matérn 3/2 kernel.
    sequences_ : ndarray
        The labels of the training sequences.
    embedding_, embedding_std_, elbo_, and the rest
        As in `BayesianGPLVM`. `score_samples` and `sample` treat each row on its own.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.arange(100) / 4
    >>> noise = 0.02 * np.random.default_rng(0).standard_normal((100, 3))
    >>> Y = np.column_stack([np.sin(t), np.cos(t), np.sin(2 * t)]) + noise
    >>> model = DynamicalGPLVM(2, n_inducing=20, n_starts=2, random_state=0).fit(Y, times=t)
    >>> model.predict([8 * np.pi + 1]).round(1)
    array([[0.8, 0.5, 0.9]])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str | Sequence[str] = "rbf",
        n_inducing: int = 50,
        noise: str = "shared",
        standardize: bool | str = False,
        n_starts: int | None = None,
        max_iter: int = 1000,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.n_inducing = n_inducing
        self.noise = noise
        self.standardize = standardize
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.random_state = random_state
        self.progress = progress

    def fit(  # type: ignore[override]
        self,
        Y: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        times: ArrayLike | None = None,
        sequences: ArrayLike | None = None,
        covariates: Any = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        Y : array-like of shape (n_rows, n_columns)
            NaN means missing.
        y : None
            Unused, as scikit-learn requires.
        times : array-like of shape (n_rows,), optional
            Numbers in any unit, or dates, which count in seconds. They may be uneven, repeated and in any order.
            By default the rows of each sequence are at 0, 1, 2 and so on.
        sequences : array-like of shape (n_rows,), optional
            A label for each row's sequence. By default there is one.
        covariates, checkpoint
            As in `BayesianGPLVM.fit`.

        Returns
        -------
        self
        """

        def validated(seed: int) -> Training:
            if "periodic" in inputs.kernel_names(self.kernel):
                raise ValueError('DynamicalGPLVM has no periodic kernel. Use "rbf": it finds cycles by itself.')
            training = self._training(Y, None, None, covariates, None, seed)
            problem = training.problem
            numbers, self.sequences_ = timing.numbered(sequences, len(problem.values))
            self._dated = timing.are_dates(times)
            self._step = timing.typical_step(timing.clock_of(times, numbers, 1))  # the engine's unit of time
            clock = timing.clock_of(times, numbers, self._step)
            return training._replace(problem=problem._replace(prior=problem.prior._replace(clock=clock)))

        return self._fit(validated, checkpoint)

    def transform(  # type: ignore[override]
        self,
        Y: ArrayLike,
        return_std: bool = False,
        *,
        times: ArrayLike | None = None,
        sequences: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Any:
        """Place new sequences on the map. A row's neighbours in time help to place it, even if it is empty.

        Parameters
        ----------
        Y : array-like of shape (n_rows, n_columns)
        return_std : bool
            Also return standard deviations.
        times, sequences, covariates
            As in `fit`, with times in the same units. Without them, rows are the training rows' typical step apart.
            Every sequence counts as new, whatever its label.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), or two of them
        """
        values = self._all_rows(self._source(Y), covariates).values
        mean, covariance = self._paths(values, self._clock(times, sequences, len(values)))
        return (mean, np.sqrt(np.einsum("nqq->nq", covariance))) if return_std else mean

    def impute(  # type: ignore[override]
        self,
        Y: ArrayLike,
        return_std: bool = False,
        *,
        times: ArrayLike | None = None,
        sequences: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Any:
        """Fill the gaps in sequences, from the other columns and from the rows around. Takes `transform`'s arguments.

        Returns
        -------
        ndarray or DataFrame, or two of them
            Observed entries come back untouched, with a standard deviation of zero.
        """
        source = self._source(Y)
        rows, clock = self._all_rows(source, covariates), self._clock(times, sequences, len(source))
        result = self._completed(source, [(rows, *self._along(rows.values, clock, *self._paths(rows.values, clock)))])
        return result if return_std else result[0]

    def predict(
        self, times: ArrayLike, sequence: Any = None, return_std: bool = False, *, covariates: Any = None
    ) -> Any:
        """The data that a training sequence would have at other times: between its rows, before or after.

        Parameters
        ----------
        times : array-like of shape (n_times,)
        sequence : label, optional
            One of `sequences_`, if there are several.
        return_std : bool
            Also return standard deviations, which include the observation noise.
        covariates : array-like or DataFrame, optional
            Their values at those times, if the model was fitted with any. By default, their average.

        Returns
        -------
        ndarray of shape (n_times, n_columns), or two of them
        """
        check_is_fitted(self)
        labels, line, times = list(self.sequences_), self._timeline, np.array([times]) if np.ndim(times) == 0 else times
        label = labels[0] if sequence is None and len(labels) == 1 else timing.plain_label(sequence)
        if label not in labels:
            raise ValueError(f"sequence is {sequence!r}. Give one of the training sequences: {str(labels)[:200]}")
        number, n_new = labels.index(label), np.shape(times)[0]
        known = line.clock[:, 0] == number
        clock = np.vstack([self._clock_of(times, np.full(n_new, number)), line.clock[known]])
        values, precision, centre = (
            np.pad(part[known], ((n_new, 0), (0, 0)), constant_values=nothing)
            for part, nothing in [(line.values, np.nan), (line.precision, 0), (line.centre, 0)]
        )
        mean, var = _marginals(line.rates, clock, precision, centre)
        mean, var = self._along(values, clock, mean, var[:, None] * np.eye(var.shape[1]))
        mean, std = self._columns.mean_to_user(mean[:n_new]), self._columns.std_to_user(var[:n_new])
        if covariates is not None:
            mean += self._covariates.design(covariates, n_new) @ self._covariates.effects
        return (mean, std) if return_std else mean

    def _all_rows(self, source: Source, covariates: Any) -> Rows:
        design, prior = self._covariates.design(covariates, len(source)), inputs.row_prior(None, None, len(source))
        return self._rows(source.whole(), design, np.ones(len(source)), prior)

    def _clock(self, times: ArrayLike | None, sequences: ArrayLike | None, n_rows: int) -> np.ndarray:
        return self._clock_of(times, timing.numbered(sequences, n_rows)[0])

    def _clock_of(self, times: ArrayLike | None, numbers: np.ndarray) -> np.ndarray:
        clock = timing.clock_of(times, numbers, self._step)
        if times is not None and timing.are_dates(times) != self._dated:
            kind = "dates" if self._dated else "numbers"
            raise ValueError(f"The model was fitted with {kind} as its times. Give these times as {kind} too.")
        return clock

    def _looks_like_noise(self, values: np.ndarray) -> bool:
        """Columns that are independent of each other may still follow their own past."""
        values = np.nan_to_num(values)
        memory = (values[1:] * values[:-1]).sum() / (values**2).sum()
        return super()._looks_like_noise(values) and memory < 3 / np.sqrt(values.size)

    def _paths(self, values: np.ndarray, clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of each row's latent point."""
        alone = self._place(Rows.plain(values))
        f = self._posterior._replace(noise=self._residuals.effective_noise)
        mean, covariance = np.empty_like(alone.latent), np.empty((len(values), *[len(f.lengthscales)] * 2))
        for rows, steps in timing.each_sequence(clock):
            start = Placement(*(part[rows] for part in alone))
            mean[rows], covariance[rows] = follow(f, self._timeline.rates, steps, values[rows], start)
        return mean, covariance

    def _along(self, values: np.ndarray, clock: np.ndarray, *path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance in the gaps: the mapping along the path, corrected by how it misses nearby."""
        mean, var = predict_along(self._posterior, *path)
        for rows, steps in timing.each_sequence(clock):
            correction, spread = self._residuals.interpolate(steps, values[rows] - mean[rows])
            mean[rows], var[rows] = mean[rows] + correction, var[rows] + spread
        return mean, var

    def _fitted_rows(self, whole: Problem) -> np.ndarray:
        order = timing.in_order(whole.prior.clock)
        return order[np.isin(order, super()._fitted_rows(whole))]

    def _choose_dimensions(self, problem: Problem, p: Parameters, n_pinned: int) -> np.ndarray:
        return super()._choose_dimensions(problem, _with_prior(problem.kernel, problem.prior, p)[0], n_pinned)

    def _store(self, whole: Problem, rows: np.ndarray, p: Parameters, seed: int) -> None:
        super()._store(whole, rows, p, seed)
        step, rates, clock = self._step, p.dynamics[1:], whole.prior.clock
        precision, centre = np.zeros((2, *self.embedding_.shape))
        precision[rows], centre[rows] = evidence(p), p.mean
        self._timeline = Timeline(rates, clock, whole.values, precision, centre)
        self.timescales_, self.periods_ = step / rates[0], 2 * np.pi * step / rates[1]
        if len(rows) < len(clock):
            self.embedding_, var = _marginals(rates, clock, precision, centre)
            self.embedding_std_ = np.sqrt(var)
        misses = whole.values[rows] - self._predict(self.embedding_[rows])[0]
        self._residuals = Residuals.of(time_steps(np, clock[rows]), misses, self._posterior.noise)


def _marginals(rates: np.ndarray, clock: np.ndarray, precision: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The mean and variance of each latent point, for rows in any order."""
    order, result = timing.in_order(clock), np.empty((2, *centre.shape))
    result[:, order] = smoothed(time_steps(np, clock[order]), rates, precision[order], centre[order])
    return result
