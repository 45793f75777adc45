// What the daemon has told the owner, with the buttons that a chat would have.

import { act, redraw, reload, url } from "./api.js";
import { openChanges } from "./changes.js";
import { h } from "./dom.js";
import { ago } from "./format.js";
import { block } from "./highlight.js";
import { isMeantOnNotice } from "./landing.js";
import { openInLoops } from "./loops.js";
import { conversationLink, empty, facts, section } from "./parts.js";
import { words } from "./prose.js";

const MOST = 1000; // that the daemon lists

let asked = 100;
let shown = 4;

export const noticesPath = () => `/notices?hours=72&limit=${asked}`;

const dismiss = (notices) =>
  act("POST", "/web/dismissed", { notices: notices.map((notice) => notice.id) });

async function press(button) {
  if (button.opens) openChanges(button.opens);
  else if (!openInLoops(button) && (await isMeantOnNotice(button)))
    act("POST", url`/buttons/${button.token}`);
}

/** The conversation is linked where it is named: in the title, or else beneath the text. */
function notice(one, live) {
  const link = (label) => conversationLink(one.conversation, label);
  const isInTitle = one.name && one.title.includes(one.name);
  const quoted =
    one.block && (one.quoted ? words(one.block, one.agent) : block(one.block, "", "Its text"));
  // A quotation says itself whose it is.
  const text = one.quoted ? one.text.replace(/\n*.* says:$/, "") : one.text;
  const buttons = [
    ...one.buttons.map((button) =>
      h("button.decides.small", { key: button.token, onclick: () => press(button) }, button.label),
    ),
    one.quoted &&
      live.some((who) => who.id === one.conversation) &&
      h("a.button.small", { href: url`#agents/${one.conversation}` }, "Reply"),
  ].filter(Boolean);
  return h(
    `article.card.notice.${one.priority}`,
    { key: one.id },
    h(
      "div.row.tight",
      h("h3.grow", isInTitle ? link(one.title) : one.title || "Notice"),
      h(
        "button.decides.quiet.small",
        {
          "aria-label": `Dismiss: ${one.title || one.text.slice(0, 60)}`,
          onclick: () => dismiss([one]),
        },
        "Dismiss",
      ),
    ),
    one.blockFirst && quoted,
    text && h("p", text),
    !one.blockFirst && quoted,
    facts(
      !isInTitle && one.name && link(one.name),
      ago(one.created),
      !one.takesReplies && one.footer,
    ),
    buttons.length > 0 && h("div.row", buttons),
  );
}

function older() {
  const lookBack = () => {
    asked = MOST;
    reload();
  };
  return h(
    "div.row",
    { key: "older" },
    h("span.muted", `Only the newest ${asked.toLocaleString("en-US")} notices are looked at.`),
    asked < MOST && h("button.small", { onclick: lookBack }, "Look further back"),
  );
}

export function noticeList({ notices, olderNotices, stale, status }) {
  const sorted = notices.toSorted(
    (a, b) => (b.priority === "important") - (a.priority === "important"),
  );
  const showMore = () => {
    shown += 10;
    redraw();
  };
  return section(
    "Notices",
    sorted.length > 1 &&
      h("button.decides.quiet.small", { onclick: () => dismiss(sorted) }, "Dismiss all"),
    sorted.slice(0, shown).map((one) => notice(one, status.conversations)),
    sorted.length > shown
      ? h("button.small", { onclick: showMore }, `Show more (${sorted.length - shown})`)
      : olderNotices && older(),
    !sorted.length &&
      !olderNotices &&
      !stale &&
      empty("No notices", "Those of the last three days stay here until you dismiss them."),
  );
}
