"""Ends the conversations of agents that were killed, which report nothing of it."""

import asyncio
from dataclasses import dataclass

from daemon.account.service import Accounts
from daemon.conversations.model import Conversation
from daemon.conversations.processes import Processes
from daemon.conversations.registry import Conversations
from daemon.gate.desk import Desk
from daemon.gate.reports import Reports
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

LOOK_EVERY = 2.0


@dataclass(kw_only=True)
class Departures:
    store: Store
    processes: Processes
    conversations: Conversations
    accounts: Accounts
    reports: Reports
    notices: Notices
    desk: Desk

    async def watch(self) -> None:
        while True:
            if not self.processes.any_known():
                await self.processes.added.wait()
            self.end_them()
            await asyncio.sleep(LOOK_EVERY)

    def end_them(self) -> None:
        for conversation, pid in self.processes.look().items():
            with self.store.transaction():
                who = self.conversations.get(conversation)
                if who.turn_started is not None and self.desk.away and not who.run:
                    self.notices.post("conversations", self._notice(who))
                self.reports.gone(who, pid)

    def _notice(self, who: Conversation) -> Notice:
        turns = self.accounts.turns(who, limit=1, calls=1).turns
        last = turns[0].calls[0] if turns and turns[0].calls else None
        text = "Its process ended in the middle of a turn, so its work may be half done."
        if last:
            was_open = last.outcome in ("running", "waiting")
            text += " This call had no result yet:" if was_open else " Its last call:"
        return Notice(
            title=f"{who.name} is gone",
            text=text,
            block=last.summary if last else "",
            priority="important",
            conversation=who.id,
        )
