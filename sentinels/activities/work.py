"""One piece of work, and how an event changes it. Pure."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Literal

from daemon.base.text import shorten
from daemon.plugin import Event
from sentinels.activities.tags import names_a_goal

MOST_FILES = 100

# Agents put their own notifications, and nightdesk its inbox, where a person's prompt would be.
_AUTOMATIC = re.compile(r"\s*(<[a-z]+[-_][a-z_-]+>|\[[^\n]*\]\n> )")


@dataclass(frozen=True, kw_only=True)
class Work:
    id: str
    kind: Literal["conversation", "run", "topic"]
    number: int  # a topic's own; below zero for the others
    label: str
    updated: float
    since: float = 0  # when it took up its focus
    goal: str = ""
    decision: str = ""
    purpose: str = ""
    notes: str = ""  # a topic's other refs
    refs: int = 0
    conversation: str | None = None
    host: str = ""
    checkout: str = ""
    project: str = ""
    branch: str | None = None
    head: str = ""
    files: tuple[str, ...] = ()  # relative to the checkout
    uncommitted: tuple[str, ...] = ()
    running: bool = False
    live: bool = True

    @property
    def focus(self) -> str:
        return self.goal or self.decision or self.purpose

    @property
    def detail(self) -> str:
        return "\n".join(filter(None, (self.goal and self.decision, self.notes)))

    def report(self) -> dict[str, Any]:
        """The detail of `activity.changed`, but for its time."""
        plain = ("kind", "label", "since", "host", "checkout", "project", "branch")
        state = ("files", "uncommitted", "running", "live")
        texts = {"focus": shorten(self.focus, 900), "plan": shorten(self.detail, 600)}
        return texts | {name: getattr(self, name) for name in plain + state}


def advance(work: Work, event: Event) -> Work:
    work, detail = replace(work, updated=event.ts), event.detail
    match event.event:
        case "loop.started":
            return replace(
                work, goal=detail["goal"], since=event.ts, refs=1, running=True, live=True
            )
        case "loop.paused" | "loop.resumed":
            return replace(work, running=event.event == "loop.resumed")
        case "loop.ended":
            return replace(work, running=False, live=False)
        case "conversation.intent":
            return replace(work, decision=detail["text"], refs=1 + bool(work.goal))
        case "call.finished":
            return _edited(work, detail["files"])
        case _ if work.kind == "run":
            return work  # it keeps its goal and runs on, whatever its turns do
        case "turn.started":
            return _prompted(replace(work, running=True, live=True), detail["prompt"], event.ts)
        case _:
            return replace(work, running=False, live=event.event != "conversation.ended")


def _prompted(work: Work, prompt: str, now: float) -> Work:
    if prompt == work.goal or _AUTOMATIC.match(prompt):
        return work
    if names_a_goal(prompt):
        return replace(work, goal=prompt, decision="", since=now, refs=1)
    return replace(work, purpose=work.purpose or prompt)


def _edited(work: Work, paths: list[str]) -> Work:
    inside = [
        str(PurePath(path).relative_to(work.checkout))
        for path in paths
        if work.checkout and PurePath(path).is_relative_to(work.checkout)
    ]

    def extended(known: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*known, *inside)))[-MOST_FILES:]

    return replace(work, files=extended(work.files), uncommitted=extended(work.uncommitted))
