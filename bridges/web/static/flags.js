// Every plug-in's flag, with the record by which a sentinel is judged.

import { get, Refusal, reload, request, toast, UNSURE, url } from "./api.js";
import { h } from "./dom.js";
import { ago, count, when } from "./format.js";
import { badge, choice, conversationLink, facts, section } from "./parts.js";

export const title = "Flags";

/** #flags/NAME is a sentinel's record, and #flags/NAME/SEQ an older page of it. */
export function load(argument) {
  const [name, before = 0] = argument.split("/");
  return get(name ? url`/flags/${name}/record?before=${before}` : "/flags");
}

export async function setFlag(name, mode, ask = true) {
  const closes = name === "web" && mode !== "on";
  if (closes && !confirm("This switches the page off. `nightdesk flag web on` brings it back."))
    return;
  try {
    const reply = await request("POST", url`/flags/${name}`, { mode, ask });
    toast(reply.message, Boolean(reply.error));
  } catch (error) {
    if (error.code !== "ASK_FIRST") toast(error instanceof Refusal ? error.message : UNSURE, true);
    else if (confirm(error.message)) await setFlag(name, mode, false);
  }
  reload();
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
      flag.findings > 0 &&
        h(
          "a.button.small.record-link",
          { href: url`#flags/${name}` },
          `What ${name} found (${flag.findings})`,
        ),
    ),
    choice(`Mode of ${name}`, modes, flag.mode, (mode) => setFlag(name, mode)),
  );
}

function finding({ seq, at, shadow, conversation, name, words }) {
  return h(
    "li.said",
    { key: seq },
    h(
      "div.row",
      h("strong", when(at)),
      shadow && badge("in shadow"),
      name && conversationLink(conversation, name),
    ),
    words.map(({ lead, text }) => h("div", h("small", lead), h("blockquote", text))),
  );
}

function record(argument, { said, older, summary }) {
  const [name, before] = argument.split("/");
  return section(
    `What ${name} found`,
    h("a.button.small", { href: "#flags" }, "All flags"),
    h(
      "div.row",
      h("span.grow.muted", summary),
      before && h("a.button.small", { href: url`#flags/${name}` }, "Newest"),
    ),
    said.length > 0 && h("ul.card.list", said.map(finding)),
    older > 0 &&
      h(
        "div.row",
        h("span.grow.muted", `${count(older, "older finding")} not shown.`),
        h(
          "a.button",
          { href: url`#flags/${name}/${said.at(-1).seq}`, onclick: () => scrollTo(0, 0) },
          "Older",
        ),
      ),
  );
}

export function draw(_, data, argument) {
  if (!data) return null;
  if (argument) return record(argument, data);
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
