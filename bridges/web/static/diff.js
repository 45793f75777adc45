// A diff by file, for a run and for a conversation: the files with their counts, each a fold.

import { h } from "./dom.js";
import { fileName } from "./files.js";
import { isOpen, opener } from "./folds.js";
import { capital } from "./format.js";
import { firstFew } from "./parts.js";

const FILES_AT_FIRST = 250;
const LINES_AT_FIRST = 500;
const HUNK = /^@@ -(\d+)\S* \+(\d+)/;
const TOLD_BY_THE_ROW =
  /^(diff --git|index|---|\+\+\+|(dis)?similarity|rename|copy|deleted file|new file mode 100644) ?/;
const KINDS = { "+": "added", "-": "removed", " ": "same" };

/** Each as its kind, its number in the file, and its text. A removed line has its old number. */
function linesOf(text) {
  const lines = [];
  let old, fresh, inHunks;
  for (const line of text.replace(/\n$/, "").split("\n")) {
    const hunk = HUNK.exec(line);
    if (line.startsWith("diff --git ")) inHunks = false;
    const kind = inHunks && KINDS[line[0]];
    if (hunk) {
      [old, fresh, inHunks] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push(["hunk", "", line]);
    } else if (kind) {
      lines.push([kind, kind === "removed" ? old : fresh, line]);
      if (kind !== "added") old++;
      if (kind !== "removed") fresh++;
    } else if (inHunks || !TOLD_BY_THE_ROW.test(line)) lines.push(["muted", "", line]);
  }
  return lines;
}

function content(name, file) {
  if (file.text === undefined) return h("p.muted", "Its lines are not in this diff.");
  const [lines, more] = firstFew(name, linesOf(file.text), LINES_AT_FIRST, () => false);
  if (!lines.length) return h("p.muted", "No line has changed.");
  return [
    h(
      "div.patch",
      { role: "region", "aria-label": `Diff of ${file.path}` },
      lines.map(([kind, number, text]) =>
        h(`code.command.${kind}`, { "data-line": number }, text),
      ),
    ),
    more,
  ];
}

function counts({ text, added, removed, binary, withheld, cut }) {
  if (text === undefined) return null;
  if (binary || withheld) return h("small", binary ? "binary" : "not shown");
  return h("span.counts", cut && "at least ", h("ins", `+${added}`), " ", h("del", `−${removed}`));
}

function row(name, file, remarks, isOnly) {
  const open = isOpen(name, isOnly);
  return h(
    open ? "li" : "li.closed",
    { key: file.path },
    opener(
      name,
      h(
        "span.grow",
        h("small", file.change),
        " ",
        file.oldPath && [fileName(file.oldPath), " → "],
        fileName(file.path),
        remarks.map(({ label, tone }) => [" ", h(`span.badge.${tone}`, capital(label))]),
      ),
      counts(file),
    ),
    open && [remarks.map(({ text }) => text && h("p.caution", text)), content(name, file)],
  );
}

/**
 * `name` tells its folds from those of other diffs. A file without `text` is only listed.
 * `remarksOn` gives what stands beside a path: each a `label` and its `tone`, and perhaps a `text`.
 */
export function diffByFile(name, { files, cut }, remarksOn) {
  const isMarked = (file) => remarksOn(file.path).some((remark) => remark.text);
  const [shown, more] = firstFew(name, files, FILES_AT_FIRST, isMarked);
  return [
    cut &&
      h("p.caution", "This diff is cut at 1 MiB. Lines, and perhaps whole files, are missing."),
    files.length > 0 &&
      h(
        "ul.diff",
        { key: name, "aria-label": "Changed files" },
        shown.map((file) =>
          row(`${name} ${file.path}`, file, remarksOn(file.path), files.length === 1),
        ),
      ),
    more,
  ];
}

/** The diff, with those of the `listed` files that it lacks, as when it is cut. */
export function withListed({ files, cut }, listed) {
  const shown = new Set(files.map((file) => file.path));
  const lacking = listed.filter((file) => !shown.has(file.path.toWellFormed()));
  return { files: [...files, ...lacking], cut };
}
