// What every page does: keys, questions before a loss, copying, printing, and waiting for the node.
import { askFor } from "./requests.js";

const ASK_EVERY_MS = 700;
const COPIED_MS = 1500;

export const isTyping = ({ target }) => target.matches("select, textarea, input:not([type=radio], [type=checkbox], [type=range])");

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const printer = document.querySelector("[data-prints]");
  if (printer && key === "p" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    printer.click();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || event.repeat || isTyping(event))) {
    const controls = [...document.querySelectorAll("[data-key]")];
    controls.find((control) => control.dataset.key === key && control.offsetParent)?.click();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.action === "back") history.back();
  if (target.dataset.copy) {
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
    target.dataset.label ??= target.textContent;
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = target.dataset.label), COPIED_MS);
  }
});

async function follow(banner) {
  let hasTyped = false;
  document.addEventListener("input", () => (hasTyped = true));
  let update = { state: "busy" };
  while (update.state === "busy") {
    await new Promise((resume) => setTimeout(resume, ASK_EVERY_MS));
    update = await askFor(banner.dataset.ask).catch((error) => ({ words: error.message, state: "unknown" }));
    banner.textContent = update.words;
    banner.className = `banner ${update.state === "unknown" ? "problem" : update.state}`;
  }
  if (update.state !== "unknown" && !hasTyped) location.reload();
}

document.querySelectorAll("[data-ask]").forEach(follow);
