"""The base class of the estimators. Each of its methods checks its arguments, and then asks the fitted map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from gplvm.data import checks
from gplvm.data.inputs import has_text_names
from gplvm.data.units import PerRow
from gplvm.maps.disagreement import Refits, nearest_values, refit_variance, total_variance
from gplvm.maps.interface import Estimate, FittedMap

M = TypeVar("M", bound="LatentModel")

_NOTHING_PER_ROW = PerRow()


class MapEstimator(BaseEstimator):
    """An estimator that keeps what it has learnt as one unchanging value, `map_`. That is not public."""

    map_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map_")

    def _forget_fit(self) -> None:
        """Delete the attributes of any earlier fit, so that none outlives a fit that fails or does not set it."""
        for name in list(vars(self)):
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)


class LatentModel(TransformerMixin, MapEstimator, ABC):
    """A model that maps rows to latent points and back.

    A subclass gives `fit`. That sets the attributes below, and the final value of its objective as `elbo_` or
    `log_likelihood_`, whichever its map's description names.
    """

    map_: FittedMap
    embedding_: np.ndarray  # (N, Q), the training rows' latent points
    embedding_std_: np.ndarray  # (N, Q), of the posterior and of refits together
    relevance_: np.ndarray  # each dimension's share, of a total of one
    history_: np.ndarray  # (evaluations, 2): the seconds since the fit began, and the best objective so far
    converged_: bool

    # These two are not public, and a subclass need not set them.
    refit_std_: np.ndarray | None = None  # (N, Q), how far refits disagree, if that was measured
    layout_: np.ndarray | None = None  # (N, 4), what `project` gives, once that has computed a neighbour embedding

    _measures_refits = True  # which `without_refits` turns off

    @property
    def posterior_std_(self) -> np.ndarray:
        """The standard deviations of the training rows' posterior alone, without how far refits disagree."""
        if self.refit_std_ is None:
            return self.embedding_std_
        return np.sqrt(self.embedding_std_**2 - self.refit_std_**2)

    @abstractmethod
    def fit(self, X: Any, y: None = None) -> Self:
        """Fit the model to the rows of `X`."""

    def fit_transform(self, X: Any, y: None = None, **fit_params: Any) -> Any:
        """Fit the model, and return `embedding_`. Takes the arguments of `fit`."""
        return self.fit(X, y, **fit_params).embedding_.copy()

    def transform(self, X: Any, return_std: bool = False) -> Any:
        """Place rows on the map, each by itself, from the values that it has.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
        return_std : bool
            Also return standard deviations, which widen with a row's missing values.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), or two of them
        """
        return self._transform(read_rows(self, X), return_std)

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
        points = checks.latent_points(H, self.embedding_.shape[1])
        return as_result(self.map_.decode(points), return_std)

    def impute(self, X: Any, return_std: bool = False) -> Any:
        """Fill the missing values in rows. Every other cell comes back untouched.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
        return_std : bool
            Also return a table of standard deviations, which are zero for cells that were given.

        Returns
        -------
        DataFrame or ndarray, or two of them
        """
        rows = read_rows(self, X)
        return as_result(self.map_.fill(rows), return_std)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the latent dimensions: h1, h2 and so on."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return np.array(dimension_names(self.embedding_.shape[1]), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _transform(self, rows: Any, return_std: bool) -> Any:
        return tuple(with_refits(self, self.map_.embed(rows))) if return_std else self.map_.embed_mean(rows)

    def _add_refits(self, refits: Refits | None, periodic: Sequence[int] = ()) -> None:
        """Widen `embedding_std_`, which so far is the posterior's, by how far these refits disagree."""
        if refits is not None:
            self._widen_error_bars(refit_variance(self.embedding_, refits, periodic))

    def _widen_error_bars(self, refit_var: np.ndarray) -> None:
        posterior_var = self.embedding_std_**2
        total_var = total_variance(posterior_var, refit_var, self.embedding_)
        self.embedding_std_ = np.sqrt(total_var)
        self.refit_std_ = np.sqrt(total_var - posterior_var)

    def _summary(self) -> dict[str, Any]:
        """The results that `gplvm fit` writes into summary.json. A subclass may add to them."""
        objective = self.map_.description.objective.key
        return {objective: getattr(self, f"{objective}_"), "converged": self.converged_}


def read_rows(model: LatentModel, X: Any, per_row: PerRow = _NOTHING_PER_ROW) -> Any:
    """Check a table against a fitted model's columns, and return its rows as the model's map takes them."""
    check_is_fitted(model)
    return model.map_.read(model, X, per_row)


def recalibrate(model: LatentModel, X: Any, per_row: PerRow) -> None:
    """Calibrate a model again on its training rows, with `per_row.groups` held out together, if its map can do that."""
    if model.map_.description.holds_out_groups:
        model.map_ = model.map_.calibrated_on(read_rows(model, X, per_row), model.embedding_)


def with_refits(model: LatentModel, posterior: Estimate) -> Estimate:
    """Widen the posterior of new rows by how far refits disagree on the training rows that are nearest to them."""
    if model.refit_std_ is None:
        return posterior
    refit_var = nearest_values(posterior.value, model.embedding_, model.refit_std_**2)
    return Estimate(posterior.value, np.sqrt(total_variance(posterior.std**2, refit_var, model.embedding_)))


def without_refits(model: M) -> M:
    """Return a copy whose error bars are those of the posterior alone. If it is fitted anew, it spares the refits."""
    plain = copy(model)
    plain._measures_refits = False  # noqa: SLF001 - private, so that it is not among the estimators' arguments
    if model.refit_std_ is not None:
        plain.embedding_std_ = model.posterior_std_
        plain.refit_std_ = None
    return plain


def without_further_columns(model: LatentModel, data: Any) -> Any:
    """Leave out a DataFrame's labels. If it lacks one of the model's columns, reading it will say so."""
    names = feature_names(model)
    if isinstance(data, pd.DataFrame) and names is not None and pd.Index(names).isin(data.columns).all():
        return data[names]
    return data


def refuse_unfitted(model: LatentModel, inputs: Any, groups: Any) -> None:
    """Raise an error if a model is given inputs or groups, and its `fit` was not."""
    check_is_fitted(model)
    description = model.map_.description
    if inputs is not None and (description.typed_columns or not description.inputs):
        raise ValueError("The model was fitted without inputs=. Leave them out, or fit a BayesianGPLVM with them.")
    if groups is not None and (description.typed_columns or not description.grouped):
        raise ValueError("The model was fitted without groups=. Leave them out, or fit a BayesianGPLVM with them.")


def with_named_conditions(model: LatentModel, data: Any, per_row: PerRow) -> PerRow:
    """Take any inputs and groups that the model needs, and that are not given, from a DataFrame's further columns."""
    description = model.map_.description
    if description.typed_columns or not isinstance(data, pd.DataFrame):  # such a model reads them as its own columns
        return per_row
    names = list(description.inputs)
    if per_row.inputs is None and has_text_names(names) and pd.Index(names).isin(data.columns).all():
        per_row = per_row._replace(inputs=data[names])
    if per_row.groups is None and description.group_column in data.columns:
        per_row = per_row._replace(groups=data[description.group_column])
    return per_row


def row_names(data: Any) -> pd.Index | None:
    """Return the index of a DataFrame or the `obs_names` of an AnnData. Other tables have none."""
    index = getattr(data, "obs_names", getattr(data, "index", None))
    return index if isinstance(index, pd.Index) else None


def is_latent_model(model: Any) -> bool:
    """Say whether a model embeds rows, so that its `map_` is a `FittedMap`."""
    return isinstance(model, LatentModel)


def require_latent_model(model: Any, message: str) -> None:
    """Raise a TypeError with this message unless the model embeds rows, and another error unless it is fitted."""
    if not is_latent_model(model):
        raise TypeError(message)
    check_is_fitted(model)


def feature_names(model: LatentModel) -> np.ndarray | None:
    """Return the names of the columns that a model was fitted on, or None if its table had none."""
    return vars(model).get("feature_names_in_")


def modelled_columns(model: LatentModel) -> list:
    """Return the names, or else the numbers, of the columns that a fitted model has not set aside."""
    typed_columns = model.map_.description.typed_columns
    if typed_columns:
        return [column.name for column in typed_columns]
    names = feature_names(model)
    return list(range(model.n_features_in_) if names is None else names)


def fit_summary(model: LatentModel) -> dict[str, Any]:
    """Return the results of a fit, as values that JSON can hold."""
    return model._summary()  # noqa: SLF001 - private, so that it is not among the estimators' public methods


def dimension_names(n_dims: int) -> list[str]:
    """Return h1, h2 and so on."""
    return [f"h{number}" for number in range(1, n_dims + 1)]


def as_result(estimate: Estimate, return_std: bool) -> Any:
    """Return the values alone, or a plain tuple of them and their standard deviations, as scikit-learn does."""
    return tuple(estimate) if return_std else estimate.value


def draw_seed(random_state: Any) -> int:
    """Return a seed from scikit-learn's kinds of `random_state`: an integer, a RandomState or None."""
    return check_random_state(random_state).randint(2**31 - 1)
