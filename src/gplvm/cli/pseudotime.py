"""gplvm pseudotime: read cells, run the single-cell tools from pseudotime to gene tests, and write their results.

The library is imported inside the functions, so that `gplvm --help` is quick.
"""

import json
import warnings
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gplvm.cli.options import (
    CheckpointFile,
    LikelihoodChoice,
    LikelihoodName,
    OutputFolder,
    Seed,
    SizeFactors,
    column_names,
    protect_inputs,
    recorded_warnings,
    require_counts_for,
)
from gplvm.cli.privacy import Ids, report_rows_held, report_withheld
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.runtime.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

    from gplvm.cli.cell_inputs import CellColumns

_FILES = "report.html", "pseudotime.csv", "genes.csv", "branches.csv", "tests.csv", "result.h5ad", "summary.json"
_PICTURES = "map.png", "pseudotime.png", "trends.png", "heatmap.png", "lineages.png", "fates.png"
_FILES_WITH_CELLS = ["report.html", "pseudotime.csv", "result.h5ad", "trends.png", "heatmap.png"]
_LISTED_GENES = 8


@with_reading_options
def pseudotime(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="An .h5ad, a 10x folder or .h5, or a table of cells.")],
    output: OutputFolder,
    time: Annotated[str | None, typer.Option(metavar="COL", help="The capture times, such as 6 or 'day 2'.")] = None,
    root: Annotated[str | None, typer.Option(metavar="CELL", help="An early cell, where the tree starts.")] = None,
    components: Annotated[
        int, typer.Option("--components", "-q", min=1, help="Latent dimensions. Those after the first show branches.")
    ] = 1,
    prior_std: Annotated[float | None, typer.Option(help="How far a cell may be from its capture time.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="A column to colour by. It is not fitted.")] = None,
    lineage: Annotated[str | None, typer.Option(metavar="COL", help="Fit gene trends for each class of this.")] = None,
    batch: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Classes to keep out of the map.")] = None,
    covariate: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Measurements to keep out of it.")] = None,
    cells: Annotated[Path | None, typer.Option(metavar="FILE", help="A table with more columns for each cell.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Genes or annotations to leave out.")] = None,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="The layer of an .h5ad file to use.")] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Scale and log even values that seem logged.")] = False,
    seed: Seed = 0,
    likelihood: LikelihoodName = LikelihoodChoice.gaussian,
    sizes: SizeFactors = None,
    checkpoint: CheckpointFile = None,
    *,
    reading: Reading,
    end: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]END", help="A late cell, or a class of --label.")
    ] = None,
    condition: Annotated[str | None, typer.Option(metavar="COL", help="Test genes between its classes.")] = None,
    sample: Annotated[str | None, typer.Option(metavar="COL", help="The replicates, for the gene tests.")] = None,
    ids: Ids = None,
    use_rep: Annotated[str | None, typer.Option(metavar="KEY", help="Fit this embedding of an .h5ad file.")] = None,
) -> None:
    """Give each cell its developmental time and its fates, with error bars, and test which genes change."""
    from gplvm.singlecell import pl, tl

    # isort: split
    # These import anndata, so they come after gplvm.singlecell, which says how to install it.
    from gplvm.cli import cell_inputs, cell_outputs

    file_names = _FILES + _PICTURES
    targets = [output / name for name in file_names]
    protect_inputs(targets, data, *filter(None, [cells, checkpoint]))
    if likelihood != LikelihoodChoice.gaussian and normalize:
        raise ValueError(f"--likelihood {likelihood} takes the counts as they are. Leave out --normalize.")
    require_counts_for(sizes, likelihood)
    columns = cell_inputs.CellColumns(
        time=time,
        label=label,
        lineage=lineage,
        batches=column_names(batch),
        covariates=column_names(covariate),
        size_factors=sizes,
        condition=condition,
        sample=sample,
        ids=column_names(ids),
        dropped=column_names(drop),
    )

    adata, reading_warnings = cell_inputs.read_cells(data, cells, columns, reading, layer)
    ends = cell_inputs.parse_ends(end or [], adata, columns.class_label(adata.obs))
    cell_inputs.check_conditions(adata.obs, columns)
    if likelihood == LikelihoodChoice.gaussian:
        layer = cell_inputs.logged_layer(adata, layer, data, always_normalize=normalize)
    cell_inputs.report_cells(adata, columns.dropped)

    settings: dict[str, Any] = {
        "prior_std": prior_std,
        "root": root,
        "covariates": columns.batches + columns.covariates,
        "likelihood": likelihood.value,
        "size_factor_key": sizes,
        "use_rep": use_rep,
    }
    with replacing(*targets) as draft_paths:
        drafts = dict(zip(file_names, draft_paths, strict=True))
        began = perf_counter()
        with recorded_warnings() as fitting_warnings:
            fitted_layer = layer if use_rep is None else None  # the genes' trends and tests read it either way
            tl.pseudotime(
                adata, time, components, layer=fitted_layer, random_state=seed, checkpoint=checkpoint, **settings
            )
            _fit_lineages_and_trends(adata, ends, columns, layer)
            tests = cell_outputs.gene_test_table(adata, _test_genes(adata, columns, layer))
        warned = reading_warnings + fitting_warnings
        summary = cell_outputs.fit_summary(adata) | {
            "seconds": round(perf_counter() - began, 3),
            "time": time,
            "seed": seed,
            "layer": layer,
            **settings,
            "warnings": warned,
            "condition": condition,
            "sample": sample,
            "discoveries": cell_outputs.count_discoveries(tests),
        }

        _write_results(adata, tests, summary, drafts)
        for name, figure in cell_outputs.figures(adata, columns.colour).items():
            figure.savefig(drafts[name], dpi=130)
        pl.explore(adata, columns.colour, title=data.name, warnings=warned, ids=columns.ids).save(drafts["report.html"])

    _report_results(adata, summary)
    typer.echo(f"Wrote {', '.join(file_names)} in {output}")
    report_withheld(cell_outputs.withheld_annotations(adata, [columns.colour, *columns.ids]))
    report_rows_held(_FILES_WITH_CELLS)


def _fit_lineages_and_trends(
    adata: "AnnData", ends: dict[str, str] | list[str] | None, columns: "CellColumns", layer: str | None
) -> None:
    """A --label of classes names the ends, unless --end has. The trends follow --lineage, or else those ends."""
    from gplvm.singlecell import tl

    tl.lineages(adata, ends, label_key=columns.class_label(adata.obs))
    default_lineage_key = "gplvm_lineage" if _is_branched(adata) else None
    tl.gene_trends(adata, columns.lineage or default_lineage_key, layer=layer)


def _test_genes(adata: "AnnData", columns: "CellColumns", layer: str | None) -> dict[str, str]:
    """Run each test that applies, and return its key in uns. One that lacks the cells is no reason to lose the fit."""
    from gplvm.singlecell import tl

    tests: dict[str, dict[str, Any]] = {"time": {"key_added": "gplvm_tests"}}
    if _is_branched(adata):
        tests["lineages"] = {"between": "lineages", "key_added": "gplvm_tests_lineages"}
    if columns.condition is not None:
        tests["conditions"] = {"between": columns.condition, "key_added": "gplvm_tests_conditions"}

    keys = {}
    for name, arguments in tests.items():
        try:
            tl.gene_tests(adata, sample_key=columns.sample, layer=layer, **arguments)
        except ValueError as error:
            warnings.warn(f"The test of {name} is left out. {error}", stacklevel=2)
        else:
            keys[name] = arguments["key_added"]
    return keys


def _is_branched(adata: "AnnData") -> bool:
    return adata.obsm["gplvm_fates"].shape[1] > 1


def _write_results(adata: "AnnData", tests: "pd.DataFrame", summary: dict[str, Any], paths: dict[str, Path]) -> None:
    from gplvm.cli import cell_outputs
    from gplvm.io import tables
    from gplvm.singlecell.inputs import files

    tables.write_table(cell_outputs.cell_table(adata), paths["pseudotime.csv"])
    tables.write_table(adata.uns["gplvm_trends"]["ranking"].reset_index(), paths["genes.csv"])
    tables.write_table(adata.uns["gplvm_lineages"]["branches"].reset_index(), paths["branches.csv"])
    tables.write_table(tests, paths["tests.csv"])
    files.write_h5ad(adata, paths["result.h5ad"])
    paths["summary.json"].write_text(json.dumps(summary, indent=2) + "\n")


def _report_results(adata: "AnnData", summary: dict[str, Any]) -> None:
    from gplvm.cli.cell_outputs import FALSE_DISCOVERY_RATE
    from gplvm.io.tables import listed

    fitted = "genes" if summary["use_rep"] in (None, "X") else f"columns of {summary['use_rep']}"
    typer.echo(f"Fitted {len(summary['genes'])} {fitted} in {summary['seconds']:.1f} s")
    typer.echo(f"End states: {listed(adata.obsm['gplvm_fates'].columns)}")
    for test, count in summary["discoveries"].items():
        comparison = "over time" if test == "time" else f"between {test}"
        typer.echo(f"Genes that differ {comparison}, at q = {FALSE_DISCOVERY_RATE}: {count}")
    top_genes = adata.uns["gplvm_trends"]["ranking"].index[:_LISTED_GENES]
    typer.echo(f"The genes that change most surely: {listed(top_genes)}")
