"""The estimator for several views of the same rows: manifold relevance determination (Damianou et al., 2012)."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from gplvm.data import checks
from gplvm.models.base import LatentModel, draw_seed
from gplvm.residuals.columns import frames
from gplvm.residuals.columns.fields import read_cells, refuse_limits, refuse_sentinels
from gplvm.residuals.maps.views import ViewsMap
from gplvm.residuals.views.fit import fit_views
from gplvm.residuals.views.view import fields_by_view


class MultiViewGPLVM(LatentModel):
    """One map of rows that were measured in several ways. It says what those share, and predicts each from the rest.

    Manifold relevance determination (Damianou et al., 2012): each view has its own mapping, relevances and noise. Views
    may differ in width, hold columns of any kind, and be absent for some rows, which then have NaN throughout.
    A row is placed from the views that it has, and a dimension that they do not show stays near zero. Missing values
    are filled as in `TableGPLVM.impute`.

    Parameters
    ----------
    n_components : int or None
        The number of latent dimensions. None tries 8 and two more for each view, up to 16, and drops those not needed.
    views : dict, optional
        The columns of each view. Other columns are set aside. By default every column is named as in "rna:Gata4".
    kinds : dict, optional
        As in `TableGPLVM`.
    random_state : int, RandomState or None
        The same integer gives the same fit.
    progress : bool
        Show a progress bar on a terminal or in a notebook, if the fit takes a while.

    Attributes
    ----------
    view_relevance_ : DataFrame of shape (n_views, n_dimensions)
        The share of each view's variation that each dimension explains. The rest of the view is noise.
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_dimensions)
        Each row's place on the map. A dimension's spread is the root of its average share, so plain distances suit
        nearest neighbours and k-means, and no view counts by its width. The error bars include how far refits disagree.
    posterior_std_ : ndarray of shape (n_rows, n_dimensions)
        The variational posterior's standard deviations alone.
    relevance_ : ndarray
        The sum of `view_relevance_` over the views, rescaled to a total of one.
    views_ : dict
        The columns of each view.
    kinds_, set_aside_
        As in `TableGPLVM`.
    elbo_, history_, n_iter_, converged_
        As in `BayesianGPLVM`, for the rows that were fitted together.

    Examples
    --------
    >>> import gplvm
    >>> table = gplvm.datasets.two_views()
    >>> model = MultiViewGPLVM(random_state=0).fit(table)
    >>> (model.view_relevance_[["h1", "h2", "h3"]] > 0.05).sum().tolist()  # a shared signal, and a private one in each
    [2, 1, 1]
    """

    map_: ViewsMap

    def __init__(
        self,
        n_components: int | None = None,
        *,
        views: Mapping[Any, Sequence[Any]] | None = None,
        kinds: Mapping[Any, str | Sequence[Any]] | None = None,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.n_components = n_components
        self.views = views
        self.kinds = kinds
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:  # noqa: ARG002 - scikit-learn passes y
        """Fit the model to a DataFrame or an array that has all the views side by side."""
        checks.whole_number("n_components", self.n_components, None)
        self._forget_fit()
        frame = frames.as_frame(self, X, fitting=True)
        seed = draw_seed(self.random_state)
        fields, places = fields_by_view(frame, self.views, self.kinds)
        cells = read_cells(fields, frame)
        refuse_limits(fields, cells)
        refuse_sentinels(fields, cells)

        fit = fit_views(
            fields, cells, places, self.n_components, seed, progress=self.progress, refits=self._measures_refits
        )
        self.kinds_ = {field.name: field.kind for field in fields}
        self.set_aside_ = frames.set_aside_names(fields, frame)
        self.map_ = ViewsMap(
            fitted=fit.fitted,
            shares=fit.shares,
            set_aside=tuple(self.set_aside_),
            from_array=not isinstance(X, pd.DataFrame),
        )
        self.views_ = self.map_.columns_by_view
        self.embedding_ = fit.mean
        self.embedding_std_ = np.sqrt(fit.var)
        self._add_refits(fit.refits)
        self.view_relevance_ = fit.fitted.share_table(fit.shares)
        self.relevance_ = fit.shares.sum(0) / max(fit.shares.sum(), 1e-300)
        self.elbo_ = float(fit.bound)
        self.history_ = fit.history
        self.n_iter_ = fit.solution.evaluations
        self.converged_ = fit.solution.converged
        return self

    def inverse_transform(self, H: ArrayLike) -> Any:  # type: ignore[override]
        """The typical row at each latent point, with all its views."""
        return super().inverse_transform(H)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"kinds": self.kinds_, "views": self.views_}
