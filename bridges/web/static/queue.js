// The tasks that wait their turn.

import { act, url } from "./api.js";
import { h } from "./dom.js";
import { draft, tied } from "./drafts.js";
import { capital } from "./format.js";
import { facts, firstFew, section } from "./parts.js";
import { headline, projectName, restOfGoal } from "./run.js";

const SHOWN = 20;

function row(run, length, opened) {
  const { runId: id, position } = run;
  const needsOwner = run.offers.includes("release");
  const button = (selector, name, onclick, { text = name, disabled = false } = {}) =>
    h(selector, { key: name, "aria-label": `${name}: ${id}`, disabled, onclick }, text);
  const mover = (name, text, to) =>
    button("button.small", name, () => act("POST", url`/loop/runs/${id}/move`, { position: to }), {
      text,
      disabled: to === position || to < 1 || to > length,
    });
  const release = () => act("POST", url`/loop/runs/${id}/release`);
  const cancel = () =>
    confirm(`Cancel this task?\n\n${headline(run)}`) && act("DELETE", url`/loop/runs/${id}`);
  return h(
    "li.task",
    { key: id, id: `run-${id}` },
    h(
      "div.row",
      h("span.place", position),
      h(
        "div.grow",
        h("h3", headline(run)),
        facts(
          projectName(run),
          run.agent,
          h("code", id),
          run.turns > 0 && "continued",
          run.after && `after ${run.after}`,
          run.job && `job ${run.job}`,
        ),
      ),
      h(
        "div.row",
        needsOwner && button("button.small.primary.decides", "Release", release),
        mover("Move to the top", "First", 1),
        mover("Move up", "↑", position - 1),
        mover("Move down", "↓", position + 1),
        button("button.small.deny", "Cancel", cancel),
      ),
    ),
    run.waitsFor &&
      h(needsOwner ? "p.caution" : "p.muted", capital(run.doing.replace(/^queued: /, ""))),
    restOfGoal(opened?.run ?? run),
  );
}

/** `openedFor` gives the whole of the run that the address names. */
export function queue(runs, openedFor) {
  if (!runs.length) return null;
  const isLong = runs.length > SHOWN;
  const words = isLong ? draft("queue").toLowerCase().split(/\s+/) : [];
  const found = runs.filter((run) => {
    const text = `${run.runId} ${run.goal} ${projectName(run)} ${run.doing}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  // One that needs the owner is not left out for being far down, unless the whole queue is held.
  const isWanted = (run) => openedFor(run) || run.waitsFor === "failed";
  const [shown, more] = firstFew("queue", found, SHOWN, isWanted);
  const held = runs.filter((run) => run.waitsFor === "held").length;
  const releaseAll = () => act("POST", "/loop/release");
  const search = { type: "search", "aria-label": "Find a task", placeholder: "Find a task" };
  return section(
    "Queue",
    [
      h("span.grow.muted", `${runs.length.toLocaleString("en-US")} queued`),
      held > 1 && h("button.small.decides", { onclick: releaseAll }, `Release all ${held}`),
      isLong && h("input.search", { ...tied("queue"), ...search }),
    ],
    found.length
      ? h(
          "ul.card.list",
          shown.map((run) => row(run, runs.length, openedFor(run))),
        )
      : h("p.muted", "No queued task has these words."),
    more,
  );
}
