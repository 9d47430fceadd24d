// The outlines as the reader is changing them, until they are saved to the draft.
import { PLANES, apartInPlaneMm, clamp, fromLineMm, isEnclosed } from "./geometry.js";
import { MARGIN, Patch } from "./patch.js";

const EDITED = [255, 255, 255];
const NEAR_MM = 3;

export const readOutline = (outline) => ({ ...outline, patch: Patch.fromJSON(outline.patch) });

/** The axial slice that an outline's axes lie in. */
export const levelOf = ({ ends }) => Math.round((ends[0][0] + ends[1][0]) / 2);

export class Editor {
  #earlier = [];

  constructor({ outlines, shape, spacing }) {
    Object.assign(this, { outlines: outlines.map(readOutline), shape, spacing });
  }

  get isChanged() {
    return this.#earlier.length > 0;
  }

  /** What to save. A redrawn outline is measured again, unless its axes are then placed by hand. */
  get edits() {
    const changed = this.outlines.filter((one) => one.isRedrawn || one.isMeasured);
    return changed.map((one) => ({ key: one.key, patch: one.isRedrawn ? one.patch : null, ends: one.isMeasured ? one.ends : null }));
  }

  undo() {
    this.outlines = this.#earlier.pop();
  }

  /** The outline whose edge in this slice is nearest to a place; failing that, one that a nearby slice has there. */
  nearest(place, slice) {
    const lesions = this.outlines.filter((one) => !one.isCandidate);
    const distanceMm = ({ patch }) => {
      if (patch.at(place.map(Math.round)) > 0) return 0;
      const corners = Array.from(patch.edge(slice), ([corner]) => corner);
      return Math.min(...corners.map((corner) => apartInPlaneMm(place, corner, this.spacing, slice.axis)));
    };
    const [closest] = lesions.map((one) => [distanceMm(one), one]).sort(([one], [other]) => one - other);
    return closest?.[0] <= NEAR_MM ? closest[1] : lesions.find((one) => one.patch.reaches(place));
  }

  /** Begin one step that can be undone. Returns the copy to change: of an outline, or a new one at a place. */
  begin(outline, place) {
    this.#earlier.push(this.outlines);
    const within = place?.map((value, axis) => clamp(Math.round(value), 0, this.shape[axis] - 1));
    const copy = outline ? { ...outline, patch: outline.patch.copy(), ends: outline.ends?.slice() } : { patch: new Patch(within, [1, 1, 1]) };
    this.outlines = [...this.outlines.filter((one) => one !== outline), Object.assign(copy, { colour: EDITED })];
    return copy;
  }

  stroke(outline, slice, start, end, radiusMm, isErasing) {
    const voxelMm = this.#voxelMm(slice);
    if (!isErasing) this.#include(outline, [start, end], radiusMm, slice);
    this.#change(outline, slice, (place, depth) => {
      const inBrush = (radiusMm - fromLineMm(place, start, end, this.spacing)) / voxelMm;
      return isErasing ? Math.min(depth, -inBrush) : Math.max(depth, inBrush);
    });
  }

  /** The closed line takes the place of the outline in this slice. */
  enclose(corners, slice) {
    const middle = corners[0].map((_, axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
    const outline = this.begin(this.nearest(middle, slice), middle);
    const voxelMm = this.#voxelMm(slice);
    this.#include(outline, corners, 0, slice);
    this.#change(outline, slice, (place) => {
      const fromEdgeMm = Math.min(...corners.map((end, at) => fromLineMm(place, corners.at(at - 1), end, this.spacing)));
      return ((isEnclosed(place, corners, PLANES[slice.axis]) ? 1 : -1) * fromEdgeMm) / voxelMm;
    });
  }

  eraseWhole(outline) {
    const copy = this.begin(outline);
    Object.assign(copy, { patch: new Patch(copy.patch.origin, [1, 1, 1]), ends: null, isRedrawn: true, isMeasured: false });
  }

  /** The end stays at its depth. */
  moveEnd(outline, at, place) {
    outline.ends[at] = place.with(0, outline.ends[at][0]);
    outline.isMeasured = true;
  }

  #change(outline, slice, depthAt) {
    outline.patch.change(slice, depthAt);
    Object.assign(outline, { isRedrawn: true, isMeasured: false });
  }

  #include(outline, places, radiusMm, slice) {
    const margins = this.spacing.map((mm, axis) => MARGIN + (axis === slice.axis ? 0 : radiusMm / mm));
    outline.patch.include(places, margins, this.shape);
  }

  #voxelMm({ axis }) {
    return Math.min(...this.spacing.toSpliced(axis, 1));
  }
}
