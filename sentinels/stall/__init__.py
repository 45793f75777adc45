"""Notices a conversation that has gone silent in mid-turn, or sits in one call for far too long."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from daemon.base.text import span
from daemon.plugin import Context, Event, Finding, PositiveDuration, Table

BUSY_FACTOR = 6


class Settings(Table):
    after: PositiveDuration = 15 * 60
    command_after: PositiveDuration | None = None  # default: six times `after`


@dataclass(frozen=True)
class OpenCall:
    summary: str
    actor: str


@dataclass
class Turn:
    label: str
    heard: float
    episode: int = 0  # the last event's number: a new silence is a new finding
    dialog: bool = False
    calls: dict[int | None, OpenCall] = field(default_factory=dict)
    subagents: set[str] = field(default_factory=set)
    approvals: set[str | None] = field(default_factory=set)


class Stall:
    events = (
        "turn.started", "turn.ended", "call.started", "call.finished", "subagent.started",
        "subagent.stopped", "conversation.waiting", "conversation.resumed", "conversation.ended",
        "approval.requested", "approval.decided", "approval.expired", "approval.cancelled",
        "usage.recorded", "desk.paused", "desk.resumed",
    )  # fmt: skip

    def __init__(self, settings: Settings) -> None:
        self._after = settings.after
        self._busy_after = settings.command_after or BUSY_FACTOR * settings.after
        self.interval = min(settings.after / 5, 60)
        self.lookback = max(86400, 2 * self._busy_after)
        self._turns: dict[str, Turn] = {}
        self._paused = False

    def see(self, event: Event) -> None:
        who = event.conversation or ""
        if event.event == "desk.paused":
            self._paused = True
        elif event.event == "desk.resumed":
            self._paused = False
            for held in self._turns.values():
                held.heard = event.ts
        elif event.event == "turn.started":
            self._turns[who] = Turn(event.detail["label"], event.ts, event.seq)
        elif event.event in ("turn.ended", "conversation.ended"):
            self._turns.pop(who, None)
        elif turn := self._turns.get(who):
            turn.heard, turn.episode = event.ts, event.seq
            _follow(turn, event)

    def findings(self, now: float) -> Iterator[Finding]:
        for who, turn in list(self._turns.items()):
            quiet, busy = now - turn.heard, bool(turn.calls or turn.subagents)
            if quiet > self.lookback:
                del self._turns[who]
            elif self._paused or turn.dialog or turn.approvals:
                continue
            elif quiet >= (self._busy_after if busy else self._after):
                doing = next((call.summary for call in reversed(turn.calls.values())), "a subagent")
                what = "has sat in one call" if busy else "has been silent in mid-turn"
                yield Finding(
                    key=f"{who}:{turn.episode}",
                    subject=who,
                    conversation=who,
                    title=f"{turn.label} may have stalled: it {what} for {span(quiet)}",
                    text=doing if busy else "",
                    detail={"seconds": round(quiet), "busy": busy},
                )


def _follow(turn: Turn, event: Event) -> None:
    detail = event.detail
    if event.event == "call.started" and detail["way"] != "deny":
        turn.calls[detail["call"]] = OpenCall(detail["summary"], detail["actor"])
    elif event.event == "call.finished":
        turn.calls.pop(detail["call"], None)
    elif event.event == "subagent.started":
        turn.subagents.add(detail["actor"])
    elif event.event == "subagent.stopped":
        actor = detail["actor"]
        turn.subagents.discard(actor)
        if actor:
            turn.calls = {key: call for key, call in turn.calls.items() if call.actor != actor}
    elif event.event == "approval.requested":
        turn.approvals.add(event.subject)
    elif event.event.startswith("approval."):
        turn.approvals.discard(event.subject)
        # A refused call never reports its end. Closed by the terminal or the budget, it may run.
        if event.after in ("denied", "expired") or (
            event.after == "cancelled" and detail["by"] not in ("terminal", "budget")
        ):
            turn.calls.pop(detail.get("call"), None)
        # Refused at the terminal, some agents drop the turn without a word and wait for a person.
        turn.dialog |= event.after == "cancelled" and detail["by"] == "agent"
    if event.event in (
        "conversation.waiting",
        "conversation.resumed",
        "call.started",
        "call.finished",
    ):
        turn.dialog = event.event == "conversation.waiting"


async def setup(context: Context) -> None:
    context.watch(Stall(context.settings))
