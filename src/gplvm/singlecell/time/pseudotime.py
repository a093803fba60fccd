"""`tl.pseudotime`, which has two estimates of time and chooses between them.

- From a root cell alone, the time is that of the principal trees (`trees/`). A Bayesian GPLVM is then fitted with
  their time and branch as its prior, to give the genes at any point.
- With capture times, or with neither, the time is the first latent dimension of a Bayesian GPLVM (`curve.py`), with
  any capture times as its prior (`clock.py`). The trees are fitted afterwards, for the lineages. They take over the
  time if they follow the captures better, or clearly branch and follow them about as well, or if the curve follows
  sequencing depth.
"""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import spearmanr
from sklearn.utils import check_random_state

from gplvm.data.checks import kernel_names
from gplvm.models.base import without_refits
from gplvm.singlecell import results
from gplvm.singlecell.cell_map import DEFAULT_KEYS, CellMap
from gplvm.singlecell.estimator import make_estimator, scaling_options
from gplvm.singlecell.inputs import capture_labels, roots, selection
from gplvm.singlecell.inputs.detection import find_detection
from gplvm.singlecell.inputs.expression import HIGHLY_VARIABLE, InputSettings, lookup
from gplvm.singlecell.inputs.selection import CellData
from gplvm.singlecell.time import curve
from gplvm.singlecell.time.clock import CapturePrior, PiecewiseLinear, TimeAxis, capture_groups
from gplvm.singlecell.trees.components import warn_if_confounded
from gplvm.singlecell.trees.trajectory import TreePlacement, TreeTrajectory, fit_trajectory

_FREE_INDUCING = 40  # for time beside free dimensions, as in Ahmed et al. (2019)
_CORRELATION_TOLERANCE = 0.03  # in Spearman's rho, within which the trees and the curve follow the captures alike
_MOST_DEPTH_SHARE = 0.75  # of the curve's order within captures. Depth also changes with time, so some is harmless.
_USUAL_OFF_TRAJECTORY = 0.02  # of the cells: real data has about this many, which need no warning

# For a GPLVM whose prior is the trees' time and branch.
_PATH_INDUCING = 16
_INDUCING_PER_END = 8  # more, if it has several dimensions
_MOST_INDUCING = 64
_TREE_SPAN = 4.0  # from the root to the last cell, in latent units


class _FitOptions(NamedTuple):
    """What the user asked for, beyond the data."""

    model_options: dict[str, Any]  # which override the defaults here
    checkpoint: str | PathLike[str] | None
    tree_seed: int


def pseudotime(
    adata: AnnData,
    time_key: str | None = None,
    n_components: int = 1,
    *,
    prior_std: float | None = None,
    root: str | int | None = None,
    covariates: str | Sequence[str] = (),
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: Any = HIGHLY_VARIABLE,
    key_added: str | None = None,
    random_state: Any = 0,
    copy: bool = False,
    size_factor_key: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    **model_options: Any,
) -> AnnData | None:
    """Find each cell's own developmental time, from an early cell or from the times at which cells were captured.

    From a root, time grows along every branch of a tree through the cells. Twenty trees are fitted, each to its own
    clustering of a subsample, and the error bars include their disagreement. Capture times are the prior of a curve
    (Ahmed et al., 2019), which gives way to the trees if they clearly branch, or order the cells better.

    Parameters
    ----------
    adata : AnnData
    time_key : str, optional
        The column of `obs` with the capture times: numbers, labels such as "day 10" or "E7.5", or an ordered
        categorical. NaN means unknown. Pseudotime is in these units, and without them runs from 0 to 1.
    n_components : int
        The dimensions of the map. One that follows a branching tree has at least two: time, and the branch. With
        capture times, further dimensions can absorb some of the time, so one dimension gives the best pseudotime.
    prior_std : float, optional
        How far a cell may be from its capture time, in the same units. By default, half the gap to the
        neighbouring capture times, or a quarter if there are further dimensions.
    root : str or int, optional
        The name or position of an early cell. By default `uns["iroot"]`, as in scanpy. Without capture times its
        pseudotime is 0. With them it only says where the tree starts, and must be of the first capture.
    covariates, layer, use_rep, mask_var, key_added, random_state, copy, size_factor_key, checkpoint, **model_options
        As in `embed`, but genes are standardised, and each has its own noise if there are ten or more for each
        dimension. Genes seen in under 2% of cells are left out. The model's options are those of the map. The trees
        take raw counts by their logs. If they take over from a curve, their map's checkpoint has ".tree" added.

    Returns
    -------
    None, or the copy. Sets these, and the others of `embed` under the key "gplvm_time":

    obs["gplvm_pseudotime"], obs["gplvm_pseudotime_std"], obs["gplvm_foreign"]
        The last marks cells that are off the trajectory. With `key_added`, that takes the place of "gplvm".
    obsm["X_gplvm_time"]
        Pseudotime, and then the further dimensions on a matching scale, or zeros if there are none.
    obsm["gplvm_time_scores"]
        The components in which the trees lie, which `lineages` reads.
    obsm["gplvm_time_programs"]
        Only if other gene programs disturbed the order of the captures, and were taken out as further covariates:
        how active each is in each cell.

    Examples
    --------
    >>> import anndata, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> hours = rng.uniform(0, 30, 90)
    >>> X = np.sin(hours[:, None] / 8 + np.arange(20)) + 0.1 * rng.standard_normal((90, 20))
    >>> adata = anndata.AnnData(X)
    >>> adata.obs["captured"] = hours // 10 * 10 + 5
    >>> pseudotime(adata, "captured")
    >>> print(np.corrcoef(adata.obs["gplvm_pseudotime"], hours)[0, 1].round(2))
    1.0
    """
    results.require_writable(adata, copy, key_added)
    if kernel_names(model_options.get("kernel", "rbf"))[0] == "periodic":
        raise ValueError("Pseudotime cannot be periodic. Use tl.cell_cycle, or kernel=['rbf', 'periodic'] for both.")
    label_times, capture_times = _read_capture_times(adata, time_key, prior_std)
    if capture_times is None:
        root_row = roots.root_without_times(adata, root)
    else:
        root_row = roots.root_beside_times(adata, root, capture_times)

    settings = InputSettings.from_arguments(layer, use_rep, covariates, size_factor_key)
    data, outliers = selection.training_data(adata, settings, mask_var, model_options, drop_rare_genes=True)
    table = data.table
    if root_row is not None and np.isnan(table[root_row : root_row + 1]).all():
        raise ValueError(f"The root, {adata.obs_names[root_row]!r}, is an outlier or has no data. Choose another cell.")

    defaults = scaling_options(table.shape[1], n_components, are_genes=settings.are_genes)
    model = without_refits(make_estimator(n_components, random_state, defaults | model_options))
    cell_map = CellMap("pseudotime", key_added or DEFAULT_KEYS["pseudotime"], model, settings, outliers)
    options = _FitOptions(model_options, checkpoint, _tree_seed(random_state, checkpoint))

    if capture_times is not None:
        cell_map.time_key = time_key
        cell_map.label_times = label_times
        placement = _fit_with_capture_times(cell_map, data, capture_times, prior_std, root_row, options)
    elif root_row is not None and not model.encoder:  # an encoder takes no prior, so it cannot follow the trees
        placement = _fit_from_root(cell_map, data, root_row, options)
    else:
        placement = _fit_without_prior(cell_map, data, root_row, options)

    is_flagged = placement.is_off_trajectory & ~table.is_excluded  # outliers have had their own warning
    results.warn_of_flagged_cells(table.index, is_flagged, _USUAL_OFF_TRAJECTORY)
    return results.store_fit(adata, table, cell_map, copy, placement)


def _fit_from_root(cell_map: CellMap, data: CellData, root: int, options: _FitOptions) -> TreePlacement:
    """Complete `cell_map` with trees that give the time, and a GPLVM that follows them."""
    are_genes = cell_map.settings.are_genes
    if data.covariates is not None:
        warn_if_confounded(data.table, data.covariates, are_genes=are_genes)
    trajectory, placement = fit_trajectory(data.table, data.covariates, root, options.tree_seed, are_genes=are_genes)
    trajectory.warn_if_order_is_uncertain()

    cell_map.trajectory = trajectory
    cell_map.tree_span = np.array([0, _TREE_SPAN])
    cell_map.time_axis = TimeAxis(PiecewiseLinear(cell_map.tree_span, np.array([0.0, 1.0])))
    _fit_gplvm_to_trees(cell_map, data, placement, options)
    return placement


def _fit_with_capture_times(
    cell_map: CellMap,
    data: CellData,
    capture_times: np.ndarray,
    prior_std: float | None,
    root: int | None,
    options: _FitOptions,
) -> TreePlacement:
    """Complete `cell_map` with a GPLVM whose prior is the capture times, and with trees, which may take over."""
    is_curve = cell_map.model.n_components == 1
    prior = CapturePrior.from_times(capture_times, prior_std, is_curve=is_curve)
    cell_map.capture_prior = prior
    latent_times = _fit_gplvm_alone(cell_map, data, capture_times, options)

    if root is None:
        root = roots.choose_root(data.table, latent_times, capture_times)
    cell_map.trajectory, placement = fit_trajectory(
        data.table,
        data.covariates,
        root,
        options.tree_seed,
        are_genes=cell_map.settings.are_genes,
        capture_times=capture_times,
    )

    trees_may_take_over = is_curve and prior_std is None  # the user has not asked for a particular GPLVM
    trees_are_better = _trees_beat_curve(cell_map.trajectory, placement, latent_times, capture_times) or (
        cell_map.settings.are_genes and _curve_follows_depth(data, placement, latent_times, capture_times)
    )
    if trees_may_take_over and trees_are_better:
        # Give the trees' times the mean and standard deviation of the curve's, so that the prior's units still hold.
        centred_ends = np.array([0, 1]) - placement.time.mean()
        cell_map.tree_span = latent_times.mean() + centred_ends * latent_times.std() / placement.time.std()
        cell_map.programs = None
        latent_times = np.interp(placement.time, [0, 1], cell_map.tree_span)
        if options.checkpoint is not None:  # a checkpoint holds one fit, and the curve has taken this one
            options = options._replace(checkpoint=f"{options.checkpoint}.tree")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the curve has given them
            _fit_gplvm_to_trees(cell_map, data, placement, options)

    cell_map.time_axis = TimeAxis.through_captures(prior, capture_times, latent_times)
    return placement


def _fit_without_prior(cell_map: CellMap, data: CellData, root: int | None, options: _FitOptions) -> TreePlacement:
    """Complete `cell_map` with a GPLVM whose first dimension gives the time, and with trees for the lineages."""
    latent_times = _fit_gplvm_alone(cell_map, data, None, options)
    if root is None:
        root = roots.choose_root(data.table, latent_times, None)
    are_genes = cell_map.settings.are_genes
    cell_map.trajectory, placement = fit_trajectory(
        data.table, data.covariates, root, options.tree_seed, are_genes=are_genes
    )
    cell_map.time_axis = TimeAxis.from_zero_to_one(latent_times, root)
    return placement


def _fit_gplvm_alone(
    cell_map: CellMap, data: CellData, capture_times: np.ndarray | None, options: _FitOptions
) -> np.ndarray:
    """Fit a GPLVM that knows nothing of the trees, and return its first latent coordinate."""
    prior = {}
    stages = None
    n_captures = 0
    if cell_map.capture_prior and capture_times is not None:
        prior = cell_map.capture_prior.arguments(capture_times)
        stages = capture_groups(capture_times)
        n_captures = cell_map.capture_prior.n_knots

    model = cell_map.model
    if model.n_components > 1:
        model.set_params(n_inducing=options.model_options.get("n_inducing", _FREE_INDUCING))
        model.fit(data.table, checkpoint=options.checkpoint, **data.row_arguments(), **prior)
    else:
        counts = curve.inducing_counts(options.model_options, n_captures)
        fit = curve.fit_curve(model, data, counts, stages=stages, prior=prior, checkpoint=options.checkpoint)
        cell_map.model = fit.model
        cell_map.programs = fit.programs
    return cell_map.model.embedding_[:, 0]


def _fit_gplvm_to_trees(cell_map: CellMap, data: CellData, placement: TreePlacement, options: _FitOptions) -> None:
    """Fit a GPLVM whose first dimension is the trees' time, and whose second tells their branches apart."""
    assert cell_map.trajectory
    model = cell_map.model
    n_ends = cell_map.trajectory.n_ends
    n_components = model.n_components if n_ends == 1 else max(model.n_components, 2)
    n_inducing = _PATH_INDUCING
    if n_components > 1:
        n_inducing = min(_PATH_INDUCING + _INDUCING_PER_END * n_ends, _MOST_INDUCING)
    defaults = {"n_components": n_components, "n_inducing": n_inducing, "n_starts": 1}
    model.set_params(**(defaults | options.model_options))

    table = data.table.excluding(placement.is_off_trajectory)
    model.fit(table, checkpoint=options.checkpoint, **data.row_arguments(), **cell_map.tree_prior(placement))


def _trees_beat_curve(
    trajectory: TreeTrajectory, placement: TreePlacement, curve_times: np.ndarray, capture_times: np.ndarray
) -> bool:
    """Whether the trees follow the captures better than the curve, even though that had them as its prior.

    If they clearly branch, where a curve would lay the branches end to end, they need only follow them about as well.
    """
    tree_correlation = spearmanr(placement.time, capture_times, nan_policy="omit").statistic
    curve_correlation = spearmanr(curve_times, capture_times, nan_policy="omit").statistic
    clearly_branch = trajectory.n_ends > 1 and trajectory.is_reliable
    least_lead = -_CORRELATION_TOLERANCE if clearly_branch else _CORRELATION_TOLERANCE
    return bool(tree_correlation - curve_correlation >= least_lead)


def _curve_follows_depth(
    data: CellData, placement: TreePlacement, curve_times: np.ndarray, capture_times: np.ndarray
) -> bool:
    """Whether the curve orders the cells of each capture by little but their depth, and the trees do not.

    A curve can run through one capture from deep cells to shallow ones, and through the next the other way. The
    captures are then in perfect order, so the check on gene programs sees nothing wrong.
    """
    rows = data.table.sample_rows()
    values = data.table.normalised(rows).to_numpy()
    detection = find_detection(values)
    if not detection.has_dropouts:
        return False
    depths = detection.shares_detected(values)
    captures = capture_groups(capture_times)[rows]
    of_curve = _share_explained_within(captures, curve_times[rows], depths)
    of_trees = _share_explained_within(captures, placement.time[rows], depths)
    return of_curve > _MOST_DEPTH_SHARE and of_trees < of_curve / 2


def _share_explained_within(captures: np.ndarray, times: np.ndarray, depths: np.ndarray) -> float:
    """The squared rank correlation of time and depth within each capture, averaged over the cells that have one."""
    cells = pd.DataFrame({"time": times, "depth": depths})
    by_capture = [cells[captures == capture] for capture in np.unique(captures[captures >= 0])]
    correlations = np.nan_to_num([group.corr("spearman").loc["time", "depth"] for group in by_capture])
    return float(np.average(correlations**2, weights=[len(group) for group in by_capture]))


def _tree_seed(random_state: Any, checkpoint: str | PathLike[str] | None) -> int:
    """The trees' seed. A resumed fit needs the same trees, so with a checkpoint and no integer seed it is fixed."""
    if isinstance(random_state, Integral) or checkpoint is None:
        return int(check_random_state(random_state).randint(2**31 - 1))
    return 0


def _read_capture_times(
    adata: AnnData, time_key: str | None, prior_std: float | None
) -> tuple[dict[str, float], np.ndarray | None]:
    """The time of each label and of each cell, or nothing unless there are at least two times."""
    if prior_std is not None and not (isinstance(prior_std, Real) and 0 < float(prior_std) < np.inf):
        raise ValueError(f"prior_std must be a positive number in the units of the capture times, not {prior_std!r}.")
    if time_key is not None:
        column = lookup(adata.obs, time_key, "time_key", "obs")
        label_times = capture_labels.label_times(column)
        times = capture_labels.capture_times(column, label_times)
        if pd.Series(times).nunique() > 1:
            return label_times, times
        warnings.warn(
            f"{time_key!r} has fewer than two capture times, so it cannot order the cells. Pseudotime is from 0 to 1.",
            stacklevel=3,
        )
    if prior_std is not None:
        raise ValueError(
            "prior_std is the spread about capture times. Give a time_key with two or more, or leave it out."
        )
    return {}, None
