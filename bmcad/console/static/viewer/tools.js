// What a drag does. Each tool takes the press, and returns what to do as the pointer moves and lets go.
import { levelOf } from "./editor.js";
import { apartInPlaneMm } from "./geometry.js";

const WINDOW_PER_PIXEL = 0.006;
const ZOOM_PER_PIXEL = 0.006;
const GRIP_PIXELS = 12;
const LEAST_CORNERS = 3;

export const brush = { radiusMm: 1.5 };
export const EDITING_TOOLS = ["mark", "draw", "brush", "erase", "axes"];

function pan(viewer, pane, press) {
  const [from, centre] = [pane.view, viewer.centre];
  const { down, across, flip } = pane.plane;
  const voxels = (pixels, axis) => pixels / pane.perMm / from.spacing[axis];
  return {
    move: ({ clientX, clientY }) => {
      const moved = viewer.centre.with(across, centre[across] - voxels(clientX - press.clientX, across));
      viewer.moveTo(moved.with(down, centre[down] - flip * voxels(clientY - press.clientY, down)));
    },
  };
}

function windowing(viewer, pane, press) {
  const { level, width } = viewer.window;
  return {
    move: ({ clientX, clientY }) =>
      viewer.setWindow(level + WINDOW_PER_PIXEL * (clientY - press.clientY), width + WINDOW_PER_PIXEL * (clientX - press.clientX)),
  };
}

function zoom(viewer, pane, press) {
  let lastY = press.clientY;
  return {
    move: ({ clientY }) => {
      viewer.zoom(Math.exp(ZOOM_PER_PIXEL * (lastY - clientY)));
      lastY = clientY;
    },
  };
}

function draw(viewer, pane, press) {
  const { slice } = pane;
  const corners = [pane.placeOf(press)];
  viewer.overlay = () => pane.lines(corners.slice(1).map((end, at) => [corners[at], end]), "#fff", 1.5);
  return {
    move: (event) => corners.push(pane.placeOf(event).with(slice.axis, slice.index)),
    end: () => {
      viewer.overlay = null;
      if (corners.length >= LEAST_CORNERS) viewer.editor.enclose(corners, slice);
    },
  };
}

const painting = (isErasing) => (viewer, pane, press) => {
  const { editor } = viewer;
  let last = pane.placeOf(press);
  let outline;
  const move = (event) => {
    const place = pane.placeOf(event);
    const nearest = outline ?? editor.nearest(place, pane.slice);
    if (nearest || !isErasing) {
      outline ??= editor.begin(nearest, place);
      editor.stroke(outline, pane.slice, last.with(pane.slice.axis, pane.slice.index), place, brush.radiusMm, isErasing);
    }
    last = place;
  };
  move(press);
  return { move };
};

function axes({ editor }, pane, press) {
  const place = pane.placeOf(press);
  const inSlice = editor.outlines.filter((one) => one.ends && !one.isCandidate && pane.slice.axis === 0 && levelOf(one) === pane.slice.index);
  const handles = inSlice.flatMap((outline) => outline.ends.map((end, at) => ({ outline, at, mm: apartInPlaneMm(place, end, editor.spacing, 0) })));
  const [nearest] = handles.sort((one, other) => one.mm - other.mm);
  if (!(nearest?.mm * pane.perMm <= GRIP_PIXELS)) return {};
  let outline;
  return { move: (event) => editor.moveEnd((outline ??= editor.begin(nearest.outline)), nearest.at, pane.placeOf(event)) };
}

export const TOOLS = { pan, window: windowing, zoom, draw, brush: painting(false), erase: painting(true), axes, mark: () => ({}) };
