// Fields whose text outlasts a new drawing, another view and a reload of the tab.

import { redraw } from "./api.js";
import { h } from "./dom.js";

const PAUSE_MS = 150; // in the typing, after which a text box is drawn anew

let typing;

export const draft = (name) => sessionStorage.getItem(`draft ${name}`) ?? "";

function store(name, text) {
  if (text) sessionStorage.setItem(`draft ${name}`, text);
  else sessionStorage.removeItem(`draft ${name}`);
}

export function setDraft(name, text) {
  store(name, text);
  redraw();
}

/** Once `sent` is stored. What has been typed since then stays. */
export function clearDraft(name, sent) {
  if (draft(name) === sent) setDraft(name, "");
}

/** The attributes that tie an input, a text area or a select to its draft. */
export const tied = (name) => ({
  holds: draft(name),
  oninput: (event) => setDraft(name, event.target.value),
});

export const field = (label, control) =>
  h("label.field", { key: label }, h("span", label), control);

/** Ctrl+Enter or Cmd+Enter calls `send`. */
export function textBox(name, placeholder, send) {
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send();
  };
  const oninput = (event) => {
    store(name, event.target.value);
    clearTimeout(typing);
    typing = setTimeout(redraw, PAUSE_MS);
  };
  const rows = Math.min(Math.max(draft(name).split("\n").length, 2), 12);
  return h("textarea", { holds: draft(name), placeholder, rows, oninput, onkeydown });
}
