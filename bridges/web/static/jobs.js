// Jobs, the runs of the one that is open, and the log of one run.

import { act, get, reload, url } from "./api.js";
import { h } from "./dom.js";
import { ago, count, span, when } from "./format.js";
import { block, output } from "./highlight.js";
import { badge, empty, facts, section, table } from "./parts.js";

export const title = "Jobs";
export const BAD_ENDS = ["failed", "timed-out", "blocked", "held", "missed", "interrupted"];

let chosen = null;

export async function load(name) {
  if (!name) return {};
  const { runs } = await get(url`/jobs/${name}/runs`);
  const run = runs.find((one) => one.id === chosen) ?? runs.find((one) => one.started);
  return { runs, run, log: run && (await get(url`/job-runs/${run.id}/log`)).text };
}

function history({ runs, run, log }) {
  if (!runs.length) return h("p.muted", "It has not run yet.");
  const rows = runs.map((one) => [
    when(one.started ?? one.due),
    badge(one.state),
    one.seconds != null && span(one.seconds),
    one.reason || (one.exit != null && `exit ${one.exit}`),
    one.started &&
      h(
        "button.small",
        {
          "aria-pressed": one.id === run?.id,
          "aria-label": `Log of run ${one.id}`,
          onclick: () => ((chosen = one.id), reload()),
        },
        "Log",
      ),
  ]);
  return h(
    "div.grid.inside",
    table("Runs", ["When", "Result", "Took", "Detail", "Log"], rows),
    run &&
      h(
        "div",
        h("h4", `Log of ${when(run.started)}`),
        log ? output(log, "Log") : h("p.muted", "It printed nothing."),
      ),
  );
}

function card(job, open, data) {
  const order = (verb, label, done) =>
    h(
      "button.small",
      {
        "aria-label": `${label}: ${job.name}`,
        onclick: () => act("POST", url`/jobs/${job.name}/${verb}`, null, done),
      },
      label,
    );
  const state = job.error
    ? "error"
    : job.running
      ? "running"
      : job.paused
        ? "paused"
        : job.last?.state;
  return h(
    "article.card",
    { key: job.name },
    h(
      "div.row",
      h("div.row.name", h("h3", job.name), state && badge(state)),
      !job.error && order("run", "Run now", `${job.name} is queued.`),
      !job.error &&
        (job.paused
          ? order("resume", "Resume", `${job.name} is resumed.`)
          : order("pause", "Pause", `${job.name} is paused.`)),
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
      job.next && `next ${when(job.next)}`,
      job.last?.started && `last ran ${ago(job.last.started)}`,
      count(job.runCount, "run"),
      job.origin === "agent" && "added by an agent",
      job.expires && `expires ${when(job.expires)}`,
      job.cwd && h("code", job.cwd),
    ),
    job.text &&
      (job.action === "run"
        ? block(job.text, "bash")
        : h("p", h("b", `${job.action}: `), job.text)),
    job.error && h("p.caution", job.error),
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
