// One canvas: a slice of a layer, with what is drawn over it.
import { PLANES, apartMm } from "./geometry.js";

const FONT = "13px system-ui, sans-serif";
const TEXT = "#e8ecf1";
const MARKS = "#ffcd46";
const SHADOW = "#0008";
const INSET = 8;
const HANDLE_RADIUS = 4;
const TICK = 14;

export class Pane {
  #buffer = document.createElement("canvas");

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  /** `view` has the grid's `shape` and `spacing`, the `centre`, and `spanMm` across the pane's shorter side. */
  show(pixels, slice, view, { level, width }) {
    Object.assign(this, { slice, view, plane: PLANES[slice.axis] });
    const { canvas, context, plane } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    this.perMm = Math.min(this.width, this.height) / view.spanMm;
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);

    const image = new ImageData(view.shape[plane.across], view.shape[plane.down]);
    const [black, gain] = [level - width / 2, 255 / width];
    const bytes = image.data.fill(255);
    for (let at = 0; at < pixels.length; at++) bytes[4 * at] = bytes[4 * at + 1] = bytes[4 * at + 2] = (pixels[at] - black) * gain;
    [this.#buffer.width, this.#buffer.height] = [image.width, image.height];
    this.#buffer.getContext("2d").putImageData(image, 0, 0);
    context.save();
    context.translate(...this.toScreen([-0.5, -0.5, -0.5]));
    context.scale(this.perMm * view.spacing[plane.across], this.perMm * view.spacing[plane.down] * plane.flip);
    context.drawImage(this.#buffer, 0, 0);
    context.restore();
    canvas.dataset.slice = `${slice.axis} ${slice.index}`;
  }

  toScreen(place) {
    const { down, across, flip } = this.plane;
    const pixels = (axis) => (place[axis] - this.view.centre[axis]) * this.view.spacing[axis] * this.perMm;
    return [this.width / 2 + pixels(across), this.height / 2 + flip * pixels(down)];
  }

  /** The place under a pointer, in the slice that is on the screen. */
  placeOf({ clientX, clientY }) {
    const { down, across, flip } = this.plane;
    const { left, top } = this.canvas.getBoundingClientRect();
    const place = this.view.centre.with(this.slice.axis, this.slice.index);
    place[across] += (clientX - left - this.width / 2) / this.perMm / this.view.spacing[across];
    place[down] += (flip * (clientY - top - this.height / 2)) / this.perMm / this.view.spacing[down];
    return place;
  }

  outline({ patch, colour, label, isCandidate }) {
    const edge = [...patch.edge(this.slice)];
    this.lines(edge, `rgb(${colour})`, isCandidate ? 1 : 1.5);
    if (label && edge.length) {
      const points = edge.map(([place]) => this.toScreen(place));
      const [right, top] = [Math.max(...points.map(([x]) => x)), Math.min(...points.map(([, y]) => y))];
      this.write(label, right + 2, top, "left", `rgb(${colour})`);
    }
  }

  /** Two axes from their four ends, with the lengths that the report gives until an end is dragged. */
  axes({ ends, reportedMm, isMeasured }, hasHandles) {
    for (const axis of [ends.slice(0, 2), ends.slice(2)]) {
      this.lines([axis], SHADOW, 2.5);
      this.lines([axis], MARKS, 1);
      if (hasHandles) axis.forEach((end) => this.circle(end, HANDLE_RADIUS));
    }
    const lengths = isMeasured ? [0, 2].map((at) => apartMm(ends[at], ends[at + 1], this.view.spacing)) : reportedMm;
    const points = ends.map((end) => this.toScreen(end));
    const [middle, bottom] = [(points[0][0] + points[1][0]) / 2, Math.max(...points.map(([, y]) => y))];
    this.write(`${lengths.map((mm) => mm.toFixed(1)).join(" × ")} mm`, middle, bottom + 3 * INSET, "center");
  }

  lines(pairs, colour, thickness) {
    const { context } = this;
    context.beginPath();
    for (const [start, end] of pairs) {
      context.moveTo(...this.toScreen(start));
      context.lineTo(...this.toScreen(end));
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: thickness, lineCap: "round" });
    context.stroke();
  }

  circle(place, radius) {
    this.context.beginPath();
    this.context.arc(...this.toScreen(place), radius, 0, 2 * Math.PI);
    Object.assign(this.context, { strokeStyle: MARKS, lineWidth: 1.5 });
    this.context.stroke();
  }

  /** Four ticks that point at the centre, and leave it free. */
  crosshair(gap) {
    this.context.fillStyle = MARKS;
    const [x, y] = [Math.round(this.width / 2), Math.round(this.height / 2)];
    for (const from of [gap, -gap - TICK]) {
      this.context.fillRect(x + from, y, TICK, 1);
      this.context.fillRect(x, y + from, 1, TICK);
    }
  }

  caption(above, below) {
    const [top, right, bottom, left] = this.plane.letters;
    this.write(above, INSET, 1.5 * INSET, "left");
    this.write(below, INSET, this.height - 1.5 * INSET, "left");
    this.write(top, this.width / 2, 3.5 * INSET, "center");
    this.write(bottom, this.width / 2, this.height - 3.5 * INSET, "center");
    this.write(left, INSET, this.height / 2, "left");
    this.write(right, this.width - INSET, this.height / 2, "right");
  }

  write(words, x, y, textAlign, fillStyle = TEXT) {
    Object.assign(this.context, { font: FONT, textAlign, textBaseline: "middle", fillStyle, strokeStyle: "#000", lineWidth: 3, lineJoin: "round" });
    this.context.strokeText(words, x, y);
    this.context.fillText(words, x, y);
  }
}
