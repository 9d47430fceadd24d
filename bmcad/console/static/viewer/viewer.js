// What is looked at, and how. Every pane is drawn from this one state, so all stay in step.
import { Editor, levelOf, readOutline } from "./editor.js";
import { PLANES, clamp } from "./geometry.js";
import { Pane } from "./pane.js";
import { difference, plane, slab } from "./planes.js";

// Grey values are multiples of the brain's median.
const FIRST_WINDOW = { level: 1.2, width: 2.4 };
const NARROWEST = 0.02;
const DIFFERENCE_WIDTH_SHARE = 0.6;
const MIP_MM = 7;
const SPANS_MM = [10, 500];
const CLOSE_UP = { leastMm: 70, perLesion: 3 };
const FETCHED_AHEAD = 2;
const AT_REST_MS = 200;
const CROSSHAIR_GAP = 24;
const OTHER_PLANES = "planes";

export class Viewer {
  window = FIRST_WINDOW;
  chosen = null;
  /** Draws a tool's own marks on the main pane. */
  overlay = null;
  #drawings = 0;

  constructor(canvases, controls, onProblem) {
    Object.assign(this, { panes: canvases.map((canvas) => new Pane(canvas)), controls, onProblem });
    controls.axis.value = 0;
    controls.tool.value = "pan";
    controls.outlines.checked = true;
  }

  get axis() {
    return Number(this.controls.axis.value);
  }

  /** The view stays as it is. */
  load(scene) {
    const [beside, isSameGrid] = [this.controls.beside.value, String(this.scene?.shape) === String(scene.shape)];
    Object.assign(this, { scene, editor: new Editor(scene), priorOutlines: scene.priorOutlines.map(readOutline) });
    const others = Object.entries(scene.layers).filter(([name]) => name !== "exam");
    const options = [...others.map(([name, { label }]) => new Option(label, name)), new Option("The other planes", OTHER_PLANES)];
    this.controls.beside.replaceChildren(...options);
    this.controls.beside.value = options.some((one) => one.value === beside) ? beside : (scene.prior ?? OTHER_PLANES);
    if (!isSameGrid) this.fit(scene.shape.map((count) => Math.floor(count / 2)));
  }

  /** The whole of the slice through a place. */
  fit(through = this.centre) {
    const { shape, spacing } = this.scene;
    const { down, across } = PLANES[this.axis];
    this.centre = shape.map((count, axis) => (axis === this.axis ? through[axis] : (count - 1) / 2));
    const { clientWidth, clientHeight } = this.panes[0].canvas;
    const mmPerPixel = Math.max((shape[down] * spacing[down]) / clientHeight, (shape[across] * spacing[across]) / clientWidth);
    this.spanMm = mmPerPixel * Math.min(clientWidth, clientHeight);
    this.window = FIRST_WINDOW;
  }

  /** A lesion is shown in the slice that it was measured in. */
  goTo(name, place, sizeMm) {
    const outline = this.editor.outlines.find((one) => one.stop === name && one.ends);
    this.chosen = name;
    this.moveTo(outline ? place.with(0, levelOf(outline)) : place);
    this.spanMm = Math.max(CLOSE_UP.leastMm, CLOSE_UP.perLesion * sizeMm);
  }

  moveTo(place) {
    this.centre = place.map((value, axis) => clamp(value, 0, this.scene.shape[axis] - 1));
  }

  shift(axis, voxels) {
    this.moveTo(this.centre.with(axis, this.centre[axis] + voxels));
  }

  zoom(factor) {
    this.spanMm = clamp(this.spanMm / factor, ...SPANS_MM);
  }

  setWindow(level, width) {
    this.window = { level, width: Math.max(width, NARROWEST) };
  }

  /** Nothing on the screen changes until all of the new pixels are here. False if a later drawing took over. */
  async draw() {
    const drawing = ++this.#drawings;
    const plans = this.#plans();
    const view = { shape: this.scene.shape, spacing: this.scene.spacing, centre: this.centre, spanMm: this.spanMm };
    let pixels;
    try {
      pixels = await Promise.all(plans.map((plan) => this.#pixels(plan)));
    } catch (error) {
      if (drawing === this.#drawings) this.onProblem(error);
    }
    if (drawing !== this.#drawings) return false;
    this.panes[2].canvas.hidden = plans.length < 3;
    const [main] = this.panes;
    const step = plans[0].slice.index - main.slice?.index;
    if (pixels) plans.forEach((plan, at) => this.#paint(this.panes[at], plan, pixels[at], view));
    if (Math.abs(step) === 1) this.#fetchAhead(plans, step);
    setTimeout(() => drawing === this.#drawings && [1, -1].forEach((way) => this.#fetchAhead(plans, way)), AT_REST_MS);
    if (pixels) this.overlay?.();
    if (main.slice) Object.assign(this.controls.slice, { max: this.scene.shape[main.slice.axis] - 1, value: main.slice.index });
    return true;
  }

  #plans() {
    const { layers, prior } = this.scene;
    const { beside, subtract } = this.controls;
    const through = (axis) => ({ axis, index: Math.round(this.centre[axis]) });
    const own = { layer: layers.exam, slice: through(this.axis), outlines: this.editor.outlines };
    subtract.disabled = beside.value === OTHER_PLANES;
    if (subtract.disabled) return [own, ...[0, 1, 2].toSpliced(this.axis, 1).map((axis) => ({ ...own, slice: through(axis) }))];
    const layer = layers[beside.value];
    if (subtract.checked) return [own, { ...own, less: layer }];
    return [own, { ...own, layer, outlines: !layer.prior ? own.outlines : beside.value === prior ? this.priorOutlines : [] }];
  }

  /** How many slices the MIP takes in on each side. */
  #reach(axis) {
    return this.controls.mip.checked ? Math.max(Math.round((MIP_MM / this.scene.spacing[axis] - 1) / 2), 0) : 0;
  }

  #fetchAhead(plans, way) {
    for (const { layer, less, slice } of plans) {
      for (let ahead = 1; ahead <= FETCHED_AHEAD; ahead++) {
        const index = slice.index + way * (this.#reach(slice.axis) + ahead);
        if (index >= 0 && index < this.scene.shape[slice.axis]) plane(less ?? layer, slice.axis, index);
      }
    }
  }

  async #pixels({ layer, less, slice: { axis, index } }) {
    const slabs = [layer, less].filter(Boolean).map((one) => slab(one, axis, index, this.#reach(axis), this.scene.shape[axis]));
    const [own, other] = await Promise.all(slabs);
    return other ? difference(own, other) : own;
  }

  #paint(pane, { layer, less, slice, outlines }, pixels, view) {
    const { beside, mip, tool } = this.controls;
    pane.show(pixels, slice, view, less ? { level: 0, width: DIFFERENCE_WIDTH_SHARE * this.window.width } : this.window);
    for (const outline of this.controls.outlines.checked ? outlines : []) {
      const isChosen = outline.stop === this.chosen;
      if (isChosen || !outline.isCandidate) pane.outline(outline);
      const isInItsSlice = outline.ends && slice.axis === 0 && slice.index === levelOf(outline);
      const hasHandles = tool.value === "axes" && pane === this.panes[0];
      const isStale = outline.isRedrawn && !outline.isMeasured && !hasHandles;
      if (isInItsSlice && !outline.isCandidate && !isStale && (isChosen || hasHandles)) pane.axes(outline, hasHandles);
    }
    if (beside.value === OTHER_PLANES || tool.value === "mark") pane.crosshair(CROSSHAIR_GAP);
    const { axis, numbers } = this.scene.imageNumbers;
    const isAcquired = layer === this.scene.layers.exam && axis === slice.axis;
    const where = `${PLANES[slice.axis].name}${isAcquired ? `, image ${numbers[slice.index]}` : ""}`;
    pane.caption(less ? `This exam − ${less.label}` : layer.label, mip.checked ? `${where}, MIP of ${MIP_MM} mm` : where);
  }
}
