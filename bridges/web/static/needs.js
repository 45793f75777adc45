// Besides the approvals, what needs the owner: agents that cannot go on, failures, and the review.

import { get, redraw, url } from "./api.js";
import { h } from "./dom.js";
import { ago, count } from "./format.js";
import { setback } from "./jobs.js";
import { conversationLink, facts } from "./parts.js";

const MOST_REMEMBERED = 500;

/** What this browser has put away, each by what it is and when it happened. */
const putAway = () => JSON.parse(localStorage.putAway ?? "[]");

function dismissal(mark, name) {
  const onclick = () => {
    localStorage.putAway = JSON.stringify([...putAway(), mark].slice(-MOST_REMEMBERED));
    redraw();
  };
  return h("button.decides.quiet.small", { "aria-label": `Dismiss: ${name}`, onclick }, "Dismiss");
}

const card = (selector, key, heading, tool, ...below) =>
  h(`article.card${selector}`, { key }, h("div.row.tight", h("h3.grow", heading), tool), below);

const link = (href, text) => h("a", { href }, text);

/** Whoever drives a run answers for its conversation, and a call that waits has its own card. */
function stuckAgents({ conversations }, stale) {
  const away = putAway();
  const mark = (who) => `${who.id} ${who.turn} ${who.phase}`;
  const isStuck = (who) =>
    who.phase === "terminal" ||
    (!who.run &&
      (["failed", "gone"].includes(who.phase) || (who.phase === "asks" && who.live)) &&
      !away.includes(mark(who)));
  return conversations
    .filter(isStuck)
    .map((who) =>
      card(
        ["failed", "gone"].includes(who.phase) ? ".problem" : ".problem.waits",
        `conversation ${who.id}`,
        conversationLink(who.id, who.name),
        who.phase !== "terminal" && dismissal(mark(who), who.name),
        h("p", stale && "Last known: ", who.words),
        facts(`last heard ${ago(who.seen)}`),
      ),
    );
}

function failedRuns({ failures }) {
  const away = putAway();
  const mark = ({ run, at }) => `${run} ${at}`;
  return failures
    .filter((one) => !away.includes(mark(one)))
    .map((one) =>
      card(
        ".problem",
        `run ${one.run}`,
        link(url`#loops/${one.run}`, one.what),
        dismissal(mark(one), one.what),
        h("p", one.thing),
        facts(ago(one.at)),
      ),
    );
}

function problems({ status, jobs }) {
  const found = [];
  const add = (heading, text, href) =>
    found.push(
      card(".problem", heading, href ? link(href, heading) : heading, null, text && h("p", text)),
    );
  if (status.configError) add("The config was not loaded", status.configError);
  for (const [name, flag] of Object.entries(status.flags)) {
    if (flag.state === "failed") add(`${name} has failed`, flag.error, "#flags");
  }
  for (const job of jobs) {
    const { name, error, paused } = job;
    const wrong = !paused && setback(job);
    if (error) add(`The job ${name} cannot run`, error, url`#jobs/${name}`);
    else if (wrong) add(wrong.heading, wrong.reason, url`#jobs/${name}`);
  }
  return found;
}

function review({ status }) {
  const runs = status.loop?.toReview;
  const button = h("a.button", { href: "#loops" }, "Review");
  return runs ? [card(".review", "review", `${count(runs, "finished run")} to review`, button)] : [];
}

export async function loadNeeds() {
  const parts = await Promise.all(["/conversations?limit=200", "/web/failures"].map(get));
  return Object.assign({}, ...parts);
}

/** A card for each. `needs` is what loadNeeds gave, or null until then. */
export const otherNeeds = (desk, needs) => [
  ...(needs ? [...stuckAgents(needs, desk.stale), ...failedRuns(needs)] : []),
  ...problems(desk),
  ...review(desk),
];
