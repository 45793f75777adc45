"""Decides when a checkout is scanned, and records each scan as an event for the detector."""

import asyncio

from daemon.plugin import Context, Event, events
from sentinels.leftovers.detector import Settings
from sentinels.leftovers.kinds import CheckoutScanned
from sentinels.leftovers.scan import TRACE_EVENTS, Trace, scan

STILL_AT_WORK = 3600  # seconds for which a silent conversation is taken to use its checkout
CATCH_UP = 3600  # seconds before the start in which an end without a scan is made up for


class Inspector:
    """Scans the checkout of each local conversation a moment after it has ended."""

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context

    def start(self) -> None:
        self._context.subscribe(self._hear_end, events.ConversationEnded)
        self._context.spawn(self._catch_up(self._context.last_seq()))

    def _hear_end(self, event: Event) -> None:
        ended = event.read(events.ConversationEnded)
        # A run's processes end with it, and whoever drives it reports on its changes.
        if ended.project and not (ended.host or ended.run):
            self._context.spawn(self._inspect(event.conversation or "", event.ts, ended.pid))

    async def _catch_up(self, last_seq: int) -> None:
        """An end after `last_seq` is heard through the subscription."""
        latest: dict[str | None, Event] = {}  # by conversation
        async for event in self._context.history(
            since=self._context.now() - CATCH_UP, names=(events.ConversationEnded, CheckoutScanned)
        ):
            latest[event.conversation] = event
        for event in latest.values():
            if event.is_a(events.ConversationEnded) and event.seq <= last_seq:
                self._hear_end(event)

    async def _inspect(self, conversation_id: str, ended: float, agent_pid: int | None) -> None:
        context = self._context
        await asyncio.sleep(ended + context.settings.after - context.now())
        conversation = context.conversations.get(conversation_id)
        if conversation.state != "ended":  # it was resumed meanwhile
            return
        trace = Trace(
            label=conversation.name,
            checkout=conversation.project,
            began=conversation.started,
            ended=ended,
            agent_pid=agent_pid,
        )
        async for event in context.history(
            since=conversation.started, names=TRACE_EVENTS, conversation=conversation.id
        ):
            trace.see(event)
        # Uncommitted files are not left behind while another conversation works on them.
        with_files = not self._is_in_use(conversation.project)
        scanned = await asyncio.to_thread(scan, trace, with_files=with_files)
        context.emit(scanned, conversation.id, conversation=conversation.id)

    def _is_in_use(self, checkout: str) -> bool:
        recent = self._context.conversations.seen_since(self._context.now() - STILL_AT_WORK)
        return any(
            not other.host and other.project == checkout and other.state != "ended"
            for other in recent
        )
