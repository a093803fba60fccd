"""gplvm demo."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import gplvm
from gplvm.atomic import replacing
from gplvm.cli.options import OutputFolder


class Demo(StrEnum):
    s_curve = "s-curve"
    oil = "oil"


def demo(
    name: Annotated[Demo, typer.Argument(help="s-curve is generated here; oil is downloaded once.")] = Demo.s_curve,
    output: OutputFolder = Path("gplvm-demo"),
) -> None:
    """Fit PCA, PPCA, the GPLVM and the Bayesian GPLVM to example data, and draw them side by side."""
    from gplvm import tables

    data, labels = gplvm.datasets.oil_flow() if name == Demo.oil else gplvm.datasets.s_curve()
    models: dict[str, Any] = {
        "PCA": gplvm.PCA(),
        "PPCA": gplvm.PPCA(),
        "GPLVM": gplvm.GPLVM(random_state=0),
        "Bayesian GPLVM": gplvm.BayesianGPLVM(random_state=0),
    }
    picture, table = output / f"{name}.png", output / f"{name}.csv"
    with replacing(picture, table) as (picture_draft, table_draft):
        for title, model in models.items():
            model.fit(data)
            typer.echo(f"{title:<15} {model.embedding_.shape[1]} dimensions {model.history_[-1, 0]:5.1f} s")
        gplvm.plot.compare(models, labels).savefig(picture_draft, dpi=130)
        tables.write_csv(data.join(labels), table_draft)
    typer.echo(f"Wrote {picture}\nTry next: gplvm fit {table} -o out --label {labels.name}")
