// Puts the parts together, and connects the controls.

const VIEWS = { profile: ProfileView, image: ImageView, skeleton: SkeletonView, curves: CurvesView };

function showFit() {
  const item = (text) => element("li", {}, text),
    { seconds, best, caption } = scene.history;
  byId("lead").append(scene.lead);
  byId("warnings").append(...scene.warnings.map(item));
  byId("summary").append(...scene.summary.map(item));
  byId("ending").append(caption);
  byId("convergence").parentNode.hidden = best.length < 2;
  byId("relevance").parentNode.hidden = scene.relevance.length < 2;

  const shares = [...scene.relevance],
    x = shares.map((_, q) => `h${q + 1}`);
  const text = shares.map((share, q) => (q >= nDims ? "off" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`));
  const bars = {
    type: "bar",
    x,
    y: shares,
    text: text.map(plain),
    textposition: "outside",
    cliponaxis: false,
    width: Math.min(0.8, x.length / 6),
    marker: { color: ACCENT },
  };
  byId("relevance").ariaLabel = x.map((dim, q) => `${dim}: ${text[q]}`).join(", ");
  if (x.length > 1)
    draw("relevance", [bars], { margin: { l: 8, r: 8, t: 20, b: 26 }, xaxis: axis(""), yaxis: { visible: false } });

  if (best.length < 2) return;
  // The first values are far below the rest, and would flatten the part that matters.
  const last = best.at(-1),
    span = last - best[Math.floor(best.length / 10)] || 1;
  const yaxis = axis("", { range: [last - 1.05 * span, last + 0.08 * span], exponentformat: "SI" });
  draw("convergence", [{ x: seconds, y: best, mode: "lines", line: { color: ACCENT } }], {
    xaxis: axis("seconds", { rangemode: "tozero" }),
    yaxis,
  });
}

/** Fill a menu from lists of choices under headings, and give a function that reads it. */
function menu(id, headed, first) {
  const choices = Object.values(headed).flat(),
    select = byId(id);
  let number = 0;
  for (const [label, own] of Object.entries(headed)) {
    const parent = label && own.length ? select.appendChild(element("optgroup", { label })) : select;
    for (const choice of own) parent.append(new Option(choice.name, number++));
  }
  select.value = Math.max(choices.findIndex(first), 0);
  return () => choices[select.value];
}

async function start() {
  showFit();
  const map = new LatentMap(),
    view = new VIEWS[scene.view.kind](byId("view"), scene.view),
    probe = new Probe(map, view);
  const headed = variables(),
    dims = scene.axes.map(({ name }, dim) => ({ name, dim }));
  const numeric = Object.fromEntries(
    Object.entries(headed).map(([heading, own]) => [heading, own.filter(({ values }) => values)]),
  );
  const colour = menu(
    "colour",
    { "": [{ name: "Nothing", none: true }], ...headed },
    ({ name, none }) => !none && [scene.colour, `${scene.colour} (fitted)`].includes(name),
  );
  const across = menu("across", { "": dims }, ({ dim }) => dim === 0);
  const up =
    nDims > 1
      ? menu("up", { "": dims }, ({ dim }) => dim === 1)
      : menu("up", numeric, ({ column }) => column === (scene.decoder.columns?.[0] ?? -1));
  byId("view-title").append(view.title);
  byId("across").parentNode.hidden = nDims === 1;
  byId("bars").parentNode.hidden = nRows > MOST_DRAWN_AS_SHAPES;
  byId("fog-key").append(
    scene.decoder.shrinkage?.length === 0
      ? "A linear model is equally sure everywhere."
      : "The background is darker where the model knows less.",
  );

  const select = (rows) => {
    map.selected = rows.length ? new Set(rows) : null;
    byId("selection").hidden = !rows.length;
    byId("selected").textContent = `${counted(rows.length)} selected`;
    return map.draw();
  };
  const recolour = () => showKey((map.colouring = colouring(colour().none ? null : colour())), select);
  const turn = (changed, other) => {
    if (across().dim === up().dim) byId(other).value = map.dims[+(changed === "up")]; // the two change places
    map.setAxes(across().dim, up().dim ?? up());
  };
  const visit = (row) => {
    probe.visit(row);
    if (probe.at.some((value, side) => value !== clamp(value, ...extent(map.ranges[side])))) map.show(map.home);
  };

  byId("colour").onchange = () => (recolour(), map.draw());
  byId("across").onchange = () => (turn("across", "up"), map.draw());
  byId("up").onchange = () => (turn("up", "across"), map.draw());
  byId("bars").onchange = () => map.draw();
  byId("zoom-in").onclick = () => map.zoom(ZOOM, probe.at);
  byId("zoom-out").onclick = () => map.zoom(1 / ZOOM, probe.at);
  byId("zoom-reset").onclick = () => map.show(map.home);
  byId("export").onclick = () => exportRows([...map.selected]);
  byId("clear").onclick = () => (select([]), byId("probe").focus());
  for (const button of byId("modes").children) {
    button.onclick = () => {
      for (const other of byId("modes").children) other.ariaPressed = other === button;
      byId("stage").dataset.mode = map.mode = button.value;
      map.draw();
    };
  }
  map.onlasso = select;
  listenToSearch(visit, select);

  byId("stage").dataset.mode = map.mode;
  recolour();
  turn();
  await map.draw();
  map.listen();
  probe.visit(map.nearest(map.toPixels(map.home.map(([low, high]) => (low + high) / 2))) ?? 0);
  window.explorer = { map, probe, view };
}

start();
