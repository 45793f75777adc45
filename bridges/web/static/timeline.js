// The night by lane.

import { h } from "./dom.js";
import { clock, count, now, span, weekday, when } from "./format.js";
import { conversationLink, empty, percent, ticks } from "./parts.js";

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

function track(lane, { start, end, outages }) {
  const place = (moment) => percent(moment, start, end);
  const bar = (selector, words, stretch) =>
    h(selector, {
      title: `${words}, ${clock(stretch.start)} to ${clock(stretch.end)}`,
      style: {
        right: percent(end - stretch.end, 0, end - start),
        width: percent(stretch.end - stretch.start, 0, end - start),
      },
    });
  return h(
    "span.track",
    { "aria-hidden": true },
    ticks(start, end).map((moment) => h("i.tick", { style: { left: place(moment) } })),
    lane.spans.map((one) => bar(`i.span.${one.state}`, STATES[one.state], one)),
    outages.filter((one) => one.here).map((one) => bar("i.outage", one.text, one)),
    lane.marks.map((mark) =>
      h(`i.mark.${mark.kind}`, {
        title: `${clock(mark.at)} ${mark.text}`,
        style: { left: place(mark.at) },
      }),
    ),
  );
}

function row(lane, night) {
  const totals = Object.keys(STATES)
    .filter((state) => state in lane.seconds)
    .map((state) => `${STATES[state]} ${span(lane.seconds[state])}`);
  const link = { job: "#jobs/", loop: "#loops/", conversation: "#events/" }[lane.kind];
  const note = lane.label.includes(lane.note) ? "" : lane.note;
  const state = night.stale ? "not known" : (STATES[lane.state] ?? "at rest");
  return h(
    "details.lane",
    { key: `${lane.kind} ${lane.id}` },
    h(
      "summary",
      h(
        "span.who",
        h("b", h(`i.dot.${(!night.stale && lane.state) || "idle"}`), lane.label),
        (note || lane.kind !== "conversation") && h("small.clip", note || KINDS[lane.kind]),
        h("span.unseen", `. Now: ${state}. ${totals.join(", ")}.`),
      ),
      track(lane, night),
    ),
    h(
      "div.story",
      h("p", lane.kind === "conversation" ? conversationLink(lane.id, lane.label) : lane.label),
      note && h("p", note),
      h("p.muted", [KINDS[lane.kind], ...totals].join(" · ")),
      lane.olderMarks > 0 && h("p.muted", `Not shown: ${count(lane.olderMarks, "older mark")}.`),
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

/** Nothing is known of the time since the daemon last answered. */
function outOfDate(night, knownAt) {
  const gap = { start: Math.max(knownAt, night.start), end: now(), here: true };
  const outages = [...night.outages, { ...gap, text: "No answer from the daemon" }];
  return { ...night, end: Math.max(night.end, gap.end), outages, stale: true };
}

/** `knownAt` is given while the daemon does not answer. */
export function timeline(loaded, knownAt) {
  const night = knownAt ? outOfDate(loaded, knownAt) : loaded;
  const { start, end, lanes, hidden, shortened, outages } = night;
  if (!lanes.length && !outages.length) {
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
    lanes.map((lane) => row(lane, night)),
    h(
      "p.legend",
      { "aria-hidden": true },
      Object.entries(STATES).map(([state, label]) => h("span", h(`i.span.${state}`), label)),
      Object.entries(MARKS).map(([kind, label]) => h("span", h(`i.mark.${kind}`), label)),
      outages.length > 0 && h("span", h("i.outage"), "Outage"),
    ),
    outages.length > 0 &&
      h(
        "ul.outages",
        { "aria-label": "Outages" },
        night.moreOutages && h("li", "Older outages are not shown."),
        outages.map((one) => h("li", `${when(one.start)} · ${one.text}`)),
      ),
    shortened &&
      h("p.muted", `There are too many events to draw, so this starts at ${when(start)}.`),
    hidden > 0 && h("p.muted", `Not shown: ${count(hidden, "lane")} with older activity.`),
  );
}
