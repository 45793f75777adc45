// The night by lane.

import { h } from "./dom.js";
import { clock, count, span, weekday, when } from "./format.js";
import { empty, percent, ticks } from "./parts.js";

const STATES = {
  working: "Working",
  waiting: "Waiting for a person",
  paused: "Paused",
  stalled: "Stalled",
};
const MARKS = {
  nudge: "Nudge",
  shadow: "Nudge in shadow",
  failure: "Failure",
  undo: "Undo",
  landing: "Landing",
};
const KINDS = {
  conversation: "Conversation",
  loop: "Loop run",
  job: "Job",
  scripts: "Calls and questions",
};

export function axis(start, end) {
  const label = (moment) =>
    (end - start > 86400 * 1.1 && clock(moment) === "00:00" ? weekday : clock)(moment);
  return h(
    "div.axis",
    { "aria-hidden": true },
    ticks(start, end).map((moment) =>
      h("span", { style: { left: percent(moment, start, end) } }, label(moment)),
    ),
  );
}

function track(lane, start, end) {
  const place = (moment) => percent(moment, start, end);
  return h(
    "span.track",
    { "aria-hidden": true },
    ticks(start, end).map((moment) => h("i.tick", { style: { left: place(moment) } })),
    lane.spans.map((one) =>
      h(`i.span.${one.state}`, {
        title: `${STATES[one.state]}, ${clock(one.start)} to ${clock(one.end)}`,
        style: {
          right: percent(end - one.end, 0, end - start),
          width: percent(one.end - one.start, 0, end - start),
        },
      }),
    ),
    lane.marks.map((mark) =>
      h(`i.mark.${mark.kind}`, {
        title: `${clock(mark.at)} ${mark.text}`,
        style: { left: place(mark.at) },
      }),
    ),
  );
}

function row(lane, start, end) {
  const totals = Object.keys(STATES)
    .filter((state) => state in lane.seconds)
    .map((state) => `${STATES[state]} ${span(lane.seconds[state])}`);
  const link = { job: "#jobs/", loop: "#loops/", conversation: "#events/" }[lane.kind];
  return h(
    "details.lane",
    { key: `${lane.kind} ${lane.id}` },
    h(
      "summary",
      h(
        "span.who",
        h("b.clip", h(`i.dot.${lane.state ?? "idle"}`), lane.label),
        h("small.clip", lane.note || KINDS[lane.kind]),
        h("span.unseen", `. Now: ${STATES[lane.state] ?? "at rest"}. ${totals.join(", ")}.`),
      ),
      track(lane, start, end),
    ),
    h(
      "div.story",
      lane.note && h("p", lane.note),
      h("p.muted", [KINDS[lane.kind], ...totals].join(" · ")),
      h(
        "ul",
        lane.marks.map((mark) => h("li", `${when(mark.at)} · ${MARKS[mark.kind]} · ${mark.text}`)),
      ),
      lane.kind === "conversation" &&
        h("a", { href: `#changes/${encodeURIComponent(lane.id)}` }, "Its changes, and undo"),
      link &&
        h(
          "a",
          { href: link + encodeURIComponent(lane.id) },
          lane.kind === "conversation" ? "Its events" : "Its history",
        ),
    ),
  );
}

export function timeline({ start, end, lanes, hidden, shortened }) {
  if (!lanes.length) {
    return empty(
      "No activity in this time",
      "Conversations, loop runs and jobs each get a lane here. ",
      h("code", "nightdesk attach"),
      " connects your agents.",
    );
  }
  return h(
    "div.card.timeline",
    axis(start, end),
    lanes.map((lane) => row(lane, start, end)),
    h(
      "p.legend",
      { "aria-hidden": true },
      Object.entries(STATES).map(([state, label]) => h("span", h(`i.span.${state}`), label)),
      Object.entries(MARKS).map(([kind, label]) => h("span", h(`i.mark.${kind}`), label)),
    ),
    shortened &&
      h("p.muted", `There are too many events to draw, so this starts at ${when(start)}.`),
    hidden > 0 && h("p.muted", `Not shown: ${count(hidden, "lane")} with older activity.`),
  );
}
