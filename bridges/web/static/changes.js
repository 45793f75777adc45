// What a conversation has changed, in one turn or in all, with its undo. It is a fold in the
// conversation's view, which the addresses #changes/ID and #changes/ID/TURN open.

import { get, url } from "./api.js";
import { diffByFile, withListed } from "./diff.js";
import { h } from "./dom.js";
import { caveats, withCode } from "./files.js";
import { isOpen, opener, setOpen } from "./folds.js";
import { capital, exactClock } from "./format.js";
import { facts } from "./parts.js";
import { latest } from "./slow.js";
import { planUndo, undoCard } from "./undo.js";

const foldName = (id, turn) => (turn ? url`changes-${id}-${turn}` : url`changes-${id}`);

const changesOf = (id, turn, news) =>
  latest(url`/conversations/${id}/changes?byFile=1` + (turn ? url`&turn=${turn}` : ""), news);

function startUndo(id, turn) {
  const order = { turn: turn && Number(turn) };
  planUndo(foldName(id, turn), url`/conversations/${id}/undo`, order);
}

/** For the buttons Diff and Undo of a notice. */
export function openChanges({ action, conversation: id, turn }) {
  location.hash = turn ? url`#changes/${id}/${turn}` : url`#changes/${id}`;
  if (action === "undo") startUndo(id, turn);
}

let arrivedAt = ""; // the address whose fold has been opened
let toScrollTo = "";

addEventListener("hashchange", () => (arrivedAt = ""), { capture: true });

/** Resolves to a value that differs whenever its changes may, since those are slow to read. */
export async function loadChanges(name, turn) {
  const { id, news } = await get(url`/web/conversations/${name}`);
  if (location.hash.startsWith("#changes/") && arrivedAt !== location.hash) {
    arrivedAt = location.hash;
    toScrollTo = foldName(id, turn);
    setOpen(toScrollTo, true);
    changesOf(id, turn, news);
  }
  return news;
}

function content(who, turn, { reply: changes, refusal, at, moment, fetchedFor }) {
  if (refusal) return h("p.caution", { role: "alert" }, withCode(capital(refusal)));
  if (!changes) return h("p.muted", "Reading its changes…");
  const undone = new Set(changes.undone.map((path) => path.toWellFormed()));
  const canUndo = changes.files.length > changes.undone.length || changes.unattributed.length > 0;
  const isAll = !changes.unattributed.length && !changes.leftOut.length;
  const heading =
    changes.files.length || isAll ? capital(changes.diffstat) : "No changes that can be undone";
  const isUnderWay = ["working", "waiting"].includes(who.state) && (turn ?? who.turn) === who.turn;
  const remarksOn = (path) =>
    undone.has(path.toWellFormed()) ? [{ label: "undone", tone: "plain" }] : [];
  const name = foldName(who.id, turn);
  return [
    h(
      "div.row.tight",
      { key: "diffstat" },
      h(
        "div.grow",
        h("h4", heading),
        facts(
          changes.checkout && h("code", changes.checkout),
          (isUnderWay || fetchedFor !== moment) && `as of ${exactClock(at)}`,
          isUnderWay && "the turn is not over",
        ),
      ),
      canUndo && h("button", { onclick: () => startUndo(who.id, turn) }, "Undo"),
    ),
    undoCard(name),
    diffByFile(name, withListed(changes.byFile, changes.files), remarksOn),
    caveats(changes),
  ];
}

/** With `isUnlikely`, it is drawn only if an address has opened it. */
export function changesFold(who, turn, news, isUnlikely = false) {
  const name = foldName(who.id, turn);
  if (isUnlikely && !isOpen(name)) return null;
  const changes = isOpen(name) && changesOf(who.id, turn, news);
  if (toScrollTo === name && (changes.reply || changes.refusal)) {
    toScrollTo = "";
    queueMicrotask(() => document.getElementById(name)?.scrollIntoView());
  }
  const label = turn ? `Changes of turn ${turn}` : "Changes of all turns";
  return h(
    "div.changes",
    { key: name, id: name, role: "group", "aria-label": label },
    opener(name, h("b", label)),
    changes && content(who, turn, changes),
  );
}
