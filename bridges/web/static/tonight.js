// The first view: what needs the owner, and then the night.

import { get, reload, url } from "./api.js";
import { card, settledRow } from "./approvals.js";
import { h } from "./dom.js";
import { ago, amount, clock, compact, count, span, usd } from "./format.js";
import { loadNeeds, otherNeeds } from "./needs.js";
import { noticeList } from "./notices.js";
import { choice, empty, section } from "./parts.js";
import { meter } from "./spend.js";
import { timeline } from "./timeline.js";

export const title = "Tonight";

const WINDOWS = { 0.25: "15m", "1.0": "1h", "4.0": "4h", "12.0": "12h", "48.0": "2d" };

const MOST_SETTLED = 6; // that the daemon sends

let hours = null;

/** Until the person chooses, the window is the shortest that holds the last twelve hours' work. */
async function loadNight() {
  let shown = hours ?? "12.0";
  let night = await get(url`/web/timeline?hours=${shown}`);
  if (!hours && night.lanes.length && !night.hidden && !night.shortened) {
    const starts = night.lanes.flatMap((lane) => [
      ...lane.spans.map((one) => one.start),
      ...lane.marks.map((mark) => mark.at),
    ]);
    const needed = night.end - Math.min(...starts);
    const fitting = Object.keys(WINDOWS).find((length) => length * 3600 >= needed);
    if (fitting < 12) night = await get(url`/web/timeline?hours=${(shown = fitting)}`);
  }
  return { night, shown };
}

export async function load() {
  return Object.assign({}, ...(await Promise.all([loadNight(), loadNeeds()])));
}

const tile = (label, value, ...below) =>
  h("div.tile", h("dt", label), h("dd", h("b", value), below));

/** `others` is how many things besides approvals need the owner; null until that is known. */
function waitingTile({ approvals }, others) {
  const waiting = approvals.filter((one) => !one.putOff);
  const remarks = [
    waiting.length && `first asked ${ago(waiting[0].created)}`,
    approvals.length > waiting.length && `${approvals.length - waiting.length} put off`,
    others && (waiting.length ? `and ${others} more` : "see “Needs you”"),
  ];
  const number = waiting.length + (others ?? 0);
  return tile(
    "Waiting for you",
    number || (others === null ? "…" : 0),
    h("small", remarks.filter(Boolean).join(", ") || (others === 0 && "all clear")),
  );
}

function workingTile({ status }, data) {
  const isAtWork = (lane) => lane.state === "working";
  const lanes = data?.night.lanes;
  const mayBeMore = data?.night.hidden > 0 && lanes.every((lane) => lane.state);
  return tile(
    "Working now",
    lanes ? `${lanes.filter(isAtWork).length}${mayBeMore ? "+" : ""}` : "…",
    h(
      "small",
      `with ${count(status.conversations.length, "conversation")} open`,
      status.loop?.queued > 0 && `, ${status.loop.queued} queued`,
    ),
  );
}

function tiles(desk, data, others) {
  const night = data?.night;
  const { todayUsd, todayTokens, ceilings } = desk.status.budget;
  const ceiling = ceilings.find((one) => one.name === "daily_usd");
  const unknown = (label) => tile(label, "?", h("small", "not known"));
  return h(
    "dl.tiles",
    desk.stale ? unknown("Waiting for you") : waitingTile(desk, others),
    desk.stale ? unknown("Working now") : workingTile(desk, data),
    tile(
      "Time spent waiting",
      night ? span(night.waited) : "…",
      h("small", night && `in the last ${span(night.end - night.start)}`),
    ),
    tile(
      desk.stale ? `Spent until ${clock(desk.knownAt)}` : "Spent today",
      usd(todayUsd),
      h(
        "small",
        ceiling
          ? `of ${amount(ceiling.limit, "usd")}`
          : `${compact(todayTokens)} tokens, no dollar ceiling`,
      ),
      ceiling && meter(ceiling, "Daily spending ceiling"),
    ),
  );
}

function nothingToShow({ stale }, data) {
  if (stale) return empty("Not known", "Anything may have come up since the daemon last answered.");
  if (!data) return null;
  return empty(
    "Nothing is waiting for you",
    "Approvals, questions and failures appear here as they happen. To try one: ",
    h("code", "nightdesk ask 'Ship it?'"),
  );
}

export function draw(desk, data) {
  const cards = desk.approvals.map((approval) => card(approval, desk.answered[approval.id]));
  const others = otherNeeds(desk, data);
  const choose = (value) => {
    hours = value;
    reload();
  };
  return [
    tiles(desk, data, data || others.length ? others.length : null),
    h(
      "div.columns",
      { key: "columns" },
      section(
        "Needs you",
        null,
        cards,
        others,
        !cards.length && !others.length && nothingToShow(desk, data),
        data?.cut && h("p.muted", `Not every conversation was looked at: ${data.cut}`),
      ),
      noticeList(desk),
    ),
    data &&
      section(
        "Timeline",
        choice("Length of the timeline", WINDOWS, data.shown, choose),
        timeline(data.night, desk.stale && desk.knownAt),
      ),
    desk.settled.length > 0 &&
      section(
        "Latest answers",
        desk.settled.length >= MOST_SETTLED &&
          h("a", { href: "#events/approval" }, `Only the newest ${MOST_SETTLED}; see all events`),
        h("ul.card.list", desk.settled.map(settledRow)),
      ),
  ];
}
