"""The principal components in which the trees are fitted.

Each gene is standardised, clipped, and then divided by its own noise, as in factor analysis. The noise is what a first
round of PCA leaves of it. The components that stand above the Marchenko-Pastur edge of pure noise are kept, with a few
more. Linear effects of covariates are removed beforehand, and so is the direction of sequencing depth (`depth.py`).
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from gplvm.data.checks import warn
from gplvm.data.covariates import Covariates
from gplvm.io.tables import listed
from gplvm.singlecell.inputs.table import ExpressionTable
from gplvm.singlecell.trees.depth import smoothed_depth_effects

_MOST_CELLS = 5000  # that the components are learnt from
_FEWEST_COMPONENTS = 5
_SMALL_PANEL_COMPONENTS = 8  # up to this many are allowed with only two genes for each
_MOST_COMPONENTS = 15
_GENES_PER_COMPONENT = 4  # with fewer, a component could be one gene's dropouts
_SPARE_COMPONENTS = 2  # that are kept beyond those that stand above the noise
_CLIP = 6  # standard deviations of a gene
_LEAST_NOISE = 0.1  # of a gene's variance
_RIDGE = 0.02  # on the scores of a cell with missing genes, which may not determine them all

# A covariate seems confounded with time if its squared effect along the leading components exceeds both of these.
_CONFOUNDED_RATIO = 5  # times that along the other directions, each taken as a mean for one direction
_CONFOUNDED_SHARE = 0.2  # of the cells' variance along those components


class ComponentScores(NamedTuple):
    """Some cells in the principal components."""

    scores: np.ndarray  # (N, Q), NaN for a cell with no data
    residual_variance: np.ndarray  # (N,), the mean square that the components leave of a cell's scaled genes

    @property
    def has_data(self) -> np.ndarray:
        return np.isfinite(self.scores[:, 0])


class GeneComponents(NamedTuple):
    """The projection from D genes to Q principal component scores."""

    mean: np.ndarray  # (D,)
    clip: np.ndarray  # (D,), the furthest that a gene may be from its mean
    scale: np.ndarray  # (D,)
    axes: np.ndarray  # (Q, D), orthonormal
    covariates: Covariates

    def project_values(self, values: np.ndarray) -> ComponentScores:
        """Find the scores by least squares over each cell's observed genes. Covariates must be removed already."""
        n_components = len(self.axes)
        is_observed = np.isfinite(values)
        scaled = np.where(is_observed, np.clip(values - self.mean, -self.clip, self.clip) / self.scale, 0)
        scores = scaled @ self.axes.T

        is_incomplete = ~is_observed.all(1)
        if is_incomplete.any():
            # Each such cell has the Gram matrix of the axes over its observed genes.
            products = (self.axes[:, None] * self.axes).reshape(n_components**2, -1)
            grams = (is_observed[is_incomplete] @ products.T).reshape(-1, n_components, n_components)
            grams = grams + _RIDGE * np.eye(n_components)
            scores[is_incomplete] = np.linalg.solve(grams, scores[is_incomplete][..., None])[..., 0]

        residuals = np.where(is_observed, scaled - scores @ self.axes, 0)
        residual_variance = (residuals**2).sum(1) / np.maximum(is_observed.sum(1) - n_components, 1)
        scores[~is_observed.any(1)] = np.nan
        return ComponentScores(scores, residual_variance)

    def project(self, table: ExpressionTable, covariates: pd.DataFrame | None) -> ComponentScores:
        """Remove the covariates' effects from every cell, and find its scores."""
        with warnings.catch_warnings(action="ignore"):  # the map warns of classes that it has not seen
            design = self.covariates.design(covariates, len(table))
        parts = []
        for rows in table.blocks():
            corrected = table.normalised(rows).to_numpy() - design[rows] @ self.covariates.effects
            parts.append(self.project_values(corrected))
        return ComponentScores(
            scores=np.vstack([part.scores for part in parts]),
            residual_variance=np.concatenate([part.residual_variance for part in parts]),
        )


def fit_components(
    table: ExpressionTable, covariates: pd.DataFrame | None, capture_times: np.ndarray | None, *, are_genes: bool
) -> GeneComponents:
    """Learn the components from a sample of the cells.

    The covariates' effects are estimated with the `capture_times` as a further regressor, so that removing them does
    not remove time. Columns that are not genes, such as another tool's components, keep their relative scales.
    """
    rows = _sample_rows(table)
    uncorrected = table.normalised(rows).to_numpy()
    values = uncorrected
    regression = no_covariates(table.shape[1])
    if covariates is not None:
        if capture_times is None:
            protected = np.zeros((len(table), 0))
        else:
            protected = np.nan_to_num(capture_times, nan=np.nanmean(capture_times))[:, None]
        with warnings.catch_warnings(action="ignore"):  # the map's own fit warns of any confounding
            regression = Covariates.of(covariates, values, protected, rows)
        values = values - regression.design(covariates, len(table))[rows] @ regression.effects

    n_observed = np.maximum(np.isfinite(values).sum(0), 1)
    mean = np.nansum(values, 0) / n_observed
    centred = np.nan_to_num(values - mean).astype(np.float32)
    std = np.sqrt((centred**2).sum(0, dtype=float) / n_observed)
    if not are_genes:
        scale = np.full(len(std), std.max())
        _, axes = _pca(centred / np.float32(scale), min(_MOST_COMPONENTS, *values.shape))
        return GeneComponents(mean, np.full(len(std), np.inf), scale, axes, regression)

    std = np.where(std > 0, std, np.inf)  # a constant gene counts for nothing
    standardised = np.clip(centred / np.float32(std), -_CLIP, _CLIP)
    most_components = _most_components(*values.shape)
    noise_std = _noise_std(standardised, most_components)
    scaled = standardised / np.float32(noise_std)
    depth_effects = smoothed_depth_effects(uncorrected, standardised) / noise_std
    if depth_effects.any():
        direction = np.float32(depth_effects / np.linalg.norm(depth_effects))
        scaled -= np.outer(scaled @ direction, direction)
    variances, axes = _pca(scaled, most_components)
    n_kept = max(_count_above_noise(variances, scaled) + _SPARE_COMPONENTS, _FEWEST_COMPONENTS)
    return GeneComponents(mean, _CLIP * std, std * noise_std, axes[:n_kept], regression)


def no_covariates(n_genes: int) -> Covariates:
    nothing = np.array([], dtype=object)
    return Covariates(nothing, nothing, np.zeros(0), np.zeros((0, 0)), np.zeros((0, n_genes)))


def warn_if_confounded(table: ExpressionTable, covariates: pd.DataFrame, *, are_genes: bool) -> None:
    """Name the covariates that seem to be time under another name, as when each day has its own batch."""
    names = [name for name in covariates if _seems_confounded(table, covariates[[name]], are_genes)]
    if names:
        warn(
            f"These covariates seem confounded with time, as when each day has its own batch: {listed(names)}. Taking "
            "out their effect takes out part of the trajectory too. If so, leave them out, or give the capture times."
        )


def _seems_confounded(table: ExpressionTable, covariate: pd.DataFrame, are_genes: bool) -> bool:
    """Whether cells differ between batches in the very directions in which they differ most within each batch.

    A technical effect has no such preference. The effect must also be a good share of the variation there.
    """
    components = fit_components(table, covariate, None, are_genes=are_genes)
    regression = components.covariates
    rows = _sample_rows(table)
    values = table.normalised(rows).to_numpy()
    corrected = values - regression.design(covariate, len(table))[rows] @ regression.effects
    total_variances = np.nanvar(components.project_values(values).scores, 0)
    within_variances = np.nanvar(components.project_values(corrected).scores, 0)

    is_leading = within_variances >= within_variances.max() / 4
    n_leading = is_leading.sum()
    effects = regression.effects / components.scale
    along_leading = ((effects @ components.axes[is_leading].T) ** 2).sum()
    per_other_direction = ((effects**2).sum() - along_leading) / max(table.shape[1] - n_leading, 1)
    is_aligned = along_leading / n_leading > _CONFOUNDED_RATIO * per_other_direction
    is_large = along_leading > _CONFOUNDED_SHARE * total_variances[is_leading].sum()
    return is_aligned and is_large


def _sample_rows(table: ExpressionTable) -> np.ndarray:
    included = np.flatnonzero(~table.is_excluded)
    return np.sort(np.random.default_rng(0).permutation(included)[:_MOST_CELLS])


def _most_components(n_cells: int, n_genes: int) -> int:
    for_small_panel = np.clip(n_genes // 2, _FEWEST_COMPONENTS, _SMALL_PANEL_COMPONENTS)
    allowed = np.clip(n_genes // _GENES_PER_COMPONENT, for_small_panel, _MOST_COMPONENTS)
    return min(int(allowed), n_cells, n_genes)


def _noise_std(standardised: np.ndarray, n_components: int) -> np.ndarray:
    """Each gene's residual standard deviation after PCA, corrected for its leverage as if it had been left out."""
    n_genes = standardised.shape[1]
    if n_genes < 2 * n_components:  # the components would leave too little to tell
        return np.ones(n_genes)
    variances, axes = _pca(standardised, n_components)
    leverages = (axes**2).sum(0)
    residual_variances = (standardised.var(0) - variances @ axes**2) / (1 - leverages + 1e-6) ** 2
    return np.sqrt(np.clip(residual_variances, _LEAST_NOISE, 1))


def _pca(values: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances of the leading components, and their axes as rows."""
    _, singular_values, axes = randomized_svd(values - values.mean(0), n_components, n_iter=4, random_state=0)
    return singular_values.astype(float) ** 2 / len(values), axes.astype(float)


def _count_above_noise(variances: np.ndarray, values: np.ndarray) -> int:
    """Count the leading components that exceed the largest that the remaining variance would give as white noise.

    That is the Marchenko-Pastur edge: the noise variance times (1 + sqrt(D / N))^2.
    """
    n_rows, n_columns = values.shape
    remaining_variances = values.var(0).sum() - np.cumsum(variances) + variances
    noise_variances = remaining_variances / (n_columns - np.arange(len(variances)))
    is_above = variances > noise_variances * (1 + np.sqrt(n_columns / n_rows)) ** 2
    return int(np.logical_and.accumulate(is_above).sum())
