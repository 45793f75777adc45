"""Brings the owner's message to an agent that has stopped, through a hook that is kept waiting."""

from typing import Any

import psutil

from daemon.agents.context import KitContext
from daemon.agents.hooks.fired_hook import FiredHook
from daemon.agents.hooks.recent import Recent
from daemon.conversations.model import GONE
from daemon.events.kinds import InboxQueued
from daemon.events.model import Event

LISTENING = 86400  # a stopped session can be woken for at least this long, as by a late Allow


class Listeners:
    """Of each conversation's hooks that can wake it, the newest waits and the others are let go."""

    def __init__(self, context: KitContext[Any]) -> None:
        self._context = context
        self._newest: Recent[FiredHook | None] = Recent(lambda: None)  # by conversation
        context.inbox.listening.agents.add(context.name)
        context.subscribe(self._before_delivery, InboxQueued)

    async def listen(self, hook: FiredHook) -> str:
        """The owner's message; empty if this hook is not to bring one."""
        if not hook.client_id or self._end_if_dead(hook):
            return ""
        await hook.once(self._become_newest)
        conversation = hook.conversation().id
        newest = self._newest[conversation]
        if newest and newest.client_id != hook.client_id:
            return ""
        self._newest[conversation] = hook  # after a restart, the first to come back is the newest
        return await hook.owners_word()

    def forget(self, conversation: str) -> None:
        self._newest[conversation] = None

    async def _become_newest(self, hook: FiredHook) -> None:
        self._newest[hook.conversation().id] = hook

    def _before_delivery(self, event: Event) -> None:
        conversation = event.conversation or ""
        if (listener := self._newest[conversation]) and self._end_if_dead(listener):
            self.forget(conversation)

    def _end_if_dead(self, hook: FiredHook) -> bool:
        """A killed agent leaves its hook running, which would take words that nobody reads."""
        if hook.ref.pid is None or psutil.pid_exists(hook.ref.pid):
            return False
        self._context.reports.ended(hook.ref, GONE)
        return True
