"""The estimator of the Bayesian GPLVM with a prior over time (Damianou, Titsias and Lawrence, 2016)."""

from collections.abc import Sequence
from copy import copy
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gplvm.core.kernels import FAMILIES
from gplvm.data import timing
from gplvm.data.units import PerRow
from gplvm.fitting.fit import fit_series
from gplvm.fitting.settings import Settings
from gplvm.maps.interface import Estimate
from gplvm.maps.series.map import SeriesMap
from gplvm.models.base import LatentModel, as_result, read_rows, with_refits
from gplvm.models.bayesian import BayesianGPLVM
from gplvm.models.gaussian_process import warm_start


class DynamicalGPLVM(BayesianGPLVM):
    """A Bayesian GPLVM for series, whose latent points move smoothly in time (Damianou, Titsias and Lawrence, 2016).

    Each latent dimension is a Gaussian process over time, independent between sequences. It learns each one's
    timescale and whether it oscillates, so it can carry a cycle through missing rows or into the future. The cost is
    linear in the rows.

    Parameters
    ----------
    n_components, kernel, n_inducing, noise, standardize, n_starts, max_iter, random_state, progress
        As in `BayesianGPLVM`, but without the periodic kernel: a cycle becomes a loop on the map. The model does not
        grow by itself, so set `n_components` and `n_inducing` to go beyond 10 dimensions.

    Attributes
    ----------
    timescales_, periods_ : ndarray of shape (n_dimensions,)
        In the units of `times`, the inverse of each dimension's rate of decay, and the period of its
        oscillation. With a period far beyond the timescale, its prior is the Matérn 3/2 kernel.
    sequences_ : ndarray
        The labels of the training sequences.
    embedding_, embedding_std_, posterior_std_, elbo_, and the rest
        As in `BayesianGPLVM`. `score_samples` and `sample` treat each row on its own.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.arange(100) / 4
    >>> noise = 0.02 * np.random.default_rng(0).standard_normal((100, 3))
    >>> X = np.column_stack([np.sin(t), np.cos(t), np.sin(2 * t)]) + noise
    >>> model = DynamicalGPLVM(2, n_inducing=20, n_starts=2, random_state=0).fit(X, times=t)
    >>> model.predict([8 * np.pi + 1]).round(1)
    array([[0.8, 0.5, 0.9]])
    """

    map_: SeriesMap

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
        X: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        times: ArrayLike | None = None,
        sequences: ArrayLike | None = None,
        covariates: Any = None,
        checkpoint: str | PathLike[str] | None = None,
        init: ArrayLike | LatentModel | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            NaN means missing.
        y : None
            Unused, as scikit-learn requires.
        times : array-like of shape (n_rows,), optional
            Numbers in any unit, or dates, which count in seconds. They may be uneven, repeated and in any order.
            By default the rows of each sequence are at 0, 1, 2 and so on.
        sequences : array-like of shape (n_rows,), optional
            A label for each row's sequence. By default there is one.
        covariates, checkpoint, init
            As in `BayesianGPLVM.fit`.

        Returns
        -------
        self
        """
        settings = self._settings()
        per_row = PerRow(covariates=covariates)
        start = warm_start(init, X, per_row)
        earlier = copy(init)
        source = self._training_source(X)
        self._keep_fit(fit_series(source, covariates, settings, self._resumable(checkpoint), times, sequences, start))
        self._inherit_refits(earlier)
        self._calibrate(source, per_row)

        decay, frequency = self.map_.timeline.rates
        step = self.map_.time_unit.step
        self.timescales_ = step / decay
        self.periods_ = 2 * np.pi * step / frequency
        _, self.sequences_ = timing.number_sequences(sequences, len(source))
        return self

    def transform(  # type: ignore[override]
        self,
        X: ArrayLike,
        return_std: bool = False,
        *,
        times: ArrayLike | None = None,
        sequences: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Any:
        """Place new sequences on the map. A row's neighbours in time help to place it, even if it is empty.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
        return_std : bool
            Also return standard deviations.
        times, sequences, covariates
            As in `fit`, with times in the same units. Without them, rows are the training rows' typical step apart.
            Every sequence counts as new, whatever its label.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), or two of them
        """
        source = read_rows(self, X).source
        result = self.map_.transform_sequences(source, times, sequences, covariates)
        return as_result(with_refits(self, Estimate(*result)), return_std)

    def impute(  # type: ignore[override]
        self,
        X: ArrayLike,
        return_std: bool = False,
        *,
        times: ArrayLike | None = None,
        sequences: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Any:
        """Fill missing values from the other columns, and from the rows around. Takes the arguments of `transform`.

        Returns
        -------
        ndarray or DataFrame, or two of them
            Observed entries come back untouched, with a standard deviation of zero.
        """
        source = read_rows(self, X).source
        result = self.map_.impute_sequences(source, times, sequences, covariates)
        return as_result(Estimate(*result), return_std)

    def predict(
        self, times: ArrayLike, sequence: Any = None, return_std: bool = False, *, covariates: Any = None
    ) -> Any:
        """The data that a training sequence would have at other times: between its rows, before or after.

        Before and after, it follows the sequence's trend as far as forecasts within the sequence support that.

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
        labels = list(self.sequences_)
        label = labels[0] if sequence is None and len(labels) == 1 else timing.plain_label(sequence)
        if label not in labels:
            raise ValueError(f"sequence is {sequence!r}. Give one of the training sequences: {str(labels)[:200]}")
        if np.ndim(times) == 0:
            times = np.array([times])
        result = self.map_.at_times(labels.index(label), times, covariates)
        return as_result(Estimate(*result), return_std)

    def _settings(self) -> Settings:
        settings = Settings(bayesian=True, methods=("full",), **self._arguments())
        if any(FAMILIES[name].circular for name in settings.kernel_names):
            raise ValueError('DynamicalGPLVM has no periodic kernel. Use "rbf": it finds cycles by itself.')
        return settings
