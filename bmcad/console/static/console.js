const byId = (id) => document.getElementById(id);

document.querySelector("[data-action=back]")?.addEventListener("click", () => history.back());
document.querySelector("[data-action=print]")?.addEventListener("click", async () => {
  const images = [...document.images];
  for (const image of images) image.loading = "eager";
  await Promise.allSettled(images.map((image) => image.decode()));
  print();
});

if (byId("step")) {
  const [step, outlines, marking, cross, hint, form] = ["step", "outlines", "marking", "cross", "hint", "add"].map(byId);
  const panes = [...document.querySelectorAll(".pane img")];
  const aim = { row: 0.5, column: 0.5 };

  const draw = () => {
    for (const pane of panes) pane.src = `${outlines.checked ? pane.dataset.outlined : pane.dataset.bare}&step=${step.value}`;
    document.body.classList.toggle("marking", marking.checked);
    hint.textContent = marking.checked ? hint.dataset.marking : hint.dataset.idle;
    cross.hidden = !marking.checked;
    Object.assign(cross.style, { top: `${100 * aim.row}%`, left: `${100 * aim.column}%` });
  };
  const scroll = (by) => {
    step.valueAsNumber += by;
    draw();
  };
  const mark = () => {
    const shown = Object.fromEntries(new URL(panes[0].currentSrc).searchParams);
    for (const [name, value] of Object.entries({ step: 0, ...shown, ...aim })) {
      if (form.elements[name]) form.elements[name].value = value;
    }
    form.submit();
  };
  const nudge = (axis, by) => () => {
    aim[axis] = Math.min(Math.max(aim[axis] + by, 0), 1);
    draw();
  };

  for (const control of [step, outlines, marking]) control.addEventListener("input", draw);
  for (const pane of panes) {
    pane.addEventListener("wheel", (event) => {
      event.preventDefault();
      scroll(-Math.sign(event.deltaY));
    });
  }
  panes[0].addEventListener("click", (event) => {
    if (!marking.checked) return;
    Object.assign(aim, { row: event.offsetY / panes[0].clientHeight, column: event.offsetX / panes[0].clientWidth });
    mark();
  });
  const keys = {
    arrowup: () => scroll(1),
    arrowdown: () => scroll(-1),
    o: () => outlines.click(),
    m: () => marking.click(),
    w: nudge("row", -0.01),
    s: nudge("row", 0.01),
    a: nudge("column", -0.01),
    d: nudge("column", 0.01),
  };
  document.addEventListener("keydown", (event) => {
    const marks = event.key === "Enter" && marking.checked && !event.target.closest("a, button");
    const action = marks ? mark : keys[event.key.toLowerCase()];
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action();
    }
  });
}
