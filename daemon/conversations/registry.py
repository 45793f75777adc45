"""The conversations' table: finding one, and moving it from state to state."""

from dataclasses import asdict, replace
from typing import Any

from daemon.base.clock import Clock
from daemon.base.errors import Invalid, NotFound
from daemon.base.text import new_id
from daemon.conversations.model import Conversation, SessionRef, State, find_project
from daemon.events.log import Events
from daemon.store.database import Store

SEEN_STEP = 5.0  # `seen` is only this exact, which saves a write on most calls


class Conversations:
    def __init__(self, store: Store, events: Events, clock: Clock) -> None:
        self._store, self._events, self._clock = store, events, clock

    def get(self, conversation: str) -> Conversation:
        row = self._store.one("SELECT * FROM conversations WHERE id = ?", (conversation,))
        if row is None:
            raise NotFound(f"there is no conversation {conversation}")
        return Conversation.from_row(row)

    def find(self, speaker: SessionRef) -> Conversation | None:
        row = self._store.one(
            "SELECT * FROM conversations WHERE host = ? AND agent = ? AND session = ?",
            (speaker.host, speaker.agent, speaker.session),
        )
        return Conversation.from_row(row) if row else None

    def with_session(self, session: str) -> list[Conversation]:
        """Of any agent on any host, oldest first."""
        sql = "SELECT * FROM conversations WHERE session = ? ORDER BY started"
        return [Conversation.from_row(row) for row in self._store.all(sql, (session,))]

    def seen_since(self, moment: float) -> list[Conversation]:
        """Newest first, ended ones included."""
        sql = "SELECT * FROM conversations WHERE seen >= ? ORDER BY seen DESC"
        return [Conversation.from_row(row) for row in self._store.all(sql, (moment,))]

    def live(self) -> list[Conversation]:
        """Those that have not ended and have been heard from within a day."""
        sql = "SELECT * FROM conversations WHERE seen >= ? AND state != 'ended' ORDER BY seen DESC"
        return list(map(Conversation.from_row, self._store.all(sql, (self._clock() - 86400,))))

    def meet(self, speaker: SessionRef) -> Conversation:
        """The speaker's conversation, created if this is the first that is heard of it."""
        if not speaker.session:
            raise Invalid("the payload names no session")
        now = self._clock()
        if known := self.find(speaker):
            if known.run != speaker.run or abs(now - known.seen) > SEEN_STEP:
                return self.change(known, seen=now, run=speaker.run, cwd=speaker.cwd or known.cwd)
            return known
        new = Conversation(
            id=new_id(8),
            host=speaker.host,
            agent=speaker.agent,
            session=speaker.session,
            project=find_project(speaker.cwd, remote=bool(speaker.host)),
            cwd=speaker.cwd,
            state="idle",
            turn=0,
            turn_started=None,
            started=now,
            seen=now,
            focus="",
            run=speaker.run,
            halted=False,
        )
        with self._store.transaction():
            self._store.insert("conversations", **asdict(new))
            self.introduce(new, speaker, before=None)
        return new

    def introduce(self, who: Conversation, speaker: SessionRef, before: State | None) -> None:
        self._events.emit(
            "conversations", "conversation.started", who.id, before, who.state,
            conversation=who.id, agent=who.agent, host=who.host, session=who.session,
            project=who.project, cwd=who.cwd, run=who.run, pid=speaker.pid, label=who.label,
        )  # fmt: skip

    def change(self, who: Conversation, **values: Any) -> Conversation:
        self._store.update("conversations", who.id, **values)
        return replace(who, **values)

    def note(self, who: Conversation, event: str, /, **detail: Any) -> None:
        """Record something that moves no state."""
        self._events.emit("conversations", event, who.id, conversation=who.id, **detail)

    def move(self, who: Conversation, state: State, event: str, /, **detail: Any) -> Conversation:
        with self._store.transaction():
            self._events.emit(
                "conversations", event, who.id, who.state, state,
                conversation=who.id, label=who.label, **detail,
            )  # fmt: skip
            return self.change(who, state=state)

    def halt(self, conversation: str, by: str) -> Conversation:
        """Refuse its next call and end its turn there. A new prompt lifts this."""
        with self._store.transaction(durable=True):
            who = self.change(self.get(conversation), halted=True)
            self.note(who, "conversation.halted", by=by, run=who.run)
        return who
