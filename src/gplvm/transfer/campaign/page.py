"""A campaign's HTML page: what is to be run and why, its best runs, what matters, and every run. It has no scripts.

A run is known everywhere by its row in the sheet.
"""

import base64
import io
import re
from html import escape

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gplvm.data.columns.classes import text_of
from gplvm.transfer.campaign.campaign import Campaign
from gplvm.transfer.campaign.checking import Check
from gplvm.transfer.campaign.figures import effects_figure, progress_figure
from gplvm.transfer.campaign.sheet import SheetRuns, read_sheet
from gplvm.transfer.design.goals import objectives_among

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>body{font:15px/1.5 system-ui,sans-serif;max-width:84em;margin:2em auto;padding:0 1em;color:#1d2430}
div{overflow-x:auto}table{border-collapse:collapse}img{max-width:100%}
td,th{padding:.25em .7em;text-align:left;border-bottom:1px solid #dde1e6}
.query{background:#fff3d6;border-left:4px solid #d9730d;padding:.4em .8em}h3{margin-bottom:.3em}
td{white-space:nowrap}.why td:last-child{white-space:normal;min-width:17em}</style>"""
_FLOAT_NOISE = re.compile(r"^-?\d+\.\d{13,}$")  # as in 66.40000000000001, which a spreadsheet shows as 66.4
_ERROR_HEADINGS = {
    "rmse": "RMSE",
    "coverage": "within 90% intervals",
    "rmse_mean": "RMSE of the mean",
    "rmse_as_new": "RMSE as a new task",
    "rmse_alone": "RMSE without other tasks",
}
_ABOUT_EFFECTS = (
    "Each curve is the predicted mean as one factor changes, with the others as in your runs, and a 90% band. "
    "The dots are the measured runs. A share counts the factor's interactions too, so a flat curve may still matter. "
    'A verdict is "cannot tell" unless held-out runs support it.'
)


def page(campaign: Campaign, sheet: pd.DataFrame, title: str, check: Check) -> str:
    """The whole page. The sheet's index has its row numbers."""
    target = "" if campaign.task is None else text_of(campaign.task)
    all_runs = read_sheet(sheet, campaign.factors_, campaign.goals_, campaign.task_column, target)
    runs = all_runs.take(all_runs.tasks == target)
    measured = runs.take(~runs.pending & ~runs.failed)

    counts = f"Runs: {measured.n_runs} measured, {runs.pending.sum()} pending and {runs.failed.sum()} failed."
    if campaign.task is not None:
        counts += f" Of other tasks: {all_runs.n_runs - runs.n_runs}."
    parts = [_HEAD, f"<title>{escape(title)}</title><h1>{escape(title)}</h1>", _paragraph(counts)]
    parts += _queries(campaign, sheet, all_runs)
    if runs.pending.any():
        parts += ["<h2>To run next, and why</h2>", *_awaited_runs(campaign, sheet, runs.take(runs.pending))]
    if measured.unfinished.any():
        parts += ["<h2>Measured in part</h2>", *_awaited_runs(campaign, sheet, measured.take(measured.unfinished))]
    if measured.n_runs:
        parts += _results_section(campaign, sheet, measured)
        parts += _effects_section(campaign, check, measured)
    parts += _check_section(check)
    if all_runs.n_runs:
        parts += ["<h2>Every run</h2>", _html_table(_every_run(campaign, sheet, all_runs))]
    return "\n".join(parts) + "</html>\n"


def _queries(campaign: Campaign, sheet: pd.DataFrame, runs: SheetRuns) -> list[str]:
    """A line for each result that may be a typing error."""
    lines = []
    for run, k in np.argwhere(runs.queried):
        cell = f"Row {sheet.index[runs.rows[run]]} has {runs.results[run, k]:g} for {campaign.goals_[k].name}"
        lines.append(_paragraph(f"{cell}, far from the other results. Is it a typing error?", css_class="query"))
    return lines


def _awaited_runs(campaign: Campaign, sheet: pd.DataFrame, runs: SheetRuns) -> list[str]:
    """The settings of runs that lack results, with whatever the sheet has of their predictions and reasons."""
    rows = sheet.iloc[runs.rows]
    table = rows[[factor.name for factor in campaign.factors_]].copy()
    has_predictions = False
    for goal, results in zip(campaign.goals_, runs.results.T, strict=True):
        predictions = rows.reindex(columns=list(goal.prediction_columns)).apply(_as_numbers)
        predictions = predictions[np.isnan(results)].dropna()
        texts = pd.Series(
            [f"{mean:.3g} ± {std:.2g}" for mean, std in predictions.to_numpy()], predictions.index, object
        )
        texts = texts.reindex(rows.index).where(np.isnan(results), rows[goal.name])
        if texts.notna().any() or not runs.pending.all():
            table[goal.name] = texts.fillna("to come")
        has_predictions = has_predictions or len(predictions) > 0
    if "reason" in rows and rows["reason"].fillna("").ne("").any():
        table["reason"] = rows["reason"]
    parts = [_html_table(table, css_class="why" if "reason" in table else "")]
    if has_predictions:
        parts.append(_paragraph("Results that are still to come are predicted, with one standard deviation."))
    return parts


def _as_numbers(cells: pd.Series) -> pd.Series:
    """The numbers that some cells show, with or without a percent sign."""
    return pd.to_numeric(cells.map(lambda cell: str(cell).removesuffix("%")), errors="coerce")


def _results_section(campaign: Campaign, sheet: pd.DataFrame, measured: SheetRuns) -> list[str]:
    """The best runs, and the picture of the progress."""
    best = campaign.best(sheet)
    has_one_objective = len(objectives_among(campaign.goals_)) == 1
    row_numbers = sheet.index[measured.rows]
    table = best[[factor.name for factor in campaign.factors_] + [goal.name for goal in campaign.goals_]]
    is_queried = table.index.isin(row_numbers[measured.queried.any(1)])
    if is_queried.any():
        table = table.join(pd.Series(np.where(is_queried, "queried", ""), table.index, name=" "))
    figure = progress_figure(campaign.goals_, measured, row_numbers.to_numpy(), row_numbers.isin(best.index))
    return [
        "<h2>The best runs</h2>" if has_one_objective else "<h2>The front: runs that no other beats</h2>",
        _html_table(table) if len(best) else _paragraph("No run has yet had every result, and met every range."),
        "<h2>Progress</h2>",
        _html_image(figure, "Each response by row, with the best runs in blue"),
    ]


def _effects_section(campaign: Campaign, check: Check, measured: SheetRuns) -> list[str]:
    """For each goal, the ranked factors and the picture of their effects."""
    parts = ["<h2>Which factors matter</h2>"]
    if len(check.factors):
        parts.append(_paragraph(_ABOUT_EFFECTS))
    for k, goal in enumerate(campaign.goals_):
        parts.append(f"<h3>{escape(str(goal.name))}</h3>")
        factors = check.factors[check.factors["response"] == goal.name]
        if not len(factors):
            parts.append(_paragraph("So few results cannot tell."))
            continue
        table = factors.drop(columns="response").assign(share=factors["share"].map("{:.0%}".format))
        figure = effects_figure(campaign.factors_, measured, k, goal, factors, check.effects)
        parts += [_html_table(table, numbered=False), _html_image(figure, f"The effect of each factor on {goal.name}")]
    return parts


def _check_section(check: Check) -> list[str]:
    parts = ["<h2>How far to trust it</h2>", *map(_paragraph, check.verdict.splitlines())]
    if len(check.tasks):
        table = check.tasks.assign(coverage=check.tasks["coverage"].map("{:.0%}".format))
        parts.append(_html_table(table.rename(columns=_ERROR_HEADINGS), digits=3, numbered=False))
    return parts


def _every_run(campaign: Campaign, sheet: pd.DataFrame, runs: SheetRuns) -> pd.DataFrame:
    """The runs of all tasks as the sheet has them, each with its state."""
    names = [] if campaign.task_column is None else [campaign.task_column]
    names += [factor.name for factor in campaign.factors_] + [goal.name for goal in campaign.goals_]
    states = {
        "failed": runs.failed,
        "pending": runs.pending,
        "queried": runs.queried.any(1),
        "measured in part": runs.unfinished,
    }
    table = sheet.iloc[runs.rows][names]
    table.insert(len(names), "state", np.select(list(states.values()), list(states), "measured"), allow_duplicates=True)
    return table


def _paragraph(text: str, css_class: str = "") -> str:
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<p{attribute}>{escape(text, quote=False)}</p>"


def _html_table(table: pd.DataFrame, *, digits: int = 12, numbered: bool = True, css_class: str = "") -> str:
    def format_cell(cell: object) -> object:
        if pd.isna(cell):
            return ""
        if isinstance(cell, str):
            return _FLOAT_NOISE.sub(lambda found: f"{float(found.group()):.12g}", cell)
        if not isinstance(cell, float):
            return cell
        rounded = float(f"{cell:.{digits}g}")
        return f"{rounded:.12g}"  # 1230, and not 1.23e+03

    table = table.rename_axis(columns="row" if numbered else None).astype(object).map(format_cell)
    with pd.option_context("display.max_colwidth", None):
        return f'<div class="{css_class}">{table.to_html(index=numbered, border=0)}</div>'


def _html_image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'
