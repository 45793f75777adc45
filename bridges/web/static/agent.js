// One conversation: how it stands, its cards, a message box, its changes and its turns.

import { act, url } from "./api.js";
import { card } from "./approvals.js";
import { changesFold, loadChanges } from "./changes.js";
import { h } from "./dom.js";
import { withCode } from "./files.js";
import { ago, count } from "./format.js";
import { loadAccount, loadEarlierTurns } from "./history.js";
import { messageBox } from "./message.js";
import { facts, section } from "./parts.js";
import { latest } from "./slow.js";
import { cost, message, turnCard } from "./turns.js";

const PHASES = {
  working: ["busy", "Working"],
  card: ["warn", "Needs you"],
  terminal: ["warn", "At its terminal"],
  paused: ["warn", "Paused"],
  stopping: ["warn", "Stopping"],
  idle: ["good", "Idle"],
  asks: ["warn", "Has a question"],
  failed: ["bad", "Failed"],
  stopped: ["plain", "Stopped"],
  unheard: ["warn", "Silent"],
  gone: ["bad", "Gone"],
  ended: ["plain", "Ended"],
};

export const address = (id, turn) => (turn ? url`#agents/${id}/${turn}` : url`#agents/${id}`);

function read(argument) {
  const [id, turn] = argument.split("/");
  return { id, turn: turn || null };
}

export async function load(argument) {
  const { id, turn } = read(argument);
  const [account, news] = await Promise.all([loadAccount(id, turn), loadChanges(id, turn)]);
  return { account, news };
}

/** Who it is and how it stands, in the list and at the head of its own view. */
export function standing(who, heading, desk, more) {
  const [tone, phase] = desk.stale ? ["plain", "Not known"] : PHASES[who.phase];
  return [
    h(
      "div.row.tight.top",
      h(`${heading}.grow`, { tabindex: heading === "h2" ? -1 : null }, who.name),
      h(`span.badge.${tone}`, phase),
    ),
    facts(
      count(who.turn, "turn"),
      cost(who),
      `heard ${ago(who.seen)}`,
    ),
    more,
    h("p.state", desk.stale && "When last heard of: ", withCode(who.words)),
  ];
}

/** Jobs have runs too. */
const isLoopRun = (run) => run && latest(url`/loop/runs/${run}`, "once").reply;

/** Stop stands above all that changes while the agent works, so that it keeps its place. */
function topRow(who) {
  const stop = () => act("POST", url`/conversations/${who.id}/stop`);
  return h(
    "div.row.ways",
    h("a", { href: "#agents" }, "All agents"),
    isLoopRun(who.run) && h("a", { href: url`#loops/${who.run}` }, "Its run in Loops"),
    who.canStop && h("button.decides.deny", { onclick: stop }, "Stop"),
  );
}

function head(desk, { conversation: who, queued }) {
  const task = !who.name.includes(who.task) && h("p", h("small", "Its task: "), who.task);
  return h(
    "article.card.standing",
    { key: "standing" },
    standing(who, "h2", desk, task),
    messageBox(who),
    queued.map((one) => message(one, "The agent has not got it yet")),
  );
}

function neighbours(who, turn) {
  const link = (label, number) => h("a.button.small", { href: address(who.id, number) }, label);
  return h(
    "div.row",
    turn > 1 && link(`Turn ${turn - 1}`, turn - 1),
    turn < who.turn && link(`Turn ${turn + 1}`, turn + 1),
    link("All turns"),
  );
}

export function draw(desk, { account, news }, argument) {
  const { turn } = read(argument);
  const { conversation: who, turns, older, removed } = account;
  const cards = desk.approvals
    .filter((approval) => approval.conversation === who.id)
    .map((approval) => card(approval, desk.answered[approval.id], { linked: false }));
  const earlier = () => loadEarlierTurns(account);
  return h(
    "div.conversation",
    { key: who.id },
    topRow(who),
    head(desk, account),
    cards.length > 0 && section("Needs you", null, cards),
    !turn && who.turn > 0 && h("div.card.folded", { key: "changes" }, changesFold(who, null, news)),
    section(
      turn ? "One turn" : "Turns",
      turn ? neighbours(who, Number(turn)) : turns.length > 1 && h("small", "The newest first"),
      turns.toReversed().map((one) => turnCard(who, one, news)),
      !turns.length && !removed && h("p.muted", "It has had no turn yet."),
      older !== null && h("button", { key: "earlier", onclick: earlier }, "Show earlier turns"),
      removed && h("p.muted", removed),
    ),
  );
}
