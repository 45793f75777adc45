// The conversations: #agents lists them, and #agents/ID or #agents/ID/TURN shows one.

import * as agent from "./agent.js";
import { get, reload } from "./api.js";
import { h } from "./dom.js";
import { empty, section } from "./parts.js";

export const title = "Agents";

const MOST_LISTED = 200;

let limit = 50;

export const load = (argument) =>
  argument ? agent.load(argument) : get(`/conversations?limit=${limit}`);

const row = (who, desk) =>
  h(
    "li",
    { key: who.id },
    h("a.agent", { href: agent.address(who.id) }, agent.standing(who, "h3", desk)),
  );

function showMore() {
  limit = MOST_LISTED;
  reload();
}

export function draw(desk, data, argument) {
  if (!data) return null;
  if (argument) return agent.draw(desk, data, argument);
  const { conversations, cut } = data;
  const list = (heading, live) => {
    const rows = conversations.filter((who) => who.live === live).map((who) => row(who, desk));
    return rows.length > 0 && section(heading, null, h("ul.card.list", rows));
  };
  return [
    list("Agents", true) ||
      section(
        "Agents",
        null,
        empty(
          "No conversation is open",
          "One appears here when an attached agent starts, or a run does. To attach an agent: ",
          h("code", "nightdesk attach claude-code"),
        ),
      ),
    list("Ended in the last day", false),
    cut &&
      h(
        "div.row",
        h("span.muted", cut),
        limit < MOST_LISTED && h("button.small", { onclick: showMore }, "Show more"),
      ),
  ];
}
