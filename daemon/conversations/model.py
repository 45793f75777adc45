"""Conversations, and how a bridge names one."""

import os
import re
import sqlite3
from dataclasses import dataclass
from typing import Any, Literal

from daemon.base.calls import plain_path
from daemon.base.text import shorten

State = Literal["idle", "working", "waiting", "ended"]

GONE = "its process has gone"  # the reason for an end that the agent could not report
TASK_IN_NAME = 48  # characters

_SOME_HOME = re.compile(r"/|/root|/(?:home|Users)(?:/[^/]+)?")


@dataclass(frozen=True, kw_only=True)
class SessionRef:
    """The session that a hook comes from, in its agent's own terms."""

    agent: str
    session: str  # the agent's own id for the conversation
    cwd: str
    host: str = ""  # empty on the daemon's machine
    run: str = ""  # set when the daemon started it
    actor: str = ""  # a subagent's id
    pid: int | None = None  # the agent's process, where the bridge knows it
    confined: bool = False  # a confined run says this, and may name no session but its own


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """One session of one agent on one machine, as it was last heard of."""

    id: str
    host: str
    agent: str
    session: str
    project: str  # empty where there is none
    cwd: str
    state: State
    turn: int
    turn_started: float | None  # None between turns
    started: float
    seen: float
    focus: str  # the latest prompt, masked and shortened
    run: str  # set when the daemon started it
    halted: bool  # the owner has stopped it, and no prompt has come since
    task: str = ""  # what it was last asked to achieve, or its run's goal. Masked and shortened
    branch: str = ""  # as of its latest prompt or command; empty where that is not known
    title: str = ""  # read it as `name`

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Conversation":
        values: dict[str, Any] = {**row, "halted": bool(row["halted"])}
        return cls(**values)

    @property
    def label(self) -> str:
        return label(self.project or self.cwd, self.agent, self.host)

    @property
    def name(self) -> str:
        """For the owner's eyes. Unlike `label`, it tells the conversations of one project apart."""
        return self.title or self.label


@dataclass(frozen=True, kw_only=True)
class RunWork:
    """What a run's conversations are named by, since its prompts are not the owner's words."""

    task: str
    project: str  # the owner's, also for a run in a worktree
    branch: str = ""  # its own, if it has one


def label(folder: str, agent: str, host: str) -> str:
    """Where a conversation works: "PROJECT · AGENT on HOST"."""
    place = " · ".join(filter(None, (os.path.basename(folder) or folder, agent)))
    return f"{place} on {host}" if host else place


def name(label: str, task: str, branch: str) -> str:
    """The task leads, since a button or a phone's banner shows only the first words."""
    place = " · ".join(filter(None, (label, shorten(branch, 40))))
    return f"“{shorten(task, TASK_IN_NAME)}” ({place})" if task else place


def find_project(cwd: str, *, remote: bool = False) -> str:
    """The git root, else the directory. A remote path is never looked up on this disk."""
    if not os.path.isabs(cwd) or "\0" in cwd or len(cwd) > 4096:
        return ""
    if remote:
        cwd = plain_path("/", cwd)
        return "" if _SOME_HOME.fullmatch(cwd) else cwd
    home = os.path.realpath(os.path.expanduser("~"))
    folder = start = os.path.realpath(cwd)

    def too_wide(path: str) -> bool:
        """The home, and any folder above it, is no project."""
        return f"{home}/".startswith(path.rstrip("/") + "/")

    while not too_wide(folder):
        if os.path.exists(f"{folder}/.git"):
            return folder
        folder = os.path.dirname(folder)
    return "" if too_wide(start) else start
