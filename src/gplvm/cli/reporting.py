"""The files that `gplvm fit` writes, and what it says of them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer

import gplvm
from gplvm.assessment.arrangement import picture_shift_in_words
from gplvm.assessment.result import main_figures
from gplvm.cli import typed
from gplvm.cli.choosing import ModelChoice
from gplvm.cli.privacy import report_withheld
from gplvm.cli.rows import beside, embedding_table, for_a_file
from gplvm.data.units import PerRow
from gplvm.explorer.privacy import is_shown, redact
from gplvm.io import tables
from gplvm.maps.interface import Estimate
from gplvm.models.base import LatentModel, fit_summary, modelled_columns, recalibrate
from gplvm.projection import picture_of


class PageOptions(NamedTuple):
    """What `gplvm.explore` is told, beside the model and its data."""

    title: str
    label: str | None
    ids: Sequence[str]
    image_shape: Sequence[int] | None
    size_factors: np.ndarray | None
    conditions: dict[str, Any]  # any inputs and groups of the fit
    warnings: list[str]  # which grows until the page is made


def write_results(
    model: LatentModel,
    choice: ModelChoice,
    files: Mapping[str, Path],
    settings: dict[str, Any],
    page: PageOptions,
    subjects: pd.Series | None = None,
) -> str:
    """Write the `files` of a fitted model, which are given by their final names. Return the findings in words.

    `subjects` has an id for each row, if the rows repeat one that the model was not told of.
    """
    description = model.map_.description
    per_row = {"size_factors": page.size_factors} | page.conditions
    if subjects is not None:
        per_row["groups"] = subjects
        recalibrate(model, choice.rows, PerRow(**per_row))
    assessment = gplvm.assess(model, choice.rows, **per_row)
    picture = picture_of(model)  # before the model is saved, so that its file has it
    typed.report_kinds(description)
    if description.input_relevance:
        shares = zip(description.inputs, description.input_relevance, strict=True)
        listed = ", ".join(f"{name} {share:.0%}" for name, share in shares)
        typer.echo(f"The share of the modelled variation in which each input takes part: {listed}")
    if description.view_shares is not None:
        typer.echo("The share of each view that each dimension explains:")
        typer.echo(description.view_shares.rename_axis(None).to_string(float_format="{:.0%}".format))
        tables.write_table(description.view_shares.reset_index(), files["views.csv"])

    used = modelled_columns(model)
    further_columns = choice.carried.drop(columns=choice.rows.columns, errors="ignore")
    whole_table = choice.rows.join(further_columns).reset_index(drop=True)
    unfitted = whole_table.drop(columns=used)
    is_in_page = is_shown(
        unfitted, [page.label, *page.ids, *description.inputs, description.time_column], description.withheld
    )
    withheld = unfitted.loc[:, np.logical_not(is_in_page)]

    summary = {"model": choice.name} | settings | _fit_figures(model) | main_figures(assessment)
    with_a_role = [*used, *choice.inputs, *choice.subjects.names]
    summary |= {
        "columns": used,
        "group": choice.subjects.group,
        "time": choice.subjects.time,
        "inputs": list(choice.inputs),
        "set_aside": choice.carried.columns.difference(with_a_role, sort=False).tolist(),
        "missing_entries": int(choice.rows[used].isna().sum().sum()),
        "warnings": redact(page.warnings, withheld),
    }
    files["summary.json"].write_text(json.dumps(summary, indent=2) + "\n")

    latent = Estimate(model.embedding_, model.embedding_std_)
    embedding = embedding_table(latent, Estimate(picture.positions, picture.std), choice.carried)
    tables.write_table(beside(embedding, for_a_file(assessment.rows)), files["embedding.csv"])
    tables.write_table(assessment.columns.reset_index(), files["columns.csv"])
    gplvm.save(model, files["model.gplvm"])
    labels = None if page.label is None else tables.to_labels(choice.carried[page.label])
    gplvm.plot.overview(model, labels, assessment=assessment).savefig(files["latent.png"], dpi=130)
    report = gplvm.explore(
        model,
        whole_table,
        assessment=assessment,
        title=page.title,
        labels=page.label,
        ids=page.ids,
        image_shape=page.image_shape,
        size_factors=page.size_factors,
        **page.conditions,
        warnings=page.warnings,
    )
    report.save(files["report.html"])
    report_withheld(withheld.columns)

    objective = f"{description.objective.short_name} {summary[description.objective.key]:.1f}"
    lines = [
        f"Latent dimensions: {summary['n_dimensions']}, {objective}, in {summary['seconds']:.1f} s",
        str(assessment),
    ]
    if picture.dims is None:
        lines.append(picture_shift_in_words(picture.positions, picture.std))
    return "\n".join(lines)


def _fit_figures(model: LatentModel) -> dict[str, Any]:
    n_rows, n_dims = model.embedding_.shape
    seconds, _ = model.history_[-1]
    return {
        "n_rows": n_rows,
        "n_dimensions": n_dims,
        **fit_summary(model),
        "relevance": model.relevance_.tolist(),
        "seconds": round(float(seconds), 3),
    }
