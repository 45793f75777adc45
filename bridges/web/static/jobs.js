// Jobs, the runs of the one that is open, and the log of one run.

import { act, contact, get, reload, url } from "./api.js";
import { h } from "./dom.js";
import { ago, atTime, count, span, when } from "./format.js";
import { block, output } from "./highlight.js";
import { badge, empty, facts, section, table } from "./parts.js";

export const title = "Jobs";

const BAD_ENDS = {
  failed: "failed",
  "timed-out": "ran out of time",
  blocked: "was blocked",
  held: "was held back",
  missed: "was missed",
  interrupted: "was interrupted",
};

let chosen = null;

/** A run that fails at its gate never starts, and one that was not timed was never due. */
const timeOf = (run) => run.started ?? run.due ?? run.created;

/** What is wrong with a job, if anything. A failure stands until a run succeeds. */
export function setback({ name, last, failures, lastFailure, running }) {
  if (failures && last?.id !== lastFailure?.id) {
    const heading = `${name} has not succeeded since ${count(failures, "failed run")}`;
    const reason = lastFailure && `${when(timeOf(lastFailure))}: ${lastFailure.reason}`;
    return { heading, reason };
  }
  if (!BAD_ENDS[last?.state] || (running && !failures)) return null;
  const heading = `The last run of ${name} ${BAD_ENDS[last.state]}`;
  return { heading, reason: last.reason };
}

export async function load(name) {
  if (!name) return {};
  const { runs, kept } = await get(url`/jobs/${name}/runs?limit=200`);
  const run =
    runs.find((one) => one.id === chosen) ??
    runs.find((one) => one.started || one.state === "failed") ??
    runs[0];
  return { runs, kept, run, log: run && (await get(url`/job-runs/${run.id}/log`)).text };
}

function history({ runs, kept, run, log }) {
  if (!runs.length) return h("p.muted", "It has not run yet.");
  const rows = runs.map((one) => [
    when(timeOf(one)),
    [
      badge(one.state),
      facts(
        one.seconds != null && `took ${span(one.seconds)}`,
        one.ended && !one.started && "never started",
        one.attempts > 1 && count(one.attempts, "attempt"),
        one.reason || (one.exit != null && `exit ${one.exit}`),
      ),
    ],
    h(
      "button.small",
      {
        "aria-pressed": one.id === run.id,
        "aria-label": `Log of run ${one.id}`,
        onclick: () => ((chosen = one.id), reload()),
      },
      "Log",
    ),
  ]);
  return h(
    "div.grid.inside",
    h(
      "div.runs",
      table("Runs", ["When", "Result", "Log"], rows),
      h(
        "p.muted",
        runs.length < kept
          ? `${count(runs.length, "run")}, the newest first.`
          : `The newest ${runs.length} runs. Older ones are not kept.`,
      ),
    ),
    h(
      "div",
      h("h4", `Log of ${when(timeOf(run))}`),
      log
        ? output(log, "Log")
        : h("p.muted", run.ended ? "It printed nothing." : "Nothing printed so far."),
    ),
  );
}

function card(job, open, data) {
  const order = (verb, label) =>
    h(
      "button.decides.small",
      {
        "aria-label": `${label}: ${job.name}`,
        onclick: () => act("POST", url`/jobs/${job.name}/${verb}`),
      },
      label,
    );
  const state = job.error
    ? "error"
    : job.running
      ? "running"
      : job.paused
        ? "paused"
        : (job.lastFailure ?? job.last)?.state;
  const wrong = !job.error && setback(job);
  return h(
    "article.card",
    { key: job.name },
    h(
      "div.row",
      h("div.row.name", h("h3", job.name), state && badge(state)),
      !job.error && order("run", "Run now"),
      !job.error && (job.paused ? order("resume", "Resume") : order("pause", "Pause")),
      h(
        "a.button.small",
        {
          href: open ? "#jobs" : url`#jobs/${job.name}`,
          "aria-expanded": open,
          "aria-label": `History: ${job.name}`,
        },
        "History",
      ),
    ),
    facts(
      job.trigger,
      job.next && !contact.stale && `next ${atTime(job.next)}`,
      job.last && `last run ${ago(timeOf(job.last))}: ${job.last.state.replace("-", " ")}`,
      job.runCount ? `started ${count(job.runCount, "time")}` : "never started",
      job.origin === "agent" && "added by an agent",
      job.expires && `expires ${atTime(job.expires)}`,
      job.cwd && h("code", job.cwd),
    ),
    job.text &&
      (job.action === "run"
        ? block(job.text, "bash")
        : h("p", h("b", `${job.action}: `), job.text)),
    job.error && h("p.caution", job.error),
    wrong && h("p.caution", [wrong.heading, wrong.reason].filter(Boolean).join("\n")),
    open && data?.runs && history(data),
  );
}

export function draw({ jobs }, data, name) {
  const example = '[jobs.nightly-tests]\ncron = "0 3 * * *"\nrun = "make test"\ncwd = "~/src/app"';
  return section(
    "Jobs",
    null,
    jobs.map((job) => card(job, job.name === name, data)),
    !jobs.length &&
      h(
        "div.empty",
        h("strong", "No jobs yet"),
        h("p", "Add one to config.toml, and it shows here within seconds."),
        block(example),
      ),
  );
}
