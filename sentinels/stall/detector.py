"""Follows each open turn, and finds those that have been quiet for too long."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from daemon.base.text import span
from daemon.plugin import Event, Finding, PositiveDuration, Table, events

BUSY_FACTOR = 6

_OF_APPROVALS = (
    events.ApprovalRequested,
    events.ApprovalPutOff,
    events.ApprovalDecided,
    events.ApprovalExpired,
    events.ApprovalCancelled,
)
_EVENTS = (
    events.TurnStarted,
    events.TurnEnded,
    events.CallStarted,
    events.CallFinished,
    events.SubagentStarted,
    events.SubagentStopped,
    events.ConversationWaiting,
    events.ConversationResumed,
    events.ConversationEnded,
    *_OF_APPROVALS,
    events.UsageRecorded,  # only as a sign of life
    events.DeskPaused,
    events.DeskResumed,
)


class Settings(Table):
    after: PositiveDuration = 15 * 60
    command_after: PositiveDuration | None = None  # default: six times `after`


@dataclass(frozen=True)
class OpenCall:
    summary: str
    actor: str


@dataclass(kw_only=True)
class Turn:
    """An open turn: when it was last heard from, and what it may be waiting for."""

    label: str
    last_heard: float
    last_seq: int  # part of the finding's key, so that each new silence is a new finding
    at_terminal: bool = False  # it waits for a person there
    calls: dict[int | None, OpenCall] = field(default_factory=dict)  # by the call's id
    subagents: set[str] = field(default_factory=set)
    approvals: set[str | None] = field(default_factory=set)

    @property
    def is_busy(self) -> bool:
        return bool(self.calls or self.subagents)

    @property
    def waits_for_a_person(self) -> bool:
        return self.at_terminal or bool(self.approvals)

    def follow(self, event: Event) -> None:
        self.last_heard = event.ts
        self.last_seq = event.seq
        if started := event.of(events.CallStarted):
            self.at_terminal = False
            if started.may_run:
                self.calls[started.call] = OpenCall(started.summary, started.actor)
        elif finished := event.of(events.CallFinished):
            self.at_terminal = False
            self.calls.pop(finished.call, None)
        elif event.is_a(events.ConversationWaiting):
            self.at_terminal = True
        elif event.is_a(events.ConversationResumed):
            self.at_terminal = False
        elif subagent := event.of(events.SubagentStarted):
            self.subagents.add(subagent.actor)
        elif stopped := event.of(events.SubagentStopped):
            self._end_subagent(stopped.actor)
        elif event.is_a(*_OF_APPROVALS):
            self._follow_approval(event)

    def _end_subagent(self, actor: str) -> None:
        self.subagents.discard(actor)
        if actor:
            self.calls = {key: call for key, call in self.calls.items() if call.actor != actor}

    def _follow_approval(self, event: Event) -> None:
        about = event.read(events.ApprovalEvent)
        if about.put_off:  # its call has ended, and nothing waits for it
            self.approvals.discard(event.subject)
            self.calls.pop(about.call, None)
        elif event.is_a(events.ApprovalRequested):
            self.approvals.add(event.subject)
        else:
            self._settle_approval(event)

    def _settle_approval(self, event: Event) -> None:
        self.approvals.discard(event.subject)
        settled = event.read(events.ApprovalSettled)
        cancelled = event.after == "cancelled"
        # A refused call never reports its end, so it is closed here. A call whose approval was
        # cancelled by the terminal or by the budget may still run, and stays open.
        may_still_run = settled.by in ("terminal", "budget")
        if event.after in ("denied", "expired") or (cancelled and not may_still_run):
            self.calls.pop(settled.call, None)
        # After a refusal at the terminal, some agents drop the turn without reporting its end,
        # and wait for a person.
        if cancelled and settled.by == "agent":
            self.at_terminal = True


class Stall:
    """Reports each silence once. A turn that is in a call or has a subagent gets far longer."""

    events = _EVENTS

    def __init__(self, settings: Settings) -> None:
        self._after = settings.after
        self._busy_after = settings.command_after or BUSY_FACTOR * settings.after
        self.interval = min(settings.after / 5, 60)
        self.lookback = max(86400, 2 * self._busy_after)
        self._turns: dict[str, Turn] = {}  # by conversation
        self._paused = False

    def see(self, event: Event) -> None:
        conversation = event.conversation or ""
        if event.is_a(events.DeskPaused):
            self._paused = True
        elif event.is_a(events.DeskResumed):
            self._paused = False
            for held in self._turns.values():
                held.last_heard = event.ts
        elif started := event.of(events.TurnStarted):
            self._turns[conversation] = Turn(
                label=started.name or started.label, last_heard=event.ts, last_seq=event.seq
            )
        elif event.is_a(events.TurnEnded, events.ConversationEnded):
            self._turns.pop(conversation, None)
        elif turn := self._turns.get(conversation):
            turn.follow(event)

    def findings(self, now: float) -> Iterator[Finding]:
        for conversation, turn in list(self._turns.items()):
            quiet = now - turn.last_heard
            if quiet > self.lookback:
                del self._turns[conversation]
            elif self._paused or turn.waits_for_a_person:
                continue
            elif quiet >= (self._busy_after if turn.is_busy else self._after):
                yield _finding(conversation, turn, quiet)


def _finding(conversation: str, turn: Turn, quiet: float) -> Finding:
    doing = next((call.summary for call in reversed(turn.calls.values())), "a subagent")
    what = "has sat in one call" if turn.is_busy else "has been silent in mid-turn"
    return Finding(
        key=f"{conversation}:{turn.last_seq}",
        subject=conversation,
        conversation=conversation,
        title=f"{turn.label} may have stalled: it {what} for {span(quiet)}",
        text=doing if turn.is_busy else "",
        detail={"seconds": round(quiet), "busy": turn.is_busy},
    )
