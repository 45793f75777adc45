"""A run, what was asked of it, and its turns."""

import os
from dataclasses import dataclass, field
from typing import Literal

from daemon.agents.supervision.model import Denials, Outcome, RunTerms
from daemon.plugin import Grants, SlashCommand, excerpt

Status = Literal["running", "paused", "ended"]
StopReason = Literal[
    "done",
    "max-turns",
    "budget-halt",
    "spawn-failure",
    "handle-capture-failure",
    "turn-timeout",
    "stalled",
    "login-expired",
    "cancelled",
]
# Where the run stands, so that it can go on from there after a crash.
Phase = Literal["prepare", "ready", "turn", "judge"]


@dataclass(frozen=True, kw_only=True)
class Order(RunTerms):
    """What a run was asked to do, checked and with the settings filled in. It never changes."""

    goal: str
    cwd: str
    max_turns: int
    check: str | None = None
    setup: str | None = None
    worktree: bool = False
    unconfined_because: str = ""  # for a run in a worktree
    grants: Grants = field(default_factory=Grants)  # for the check and the setup
    job: str | None = None
    once: bool = False  # a job's prompt: one turn, which needs no marker
    changed: tuple[str, ...] = ()  # the files that set off the job's watch
    from_chat: bool = False

    @property
    def title(self) -> str:
        """The goal in one short line."""
        return excerpt(" ".join(self.goal.split()), 60)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What a run's changes are measured against."""

    root: str
    tree: str
    untracked: tuple[str, ...]  # not the agent's: they were there before its first turn
    commit: str = ""  # HEAD, where it is known


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What came of running the check or the setup."""

    status: int | None  # None: it ran out of time
    output: str

    @property
    def passed(self) -> bool:
        return self.status == 0


@dataclass(frozen=True, kw_only=True)
class Turn:
    """A turn that counts. `changed` and `check` are filled in when it is judged."""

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
class RunWarning:
    """What the owner has to know of a run's work before merging or dropping it."""

    kind: str
    paths: tuple[str, ...]
    text: str


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that is stored of a run but its turns: enough to go on with it after a restart."""

    id: str
    order: Order
    project: str
    workdir: str  # where the agent works: the order's directory, or its twin in the worktree
    marker: str  # with no check, the agent writes this to say that the goal is met
    started: float
    status: Status = "running"
    phase: Phase = "prepare"
    worktree: str | None = None
    branch: str | None = None
    base: str | None = None  # the owner's branch that it began from
    tip: str = ""  # of the branch after the last commit, since the agent can move or delete it
    baseline: Baseline | None = None
    first_check: Checked | None = None
    handle: str | None = None  # known to be resumable: a turn has ended with it
    session: str | None = None  # the latest that the agent has named, even in mid-turn
    conversation: str | None = None
    # All so far: a first turn that is taken again has a new one.
    conversations: tuple[str, ...] = ()
    turns: int = 0
    before: str = ""  # a snapshot from the first attempt at the turn in hand; later ones keep it
    uncommitted: bool = False  # the last commit failed, so one is owed
    warnings: tuple[RunWarning, ...] = ()
    # What becomes of the worktree. It is set once the run's last commit is made.
    closing: Literal["", "keep", "discard"] = ""
    setback: str = ""  # why the last attempt did not count as a turn
    retries: int = 0  # attempts in a row that met this setback
    paused_for: str = ""
    resumes_at: float | None = None
    steering: tuple[str, ...] = ()  # the owner's words that the agent has yet to hear
    refused: Denials = field(default_factory=dict)
    billing: str = "unknown"
    ending: Ending | None = None  # stored when it is decided, a moment before the run has ended
    ended: float | None = None
    diffstat: str = ""
    undoable: tuple[str, ...] = ()  # its conversations whose checkpoints show changes, newest first

    @property
    def command(self) -> SlashCommand | None:
        """The slash command that the next turn runs: the goal, if it is one, in the first turn.

        Only the owner can order a run, so the command is theirs.
        """
        return None if self.turns else SlashCommand.parse(self.order.goal, self.order.cwd)

    def without_marker(self, reply: str) -> str:
        return reply.replace(self.marker, "").strip()

    @property
    def denied(self) -> list[str]:
        return [f"{call} [{why}]" for call, why in self.refused.items()]

    @property
    def left_out(self) -> list[str]:
        """What is not on the branch, in sentences."""
        return [warning.text for warning in self.warnings if warning.kind == "left-out"]

    @property
    def label(self) -> str:
        return f"{os.path.basename(self.project) or self.project} · {self.order.agent}"
