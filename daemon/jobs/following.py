"""Follows work that a plug-in keeps, through restarts of that plug-in and of the daemon."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from daemon.base.clock import Clock
from daemon.base.registry import Registry
from daemon.base.text import span
from daemon.config.model import Live
from daemon.jobs.actions import Actions
from daemon.jobs.log import Log
from daemon.jobs.provided import DurableJobAction, JobAction, JobResult
from daemon.jobs.records import Ending, Records, Ticket

LOOK_EVERY = 0.25  # while the plug-in restarts


@dataclass(kw_only=True)
class Following:
    """It needs only the run's ticket, so it also serves a job that has left the config."""

    records: Records
    actions: Actions
    registry: Registry
    live: Live
    clock: Clock

    def provider(self, action: str) -> DurableJobAction | None:
        provided = self.registry.all(JobAction).get(action)
        return provided if isinstance(provided, DurableJobAction) else None

    def stop(self, ticket: Ticket, why: str) -> None:
        """A plug-in that is away just now finds, when it is back, that the ticket is gone."""
        if provider := self.provider(ticket.action):
            provider.stop(ticket.id, why)

    async def ending(self, run: str, ticket: Ticket, log: Log) -> Ending:
        """Wait for the work to end, and stop it once it has had its time."""
        timeout, is_overdue = ticket.timeout, False
        try:
            result = await self._result(run, ticket, timeout)
        except TimeoutError:
            is_overdue = True
            self.stop(ticket, "Its job ran out of time.")
            result = await self._result(run, ticket, None)
        # With this key, a report that is made again after a restart is not sent again.
        take = partial(self.actions.take, ticket.job, log=log, key=f"{run}:{ticket.attempt}")
        if timeout and is_overdue and result.state == "cancelled":
            reason = f"it was ended after {span(timeout)}. {result.reason}".strip()
            return replace(take(replace(result, reason=reason, report="")), state="timed-out")
        return take(result)

    async def _result(self, run: str, ticket: Ticket, timeout: float | None) -> JobResult:
        while self.live.current.modes.get(ticket.plugin) == "on":
            provider = self.provider(ticket.action)
            if provider and (result := await self._follow(provider, run, ticket, timeout)):
                return result
            await asyncio.sleep(LOOK_EVERY)
        reason = f"{ticket.plugin} was switched off before it had reported on {ticket.id}"
        return JobResult(state="cancelled", reason=reason)

    async def _follow(
        self, provider: DurableJobAction, run: str, ticket: Ticket, timeout: float | None
    ) -> JobResult | None:
        """Raises TimeoutError."""

        def on_start(moment: float) -> None:
            self.records.start(run, ticket.attempt, [], at=moment)
            if timeout:
                left = moment + timeout - self.clock()
                limit.reschedule(asyncio.get_running_loop().time() + left)

        async with asyncio.timeout(None) as limit:
            return await provider.follow(ticket.id, on_start)
