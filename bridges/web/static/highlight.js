// Colours a command, a diff or JSON. Every character is kept, in order; only the colour is a guess.

import { h } from "./dom.js";

const LONGEST_COLOURED = 100_000;

const GRAMMARS = {
  bash: /(?<string>'[^']*'?|"(?:\\[^]|[^"\\])*"?)|(?<operator>\$\(|[|&;()`\n]+)|(?<redirect>[<>]+&?)|(?<variable>\$\{?\w+\}?)|(?<word>(?:\\[^]|[^\s'"|&;()`<>$\\])+)/g,
  diff: /^(?:(?<file>(?:diff |index |--- |\+\+\+ |\*\*\* ).*)|(?<hunk>@@.*)|(?<added>\+.*)|(?<removed>-.*))\n?/gm,
  json: /(?<string>"(?:\\.|[^"\\])*"?)|(?<variable>-?\d[\d.e+-]*|true|false|null)/g,
};

function* pieces(text, grammar) {
  let position = 0;
  let atProgram = true;
  for (const found of text.matchAll(grammar)) {
    let kind = Object.keys(found.groups).find((name) => found.groups[name] !== undefined);
    if (kind === "word") kind = atProgram ? "program" : found[0].startsWith("-") ? "flag" : "word";
    atProgram = kind === "operator";
    yield text.slice(position, found.index);
    yield h(`span.${kind}`, found[0]);
    position = found.index + found[0].length;
  }
  yield text.slice(position);
}

/** What a program printed, without its colour codes. */
export const output = (text, label) =>
  block(text.replace(/\x1b\[[\d;]*[mK]/g, "").replace(/\r\n?/g, "\n"), "", label);

/** The text in whole. With a `label` it scrolls in a box of that name. */
export function block(text, language = "", label = "") {
  const grammar = text.length <= LONGEST_COLOURED && GRAMMARS[language];
  const scrolling = label ? { tabindex: 0, role: "region", "aria-label": label } : {};
  return h(
    "pre",
    scrolling,
    h(language === "bash" ? "code.command" : "code", grammar ? [...pieces(text, grammar)] : text),
  );
}
