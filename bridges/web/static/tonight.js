// The first view: what needs the owner, and then the night.

import { act, get, redraw, reload, url } from "./api.js";
import { card, settledRow } from "./approvals.js";
import { openChanges } from "./changes.js";
import { h } from "./dom.js";
import { ago, amount, compact, count, span, usd } from "./format.js";
import { block } from "./highlight.js";
import { BAD_ENDS } from "./jobs.js";
import { openInLoops } from "./loops.js";
import { choice, empty, facts, section } from "./parts.js";
import { meter } from "./spend.js";
import { timeline } from "./timeline.js";

export const title = "Tonight";

const WINDOWS = { 0.25: "15m", "1.0": "1h", "4.0": "4h", "12.0": "12h", "48.0": "2d" };

let hours = null;
let noticesShown = 4;

function showMore() {
  noticesShown += 10;
  redraw();
}

/** Until the person chooses, the window is the shortest that holds the last twelve hours' work. */
export async function load() {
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

function problems({ status, jobs }) {
  const found = [];
  const add = (heading, text, href) =>
    found.push(
      h(
        "article.card.problem",
        { key: heading },
        h("h3", href ? h("a", { href }, heading) : heading),
        text && h("p", text),
      ),
    );
  if (status.configError) add("The config was not loaded", status.configError);
  for (const [name, flag] of Object.entries(status.flags)) {
    if (flag.state === "failed") add(`${name} has failed`, flag.error, "#flags");
  }
  for (const { name, error, last, running, paused } of jobs) {
    if (error) add(`The job ${name} cannot run`, error, url`#jobs/${name}`);
    else if (!running && !paused && BAD_ENDS.includes(last?.state)) {
      add(`The last run of ${name} ended as ${last.state}`, last.reason, url`#jobs/${name}`);
    }
  }
  return found;
}

function review({ status }) {
  const runs = status.loop?.toReview;
  if (!runs) return null;
  return h(
    "article.card.review",
    { key: "review" },
    h(
      "div.row",
      h("h3.grow", `${count(runs, "finished run")} to review`),
      h("a.button", { href: "#loops" }, "Review"),
    ),
  );
}

const dismiss = (notices) =>
  act("POST", "/web/dismissed", { notices: notices.map((notice) => notice.id) });

function press(button) {
  if (button.opens) openChanges(button.opens);
  else if (!openInLoops(button)) act("POST", url`/buttons/${button.token}`);
}

function notice(one) {
  return h(
    `article.card.notice.${one.priority}`,
    { key: one.id },
    h(
      "div.row.tight",
      h("h3.grow", one.title || "Notice"),
      h(
        "button.decides.quiet.small",
        {
          "aria-label": `Dismiss: ${one.title || one.text.slice(0, 60)}`,
          onclick: () => dismiss([one]),
        },
        "Dismiss",
      ),
    ),
    one.text && h("p", one.text),
    one.block && block(one.block, "", "Its text"),
    facts(ago(one.created), one.footer),
    one.buttons.length > 0 &&
      h(
        "div.row",
        one.buttons.map((button) =>
          h(
            "button.decides.small",
            { key: button.token, onclick: () => press(button) },
            button.label,
          ),
        ),
      ),
  );
}

function tiles({ status, approvals }, night) {
  const tile = (label, value, ...below) =>
    h("div.tile", h("dt", label), h("dd", h("b", value), below));
  const working = night?.lanes.filter((lane) => lane.state === "working").length;
  const { todayUsd, todayTokens, ceilings } = status.budget;
  const ceiling = ceilings.find((one) => one.name === "daily_usd");
  const waiting = approvals.filter((one) => !one.putOff);
  const remarks = [
    waiting.length && `first asked ${ago(waiting[0].created)}`,
    approvals.length > waiting.length && `${approvals.length - waiting.length} put off`,
  ];
  return h(
    "dl.tiles",
    tile(
      "Waiting for you",
      waiting.length,
      h("small", remarks.filter(Boolean).join(", ") || "all clear"),
    ),
    tile(
      "Working now",
      working ?? "…",
      h(
        "small",
        `with ${count(status.conversations.length, "conversation")} open`,
        status.loop?.queued > 0 && [
          ", ",
          h("a", { href: "#loops" }, `${status.loop.queued} queued`),
        ],
      ),
    ),
    tile(
      "Time spent waiting",
      night ? span(night.waited) : "…",
      h("small", night && `in the last ${span(night.end - night.start)}`),
    ),
    tile(
      "Spent today",
      usd(todayUsd),
      h(
        "small",
        ceiling
          ? `of ${amount(ceiling.limit, "usd")}`
          : `${compact(todayTokens)} tokens, no dollar ceiling`,
      ),
      ceiling && meter(ceiling),
    ),
  );
}

export function draw(desk, data) {
  const cards = desk.approvals.map((approval) => card(approval, desk.answered[approval.id]));
  const trouble = problems(desk);
  const finished = review(desk);
  const notices = [...desk.notices].sort(
    (a, b) => (b.priority === "important") - (a.priority === "important"),
  );
  const choose = (value) => {
    hours = value;
    reload();
  };
  return [
    tiles(desk, data?.night),
    h(
      "div.columns",
      { key: "columns" },
      section(
        "Needs you",
        null,
        cards,
        trouble,
        finished,
        !cards.length &&
          !finished &&
          !trouble.length &&
          empty(
            "Nothing is waiting for you",
            "Approvals, questions and failures appear here as they happen. To try one: ",
            h("code", "nightdesk ask 'Ship it?'"),
          ),
      ),
      section(
        "Notices",
        notices.length > 1 &&
          h("button.decides.quiet.small", { onclick: () => dismiss(notices) }, "Dismiss all"),
        notices.slice(0, noticesShown).map(notice),
        notices.length > noticesShown &&
          h("button.small", { onclick: showMore }, `Show more (${notices.length - noticesShown})`),
        !notices.length &&
          empty("No notices", "Finished turns, nudges and budget warnings land here."),
      ),
    ),
    data &&
      section(
        "Timeline",
        choice("Length of the timeline", WINDOWS, data.shown, choose),
        timeline(data.night),
      ),
    desk.settled.length > 0 &&
      section("Latest answers", null, h("ul.card.list", desk.settled.map(settledRow))),
  ];
}
