"""Notices an agent that goes round in circles. It tells the agent first, and then the owner."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from pydantic import Field

from daemon.base.text import fingerprint, shorten
from daemon.plugin import Context, Event, Finding, PositiveDuration, Table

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


@dataclass(frozen=True)
class Step:
    outcome: tuple[object, ...]  # the call and what came of it
    summary: str
    error_kind: str | None
    error: str
    looks: bool  # it only reads


@dataclass
class Turn:
    label: str = "A conversation"
    heard: float = 0
    summaries: dict[str, str] = field(default_factory=dict)  # of the calls in flight
    edits: set[str] = field(default_factory=set)
    finished: dict[str, float] = field(default_factory=dict)  # by actor
    steps: defaultdict[str, deque[Step]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=128))
    )
    found: dict[str, Finding] = field(default_factory=dict)  # each stands until the turn ends


@dataclass(frozen=True)
class Circle:
    kind: str
    rounds: int
    what: str
    mark: object  # equal for as long as it is the same circle


class Repeat:
    events = ("turn.started", "turn.ended", "conversation.ended", "call.started", "call.finished")
    interval = 300.0
    lookback = 6 * 3600.0

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns: dict[str, Turn] = {}

    def see(self, event: Event) -> bool:
        who, detail = event.conversation or "", event.detail
        if not event.event.startswith("call."):
            ended = self._turns.pop(who, None)
            if event.event == "turn.started":
                self._turns[who] = Turn(detail["label"], event.ts)
            return bool(ended and ended.found)
        turn = self._turns.setdefault(who, Turn())
        turn.heard, steps = event.ts, turn.steps[detail["actor"]]
        if event.event == "call.started":
            if (
                event.ts - turn.finished.get(detail["actor"], event.ts)
                >= self._settings.polling_gap
            ):
                steps.clear()
            turn.summaries[detail["fingerprint"]] = detail["summary"]
            if detail["way"] != "deny":  # a refused call never reports its end
                return False
        turn.finished[detail["actor"]] = event.ts
        _add_step(turn, steps, event)
        known = len(turn.found)
        if circle := _circle(list(reversed(steps))):
            for finding in self._findings(who, turn.label, circle):
                turn.found.setdefault(finding.key, finding)
        return len(turn.found) > known

    def findings(self, now: float) -> list[Finding]:
        self._turns = {who: t for who, t in self._turns.items() if now - t.heard < self.lookback}
        return [finding for turn in self._turns.values() for finding in turn.found.values()]

    def _findings(self, who: str, label: str, circle: Circle) -> Iterator[Finding]:
        key = f"{who}:{fingerprint(circle.mark)}"
        detail = {"pattern": circle.kind, "rounds": circle.rounds}
        if circle.rounds >= self._settings.tell_agent:
            advice = "Step back: work out why, then try another way or say what blocks you."
            yield Finding(
                key=f"{key}:agent",
                subject=who,
                conversation=who,
                tell_agent=f"You seem to be going round in circles. {circle.what}\n{advice}",
                detail=detail,
            )
        if circle.rounds >= self._settings.tell_owner:
            yield Finding(
                key=f"{key}:owner",
                subject=who,
                conversation=who,
                title=f"{label} is going round in circles",
                text=circle.what,
                detail=detail,
            )


def _add_step(turn: Turn, steps: deque[Step], event: Event) -> None:
    detail = event.detail
    call, kind = detail["fingerprint"], detail["kind"]
    summary = turn.summaries.pop(call, detail["tool"])
    if detail.get("files") and call not in turn.edits:  # the tree has changed, for every actor
        turn.edits.add(call)
        for each in turn.steps.values():
            each.clear()
    polls = (
        _POLLING_COMMAND.search(summary)
        if kind == "shell"
        else _POLLING_TOOL.search(detail["tool"])
    )
    if polls or kind in ("question", "plan"):
        steps.clear()
    elif kind != "internal":
        error, error_kind = detail.get("error") or "", detail.get("errorFingerprint")
        steps.append(
            Step(
                outcome=(call, error_kind or detail.get("outputFingerprint")),
                summary=shorten(summary, 200),
                # Different searches that each find nothing all end in the same bare status.
                error_kind=None if _BARE_STATUS.fullmatch(error) else error_kind,
                error=error,
                looks=kind == "read" and not error,
            )
        )


def _circle(steps: Sequence[Step]) -> Circle | None:
    """The longest pattern that ends in the newest step, which comes first."""
    if len(steps) < 2:
        return None
    last, other = steps[:2]
    same = _leading(step.outcome == last.outcome for step in steps)
    what = f"The same call gave the same result {same} times in a row: {last.summary}"
    circles = [Circle("call", same, what, last.error_kind or last.outcome)]
    if last.error_kind:
        same = _leading(step.error_kind == last.error_kind for step in steps if not step.looks)
        what = f"The same error came {same} times with no edit in between: {last.error}"
        circles.append(Circle("error", same, what, last.error_kind))
    if last.outcome != other.outcome:
        pairs = _leading(s.outcome == steps[n % 2].outcome for n, s in enumerate(steps)) // 2
        what = f"Two calls took turns {pairs} times to no effect: {other.summary} ⇄ {last.summary}"
        # Going back and forth once is ordinary, so the first round is free.
        circles.append(
            Circle("cycle", pairs - 1, what, sorted(map(str, (last.outcome, other.outcome))))
        )
    return max(circles, key=lambda circle: circle.rounds)


def _leading(matches: Iterable[bool]) -> int:
    return sum(takewhile(bool, matches))


async def setup(context: Context) -> None:
    context.watch(Repeat(context.settings))
