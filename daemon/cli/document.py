"""Accounts as a Markdown document, a paragraph at a time."""

import itertools
import sqlite3
import time
from collections.abc import Iterable, Iterator
from typing import Any

from daemon.account import wording
from daemon.account.model import Step, Turn
from daemon.account.records import END
from daemon.account.service import Accounts
from daemon.account.wording import Said
from daemon.base.client import Client
from daemon.base.clock import iso
from daemon.base.errors import Refusal, Unreachable
from daemon.base.text import count
from daemon.cli.markdown import block, code, inline
from daemon.cli.output import local_time
from daemon.conversations.model import Conversation
from daemon.events.kinds import LoopEnded
from daemon.events.model import Event, select_events
from daemon.events.words import told

PAGE = 500  # calls
CHANGES_PATIENCE = 30.0

# How the names of events begin that the turns tell of, or that are only bookkeeping.
_NOT_LISTED = (
    *("turn.", "call.", "inbox.", "subagent.", "usage.", "quota.", "activity.", "notice."),
    *("conversation.started", "conversation.waiting", "conversation.resumed"),
    *("conversation.intent", "checkpoint.taken", "plugin.started", "plugin.stopped"),
)


class Document:
    """`since` and `until` bound what it tells of."""

    def __init__(self, db: sqlite3.Connection, since: float | None, until: float | None) -> None:
        self._db = db
        self._since = since
        self._until = until
        self._accounts = Accounts(lambda sql, values: db.execute(sql, values).fetchall(), time.time)
        self._is_daemon_down = False

    def of_conversation(self, who: Conversation) -> Iterator[str]:
        yield f"# {inline(who.name)}"
        if self._since is not None or self._until is not None:
            yield f"Only what happened {self._span()}."
        yield from self._account(who, "##")

    def of_span(self) -> Iterator[str]:
        yield f"# What happened {self._span()}"
        sql = (
            "SELECT * FROM conversations WHERE id IN "
            "(SELECT conversation FROM events WHERE ts >= ? AND ts < ?) ORDER BY started"
        )
        rows = self._db.execute(sql, (self._since, self._until or END))
        found = [Conversation.from_row(row) for row in rows]
        yield f"{count(len(found), 'conversation')}. States and totals are as of this export."
        for who in found:
            yield f"## {inline(who.name)}"
            yield from self._account(who, "###")
        covered = {who.id for who in found}
        rest = (event for event in self._events(None) if event.conversation not in covered)
        yield from _listed("## Everything else", rest)

    def _span(self) -> str:
        end = local_time(iso(self._until or time.time()))
        return f"from {local_time(iso(self._since))} to {end}" if self._since else f"up to {end}"

    def _account(self, who: Conversation, level: str) -> Iterator[str]:
        account = self._accounts.account(who, turns=0)
        facts = wording.facts(account.conversation)
        yield "\n".join(f"- {heading}: {inline(text)}" for heading, text in facts.items())
        turns, removed = self._turns(who)
        yield removed
        written: set[str] = set()
        for turn in turns:
            whole = turn.model_copy(update={"calls": self._calls(who, turn)})
            written.update(file for step in whole.calls for file in step.files)
            yield f"{level} {wording.title(turn)}"
            yield from self._turn(whole)
        if account.queued and self._until is None:
            yield f"{level} Not delivered yet"
            for message in account.queued:
                yield from _said(Said(message.sent, message.heading, message.text))
        if turns:
            yield f"{level} Changes"
            yield from self._changes(who, written)
        yield from _listed(f"{level} Also", self._events(who.id))

    def _turns(self, who: Conversation) -> tuple[list[Turn], str]:
        """Those that reach into the span, without their calls, and what retention has removed."""
        found: list[Turn] = []
        before = None
        while True:
            page = self._accounts.turns(who, before=before, limit=50, calls=0)
            for turn in reversed(page.turns):
                began = turn.started or ""
                is_over = turn.ended and turn.ended < self._first
                if began < self._last and not is_over:
                    found.append(turn)
                if began and began <= self._first:
                    return found[::-1], ""
            if (before := page.older) is None:
                return found[::-1], page.removed

    def _calls(self, who: Conversation, turn: Turn) -> list[Step]:
        calls: list[Step] = []
        before = turn.older_calls
        while before:
            page = self._accounts.calls(who, turn.number, before=before, limit=PAGE)
            calls[:0] = page.calls
            before = page.older
        return calls

    @property
    def _first(self) -> str:
        return iso(self._since or 0)

    @property
    def _last(self) -> str:
        return "9999" if self._until is None else iso(self._until)

    def _turn(self, turn: Turn) -> Iterator[str]:
        yield " · ".join(filter(None, (local_time(turn.started), wording.summary(turn))))
        yield from turn.notes
        course = wording.course(turn)
        # Its prompt says what the rest is about, also if it came before the span.
        prompt, rest = (course[:1], course[1:]) if turn.heading else ([], course)
        shown = [part for part in rest if self._first <= part.at < self._last]
        if len(shown) < len(rest):
            yield "A part of this turn lies outside the span, and is left out."
        for is_call, parts in itertools.groupby([*prompt, *shown], lambda p: isinstance(p, Step)):
            if is_call:
                yield "\n".join(_step(part) for part in parts if isinstance(part, Step))
            else:
                yield from (line for p in parts if isinstance(p, Said) for line in _said(p))

    def _changes(self, who: Conversation, written: set[str]) -> Iterator[str]:
        """Only the daemon can read the checkpoints, which also have what commands have changed."""
        if (ended := self._end_of_run(who)) and ended.branch and ended.diffstat:
            yield f"When its run ended, on {code(ended.branch)}: {inline(ended.diffstat)}."
            yield f"{code(f'nightdesk loop show {who.run}')} tells where that work stands."
            return
        try:
            changes = self._ask_for_changes(who)
        except Refusal as refusal:
            yield f"Its checkpoints cannot be asked: {inline(str(refusal).rstrip('.'))}."
            if written:
                yield "Its tools wrote these files, and its commands may have changed others:"
                yield "\n".join(f"- {code(path)}" for path in sorted(written))
        else:
            yield from _changed_files(changes)

    def _ask_for_changes(self, who: Conversation) -> Any:
        """Raises Refusal. A daemon that has not answered once is not waited for again."""
        if not self._is_daemon_down:
            try:
                path = f"/conversations/{who.id}/changes"
                return Client.owner().get(path, timeout=CHANGES_PATIENCE)
            except Unreachable:
                self._is_daemon_down = True
        raise Unreachable("the daemon does not answer")

    def _end_of_run(self, who: Conversation) -> LoopEnded | None:
        sql = "SELECT * FROM events WHERE event = ? AND subject = ? ORDER BY ts DESC"
        row = self._db.execute(sql, (LoopEnded.event, who.run)).fetchone()
        return Event.from_row(row).read(LoopEnded) if row else None

    def _events(self, conversation: str | None) -> Iterator[Event]:
        query = select_events(since=self._since, until=self._until, conversation=conversation)
        for row in self._db.execute(*query):
            if not row["event"].startswith(_NOT_LISTED):
                event = Event.from_row(row)
                if event.source != "approvals" or event.detail.get("call") is None:
                    yield event


def _changed_files(changes: dict[str, Any]) -> Iterator[str]:
    first = changes["firstTurn"]
    turns = f"From turn {first} on" if first > 1 else "In all its turns"
    yield f"{turns}: {changes['diffstat']}."
    undone = dict.fromkeys(changes["undone"], ", undone since")
    yield "\n".join(
        f"- {code(file['path'])}: {file['change']}{undone.get(file['path'], '')}"
        for file in (*changes["files"], *changes["leftOut"])
    )
    if unsure := len(changes["unattributed"]):
        yield f"Changed meanwhile, perhaps by someone else: {count(unsure, 'file')}."


def _said(said: Said) -> Iterator[str]:
    yield f"**{inline(said.heading)}**"
    yield block(said.text)


def _step(step: Step) -> str:
    actor = " (a subagent)" if step.actor else ""
    words = f"{inline(wording.decision(step))} → {inline(wording.result(step))}"
    return f"- {code(step.summary)}{actor}: {words}"


def _listed(heading: str, events: Iterable[Event]) -> Iterator[str]:
    lines = []
    for event in events:
        words = told(event)
        what = " ".join(filter(None, (words.what, words.by)))
        text = ": ".join(filter(None, (what, words.thing)))
        lines.append(f"- {local_time(iso(event.ts))} {inline(text)}")
    if lines:
        yield heading
        yield "\n".join(lines)
