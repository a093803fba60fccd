// The map's two axes, and the latent point under a `place`, which is a pair of values along them.
//
// A flat slice through a larger latent space would miss the data, and the picture has no latent axis at all. So the
// hidden dimensions are interpolated from the rows nearby, by inverse distance weighting (Shepard's method), with
// weights of (d² + softening)⁻³.

import { lengthOf, paddedRange, splitRows } from "../base/numbers.js";
import { formatWithStd } from "../base/text.js";
import { axisOf, errorBarOf, inAxisUnits, means, nDims, nRows, scene, stds } from "../model/scene.js";

// Distances d are in widths of the map.
const SOFTENING = 1e-4; // added to d², so that every weight is finite
const DECAY_LENGTH = 0.04; // the distance over which the hidden dimensions keep the values at which a move began

/**
 * The step from one value of a dimension to another. For an angle it is the shorter way round.
 * @type {(dim: number, from: number, to: number) => number}
 */
function stepAlong(dim, from, to) {
  const step = to - from;
  return scene.axes[dim].periodic ? step - 2 * Math.PI * Math.round(step / (2 * Math.PI)) : step;
}

/** What the two kinds of plane share. */
class InterpolatingPlane {
  /** @type {number[]} the latent dimensions that are shown: none, one or two */
  dims = [];
  /** @type {Numbers[]} by side and then by row */
  values = [];
  /** @type {Axis[]} */
  axes = [];
  /** The rows from which the hidden dimensions are interpolated. */
  guides = scene.guides;

  /**
   * The latent point under a place.
   *
   * Near the position `from` which a move began, the hidden dimensions keep to its values, so that a small step makes a
   * small change: that point's offset from the interpolation is added, and decays as exp(-d² / DECAY_LENGTH²).
   * @type {(place: number[], from?: Position) => number[]}
   */
  latentPoint(place, from) {
    const point = this.#interpolate(place);
    if (!from) return point;
    const [startX, startY] = from.place;
    const atStart = this.#interpolate(from.place);
    const decay = Math.exp(-this.#squaredDistance(place, startX, startY) / DECAY_LENGTH ** 2);
    return point.map((value, dim) => value + decay * stepAlong(dim, atStart[dim], from.point[dim]));
  }

  /** A place's coordinates, and in the hidden dimensions a running weighted mean over the guides. */
  #interpolate(/** @type {number[]} */ place) {
    const point = new Array(nDims).fill(0);
    if (nDims > this.dims.length) {
      const [xs, ys] = this.values;
      let totalWeight = 0;
      for (const row of this.guides) {
        const squared = this.#squaredDistance(place, xs[row], ys[row]) + SOFTENING;
        const weight = 1 / (squared * squared * squared);
        totalWeight += weight;
        const share = weight / totalWeight;
        for (let dim = 0; dim < nDims; dim++) point[dim] += share * stepAlong(dim, point[dim], means[dim][row]);
      }
    }
    for (const [dim, { periodic }] of scene.axes.entries()) {
      if (periodic) point[dim] = Math.PI + stepAlong(dim, Math.PI, point[dim]); // from 0 to 2π, as the rows' angles are
    }
    for (const [side, dim] of this.dims.entries()) point[dim] = place[side];
    return point;
  }

  /**
   * d² from a place to (x, y). A vertical axis that shows a variable does not count.
   * @type {(place: number[], x: number, y: number) => number}
   */
  #squaredDistance(place, x, y) {
    const dx = (x - place[0]) / lengthOf(this.axes[0].range);
    const dy = this.dims.length === 1 ? 0 : (y - place[1]) / lengthOf(this.axes[1].range);
    return dx * dx + dy * dy;
  }
}

/** A horizontal latent dimension, against another or against a variable. */
export class LatentPlane extends InterpolatingPlane {
  /** `up` is another dimension, or for a map of only one, a variable. */
  constructor(/** @type {number} */ across, /** @type {number | Variable} */ up) {
    super();
    if (typeof up === "number") {
      this.dims = [across, up];
      this.values = [means[across], means[up]];
      this.axes = [titledAxis(across), titledAxis(up)];
    } else {
      const heights = up.values?.() ?? [];
      this.dims = [across];
      this.values = [means[across], heights];
      this.axes = [titledAxis(across), { title: up.name, range: paddedRange(heights) }];
    }
    const isFirstPair = this.dims.length === 2 && this.dims.every((dim) => scene.first.includes(dim));
    this.distortion = isFirstPair && !scene.picture ? scene.distortion : undefined;
  }

  /** The place of a latent point. If the vertical axis is not latent, that is at this `height`. */
  placeOf(/** @type {number[]} */ point, /** @type {number} */ height) {
    const [across, up] = this.dims;
    return [point[across], up === undefined ? height : point[up]];
  }

  /** The ends of a row's error bar along one side. It has no length along an axis that is not latent. */
  errorBar(/** @type {number} */ side, /** @type {number} */ row) {
    const value = this.values[side][row];
    return side < this.dims.length ? errorBarOf(this.dims[side], row) : [value, value];
  }

  /** A row's latent coordinates with their standard deviations, in the units of the axes. */
  describeCoordinates(/** @type {number} */ row) {
    return this.dims.map((dim) => {
      const value = inAxisUnits(dim, means[dim][row]);
      return `${scene.axes[dim].name}: ${formatWithStd(value, stds[dim][row])}`;
    });
  }
}

/** The picture of all the latent dimensions. */
export class PicturePlane extends InterpolatingPlane {
  distortion = scene.distortion;

  constructor(/** @type {Picture} */ { columns, mean, std, guides, slopes }) {
    super();
    this.values = splitRows(mean, 2);
    this.stds = splitRows(std, 2);
    this.axes = columns.map((title, side) => ({ title, range: paddedRange(this.values[side]) }));
    this.guides = guides;
    this.slopes = slopes;
  }

  /** Widen one axis, so that both have the same scale in a box of this width and height. */
  equaliseScales(/** @type {number[]} */ size) {
    const unitsPerPixel = Math.max(...this.axes.map(({ range }, side) => lengthOf(range) / size[side]));
    for (const [side, axis] of this.axes.entries()) {
      const [low, high] = axis.range;
      axis.range = [-1, 1].map((sign) => (low + high + sign * unitsPerPixel * size[side]) / 2);
    }
  }

  /** The place of a latent point, which is that of the nearest row. */
  placeOf(/** @type {number[]} */ point) {
    let nearest = 0;
    let leastSquared = Infinity;
    for (let row = 0; row < nRows; row++) {
      let squared = 0;
      for (let dim = 0; dim < nDims && squared < leastSquared; dim++) {
        squared += (this.slopes[dim] * stepAlong(dim, point[dim], means[dim][row])) ** 2;
      }
      if (squared >= leastSquared) continue;
      nearest = row;
      leastSquared = squared;
    }
    return this.values.map((values) => values[nearest]);
  }

  /** The ends of a row's error bar along one side. */
  errorBar(/** @type {number} */ side, /** @type {number} */ row) {
    return [-1, 1].map((sign) => this.values[side][row] + sign * this.stds[side][row]);
  }

  /** A row's coordinates with their standard deviations. */
  describeCoordinates(/** @type {number} */ row) {
    return this.axes.map(
      ({ title }, side) => `${title}: ${formatWithStd(this.values[side][row], this.stds[side][row])}`,
    );
  }
}

/** @typedef {LatentPlane | PicturePlane} Plane */

/**
 * The axis of a dimension, with its longer title if it has one.
 * @type {(dim: number) => Axis}
 */
function titledAxis(dim) {
  const { title, name } = scene.axes[dim];
  return { ...axisOf(dim), title: title ?? name };
}
