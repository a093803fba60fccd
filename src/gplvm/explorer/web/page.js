// The scene that the Python side wrote, and what all the parts use to show it.

const ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  int32: Int32Array,
  uint16: Uint16Array,
  uint8: Uint8Array,
};
const INK = "#1d2530",
  SOFT = "#5b6675",
  ACCENT = "#1f77b4",
  PROBE = "#c2185b";

const byId = (id) => document.getElementById(id);

const scene = JSON.parse(byId("scene").textContent, (_, value) => {
  if (!value?.typed) return value;
  const text = atob(value.bytes),
    bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ARRAYS[value.typed](bytes.buffer);
});

const upTo = (n) => Array.from({ length: n }, (_, i) => i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (n) => `${n.toLocaleString("en")} ${scene.noun}${n === 1 ? "" : "s"}`;

/** A flat array as `count` rows, which share its memory. */
function split(flat, count) {
  const size = flat.length / count;
  return upTo(count).map((i) => flat.subarray(i * size, (i + 1) * size));
}

/** At most `most` evenly spread items. */
function thinned(items, most) {
  const count = Math.min(items.length, most);
  return upTo(count).map((i) => items[Math.floor((i * items.length) / count)]);
}

function dot(a, b) {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

/** The least and the greatest of the finite values. */
function extent(values) {
  let low = Infinity,
    high = -Infinity;
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 0];
}

/** The piecewise linear function through some knots, which goes on straight beyond its ends. */
function through(x, y, at) {
  const rising = x[1] > x[0];
  let i = 1;
  while (i < x.length - 1 && at > x[i] === rising) i++;
  return y[i - 1] + ((at - x[i - 1]) * (y[i] - y[i - 1])) / (x[i] - x[i - 1]);
}

/** A number, to two digits of `scale`. */
function rounded(value, scale = Math.abs(value) / 10) {
  if (!(scale > 0)) return String(+value.toPrecision(6));
  const last = Math.floor(Math.log10(scale)) - 1;
  if (last < -6 || Math.abs(value) >= 1e10)
    return value.toExponential(clamp(Math.floor(Math.log10(Math.abs(value))) - last, 0, 6));
  return value.toFixed(Math.max(-last, 0)).replace(/^-(?=[0.]+$)/, "");
}

const withError = (mean, std) => (std > 0 ? `${rounded(mean, std)} ± ${rounded(std, std)}` : rounded(mean, 0));

/** An element. Children that are strings become text, so nothing that a user wrote is ever parsed. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function slider(name, min, max, oninput) {
  const input = element("input", {
    type: "range",
    min,
    max,
    step: "any",
    ariaLabel: name,
    oninput: () => oninput(+input.value),
  });
  const output = element("output", { ariaLive: "off" });
  return {
    input,
    output,
    label: element("label", { className: name.length > 5 ? "slider wide" : "slider" }, name, input, output),
  };
}

/** A user's text for Plotly, which would read tags in it. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const axis = (title, more = {}) => ({
  title: { text: plain(title), standoff: 4 },
  showgrid: false,
  zeroline: false,
  showline: true,
  linecolor: "#c5ccd6",
  ticks: "outside",
  ticklen: 3,
  tickcolor: "#c5ccd6",
  exponentformat: "e",
  ...more,
});

function draw(target, traces, layout, config = { staticPlot: true }) {
  const common = {
    font: { family: "system-ui, sans-serif", size: 12, color: SOFT },
    margin: { l: 56, r: 8, t: 8, b: 40 },
  };
  return Plotly.react(
    target,
    traces,
    { ...common, showlegend: false, hovermode: false, ...layout },
    { responsive: true, ...config },
  );
}

const FEW_ROWS = 30;
const nRows = scene.rows.length,
  nDims = scene.axes.length;
const means = split(scene.mean, nDims),
  stds = split(scene.std, nDims);

/** The range in which to show some values: a little beyond them, and beyond their error bars if they are few. */
function padded(values, errors = [], share = 0.08) {
  const [low, high] = extent(values),
    pad = Math.max(share * (high - low), nRows <= FEW_ROWS ? 1.1 * extent(errors)[1] : 0) || 1;
  return [low - pad, high + pad];
}

/** A coordinate as the reader knows it: an axis may have a scale of its own, such as hours. */
function reading(dim, value) {
  const { knots } = scene.axes[dim];
  return knots ? through(knots.x, knots.y, value) : value;
}

/** A row's measurement, or NaN if it is missing or is not in the page. */
function measured(row, column) {
  const { measured: values, names } = scene.columns;
  return values && row !== null ? scene.decoder.centre[column] + values[row * names.length + column] : NaN;
}
