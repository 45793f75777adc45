// What stands round every view: the header, the banners and the footer.

import { permissionButton } from "./alerts.js";
import { act, redraw } from "./api.js";
import { h, patch } from "./dom.js";
import { showKeys } from "./keys.js";
import { choice } from "./parts.js";

function toggle(label, on, [start, end], hint) {
  return h(
    "button.switch",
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

export function drawFrame({ desk, trouble, views, listed, current }) {
  const waiting = desk?.approvals.length ?? 0;
  const status = desk?.status;
  const theme = (document.documentElement.dataset.theme = localStorage.theme ?? "auto");
  document.title = `${waiting ? `(${waiting}) ` : ""}${views[current].title} · nightdesk`;
  const counts = { tonight: [waiting, "waiting"], loops: [status?.loop?.toReview, "to review"] };
  const counter = ([number, what] = []) =>
    number > 0 && h("span.count", number, h("span.unseen", ` ${what}`));
  const links = Object.entries(listed).map(([name, view]) =>
    h(
      "a",
      { href: `#${name}`, "aria-current": name === current ? "page" : null },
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
        toggle(
          "Away",
          status.away,
          ["away", "back"],
          "Send approvals at once, and hold risky calls in every mode",
        ),
        toggle("Pause", status.paused, ["pause", "resume"], "Start no work and hold every call"),
      ),
  );
  patch(
    document.getElementById("banners"),
    trouble && h("p.bad", trouble),
    status?.paused && h("p.warn", "Paused: no work starts, and every call is held."),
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
