"""Sees each landing through, from the owner's word to what came of it."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping

from daemon.base.tasks import owned_task
from daemon.plugin import Context, Refusal
from sentinels.loop import offers
from sentinels.loop.journal import Journal
from sentinels.loop.landing import dropping, merging, publishing, tidying
from sentinels.loop.landing.model import Action, Attempt, Outcome
from sentinels.loop.model import Landing, LandingAction, Run
from sentinels.loop.records import Records
from sentinels.loop.review.finished import Finished
from sentinels.loop.settings import Settings

REFRESH_PATIENCE = 3.0

_ACTIONS: Mapping[LandingAction, Action] = {
    "drop": dropping.drop,
    "restore": dropping.restore,
    "publish": publishing.publish,
}


class Landings:
    """The owner's word is stored before anything is done, and stays until the action is over.

    So a kill loses no tap: at the next start the action is tried again, and finishes what it had
    begun. A project's merges go one after another, so that each is checked on top of the last.
    """

    def __init__(
        self, context: Context[Settings], records: Records, journal: Journal, finished: Finished
    ) -> None:
        self._context = context
        self._records = records
        self._journal = journal
        self._finished = finished
        self._tasks: dict[str, asyncio.Task[Run]] = {}
        self._merges: dict[str, asyncio.Task[Outcome]] = {}  # the part that a stop cuts short
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def open(self) -> None:
        begun = {run.id: run.landing.progress for run in self._records.open() if run.landing}
        # A merge that was cut short has to put its checkout right before another can use it.
        for run_id in sorted(begun, key=lambda run_id: not begun[run_id]):
            self._start(run_id)

    def ask(self, run_id: str, action: LandingAction, by: str, address: str = "") -> Run:
        """Store the owner's word, and see to it. Asking twice is asking once. Raises Refusal."""
        run = self._records.get(run_id)
        if run.landing and run.landing.action == action:
            return run
        if refusal := offers.obstacle(run, action, self._context.now()):
            raise refusal
        store = self._context.store
        with store.transaction(durable=True):
            store.after_commit(lambda: self._start(run.id))
            return self._journal.landing(run.id, Landing(action=action, by=by, address=address))

    async def land(self, run_id: str, action: LandingAction, by: str) -> Run:
        """Ask, and wait for what comes of it. Raises Refusal if that is nothing."""
        run = self.ask(run_id, action, by)
        task = self._tasks[run.id]
        await asyncio.wait([task])
        if task.cancelled():
            message = f"The loop is stopping. The {action} goes on when it is back."
            raise Refusal(message, code="UNAVAILABLE", status=503)
        if refusal := task.result().refusal:
            raise Refusal(refusal.text, code=refusal.code)
        return self._records.get(run.id)

    async def stop(self, run_id: str, by: str) -> Run:
        """End the run's merge, unless that is already moving the base, and wait for its end."""
        run = self._records.get(run_id)
        if run.landing and run.landing.action == "merge" and (task := self._tasks.get(run.id)):
            Attempt(self._context, self._records, run).note(**{merging.STOPPED_BY: by})
            if work := self._merges.get(run.id):
                work.cancel()
            await asyncio.wait([task])
        return self._records.get(run.id)

    def _start(self, run_id: str) -> None:
        self._tasks[run_id] = task = self._context.spawn(self._see_through(run_id))
        task.add_done_callback(lambda _: self._forget(run_id, task))

    def _forget(self, run_id: str, task: asyncio.Task[Run]) -> None:
        if self._tasks.get(run_id) is task:
            del self._tasks[run_id]

    async def _see_through(self, run_id: str) -> Run:
        run = self._records.get(run_id)
        landing = run.landing
        assert landing
        attempt = Attempt(self._context, self._records, run)
        action = self._merge if landing.action == "merge" else _ACTIONS[landing.action]
        try:
            await self._context.learn_secrets(run.order.cwd)
            came = await action(attempt)
        except (Refusal, OSError) as error:
            code = error.code if isinstance(error, Refusal) else Refusal.code
            run = self._journal.not_landed(run_id, landing, code, str(error))
        else:
            run = self._journal.landed(run_id, landing, came.landed, came.note, **came.changes)
            await tidying.tidy(self._context, self._records, run_id)
        # What it means for the other runs is mostly known at once, and else is not waited for.
        await asyncio.wait(
            [self._context.spawn(self._finished.refresh())], timeout=REFRESH_PATIENCE
        )
        return run

    async def _merge(self, attempt: Attempt) -> Outcome:
        async def in_its_turn() -> Outcome:
            async with self._turns[attempt.run.project]:
                return await merging.merge(attempt)

        async with owned_task(in_its_turn()) as work:
            self._merges[attempt.run.id] = work
            work.add_done_callback(lambda _: self._merges.pop(attempt.run.id))
            await asyncio.wait([work])
        # One that is stopped is tried again as after a kill, and only finds out how far it came.
        return await merging.merge(attempt) if work.cancelled() else work.result()
