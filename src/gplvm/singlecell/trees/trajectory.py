"""A trajectory from a root cell: an ensemble of principal trees in the principal components of the genes.

`fit_trajectory` takes five steps:

1. It learns the components (`components.py`).
2. It sets aside small groups of cells that nothing joins to the rest (`connectivity.py`), and learns them again.
3. It fits freely branching trees to the other cells' scores (`bagging.py`), which give the time.
4. It finds the ends among their branches (`ends.py`), and fits trees with just those ends, which give the fates.
5. It learns from those cells how far from the components, and from the trees, a cell usually lies.

A cell that was set aside, or that lies much further off, is *off the trajectory*. Users see that in the column
"gplvm_foreign". It is a threshold on two distances, and not the p-value by which `gplvm.assess` calls a row foreign.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.checks import warn
from gplvm.singlecell.inputs.detection import find_detection
from gplvm.singlecell.inputs.table import ExpressionTable
from gplvm.singlecell.time.clock import capture_groups
from gplvm.singlecell.trees.bagging import cluster_graphs, fit_ensemble, fit_to_ends
from gplvm.singlecell.trees.components import ComponentScores, GeneComponents, fit_components
from gplvm.singlecell.trees.connectivity import Connectivity, find_gaps
from gplvm.singlecell.trees.depth import FEWEST_GENES_FOR_DEPTH
from gplvm.singlecell.trees.ends import MOST_SEARCHED_CELLS, EndSearch, EndStates
from gplvm.singlecell.trees.ensemble import TreeEnsemble

UNIFORM_STD = 12**-0.5  # the standard deviation of a time that could be any from 0 to 1

# When a cell is off the trajectory.
_OUTLIER_STDS = 4.0  # robust standard deviations of a log distance, above its median
_LEAST_RESIDUAL_LIMIT = 1e-3  # for data that the components explain to within rounding
_LEAST_DISTANCE_LIMIT = 4  # for each component: twice the noise's standard deviation, squared

# Nor may its squared distance from the trees exceed factor * (its squared distance from the average cell) + margin.
_CENTRE_FACTOR = 2
_CENTRE_MARGIN = 12

# When the trees agree well enough to be trusted.
_MOST_BETWEEN_TREE_STD = 0.12  # of the span of pseudotime
SURE_SUPPORT = 0.8  # of every end


class TreePlacement(NamedTuple):
    """Where each of some cells lies on a trajectory."""

    scores: np.ndarray  # (N, Q), in the principal components, or NaN for a cell with no data
    time: np.ndarray  # from 0 at the root to 1
    time_std: np.ndarray
    height: np.ndarray  # in a drawing of the tree whose ends are one apart, so it tells the branches apart
    is_off_trajectory: np.ndarray

    @property
    def is_unplaced(self) -> np.ndarray:
        """A mask of the cells whose time and height say nothing."""
        return self.is_off_trajectory | np.isnan(self.scores[:, 0])


class TreeTrajectory(NamedTuple):
    """A fitted trajectory, with all that it takes to place more cells on it."""

    components: GeneComponents
    ensemble: TreeEnsemble
    ends: EndStates
    root: str  # the root cell's name
    end_time: float  # the ensemble's time of the last cell, which is given the pseudotime 1
    residual_limit: float  # the largest residual variance about the components, for a cell on the trajectory
    distance_limit: float  # the largest squared distance from the trees, for a cell on the trajectory
    between_tree_std: float  # of a cell's time: the root mean square over the fitted cells
    has_separate_groups: bool

    @property
    def n_ends(self) -> int:
        return len(self.ends.support)

    @property
    def is_reliable(self) -> bool:
        """Whether the cells are connected, the trees agree on their order, and the ends are well supported."""
        trees_agree = self.ends.support.min() >= SURE_SUPPORT and self.between_tree_std <= _MOST_BETWEEN_TREE_STD
        return bool(trees_agree and not self.has_separate_groups)

    def warn_if_order_is_uncertain(self) -> None:
        advice = "Give capture times if you have them, and mind the error bars."
        if self.has_separate_groups:
            warn(
                "The cells fall into separate groups with no cells between them, so the groups' order is a guess. "
                + advice
            )
        elif self.between_tree_std > _MOST_BETWEEN_TREE_STD:
            warn(
                f"Other starts and subsamples disagree on the order of the cells, by {self.between_tree_std:.0%} of "
                f"its span. {advice}"
            )

    def place(self, table: ExpressionTable, covariates: pd.DataFrame | None) -> TreePlacement:
        """Place new cells, without refitting."""
        return self.place_scores(self.components.project(table, covariates), table.is_excluded)

    def place_scores(self, projected: ComponentScores, is_excluded: np.ndarray) -> TreePlacement:
        """Place cells by their scores. Those that are excluded are off the trajectory, wherever they lie."""
        has_data = projected.has_data
        scores = np.nan_to_num(projected.scores)
        times = self.ensemble.times(scores)

        # A cell whose genes do not go together, as in an even mixture of many cells, has scores near zero. It may
        # then be near a tree, but is clearly nearer the average cell.
        squared_distance_to_centre = (self.ends.model.best_tree.whiten(scores) ** 2).sum(1)
        distance_limit = np.minimum(self.distance_limit, _CENTRE_FACTOR * squared_distance_to_centre + _CENTRE_MARGIN)
        is_far = (projected.residual_variance > self.residual_limit) | (times.squared_distance > distance_limit)
        is_off_trajectory = is_excluded | (has_data & is_far)

        least_std = np.where(is_off_trajectory | ~has_data, UNIFORM_STD, 0)
        return TreePlacement(
            scores=projected.scores,
            time=np.where(has_data, np.minimum(times.mean / self.end_time, 1), 0.5),
            time_std=np.maximum(times.std / self.end_time, least_std),
            height=np.where(has_data, self.ends.model.heights(scores), 0),
            is_off_trajectory=is_off_trajectory,
        )


def fit_trajectory(
    table: ExpressionTable,
    covariates: pd.DataFrame | None,
    root: int,
    seed: int,
    *,
    are_genes: bool,
    capture_times: np.ndarray | None = None,
) -> tuple[TreeTrajectory, TreePlacement]:
    """Fit a trajectory from the cell in row `root`, and return it with the places of these cells."""
    components = fit_components(table, covariates, capture_times, are_genes=are_genes)
    projected = components.project(table, covariates)

    has_data = projected.has_data
    connectivity = _find_disconnected(projected, root, capture_times)
    if connectivity.is_disconnected.any():
        connected_table = table.excluding(connectivity.is_disconnected)
        components = fit_components(connected_table, covariates, capture_times, are_genes=are_genes)
        projected = components.project(table, covariates)

    is_fitted = has_data & ~connectivity.is_disconnected
    scores = projected.scores[is_fitted]
    captures = None if capture_times is None else capture_groups(capture_times)
    graphs = cluster_graphs(scores, seed, None if captures is None else captures[is_fitted])
    ensemble = fit_ensemble(graphs, projected.scores[root])

    search = end_search(ensemble, table, projected.scores, is_fitted, captures, are_genes=are_genes)
    support_by_cell = search.find_ends()
    fates = fit_to_ends(graphs, projected.scores[root], [search.position(cell)[None] for cell in support_by_cell])

    times = ensemble.times(scores)
    n_cells, n_components = scores.shape
    residual_limit = _outlier_limit(projected.residual_variance[is_fitted], _LEAST_RESIDUAL_LIMIT)
    trajectory = TreeTrajectory(
        components=components,
        ensemble=ensemble,
        ends=EndStates(fates, np.array(list(support_by_cell.values()))),
        root=str(table.index[root]),
        end_time=float(times.mean.max()) + 1e-300,
        residual_limit=_out_of_sample_inflation(n_cells, n_components) * residual_limit,
        distance_limit=_outlier_limit(times.squared_distance, _LEAST_DISTANCE_LIMIT * n_components),
        between_tree_std=float(np.sqrt(np.mean(times.between_tree_std**2))),
        has_separate_groups=connectivity.has_separate_groups,
    )

    placement = trajectory.place_scores(projected, connectivity.is_disconnected | table.is_excluded)
    placement.time[root] = 0
    placement.is_off_trajectory[root] = False
    return trajectory, placement


def end_search(
    ensemble: TreeEnsemble,
    table: ExpressionTable,
    scores: np.ndarray,
    is_fitted: np.ndarray,
    captures: np.ndarray | None = None,
    *,
    are_genes: bool,
) -> EndSearch:
    """The search for ends among a sample of the fitted cells."""
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(is_fitted))[:MOST_SEARCHED_CELLS])
    depths = None
    if are_genes and table.shape[1] >= FEWEST_GENES_FOR_DEPTH:
        values = table.normalised(rows).to_numpy()
        depths = find_detection(values).shares_detected(values)
    return EndSearch(ensemble, scores[rows], depths, None if captures is None else captures[rows])


def _find_disconnected(projected: ComponentScores, root: int, capture_times: np.ndarray | None) -> Connectivity:
    """Look for gaps among the cells that have data.

    If most cells of one capture time lie beyond a gap, they are a stage of development, and are not disconnected.
    """
    has_data = projected.has_data
    root_among_those = int(has_data[:root].sum())
    connectivity = find_gaps(projected.scores[has_data], root_among_those)

    is_disconnected = np.zeros(len(has_data), bool)
    is_disconnected[has_data] = connectivity.is_disconnected
    if capture_times is not None:
        by_capture = pd.Series(is_disconnected).groupby(capture_groups(capture_times))
        is_disconnected &= by_capture.transform("mean").to_numpy() < 0.5
    return connectivity._replace(is_disconnected=is_disconnected)


def _outlier_limit(distances: np.ndarray, least: float) -> float:
    """The distance that is some robust standard deviations above the median, on a log scale.

    The 84th percentile is one standard deviation above the median, and a tenth of outliers would hardly move either.
    """
    median, one_std_above = np.quantile(np.log(distances + 1e-300), [0.5, 0.84])
    return max(float(np.exp(median + _OUTLIER_STDS * (one_std_above - median))), least)


def _out_of_sample_inflation(n_cells: int, n_components: int) -> float:
    """How much larger a new cell's residual variance is than a fitted one's: (1 + Q/N) / (1 - Q/N)."""
    leverage = min(n_components / n_cells, 0.5)
    return (1 + leverage) / (1 - leverage)
