"""What an agent bridge reports besides calls: sessions, turns, results and dialogs."""

import re
from typing import Literal

from daemon.approvals.ledger import Approvals
from daemon.base.calls import Call, plain_path
from daemon.base.clock import Clock
from daemon.base.masking import excerpt
from daemon.base.text import fingerprint, span
from daemon.config.model import Live
from daemon.conversations.model import Conversation, SessionRef
from daemon.conversations.open_calls import OpenCalls
from daemon.conversations.registry import Conversations
from daemon.gate.desk import Desk
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

Failure = Literal["rate-limit", "login", "error", "interrupted"]

_NUMBERS = re.compile(r"\d{2,}")


def error_fingerprint(error: str) -> str:
    """Equal for errors that differ only in times, ports, ids and the like."""
    return fingerprint(_NUMBERS.sub("#", "\n".join(error[:4000].splitlines()[:12])))


class Reports:
    def __init__(
        self,
        store: Store,
        conversations: Conversations,
        calls: OpenCalls,
        approvals: Approvals,
        notices: Notices,
        desk: Desk,
        live: Live,
        clock: Clock,
    ) -> None:
        self._store, self._conversations, self._calls = store, conversations, calls
        self._approvals, self._notices, self._desk = approvals, notices, desk
        self._live, self._clock = live, clock

    def started(self, speaker: SessionRef) -> Conversation:
        """A session began, or an ended one was resumed."""
        with self._store.transaction():
            who = self._conversations.meet(speaker)
            if who.state == "ended":
                who = self._conversations.change(who, state="idle")
                self._conversations.introduce(who, speaker, before="ended")
            return who

    def prompt(self, speaker: SessionRef, text: str, *, typed: bool) -> Conversation:
        """A turn begins. `typed` is only for a prompt known to come from a person's keyboard."""
        with self._store.transaction():
            who = self.started(speaker)
            self._leave_turn(who, "", "terminal", "answered elsewhere: a new prompt came")
            if typed:
                self._desk.someone_typed(who.label)
            who = self._conversations.change(who, focus=excerpt(text, 200), halted=False)
            return self._begin_turn(who, speaker, prompt=excerpt(text, 2000), typed=typed)

    def working(self, speaker: SessionRef) -> Conversation:
        """The agent is seen at work, perhaps in a turn whose start was never reported."""
        with self._store.transaction():
            who = self.started(speaker)
            if who.state == "idle" and not speaker.actor:
                return self._begin_turn(who, speaker, prompt="", typed=False)
            return self._dialog_closed(who) if not speaker.actor else who

    def _begin_turn(self, who: Conversation, speaker: SessionRef, **detail: object) -> Conversation:
        who = self._conversations.change(who, turn=who.turn + 1, turn_started=self._clock())
        return self._conversations.move(
            who, "working", "turn.started", turn=who.turn, agent=who.agent, host=who.host,
            project=who.project, cwd=speaker.cwd, run=who.run, pid=speaker.pid, **detail,
        )  # fmt: skip

    def call_finished(
        self,
        speaker: SessionRef,
        call: Call,
        *,
        call_id: str = "",
        error: str = "",
        output: str = "",
    ) -> Conversation:
        """A call has run. Of its output, only a fingerprint is kept."""
        with self._store.transaction():
            who = self._dialog_closed(self._conversations.meet(speaker))
            opened = self._calls.close(who.id, speaker.actor, call_id, call.fingerprint)
            if opened and opened["approval"]:
                self._approvals.call_ran(opened["approval"])
            written = call.paths if call.kind == "write" and not error else ()
            self._conversations.note(
                who,
                "call.finished",
                call=opened["id"] if opened else None,
                kind=call.kind,
                tool=call.tool,
                actor=speaker.actor,
                fingerprint=call.fingerprint,
                files=[plain_path(call.cwd or who.cwd, path) for path in written[:100]],
                error=excerpt(error, 300) or None,
                errorFingerprint=error_fingerprint(error) if error else None,
                outputFingerprint=fingerprint(output[:65536]) if output else None,
            )
            return who

    def call_blocked(
        self, speaker: SessionRef, call: Call, call_id: str, reason: str, *, stays_open: bool
    ) -> bool:
        """The agent has refused a call itself. True if it is still open for the owner to allow.

        One that had a card is not: that card stood for a dialog which has now refused itself.
        """
        with self._store.transaction():
            who = self._dialog_closed(self._conversations.meet(speaker))
            opened = self._calls.find(who.id, speaker.actor, call_id, call.fingerprint)
            if opened and opened["approval"]:
                self._approvals.call_refused(opened["approval"])
                stays_open = False
            if opened and not stays_open:
                self._calls.remove(opened["id"])
            self._conversations.note(
                who,
                "call.blocked",
                call=opened["id"] if opened else None,
                kind=call.kind,
                tool=call.tool,
                actor=speaker.actor,
                summary=excerpt(call.summary, 500),
                fingerprint=call.fingerprint,
                reason=excerpt(reason, 300),
                project=who.project,
                run=who.run,
            )
            return stays_open

    def intent(self, speaker: SessionRef, kind: Literal["plan", "todo"], text: str) -> None:
        """The agent has said what it means to do."""
        who = self._conversations.meet(speaker)
        self._conversations.note(who, "conversation.intent", kind=kind, text=excerpt(text, 2000))

    def subagent(self, speaker: SessionRef, *, running: bool) -> None:
        with self._store.transaction():
            who = self._conversations.meet(speaker)
            if speaker.actor and not running:
                self._calls.close_all(who.id, speaker.actor)
                self._approvals.withdraw(who.id, speaker.actor, "agent", "the subagent has stopped")
            event = "subagent.started" if running else "subagent.stopped"
            self._conversations.note(who, event, actor=speaker.actor)

    def waiting(self, speaker: SessionRef, what: str = "", *, tell: bool = False) -> Conversation:
        """A dialog is open at the terminal. `tell` is for one that no card stands for."""
        with self._store.transaction():
            who = self._conversations.meet(speaker)
            if who.state == "working":
                who = self._conversations.move(who, "waiting", "conversation.waiting")
            if tell:
                self._close_dialog_notice(who)
                key = f"dialog:{who.id}:{self._clock()}"
                self._store.put(f"dialog:{who.id}", key)
                notice = Notice(
                    key=key,
                    title=f"{who.label} is waiting at the terminal",
                    block=excerpt(what, 3000),
                    footer="Its dialog can only be answered there.",
                    priority="important",
                    conversation=who.id,
                )
                grace = 0 if self._desk.away else self._live.core.approvals.grace
                self._notices.post("conversations", notice, delay=grace)
            return who

    def has_card_for_dialog(self, who: Conversation) -> bool:
        """Whether a card tells the owner of a dialog that is open at this terminal."""
        cards = map(self._approvals.get, self._calls.cards_of_dialogs(who.id))
        return any(card.delivery in ("awaited", "gave-way") for card in cards)

    def _dialog_closed(self, who: Conversation) -> Conversation:
        if who.state != "waiting":
            return who
        self._close_dialog_notice(who)
        state: Literal["working", "idle"] = "working" if who.turn_started else "idle"
        return self._conversations.move(who, state, "conversation.resumed")

    def _close_dialog_notice(self, who: Conversation) -> None:
        if key := self._store.get(f"dialog:{who.id}"):
            self._store.put(f"dialog:{who.id}", None)
            title = f"{who.label}: answered at the terminal"
            notice = Notice(key=key, title=title, priority="important", conversation=who.id)
            self._notices.post("conversations", notice, closed=True)

    def turn_ended(
        self,
        speaker: SessionRef,
        reply: str = "",
        *,
        failure: Failure | None = None,
        resets_at: float | None = None,
        continues_itself: bool = False,
        tell: bool = False,
    ) -> Conversation:
        """`resets_at` and `continues_itself` describe a rate limit, where the agent tells.

        The owner hears of a long turn, and with `tell` of this one however short it was.
        """
        with self._store.transaction():
            who = self._conversations.meet(speaker)
            self._leave_turn(who, "", "terminal", "answered elsewhere: the turn has ended")
            if who.turn_started is None and not failure:
                return who
            took = self._clock() - (who.turn_started or self._clock())
            gone = who.state == "ended"  # word of a failure can come after the session's end
            who = self._conversations.move(
                who, "ended" if gone else "idle", "turn.ended", turn=who.turn,
                seconds=round(took, 3), failure=failure, resetsAt=resets_at,
                continuesItself=continues_itself and not gone, run=who.run,
                reply=excerpt(reply, 500),
            )  # fmt: skip
            # Whoever drives a run reports on it, and whoever interrupts a turn is at the desk.
            long = took > self._live.core.notices.long_turn
            if (long or tell) and not who.run and failure != "interrupted":
                notice = Notice(
                    title=f"{who.label} {f'failed ({failure})' if failure else 'finished'} "
                    f"after {span(took)}",
                    block=excerpt(reply, 1500),
                    priority="important" if failure else "routine",
                    conversation=who.id,
                )
                self._notices.post("conversations", notice)
            return self._conversations.change(who, turn_started=None)

    def ended(self, speaker: SessionRef, reason: str = "") -> Conversation:
        with self._store.transaction():
            who = self._conversations.meet(speaker)
            self._leave_turn(who, None, "agent", "the agent has gone")
            if who.state == "ended":
                return who
            who = self._conversations.move(
                who, "ended", "conversation.ended", reason=reason, project=who.project,
                cwd=who.cwd, host=who.host, run=who.run, pid=speaker.pid,
            )  # fmt: skip
            return self._conversations.change(who, turn_started=None)

    def _leave_turn(self, who: Conversation, actor: str | None, by: str, reason: str) -> None:
        self._close_dialog_notice(who)
        self._calls.close_all(who.id, actor)
        self._approvals.withdraw(who.id, actor, by, reason)
