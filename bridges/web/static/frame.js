// What stands round every view: the header, the banners and the footer.

import { permissionButton } from "./alerts.js";
import { act, redraw } from "./api.js";
import { h, patch } from "./dom.js";
import { exactClock } from "./format.js";
import { showKeys } from "./keys.js";
import { otherNeeds } from "./needs.js";
import { choice } from "./parts.js";

function toggle(label, on, [start, end], hint) {
  return h(
    "button.decides.switch",
    {
      role: "switch",
      "aria-checked": on,
      title: hint,
      onclick: () => act("POST", `/desk/${on ? end : start}`),
    },
    h("i"),
    label,
  );
}

function setTheme(theme) {
  localStorage.theme = theme;
  redraw();
}

/** A view may have an address of its own, to be found as it was left. */
export const addressOf = (name, view) => view.address?.() ?? `#${name}`;

/** The page cannot tell a daemon that is down from a link that is. */
function outOfTouch(trouble, desk) {
  if (!desk) return `${trouble} Trying again.`;
  const { paused, away } = desk.status;
  const calls = away ? "agents' calls are refused" : "agents' calls run unjudged";
  const ifDown = `If it is down, ${paused ? "the pause holds nothing, and " : ""}${calls}.`;
  return `${trouble} This page is as of ${exactClock(desk.knownAt)}. ${ifDown} Trying again.`;
}

export function drawFrame({ desk, needs, trouble, views, current }) {
  const waiting = desk && !trouble ? desk.approvals.length + otherNeeds(desk, needs).length : 0;
  const status = desk?.status;
  const theme = (document.documentElement.dataset.theme = localStorage.theme ?? "auto");
  const news = trouble ? "Offline · " : waiting ? `(${waiting}) ` : "";
  document.title = `${news}${views[current].title} · nightdesk`;
  const counts = { tonight: [waiting, "waiting"], loops: [status?.loop?.toReview, "to review"] };
  const counter = ([number, what] = []) =>
    number > 0 && !trouble && h("span.count", number, h("span.unseen", ` ${what}`));
  const links = Object.entries(views).map(([name, view]) =>
    h(
      "a",
      { href: addressOf(name, view), "aria-current": name === current ? "page" : null },
      view.title,
      counter(counts[name]),
    ),
  );
  patch(
    document.querySelector("header"),
    h("h1", h("img", { src: import.meta.resolve("./icon.svg"), alt: "" }), "nightdesk"),
    status && h("nav", { "aria-label": "Views" }, links),
    status &&
      h(
        "div.row.switches",
        h(
          "span.link",
          h(`i.dot.${trouble ? "stalled" : "live"}`),
          h("span", trouble ? "Offline" : "Live"),
        ),
        !trouble && [
          toggle(
            "Away",
            status.away,
            ["away", "back"],
            "Send approvals at once, and hold risky calls in every mode",
          ),
          toggle("Pause", status.paused, ["pause", "resume"], "Start no work and hold every call"),
        ],
      ),
  );
  patch(
    document.getElementById("banners"),
    trouble
      ? h("p.bad", outOfTouch(trouble, desk))
      : status?.paused && h("p.warn", "Paused: no work starts, and every further call is held."),
  );
  patch(
    document.querySelector("footer"),
    h("span.grow.muted", status && `nightdesk ${status.version}`),
    status && permissionButton(),
    h("button.quiet.small", { onclick: showKeys }, "Shortcuts"),
    status &&
      h(
        "button.quiet.small",
        { key: "out", onclick: () => act("DELETE", "/web/session") },
        "Log out",
      ),
    choice("Theme", { auto: "Auto", light: "Light", dark: "Dark" }, theme, setTheme),
  );
}
