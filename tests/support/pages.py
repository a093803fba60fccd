"""Driving a report in a real browser: Chromium, or the Firefox whose path is in GPLVM_FIREFOX."""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

FIREFOX = os.environ.get("GPLVM_FIREFOX")
BROWSER = FIREFOX or shutil.which("chromium") or shutil.which("chromium-browser")
# The page must do without WebGL, which many managed and remote browsers lack.
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-3d-apis", "--disable-gpu"]
_DOWNLOADS = FIREFOX and TemporaryDirectory()


@contextmanager
def launched():
    with sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(
                executable_path=FIREFOX, channel="moz-firefox", downloads_path=_DOWNLOADS.name
            )
        else:
            yield playwright.chromium.launch(executable_path=BROWSER, args=_FLAGS)


class Visit:
    """An open report. `problems` gathers console errors, dialogs, and requests for anything but the file."""

    def __init__(self, browser, path, width=1300, height=900, **options):
        self.problems, self._allowed = [], ("blob:", "data:")
        self.page = page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(self._allowed) or self.problems.append(r.url))
        self.leave_for(path)
        self.frame = page.frames[-1]
        self.wait()

    def leave_for(self, path):
        self._allowed += (path.resolve().as_uri(),)
        self.page.goto(self._allowed[-1])

    def wait(self):
        assert not self.problems
        self.frame.wait_for_function("() => window.explorer?.probe.decoded")

    def read(self, expression):
        """The value of an expression in `map`, `probe` and `view`, once the page has settled."""
        return self.frame.evaluate(f"""async () => {{
            for (const _ of [0, 1]) await new Promise(requestAnimationFrame);
            const {{ map, probe, view }} = window.explorer;
            return {expression};
        }}""")

    def texts(self, selector):
        self.read("null")
        return self.frame.locator(selector).all_text_contents()

    def table(self, selector):
        """The text in the body of a table."""
        rows = f"document.querySelectorAll({selector + ' tbody tr'!r})"
        return self.read(f"[...{rows}].map((row) => [...row.cells].map((cell) => cell.textContent))")

    def clipped(self):
        """The text of each element that is too narrow or too low for what it holds, or that runs off the page."""
        return self.read("""[...document.querySelectorAll('main :is(th, td, p, #about, #key span, .link)')]
            .filter((box) => box.clientWidth && (
                box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1
                || box.getBoundingClientRect().right > document.documentElement.clientWidth
            ))
            .map((box) => box.textContent)""")

    def decoded(self):
        """The probe's latent point, and the means and standard deviations that the page has there."""
        parts = self.read("[probe.point, [...probe.decoded.mean], [...probe.decoded.std]]")
        return [np.array(part, float) for part in parts]

    def groups(self):
        """The rows of each colour."""
        return [rows for rows in self.read("map.groups.map((group) => group.rows)") if rows]

    def selected(self):
        return np.flatnonzero(self.read("[...(map.selected ?? [])]")).tolist()

    def pixels(self, *places):
        self.frame.locator("#map").scroll_into_view_if_needed()
        box = self.frame.locator("#map").bounding_box()
        return np.add(self.read(f"{np.array(places).tolist()}.map(map.frame.toPixels)"), [box["x"], box["y"]])

    def colours_at(self, *places):
        """What the map has been painted with there, as red, green, blue and opacity."""
        pixels = f"{np.array(places).tolist()}.map(map.frame.toPixels)"
        return np.array(self.read(f"{pixels}.map(([x, y]) => [...map.frame.context.getImageData(x, y, 1, 1).data])"))

    def picture(self, number):
        """The red, green, blue and opacity of each pixel of one of the view's images."""
        canvas = f"view.holder.querySelectorAll('canvas')[{number}]"
        width, height = self.read(f"[{canvas}.width, {canvas}.height]")
        pixels = self.read(f"[...{canvas}.getContext('2d').getImageData(0, 0, {width}, {height}).data]")
        return np.reshape(pixels, (height, width, 4))

    def within(self, across, up):
        """The place that lies these shares of the way across and up the map."""
        low, high = np.array(self.read("map.ranges")).T
        return low + np.array([across, up]) * (high - low)

    def lasso(self, *corners):
        """Draw round these shares of the map, and give its corners, which some browsers take to whole pixels."""
        self.frame.click("text=Lasso")
        pixels, (origin, unit) = (
            self.pixels(*(self.within(*own) for own in corners)).round(),
            self.pixels((0, 0), (1, 1)),
        )
        self._drag(pixels, 2)
        return (pixels - origin) / (unit - origin)

    def drag(self, *places, steps=2):
        self._drag(self.pixels(*places), steps)

    def _drag(self, trail, steps):
        first, *rest = trail
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for pixels in rest:
            self.page.mouse.move(*pixels, steps=steps)
        self.page.mouse.up()

    def show_dimensions(self, across, up):
        self.frame.select_option("#across", label=across)
        self.frame.select_option("#up", label=up)

    def probe(self, across, up):
        self.drag(self.read("probe.at"), self.within(across, up))
        return self.decoded()

    def visit(self, row):
        self.read(f"probe.visit({row})")
        return self.decoded()

    def find(self, text):
        self.frame.fill("#search", text)
        self.frame.press("#search", "Enter")
        return self.decoded()

    def enter(self, box, text):
        """Type over what a box holds."""
        box.select_text()
        box.press_sequentially(text)
        box.press("Enter")

    def downloaded(self, button):
        if not FIREFOX:
            with self.page.expect_download() as download:
                self.frame.click(button)
            return download.value.path()
        # Playwright does not hear of Firefox's downloads, so they are awaited in their folder.
        folder, deadline = Path(_DOWNLOADS.name), time.monotonic() + 20
        for earlier in folder.iterdir():
            earlier.unlink()
        self.frame.click(button)
        while len(files := list(folder.iterdir())) != 1 or not files[0].stat().st_size:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return files[0]

    def exported(self):
        return pd.read_csv(self.downloaded("#export"), keep_default_na=False, float_precision="round_trip")
