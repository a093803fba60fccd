// A table's columns or a cell's genes at the probe, each on a track that spans its range over the map.

const MOST_TRACKS = 16,
  MOST_ALONG_A_LINE = 3000;

class ProfileView {
  constructor(holder, { unordered = false }) {
    const { names, low, high } = scene.columns,
      { columns, varying } = scene.decoder,
      isWide = names.length > MOST_TRACKS;
    const { item } = scene,
      known = [...columns, ...upTo(names.length).filter((d) => !varying[d])].sort((a, b) => a - b);
    this.longest = 0;
    this.title = `The ${scene.noun} that the model generates here`;
    this.shown = isWide ? [...columns.slice(0, MOST_TRACKS - (unordered ? 0 : 4))] : known;
    this.table = element("table", { className: "profile", style: `--tracks: ${isWide ? MOST_TRACKS : names.length}` });
    if (isWide && !unordered && names.length <= MOST_ALONG_A_LINE) {
      this.chart = new BandChart("line", "All the columns, in order", { l: 48, r: 8, t: 6, b: 24 });
      holder.append(this.chart.element);
      const tickvals = thinned(upTo(names.length), 4),
        ticktext = tickvals.map((d) => plain(names[d].slice(0, 12)));
      const across = axis("", { tickvals, ticktext, tickangle: 0, range: [0, names.length - 1] });
      this.chart.frame(across, axis("", { range: [extent(low)[0], extent(high)[1]], exponentformat: "SI" }));
    }
    if (isWide) holder.append(this.finder(item, known));
    const order = isWide ? `The ${item}s that change most over the map come first. ` : "";
    const seen = scene.columns.measured ? ` At a known ${scene.noun}, a black mark is what was measured.` : "";
    holder.append(
      this.table,
      element("p", { className: "caption" }, `${order}Bands span one standard deviation.${seen}`),
    );
    this.build();
  }

  finder(item, columns) {
    const known = new Map(columns.map((d) => [scene.columns.names[d], d]));
    const input = element("input", {
      type: "search",
      id: "column",
      placeholder: `Show another ${item}`,
      ariaLabel: `Show another ${item}`,
    });
    const list = element(
      "datalist",
      { id: "columns" },
      ...[...known.keys()].map((value) => element("option", { value })),
    );
    input.setAttribute("list", list.id);
    input.oninput = () => input.setCustomValidity("");
    input.onchange = () => {
      const typed = input.value.trim(),
        name = known.has(typed) ? typed : [...known.keys()].find((own) => own.toLowerCase() === typed.toLowerCase());
      if (typed && name === undefined) input.setCustomValidity(`The page has no ${item} of this name.`);
      if (!input.reportValidity() || !typed) return;
      this.shown = [...new Set([known.get(name), ...this.shown])].slice(0, this.shown.length);
      input.value = "";
      this.build();
      this.show(...this.last);
    };
    return element("div", { className: "controls" }, input, list);
  }

  build() {
    this.tracks = this.shown.map((column) => {
      const [band, point, seen] = ["band", "dot", "seen"].map((className) => element("i", { className })),
        name = scene.columns.names[column];
      const track = element("td", {}, element("div", { className: "track" }, band, point, seen)),
        text = element("td");
      return {
        column,
        band,
        point,
        seen,
        text,
        line: element("tr", {}, element("th", { scope: "row", title: name }, name), track, text),
      };
    });
    this.table.replaceChildren(...this.tracks.map(({ line }) => line));
  }

  show({ mean, std }, row) {
    const { low, high } = scene.columns;
    this.last = [{ mean, std }, row];
    for (const { column: d, band, point, seen, text } of this.tracks) {
      const percent = (value) =>
        scene.decoder.varying[d] ? clamp(3 + (94 * (value - low[d])) / (high[d] - low[d]), 0, 100) : 50;
      band.style.cssText = `left: ${percent(mean[d] - std[d])}%; right: ${100 - percent(mean[d] + std[d])}%`;
      point.style.left = `${percent(mean[d])}%`;
      if (!(seen.hidden = Number.isNaN(measured(row, d)))) seen.style.left = `${percent(measured(row, d))}%`;
      text.textContent = withError(mean[d], std[d]);
      // The column only ever widens, so that the tracks stay still during a drag.
      if (text.textContent.length > this.longest)
        this.table.style.setProperty("--digits", (this.longest = text.textContent.length));
    }
    this.chart?.show(upTo(mean.length), mean, std);
  }
}
