// Lists of files, as the changes of a conversation and the plan of an undo both show them.

import { h } from "./dom.js";
import { count } from "./format.js";

const MOST_FILES = 500;

/** On one line, so that no name can pass for another entry. */
export const fileName = (path) => h("code", /[\n\t]/.test(path) ? JSON.stringify(path) : path);

/** `describe` gives what happened to a file, its path, and perhaps a remark. */
export function fileList(files, describe) {
  if (!files.length) return null;
  const rows = files.slice(0, MOST_FILES).map(describe);
  return h(
    "ul.files",
    rows.map(([what, path, remark]) =>
      h("li", h("small", what), " ", fileName(path), remark && h("span.muted", ` ${remark}.`)),
    ),
    files.length > rows.length && h("li.muted", `… and ${files.length - rows.length} more`),
  );
}

export const explained = (heading, files) =>
  files.length > 0 && [h("h4", heading), fileList(files, (one) => [one.change, one.path, one.why])];

/** A sentence of the daemon's, which has its commands in backticks. */
export const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

function history({ repository, made, wayBack }) {
  const did = made.length ? `made ${count(made.length, "commit")}` : "moved HEAD";
  return [
    h("h4", `It ${did}${repository && ` in ${repository}`}. An undo leaves history as it is`),
    h(
      "ul.files",
      made.map(({ id, subject }) => h("li", h("code", id.slice(0, 10)), ` ${subject}`)),
    ),
    h("p", withCode(wayBack)),
  ];
}

/** What the files that are listed do not tell. */
export function caveats({ firstTurn, unattributed, leftOut, commits }) {
  return [
    firstTurn > 1 &&
      h("p.caution", `This begins at turn ${firstTurn}: earlier turns have no checkpoints.`),
    explained("Unattributed, so an undo leaves them", unattributed),
    explained("In no checkpoint, so they cannot be taken back", leftOut),
    commits.map(history),
  ];
}
