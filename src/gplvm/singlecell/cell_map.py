"""A GPLVM that was fitted to cells, with all that it takes to draw it and to place more cells on it.

The map of a pseudotime also has principal trees (`trees/`), and either they or the GPLVM give the time. If the trees
do, `tree_span` is set, and the GPLVM was fitted with each cell's time and branch on the trees as its prior.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gplvm.data.checks import kernel_names
from gplvm.data.counts import Counts
from gplvm.maps.metric import metric_coordinates
from gplvm.singlecell.inputs.capture_labels import capture_times
from gplvm.singlecell.inputs.expression import InputSettings
from gplvm.singlecell.time.clock import CapturePrior, TimeAxis
from gplvm.singlecell.time.programs import GenePrograms
from gplvm.singlecell.trees.trajectory import UNIFORM_STD, TreePlacement, TreeTrajectory

# The key in uns of each tool's map. If the user names no map, the first of these that is there is meant.
DEFAULT_KEYS = {"pseudotime": "gplvm_time", "embed": "gplvm", "cell_cycle": "gplvm_cycle"}

# The prior standard deviations that hold a map to the trees.
_TREE_TIME_STD = 0.02  # of the span of pseudotime
_TREE_HEIGHT_STD = 0.2  # of the distance between two branches


@dataclass
class CellMap:
    """The result of `tl.embed`, `tl.pseudotime` or `tl.cell_cycle`."""

    tool: str  # which of those three
    key: str  # in uns
    model: Any  # the fitted estimator
    settings: InputSettings
    outliers: list[str]  # the names of the cells that were left out of the fit
    target_total: float | None = None  # to which each cell was scaled before its log, if it came as raw counts

    # Of a pseudotime with capture times.
    time_key: str | None = None  # their column in obs
    label_times: dict[str, float] = field(default_factory=dict)  # the time that each of its labels stands for
    capture_prior: CapturePrior | None = None

    # Of any pseudotime.
    time_axis: TimeAxis | None = None
    trajectory: TreeTrajectory | None = None
    tree_span: np.ndarray | None = None  # the first latent coordinate at the trees' times 0 and 1

    programs: GenePrograms | None = None  # gene programs that the model took as further covariates
    metric: np.ndarray | None = None  # of `embed`: the (Q, Q) latent metric that matches distances in expression

    def result_name(self, suffix: str) -> str:
        """The name in the AnnData of one of this map's results, such as "gplvm_fates"."""
        prefix = "gplvm" if self.key == DEFAULT_KEYS[self.tool] else self.key
        return f"{prefix}_{suffix}"

    @property
    def coordinates_key(self) -> str:
        """The name in obsm of the `coordinates`."""
        return f"X_{self.key}" if self.key == DEFAULT_KEYS[self.tool] else self.key

    @property
    def picture_keys(self) -> tuple[str, str]:
        """The names in obsm of the cells' positions in the picture of `embed`, and of their standard deviations."""
        return f"{self.coordinates_key}_map", f"{self.key}_map_std"

    @property
    def time_column(self) -> str | None:
        """The name in obs of the pseudotime or the angle, if the map has one."""
        if self.tool == "embed":
            return None
        return self.result_name("angle" if self.tool == "cell_cycle" else "pseudotime")

    @property
    def is_periodic(self) -> np.ndarray:
        """A mask of the latent dimensions that are angles."""
        return np.isin(np.arange(len(self.model.lengthscales_)), self.model.map_.description.periodic)

    @property
    def counts(self) -> Counts | None:
        """How the model scales raw counts, or None if it took normalised expression."""
        return self.model.map_.count_scaling

    def capture_times(self, obs: pd.DataFrame) -> np.ndarray | None:
        """These cells' capture times, if the map was fitted with some and `obs` has their column."""
        if self.time_key not in obs:
            return None
        return capture_times(obs[self.time_key], self.label_times)

    def tree_prior(self, placement: TreePlacement) -> dict[str, np.ndarray]:
        """The GPLVM's `prior_mean` and `prior_std` for cells with this placement on the trees.

        The first latent dimension is their time. The second is the height of their branch, unless there is only one
        branch or that dimension is an angle. A cell that the trees could not place gets a wide prior.
        """
        assert self.tree_span is not None and self.trajectory
        length = np.ptp(self.tree_span)
        mean = np.column_stack([self.tree_span[0] + length * placement.time, placement.height])
        wide_std = [length * UNIFORM_STD, 1]
        narrow_std = [length * _TREE_TIME_STD, _TREE_HEIGHT_STD]
        std = np.where(placement.is_unplaced[:, None], wide_std, narrow_std)

        has_angle = "periodic" in kernel_names(self.model.kernel)[:2]
        n_dims = 1 if has_angle or self.trajectory.n_ends == 1 else 2
        return {"prior_mean": mean[:, :n_dims], "prior_std": std[:, :n_dims]}

    def combine_with_trees(
        self, mean: np.ndarray, std: np.ndarray, placement: TreePlacement
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the GPLVM's posterior of some cells, with its first dimension corrected by the trees.

        If the trees give the time, theirs replaces it. If not, cells off the trajectory get a wide error bar.
        """
        mean = mean.copy()
        std = std.copy()
        if self.tree_span is not None:
            mean[:, 0] = np.interp(placement.time, [0, 1], self.tree_span)
            std[:, 0] = np.ptp(self.tree_span) * placement.time_std
            return mean, std
        wide_std = self.capture_prior.std if self.capture_prior else UNIFORM_STD * np.ptp(self.model.embedding_[:, 0])
        is_off = placement.is_off_trajectory
        std[is_off, 0] = np.maximum(std[is_off, 0], wide_std)
        return mean, std

    def times(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn latent posteriors into pseudotimes or angles, and their standard deviations."""
        if self.time_axis:
            return self.time_axis.pseudotime(mean[:, 0], std[:, 0])
        return mean[:, 0] % (2 * np.pi), std[:, 0]

    def coordinates(self, mean: np.ndarray) -> np.ndarray:
        """Turn latent points into points whose Euclidean distances scanpy can use, with each angle on a circle.

        The distances are those of the `metric`, or else the kernel's. With a pseudotime, they are in its units.
        """
        lengthscales = self.model.lengthscales_
        metric = np.diag(lengthscales**-2.0) if self.metric is None else self.metric
        points = metric_coordinates(mean, metric, self.is_periodic)
        if self.time_axis:
            points *= lengthscales[0] * self.time_axis.to_time.mean_slope
            points[:, 0] = self.time_axis.to_time(mean[:, 0])
        return at_least_two_columns(points)


def at_least_two_columns(points: np.ndarray) -> np.ndarray:
    """Add a column of zeros to points of one dimension, since scanpy draws only two or more."""
    if points.shape[1] == 1:
        return np.column_stack([points, np.zeros(len(points))])
    return points
