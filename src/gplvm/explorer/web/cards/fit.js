// The cards that say whether the fit is sound, which columns it explains, and how the optimisation went.

import { ACCENT, bar, byId, element, tableHead, tableRow, track } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { clamp, last } from "../base/numbers.js";
import { formatPercent } from "../base/text.js";
import { allColumns, columns } from "../model/columns.js";
import { scene } from "../model/scene.js";
import { ColumnList } from "./column-list.js";

const LISTED_COLUMNS = 30; // at first

/** List the warnings, the notes and the result of each check. */
function showFindings() {
  const { findings, warnings, notes, lead } = scene;
  const item = (/** @type {string} */ text, className = "") => element("li", { className }, text);
  byId("lead").append(lead);
  byId("warnings").append(...warnings.map((text) => item(text)));
  byId("summary").append(...notes.map((text) => item(text)));
  byId("findings").append(...findings.map(({ text, sound }) => item(text, sound ? "sound" : "doubtful")));
}

/** Sum up the checks on a button in the header, which scrolls to them. */
function showVerdict() {
  const { findings, judged } = scene;
  const nFailed = findings.filter(({ sound }) => !sound).length;
  const verdict = byId("verdict");
  if (nFailed) {
    verdict.append(`${nFailed} of ${findings.length} checks ${nFailed > 1 ? "need" : "needs"} a look`);
    verdict.className = "doubtful";
  } else if (judged) {
    verdict.append("The fit passes its checks");
    verdict.className = "sound";
  } else {
    verdict.append("The fit was not checked against data");
  }
  verdict.onclick = () => byId("fit-card").scrollIntoView();
}

/** List the columns by how well their held-out values are predicted, with the coverage of their error bars. */
function showSkill() {
  const { skill, coverage, names } = columns;
  byId("columns-card").hidden = !skill;
  if (!skill || !coverage) return;
  const line = (/** @type {number} */ column) => {
    const skillBar = track(bar(0, clamp(skill[column], 0, 1)));
    const covered = Number.isNaN(coverage[column]) ? "" : formatPercent(coverage[column]);
    return tableRow(names[column], skillBar, skill[column].toFixed(2), covered);
  };
  const bestFirst = allColumns.filter((column) => Number.isFinite(skill[column])).sort((a, b) => skill[b] - skill[a]);
  const entries = bestFirst.map((column) => ({ column, line: () => line(column) }));

  const list = new ColumnList(LISTED_COLUMNS);
  const order = element("select", { ariaLabel: "Order", autocomplete: "off" });
  order.append(new Option("Best first"), new Option("Worst first"));
  const show = () =>
    list.show(tableHead("", "Skill", "", "Held"), order.selectedIndex ? entries.toReversed() : entries);
  order.onchange = show;
  list.controls.append(order);
  list.table.id = "skill";
  const scrolling = element(
    "div",
    { className: "scrolls", tabIndex: 0, role: "region", ariaLabel: "Skill" },
    list.table,
  );
  byId("columns-card").append(list.controls, scrolling, list.footer);
  show();
}

/** Plot the best objective so far against time. */
function showHistory() {
  const { seconds, best, caption } = scene.history;
  byId("progress").hidden = best.length < 2;
  if (best.length < 2) return;
  // The first tenth of the values are far below the rest, and would flatten the part that matters.
  const final = last(best);
  const early = best[Math.floor(best.length / 10)];
  const span = final - early || 1;
  const frame = new Frame("line", "The best objective against time");
  frame.axes = [
    { title: "seconds", range: [0, last(seconds) || 1] },
    { title: "", range: [final - 1.05 * span, final + 0.08 * span] },
  ];
  byId("ending").append(caption);
  byId("ending").before(frame.canvas);
  const curve = Array.from(seconds, (time, i) => [time, best[i]]);
  frame.paint(() => frame.lines([curve], ACCENT, 2));
}

/** Fill all these cards. */
export function showFit() {
  showFindings();
  showVerdict();
  showSkill();
  showHistory();
}
