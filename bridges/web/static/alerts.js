// Tells a person who is not looking, or who listens, that something new needs them.

import { redraw } from "./api.js";
import { h, patch, visible } from "./dom.js";

const MOST_AT_ONCE = 3;

let known = null;

export function announce({ approvals, notices }) {
  const items = new Map([
    ...approvals
      .filter((one) => !one.putOff)
      .map((one) => [
        `approval-${one.id}`,
        [one.title, one.command || one.questions[0]?.text || ""],
      ]),
    ...notices
      .filter((one) => one.priority === "important")
      .map((one) => [`notice-${one.id}`, [one.title || "Notice", one.text]]),
  ]);
  const fresh = known ? [...items].filter(([tag]) => !known.has(tag)) : [];
  for (const [tag, shown] of known ?? []) if (!items.has(tag)) shown?.close();
  known = new Map([...items.keys()].map((tag) => [tag, known?.get(tag)]));
  if (!fresh.length) return;
  patch(
    document.getElementById("spoken"),
    fresh.map(([tag, [title]]) => h("p", { key: tag }, title)),
  );
  if (globalThis.Notification?.permission !== "granted" || document.hasFocus()) return;
  for (const [tag, [title, text]] of fresh.slice(0, MOST_AT_ONCE))
    known.set(tag, notify(tag, title, text));
}

function notify(tag, title, text) {
  // Some Linux desktops read markup in the body of a notification.
  const body = visible(text.slice(0, 160)).replaceAll("<", "‹").replaceAll(">", "›");
  try {
    const shown = new Notification(visible(title), { tag, body });
    shown.onclick = () => {
      window.focus();
      location.hash = "";
    };
    return shown;
  } catch {
    return null; // browsers on Android notify only from a service worker
  }
}

export function permissionButton() {
  const ask = () => Notification.requestPermission().then(redraw);
  return (
    globalThis.Notification?.permission === "default" &&
    h("button.quiet.small", { key: "notify", onclick: ask }, "Turn on notifications")
  );
}
