// Calls back whenever the daemon may have something new, and goes on trying while it is down.

import { abandonReads, contact, getUntil } from "./api.js";

const REST_MS = 300;
const LONGEST_RETRY_MS = 5000;
const PATIENCE_MS = 35_000;
// Together, how soon a daemon that has stopped answering is noticed.
const LOOK_MS = 500;
const QUIET_MS = 2000;
const PROBE_MS = 5500;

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
    const poll = () => getUntil(path, signal, AbortSignal.timeout(PATIENCE_MS));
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

/**
 * A frozen daemon or a dead tunnel breaks no connection, so the poll above would just go on waiting.
 * This asks whenever nothing has been heard for a moment, and calls back if that stays so.
 */
export async function watchForSilence(silent) {
  for (;;) {
    await sleep(LOOK_MS);
    const { heard } = contact;
    if (document.hidden || Math.abs(Date.now() - heard) < QUIET_MS) continue;
    await getUntil("/web/changes", AbortSignal.timeout(PROBE_MS)).catch(() => {});
    if (contact.heard === heard) {
      abandonReads();
      silent();
    }
  }
}
