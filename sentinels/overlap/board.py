"""The overlaps among the work that events tell of. Pure."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from typing import Literal

from daemon.plugin import Event, events
from sentinels.overlap.activity import Activity, Evidence, SameWork
from sentinels.overlap.files import FileLists
from sentinels.overlap.kinds import MergeTried
from sentinels.overlap.same_work import find_same_work

BOARD_EVENTS = (
    events.ActivityChanged,
    events.ActivityEdited,
    events.ActivityRemoved,
    events.LoopQueued,
    MergeTried,
)
MOST_CHECKOUTS = 12  # of one project, since every pair of them is merged
MOST_PAIRED_EDITORS = 8  # of one file. Beyond that, each is paired with the next only

Kind = Literal["same-file", "conflict", "same-work"]


@dataclass(frozen=True, kw_only=True)
class Side:
    """One activity, with where and when it works. It may be one side of an overlap."""

    activity: Activity
    kind: str
    label: str
    conversation: str | None
    host: str
    project: str
    checkout: str
    branch: str | None
    uncommitted: tuple[str, ...] = ()
    since: float
    updated: float
    live: bool

    @property
    def id(self) -> str:
        return self.activity.id


@dataclass(frozen=True)
class Overlap:
    """Two activities that get in each other's way, in the order in which they took up the work."""

    earlier: Side
    later: Side
    findings: dict[Kind, Evidence]

    @property
    def key(self) -> str:
        return "+".join(sorted((self.earlier.id, self.later.id)))

    @property
    def signature(self) -> frozenset[str]:
        return frozenset(item for each in self.findings.values() for item in each.signature)


Found = Iterator[tuple[Side, Side, Evidence]]


class Board:
    """The activities of the last `window` seconds, and the conflicts between their checkouts."""

    def __init__(self, window: float) -> None:
        self._window = window
        # Work that is still in the window may have had its files listed whole before that.
        self.lookback = window + events.FILES_RESTATED
        self._sides: dict[str, Side] = {}
        self._files = FileLists()
        self._conflicts: dict[tuple[str, str], tuple[str, ...]] = {}  # by pair of checkouts
        self._forks: dict[tuple[str, str], float] = {}  # when, by conversation and its run
        # The last pass's results by project, so that one which has not changed costs nothing.
        self._compared: dict[tuple[Activity, ...], list[SameWork]] = {}

    def see(self, event: Event) -> None:
        if changed := event.of(events.ActivityChanged):
            self._files.see(event)
            self._place(_side(event, changed))
        elif event.is_a(events.ActivityEdited):
            self._files.see(event)
            if side := self._sides.get(event.subject or ""):
                self._place(side)
        elif event.is_a(events.ActivityRemoved):
            self._sides.pop(event.subject or "", None)
        elif (task := event.of(events.LoopQueued)) and task.handed_over:
            self._forks[task.handed_over, event.subject or ""] = event.ts
        elif merge := event.of(MergeTried):
            if merge.outcome == "conflict":
                self._conflicts[merge.checkouts] = merge.files
            elif merge.outcome == "clean":  # a merge that could not be tried clears nothing
                self._conflicts.pop(merge.checkouts, None)

    def sides(self, now: float) -> list[Side]:
        return [side for side in self._sides.values() if now - side.updated <= self._window]

    def checkouts(self, now: float) -> list[list[str]]:
        """The local checkouts of each project that has several in use, the latest if too many."""
        projects: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for side in sorted(self._active(now), key=lambda side: -side.updated):
            if side.live and side.checkout and not side.host:
                projects[side.project][side.checkout] = None
        return [sorted([*roots][:MOST_CHECKOUTS]) for roots in projects.values() if len(roots) > 1]

    def overlaps(self, now: float) -> list[Overlap]:
        """One for each pair, with all that was found of it. Collisions come first."""
        active = self._active(now)
        live = [side for side in active if side.live and side.checkout]
        searches: dict[Kind, Found] = {
            "same-file": _same_file(live),
            "conflict": self._in_conflict(live),
            "same-work": self._same_work(active),
        }
        pairs: dict[tuple[str, str], Overlap] = {}
        for kind, found in searches.items():
            for one, other, evidence in found:
                earlier, later = sorted((one, other), key=lambda side: (side.since, side.id))
                pair = pairs.setdefault((earlier.id, later.id), Overlap(earlier, later, {}))
                pair.findings[kind] = evidence
        return [pair for pair in pairs.values() if not self._is_fork(pair)]

    def _is_fork(self, pair: Overlap) -> bool:
        """A run carries on the conversation that it came from, until that takes up other work."""
        forked = self._forks.get((pair.earlier.id, pair.later.id))
        return forked is not None and pair.earlier.since <= forked

    def _place(self, side: Side) -> None:
        files, uncommitted = self._files.of(side.id)
        activity = replace(side.activity, files=files)
        self._sides[side.id] = replace(side, activity=activity, uncommitted=uncommitted)

    def _active(self, now: float) -> list[Side]:
        self._files.forget(before=now - self.lookback)
        self._sides = {
            key: side for key, side in self._sides.items() if now - side.updated <= self._window
        }
        self._forks = {
            (source, run): moment
            for (source, run), moment in self._forks.items()
            if source in self._sides or now - moment <= self.lookback
        }
        # A run joins once it has a conversation, which a nudge can reach.
        return [side for side in self._sides.values() if side.conversation or side.kind != "run"]

    def _in_conflict(self, live: list[Side]) -> Found:
        for roots, files in self._conflicts.items():
            for one, other in product(*(_authors(live, root, files) for root in roots)):
                yield one, other, _of_files(files)

    def _same_work(self, active: list[Side]) -> Found:
        projects: defaultdict[str, list[Activity]] = defaultdict(list)
        for side in active:
            projects[side.project].append(side.activity)
        # A topic does not say which project it is about, so it is compared with each.
        topics = [side.activity for side in active if side.kind == "topic"]
        before = self._compared
        self._compared = {}
        for project, activities in projects.items():
            board = tuple(activities + topics if project else activities)
            self._compared[board] = before[board] if board in before else find_same_work(board)
            for pair in self._compared[board]:
                one, other = self._sides[pair.first], self._sides[pair.second]
                if project in (one.project, other.project) and not _handed_over(one, other):
                    yield one, other, pair.evidence


def _side(event: Event, changed: events.ActivityChanged) -> Side:
    return Side(
        activity=Activity(id=event.subject or "", focus=changed.focus, detail=changed.plan),
        kind=changed.kind,
        label=changed.label,
        conversation=event.conversation,
        host=changed.host,
        project=changed.project,
        checkout=changed.checkout,
        branch=changed.branch,
        since=changed.since,
        updated=changed.updated,
        live=changed.live,
    )


def _same_file(live: list[Side]) -> Found:
    editors: defaultdict[tuple[str, str, str], list[Side]] = defaultdict(list)
    for side in live:
        for path in side.uncommitted:
            editors[side.host, side.checkout, path].append(side)
    shared: defaultdict[tuple[Side, Side], list[str]] = defaultdict(list)
    for (_, _, path), sides in editors.items():
        for pair in (
            combinations(sides, 2) if len(sides) <= MOST_PAIRED_EDITORS else pairwise(sides)
        ):
            shared[pair].append(path)
    for (one, other), paths in shared.items():
        yield one, other, _of_files(tuple(sorted(paths)))


def _authors(live: list[Side], root: str, files: tuple[str, ...]) -> list[Side]:
    """Who in a checkout edited these files. If that is not known, one is taken for it."""
    here = [side for side in live if side.checkout == root and not side.host]
    return [side for side in here if set(files) & set(side.activity.files)] or here[:1]


def _handed_over(one: Side, other: Side) -> bool:
    """Work that carries on where other work ended is no duplicate of it."""
    if one.live == other.live:
        return not one.live
    same_place = (one.host, one.checkout) == (other.host, other.checkout)
    return same_place or one.kind == other.kind == "run"


def _of_files(files: tuple[str, ...]) -> Evidence:
    return Evidence(files=files, signature=tuple(f"./{path}" for path in files))
