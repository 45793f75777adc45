// What the owner can do with a run that has ended, and what came of it.

import { act, get, redraw, Refusal, reload, request, toast, UNSURE, url } from "./api.js";
import { h } from "./dom.js";
import { clearDraft, draft, field, textBox } from "./drafts.js";
import { capital } from "./format.js";
import { output } from "./highlight.js";

// A merge may check for minutes, and a browser gives one host six connections. So the page soon
// hangs up. The daemon goes on, and the run says what came of it.
const PATIENCE_MS = 4000;
const UNDER_WAY = {
  merge: "Merging: the merged result is checked first. That goes on if you close the page.",
  drop: "Dropping…",
  restore: "Restoring…",
  publish: "Publishing…",
};

const asked = new Map(); // by run, the action whose request is open
const followed = new Set(); // the runs whose landing was last seen under way
const continuing = new Set(); // the runs whose text box is open

function tell({ refusal, landedNote, landed }) {
  if (refusal) toast(refusal.text.split("\n")[0], true);
  else toast(landedNote ?? `${capital(landed ?? "restored")}.`);
}

/** Says what has come of each landing that was under way. */
export function follow(runs) {
  for (const run of runs.filter((one) => !asked.has(one.runId))) {
    if (run.landing) followed.add(run.runId);
    else if (followed.delete(run.runId)) tell(run);
  }
}

async function land(id, action) {
  asked.set(id, action);
  redraw();
  try {
    const patience = AbortSignal.timeout(PATIENCE_MS);
    tell(await request("POST", url`/loop/runs/${id}/${action}`, null, patience));
  } catch (error) {
    if (error instanceof Refusal) toast(error.message.split("\n")[0], true);
    else await lookAgain(id, action);
  }
  asked.delete(id);
  reload();
}

async function lookAgain(id, action) {
  const run = await get(url`/loop/runs/${id}`).catch(() => null);
  if (run?.landing) followed.add(id);
  else if (run?.refusal?.action === action || run?.offers.includes(action) === false) tell(run);
  else toast(UNSURE, true);
}

async function goOn(id) {
  const text = draft(`continue ${id}`);
  if (!(await act("POST", url`/loop/runs/${id}/continue`, { text }))) return;
  continuing.delete(id);
  clearDraft(`continue ${id}`, text);
}

export const askForWords = (id) => continuing.add(id);

export const weakensTests = (run) => run.warnings.some((one) => one.kind === "tests-weakened");

function perform(run, offer) {
  const id = run.runId;
  if (offer === "continue") {
    if (!continuing.delete(id)) continuing.add(id);
    redraw();
    document.querySelector(`#run-${id} textarea`)?.focus();
  } else if (offer === "resolve") {
    act("POST", url`/loop/runs/${id}/resolve`);
  } else if (isMeant(run, offer)) land(id, offer);
}

function isMeant(run, offer) {
  if (offer === "publish") return confirm(`Push ${run.branch}, and open a draft pull request?`);
  if (offer === "merge" && weakensTests(run))
    return confirm("This run has weakened tests. Merge it all the same?");
  return true;
}

/** A notice's button asks what the same button on the run's card asks. */
export async function isMeantOnNotice({ plugin, action, id }) {
  if (plugin !== "loop" || !["merge", "publish"].includes(action)) return true;
  try {
    return isMeant(await get(url`/loop/runs/${id.split(":")[0]}`), action);
  } catch (error) {
    toast(error instanceof Refusal ? error.message : "The daemon did not answer.", true);
    return false;
  }
}

/** A button for each of the run's offers. Only work with nothing against it invites a merge. */
export function buttons(run) {
  const isSound = run.stopReason === "done" && !run.warnings.length && !run.refusal;
  const looks = { resolve: ".primary", merge: isSound ? ".primary" : "", drop: ".deny" };
  return run.offers.map((offer) =>
    h(
      `button${offer === "continue" ? "" : ".decides"}${looks[offer] ?? ""}`,
      {
        key: offer,
        disabled: asked.has(run.runId),
        "aria-label": `${capital(offer)}: ${run.runId}`,
        "aria-expanded": offer === "continue" ? isContinuing(run) : null,
        onclick: () => perform(run, offer),
      },
      capital(offer),
    ),
  );
}

const isContinuing = ({ runId, offers }) =>
  offers.includes("continue") && (continuing.has(runId) || draft(`continue ${runId}`) !== "");

export function continuation(run) {
  const id = run.runId;
  const send = () => goOn(id);
  return (
    isContinuing(run) &&
    h(
      "div.row.ends",
      { key: "continue" },
      field("What the agent is to do next", textBox(`continue ${id}`, "", send)),
      h("button.primary", { "aria-label": `Send: ${id}`, onclick: send }, "Send"),
    )
  );
}

/** The landing that is under way, or what came of the last. */
export function progress(run) {
  const action = run.landing ?? asked.get(run.runId);
  if (action) return h("p.progress", { role: "status" }, UNDER_WAY[action]);
  const [cause, ...more] = run.refusal?.text.split("\n") ?? [];
  const link = { href: run.pullRequest, target: "_blank", rel: "noreferrer" };
  return [
    run.landedNote && h("p", run.landedNote),
    /^https?:\/\//.test(run.pullRequest) && h("p", h("a.button.small", link, "Pull request")),
    cause && h("p.caution.bad", `The ${run.refusal.action} was refused. ${cause}`),
    more.length > 0 && output(more.join("\n").trim(), "Why it was refused"),
  ];
}
