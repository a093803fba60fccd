"""The scene of a latent model: its rows, its mapping, and how far to trust them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.assessment import Assessment
from gplvm.assessment.arrangement import refit_shift
from gplvm.assessment.dimensions import DimensionSummary
from gplvm.assessment.result import arrangement_findings, dimension_summary, dimensions_finding, findings
from gplvm.explorer import axes, summary
from gplvm.explorer.columns import coded_columns, numeric_columns
from gplvm.explorer.picture import picture_scene
from gplvm.explorer.points import points_scene, random_rows
from gplvm.explorer.predictions import predictions_scene
from gplvm.explorer.row_scores import row_scores
from gplvm.explorer.subjects import courses_scene, inputs_scene, rows_for_courses
from gplvm.explorer.training_rows import TrainingRows
from gplvm.maps.description import TypedColumn
from gplvm.models.base import LatentModel, feature_names

_SAMPLED_POINTS = 1000  # that are decoded, to see how each column moves over the map


def model_scene(
    model: LatentModel,
    annotations: pd.DataFrame,
    words: summary.Words,
    training_rows: TrainingRows | None,
    assessment: Assessment | None = None,
    *,
    parts: Sequence[str] | None = None,
    images: bool = False,
    first: Sequence[int] | None = None,
    brief: bool = False,
) -> dict[str, Any]:
    """Describe any model that embeds rows. The caller adds a title, a view and a first colour.

    Parameters
    ----------
    annotations
        What is known of each row of the model's `embedding_`, apart from its fitted columns.
    assessment
        By default it is made from the `training_rows`, if there are any.
    parts
        What each column is a movement of, such as a joint, if the columns have no meaning by themselves.
    images
        The rows are images, so each axis is explained by an image of either end.
    first
        The latent dimensions to open on, in place of the picture of `gplvm.project`.
    brief
        The fit was meant to stop at its limit of steps.
    """
    fitted = model.map_
    description = fitted.description
    embedding = model.embedding_.copy()
    embedding[:, list(description.periodic)] %= 2 * np.pi
    scene = points_scene(embedding, model.embedding_std_, annotations)
    for dim in description.periodic:
        scene["axes"][dim]["periodic"] = True

    names = summary.distinct(parts) if parts else _column_names(model, words)
    points = embedding[random_rows(len(embedding), _SAMPLED_POINTS)]
    variation = fitted.variation(points)
    for axis, coordinate in zip(scene["axes"], points.T, strict=True):
        if images:
            axis["ends"] = axes.average_ends(coordinate, variation.features)
        else:
            labels = parts or variation.feature_names or names
            axis["meaning"] = axes.meaning(coordinate, variation.features, labels, signed=not parts)

    decoder = fitted.decoder()
    measured = training_rows.measured_values(model, scene["rows"]) if training_rows else None
    if decoder.codes:
        column_scene = coded_columns(description.typed_columns, decoder, variation, measured)
    else:
        (mapping,) = decoder.mappings
        column_scene = numeric_columns(names, mapping, variation, measured)

    scene |= {
        "noun": words.noun,
        "item": words.item,
        "columns": column_scene.columns,
        "decoder": column_scene.decoder,
        "lead": summary.lead(description, len(embedding), len(names), words),
    }
    if description.grouped or description.group_column is not None:
        _, scene["pointOfRow"] = np.unique(embedding[scene["rows"]], axis=0, return_inverse=True)
    scene |= picture_scene(model, scene["rows"], scene.get("pointOfRow")) if first is None else {"first": first}
    scene["notes"] = summary.notes(description, words) + summary.omissions(scene, words)
    if description.view_shares is not None:
        _add_views(scene, description.view_shares, description.typed_columns)

    if assessment is None and training_rows is not None:
        assessment = training_rows.assessment(model)
    scene = _with_findings(scene, model, assessment, words, brief=brief)
    if training_rows is not None and assessment is not None:
        scene["predicted"] = predictions_scene(scene, model, training_rows, decoder, measured)
    if training_rows is not None and measured is not None and assessment is not None:
        chosen = rows_for_courses(embedding[scene["rows"]], scene["judged"]["score"], len(names))
        courses = training_rows.courses(model, scene["rows"][chosen])
        if courses is not None:
            scene["courses"] = courses_scene(courses, scene["rows"], description.group_column, decoder, measured)
            scene["lead"] += f" They belong to {summary.counted(courses.subject_of_row.max() + 1, 'subject')}."
    if decoder.inputs is not None:
        scene["inputs"] = inputs_scene(decoder.inputs, measured)
    return scene


def _column_names(model: LatentModel, words: summary.Words) -> list[str]:
    typed_columns = model.map_.description.typed_columns
    if typed_columns:
        return [str(column.name) for column in typed_columns]
    names = feature_names(model)
    if names is None:
        return [f"{words.item} {number}" for number in range(1, model.n_features_in_ + 1)]
    return [str(name) for name in names]


def _add_views(scene: dict[str, Any], shares: pd.DataFrame, typed_columns: Sequence[TypedColumn]) -> None:
    """Say which view each column is in, and how much of each view each dimension explains."""
    scene["shares"] = axes.view_shares(shares)
    scene["sharing"] = [axes.sharing(of_dimension) for _, of_dimension in shares.items()]
    scene["columns"]["views"] = {
        "names": [str(view) for view in shares.index],
        "codes": np.array([column.view for column in typed_columns]),
    }


def _with_findings(
    scene: dict[str, Any], model: LatentModel, assessment: Assessment | None, words: summary.Words, *, brief: bool
) -> dict[str, Any]:
    """Add the assessment. Without one, the model alone can still say how much its dimensions reproduce."""
    description = model.map_.description
    if assessment is None:
        dimensions = DimensionSummary.expected(model)
        found = [
            dimensions_finding(dimensions),
            *arrangement_findings(refit_shift(model, dimensions.shares), words.noun),
        ]
    else:
        dimensions = dimension_summary(assessment)
        found = findings(assessment, words.noun, words.item)
        figures = {name: assessment.columns[name].to_numpy(float) for name in ("skill", "coverage")}
        judged = row_scores(assessment, scene["rows"], description.typed_columns)
        scene = scene | {"columns": scene["columns"] | figures, "judged": judged}

    progress = summary.progress(
        model, found, objective=description.objective.name, stops_early=brief or description.stops_early
    )
    return scene | {"dimensions": axes.dimensions_card(dimensions, words.item)} | progress
