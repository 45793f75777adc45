"""The cron_ and watch_ tools. The core keeps their limits, and judges and confines commands."""

import os
import re
from datetime import datetime
from typing import Any

from bridges.mcp import inbox
from bridges.mcp.tools import CronCancel, CronSchedule, MailInbox, NoInput, WatchStart, WatchStop
from daemon.base.text import new_id
from daemon.jobs.model import JobView
from daemon.plugin import Context, Conversation, Invalid, NotFound, Refusal

Json = dict[str, Any]

MOST_PATHS = 64
# A watch's id begins with one of these, which is how it is known to be recursive or not.
DEEP = "watch-"
FLAT = "flat-watch-"


def _pattern(who: Conversation, path: str, recursive: bool) -> str:
    """A path as a line of .gitignore that is anchored in the project."""
    if who.host or not who.project:
        return path  # the core refuses it, and nothing may be looked up on this disk
    if "\0" in path or "\n" in path:
        raise Invalid(f"{path!r} is not a path")
    whole = os.path.realpath(os.path.join(who.cwd, os.path.expanduser(path)))
    if "*" in path and not os.path.exists(whole):
        raise Invalid(f"{path!r}: name files or folders, not patterns")
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", os.path.relpath(whole, who.project))
    return f"./{literal}/*" if os.path.isdir(whole) and not recursive else f"./{literal}"


def _path(pattern: str) -> str:
    """The reverse of `_pattern`."""
    return re.sub(r"\\(.)", r"\1", pattern.removeprefix("./").removesuffix("/*"))


def _seconds(moment: str | None) -> float:
    return datetime.fromisoformat(moment).timestamp() if moment else float("inf")


def _timer(job: JobView, now: float) -> Json:
    return {
        "name": job.name,
        "intervalMs": round(1000 * (job.every or 0)),
        "action": job.text,
        "enabled": not job.paused,
        "lastRun": job.last and job.last.started,
        "lastState": job.last and job.last.state,
        "nextRun": job.next,
        "runCount": job.run_count,
        "overdue": _seconds(job.next) < now,
        "expires": job.expires,
    }


def _watch(job: JobView) -> Json:
    return {
        "paths": [_path(pattern) for pattern in job.watch],
        "events": job.events,
        "recursive": job.name.startswith(DEEP),
        "expires": job.expires,
    }


class JobTools:
    """Shows a conversation's own jobs as timers and watches. It can reach no other job."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._jobs = context.agent_jobs
        self._now = context.now

    def _own(self, who: Conversation, *, watches: bool) -> dict[str, JobView]:
        return {job.name: job for job in self._jobs.of(who) if bool(job.watch) == watches}

    def _remove(self, who: Conversation, name: str, *, watch: bool) -> None:
        if name not in self._own(who, watches=watch):
            raise NotFound(f"you have no {'watch' if watch else 'job'} {name!r}")
        self._jobs.remove(who, name)

    def _unread(self, who: Conversation) -> Json:
        """With no hooks and the mailbox off, this is the only way that a job's message arrives."""
        unread = inbox.unread(self._context, who, MailInbox.model_validate({}))
        return unread if unread["messages"] else {}

    def cron_schedule(self, who: Conversation, given: CronSchedule) -> Json:
        job = self._jobs.add(
            who,
            name=given.name,
            every=max(given.interval_ms / 1000, 1),
            message=None if given.command else given.action,
            run=given.command,
            enabled=given.enabled,
        )
        timer = _timer(job, self._now())
        return {"ok": True} | {k: timer[k] for k in ("name", "intervalMs", "nextRun", "expires")}

    def cron_cancel(self, who: Conversation, given: CronCancel) -> Json:
        self._remove(who, given.name, watch=False)
        return {"ok": True, "name": given.name}

    def cron_list(self, who: Conversation, _: NoInput) -> Json:
        jobs = [_timer(job, self._now()) for job in self._own(who, watches=False).values()]
        listed = {"count": len(jobs), "maxConcurrent": self._jobs.limit, "jobs": jobs}
        return {"ok": True} | listed | self._unread(who)

    def watch_start(self, who: Conversation, given: WatchStart) -> Json:
        taken = sum(len(job.watch) for job in self._jobs.of(who))
        if taken + len(given.paths) > MOST_PATHS:
            raise Refusal(f"a conversation may watch {MOST_PATHS} paths; stop a watch first")
        job = self._jobs.add(
            who,
            name=(DEEP if given.recursive else FLAT) + new_id(),
            watch=[_pattern(who, path, given.recursive) for path in given.paths],
            events=given.events,
            message="These files have changed:",
        )
        return {"ok": True, "watch_id": job.name} | _watch(job)

    def watch_stop(self, who: Conversation, given: WatchStop) -> Json:
        self._remove(who, given.watch_id, watch=True)
        return {"ok": True, "watch_id": given.watch_id}

    def watch_list(self, who: Conversation, _: NoInput) -> Json:
        watches = [
            {
                "id": job.name,
                "createdAt": job.created,
                **_watch(job),
                "age": round(1000 * (self._now() - _seconds(job.created))),
            }
            for job in self._own(who, watches=True).values()
        ]
        return {"ok": True, "count": len(watches), "watches": watches} | self._unread(who)
