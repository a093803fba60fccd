// The cards that say whether the fit is sound, which columns it explains, and how it went.

import { ACCENT, bar, byId, element, tableHead, tableRow, track } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { clamp } from "../base/numbers.js";
import { percent } from "../base/text.js";
import { allColumns, columns } from "../model/columns.js";
import { scene } from "../model/scene.js";

const MOST_COLUMNS = 200; // of more, the best and the worst are listed

function showFindings() {
  const { findings, warnings, notes, lead } = scene;
  const nDoubts = findings.filter(({ sound }) => !sound).length;
  const item = (/** @type {string} */ text, className = "") => element("li", { className }, text);
  byId("lead").append(lead);
  byId("warnings").append(...warnings.map((text) => item(text)));
  byId("summary").append(...notes.map((text) => item(text)));
  byId("findings").append(...findings.map(({ text, sound }) => item(text, sound ? "sound" : "doubtful")));
  const passed = scene.judged ? "The fit passes its checks" : "The fit was not checked against data";
  byId("verdict").append(
    nDoubts ? `${nDoubts} of ${findings.length} checks need${nDoubts > 1 ? "" : "s"} a look` : passed,
  );
  byId("verdict").className = nDoubts ? "doubtful" : scene.judged ? "sound" : "";
  byId("verdict").onclick = () => byId("fit-card").scrollIntoView();
}

function showSkill() {
  const { skill, coverage, names } = columns;
  byId("columns-card").hidden = !skill;
  if (!skill || !coverage) return;
  const order = allColumns.filter((d) => Number.isFinite(skill[d])).sort((a, b) => skill[b] - skill[a]);
  const shown = order.filter((_, rank) => Math.min(rank, order.length - 1 - rank) < MOST_COLUMNS / 2);
  const line = (/** @type {number} */ d) =>
    tableRow(
      names[d],
      track(bar(0, clamp(skill[d], 0, 1))),
      skill[d].toFixed(2),
      Number.isNaN(coverage[d]) ? "" : percent(coverage[d]),
    );
  byId("skill").append(tableHead("", "Skill", "", "Held"), element("tbody", {}, ...shown.map(line)));
}

function showHistory() {
  const { seconds, best, caption } = scene.history;
  byId("progress").hidden = best.length < 2;
  if (best.length < 2) return;
  const frame = new Frame("line", "The best objective against time");
  // The first values are far below the rest, and would flatten the part that matters.
  const last = best[best.length - 1];
  const span = last - best[Math.floor(best.length / 10)] || 1;
  frame.axes = [
    { title: "seconds", range: [0, seconds[seconds.length - 1] || 1] },
    { title: "", range: [last - 1.05 * span, last + 0.08 * span] },
  ];
  byId("ending").append(caption);
  byId("ending").before(frame.canvas);
  frame.paint(() => frame.lines([Array.from(seconds, (at, i) => [at, best[i]])], ACCENT, 2));
}

export function showFit() {
  showFindings();
  showSkill();
  showHistory();
}
