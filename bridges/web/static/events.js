// The event log, searched as the person types.

import { get, redraw, reload, url } from "./api.js";
import { h } from "./dom.js";
import { count, day, exactClock } from "./format.js";
import { block } from "./highlight.js";
import { conversationLink, empty, section } from "./parts.js";

export const title = "Events";

const PAGE = 50;
const STRETCHES = 4; // searched for each page that is wanted, before the person is asked
const MOST_ADDED = 500; // above what a person is reading, before they are asked
const HOW_IT_SEARCHES =
  "Every word must occur in the stored event, which a row opens. A row's own wording is not searched.";

let found = { query: null };
let addressed = ""; // the search in the address, which follows what is typed after a pause
let typed = "";
let typing;
let queue = Promise.resolve();

export const address = () => (typed ? url`#events/${typed}` : "#events");

/** Each change of the list starts from what the one before it left. */
function inTurn(change) {
  const changed = queue.then(async () => (found = await change()));
  queue = changed.catch(() => {});
  return changed;
}

async function search(query, before) {
  const page = await get(url`/web/events?q=${query}` + (before ? `&before=${before}` : ""));
  const rows = page.events.map((event, index) => ({ event, ...page.words[index] }));
  return { query, rows, next: page.next, newest: page.newest };
}

async function extended(list, wanted) {
  let { rows, next } = list;
  for (let tries = 0; next && rows.length < wanted && tries < STRETCHES; tries++) {
    const older = await search(list.query, next);
    rows = [...rows, ...older.rows];
    next = older.next;
  }
  return { ...list, rows, next };
}

const isBeingRead = () =>
  found.lookedBack || scrollY > 0 || document.querySelector(".event[open]") !== null;

/** News goes on top of what has been found. What a person is reading is never taken away. */
async function refreshed(query) {
  const top = await search(query);
  if (query !== found.query) return extended(top, PAGE);
  const news = top.rows.filter((row) => row.event.seq > found.newest);
  const joins = (top.next ?? 0) <= found.newest + 1;
  const added = (found.added ?? 0) + news.length;
  if (!isBeingRead() && (!joins || top.rows.length === PAGE)) return extended(top, PAGE);
  if (!joins || added > MOST_ADDED) return { ...found, behind: true };
  return { ...found, rows: [...news, ...found.rows], newest: top.newest, added };
}

export function load(query) {
  if (query !== addressed) {
    typed = addressed = query;
    redraw();
  }
  return inTurn(() => refreshed(query));
}

const then = (change) => () => inTurn(change).then(reload, reload);
const lookBack = then(() => extended({ ...found, lookedBack: true }, found.rows.length + PAGE));
const startAgain = then(() => ({ query: null }));

function row({ event, what, thing, by, name }, index, rows) {
  const date = day(event.ts);
  return [
    (!index || date !== day(rows[index - 1].event.ts)) && h("h3.day", { key: date }, date),
    h(
      "details.event",
      { key: event.seq },
      h(
        "summary",
        h("time", { datetime: event.ts }, exactClock(event.ts)),
        h("span", h("b", what), by && ` ${by}`, event.shadow && " (in shadow)"),
        h("span", thing),
        h("small", !thing.includes(name) && name),
      ),
      name && h("p", conversationLink(event.conversation, name)),
      block(JSON.stringify(event, null, 2), "json"),
    ),
  ];
}

export function draw(_, data) {
  const oninput = ({ target }) => {
    typed = target.value;
    clearTimeout(typing);
    typing = setTimeout(() => {
      // A tap on another view changes the address a moment before this one is taken down.
      if (!location.hash.startsWith("#events")) return redraw();
      addressed = typed;
      location.replace(address());
    }, 250);
  };
  const box = h("input.search", {
    type: "search",
    holds: typed,
    maxlength: 200,
    placeholder: "A command, file or id",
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
      data?.query && `${count(data.rows.length, "event")} shown`,
    ),
    data?.behind && h("button", { key: "newer", onclick: startAgain }, "Show newer events"),
    data &&
      (data.rows.length
        ? h("div.card.log", data.rows.map(row))
        : empty(nothing, HOW_IT_SEARCHES)),
    data?.next && [
      h("p.muted", { key: "cut" }, "Older events have not been looked at."),
      h("button", { key: "older", onclick: lookBack }, "Look further back"),
    ],
  );
}
