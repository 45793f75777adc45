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

const isBox = (control) => ["checkbox", "radio"].includes(control.type);

/** The fields with no draft, each under a name that it will have again when it is drawn anew. */
function untied(root) {
  const controls = [...root.querySelectorAll("input, textarea, select")];
  return controls
    .filter((control) => control.holds === undefined)
    .map((control) => {
      const path = [control.name, control.ariaLabel, isBox(control) && control.value];
      for (let node = control; node !== root; node = node.parentNode) path.push(node.key);
      return [path.filter(Boolean).join("\n"), control];
    });
}

const leftBehind = new Map();

/** Before the view changes. This keeps what is in a field that is tied to no draft. */
export function rememberFields(root) {
  for (const [name, control] of untied(root)) {
    const held = isBox(control) ? control.checked : control.value;
    if (held) leftBehind.set(name, held);
  }
}

/** After each drawing, since a view may draw its fields only once its data has come. */
export function recallFields(root) {
  if (!leftBehind.size) return;
  for (const [name, control] of untied(root)) {
    if (leftBehind.has(name)) control[isBox(control) ? "checked" : "value"] = leftBehind.get(name);
    leftBehind.delete(name);
  }
}
