"""Gathers the facts of a night. However many events are stored, it reads a bounded number."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from daemon.base.backlog import EndedRun, Task
from daemon.base.questions import closing_words
from daemon.plugin import Approval, Context, Conversation, Event, EventData, events
from sentinels.night.report import changes, runs

MOST_KEPT = 1_000  # events of one kind
MOST_SEARCHED = 10_000


@dataclass(frozen=True)
class Wanted:
    """Which events of a kind the report needs."""

    kind: type[EventData]
    where: dict[str, str] = field(default_factory=dict)
    unless: dict[str, str] = field(default_factory=dict)


_WANTED = (
    Wanted(events.ApprovalDecided, where={"before": "pending"}),
    Wanted(events.ApprovalExpired),
    Wanted(events.ApprovalCancelled),
    Wanted(events.ApprovalPutOff),
    Wanted(events.ApprovalResult, unless={"after": "begun"}),
    Wanted(events.BudgetReached),
    Wanted(events.CallStarted, where={"way": "deny"}, unless={"run": ""}),
    Wanted(events.ConversationWaiting),
    Wanted(events.ConversationResumed),
    Wanted(events.ConversationEnded, where={"before": "waiting"}),  # it ends a wait at a dialog
    Wanted(events.GateOutage),
    Wanted(events.TurnStarted, where={"before": "waiting"}),  # and so does this
    Wanted(events.TurnEnded),
    Wanted(events.LoopContinued),
    Wanted(events.LoopEnded),
    Wanted(events.LoopLanded),
    Wanted(events.PluginFailed),
    Wanted(events.RunEnded, unless={"after": "succeeded"}),
)


@dataclass(frozen=True)
class Successes:
    """The runs of one job that succeeded."""

    count: int
    latest: float


@dataclass(frozen=True, kw_only=True)
class Night:
    """All that a report is made from."""

    since: float
    until: float
    events: list[Event]  # oldest first
    successes: dict[str, Successes] = field(default_factory=dict)  # by job
    pending: list[Approval] = field(default_factory=list)
    live: list[Conversation] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # of the conversations in `events`
    questions: dict[str, str] = field(default_factory=dict)  # unanswered, by conversation
    worked: list[changes.Worked] = field(default_factory=list)
    runs: list[EndedRun] = field(default_factory=list)  # newest first
    tasks: list[Task] = field(default_factory=list)
    deaths: int = 0  # of the daemon
    usd: float = 0
    estimated: bool = False  # a model in `usd` has no known price
    partial: bool = False  # there are more events than were read

    @cached_property
    def _by_name(self) -> dict[str, list[Event]]:
        groups: dict[str, list[Event]] = {}
        for event in self.events:
            groups.setdefault(event.event, []).append(event)
        return groups

    @cached_property
    def goals(self) -> dict[str, str]:
        """By run."""
        return {run.id: run.goal for run in self.runs} | {task.id: task.goal for task in self.tasks}

    def events_of(self, *kinds: type[EventData]) -> list[Event]:
        """Oldest first."""
        found = [event for kind in kinds for event in self._by_name.get(kind.event, ())]
        return sorted(found, key=lambda event: event.seq)


async def read(context: Context, since: float, *, whole: bool) -> Night:
    found, partial = await _wanted_events(context, since)
    cost = await context.queries.spend.cost(since=since)
    successes = await _successes(context, since)
    deaths = await _deaths(context, since)
    worked = await changes.read(context, since, whole=whole)
    ended, tasks = await runs.read(context, found)
    seen = context.conversations.seen_since(since)
    return Night(
        since=since,
        until=context.now(),
        events=found,
        successes=successes,
        deaths=deaths,
        pending=context.approvals.pending(),
        live=context.conversations.live(),
        names={who.id: who.name for who in seen},
        questions={who.id: question for who in seen if (question := _question(context, who))},
        worked=worked,
        runs=ended,
        tasks=tasks,
        usd=cost.usd,
        estimated=cost.estimated,
        partial=partial,
    )


def _question(context: Context, who: Conversation) -> str:
    """What one of the owner's own conversations has stopped on. A run's is in its review."""
    accounts = context.queries.accounts
    if who.run or who.state != "idle" or accounts.standing(who).phase != "asks":
        return ""
    return closing_words(accounts.turn(who, who.turn, calls=0).reply)


async def _wanted_events(context: Context, since: float) -> tuple[list[Event], bool]:
    """The events, oldest first, and whether a limit was reached."""
    found: list[Event] = []
    partial = False
    for wanted in _WANTED:
        of_kind = context.queries.events.select(wanted.kind, since=since)
        needed = of_kind.among_newest(MOST_SEARCHED).where(**wanted.where).unless(**wanted.unless)
        newest = await needed.newest(MOST_KEPT + 1)
        found += newest[-MOST_KEPT:]
        partial = (
            partial
            or len(newest) > MOST_KEPT
            or await of_kind.among_newest(MOST_SEARCHED + 1).count() > MOST_SEARCHED
        )
    return sorted(found, key=lambda event: event.seq), partial


async def _successes(context: Context, since: float) -> dict[str, Successes]:
    runs = context.queries.events.select(events.RunEnded, since=since).among_newest(MOST_SEARCHED)
    by_job = {
        group.latest.read(events.RunEnded).job: Successes(group.count, group.latest.ts)
        for group in await runs.where(after="succeeded").count_by("job")
    }
    return {job: by_job[job] for job in sorted(by_job)}


async def _deaths(context: Context, since: float) -> int:
    """A start that follows a start, with no stop between, follows a crash, kill or power cut."""
    select = context.queries.events.select
    kinds = (events.DaemonStarted, events.DaemonStopped)
    last_before = await select(*kinds, until=since).newest(1, fields=())
    in_the_night = await select(*kinds, since=since).newest(fields=())
    return sum(
        first.is_a(events.DaemonStarted) and second.is_a(events.DaemonStarted)
        for first, second in pairwise([*last_before, *in_the_night])
    )
