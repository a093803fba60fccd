"""The `fit` that the GPLVM and the Bayesian GPLVM share, and the attributes that it sets."""

from abc import abstractmethod
from copy import copy
from dataclasses import fields
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gplvm.core.likelihoods import LIKELIHOODS
from gplvm.data.checks import warn
from gplvm.data.counts import Counts
from gplvm.data.units import PerRow
from gplvm.fitting.conditions import refuse_two_roles
from gplvm.fitting.fit import Fit, Resumable, fit_map
from gplvm.fitting.initialise.warm_start import WarmStart
from gplvm.fitting.settings import Settings
from gplvm.maps.disagreement import nearest_values
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.models.base import LatentModel, is_latent_model, read_rows
from gplvm.models.numeric import NumericModel


class GaussianProcessModel(NumericModel):
    """A latent model whose mapping is a Gaussian process."""

    map_: ProcessMap
    signal_variance_: Any  # one number, or for counts one for each column

    # The settings of a model whose constructor has no such argument
    likelihood = "gaussian"
    method = "full"
    encoder = False

    @abstractmethod
    def _settings(self) -> Settings:
        """Check the constructor's arguments, and return them as the engine takes them."""

    def fit(
        self,
        X: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
        inputs: Any = None,
        groups: Any = None,
        checkpoint: str | PathLike[str] | None = None,
        init: ArrayLike | LatentModel | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            NaN means missing. A sparse matrix, a memory-mapped array or an AnnData is read in blocks.
        y : None
            Unused, as scikit-learn requires. Labels never reach the model.
        prior_mean : array-like of shape (n_rows,) or (n_rows, k), optional
            The mean of a normal prior for each row on the first k dimensions, such as a capture time.
            Those dimensions keep their place, direction and units.
        prior_std : float or array-like, optional
            Its standard deviation: one number, or one per row, per dimension, or per both.
        covariates : array-like or DataFrame of shape (n_rows,) or (n_rows, k), optional
            Known causes to keep out of the map, such as a batch. Each adds a term to the mean of every column:
            a slope if it holds numbers, and an offset for each class if it holds text or is categorical.
        size_factors : float or array-like of shape (n_rows,), optional
            For counts: each row's expected counts are in proportion to its factor. By default that comes from the
            row's total. Give 1 if the rows had equal exposure.
        inputs : array-like or DataFrame of shape (n_rows,) or (n_rows, k), optional
            For a `BayesianGPLVM`: known numbers or classes, such as a dose or a time, that enter the kernel beside
            the latent point. Their effect may be curved, and may differ over the map, which shows what they leave.
        groups : array-like of shape (n_rows,), optional
            For a `BayesianGPLVM`: a label for each row, such as its patient. The rows of a group share one latent
            point. They may be any number, in any order.
        checkpoint : path, optional
            A file in which to keep the fit's progress. If it exists, the fit goes on from it to the same result.
        init : fitted model, or array-like of shape (n_rows, n_dimensions), optional
            Where the rows start, in place of the race between starts. An earlier model of the same columns places
            them itself, so a refit with more rows leaves the old ones about where they were. The dimensions keep
            their number, order and signs. Coordinates come back standardised, unless a prior gives them units.
            With an encoder it is only a start, since the encoder arranges the rows anew.

        Returns
        -------
        self
        """
        settings = self._settings()
        per_row = PerRow(prior_mean, prior_std, covariates, size_factors, inputs, groups)
        refuse_two_roles(X, per_row)
        start = warm_start(init, X, per_row)  # before the earlier fit is forgotten, since `init` may be this model
        earlier = copy(init)
        source = self._training_source(X, counts=LIKELIHOODS[settings.likelihood].of_counts)
        self._keep_fit(fit_map(source, per_row, settings, self._resumable(checkpoint), init=start))
        self._inherit_refits(earlier)
        self._calibrate(source, per_row)
        return self

    def _arguments(self) -> dict[str, Any]:
        """Return the attributes that are fields of `Settings`."""
        arguments = {field.name: getattr(self, field.name) for field in fields(Settings) if hasattr(self, field.name)}
        return arguments | {"refits": self._measures_refits}

    def _resumable(self, checkpoint: str | PathLike[str] | None) -> Resumable:
        return Resumable(checkpoint, {"the model": type(self).__name__} | self.get_params())

    def _keep_fit(self, fit: Fit) -> None:
        """Set the fitted attributes."""
        solution = fit.solution
        noise_per_column = len(solution.parameters.mapping.noise) > 1
        self._keep_map(fit.map, fit.embedding, fit.embedding_var, noise_per_column=noise_per_column)
        self._add_refits(solution.refits, fit.map.description.periodic)
        self.history_ = fit.history
        self.method_ = fit.training.method
        self.relevance_ = fit.relevance
        self.n_iter_ = solution.evaluations
        self.converged_ = solution.converged

        f = fit.map.posterior.f
        self.lengthscales_ = f.lengthscales.copy()
        self.inducing_points_ = None if fit.map.exact else f.centres + fit.map.origin
        self.signal_variance_ = float(np.mean(f.signal) * fit.map.units.columns.unit**2)
        if fit.map.units.counts:
            self._keep_count_attributes(fit.map.units.counts)
        if solution.at_limit:
            n_dims = len(fit.relevance)
            n_inducing = fit.training.problem.size.n_inducing
            warn(
                f"The model grew to {n_dims} dimensions and {n_inducing} inducing points, which is as far as it goes "
                "by itself on this table. A larger one may predict better, and will be slower: raise n_components or "
                "n_inducing."
            )

    def _inherit_refits(self, init: Any) -> None:
        """A fit that starts from an earlier model keeps its arrangement, and with it whatever in that was chance."""
        if is_latent_model(init) and init.refit_std_ is not None:
            self._widen_error_bars(nearest_values(self.embedding_, init.embedding_, init.refit_std_**2))

    def _keep_count_attributes(self, counts: Counts) -> None:
        """Give each column its signal variance and dispersion, and the noise that it has at its mean."""
        f = self.map_.posterior.f
        varying = self.map_.units.columns.varying
        self.mean_ = counts.rates.copy()
        self.signal_variance_ = np.zeros(len(varying))
        self.signal_variance_[varying] = f.signal
        self.dispersion_ = np.zeros(len(varying))
        self.dispersion_[varying] = f.noise
        self.noise_variance_ = counts.rates + self.dispersion_ * counts.rates**2
        self.noise_std_ = np.sqrt(self.noise_variance_)

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"method": self.method_}


def warm_start(init: Any, X: ArrayLike, per_row: PerRow) -> WarmStart | None:
    """Return the start that `init` stands for: coordinates, or the rows as an earlier model places them."""
    if init is None:
        return None
    if not isinstance(init, BaseEstimator):
        return WarmStart.of_coordinates(init, np.shape(X)[0])
    if not isinstance(init, NumericModel):
        raise ValueError(f"init cannot be a {type(init).__name__}. Give its coordinates for these rows instead.")
    check_is_fitted(init, msg="init is a %(name)s that has not been fitted. Fit it first, or leave init out.")
    return WarmStart.of_map(init.map_, read_rows(init, X).source, per_row)
