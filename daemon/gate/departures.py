"""Ends the conversations of agents that were killed, which report nothing of it."""

import asyncio
from dataclasses import dataclass

from daemon.conversations.processes import Processes
from daemon.conversations.registry import Conversations
from daemon.gate.reports import Reports

LOOK_EVERY = 2.0


@dataclass(kw_only=True)
class Departures:
    processes: Processes
    conversations: Conversations
    reports: Reports

    async def watch(self) -> None:
        while True:
            if not self.processes.any_known():
                await self.processes.added.wait()
            self.end_them()
            await asyncio.sleep(LOOK_EVERY)

    def end_them(self) -> None:
        for conversation, pid in self.processes.look().items():
            self.reports.gone(self.conversations.get(conversation), pid)
