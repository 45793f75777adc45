// Keyboard shortcuts. index.html lists them.

import { h, patch } from "./dom.js";

const NUMBERED = ["tonight", "spend", "jobs", "loops", "flags", "events", "agents", "rules"];

const dialog = document.querySelector("dialog");
const enabled = document.getElementById("use-keys");

export const showKeys = () => dialog.showModal();

function select(step) {
  const cards = [...document.querySelectorAll(".approval")];
  const at = cards.indexOf(document.activeElement.closest(".approval"));
  const card = cards[at < 0 ? 0 : at + step];
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

/** A card that has been scrolled out of sight is first brought back. */
function decide(control) {
  if (!control) return;
  const card = control.closest(".approval");
  const { top, bottom } = card.getBoundingClientRect();
  if (bottom > 0 && top < innerHeight) control.click();
  else card.scrollIntoView({ block: "nearest" });
}

export function listenForKeys(views, go) {
  const numbered = NUMBERED.map((name, index) => [index + 1, name]);
  patch(
    document.getElementById("view-keys"),
    numbered.map(([number, name]) => h("span", h("kbd", number), ` ${views[name].title}`)),
  );
  const inCard = (selector) => document.activeElement.closest(".approval")?.querySelector(selector);
  const shortcuts = {
    j: () => select(1),
    k: () => select(-1),
    a: () => decide(inCard(".allow")),
    d: () => decide(inCard(".deny")),
    r: () => inCard(".reason")?.focus(),
    "?": showKeys,
    "/": () => {
      if (!document.querySelector(".search")) go("events");
      document.querySelector(".search")?.focus();
    },
    ...Object.fromEntries(numbered.map(([number, name]) => [number, () => go(name)])),
  };
  enabled.checked = localStorage.shortcuts !== "off";
  enabled.onchange = () => (localStorage.shortcuts = enabled.checked ? "on" : "off");
  document.getElementById("close-keys").onclick = () => dialog.close();
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input[type=text], input[type=search], textarea, select");
    if (typing && event.key === "Escape") event.target.closest(".approval, main").focus();
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (
      typing ||
      modified ||
      event.repeat ||
      dialog.open ||
      !enabled.checked ||
      !shortcuts[event.key]
    )
      return;
    event.preventDefault();
    shortcuts[event.key]();
  });
}
