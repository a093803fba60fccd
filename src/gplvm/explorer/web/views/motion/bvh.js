// Poses as a BVH file, of the skeleton that the style was learnt on.

import { sum, upTo } from "../../base/numbers.js";

// biome-ignore format: a matrix
const AT_REST = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];

/** @type {(values: number[]) => string} without exponents, which some readers refuse */
const decimals = (values) => values.map((value) => value.toFixed(7)).join(" ");

/**
 * The turns about Z, X and Y in degrees, as near as they can be to those `before`, since players interpolate them.
 * @type {(matrix: number[][], before: number[]) => number[]}
 */
function angles([[a, b], [d, e], [g, h, i]], before) {
  const isLocked = Math.hypot(g, i) < 1e-7;
  const radians = [
    isLocked ? Math.atan2(d, a) : Math.atan2(-b, e),
    Math.atan2(h, Math.hypot(g, i)),
    isLocked ? 0 : Math.atan2(-g, i),
  ];
  const [z, x, y] = radians.map((angle) => (180 * angle) / Math.PI);
  const near = (/** @type {number[]} */ own) =>
    own.map((angle, k) => angle + 360 * Math.round((before[k] - angle) / 360));
  const jump = (/** @type {number[]} */ own) => sum(own.map((angle, k) => Math.abs(angle - before[k])));
  const [first, twin] = [near([z, x, y]), near([z + 180, 180 - x, y + 180])];
  return jump(first) <= jump(twin) ? first : twin;
}

/** @type {(skeleton: Skeleton, poses: Pose[], seconds: number) => string[]} its lines, for a frame every `seconds` */
export function bvh({ names, parents, offsets, ends, base }, poses, seconds) {
  /** @type {number[]} the joints that have channels, in the file's order */
  const moving = [];
  const travels = (/** @type {number} */ joint) => joint === 0 || joint === base;

  /** @type {(joint: number, indent: string) => string[]} */
  function describe(joint, indent) {
    const title = ends[joint] ? "End Site" : `${joint ? "JOINT" : "ROOT"} ${names[joint].replace(/[{}\r\n]/g, "_")}`;
    const channels = `CHANNELS ${travels(joint) ? "6 Xposition Yposition Zposition" : "3"} Zrotation Xrotation Yrotation`;
    const own = [`OFFSET ${decimals(offsets[joint])}`, ...(ends[joint] ? [] : [channels])];
    if (!ends[joint]) moving.push(joint);
    const children = upTo(parents.length).flatMap((child) =>
      parents[child] === joint ? describe(child, `${indent}\t`) : [],
    );
    return [indent + title, `${indent}{`, ...own.map((line) => `${indent}\t${line}`), ...children, `${indent}}`];
  }

  const header = describe(0, "");
  const above = upTo(3).map((axis) => sum(offsets.slice(0, base).map((offset) => offset[axis])));
  const latest = names.map(() => [0, 0, 0]);
  const frames = poses.map(({ place, rotations }) =>
    moving.flatMap((joint) => {
      latest[joint] = angles(rotations[joint - base] ?? AT_REST, latest[joint]);
      const position = joint === base ? place.map((x, axis) => x - above[axis]) : offsets[joint];
      return [...(travels(joint) ? position : []), ...latest[joint]];
    }),
  );
  return [
    "HIERARCHY",
    ...header,
    "MOTION",
    `Frames: ${poses.length}`,
    `Frame Time: ${seconds.toFixed(12)}`,
    ...frames.map(decimals),
  ];
}
