// Small pieces that several views share.

import { contact, redraw, url } from "./api.js";
import { h } from "./dom.js";
import { capital } from "./format.js";

const TONES = {
  good: ["succeeded", "allowed", "answered", "done", "check passed", "merged", "published"],
  busy: ["running", "working", "queued"],
  warn: [
    "waiting",
    "held",
    "blocked",
    "missed",
    "interrupted",
    "expired",
    "at the terminal",
    "not yet taken",
    "not yet run",
    "work left out",
    "conflict",
    "unknown",
    "max-turns",
    "budget-halt",
    "budget",
  ],
  bad: [
    "failed",
    "timed-out",
    "denied",
    "stalled",
    "error",
    "did not arrive",
    "not used",
    "too late",
    "check failed",
    "tests weakened",
    "timeout",
    "turn-timeout",
    "spawn-failure",
    "handle-capture-failure",
    "login-expired",
  ],
};

const PASSING = ["running", "working", "queued", "waiting", "paused", "idle", "at the terminal"];

/** `words` are the daemon's own for the state, where its code is not plain. */
export function badge(state, words) {
  // `states.map(badge)` passes a number.
  const text = typeof words === "string" && words ? words : state.replace(/[-_]/g, " ");
  if (contact.stale && PASSING.includes(state)) {
    return h("span.badge.plain", `Last known: ${text.toLowerCase()}`);
  }
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "plain";
  return h(`span.badge.${tone}`, capital(text));
}

export function section(title, tools, ...content) {
  return h(
    "section",
    { key: title, "aria-label": title },
    h("div.heading", h("h2", { tabindex: -1 }, title), tools),
    content,
  );
}

export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));

/** One of a few values. `options` maps each to its label. */
export function choice(label, options, current, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    h("button", { "aria-pressed": value === String(current), onclick: () => choose(value) }, text),
  );
  return h("div.choice", { role: "group", "aria-label": label }, buttons);
}

export function table(label, headings, rows) {
  return h(
    "div.scroller",
    h(
      "table",
      { "aria-label": label },
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", { scope: "col" }, heading)),
        ),
      ),
      h(
        "tbody",
        rows.map((cells) =>
          h(
            "tr",
            cells.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );
}

export const facts = (...parts) =>
  h(
    "p.facts",
    parts.filter(Boolean).map((part) => h("span", part)),
  );

export const conversationLink = (id, name) => h("a", { href: url`#agents/${id}` }, name);

export const percent = (value, start, end) =>
  `${((100 * (value - start)) / (end - start)).toFixed(3)}%`;

/** Round local times between two moments: at most six. */
export function ticks(start, end) {
  const minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720, 1440].find(
    (step) => (end - start) / 60 / step <= 6.1,
  );
  const date = new Date(start * 1000);
  const found = [];
  for (
    date.setHours(0, 0, 0, 0);
    date / 1000 < end;
    date.setTime(+date + (minutes ?? 1440) * 60_000)
  ) {
    if (date / 1000 >= start) found.push(date / 1000);
  }
  return found;
}

const lengths = new Map();

/** The start of a long list and whatever `isWanted`, and a row that says so and offers more. */
export function firstFew(name, items, step, isWanted) {
  const length = lengths.get(name) ?? step;
  const shown = items.filter((item, index) => index < length || isWanted(item));
  const showMore = () => {
    lengths.set(name, length + 5 * step);
    redraw();
  };
  const more = h(
    "div.row",
    { key: "more" },
    h("span.muted", `Showing ${shown.length} of ${items.length.toLocaleString("en-US")}.`),
    h("button.small", { onclick: showMore }, "Show more"),
  );
  return [shown, shown.length < items.length && more];
}
