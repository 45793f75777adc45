"""What an agent bridge reports besides calls: sessions, turns, results and dialogs."""

import re
from collections.abc import Callable
from typing import Literal

from daemon.approvals.ledger import Approvals
from daemon.base.calls import Call, plain_path
from daemon.base.clock import Clock
from daemon.base.masking import excerpt
from daemon.base.text import fingerprint
from daemon.checkpoints.trail import Trail
from daemon.config.model import Live
from daemon.conversations.model import GONE, Conversation, SessionRef, State
from daemon.conversations.processes import Processes
from daemon.conversations.registry import Conversations
from daemon.events.kinds import (
    CallBlocked,
    CallFinished,
    ConversationEnded,
    ConversationIntent,
    ConversationResumed,
    ConversationWaiting,
    SubagentStarted,
    SubagentStopped,
    TurnEnded,
    TurnReplied,
    TurnStarted,
)
from daemon.events.texts import keep_text
from daemon.gate.covering import about
from daemon.gate.desk import Desk
from daemon.gate.handiwork import Handiwork
from daemon.gate.open_calls import OpenCalls
from daemon.gate.replies import AgentReply
from daemon.gate.scratch import Scratch
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

Failure = Literal["rate-limit", "login", "error", "interrupted"]

PROMPT_IN_EVENT = 2000  # characters. `keep_text` has the rest
REPLY_IN_EVENT = 500

_NUMBERS = re.compile(r"\d{2,}")


def error_fingerprint(error: str) -> str:
    """Equal for errors that differ only in times, ports, ids and the like."""
    first_lines = "\n".join(error[:4000].splitlines()[:12])
    return fingerprint(_NUMBERS.sub("#", first_lines))


class Reports:
    """Keeps each conversation's state, open calls and cards in step with what its agent does.

    Hooks get lost and come out of order, so no report relies on an earlier one having come.
    """

    def __init__(
        self,
        *,
        store: Store,
        conversations: Conversations,
        processes: Processes,
        calls: OpenCalls,
        approvals: Approvals,
        notices: Notices,
        trail: Trail,
        on_reply: Callable[[AgentReply], None],
        scratch: Scratch,
        handiwork: Handiwork,
        desk: Desk,
        live: Live,
        clock: Clock,
    ) -> None:
        self._store = store
        self._conversations = conversations
        self._processes = processes
        self._calls = calls
        self._approvals = approvals
        self._notices = notices
        self._trail = trail
        self._on_reply = on_reply
        self._scratch = scratch
        self._handiwork = handiwork
        self._desk = desk
        self.checkpoints_awaited = trail.awaited
        self._live = live
        self._clock = clock

    def started(self, ref: SessionRef) -> Conversation:
        """A session began, or an ended one was resumed."""
        with self._store.transaction():
            who = self._present(ref)
            self._processes.name(who, ref.pid)
            return who

    def _present(self, ref: SessionRef) -> Conversation:
        who = self._conversations.meet(ref)
        if who.state == "ended":
            who = self._conversations.change(who, state="idle")
            self._conversations.introduce(who, ref, before="ended")
        return who

    def prompt(self, ref: SessionRef, text: str, *, typed: bool) -> Conversation:
        """A turn begins. `typed` is only for a prompt known to come from a person's keyboard."""
        with self._store.transaction():
            who = self.started(ref)
            self._leave_turn(who, "a new prompt came")
            if typed:
                self._desk.someone_typed(who.name)
            who = self._conversations.prompted(who, ref, text)
            who = self._begin_turn(who, ref, prompt=excerpt(text, PROMPT_IN_EVENT), typed=typed)
            keep_text(self._store, text, beyond=PROMPT_IN_EVENT)
            self._trail.turn_began(who, ref.pid, is_awaited=True)
            return who

    def working(self, ref: SessionRef) -> Conversation:
        """The agent is seen at work, perhaps in a turn whose start was never reported."""
        with self._store.transaction():
            who = self._present(ref)
            self._processes.heard(who, ref.pid)
            if ref.actor:
                return who  # a subagent may work on while its agent is idle or shows a dialog
            if who.state == "idle":
                who = self._begin_turn(who, ref, prompt="", typed=False)
                self._trail.turn_began(who, ref.pid, is_awaited=False)
                return who
            return self._dialog_closed(who)

    def _begin_turn(
        self, who: Conversation, ref: SessionRef, *, prompt: str, typed: bool
    ) -> Conversation:
        who = self._conversations.change(who, turn=who.turn + 1, turn_started=self._clock())
        started = TurnStarted(
            label=who.label,
            name=who.name,
            turn=who.turn,
            agent=who.agent,
            host=who.host,
            project=who.project,
            cwd=ref.cwd,
            run=who.run,
            pid=ref.pid,
            prompt=prompt,
            typed=typed,
        )
        return self._conversations.move(who, "working", started)

    def call_finished(
        self,
        ref: SessionRef,
        call: Call,
        *,
        call_id: str = "",
        error: str = "",
        output: str = "",
        duration: float | None = None,
    ) -> Conversation:
        """A call has run, for `duration` seconds. Of its output, only a fingerprint is kept."""
        with self._store.transaction():
            who = self._dialog_closed(self._conversations.meet(ref))
            open_call = self._calls.find(who, ref, call, call_id)
            if open_call:
                is_void = call.kind == "write" and bool(error)
                self._handiwork.finished(who, open_call, is_void=is_void)
                self._calls.close(open_call)
                if open_call.approval:
                    self._approvals.call_ran(open_call.approval)
            self._approvals.made_anyway(who.id, call.fingerprint, call.cwd)
            written = call.paths if call.kind == "write" and not error else ()
            files = tuple(plain_path(call.cwd or who.cwd, path) for path in written[:100])
            if open_call:
                self._trail.call_finished(
                    who,
                    open_call.id,
                    lambda: about(call),
                    lingers=call.background,
                    duration=duration,
                )
            elif files:
                self._trail.written_unannounced(who, ref.actor, files, about(call))
            finished = CallFinished(
                call=open_call.id if open_call else None,
                kind=call.kind,
                tool=call.tool,
                actor=ref.actor,
                fingerprint=call.fingerprint,
                files=files,
                error=excerpt(error, 300) or None,
                error_fingerprint=error_fingerprint(error) if error else None,
                output_fingerprint=fingerprint(output[:65536]) if output else None,
            )
            self._conversations.note(who, finished)
            if call.kind in ("shell", "internal"):  # it may be on another branch now
                who = self._conversations.rename(who, ref)
            return who

    def call_blocked(
        self, ref: SessionRef, call: Call, call_id: str, reason: str, *, stays_open: bool
    ) -> bool:
        """The agent has refused a call itself. True if it is still open for the owner to allow.

        One that had a card is not: that card stood for a dialog which has now refused itself.
        """
        with self._store.transaction():
            who = self._dialog_closed(self._conversations.meet(ref))
            open_call = self._calls.find(who, ref, call, call_id)
            if open_call and open_call.approval:
                self._approvals.call_refused(open_call.approval)
                stays_open = False
            if open_call:
                self._trail.call_refused(open_call.id)
            if open_call and not stays_open:
                self._calls.close(open_call)
            blocked = CallBlocked(
                call=open_call.id if open_call else None,
                kind=call.kind,
                tool=call.tool,
                actor=ref.actor,
                summary=excerpt(call.summary, 500),
                fingerprint=call.fingerprint,
                reason=excerpt(reason, 300),
                project=who.project,
                run=who.run,
            )
            self._conversations.note(who, blocked)
            return stays_open

    def intent(self, ref: SessionRef, kind: Literal["plan", "todo"], text: str) -> None:
        """The agent has said what it means to do."""
        who = self._conversations.meet(ref)
        self._conversations.note(who, ConversationIntent(kind=kind, text=excerpt(text, 2000)))

    def subagent(self, ref: SessionRef, *, running: bool) -> None:
        with self._store.transaction():
            who = self._conversations.meet(ref)
            if ref.actor and not running:
                self._calls.close_all(who, ref.actor)
                self._approvals.withdraw(who.id, ref.actor, "agent", "the subagent has stopped")
                self._trail.left(who, ref.actor)
            kind = SubagentStarted if running else SubagentStopped
            self._conversations.note(who, kind(actor=ref.actor))

    def waiting(self, ref: SessionRef, what: str = "", *, tell: bool = False) -> Conversation:
        """A dialog is open at the terminal. `tell` is for one that no card stands for."""
        with self._store.transaction():
            who = self._conversations.meet(ref)
            if who.state == "working":
                waiting = ConversationWaiting(label=who.label, name=who.name)
                who = self._conversations.move(who, "waiting", waiting)
            self._trail.dialog_opened(who, ref.actor)
            if tell:
                self._post_dialog_notice(who, what)
            return who

    def has_card_for_dialog(self, who: Conversation) -> bool:
        """Whether a card tells the owner of a dialog that is open at this terminal."""
        cards = map(self._approvals.get, self._calls.cards_of_dialogs(who))
        return any(card.delivery in ("awaited", "gave-way") for card in cards)

    def dialog_answered(self, conversation: str) -> None:
        """A card's answer has closed its dialog. The agent says no more until the call has run."""
        who = self._conversations.get(conversation)
        if not self.has_card_for_dialog(who) and not self._store.get(f"dialog:{who.id}"):
            self._dialog_closed(who)

    def dialog_closed(self, ref: SessionRef, call: Call, call_id: str, *, allowed: bool) -> None:
        """For an agent that says at once how a call's dialog was answered."""
        with self._store.transaction():
            who = self._dialog_closed(self._conversations.meet(ref))
            if not (open_call := self._calls.find(who, ref, call, call_id)):
                return
            if allowed and open_call.approval:
                self._approvals.call_ran(open_call.approval)
                self._calls.set_approval(open_call, None)  # a further dialog gets a card of its own
            elif not allowed:
                if open_call.approval:
                    self._approvals.call_refused(open_call.approval, at_terminal=True)
                self._trail.call_refused(open_call.id)
                self._calls.close(open_call)

    def _dialog_closed(self, who: Conversation) -> Conversation:
        if who.state != "waiting":
            return who
        self._close_dialog_notice(who)
        state: State = "working" if who.turn_started else "idle"
        return self._conversations.move(who, state, ConversationResumed(label=who.label))

    def _post_dialog_notice(self, who: Conversation, what: str) -> None:
        self._close_dialog_notice(who)
        key = f"dialog:{who.id}:{self._clock()}"
        self._store.put(f"dialog:{who.id}", key)
        notice = Notice(
            key=key,
            title=f"{who.name} is waiting at the terminal",
            block=excerpt(what, 3000),
            footer="Its dialog can only be answered there.",
            priority="important",
            conversation=who.id,
        )
        grace = 0 if self._desk.away else self._live.core.approvals.grace
        self._notices.post("conversations", notice, delay=grace)

    def _close_dialog_notice(self, who: Conversation) -> None:
        if key := self._store.get(f"dialog:{who.id}"):
            self._store.put(f"dialog:{who.id}", None)
            title = f"{who.name}: answered at the terminal"
            notice = Notice(key=key, title=title, priority="important", conversation=who.id)
            self._notices.post("conversations", notice, closed=True)

    def turn_ended(
        self,
        ref: SessionRef,
        reply: str = "",
        *,
        failure: Failure | None = None,
        resets_at: float | None = None,
        continues_itself: bool = False,
        tell: bool = False,
    ) -> Conversation:
        """`resets_at` is the end of a rate limit, where the agent tells.

        `continues_itself` says that it will begin another turn unprompted: after that limit, or
        for work that it has left in the background.

        With `tell`, the owner hears of this turn however short it was.
        """
        with self._store.transaction():
            who = self._conversations.meet(ref)
            at_terminal = failure == "interrupted" and not who.run
            how = "was interrupted at the terminal" if at_terminal else "has ended"
            self._leave_turn(who, f"the turn {how}")
            if who.turn_started is None and not failure:
                return who
            self._trail.turn_ended(who)
            took = self._clock() - who.turn_started if who.turn_started else 0.0
            gone = who.state == "ended"  # word of a failure can come after the session's end
            ended = TurnEnded(
                label=who.label,
                name=who.name,
                turn=who.turn,
                seconds=round(took, 3),
                failure=failure,
                resets_at=resets_at,
                continues_itself=continues_itself and not gone,
                run=who.run,
                reply=excerpt(reply, REPLY_IN_EVENT),
            )
            who = self._conversations.move(who, "ended" if gone else "idle", ended)
            keep_text(self._store, reply, beyond=REPLY_IN_EVENT)
            said = AgentReply(
                who=who,
                text=reply,
                seconds=took,
                failure=failure,
                resets_at=resets_at,
                continues_itself=ended.continues_itself,
                tell=tell,
            )
            self._on_reply(said)
            return self._conversations.change(who, turn_started=None)

    def replied(self, who: Conversation, reply: str) -> None:
        """The agent has answered, and the owner's words keep its turn going."""
        with self._store.transaction():
            replied = TurnReplied(turn=who.turn, reply=excerpt(reply, REPLY_IN_EVENT))
            self._conversations.note(who, replied)
            keep_text(self._store, reply, beyond=REPLY_IN_EVENT)
            self._on_reply(AgentReply(who=who, text=reply, goes_on=True))

    def ended(self, ref: SessionRef, reason: str = "") -> Conversation:
        with self._store.transaction():
            who = self._conversations.meet(ref)
            if who.state != "ended":
                self._trail.left(who, None)
            return self._end_session(who, reason, ref.pid)

    def gone(self, who: Conversation, pid: int) -> None:
        """Its process is no more. The checkpoints' `Strays` see that too, and end its spans."""
        with self._store.transaction():
            self._end_session(who, GONE, pid)

    def _end_session(self, who: Conversation, reason: str, pid: int | None) -> Conversation:
        self._close_what_is_open(who, actor=None, by="agent", reason="the agent has gone")
        self._processes.forget(who.id)
        if who.state == "ended":
            return who
        ended = ConversationEnded(
            label=who.label,
            name=who.name,
            reason=reason,
            project=who.project,
            cwd=who.cwd,
            host=who.host,
            run=who.run,
            pid=pid,
        )
        who = self._conversations.move(who, "ended", ended)
        return self._conversations.change(who, turn_started=None)

    def _leave_turn(self, who: Conversation, reason: str) -> None:
        """Subagents may outlast the turn, so only what the agent itself has open is closed."""
        if not who.run:  # a run has no terminal at which anyone could have answered
            reason = f"answered elsewhere: {reason}"
        self._close_what_is_open(who, actor="", by="terminal", reason=reason)
        self._scratch.forget_the_missing(who.id)

    def _close_what_is_open(
        self, who: Conversation, *, actor: str | None, by: str, reason: str
    ) -> None:
        """The dialog, and the calls and cards of one actor or, with None, of all."""
        self._close_dialog_notice(who)
        self._calls.close_all(who, actor)
        self._approvals.withdraw(who.id, actor, by, reason)
