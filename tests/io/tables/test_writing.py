"""A command writes the format that its output's suffix names, and keeps the cells that it does not fill."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import gplvm
from gplvm.io.tables import write_table
from tests.support.common import sheet

DATA = """id,note,a,b,c
007,=1+1,1.5,$12.50,3%
012,#DIV/0!,,-$3,4.5%
031,12,-999,$7,
044,x,2.25,,-1%
050,y,<0.05,$9,2%
"""


@pytest.fixture
def run(run):
    gplvm.save(gplvm.PPCA(1).fit(pd.DataFrame(sheet()[0][:, :3] + 5, columns=list("abc"))), "m")
    Path("data.csv").write_text(DATA)
    return run


def test_impute_keeps_units_and_limits(run):
    status, printed = run("impute m data.csv -o filled.csv --missing -999 --missing lost")
    assert (status, "Filled 4 gaps" in printed) == (0, True)
    before, after = (pd.read_csv(name, dtype=str, na_values="-999") for name in ("data.csv", "filled.csv"))
    pd.testing.assert_frame_equal(after[before.columns].mask(before.isna()), before.replace("=1+1", "'=1+1"))
    given = gplvm.read_table("data.csv", missing=[-999, "<0.05"])
    filled = gplvm.read_table("filled.csv", missing="<0.05")
    expected = gplvm.load("m").impute(given)
    expected.iloc[4, 0] = np.nan  # the limit is copied, and is no value for the model
    np.testing.assert_allclose(filled, expected)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.tsv", lambda name: pd.read_csv(name, sep="\t", dtype={"id": str})),
        ("out.TSV.gz", lambda name: pd.read_csv(name, sep="\t", dtype={"id": str}, compression="gzip")),
        ("out.csv.gz", lambda name: pd.read_csv(name, dtype={"id": str}, compression="gzip")),
        ("out.xlsx", lambda name: pd.read_excel(name, dtype={"id": object})),
        ("out.parquet", pd.read_parquet),
        ("out.v2", lambda name: pd.read_csv(name, dtype={"id": str})),
    ],
)
def test_the_suffix_names_the_format(run, name, read):
    for output in ("out.csv", name):
        assert run(f"transform m data.csv -o {output}")[0] == 0
    expected = pd.read_csv("out.csv", dtype={"id": str})
    found = read(name).astype(dict.fromkeys(["map_y", "map_y_std", "measured"], float))  # whole, in a workbook
    pd.testing.assert_frame_equal(found.drop(columns="note"), expected.drop(columns="note"))


def test_numbers_are_numbers_and_text_is_text(run):
    for name in ("out.xlsx", "out.parquet"):
        assert run(f"impute m data.csv -o {name}")[0] == 0
    ids, notes, a, *_ = openpyxl.load_workbook("out.xlsx").active.iter_cols(min_row=2)
    assert [(cell.value, cell.data_type) for cell in notes[:3]] == [("=1+1", "s"), ("#DIV/0!", "s"), ("12", "s")]
    assert (ids[0].value, a[0].value, type(a[1].value), a[4].value) == ("007", 1.5, float, "<0.05")
    assert pd.read_parquet("out.parquet").note[0] == "=1+1"
    Path("data.csv").write_text("a,b,c,n\n1.5,2,3,7\n,5,6,4\n")
    assert run("impute m data.csv -o out.parquet")[0] == 0
    assert pd.read_parquet("out.parquet").dtypes.tolist()[:7] == [float, int, int, int, float, float, bool]


def test_a_sheet_takes_every_type_of_column(tmp_path):
    frame = pd.DataFrame({"n": pd.array([1, None], "Int64"), "kind": pd.Categorical([None, "=a"]), "ok": [True, False]})
    write_table(frame, tmp_path / "draft", like=Path("out.xlsx"))
    with (tmp_path / "draft").open("rb") as file:
        assert list(openpyxl.load_workbook(file).active.values)[1:] == [(1, None, True), (None, "=a", False)]


@pytest.mark.parametrize(
    "command",
    [
        *(f"impute absent absent -o out.{suffix}" for suffix in ("xls", "json", "h5ad", "csv.zip", "xlsx.gz")),
        "transform absent absent -o out.html",
        "multioutput predict absent absent -o out.npy",
        "multioutput suggest absent -o out.ods",
        "fit absent -o out.xlsx",
        "pseudotime absent -o out.h5ad",
    ],
)
def test_another_format_is_refused_before_any_work(run, command):
    name = command.split()[-1]
    assert name in run(command)[0]
    assert not Path(name).exists()
