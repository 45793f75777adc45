"""The two answers, on the wire. `summary` holds the lines for a person."""

from typing import Literal

from pydantic import Field

from daemon.base.backlog import EndedRun
from daemon.plugin import Model

State = Literal["ok", "unknown", "problem"]

SELF = "nightdesk"  # the name of the item that tells of the daemon's own absence


class Item(Model):
    name: str
    detail: str
    run: str | None = None  # the loop's run that it is about
    goal: str | None = None  # of that run
    approval: str | None = None  # that waits for an answer
    conversation: str | None = None  # whose agent waits for one
    # For a person, where `name` and `detail` hold ids and codes.
    title: str | None = None
    words: str | None = None


class TaskView(Model):
    """A run of the loop that is queued or under way."""

    id: str
    goal: str
    project: str
    agent: str
    status: str
    position: int | None  # in the queue, from 1
    wait: str | None  # why it stands still, unless it lacks only a place
    after: str | None  # the run that it still waits for
    until: str | None
    needs_owner: bool
    release: str | None  # the command that lets it start


class Commit(Model):
    id: str
    subject: str


class KnownChanges(Model):
    diffstat: str
    files: int
    insertions: int
    deletions: int
    undone: int  # this and the next two count files
    unattributed: int
    left_out: int
    commits: list[Commit]
    first_turn: int  # what the turns before it did is not in here
    see: list[str]  # commands
    undo: list[str]  # commands, in the order in which to run them


class ConversationChanges(Model):
    """What a conversation did in its turns of the night, or why that is not known."""

    conversation: str
    label: str
    run: str | None
    from_turn: int
    to_turn: int
    known: KnownChanges | None
    why_unknown: str | None


class Report(Model):
    since: str
    until: str
    waiting: list[Item]
    failed: list[Item]
    refused: list[Item]
    review: list[Item]
    changes: list[ConversationChanges]
    finished: list[Item]
    runs: list[EndedRun]
    tasks: list[TaskView]
    jobs_succeeded: dict[str, int]
    still_working: int
    cost_usd: float
    cost_estimated: bool
    waited_seconds: float
    partial: bool
    summary: list[str] = Field(default_factory=list)


class CheckResult(Model):
    """One thing that the bedtime check has looked at."""

    name: str
    state: State
    detail: str


class Stop(Model):
    """A call that is often made, and that the policy does not allow."""

    project: str
    host: str
    example: str
    times: int
    rules: list[str]
    reason: str
    risky: bool
    unless_held: bool  # it goes through if its checkpoint holds all that it destroys


class TakenCheckpoint(Model):
    id: str
    checkout: str
    left_out: int  # how many files and folders it does not hold


class HandoverOffer(Model):
    """A conversation of the owner's that would stop and wait. It has a command or a why not."""

    conversation: str
    label: str
    focus: str
    state: str
    command: str | None
    why_not: str | None


class Bedtime(Model):
    ready: bool
    away: bool
    checks: list[CheckResult]
    checkpoints: list[TakenCheckpoint]
    would_wait: list[Stop]
    tasks: list[TaskView]
    handovers: list[HandoverOffer]
    summary: list[str]
