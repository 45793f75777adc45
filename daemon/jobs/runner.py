"""Takes a claimed run to its end: queue, gate, approval, attempts."""

import asyncio
import contextlib
import json
import sqlite3
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from daemon.approvals.ledger import Approvals
from daemon.base.calls import Call
from daemon.base.clock import Bell, Clock
from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.base.masking import mask
from daemon.config.model import Live
from daemon.conversations.env_files import EnvFiles
from daemon.execution.workers import SHORT_TEXT, Workers
from daemon.gate.desk import Desk
from daemon.gate.model import ScriptRequest
from daemon.gate.scripts import ScriptGate
from daemon.jobs.actions import Actions, Log
from daemon.jobs.model import Job, Occasion
from daemon.jobs.records import Ending, Records
from daemon.store.database import Store

LONGEST_BACKOFF = 3600.0

log = logger("jobs")


@dataclass
class _Active:
    run: str
    log: Log
    task: "asyncio.Task[None]" = field(init=False)
    saving: "asyncio.Task[None] | None" = None  # the latest state of a long log
    begun: bool = False
    over: bool = False  # its end is on record
    cancelled: str = ""  # why; a run that is cancelled with no reason was cut off by a shutdown


@dataclass
class Runner:
    store: Store
    records: Records
    actions: Actions
    scripts: ScriptGate
    approvals: Approvals
    desk: Desk
    env_files: EnvFiles
    workers: Workers
    live: Live
    clock: Clock
    on_refused: Callable[[Job], object]

    def __post_init__(self) -> None:
        self._active: dict[str, list[_Active]] = {}
        self._running = 0
        self.freed = Bell(self.clock)

    def busy(self, job: str) -> bool:
        return any(not entry.over for entry in self._active.get(job, ()))

    async def idle(self, job: str) -> None:
        while active := self._active.get(job):
            await asyncio.wait([entry.task for entry in active])

    def live_log(self, job: str, run: str) -> str | None:
        return next((e.log.text() for e in self._active.get(job, ()) if e.run == run), None)

    def submit(
        self, job: Job, trigger: str, due: float | None = None, changed: list[str] | None = None
    ) -> str | None:
        """Claim a run, in the caller's transaction. It begins once that is committed."""
        spec, active = job.spec, self._active.get(job.name, ())
        earlier = [entry for entry in active if not (entry.cancelled or entry.over)]
        with self.store.transaction():
            run = self.records.claim(job.name, spec.action, trigger, due, changed or [])
            if run is None:
                return None
            room = {"skip": 0, "queue": 1, "replace": len(earlier)}[spec.overlap]
            if len(earlier) > room and trigger != "watch":
                self.records.end(run, Ending("skipped", "the run before it is still going"))
                return run
            if spec.overlap == "replace":
                self.store.after_commit(lambda: self.cancel(job.name, "a newer run replaced it"))
            self.store.after_commit(lambda: self.begin(job, run))
        return run

    def begin(self, job: Job, run: str) -> None:
        active = self._active.setdefault(job.name, [])
        entry: _Active = _Active(run, Log(lambda text: self._save_log(entry, text)))
        entry.task = asyncio.create_task(self._see_through(job, entry, [e.task for e in active]))
        entry.task.add_done_callback(lambda _: active.remove(entry))
        active.append(entry)

    def cancel(self, job: str, reason: str) -> None:
        for entry in self._active.get(job, ()):
            if not entry.cancelled:
                entry.cancelled = reason
                # On the next turn of the loop, so that even a new task gets to record its end.
                asyncio.get_running_loop().call_soon(entry.task.cancel)

    async def close(self) -> None:
        tasks = [entry.task for active in self._active.values() for entry in active]
        for task in tasks:
            task.cancel("shutdown")
        await asyncio.gather(*tasks, return_exceptions=True)

    def _save_log(self, entry: _Active, text: str) -> None:
        """A long log is masked in a worker, and so saved a little later."""
        if len(text) > SHORT_TEXT:
            entry.saving = asyncio.create_task(self._save_long_log(entry.run, text, entry.saving))
            return
        with contextlib.suppress(sqlite3.Error):  # the run matters more than its log
            self.records.save_log(entry.run, mask(text))

    async def _save_long_log(
        self, run: str, text: str, earlier: "asyncio.Task[None] | None"
    ) -> None:
        if earlier:
            await earlier
        with contextlib.suppress(sqlite3.Error, Refusal):
            self.records.save_log(run, await self.workers.masked(mask, text))

    async def _see_through(
        self, job: Job, entry: _Active, earlier: list["asyncio.Task[None]"]
    ) -> None:
        ending: Ending | None
        try:
            if earlier:
                await asyncio.wait(earlier)
            ending = await self._work(job, entry)
        except asyncio.CancelledError:
            if not (entry.cancelled or entry.begun):
                return  # it stays queued, for the next start
            ending = (
                Ending("cancelled", entry.cancelled)
                if entry.cancelled
                else Ending("interrupted", "the daemon was stopped")
            )
        except (Refusal, OSError, sqlite3.Error) as error:
            ending = Ending("failed", str(error))
        except Exception as error:
            log.exception("a run failed", job=job.name)
            ending = Ending("failed", f"{type(error).__name__}: {error}")
        while ending:
            try:
                self._finish(entry, ending)
                break
            except sqlite3.OperationalError:
                if ending.state == "interrupted":
                    return  # the next start records it
                await asyncio.sleep(2)
        entry.over = True
        # Until it is saved, the log is served from memory.
        while entry.saving and not entry.saving.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([entry.saving])

    def _finish(self, entry: _Active, ending: Ending) -> None:
        with self.store.transaction():
            if (row := self.records.get(entry.run)) and row["approval"]:
                self.approvals.cancel(row["approval"], "jobs", "its run has ended")
            self._save_log(entry, entry.log.text())
            self.records.end(entry.run, ending)

    async def _work(self, job: Job, entry: _Active) -> Ending | None:
        """None if the end is on record already."""
        spec, row = job.spec, self.records.get(entry.run)
        assert row is not None
        occasion = Occasion(row["due"], tuple(json.loads(row["changed"])))
        if not row["approval"]:
            async with self._slot(counted=bool(spec.gate)):
                if spec.gate:
                    await self.env_files.learn(spec.directory)
                if closed := await self.actions.gate(job, occasion, entry.log):
                    return closed
        if refused := await self._permission(job, entry.run, row["approval"]):
            return refused
        for attempt in range(1, spec.retries + 2):
            # Words take no time, and the loop driver has a cap of its own.
            async with self._slot(counted=bool(spec.run)):
                # Only once it has its slot: a wait before that would let later runs overtake it.
                await self.env_files.learn(spec.directory)
                with self.store.transaction():
                    self.records.start(entry.run, attempt, self.actions.denied(job))
                    if spec.notify or spec.message:
                        self.records.end(entry.run, self.actions.tell(job, occasion))
                        return None
                entry.begun = True
                ending = await self.actions.perform(job, occasion, entry.log)
            if ending.state not in ("failed", "timed-out") or attempt > spec.retries:
                break
            pause = min(spec.backoff * 2 ** (attempt - 1), LONGEST_BACKOFF)
            self.records.move(
                entry.run, "retrying", "run.retrying", {"reason": ending.reason, "pause": pause}
            )
            await asyncio.sleep(pause)
        return ending

    @contextlib.asynccontextmanager
    async def _slot(self, *, counted: bool) -> AsyncIterator[None]:
        while self.desk.paused or (counted and self._running >= self.live.core.jobs.max_concurrent):
            await (self.desk.changed if self.desk.paused else self.freed).wait()
        self._running += counted
        try:
            yield
        finally:
            self._running -= counted
            if counted:
                self.freed.ring()

    async def _permission(self, job: Job, run: str, approval_id: str | None) -> Ending | None:
        """An agent's command passes the policy at every firing. None lets the run go on."""
        spec, cwd = job.spec, job.spec.directory
        if not (spec.approve or (job.origin == "agent" and spec.run)):
            return None
        if approval_id is None:
            await self.env_files.learn(cwd)
            petition = ScriptRequest(label=f"job {job.name}")
            call = Call(kind="shell", command=spec.text, cwd=cwd)
            examined = await self.scripts.examine(call, petition) if job.origin == "agent" else None
            with self.store.transaction():
                if examined:
                    asked = self.scripts.submit(call, petition, examined)
                else:
                    asked = self.scripts.ask(f"{spec.action}: {spec.text}", petition, cwd)
                approval_id = asked.id
                self.records.move(
                    run, "waiting", "run.waiting", {"approval": asked.id}, approval=asked.id
                )
        approval = await self.approvals.settled(approval_id)
        if approval.status == "allowed":
            return None
        if job.origin == "agent":
            self.on_refused(job)
        return Ending(
            "skipped", f"its approval was {approval.status}: {approval.reason or approval.by}"
        )
