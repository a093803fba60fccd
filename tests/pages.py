"""Driving a report in a real browser."""

import shutil
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--enable-unsafe-swiftshader"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


class Visit:
    """An open report. `problems` gathers console errors, dialogs, and requests for anything but the file."""

    def __init__(self, browser, path, width=1300, height=900, **options):
        self.problems, address = [], path.resolve().as_uri()
        self.page = page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((address, "blob:", "data:")) or self.problems.append(r.url))
        page.goto(address)
        self.frame = page.frames[-1]
        try:
            self.frame.wait_for_function("() => window.explorer?.probe.decoded")
        finally:
            assert not self.problems

    def read(self, expression):
        """The value of an expression in `map`, `probe` and `view`, once the page has settled."""
        return self.frame.evaluate(f"""async () => {{
            for (const _ of [0, 1]) await new Promise(requestAnimationFrame);
            const {{ map, probe, view }} = window.explorer;
            return {expression};
        }}""")

    def decoded(self):
        """The probe's latent point, and the means and standard deviations that the page has there."""
        parts = self.read("[probe.point, [...probe.decoded.mean], [...probe.decoded.std]]")
        return [np.array(part, float) for part in parts]

    def pixels(self, place):
        box = self.frame.locator("#map").bounding_box()
        return np.add(self.read(f"map.toPixels({np.asarray(place).tolist()})"), [box["x"], box["y"]])

    def within(self, across, up):
        """The place that lies these shares of the way across and up the map."""
        low, high = np.array(self.read("map.ranges")).T
        return low + np.array([across, up]) * (high - low)

    def drag(self, *places, steps=4):
        first, *rest = map(self.pixels, places)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for pixels in rest:
            self.page.mouse.move(*pixels, steps=steps)
        self.page.mouse.up()

    def probe(self, across, up):
        self.drag(self.read("probe.at"), self.within(across, up))
        return self.decoded()

    def find(self, text):
        self.frame.fill("#search", text)
        self.frame.press("#search", "Enter")
        return self.decoded()
