// What can be coloured by, and the colours. A colouring is a list of groups of rows, with a key.

const PALETTE = [
  "#1f77b4",
  "#ff7f0e",
  "#2ca02c",
  "#d62728",
  "#9467bd",
  "#8c564b",
  "#e377c2",
  "#4d4d4d",
  "#bcbd22",
  "#17becf",
  "#aec7e8",
  "#ffbb78",
  "#98df8a",
  "#ff9896",
  "#c5b0d5",
  "#c49c94",
  "#f7b6d2",
  "#393b79",
  "#dbdb8d",
  "#9edae5",
];
const VIRIDIS = [
  [68, 1, 84],
  [65, 68, 135],
  [42, 120, 142],
  [34, 168, 132],
  [122, 209, 81],
  [240, 222, 30],
];
const BLANK = "#999999",
  SHADES = 24,
  MOST_CLASSES = 12;
const GAP = /^\s*(|na|n\/a|#n\/a|nan|<na>|null|none)\s*$/i;

function shade(share) {
  const stops = upTo(VIRIDIS.length),
    at = share * (VIRIDIS.length - 1);
  return `rgb(${upTo(3).map((c) =>
    Math.round(
      through(
        stops,
        VIRIDIS.map((stop) => stop[c]),
        at,
      ),
    ),
  )})`;
}

function byValue(values) {
  const [low, high] = extent(values),
    groups = upTo(SHADES).map((i) => ({ colour: shade(i / (SHADES - 1)), rows: [] }));
  const missing = { name: "missing", colour: BLANK, rows: [] },
    span = high - low || 1;
  values.forEach((value, row) => (groups[Math.round(((value - low) / span) * (SHADES - 1))] ?? missing).rows.push(row));
  const bar = element("i", {
    className: "scale",
    style: `background: linear-gradient(90deg, ${groups.map((group) => group.colour)})`,
  });
  return { groups: [missing, ...groups], scale: [rounded(low, span / 10), bar, rounded(high, span / 10)] };
}

function byClass({ levels, codes, ordered }) {
  const members = levels.map(() => []),
    natural = new Intl.Collator("en", { numeric: true }).compare;
  codes.forEach((code, row) => members[code].push(row));
  const commonest = upTo(levels.length)
    .filter((code) => levels[code].trim())
    .sort((a, b) => members[b].length - members[a].length);
  const named = commonest.slice(0, PALETTE.length),
    kept = new Set(named);
  named.sort((a, b) => (ordered ? a - b : levels[a] - levels[b] || natural(levels[a], levels[b])));
  const groups = named.map((code, i) => ({ name: levels[code], colour: PALETTE[i], rows: members[code] }));
  const rest = [
    { name: "other", colour: BLANK, rows: [] },
    { name: "missing", colour: "#cccccc", rows: [] },
  ];
  codes.forEach((code, row) => kept.has(code) || rest[levels[code].trim() ? 0 : 1].rows.push(row));
  // The largest groups are drawn first, so that they hide no small one.
  return {
    groups: [...rest, ...groups.toSorted((a, b) => b.rows.length - a.rows.length)],
    classes: [...groups, ...rest],
  };
}

function ofAnnotation(annotation) {
  const { name, levels, codes } = annotation,
    numbers = levels.map((text) => (GAP.test(text) ? NaN : +text));
  const isNumeric =
    !annotation.ordered &&
    levels.length > MOST_CLASSES + 1 &&
    levels.every((text, i) => Number.isFinite(numbers[i]) || GAP.test(text));
  return isNumeric ? { name, values: () => Float64Array.from(codes, (code) => numbers[code]) } : { name, annotation };
}

/** Lists of choices under their headings. Each has `values` to compute, or else an `annotation` of classes. */
function variables() {
  const columns = scene.columns?.names.length ? [...scene.decoder.columns].sort((a, b) => a - b) : [];
  const named = (values, suffix = "") =>
    columns.map((d) => ({ name: scene.columns.names[d] + suffix, column: d, values: () => values(d) }));
  return {
    Labels: scene.annotations.map(ofAnnotation),
    Measured: scene.columns?.measured ? named((d) => new Float64Array(nRows).map((_, row) => measured(row, d))) : [],
    "As the model fits it": named((d) => decoder.fitted(d), " (fitted)"),
    "Error bars": scene.axes.map(({ column }, q) => ({ name: `${column}_std`, values: () => stds[q] })),
  };
}

function colouring(choice) {
  if (!choice) return { groups: [{ colour: ACCENT, rows: upTo(nRows) }] };
  return choice.values ? byValue(choice.values()) : byClass(choice.annotation);
}

function showKey({ groups, classes, scale = [] }, select) {
  const entry = ({ name, colour, rows }) =>
    element(
      "button",
      { title: `Select ${name}: ${counted(rows.length)}`, onclick: () => select(rows) },
      element("i", { style: `background: ${colour}` }),
      element("span", {}, name),
    );
  byId("key").replaceChildren(
    ...scale,
    ...(classes ?? groups).filter(({ name, rows }) => name && rows.length).map(entry),
  );
}
