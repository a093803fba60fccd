// The curve of a task at the probe, along one input, over those of the known tasks.

const NINETY = 1.645,
  MOST_BEHIND = 30;

class CurvesView {
  constructor(holder, { inputs, output, measurements, comparable }) {
    this.title = "The curve that the model predicts here";
    Object.assign(this, { inputs, output, measurements, comparable, along: 0 });
    const options = inputs.map(({ name }, i) => new Option(name, i));
    const select = element(
      "select",
      { id: "along", onchange: () => ((this.along = +select.value), this.show(...this.last)) },
      ...options,
    );
    const controls = element(
      "div",
      { className: "controls", hidden: inputs.length < 2 },
      element("label", {}, "Along", select),
    );
    this.chart = new BandChart("curves", "The predicted curve, with its band", { l: 60, r: 8, t: 8, b: 40 });
    this.caption = element("p", { className: "caption" });
    holder.append(controls, this.chart.element, this.caption);
  }

  /** The part of a task's values that lies along the chosen input. */
  part(values) {
    const size = this.inputs[0].x.length;
    return values.subarray(this.along * size, (this.along + 1) * size);
  }

  show({ mean, std }, row) {
    this.last = [{ mean, std }, row];
    const curve = this.part(mean),
      half = this.part(std).map((own) => NINETY * own);
    const ends = extent([...curve.map((value, i) => value - half[i]), ...curve.map((value, i) => value + half[i])]);
    // Tasks in the same units share a fixed axis, so that a change shows as movement. For others it follows the curve.
    const [low, high] = this.chart.ranges?.[1] ?? [],
      fits = ends[0] > low && ends[1] < high && ends[1] - ends[0] > (high - low) / 4;
    if (this.framed !== `${this.along} ${row}` || !(this.comparable || fits)) this.frame(row, ends);
    this.chart.show(this.inputs[this.along].x, curve, half);
  }

  frame(row, ends) {
    this.framed = `${this.along} ${row}`;
    const { name, x, held, positions, nearness } = this.inputs[this.along],
      { task, values } = this.measurements;
    const others = this.comparable ? thinned(decoder.mean, MOST_BEHIND).map((own) => this.part(own)) : [];
    const behind = {
      x: others.flatMap(() => [...x, null]),
      y: others.flatMap((own) => [...own, null]),
      mode: "lines",
      line: { color: "#c5ccd6", width: 1 },
    };
    const own = upTo(task.length).filter((i) => task[i] === row),
      pick = (from) => own.map((i) => from[i]);
    const seen = {
      x: pick(positions),
      y: pick(values),
      mode: "markers",
      marker: { color: INK, size: 6, opacity: pick(nearness) },
      cliponaxis: false,
    };
    const shown = this.comparable
      ? [...extent(values), ...others.flatMap((curve) => extent(curve))]
      : [...ends, ...seen.y];
    this.chart.frame(
      axis(name, { range: padded(x, [], 0.01) }),
      axis(this.output, { range: padded(shown, [], 0.15) }),
      [behind, seen],
    );
    const rest = held ? ` Other inputs are held at ${held}, and measurements fade with their distance from there.` : "";
    this.caption.textContent = `The band is the 90% range for a new measurement.${this.comparable ? " Grey curves are known tasks." : ""}${rest}`;
  }
}
