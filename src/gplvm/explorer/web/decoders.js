// From a latent point to data. `decode` gives means and standard deviations, and `doubt` a variance to shade by.

const PROFILES = {
  matern32: (squared, r = Math.sqrt(3 * squared)) => (1 + r) * Math.exp(-r),
  matern52: (squared, r = Math.sqrt(5 * squared)) => (1 + r + (r * r) / 3) * Math.exp(-r),
};
const DOUBT_COLUMNS = 8;

/** The posterior of core/posterior.py, in the user's units. */
class MapDecoder {
  constructor(f) {
    const nColumns = f.columns.length,
      nGroups = extent(f.group)[1] + 1,
      rank = f.shrinkage.length / nColumns;
    this.f = f;
    this.centres = split(f.centres, f.centres.length / nDims);
    this.weights = split(f.weights, nColumns);
    this.shrinkage = split(f.shrinkage, nColumns);
    this.basis = split(f.basis, nGroups).map((own) => split(own, rank));
    this.sampled = thinned(upTo(nColumns), DOUBT_COLUMNS);
    this.cost = this.centres.length * (40 + rank * Math.min(nGroups, DOUBT_COLUMNS));
  }

  kernel(a, b) {
    const scales = this.f.lengthscales;
    let product = 1;
    for (const { family, dims, mixture } of this.f.factors) {
      let sum = 0;
      for (const q of dims) {
        const term =
          family === "linear" ? a[q] * b[q] : family === "periodic" ? Math.cos(a[q] - b[q]) - 1 : (a[q] - b[q]) ** 2;
        sum += term / scales[q] ** 2;
      }
      if (mixture)
        product *= mixture[0].reduce((total, weight, i) => total + weight * Math.exp((-mixture[1][i] * sum) / 2), 0);
      else product *= family === "linear" ? sum : family === "periodic" ? Math.exp(sum) : PROFILES[family](sum);
    }
    return product;
  }

  /** The mean and the variance of the mapping at a point, as functions of the column. */
  at(point) {
    const { origin, group, signal } = this.f,
      h = point.map((value, q) => value - origin[q]),
      squares = [];
    const k = new Float64Array(this.centres.length).map((_, m) => this.kernel(h, this.centres[m])),
      own = this.kernel(h, h);
    const variance = (d) => {
      squares[group[d]] ??= Float64Array.from(this.basis[group[d]], (vector) => dot(k, vector) ** 2);
      return Math.max(signal[d] * own - dot(squares[group[d]], this.shrinkage[d]), 0);
    };
    return { mean: (d) => dot(k, this.weights[d]), variance };
  }

  /** The mean and standard deviation of an entry. For counts, the mapping is the log of their rate. */
  entry(d, mean, variance) {
    const { offset, noise, scale, centre, columns } = this.f;
    if (!offset) return [centre[columns[d]] + scale[d] * mean, scale[d] * Math.sqrt(variance + noise[d])];
    const bounded = Math.min(variance, 10),
      rate = Math.exp(mean + offset[d] + bounded / 2);
    return [rate, Math.sqrt(rate + (noise[d] + (1 + noise[d]) * Math.expm1(bounded)) * rate ** 2)];
  }

  /** A constant column has no spread, and that of one for which the page had no room is NaN. */
  decode(point) {
    const f = this.at(point),
      mean = this.f.centre.slice(),
      std = Float64Array.from(this.f.varying, (on) => (on ? NaN : 0));
    this.f.columns.forEach((column, d) => ([mean[column], std[column]] = this.entry(d, f.mean(d), f.variance(d))));
    return { mean, std };
  }

  doubt(point) {
    const f = this.at(point);
    return this.sampled.reduce((sum, d) => sum + f.variance(d) + this.f.noise[d], 0);
  }

  /** What the model expects of one column, for every row. */
  fitted(column) {
    const d = this.f.columns.indexOf(column);
    return new Float64Array(nRows).map((_, row) => {
      const f = this.at(means.map((own) => own[row]));
      return this.entry(d, f.mean(d), this.f.offset ? f.variance(d) : 0)[0];
    });
  }
}

/** The curve of a task at any place: the known tasks' curves, combined as the kernel over tasks prescribes. */
class TaskDecoder {
  constructor(f) {
    this.f = f;
    this.inverse = split(f.inverse, f.anchors.length);
    [this.mean, this.variance] = [split(f.mean, nRows), split(f.variance, nRows)];
    this.cost = f.anchors.length * (40 + f.anchors.length);
  }

  /** The weight of each anchor task, and the share of the prior that they leave unexplained. */
  at(point) {
    const { anchors, lengthscales, signal, slopes } = this.f;
    const k = Float64Array.from(anchors, (task) => {
      let rbf = signal,
        linear = 0;
      point.forEach((h, q) => {
        const width = lengthscales[q] ** 2 + stds[q][task] ** 2;
        rbf *= (lengthscales[q] / Math.sqrt(width)) * Math.exp(-((h - means[q][task]) ** 2) / width / 2);
        linear += slopes[q] * h * means[q][task];
      });
      return rbf + linear;
    });
    const weights = this.inverse.map((row) => dot(row, k));
    return {
      weights,
      left: Math.max(
        signal +
          dot(
            slopes,
            point.map((h) => h * h),
          ) -
          dot(weights, k),
        0,
      ),
    };
  }

  /** How far each anchor task lends its units and its errors to a place: wholly to its own. */
  shares(point) {
    const { anchors, lengthscales, signal, slopes } = this.f;
    const nearness = Array.from(anchors, (task) => {
      const squares = point.map((h, q) => (signal / lengthscales[q] ** 2 + slopes[q]) * (h - means[q][task]) ** 2);
      return squares.reduce((sum, square) => sum + square, 1e-20) ** -2;
    });
    const total = nearness.reduce((sum, own) => sum + own);
    return nearness.map((own) => own / total);
  }

  decode(point, row) {
    if (row !== null) return { mean: this.mean[row], std: this.variance[row].map(Math.sqrt) };
    const { anchors, centre, unit, peak } = this.f,
      { weights, left } = this.at(point);
    const shares = this.shares(point);
    const mean = new Float64Array(peak.length),
      variance = peak.map((own) => own * left);
    let level = 0,
      size = 1;
    anchors.forEach((task, a) => {
      // The tasks' errors are taken to be shared, so they are averaged and do not cancel.
      const share = shares[a];
      level += (share * centre[task]) / unit[task];
      size *= unit[task] ** share;
      for (let i = 0; i < peak.length; i++) {
        mean[i] += (weights[a] * (this.mean[task][i] - centre[task])) / unit[task];
        variance[i] += (share * this.variance[task][i]) / unit[task] ** 2;
      }
    });
    return { mean: mean.map((value) => size * (level + value)), std: variance.map((value) => size * Math.sqrt(value)) };
  }

  doubt(point) {
    return this.at(point).left + 1e-6;
  }
}

const decoder = new { map: MapDecoder, tasks: TaskDecoder }[scene.decoder.kind](scene.decoder);
