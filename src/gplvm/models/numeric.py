"""What the estimators of a table of numbers add: priors, covariates and size factors, a density, and a metric."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from gplvm.data import checks
from gplvm.data.source import Source
from gplvm.data.units import PerRow
from gplvm.maps.interface import NumericRows
from gplvm.maps.numeric import NumericMap
from gplvm.models.base import LatentModel, as_result, read_rows, refuse_unfitted


class NumericModel(LatentModel):
    """A latent model whose columns are all numbers."""

    map_: NumericMap
    noise_variance_: Any  # one number, or one for each column

    def transform(
        self,
        X: ArrayLike,
        return_std: bool = False,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
        inputs: Any = None,
        groups: Any = None,
    ) -> Any:
        """Place rows on the map, each by itself or with its group.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            NaN means missing. A row with no entries gets the prior.
        return_std : bool
            Also return standard deviations. They include how far refits disagree, and widen when a row could lie in
            several places.
        prior_mean, prior_std : array-like, optional
            A normal prior for each row on the first dimensions, as in `BayesianGPLVM.fit`.
        covariates : array-like or DataFrame, optional
            These rows' values of the covariates that the model was fitted with.
        size_factors : float or array-like, optional
            For a model of counts, these rows' sizes, on the scale of those in `fit`. By default they come from the
            rows' totals, unless `fit` was given one number for all.
        inputs : array-like or DataFrame, optional
            These rows' values of the inputs that the model was fitted with.
        groups : array-like of shape (n_rows,), optional
            For a model that was fitted with groups: rows with the same label are placed together, at one point.
            Every group counts as new, whatever its label. Without labels, each row is a group.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), or two of them
        """
        rows = self._read(X, PerRow(prior_mean, prior_std, covariates, size_factors, inputs, groups))
        return self._transform(rows, return_std)

    def impute(
        self,
        X: ArrayLike,
        return_std: bool = False,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
        inputs: Any = None,
        groups: Any = None,
    ) -> Any:
        """Fill the missing values in rows. Takes the arguments of `transform`.

        With `groups`, a row of NaN is predicted at its `inputs` from the other rows of its group.

        Returns
        -------
        ndarray or DataFrame, or two of them
            Observed entries come back untouched, with a standard deviation of zero. A DataFrame
            keeps its index and columns, a sparse matrix stays sparse, and floating-point data keeps its type.
        """
        rows = self._read(X, PerRow(prior_mean, prior_std, covariates, size_factors, inputs, groups))
        return as_result(self.map_.fill(rows), return_std)

    def score_samples(
        self,
        X: ArrayLike,
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
        inputs: Any = None,
        groups: Any = None,
    ) -> np.ndarray:
        """The log density of each row's observed entries, in the data's units. Constant columns do not count.

        The rows of a group have one joint density, whose log is shared out among them.
        """
        rows = self._read(X, PerRow(prior_mean, prior_std, covariates, size_factors, inputs, groups))
        return self.map_.log_density(rows)

    def score(
        self,
        X: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
        inputs: Any = None,
        groups: Any = None,
    ) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X, covariates=covariates, size_factors=size_factors, inputs=inputs, groups=groups)
        return float(scores.mean())

    def sample(self, n: int = 1, random_state: Any = None) -> np.ndarray:
        """Generate `n` new rows, observation noise included, as an array of shape (n, n_columns)."""
        check_is_fitted(self)
        checks.whole_number("n", n)
        return self.map_.sample(n, check_random_state(random_state))

    def metric_coordinates(self, H: ArrayLike | None = None) -> np.ndarray:
        """Coordinates in which to find neighbours and clusters: their distances follow those between decoded rows.

        Every dimension of `embedding_` has about the same spread, however little it matters. Here each direction is
        scaled by how far the data moves along it, on average over the map, in the units of `X / scale_`.

        Parameters
        ----------
        H : array-like of shape (n_points, n_dimensions), optional
            Latent points, such as those from `transform`. By default, `embedding_`.

        Returns
        -------
        ndarray of shape (n_points, n_dimensions)
            A periodic dimension becomes a circle, and so takes two columns.
        """
        check_is_fitted(self)
        points = self.embedding_ if H is None else checks.latent_points(H, self.embedding_.shape[1])
        return self.map_.metric_coordinates(points)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: ArrayLike, per_row: PerRow) -> NumericRows:
        refuse_unfitted(self, per_row.inputs, per_row.groups)
        return read_rows(self, X, per_row)

    def _training_source(self, X: ArrayLike, *, counts: bool = False) -> Source:
        """Forget any earlier fit, and record the table's columns."""
        self._forget_fit()
        return Source(self, X, fitting=True, counts=counts)

    def _keep_map(self, fitted: NumericMap, mean: np.ndarray, var: np.ndarray, *, noise_per_column: bool) -> None:
        """Keep a map and its training rows' latent points, and set the attributes that follow from them."""
        columns = fitted.units.columns
        noise = np.asarray(fitted.posterior.f.noise)
        self.map_ = fitted
        self.embedding_ = mean
        self.embedding_std_ = np.sqrt(var)
        self.mean_ = columns.mean.copy()
        self.scale_ = columns.scale.copy()
        self.noise_std_ = columns.std_to_user(noise)
        if noise_per_column:
            self.noise_variance_ = (self.noise_std_ / self.scale_) ** 2
        else:
            self.noise_variance_ = float(noise[0] * columns.unit**2)

    def _calibrate(self, source: Source, per_row: PerRow) -> None:
        """End a fit by scoring held-out training rows, among which any other row is ranked for its p-value."""
        self.map_ = self.map_.calibrated_on(NumericRows(source, per_row), self.embedding_)

    def _summary(self) -> dict[str, Any]:
        summary = super()._summary()
        if np.isscalar(self.noise_variance_):
            summary["noise_variance"] = self.noise_variance_
        return summary
