// A control that decides something takes no tap just after it has appeared or moved on the screen.
// Otherwise a tap that was meant for the card in its place would decide one that nobody has read.

import { STEADY_MS, toast } from "./api.js";

/** For each control that is not yet steady, the timer that ends its wait. */
const waits = new WeakMap();

/**
 * Places are measured on the screen, not in the document: when a card goes, the browser may scroll,
 * and so bring a card under the finger that has not moved in the document at all. They are compared
 * across one drawing only, so the person's own scrolling holds nothing up.
 */
function places() {
  const controls = [...document.querySelectorAll(".decides")];
  const place = (control) => {
    const { x, y } = control.getBoundingClientRect();
    return { x, y, meaning: `${control.textContent} ${control.ariaChecked}` };
  };
  return new Map(controls.map((control) => [control, place(control)]));
}

function hold(control) {
  clearTimeout(waits.get(control));
  const release = () => {
    waits.delete(control);
    control.removeAttribute("aria-disabled");
  };
  waits.set(control, setTimeout(release, STEADY_MS));
}

/** Calls `draw`, and holds every control that this brings, moves or turns into another. */
export function drawSteadily(draw) {
  const before = places();
  draw();
  for (const [control, now] of places()) {
    const was = before.get(control);
    const isSame = was?.meaning === now.meaning && Math.hypot(now.x - was.x, now.y - was.y) <= 2;
    if (!isSame) hold(control);
    if (waits.has(control)) control.setAttribute("aria-disabled", true);
  }
}

export function refuseEarlyTaps() {
  const refuse = (event) => {
    const control = event.target.closest(".decides");
    if (!waits.has(control)) return;
    event.stopPropagation();
    const what = control.matches(".grants") ? "allowed" : "done";
    toast(`Not ${what} yet: it had only just moved or changed. Read it, and press again.`, true);
  };
  document.addEventListener("click", refuse, { capture: true });
}
