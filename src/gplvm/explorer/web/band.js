// A line with a band about it. Plotly draws the frame, but takes too long to draw the line anew for every move.

class BandChart {
  constructor(className, ariaLabel, margin) {
    const { l, r, t, b } = (this.margin = margin);
    this.plot = element("div", { style: "height: 100%" });
    this.band = shape("path", { fill: PROBE, opacity: 0.2 });
    this.line = shape("path", {
      fill: "none",
      stroke: PROBE,
      "stroke-width": 2,
      "vector-effect": "non-scaling-stroke",
    });
    const style = `position: absolute; left: ${l}px; top: ${t}px; width: calc(100% - ${l + r}px); height: calc(100% - ${t + b}px)`;
    const overlay = shape("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none", style });
    overlay.append(this.band, this.line);
    this.element = element("div", { className, role: "img", ariaLabel }, this.plot, overlay);
  }

  /** Draw the axes, which must state their ranges, and whatever stays still. */
  frame(xaxis, yaxis, traces = [{}]) {
    this.ranges = [[...xaxis.range], [...yaxis.range]];
    draw(this.plot, traces, { margin: this.margin, xaxis, yaxis });
  }

  show(x, mean, halfWidth) {
    const [across, up] = this.ranges;
    const edge = (sign) =>
      Array.from(x, (at, i) =>
        [through(across, [0, 1000], at), through(up, [1000, 0], mean[i] + sign * (halfWidth[i] || 0))].map((v) =>
          v.toFixed(1),
        ),
      );
    this.line.setAttribute("d", `M${edge(0).join("L")}`);
    this.band.setAttribute("d", `M${[...edge(1), ...edge(-1).reverse()].join("L")}Z`);
  }
}
