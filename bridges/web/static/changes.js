// What a conversation has changed: #changes/ID, or #changes/ID/TURN.

import { get, patiently, url } from "./api.js";
import { h } from "./dom.js";
import { caveats, fileList } from "./files.js";
import { capital } from "./format.js";
import { block } from "./highlight.js";
import { facts, section } from "./parts.js";
import { planUndo, undoCard } from "./undo.js";

export const title = "Changes";

let last = {};

const address = (id, turn) => (turn ? url`#changes/${id}/${turn}` : url`#changes/${id}`);

function read(argument) {
  const [id, turn] = argument.split("/");
  return { id, turn: turn || null };
}

function startUndo(id, turn) {
  const order = { turn: turn && Number(turn) };
  planUndo(address(id, turn), url`/conversations/${id}/undo`, order);
}

/** For the buttons Diff and Undo of a notice. */
export function openChanges({ action, conversation, turn }) {
  location.hash = address(conversation, turn);
  scrollTo(0, 0);
  if (action === "undo") startUndo(conversation, turn);
}

export async function load(argument) {
  const { id, turn } = read(argument);
  const who = await get(url`/web/conversations/${id}`);
  // The changes cost a pass over the checkout, so they are fetched only when there is news.
  const moment = `${argument} ${who.news}`;
  if (last.moment === moment) return { who, changes: last.changes };
  const path = url`/conversations/${id}/changes?diff=1` + (turn ? url`&turn=${turn}` : "");
  try {
    last = { moment, changes: await patiently("GET", path) };
    return { who, changes: last.changes };
  } catch (error) {
    if (!error.status) throw error;
    return { who, refusal: error.message };
  }
}

function turns(id, turn, total) {
  const link = (label, number) => h("a.button.small", { href: address(id, number) }, label);
  const shown = Number(turn);
  return h(
    "div.row",
    shown > 1 && link(`Turn ${shown - 1}`, shown - 1),
    shown > 0 && shown < total && link(`Turn ${shown + 1}`, shown + 1),
    total > 1 && (turn ? link("All turns", null) : link(`Turn ${total}`, total)),
  );
}

function card(id, turn, changes) {
  const undone = new Set(changes.undone);
  const canUndo = changes.files.length > undone.size || changes.unattributed.length > 0;
  const isAll = !changes.unattributed.length && !changes.leftOut.length;
  return h(
    "article.card",
    { key: "changes" },
    h(
      "div.row",
      h(
        "h3.grow",
        changes.files.length || isAll ? capital(changes.diffstat) : "No changes that can be undone",
      ),
      canUndo && h("button.small", { onclick: () => startUndo(id, turn) }, "Undo"),
    ),
    facts(changes.checkout && h("code", changes.checkout)),
    fileList(changes.files, ({ path, change }) => [change, path, undone.has(path) && "Undone"]),
    caveats(changes),
    changes.diff && block(changes.diff, "diff", "Diff"),
  );
}

export function draw(_, data, argument) {
  if (!data) return null;
  const { id, turn } = read(argument);
  const { who, changes, refusal } = data;
  return section(
    `Changes of ${turn ? `turn ${turn}` : "all turns"} of ${who.label}`,
    turns(id, turn, who.turns),
    undoCard(address(id, turn)),
    refusal ? h("p.caution", { role: "alert" }, capital(refusal)) : card(id, turn, changes),
  );
}
