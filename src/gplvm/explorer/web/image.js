// The picture at the probe, beside its uncertainty and, at a known image, the original.

class ImageView {
  constructor(holder, { shape: [height, width, channels] }) {
    const { low, high, measured: departures, names } = scene.columns,
      { centre } = scene.decoder;
    this.title = "The image that the model generates here";
    this.channels = channels;
    this.range = departures
      ? extent(departures.map((value, i) => value + centre[i % names.length]))
      : [extent(low)[0], extent(high)[1]];
    const captions = ["Generated", "Standard deviation", ...(departures ? ["Original"] : [])];
    this.canvases = captions.map((ariaLabel) => element("canvas", { width, height, role: "img", ariaLabel }));
    const figures = captions.map((caption, i) =>
      element("figure", {}, this.canvases[i], element("figcaption", {}, caption)),
    );
    holder.append(element("div", { className: "pictures" }, ...figures));
  }

  /** `colour` takes the number of a pixel's first column to its red, green, blue and opacity. */
  paint(canvas, colour) {
    const image = new ImageData(canvas.width, canvas.height);
    for (let pixel = 0; pixel < image.data.length / 4; pixel++)
      image.data.set(colour(pixel * this.channels), 4 * pixel);
    canvas.getContext("2d").putImageData(image, 0, 0);
  }

  show({ mean, std }, row) {
    const [low, high] = this.range,
      [generated, spread, original] = this.canvases;
    const picture = (value) => (first) => {
      const levels = upTo(3).map((c) => (255 * (value(first + (c % this.channels)) - low)) / (high - low));
      return [...levels, Number.isNaN(levels[0]) ? 0 : 255];
    };
    this.paint(
      generated,
      picture((d) => mean[d]),
    );
    this.paint(spread, (first) => [194, 24, 91, (255 * std[first]) / (0.4 * (high - low))]);
    spread.nextSibling.textContent = `Error, up to ± ${rounded(extent(std)[1], extent(std)[1])}`;
    if (original && !original.parentNode.classList.toggle("absent", row === null))
      this.paint(
        original,
        picture((d) => measured(row, d)),
      );
  }
}
