"""The two answers, on the wire. `summary` holds the lines for a person."""

from typing import Literal

from pydantic import Field

from daemon.plugin import Model, Notice

State = Literal["ok", "unknown", "problem"]


class Item(Model):
    name: str
    detail: str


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


class Bedtime(Model):
    ready: bool
    away: bool
    checks: list[CheckResult]
    checkpoints: list[TakenCheckpoint]
    would_wait: list[Stop]
    summary: list[str]


def as_notice(summary: list[str]) -> Notice:
    return Notice(title=summary[0], text="\n".join(summary[1:]))
