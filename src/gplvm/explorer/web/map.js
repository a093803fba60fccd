// The map: points and their error bars over the model's uncertainty, with zoom and the lasso.

const MARGIN = { l: 52, r: 8, t: 6, b: 40 };
const MOST_DRAWN_AS_SHAPES = 3000; // more points than this are drawn with WebGL, and without error bars
const FOG_WORK = 1.5e8;

class LatentMap {
  constructor() {
    this.plot = byId("map");
    this.mode = "probe";
    this.selected = null;
    this.onmove = this.onlasso = () => {};
  }

  /** Show dimension `across` against `up`, which is another dimension or a variable. */
  setAxes(across, up) {
    this.dims = [across, up.values ? null : up];
    this.values = [means[across], up.values ? up.values() : means[up]];
    this.titles = [scene.axes[across].name, up.name ?? scene.axes[up].name];
    this.home = this.values.map((own, side) => {
      const dim = this.dims[side],
        [low, high] = padded(own, stds[dim]);
      return dim !== null && reading(dim, low) > reading(dim, high) ? [high, low] : [low, high];
    });
    this.setRanges(this.home);
  }

  setRanges(ranges) {
    this.ranges = ranges.map((range) => [...range]);
    this.fog = this.fogOver(this.ranges);
  }

  /** The latent point under a place on the map. A flat slice would miss the data, so the rest follow the rows nearby. */
  lift(place) {
    const shown = upTo(2).filter((side) => this.dims[side] !== null),
      point = new Array(nDims).fill(0);
    let total = 0;
    for (const row of nDims > shown.length ? scene.guides : []) {
      let squared = 1e-4;
      for (const side of shown)
        squared += ((this.values[side][row] - place[side]) / (this.home[side][1] - this.home[side][0])) ** 2;
      const weight = 1 / (squared * squared * squared);
      total += weight;
      for (let q = 0; q < nDims; q++) point[q] += (means[q][row] - point[q]) * (weight / total);
    }
    for (const side of shown) point[this.dims[side]] = place[side];
    return point;
  }

  fogOver(ranges) {
    const size = clamp(Math.round(Math.sqrt(FOG_WORK / decoder.cost)), 14, 64);
    const steps = ([low, high], n) => upTo(n).map((i) => low + ((high - low) * i) / (n - 1));
    const x = steps(ranges[0], size),
      y = steps(ranges[1], this.dims[1] === null ? 2 : size);
    const z = y.map((up) => x.map((across) => Math.log(decoder.doubt(this.lift([across, up])))));
    // The shades are those of the whole map at any zoom, and a nearly even uncertainty is not stretched into a pattern.
    if (String(ranges) === String(this.home)) this.shades = extent(z.flat());
    const [zmin, most] = this.shades,
      colorscale = [
        [0, "#ffffff"],
        [1, "#b4bac3"],
      ];
    return {
      type: "heatmap",
      x,
      y,
      z,
      zmin,
      zmax: Math.max(most, zmin + 0.5),
      colorscale,
      zsmooth: "best",
      showscale: false,
    };
  }

  points({ colour, rows }) {
    const named = scene.named && nRows <= FEW_ROWS;
    return {
      type: nRows > MOST_DRAWN_AS_SHAPES ? "scattergl" : "scatter",
      mode: named ? "markers+text" : "markers",
      x: Float64Array.from(rows, (row) => this.values[0][row]),
      y: Float64Array.from(rows, (row) => this.values[1][row]),
      ...(named && {
        text: rows.map((row) => plain(nameOf(row))),
        textposition: "top right",
        textfont: { color: INK },
      }),
      marker: { color: colour, size: clamp((6.4 * Math.sqrt(this.plot.clientWidth)) / Math.sqrt(nRows), 2.5, 8) },
      selectedpoints: this.selected && upTo(rows.length).filter((i) => this.selected.has(rows[i])),
    };
  }

  /** One line with breaks in it. */
  lines(rows, pieces, color, opacity) {
    const places = rows.flatMap((row) => pieces(row, this.values[0][row], this.values[1][row]));
    return {
      mode: "lines",
      x: places.map((p) => p?.[0] ?? null),
      y: places.map((p) => p?.[1] ?? null),
      line: { color, width: 1 },
      opacity,
    };
  }

  crosses({ colour, rows }) {
    const cross = (row, x, y) => {
      const [dx, dy] = this.dims.map((dim) => (dim === null ? 0 : stds[dim][row]));
      return [[x - dx, y], [x + dx, y], null, [x, y - dy], [x, y + dy], null];
    };
    return this.lines(rows, cross, colour, clamp(6 / Math.sqrt(nRows), 0.1, 0.45));
  }

  axis(side) {
    const { ticks, knots } = scene.axes[this.dims[side]] ?? {};
    const own = ticks && {
      tickvals: ticks.map((tick) => through(knots.y, knots.x, tick)),
      ticktext: ticks.map((tick) => rounded(tick, 0)),
    };
    return axis(this.titles[side], { range: [...this.ranges[side]], mirror: true, ...own });
  }

  async draw() {
    const groups = (this.drawn = this.colouring.groups.filter(({ rows }) => rows.length)),
      few = nRows <= MOST_DRAWN_AS_SHAPES;
    const step = (row, x, y) => (scene.paths[row] === scene.paths[row + 1] ? [[x, y]] : [[x, y], null]);
    const beneath = [
      this.fog,
      ...(few && scene.paths ? [this.lines(upTo(nRows), step, SOFT, 0.4)] : []),
      ...(few && byId("bars").checked ? groups.map((group) => this.crosses(group)) : []),
    ];
    this.firstGroup = beneath.length;
    const layout = {
      margin: MARGIN,
      xaxis: this.axis(0),
      yaxis: this.axis(1),
      dragmode: this.mode === "probe" ? false : this.mode,
    };
    const config = {
      displayModeBar: false,
      scrollZoom: this.mode === "pan",
      doubleClick: false,
      showTips: false,
      showAxisDragHandles: false,
    };
    await draw(this.plot, [...beneath, ...groups.map((group) => this.points(group))], layout, config);
    this.onmove();
  }

  listen() {
    let pending;
    this.plot.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change)) return this.onmove();
      this.ranges = ["xaxis", "yaxis"].map((name) => [...this.plot.layout[name].range]);
      this.onmove();
      clearTimeout(pending);
      pending = setTimeout(() => this.show(this.ranges), 250);
    });
    this.plot.on("plotly_selected", (event) => {
      if (event?.lassoPoints)
        this.onlasso(event.points.map((p) => this.drawn[p.curveNumber - this.firstGroup].rows[p.pointNumber]));
    });
    new ResizeObserver(() => this.onmove()).observe(this.plot);
  }

  show(ranges) {
    this.setRanges(ranges);
    return this.draw();
  }

  zoom(factor, about) {
    return this.show(this.ranges.map((range, side) => range.map((end) => about[side] + (end - about[side]) / factor)));
  }

  /** The pixels at which each range starts and ends. */
  frame() {
    return [
      [MARGIN.l, this.plot.clientWidth - MARGIN.r],
      [this.plot.clientHeight - MARGIN.b, MARGIN.t],
    ];
  }

  toPixels(place) {
    return this.frame().map((ends, side) => through(this.ranges[side], ends, place[side]));
  }

  /** A place for any pixel: one outside the frame is taken to its edge. */
  toPlace(pixels) {
    return this.frame().map((ends, side) => through(ends, this.ranges[side], clamp(pixels[side], ...extent(ends))));
  }

  /** The row that is nearest to a pixel, or null if none is within reach. */
  nearest(pixels, reach = Infinity) {
    const [x, y] = this.toPlace(pixels),
      [xs, ys] = this.values;
    const [a, b] = this.frame().map(([from, to], side) => (to - from) / (this.ranges[side][1] - this.ranges[side][0]));
    let best = null,
      least = reach ** 2;
    for (let row = 0; row < nRows; row++) {
      const squared = (a * (xs[row] - x)) ** 2 + (b * (ys[row] - y)) ** 2;
      if (squared < least) [best, least] = [row, squared];
    }
    return best;
  }
}
