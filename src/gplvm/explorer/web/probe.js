// The probe: a latent point that pointer, keys and sliders move, and that is decoded once a frame.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const REACH = 12,
  ZOOM = 1.6; // pixels within which a point is hit; the factor of one step

class Probe {
  constructor(map, view) {
    Object.assign(this, {
      map,
      view,
      handle: byId("probe"),
      point: null,
      row: null,
      height: null,
      decoded: null,
      waiting: false,
    });
    this.sliders = scene.axes.map(({ name }, q) => {
      const [low, high] = padded(means[q], stds[q]);
      const own = slider(name, low, high, (value) => this.moveTo(this.point.with(q, value)));
      return { ...own, span: Math.abs(reading(q, high) - reading(q, low)) };
    });
    byId("sliders").append(...this.sliders.map(({ label }) => label));
    map.onmove = () => this.place();
    this.listenToPointer(byId("stage"));
    this.handle.onkeydown = (event) => this.press(event);
  }

  moveTo(point, row = null) {
    Object.assign(this, { point, row });
    if (this.waiting) return;
    this.waiting = true;
    requestAnimationFrame(() => this.show());
  }

  visit(row) {
    this.height = this.map.values[1][row];
    this.moveTo(
      means.map((own) => own[row]),
      row,
    );
  }

  drag(pixels) {
    const place = this.map.toPlace(pixels);
    this.height = place[1];
    this.moveTo(this.map.lift(place));
  }

  /** Where it is on the map. If the second axis is not latent, it rests at whatever height it was left. */
  get at() {
    const [across, up] = this.map.dims,
      [low, high] = this.map.ranges[1];
    return [
      this.point[across],
      up !== null ? this.point[up] : this.height > low && this.height < high ? this.height : (low + high) / 2,
    ];
  }

  place() {
    if (!this.point) return;
    const pixels = this.map.toPixels(this.at),
      kept = this.map.toPixels(this.map.toPlace(pixels));
    this.handle.style.transform = `translate(${kept[0]}px, ${kept[1]}px)`;
    this.handle.classList.toggle("outside", Math.hypot(kept[0] - pixels[0], kept[1] - pixels[1]) > 1);
  }

  show() {
    this.waiting = false;
    this.place();
    this.decoded = decoder.decode(this.point, this.row);
    this.sliders.forEach(({ input, output, span }, q) => {
      input.value = this.point[q];
      output.value = input.ariaValueText = rounded(reading(q, this.point[q]), span / 25);
    });
    const where =
      this.row === null
        ? `A new ${scene.noun}. Click a point to go to a known one.`
        : `At ${describe(this.row).join(" · ")}`;
    if (byId("where").textContent !== where) byId("where").textContent = where;
    this.view.show(this.decoded, this.row);
  }

  listenToPointer(stage) {
    let start = null,
      dragging = false;
    const pixelsOf = (event, box = stage.getBoundingClientRect()) => [
      event.clientX - box.left,
      event.clientY - box.top,
    ];
    const isProbing = (event) => this.map.mode === "probe" && event.button === 0;
    // Plotly covers the page while a button is down, so these listen above it, and before it.
    stage.addEventListener(
      "pointerdown",
      (event) => {
        if (!isProbing(event)) return;
        [start, dragging] = [pixelsOf(event), false];
        stage.setPointerCapture(event.pointerId);
        event.preventDefault();
        this.handle.focus({ preventScroll: true, focusVisible: false });
      },
      true,
    );
    stage.addEventListener("pointermove", (event) => {
      const pixels = pixelsOf(event);
      dragging ||= start !== null && Math.hypot(pixels[0] - start[0], pixels[1] - start[1]) > 3;
      if (start && dragging) this.drag(pixels);
      showTip(event.buttons ? null : this.map.nearest(pixels, REACH), pixels);
    });
    stage.addEventListener("pointerup", () => {
      const row = start && !dragging ? this.map.nearest(start, REACH) : null;
      if (row !== null) this.visit(row);
      else if (start && !dragging) this.drag(start);
      start = null;
    });
    stage.addEventListener("pointercancel", () => (start = null));
    stage.addEventListener("pointerleave", () => showTip(null));
    stage.addEventListener(
      "wheel",
      (event) => {
        if (this.map.mode === "pan" || !event.ctrlKey) return; // a pinch counts as Ctrl; a plain wheel scrolls the page
        event.preventDefault();
        this.map.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), this.map.toPlace(pixelsOf(event)));
      },
      { passive: false },
    );
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const pixels = this.map.toPixels(this.at),
      step = event.shiftKey ? 30 : 6;
    if (event.key in ARROWS) this.drag(pixels.map((own, side) => own + step * ARROWS[event.key][side]));
    else if (event.key === "Enter") this.visit(this.map.nearest(pixels) ?? 0);
    else if ("+=-".includes(event.key)) this.map.zoom(event.key === "-" ? 1 / ZOOM : ZOOM, this.at);
    else return;
    event.preventDefault();
  }
}
