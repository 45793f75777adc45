"""Ends the spans of agents that were killed or interrupted, which report nothing of it.

Left open, such a span would take all that the owner does afterwards for the agent's work.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from daemon.base.clock import Clock
from daemon.base.errors import NotFound
from daemon.checkpoints.archive.terms import Scanned
from daemon.checkpoints.scanner import Scanner
from daemon.checkpoints.spans import OpenSpan
from daemon.checkpoints.trail import Trail
from daemon.conversations.registry import Conversations
from daemon.execution.lives import birth

LOOK_EVERY = 5.0
LONGEST_SILENCE = 3600.0


@dataclass(kw_only=True)
class Strays:
    scanner: Scanner
    trail: Trail
    conversations: Conversations
    is_call_open: Callable[[int], bool]
    clock: Clock

    async def watch(self) -> None:
        # An agent that is found gone at the start may have been gone for long.
        await self.end_them(was_watching=False)
        spans = self.scanner.spans
        while True:
            spans.opened.clear()
            if not spans.still_open():
                await spans.opened.wait()
            await asyncio.sleep(LOOK_EVERY)
            await self.end_them()

    async def end_them(self, checkout: str | None = None, *, was_watching: bool = True) -> None:
        suspects = set(self._strays(checkout))
        # A span whose end has just been reported looks like a stray until the scan for that report
        # has closed it. So that scan gets to queue first, and no later suspect is ended here.
        await asyncio.sleep(0)
        for found in {span.checkout for span in suspects}:
            record = partial(self._end, found, suspects, was_watching)
            if self.scanner.why_not_covered(found):
                record(None, self.scanner.records.last_scan(found) + 1)
            elif checkout or not self.scanner.lock(found).locked():
                await self.trail.scan_and_record(found, record)

    def _end(
        self,
        checkout: str,
        suspects: set[OpenSpan],
        was_watching: bool,
        scanned: Scanned | None,
        moment: int,
    ) -> None:
        for span, has_just_gone in self._strays(checkout).items():
            if span in suspects:
                is_sure = has_just_gone and was_watching and scanned is not None
                self.scanner.spans.close(span.id, moment, doubtful=not is_sure)

    def _strays(self, checkout: str | None) -> dict[OpenSpan, bool]:
        """Each with whether its agent's process has gone."""
        spans = self.scanner.spans.still_open(checkout)
        gone = {span.conversation for span in spans if span.pid and not birth(span.pid)}
        return {
            span: span.conversation in gone
            for span in spans
            if span.conversation in gone or self._is_over(span)
        }

    def _is_over(self, span: OpenSpan) -> bool:
        try:
            who = self.conversations.get(span.conversation)
        except NotFound:
            return True
        if self.clock() - who.seen > LONGEST_SILENCE:
            return True
        if span.call is not None:
            return not self.is_call_open(span.call)
        return who.turn != span.turn or who.turn_started is None
