"""A run, what was asked of it, and its turns."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from daemon.agents.supervision.model import Denials, Outcome, RunTerms
from daemon.base.backlog import WEAKENED
from daemon.plugin import Grants, SlashCommand, excerpt

Status = Literal["queued", "running", "paused", "ended"]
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
Landed = Literal["merged", "dropped", "published"]
LandingAction = Literal["merge", "drop", "restore", "publish"]

STILL_FAILS = "The check still fails."  # the detail of an ending

_DETAIL = re.compile(r"(?<!:)\n[ \t]*(?:\n|[-*+•] |\d+[.)] |```)")


@dataclass(frozen=True, kw_only=True)
class Order(RunTerms):
    """What a run was asked to do, checked and with the settings filled in.

    Only its agent and its cap can change: for a stand-in, and when the owner continues it.
    """

    goal: str
    cwd: str
    max_turns: int
    check: str | None = None
    setup: str | None = None
    # A project's own check and setup run in its folder. This leads there from `cwd`, by step.
    folders: Mapping[str, str] = field(default_factory=dict)
    worktree: bool = False
    unconfined_because: str = ""  # for a run in a worktree
    grants: Grants = field(default_factory=Grants)  # for the check and the setup
    job: str | None = None
    once: bool = False  # a job's prompt: one turn, which needs no marker
    changed: tuple[str, ...] = ()  # the files that set off the job's watch
    from_chat: bool = False
    queued: bool = False  # it came through the backlog, so it waits where another would give up
    base: str | None = None  # the branch that was asked for, if one was
    after: str | None = None  # the run from whose result it starts
    stand_ins: tuple[str, ...] = ()  # the agents that may take it while it has not begun

    @property
    def title(self) -> str:
        """The goal in one short line, without the paragraphs and points below it."""
        return excerpt(" ".join(_DETAIL.split(self.goal[:2000], maxsplit=1)[0].split()), 60)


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
    wants_more: bool = False  # it has said that the task is not finished, whatever the check says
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
class Handover:
    """The owner's conversation that a run continues, as it was when the task was added."""

    conversation: str
    session: str
    commit: str  # its working tree, on top of the commit that was checked out
    paths: tuple[str, ...] = ()  # that were uncommitted, up to 200


@dataclass(frozen=True, kw_only=True)
class Landing:
    """What the owner has asked to be done with a run's work, while that is under way."""

    action: LandingAction
    by: str
    address: str = ""  # the chat in which it was asked for, if it was in one
    # What the action has noted of its own steps, so that it can be finished after a kill.
    progress: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Refused:
    """Why the last landing changed nothing."""

    action: LandingAction
    code: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that is stored of a run but its turns: enough to go on with it after a restart."""

    id: str
    order: Order
    project: str
    workdir: str  # where the agent works: the order's directory, or its twin in the worktree
    marker: str  # with no check, the agent writes this to say that the goal is met
    started: float  # while it waits for its first turn in the queue, when it was added
    added: float | None = None  # to the queue
    status: Status = "running"
    held: str = ""  # why it stays in the queue until the owner releases it
    released: bool = False  # it starts although the run before it has failed
    phase: Phase = "prepare"
    worktree: str | None = None
    branch: str | None = None
    base: str | None = None  # the owner's branch that it began from, and merges into
    base_commit: str = ""  # where that stood when the run was added
    handover: Handover | None = None
    tip: str = ""  # of the branch after the last commit, since the agent can move or delete it
    baseline: Baseline | None = None
    first_check: Checked | None = None
    handle: str | None = None  # known to be resumable: a turn has ended with it
    session: str | None = None  # the latest that the agent has named, even in mid-turn
    conversation: str | None = None
    # All so far: a first turn that is taken again has a new one.
    conversations: tuple[str, ...] = ()
    turns: int = 0
    turns_before: int = 0  # when the owner last continued it; `max_turns` counts from there
    before: str = ""  # a snapshot from the first attempt at the turn in hand; later ones keep it
    uncommitted: bool = False  # the last commit failed, so one is owed
    warnings: tuple[RunWarning, ...] = ()  # of what is not on the branch
    # All other warnings, by the part of nightdesk that works them out.
    findings: Mapping[str, tuple[RunWarning, ...]] = field(default_factory=dict)
    objected: tuple[str, ...] = ()  # the reviews that have had their one turn
    reading: tuple[str, str] | None = None  # the agent and session of a reviewer that is at work
    owed: tuple[str, ...] = ()  # nightdesk's own words for the next turn
    resolving: bool = False  # its next turn is to resolve a conflict with its base
    merging: str = ""  # the commit that Resolve has begun to merge in; until it is, it is not done
    failed_on_base: str = ""  # how the check failed when the run was last tried on its base
    advice: str = ""  # settings that its project lacks
    # What becomes of the worktree. It is set once the run's last commit is made.
    # With "empty" the worktree goes, and the branch stays for a while although it has no work.
    closing: Literal["", "keep", "empty", "discard"] = ""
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
    landing: Landing | None = None
    refusal: Refused | None = None
    landed: Landed | None = None
    landed_at: float | None = None
    landed_note: str = ""  # what came of that, in a sentence
    pull_request: str | None = None
    was: "Run | None" = None  # while it is queued to be continued: what a cancel puts back
    seen_tip: str = ""  # of the branch since the run ended: the owner may have moved it
    tidied: float | None = None  # when its checkout and branch went, after a merge or a drop
    remains: str = ""  # the end of `landed_note`, which says what is kept of those
    instead_of: str = ""  # the agent that it was meant for, if a stand-in has taken it
    review_cards: tuple[str, ...] = ()  # the keys of the notices that show this ending
    continued_in: str = ""  # the chat in which the owner has continued it, and awaits its end

    def folder_of(self, step: Literal["check", "setup"]) -> str:
        return os.path.normpath(os.path.join(self.workdir, self.order.folders.get(step, "")))

    @property
    def last_turn(self) -> int:
        return self.turns_before + self.order.max_turns

    @property
    def to_review(self) -> bool:
        """It has ended, and its branch waits for the owner's decision."""
        has_work = bool(self.branch) and self.closing != "empty"
        return self.status == "ended" and has_work and not self.landed

    @property
    def changed_nothing(self) -> bool:
        """A task that is done, and has left no work. Only its agent's last words tell why."""
        is_task = self.order.queued and not self.order.job
        is_empty = self.closing in ("discard", "empty")
        return is_task and self.is_done and is_empty and not self.landed

    @property
    def has_branch(self) -> bool:
        """`branch` and `worktree` keep their names when the run is merged or dropped."""
        return bool(self.branch) and self.landed in (None, "published")

    @property
    def all_warnings(self) -> list[RunWarning]:
        found = [warning for group in self.findings.values() for warning in group]
        return sorted([*self.warnings, *found], key=lambda warning: warning.kind != WEAKENED)

    @property
    def weakened_tests(self) -> bool:
        return any(warning.kind == WEAKENED for warning in self.all_warnings)

    @property
    def is_done(self) -> bool:
        return self.status == "ended" and self.ending is not None and self.ending.reason == "done"

    @property
    def is_unproven(self) -> bool:
        """A task that has changed nothing, and is done only by a check that passed all along."""
        return self.changed_nothing and self.first_check is not None and self.first_check.passed

    @property
    def succeeded(self) -> bool:
        return self.is_done and not self.weakened_tests and not self.is_unproven

    @property
    def more_marker(self) -> str:
        """The agent writes this to go on although the check passes."""
        return self.marker.replace("DONE", "MORE")

    @property
    def command(self) -> SlashCommand | None:
        """The slash command that the next turn runs: the goal, if it is one, in the first turn.

        Only the owner can order a run, so the command is theirs.
        """
        return None if self.turns else SlashCommand.parse(self.order.goal, self.order.cwd)

    def without_marker(self, reply: str) -> str:
        return reply.replace(self.marker, "").replace(self.more_marker, "").strip()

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
