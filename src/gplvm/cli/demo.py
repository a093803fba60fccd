"""`gplvm demo`: fit several models to example data, and write their pictures, a page and the data."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import gplvm
from gplvm.cli.digits_demo import map_digits
from gplvm.cli.mocap.demo import track_a_walk
from gplvm.cli.multioutput.demo import transfer_to_a_product
from gplvm.cli.options import OutputFolder
from gplvm.runtime.atomic import replacing


class Demo(StrEnum):
    digits = "digits"
    s_curve = "s-curve"
    oil = "oil"
    guo = "guo"
    mocap = "mocap"
    transfer = "transfer"


class _Example(NamedTuple):
    """The results of a demo on a table."""

    table: Any  # the data, with its labels
    figure: Any
    report: Any
    command: str  # to try next
    options: str  # of that command


def demo(
    name: Annotated[Demo, typer.Argument(help="digits, s-curve and transfer need no download.")] = Demo.digits,
    output: OutputFolder = Path("gplvm-demo"),
) -> None:
    """Fit models to example data, and draw the results."""
    from gplvm.io import tables

    if name == Demo.digits:
        return map_digits(output)
    if name == Demo.mocap:
        return track_a_walk(output)
    if name == Demo.transfer:
        return transfer_to_a_product(output)

    # The data comes first, so that a failed download leaves no empty folder.
    loaders = {Demo.s_curve: gplvm.datasets.s_curve, Demo.oil: gplvm.datasets.oil_flow, Demo.guo: gplvm.datasets.guo}
    data, labels = loaders[name]()
    page = output / "report.html"
    picture = output / f"{name}.png"
    table = output / f"{name}.csv"
    with replacing(page, picture, table) as (page_draft, picture_draft, table_draft):
        if name == Demo.guo:
            example = _embryos(data, labels)
        elif name == Demo.oil:
            example = _four_models(data, labels, title="Oil flow")
        else:
            example = _four_models(data, labels, title="A sheet bent into an S")
        example.report.save(page_draft)
        example.figure.savefig(picture_draft, dpi=130)
        tables.write_table(example.table, table_draft)
    typer.echo(f"Wrote {page}, to open in a browser, and {picture}")
    typer.echo(f"Try next: gplvm {example.command} {table} {example.options}")


def _four_models(data: Any, labels: Any, *, title: str) -> _Example:
    """Compare the maps of PCA, PPCA and the two GPLVMs."""
    models = {
        "PCA": gplvm.PCA(),
        "PPCA": gplvm.PPCA(),
        "GPLVM": gplvm.GPLVM(random_state=0),
        "Bayesian GPLVM": gplvm.BayesianGPLVM(random_state=0),
    }
    for name, model in models.items():
        _print_fit(name, model.fit(data))
    return _Example(
        table=data.join(labels),
        figure=gplvm.plot.compare(models, labels),
        report=gplvm.explore(models["Bayesian GPLVM"], data, labels=labels, title=title),
        command="fit",
        options=f"-o out --label {labels.name}",
    )


def _embryos(cycle_counts: Any, stages: Any) -> _Example:
    """Order cells in time. The point model has a loose prior on their capture times, and the Bayesian a firm one."""
    import matplotlib.pyplot as plt

    from gplvm.singlecell import get, pl, tl
    from gplvm.singlecell.inputs import files

    genes = -cycle_counts  # as log expression
    cells_in_embryo = stages.str.split().str[0].astype(int)
    times = cells_in_embryo.map(math.log2).rename("doublings")

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13.5, 4.3), layout="constrained")
    linear = gplvm.PPCA().fit(genes)
    _print_fit("PPCA", linear)
    gplvm.plot.latent(linear, stages, legend=False, ax=left)
    left.set_title("PPCA")

    point = gplvm.GPLVM(random_state=0).fit(genes, prior_mean=times, prior_std=times.std())
    _print_fit("GPLVM", point)
    gplvm.plot.latent(point, stages, legend=False, ax=middle)
    middle.set_title("GPLVM, started from capture time")

    cells = files.from_tables(genes, times.to_frame().join(stages))
    tl.pseudotime(cells, times.name, 2)
    tl.lineages(cells, label_key=stages.name)
    _print_fit("Bayesian GPLVM", get.model(cells))
    pl.embedding(cells, stages.name, ax=right)
    right.set_title("Bayesian GPLVM, capture time as prior")
    return _Example(
        table=genes.join(times).join(stages),
        figure=figure,
        report=pl.explore(cells, stages.name, title="Early mouse embryos"),
        command="pseudotime",
        options=f"--time {times.name} -q 2 -o out --label {stages.name}",
    )


def _print_fit(title: str, model: Any) -> None:
    seconds, _ = model.history_[-1]
    typer.echo(f"{title:<15} {model.embedding_.shape[1]} dimensions {seconds:5.1f} s")
