"""`gplvm fit`: read a table, choose a model, fit it, and write the results into a folder."""

import re
from pathlib import Path
from typing import Annotated

import typer

from gplvm.cli.options import (
    CheckpointFile,
    Data,
    Drop,
    Group,
    Kinds,
    LikelihoodChoice,
    LikelihoodName,
    OutputFolder,
    Seed,
    SizeFactors,
    Time,
    column_names,
    protect_inputs,
    recorded_warnings,
    report_columns,
    require_counts_for,
    size_factors,
)
from gplvm.cli.privacy import Ids, report_rows_held
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.models import registry
from gplvm.runtime.atomic import replacing

_FILES = ["report.html", "embedding.csv", "model.gplvm", "summary.json", "latent.png", "columns.csv"]


def _registered_name(name: str | None) -> str | None:
    choices = registry.by_command_name()
    if name is not None and name not in choices:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(map(repr, choices))}.")
    return name


@with_reading_options
def fit(
    data: Data,
    output: OutputFolder,
    model: Annotated[
        str | None,
        typer.Option(
            metavar=f"[{'|'.join(registry.by_command_name())}]",
            callback=_registered_name,
            help="table maps columns of any kind and unit. By default: bayesian, unless the data needs table.",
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
    likelihood: LikelihoodName = LikelihoodChoice.gaussian,
    sizes: SizeFactors = None,
    encoder: Annotated[
        bool, typer.Option("--encoder", help="Keep neighbours together, and place new rows at once.")
    ] = False,
    checkpoint: CheckpointFile = None,
    *,
    reading: Reading,
    image: Annotated[
        str | None, typer.Option(metavar="HxW", help="Show each row as a picture, such as 28x28, or 32x32x3 in colour.")
    ] = None,
    kind: Kinds = None,
    view: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PATTERN",
            help="One of several views: columns such as 'rna:*', or a file to join by its first column. Repeat it.",
        ),
    ] = None,
    ids: Ids = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="A,B",
            help="Known numbers or classes, such as a dose, that act on the columns. The map shows what they leave.",
        ),
    ] = None,
    group: Group = None,
    time: Time = None,
) -> None:
    """Map a table, and write report.html, embedding.csv, columns.csv, model.gplvm, summary.json and latent.png."""
    from gplvm.cli import choosing, reporting, views
    from gplvm.cli.conditions import read_conditions
    from gplvm.cli.subjects import SubjectColumns
    from gplvm.io import tables

    view_options = views.parse_views(view)
    view_files = [option.source for option in view_options if isinstance(option.source, Path)]
    names = list(_FILES)
    if view_options:
        names.append("views.csv")
    if view_files:
        names.append("joined.csv")
    targets = [output / name for name in names]
    protect_inputs(targets, data, *view_files, *([checkpoint] if checkpoint else []))
    require_counts_for(sizes, likelihood)
    options = choosing.ModelOptions(
        name=model,
        components=components,
        seed=seed,
        standardize=standardize,
        likelihood=likelihood.value,
        encoder=encoder,
        has_checkpoint=checkpoint is not None,
        has_image=bool(image),
        has_kinds=bool(kind),
        has_views=bool(view),
        has_inputs=bool(inputs),
    )
    options.refuse_clashes()

    with recorded_warnings() as warned:
        cells = tables.read_cells(data, reading)
        columns_by_view: dict[str, list[str]] = {}
        if view_options:
            cells, columns_by_view = views.join_views(cells, view_options, reading)
        joined = cells.text(cells) if view_files else None

        columns = choosing.ColumnOptions(
            label,
            column_names(drop, cells),
            kind,
            column_names(ids, cells),
            sizes,
            column_names(inputs, cells),
            SubjectColumns(group, time),
        )
        choice = choosing.choose(cells, options, columns, columns_by_view)
        factors = size_factors(cells, sizes)
        conditions = read_conditions(cells, choice.inputs, choice.group)
        report_columns(cells, choice.rows, columns.dropped, by_role=True, inputs=choice.inputs, group=choice.group)
        subjects = None if choice.has_groups else columns.ids_to_hold_out(cells)
        del cells  # its text is larger than the numbers

        image_shape = _image_shape(image, choice.rows.shape[1])
        page = reporting.PageOptions(data.name, label, columns.ids, image_shape, factors, conditions, warned)
        settings = options.for_summary(choice) | {"dropped": columns.dropped}
        fit_arguments = {"size_factors": factors, "checkpoint": checkpoint} | conditions

        # The drafts are opened first, so that a folder that cannot be written is found before the wait.
        with replacing(*targets) as drafts:
            files = dict(zip(names, drafts, strict=True))
            fitted = options.estimator(choice)
            fitted.fit(choice.rows, **{name: value for name, value in fit_arguments.items() if value is not None})
            findings = reporting.write_results(fitted, choice, files, settings, page, subjects)
            if joined is not None:
                tables.write_table(joined, files["joined.csv"])

    typer.echo(f"{findings}\nWrote {', '.join(names)} in {output}")
    holding_rows = {"report.html", "embedding.csv", "joined.csv"}
    if fitted.map_.description.holds_rows:
        holding_rows.add("model.gplvm")
    if warned:  # its warnings quote cells, and so does its list of suspect cells, which always comes with a warning
        holding_rows.add("summary.json")
    report_rows_held(name for name in names if name in holding_rows)


def _image_shape(text: str | None, n_columns: int) -> list[int] | None:
    """Read --image, and check it against the number of columns."""
    from gplvm.explorer.table import image_view

    if text is None:
        return None
    if not re.fullmatch(r"\d+([xX,]\d+)+", text):
        raise ValueError(f"--image is {text!r}. Give the height and the width, as in --image 28x28.")
    sizes = [int(size) for size in re.findall(r"\d+", text)]
    return image_view(sizes, n_columns)["shape"]
