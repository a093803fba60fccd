// The pose at the probe, as a stick figure. It follows `decode` in mocap/features.py. Matrices are lists of rows.

const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const normalised = (v, length = Math.hypot(...v) + 1e-15) => v.map((x) => x / length);
const times = (matrix, v) => matrix.map((row) => dot(row, v));
const product = (a, b) => a.map((row) => upTo(3).map((j) => row[0] * b[0][j] + row[1] * b[1][j] + row[2] * b[2][j]));
const CAMERA_TILT = 0.17;

/** The least rotation that takes one unit vector to another. */
function aligning(from, to) {
  const v = cross(from, to),
    c = dot(from, to),
    skew = [
      [0, -v[2], v[1]],
      [v[2], 0, -v[0]],
      [-v[1], v[0], 0],
    ];
  return skew.map((row, i) => row.map((entry, j) => entry + (i === j) * c + (v[i] * v[j]) / (1 + 1e-12 + c)));
}

class SkeletonView {
  constructor(holder, body) {
    this.title = "The pose that the model generates here";
    Object.assign(this, { body, turn: body.turn, directions: split(body.directions, body.centre.length) });
    const { size } = body,
      viewBox = [-0.6 * size, -body.floor - 1.22 * size, 1.2 * size, 1.34 * size];
    this.figure = shape("svg", { class: "figure", role: "img", "aria-label": "A stick figure", viewBox });
    this.floor = shape("ellipse", {
      cy: -body.floor,
      rx: 0.45 * size,
      ry: 0.45 * size * Math.sin(CAMERA_TILT),
      fill: "#eef1f4",
    });
    const { input, label } = slider(
      "Turn",
      body.turn - Math.PI,
      body.turn + Math.PI,
      (turn) => ((this.turn = turn), this.draw()),
    );
    input.value = body.turn;
    const caption =
      "Left limbs are blue, and right ones orange. The halo spans one standard deviation of each joint's place.";
    holder.append(this.figure, label, element("p", { className: "caption" }, caption));
  }

  /** Each joint's place in the world, from the pose's features. */
  jointsOf(features) {
    const { parents, bones, axes, upright, lever } = this.body,
      part = (start) => features.slice(start, start + 3);
    const rotations = [product(aligning(times(upright, normalised(part(0))), axes[2]), upright)];
    const places = [axes[2].map((x) => x * features[3] * lever)];
    for (let joint = 1; joint < parents.length; joint++) {
      const first = normalised(part(6 * joint)),
        third = normalised(cross(first, part(6 * joint + 3))),
        parent = parents[joint];
      rotations.push(product(rotations[parent], [first, cross(third, first), third]));
      places.push(times(rotations[parent], bones[joint]).map((x, i) => x + places[parent][i]));
    }
    return places;
  }

  show({ mean, std }) {
    const features = this.directions.map((row, i) => this.body.centre[i] + dot(row, mean));
    this.joints = this.jointsOf(features);
    // The columns' errors are independent, so the squares of the shifts that each would cause add up.
    this.variances = this.joints.map(() => 0);
    std.forEach((own, d) => {
      const shifted = this.jointsOf(features.map((value, i) => value + (own || 0) * this.directions[i][d]));
      shifted.forEach(
        (place, joint) =>
          (this.variances[joint] += place.reduce((sum, x, i) => sum + (x - this.joints[joint][i]) ** 2, 0) / 3),
      );
    });
    this.draw();
  }

  draw() {
    const { parents, axes, colours, floor } = this.body,
      [c, s] = [Math.cos(this.turn), Math.sin(this.turn)];
    const seen = this.joints.map((place) => {
      const [z, x, y] = times(axes, place),
        depth = c * z - s * x;
      return [c * x + s * z, -floor - (y - floor) * Math.cos(CAMERA_TILT) + depth * Math.sin(CAMERA_TILT), depth];
    });
    const halos = shape("g", { fill: PROBE, opacity: 0.18 }),
      farthestFirst = upTo(parents.length)
        .slice(1)
        .sort((a, b) => seen[a][2] - seen[b][2]);
    halos.append(...seen.map(([cx, cy], joint) => shape("circle", { cx, cy, r: Math.sqrt(this.variances[joint]) })));
    const bone = (joint, [x1, y1] = seen[parents[joint]], [x2, y2] = seen[joint]) =>
      shape("line", { x1, y1, x2, y2, stroke: colours[joint] });
    this.figure.replaceChildren(this.floor, halos, ...farthestFirst.map((joint) => bone(joint)));
  }
}
