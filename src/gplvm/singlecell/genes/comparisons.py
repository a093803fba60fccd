"""The regressions behind a gene test: a lineage against its start, two lineages, or two conditions.

Each is a linear model of expression over time. The null regressors are a trend that both groups share. The added
regressors are a piecewise linear difference between the groups, which `statistics.score_test` tests.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.stats import zscore

from gplvm.singlecell.genes.ordering import NodeAssignments
from gplvm.singlecell.genes.statistics import ScoreTest, observed_means, score_test
from gplvm.singlecell.trees.fates import could_reach

_GRID_SIZE = 50  # times at which the difference is measured
_FEWEST_CELLS = 5  # in a group
_CELLS_PER_KNOT = 25
_MOST_KNOTS = 5  # of a piecewise linear function
_MOST_CONDITION_KNOTS = 3
_MOST_SPLINE_KNOTS = 12  # of the shared trend
_LEAST_DEPTH_RANGE = 1e-3  # of the log depths: any less is rounding
_PARTING_SHARE = 0.2  # a difference has begun once it reaches this share of its largest value

# A trend that two groups share may seem shifted in time between them. These are that shift's standard deviations.
_LINEAGE_SHIFT_STD = 0.3  # of the time since the fork, since each lineage keeps its own pace
_CONDITION_SHIFT_STD = 0.03  # of the whole span of time

# Of the whole span of time. With more, simulated lineages that really end early give false discoveries.
_MOST_END_DELAY = 0.05


class ComparisonResult(NamedTuple):
    """What one comparison finds for each gene."""

    p_values: np.ndarray
    effects: np.ndarray  # the largest difference between the groups
    parting_times: np.ndarray  # when that difference begins
    residuals: np.ndarray  # (cells, genes), about the shared trend


class Comparison(NamedTuple):
    """A regression of some cells: expression = `null` a + `added` b + noise, in which b = 0 is tested.

    The `added` regressors are the difference between two trends. In a test over time, one of those is a constant.
    """

    rows: np.ndarray  # among the trajectory's cells
    null: np.ndarray
    added: np.ndarray
    grid: np.ndarray  # times
    difference_basis: np.ndarray  # (grid, added): the difference at each time, for each coefficient
    times: np.ndarray  # of the cells
    groups: np.ndarray  # 1 or 0 for each cell that is clearly of one group or the other, and otherwise -1
    level_basis: np.ndarray  # (cells, K): the ways in which a gene's level may vary under the null model
    null_errors: np.ndarray | None = None  # as in `score_test`: what a shift in time would do to the null regressors
    # Only between lineages:
    shared_basis: np.ndarray | None = None  # (grid, splines): the shared trend's change since the fork
    realigned: "Comparison | None" = None  # another match of the groups' times, under which a difference must remain

    def with_covariates(self, design: np.ndarray, log_depths: np.ndarray | None) -> "Comparison":
        """Add regressors to the null model. Both arguments have a row for each of the trajectory's cells.

        The effect of depth is quadratic, and its slope may change with the gene's level.
        """
        null = np.hstack([self.null, design[self.rows]])
        if log_depths is not None and np.ptp(log_depths[self.rows]) > _LEAST_DEPTH_RANGE:
            depths = zscore(log_depths[self.rows])[:, None]
            null = np.hstack([null, depths * self.level_basis, depths**2])
        return self._replace(
            null=null,
            null_errors=None if self.null_errors is None else _pad_columns(self.null_errors, null.shape[1]),
            realigned=None if self.realigned is None else self.realigned.with_covariates(design, log_depths),
        )

    def test(self, values: np.ndarray) -> ComparisonResult:
        """Test each column of `values`, which has a row for each of the trajectory's cells."""
        test = self._score_test(values)
        p_values = test.p_values
        if self.realigned is not None:
            p_values = np.maximum(p_values, self.realigned.test(values).p_values)

        differences = self.difference_basis @ test.coefficients
        unit_variances = ((self.difference_basis @ test.covariance) * self.difference_basis).sum(1)
        standard_errors = np.sqrt(np.outer(unit_variances, test.noise_variance))
        peaks = (np.abs(differences) - standard_errors).argmax(0)  # the largest difference that is also well measured
        effects = differences[peaks, np.arange(values.shape[1])]

        # The groups part at the last time before the peak at which the difference is still small.
        small = np.minimum(np.maximum(standard_errors, _PARTING_SHARE * np.abs(effects)), np.abs(effects))
        steps = np.arange(_GRID_SIZE)[:, None]
        is_together = (differences * np.sign(effects) < small) & (steps < peaks)
        parting_steps = np.where(is_together, steps, 0).max(0)
        return ComparisonResult(p_values, effects, self.grid[parting_steps], test.residuals)

    def _score_test(self, values: np.ndarray) -> ScoreTest:
        values = values[self.rows]
        return score_test(values, self.null, self.added, self.null_errors, self._shift_plausibility(values))

    def _shift_plausibility(self, values: np.ndarray) -> np.ndarray | float:
        """How far a shift in time could explain each gene's difference, which scales its `null_errors`.

        It is the square root of a similarity between the two groups' changes since the fork: 1 if they are the same,
        and 0 if they are orthogonal or opposed.
        """
        if self.shared_basis is None:
            return 1
        centred = np.nan_to_num(values - observed_means(values))
        coefficients = np.linalg.pinv(np.hstack([self.null, self.added]), 1e-8) @ centred
        spline_coefficients = coefficients[: self.shared_basis.shape[1]]  # any covariates' come next
        added_coefficients = coefficients[self.null.shape[1] :]
        shared_trend = self.shared_basis @ spline_coefficients
        half_difference = self.difference_basis @ added_coefficients / 2
        together = (shared_trend**2).sum(0)
        apart = (half_difference**2).sum(0)
        return np.sqrt(np.maximum(together - apart, 0) / (together + apart + 1e-300))


def over_time(cells: NodeAssignments, node_fate: np.ndarray) -> Comparison | None:
    """Compare one lineage with its start, given each node's probability of that fate. None if cells are too few."""
    rows = np.flatnonzero(could_reach(cells.probabilities @ node_fate))
    times = cells.times[rows]
    if len(rows) < _FEWEST_CELLS or np.ptp(times) == 0:
        return None
    knots = _place_knots(times, _MOST_KNOTS)
    grid = np.linspace(knots[0], knots[-1], _GRID_SIZE)
    constant = np.ones((len(rows), 1))
    return Comparison(
        rows=rows,
        null=constant,
        added=_change_basis(times, knots),
        grid=grid,
        difference_basis=_change_basis(grid, knots),
        times=times,
        groups=(times > np.median(times)).astype(int),
        level_basis=constant,
    )


def between_lineages(cells: NodeAssignments, routes: np.ndarray) -> Comparison | None:
    """Compare two lineages, which share one trend until they part. None if cells are too few.

    `routes` marks the nodes on the way to each of the two ends. A lineage in which less happens seems to end early.
    So a difference must hold both near the cells' own times, and when the two are matched by their cells' quantiles.
    """
    by_time = _after_the_fork(_delay_the_earlier_end(cells, routes), routes)
    if by_time is None:
        return None
    return by_time._replace(realigned=_after_the_fork(_retime_by_quantile(cells, routes), routes))


def _delay_the_earlier_end(cells: NodeAssignments, routes: np.ndarray) -> NodeAssignments:
    """Stretch the shorter branch a little towards the longer one's end, since ends that are near probably coincide."""
    is_shared = routes.all(1)
    fork_time = cells.node_times[is_shared].max()
    end_times = np.array([cells.node_times[route].max() for route in routes.T])
    duration = end_times.min() - fork_time
    if duration <= 0:
        return cells
    delay = min(np.ptp(end_times), _MOST_END_DELAY * (end_times.max() - cells.node_times.min()))
    is_stretched = routes[:, end_times.argmin()] & ~is_shared
    stretched = fork_time + (cells.node_times - fork_time) * (duration + delay) / duration
    return cells._replace(node_times=np.where(is_stretched, stretched, cells.node_times))


def _retime_by_quantile(cells: NodeAssignments, routes: np.ndarray) -> NodeAssignments:
    """Spread each lineage's cells evenly in time, from the fork to the later of the two ends."""
    is_shared = routes.all(1)
    fork_time = cells.node_times[is_shared].max()
    end_time = cells.node_times[routes.any(1)].max()
    node_times = cells.node_times.copy()
    for route in routes.T:
        branch = route & ~is_shared
        counts = cells.probabilities[:, branch].sum(0) + 1e-9
        cells_passed = np.cumsum(counts) - counts / 2
        node_times[branch] = fork_time + (end_time - fork_time) * cells_passed / counts.sum()
    return cells._replace(node_times=node_times)


def _after_the_fork(cells: NodeAssignments, routes: np.ndarray) -> Comparison | None:
    """The difference starts from zero at the fork, and is measured for as long as both lineages have cells."""
    rows = np.flatnonzero(cells.probabilities @ routes.any(1) > 0.5)
    times = cells.times[rows]
    side = cells.probabilities[rows] @ (routes @ [0.5, -0.5])  # 1/2 on one branch, -1/2 on the other, 0 on the trunk
    first_times = times[side > 0.25]
    second_times = times[side < -0.25]
    n_smaller = min(len(first_times), len(second_times))
    if n_smaller < _FEWEST_CELLS:
        return None
    fork = cells.node_times[routes.all(1)].max()
    stop = min(np.quantile(first_times, 0.95), np.quantile(second_times, 0.95))
    if stop <= fork:
        return None

    knots = np.linspace(fork, stop, int(np.clip(n_smaller // _CELLS_PER_KNOT + 1, 2, _MOST_KNOTS)))
    grid = np.linspace(fork, stop, _GRID_SIZE)
    splines = _cubic_splines(times)
    # The two paces may differ throughout, or differ at first and end together. To first order, either shift in time
    # changes the splines by the shift times their derivative.
    since_fork = np.maximum(times - fork, 0)
    transient = since_fork * np.maximum(1 - since_fork / (stop - fork), 0)
    shifts = _LINEAGE_SHIFT_STD * side * np.array([since_fork, transient])
    return Comparison(
        rows=rows,
        null=splines(times),
        added=side[:, None] * _change_basis(times, knots),
        grid=grid,
        difference_basis=_change_basis(grid, knots),
        times=times,
        groups=np.select([side > 0.25, side < -0.25], [1, 0], -1),
        level_basis=_hat_basis(times, _place_knots(times, _MOST_KNOTS)),
        null_errors=shifts[..., None] * splines(times, nu=1),
        shared_basis=splines(grid) - splines(fork),
    )


def between_conditions(
    cells: NodeAssignments, routes: np.ndarray, in_group: np.ndarray, in_reference: np.ndarray
) -> Comparison | None:
    """Compare two masks of cells at the same places on the tree, over the times that both cover.

    The null model has a trend for all cells, and a deviation from it for each lineage but one.
    """
    rows = np.flatnonzero(in_group | in_reference)
    times = cells.times[rows]
    if np.ptp(times) == 0:
        return None
    side = np.where(in_group[rows], 0.5, -0.5)
    ends_of_ranges = [*np.quantile(times[side > 0], [0.02, 0.98]), *np.quantile(times[side < 0], [0.02, 0.98])]
    _, start, stop, _ = sorted(ends_of_ranges)  # the middle two bound the overlap of the groups' ranges
    n_smaller = min(in_group.sum(), in_reference.sum())
    n_knots = int(np.clip(n_smaller // (2 * _CELLS_PER_KNOT), 1, _MOST_CONDITION_KNOTS))
    knots = np.unique(np.linspace(start, stop, n_knots))
    grid = np.linspace(start, stop, _GRID_SIZE)

    splines = _cubic_splines(times)
    is_past_trunk = routes & ~routes.all(1, keepdims=True)
    on_lineages = (cells.probabilities[rows] @ is_past_trunk).T
    deviation_basis = _hat_basis(times, _place_knots(times, _MOST_KNOTS))
    deviations = [on_lineage[:, None] * deviation_basis for on_lineage in on_lineages[:-1]]
    null = np.hstack([splines(times), *deviations])
    shift_error = _CONDITION_SHIFT_STD * np.ptp(times) * side[:, None] * splines(times, nu=1)
    return Comparison(
        rows=rows,
        null=null,
        added=side[:, None] * _hat_basis(times, knots),
        grid=grid,
        difference_basis=_hat_basis(grid, knots),
        times=times,
        groups=in_group[rows].astype(int),
        level_basis=np.column_stack([deviation_basis, *on_lineages[:-1]]),
        null_errors=_pad_columns(shift_error[None], null.shape[1]),
    )


def _pad_columns(null_errors: np.ndarray, n_regressors: int) -> np.ndarray:
    """Give further null regressors no error."""
    return np.pad(null_errors, [(0, 0), (0, 0), (0, n_regressors - null_errors.shape[2])])


def _place_knots(times: np.ndarray, most: int) -> np.ndarray:
    """Knots half way between even spacing and even counts of cells."""
    n_knots = int(np.clip(len(times) // _CELLS_PER_KNOT + 2, 2, most))
    by_count = np.quantile(times, np.linspace(0, 1, n_knots))
    by_spacing = np.linspace(times.min(), times.max(), n_knots)
    return (by_count + by_spacing) / 2


def _hat_basis(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A basis of the functions that are linear between the knots, and constant beyond them."""
    return np.column_stack([np.interp(times, knots, one_hot) for one_hot in np.eye(len(knots))])


def _change_basis(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The same, for those that are zero up to the first knot."""
    return _hat_basis(times, knots)[:, 1:]


def _cubic_splines(times: np.ndarray) -> BSpline:
    """A basis of cubic B-splines, whose knots grow as the fifth root of the number of cells."""
    most_knots = int(np.clip(2 * len(times) ** 0.2, 2, _MOST_SPLINE_KNOTS))
    knots = np.pad(_place_knots(times, most_knots), 3, "edge")
    return BSpline(knots, np.eye(len(knots) - 4), k=3)
