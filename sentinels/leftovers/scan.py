"""Asks git and the process table what a conversation left. It blocks, and only reads."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from daemon.execution.git import git
from daemon.plugin import Event, events, excerpt
from sentinels.leftovers.kinds import CheckoutScanned, LeftProcess

TRACE_EVENTS = (events.CallStarted, events.CallFinished, events.ApprovalPutOff, events.TurnEnded)
MOST_LISTED = 100  # of the files, and of the processes
CLOCK_SLACK = 1.0  # a process's start is counted from the boot time, which is in whole seconds


@dataclass(kw_only=True)
class Trace:
    """What a conversation did, as far as its events tell."""

    label: str
    checkout: str
    began: float
    ended: float
    agent_pid: int | None = None
    written: set[str] = field(default_factory=set)
    _running: dict[int | None, float] = field(default_factory=dict)  # by call, when it began
    _ran: list[tuple[float, float]] = field(default_factory=list)  # when each began and ended

    def see(self, event: Event) -> None:
        if started := event.of(events.CallStarted):
            if started.kind == "shell" and started.may_run:
                self._running[started.call] = event.ts
        elif finished := event.of(events.CallFinished):
            self.written.update(finished.files)
            if finished.call in self._running:
                self._ran.append((self._running.pop(finished.call), event.ts))
        elif put_off := event.of(events.ApprovalPutOff):
            self._running.pop(put_off.call, None)
        elif event.is_a(events.TurnEnded):
            self._ran += [(start, event.ts) for start in self._running.values()]
            self._running.clear()

    def ran_a_command_at(self, moment: float) -> bool:
        spans = self._ran + [(start, self.ended) for start in self._running.values()]
        return any(start - CLOCK_SLACK <= moment <= end + CLOCK_SLACK for start, end in spans)


def scan(trace: Trace, *, with_files: bool) -> CheckoutScanned:
    files: list[str] = []
    error = ""
    try:
        if with_files and Path(trace.checkout, ".git").exists():
            files = _uncommitted(trace)
    except subprocess.CalledProcessError as failure:
        error = excerpt(failure.stderr.strip() or "git status failed", 300)
    except (OSError, subprocess.TimeoutExpired) as failure:
        error = excerpt(str(failure), 300)
    return CheckoutScanned(
        label=trace.label,
        checkout=trace.checkout,
        files=tuple(files[:MOST_LISTED]),
        file_count=len(files),
        processes=tuple(_processes(trace))[:MOST_LISTED],
        error=error,
    )


def _uncommitted(trace: Trace) -> list[str]:
    """Changes that were there before the conversation began are not its leftovers."""
    status = git(trace.checkout, "status", "--porcelain", "-z", "--no-renames", "-uall")
    status.check_returncode()
    written = set(map(os.path.realpath, trace.written))

    def its_own(path: Path) -> bool:
        # A deleted file has no time, but deleting it changed the nearest folder that is left.
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        return str(path) in written or nearest.lstat().st_ctime >= trace.began

    # Each entry is two letters of status, a blank and the name.
    names = [entry[3:] for entry in status.stdout.split("\0") if entry]
    return sorted(name for name in names if its_own(Path(trace.checkout, name)))


def _processes(trace: Trace) -> Iterator[LeftProcess]:
    """A child that outlives its shell is given a new parent, so ancestry cannot tell whose it is.

    It is known by its folder, and by having started while one of the agent's commands ran.
    """
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if (
                process.pid not in (trace.agent_pid, os.getpid())
                and trace.ran_a_command_at(process.create_time())
                and Path(process.cwd()).is_relative_to(trace.checkout)
                and not _has_another_owner(process, trace)
            ):
                command = " ".join(process.cmdline()).encode(errors="replace").decode()
                yield LeftProcess(pid=process.pid, command=excerpt(command, 200))


def _has_another_owner(process: psutil.Process, trace: Trace) -> bool:
    """Whether it descends from the daemon or from a person's shell, and not by way of the agent."""
    for parent in process.parents():
        if parent.pid in (trace.agent_pid, 1):
            break
        from_the_agent = trace.ran_a_command_at(parent.create_time())
        if parent.pid == os.getpid() or (not from_the_agent and parent.terminal()):
            return True
    return False
