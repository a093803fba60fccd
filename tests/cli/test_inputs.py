"""`gplvm fit --input`, and the commands that apply such a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gplvm.cli.choosing import ColumnOptions
from gplvm.io import tables
from tests.support.common import rmse
from tests.support.dose_response import trial

DATA = trial(np.full(30, 6), seed=0)
TABLE = DATA.responses.assign(
    bowl=1000 * DATA.responses.bowl,
    date=(pd.Timestamp("2024-01-01") + pd.to_timedelta((10 * DATA.dose).round(), "D")).dt.strftime("%Y-%m-%d"),
    site=np.where(DATA.subject % 2, "north", "south"),
    patient="P" + DATA.subject.astype(str),
)


@pytest.fixture
def run(run):
    TABLE.to_csv("data.csv", index=False)
    return run


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture")
def test_a_fit_with_inputs_takes_a_repeating_id_as_the_group_and_fills_a_subjects_empty_rows(run):
    status, printed = run("fit data.csv -o out --input site --time date --checkpoint fit.checkpoint")
    assert not status
    assert "Taking patient as the group" in printed
    assert "As the group: patient" in printed
    assert "Set aside" not in printed
    assert "Using --standardize" in printed
    relevance = json.loads(Path("out/summary.json").read_text("utf-8"))["input_relevance"]
    assert relevance["date"] > 0.5 > 0.01 > relevance["site"]
    assert (pd.read_csv("out/embedding.csv").groupby("patient").h1.nunique() == 1).all()

    later = DATA.visit >= 3
    TABLE.assign(slope=TABLE.slope.mask(later), wave=TABLE.wave.mask(later)).to_csv("gaps.csv", index=False)
    assert not run("impute out/model.gplvm gaps.csv -o filled.csv")[0]
    assert rmse(pd.read_csv("filled.csv").wave[later], TABLE.wave[later]) < 0.2

    TABLE.drop(columns="date").to_csv("undated.csv", index=False)
    assert "inputs names 'date', which is not a column" in run("transform out/model.gplvm undated.csv -o placed.csv")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--input dose", "--input names 'dose', which is not a column"),
        ("--input site --drop site", "--input names 'site', and so does --drop"),
        ("--input site,site", "--input names 'site', and so does --input"),
        ("--input site --group site", "--group names 'site', and so does --input"),
        ("--input site --model table", "does not go with --model table"),
        ("--input site --likelihood poisson", "does not go with --likelihood poisson"),
        ("--input patient --encoder", "does not go with --encoder"),
        ("--group patient --model gplvm", "Use BayesianGPLVM"),
    ],
)
def test_an_input_with_no_column_or_two_roles_is_named(run, options, message):
    assert message in run(f"fit data.csv -o out {options}")[0]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("site", "", "Row 5, column 'site' holds '', but every row needs its input"),
        ("slope", np.nan, "Row 5, column 'slope' holds '', but every row needs its input"),
        ("patient", "NA", "Row 5, column 'patient' holds 'NA', but every row needs its group"),
        ("date", "15/01/2024", "Row 5, column 'date' holds '15/01/2024'. Write an input's dates as in 2024-01-15"),
    ],
)
def test_a_cell_that_is_no_input_or_group_is_named(run, column, cell, message):
    table = TABLE.copy()
    table.loc[3, column] = cell
    table.to_csv("data.csv", index=False)
    assert message in run("fit data.csv -o out --input site,slope,date --group patient")[0]


def write_panel():
    rng = np.random.default_rng(0)
    firm = np.arange(12).repeat(8)
    year = np.tile(np.arange(1990, 1998), 12)
    values = rng.normal(size=(12, 2))[firm] @ rng.normal(size=(2, 3)) + 0.1 * rng.normal(size=(96, 3))
    panel = pd.DataFrame(values + 0.1 * (year[:, None] - 1990), columns=["invest", "value", "capital"])
    panel = panel.assign(
        maker=[f"Maker {chr(65 + number)}" for number in firm], year=year, date=[f"{y}-06-01" for y in year]
    )
    panel.to_csv("panel.csv", index=False)


@pytest.mark.parametrize(
    ("inputs", "dropped", "group"),
    [(["year"], ["date"], "maker"), (["date"], ["year"], "maker"), (["maker"], ["date"], None)],
)
@pytest.mark.usefixtures("run")
def test_a_panel_is_recognised_by_an_input_which_is_never_its_group(inputs, dropped, group):
    write_panel()
    cells = tables.read_cells(Path("panel.csv"), tables.ReadOptions())
    columns = ColumnOptions(None, dropped, None, [], None, inputs)
    assert columns.with_repeating_id(cells).subjects.group == group


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture")
def test_the_summary_of_subjects_names_the_group_and_time_and_counts_only_latent_dimensions(run):
    write_panel()
    status, printed = run("fit panel.csv -o out --group maker --time year --drop date -q 2")
    assert not status
    assert printed.count("--model table") == 1
    assert "columns of text" not in printed
    summary = json.loads(Path("out/summary.json").read_text("utf-8"))
    assert (summary["group"], summary["time"], summary["set_aside"]) == ("maker", "year", [])
    assert summary["n_active"] == summary["n_dimensions"] == len(summary["relevance"]) == 2
    assert sum(summary["relevance"]) == pytest.approx(1)
