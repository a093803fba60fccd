"""gplvm campaign, on sheets as Excel users keep them, and its page."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import LineChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.formatting.rule import CellIsRule
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from gplvm.cli.campaign.files import CampaignFiles
from gplvm.io.tables.appending.references import RowInsertion
from gplvm.transfer import Campaign
from gplvm.transfer.campaign.sheet import read_sheet

pytestmark = pytest.mark.xdist_group("campaign")
INIT = "campaign init c.toml --runs c.xlsx --factor ligand=A,B,C --factor T=40:120:5 --goal y=max"


def workbook(*rows):
    book = openpyxl.Workbook()
    book.active.title = "My runs"
    for row in rows:
        book.active.append(row)
    return book


def save_calculated(book, **results):
    """Save it as c.xlsx, with these results beside the formulas of these cells, as a spreadsheet would."""
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("c.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode("latin-1")
            for cell, result in results.items() if name.endswith("sheet1.xml") else ():
                xml = re.sub(rf'(<c r="{cell}"[^>]*><f>[^<]*</f>)<v\s*(/>|></v>)', rf"\1<v>{result}</v>", xml)
            new.writestr(name, xml.encode("latin-1"))


def read_runs():
    """Each run's settings and results as the campaign reads them, by row."""
    files = CampaignFiles.read(Path("c.toml"))
    campaign = files.campaign
    cells = files.open_sheet().cells
    runs = read_sheet(cells, campaign.factors_, campaign.goals_, None, "")
    table = pd.DataFrame(runs.points, cells.index[runs.rows], [factor.name for factor in campaign.factors_])
    return table.assign(y=runs.results[:, 0])


def test_percent_cells_are_read_as_shown_and_new_rows_are_shown_as_meant(run):
    book = workbook(["points", "fraction", "y"], [20, 0.2, 40], [0.3, 0.3, 0.92])
    for cell in ("A3", "B3", "C3"):
        book.active[cell].number_format = "0%"
    book.save("c.xlsx")
    assert not run("campaign init c.toml --runs c.xlsx --factor points=10:90 --factor fraction=0:1 --goal y=max")[0]
    assert not run("campaign next c.toml -n 1 --fix points=45 --fix fraction=0.5")[0]
    assert read_runs().fillna(0).to_numpy().tolist() == [[20, 0.2, 40], [30, 0.3, 92], [45, 0.5, 0]]
    added = openpyxl.load_workbook("c.xlsx").active[4][:2]
    assert [(cell.value, cell.number_format) for cell in added] == [(0.45, "0%"), (0.5, "0%")]
    assert re.search(r"<th>4</th>\s*<td>45%</td>\s*<td>50%</td>", Path("c.html").read_text("utf-8"))


@pytest.mark.parametrize(
    "text", ["ligand,T,y\nA,60,85.5%\nB,60,>95 %\nC,60,90", "ligand;T;y\nA;60;85,5%\nB;60;>95%\nC;60;90"]
)
def test_percent_signs_in_a_text_file_are_read(run, text):
    Path("c.csv").write_text(text)
    assert not run(INIT.replace("xlsx", "csv"))[0]
    assert list(read_runs().y) == [85.5, 95, 90]


def test_a_goal_in_fractions_keeps_them_and_a_doubtful_column_is_refused():
    sheet = pd.DataFrame({"x": [1, 2, 3], "y": [0.95, "92%", "0.3%"]})
    assert list(Campaign({"x": (0, 9)}, {"y": {"aim": "max", "limits": (0, 1)}}).best(sheet).x) == [1, 2, 3]
    assert list(Campaign({"x": (0, 9)}, {"y": {"aim": "min", "within": (None, 0.5)}}).best(sheet[2:]).x) == [3]
    with pytest.raises(ValueError, match=r"Column 'y' has percentages \(in rows 1\) among plain numbers"):
        Campaign({"x": (0, 9)}, {"y": "max"}).best(sheet[:2])


@pytest.mark.parametrize(
    "formula", ["=C{0}/2*100", "=E{0}*100", "=IF(C{0}>0,C{0}*50,0)", "=Runs[[#This Row],[mass]]*B{0}/1.2"]
)
def test_a_formula_over_a_blank_is_pending_and_one_filled_down_is_no_run(run, formula):
    rows = [["A", 60, 1], ["B", 80, None], ["C", 80, 0], [None] * 3, [None] * 3]
    rows = [[*row, formula.format(number), f"=C{number}/2"] for number, row in enumerate(rows, 2)]
    zeros = {f"{column}{number}": 0 for column in "DE" for number in range(3, 7)}
    save_calculated(workbook(["ligand", "T", "mass", "y", "share"], *rows), D2=50, E2=0.5, **zeros)
    assert not run(INIT)[0]
    assert read_runs().y.fillna(-1).to_dict() == {2: 50, 3: -1, 4: 0}
    assert "Added rows 5 to 7" in run("campaign next c.toml -n 3")[1]
    assert read_runs().y.count() == 2


def test_a_formula_of_the_settings_loses_its_stale_result_and_one_never_calculated_is_named(run):
    save_calculated(workbook(["ligand", "T", "y"], ["A", 60, "=B2*2"], [None, None, "=B3*2"]), C2=120, C3=0)
    assert not run(INIT)[0]
    assert not run("campaign next c.toml -n 1")[0]
    assert read_runs().y.fillna(-1).to_dict() == {2: 120, 3: -1}
    workbook(["ligand", "T", "y", "mass"], ["A", 60, "=D2*2", 3]).save("c.xlsx")
    assert "Row 2, column 'y' holds '=D2*2'. That formula has not been calculated" in run("campaign next c.toml")[0]


@pytest.mark.parametrize("has_totals", [True, False])
def test_a_table_grows_and_all_that_refers_to_it_follows(run, has_totals):
    book = workbook(["ligand", "T", "mass", "y"], ["A", 60, 1, "=C2*50"], ["B", 80, 0.5, "=C3*50"])
    sheet = book.active
    table = Table(displayName="Runs", ref="A1:D4" if has_totals else "A1:D3", totalsRowCount=int(has_totals))
    table._initialise_columns()
    table.autoFilter.ref = "A1:D3"
    sheet.add_table(table)
    if has_totals:
        sheet.append(["Total", None, None, "=SUBTOTAL(104,D2:D3)"])
        sheet["D4"].comment = Comment("the best", "me")
    sheet.conditional_formatting.add("D2:D3", CellIsRule(operator="equal", formula=["$D$4"]))
    chart = LineChart()
    chart.add_data(Reference(sheet, 4, 2, 4, 3))
    sheet.add_chart(chart, "G2")
    book.create_sheet("Summary")["A1"] = "='My runs'!D4+D4"
    book.defined_names["top"] = DefinedName("top", attr_text="'My runs'!$D$4")
    save_calculated(book, D2=50, D3=25, D4=50)

    Path("c.toml").write_text(
        'sheet = "c.xlsx"\ntab = "My runs"\nfactors = {ligand = ["A", "B"], T = {range = [40, 120]}}\ngoals.y = "max"'
    )
    for first in (4, 6):
        assert f"Added rows {first} to {first + 1}" in run("campaign next c.toml -n 2")[1]
    assert read_runs().y.fillna(-1).to_dict() == {2: 50, 3: 25, 4: -1, 5: -1, 6: -1, 7: -1}
    book = openpyxl.load_workbook("c.xlsx")
    sheet = book["My runs"]
    assert sheet.tables["Runs"].ref == ("A1:D8" if has_totals else "A1:D7")
    assert sheet.tables["Runs"].autoFilter.ref == "A1:D7"
    assert sheet["D7"].value == "=C7*50"
    if has_totals:
        assert [cell.value for cell in sheet[8]] == ["Total", None, None, "=SUBTOTAL(104,D2:D7)"]
        assert sheet["D8"].comment.text == "the best"
        (formatting,) = sheet.conditional_formatting
        assert (formatting.sqref, formatting.rules[0].formula) == ("D2:D7", ["$D$8"])
        assert sheet._charts[0].series[0].val.numRef.f == "'My runs'!$D$2:$D$7"
        assert book["Summary"]["A1"].value == "='My runs'!D8+D4"
        assert book.defined_names["top"].attr_text == "'My runs'!$D$8"


@pytest.mark.parametrize(
    ("merged", "text", "after"),
    [
        ("A3:A6", None, []),
        ("A4:A6", None, ["A7:A9"]),
        ("A5:C5", "Checked by Ann", ["A8:C8"]),
        ("A4:C5", None, ["A7:C8"]),
    ],
)
def test_new_runs_keep_clear_of_merged_cells(run, merged, text, after):
    book = workbook(["ligand", "T", "y"], ["A", 60, 1], ["B", 80, 2])
    if text:
        book.active[merged[:2]] = text
    book.active.merge_cells(merged)
    book.save("c.xlsx")
    assert not run(INIT)[0]
    assert "Added rows 4 to 6" in run("campaign next c.toml -n 3 --fix ligand=C")[1]
    assert list(read_runs().ligand) == [0, 1, 2, 2, 2]
    assert list(map(str, openpyxl.load_workbook("c.xlsx").active.merged_cells)) == after


def test_a_plain_row_of_totals_moves_down_with_its_gap_and_its_notes(run):
    rows = [["A", 60, 1], ["B", 80, 2], [], ["Best", None, "=MAX(C2:C3)"], ["by Ann"]]
    save_calculated(workbook(["ligand", "T", "y"], *rows), C5=2)
    assert not run(INIT)[0]
    assert not run("campaign next c.toml -n 3")[0]
    assert list(openpyxl.load_workbook("c.xlsx").active.values)[6:] == [
        (None, None, None),
        ("Best", None, "=MAX(C2:C6)"),
        ("by Ann", None, None),
    ]


def test_a_chart_below_the_totals_moves_down_and_one_beside_the_runs_stays(run):
    book = workbook(["ligand", "T", "y"], ["A", 60, 1], ["B", 80, 2], ["Best", None, "=MAX(C2:C3)"])
    for column, top in [(5, 1), (0, 5)]:
        chart = LineChart()
        chart.add_data(Reference(book.active, 3, 2, 3, 3))
        chart.anchor = TwoCellAnchor(_from=AnchorMarker(column, row=top), to=AnchorMarker(column + 4, row=top + 10))
        book.active.add_chart(chart)
    save_calculated(book, C4=2)
    assert not run(INIT)[0]
    assert not run("campaign next c.toml -n 3")[0]
    anchors = [chart.anchor for chart in openpyxl.load_workbook("c.xlsx").active._charts]
    assert [(anchor._from.row, anchor.to.row) for anchor in anchors] == [(1, 11), (8, 18)]


@pytest.mark.parametrize(
    ("formula", "updated"),
    [
        ('=LOG10(A10)&"A10"&Other!A10&Runs[A10]', '=LOG10(A13)&"A10"&Other!A10&Runs[A10]'),
        ("=SUM(B9:D9)+SUM(D$2:D9)+SUM(D$2:D$9)+SUM(D2:D5)", "=SUM(B9:D9)+SUM(D$2:D9)+SUM(D$2:D$12)+SUM(D2:D5)"),
        ("='Ann''s'!$A$2:$A$1048576", "='Ann''s'!$A$2:$A$1048576"),
    ],
)
def test_only_references_to_rows_that_move_are_changed(formula, updated):
    assert RowInsertion("Ann's", before=10, n_rows=3, last=9, new_last=12).update(formula, own_row=9) == updated


@pytest.mark.parametrize("lock", ["~$c.xlsx", ".~lock.c.xlsx#"])
def test_a_workbook_that_is_open_is_left(run, lock):
    run(INIT)
    before = Path("c.xlsx").read_bytes()
    Path(lock).touch()
    assert "Save and close it" in run("campaign next c.toml")[0]
    assert not run("campaign next c.toml --dry-run")[0]
    assert Path("c.xlsx").read_bytes() == before


@pytest.mark.parametrize("sheet", ["c.csv", "c.xlsx"])
def test_levels_that_look_like_numbers_stay_as_typed(run, sheet):
    assert not run(f"campaign init c.toml --runs {sheet} --factor lot=007,1E3 --factor x=1e-3,0.5 --goal y=max")[0]
    assert not run("campaign next c.toml -n 4")[0]
    cells = CampaignFiles.read(Path("c.toml")).open_sheet().cells
    assert (set(cells.lot), set(cells.x)) == ({"007", "1E3"}, {"0.001", "0.5"})
    assert "Only 0 runs are left" in run("campaign next c.toml -n 1")[0]


def test_the_page_keeps_its_verdict_lists_every_run_and_queries_a_typing_error(run):
    rows = [f"{T},{T / 2},{T % 7}" for T in range(40, 100, 5)]
    Path("c.csv").write_text("\n".join(["A title", "T,y,cost", *rows, "100,50,", "105,850,1", "110,failed,"]))
    assert not run("campaign init c.toml --factor T=40:120 --goal y=max --goal cost=min")[0]
    printed = run("campaign check c.toml")[1]
    assert printed.count("Row 16, column 'y' holds 850") == 1
    (verdict,) = [line for line in printed.splitlines() if line.startswith("y: ")]
    assert not run("campaign next c.toml -n 2")[0]
    page = Path("c.html").read_text("utf-8")
    sections = dict(section.split("</h2>") for section in page.split("<h2>")[1:])

    def rows_in(heading):
        return list(map(int, re.findall(r"<th>(\d+)</th>", sections[heading])))

    assert verdict in sections["How far to trust it"]
    assert "14 measured, 2 pending and 1 failed" in page
    assert "Row 16 has 850 for y" in page
    assert (rows_in("To run next, and why"), rows_in("Measured in part")) == ([18, 19], [15])
    assert rows_in("Every run") == list(range(3, 20))
    assert "<td>matters</td>" in sections["Which factors matter"]
    assert sections["Which factors matter"].count("<img") == 2
