// Where the picture misleads. A tear is a line between rows that are neighbours in the data and lie far apart here.
// Crowding is a halo around a row whose neighbours here are not its neighbours in the data.

import { indices } from "../base/numbers.js";
import { distinctRows, withWholeSubjects } from "../model/subjects.js";

// Both are also in page.css, for the key.
const TEAR_COLOUR = "#6a3d9a";
const CROWDING_COLOUR = "#f2b705";
const CROWDED_SHARE = 0.5; // of a row's neighbours that are false, from which it gets a halo
const HALO_SIZE = 3; // radii of a point
const TEAR_DASHES = [4, 3]; // pixels, which tell a tear from an error bar
const WIDTH_FOR_A_TEAR = 18; // pixels of the map, so that a small one is not buried in lines

/**
 * Draw the halos and the longest tears, to go behind points of this radius. With a selection, only its own are drawn.
 * @type {(map: import("./map.js").LatentMap, distortion: Distortion, radius: number) => void}
 */
export function drawDistortion(map, { crowded, tears }, radius) {
  const { frame, plane } = map;
  const selected = map.selected && withWholeSubjects(map.selected);
  const isShown = (/** @type {number} */ row) => !selected || selected[row];
  const crowdedRows = distinctRows.filter((row) => crowded[row] >= CROWDED_SHARE && isShown(row));
  frame.dots(plane.values, crowdedRows, { colour: CROWDING_COLOUR, radius: HALO_SIZE * radius, opacity: 0.3 });

  const { left, right } = frame.box;
  const lines = indices(tears.length / 2)
    .map((tear) => [tears[2 * tear], tears[2 * tear + 1]])
    .filter((ends) => ends.some(isShown))
    .slice(0, (right - left) / WIDTH_FOR_A_TEAR)
    .map((ends) => ends.map((row) => map.placeOf(row)));
  frame.context.setLineDash(TEAR_DASHES);
  frame.lines(lines, TEAR_COLOUR, 1, 0.45);
  frame.context.setLineDash([]);
}
