// The rows themselves: naming, finding, selecting and exporting them.

const MOST_MATCHES = 8,
  MOST_TIP_LINES = 8;

const textOf = ({ levels, codes }, row) => levels[codes[row]];
const nameOf = (row) => (scene.named ? textOf(scene.annotations[0], row) : `${scene.noun} ${scene.rows[row] + 1}`);

/** A row's name, and then what is known about it. */
function describe(row) {
  const brief = (text) => (/^-?\d+\.\d{5,}$/.test(text) ? rounded(+text, Math.min(Math.abs(text) / 100, 1)) : text);
  const known = scene.annotations.slice(scene.named ? 1 : 0).filter((annotation) => textOf(annotation, row));
  return [nameOf(row), ...known.map((annotation) => `${annotation.name}: ${brief(textOf(annotation, row))}`)];
}

function showTip(row, pixels) {
  const tip = byId("tip"),
    { clientWidth, clientHeight } = byId("stage");
  if ((tip.hidden = row === null)) return;
  const coordinates = upTo(Math.min(nDims, 3)).map(
    (q) => `${scene.axes[q].column}: ${withError(means[q][row], stds[q][row])}`,
  );
  tip.replaceChildren(
    ...[...describe(row).slice(0, MOST_TIP_LINES), ...coordinates].map((line) => element("div", {}, line)),
  );
  const beside = (at, room, size) => (at < room / 2 ? at + 14 : Math.max(at - 14 - size, 0));
  tip.style.left = `${beside(pixels[0], clientWidth, tip.offsetWidth)}px`;
  tip.style.top = `${beside(pixels[1], clientHeight, tip.offsetHeight)}px`;
}

/** The rows that are labelled just so, then the one of that number, and then those with a label that holds the text. */
function matching(query) {
  const wanted = query.trim().toLowerCase(),
    ranks = new Uint8Array(nRows);
  for (const { levels, codes } of scene.annotations) {
    const own = levels.map((text) => (text.toLowerCase() === wanted ? 3 : +text.toLowerCase().includes(wanted)));
    codes.forEach((code, row) => (ranks[row] = Math.max(ranks[row], own[code])));
  }
  const numbered = scene.named
    ? -1
    : scene.rows.findIndex((row) => `${row + 1}` === wanted.replace(`${scene.noun} `, ""));
  if (numbered >= 0) ranks[numbered] = Math.max(ranks[numbered], 2);
  return [3, 2, 1].flatMap((rank) => upTo(nRows).filter((row) => ranks[row] === rank));
}

function listenToSearch(visit, select) {
  const input = byId("search"),
    list = byId("matches"),
    finder = byId("finder");
  const choice = (text, act) =>
    element("button", { onclick: () => ((list.hidden = true), act(), byId("probe").focus()) }, text);
  input.placeholder = scene.named ? "name or label" : "label or number";
  input.oninput = input.onfocus = () => {
    if ((list.hidden = !input.value.trim())) return;
    const rows = matching(input.value);
    list.replaceChildren(
      ...rows.slice(0, MOST_MATCHES).map((row) => choice(describe(row).join(" · "), () => visit(row))),
      rows.length
        ? choice(`Select ${counted(rows.length)}`, () => select(rows))
        : element("p", { role: "status" }, "Nothing matches."),
    );
  };
  list.onpointerdown = (event) => event.preventDefault(); // or some browsers would close the list before the click
  finder.addEventListener("focusout", (event) => (list.hidden ||= !finder.contains(event.relatedTarget)));
  finder.onkeydown = (event) => {
    const stops = [input, ...(list.hidden ? [] : list.querySelectorAll("button"))],
      here = stops.indexOf(event.target);
    if (event.key === "Enter" && here === 0) stops[1]?.click();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") stops[here + ARROWS[event.key][1]]?.focus();
    else if (event.key === "Escape") (input.focus(), (list.hidden = true));
    else return;
    event.preventDefault();
  };
}

/** A cell of a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function cell(value) {
  const text =
    /^[=+\-@\t\r]/.test(value) && !Number.isFinite(parseFloat(value) + Number(value)) ? `'${value}` : String(value);
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function exportRows(rows) {
  const columns = [
    ...scene.axes.map(({ column }, q) => [column, (row) => means[q][row]]),
    ...scene.axes.map(({ column }, q) => [`${column}_std`, (row) => +stds[q][row].toPrecision(7)]),
    ...(scene.named ? [] : [[`${scene.noun}_number`, (row) => scene.rows[row] + 1]]),
    ...scene.annotations.map((annotation) => [annotation.name, (row) => textOf(annotation, row)]),
  ];
  const lines = [
    columns.map(([name]) => name),
    ...rows.toSorted((a, b) => a - b).map((row) => columns.map(([, of]) => of(row))),
  ];
  const href = URL.createObjectURL(
    new Blob(
      lines.map((line) => `${line.map(cell)}\n`),
      { type: "text/csv" },
    ),
  );
  element("a", { href, download: "selection.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
