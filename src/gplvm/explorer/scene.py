"""The page of a latent model: its rows, its mapping, and how far to trust them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.assessment import Assessment
from gplvm.assessment.dimensions import expected_explained, leading_pair
from gplvm.assessment.result import findings, reproduced
from gplvm.explorer import axes, summary
from gplvm.explorer.decoder import decoder_of
from gplvm.explorer.evidence import Evidence, judged
from gplvm.explorer.points import points_scene, sample

GLIMPSE = 1000  # rows, which show how each column moves over the map


def model_scene(
    model: Any,
    annotations: pd.DataFrame,
    words: summary.Words,
    evidence: Evidence | None,
    assessment: Assessment | None = None,
    *,
    parts: Sequence[str] | None = None,
    pictured: bool = False,
    brief: bool = False,
) -> dict[str, Any]:
    """If the rows are `pictured`, so are the ends of each axis.

    `parts` names what each column is a movement of, such as a joint, if the columns have no meaning of their own.
    """
    fitted, mean = model.map_, model.embedding_.copy()
    mean[:, fitted.posterior.f.kernel.circular] %= 2 * np.pi
    scene, glimpse = points_scene(mean, model.embedding_std_, annotations), mean[sample(len(mean), GLIMPSE)]
    expected, spread = fitted.decode(glimpse)
    movement = (np.log1p(expected) if fitted.units.counts else expected / fitted.units.columns.scale).std(0)
    decoder = decoder_of(fitted, np.argsort(-movement, kind="stable"))
    numbered = (f"{words.item} {d + 1}" for d in range(len(movement)))
    names = summary.distinct(parts) if parts else [*map(str, getattr(model, "feature_names_in_", numbered))]
    columns = {
        "names": names,
        "ranked": decoder["columns"],
        "varying": decoder["varying"],
        "low": np.maximum((expected - 2 * spread).min(0), 0 if fitted.units.counts else -np.inf),
        "high": (expected + 2 * spread).max(0),
    }
    for axis, coordinate in zip(scene["axes"], glimpse.T, strict=True):
        if pictured:
            axis["ends"] = axes.ends(coordinate, expected)
        else:
            axis["meaning"] = axes.meaning(coordinate, expected, parts or names, signed=not parts)
    if evidence:
        measured, of_rows = evidence.for_page(model, scene["rows"], decoder["columns"])
        columns, decoder, assessment = columns | measured, decoder | of_rows, assessment or evidence.assessment(model)
    scene |= {"decoder": decoder, "columns": columns, "lead": summary.lead(model, len(names), words), **words._asdict()}
    scene["first"] = leading_pair(fitted, model.embedding_)
    scene["notes"] = summary.notes(model, words) + summary.omissions(scene, decoder, words)
    return with_trust(scene, model, assessment, words, brief=brief)


def with_trust(
    scene: dict[str, Any], model: Any, assessment: Assessment | None, words: summary.Words, *, brief: bool
) -> dict[str, Any]:
    """Without an assessment, the model alone can still say how much its dimensions reproduce."""
    if assessment is None:
        shares = expected_explained(model.map_, model.embedding_)
        return scene | axes.dimensions(shares) | summary.progress(model, [reproduced(shares)], brief=brief)
    columns = scene["columns"] | {name: own.to_numpy(float) for name, own in assessment.columns.items()}
    scene = scene | {"columns": columns, "judged": judged(assessment, scene["rows"])}
    shares = assessment.dimensions["explained"].to_numpy()
    return scene | axes.dimensions(shares) | summary.progress(model, findings(assessment, *words), brief=brief)
