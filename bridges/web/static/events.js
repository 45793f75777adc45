// The event log, searched as the person types.

import { get, reload, url } from "./api.js";
import { h } from "./dom.js";
import { count, day, exactClock } from "./format.js";
import { block } from "./highlight.js";
import { empty, section } from "./parts.js";

export const title = "Events";

const PAGE = 50;
const STRETCHES = 4; // searched for each page that is wanted, before the person is asked

let found = { query: null };
let pages = 1;
let typing;

async function search(query, before) {
  return get(url`/web/events?q=${query}` + (before ? `&before=${before}` : ""));
}

/** What has been found stays, so that a live update costs one request. */
export async function load(query) {
  const newest = await search(query);
  const joins = found.query === query && (newest.next ?? 0) <= found.top + 1;
  if (!joins) pages = 1;
  const older = joins && newest.next ? found.events.filter((event) => event.seq < newest.next) : [];
  const result = {
    query,
    events: [...newest.events, ...older],
    next: joins && newest.next ? found.next && Math.min(found.next, newest.next) : newest.next,
    top: Math.max(newest.events[0]?.seq ?? 0, newest.next ?? 0),
    stretches: joins ? found.stretches : 1,
  };
  while (
    result.next &&
    result.events.length < pages * PAGE &&
    result.stretches < pages * STRETCHES
  ) {
    const { events, next } = await search(query, result.next);
    result.events.push(...events);
    result.next = next;
    result.stretches++;
  }
  if (result.events.length > pages * PAGE) {
    result.events.length = pages * PAGE;
    result.next = result.events.at(-1).seq;
  }
  return (found = result);
}

function checkpointGist(event, detail) {
  const project = detail.checkout.split("/").at(-1);
  const turn = detail.turn && `turn ${detail.turn}`;
  const some = (...keys) => keys.filter((key) => detail[key]).map((key) => `${detail[key]} ${key}`);
  if (event === "checkpoint.taken") {
    const changed = some("added", "modified", "deleted").join(", ") || "no file changed";
    return [project, turn, detail.why, changed];
  }
  return [
    project,
    detail.to ? `back to ${detail.to}` : turn || "all turns",
    `${count(detail.restored, "file")} restored`,
    detail.conflicts && count(detail.conflicts, "conflict"),
    `by ${detail.by}`,
  ];
}

function gist({ event, detail, subject }) {
  if (event === "checkpoint.taken" || event === "checkpoint.undone") {
    return checkpointGist(event, detail).filter(Boolean).join(" · ");
  }
  const telling = [
    "label",
    "job",
    "summary",
    "title",
    "prompt",
    "goal",
    "reason",
    "cause",
    "error",
    "by",
  ];
  return (
    telling
      .map((key) => detail[key])
      .filter(Boolean)
      .join(" · ") || subject
  );
}

function row(event, index, events) {
  const move = event.to && `${event.from ? `${event.from} → ` : ""}${event.to}`;
  return [
    (!index || day(event.ts) !== day(events[index - 1].ts)) && h("h3.day", day(event.ts)),
    h(
      "details.event",
      { key: event.seq },
      h(
        "summary",
        h("time", { datetime: event.ts }, exactClock(event.ts)),
        h("code.clip", event.event, event.shadow && " (shadow)"),
        h("span.clip", gist(event)),
        h("small", move),
      ),
      block(JSON.stringify(event, null, 2), "json"),
    ),
  ];
}

export function draw(_, data, query) {
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(
      () => target.isConnected && location.replace(url`#events/${target.value}`),
      250,
    );
  };
  const box = h("input.search", {
    type: "search",
    value: query,
    maxlength: 200,
    placeholder: "Search: denied push",
    "aria-label": "Search the events",
    oninput,
  });
  const nothing = data?.next ? "No match among the newer events" : "No event matches";
  return section(
    "Events",
    box,
    h(
      "p.unseen",
      { role: "status" },
      query && data && `${count(data.events.length, "event")} shown`,
    ),
    data &&
      (data.events.length
        ? h("div.card.log", data.events.map(row))
        : empty(nothing, "Every word must occur in an event's name, subject, states or detail.")),
    data?.next && h("button", { onclick: () => (pages++, reload()) }, "Look further back"),
  );
}
