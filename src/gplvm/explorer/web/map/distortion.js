// Where the picture misleads. A tear is a line between rows that are neighbours in the data and lie far apart here.
// Crowding is a halo around a row whose neighbours here are not its neighbours in the data.

import { indices } from "../base/numbers.js";
import { allRows } from "../model/scene.js";

// Both are also in page.css, for the key.
const TEAR_COLOUR = "#6a3d9a";
const CROWDING_COLOUR = "#f2b705";
const CROWDED_SHARE = 0.5; // of a row's neighbours that are false, from which it gets a halo
const HALO_WIDTH = 5; // pixels
const TEAR_DASHES = [4, 3]; // pixels, which tell a tear from an error bar

/**
 * Draw the halos and the longest tears, to go behind points of this radius.
 * @type {(frame: import("../base/frame.js").Frame, values: Numbers[], distortion: Distortion, radius: number) => void}
 */
export function drawDistortion(frame, values, { crowded, tears }, radius) {
  const crowdedRows = allRows.filter((row) => crowded[row] >= CROWDED_SHARE);
  frame.dots(values, crowdedRows, { colour: CROWDING_COLOUR, radius: radius + HALO_WIDTH, opacity: 0.25 });
  const lines = indices(tears.length / 2).map((tear) => {
    const ends = [tears[2 * tear], tears[2 * tear + 1]];
    return ends.map((row) => values.map((side) => side[row]));
  });
  frame.context.setLineDash(TEAR_DASHES);
  frame.lines(lines, TEAR_COLOUR, 1, 0.45);
  frame.context.setLineDash([]);
}
