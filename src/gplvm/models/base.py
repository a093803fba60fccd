"""What every latent variable model offers, written once in terms of a few engine-unit methods."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from gplvm.fitting.placement import Placement
from gplvm.models import counts, inputs
from gplvm.models.columns import Columns, look_independent, warn_if_dominated
from gplvm.models.covariates import Covariates, classes_of
from gplvm.models.memory import Plan
from gplvm.models.rows import RowPrior, Rows
from gplvm.models.source import Source
from gplvm.models.training import Survey, Table, sampled


class LatentModel(TransformerMixin, BaseEstimator, ABC):
    """A model that maps rows to latent points and back."""

    standardize: bool | str
    embedding_: np.ndarray
    _origin: np.ndarray | float = 0.0  # the engine's latent points are measured from here
    _counts: counts.Counts | None = None
    _learns_scales = False

    @abstractmethod
    def fit(self, Y: ArrayLike, y: None = None) -> Self:
        """Fit the model to the rows of `Y`."""

    @abstractmethod
    def _place(self, rows: Rows) -> Placement:
        """The posterior of each row, in engine units."""

    @abstractmethod
    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each varying column at each latent point, in engine units."""

    @abstractmethod
    def _draw(self, n_samples: int, rng: np.random.RandomState) -> np.ndarray:
        """Latent points from the model's density."""

    def _embed(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each row's latent point."""
        return self._place(rows)[:2]

    def _embed_mean(self, rows: Rows) -> np.ndarray:
        return self._embed(rows)[0]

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
        size_factors: ArrayLike | None = None,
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
        size_factors : float or array-like, optional
            For a model of counts, these rows' sizes, on the scale of those in `fit`. By default they come from the
            rows' totals, unless `fit` was given one number for all.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), or two of them
        """
        blocks = self._new_rows(self._source(Y), prior_mean, prior_std, covariates, size_factors)
        if not return_std:
            return np.vstack([self._embed_mean(rows) for rows in blocks]) + self._origin
        mean, var = map(np.vstack, zip(*map(self._embed, blocks), strict=True))
        return mean + self._origin, np.sqrt(var)

    def inverse_transform(self, H: ArrayLike, return_std: bool = False) -> Any:
        """The data that the model expects at latent points, in its original units for average covariates and size.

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
        size_factors: ArrayLike | None = None,
    ) -> Any:
        """Fill the gaps in rows. Takes the arguments of `transform`.

        Returns
        -------
        ndarray or DataFrame, or two of them
            Observed entries come back untouched, with a standard deviation of zero. A DataFrame
            keeps its index and columns, a sparse matrix stays sparse, and floating-point data keeps its type.
        """
        source = self._source(Y)
        blocks = self._new_rows(source, prior_mean, prior_std, covariates, size_factors)
        gappy = (rows.take(np.isnan(rows.given).any(1)) for rows in blocks)
        result = self._completed(source, ((rows, *self._place(rows)[2:4]) for rows in gappy if len(rows.given)))
        return result if return_std else result[0]

    def score_samples(
        self,
        Y: ArrayLike,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
    ) -> np.ndarray:
        """The log density of each row's observed entries, in the data's units. Constant columns do not count."""
        blocks = self._new_rows(self._source(Y), prior_mean, prior_std, covariates, size_factors)
        return np.hstack([self._place(rows).log_density + self._columns.log_jacobian(rows.values) for rows in blocks])

    def score(
        self,
        Y: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
    ) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(Y, covariates=covariates, size_factors=size_factors).mean())

    def sample(self, n: int = 1, random_state: Any = None) -> np.ndarray:
        """Generate `n` new rows, observation noise included, as an array of shape (n, n_columns)."""
        check_is_fitted(self)
        inputs.whole_number("n", n)
        rng = check_random_state(random_state)
        mean, var = self._predict(self._draw(n, rng))
        if self._counts:
            return self._columns.mean_to_user(counts.draw_counts(mean, var, rng))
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
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _training_source(self, Y: ArrayLike, *, of_counts: bool = False) -> Source:
        """Forget any earlier fit, and take the table's columns."""
        for name in list(vars(self)):
            if name in ("_counts", "_encoder") or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)
        if isinstance(self.standardize, str) and not (self._learns_scales and self.standardize == "learn"):
            choices = 'True, False or "learn"' if self._learns_scales else "True or False"
            raise ValueError(f"standardize must be {choices}, not {self.standardize!r}.")
        return Source(self, Y, fitting=True, counts=of_counts)

    def _training_table(
        self, source: Source, covariates: Any, prior: RowPrior, factors: np.ndarray, plan: Plan | None, seed: int = 0
    ) -> Table:
        """Learn the covariates' effects and the columns' units. Without a plan, the sample is every row."""
        sample = sampled(len(source), plan, classes_of(covariates, len(source)), seed)
        given = self._as_normal(source.read(sample) if plan else source.whole(), factors[sample])
        self._covariates = Covariates.of(covariates, given, prior[0], sample)
        design, effects = self._covariates.design(covariates, len(source)), self._covariates.effects
        given = given - design[sample] @ effects
        blocks = (self._as_normal(source.read(b), factors[b]) - design[b] @ effects for b in source.blocks())
        survey = Survey.of([given] if len(sample) == len(source) else blocks)
        for column in np.flatnonzero(survey.counts == 0)[:1]:
            raise ValueError(
                f"Column {inputs.column_name(self, column)} is empty. Drop it, since it has nothing to fit."
            )
        self._columns = Columns.of(survey.mean, survey.std, standardize=bool(self.standardize))
        self.mean_, self.scale_ = self._columns.mean, self._columns.scale
        values = self._columns.to_engine(given)
        warn_if_dominated(self._columns, survey.std, partial(inputs.column_name, self))
        if self._looks_like_noise(values):
            warnings.warn(
                "No structure was found: the columns look like independent noise, so the map may mean nothing. "
                "Check the data, or add rows.",
                stacklevel=3,
            )
        return Table(source, design, factors, survey, sample, values)

    def _as_normal(self, given: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return self._counts.logged(given, factors) if self._counts else given

    def _looks_like_noise(self, values: np.ndarray) -> bool:
        return look_independent(values)

    def _source(self, Y: ArrayLike) -> Source:
        check_is_fitted(self)
        return Source(self, Y, fitting=False, counts=bool(self._counts))

    def _new_rows(
        self,
        source: Source,
        prior_mean: ArrayLike | None,
        prior_std: ArrayLike | None,
        covariates: Any,
        size_factors: ArrayLike | None,
    ) -> Iterator[Rows]:
        design = self._covariates.design(covariates, len(source))
        mean, var = inputs.row_prior(prior_mean, prior_std, len(source))
        factors = counts.size_factors(size_factors, len(source), counts=bool(self._counts))
        if size_factors is None and self._counts and self._counts.given and not self._counts.equal:
            warnings.warn(
                "The model was fitted with size factors, but these rows have none, so their totals stand in. "
                "Give size_factors (--size-factors on the command line) to treat them alike.",
                stacklevel=3,
            )
        return (self._rows(source.read(b), design[b], factors[b], (mean[b], var[b])) for b in source.blocks())

    def _rows(self, given: np.ndarray, design: np.ndarray, factors: np.ndarray, prior: RowPrior) -> Rows:
        shift, varying = design @ self._covariates.effects, self._columns.varying
        if not self._counts:
            return Rows(given, shift, self._columns.to_engine(given - shift), None, prior)
        offset = self._counts.offsets(given, factors, varying) + shift[:, varying]
        return Rows(given, 0 * shift, given[:, varying], offset, prior)

    def _completed(self, source: Source, blocks: Iterable[tuple[Rows, np.ndarray, np.ndarray]]) -> tuple[Any, Any]:
        """The caller's table with its gaps filled from engine means and variances, and their standard deviations."""
        fills, spreads = [np.zeros(0)], [np.zeros(0)]
        for rows, mean, var in blocks:
            fills.append((self._columns.mean_to_user(mean) + rows.shift)[np.isnan(rows.given)])
            spreads.append(self._columns.std_to_user(var)[np.isnan(rows.given)])
        return source.completed(np.concatenate(fills), np.concatenate(spreads))

    def _store_noise(self, noise: np.ndarray) -> None:
        """From one engine variance, or one for each varying column."""
        self.noise_std_ = self._columns.std_to_user(np.broadcast_to(noise, self._columns.varying.sum()))
        shared = float(noise[0] * self._columns.unit**2)
        self.noise_variance_ = (self.noise_std_ / self.scale_) ** 2 if len(noise) > 1 else shared
