// The form that adds a task, or a list of them, to the queue.

import { patiently, redraw, Refusal, reload, UNSURE } from "./api.js";
import { h } from "./dom.js";
import { clearDraft, draft, field, setDraft, textBox, tied } from "./drafts.js";
import { count } from "./format.js";
import { section } from "./parts.js";
import { headline } from "./run.js";

const OTHER = "other";
const TEXTS = { check: "Check", setup: "Setup", base: "Base branch", model: "Model" };
const NUMBERS = { maxTurns: "Most turns", maxUsd: "Most dollars" };
const OPTIONS = ["agent", "after", ...Object.keys(TEXTS), ...Object.keys(NUMBERS)];
const MOST_SKIPPED = 20;
const MOST_EARLIER = 200;
// It only decides whether to offer a second button. The daemon reads the list.
const MAY_BE_A_LIST = /^[^\S\n]*(?:[-*+–—•◦‣⁃▪●○·→►➤☐□⬜]|\(?\d+[.)]|\[.?\])/mu;

let sending = false;
let answer = null; // the daemon's to the last try: { text, failed, skipped }

/** Those with settings, then those of runs, then those of the owner's open conversations. */
function knownProjects({ status }, { projects, runs }) {
  const own = status.conversations.filter((who) => !who.host && !who.run);
  const paths = [
    ...projects.map((one) => one.path),
    ...[...runs, ...own].map((one) => one.project),
  ];
  return [...new Set(paths.filter(Boolean))];
}

function options() {
  const given = OPTIONS.map((name) => [name, draft(name).trim()]).filter(([, value]) => value);
  // What is no number goes as it was typed, and the daemon says what is wrong with it.
  const typed = ([name, value]) => [name, name in NUMBERS && isFinite(value) ? +value : value];
  return Object.fromEntries(given.map(typed));
}

async function add(cwd, asList) {
  const text = draft("task");
  if (sending) return;
  sending = true;
  answer = null;
  redraw();
  try {
    const body = { cwd: cwd || null, ...options() };
    const { runs, skipped } = asList
      ? await patiently("POST", "/loop/tasks", { ...body, text })
      : { runs: [await patiently("POST", "/loop/runs", { ...body, goal: text, queue: true })] };
    answer = { text: `Added ${count(runs.length, "task")}.`, skipped };
    clearDraft("task", text);
    setDraft("after", "");
  } catch (error) {
    answer = { text: error instanceof Refusal ? error.message : UNSURE, failed: true };
  }
  sending = false;
  redraw();
  reload();
}

function outcome({ text, failed, skipped = [] }) {
  const lines = skipped
    .slice(0, MOST_SKIPPED)
    .map((one) => `Skipped line ${one.line}, ${one.why}: ${one.text}`);
  if (skipped.length > lines.length) lines.push(`And ${skipped.length - lines.length} more.`);
  return [
    h(failed ? "p.caution.bad" : "p.progress", { role: failed ? "alert" : "status" }, text),
    lines.length > 0 && h("p.caution", lines.join("\n")),
  ];
}

/** A value that was chosen earlier stays on offer, so that the field shows what will be sent. */
function select(name, choices, chosen = draft(name)) {
  const all = new Map(choices);
  if (!all.has(chosen)) all.set(chosen, chosen);
  return h(
    "select",
    { ...tied(name), holds: chosen },
    [...all].map(([value, text]) => h("option", { key: value, holds: value }, text)),
  );
}

function moreOptions({ projects, agents, runs }, cwd) {
  const defaults = projects.find((one) => one.path === cwd) ?? {};
  const earlier = runs
    .filter((run) => run.branch && (run.status !== "ended" || run.toReview))
    .filter((run) => `${cwd}/`.startsWith(`${run.project}/`))
    .slice(0, MOST_EARLIER)
    .map((run) => [run.runId, `${run.runId} ${headline(run).slice(0, 60)}`]);
  const input =
    (inputmode) =>
    ([name, label]) =>
      field(
        label,
        h("input", {
          ...tied(name),
          type: "text",
          inputmode,
          autocapitalize: "off",
          spellcheck: "false",
          placeholder: defaults[name],
        }),
      );
  const set = Object.keys(options()).length;
  const usual = ["", defaults.agent ? `As usual (${defaults.agent})` : "As usual"];
  return h(
    "details",
    h("summary.reveal", "More options", set > 0 && ` (${set} set)`),
    h(
      "div.fields",
      field("Agent", select("agent", [usual, ...agents.map((name) => [name, name])])),
      field("Start from the result of", select("after", [["", "No other run"], ...earlier])),
      Object.entries(TEXTS).map(input("text")),
      Object.entries(NUMBERS).map(input("decimal")),
    ),
  );
}

export function adding(desk, data) {
  const known = knownProjects(desk, data);
  // The order of `known` changes as runs come and go, and the project must not change with it.
  const first = draft("folder") ? OTHER : known[0];
  if (!draft("project") && first) queueMicrotask(() => setDraft("project", first));
  const chosen = draft("project") || first || OTHER;
  const cwd = chosen === OTHER ? draft("folder").trim() : chosen;
  const choices = [...known.map((path) => [path, named(path)]), [OTHER, "Another folder…"]];
  const mayBeList = () => MAY_BE_A_LIST.test(draft("task"));
  const button = (selector, label, asList) =>
    h(selector, { key: label, disabled: sending, onclick: () => add(cwd, asList) }, label);
  const folder = { ...tied("folder"), type: "text", autocapitalize: "off", placeholder: "~/shop" };
  return section(
    "Add a task",
    null,
    h(
      "div.card",
      field(
        "What is to be done",
        textBox("task", "One sentence, or a Markdown list", () => mayBeList() || add(cwd, false)),
      ),
      h(
        "div.row.ends",
        field("Project", select("project", choices, chosen)),
        chosen === OTHER && field("Folder", h("input", folder)),
        mayBeList()
          ? [button("button.primary", "Add each item", true), button("button", "Add as one task")]
          : button("button.primary", "Add"),
      ),
      moreOptions(data, cwd),
      answer && outcome(answer),
    ),
  );
}

/** The name comes first, since a narrow field cuts off the end. */
const named = (path) => `${path.split("/").at(-1)} (${path})`;
