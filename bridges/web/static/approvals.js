// The cards of what waits for a person, and what became of the latest answers.

import { act, toast, url } from "./api.js";
import { h } from "./dom.js";
import { withCode } from "./files.js";
import { ago, atTime } from "./format.js";
import { block } from "./highlight.js";
import { badge, conversationLink, facts } from "./parts.js";
import { quoted, words } from "./prose.js";

const decide = (event, approval, decision) =>
  send(event, url`/approvals/${approval.id}/decision`, decision);

async function send(event, path, body) {
  const card = event.currentTarget.closest(".approval");
  const heading = card.closest("section").querySelector("h2");
  if (await act("POST", path, body)) {
    // Never on to the next card: a second press of the same key must not decide that one too.
    heading.focus({ preventScroll: true });
  }
}

const grant = (selector, label, onclick) =>
  h(`button.decides.grants${selector}`, { onclick }, label);

function question({ text, options, notes, multiple }, name, answer) {
  if (answer !== undefined) return h("p", { key: name }, h("strong", text), ` Answered: ${answer}`);
  const boxes = options.map((option, index) =>
    h(
      "label.option",
      h("input", { type: multiple ? "checkbox" : "radio", name, value: index }),
      h("span", option, notes[index] && h("small", notes[index])),
    ),
  );
  // An answer is either the options or the words, whichever came last.
  const unpick = ({ target }) => {
    if (!target.value.trim()) return;
    for (const box of target.parentNode.querySelectorAll(":checked")) box.checked = false;
  };
  const own = h("input", {
    oninput: unpick,
    type: "text",
    placeholder: "In your own words",
    "aria-label": `Your own answer to: ${text}`,
  });
  return h("fieldset", { key: name }, h("legend", text), boxes, own);
}

function sendAnswers(event, approval, answered) {
  const sets = [...event.currentTarget.closest(".approval").querySelectorAll("fieldset")];
  const answers = sets.map((set, index) => {
    const { options } = approval.questions[answered.length + index];
    const picked = [...set.querySelectorAll(":checked")].map((box) => options[box.value]);
    return picked.join(", ") || set.querySelector("[type=text]").value.trim();
  });
  if (answers.every(Boolean))
    return decide(event, approval, { allow: true, answers });
  sets[answers.indexOf("")].querySelector("input").focus();
  toast("Every question needs an answer.", true);
}

function actions(approval, answered) {
  const plan = approval.kind === "plan";
  const asks = approval.questions.length > 0;
  const deny = (event) => {
    const reason = event.currentTarget.closest(".approval").querySelector(".reason").value.trim();
    decide(event, approval, { allow: false, reason });
  };
  const allow = (event) => decide(event, approval, { allow: true });
  const choice = ({ name, label }, index) =>
    grant(index ? "" : ".primary.allow", label, (event) =>
      decide(event, approval, { allow: true, choice: name }),
    );
  const later = (event) =>
    send(event, url`/approvals/${approval.id}/later`, {});
  const hint = plan ? "What to revise" : "Reason to deny (optional)";
  return h(
    "div.row.decision",
    asks && grant(".primary", "Send answer", (event) => sendAnswers(event, approval, answered)),
    approval.choices.map(choice),
    !asks &&
      !approval.choices.length &&
      grant(".primary.allow", plan ? "Allow plan" : "Allow", allow),
    h("button.decides.deny", { onclick: deny }, plan ? "Deny plan" : "Deny"),
    !approval.putOff && h("button.decides.later", { onclick: later }, "Later"),
    h("input.reason", {
      type: "text",
      maxlength: 4000,
      placeholder: hint,
      "aria-label": hint,
      onkeydown: (event) => {
        if (event.key === "Enter" && !event.isComposing) deny(event);
      },
    }),
  );
}

const isItsOwnRule = ({ rules, command }) => rules.length === 1 && rules[0] === command.trim();

function remember(approval) {
  const offer = (scope, label) =>
    approval[scope] &&
    grant(".small", label, (event) =>
      decide(event, approval, { allow: true, remember: scope }),
    );
  return (
    approval.rules.length > 0 &&
    Boolean(approval.conversation || approval.project) &&
    h(
      "div.row.remember",
      h(
        "span.grow",
        "Allow, and stop asking for ",
        isItsOwnRule(approval)
          ? "this very command"
          : approval.rules.map((rule) => [h("code", rule), " "]),
      ),
      offer("conversation", "For this conversation"),
      offer("project", "Always in this project"),
    )
  );
}

/** A paragraph of nightdesk's own, in which the lines that begin with a bar are a script's text. */
function stake(paragraph) {
  return paragraph
    .split(/((?:(?<=^|\n)│(?: [^\n]*)?(?:\n|$))+)/)
    .map((part) => part.replace(/\n$/, ""))
    .map((part, index) =>
      index % 2
        ? block(part.replace(/(?<=^|\n)│ ?/g, ""), "bash")
        : part && h("p", part),
    );
}

function subject({ kind, command, language, agent }) {
  if (kind === "plan") return words(command, agent);
  return kind === "ask" ? h("p.asked", command) : block(command, language);
}

/** `linked` is whether it leads to its conversation. */
export function card(approval, answered = [], { linked = true } = {}) {
  const { id, name, title, conversation, putOffAt } = approval;
  const who = linked && conversation ? conversationLink(conversation, name) : name;
  return h(
    "article.card.approval",
    { key: id, tabindex: -1, "aria-labelledby": `title-${id}` },
    h("h3", { id: `title-${id}` }, who, " ", h("span", title.slice(name.length).trim())),
    approval.command && subject(approval),
    approval.agentsReason && quoted(approval.agent, approval.agentsReason),
    approval.stakes.length > 0 && h("div.stakes", { key: "stakes" }, approval.stakes.map(stake)),
    approval.questions.map((one, index) => question(one, `${id}-${index}`, answered[index])),
    approval.why &&
      !["question", "plan"].includes(approval.kind) &&
      h("p.why", h("b", "Why you are asked: "), withCode(approval.whyInWords)),
    approval.caution && h("p.caution", approval.caution),
    approval.note && h("p.why.note", approval.note),
    facts(
      approval.putOff && badge("put off"),
      `Asked ${ago(approval.created)}`,
      putOffAt
        ? `is put off ${atTime(putOffAt)}, if unanswered`
        : `expires ${atTime(approval.expires)}`,
      approval.cwd && h("code", approval.cwd),
      id,
    ),
    actions(approval, answered),
    remember(approval),
  );
}

const RESULTS = {
  due: ["not yet run", "it has yet to be carried out"],
  begun: ["running", "it is being carried out"],
  succeeded: ["succeeded", "it was carried out"],
  failed: ["failed", "but it did not succeed"],
  unknown: ["unknown", "it was cut off, and may or may not have taken effect"],
};

/** An answer counts only once the agent has it, so its delivery comes before the decision. */
function outcome({ status, delivery, how, reason, question, putOff, result }) {
  if (result) return [RESULTS[result][0], `allowed ${how}; ${RESULTS[result][1]}`];
  if (delivery === "gave-way") return ["at the terminal", "it waits for an answer there"];
  if (delivery === "overtaken")
    return ["too late", "the terminal answered first, and the call ran"];
  if (status === "expired") return ["expired", "nobody answered, so it was refused"];
  if (status === "cancelled") return ["closed", reason];
  const given = status === "denied" ? "Deny" : question ? "answer" : "Allow";
  if (delivery === "awaited") return ["not yet taken", `the ${given} given ${how} is saved`];
  if (delivery === "offered") return ["not yet run", "the agent is told to make the call again"];
  if (delivery === "lost" && putOff && status === "allowed")
    return ["not used", "the agent did not come back to it, and nothing ran"];
  if (delivery === "lost" && !putOff)
    return ["did not arrive", "the agent has gone, and nothing was granted"];
  return [
    question && status === "allowed" ? "answered" : status,
    `${how}${reason ? `: ${reason}` : ""}`,
  ];
}

export function settledRow(settled) {
  const [state, account] = outcome(settled);
  return h(
    "li",
    { key: settled.id },
    h("div.row.tight", h("code.grow.clip", settled.summary), badge(state)),
    facts(settled.label, account, ago(settled.decided)),
    settled.output && block(settled.output, ""),
  );
}
