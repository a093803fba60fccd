// The Find box, and its list of matches.

import { button, byId, element } from "../base/dom.js";
import { scene } from "../model/scene.js";
import { matches } from "./matches.js";

/** @type {Record<string, number>} */
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

/** @type {(act: (match: Match, event: MouseEvent) => void) => void} */
export function listenToSearch(act) {
  const [input, list, finder] = ["search", "matches", "finder"].map(byId);
  const choice = (/** @type {Match} */ match) =>
    button(match.text, (event) => {
      list.hidden = true;
      byId("probe").focus({ preventScroll: true });
      act(match, event);
    });

  input.setAttribute(
    "placeholder",
    `${scene.named ? "name" : "number"}, label${scene.item ? ` or ${scene.item}` : ""}`,
  );
  input.oninput = input.onfocus = () => {
    list.hidden = !input.value.trim();
    const found = list.hidden ? [] : matches(input.value).map(choice);
    list.replaceChildren(...(found.length ? found : [element("p", { role: "status" }, "Nothing matches.")]));
  };
  list.onpointerdown = (event) => event.preventDefault(); // or some browsers would close the list before the click
  finder.addEventListener("focusout", ({ relatedTarget }) => {
    if (!(relatedTarget instanceof Node && finder.contains(relatedTarget))) list.hidden = true;
  });
  finder.onkeydown = (event) => {
    const stops = [input, ...(list.hidden ? [] : list.querySelectorAll("button"))];
    const here = stops.indexOf(/** @type {HTMLButtonElement} */ (document.activeElement));
    if (event.key === "Enter") stops[Math.max(here, 1)]?.dispatchEvent(new MouseEvent("click", event));
    else if (event.key in STEPS) stops[here + STEPS[event.key]]?.focus();
    else if (event.key === "Escape") {
      input.focus();
      list.hidden = true;
    } else return;
    event.preventDefault();
  };
}
