"""An approval: what is asked, what was decided, and whether the agent got the answer."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from daemon.base.calls import Call, Question
from daemon.base.masking import excerpt, mask, mask_card, mask_repeats
from daemon.base.text import shorten, visible
from daemon.conversations.model import label

Status = Literal["pending", "allowed", "denied", "expired", "cancelled"]
Delivery = Literal[
    "none",  # no hook is owed an answer
    "awaited",  # a hook waits, or may come back
    "offered",  # allowed after it was put off: it goes through when the agent makes it again
    "taken",
    "lost",  # the hook went away without the answer
    "gave-way",  # the hook returned so that the terminal could ask
    "overtaken",  # the call ran although it was refused here: the terminal answered first
]
# What alone keeps a call from running, if the policy would let it: a pause, or a ceiling.
Hold = Literal["", "pause", "budget"]
# What came of an allowed call that a plug-in carries out. unknown: it was cut off midway.
Result = Literal["due", "begun", "succeeded", "failed", "unknown"]

PUT_OFF_FOR = 7 * 86400  # then it expires after all
OFFERED_FOR = 86400  # how long a late Allow waits for the agent to make its call again
OUTDATED = "what it would do has changed since this card, or could not be checked again"
LONGEST_REASON = 400  # characters of the agent's own

_QUOTES = str.maketrans('“”"', "'''")


@dataclass(frozen=True)
class Choice:
    """One of several ways to allow, each with a button of its own."""

    name: str
    label: str


@dataclass(frozen=True, kw_only=True)
class Pinned:
    """What an outward call of a run stands on, fixed at the moment when it is put off."""

    note: str  # for the card, such as the commit
    data: Mapping[str, str]  # kept with the approval, for whoever carries the call out
    aim: str  # a newer call of the run with the same aim replaces it
    advice: str = ""  # for the agent, which is told that the call is queued
    needs_person: bool = False  # it does more than its words, and so a rule for them, would say
    stakes: tuple[str, ...] = ()  # moved to the subject. They say nothing that the note does


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The part of an approval that never changes. Its texts are masked."""

    kind: str  # a call's kind, "ask" or "host"
    tool: str = ""
    body: str
    language: str = ""
    why: str = ""
    caution: str = ""
    agents_reason: str = ""  # its own words, which nothing has checked
    stakes: tuple[str, ...] = ()  # what nightdesk has found the call to do, each a paragraph
    seal: str = ""  # by which to tell whether those are still true. It is not shown
    title: str = ""  # the name of its conversation; read it as `name`
    agent: str = ""
    host: str = ""
    project: str = ""
    cwd: str = ""
    actor: str = ""
    run: str = ""
    call: int | None = None  # as in the events call.started and call.finished; a script has none
    paths: tuple[str, ...] = ()  # if it is denied, other calls on these are asked about too
    rules: tuple[str, ...] = ()  # the allow rules that its card offers
    questions: tuple[Question, ...] = ()
    hold: Hold = ""  # set when only this state of the desk keeps the call from running
    races_terminal: bool = False  # the agent's own dialog can be answered meanwhile
    switches: tuple[str, ...] = ()  # the names of the call's arguments that are true
    outward: bool = False  # it reaches other people, as a push does
    pinned: Pinned | None = None  # a plug-in carries it out. Its data is not masked, nor shown
    choices: tuple[Choice, ...] = ()  # in place of Allow. A plain Allow means the first
    own_deadline: bool = False  # the script has said how long it waits

    @property
    def label(self) -> str:
        return label(self.project or self.cwd, self.agent, self.host)

    @property
    def name(self) -> str:
        """Who asks, for the owner's eyes."""
        return self.title or self.label or "A script"

    @property
    def gist(self) -> str:
        """One short line, for a list."""
        text = self.questions[0].text if self.questions else self.body
        return visible(shorten(" ".join(text[:400].split()), 80))

    def dump(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def parse(cls, text: str) -> "Subject":
        values: dict[str, Any] = json.loads(text)
        values["paths"] = tuple(values["paths"])
        values["rules"] = tuple(values["rules"])
        values["questions"] = tuple(
            Question(q["text"], tuple(q["options"]), tuple(q["notes"]), q["multiple"])
            for q in values["questions"]
        )
        values["stakes"] = tuple(values.get("stakes", ()))
        values["switches"] = tuple(values.get("switches", ()))
        values["choices"] = tuple(Choice(**choice) for choice in values.get("choices", ()))
        if pinned := values.get("pinned"):
            values["pinned"] = Pinned(**pinned | {"stakes": ()})
        return cls(**values)


def shown_text(call: Call) -> tuple[str, str]:
    """The body of a call's card, not yet masked, and its language."""
    if call.kind == "shell":
        return call.command, "bash"
    if call.kind == "plan":
        return call.text, "markdown"
    if call.kind == "question":
        return "", ""
    if call.kind == "write" and call.text:
        names_its_files = len(call.paths) < 20 and all(path in call.text for path in call.paths)
        body = call.text if names_its_files else "\n".join((*call.paths, call.text))
        return body, "diff"
    if not call.arguments:
        return call.summary, ""
    flat = json.dumps(dict(call.arguments), ensure_ascii=False)
    # Indenting is slow, and multiplies the length of what is deeply nested.
    if flat.count(",") > 1000 or flat.count("[") + flat.count("{") > 100:
        return flat, "json"
    return json.dumps(dict(call.arguments), indent=2, ensure_ascii=False), "json"


def describe(call: Call) -> Subject:
    """All that a person must see of a call to decide it."""
    body, language = shown_text(call)
    questions = tuple(
        replace(
            q,
            text=mask(q.text),
            options=tuple(map(mask, q.options)),
            notes=tuple(map(mask, q.notes)),
        )
        for q in call.questions
    )
    only_repeats = call.reason.strip() == body.strip()
    return Subject(
        kind=call.kind,
        tool=call.tool,
        body=mask_card(body, language),
        language=language,
        cwd=call.cwd,
        questions=questions,
        agents_reason="" if only_repeats else agents_reason(call.reason, call),
    )


def agents_reason(agents_words: str, call: Call) -> str:
    """With no line break or closing quote, they cannot pass for the card's next sentence."""
    if not agents_words.strip():
        return ""
    # With room to spare: a secret of the command that is cut in half would not be recognised.
    masked = mask_repeats(call.command, excerpt(agents_words, 2 * LONGEST_REASON))
    return " ".join(shorten(masked, LONGEST_REASON).split()).translate(_QUOTES)


@dataclass(frozen=True)
class Answer:
    """To one question: options by position, or free text."""

    picked: tuple[int, ...] = ()
    text: str = ""
    complete: bool = False

    def words(self, question: Question) -> str:
        chosen = [question.options[index] for index in self.picked]
        return ", ".join(filter(None, (*chosen, self.text)))


@dataclass(frozen=True, kw_only=True)
class Settlement:
    """How an approval leaves `pending`."""

    status: Status
    by: str
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A call or question that was put to the owner.

    `status` is what was decided, and `delivery` whether the agent got that. They are apart because
    an answer can be saved while its hook is gone, or after the terminal has answered.
    """

    id: str
    status: Status
    delivery: Delivery
    by: str | None
    reason: str | None
    conversation: str | None
    turn: int
    fingerprint: str
    asker: str  # the name of the token that asked, if that has one
    key: str | None  # a script's own, under which it may ask again
    created: float
    expires: float
    decided: float | None
    answers: tuple[Answer, ...]
    subject: Subject
    put_off: bool = False  # nothing waits for it and it makes no sound. Stays set once settled
    place: float = 0  # orders the pending: when it, or the one that it replaced, was created
    choice: str = ""  # the name of the subject's choice that was taken
    result: Result | None = None
    output: str = ""  # of carrying it out, masked. While it is due: what it waits for

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Approval":
        answers = tuple(
            Answer(tuple(picked), text, complete)
            for picked, text, complete in json.loads(row["answers"])
        )
        values: dict[str, Any] = {
            **row,
            "answers": answers,
            "put_off": bool(row["put_off"]),
            "subject": Subject.parse(row["subject"]),
        }
        return cls(**values)

    def to_row(self) -> dict[str, Any]:
        return vars(self) | {"answers": dump_answers(self.answers), "subject": self.subject.dump()}

    @property
    def is_left_to_agent(self) -> bool:
        """Put off, and it is for the agent to act on the answer, not a plug-in or a script."""
        return self.put_off and self.subject.call is not None and self.subject.pinned is None

    @property
    def open_question(self) -> int | None:
        """The position of the first question that still lacks its answer."""
        return next((i for i, answer in enumerate(self.answers) if not answer.complete), None)


def dump_answers(answers: tuple[Answer, ...]) -> str:
    return json.dumps([(answer.picked, answer.text, answer.complete) for answer in answers])


def card_key(approval_id: str) -> str:
    return f"approval:{approval_id}"
