// Calls back whenever the daemon may have something new, and goes on trying while it is down.

import { request } from "./api.js";

const REST_MS = 300;
const LONGEST_RETRY_MS = 5000;
const PATIENCE_MS = 35_000;

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** `changed` resolves to whether it could load what it wanted. */
export async function follow(changed) {
  let seq = null;
  let failures = 0;
  let wake;
  document.addEventListener("visibilitychange", () => wake.abort());
  for (;;) {
    const { signal } = (wake = new AbortController());
    failures = (await changed()) ? 0 : failures + 1;
    await sleep(Math.min(REST_MS * 2 ** failures, LONGEST_RETRY_MS));
    const path = seq === null || failures ? "/web/changes" : `/web/changes?after=${seq}`;
    const poll = () =>
      request("GET", path, null, AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
    try {
      // A browser gives one host six connections, so tabs in the background take turns with one.
      ({ seq } = await (document.hidden && navigator.locks
        ? navigator.locks.request("poll", { signal }, poll)
        : poll()));
    } catch {
      seq = null;
    }
  }
}
