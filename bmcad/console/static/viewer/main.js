// The viewer's page: it ties the controls, the keys and the list of lesions to the viewer and the draft.
import { isTyping } from "../console.js";
import { LoggedOut } from "../requests.js";
import { Draft } from "./draft.js";
import { PLANES, clamp } from "./geometry.js";
import { EDITING_TOOLS, TOOLS, brush } from "./tools.js";
import { Viewer } from "./viewer.js";

const ZOOM_STEP = 1.25;
const BRUSH_STEP = 1.25;
const BRUSH_RADII_MM = [0.4, 10];
const WHEEL_PIXELS = 40;
const TOOL_OF_BUTTON = { 1: "pan", 2: "window" };
const SCROLLING = "The wheel or ↑ ↓ scroll.";
const UNSAVED = "Save or undo your outlines first.";

const [root, panel, problem, hint, form] = ["viewer", "panel", "problem", "hint", "controls"].map((id) => document.getElementById(id));
const controls = form.elements;
const viewer = new Viewer([...root.querySelectorAll("canvas")], controls, showProblem);
const draft = new Draft(root.dataset);
const [main] = viewer.panes;
let isBusy = false;
let wasLoggedOut = false;

const stops = () => [...panel.querySelectorAll("[data-stop]")];

function showProblem(error) {
  if (error instanceof LoggedOut && !viewer.editor?.isChanged) return location.assign(root.dataset.login);
  problem.replaceChildren(error.message);
  problem.hidden = false;
  if (error instanceof LoggedOut) {
    wasLoggedOut = true;
    const link = Object.assign(document.createElement("a"), { href: root.dataset.login, target: "_blank" });
    link.textContent = "Log in in another tab, and then save your outlines here.";
    problem.append(link);
  }
}

async function refresh() {
  if (!viewer.scene) return;
  controls.save.disabled = !viewer.editor.isChanged;
  controls.undo.disabled = !viewer.editor.isChanged && !draft.canUndo;
  root.dataset.tool = controls.tool.value;
  hint.textContent = `${SCROLLING} ${form.querySelector("[name=tool]:checked").parentElement.title}`;
  for (const stop of stops()) stop.ariaCurrent = stop.dataset.stop === viewer.chosen ? "true" : null;
  root.dataset.drawing = "";
  if (await viewer.draw()) delete root.dataset.drawing;
}

async function load() {
  const scene = await draft.scene(viewer.scene?.layers[controls.beside.value]?.prior);
  viewer.load(scene);
  panel.innerHTML = scene.panel;
}

/** One thing at a time. The page says why, if it fails. */
async function attempt(work) {
  if (isBusy) return;
  isBusy = problem.hidden = true;
  root.ariaBusy = "true";
  try {
    if (wasLoggedOut) await draft.renewToken();
    wasLoggedOut = false;
    await work();
  } catch (error) {
    showProblem(error);
  }
  await refresh();
  isBusy = false;
  root.ariaBusy = "false";
}

/** Make a decision, show the exam as it leaves it, and choose any lesion that it has made. */
const decide = (make, isSaving = false) =>
  attempt(async () => {
    if (viewer.editor.isChanged && !isSaving) throw new Error(UNSAVED);
    const before = stops().map((stop) => stop.dataset.stop);
    await make();
    await load();
    viewer.chosen = stops().find((stop) => !before.includes(stop.dataset.stop))?.dataset.stop ?? viewer.chosen;
  });

const save = () => viewer.editor.isChanged && decide(() => draft.edit({ outlines: viewer.editor.edits }), true);
const mark = (place) => decide(() => draft.edit({ place }));

function undo() {
  if (viewer.editor.isChanged) viewer.editor.undo();
  else if (draft.canUndo) decide(() => draft.undo());
}

function goTo(stop) {
  if (!stop) return;
  viewer.goTo(stop.dataset.stop, JSON.parse(stop.dataset.place), Number(stop.dataset.size));
  refresh();
  stop.scrollIntoView({ block: "nearest" });
}

function step(by) {
  const all = stops();
  const at = all.findIndex((stop) => stop.dataset.stop === viewer.chosen);
  goTo(all.at(at < 0 ? Math.min(by, 0) : (at + by) % all.length));
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target.name === "slice") viewer.moveTo(viewer.centre.with(viewer.axis, target.valueAsNumber));
  if (target.name === "tool" && EDITING_TOOLS.includes(target.value)) {
    controls.outlines.checked = true;
    controls.mip.checked = false;
    if (target.value === "axes") controls.axis.value = 0;
  }
  if (target.name === "beside") {
    target.blur();
    if (viewer.scene.layers[target.value]?.prior && !viewer.editor.isChanged) attempt(load);
  }
  viewer.overlay = null;
  refresh();
});
for (const [name, action] of Object.entries({ save, undo, fit: () => viewer.fit() })) {
  controls[name].addEventListener("click", () => {
    action();
    refresh();
  });
}

panel.addEventListener("click", ({ target }) => {
  const candidate = target.closest("[data-accepts]")?.dataset.accepts;
  if (candidate) decide(() => draft.edit({ candidate: Number(candidate) }));
  else if (target.closest(".goes")) goTo(target.closest("[data-stop]"));
});
panel.addEventListener("submit", async (event) => {
  const sent = event.target;
  if (!("stays" in sent.dataset || viewer.editor.isChanged || isBusy)) return;
  event.preventDefault();
  event.stopPropagation();
  await decide(() => draft.decide(sent));
  if (sent.elements.kind?.value === "dismiss" && problem.hidden && stops().at(-1).dataset.stop !== viewer.chosen) step(1);
});

for (const pane of viewer.panes) {
  let drag = null;
  let wheeled = 0;
  const on = (type, handle) =>
    pane.canvas.addEventListener(type, (event) => pane.slice && handle(event) !== false && refresh(), { passive: false });
  on("pointerdown", (event) => {
    const chosen = TOOL_OF_BUTTON[event.button] ?? controls.tool.value;
    const tool = EDITING_TOOLS.includes(chosen) && (pane !== main || isBusy) ? "pan" : chosen;
    pane.canvas.setPointerCapture(event.pointerId);
    drag = TOOLS[tool](viewer, pane, event);
    if (tool === "mark") mark(pane.placeOf(event));
  });
  on("pointermove", (event) => {
    const hasBrush = pane === main && ["brush", "erase"].includes(controls.tool.value);
    if (hasBrush) viewer.overlay = () => pane.circle(pane.placeOf(event), brush.radiusMm * pane.perMm);
    drag?.move?.(event);
    return hasBrush || drag !== null;
  });
  on("lostpointercapture", () => {
    drag?.end?.();
    drag = null;
  });
  on("dblclick", (event) => EDITING_TOOLS.includes(controls.tool.value) || viewer.moveTo(pane.placeOf(event)));
  on("contextmenu", (event) => event.preventDefault());
  on("wheel", (event) => {
    event.preventDefault();
    // A touchpad sends many small turns.
    wheeled += event.deltaMode ? WHEEL_PIXELS * event.deltaY : event.deltaY;
    if (Math.abs(wheeled) < WHEEL_PIXELS) return false;
    if (event.ctrlKey) viewer.zoom(ZOOM_STEP ** -Math.sign(wheeled));
    else viewer.shift(pane.slice.axis, -Math.sign(wheeled));
    wheeled = 0;
  });
}

function nudge(rightwards, downwards) {
  const { down, across, flip } = PLANES[viewer.axis];
  viewer.shift(across, rightwards);
  viewer.shift(down, flip * downwards);
}

const resizeBrush = (factor) => (brush.radiusMm = clamp(brush.radiusMm * factor, ...BRUSH_RADII_MM));
const KEYS = {
  ArrowUp: () => viewer.shift(viewer.axis, 1),
  ArrowDown: () => viewer.shift(viewer.axis, -1),
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  "Shift+ArrowUp": () => nudge(0, -1),
  "Shift+ArrowDown": () => nudge(0, 1),
  "Shift+ArrowRight": () => nudge(1, 0),
  "Shift+ArrowLeft": () => nudge(-1, 0),
  "+": () => viewer.zoom(ZOOM_STEP),
  "=": () => viewer.zoom(ZOOM_STEP),
  "-": () => viewer.zoom(1 / ZOOM_STEP),
  "]": () => resizeBrush(BRUSH_STEP),
  "[": () => resizeBrush(1 / BRUSH_STEP),
  "Ctrl+z": undo,
  Enter: () => (controls.tool.value === "mark" && !viewer.editor.isChanged ? mark(viewer.centre.with(viewer.axis, main.slice.index)) : save()),
  Delete: () => viewer.editor.outlines.filter((one) => one.stop === viewer.chosen && !one.isCandidate).forEach((one) => viewer.editor.eraseWhole(one)),
};

document.addEventListener("keydown", (event) => {
  const modifier = event.ctrlKey || event.metaKey ? "Ctrl+" : event.shiftKey && event.key.startsWith("Arrow") ? "Shift+" : "";
  const action = KEYS[modifier + event.key];
  const isForItsTarget = isTyping(event) || (event.key === "Enter" && event.target.closest("a, button:not(.goes)"));
  if (!action || event.altKey || isForItsTarget || !main.slice) return;
  event.preventDefault();
  action();
  refresh();
});
addEventListener("resize", refresh);
addEventListener("pageshow", (event) => event.persisted && attempt(load));
addEventListener("beforeunload", (event) => viewer.editor?.isChanged && event.preventDefault());

await attempt(async () => {
  await load();
  const asked = `lesion-${new URLSearchParams(location.search).get("lesion")}`;
  const first = stops().find((stop) => stop.dataset.stop === asked);
  goTo(first ?? stops().find((stop) => stop.dataset.stop.startsWith("lesion")));
  if (!first) viewer.fit();
});
