"""The Find box and the lists of columns, in a real browser."""

import numpy as np
import pandas as pd
import pytest

import gplvm

pytestmark = pytest.mark.xdist_group("pages")
NAMES = [f"x{number}" for number in range(45)]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(120, 2)) @ rng.normal(size=(2, 45)) + rng.normal(size=(120, 45)) * np.linspace(0.1, 2, 45)
    frame = pd.DataFrame(values.round(2), columns=NAMES)
    frame.loc[[4, 9], "x1"] = np.nan
    frame.loc[[9, 30], "x2"] = np.nan
    frame.loc[[50, 60], "x3"] = 35.74
    return frame.assign(
        sex=np.resize(["male", "female", "female", None], 120),
        digit=np.arange(120) % 10,
        batch=np.resize([3, 13], 120),
    )


@pytest.fixture(scope="module")
def model(table):
    return gplvm.PPCA(2).fit(table[NAMES])


@pytest.fixture
def page(visit, model, table):
    return visit(gplvm.explore(model, table, labels="sex"))


def test_a_query_selects_the_rows_that_it_means(page, table):
    meanings = {
        "missing": table[NAMES].isna().any(axis=1),
        "x1 missing": table.x1.isna(),
        "sex missing": table.sex.isna(),
        "digit 3": table.digit == 3,
        "Digit: 4": table.digit == 4,
        "batch=3": table.batch == 3,
        "x3 35.74": table.x3 == 35.74,
        "male": table.sex == "male",
        "fem": table.sex == "female",
    }
    for query, rows in meanings.items():
        page.find(query)
        assert page.selected() == np.flatnonzero(rows).tolist(), query
    page.frame.fill("#search", "male")
    assert page.texts("#matches button") == ["Select sex: male (30 rows)"]
    page.frame.fill("#search", "(")
    assert page.texts("#matches") == ["Nothing matches."]


def test_every_column_can_be_reached_in_the_lists_of_skills_and_of_contrasts(page, model, table):
    skill = gplvm.assess(model, table).columns.skill
    card = page.frame.locator("#columns-card")
    assert "The first 30 of 45 columns" in card.inner_text()
    card.get_by_label("Order").select_option("Worst first")
    assert page.table("#skill")[0][0] == skill.idxmin()
    card.get_by_text("Show more").click()
    assert [line[0] for line in page.table("#skill")] == skill.sort_values().index.tolist()

    page.find("digit 3")
    contrast = page.frame.locator("#contrast")
    assert "The first 8 of 45 columns" in contrast.inner_text()
    contrast.get_by_label("Find a column").fill("X44")
    ((name, _, *means),) = page.table("#differences .scrolls")
    assert name == "x44"
    np.testing.assert_allclose(np.array(means, float), table.x44.groupby(table.digit != 3).mean(), atol=0.06)
