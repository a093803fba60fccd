"""Names and numbers are whole at every width, in a real browser."""

import numpy as np
import pandas as pd
import pytest

import gplvm
from gplvm.explorer import columns
from tests.support.common import sheet

pytestmark = pytest.mark.xdist_group("pages")
NAMES = [f"concentration_of_the_metabolite_in_plasma_at_visit_{number}" for number in range(8)]
RECORDED = ["35.74", "1234567.89", "0.00012", "-7", "5.125", "4.5", "6.0625", "5.31"]


@pytest.mark.parametrize("width", [360, 1100])
def test_long_names_and_labels_are_not_cut_off(visit, width):
    table = pd.DataFrame(sheet()[0], columns=NAMES)
    model = gplvm.PPCA(2).fit(table)
    for number in range(6):
        table[f"a label with a long name {number}"] = np.resize(["one of its long levels", "another long level"], 80)
    page = visit(gplvm.explore(model, table, labels=table.columns[-1]), width=width)
    page.find("another long level")
    assert page.texts(".profile tbody th") == NAMES
    assert page.texts("#where")[0].count("long level") == 6
    assert page.clipped() == []


@pytest.mark.parametrize(("dtype", "room"), [("float64", 10_000), ("float32", 10_000), ("float64", 700)])
def test_a_measurement_is_shown_as_it_was_recorded(visit, monkeypatch, dtype, room):
    """With little room, a page holds offsets from the columns' means in single precision."""
    monkeypatch.setattr(columns, "MOST_MEASUREMENTS", room)
    values = sheet()[0].astype(dtype)
    model = gplvm.PPCA(2).fit(values)
    recorded = (
        RECORDED
        if (dtype, room) == ("float64", 10_000)
        else [text.replace("1234567.89", "1234.567") for text in RECORDED]
    )
    values[3] = np.array(recorded, dtype)
    page = visit(gplvm.explore(model, values))
    page.visit(3)
    assert [line[3] for line in page.table(".profile")] == recorded
