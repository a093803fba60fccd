"""Fitting a Bayesian GPLVM of one dimension, a curve or a ring, that has no more detail than time accounts for.

Cells differ in many ways besides age. Given enough inducing points, a curve would wind through those differences too.
That raises the bound and spoils the order, so the bound cannot choose. Two other checks do:

- Inducing points are added only while the residuals still depend on time.
- If cells of successive stages come out in the wrong order, other gene programs (`programs.py`) are tried as
  covariates. The stages are the captures, or for a ring the sectors of a rougher ring.
"""

import warnings
from itertools import pairwise
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from gplvm.fitting.checkpoint import AnotherFitError, Checkpoint
from gplvm.models.base import without_refits
from gplvm.models.bayesian import BayesianGPLVM
from gplvm.singlecell.genes.regression import fit_trends
from gplvm.singlecell.inputs.selection import CellData
from gplvm.singlecell.time.programs import GenePrograms, find_programs
from gplvm.singlecell.trees.components import fit_components
from gplvm.singlecell.trees.ring import ring_angles

_FEWEST_INDUCING = 5
_ENOUGH_INDUCING = 30  # the first number that reaches this is the last to be tried
_INDUCING_GROWTH = 1.6
_NEGLIGIBLE_TREND = 0.03  # the share of the residual variance that may still depend on time

# The size of the sample whose residuals are checked.
_CHECKED_CELLS = 2000
_CHECKED_GENES = 500

_N_SECTORS = 5
_TOLERATED_DISORDER = 0.03  # the share of pairs of cells in the wrong order, above which programs are tried
_DISORDER_WITH_PROGRAMS = 0.45  # they are kept if they leave less than this share of that disorder


class CurveFit(NamedTuple):
    """A fitted model, and the gene programs that it took as further covariates."""

    model: BayesianGPLVM
    programs: GenePrograms | None


class _Sample(NamedTuple):
    """The cells on which the number of inducing points, and whether to use gene programs, are chosen."""

    expression: pd.DataFrame  # normalised
    covariates: pd.DataFrame | None
    stages: np.ndarray | None
    prior: dict[str, Any]


def inducing_counts(model_options: dict[str, Any], n_captures: int = 0) -> list[int]:
    """The numbers of inducing points to try: the user's, or else from about one for each capture upwards."""
    if "n_inducing" in model_options:
        return [model_options["n_inducing"]]
    counts = [max(n_captures + 1, _FEWEST_INDUCING)]
    while counts[-1] < _ENOUGH_INDUCING:
        counts.append(round(counts[-1] * _INDUCING_GROWTH))
    return counts


def ring_sectors(data: CellData, *, are_genes: bool) -> np.ndarray | None:
    """Each cell's sector of a principal ring, which other gene programs do not bend, or -1 for a cell with no data.

    Returns None if there are too few genes to tell.
    """
    components = fit_components(data.table, data.covariates, None, are_genes=are_genes)
    projected = components.project(data.table, data.covariates)
    if projected.scores.shape[1] < 3:
        return None
    angles = ring_angles(projected.scores[projected.has_data])
    sectors = np.full(len(data.table), -1)
    sectors[projected.has_data] = np.floor(angles / (2 * np.pi) * _N_SECTORS) % _N_SECTORS
    return sectors


def fit_curve(
    model: BayesianGPLVM,
    data: CellData,
    counts: list[int],
    *,
    stages: np.ndarray | None,
    prior: dict[str, Any] | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> CurveFit:
    """Fit the curve with one of these `counts` of inducing points, and with gene programs if they mend the order.

    Both choices are made by trial fits with normal noise, on a sample of the cells. If the sample has every cell, and
    there are neither raw counts nor a checkpoint, the chosen trial is the result. Otherwise one more fit takes all the
    cells. `stages` numbers each cell's capture or sector, and `prior` has the model's prior arguments.
    """
    prior = prior or {}
    table: Any = data.table  # which the estimators read like an array
    rows = table.sample_rows()
    sample = _Sample(
        expression=table.normalised(rows),
        covariates=None if data.covariates is None else data.covariates.iloc[rows],
        stages=None if stages is None else stages[rows],
        prior={name: values[rows] for name, values in prior.items()},
    )

    def fit_all_cells(n_inducing: Any, programs: GenePrograms | None) -> CurveFit:
        all_data = data.with_covariates(programs.activities(table)) if programs else data
        model.set_params(n_inducing=n_inducing)
        model.fit(table, checkpoint=checkpoint, **all_data.row_arguments(), **prior)
        return CurveFit(model, programs)

    # Resume without the trials. The checkpoint gives the number of inducing points. If it does not match a fit without
    # programs, then the earlier run chose them.
    earlier_run = Checkpoint(checkpoint)
    saved_counts = [count for count in counts if earlier_run.agrees("n_inducing", count)]
    if saved_counts:
        try:
            return fit_all_cells(saved_counts[0], None)
        except AnotherFitError:
            programs = None if sample.stages is None else find_programs(sample.expression, sample.stages)
            if programs is None:
                raise
        return fit_all_cells(saved_counts[0], programs)

    if len(rows) == len(table) and not table.counts and checkpoint is None:
        return _select_curve(model, sample, counts)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the last fit warns
        gaussian = without_refits(clone(model)).set_params(likelihood="gaussian", method="auto")
        trial = _select_curve(gaussian, sample, counts)
    return fit_all_cells(trial.model.n_inducing, trial.programs)


def _select_curve(model: BayesianGPLVM, sample: _Sample, counts: list[int]) -> CurveFit:
    """Fit the sample without programs, and keep a second fit with them only if its order is far better.

    Between distant captures, time itself can look like a program. Removing it gains little, so a small gain is refused.
    """
    _fit_with_enough_detail(model, sample, counts)
    plain = CurveFit(model, None)
    if sample.stages is None:
        return plain
    disorder = _disorder(model, sample.stages)
    if disorder <= _TOLERATED_DISORDER:
        return plain
    programs = find_programs(sample.expression, sample.stages)
    if programs is None:
        return plain

    corrected = without_refits(clone(model))
    covariates = pd.concat([sample.covariates, programs.activities_in(sample.expression)], axis=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the first fit has given them
        _fit_with_enough_detail(corrected, sample._replace(covariates=covariates), counts)
    if _disorder(corrected, sample.stages) < _DISORDER_WITH_PROGRAMS * disorder:
        return CurveFit(corrected, programs)
    return plain


def _fit_with_enough_detail(model: BayesianGPLVM, sample: _Sample, counts: list[int]) -> None:
    """Fit with more and more inducing points, until the residuals no longer depend on time."""
    for count in counts:
        model.set_params(n_inducing=count)
        model.fit(sample.expression, covariates=sample.covariates, **sample.prior)
        if count == counts[-1] or _residual_trend(model, sample) < _NEGLIGIBLE_TREND:
            return


def _is_ring(model: BayesianGPLVM) -> bool:
    return 0 in model.map_.description.periodic


def _disorder(model: BayesianGPLVM, stages: np.ndarray) -> float:
    """How badly the latent points disagree with the order of the stages: 0 if they agree."""
    has_stage = stages >= 0
    latent = model.embedding_[has_stage, 0]
    if _is_ring(model):
        return _circular_disorder(latent, stages[has_stage])
    return _share_of_inversions(latent, stages[has_stage])


def _share_of_inversions(latent: np.ndarray, captures: np.ndarray) -> float:
    """The share of pairs of cells from successive captures that are the wrong way round."""
    by_capture = [latent[captures == capture] for capture in np.unique(captures)]
    shares = [np.searchsorted(np.sort(later), earlier).mean() / len(later) for earlier, later in pairwise(by_capture)]
    return float(np.mean(shares))


def _circular_disorder(angles: np.ndarray, sectors: np.ndarray) -> float:
    """One minus the mean resultant length of the angles about their sectors, whatever the zero and the direction."""
    sector_angles = 2 * np.pi * sectors / _N_SECTORS
    agreement = max(abs(np.exp(1j * (angles - direction * sector_angles)).mean()) for direction in (1, -1))
    perfect_agreement = np.sinc(1 / _N_SECTORS)  # of angles that are spread evenly over their own sector
    return 1 - agreement / perfect_agreement


def _residual_trend(model: BayesianGPLVM, sample: _Sample) -> float:
    """The share of the residual variance that a finer curve would explain, if the cells were not allowed to move."""
    n_cells, n_genes = sample.expression.shape
    rng = np.random.default_rng(0)
    rows = rng.permutation(n_cells)[:_CHECKED_CELLS]
    genes = rng.permutation(n_genes)[:_CHECKED_GENES]

    latent = model.embedding_[rows]
    covariates = None if sample.covariates is None else sample.covariates.iloc[rows]
    expected = model.inverse_transform(latent) + model.map_.covariate_effects(covariates, len(rows))
    residuals = np.nan_to_num((sample.expression.iloc[rows].to_numpy() - expected) / model.noise_std_)[:, genes]

    is_ring = _is_ring(model)
    times = latent[:, 0]
    inputs = times / (2 * np.pi) % 1 if is_ring else (times - times.min()) / (np.ptp(times) + 1e-12)
    unexplained = fit_trends(inputs, residuals, grid=np.zeros(0), periodic=is_ring).noise_variance.sum()
    total = residuals.var(0, ddof=1).sum() + 1e-300
    return float(np.nan_to_num(1 - unexplained / total))
