"""Draw the manual's pictures again, by running the code on its pages. It needs chromium on PATH."""

import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))
from pages import Visit, chromium  # noqa: E402
from support import run_page  # noqa: E402

with TemporaryDirectory() as folder, chdir(folder):
    run_page("docs/tutorial.md")
    for picture in Path().glob("*.png"):
        shutil.copy(picture, HERE)

    digits = run_page("docs/explorer.md")
    with chromium() as browser:
        visit = Visit(browser, Path("digits.html"), 1240, 760)
        threes = digits["model"].embedding_[digits["digits"][:500] == 3]
        visit.drag(threes[0])
        visit.page.mouse.move(0, 0)
        visit.decoded()
        visit.page.screenshot(path=HERE / "explorer.png")
