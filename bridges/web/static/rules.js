// The owner's rules: trying a command against them, the suggestions, and the list.

import { act, get, redraw, Refusal, request, url } from "./api.js";
import { h } from "./dom.js";
import { draft, field, tied } from "./drafts.js";
import { capital, count, when } from "./format.js";
import { block } from "./highlight.js";
import { empty, facts, firstFew, section } from "./parts.js";

export const title = "Rules";

const OTHER = "other";
const PROFILES = ["read", "test", "edit", "commit", "confined"];
const TONES = { allow: "good", ask: "warn", deny: "bad" };
const AT_FIRST = 20;
const VERBATIM = { type: "text", autocapitalize: "off", autocorrect: "off", spellcheck: "false" };

let trial = null; // the latest: { asked, reply } or { asked, trouble }, or only { asked } meanwhile

export const load = () => get("/rules");

const mark = (verdict) => h(`span.badge.${TONES[verdict]}`, capital(verdict));
const placeKey = ({ cwd, host, conversation }) => JSON.stringify({ cwd, host, conversation });

/** A place that was chosen and is gone gives way to the first. */
function chosenPlace(places) {
  const keys = [...places.map(placeKey), OTHER];
  return keys.includes(draft("try place")) ? draft("try place") : keys[0];
}

function order(data) {
  const place = chosenPlace(data.places);
  return {
    command: draft("try command"),
    profile: draft("try profile") || null,
    ...(place === OTHER ? { cwd: draft("try folder").trim() } : JSON.parse(place)),
  };
}

/** A verdict is shown only as long as the form and the rules are those that it was given for. */
const circumstances = (data) => JSON.stringify([order(data), data.rules, data.configured]);

async function tryIt(data) {
  const mine = (trial = { asked: circumstances(data) });
  redraw();
  try {
    mine.reply = await request("POST", "/rules/check", order(data));
  } catch (error) {
    mine.trouble = error instanceof Refusal ? error.message : "The daemon did not answer.";
  }
  redraw();
}

function outcome({ reply, trouble }) {
  if (trouble) return h("p.caution", capital(trouble));
  if (!reply) return h("p.muted", "Asking the policy…");
  return [
    h("div.row.tight", mark(reply.verdict), h("strong", capital(reply.reason))),
    reply.decidedBy.map((rule) =>
      h("p", "The rule: ", h("code.command", rule.rule), ` (${rule.where}, ${rule.origin})`),
    ),
    reply.notes.map((note) => h("p", note)),
    reply.rules.map((rule) => h("p", "This rule would allow it: ", h("code.command", rule))),
    h("p.muted", `Tried ${reply.where}, under the profile ${reply.profile}. Nothing was run.`),
  ];
}

function trying(data) {
  const place = chosenPlace(data.places);
  const option = (value, text) => h("option", { key: value, holds: value }, text);
  const input = (name, placeholder) =>
    h("input", {
      ...tied(name),
      ...VERBATIM,
      placeholder,
      onkeydown: (event) => void (event.key === "Enter" && tryIt(data)),
    });
  const places = [
    data.places.map((one) => option(placeKey(one), one.name)),
    option(OTHER, "Another folder…"),
  ];
  const profiles = [option("", "The project's own"), PROFILES.map((name) => option(name, name))];
  return section(
    "Try a command",
    null,
    h(
      "div.card",
      field("Command", input("try command", "git push origin main")),
      h(
        "div.row.ends",
        field("Where", h("select", { ...tied("try place"), holds: place }, places)),
        place === OTHER && field("Folder", input("try folder", "~/shop")),
        field("Profile", h("select", tied("try profile"), profiles)),
        h("button.primary", { onclick: () => tryIt(data) }, "Try"),
      ),
      h("div.trial", { role: "status" }, trial?.asked === circumstances(data) && outcome(trial)),
    ),
  );
}

function suggested({ rule, project, host, where, approved }) {
  const accept = () => act("POST", "/rules", { rule, project, host });
  return h(
    "li.rule",
    { key: JSON.stringify([rule, project, host]) },
    mark("allow"),
    h("div.grow", block(rule, "bash"), facts(capital(where), `allowed ${count(approved, "time")}`)),
    h(
      "button.decides.grants",
      { onclick: accept, "aria-label": `Add the rule ${rule} ${where}` },
      "Add this rule",
    ),
  );
}

function listed({ id, verdict, rule, where, origin, created }) {
  const isConfigs = id === "config";
  const remove = () => act("DELETE", url`/rules/${id}`);
  return h(
    "li.rule",
    { key: isConfigs ? `${verdict} ${rule} ${where}` : id },
    mark(verdict),
    h("div.grow", block(rule, "bash"), facts(capital(where), origin, created && when(created))),
    !isConfigs &&
      h(
        "button.deny.decides",
        { onclick: remove, "aria-label": `Remove the rule ${rule} ${where}` },
        "Remove",
      ),
  );
}

function list(name, hint, items, row, whenEmpty) {
  if (!items.length) return whenEmpty && section(name, null, whenEmpty);
  const [shown, more] = firstFew(name, items, AT_FIRST, () => false);
  return section(name, h("span.muted", hint), h("ul.card.list", shown.map(row)), more);
}

export function draw(_, data) {
  if (!data) return null;
  return [
    trying(data),
    list(
      "From your taps",
      "Newest first. Without its rule, a call is judged as it was before.",
      data.rules.toReversed(),
      listed,
      empty("No rule has been added", "A card offers one where it can be narrow enough."),
    ),
    list(
      "Suggestions",
      "You allowed these again and again, and never denied them. As a rule, each runs unasked.",
      data.suggestions,
      suggested,
    ),
    list(
      "From the config",
      "Change these in config.toml. Deny beats ask, and ask beats allow.",
      data.configured,
      listed,
      empty("The config has no rules", "They go under [policy] in config.toml."),
    ),
  ];
}
