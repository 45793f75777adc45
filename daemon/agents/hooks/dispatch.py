"""Brings each of an agent's hooks to the handler that its bridge has for it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import ClassVar, Generic, TypeVar

from daemon.agents.context import KitContext
from daemon.agents.hooks.fired_hook import FiredHook, HookRequest, LiveTurn
from daemon.agents.hooks.replies import Reply
from daemon.agents.program import AgentSettings
from daemon.budget.transcripts import TranscriptFormat

S = TypeVar("S", bound=AgentSettings)

Handlers = Mapping[str, Callable[[FiredHook], Awaitable[Reply | None]]]


class AgentHooks(ABC, Generic[S]):
    """A bridge's handlers. Each turns one event into reports or a question, and then into a reply.

    A handler that returns nothing has no opinion, and neither has an event without a handler.
    """

    # The events that let a call run. They are ruled on even if the payload names no session.
    guarding: ClassVar[tuple[str, ...]]
    # Whether the agent ends its turn when the reply to such a hook tells it to.
    can_end_turn: ClassVar[bool] = True
    # The bridge sees to usage itself, in the owner's sessions and in its headless turns.
    # Otherwise the kit reads the transcript at every hook.
    counts_own_usage: ClassVar[bool] = False
    # Whether the agent hands a reply's `hookSpecificOutput.additionalContext` to its model.
    reads_additional_context: ClassVar[bool] = False

    def __init__(self, context: KitContext[S]) -> None:
        self.context = context

    @abstractmethod
    def handlers(self) -> Handlers:
        """By `hook_event_name`."""

    async def complete(self, hook: FiredHook) -> None:
        """Add to `hook.ref` or `hook.call` what the payload leaves out. It must change no more."""
        return

    async def heard(self, hook: FiredHook) -> None:
        """Called once for each hook of the owner's own sessions, when it is answered or held."""
        return

    async def dispatch(
        self, request: HookRequest, turn: LiveTurn | None, transcript: TranscriptFormat | None
    ) -> Reply:
        hook = FiredHook(
            self.context,
            request,
            turn=turn,
            can_end_turn=self.can_end_turn,
            counts_own_usage=self.counts_own_usage,
            reads_additional_context=self.reads_additional_context,
        )
        if turn:
            turn.proof.hook_fired(hook.event)
        handler = self.handlers().get(hook.event)
        if not (handler or turn) or not (hook.ref.session or hook.event in self.guarding):
            return {}
        await self.complete(hook)
        if transcript and not self.counts_own_usage:
            hook.count_usage(transcript)
        if turn:
            await hook.once(turn.hear)
        try:
            async with self.context.reports.checkpoints_awaited():
                reply = await handler(hook) if handler else None
            return reply or {}
        finally:
            if not (request.run or request.connection.polling or self.context.unloading):
                await self.heard(hook)


async def subagent_started(hook: FiredHook) -> None:
    hook.subagent(running=True)


async def subagent_stopped(hook: FiredHook) -> None:
    hook.subagent(running=False)
