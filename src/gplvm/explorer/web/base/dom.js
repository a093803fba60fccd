// Making elements. Strings become text nodes, so nothing that a user wrote is ever parsed.

export const INK = "#1d2530";
export const SOFT = "#5b6675";
export const FAINT = "#c5ccd6";
export const ACCENT = "#1f77b4";
export const PROBE = "#c2185b";

/** @type {(id: string) => HTMLElement & {value: string, checked: boolean}} */
export const byId = (id) => /** @type {any} */ (document.getElementById(id));

/**
 * @type {<Tag extends keyof HTMLElementTagNameMap>(
 *   tag: Tag, properties?: Properties<HTMLElementTagNameMap[Tag]>, ...children: (Node | string)[]
 * ) => HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties).append(...children);
  return made;
}

/** @type {(tag: string, attributes?: Record<string, unknown>) => SVGElement} */
export function shape(tag, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

/** @type {(text: string, onclick: (event: MouseEvent) => void, className?: string) => HTMLButtonElement} */
export const button = (text, onclick, className = "") => element("button", { onclick, className }, text);

/** @type {(text?: string) => HTMLElement} */
export const caption = (text = "") => element("p", { className: "caption" }, text);

/** @type {(...cells: (Node | string)[]) => HTMLTableRowElement} */
export const tableRow = (name, ...cells) =>
  element(
    "tr",
    {},
    element("th", { scope: "row", title: typeof name === "string" ? name : "" }, name),
    ...cells.map((cell) => element("td", {}, cell)),
  );

/** @type {(...names: string[]) => HTMLElement} */
export const tableHead = (...names) =>
  element("thead", {}, element("tr", {}, ...names.map((name) => element("th", { scope: "col" }, name))));

/** A bar that is filled between two shares of its length. */
export function bar(/** @type {number} */ from, /** @type {number} */ to, className = "") {
  const style = `left: ${100 * from}%; width: ${100 * Math.max(to - from, 0)}%`;
  return element("i", { className: `fill ${className}`, style });
}

/** @type {(...marks: Node[]) => HTMLElement} */
export const track = (...marks) => element("div", { className: "track" }, ...marks);

/**
 * A labelled range, with a place for its value.
 * @param {string} name
 * @param {number[]} range
 * @param {(value: number) => void} oninput
 */
export function slider(name, [min, max], oninput, step = "any") {
  const input = element("input", { type: "range", min: `${min}`, max: `${max}`, step, ariaLabel: name });
  input.oninput = () => oninput(+input.value);
  const output = element("output", { ariaLive: "off" });
  const className = name.length > 5 ? "slider wide" : "slider";
  return { input, output, label: element("label", { className }, element("span", {}, name), input, output) };
}

/** Scroll no further than shows an element, or of a tall one its first `height` pixels. */
export function reveal(/** @type {Element} */ target, height = 320) {
  const { top, bottom } = target.getBoundingClientRect();
  const beyond = Math.min(bottom, top + height) - innerHeight + 8;
  if (top < 0 || beyond > 0) scrollBy(0, Math.min(top - 8, Math.max(beyond, 0)));
}

/** @type {(name: string, lines: string[], type: string) => void} */
export function download(name, lines, type) {
  const href = URL.createObjectURL(new Blob([`${lines.join("\n")}\n`], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
