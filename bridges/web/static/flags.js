// Every plug-in's flag, with the record by which a sentinel is judged.

import { act, get, url } from "./api.js";
import { h } from "./dom.js";
import { ago, count } from "./format.js";
import { badge, choice, facts, section } from "./parts.js";

export const title = "Flags";

export const load = () => get("/flags");

export function setFlag(name, mode) {
  const closes = name === "web" && mode !== "on";
  if (closes && !confirm("This switches the page off. `nightdesk flag web on` brings it back."))
    return;
  act(
    "POST",
    url`/flags/${name}`,
    { mode },
    `${name} is ${mode === "shadow" ? "in shadow" : mode}.`,
  );
}

function row([name, flag]) {
  const sentinel = flag.kind === "sentinel";
  const modes =
    sentinel || flag.mode === "shadow"
      ? { off: "Off", shadow: "Shadow", on: "On" }
      : { off: "Off", on: "On" };
  const votes = flag.useful + flag.notUseful;
  return h(
    "li.row",
    { key: name },
    h(
      "div.grow",
      h("h3", name, " ", flag.state === "failed" && badge("failed")),
      h("p", flag.summary),
      sentinel &&
        facts(
          (flag.spoke > 0 || flag.mode === "on") && `spoke ${count(flag.spoke, "time")}`,
          (flag.wouldHaveSpoken > 0 || flag.mode === "shadow") &&
            `would have spoken ${count(flag.wouldHaveSpoken, "time")}`,
          votes > 0 && `${flag.useful} of ${votes} voted useful`,
          flag.lastTick && `last looked ${ago(flag.lastTick)}`,
        ),
      flag.error && h("p.caution", flag.error),
    ),
    choice(`Mode of ${name}`, modes, flag.mode, (mode) => setFlag(name, mode)),
  );
}

export function draw(_, data) {
  if (!data) return null;
  const list = (kind) =>
    h(
      "ul.card.list",
      Object.entries(data.flags)
        .filter(([, flag]) => flag.kind === kind)
        .map(row),
    );
  return [
    section(
      "Sentinels",
      h(
        "span.muted",
        "In shadow, a sentinel only logs what it would have said. Counts are of the last week.",
      ),
      list("sentinel"),
    ),
    section("Bridges", null, list("bridge")),
  ];
}
