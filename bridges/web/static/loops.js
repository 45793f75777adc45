// The backlog and the review: what waits for a decision, what is at work, and what is to come.

import { adding } from "./adding.js";
import { get, url } from "./api.js";
import { h } from "./dom.js";
import { setFlag } from "./flags.js";
import { now, seconds } from "./format.js";
import { askForWords, follow } from "./landing.js";
import { empty, firstFew, section } from "./parts.js";
import { queue } from "./queue.js";
import { card } from "./run.js";
import { latest } from "./slow.js";

export const title = "Loops";

const ABOUT =
  "A loop drives an agent turn by turn until a goal is met, within limits that you set.";
const DAY = 86400;
const LISTED = 100; // the daemon lists no more of the runs that are over

let scrolledTo = "";

async function loadRun(id) {
  const run = await get(url`/loop/runs/${id}`);
  // The files of a run that works may change at any time.
  const moment = run.status === "running" ? now() : `${run.status} ${run.turns} ${run.ended}`;
  return { run, diff: latest(url`/loop/runs/${id}/diff?byFile=1`, moment) };
}

export async function load(id) {
  const opening = id && loadRun(id).catch((error) => error);
  let list, choices;
  try {
    [list, choices] = await Promise.all(["/loop/runs", "/loop/projects"].map(get));
  } catch (error) {
    // In shadow the loop serves no list.
    if (error.code === "DISABLED" || error.code === "NOT_FOUND") return { off: true };
    throw error;
  }
  const { runs } = list;
  follow(runs);
  if (!id) return { ...choices, runs };
  const opened = await opening;
  if (opened instanceof Error) throw opened;
  if (!runs.some((one) => one.runId === opened.run.runId)) runs.push(opened.run);
  return { ...choices, runs, opened };
}

/** For a notice's button that a chat answers with a message. Returns whether it is one. */
export function openInLoops({ plugin, action, id }) {
  if (plugin !== "loop" || !["list", "review", "diff", "continue"].includes(action)) return false;
  const [run] = id.split(":");
  if (action === "continue") askForWords(run);
  scrolledTo = "";
  location.hash = action === "list" ? "#loops" : url`#loops/${run}`;
  return true;
}

/** It has no branch to review, so it would be overlooked among the finished ones. */
const hasJustFailed = (run) =>
  !run.branch &&
  !["done", "cancelled"].includes(run.stopReason) &&
  now() - seconds(run.ended) < DAY;

/** A link from elsewhere may name a run that is far down the page. */
function bringIntoView(id = "") {
  if (id === scrolledTo) return;
  scrolledTo = id;
  queueMicrotask(() => document.getElementById(`run-${id}`)?.scrollIntoView({ block: "nearest" }));
}

export function draw(desk, data, id) {
  if (!data) return null;
  if (data.off) {
    const start = h("button.primary", { onclick: () => setFlag("loop", "on") }, "Turn the loop on");
    return section(
      "Loop runs",
      null,
      h("div.empty", h("strong", "The loop is not on"), h("p", ABOUT), start),
    );
  }
  const openedFor = (run) =>
    run.runId === id && data.opened?.run.runId === id ? data.opened : null;
  const cards = (heading, runs, step, note) => {
    const [shown, more] = firstFew(heading, runs, step, openedFor);
    const drawn = shown.map((run) => card(run, openedFor(run)));
    return runs.length > 0 && section(heading, null, drawn, more || note);
  };
  const having = (...states) => data.runs.filter((run) => states.includes(run.status));
  const settled = (run) => seconds(run.landedAt ?? run.ended);
  const toReview = having("ended").filter((run) => run.toReview);
  const over = having("ended").filter((run) => !run.toReview && !hasJustFailed(run));
  // The oldest first: a run that ends then moves no card, and comes after the one it builds on.
  toReview.sort((a, b) => settled(a) - settled(b));
  over.sort((a, b) => settled(b) - settled(a));
  const isCut = having("ended").length >= LISTED;
  bringIntoView(data.opened?.run.runId);
  return h(
    "div.backlog",
    cards("To review", toReview, 30),
    cards("Failed in the last day", having("ended").filter(hasJustFailed), 5),
    cards("Under way", having("running", "paused"), 30),
    adding(desk, data),
    queue(
      having("queued").sort((a, b) => a.position - b.position),
      openedFor,
    ),
    cards("Finished", over, 5, isCut && h("p.muted", "Older runs are not listed.")),
    !data.runs.length && empty("No loop has run yet", ABOUT),
  );
}
