// Parts that are drawn only once they are opened, and stay open over drawings and views.

import { redraw } from "./api.js";
import { h } from "./dom.js";

const states = new Map();

/** `atFirst` counts only the first time, so that nothing closes while it is being read. */
export function isOpen(name, atFirst = false) {
  if (!states.has(name)) states.set(name, atFirst);
  return states.get(name);
}

export const setOpen = (name, open) => states.set(name, open);

/** The row that opens and closes the fold. */
export function opener(name, ...content) {
  const onclick = () => {
    setOpen(name, !isOpen(name));
    redraw();
  };
  return h("button.fold", { "aria-expanded": isOpen(name), onclick }, content);
}
