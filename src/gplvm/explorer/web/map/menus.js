// The menus above the map: what to colour by, and what to draw against what.

import { byId, element } from "../base/dom.js";
import { rankedColumns } from "../model/columns.js";
import { nDims, scene } from "../model/scene.js";
import { variables } from "../model/variables.js";
import { LatentPlane, PicturePlane } from "./plane.js";

const PICTURE = nDims; // its position in the menus of the axes

/**
 * A select element of page.html, whose options stand for some choices.
 * @template {{name: string}} Choice
 */
class Menu {
  /**
   * @param {string} id
   * @param {Record<string, Choice[]>} byHeading lists of choices, of which one may have an empty heading
   */
  constructor(id, byHeading) {
    this.select = byId(id);
    /** @type {Choice[]} */
    this.choices = [];
    for (const [heading, choices] of Object.entries(byHeading)) {
      if (!choices.length) continue;
      const parent = heading ? this.select.appendChild(element("optgroup", { label: heading })) : this.select;
      for (const choice of choices) {
        parent.append(new Option(choice.name, `${this.choices.length}`));
        this.choices.push(choice);
      }
    }
  }

  /** The position of the current choice. */
  get position() {
    return Number(this.select.value);
  }

  set position(position) {
    this.select.value = `${position}`;
  }

  /** The current choice. */
  get chosen() {
    return this.choices[this.position];
  }

  /** Go to the first choice that is wanted, or else to the first of all. */
  choose(/** @type {(choice: Choice, position: number) => boolean} */ isWanted) {
    this.position = Math.max(this.choices.findIndex(isWanted), 0);
  }
}

/**
 * The three menus. Those of the axes list the latent dimensions, and then the picture if there is one. With only one
 * latent dimension, the vertical axis is any numeric variable.
 */
export class Menus {
  constructor() {
    /** @type {Menu<Variable>} */
    this.colour = new Menu("colour", { "": [{ name: "Nothing" }], ...variables });
    const colourNames = [scene.colour, `${scene.colour} (fitted)`];
    this.colour.choose(({ name }, position) => position > 0 && colourNames.includes(name));

    const dimensions = scene.axes.map(({ name }) => ({ name }));
    /** @type {(side: number) => Record<string, Variable[]>} */
    const axisChoices = (side) => ({
      "Latent dimensions": dimensions,
      "Picture of them all": scene.picture ? [{ name: scene.picture.columns[side] }] : [],
    });
    const [firstAcross, firstUp] = scene.picture ? [PICTURE, PICTURE] : scene.first;
    this.across = new Menu("across", axisChoices(0));
    this.across.position = firstAcross;
    byId("across-label").hidden = nDims === 1;

    /** @type {Menu<Variable>} */
    this.up = new Menu("up", nDims > 1 ? axisChoices(1) : numericVariables());
    if (nDims > 1) this.up.position = firstUp;
    else this.up.choose(({ column }) => column !== undefined && column === rankedColumns[0]);
  }

  /**
   * The plane that the menus name, after one has been changed from the dimensions that are `shown`. The other follows
   * it to the picture and back, and if both name the same dimension, the two are swapped.
   * @type {(shown?: number[]) => import("./plane.js").Plane}
   */
  plane(shown = []) {
    const { across, up } = this;
    if (nDims === 1) return new LatentPlane(across.position, up.chosen);
    const atPicture = [across, up].filter(({ position }) => position === PICTURE);
    const leavesPicture = atPicture.length === 1 && !shown.length;
    if (leavesPicture) {
      const [follower] = atPicture;
      const chosen = follower === across ? up.position : across.position;
      follower.position = scene.first.find((dim) => dim !== chosen) ?? 0;
    } else if (scene.picture && atPicture.length) {
      across.position = PICTURE;
      up.position = PICTURE;
      return new PicturePlane(scene.picture);
    } else if (across.position === up.position) {
      const [shownAcross, shownUp] = shown;
      across.position = shownUp;
      up.position = shownAcross;
    }
    return new LatentPlane(across.position, up.position);
  }
}

/**
 * The variables that hold numbers, under their headings.
 * @type {() => Record<string, Variable[]>}
 */
function numericVariables() {
  const entries = Object.entries(variables).map(([heading, listed]) => [
    heading,
    listed.filter(({ values }) => values),
  ]);
  return Object.fromEntries(entries);
}
