// The pose at the probe, with a player for the clips, and files of what is shown.

import { button, caption, download, element } from "../../base/dom.js";
import { decoder } from "../../model/decoder.js";
import { Body } from "./body.js";
import { bvh } from "./bvh.js";
import { Figure } from "./figure.js";
import { Player } from "./player.js";

/** @implements {View} */
export class MotionView {
  title = "The pose that the model expects here";

  constructor(/** @type {HTMLElement} */ holder, /** @type {BodyOptions} */ options, /** @type {Page} */ page) {
    const [figure, player] = [new Figure(options), new Player(page)];
    this.body = new Body(options);
    this.figure = figure;
    this.player = player;
    const save = (/** @type {string} */ name, /** @type {number[][]} */ points) => {
      const poses = points.map((point) => this.body.pose(decoder.decode(point).mean));
      download(`${name}.bvh`, bvh(options.skeleton, poses, player.take.seconds), "text/plain");
    };
    holder.append(
      figure.picture,
      element("div", { className: "tools" }, player.toggle, player.menu),
      player.position.label,
      figure.turn.label,
      element(
        "div",
        { className: "tools" },
        button("Save pose as BVH", () => save("pose", [page.probe.point])),
        button("Save motion as BVH", () => save(player.take.name, player.take.points)),
      ),
      caption("Left limbs are blue, and right ones orange. Halos span one standard deviation. Poses stay on the spot."),
    );
  }

  /** @type {View["show"]} */
  show(decoded, row, point) {
    this.figure.draw(this.body.joints(decoded));
    this.player.keepUp(row, point);
  }
}
