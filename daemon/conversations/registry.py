"""The conversations' table: finding one, and moving it from state to state."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from daemon.base.clock import Clock
from daemon.base.errors import Forbidden, Invalid, NotFound
from daemon.base.masking import excerpt
from daemon.base.prompts import is_automatic
from daemon.base.text import new_id
from daemon.conversations.model import (
    Conversation,
    RunWork,
    SessionRef,
    State,
    find_project,
    label,
    name,
)
from daemon.conversations.naming import LONGEST_TASK, branch_of, task_after
from daemon.events.data import EventData
from daemon.events.kinds import ConversationHalted, ConversationStarted, TurnEnded
from daemon.events.log import Events
from daemon.events.model import Event
from daemon.store.database import Store

SEEN_STEP = 5.0  # `seen` is only this exact, which saves a write on most calls
LIVE_FOR = 86400  # agents that are killed report no end, so silence counts as one

_IS_LIVE = "seen >= ? AND state != 'ended'"


class Conversations:
    """Every session that an agent has reported, under an id of nightdesk's own.

    A `Conversation` is a snapshot: each method that changes one returns the new one.
    """

    def __init__(self, store: Store, events: Events, clock: Clock, worktrees: Path) -> None:
        self._worktrees = str(worktrees)
        self._store = store
        self._events = events
        self._clock = clock
        self.run_work: dict[str, RunWork] = {}  # by run, for as long as its turns are supervised

    def get(self, conversation: str) -> Conversation:
        row = self._store.one("SELECT * FROM conversations WHERE id = ?", (conversation,))
        if row is None:
            raise NotFound(f"there is no conversation {conversation}")
        return Conversation.from_row(row)

    def named(self, given: str) -> Conversation:
        """By its id, or by its agent's own id for the session."""
        rows = self._store.all("SELECT * FROM conversations WHERE id = ?", (given,))
        found = [Conversation.from_row(row) for row in rows] or self.with_session(given)
        if not found:
            raise NotFound(f"there is no conversation {given}")
        if len(found) > 1:
            choices = ", ".join(f"{who.id} ({who.name})" for who in found)
            raise Invalid(f"several conversations have the session id {given}: {choices}")
        return found[0]

    def find(self, ref: SessionRef) -> Conversation | None:
        row = self._store.one(
            "SELECT * FROM conversations WHERE host = ? AND agent = ? AND session = ?",
            (ref.host, ref.agent, ref.session),
        )
        if row and ref.confined and row["run"] != ref.run:
            raise Forbidden("a confined run has named a session that is not its own")
        return Conversation.from_row(row) if row else None

    def with_session(self, session: str) -> list[Conversation]:
        """Of any agent on any host, oldest first."""
        sql = "SELECT * FROM conversations WHERE session = ? ORDER BY started"
        return [Conversation.from_row(row) for row in self._store.all(sql, (session,))]

    def of_run(self, run: str) -> list[Conversation]:
        """Newest first. One that was resumed outside the run has lost its `run`, but is listed."""
        sql = (
            "SELECT * FROM conversations WHERE ?1 != '' AND (run = ?1 OR id IN ("
            "SELECT conversation FROM events WHERE event = 'conversation.started' "
            "AND json_extract(detail, '$.run') = ?1)) ORDER BY started DESC"
        )
        return [Conversation.from_row(row) for row in self._store.all(sql, (run,))]

    def seen_since(self, moment: float) -> list[Conversation]:
        """Newest first, ended ones included."""
        sql = "SELECT * FROM conversations WHERE seen >= ? ORDER BY seen DESC"
        return [Conversation.from_row(row) for row in self._store.all(sql, (moment,))]

    def live(self) -> list[Conversation]:
        """Those that have not ended and have been heard from within a day."""
        sql = f"SELECT * FROM conversations WHERE {_IS_LIVE} ORDER BY seen DESC"
        rows = self._store.all(sql, (self._clock() - LIVE_FOR,))
        return [Conversation.from_row(row) for row in rows]

    def will_go_on(self, who: Conversation) -> bool:
        """Whether it is idle, but will begin a turn by itself, as when a rate limit resets."""
        sql = "SELECT * FROM events WHERE conversation = ? AND event = ? ORDER BY seq DESC LIMIT 1"
        if who.state != "idle" or who.halted:
            return False
        ends = self._store.all(sql, (who.id, TurnEnded.event))
        return any(Event.from_row(row).read(TurnEnded).continues_itself for row in ends)

    def meet(self, ref: SessionRef) -> Conversation:
        """The session's conversation, created if this is the first that is heard of it."""
        if not ref.session:
            raise Invalid("the payload names no session")
        now = self._clock()
        if known := self.find(ref):
            if known.run != ref.run or abs(now - known.seen) > SEEN_STEP:
                return self.change(known, seen=now, run=ref.run, cwd=ref.cwd or known.cwd)
            return known
        new = Conversation(
            id=new_id(8),
            host=ref.host,
            agent=ref.agent,
            session=ref.session,
            project=self._project_of(ref),
            cwd=ref.cwd,
            state="idle",
            turn=0,
            turn_started=None,
            started=now,
            seen=now,
            focus="",
            run=ref.run,
            halted=False,
        )
        with self._store.transaction():
            self._store.insert("conversations", **asdict(new))
            self.introduce(new, ref, before=None)
            return self.rename(new, ref)

    def prompted(self, who: Conversation, ref: SessionRef, prompt: str) -> Conversation:
        """A prompt lifts a stop. One that a program wrote says nothing of what is worked on."""
        focus = who.focus if is_automatic(prompt) else excerpt(prompt, 200)
        who = self.change(who, focus=focus, halted=False)
        return self.rename(who, ref, prompt)

    def rename(self, who: Conversation, ref: SessionRef, prompt: str = "") -> Conversation:
        """Bring its task, branch and name up to date."""
        work = self.run_work.get(who.run)
        if who.run and not work:
            return who
        task = excerpt(work.task, LONGEST_TASK) if work else task_after(who.task, prompt)
        branch = work.branch if work else ""
        if who.project and not (branch or who.host or ref.confined):
            branch = branch_of(who.project, ref.cwd)
        if who.title and (task, branch) == (who.task, who.branch):
            return who
        place = label(work.project, who.agent, who.host) if work else who.label
        title = name(place, task, branch)
        if self._is_taken(title, who):
            title = name(f"{place} {who.id}", task, branch)
        return self.change(who, task=task, branch=branch, title=title)

    def _is_taken(self, title: str, who: Conversation) -> bool:
        """Whether another live conversation has this title."""
        sql = f"SELECT 1 FROM conversations WHERE {_IS_LIVE} AND title = ? AND id != ? LIMIT 1"
        return bool(self._store.value(sql, (self._clock() - LIVE_FOR, title, who.id)))

    def _project_of(self, ref: SessionRef) -> str:
        """A confined run could name any folder, or a link to one. Only its checkout counts."""
        if not ref.confined:
            return find_project(ref.cwd, remote=bool(ref.host))
        own = rf"{re.escape(self._worktrees)}/[^/\0]+-{re.escape(ref.run)}(?=/|$)"
        checkout = re.match(own, ref.cwd)
        return checkout[0] if checkout else ""

    def introduce(self, who: Conversation, ref: SessionRef, before: State | None) -> None:
        """Record that a conversation is new or, if it had a state `before`, resumed."""
        started = ConversationStarted(
            agent=who.agent,
            host=who.host,
            session=who.session,
            project=who.project,
            cwd=who.cwd,
            run=who.run,
            pid=ref.pid,
            label=who.label,
        )
        self._events.emit("conversations", started, who.id, before, who.state, conversation=who.id)

    def change(self, who: Conversation, **values: Any) -> Conversation:
        self._store.update("conversations", who.id, **values)
        return replace(who, **values)

    def note(self, who: Conversation, event: EventData) -> None:
        """Record something that moves no state."""
        self._events.emit("conversations", event, who.id, conversation=who.id)

    def move(self, who: Conversation, state: State, event: EventData) -> Conversation:
        with self._store.transaction():
            self._events.emit("conversations", event, who.id, who.state, state, conversation=who.id)
            return self.change(who, state=state)

    def halt(self, conversation: str, by: str) -> Conversation:
        """Refuse its next call and end its turn there. A new prompt lifts this."""
        with self._store.transaction(durable=True):
            who = self.change(self.get(conversation), halted=True)
            self.note(who, ConversationHalted(by=by, run=who.run))
        return who
