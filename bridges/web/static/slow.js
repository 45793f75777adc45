// Data that may cost a pass over a checkout. A view is drawn without it, and again when it comes.

import { patiently, redraw, Refusal } from "./api.js";
import { now } from "./format.js";
import { sleep } from "./live.js";

const MOST_KEPT = 20;
const REST_FACTOR = 5;
const LONGEST_REST = 5;

const known = new Map();

addEventListener("hashchange", () => known.size > MOST_KEPT && known.clear());

async function fetchWhileDue(path, entry) {
  entry.busy = true;
  while (entry.fetchedFor !== entry.moment) {
    const [at, fetchedFor] = [now(), entry.moment];
    let rest = LONGEST_REST;
    try {
      Object.assign(entry, { reply: await patiently("GET", path), refusal: "", at, fetchedFor });
      rest = Math.min((now() - at) * REST_FACTOR, rest);
    } catch (error) {
      if (error instanceof Refusal)
        Object.assign(entry, { reply: null, refusal: error.message, fetchedFor });
    }
    redraw();
    await sleep(rest * 1000);
  }
  entry.busy = false;
}

/**
 * The latest that is known of `path`: its `reply` and the time `at` which that was asked for, or
 * its `refusal`, or neither yet. It is fetched anew whenever `moment` is not its `fetchedFor`.
 */
export function latest(path, moment) {
  if (!known.has(path)) known.set(path, {});
  const entry = Object.assign(known.get(path), { moment });
  if (!entry.busy) fetchWhileDue(path, entry);
  return entry;
}
