"""One firing of an agent's hook, as a bridge's handler sees it.

A hook that is held does not stay on one connection. The hook client asks again every 25 seconds,
and after a restart of the daemon, each time with the same payload. Nothing in memory outlives a
restart, so the handler is simply run again from its start, until it gets to where it was waiting.

`FiredHook` keeps that from the handler. While it is only catching up, its reports are dropped and
no words leave the inbox. Once the wait is over, all works again. So a handler is written as if it
ran once, and need only put a step of its own that comes before a wait into `once`.
"""

import contextlib
import functools
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar

from daemon.agents.context import KitContext
from daemon.agents.fields import Json, text
from daemon.agents.headless.proof import Proof
from daemon.agents.hooks import replies
from daemon.agents.hooks.replies import Reply
from daemon.agents.usage import count_later
from daemon.base import attachments
from daemon.base.calls import Call
from daemon.budget.transcripts import TranscriptFormat
from daemon.conversations.model import Conversation, SessionRef
from daemon.gate.model import Hook, HookConnection, Ruling
from daemon.gate.reports import Failure

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class HookRequest:
    """What the hook client sent, free of HTTP."""

    payload: Json  # abridged, if it was large
    call: Call  # it means something only for the events that are about one
    connection: HookConnection
    host: str  # empty on the daemon's machine
    run: str  # the run whose own hook this is
    parent: int | None  # the process that started the client, if that ran on this machine
    env: Callable[[str], str]  # gives a variable that the hook's command passes on
    shares_pids: bool = True  # a pid that it names is one of the daemon's machine
    confined: bool = False  # it comes from a cell, where any program may have sent it


class LiveTurn(Protocol):
    """What hooks use of the headless turn that they belong to."""

    proof: Proof
    stopping: bool
    transcripts: dict[str, TranscriptFormat]

    async def hear(self, hook: "FiredHook") -> None: ...

    def call_denied(self, call: Call, ruling: Ruling) -> None: ...

    def request_refused(self, ruling: Ruling) -> None: ...


def _not_repeated(
    report: Callable[Concatenate["FiredHook", P], None],
) -> Callable[Concatenate["FiredHook", P], None]:
    @functools.wraps(report)
    def unless_catching_up(hook: "FiredHook", /, *args: P.args, **kwargs: P.kwargs) -> None:
        if not hook._catching_up:
            report(hook, *args, **kwargs)

    return unless_catching_up


class FiredHook:
    """What a hook says, and all that a handler can do about it: report, ask, and fetch words.

    It reads `hook_event_name`, `session_id`, `cwd`, `agent_id`, `tool_use_id` and `transcript_path`
    from the payload. A bridge that knows better replaces `ref` or `call`.
    """

    def __init__(
        self,
        context: KitContext[Any],
        request: HookRequest,
        *,
        turn: LiveTurn | None,
        can_end_turn: bool,
        counts_own_usage: bool,
        reads_additional_context: bool,
    ) -> None:
        self._context = context
        self._reports = context.reports
        self._connection = request.connection
        self._can_end_turn = can_end_turn
        self._counts_own_usage = counts_own_usage
        self._reads_additional_context = reads_additional_context
        self._catching_up = request.connection.polling
        self._unrecorded = False  # the gate could not write to the store
        self._shares_pids = request.shares_pids
        self.turn = turn
        self.payload = request.payload
        self.call = request.call
        self.parent = request.parent
        self.env = request.env
        self.event = self.text("hook_event_name")
        # Another machine's paths mean nothing on this disk.
        self.transcript = "" if request.host else self.text("transcript_path")
        # For an agent that refuses paths outside its project: a folder that it does read.
        self.readable_folder: Path | None = None
        self.ref = SessionRef(
            agent=context.name,
            session=self.text("session_id"),
            cwd=self.text("cwd"),
            host=request.host,
            run=request.run,
            actor=self.text("agent_id"),
            confined=request.confined,
        )

    def text(self, key: str) -> str:
        """A string of the payload; empty if there is none."""
        return text(self.payload, key)

    def conversation(self) -> Conversation:
        """It is created if this is the first that is heard of it."""
        return self._context.conversations.meet(self.ref)

    def known_conversation(self) -> Conversation | None:
        return self._context.conversations.find(self.ref)

    def set_pid(self, pid: int | None) -> None:
        """Name the agent's own process in what is reported from here on."""
        self.ref = replace(self.ref, pid=pid if self._shares_pids else None)

    @property
    def client_id(self) -> str:
        """Of the hook client that carries it; empty for a plain HTTP hook."""
        return self._connection.request

    @property
    def finds_owner_away(self) -> bool:
        """True from then on, too, for a hook that has been held: it goes on as it began."""
        return self._context.desk.away or self._connection.polling

    async def once(self, step: Callable[["FiredHook"], Awaitable[T]]) -> T | None:
        """Take a step of the bridge's own, before a wait, that must not be taken twice."""
        return None if self._catching_up else await step(self)

    # Reports

    @_not_repeated
    def session_started(self) -> None:
        self._reports.started(self.ref)

    @_not_repeated
    def session_ended(self, reason: str = "") -> None:
        self._reports.ended(self.ref, reason)

    def begin_turn(self, prompt: str, *, typed: bool) -> Reply:
        """`typed` ends away, so it is only for a prompt known to come from a person's keyboard.

        The reply has the inbox's words for the model, and tells a typist that away has ended.
        """
        if self._catching_up:
            return {}
        with self._context.store.transaction():
            news = self._context.desk.words_for_typist() if typed else ""
            self._reports.prompt(self.ref, prompt, typed=typed)
            return self.reply_with_words() | replies.to_terminal(news)

    @_not_repeated
    def turn_ended(
        self,
        reply: str = "",
        *,
        failure: Failure | None = None,
        resets_at: float | None = None,
        continues_itself: bool = False,
        tell: bool = False,
    ) -> None:
        self._reports.turn_ended(
            self.ref,
            reply,
            failure=failure,
            resets_at=resets_at,
            continues_itself=continues_itself,
            tell=tell,
        )

    @_not_repeated
    def call_finished(
        self, *, error: str = "", output: str = "", duration: float | None = None
    ) -> None:
        """`duration` is in seconds, without the time of a dialog."""
        call_id = self.text("tool_use_id")
        self._reports.call_finished(
            self.ref, self.call, call_id=call_id, error=error, output=output, duration=duration
        )

    @_not_repeated
    def intent(self, kind: Literal["plan", "todo"], words: str) -> None:
        """The agent has said what it means to do."""
        self._reports.intent(self.ref, kind, words)

    @_not_repeated
    def subagent(self, *, running: bool) -> None:
        self._reports.subagent(self.ref, running=running)

    @_not_repeated
    def dialog_opened(self, about: str, *, tell: bool) -> None:
        """`tell` is for a dialog that no card stands for."""
        self._reports.waiting(self.ref, about, tell=tell)

    @_not_repeated
    def dialog_closed(self, *, allowed: bool) -> None:
        """The dialog of this hook's call has been answered."""
        self._reports.dialog_closed(self.ref, self.call, self.text("tool_use_id"), allowed=allowed)

    @_not_repeated
    def count_usage(self, form: TranscriptFormat, path: str | None = None) -> None:
        """Read what is new in the transcript, in the background."""
        file = self.transcript if path is None else path
        if self.turn:
            if self._counts_own_usage:
                return
            self.turn.transcripts[file] = form
        if who := self.known_conversation():
            catch_up = self._context.transcripts.catch_up_all
            count_later(self._context, lambda: catch_up(who, file, form))

    # The inbox. What is taken from it counts as delivered, so it must get into the reply.

    def take_words(self) -> str:
        """They are for the main agent: a subagent's context is thrown away."""
        if self._catching_up or self._unrecorded or self.ref.actor:
            return ""
        who = self.known_conversation()
        return self._with_files(self._context.inbox.take(who.id)) if who else ""

    def reply_with_words(self) -> Reply:
        """For an agent that would ignore them in this form, the words stay in the inbox."""
        if not self._reads_additional_context:
            return {}
        return replies.to_model(self.event, self.take_words())

    def take_words_to_go_on(self, reply: str = "") -> str:
        """For an agent that is about to stop. Only the owner's words are worth another turn.

        Give its `reply` if the end of the turn is not reported, or the owner would never see that.
        """
        who = self.conversation()
        if who.halted or not self._context.inbox.has_word_from_owner(who.id):
            return ""
        if reply and not self._catching_up:
            self._reports.replied(who, reply)
        return self.take_words()

    # Waits

    async def before_call(self, terms: Hook) -> Ruling:
        """For the hook that fires before every call, in every permission mode."""
        if self.turn and self.turn.stopping:
            return Ruling(outcome="deny", reason="This turn is being stopped.")
        return self._ruled(await self._context.gate.before_call(*self._question(terms)))

    async def permission(self, terms: Hook) -> Ruling:
        """For the hook that fires where the agent would ask a person."""
        return self._ruled(await self._context.gate.permission(*self._question(terms)))

    async def blocked(self, terms: Hook, reason: str, *, may_retry: bool) -> Ruling:
        """For a call that the agent's own check has refused. An allow means "make it again"."""
        gate = self._context.gate
        return self._ruled(await gate.blocked(*self._question(terms), reason, may_retry=may_retry))

    async def before_request(self, form: TranscriptFormat) -> Ruling:
        """For a hook that can refuse a request to the model. Earlier replies are counted first."""
        if self.turn and self.turn.stopping:
            return Ruling(outcome="deny", reason="This turn is being stopped.")
        if who := self.known_conversation():
            with contextlib.suppress(sqlite3.Error):  # a Stop must still get through
                await self._context.transcripts.catch_up(who, self.transcript, form)
        terms = Hook(connection=self._connection)
        ruling = await self._context.gate.before_request(self.ref, terms)
        if self.turn and ruling.outcome == "deny":
            self.turn.request_refused(ruling)
        return ruling

    async def owners_word(self) -> str:
        """Wait beside an agent that has stopped. Empty if it goes on or ends without a message."""
        words = await self._context.gate.owners_word(self.conversation(), self._connection)
        self._catching_up = False
        return self._with_files(words)

    def _with_files(self, words: str) -> str:
        """The files that the owner has attached to these words become the agent's to read."""
        if self.ref.host or not attachments.are_in(words):
            return words
        who = self.conversation()
        whose = attachments.holder(who.run, who.id)
        return attachments.deliver(self._context.home, words, whose, self.readable_folder)

    def _question(self, terms: Hook) -> tuple[SessionRef, Call, Hook]:
        terms = replace(terms, connection=self._connection, call_id=self.text("tool_use_id"))
        return self.ref, self.call, terms

    def _ruled(self, ruling: Ruling) -> Ruling:
        self._catching_up = False
        self._unrecorded = not ruling.conversation
        if self.turn and ruling.outcome == "deny":
            self.turn.call_denied(self.call, ruling)
        if ruling.halt and self._can_end_turn and not (self.ref.actor or self.ref.run):
            # No hook tells of the end of a turn that a hook's reply has ended.
            with contextlib.suppress(sqlite3.Error):  # the refusal must still get through
                self.turn_ended(failure="interrupted")
        # The owner's reply to a card may carry files. The policy's reason quotes the agent.
        is_answer = ruling.conversation and ruling.by not in ("policy", "put-off")
        if is_answer and (ruling.outcome == "deny" or ruling.answers):
            answers = tuple(map(self._with_files, ruling.answers))
            return replace(ruling, reason=self._with_files(ruling.reason), answers=answers)
        return ruling
