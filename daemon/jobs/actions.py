"""One attempt at a job's action."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from daemon.base.clock import iso
from daemon.base.errors import Disabled
from daemon.base.registry import Registry
from daemon.base.text import shorten, span
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.execution.process import Finished
from daemon.execution.sandbox import Grants, Sandbox
from daemon.jobs.model import Job, Occasion
from daemon.jobs.provided import JobAction, JobOrder
from daemon.jobs.records import Ending
from daemon.notices.board import Notices
from daemon.notices.model import Notice

LOG_HEAD, LOG_TAIL = 32 * 1024, 96 * 1024
SAVE_EVERY = 2.0
GATE_TIMEOUT = 60.0
LONGEST_VARIABLE = 100_000  # Linux refuses to start a program with one of 128 KB

_KILLED = "That means it was killed, as happens when memory runs out."


class Log:
    """The start and the end of a run's output. It is saved as it grows, so a crash keeps it."""

    def __init__(self, save: Callable[[str], object]) -> None:
        self._save, self._saved = save, time.monotonic()
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, chunk: bytes) -> None:
        room = LOG_HEAD - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-LOG_TAIL:]
        self._size += len(chunk)
        if time.monotonic() - self._saved > SAVE_EVERY:
            self._saved = time.monotonic()
            self._save(self.text())

    def text(self) -> str:
        head, gap, tail = self._head, b"", self._tail
        if left_out := self._size - len(head) - len(tail):
            # Cut between words: half a secret would no longer be masked.
            head, tail = (
                b"".join(head.rsplit(maxsplit=1)[:1]),
                b"".join(tail.split(maxsplit=1)[-1:]),
            )
            gap = f"\n[… {left_out:,} bytes left out …]\n".encode()
        return (head + gap + tail).decode(errors="replace")


@dataclass
class Actions:
    sandbox: Sandbox
    registry: Registry
    notices: Notices
    inbox: Inbox
    live: Live

    def directory(self, job: Job) -> str:
        """A job without a cwd works in its own cache, not in all of the owner's home."""
        if job.spec.cwd:
            return job.spec.directory
        self.sandbox.cache(job.name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return str(self.sandbox.cache(job.name))

    def grants(self, job: Job) -> Grants:
        return Grants() if job.origin == "agent" else job.spec.grants(self.live.core.jobs.sandbox)

    def denied(self, job: Job) -> list[str]:
        return self.grants(job).denied(self.directory(job)) if job.spec.run else []

    def _with_data(self, job: Job, occasion: Occasion) -> Grants:
        listed = "\n".join(path for path in occasion.changed if "\n" not in path)
        if len(os.fsencode(listed)) > LONGEST_VARIABLE:
            listed = listed[: LONGEST_VARIABLE // 4].rpartition("\n")[0]
        data = {"NIGHTDESK_JOB": job.name} | ({"NIGHTDESK_CHANGED": listed} if listed else {})
        data |= {"NIGHTDESK_DUE": iso(occasion.due)} if occasion.due else {}
        return replace(self.grants(job), env={**self.grants(job).env, **data})

    def preview(self, job: Job) -> dict[str, object]:
        """What a run would be, without running anything. It blocks."""
        cwd, grants = self.directory(job), self._with_data(job, Occasion())
        script = job.spec.run or job.spec.check or job.spec.gate
        plan = self.sandbox.plan(script, cwd, grants, job.name) if script else None
        return {
            "action": job.spec.action,
            "text": job.spec.text,
            "cwd": cwd,
            "command": plan.argv if plan else [],
            "env": plan.env if plan else {},
            "sandbox": plan.confinement if plan else [],
            "network": grants.network or not grants.sandbox,
            "read": list(grants.read),
            "write": [cwd, *grants.write],
            "denied": grants.denied(cwd) if plan else [],
        }

    async def _shell(
        self, job: Job, script: str, timeout: float, occasion: Occasion, log: Log
    ) -> Finished:
        return await self.sandbox.run(
            script,
            self.directory(job),
            self._with_data(job, occasion),
            cache=job.name,
            timeout=timeout,
            stdin=b"".join(os.fsencode(path) + b"\0" for path in occasion.changed),
            on_output=log.add,
        )

    async def gate(self, job: Job, occasion: Occasion, log: Log) -> Ending | None:
        """None opens the gate. One that cannot run is a failure, not a quiet skip."""
        if not job.spec.gate:
            return None
        done = await self._shell(
            job, job.spec.gate, min(GATE_TIMEOUT, job.spec.timeout), occasion, log
        )
        if done.status is None or done.status in (126, 127):
            return Ending(
                "failed", "its gate could not run, or did not end", done.status, done.output
            )
        return (
            Ending("skipped", f"its gate exited {done.status}", done.status)
            if done.status
            else None
        )

    async def perform(self, job: Job, occasion: Occasion, log: Log) -> Ending:
        spec = job.spec
        if spec.run:
            done = await self._shell(job, spec.run, spec.timeout, occasion, log)
            if done.status is None:
                return Ending(
                    "timed-out", f"it was ended after {span(spec.timeout)}", None, done.output
                )
            if done.status:
                killed = done.status == 128 + signal.SIGKILL
                hint = _KILLED if killed else self.grants(job).hint(done.output)
                reason = f"It exited {done.status}. {hint}".strip()
                return Ending("failed", reason, done.status, done.output)
            return Ending("succeeded", exit=0)
        return await self._delegate(job, occasion, log)

    def unread(self, job: Job) -> list[str]:
        """The messages of an agent's job that still wait for it."""
        if not job.conversation:
            return []
        return self.inbox.unread(job.conversation, "job", job.name.partition("~")[2])

    def tell(self, job: Job, occasion: Occasion) -> Ending:
        """The actions that are only words, and so can share a transaction with their record."""
        spec = job.spec
        paths = "\n".join(occasion.changed[:20]) + "\n…" * (len(occasion.changed) > 20)
        if job.conversation and spec.message:
            text, unread = f"{spec.message}\n{paths}".strip(), self.unread(job)
            if len(unread) >= 20 or text in unread:
                return Ending("skipped", "its earlier messages have not been read")
            self.inbox.put(job.conversation, text, origin="job", sender=job.name.partition("~")[2])
        else:
            notice = Notice(
                title=job.name,
                text=spec.text,
                block=paths,
                priority="important" if spec.ring else "routine",
            )
            self.notices.post("jobs", notice)
        return Ending("succeeded")

    async def _delegate(self, job: Job, occasion: Occasion, log: Log) -> Ending:
        spec, incident = job.spec, f"disabled:{job.name}"
        try:
            action = self.registry.lookup(JobAction, spec.action)
        except Disabled:
            reason = f"`{spec.action}` needs the loop flag, which is not on"
            self.notices.incident("jobs", incident, f"Job {job.name} is being skipped", reason)
            return Ending("skipped", reason)
        self.notices.recovered("jobs", incident)
        options = (
            "agent",
            "model",
            "profile",
            "check",
            "setup",
            "max_turns",
            "max_usd",
            "worktree",
            "priority",
        )
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as limit:
                # A goal has ceilings and time-outs of its own, so only one that is set applies.
                seconds = spec.timeout if "timeout" in spec.model_fields_set else None
                order = JobOrder(
                    job=job.name,
                    text=spec.text,
                    cwd=spec.directory,
                    changed=occasion.changed,
                    grants=self.grants(job),
                    on_start=lambda: limit.reschedule(seconds and loop.time() + seconds),
                    **{name: getattr(spec, name) for name in options},
                )
                result = await action.perform(order)
        except TimeoutError:
            return Ending("timed-out", f"it was ended after {span(spec.timeout)}")
        log.add(result.output.encode(errors="replace"))
        if result.report:
            self.notices.post("jobs", Notice(title=f"Job {job.name} reports", block=result.report))
        return Ending(result.state, shorten(result.reason, 4000), output=result.output)
