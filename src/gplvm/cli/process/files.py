"""Reading the tables and models that the process commands take, and writing their results."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from matplotlib.figure import Figure

import gplvm
from gplvm.cli.multioutput.files import load_model
from gplvm.cli.options import report_columns
from gplvm.cli.privacy import report_rows_held
from gplvm.io import tables
from gplvm.runtime.atomic import replacing
from gplvm.transfer import ProcessModel, plot
from gplvm.transfer.process.runs import read_runs

FILES = ("model.gplvm", "summary.json", "rollouts.png")


def load_process_model(path: Path) -> ProcessModel:
    return load_model(path, ProcessModel, "gplvm process fit")


def read_process_table(model: ProcessModel, cells: tables.Table, known_products: Iterable[Any]) -> pd.DataFrame:
    """The columns that the model reads. Known products are matched by how they are written."""
    feeds = model.feeds or {}
    numeric = list(dict.fromkeys([model.time, *model.states, *feeds.values(), *model.settings]))
    labels = [model.product] if model.product else []
    tables.require_columns(cells, [*numeric, *labels], "The process")
    if model.run in cells:
        labels.append(model.run)
    report_columns(cells, [*labels, *numeric])
    texts = cells.classes(labels)
    runs = texts.mask(texts == "").join(cells.numbers(numeric), how="right")
    if model.product:
        by_text = {str(name): name for name in known_products}
        runs[model.product] = runs[model.product].map(lambda text: by_text.get(text, text))
    return runs


def band_columns(state: str) -> list[str]:
    """The names of a state's 5%, 50% and 95% quantiles."""
    return [f"{state}_low", f"{state}_median", f"{state}_high"]


def simulate_bands(model: ProcessModel, plan: pd.DataFrame, *, noise: bool = True) -> pd.DataFrame:
    """Each state's median and 90% band, under its `band_columns`."""
    bands = model.simulate(plan, noise=noise)
    return bands.set_axis([name for state in model.states for name in band_columns(state)], axis=1)


@contextmanager
def drafts_in(folder: Path) -> Iterator[dict[str, Path]]:
    """A draft of each file, by its name. Enter this before the fit, to find a folder that cannot be written early."""
    with replacing(*(folder / name for name in FILES)) as drafts:
        yield dict(zip(FILES, drafts, strict=True))
    typer.echo(f"Wrote {', '.join(FILES)} in {folder}")
    report_rows_held(["model.gplvm", "rollouts.png"])


def report_fit(model: ProcessModel) -> None:
    """Print the errors in held-out runs beside the baseline's, and any doubt about the feeds."""
    for state, timing in model.feed_timing_.items():
        if timing != "exact":
            typer.echo(
                f"The feed of {state} seems to change {timing} than its rows say, by up to one interval. The model "
                "allows for that, in plans too. For sharper forecasts, add a row at the true time of each change."
            )
    held_out = model.held_out_.dropna()
    if held_out.empty:
        typer.echo("Too few runs could be held out, so the errors are not known and the bands are not calibrated.")
        return
    typer.echo("RMSE in held-out runs, beside that of a plain Gaussian process on each run's design:")
    for state, row in held_out.iterrows():
        share = f", which makes up {row.baseline_weight:.0%} of the forecast" if row.baseline_weight >= 0.005 else ""
        typer.echo(f"  {state}: {row.rmse:.3g}; baseline {row.baseline_rmse:.3g}{share}")


def write_model(model: ProcessModel, runs: pd.DataFrame, drafts: dict[str, Path], summary: dict) -> None:
    """Write the model, its summary, which starts with `summary`, and the roll-outs of these runs."""
    gplvm.save(model, drafts["model.gplvm"])
    summary = summary | {
        "products": model.products_.tolist(),
        "drivers": dict(zip(model.states, model.drivers_, strict=True)),
        "relative_noise": dict(zip(model.states, model.relative_noise_, strict=True)),
        "band_factors": dict(zip(model.states, model.band_factors_, strict=True)),
        "feed_timing": model.feed_timing_,
        "held_out": model.held_out_.dropna().to_dict("index"),
    }
    drafts["summary.json"].write_text(json.dumps(summary, indent=2) + "\n")
    _draw_rollouts(model, runs).savefig(drafts["rollouts.png"], dpi=130)


def _draw_rollouts(model: ProcessModel, runs: pd.DataFrame) -> Figure:
    """Only runs whose first rows have every state can be rolled forward."""
    usable_rows = [run.rows for run in read_runs(runs, model.roles_) if run.can_be_simulated]
    if usable_rows:
        return plot.rollouts(model, runs.iloc[np.concatenate(usable_rows)])
    figure = Figure((6, 1))
    figure.text(0.05, 0.5, "No run has every state in its first row, so none is rolled forward.")
    return figure
