"""The two answers, on the wire. `summary` holds the lines for a person."""

from typing import Literal

from pydantic import Field

from daemon.plugin import Model, Notice

State = Literal["ok", "unknown", "problem"]


class Item(Model):
    name: str
    detail: str


class Report(Model):
    since: str
    until: str
    waiting: list[Item]
    failed: list[Item]
    refused: list[Item]
    review: list[Item]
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


class Bedtime(Model):
    ready: bool
    away: bool
    checks: list[CheckResult]
    would_wait: list[Stop]
    summary: list[str]


def as_notice(summary: list[str]) -> Notice:
    return Notice(title=summary[0], text="\n".join(summary[1:]))
