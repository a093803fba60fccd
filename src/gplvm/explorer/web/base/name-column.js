// The first column of a table, which holds users' names. Those may differ anywhere, so they are never cut short.

import { element } from "./dom.js";

const PADDING = 10; // pixels, of a cell
const MIN_TRACK = 56; // pixels, that the second column needs for its bars

const context = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));

/**
 * Keep a table's first column as wide as its longest name. Where that would leave the bars too little room, each name
 * gets a line of its own. The result is to be called whenever the table's contents change.
 * @type {(table: HTMLTableElement) => () => void}
 */
export function fitNameColumn(table) {
  const fit = () => {
    const [head, ...lines] = table.rows;
    if (!head || !table.clientWidth) return;
    const { fontSize, fontFamily } = getComputedStyle(table);
    context.font = `${fontSize} ${fontFamily}`;
    const nameWidths = lines.map((line) => context.measureText(line.cells[0].textContent ?? "").width);
    const nameWidth = Math.ceil(Math.max(0, ...nameWidths)) + PADDING;
    const [, , ...figures] = head.cells;
    const figuresWidth = figures.reduce((total, cell) => total + cell.offsetWidth, 0);
    table.style.setProperty("--name", `${nameWidth}px`);
    table.classList.toggle("stacked", nameWidth + MIN_TRACK + figuresWidth > table.clientWidth);
  };
  // A change of size within the observer's own call would be reported as an error.
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(table);
  return () => requestAnimationFrame(fit);
}
