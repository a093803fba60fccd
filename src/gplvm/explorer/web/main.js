// Puts the parts together, and connects the controls.

import { byId, reveal } from "./base/dom.js";
import { showContrast } from "./cards/contrast.js";
import { showDimensions } from "./cards/dimensions.js";
import { showFit } from "./cards/fit.js";
import { showUnusual } from "./cards/unusual.js";
import { colouring, showKey } from "./map/colours.js";
import { Gestures } from "./map/gestures.js";
import { LatentMap } from "./map/map.js";
import { Menus } from "./map/menus.js";
import { Probe, ZOOM } from "./map/probe.js";
import { decoder } from "./model/decoder.js";
import { scene } from "./model/scene.js";
import { listenToSearch } from "./selection/search.js";
import { Selection } from "./selection/selection.js";
import { CellsView } from "./views/cells.js";
import { CurvesView } from "./views/curves.js";
import { ImageView } from "./views/image.js";
import { MotionView } from "./views/motion/view.js";
import { ProfileView } from "./views/profile.js";

/** @type {Record<string, new (holder: HTMLElement, options: any, page: Page) => View>} */
const VIEWS = { profile: ProfileView, cells: CellsView, image: ImageView, motion: MotionView, curves: CurvesView };

showFit();
const menus = new Menus();
const map = new LatentMap(menus.plane());
const probe = new Probe(map);
const { select } = new Selection((mask, sides) => {
  map.selected = mask;
  map.draw();
  if (mask) showContrast(sides, view, showColumn);
});
const gestures = new Gestures(map, probe, select);
const view = new VIEWS[scene.view.kind](byId("view"), scene.view, { map, probe, gestures, visit });

function recolour() {
  const chosen = colouring(menus.colour.chosen);
  map.groups = chosen.groups;
  showKey(chosen, select);
  map.draw();
  probe.refresh();
}

function turn() {
  map.setPlane(menus.plane(map.plane.dims));
  map.draw();
}

function visit(/** @type {number} */ row) {
  probe.visit(row);
  if (!map.isInView(probe.at)) map.show(map.home);
  reveal(byId("probe-card"));
}

function showColumn(/** @type {number} */ column) {
  menus.colour.choose((variable) => variable.column === column);
  recolour();
  view.pin?.(column);
  reveal(byId("stage"));
}

/** @type {Select} */
function selectInView(rows, keys) {
  select(rows, keys);
  reveal(byId("selection"));
}

listenToSearch(({ row, rows, column }, event) => {
  if (row !== undefined) visit(row);
  if (rows !== undefined) selectInView(rows, event);
  if (column !== undefined) showColumn(column);
});
byId("colour").onchange = recolour;
byId("across").onchange = byId("up").onchange = turn;
byId("bars").onchange = () => map.draw();
byId("zoom-in").onclick = () => map.zoom(ZOOM);
byId("zoom-out").onclick = () => map.zoom(1 / ZOOM);
byId("zoom-reset").onclick = () => map.show(map.home);

probe.view = view;
byId("view-title").append(view.title);
byId("fog-key").hidden = decoder.isEven;
showDimensions(view);
showUnusual(visit, selectInView);
recolour();
probe.visit(map.nearest(map.frame.toPixels(map.centre), Infinity, scene.judged?.foreign) ?? 0);
Object.assign(window, { explorer: { map, probe, view } });
