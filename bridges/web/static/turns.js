// One turn of a conversation: its prompt, its calls with their verdicts, its reply and its changes.

import { changesFold } from "./changes.js";
import { h } from "./dom.js";
import { withCode } from "./files.js";
import { count, exactClock, seconds, span, usd, when } from "./format.js";
import { output } from "./highlight.js";
import { loadEarlierCalls } from "./history.js";
import { facts } from "./parts.js";
import { quoted, words } from "./prose.js";

const TONES = {
  running: "busy",
  finished: "good",
  succeeded: "good",
  waiting: "warn",
  "put-off": "warn",
  interrupted: "warn",
  failed: "bad",
  refused: "bad",
  blocked: "bad",
  gone: "bad",
};
const LONG_PROMPT = 600;

const tone = (outcome) => TONES[outcome] ?? "plain";

export function cost({ usd: amount, estimated }) {
  if (amount > 0 && amount < 0.005) return `under ${usd(0.01)}`;
  return estimated ? `about ${usd(amount)}` : usd(amount);
}

/** A run's agent ends a reply with such a line to tell the loop whether it is done. */
export const withoutMarker = (reply) =>
  reply.replace(/(^|\n) *NIGHTDESK-(DONE|MORE)-[2-9a-z]{10}\s*$/, "").trimEnd();

/** What follows the colon comes from the call or the agent, and must not read as a verdict. */
function splitResult({ outcome, result }) {
  const [ours, ...theirs] = result.split(": ");
  return ["failed", "blocked"].includes(outcome) ? [ours, theirs.join(": ")] : [result, ""];
}

function call(step) {
  const [result, error] = splitResult(step);
  const isNamed = step.kind === "shell" || `${step.summary} `.startsWith(`${step.tool} `);
  return h(
    `li.call.${tone(step.outcome)}`,
    { key: step.seq },
    h("code.command", !isNamed && h("b", `${step.tool} `), step.summary),
    facts(
      h("b", result),
      step.decision,
      step.actor && `by the subagent ${step.actor}`,
      exactClock(step.at),
      step.seconds >= 1 && span(step.seconds),
    ),
    step.verdict !== "allow" && step.reason && h("p.muted", "The policy: ", withCode(step.reason)),
    error && output(error, "Its error"),
  );
}

function earlierCalls(who, turn) {
  const total = turn.callCount.toLocaleString("en-US");
  const onclick = () => loadEarlierCalls(who.id, turn);
  return (
    turn.calls.length < turn.callCount &&
    h(
      "div.row",
      { key: "earlier" },
      h("span.muted", `The last ${turn.calls.length} of ${total} calls.`),
      h("button.small", { onclick }, "Show earlier calls"),
    )
  );
}

/** What was done and said between its prompt and its last reply, in order. */
function course({ agent }, turn) {
  const parts = [
    ...turn.earlierReplies.map(({ at, text }) => [at, h("li", { key: at }, words(text, agent))]),
    ...turn.messages.map((one) => [
      one.delivered,
      h("li", { key: `message ${one.id}` }, message(one, "The agent got it at this point")),
    ]),
    ...turn.calls.map((step) => [step.at, call(step)]),
  ];
  parts.sort(([a], [b]) => seconds(a) - seconds(b));
  return (
    parts.length > 0 &&
    h(
      "ul.course",
      { "aria-label": `Course of turn ${turn.number}` },
      parts.map(([, part]) => part),
    )
  );
}

function said(key, heading, text) {
  const scrolling =
    text.length > LONG_PROMPT ? { tabindex: 0, role: "region", "aria-label": heading } : {};
  return h("div.said", { key }, h("small", heading), text && h("p", scrolling, text));
}

/** Words that the owner has sent through nightdesk. */
export const message = ({ id, heading, sent, text }, fate) =>
  said(id, `${heading}, ${when(sent)}. ${fate}.`, text);

/** A run's prompt is mostly the loop's standing instructions, so it is folded away. */
function prompt({ origin, heading, prompt: text }) {
  const whole = (heading || text) && said("prompt", heading, text);
  return origin === "run"
    ? h("details", h("summary.reveal", "What its run told it"), whole)
    : whole;
}

function reply({ agent }, turn) {
  const text = turn.origin === "run" ? withoutMarker(turn.reply) : turn.reply;
  if (!text) return null;
  return turn.outcome === "failed" ? quoted(agent, text) : words(text, agent);
}

export function turnCard(who, turn, news) {
  const { number } = turn;
  return h(
    "article.card.turn-card",
    { key: number },
    h(
      "div.row",
      h("h3", number ? `Turn ${number}` : "Before its first turn"),
      h(`span.outcome.${tone(turn.outcome)}`, turn.words),
    ),
    facts(turn.started && when(turn.started), count(turn.callCount, "call"), cost(turn)),
    prompt(turn),
    earlierCalls(who, turn),
    course(who, turn),
    reply(who, turn),
    turn.notes.map((note) => h("p.muted", note)),
    number > 0 && changesFold(who, number, news, turn.callCount === 0),
  );
}
