"""The Bayesian GPLVM of a coded table: fitting it, embedding rows in it, and laying mixture centres along it.

The GPLVM sees complete rows, as the linear model imputes them. The variance of the imputed entries is added to that of
each row's latent point afterwards.
"""

import numpy as np
from sklearn.base import BaseEstimator

from gplvm.core.regression import nystrom_projection, ridge_weights
from gplvm.data.scaling import dominant_columns
from gplvm.data.source import Source
from gplvm.data.units import PerRow
from gplvm.fitting.fit import Fit, Resumable, fit_map
from gplvm.fitting.settings import Settings
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.maps.interface import NumericRows
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.copula import TrainingSample

# The mixtures model whatever the map leaves, so a small map, briefly fitted, imputes as well as a large one.
_MAX_EVALUATIONS = 100
_CLASS_STD = 0.7  # of a column of classes, where a quantity has 1. With more, the map would be nothing but clusters.
_MIN_CLASS_VARIANCE = 0.1  # a column that is nearly all one class is scaled up no further than one with this
_MAX_PPCA_RANK = 5  # of the model that compares two scalings of the columns
_NOTHING_PER_ROW = PerRow()


def choose_column_weights(coding: Coding, values: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """The factor by which each coded column is multiplied for the map. `filled` has the `values` coded and imputed.

    Quantities have equal weights, unless probabilistic PCA finds them likelier in their original relative scales, as
    it does for columns that share a unit.
    """
    weights = np.ones(filled.shape[1])
    for _, columns, classes in coding.classes():
        total_variance = 1 - classes.centre @ classes.centre
        weights[columns] = _CLASS_STD / np.sqrt(max(total_variance, _MIN_CLASS_VARIANCE))

    stds = np.nanstd(values, 0)
    varying = [d for j, d, _ in coding.quantities() if stds[j] > 0 and filled[:, d].std() > 1e-6]
    if len(varying) <= 2:
        return weights
    scales = stds[coding.field_of_column[varying]]
    scales /= np.sqrt(np.mean(scales**2))
    if len(dominant_columns(scales)):  # a few columns would then decide the whole map
        return weights
    quantities = filled[:, varying]
    if _ppca_log_likelihood(quantities, scales) > _ppca_log_likelihood(quantities, np.ones(len(varying))):
        weights[varying] = scales
    return weights


def fit_table_map(
    inputs: np.ndarray,
    input_var: np.ndarray,
    n_components: int | None,
    seed: int,
    *,
    progress: bool,
    refits: bool,
    per_row: PerRow = _NOTHING_PER_ROW,
) -> Fit:
    """Fit the GPLVM, and rescale its dimensions so that a unit step along each moves the data by about one.

    `per_row` has the groups and the observed inputs of a map of subjects.
    """
    settings = Settings(
        bayesian=True,
        methods=("auto", "subsample"),
        n_components=n_components,
        kernel="rbf",
        n_inducing="auto",
        noise="shared",
        standardize=False,
        n_starts=1,
        max_iter=_MAX_EVALUATIONS,
        random_state=seed,
        progress=progress,
        likelihood="gaussian",
        method="auto",
        encoder=False,
        refits=refits,
        brief=True,
    )
    fit = fit_map(Source(BaseEstimator(), inputs, fitting=True), per_row, settings, Resumable(None, {}))
    scales = np.sqrt((_rms_slopes(fit.map) ** 2).sum(1)).clip(1e-6)
    fitted = fit.map.rescaled(scales)
    mean, var = _add_imputation_variance(fitted, fit.embedding * scales, fit.embedding_var * scales**2, input_var)
    return fit._replace(map=fitted, embedding=mean, embedding_var=var)


def embed(
    fitted: ProcessMap, inputs: np.ndarray, input_var: np.ndarray, per_row: PerRow = _NOTHING_PER_ROW
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the latent point of each row, given as `FittedTable.map_inputs` returns it."""
    mean, std = fitted.embed(NumericRows.of_array(inputs)._replace(per_row=per_row))
    return _add_imputation_variance(fitted, mean, std**2, input_var)


def centres_along(
    fitted: ProcessMap, points: np.ndarray, filled: np.ndarray, sample: TrainingSample
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The coded row that is expected at each centre's latent point: from all the sample, and without each fold.

    `points` has the sample's leading latent dimensions, and `filled` its imputed rows. The regression is a sparse
    Gaussian process with the map's kernel, inducing points and noise.
    """
    f = fitted.posterior.f
    leading = np.arange(len(f.lengthscales)) < points.shape[1]
    inducing_points = np.asarray(f.centres[:, leading])
    f = f._replace(kernel=f.kernel.take(leading), lengthscales=f.lengthscales[leading], centres=inducing_points)
    projection = nystrom_projection(np.asarray(f.features(inducing_points)), truncate=False)
    features = np.asarray(f.features(points)) @ projection
    penalty = max(float(f.noise[0] / f.signal), 1e-6)
    centre_features = features[sample.centre_positions]

    def expected_from(training: np.ndarray) -> np.ndarray:
        return centre_features @ ridge_weights(features[training], filled[training], penalty)

    every_row = np.ones(len(points), bool)
    return expected_from(every_row), [expected_from(split.training) for split in sample.plan.splits()]


def _add_imputation_variance(
    fitted: ProcessMap, mean: np.ndarray, var: np.ndarray, input_var: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Widen each latent point by the share of each dimension's evidence that was imputed.

    A column is evidence for a dimension in proportion to its squared slope along it. A row with no values could be
    anywhere, so it goes to the middle of the embedding, and gains the whole embedding's variance.
    """
    anchors = fitted.density.anchors
    varying = fitted.units.columns.varying
    squared_slopes = _rms_slopes(fitted) ** 2
    evidence_shares = squared_slopes / squared_slopes.sum(1, keepdims=True).clip(1e-12)
    decoded = fitted.decode(anchors).value
    unknown_shares = (input_var[:, varying] / (decoded.var(0)[varying] + 1e-12)).clip(0, 1)
    is_empty = (input_var[:, varying] > 0).all(1, keepdims=True)
    imputed_shares = np.where(is_empty, 1, unknown_shares @ evidence_shares.T)
    return np.where(is_empty, anchors.mean(0), mean), var + imputed_shares**2 * anchors.var(0)


def _rms_slopes(fitted: ProcessMap) -> np.ndarray:
    """(Q, D): the root mean square slope of each varying column along each dimension, by finite differences."""
    f = fitted.posterior.f
    points = fitted.density.anchors
    step_sizes = 1e-3 * f.lengthscales
    changes = np.array([fitted.features(points + step) - fitted.features(points) for step in np.diag(step_sizes)])
    # A map with observed inputs has features for several of them, whose squares add up to the average over those.
    mean_squares = (changes**2).mean(1).reshape(len(step_sizes), -1, f.weights.shape[1]).sum(1)
    return np.sqrt(mean_squares) / step_sizes[:, None] * fitted.units.columns.factor


def _ppca_log_likelihood(values: np.ndarray, scales: np.ndarray) -> float:
    """A row's mean log likelihood under probabilistic PCA of the scaled columns, up to a constant.

    It includes the Jacobian of the scaling, so that two scalings can be compared.
    """
    singular_values = np.linalg.svd((values - values.mean(0)) * scales, compute_uv=False)
    variances = singular_values**2 / len(values) + 1e-12
    rank = min(len(variances) // 2, _MAX_PPCA_RANK)
    n_discarded = len(scales) - rank
    noise = variances[rank:].sum() / n_discarded
    log_det = np.log(variances[:rank]).sum() + n_discarded * np.log(noise)
    return np.log(scales).sum() - log_det / 2
