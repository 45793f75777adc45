// Talks to the daemon, and tells the person how an action went.

import { h, patch } from "./dom.js";

/** The rest of the page asks for a new drawing ("draw") or for new data ("load") here. */
export const wishes = new EventTarget();
export const redraw = () => wishes.dispatchEvent(new Event("draw"));
export const reload = () => wishes.dispatchEvent(new Event("load"));

export class Refusal extends Error {
  constructor(status, { code, message }) {
    super(message);
    Object.assign(this, { status, code });
  }
}

/** A login hands over the key once. It also takes the spent link out of the address bar. */
export function keepKey() {
  const meta = document.querySelector("meta[name=key]");
  if (meta.content) {
    localStorage.loginKey = meta.content;
    history.replaceState(null, "", "/" + location.hash);
  }
  meta.remove();
}

/** When the daemon last answered anything, and whether what the page shows may be out of date. */
export const contact = { heard: 0, stale: false };

export async function request(method, path, body, signal = AbortSignal.timeout(30_000)) {
  const response = await fetch(path, {
    method,
    signal,
    headers: { "Content-Type": "application/json", "X-Nightdesk-Key": localStorage.loginKey ?? "" },
    body: body && JSON.stringify(body),
  });
  const reply = await response.json();
  contact.heard = Date.now();
  if (!response.ok) throw new Refusal(response.status, reply.error);
  return reply;
}

let reads = new AbortController();

export const getUntil = (path, ...signals) =>
  request("GET", path, null, AbortSignal.any([reads.signal, ...signals]));

export const get = (path) => getUntil(path, AbortSignal.timeout(30_000));

/** Reads that hang on a dead link would use up the browser's few connections. */
export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

/** For work that may have to wait for the scan of a large checkout. */
export const patiently = (method, path, body) =>
  request(method, path, body, AbortSignal.timeout(3_600_000));

/** A template tag that keeps each value within its own part of an address. */
export const url = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** For this long after a change under the finger, a tap may still be meant for what was there. */
export const STEADY_MS = 700;

let fading;

export function toast(text, failed = false) {
  const place = document.getElementById("toast");
  // It fades before it goes, so that a late or second tap on it presses nothing beneath.
  const close = () => {
    place.firstChild.classList.add("fading");
    clearTimeout(fading);
    fading = setTimeout(() => patch(place), STEADY_MS);
  };
  patch(
    place,
    h(
      failed ? "div.failed" : "div",
      { onclick: close },
      h("span", text),
      h("button.quiet", "Close"),
    ),
  );
  clearTimeout(fading);
  if (!failed) fading = setTimeout(close, 5000);
}

export const UNSURE =
  "The daemon did not answer, so this may not have been saved. Look again once it is back.";

const underway = new Set();

/** Does something for the person, and says the daemon's own message, or why it failed. */
export async function act(method, path, body, { signal } = {}) {
  if (underway.has(path)) return false;
  underway.add(path);
  try {
    const reply = await request(method, path, body, signal);
    if (reply.message) toast(reply.message);
    return true;
  } catch (error) {
    toast(error instanceof Refusal ? error.message : UNSURE, true);
    return false;
  } finally {
    underway.delete(path);
    reload();
  }
}
