// Calls back whenever the daemon may have something new, and goes on trying while it is down.

import { request } from "./api.js";

const REST_MS = 300;
const RETRY_MS = 1500;
const PATIENCE_MS = 35_000;

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export async function follow(changed) {
  let seq = null;
  let wake;
  document.addEventListener("visibilitychange", () => wake.abort());
  for (;;) {
    const { signal } = (wake = new AbortController());
    const poll = () =>
      request("GET", `/web/changes${seq === null ? "" : `?after=${seq}`}`, null, AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
    try {
      // A browser gives one host six connections, so tabs in the background take turns with one.
      ({ seq } = await (document.hidden && navigator.locks ? navigator.locks.request("poll", { signal }, poll) : poll()));
    } catch {
      seq = null;
    }
    if (!(await changed())) seq = null;
    await sleep(seq === null && !signal.aborted ? RETRY_MS : REST_MS);
  }
}
