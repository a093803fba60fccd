"""Cells as people write them: units, limits, missing values, classes and ids."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gplvm import read_table
from gplvm.data.classes import classes_in
from gplvm.data.covariates import Covariates
from gplvm.io import tables
from gplvm.residuals.columns.kinds import infer_fields
from gplvm.transfer.design.factors import factor_of

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan
SIZES = [10.25, 10.21, 12.61, 7.47, 5.35, 8.54, 10.82, 12.73, 11.81, 8.16, 7.98, 11.08]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(cells, name="x", sep=","):
    """A file with these cells in its last column."""
    pd.DataFrame({"size": np.resize(SIZES, len(cells)), name: cells}).to_csv("t.csv", index=False, sep=sep)
    return Path("t.csv")


def typed(path, missing=None, **options):
    cells = tables.read_cells(Path(path), tables.ReadOptions(missing=missing))
    return tables.typed_columns(cells, tables.candidate_columns(cells), **options)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,204.50", "-$3", "$-4", "$ 5"], [1204.5, -3, -4, 5]),
        (["$12", "13", "($58.52)", "$(2)"], [12, 13, -58.52, -2]),
        (["1.5", "(58.52)", "(1,000.5)", ""], [1.5, -58.52, -1000.5, NAN]),
        (["2.50-", "1,204.50-", "3-", "4"], [-2.5, -1204.5, -3, 4]),
        (["\uff15\uff0e\uff12", "\uff0d\uff13", "\uff17", "4"], [5.2, -3, 7, 4]),
        (["3.5%", "-2 %", "0", "NA"], [3.5, -2, 0, NAN]),
        (["48.81 kg", "45kg", "1e2 kg", "\u22122\u00a0kg"], [48.81, 45, 100, -2]),
        (["1 year", "2 years", "-", "30 years"], [1, 2, NAN, 30]),
        (["4 µg/m³", "2.5 µg/m³", "n.a.", "9 µg/m³"], [4, 2.5, NAN, 9]),
        (["EUR 5", "EUR 7.5", "..", "?"], [5, 7.5, NAN, NAN]),
        (["NA", "..", "n.a.", "2.5"], [NAN, NAN, NAN, 2.5]),
    ],
)
def test_numbers_in_one_unit(cells, expected):
    np.testing.assert_array_equal(read_table(saved(cells)).x, expected)
    column = typed("t.csv").x
    np.testing.assert_array_equal(column, expected)
    assert column.dtype == float


def test_a_unit_does_not_hide_the_decimal_mark():
    Path("t.csv").write_text("a;b\n1.204,5 €;<0,05\n3,25 €;7\n2.000 €;3\n", encoding="utf-8")
    assert typed("t.csv").to_dict("list") == {"a": [1204.5, 3.25, 2000], "b": ["<0.05", 7, 3]}


@pytest.mark.parametrize(
    "cells",
    [["2C", "4C", "8C"], ["4th", "5th", "6th"], ["3 May", "9 May", "4 May"], ["<30", ">30", "<30"], ["+", "-", "-"]],
)
def test_names_that_begin_with_a_number_are_classes(cells):
    assert read_table(saved(cells)).index.tolist() == typed("t.csv").x.tolist() == cells


def test_mixed_units_are_never_taken_for_one():
    with pytest.warns(UserWarning, match="Row 3, column 'x' holds '300 g'.*one unit"):
        assert list(read_table(saved(["5 kg", "300 g", "7 kg", "2 kg"]))) == ["size"]
    for cells in (["$5", "€3", "$7"], ["5%", "0.3", "7%"], ["5", "3 kg", "7"], ["5", "(3", "7"]):
        with pytest.raises(ValueError, match="Row 3, column 'x'"):
            read_table(saved(cells))


@pytest.mark.parametrize(
    "cells", [["1", "2-", "3"], ["1.5", "12.-", "3"], ["1.5", "-2.5-", "3"], ["1.5", "(2.5-", "3"]]
)
def test_a_dash_that_may_be_no_minus_is_an_error(cells):
    with pytest.raises(ValueError, match="Row 3, column 'x'"):
        read_table(saved(cells))


def test_text_in_a_workbook_may_show_its_decimal_point():
    pd.DataFrame({"x": ["$1,204.50", "$2,000", 3.125]}).to_excel("t.xlsx", index=False)
    assert read_table("t.xlsx").x.tolist() == [1204.5, 2000, 3.125]
    pd.DataFrame({"x": ["2,000", 3.5]}).to_excel("t.xlsx", index=False)
    with pytest.raises(ValueError, match="Give --decimal"):
        read_table("t.xlsx")


def test_limits():
    path = saved(["<0.05", "< 0.1", "n.d.", "≥100", "<=.5 mg", "2.5 mg", "<0.05"])
    with pytest.raises(ValueError, match=r"Row 2, column 'x' holds '<0.05', a limit.*--model table"):
        read_table(path)
    with pytest.warns(UserWarning, match=r"Row 4, column 'x' holds 'n.d.', which is no measurement"):
        assert typed(path).x.fillna("gap").tolist() == ["<0.05", "<0.1", "gap", ">100.0", "<0.5", 2.5, "<0.05"]


def test_classes_are_trimmed():
    path = saved([" North ", "North", "", "unknown", "South"])
    assert typed(path, ["Unknown"]).x.fillna("gap").tolist() == ["North", "North", "gap", "gap", "South"]
    assert read_table(path, label="x").index[:2].tolist() == ["North", "North"]


@pytest.mark.parametrize(
    ("number", "word", "options", "gaps"),
    [
        ("", "NA", [], "number"),  # blanks mark the gaps
        ("NA", "", [], "class"),
        ("NaN", "", [], "number class"),
        ("-999", "", [], "class"),
        ("NA", "NA", [], "number class"),  # the only mark
        ("-", "-", [], "number class"),
        ("2.5", "?", [], "class"),
        ("None", "c", [], "number"),
        ("-999", "c", [], "number"),
        ("NA", "N/A", [], "number"),  # one of two marks
        ("NA", "None", [], "number"),
        ("-999", "NA", [], "number"),
        ("-999", "-999", [], "number class"),
        ("", "-999", [], "number"),
        ("None", "NA", [], ""),
        ("NA", "Na", [], "number"),  # never a mark by itself
        ("2.5", "None", [], ""),
        ("ND", "c", [], ""),
        ("ND", "c", ["nd"], "number"),  # as the user says
        ("NA", "", ["NA"], "number class"),
        ("NA", "NA", [""], ""),
    ],
)
def test_a_word_is_a_gap_only_if_the_file_marks_gaps_so(number, word, options, gaps):
    pd.DataFrame({"size": [number, *SIZES], "kind": [*"ab" * 6, word]}).to_csv("t.csv", index=False)
    found = tables.MissingValues(tables.read_cells(Path("t.csv"), tables.ReadOptions(missing=options)))
    assert found.among_numbers("size").tolist() == ["number" in gaps] + [False] * 12
    assert found.among_classes("kind").tolist() == [False] * 12 + ["class" in gaps]


def test_a_few_comments_do_not_show_that_blanks_mark_gaps():
    pd.DataFrame({"size": ["NA", *SIZES], "comment": ["late", *[""] * 12]}).to_csv("t.csv", index=False)
    assert tables.MissingValues(tables.read_cells(Path("t.csv"), tables.ReadOptions())).words == {"na"}


def test_spellings_of_one_class_are_joined():
    with pytest.warns(UserWarning, match="'MALE' as 'male', 'Male.' as 'male'"):
        assert typed(saved(["MALE", "male", "Male.", "male"])).x.tolist() == ["male"] * 4
    assert typed(saved(["Re\u0302ve", "R\u00eave"])).x.tolist() == ["R\u00eave"] * 2


@pytest.mark.parametrize(
    "codes",
    [
        ["AA", "Aa", "aa", "AaBb", "AABB"],
        ["AABB", "aabb", "Aabb", "AABB"],
        ["CcDEe", "ccdee", "CCDEE"],
        ["C1CCOC1", "c1ccoc1", "C1CCOC1"],
        ["1Story", "2Story", "1.5Fin", "SFoyer"],
        ["03", "10", "03", "01"],
        [f"{n:05}" for n in range(990, 1005)] * 2,
        ["1E1", "2E1", "1E2", "1E1"],
        ["1.1", "1.10", "1.2", "1.1"],
    ],
    ids=lambda codes: codes[0],
)
def test_codes_are_classes_as_they_are_spelt(codes):
    assert typed(saved(codes)).x.tolist() == codes
    (field,) = infer_fields(pd.DataFrame({"x": codes * 3}), None)
    assert list(field.labels) == sorted(set(codes))


def test_every_reader_of_classes_joins_the_same_spellings():
    cells = pd.Series(["male", "female", "Male", "male", "female ", "AABB", "aabb"] * 3, name="x")
    classes = ["AABB", "aabb", "female", "male"]
    with pytest.warns(UserWarning, match="'Male' as 'male'"):
        assert sorted(set(typed(saved(cells)).x)) == classes
        assert list(infer_fields(cells.to_frame(), None)[0].labels) == classes
        assert list(classes_in(cells.to_frame(), {})[0]) == classes
        assert list(Covariates.of(cells, np.ones((21, 1)), np.zeros((21, 0))).classes) == classes
    assert factor_of("x", classes).read(cells[:7]).tolist() == [3, 2, 3, 3, 2, 0, 1]


def test_a_word_among_numbers_is_a_class_or_is_left_out():
    assert typed(saved(["1", "2", "3+", "1"])).x.tolist() == ["1", "2", "3+", "1"]
    assert typed(saved(["1", "None"]), classes=["x"]).x.tolist() == ["1", "None"]
    assert typed(saved(["< 5", ">7"]), numeric=["x"]).x.tolist() == ["<5.0", ">7.0"]
    with pytest.warns(UserWarning, match="Row 14, column 'x' holds 'oops'"):
        np.testing.assert_array_equal(typed(saved([*SIZES, "oops"])).x, [*SIZES, NAN])
    with pytest.raises(ValueError, match="Row 14, column 'x' holds 'oops'"):
        typed("t.csv", numeric=["x"])


def test_parquet_keeps_its_categories():
    grade = pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"grade": grade, "dose": pd.Categorical([10, 2, None]), "ok": [True, False, None]})
    frame.assign(day=pd.date_range("2024-01-01", periods=3)).to_parquet("t.parquet")
    found = typed("t.parquet").reset_index(drop=True)
    pd.testing.assert_frame_equal(found, frame.assign(ok=["True", "False", NAN]))


@pytest.mark.parametrize(
    ("gap", "option"), [("-999", "-999"), ("-999.0", "-999"), ("9999", "9999"), ("-99.9", "-99.9")]
)
def test_a_sentinel_is_never_fitted(gap, option):
    path = saved([*SIZES, gap])
    with pytest.warns(UserWarning, match=f"Row 14, column 'x' holds '{gap}', a code for a missing value"):
        np.testing.assert_array_equal(read_table(path).x, [*SIZES, NAN])
    np.testing.assert_array_equal(typed(path).x, [*SIZES, NAN])
    assert read_table(path, missing="").x.iloc[-1] == float(gap)
    np.testing.assert_array_equal(read_table(path, missing=float(option)).x, [*SIZES, NAN])
    pd.read_csv(path, dtype="float32").to_parquet("t.parquet")
    np.testing.assert_allclose(typed("t.parquet", [option]).x, [*SIZES, NAN], rtol=1e-6)


def test_several_sentinels_in_a_column():
    assert typed(saved([*SIZES, -999, -9999, 9998, 9999])).x.count() == len(SIZES)


def test_a_sentinel_that_may_be_a_measurement_is_an_error():
    path = saved([*SIZES, 99, 99])
    for read in (read_table, typed):
        with pytest.raises(ValueError, match=r"Row 14, column 'x' holds '99.0'.*--missing 99\..*--missing \"\""):
            read(path)


@pytest.mark.parametrize(
    "cells",
    [[120, 999, 640, 870, 300, 450], [9.99, 14.99, 19.99, 9.99, 19.99, 99.99, 99.99], [1, 2, 3, 8, 30, 400, 999]],
)
def test_a_large_value_among_others_is_no_sentinel(cells):
    assert read_table(saved(cells)).x.tolist() == cells


def test_one_count_in_a_wide_table_may_be_anything():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(3, (20, 200))).add_prefix("gene")
    counts.iloc[4, 7] = 999
    counts.to_csv("t.csv", index=False)
    assert read_table("t.csv").iloc[4, 7] == 999


def test_missing_leaves_ids_alone_and_takes_words():
    Path("t.csv").write_text("n,a,b\n98,lost,2.5\n99,lost,99\n100,lost,1\n101,4,3\n")
    table = read_table("t.csv", missing=[99, "LOST"])
    assert table.index.tolist() == ["98", "99", "100", "101"]
    np.testing.assert_array_equal(table, [[NAN, 2.5], [NAN, NAN], [NAN, 1], [4, 3]])


SERIALS = [100234 + 37 * i**2 for i in np.random.default_rng(0).permutation(12)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, SERIALS) for name in ["ID number", "Subject", "Patient No.", "sample", "recordNumber", "zip_code"]),
        ("participant", [3, 3, 8, 8]),
        ("visit", [20240115, 20231231, 20240115]),
        ("start_date", [45123, 45200, 45123]),
        ("when", ["2024-01-15 10:30:00", "", "2024-02-01"]),
        ("when", ["15/01/2024", "1/2/24", "3 May 2024"]),
    ],
)
def test_ids_and_dates_are_set_aside(name, cells):
    assert list(read_table(saved(cells, name))) == list(typed("t.csv")) == ["size"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("price", SERIALS),
        ("Atomic number", [8, 1, 26]),
        ("sample", SIZES),
        ("order", [1, 2] * 6),
        ("year", [2007, 2009]),
    ],
)
def test_measurements_that_resemble_ids_are_kept(name, cells):
    assert list(read_table(saved(cells, name))) == ["size", name]


def test_dates_that_lost_their_format_are_refused():
    days = [45304 + 9.25 * i for i in range(12)]
    assert list(read_table(saved(days, "visit (g)"))) == ["size", "visit (g)"]
    path = saved(days, "visit")
    for read in (read_table, typed):
        with pytest.raises(ValueError, match=r"column 'visit' holds '45304.0'.*dates.*--drop.*--kind"):
            read(path)
    assert list(typed(path, numeric=["visit"])) == ["size", "visit"]
    assert list(read_table(path, drop="visit")) == ["size"]


def test_a_table_without_marks_is_not_searched_for_them(monkeypatch):
    monkeypatch.setattr(tables.MissingValues, "_found", property(lambda _: pytest.fail("The whole table was examined")))
    assert typed(saved(list("abab"))).shape == (4, 2)


@pytest.mark.parametrize(("end", "line"), [(b"3\0,4\n", 14), (b"3,4\n" + b"\0" * 200, 15)], ids=["cell", "padding"])
def test_a_nul_byte_is_named(end, line):
    path = saved(SIZES)
    path.write_bytes(path.read_bytes() + end)
    with pytest.raises(ValueError, match=f"Line {line} of t.csv holds a NUL byte"):
        read_table(path)


@pytest.mark.parametrize("form", ["seen on day {}", "2024-01-{}"])
def test_blank_notes_and_dates_leave_na_among_numbers_a_gap(form):
    notes = ["", *(form.format(day) for day in range(10, 22))]
    for size, words in [("NA", {"na"}), ("2.5", set())]:
        table = pd.DataFrame({"size": [size, *SIZES], "note": notes, "region": ["EU", *["NA", "EU"] * 6]})
        table.to_csv("t.csv", index=False)
        assert tables.MissingValues(tables.read_cells(Path("t.csv"), tables.ReadOptions())).words == words


def test_a_last_row_that_is_below_average_is_an_observation():
    assert len(read_table(saved([*["Good", "Poor"] * 5, "Below average"], "grade"))) == 11


def test_a_sentinel_does_not_turn_codes_into_numbers():
    assert typed(saved(["-999", "01", "02", "01"])).x.fillna("gap").tolist() == ["gap", "01", "02", "01"]
