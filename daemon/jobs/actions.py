"""One attempt at a job's action."""

import asyncio
import os
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from daemon.base.clock import iso
from daemon.base.errors import Disabled
from daemon.base.registry import Registry
from daemon.base.text import shorten, span
from daemon.config.model import Live
from daemon.conversations.inbox import Inbox
from daemon.events.log import Events
from daemon.execution.doors import CLOSED
from daemon.execution.process import Finished
from daemon.execution.sandbox import Grants, Sandbox
from daemon.jobs.log import Log
from daemon.jobs.model import Job, Occasion, agents_own_name
from daemon.jobs.provided import JobAction, JobOrder, JobResult
from daemon.jobs.records import FAILURES, Ending
from daemon.network.model import Visit, read_entries
from daemon.network.opening import proxy_variables, way_out
from daemon.network.warden import Warden, hint_for
from daemon.notices.board import Notices
from daemon.notices.model import Notice

GATE_TIMEOUT = 60.0
LONGEST_VARIABLE = 100_000  # Linux refuses to start a program with one of 128 KB
MOST_PATHS_TOLD = 20
MOST_UNREAD = 20

_CANNOT_RUN = (126, 127)  # the shell's statuses for "not executable" and "not found"
_KILLED = "That means it was killed, as happens when memory runs out."


@dataclass
class Actions:
    """Does what a job says: runs its script, sends its words, or hands it to a plug-in.

    It keeps no record of the run. It returns an `Ending`, which the runner stores.
    """

    sandbox: Sandbox
    registry: Registry
    notices: Notices
    inbox: Inbox
    live: Live
    events: Events
    daemon_url: Callable[[], str]

    def directory(self, job: Job) -> str:
        """A job without a cwd works in its own cache, not in all of the owner's home."""
        if job.spec.cwd:
            return job.spec.directory
        cache = self.sandbox.cache(job.name)
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        return str(cache)

    def grants(self, job: Job) -> Grants:
        if job.origin == "agent":
            return Grants()  # always in the sandbox, whatever the owner's default is
        return job.spec.grants(self.live.core.jobs.sandbox)

    def denied(self, job: Job) -> list[str]:
        return self.grants(job).denied(self.directory(job)) if job.spec.run else []

    def _grants_with_variables(self, job: Job, occasion: Occasion) -> Grants:
        """The variables tell the script why it runs."""
        grants = self.grants(job)
        env = {**grants.env, "NIGHTDESK_JOB": job.name}
        if changed := _as_variable(occasion.changed):
            env["NIGHTDESK_CHANGED"] = changed
        if occasion.due:
            env["NIGHTDESK_DUE"] = iso(occasion.due)
        return replace(grants, env=env)

    def preview(self, job: Job) -> dict[str, object]:
        """What a run would be, without running anything. It blocks."""
        cwd = self.directory(job)
        grants = self._grants_with_variables(job, Occasion())
        if grants.is_proxied:
            through_proxy = proxy_variables(read_entries(grants.hosts), grants.env)
            grants = replace(grants, env={**grants.env, **through_proxy})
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
            "hosts": list(grants.hosts),
            "read": list(grants.read),
            "write": [cwd, *grants.write],
            "denied": grants.denied(cwd) if plan else [],
        }

    def _warden(self, job: Job) -> Warden | None:
        """For a script that may reach some hosts. Nobody is asked about any other."""
        grants = self.grants(job)
        if not grants.is_proxied:
            return None

        def record(visit: Visit, is_first: bool) -> None:
            if is_first:
                self.events.emit("jobs", visit.event(step="script", job=job.name), job.name)

        return Warden(read_entries(grants.hosts), daemon_url=self.daemon_url, record=record)

    async def _shell(
        self, job: Job, script: str, timeout: float, occasion: Occasion, log: Log
    ) -> tuple[Finished, str]:
        """With a hint at what the sandbox may have had to do with a failure."""
        grants = self._grants_with_variables(job, occasion)
        warden = self._warden(job)
        done = await self.sandbox.run(
            script,
            self.directory(job),
            grants,
            cache=job.name,
            timeout=timeout,
            stdin=b"".join(os.fsencode(path) + b"\0" for path in occasion.changed),
            on_output=log.add,
            opening=way_out(warden, grants.env, warden.allowed()) if warden else CLOSED,
        )
        return done, hint_for(done.output, grants, warden) if done.status else ""

    async def gate(self, job: Job, occasion: Occasion, log: Log) -> Ending | None:
        """Run the job's `gate` script. None lets the run go on.

        A gate that cannot run is a failure: as a quiet skip, it would never be noticed.
        """
        if not job.spec.gate:
            return None
        timeout = min(GATE_TIMEOUT, job.spec.timeout)
        done, _ = await self._shell(job, job.spec.gate, timeout, occasion, log)
        if done.status is None or done.status in _CANNOT_RUN:
            reason = "its gate could not run, or did not end"
            return Ending("failed", reason, exit=done.status, output=done.output)
        if done.status:
            return Ending("skipped", f"its gate exited {done.status}", exit=done.status)
        return None

    async def perform(self, job: Job, occasion: Occasion, log: Log) -> Ending:
        """The actions that take time: a script, or one that a plug-in provides."""
        spec = job.spec
        if not spec.run:
            return await self._delegate(job, occasion, log)
        done, hint = await self._shell(job, spec.run, spec.timeout, occasion, log)
        if done.status is None:
            reason = f"it was ended after {span(spec.timeout)}"
            return Ending("timed-out", reason, output=done.output)
        if done.status:
            killed = done.status == 128 + signal.SIGKILL
            reason = f"It exited {done.status}. {_KILLED if killed else hint}".strip()
            return Ending("failed", reason, exit=done.status, output=done.output)
        return Ending("succeeded", exit=0)

    def unread(self, job: Job) -> list[str]:
        """The messages of an agent's job that still wait for it."""
        if not job.conversation:
            return []
        return self.inbox.unread(job.conversation, "job", agents_own_name(job.name))

    def tell(self, job: Job, occasion: Occasion) -> Ending:
        """The actions that are only words, and so can share a transaction with their record."""
        spec = job.spec
        paths = "\n".join(occasion.changed[:MOST_PATHS_TOLD])
        if len(occasion.changed) > MOST_PATHS_TOLD:
            paths += "\n…"
        if job.conversation and spec.message:
            text = f"{spec.message}\n{paths}".strip()
            unread = self.unread(job)
            if len(unread) >= MOST_UNREAD or text in unread:
                return Ending("skipped", "its earlier messages have not been read")
            self.inbox.put(job.conversation, text, origin="job", sender=agents_own_name(job.name))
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
        spec = job.spec
        try:
            action = self.registry.lookup(JobAction, spec.action)
        except Disabled:
            reason = f"`{spec.action}` needs the loop flag, which is not on"
            title = f"Job {job.name} is being skipped"
            self.notices.incident("jobs", f"disabled:{job.name}", title, reason)
            return Ending("skipped", reason)
        limit = asyncio.timeout(None)

        def start_the_clock() -> None:
            if timeout := own_timeout(job):
                limit.reschedule(asyncio.get_running_loop().time() + timeout)

        order = replace(self.order(job, occasion), on_start=start_the_clock)
        try:
            async with limit:
                result = await action.perform(order)
        except TimeoutError:
            return Ending("timed-out", f"it was ended after {span(spec.timeout)}")
        return self.take(job.name, result, log)

    def take(self, job: str, result: JobResult, log: Log, *, key: str = "") -> Ending:
        """Log what a plug-in has come to, and pass on its report."""
        log.add(result.output.encode(errors="replace"))
        if result.report:
            notice = Notice(
                key=key and f"job-report:{key}",
                title=f"Job {job} reports",
                text="" if result.state in FAILURES else result.summary,
                block=result.report,
                language="markdown",
                quoted=True,
                buttons=(result.buttons,) if result.buttons else (),
            )
            self.notices.post("jobs", notice)
        reason = shorten(result.reason, 4000)
        return Ending(
            result.state,
            reason,
            output=result.output,
            summary=result.summary,
            buttons=result.buttons,
        )

    def order(self, job: Job, occasion: Occasion) -> JobOrder:
        """For the plug-in that provides the job's action, which is therefore on."""
        self.notices.recovered("jobs", f"disabled:{job.name}")
        spec = job.spec
        return JobOrder(
            job=job.name,
            text=spec.text,
            cwd=spec.directory,
            changed=occasion.changed,
            agent=spec.agent,
            model=spec.model,
            profile=spec.profile,
            check=spec.check,
            setup=spec.setup,
            max_turns=spec.max_turns,
            max_usd=spec.max_usd,
            worktree=spec.worktree,
            priority=spec.priority,
            grants=self.grants(job),
        )


def own_timeout(job: Job) -> float | None:
    """An agent's work has ceilings and time-outs of its own, so the default does not apply."""
    return job.spec.timeout if "timeout" in job.spec.model_fields_set else None


def _as_variable(paths: Sequence[str]) -> str:
    """A path a line, as many as are sure to fit. The script gets them all on standard input."""
    listed = "\n".join(path for path in paths if "\n" not in path)
    if len(os.fsencode(listed)) <= LONGEST_VARIABLE:
        return listed
    fitting = listed[: LONGEST_VARIABLE // 4]  # a character takes up to four bytes
    return fitting.rpartition("\n")[0]
