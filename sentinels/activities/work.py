"""One piece of work, and how an event changes it. Pure."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from daemon.base.prompts import is_automatic
from daemon.base.tags import names_a_goal
from daemon.base.text import shorten
from daemon.plugin import Event, events

KEPT = 86400  # seconds of silence after which work is no longer listed
HEARTBEAT = 300  # work that goes on unchanged is announced again after this many seconds
MOST_FILES = 100
NEWEST_TOLD = 10  # files that every `activity.changed` lists, whatever edited them


@dataclass(frozen=True, kw_only=True)
class Work:
    """A conversation, a loop run or a topic. It is stored as JSON under these field names."""

    id: str
    kind: Literal["conversation", "run", "topic"]
    number: int  # a topic's own; below zero for the others
    label: str
    updated: float
    since: float = 0  # when it took up its focus
    goal: str = ""
    decision: str = ""
    purpose: str = ""  # a conversation's first prompt, where that names no goal
    notes: str = ""  # a topic's other refs
    refs: int = 0  # how many goals, decisions and facts it has
    conversation: str | None = None
    host: str = ""
    checkout: str = ""
    project: str = ""
    branch: str | None = None
    head: str = ""
    head_seen: float = 0  # when HEAD was first found there
    files: tuple[str, ...] = ()  # relative to the checkout
    uncommitted: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the files that an edit tool named
    turn: int = 1  # of its conversation; the checkpoints of earlier ones have been read
    edited: int = 0  # the moment of the latest edit that checkpoints have told of
    running: bool = False  # it is in a turn
    live: bool = True  # it has not ended

    @property
    def focus(self) -> str:
        return self.goal or self.decision or self.purpose

    @property
    def detail(self) -> str:
        """What is known of it besides its focus."""
        plan = self.decision if self.goal else ""
        return "\n".join(filter(None, (plan, self.notes)))

    def as_event(self) -> events.ActivityChanged:
        return events.ActivityChanged(
            updated=self.updated,
            focus=shorten(self.focus, 900),
            plan=shorten(self.detail, 600),
            kind=self.kind,
            label=self.label,
            since=self.since,
            host=self.host,
            checkout=self.checkout,
            project=self.project,
            branch=self.branch,
            files=_extended(self.named, self.files[-NEWEST_TOLD:]),
            running=self.running,
            live=self.live,
        )

    def edits_since(self, before: "Work | None") -> events.ActivityEdited:
        """With no `before`, the whole list."""
        now = self._standings()
        then = before._standings() if before else {}
        news = [path for path in now if now[path] != then.get(path)]
        return events.ActivityEdited(
            whole=before is None,
            uncommitted=tuple(path for path in news if now[path]),
            committed=tuple(path for path in news if not now[path]),
            dropped=tuple(path for path in then if path not in now),
        )

    def _standings(self) -> dict[str, bool]:
        """For each file, whether it is uncommitted."""
        return dict.fromkeys(self.files, False) | dict.fromkeys(self.uncommitted, True)


def advance(work: Work, event: Event) -> Work:
    work = replace(work, updated=event.ts)
    if run := event.of(events.LoopStarted):
        return replace(work, goal=run.goal, since=event.ts, refs=1, running=True, live=True)
    if event.is_a(events.LoopPaused, events.LoopResumed):
        return replace(work, running=event.is_a(events.LoopResumed))
    if event.is_a(events.LoopEnded):
        return replace(work, running=False, live=False)
    if intent := event.of(events.ConversationIntent):
        return replace(work, decision=intent.text, refs=2 if work.goal else 1)
    if call := event.of(events.CallFinished):
        return _edited(work, call.files)
    if work.kind == "run":
        return work  # it keeps its goal and runs on, whatever its turns do
    if turn := event.of(events.TurnStarted):
        return _prompted(replace(work, running=True, live=True), turn.prompt, event.ts)
    return replace(work, running=False, live=not event.is_a(events.ConversationEnded))


def _prompted(work: Work, prompt: str, now: float) -> Work:
    if prompt == work.goal or is_automatic(prompt):
        return work
    if names_a_goal(prompt):
        return replace(work, goal=prompt, decision="", since=now, refs=1)
    return replace(work, purpose=work.purpose or prompt)


def _edited(work: Work, paths: tuple[str, ...]) -> Work:
    inside = [
        str(PurePath(path).relative_to(work.checkout))
        for path in paths
        if work.checkout and PurePath(path).is_relative_to(work.checkout)
    ]
    work = replace(work, named=_extended(work.named, inside))
    return with_files(work, inside, uncommitted=inside)


def _extended(known: tuple[str, ...], more: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*known, *more)))[-MOST_FILES:]


def with_files(work: Work, files: Iterable[str], *, uncommitted: Iterable[str]) -> Work:
    return replace(
        work,
        files=_extended(work.files, files),
        uncommitted=_extended(work.uncommitted, uncommitted),
    )


def without_files(work: Work, files: Container[str]) -> Work:
    return replace(
        work,
        files=tuple(path for path in work.files if path not in files),
        uncommitted=tuple(path for path in work.uncommitted if path not in files),
        named=tuple(path for path in work.named if path not in files),
    )
