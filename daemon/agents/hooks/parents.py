"""Finds the agent's process from a hook's, for what payloads leave out: how a person runs it."""

import contextlib
import os
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Parent:
    pid: int
    name: str
    argv: list[str]

    def is_at_terminal(self) -> bool:
        """Whether both its input and its output are known to be a terminal."""
        streams = (os.path.realpath(f"/proc/{self.pid}/fd/{number}") for number in (0, 1))
        return all(stream.startswith(("/dev/pts/", "/dev/tty")) for stream in streams)


def parents(pid: int | None) -> list[Parent]:
    """The process that started a hook client, usually a shell, and the one above it.

    The list is shorter where they cannot be seen.
    """
    found: list[Parent] = []
    with contextlib.suppress(psutil.Error):
        while pid and len(found) < 2:
            process = psutil.Process(pid)
            found.append(Parent(pid, process.name(), process.cmdline()))
            pid = process.ppid()
    return found
