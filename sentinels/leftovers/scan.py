"""Asks git and the process table what a conversation left. It blocks, and only reads."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from daemon.execution.git import git
from daemon.plugin import Event, excerpt

TRACE_EVENTS = ("call.started", "call.finished", "turn.ended")
MOST = 100
CLOCK_SLACK = 1.0  # a process's start is counted from the boot time, which is in whole seconds


@dataclass(kw_only=True)
class Trace:
    """What a conversation did, as far as its events tell."""

    checkout: str
    began: float
    ended: float
    agent: int | None = None
    written: set[str] = field(default_factory=set)
    _open: dict[object, float] = field(default_factory=dict)
    _commands: list[tuple[float, float]] = field(default_factory=list)

    def see(self, event: Event) -> None:
        detail = event.detail
        if event.event == "turn.ended":
            self._commands += [(start, event.ts) for start in self._open.values()]
            self._open.clear()
        elif event.event == "call.finished":
            self.written.update(detail["files"])
            if detail["call"] in self._open:
                self._commands.append((self._open.pop(detail["call"]), event.ts))
        elif detail["kind"] == "shell" and detail["way"] != "deny":
            self._open[detail["call"]] = event.ts

    def ran_a_command_at(self, moment: float) -> bool:
        spans = self._commands + [(start, self.ended) for start in self._open.values()]
        return any(start - CLOCK_SLACK <= moment <= end + CLOCK_SLACK for start, end in spans)


def scan(trace: Trace, *, with_files: bool) -> dict[str, Any]:
    files, error = [], ""
    try:
        if with_files and Path(trace.checkout, ".git").exists():
            files = _uncommitted(trace)
    except subprocess.CalledProcessError as failure:
        error = excerpt(failure.stderr.strip() or "git status failed", 300)
    except (OSError, subprocess.TimeoutExpired) as failure:
        error = excerpt(str(failure), 300)
    processes = list(_processes(trace))[:MOST]
    return {"files": files[:MOST], "fileCount": len(files), "processes": processes, "error": error}


def _uncommitted(trace: Trace) -> list[str]:
    """Changes that were there before the conversation began are not its leftovers."""
    status = git(trace.checkout, "status", "--porcelain", "-z", "--no-renames", "-uall")
    status.check_returncode()
    written = set(map(os.path.realpath, trace.written))

    def its_own(path: Path) -> bool:
        # Of a deleted file, the nearest folder that is left bears the time.
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        return str(path) in written or nearest.lstat().st_ctime >= trace.began

    names = [entry[3:] for entry in status.stdout.split("\0") if entry]
    return sorted(name for name in names if its_own(Path(trace.checkout, name)))


def _processes(trace: Trace) -> Iterator[dict[str, Any]]:
    """A child that outlives its shell is given a new parent, so ancestry cannot tell whose it is.

    It is known by its folder, and by having started while one of the agent's commands ran.
    """
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if (
                process.pid not in (trace.agent, os.getpid())
                and trace.ran_a_command_at(process.create_time())
                and Path(process.cwd()).is_relative_to(trace.checkout)
                and not _has_another_owner(process, trace)
            ):
                command = " ".join(process.cmdline()).encode(errors="replace").decode()
                yield {"pid": process.pid, "command": excerpt(command, 200)}


def _has_another_owner(process: psutil.Process, trace: Trace) -> bool:
    """Whether it descends from the daemon or from a person's shell, and not by way of the agent."""
    for parent in process.parents():
        if parent.pid in (trace.agent, 1):
            break
        older = not trace.ran_a_command_at(parent.create_time())
        if parent.pid == os.getpid() or (older and parent.terminal()):
            return True
    return False
