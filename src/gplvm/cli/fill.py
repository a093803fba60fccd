"""`gplvm fill`: fit a `TableGPLVM` to a file, and copy the file with its missing values filled."""

from typing import Annotated, Any

import typer

import gplvm
from gplvm.cli.options import (
    Data,
    Drop,
    FilledFile,
    Group,
    Kinds,
    Seed,
    Time,
    column_names,
    protect_inputs,
    report_columns,
)
from gplvm.cli.privacy import report_rows_held
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.runtime.atomic import replacing


@with_reading_options
def fill(
    data: Data,
    output: FilledFile,
    std: Annotated[
        bool, typer.Option("--std", help="Add error bars as NAME_std, and for classes NAME_probability.")
    ] = False,
    draws: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="For multiple imputation: write N copies, with random draws in the gaps."
        ),
    ] = None,
    kind: Kinds = None,
    drop: Drop = None,
    seed: Seed = 0,
    *,
    reading: Reading,
    group: Group = None,
    time: Time = None,
) -> None:
    """Fill the gaps in any table, from what its other cells say. Every other cell is copied."""
    import pandas as pd

    from gplvm.cli import typed
    from gplvm.cli.filling import FillPlan
    from gplvm.cli.subjects import SubjectColumns
    from gplvm.io import tables
    from gplvm.io.tables.filled import require_copyable
    from gplvm.models.base import without_refits

    require_copyable(data, output)
    protect_inputs([output], data)
    if std and draws:
        raise ValueError("The spread of --draws is their own error bar. Give --std or --draws, not both.")
    cells = tables.read_cells(data, reading)
    dropped = column_names(drop, cells)
    tables.require_columns(cells, dropped, "--drop")
    kinds = typed.parse_kinds(kind, cells, dropped)
    subjects = SubjectColumns(group, time)
    subjects.check(cells, {"--drop": dropped, "--kind": kinds})
    subjects = subjects.with_repeating_id(cells, excluded=[*dropped, *kinds])
    rows = _rows_to_fit(cells, [*dropped, *subjects.names], kinds)
    FillPlan.of(cells, rows, typed.text_columns(rows), fills_limits=True).require_something_to_fill()
    rows = subjects.joined_to(rows, cells)

    with replacing(output) as (draft,):
        model = without_refits(gplvm.TableGPLVM(kinds=kinds, **subjects.arguments, random_state=seed)).fit(rows)
        description = model.map_.description
        report_columns(cells, [*subjects.names, *model.kinds_], dropped)
        typed.report_kinds(description)
        for row, name, value in model.suspect_cells_.itertuples(index=False):
            observation = cells.describe_observation(cells.index.get_loc(row))
            typer.echo(f"Suspect, and copied as it is: {observation}, {name!r}: {value:g}")

        plan = FillPlan.for_model(description, cells, rows)
        if draws:
            copies = []
            for number, complete in enumerate(model.completions(rows, draws, random_state=seed), start=1):
                texts = typed.as_text(description.typed_columns, cells, rows, complete)
                copies.append(plan.edits(texts, pd.DataFrame({"draw": number}, rows.index)))
        else:
            texts, error_bars = typed.fill_as_text(model, cells, rows)
            added = [plan.blank_unmeasured(error_bars)] if std else []
            copies = [plan.edits(texts, *added)]
        plan.write(copies, draft, output)

    plan.report()
    times = f", {draws} times" if draws else ""
    typer.echo(f"Filled {plan.n_filled} gaps in {len(rows)} rows{times}, and wrote {output}")
    report_rows_held([output])


def _rows_to_fit(cells: Any, excluded: list[str], kinds: dict[str, Any]) -> Any:
    """Read every column that can be learnt from."""
    from gplvm.cli import typed
    from gplvm.io import tables

    rows = typed.columns_to_fit(cells, tables.candidate_columns(cells, excluded), kinds)
    empty = [name for name in rows if rows[name].isna().all() and name not in kinds]
    if empty:
        typer.echo(f"These columns have no values to learn from, and stay empty: {tables.listed(empty)}", err=True)
    return rows.drop(columns=empty)
