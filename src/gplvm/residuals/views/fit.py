"""Fitting several views by manifold relevance determination (Damianou et al., 2012).

That is a Bayesian GPLVM with one latent space, and a mapping to each view. Each view is coded as numbers,
`fitting/views.py` optimises the bound on a sample of the rows, and the other rows are placed under the fitted mappings.
"""

from typing import Any, NamedTuple

import numpy as np

from gplvm.fitting.views import ViewsSolution, solve_views
from gplvm.maps.disagreement import Refits
from gplvm.residuals.columns.fields import Field, TableCells
from gplvm.residuals.views.fitted import FittedViews
from gplvm.residuals.views.view import View
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import one_blas_thread

_MAX_ROWS = 2000  # that are fitted together; the regressions between views cost the cube of this
_MIN_ROWS_OF_VIEW = 300  # rows are added to those until each view has this many, or all that there are


class ViewsFit(NamedTuple):
    """The fitted model, and what is known only of the training rows and of the search."""

    fitted: FittedViews
    mean: np.ndarray  # (N, Q), of every row's latent point
    var: np.ndarray
    shares: np.ndarray  # (V, Q), of each view's variation
    bound: float  # of the rows that were fitted together, in the units of the table
    history: np.ndarray
    solution: ViewsSolution
    refits: Refits | None  # whose rows are numbered as in the table


@one_blas_thread()
def fit_views(
    fields: tuple[Field, ...],
    cells: TableCells,
    places: dict[Any, np.ndarray],
    n_dims: int | None,
    seed: int,
    *,
    progress: bool,
    refits: bool,
) -> ViewsFit:
    """Fit the views, of which `places` gives each one's name and its columns among the fields."""
    rng = np.random.default_rng(seed)
    with Monitor(show=progress) as monitor:
        views = tuple(View.of(name, view_places, fields, cells) for name, view_places in places.items())
        sample = _sample_rows(cells, views, rng)
        sample_cells = cells.take(sample)
        view_values = [view.values(sample_cells) for view in views]
        solution = solve_views(view_values, n_dims, seed, rng, monitor, refits=refits)
    fitted = FittedViews(
        fields=fields,
        views=views,
        posteriors=solution.posteriors,
        prior_var=solution.prior_var,
        anchors=np.asarray(solution.latents.mean),
        anchor_var=np.asarray(solution.latents.var),
        rows=sample_cells.values,
    )

    shape = (len(cells.values), len(solution.prior_var))
    mean = np.empty(shape)
    var = np.empty(shape)
    mean[sample] = fitted.anchors
    var[sample] = fitted.anchor_var
    # The fit took rough fills for data, so rows that have only part of a view are placed anew, as are those left out.
    to_place = np.ones(len(cells.values), bool)
    to_place[sample] = np.any([np.isnan(values).any(1) & ~np.isnan(values).all(1) for values in view_values], 0)
    if to_place.any():
        mean[to_place], var[to_place] = fitted.place(cells.take(to_place))

    log_jacobian = 0.0
    for view, values in zip(views, view_values, strict=True):
        log_jacobian += view.columns.log_jacobian(values).sum()
        log_jacobian += np.nansum(view.coding.log_jacobians(fitted.rows[:, view.places]))
    history = monitor.history() + np.array([0, log_jacobian])
    in_table = solution.refits.among(sample) if solution.refits else None
    return ViewsFit(fitted, mean, var, solution.shares, solution.bound + log_jacobian, history, solution, in_table)


def _sample_rows(cells: TableCells, views: tuple[View, ...], rng: np.random.Generator) -> np.ndarray:
    """The rows to fit together, in ascending order: random ones that have any view, and enough with each view."""
    order = rng.permutation(len(cells.values))
    present = np.array([view.present(cells)[order] for view in views])
    has_any_view = present.any(0)
    among_first = has_any_view & (np.cumsum(has_any_view) <= _MAX_ROWS)
    among_first_of_view = present & (np.cumsum(present, 1) <= _MIN_ROWS_OF_VIEW)
    return np.sort(order[among_first | among_first_of_view.any(0)])
