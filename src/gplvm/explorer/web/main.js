// Puts the page together, and connects its controls.
//
//   base/        arithmetic, text, elements and axes on a canvas
//   model/       reads the scene that Python wrote, and decodes latent points
//   map/         draws the embedding, and moves the probe, which is the latent point that is decoded
//   views/       shows what is decoded, with a class for each kind of data
//   selection/   finds, combines, compares and exports rows
//   cards/       shows the assessment

import { byId, reveal } from "./base/dom.js";
import { showContrast } from "./cards/contrast.js";
import { CourseCard } from "./cards/course.js";
import { showDimensions } from "./cards/dimensions.js";
import { showFit } from "./cards/fit.js";
import { showUnusual } from "./cards/unusual.js";
import { colourBy, showKey } from "./map/colours.js";
import { Gestures } from "./map/gestures.js";
import { showInputControls } from "./map/input-controls.js";
import { LatentMap } from "./map/map.js";
import { Menus } from "./map/menus.js";
import { Probe, ZOOM } from "./map/probe.js";
import { flagged } from "./model/rows.js";
import { allRows, scene } from "./model/scene.js";
import { areOfOneSubject } from "./model/subjects.js";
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
const { select } = new Selection(showSelection);
const gestures = new Gestures(map, probe, select);
const view = new VIEWS[scene.view.kind](byId("view"), scene.view, { map, probe, gestures, visit });

/**
 * Highlight the selected rows, and say how they differ from those that they are compared with.
 * @type {SelectionListener}
 */
function showSelection(mask, comparison) {
  map.selected = mask;
  map.draw();
  if (mask) showContrast(comparison, view, showColumn);
}

/** Colour the map by the variable in the menu. */
function recolour() {
  const colouring = colourBy(menus.colour.chosen);
  map.groups = colouring.groups;
  showKey(colouring, select);
  map.draw();
  probe.refresh();
}

/** Draw the map against the axes in the menus. */
function changeAxes() {
  map.setPlane(menus.plane(map.plane.dims));
  probe.moveTo(probe.point, probe.row);
  map.draw();
}

/** Move the probe to a row, and bring both the probe and its card into view. */
function visit(/** @type {number} */ row) {
  probe.visit(row);
  if (!map.isInView(probe.at)) map.show(map.fullRanges);
  reveal(byId("probe-card"));
}

/** Colour the map by one of the data's columns, and show that column in the view. */
function showColumn(/** @type {number} */ column) {
  menus.colour.choose((variable) => variable.column === column);
  recolour();
  view.pin?.(column);
  reveal(byId("stage"));
}

/**
 * Select some rows, and scroll to the selection's controls.
 * @type {Select}
 */
function selectAndReveal(rows, keys) {
  select(rows, keys);
  reveal(byId("selection"));
}

listenToSearch(({ row, rows, column }, event) => {
  if (row !== undefined) visit(row);
  if (rows !== undefined) selectAndReveal(rows, event);
  if (rows !== undefined && areOfOneSubject(rows)) probe.visit(rows[0]);
  if (column !== undefined) showColumn(column);
});
byId("colour").onchange = recolour;
byId("across").onchange = changeAxes;
byId("up").onchange = changeAxes;
byId("bars").onchange = () => map.draw();
byId("distortion").onchange = () => map.draw();
byId("zoom-in").onclick = () => map.zoom(ZOOM);
byId("zoom-out").onclick = () => map.zoom(1 / ZOOM);
byId("zoom-reset").onclick = () => map.show(map.fullRanges);

probe.view = view;
byId("view-title").append(view.title);
showInputControls(probe, () => {
  if (menus.colour.chosen.isFitted) recolour();
});
const course = scene.courses && new CourseCard(scene.courses, (row) => probe.visit(row));
probe.onvisit = (/** @type {number} */ row) => course?.show(row);
showDimensions(view);
showUnusual(visit, selectAndReveal);
recolour();

// The probe starts at the most central row that is not flagged as unusual, and that the picture does not tear.
const isAtypical = Uint8Array.from(allRows, (row) => Number(flagged?.[row] || (scene.distortion?.torn[row] ?? 0) > 0));
const firstRow = map.nearest(map.frame.toPixels(map.centre), Infinity, isAtypical);
probe.visit(firstRow ?? 0);

// Tests and benchmarks drive the page through this.
Object.assign(window, { explorer: { map, probe, view, course } });
