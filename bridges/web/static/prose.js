// An agent's words, rendered. The daemon parses the Markdown, and only these tags become elements.

import { redraw, request } from "./api.js";
import { h, visible } from "./dom.js";

const LONGEST = 50_000; // the daemon parses no longer text
const AT_A_TIME = 5;
const MOST_KEPT = 1000;
const RETRY_MS = 10_000;
const TAGS = new Set(
  "p ul ol li blockquote hr table thead tbody tr th td strong em code small".split(" "),
);

const trees = new Map(); // by text. It is null while the text is to be shown as it was typed
const wanted = [];

addEventListener("hashchange", () => trees.size > MOST_KEPT && trees.clear());

async function parseWanted() {
  while (wanted.length) {
    const texts = wanted.slice(0, AT_A_TIME);
    await parse(texts);
    wanted.splice(0, texts.length);
  }
}

async function parse(texts) {
  try {
    const reply = await request("POST", "/web/prose", { texts: texts.map(visible) });
    texts.forEach((text, index) => trees.set(text, reply.trees[index]));
    redraw();
  } catch {
    setTimeout(() => texts.forEach((text) => trees.delete(text)), RETRY_MS);
  }
}

function treeOf(text) {
  if (!trees.has(text) && visible(text).length <= LONGEST) {
    trees.set(text, null);
    if (wanted.push(text) === 1) queueMicrotask(parseWanted);
  }
  return trees.get(text);
}

function element(node) {
  if (typeof node === "string") return node;
  const { tag, children, number } = node;
  const content = children.map(element);
  if (tag === "a" && /^https?:\/\//.test(children[0]))
    return h("a", { href: children[0], target: "_blank", rel: "noreferrer" }, content);
  if (tag === "pre") return h("pre", h("code.command", content));
  // Its headings rank below all of the page's own.
  if (/^h\d$/.test(tag)) return h(tag < "h3" ? "h5" : "h6", content);
  return h(TAGS.has(tag) ? tag : "span", { value: number }, content);
}

/** Text that `agent` wrote, and that nothing has checked. */
export const quoted = (agent, ...content) =>
  h("blockquote.account", h("small", `In the words of ${agent || "the agent"}`), content);

/** The same for Markdown, which is shown as it was typed until it is parsed. */
export function words(text, agent) {
  const tree = treeOf(text);
  return quoted(agent, h("div.prose", tree ? tree.map(element) : h("p", text)));
}
