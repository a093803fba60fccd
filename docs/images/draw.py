"""Draw the manual's pictures again, or only those that are named. It needs chromium on PATH.

GPLVM_DATA=... ./run python docs/images/draw.py [NAME ...], where the names are those of the functions below
"""

import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import gplvm
from gplvm import mocap, transfer
from gplvm.cli.digits_demo import map_digits
from gplvm.singlecell import pl

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ["GPLVM_DATA"]).resolve()
sys.path.insert(0, str(HERE.parents[1]))
from tests.support.common import run_page  # noqa: E402
from tests.support.experiments import dna  # noqa: E402
from tests.support.pages import Visit, launched  # noqa: E402

WIDTH = 1240  # of a page, in pixels


def photograph(report, name, sought, last="#probe-card", height=860):
    """Save a picture of the page down to its `last` card, with the probe at the row that is `sought`."""
    report.save("page.html")
    with launched() as browser:
        visit = Visit(browser, Path("page.html"), WIDTH, height)
        visit.find(sought)
        visit.frame.fill("#search", "")
        visit.read("(document.activeElement.blur(), scrollTo(0, 0))")
        card = visit.frame.locator(last).bounding_box()
        area = {"x": 0, "y": 0, "width": WIDTH, "height": card["y"] + card["height"] + 12}
        visit.page.screenshot(path=f"{name}.png", clip=area, full_page=True)


def demo():
    map_digits(Path("demo"))
    shutil.copy("demo/digits.png", "demo.png")


def tutorial():
    run_page("docs/tutorial.md")


def images():
    run_page("docs/images-and-spectra.md")


def oil():
    table = pd.read_csv(DATA / "oil" / "oil_train.csv")
    readings = table.iloc[:, :12]
    model = gplvm.BayesianGPLVM(random_state=0).fit(readings)
    regimes = table.label.map(dict(enumerate(["homogeneous", "annular", "stratified"]))).rename("flow")
    gplvm.plot.overview(model, regimes, assessment=gplvm.assess(model, table)).savefig("oil.png")
    linear = gplvm.PCA().fit(readings)
    gplvm.plot.compare({"PCA": linear, "Bayesian GPLVM": model}, regimes).savefig("compare.png")


def penguins():
    table = pd.read_csv(DATA / "tables" / "penguins.csv")
    model = gplvm.TableGPLVM(random_state=0).fit(table)
    report = gplvm.explore(model, table, title="Palmer penguins")
    photograph(report, "penguins", "row 200")


def forecast():
    shutil.copy(DATA / "longitudinal" / "pbcseq.csv", ".")
    run_page("docs/repeated-measures.md")


def views():
    Path("breast_tcga.csv").symlink_to(DATA / "views" / "breast_tcga.csv")
    run_page("docs/views.md")


def digits():
    photograph(run_page("docs/explorer.md")["report"], "digits", "image 4")


def explorer():
    os.environ["GPLVM_CACHE"] = str(DATA / "guo")
    cells = run_page("docs/single-cell.md")["adata"]
    for name in ("map.png", "heatmap.png"):  # which the manual does not show
        Path(name).unlink()
    cells.obs = cells.obs[["stage", "gplvm_pseudotime", "gplvm_foreign", "gplvm_lineage"]]
    report = pl.explore(cells, "stage", title="Early mouse embryos")
    cell = (cells.obs.stage == "32 ICM").idxmax()
    photograph(report, "explorer", cell, last="#dimensions-card", height=970)


def motion():
    paths = [DATA / "mocap" / "cmu" / f"35_0{number}.amc" for number in (1, 2, 3)]
    style = mocap.StyleModel().fit([mocap.read(path).resample(30) for path in paths])
    photograph(mocap.plot.explore(style, clips=paths, title="Three walks"), "motion", "frame 20")


def tasks():
    X, y, _ = dna(DATA)
    model = gplvm.LVMOGP(task_column="task", random_state=0).fit(X, y)
    report = transfer.plot.explore(model, output="rate", title="DNA amplification")
    photograph(report, "tasks", X.task.mode()[0])


wanted = sys.argv[1:]
with TemporaryDirectory() as folder, chdir(folder):
    for draw in (demo, tutorial, images, oil, penguins, forecast, views, digits, explorer, motion, tasks):
        if not wanted or draw.__name__ in wanted:
            draw()
    for picture in Path().glob("*.png"):
        shutil.copy(picture, HERE)
