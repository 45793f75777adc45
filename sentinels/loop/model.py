"""A run, what was asked of it, and its turns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from daemon.agents.commands import SlashCommand
from daemon.budget.model import Urgency
from daemon.config.model import Profile
from daemon.plugin import Grants

Status = Literal["running", "paused", "ended"]
StopReason = Literal[
    "done", "max-turns", "budget-halt", "spawn-failure", "handle-capture-failure",
    "turn-timeout", "stalled", "login-expired", "cancelled",
]  # fmt: skip
Outcome = Literal["finished", "error", "timeout", "budget"]
# What the run is at, so that it knows where to go on after a crash.
Phase = Literal["prepare", "ready", "turn", "judge"]


@dataclass(frozen=True, kw_only=True)
class Order:
    goal: str
    agent: str
    cwd: str
    profile: Profile
    max_turns: int
    model: str | None = None
    check: str | None = None
    setup: str | None = None
    max_usd: float | None = None
    worktree: bool = False
    grants: Grants = field(default_factory=Grants)
    urgency: Urgency = "high"
    job: str | None = None
    once: bool = False  # a job's prompt: one turn, which needs no marker
    changed: tuple[str, ...] = ()
    from_chat: bool = False

    @property
    def command(self) -> SlashCommand | None:
        """Only the owner can order a run, so a goal that is a slash command is theirs."""
        return SlashCommand.parse(self.goal, self.cwd)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What a run's changes are measured against."""

    root: str
    tree: str
    untracked: tuple[str, ...]  # not the agent's: they were there before its first turn


@dataclass(frozen=True, kw_only=True)
class Checked:
    status: int | None  # None: it ran out of time
    output: str

    @property
    def passed(self) -> bool:
        return self.status == 0


@dataclass(frozen=True, kw_only=True)
class Turn:
    number: int
    started: float = 0
    seconds: float = 0
    outcome: Outcome = "finished"
    reply: str = ""
    error: str = ""
    claims_done: bool = False
    before: str = ""  # a snapshot of the files
    changed: bool = False
    steered: bool = False
    usd: float = 0
    check: Checked | None = None


@dataclass(frozen=True)
class Ending:
    reason: StopReason
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    order: Order
    project: str
    workdir: str  # where the agent works: the order's directory, or its twin in the worktree
    marker: str
    started: float
    status: Status = "running"
    phase: Phase = "prepare"
    worktree: str | None = None
    branch: str | None = None
    baseline: Baseline | None = None
    first_check: Checked | None = None
    handle: str | None = None  # known to be resumable: a turn has ended with it
    session: str | None = None  # the latest that the agent has named, even in mid-turn
    conversation: str | None = None
    turns: int = 0
    before: str = ""  # a snapshot from the first attempt at the turn in hand; later ones keep it
    uncommitted: bool = False  # the last commit failed, so one is owed
    setback: str = ""  # why the last attempt did not count as a turn
    retries: int = 0  # attempts in a row that met this setback
    paused_for: str = ""
    resumes_at: float | None = None
    steering: tuple[str, ...] = ()
    refused: Mapping[str, str] = field(default_factory=dict)  # why, by call
    billing: str = "unknown"
    ending: Ending | None = None  # stored when it is decided, a moment before the run has ended
    ended: float | None = None
    diffstat: str = ""

    @property
    def denied(self) -> list[str]:
        return [f"{call} [{why}]" for call, why in self.refused.items()]

    @property
    def label(self) -> str:
        return f"{os.path.basename(self.project) or self.project} · {self.order.agent}"
