"""Tables as people save them give the clean file's result, or an error that names the cause."""

import datetime
import gzip
import io
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

import gplvm
from gplvm import read_table
from tests.support.cells import course
from tests.support.common import python, sheet

NAMES = list("abcdefgh")
VALUES = pd.DataFrame(sheet()[0][:30].round(5), columns=NAMES).mask(np.eye(30, 8, dtype=bool))
TABLE = VALUES.assign(id=[f"{7 * row:03}" for row in range(30)], side=["léft", "right"] * 15)[["id", *NAMES, "side"]]
SHUFFLED = np.random.default_rng(0).permutation(900)[:30]
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
GERMAN = TABLE.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")


def saved(write, **options):
    """The bytes that a function writes to a file."""
    content = io.BytesIO()
    write(content, **options)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        worksheet = book.create_sheet(name)
        for row in rows:
            worksheet.append(row)
    return saved(book.save)


def put(name, content):
    """Write a file from text, from bytes, or by a function of its name."""
    if callable(content):
        content(name)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def annotated(name):
    obs = pd.DataFrame({"depth": SHUFFLED / 7, "side": TABLE.side.to_numpy()}, SHUFFLED.astype(str))
    anndata.AnnData(csr_matrix(VALUES), obs, pd.DataFrame(index=NAMES)).write_h5ad(name)


ROWS = [list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()]
AS_R = {"index_label": False, "quoting": 2, "na_rep": "NA"}
VARIANTS = {
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.TSV": CLEAN.replace(",", "\t"),
    "tabs.txt": GERMAN.replace(";", "\t"),
    "decimal-commas.csv": GERMAN,
    "quoted-commas.csv": TABLE.to_csv(index=False, decimal=","),
    "bom-crlf.csv --encoding utf-8": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "windows.csv --encoding cp1252": GERMAN.encode("cp1252"),
    "unicode.txt --encoding utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title.csv": "Trial 3, spring; plot 2\n\n" + CLEAN,
    "padded-titles.csv": "Trial" + ";" * 9 + "\nYear;2024" + ";" * 8 + "\n" + ";" * 9 + "\n" + GERMAN,
    "wide-title.csv": "a,title,with,as,many,commas,as,there,are,columns\n\n" + CLEAN,
    "short-title.csv": "a,title,with,one,comma,fewer,than,the,header\n" + CLEAN,
    "camel-id.csv": VALUES.assign(SampleID=SHUFFLED).to_csv(index=False),
    "levels.csv": VALUES.rename(columns={"a": "level_1"}).to_csv(index=False),
    "reread.csv": VALUES.set_axis(pd.Index(np.sort(SHUFFLED) + 1, name="X")).reset_index().to_csv(),
    "resampled.tsv": VALUES.set_axis([*map(str, range(29)), "5.1"]).to_csv(sep="\t", **AS_R),
    "times.csv": VALUES.set_axis([0.5, 2.5, 1.5, 3.5, 4.5, 5.5, 6.5, 7.5], axis=1).rename("s{}".format).to_csv(),
    "bytes.parquet": saved(VALUES.assign(blob=b"\xff").to_parquet),
    "hint.csv": "sep=;\n" + GERMAN,
    "empty-rows.csv": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "trailing-below.csv": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    **{f"missing-{i}.csv": TABLE.to_csv(index=False, na_rep=gap) for i, gap in enumerate(["NA", "#N/A", "?", " - "])},
    "index.csv": TABLE.set_axis(SHUFFLED).to_csv(),
    "index-twice.csv": TABLE.set_axis(SHUFFLED).rename_axis("Unnamed: 0").reset_index().to_csv(),
    "index-and-count.csv": VALUES.rename_axis("subject").reset_index().set_axis(SHUFFLED).to_csv(),
    "write.csv": VALUES.set_axis(SHUFFLED.astype(str)).to_csv(quoting=2),
    "write-table.tsv": VALUES.set_axis(SHUFFLED).to_csv(sep="\t", **AS_R),
    "write-table.txt": TABLE.set_axis(SHUFFLED).to_csv(sep=" ", **AS_R),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.TSV.GZ": gzip.compress(CLEAN.replace(",", "\t").encode()),
    "turned.csv --transpose": "Title\n" + TABLE.set_index("id").T.to_csv(),
    "turned-numbers.csv --transpose": VALUES.set_axis(SHUFFLED).T.rename_axis("gene").to_csv(sep=";", decimal=","),
    "book.XLSX": workbook(data=[[None, "Title"], [], *([None, *row] for row in ROWS)]),
    "sheets.xlsx --sheet data --decimal ,": workbook(notes=[["hello"]], data=ROWS),
    "turned.xlsx --transpose": workbook(data=zip(*ROWS, strict=True)),
    "plain.parquet": saved(TABLE.to_parquet),
    "index.parquet": saved(VALUES.set_axis(pd.Index(SHUFFLED, name="well")).to_parquet),
    "classes.parquet": saved(VALUES.assign(kind=pd.Categorical([1, 5] * 15), ok=True).to_parquet),
    "counted.parquet": saved(VALUES.rename_axis("subject").reset_index().to_parquet),
    "turned.parquet --transpose": saved(VALUES.T.rename(columns=str).to_parquet),
    "array.npy": lambda name: np.save(name, np.c_[1:31, VALUES]),
    "turned.npy --transpose": lambda name: np.save(name, VALUES.T),
    "cells.h5ad --label depth": annotated,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def clean():
    return gplvm.PPCA().fit(VALUES)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_embedding(run, clean, variant, monkeypatch):
    monkeypatch.setattr(
        gplvm.plot, "overview", lambda *_, **__: type("Blank", (), {"savefig": lambda _, to, **__: to.touch()})()
    )
    put(variant.split()[0], VARIANTS[variant])
    status, printed = run(f"fit {variant} -o out --model ppca")
    assert (status, "Fitting 30 rows of 8 columns" in printed) == (0, True)
    table = pd.read_csv("out/embedding.csv", dtype={"id": str})
    np.testing.assert_allclose(table[["h1", "h2"]], clean.embedding_, atol=1e-9)
    if "side" in table and "id" in table:
        assert (table.side[0], "007" in table.iloc[1].astype(str).tolist() or "write" in variant) == ("léft", True)


def test_what_is_set_aside_is_the_index():
    table = read_table(put("data.csv", GERMAN), label="h", drop="g")
    assert (list(table), table.index.names) == (NAMES[:6], ["id", "h", "side"])
    assert table.index[1] == ("007", VALUES.h[1], "right")
    pd.testing.assert_frame_equal(read_table(put("bare.csv", VALUES.to_csv(index=False))), VALUES)
    assert read_table(put("wells.csv", "a,well\n1.5,007\n0.2,112\n")).index.tolist() == ["007", "112"]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("a;b\n1,234;7\n5,678;0,5\n", None, [1.234, 5.678]),
        ("a;b\n1.234;7\n5.678,5;3\n", None, [1234, 5678.5]),
        ("a;b\n1,234;7\n5,678;0.5\n", None, [1234, 5678]),
        ("a;b\n1.234;7\n5.678;3\n", ",", [1234, 5678]),
        ("a;b\n1.234;7\n5.678;3\n", ".", [1.234, 5.678]),
        ("a;b\n1\u00a0234,5;7\n\u22121e-2;3\n", None, [1234.5, -0.01]),
        ("a,b\n1.234,7\n+5.678,3\n", None, [1.234, 5.678]),
        ("a\n1,5\n7,25\n", ",", [1.5, 7.25]),
    ],
)
def test_the_whole_file_settles_the_decimal_mark(text, decimal, expected):
    assert read_table(put("data.csv", text), decimal=decimal).a.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a\nx,1.5\ny,2\nTotal,0.5\n", r"set aside: row 4 \(Total\)"),
        ("id,a\n,-\nx,1.5\ny,2\n", "If it gives units"),
        ("x,2.5,1.5,7.5\ny,1,4,2\nz,5,3,1\n", "Row 1 of data.csv looks like data"),
        ("a,b\n1,.5\n7,.2\n3,.4\n" + "5,BDL\n" * 4, "Row 5, column 'b' holds 'BDL'"),
    ],
)
def test_what_may_be_a_mistake_is_a_warning(text, message):
    with pytest.warns(UserWarning, match=message):
        read_table(put("data.csv", text))


def test_a_list_among_commas_keeps_its_text():
    assert read_table(put("data.csv", 'a,b\n5,"1,2"\n3,"2,3"\n'), label="b").index.tolist() == ["1,2", "2,3"]


def test_dates_and_booleans_in_a_sheet_are_set_aside():
    rows = [["day", "ok", "a"], [datetime.date(2024, 5, 1), True, 1.5], [datetime.date(2024, 5, 9), False, "#N/A"]]
    table = read_table(put("book.xlsx", workbook(data=rows)))
    assert (table.index[0], table.a.isna().tolist()) == (("2024-05-01", "True"), [False, True])


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("t.csv", "a;b\n7;1,234\n3;5,678\n", "Row 2, column 'b' holds '1,234', and nothing in t.csv shows"),
        ("t.csv", "a;b\n7;1.234\n3;5.678\n", "Give --decimal"),
        ("t.csv", "a;b\n7,5;1\n3;5.6\n", "Row 2, column 'a' holds '7,5'. Row 3, column 'b' holds '5.6'"),
        ("t.csv --decimal ,", "a;b\n7,5;1\n3;5.6\n", "Row 3, column 'b' holds '5.6'"),
        ("t.csv", "Title\n\na,b\n3,2\n1,oops\n5,6\n", "Row 5, column 'b' holds 'oops'"),
        ("t.csv --transpose", "Title\n,s,t,u\na,3,1,5\nb,2,oops,6\n", "Row 4 ('b'), column C holds 'oops'"),
        ("t.csv --transpose", "1.5,2.5\n3.5,0.5\n", "has no names"),
        ("t.csv", "a,b\n7,5,2,5\n3,1,4,2\n9,5,1,1\n", "looks like data"),
        ("t.csv", "a,b\n1.5,2,3\n0.5,1,4\n", "Row 2 of t.csv has 3 cells"),
        ("t.csv", "a\n1,5\n7,25\n", "if its commas are decimal ones"),
        ("t.csv", "a;b\n", "has no data"),
        ("t.csv", "0,5;1,5\n1;2\n3;4\n", "Add a header row"),
        ("t.csv", 'a,b\n3,x\n1,"y\n5,z\n', "Row 3 of t.csv has a quote that is never closed"),
        ("t.csv --encoding utf-8", CLEAN.encode("utf-16-le"), "--encoding utf-16"),
        ("t.xls", b"\xd0\xcf\x11\xe0" + bytes(500), "save it as CSV, .xlsx"),
        ("t.csv --encoding klingon", CLEAN, "--encoding klingon is unknown"),
        ("t.csv --decimal x", CLEAN, "--decimal is 'x'"),
        ("t.csv --sheet data", CLEAN, "--sheet does not apply"),
        ("t.xlsx --encoding cp1252", "", "--encoding does not apply"),
        ("t.h5ad --transpose", "", "--transpose does not apply"),
        ("t.xlsx", workbook(one=ROWS, two=ROWS), "several sheets: one, two. Choose one with --sheet"),
        ("t.xlsx --sheet two", workbook(one=ROWS), "--sheet names 'two'"),
        ("t.xlsx", workbook(one=[["a"], [5], ["#DIV/0!"], [2]]), "Row 3, column 'a' holds '#DIV/0!'"),
        ("t.xlsx", workbook(one=[["a"], [5], ["=1+1"], [2]]), "Row 3, column 'a' holds '=1+1'"),
        ("t.npy", lambda name: np.save(name, np.ones(3)), "two-dimensional"),
        ("t.npy", lambda name: np.save(name, np.array([[{}]])), "real numbers"),
        ("t.npy", lambda name: np.save(name, [[1, 2], [5, np.inf]]), "Row 2, column 'x2' holds inf"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_ambiguous_or_faulty_file_is_named(run, arguments, content, message):
    put(arguments.split()[0], content)
    assert message in run(f"fit {arguments} -o out --model ppca")[0]


@pytest.mark.parametrize("name", ["packed.csv.gz", "book.XLSX", "plain.parquet", "array.npy", "cells.h5ad"])
def test_a_file_that_is_cut_short(name):
    content = Path(put(name, VARIANTS.get(name, annotated))).read_bytes()
    with pytest.raises(ValueError, match="is damaged"):
        read_table(put(name, content[: len(content) // 2]))


def test_other_commands_read_the_same_tables(run, clean):
    gplvm.save(clean, "model.gplvm")
    put("clean.csv", CLEAN)
    put("turned.csv", TABLE.set_index("id").T.to_csv(sep=";").replace(".", ",").encode("cp1252"))
    for command in ("transform", "impute"):
        assert run(f"{command} model.gplvm clean.csv -o one.csv")[0] == 0
        printed = run(f"{command} model.gplvm turned.csv --transpose --encoding cp1252 -o two.csv")[1]
        assert "Using 30 rows of 8 columns: a, b, c, d, e, f, g, h\nSet aside: id, side" in printed
        found = read_table("two.csv", transpose=command == "impute")  # a filled copy keeps its layout
        pd.testing.assert_frame_equal(found, read_table("one.csv"))
    put("markers.tsv", "time\tA.x\tA.y\tA.z\tnote\n0\t1,5\t2\t3\tx\n0,5\t1\t2\t3\ty\n")
    assert "Set aside: note" in run("mocap convert markers.tsv -o markers.csv")[1]
    assert pd.read_csv("markers.csv")["A.x"].tolist() == [1.5, 1]
    assert "--decimal does not apply" in run("mocap convert walk.bvh -o markers.csv --decimal ,")[0]


def test_the_flags_of_pseudotime_reach_the_file_that_can_take_them(run):
    course().write_h5ad("cells.h5ad")
    put("more.csv", course().obs.assign(café=1).to_csv().encode("cp1252"))
    assert "café" in run("pseudotime cells.h5ad -o out --cells more.csv --encoding cp1252 --time absent")[0]
    assert "--encoding does not apply" in run("pseudotime cells.h5ad -o out --encoding cp1252")[0]


def test_names_and_labels_stay_text(run):
    texts = ["</script><b>", "=1+1", r"$\frac{$"]
    VALUES.assign(**dict.fromkeys(texts, texts * 10)).to_csv("data.csv", sep=";", index=False)
    assert run(r"fit data.csv -o out --model ppca --label $\frac{$")[0] == 0
    table = pd.read_csv("out/embedding.csv")
    written = [texts[0], "'=1+1", texts[2]]
    assert list(table)[8:11] == table.iloc[:3, 10].tolist() == written


def test_a_lack_of_memory_is_a_message(run, monkeypatch):
    monkeypatch.setattr(gplvm.io.tables, "read_cells", lambda *_: np.empty(2**58))
    assert "not enough memory" in run("fit data.csv -o out")[0]


@pytest.mark.slow
def test_absent_extras_say_what_to_install_and_reading_needs_no_jax(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    (tmp_path / "a.bvh").write_text(
        "HIERARCHY\nROOT a\n{\nOFFSET 0 0 0\nCHANNELS 1 Xposition\n}\nMOTION\nFrames: 1\nFrame Time: 0.1\n0\n"
    )
    code = f"""
import contextlib, io, os, sys
os.chdir({str(tmp_path)!r})
sys.modules["anndata"] = sys.modules["pygltflib"] = None
import gplvm.io.tables
from gplvm.cli import main
print("jax" in sys.modules)
for command in "fit a.h5ad -o out", "pseudotime a.csv -o out", "mocap convert a.bvh --units m -o a.glb":
    sys.argv = ["gplvm", *command.split()]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            main()
    except SystemExit as stop:
        print(stop.code.split("run: ")[1])
"""
    advice = [f'pip install ".[{extra}]"' for extra in ("singlecell", "singlecell", "mocap")]
    assert python(code).splitlines() == ["False", *advice]
