// One run's card: all that its review needs, and its turns and diff while it is open.

import { act, url } from "./api.js";
import { diffByFile } from "./diff.js";
import { h } from "./dom.js";
import { atTime, capital, count, exactClock, span, when } from "./format.js";
import { block, output } from "./highlight.js";
import { buttons, continuation, progress, weakensTests } from "./landing.js";
import { badge, facts } from "./parts.js";
import { words } from "./prose.js";
import { cost, withoutMarker } from "./turns.js";

const WARNED = { "left-out": "work left out", conflict: "conflict" };

export const headline = (run) => run.goal.split("\n")[0];
export const projectName = (run) => run.project.split("/").at(-1);

/** What the goal says after its first line. */
export function restOfGoal(run) {
  const rest = run.goal.slice(headline(run).length).trim();
  return rest && h("details", h("summary.reveal", "The rest of the task"), h("p.goal", rest));
}

function turn(one, agent) {
  const reply = withoutMarker(one.reply);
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
        cost({ usd: one.costUsd }),
        one.changed ? "changed files" : "no change",
      ),
    ),
    reply && words(reply, agent),
    one.error && h("p.caution", one.error),
    one.check?.output &&
      h(
        "details",
        h("summary.reveal", "Output of the check"),
        output(one.check.output, `Check of turn ${one.turn}`),
      ),
  );
}

function changes(run, { reply, refusal, at, moment, fetchedFor }) {
  if (refusal) return h("p.caution", `What it has changed is not known: ${refusal}`);
  if (!reply) return h("p.muted", "Reading its changes…");
  if (reply.unknown) return h("p.caution", reply.unknown);
  const remarksOn = (path) =>
    run.warnings
      .filter((one) => one.paths.includes(path))
      .map(({ kind, text }) => ({
        label: WARNED[kind] ?? kind.replace("-", " "),
        tone: kind === "tests-weakened" ? "bad" : "warn",
        text,
      }));
  return [
    facts(
      capital(reply.diffstat),
      (run.status === "running" || fetchedFor !== moment) && `as of ${exactClock(at)}`,
      run.status === "running" && "the run is still at work",
    ),
    diffByFile(run.runId, reply.byFile, remarksOn),
  ];
}

function detail(run, diff) {
  return h(
    "div.grid.inside.stacked",
    h("div", { role: "group", "aria-label": "Changes" }, h("h4", "Changes"), changes(run, diff)),
    h(
      "div",
      h("h4", "Turns"),
      run.history.length
        ? h("ul.list", run.history.map((one) => turn(one, run.agent)))
        : h("p.muted", "No turn has ended yet."),
    ),
  );
}

/** Nothing for a run in the owner's checkout, which never is. */
function confinement({ confined, worktree, unconfinedBecause }) {
  if (confined) return "confined";
  if (unconfinedBecause) return `not confined: ${unconfinedBecause}`;
  return worktree && "not confined";
}

/** A run that has weakened tests never shows as done. */
function badges(run) {
  const state = run.stopReason ?? run.status;
  const weakened = weakensTests(run);
  const names = [
    run.landed,
    !(weakened && state === "done") && state,
    weakened && "tests weakened",
    ...run.warnings.map((one) => WARNED[one.kind]),
  ];
  // What its outcome says after a comma has a badge or a line of its own.
  const inWords = (name) => name === run.stopReason && run.outcome.split(",")[0];
  return [...new Set(names.filter(Boolean))].map((name) => badge(name, inWords(name)));
}

function check({ check, checkPassed, status, turns }) {
  if (!check) return status === "ended" && turns > 0 && h("p.muted", "No check was set.");
  const result = { true: "The check passed: ", false: "The check failed: " }[checkPassed];
  return h("p.muted", result ?? "Check: ", h("code", check));
}

function stopButton(id) {
  const stop = () =>
    confirm(`Stop the run ${id}? What it has changed stays.`) &&
    act("DELETE", url`/loop/runs/${id}`);
  return h("button.deny", { "aria-label": `Stop: ${id}`, onclick: stop }, "Stop");
}

/** `opened` is the whole run and its diff, for the one that the address names. */
export function card(run, opened) {
  const id = run.runId;
  const hasEnded = run.status === "ended";
  const account = opened?.run.account ?? run.account;
  return h(
    run.toReview ? "article.card.review" : "article.card",
    { key: id, id: `run-${id}` },
    h("div.row", h("h3.name", headline(run)), badges(run)),
    facts(
      projectName(run),
      run.agent,
      count(run.turns, "turn"),
      cost({ usd: run.costUsd }),
      run.diffstat,
      hasEnded ? `ended ${atTime(run.ended)}` : `started ${atTime(run.started)}`,
      [h("code", run.branch ?? run.cwd), run.branch && run.base && [" onto ", h("code", run.base)]],
      confinement(run),
    ),
    restOfGoal(opened?.run ?? run),
    (run.stopDetail || !hasEnded) && h("p.muted", capital(run.detailInWords ?? run.doing)),
    check(run),
    run.warnings.map((one) =>
      h(one.kind === "tests-weakened" ? "p.caution.bad" : "p.caution", one.text),
    ),
    run.denied.length > 0 && h("p.caution", `Denied calls:\n${run.deniedInWords.join("\n")}`),
    run.putOff.map((call) => h("p.muted", { key: call.id }, call.text)),
    account && words(account, run.agent),
    run.advice && block(run.advice, "", "Suggested settings"),
    progress(run),
    h(
      "div.row",
      { key: "actions" },
      hasEnded ? buttons(run) : run.offers.includes("stop") && stopButton(id),
      h(
        "a.button",
        {
          href: opened ? "#loops" : url`#loops/${id}`,
          "aria-expanded": Boolean(opened),
          "aria-label": `Turns and diff: ${id}`,
        },
        "Turns and diff",
      ),
      run.conversation &&
        h(
          "a.button",
          { href: url`#agents/${run.conversation}`, "aria-label": `Conversation: ${id}` },
          "Conversation",
        ),
    ),
    continuation(run),
    opened && detail(opened.run, opened.diff),
  );
}
