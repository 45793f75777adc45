"""Takes a claimed run to its end: queue, gate, approval, attempts."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from daemon.approvals.ledger import Approvals
from daemon.base.calls import Call
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.config.model import Live
from daemon.conversations.env_files import EnvFiles
from daemon.execution.workers import Workers
from daemon.gate.desk import Desk
from daemon.gate.model import ScriptRequest
from daemon.gate.scripts import ScriptGate
from daemon.jobs.actions import Actions, own_timeout
from daemon.jobs.following import Following
from daemon.jobs.log import Log, LogSaver
from daemon.jobs.model import Job, Occasion
from daemon.jobs.provided import DurableJobAction
from daemon.jobs.records import Ending, Records, StoredRun, Ticket
from daemon.store.database import Store

LONGEST_BACKOFF = 3600.0
RETRY_WRITE = 2.0  # while the database cannot be written

log = logger("jobs")


@dataclass(kw_only=True)
class _ActiveRun:
    id: str
    log: Log
    saver: LogSaver
    task: asyncio.Task[None] = field(init=False)
    begun: bool = False  # its action has started, so the next daemon must not start it again
    over: bool = False  # its end is on record, though its log may still be on its way there
    cancel_reason: str = ""  # stays empty if it is a shutdown that cancels the task


# Does a run. None if there is no ending to record.
_Work = Callable[[_ActiveRun], Awaitable[Ending | None]]


@dataclass(kw_only=True)
class Runner:
    """Owns one task for each run that has not ended. `close` cancels and awaits them.

    A task waits for the job's earlier runs, then for the job's gate script and any approval, and
    makes its attempts, each in one of the `max_concurrent` slots. However it fails, that becomes
    the run's recorded ending, so one run never takes another down.
    """

    store: Store
    records: Records
    actions: Actions
    following: Following
    scripts: ScriptGate
    approvals: Approvals
    desk: Desk
    env_files: EnvFiles
    workers: Workers
    live: Live
    clock: Clock
    on_refused: Callable[[Job], object]

    def __post_init__(self) -> None:
        self._active: dict[str, list[_ActiveRun]] = {}  # by job, oldest first
        self._slots_taken = 0
        self.freed = Bell(self.clock)  # rings when a slot may have come free

    def busy(self, job: str) -> bool:
        return any(not run.over for run in self._active.get(job, ()))

    async def idle(self, job: str) -> None:
        """Wait until the job has no run."""
        while active := self._active.get(job):
            await asyncio.wait([run.task for run in active])

    def live_log(self, job: str, run_id: str) -> str | None:
        """The output of an active run, which is ahead of the stored log. It is not masked."""
        return next((run.log.text() for run in self._active.get(job, ()) if run.id == run_id), None)

    def submit(
        self, job: Job, trigger: str, due: float | None = None, changed: list[str] | None = None
    ) -> str | None:
        """Claim a run, in the caller's transaction. It begins once that is committed."""
        with self.store.transaction():
            run_id = self.records.claim(job.name, job.spec.action, trigger, due, changed or [])
            if run_id is None:
                return None
            # A watch waits out its own runs, and a change that was skipped would be lost.
            if trigger != "watch" and not self._has_room(job):
                self.records.end(run_id, Ending("skipped", "the run before it is still going"))
                return run_id
            if job.spec.overlap == "replace":
                self.store.after_commit(lambda: self.cancel(job.name, "a newer run replaced it"))
            self.store.after_commit(lambda: self.begin(job, run_id))
        return run_id

    def _has_room(self, job: Job) -> bool:
        """Whether its `overlap` setting admits one more run."""
        going = [
            run for run in self._active.get(job.name, ()) if not (run.cancel_reason or run.over)
        ]
        match job.spec.overlap:
            case "skip":
                return not going
            case "queue":
                return len(going) <= 1
            case "replace":
                return True

    def begin(self, job: Job, run_id: str) -> None:
        """Start the task of a run that has been claimed."""
        self._start(job.name, run_id, partial(self._work, job))

    def take_up(self, job: Job | None, stored: StoredRun) -> None:
        """Go on with a run that has a ticket. Its job may have left the config since."""
        self._start(stored.job, stored.id, partial(self._go_on, job, stored))

    def _start(self, job: str, run_id: str, work: _Work) -> None:
        active = self._active.setdefault(job, [])
        earlier = [run.task for run in active]
        saver = LogSaver(run_id, self.records, self.workers)
        run = _ActiveRun(id=run_id, log=Log(saver.save), saver=saver)
        run.task = asyncio.create_task(self._see_through(work, run, earlier))
        run.task.add_done_callback(lambda _: active.remove(run))
        active.append(run)

    def cancel(self, job: str, reason: str) -> None:
        for run in self._active.get(job, ()):
            if not run.cancel_reason:
                run.cancel_reason = reason
                # On the next turn of the loop, so that even a new task gets to record its end.
                asyncio.get_running_loop().call_soon(run.task.cancel)

    async def close(self) -> None:
        tasks = [run.task for active in self._active.values() for run in active]
        for task in tasks:
            task.cancel("shutdown")
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _see_through(
        self, work: _Work, run: _ActiveRun, earlier: list[asyncio.Task[None]]
    ) -> None:
        try:
            if ending := await self._ending_of(work, run, earlier):
                await self._record(run, ending)
            run.over = True
        finally:
            # The run stays active meanwhile, so that its log is served from memory.
            await run.saver.finish()

    async def _ending_of(
        self, work: _Work, run: _ActiveRun, earlier: list[asyncio.Task[None]]
    ) -> Ending | None:
        """Do the run. None if there is no ending to record."""
        try:
            if earlier:
                await asyncio.wait(earlier)
            return await work(run)
        except asyncio.CancelledError:
            if run.cancel_reason:
                return Ending("cancelled", run.cancel_reason)
            if run.begun:
                return Ending("interrupted", "the daemon was stopped")
            return None  # it stays as it is, for the next start
        except (Refusal, OSError, sqlite3.Error) as error:
            return Ending("failed", str(error))
        except Exception as error:
            log.exception("a run failed", run=run.id)
            return Ending("failed", f"{type(error).__name__}: {error}")

    async def _record(self, run: _ActiveRun, ending: Ending) -> None:
        """Store the run's end, and keep trying while the database is locked or full."""
        while True:
            try:
                with self.store.transaction():
                    stored = self.records.find(run.id)
                    if stored and stored.approval:
                        self.approvals.cancel(stored.approval, "jobs", "its run has ended")
                    run.saver.save(run.log.text())
                    self.records.end(run.id, ending)
                return
            except sqlite3.OperationalError:
                if ending.state == "interrupted":
                    return  # the shutdown cannot wait, and the next start records it
                await asyncio.sleep(RETRY_WRITE)

    async def _work(self, job: Job, run: _ActiveRun) -> Ending | None:
        """None if the end is on record already."""
        spec = job.spec
        stored = self.records.find(run.id)
        assert stored is not None
        occasion = Occasion(stored.due, stored.changed)
        # A run that has an approval passed its gate before the daemon was restarted.
        if not stored.approval:
            async with self._slot(counted=bool(spec.gate)):
                if spec.gate:
                    await self.env_files.learn(spec.directory)
                if closed := await self.actions.gate(job, occasion, run.log):
                    return closed
        if refused := await self._permission(job, run.id, stored.approval):
            return refused
        first = await self._attempt(job, run, occasion, 1)
        return await self._retries(job, run, occasion, 1, first)

    async def _go_on(self, job: Job | None, stored: StoredRun, run: _ActiveRun) -> Ending | None:
        assert stored.ticket
        run.log.add(stored.log.encode())
        ending = await self._follow(run, stored.ticket)
        if job is None:
            return ending
        occasion = Occasion(stored.due, stored.changed)
        return await self._retries(job, run, occasion, stored.ticket.attempt, ending)

    async def _retries(
        self, job: Job, run: _ActiveRun, occasion: Occasion, attempt: int, ending: Ending | None
    ) -> Ending | None:
        """Make the attempts that are due after the one that came to `ending`."""
        spec = job.spec
        while ending and ending.state in ("failed", "timed-out") and attempt <= spec.retries:
            pause = min(spec.backoff * 2 ** (attempt - 1), LONGEST_BACKOFF)
            self.records.retry(run.id, ending.reason, pause)
            await asyncio.sleep(pause)
            attempt += 1
            ending = await self._attempt(job, run, occasion, attempt)
        return ending

    async def _attempt(
        self, job: Job, run: _ActiveRun, occasion: Occasion, attempt: int
    ) -> Ending | None:
        spec = job.spec
        # Only a script takes a slot: words take no time, and the loop has a cap of its own.
        async with self._slot(counted=bool(spec.run)):
            # Learn the secrets to mask only now. Awaiting that before the slot is taken
            # would let later runs overtake this one.
            await self.env_files.learn(spec.directory)
            if provider := self.following.provider(spec.action):
                return await self._submit(provider, job, run, occasion, attempt)
            with self.store.transaction():
                self.records.start(run.id, attempt, self.actions.denied(job))
                if spec.notify or spec.message:
                    self.records.end(run.id, self.actions.tell(job, occasion))
                    return None
            run.begun = True
            return await self.actions.perform(job, occasion, run.log)

    async def _submit(
        self,
        provider: DurableJobAction,
        job: Job,
        run: _ActiveRun,
        occasion: Occasion,
        attempt: int,
    ) -> Ending:
        """The work and its ticket are stored together, so a kill leaves both or neither."""

        def keep(name: str) -> None:
            ticket = Ticket(
                id=name,
                plugin=provider.plugin,
                job=job.name,
                action=job.spec.action,
                attempt=attempt,
                timeout=own_timeout(job),
            )
            self.records.submitted(run.id, ticket)

        run.saver.save(run.log.text())
        if refused := await provider.submit(self.actions.order(job, occasion), keep):
            self.records.start(run.id, attempt, [])
            return self.actions.take(job.name, refused, run.log)
        stored = self.records.find(run.id)
        assert stored and stored.ticket
        return await self._follow(run, stored.ticket)

    async def _follow(self, run: _ActiveRun, ticket: Ticket) -> Ending:
        try:
            return await self.following.ending(run.id, ticket, run.log)
        except asyncio.CancelledError:
            if run.cancel_reason:
                self.following.stop(ticket, f"Job {ticket.job} gave it up: {run.cancel_reason}.")
            raise

    @contextlib.asynccontextmanager
    async def _slot(self, *, counted: bool) -> AsyncIterator[None]:
        """Wait out a pause of the desk. If `counted`, also wait for a slot, and hold it."""
        while True:
            if self.desk.paused:
                await self.desk.changed.wait()
            elif counted and self._slots_taken >= self.live.core.jobs.max_concurrent:
                await self.freed.wait()
            else:
                break
        if counted:
            self._slots_taken += 1
        try:
            yield
        finally:
            if counted:
                self._slots_taken -= 1
                self.freed.ring()

    async def _permission(self, job: Job, run_id: str, approval_id: str | None) -> Ending | None:
        """An agent's command passes the policy at every firing. None lets the run go on."""
        if not (job.spec.approve or (job.origin == "agent" and job.spec.run)):
            return None
        approval = await self.approvals.settled(approval_id or await self._ask(job, run_id))
        if approval.status == "allowed":
            return None
        if job.origin == "agent":
            self.on_refused(job)
        reason = f"its approval was {approval.status}: {approval.reason or approval.by}"
        return Ending("skipped", reason)

    async def _ask(self, job: Job, run_id: str) -> str:
        """Returns the approval's id. It is stored with the run, so a restart does not ask again."""
        spec = job.spec
        await self.env_files.learn(spec.directory)
        request = ScriptRequest(label=f"job {job.name}")
        call = Call(kind="shell", command=spec.text, cwd=spec.directory)
        examined = await self.scripts.examine(call, request) if job.origin == "agent" else None
        found = await self.scripts.look(call) if spec.run and not examined else None
        with self.store.transaction():
            if examined:
                approval = self.scripts.submit(call, request, examined)
            else:
                question = f"{spec.action}: {spec.text}"
                approval = self.scripts.ask(question, request, spec.directory, found=found)
            self.records.wait_for_approval(run_id, approval.id)
        return approval.id
