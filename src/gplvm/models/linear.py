"""The linear models: probabilistic PCA, and PCA."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gplvm.core.priors import Prior
from gplvm.fitting.linear import Factors, closed_form, expectation_maximisation, infer
from gplvm.fitting.monitor import Monitor
from gplvm.fitting.placement import Placement
from gplvm.models import inputs
from gplvm.models.base import LatentModel
from gplvm.models.rows import Rows


class PPCA(LatentModel):
    """Probabilistic PCA (Tipping and Bishop, 1999): in closed form, or by EM when entries are missing.

    Parameters
    ----------
    n_components : int
        The number of latent dimensions.
    standardize : bool
        Scale each column to unit variance first. Columns are always centred.
    max_iter : int
        The most rounds of EM.
    progress : bool
        Show a progress bar on a terminal or in a notebook, if the fit takes a while.

    Attributes
    ----------
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_components)
        The posterior of each row's latent point, whose prior is N(0, I).
    components_ : ndarray of shape (n_components, n_columns)
        Orthogonal loadings, longest first. Rows of `(Y - mean_) / scale_` have covariance
        `components_.T @ components_ + noise_variance_ * I`.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The share of the total variance that lies along each component.
    relevance_ : ndarray of shape (n_components,)
        The same shares, rescaled to sum to one.
    log_likelihood_ : float
        Of the observed entries, in the data's units.
    history_, n_iter_, converged_, noise_variance_, mean_, scale_, noise_std_
        As in `BayesianGPLVM`.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.linspace(-1, 1, 50)
    >>> model = PPCA(1).fit(np.column_stack([t, 2 * t, 1 - t]))
    >>> model.impute([[0.3, np.nan, np.nan]]).round(2)
    array([[0.3, 0.6, 0.7]])
    """

    def __init__(
        self, n_components: int = 2, *, standardize: bool = False, max_iter: int = 1000, progress: bool = True
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.max_iter = max_iter
        self.progress = progress

    def fit(self, Y: ArrayLike, y: None = None, *, covariates: Any = None) -> Self:  # noqa: ARG002 - scikit-learn passes y
        """Fit the model to `Y`, of shape (n_rows, n_columns), in which NaN means missing.

        `covariates` are as in `BayesianGPLVM.fit`, with their effects found by least squares.
        """
        inputs.whole_number("n_components", self.n_components)
        inputs.whole_number("max_iter", self.max_iter)
        with Monitor(show=self.progress) as monitor:
            source = self._training_source(Y)
            prior = inputs.row_prior(None, None, len(source))
            values = self._training_table(source, covariates, prior, np.ones(len(source)), None).values
            occupied = values[~np.isnan(values).all(1)]
            if self.n_components > min(occupied.shape):
                raise ValueError(
                    f"n_components is {self.n_components}, but the data has {len(occupied)} rows and "
                    f"{values.shape[1]} feature(s) that vary. Use at most {min(occupied.shape)}."
                )
            factors, converged = closed_form(np.nan_to_num(occupied), self.n_components), True
            if np.isnan(occupied).any():
                monitor.stage("EM", self.max_iter)
                factors, converged = expectation_maximisation(occupied, factors, self.max_iter, monitor.record)
            else:
                monitor.record(
                    infer(factors, occupied, *_standard_prior(len(occupied), self.n_components)[:2])[2].sum()
                )

        self.history_ = monitor.history() + np.array([0, self._columns.log_jacobian(values).sum()])
        self.n_iter_, self.converged_, self.log_likelihood_ = len(self.history_), converged, float(self.history_[-1, 1])
        self._store(factors, values)
        return self

    def _store(self, factors: Factors, values: np.ndarray) -> None:
        _, lengths, axes = np.linalg.svd(factors.loadings, full_matrices=False)
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]
        # With gaps, the most likely mean is not the mean of the observed entries.
        self.mean_ = self._columns.mean_to_user(factors.offset[None])[0]
        self._columns = self._columns._replace(mean=self.mean_)
        self._factors = Factors(0 * factors.offset, lengths[:, None] * axes, factors.noise)

        self.components_ = np.zeros((len(axes), len(self.mean_)))
        self.components_[:, self._columns.varying] = (
            self._factors.loadings * self._columns.unit / self._stretch()[:, None]
        )
        total = (lengths**2).sum() + values.shape[1] * factors.noise
        self.explained_variance_ratio_ = (lengths**2 + factors.noise) / (total * (1 + 1e-14))  # never a sum above 1
        self.relevance_ = self.explained_variance_ratio_ / self.explained_variance_ratio_.sum()
        self._store_noise(np.array([factors.noise]))
        self.embedding_, var = self._embed(Rows.plain(values - factors.offset))
        self.embedding_std_ = np.sqrt(var)

    def _stretch(self) -> np.ndarray:
        """The size of one prior standard deviation in the units of `embedding_`."""
        return np.ones(len(self._factors.loadings))

    def _place(self, rows: Rows) -> Placement:
        values, prior = rows.values, rows.prior
        stretch, (_, loadings, noise) = self._stretch(), self._factors
        given = stretch[: prior[0].shape[1]]
        prior_mean, prior_var, anchored, _ = inputs.with_row_prior(_standard_prior(len(values), len(stretch)), *prior)
        prior_mean[:, anchored] /= given
        prior_var[:, anchored] /= given**2
        mean, covariance, log_density = infer(self._factors, values, prior_mean, prior_var)
        var = np.diagonal(covariance, axis1=1, axis2=2)
        filled_var = np.tensordot(covariance, loadings[:, None] * loadings) + noise
        return Placement(mean * stretch, var * stretch**2, mean @ loadings, filled_var, log_density)

    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = points / self._stretch() @ self._factors.loadings
        return mean, np.full_like(mean, self._factors.noise)

    def _draw(self, n_samples: int, rng: np.random.RandomState) -> np.ndarray:
        return rng.standard_normal((n_samples, len(self._factors.loadings))) * self._stretch()


class PCA(PPCA):
    """Principal component analysis: `PPCA` with unit-length `components_`, and scores in the data's units.

    A complete row is projected onto the components. Gaps, error bars, `score` and `sample` come from
    the probabilistic model. The parameters and attributes are those of `PPCA`.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.linspace(-1, 1, 50)
    >>> PCA(1).fit(np.column_stack([3 * t, 4 * t])).transform([[3, 4]]).round(2)
    array([[5.]])
    """

    def _stretch(self) -> np.ndarray:
        return np.linalg.norm(self._factors.loadings, axis=1) * self._columns.unit

    def _embed(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Project the completed row, which undoes PPCA's shrinkage towards the origin."""
        placed = self._place(rows)
        if rows.prior[0].size:
            return placed[:2]
        completed = np.where(np.isnan(rows.values), placed.filled, rows.values) * self._columns.unit
        return completed @ self.components_[:, self._columns.varying].T, placed.latent_var


def _standard_prior(n_rows: int, n_dims: int) -> Prior:
    return Prior(np.zeros((n_rows, n_dims)), np.ones((n_rows, n_dims)), np.zeros(n_dims, bool))
