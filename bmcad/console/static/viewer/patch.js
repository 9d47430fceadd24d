// An outline's voxels: signed bytes in a box, positive inside. The edge lies where they cross zero.
import { PLANES, clamp } from "./geometry.js";

const DEEPEST = 127;
const PER_VOXEL = 64;
export const MARGIN = 2;

export class Patch {
  constructor(origin, shape, values = new Int8Array(shape[0] * shape[1] * shape[2]).fill(-DEEPEST)) {
    Object.assign(this, { origin, shape, values });
  }

  static fromJSON({ origin, shape, values }) {
    const bytes = new Int8Array(values.length / 2);
    for (let at = 0; at < bytes.length; at++) bytes[at] = parseInt(values.slice(2 * at, 2 * at + 2), 16);
    return new Patch(origin, shape, bytes);
  }

  toJSON() {
    const values = Array.from(new Uint8Array(this.values.buffer), (byte) => byte.toString(16).padStart(2, "0"));
    return { origin: this.origin, shape: this.shape, values: values.join("") };
  }

  copy() {
    return new Patch(this.origin, this.shape, this.values.slice());
  }

  /** Whether a place lies in the box. */
  reaches(place) {
    return place.every((value, axis) => value >= this.origin[axis] && value <= this.origin[axis] + this.shape[axis] - 1);
  }

  at(place) {
    return this.reaches(place) ? this.values[this.#offset(place)] : -DEEPEST;
  }

  /** Grow the box to hold the places with a margin, as far as a grid of `gridShape` reaches. */
  include(places, margins, gridShape) {
    const low = this.origin.map((start, axis) => Math.max(Math.min(start, ...places.map((one) => Math.floor(one[axis] - margins[axis]))), 0));
    const shape = this.origin.map((start, axis) => {
      const last = Math.max(start + this.shape[axis] - 1, ...places.map((one) => Math.ceil(one[axis] + margins[axis])));
      return Math.min(last + 1, gridShape[axis]) - low[axis];
    });
    if (shape.every((count, axis) => count === this.shape[axis])) return;
    const grown = new Patch(low, shape);
    for (let row = 0; row < this.shape[0] * this.shape[1]; row++) {
      const start = [this.origin[0] + Math.floor(row / this.shape[1]), this.origin[1] + (row % this.shape[1]), this.origin[2]];
      grown.values.set(this.values.subarray(row * this.shape[2], (row + 1) * this.shape[2]), grown.#offset(start));
    }
    Object.assign(this, grown);
  }

  /** `depthAt(place, depth)` gives each voxel of a slice its new depth inside the outline, in voxels. */
  change(slice, depthAt) {
    for (const place of this.#places(slice, 0)) {
      const offset = this.#offset(place);
      this.values[offset] = clamp(Math.round(PER_VOXEL * depthAt(place, this.values[offset] / PER_VOXEL)), -DEEPEST, DEEPEST);
    }
  }

  /** The edge in a slice as pairs of places, by marching squares. */
  *edge(slice) {
    const { down, across } = PLANES[slice.axis];
    for (const first of this.#places(slice, 1)) {
      const below = first.with(down, first[down] + 1);
      const corners = [first, first.with(across, first[across] + 1), below.with(across, first[across] + 1), below];
      const values = corners.map((corner) => this.at(corner));
      const crossings = corners.flatMap((start, at) => {
        const next = (at + 1) % 4;
        const share = values[at] / (values[at] - values[next]);
        return values[at] > 0 === values[next] > 0 ? [] : [start.map((value, axis) => value + share * (corners[next][axis] - value))];
      });
      while (crossings.length) yield crossings.splice(0, 2);
    }
  }

  *#places({ axis, index }, before) {
    if (index < this.origin[axis] || index >= this.origin[axis] + this.shape[axis]) return;
    const { down, across } = PLANES[axis];
    for (let row = -before; row < this.shape[down]; row++) {
      for (let column = -before; column < this.shape[across]; column++) {
        const place = [index, index, index];
        [place[down], place[across]] = [this.origin[down] + row, this.origin[across] + column];
        yield place;
      }
    }
  }

  #offset([first, second, third]) {
    return ((first - this.origin[0]) * this.shape[1] + second - this.origin[1]) * this.shape[2] + third - this.origin[2];
  }
}
