"""gplvm fit."""

import json
import re
from enum import StrEnum
from typing import Annotated, Any

import typer

import gplvm
from gplvm.atomic import replacing
from gplvm.cli.options import (
    CheckpointFile,
    Data,
    Decimal,
    Drop,
    Encoding,
    Kinds,
    Likelihood,
    LikelihoodName,
    Missing,
    OutputFolder,
    Seed,
    Sheet,
    SizeFactors,
    Transpose,
    column_names,
    protect_inputs,
    recorded_warnings,
    report_columns,
    require_counts_for,
    size_factors,
)

_FILES = "report.html", "embedding.csv", "model.gplvm", "summary.json", "latent.png", "columns.csv"


class Model(StrEnum):
    bayesian = "bayesian"
    table = "table"
    gplvm = "gplvm"
    ppca = "ppca"
    pca = "pca"


def fit(
    data: Data,
    output: OutputFolder,
    model: Annotated[
        Model | None,
        typer.Option(
            help="table maps columns of any kind and unit. By default: bayesian, unless the data needs table."
        ),
    ] = None,
    components: Annotated[
        int | None,
        typer.Option("--components", "-q", min=1, help="Latent dimensions. bayesian and table choose; others take 2."),
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="A column to colour by. It is not fitted.")] = None,
    drop: Drop = None,
    standardize: Annotated[bool, typer.Option("--standardize", help="Scale each column to unit variance.")] = False,
    seed: Seed = 0,
    likelihood: LikelihoodName = Likelihood.gaussian,
    sizes: SizeFactors = None,
    encoder: Annotated[
        bool, typer.Option("--encoder", help="Keep neighbours together, and place new rows at once.")
    ] = False,
    checkpoint: CheckpointFile = None,
    encoding: Encoding = None,
    transpose: Transpose = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
    missing: Missing = None,
    image: Annotated[
        str | None, typer.Option(metavar="HxW", help="Show each row as a picture, such as 28x28, or 32x32x3 in colour.")
    ] = None,
    kind: Kinds = None,
) -> None:
    """Map a table, and write report.html, embedding.csv, columns.csv, model.gplvm, summary.json and latent.png."""
    from gplvm import tables
    from gplvm.assessment.result import summary as figures
    from gplvm.cli import mixed
    from gplvm.cli.rows import beside, embedding_table

    targets = [output / name for name in _FILES]
    protect_inputs(targets, data, *([checkpoint] if checkpoint else []))
    if likelihood != Likelihood.gaussian and model not in (None, Model.bayesian):
        raise ValueError(f"--model {model} has only normal noise. Use --model bayesian for counts.")
    require_counts_for(sizes, likelihood)
    if (encoder or checkpoint) and model in (Model.pca, Model.ppca):
        raise ValueError(f"--model {model} is quick already, and has no --encoder or --checkpoint. Leave them out.")
    numeric_only = {"--standardize": standardize, "--encoder": encoder, "--checkpoint": checkpoint, "--image": image}
    asked = [flag for flag, value in (numeric_only | {"--likelihood": likelihood != "gaussian"}).items() if value]
    if kind and model not in (None, Model.table):
        raise ValueError(f"--kind is for --model table, and --model {model} takes every column as a number.")
    if asked and (kind or model == Model.table):
        raise ValueError(f"The table model chooses its own scales, and takes no {asked[0]}. Leave it out.")
    with recorded_warnings() as warned:
        cells = tables.read_cells(data, tables.Reading(encoding, transpose, decimal, sheet, missing))
        dropped = column_names(drop, cells)
        given = {"size_factors": size_factors(cells, sizes), "checkpoint": checkpoint}
        may_be_table = model in (None, Model.table) and not asked
        if may_be_table and (chosen := mixed.chosen(cells, label, dropped, kind, every=model == Model.table)):
            model, (numbers, carried, kinds) = Model.table, chosen
        else:
            model, kinds = model or Model.bayesian, {}
            numbers, carried = tables.measurements(cells, label, dropped, [] if sizes is None else [sizes])
        report_columns(cells, numbers, dropped, by_role=True)
        del cells  # its text is larger than the numbers
        shape = _image_shape(image, numbers.shape[1])

        # The drafts are opened first, so that a folder that cannot be written is found before the wait.
        with replacing(*targets) as (report_file, embedding_file, model_file, summary_file, picture_file, skill_file):
            fitted = _estimator(model, components, standardize, seed, likelihood, encoder)
            fitted.set_params(**{"kinds": kinds} if kinds else {}).fit(
                numbers, **{name: value for name, value in given.items() if value is not None}
            )
            assessment = gplvm.assess(fitted, numbers, size_factors=given["size_factors"])
            summary: dict[str, Any] = {
                "model": model.value,
                "seed": seed,
                "standardize": standardize,
                "likelihood": likelihood.value,
            }
            summary |= {"encoder": encoder, **_summary(fitted), **figures(assessment)}
            used = list(getattr(fitted, "kinds_", numbers))
            summary |= {
                "columns": used,
                "set_aside": [name for name in carried if name not in used],
                "dropped": dropped,
            }
            summary |= mixed.described(fitted) if model == Model.table else {}
            summary |= {"missing_entries": int(numbers[used].isna().sum().sum()), "warnings": warned}

            placed = embedding_table(fitted.embedding_, fitted.embedding_std_, carried)
            tables.write_table(beside(placed, assessment.rows), embedding_file)
            tables.write_table(assessment.columns.reset_index(), skill_file)
            gplvm.save(fitted, model_file)
            summary_file.write_text(json.dumps(summary, indent=2) + "\n")
            labels = None if label is None else tables.to_labels(carried[label])
            gplvm.plot.overview(fitted, labels, assessment=assessment).savefig(picture_file, dpi=130)
            rows = numbers.join(carried.drop(columns=numbers.columns, errors="ignore")).reset_index(drop=True)
            about: dict[str, Any] = {"labels": label, "image_shape": shape, "title": data.name, "warnings": warned}
            gplvm.explore(fitted, rows, size_factors=given["size_factors"], assessment=assessment, **about).save(
                report_file
            )

    score = f"bound {summary['elbo']:.1f}" if "elbo" in summary else f"log likelihood {summary['log_likelihood']:.1f}"
    typer.echo(f"Latent dimensions: {summary['n_dimensions']}, {score}, in {summary['seconds']:.1f} s\n{assessment}")
    typer.echo(f"Wrote {', '.join(_FILES)} in {output}")


def _image_shape(text: str | None, n_columns: int) -> list[int] | None:
    from gplvm.explorer.table import image_view

    if text is not None and not re.fullmatch(r"\d+([xX,]\d+)+", text):
        raise ValueError(f"--image is {text!r}. Give the height and the width, as in --image 28x28.")
    return None if text is None else image_view([int(size) for size in re.findall(r"\d+", text)], n_columns)["shape"]


def _estimator(
    model: Model, components: int | None, standardize: bool, seed: int, likelihood: Likelihood, encoder: bool
) -> Any:
    if model == Model.table:
        return gplvm.TableGPLVM(components, random_state=seed)
    options: dict[str, Any] = {"standardize": standardize} | ({"n_components": components} if components else {})
    if model in (Model.pca, Model.ppca):
        return (gplvm.PCA if model == Model.pca else gplvm.PPCA)(**options)
    if model == Model.gplvm:
        return gplvm.GPLVM(**options, random_state=seed, encoder=encoder)
    return gplvm.BayesianGPLVM(**options, random_state=seed, encoder=encoder, likelihood=likelihood.value)


def _summary(fitted: Any) -> dict[str, Any]:
    import numpy as np

    scalars = "n_active", "elbo", "log_likelihood", "data_fit", "complexity", "noise_variance", "method", "converged"
    return {
        "n_rows": len(fitted.embedding_),
        "n_dimensions": fitted.embedding_.shape[1],
        **{name: getattr(fitted, f"{name}_") for name in scalars if np.isscalar(getattr(fitted, f"{name}_", None))},
        "relevance": fitted.relevance_.tolist(),
        "seconds": round(float(fitted.history_[-1, 0]), 3),
    }
