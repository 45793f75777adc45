// Loop runs, and the turns and diff of the one that is open.

import { act, get, url } from "./api.js";
import { h } from "./dom.js";
import { setFlag } from "./flags.js";
import { capital, count, span, usd, when } from "./format.js";
import { block, output } from "./highlight.js";
import { badge, empty, facts, section } from "./parts.js";

export const title = "Loops";

let last = {};

export async function load(id) {
  let runs;
  try {
    ({ runs } = await get("/loop/runs"));
  } catch (error) {
    // In shadow the loop serves no list.
    if (error.code === "DISABLED" || error.code === "NOT_FOUND") return { off: true };
    throw error;
  }
  if (!id) return { runs };
  const run = await get(url`/loop/runs/${id}`);
  // The diff of a live run costs a pass over its whole checkout, so it follows the turns.
  const moment = `${id} ${run.history.length} ${run.status}`;
  if (last.moment !== moment) last = { moment, ...(await get(url`/loop/runs/${id}/diff`)) };
  return { runs, run, diff: last.diff };
}

function turn(one) {
  return h(
    "li.turn",
    { key: one.turn },
    h(
      "div.row",
      h("b", `Turn ${one.turn}`),
      one.outcome !== "finished" && badge(one.outcome),
      one.check && badge(one.check.passed ? "check passed" : "check failed"),
      facts(
        when(one.started),
        span(one.seconds),
        usd(one.costUsd),
        one.changed ? "changed files" : "no change",
      ),
    ),
    one.reply && h("p", one.reply),
    one.error && h("p.caution", one.error),
    one.check?.output &&
      h(
        "details",
        h("summary.reveal", "Output of the check"),
        output(one.check.output, `Check of turn ${one.turn}`),
      ),
  );
}

function detail({ run, diff }) {
  return h(
    "div.grid.inside",
    h(
      "div",
      h("h4", "Turns"),
      run.history.length
        ? h("ul.list", run.history.map(turn))
        : h("p.muted", "No turn has ended yet."),
    ),
    h(
      "div",
      h("h4", "Changes"),
      diff ? block(diff, "diff", "Changes") : h("p.muted", "No file has changed."),
    ),
  );
}

/** Nothing for a run in the owner's checkout, which never is. */
function confinement({ confined, worktree, unconfinedBecause }) {
  if (confined) return "confined";
  if (unconfinedBecause) return `not confined: ${unconfinedBecause}`;
  return worktree && "not confined";
}

function card(run, open, data) {
  const id = run.runId;
  const leavesOut = run.warnings.some((warning) => warning.kind === "left-out");
  const state = run.stopReason ?? run.status;
  const stop = () =>
    confirm(`Stop the run ${id}? What it has changed stays.`) &&
    act("DELETE", url`/loop/runs/${id}`, null, `${id} is stopped.`);
  return h(
    "article.card",
    { key: id },
    h(
      "div.row",
      h("div.row.name", h("h3", `Loop ${id}`), badge(state), leavesOut && badge("work left out")),
      run.status !== "ended" &&
        h("button.small.deny", { "aria-label": `Stop: ${id}`, onclick: stop }, "Stop"),
      h(
        "a.button.small",
        {
          href: open ? "#loops" : url`#loops/${id}`,
          "aria-expanded": open,
          "aria-label": `Turns and diff: ${id}`,
        },
        "Turns and diff",
      ),
    ),
    facts(
      run.agent,
      `${run.turns} of ${count(run.maxTurns, "turn")}`,
      usd(run.costUsd),
      `started ${when(run.started)}`,
      h("code", run.branch ?? run.cwd),
      run.diffstat,
      confinement(run),
    ),
    h("p", run.goal),
    (run.stopDetail || run.status !== "ended") &&
      h("p.muted", capital(run.stopDetail ?? run.doing)),
    run.warnings.length > 0 && h("p.caution", run.warnings.map((one) => one.text).join("\n")),
    run.denied.length > 0 && h("p.caution", `Denied calls:\n${run.denied.join("\n")}`),
    run.putOff.map((call) => h("p.muted", { key: call.id }, call.text)),
    open && data.run && detail(data),
  );
}

export function draw(_, data, id) {
  if (!data) return null;
  const about =
    "A loop drives an agent turn by turn until a goal is met, within limits that you set. ";
  if (data.off) {
    const start = h("button.primary", { onclick: () => setFlag("loop", "on") }, "Turn the loop on");
    return section(
      "Loop runs",
      null,
      h("div.empty", h("strong", "The loop is not on"), h("p", about), start),
    );
  }
  return section(
    "Loop runs",
    null,
    data.runs.map((run) => card(run.runId === id ? data.run : run, run.runId === id, data)),
    !data.runs.length &&
      empty(
        "No loop has run yet",
        about,
        h("code", "nightdesk loop --help"),
        " shows how to start one.",
      ),
  );
}
