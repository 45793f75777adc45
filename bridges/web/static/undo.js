// An undo, from its plan to its result. Only the plan that is on the screen can be confirmed.

import { patiently, redraw, Refusal, reload, url } from "./api.js";
import { h } from "./dom.js";
import { caveats, explained, fileList, withCode } from "./files.js";
import { capital, count } from "./format.js";

const TO_DO = { deleted: "remove", modified: "change back", added: "bring back" };
const DONE = { deleted: "removed", modified: "changed back", added: "brought back" };
const OUTDATED = "The files had changed, so nothing was undone. This is the new plan.";
const UNSURE = "The daemon did not answer, so this may or may not have been done.";

/**
 * The undo in hand. `place` names the fold that shows it, and `path` and `order` are its request.
 * `reply` is its plan or, once that names a checkpoint, its result.
 */
let current = null;

addEventListener("hashchange", () => {
  if (current?.address !== location.hash) current = null;
});

/** Shows what the request would do. */
export async function planUndo(place, path, order, remark = "") {
  const undo = (current = { place, path, order, remark, address: location.hash, waiting: true });
  redraw();
  try {
    undo.reply = await patiently("POST", path, { ...order, dryRun: true });
  } catch (error) {
    undo.remark = error instanceof Refusal ? error.message : "The daemon did not answer.";
  }
  undo.waiting = false;
  redraw();
}

async function carryOut(undo) {
  if (undo.waiting) return;
  Object.assign(undo, { waiting: true, remark: "" });
  redraw();
  try {
    undo.reply = await patiently("POST", undo.path, { ...undo.order, plan: undo.reply.plan });
  } catch (error) {
    undo.remark = error instanceof Refusal ? error.message : UNSURE;
    if (error.code === "OUTDATED" && undo === current) {
      planUndo(undo.place, undo.path, undo.order, OUTDATED);
    }
  }
  undo.waiting = false;
  reload();
}

function undoTheUndo({ place, reply }) {
  planUndo(place, url`/checkpoints/${reply.checkpoint}/redo`, {});
}

function heading({ reply, waiting, path }) {
  if (!reply) return waiting ? "Working out what an undo would do…" : "Nothing was undone";
  if (reply.checkpoint) {
    const outcome = reply.conflicts.length + reply.inPart.length ? "Partly undone" : "Undone";
    return `${outcome}: ${count(reply.files.length, "file")} restored`;
  }
  if (waiting) return "Undoing…";
  if (!hasSteps(reply)) return reply.conflicts.length ? "Nothing can be undone" : "Nothing to undo";
  return path.endsWith("/redo") ? "Undo the undo?" : "Undo these changes?";
}

const hasSteps = ({ files, folders }) => files.length + folders.length > 0;

function details(reply) {
  const verbs = reply.checkpoint ? DONE : TO_DO;
  const folders = reply.folders.map((folder) => ({ ...folder, path: `${folder.path}/` }));
  const steps = Object.keys(verbs).flatMap((how) =>
    [...reply.files, ...folders].filter((step) => step.change === how),
  );
  const conflicts = Object.entries(reply.reasons).map(([path, why]) => ({
    change: "left",
    path,
    why,
  }));
  const unattributed = reply.unattributed.filter((one) => !Object.hasOwn(reply.reasons, one.path));
  return [
    fileList(steps, (step) => [verbs[step.change], step.path]),
    explained("Conflicts, left unchanged", conflicts),
    explained("Taken back only in part", reply.inPart),
    caveats({ ...reply, unattributed }),
  ];
}

function buttons(undo) {
  const { place, path, order, reply } = undo;
  const button = (selector, label, onclick) => h(selector, { key: label, onclick }, label);
  const isPlan = reply && !reply.checkpoint;
  const close = () => {
    current = null;
    redraw();
  };
  return [
    !reply && button("button", "Try again", () => planUndo(place, path, order)),
    isPlan &&
      hasSteps(reply) &&
      button("button.decides.primary", "Confirm undo", () => carryOut(undo)),
    isPlan &&
      reply.unattributed.length > 0 &&
      button("button", "Include unattributed", () =>
        planUndo(place, path, { ...order, unattributed: true }),
      ),
    reply?.checkpoint && button("button.decides", "Undo the undo", () => undoTheUndo(undo)),
    button("button.decides.quiet", isPlan && hasSteps(reply) ? "Cancel" : "Close", close),
  ];
}

/** The undo in hand, if it belongs to the fold `place`. */
export function undoCard(place) {
  if (current?.place !== place) return null;
  const { reply, remark, waiting, order } = current;
  const isPlan = reply && !reply.checkpoint && hasSteps(reply);
  return h(
    "article.card.undo",
    { key: "undo" },
    h("h4", { "aria-live": "polite" }, heading(current)),
    remark && h("p.caution", { role: "alert" }, withCode(capital(remark))),
    isPlan &&
      order.paths &&
      h("p", "These go back to how they were before the undo, whoever changed them since."),
    isPlan && order.unattributed && h("p", "This includes changes which may be someone else's."),
    reply && details(reply),
    !waiting && h("div.row", buttons(current)),
  );
}
