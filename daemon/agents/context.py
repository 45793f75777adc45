"""What the agent kit uses of a plug-in's context.

The context itself is built in a higher layer, so the kit names what it needs here.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

from daemon.base.clock import Clock
from daemon.base.home import Home
from daemon.budget.service import Budget
from daemon.budget.transcripts import Transcripts
from daemon.config.model import CoreSettings
from daemon.conversations.inbox import Inbox
from daemon.conversations.registry import Conversations
from daemon.events.data import EventName
from daemon.events.model import Event
from daemon.execution.doors import Door
from daemon.gate.desk import Desk
from daemon.gate.reports import Reports
from daemon.gate.service import Gate
from daemon.notices.model import Notice
from daemon.store.database import Store

S = TypeVar("S", covariant=True)
T = TypeVar("T")


class KitContext(Protocol[S]):
    """Every plug-in's `Context` is one. docs/plugins.md describes the members."""

    name: str
    log: Any
    now: Clock
    home: Home
    store: Store
    conversations: Conversations
    reports: Reports
    inbox: Inbox
    gate: Gate
    desk: Desk
    budget: Budget
    transcripts: Transcripts

    @property
    def settings(self) -> S: ...

    @property
    def unloading(self) -> str | None: ...

    @property
    def config(self) -> CoreSettings: ...

    def gate_door(self, run: str) -> Door: ...

    def notify(self, notice: Notice) -> int | None: ...

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]: ...

    def subscribe(
        self, handler: Callable[[Event], object], *names: EventName
    ) -> Callable[[], None]: ...
