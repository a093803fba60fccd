"""gplvm pseudotime."""

import json
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer

import gplvm
from gplvm.atomic import replacing
from gplvm.cli.options import (
    CheckpointFile,
    Decimal,
    Encoding,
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
    require_counts_for,
)

_FILES = "report.html", "pseudotime.csv", "genes.csv", "result.h5ad", "summary.json"
_PICTURES = "map.png", "pseudotime.png", "trends.png", "heatmap.png"
_NORMALIZED = "log_normalized"


def pseudotime(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="An .h5ad file, or a table with a row for each cell.")],
    output: OutputFolder,
    time: Annotated[str | None, typer.Option(metavar="COL", help="The capture times, such as 6 or 'day 2'.")] = None,
    root: Annotated[str | None, typer.Option(metavar="CELL", help="An early cell, if there are no times.")] = None,
    components: Annotated[
        int, typer.Option("--components", "-q", min=1, help="Latent dimensions. Those after the first show branches.")
    ] = 1,
    prior_std: Annotated[float | None, typer.Option(help="How far a cell may be from its capture time.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="A column to colour by. It is not fitted.")] = None,
    lineage: Annotated[str | None, typer.Option(metavar="COL", help="Fit gene trends for each class of this.")] = None,
    batch: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Classes to keep out of the map.")] = None,
    covariate: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Measurements to keep out of it.")] = None,
    cells: Annotated[Path | None, typer.Option(metavar="FILE", help="A table with more columns for each cell.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns or genes to leave out.")] = None,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="The layer of an .h5ad file to use.")] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Scale raw counts by cell, and log them.")] = False,
    seed: Seed = 0,
    likelihood: LikelihoodName = Likelihood.gaussian,
    sizes: SizeFactors = None,
    checkpoint: CheckpointFile = None,
    encoding: Encoding = None,
    transpose: Transpose = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
    missing: Missing = None,
) -> None:
    """Give each cell its own developmental time with an error bar, and find the genes that change along it."""
    from gplvm import tables
    from gplvm.singlecell import expression, files, pl, tl

    targets = [output / name for name in _FILES + _PICTURES]
    protect_inputs(targets, data, *filter(None, [cells, checkpoint]))
    if likelihood != Likelihood.gaussian and normalize:
        raise ValueError(f"--likelihood {likelihood} takes the counts as they are. Leave out --normalize.")
    require_counts_for(sizes, likelihood)
    batches, covariates, dropped = column_names(batch), column_names(covariate), column_names(drop)
    options: dict[str, list[Any]] = {
        "--time": [time],
        "--label": [label],
        "--lineage": [lineage],
        "--batch": batches,
        "--covariate": covariates,
        "--size-factors": [sizes],
    }
    named = {option: [name for name in names if name is not None] for option, names in options.items()}
    annotations = [name for names in named.values() for name in names]

    is_h5ad = data.suffix.lower() == ".h5ad"
    reading, for_cells = tables.Reading(encoding, transpose, decimal, sheet, missing).shared(data, cells)
    with recorded_warnings() as on_reading:
        if is_h5ad:
            reading.refuse(data, ["missing"] if cells else [])
            adata = tables.read_h5ad(data)
        else:
            adata = files.from_cells(tables.read_cells(data, reading), annotations, time, dropped, named=bool(cells))
        if cells:
            files.annotate(adata, tables.read_cells(cells, for_cells), annotations)
    for option, names in named.items():
        tables.require_columns(adata.obs, names, option)
    if is_h5ad and dropped:
        tables.require_columns(adata.var.T, dropped, "--drop")
        adata = adata[:, ~adata.var_names.isin(dropped)].copy()
    for name in batches:
        adata.obs[name] = adata.obs[name].astype("category")
    if normalize:
        adata.layers[_NORMALIZED], layer = files.log_normalized(adata, layer), _NORMALIZED
    expression.matrix_of(adata, layer)
    typer.echo(f"Read {adata.n_obs} cells and {adata.n_vars} genes: {tables.listed(adata.var_names)}")
    if aside := [name for name in (adata.obs_names.name, *adata.obs) if name not in (None, "row")]:
        typer.echo(f"Set aside as ids, text, labels or times: {tables.listed(aside)}")
    if dropped:
        typer.echo(f"Dropped: {tables.listed(dropped)}")

    with replacing(*targets) as (report_file, cells_file, genes_file, h5ad_file, summary_file, *picture_files):
        began = perf_counter()
        with recorded_warnings() as warned:
            settings: dict[str, Any] = {"prior_std": prior_std, "root": root, "covariates": batches + covariates}
            settings |= {"likelihood": likelihood.value, "size_factor_key": sizes}
            tl.pseudotime(adata, time, components, layer=layer, random_state=seed, checkpoint=checkpoint, **settings)
            tl.gene_trends(adata, lineage, layer=layer)
        ranking, warned = adata.uns["gplvm_trends"]["ranking"], on_reading + warned
        summary: dict[str, Any] = _summary(adata) | {"seconds": round(perf_counter() - began, 3)}
        summary |= {"time": time, "seed": seed, "layer": layer, **settings, "warnings": warned}

        tables.write_table(_cell_table(adata), cells_file)
        tables.write_table(ranking.reset_index(), genes_file)
        files.write_h5ad(adata, h5ad_file)
        summary_file.write_text(json.dumps(summary, indent=2) + "\n")
        figures: list[Any] = [draw(adata, label or lineage).figure for draw in (pl.embedding, pl.pseudotime)]
        for figure, file in zip([*figures, pl.trends(adata), pl.heatmap(adata)], picture_files, strict=True):
            figure.savefig(file, dpi=130)
        pl.explore(adata, label or lineage, title=data.name, warnings=warned).save(report_file)

    typer.echo(f"Fitted {len(summary['genes'])} genes in {summary['seconds']:.1f} s")
    typer.echo(f"The genes that change most surely: {tables.listed(ranking.index[:8])}")
    typer.echo(f"Wrote {', '.join(_FILES + _PICTURES)} in {output}")


def _cell_table(adata: Any) -> Any:
    """Each cell's name, pseudotime and further dimensions, and then its annotations."""
    import pandas as pd

    from gplvm.cli.rows import beside

    obs, (mean, std) = adata.obs.reset_index(drop=True), (adata.obsm[f"gplvm_time_latent{end}"] for end in ("", "_std"))
    table = pd.DataFrame({"row" if adata.obs_names.name == "row" else "cell": adata.obs_names})
    table["pseudotime"], table["pseudotime_std"] = obs.pop("gplvm_pseudotime"), obs.pop("gplvm_pseudotime_std")
    for dim in range(1, mean.shape[1]):
        table[f"h{dim + 1}"], table[f"h{dim + 1}_std"] = mean[:, dim], std[:, dim]
    return beside(table, obs)


def _summary(adata: Any) -> dict[str, Any]:
    model = gplvm.singlecell.get.model(adata, "gplvm_time")
    return {
        "n_cells": adata.n_obs,
        "elbo": model.elbo_,
        "converged": model.converged_,
        "relevance": model.relevance_.tolist(),
        "n_programs": int(adata.uns["gplvm_time"].get("programs", {}).get("n_programs", 0)),
        "genes": model.feature_names_in_.tolist(),
        "outliers": adata.uns["gplvm_time"]["outliers"].tolist(),
    }
