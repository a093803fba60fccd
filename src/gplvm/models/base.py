"""What every latent variable model offers, written once in terms of a few engine-unit methods."""

import warnings
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from gplvm.fitting.placement import Placement
from gplvm.models import inputs
from gplvm.models.columns import Columns, look_independent, warn_if_dominated
from gplvm.models.covariates import Covariates

RowPrior = tuple[np.ndarray, np.ndarray]


class LatentModel(TransformerMixin, BaseEstimator, ABC):
    """A model that maps rows to latent points and back."""

    standardize: bool | str
    embedding_: np.ndarray
    _origin: np.ndarray | float = 0.0  # the engine's latent points are measured from here
    _learns_scales = False

    @abstractmethod
    def fit(self, Y: ArrayLike, y: None = None) -> Self:
        """Fit the model to the rows of `Y`."""

    @abstractmethod
    def _place(self, values: np.ndarray, prior: RowPrior) -> Placement:
        """The posterior of each row, in engine units."""

    @abstractmethod
    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each varying column at each latent point, in engine units."""

    @abstractmethod
    def _draw(self, n_samples: int, rng: np.random.RandomState) -> np.ndarray:
        """Latent points from the model's density."""

    def _embed(self, values: np.ndarray, prior: RowPrior) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each row's latent point."""
        return self._place(values, prior)[:2]

    def fit_transform(self, Y: ArrayLike, y: None = None, **fit_params: Any) -> Any:
        """Fit the model, and return `embedding_`. Takes the arguments of `fit`."""
        return self.fit(Y, y, **fit_params).embedding_.copy()

    def transform(
        self,
        Y: ArrayLike,
        return_std: bool = False,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Any:
        """Place rows on the map, each on its own.

        Parameters
        ----------
        Y : array-like of shape (n_rows, n_columns)
            NaN means missing. A row with no entries gets the prior.
        return_std : bool
            Also return standard deviations. They widen when a row could lie in several places.
        prior_mean, prior_std : array-like, optional
            A normal prior for each row on the first dimensions, as in `BayesianGPLVM.fit`.
        covariates : array-like or DataFrame, optional
            These rows' values of the covariates that the model was fitted with.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), or two of them
        """
        *_, values, prior = self._new_rows(Y, prior_mean, prior_std, covariates)
        mean, var = self._embed(values, prior)
        mean = mean + self._origin
        return (mean, np.sqrt(var)) if return_std else mean

    def inverse_transform(self, H: ArrayLike, return_std: bool = False) -> Any:
        """The data that the model expects at latent points, in its original units and for average covariates.

        Parameters
        ----------
        H : array-like of shape (n_points, n_dimensions)
        return_std : bool
            Also return standard deviations, which include the observation noise.

        Returns
        -------
        ndarray of shape (n_points, n_columns), or two of them
        """
        check_is_fitted(self)
        points, n_dims = check_array(H, dtype=np.float64, input_name="H"), self.embedding_.shape[1]
        if points.shape[1] != n_dims:
            raise ValueError(f"H has {points.shape[1]} columns. Give one for each of the {n_dims} latent dimensions.")
        mean, var = self._predict(points - self._origin)
        mean = self._columns.mean_to_user(mean)
        return (mean, self._columns.std_to_user(var)) if return_std else mean

    def impute(
        self,
        Y: ArrayLike,
        return_std: bool = False,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Any:
        """Fill the gaps in rows. Takes the arguments of `transform`.

        Returns
        -------
        ndarray or DataFrame, or two of them
            Observed entries come back untouched, with a standard deviation of zero. A DataFrame
            keeps its index and columns, and floating-point data keeps its type.
        """
        given, shift, values, prior = self._new_rows(Y, prior_mean, prior_std, covariates)
        placement = self._place(values, prior)
        result = self._completed(Y, given, shift, placement.filled, placement.filled_var)
        return result if return_std else result[0]

    def score_samples(
        self,
        Y: ArrayLike,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
    ) -> np.ndarray:
        """The log density of each row's observed entries, in the data's units. Constant columns do not count."""
        *_, values, prior = self._new_rows(Y, prior_mean, prior_std, covariates)
        return self._place(values, prior).log_density + self._columns.log_jacobian(values)

    def score(self, Y: ArrayLike, y: None = None, *, covariates: Any = None) -> float:  # noqa: ARG002 - scikit-learn passes y
        """The mean of `score_samples`."""
        return float(self.score_samples(Y, covariates=covariates).mean())

    def sample(self, n: int = 1, random_state: Any = None) -> np.ndarray:
        """Generate `n` new rows, observation noise included, as an array of shape (n, n_columns)."""
        check_is_fitted(self)
        inputs.whole_number("n", n)
        rng = check_random_state(random_state)
        mean, var = self._predict(self._draw(n, rng))
        return self._columns.mean_to_user(mean + np.sqrt(var) * rng.standard_normal(mean.shape))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the latent dimensions: h1, h2 and so on."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return np.array([f"h{q + 1}" for q in range(self.embedding_.shape[1])], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "embedding_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training_rows(
        self, Y: ArrayLike, covariates: Any, prior_mean: ArrayLike | None = None, prior_std: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray, RowPrior]:
        """Forget any earlier fit and learn the columns' units. Returns engine values, their design and their prior."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        if isinstance(self.standardize, str) and not (self._learns_scales and self.standardize == "learn"):
            choices = 'True, False or "learn"' if self._learns_scales else "True or False"
            raise ValueError(f"standardize must be {choices}, not {self.standardize!r}.")
        given = inputs.table(self, Y, fitting=True)
        prior = inputs.row_prior(prior_mean, prior_std, len(given))
        self._covariates = Covariates.of(covariates, given, prior[0])
        design = self._covariates.design(covariates, len(given))
        given = given - design @ self._covariates.effects
        self._columns = Columns.of(given, standardize=bool(self.standardize))
        self.mean_, self.scale_ = self._columns.mean, self._columns.scale
        values = self._columns.to_engine(given)
        warn_if_dominated(self._columns, values, partial(inputs.column_name, self))
        if self._looks_like_noise(values):
            warnings.warn(
                "No structure was found: the columns look like independent noise, so the map may mean nothing. "
                "Check the data, or add rows.",
                stacklevel=3,
            )
        return values, design, prior

    def _looks_like_noise(self, values: np.ndarray) -> bool:
        return look_independent(values)

    def _new_rows(
        self, Y: ArrayLike, prior_mean: ArrayLike | None, prior_std: ArrayLike | None, covariates: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, RowPrior]:
        """The rows as given, the effect of their covariates, their engine values and their prior."""
        check_is_fitted(self)
        given = inputs.table(self, Y, fitting=False)
        shift = self._covariates.design(covariates, len(given)) @ self._covariates.effects
        return given, shift, self._columns.to_engine(given - shift), inputs.row_prior(prior_mean, prior_std, len(given))

    def _completed(self, Y: Any, given: np.ndarray, shift: np.ndarray, mean: np.ndarray, var: np.ndarray) -> tuple:
        """The caller's table with its gaps filled from engine values, and their standard deviations."""
        gaps = np.isnan(given)
        filled = _filled_like(Y, np.where(gaps, self._columns.mean_to_user(mean) + shift, given), gaps)
        std = gaps * self._columns.std_to_user(var)
        return filled, pd.DataFrame(std, Y.index, Y.columns) if isinstance(Y, pd.DataFrame) else std

    def _store_noise(self, noise: np.ndarray) -> None:
        """From one engine variance, or one for each varying column."""
        self.noise_std_ = self._columns.std_to_user(np.broadcast_to(noise, self._columns.varying.sum()))
        shared = float(noise[0] * self._columns.unit**2)
        self.noise_variance_ = (self.noise_std_ / self.scale_) ** 2 if len(noise) > 1 else shared


def _filled_like(Y: Any, filled: np.ndarray, gaps: np.ndarray) -> Any:
    """The filled table as the caller's kind of table. An integer column that had gaps becomes float."""
    if not isinstance(Y, pd.DataFrame):
        dtype = np.asarray(Y).dtype
        return filled.astype(dtype) if dtype.kind == "f" else filled if gaps.any() else np.array(Y)
    frame = Y.copy()
    for column in np.flatnonzero(gaps.any(0)):
        dtype = Y.dtypes.iloc[column]
        frame.isetitem(column, pd.Series(filled[:, column], Y.index, dtype if dtype.kind == "f" else float))
    return frame
