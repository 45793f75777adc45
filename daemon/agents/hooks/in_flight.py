"""For an agent that has a hook before and one after each request to its model."""

import asyncio

# How long a reply that is on its way is waited for, so that it is counted.
BEFORE_RULING = 5.0
BEFORE_STOPPING = 1.0


class RequestsInFlight:
    """The model requests of one headless turn whose tokens are not yet in the ledger.

    The main agent and each subagent have one at most, so `actor` names it.
    """

    def __init__(self) -> None:
        self._counted: dict[str, asyncio.Future[None]] = {}
        self._closed = asyncio.Event()

    async def begin(self, actor: str, *, hold: bool) -> None:
        """A hook that cannot refuse a request can still `hold` it, until the agent is ended."""
        if hold:
            await self._closed.wait()
        else:
            self._counted.setdefault(actor, asyncio.get_running_loop().create_future())

    def end(self, actor: str) -> None:
        if counted := self._counted.pop(actor, None):
            counted.set_result(None)

    async def wait_for(self, actor: str) -> None:
        """Before a call is ruled on, so that a ceiling sees the reply that made it."""
        if counted := self._counted.get(actor):
            await asyncio.wait([counted], timeout=BEFORE_RULING)

    async def wait_for_all(self) -> None:
        """Before the agent is ended."""
        if self._counted:
            await asyncio.wait(self._counted.values(), timeout=BEFORE_STOPPING)

    def close(self) -> None:
        """The agent has gone, so the hooks that are held can be answered."""
        self._closed.set()
