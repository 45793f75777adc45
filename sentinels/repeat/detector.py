"""Keeps the latest calls of each open turn, and turns a circle among them into findings."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import Field

from daemon.base.text import fingerprint, shorten
from daemon.plugin import Event, Finding, PositiveDuration, Table, events
from sentinels.repeat.circles import Circle, Step, longest_circle

MOST_STEPS = 128  # kept for each actor

_EVENTS = (
    events.TurnStarted,
    events.TurnEnded,
    events.ConversationEnded,
    events.CallStarted,
    events.CallFinished,
)
_POLLING_COMMAND = re.compile(
    r"(^|[;&|(\n]|\bdo )\s*(sleep|wait|watch|tail|ps|pgrep|jobs|squeue|journalctl|ping"
    r"|gh (run|pr (checks|status|view))|kubectl (get|logs|rollout)|systemctl (status|is-active)"
    r"|docker (compose )?(ps|logs)|tmux capture-pane|curl [^\n;|&]*(health|status|ready))\b"
)
_POLLING_TOOL = re.compile(r"wait|poll|sleep|monitor|output|stdin|status|mail|inbox", re.IGNORECASE)
_BARE_STATUS = re.compile(r"\s*(exit code:? \d+)?\s*", re.IGNORECASE)


class Settings(Table):
    tell_agent: int = Field(default=3, ge=2, le=50)
    tell_owner: int = Field(default=5, ge=2, le=50)
    polling_gap: PositiveDuration = 60


@dataclass
class Actor:
    """The agent itself, or one of its subagents. Each has circles of its own."""

    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MOST_STEPS))
    last_finished: float | None = None


@dataclass(kw_only=True)
class Turn:
    """The calls of one open turn. Whatever shows progress, or mere waiting, clears its steps."""

    label: str = "A conversation"
    last_heard: float = 0
    actors: defaultdict[str, Actor] = field(default_factory=lambda: defaultdict(Actor))
    summaries: dict[str, str] = field(default_factory=dict)  # of calls in flight, by fingerprint
    edits: set[str] = field(default_factory=set)  # fingerprints of the edits made so far
    found: dict[str, Finding] = field(default_factory=dict)  # each stands until the turn ends

    def start_call(self, call: events.CallStarted, now: float, polling_gap: float) -> None:
        actor = self.actors[call.actor]
        if actor.last_finished is not None and now - actor.last_finished >= polling_gap:
            actor.steps.clear()
        self.summaries[call.fingerprint] = call.summary

    def finish_call(self, call: events.CallFinished, now: float) -> Circle | None:
        """Returns the circle that this call's actor is now in, if any."""
        actor = self.actors[call.actor]
        actor.last_finished = now
        summary = self.summaries.pop(call.fingerprint, call.tool)
        if call.files and call.fingerprint not in self.edits:
            # A new edit changes the checkout, so every actor may now get another result.
            self.edits.add(call.fingerprint)
            for each in self.actors.values():
                each.steps.clear()
        if _is_polling(call, summary) or call.kind in ("question", "plan"):
            actor.steps.clear()
        elif call.kind != "internal":
            actor.steps.append(_step(call, summary))
        return longest_circle(list(reversed(actor.steps)))


class Repeat:
    """Has one finding for the agent and a later one for the owner, for each circle in a turn."""

    events = _EVENTS
    interval = 300.0
    lookback = 6 * 3600.0

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns: dict[str, Turn] = {}  # by conversation

    def see(self, event: Event) -> bool:
        conversation = event.conversation or ""
        if event.is_a(events.CallStarted, events.CallFinished):
            return self._see_call(conversation, event)
        ended = self._turns.pop(conversation, None)
        if started := event.of(events.TurnStarted):
            self._turns[conversation] = Turn(
                label=started.name or started.label, last_heard=event.ts
            )
        return bool(ended and ended.found)

    def findings(self, now: float) -> list[Finding]:
        self._turns = {
            conversation: turn
            for conversation, turn in self._turns.items()
            if now - turn.last_heard < self.lookback
        }
        return [finding for turn in self._turns.values() for finding in turn.found.values()]

    def _see_call(self, conversation: str, event: Event) -> bool:
        """Returns whether it brought a new finding."""
        turn = self._turns.setdefault(conversation, Turn())
        turn.last_heard = event.ts
        if started := event.of(events.CallStarted):
            turn.start_call(started, event.ts, self._settings.polling_gap)
            if started.may_run:
                return False
            # A refused call never reports its end, so it ends here, with no result.
            finished = events.CallFinished(
                kind=started.kind,
                tool=started.tool,
                actor=started.actor,
                fingerprint=started.fingerprint,
            )
        else:
            finished = event.read(events.CallFinished)
        known = len(turn.found)
        if circle := turn.finish_call(finished, event.ts):
            for finding in self._findings_for(conversation, turn.label, circle):
                turn.found.setdefault(finding.key, finding)
        return len(turn.found) > known

    def _findings_for(self, conversation: str, label: str, circle: Circle) -> Iterator[Finding]:
        key = f"{conversation}:{fingerprint(circle.identity)}"
        detail = {"pattern": circle.pattern, "rounds": circle.rounds}
        if circle.rounds >= self._settings.tell_agent:
            advice = "Step back: work out why, then try another way or say what blocks you."
            yield Finding(
                key=f"{key}:agent",
                subject=conversation,
                conversation=conversation,
                tell_agent=f"You seem to be going round in circles. {circle.description}\n{advice}",
                detail=detail,
            )
        if circle.rounds >= self._settings.tell_owner:
            yield Finding(
                key=f"{key}:owner",
                subject=conversation,
                conversation=conversation,
                title=f"{label} is going round in circles",
                text=circle.description,
                detail=detail,
            )


def _is_polling(call: events.CallFinished, summary: str) -> bool:
    if call.kind == "shell":
        return _POLLING_COMMAND.search(summary) is not None
    return _POLLING_TOOL.search(call.tool) is not None


def _step(call: events.CallFinished, summary: str) -> Step:
    error = call.error or ""
    return Step(
        outcome=(call.fingerprint, call.error_fingerprint or call.output_fingerprint),
        summary=shorten(summary, 200),
        error=error,
        # Different searches that each find nothing all end in the same bare exit status, which
        # must not count as one error that keeps coming.
        error_fingerprint=None if _BARE_STATUS.fullmatch(error) else call.error_fingerprint,
        only_reads=call.kind == "read" and not error,
    )
