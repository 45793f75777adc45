// The box in which the owner writes to an agent, and attaches files.

import { act, redraw, toast, url } from "./api.js";
import { h } from "./dom.js";
import { clearDraft, draft, field, textBox } from "./drafts.js";

const MOST_FILES = 10;
const MOST_BYTES = 20 * 2 ** 20;
const UPLOAD_PATIENCE_MS = 600_000;

const attached = new Map(); // by conversation, the files that go with its next message
const sending = new Set();

const filesOf = (id) => attached.get(id) ?? [];

function setFiles(id, files) {
  attached.set(id, files);
  redraw();
}

function attach(id, input) {
  const files = [...filesOf(id), ...input.files];
  input.value = "";
  if (files.length > MOST_FILES || files.reduce((sum, file) => sum + file.size, 0) > MOST_BYTES)
    toast(`Not attached: a message takes ${MOST_FILES} files, and 20 MB in all.`, true);
  else setFiles(id, files);
}

const encoded = (file) =>
  new Promise((done, fail) => {
    const reader = new FileReader();
    reader.onload = () => done({ name: file.name, content: reader.result.split(",").at(-1) });
    reader.onerror = () => fail(new Error(`Nothing was sent: ${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });

async function deliver(id, text, files) {
  if (!files.length) return act("POST", url`/conversations/${id}/messages`, { text });
  const body = { text, files: await Promise.all(files.map(encoded)) };
  const signal = AbortSignal.timeout(UPLOAD_PATIENCE_MS);
  return act("POST", url`/conversations/${id}/attachments`, body, { signal });
}

async function send(id) {
  const [text, files] = [draft(`message ${id}`), filesOf(id)];
  if (sending.has(id)) return;
  if (!text.trim() && !files.length) return toast("Write a message first.", true);
  sending.add(id);
  redraw();
  if (await deliver(id, text, files).catch((error) => toast(error.message, true))) {
    clearDraft(`message ${id}`, text);
    attached.set(
      id,
      filesOf(id).filter((file) => !files.includes(file)),
    );
  }
  sending.delete(id);
  redraw();
}

function attachment(id, file) {
  const remove = () =>
    setFiles(
      id,
      filesOf(id).filter((one) => one !== file),
    );
  return h(
    "li.row.tight",
    h("code.grow", file.name),
    h("button.quiet.small", { "aria-label": `Remove: ${file.name}`, onclick: remove }, "Remove"),
  );
}

/** A conversation that has ended has a box only while words that were typed are in it. */
export function messageBox({ id, host, live }) {
  if (!live && !draft(`message ${id}`)) return null;
  const pick = (event) => event.currentTarget.nextSibling.click();
  const onchange = (event) => attach(id, event.target);
  return h(
    "div.message",
    { key: "message" },
    field(
      "Message to the agent",
      textBox(`message ${id}`, "", () => send(id)),
    ),
    filesOf(id).length > 0 && h("ul", filesOf(id).map((file) => attachment(id, file))),
    h(
      "div.row",
      { key: "buttons" },
      h(
        "button.primary",
        { disabled: sending.has(id), onclick: () => send(id) },
        sending.has(id) ? "Sending…" : "Send",
      ),
      !host && [
        h("button", { onclick: pick, title: "Up to 10 files, and 20 MB in all" }, "Attach a file"),
        h("input", { type: "file", multiple: true, hidden: true, holds: "", onchange }),
      ],
    ),
  );
}
