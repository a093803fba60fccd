"""A page holds what is fitted, classes to colour by, and what the user names."""

import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import gplvm
from gplvm.explorer.privacy import is_shown
from gplvm.singlecell import pl
from tests.support.common import sheet

pytestmark = pytest.mark.usefixtures("no_picture")
SECRETS = "Person 1", "Example Street", "REC-00", "rash 17"


def patients():
    number = np.arange(60)
    private = {
        "name": [f"Person {k // 4}" for k in number],
        "address": [f"{k} Example Street" for k in number],
        "record": [f"REC-{k:05}" for k in number],
        "notes": [f"rash {k}" if k % 6 == 5 else "nothing" for k in number],
    }
    table = pd.DataFrame(sheet(60)[0]).add_prefix("x")
    return table.assign(**private, ward=np.where(table["x0"] > table["x0"].median(), "Upper", "Lower"))


def found_in(path):
    text = Path(path).read_text("utf-8")
    return [secret for secret in (*SECRETS, "Upper") if secret in text]


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("cluster", np.arange(1200) % 40, True),
        ("sex", ["f", "m", None] * 400, True),
        ("donor", [f"D{k % 4}" for k in range(1200)], False),
        ("code", [f"S{k // 8}" for k in range(1200)], False),
        ("seen by", [f"Doctor {k % 12}" for k in range(1200)], False),
        ("income", np.arange(1200.0), False),
    ],
)
def test_only_classes_are_shown_unless_named(name, values, shown):
    column = pd.DataFrame({name: values})
    assert is_shown(column, []) == [shown] and is_shown(column, [name]) == [True]


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("model", ["pca", "table"])
def test_the_command_keeps_what_it_sets_aside_out_of_the_page(run, model):
    patients().drop(columns=["notes"] if model == "table" else []).to_csv("patients.csv", index=False)
    status, printed = run(f"fit patients.csv -o out --model {model}")
    assert not status and found_in("out/report.html") == ["Upper"]
    assert "Left out of report.html: name, address, record" in printed
    holding = printed.split("hold rows of the data")[1]
    assert "report.html" in holding and "embedding.csv" in holding and "columns.csv" not in holding
    assert ("model.gplvm" in holding) == (model == "table")
    assert not {"Person 1", "Example Street"} & set(found_in("out/summary.json"))


def test_an_id_is_shown_and_not_fitted(run):
    patients().to_csv("patients.csv", index=False)
    assert not run("fit patients.csv -o out --model pca --id record --id x0 --label name")[0]
    assert found_in("out/report.html") == ["Person 1", "REC-00", "Upper"]
    assert "x0" not in json.loads(Path("out/summary.json").read_text())["columns"]
    assert "--id names 'nobody', which is not a column" in run("fit patients.csv -o out --id nobody")[0]


def test_explore_leaves_out_the_index_and_what_warnings_quote(tmp_path):
    table = patients().set_index("record")
    model = gplvm.PPCA().fit(table.filter(like="x"))
    path = tmp_path / "page.html"
    gplvm.explore(model, table, warnings=["Row REC-00012 spells 'Person 1' in two ways."]).save(path)
    assert found_in(path) == ["Upper"] and "in two ways" in path.read_text("utf-8")
    gplvm.explore(model, table, ids="record").save(path)
    assert found_in(path) == ["REC-00", "Upper"]
    with pytest.raises(ValueError, match="ids names 'nobody'"):
        gplvm.explore(model, table, ids="nobody")


def test_a_page_of_cells_leaves_out_donors_and_barcodes(timed, tmp_path):
    cells = timed.copy()
    path = tmp_path / "page.html"
    cells.obs["donor"] = [f"Person {k % 3}" for k in range(cells.n_obs)]
    cells.obs_names = [f"REC-{k:05}" for k in range(cells.n_obs)]
    pl.explore(cells).save(path)
    assert not found_in(path) and "gplvm_pseudotime" in path.read_text("utf-8")
    pl.explore(cells, ids=["cell", "donor"]).save(path)
    assert found_in(path) == ["Person 1", "REC-00"]


def test_the_command_for_cells_drops_an_annotation_and_shows_an_id(run, timed):
    obs = timed.obs.loc[:, ~timed.obs.columns.str.startswith("gplvm")]
    obs = obs.assign(donor=[f"Person {k % 3}" for k in range(len(obs))], home="1 Example Street")
    obs.index = [f"REC-{k:05}" for k in range(len(obs))]
    anndata.AnnData(timed.X, obs, timed.var[[]]).write_h5ad("cells.h5ad")
    time = timed.uns["gplvm_time"]["params"]["time_key"]
    status, printed = run(f"pseudotime cells.h5ad -o out --time {time} --drop home --id cell")
    assert not status and found_in("out/report.html") == ["REC-00"]
    assert "home" not in anndata.read_h5ad("out/result.h5ad").obs
    withheld, holding = printed.split("Left out of report.html")[1].split("hold rows of the data")
    assert "donor" in withheld and "result.h5ad" in holding


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(("flags", "notice"), [("", "subjects"), ("--group=", "read as one class")])
def test_a_name_that_is_spelt_in_two_ways_reaches_neither_the_page_nor_the_summary(run, flags, notice):
    table = patients().drop(columns="notes")
    table.loc[[4, 5], "name"] = "PERSON 1", "Person  1"
    table.to_csv("patients.csv", index=False)
    assert not run(f"fit patients.csv -o out --model table {flags}")[0]
    for file in ("out/report.html", "out/summary.json"):
        text = Path(file).read_text("utf-8").lower()
        assert notice in text and "person1" not in text.replace(" ", "")
