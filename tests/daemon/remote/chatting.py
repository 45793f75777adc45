"""The owner's side of any chat, on a core in the test's process."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

from daemon.api.topic import register
from daemon.base.tasks import owned_task
from daemon.notices.board import decode
from daemon.notices.model import Typed
from daemon.runtime.topics import build_topics


class Owner:
    def __init__(self, bench):
        self.bench = bench
        self._add_commands()

    def _add_commands(self):
        self.core = core = self.bench.core
        no_plug_ins = SimpleNamespace(slots={})
        register(build_topics(core, no_plug_ins), core.server, core.chat, core.status)

    async def restart(self):
        await self.core.store.close()
        self.bench.restart()
        self._add_commands()

    def agent(self, task="Fix the upload tests", **where):
        """One that is in a turn. Gives its session and its conversation's id."""
        ref = replace(self.bench.ref, session=task, **where)
        return ref, self.core.reports.prompt(ref, task, typed=False).id

    def chat(self):
        rows = self.core.store.all("SELECT id, content FROM notices ORDER BY id")
        return {row["id"]: decode(row["content"]) for row in rows}

    @property
    def last_id(self):
        return max(self.chat())

    @property
    def last(self):
        return self.chat()[self.last_id]

    def write(self, text, *, age=0, **where):
        earlier = tuple(reversed(self.chat()))
        sent = self.bench.now - age
        self.core.chat.hear(Typed(text=text, by="chat:ann", sent=sent, earlier=earlier, **where))
        return self.last

    def tap(self, label, notice=None):
        (button,) = [b for row in (notice or self.last).buttons for b in row if label in b.label]
        return self.core.chat.press(button.token, "chat:ann")

    def told(self, conversation):
        return [entry.text for entry in self.core.inbox.entries(conversation, "owner")]


def labels(notice):
    return [button.label for row in notice.buttons for button in row]


@asynccontextmanager
async def waiting(owner, hook):
    """The approval that this hook comes to wait for."""
    async with owned_task(hook):
        async with asyncio.timeout(60):
            while not owner.core.approvals.pending():
                await asyncio.sleep(0.01)
        (approval,) = owner.core.approvals.pending()
        yield approval
