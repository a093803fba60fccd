"""Cross-validating a map of numbers, on new rows or on its training rows.

The training table is recognised by its checksum, and its rows in any other table as `recognition.py` says. They are
then approximately held out, as `held_out.py` describes.
Skill is measured with dependent rows held out together. A row is scored with its fellows left in, since they are the
best evidence that one of its cells is wrong.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import numpy as np

from gplvm.core.parameters import Latents
from gplvm.data.dependence import Dependence
from gplvm.data.units import Batch
from gplvm.maps import skill
from gplvm.maps.calibration import CalibrationSample, HeldOutRows, sample_rows, with_reference
from gplvm.maps.cells import CellEstimates, RowFit
from gplvm.maps.fill_calibration import fold_means
from gplvm.maps.interface import CrossValidation, Estimate, NumericRows
from gplvm.maps.recognition import NEARLY_ALL, NEW, training_order, warn_of_fitted_rows, warn_of_partial_table
from gplvm.maps.reference import Reference, RowScores

if TYPE_CHECKING:
    from gplvm.maps.numeric import NumericMap

_LEAST_TRIALS = 300  # rows to fill, which hide about 60 cells of each column
_JACOBIAN_TERMS = 3e6  # a budget of work for all the trials together, so that a small model gets more of them
# Fitted rows stand for all the others when they are held out. They do so well if they are nearly all of those, or
# this many, and roughly if they are half as many. With fewer, an exact GPLVM would flag most of them.
_ENOUGH_FITTED = 400
_SAME_PLACE = 0.05  # a training row is placed this near to its embedding, in the first dimension's standard deviations


def cross_validate(
    fitted: "NumericMap", rows: NumericRows, training: Estimate, embedding: np.ndarray | None
) -> CrossValidation:
    """Implement `FittedMap.cross_validate`. Every row is scored, and the rest is measured on a sample."""
    sample = sample_rows(fitted, rows)
    has_training_digest = fitted.reference is not None and sample.digest == fitted.reference.digest
    is_training = has_training_digest and sample.n_table_rows == len(training.value)
    if embedding is None:
        embedding = training.value if is_training else fitted.embed_mean(rows)
    if fitted.reference is None and _matches_embedding(embedding, training.value):
        # Without a reference there is no checksum, but the training rows are known by their places, and supply one.
        is_training = True

    explained = fitted.explained(embedding[sample.positions], sample.rows)
    if not is_training:
        positions = fitted.landing(rows, training, embedding).positions()
        return _cross_validate_other_table(fitted, rows, sample, training, embedding, positions, explained)

    held_out = HeldOutRows.of(fitted, sample, embedding, fitted.dependence(sample))
    columns = _skill_on_sample(fitted, sample, held_out, training)
    if sample.is_whole:
        scores = _held_out_scores(fitted, sample, embedding, held_out)
    else:
        scores = _in_sample_scores(fitted, rows, embedding, held_out)
    return CrossValidation(explained, columns, scores, held_out.dependence, sample.positions)


def _cross_validate_other_table(
    fitted: "NumericMap",
    rows: NumericRows,
    sample: CalibrationSample,
    training: Estimate,
    embedding: np.ndarray,
    positions: np.ndarray,
    explained: np.ndarray,
) -> CrossValidation:
    """Hold out the rows that have `positions` in the training table, in that order, and take the others as new."""
    scores = fitted.score_rows(rows, embedding)
    is_fitted = positions != NEW
    sampled_positions = positions[sample.positions]
    n_sampled = is_fitted[sample.positions].sum()
    order = training_order(sampled_positions)
    fitted_index, new_index = np.split(order, [n_sampled])
    new_rows = sample.rows.take(new_index)
    if n_sampled < min(len(training.value), _ENOUGH_FITTED) / 2:
        if is_fitted.any():
            warn_of_fitted_rows(is_fitted.sum(), len(positions))
        return CrossValidation(explained, _skill_on_new_rows(fitted, new_rows), scores)

    if n_sampled < min(NEARLY_ALL * len(training.value), _ENOUGH_FITTED):
        warn_of_partial_table(is_fitted.sum(), len(training.value))

    of_training = CalibrationSample(
        positions=sampled_positions[fitted_index],
        rows=sample.rows.take(fitted_index),
        digest=sample.digest,
        n_table_rows=max(len(training.value), n_sampled),
        subjects=None if sample.subjects is None else sample.subjects[fitted_index],
    )
    held_out = HeldOutRows.of(fitted, of_training, training.value, fitted.dependence(of_training))
    columns = _skill_on_sample(fitted, of_training, held_out, training)
    if len(new_index):
        residuals = [_baseline_residuals(fitted, part) for part in (held_out.rows, new_rows)]
        columns = skill.pooled_skill([columns, _skill_on_new_rows(fitted, new_rows)], residuals)

    if sample.is_whole:
        scores = scores.with_rows(fitted_index, _held_out_scores(fitted, of_training, training.value, held_out))
    else:
        scores = scores.with_rows(is_fitted, _in_sample_scores(fitted, rows, embedding, held_out).take(is_fitted))
    return CrossValidation(explained, columns, scores, held_out.dependence, sample.positions[order])


def training_cells(fitted: "NumericMap", rows: NumericRows, embedding: np.ndarray, index: np.ndarray) -> CellEstimates:
    """Return the estimates by which `cross_validate` names the worst cells, for the training rows at this index."""
    sample = sample_rows(fitted, rows)
    if sample.is_whole:
        _, cells = _measure(fitted, _row_by_row(fitted, sample, embedding))
        return CellEstimates._make(part[index] for part in cells)

    is_wanted = np.isin(np.arange(sample.n_table_rows), index)
    parts = []
    for block, batch in zip(rows.source.blocks(), fitted.batches(rows), strict=True):
        parts.append(batch.take(is_wanted[block]))
    wanted = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    return fitted.measure_fully(wanted, embedding[index] - fitted.origin).cells


def _matches_embedding(placed: np.ndarray, embedding: np.ndarray) -> bool:
    """Say whether rows were placed where the training rows lie, judging by the first dimension."""
    if placed.shape != embedding.shape:
        return False
    return bool(np.median(np.abs(placed - embedding)[:, 0]) < _SAME_PLACE * embedding[:, 0].std())


# Rows


def _held_out_scores(
    fitted: "NumericMap", sample: CalibrationSample, embedding: np.ndarray, held_out: HeldOutRows
) -> RowScores:
    """Score a sample of the training rows, each without its fold. `embedding` is that of all the training rows."""
    by_row = _row_by_row(fitted, sample, embedding) if held_out.dependence.causes else held_out
    distances, cells = _measure(fitted, by_row)
    reference = fitted.reference
    if reference is None or held_out.dependence.causes:  # the map's own is then that of whole groups
        reference = Reference.of(distances, fitted.n_varying, sample.digest)
    return reference.score_rows(distances, fitted.n_varying, cells.worst())


def _in_sample_scores(
    fitted: "NumericMap", rows: NumericRows, embedding: np.ndarray, held_out: HeldOutRows
) -> RowScores:
    """Training rows that are too many to hold out are ranked among training rows that are not held out either."""
    in_sample = fitted.measure_fully(held_out.rows, held_out.points)
    return with_reference(fitted, in_sample, digest=0).score_rows(rows, embedding)


def _row_by_row(fitted: "NumericMap", sample: CalibrationSample, embedding: np.ndarray) -> HeldOutRows:
    return HeldOutRows.of(fitted, sample, embedding, Dependence.none(len(sample.positions)))


def _measure(fitted: "NumericMap", held_out: HeldOutRows) -> RowFit:
    return held_out.measure(fitted, held_out.regression_data(fitted) if fitted.regression else None)


# Columns


def _skill_on_new_rows(fitted: "NumericMap", rows: Batch) -> np.ndarray:
    if not len(rows.values):
        return np.full((len(fitted.units.columns.varying), 2), np.nan)
    trials = _trials(fitted, rows)
    shown = _shown(rows, trials)
    mean, var = fitted.predict_missing(fitted.place(shown), shown.values)
    return _column_skill(fitted, rows.take(trials.rows), trials.hidden, Estimate(mean, np.sqrt(var)), centres=0.0)


def _skill_on_sample(
    fitted: "NumericMap", sample: CalibrationSample, held_out: HeldOutRows, training: Estimate
) -> np.ndarray:
    """Measure the columns on a sample of the training rows, with each fold filled by a map that lacks it.

    The map's latent density would lead each row back to its place, so it is fitted anew without each fold. So is the
    baseline's regression, if fills are averaged with one. The mapping is either conditioned on the other rows, or
    kept, with the fold's influence on it allowed for in the rows.
    """
    rows = held_out.rows
    latent_var = training.std[sample.positions] ** 2
    latents = Latents(held_out.points, latent_var)
    by_conditioning = fitted.conditions_on_folds and held_out.plan.are_grouped
    weight = sample.n_table_rows / len(held_out.points)  # the sample stands for the whole table
    as_new = rows if by_conditioning else held_out.as_new

    trials = _trials(fitted, rows)
    shown = _shown(rows, trials)
    shown_as_new = _shown(as_new, trials)
    influence = np.nan_to_num(as_new.values - rows.values)[trials.rows]
    centres = fold_means(rows.values, held_out.plan)
    calibration = fitted.fill_calibration
    data = held_out.regression_data(fitted) if calibration and calibration.baseline else None

    mean = np.empty(shown.values.shape)
    var = np.empty(shown.values.shape)
    for centre, (kept, in_fold) in zip(centres, held_out.plan.splits(), strict=True):
        tried = in_fold[trials.rows]
        if not tried.any():
            continue
        without_fold = fitted.conditioned_on(rows, latents, weight * kept) if by_conditioning else fitted
        without_fold = without_fold.with_density_of(held_out.points[kept], latent_var[kept])
        if calibration and calibration.baseline and data:
            baseline = calibration.baseline.without_fold(centre, held_out.plan)
            refitted = calibration._replace(regression=data.fit(kept), baseline=baseline)
            without_fold = replace(without_fold, fill_calibration=refitted)
        placed = without_fold.place(shown_as_new.take(tried))
        placed = placed._replace(filled=placed.filled - influence[tried])
        mean[tried], var[tried] = without_fold.predict_missing(placed, shown.values[tried])
    fills = Estimate(mean, np.sqrt(var))
    row_centres = centres[held_out.plan.of_row[trials.rows]]
    return _column_skill(fitted, rows.take(trials.rows), trials.hidden, fills, row_centres)


def _baseline_residuals(fitted: "NumericMap", rows: Batch) -> np.ndarray:
    """Return each cell less the mean that skill is measured against, with NaN in a constant column."""
    varying = fitted.units.columns.varying
    residuals = np.full((len(rows.values), len(varying)), np.nan)
    residuals[:, varying] = rows.values if rows.offset is None else rows.values - np.exp(rows.offset)
    return residuals


def _trials(fitted: "NumericMap", rows: Batch) -> skill.HidingTrials:
    """Choose the cells to hide. Half of a table is affordable, since placing is far quicker than fitting."""
    n_rows, n_columns = rows.values.shape
    f = fitted.posterior.f
    affordable = _JACOBIAN_TERMS / (f.weights.size * len(f.lengthscales))
    n_trials = np.clip(max(affordable, n_rows / 2), _LEAST_TRIALS, skill.MOST_TRIALS)
    trials = skill.hiding_trials(n_rows, n_columns, n_trials)
    if rows.groups is None:
        return trials
    # A turn that has only some of the rows has whole groups, since a row is filled from the others of its group.
    group_ranks = np.random.default_rng(0).permutation(rows.groups.max() + 1)
    return trials._replace(rows=np.resize(np.argsort(group_ranks[rows.groups], kind="stable"), len(trials.rows)))


def _shown(rows: Batch, trials: skill.HidingTrials) -> Batch:
    """Return the trials' rows without their hidden cells. Each turn has its own groups, or it would see another's."""
    tried = rows.take(trials.rows)
    shown = tried._replace(values=np.where(trials.hidden, np.nan, tried.values))
    if tried.groups is None:
        return shown
    turns = np.arange(len(trials.rows)) // len(rows.values)
    return shown._replace(groups=tried.groups + turns * (tried.groups.max() + 1))


def _column_skill(
    fitted: "NumericMap", rows: Batch, hidden: np.ndarray, fills: Estimate, centres: np.ndarray | float
) -> np.ndarray:
    """Return the skill and coverage of each column, which are NaN for a constant one. `centres` has the baselines."""
    truth = rows.values
    if rows.offset is None:
        baselines = (truth - centres) ** 2
        covered = skill.in_normal_interval(truth - fills.value, fills.std)
    else:
        baselines = (truth - np.exp(rows.offset)) ** 2
        covered = skill.in_count_interval(np.nan_to_num(truth), fills.value, fills.std**2)

    varying = fitted.units.columns.varying
    result = np.full((len(varying), 2), np.nan)
    result[varying] = skill.column_skill(truth, (truth - fills.value) ** 2, baselines, covered, hidden)
    return result
