"""Sorts stored events into lanes: one for each conversation, loop run and job."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bridges.web.lanes import State, Step
from daemon.plugin import Conversation

Kind = Literal["conversation", "loop", "job", "scripts"]
MarkKind = Literal["nudge", "shadow", "failure"]

EVENTS = (
    "turn.started", "turn.ended", "conversation.waiting", "conversation.resumed",
    "conversation.ended", "approval.requested", "approval.decided", "approval.expired",
    "approval.cancelled", "desk.paused", "desk.resumed", "loop.started", "loop.paused",
    "loop.resumed", "loop.ended", "run.waiting", "run.started", "run.ended", "stall.cleared",
)  # fmt: skip
# What these began can be known to go on only from the events themselves.
LASTING = (
    *(name for name in EVENTS if name.startswith(("loop.", "run.", "stall."))),
    "stall.nudged",
)

_STATES: dict[str | None, State] = {
    "working": "working",
    "running": "working",
    "waiting": "waiting",
    "pending": "waiting",
    "paused": "paused",
}
_GOOD_ENDS = (None, "done", "cancelled", "interrupted")
_BAD_ENDS = ("failed", "timed-out", "interrupted", "blocked", "missed")


class Record(NamedTuple):
    """An event, with the few parts of its detail that a timeline shows."""

    ts: float
    event: str
    subject: str
    before: str | None = None
    after: str | None = None
    shadow: bool = False
    conversation: str | None = None
    name: str | None = None  # a job's name, a loop's goal or a nudge's title
    link: str | None = None  # the run that it is part of, or the approval that a run waits for
    ending: str | None = None  # why a turn failed or a loop stopped
    seconds: float | None = None


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    at: float
    text: str


@dataclass
class Lane:
    id: str
    kind: Kind
    label: str
    note: str = ""
    steps: list[Step] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)


class Night:
    """A conversation that a loop or a job drives is drawn on that one's lane."""

    def __init__(self, records: list[Record], conversations: Mapping[str, Conversation]) -> None:
        self.conversations = conversations
        self._runs: dict[str | None, Lane] = {}
        self.lanes: dict[tuple[Kind, str], Lane] = {}
        self.pauses: list[Step] = []
        self._name_runs(records)
        for record in records:
            self._place(record)

    def lane_of(self, conversation: str | None, *links: str | None) -> Lane:
        who = self.conversations.get(conversation or "")
        for link in (*links, who.run if who else None):
            if link in self._runs:
                return self._runs[link]
        if who is None:
            return self._lane("scripts", "", "Scripts")
        return self._lane("conversation", who.id, who.label, who.focus)

    def _lane(self, kind: Kind, name: str, label: str, note: str = "") -> Lane:
        if (kind, name) not in self.lanes:
            self.lanes[kind, name] = Lane(name, kind, label, note)
        return self.lanes[kind, name]

    def _name_runs(self, records: Iterable[Record]) -> None:
        for record in records:
            run, name = record.subject, record.name or ""
            if record.event.endswith(".nudged"):
                continue
            if record.event.startswith("run."):
                self._runs[run] = self._runs[record.link or run] = self._lane("job", name, name)
            elif record.event.startswith("loop."):
                self._runs[run] = self._lane("loop", run, f"Loop {run}", name)

    def _place(self, record: Record) -> None:
        topic, _, what = record.event.partition(".")
        thing = f"{topic if topic != 'turn' else 'conversation'}:{record.subject}"
        step = Step(record.ts, thing, _STATES.get(record.before), _STATES.get(record.after))
        if topic == "desk":
            held: tuple[State | None, State | None] = (None, "paused")
            self.pauses.append(Step(record.ts, thing, *(held if what == "paused" else held[::-1])))
            return
        conversation = record.subject if topic == "stall" else record.conversation
        lane = self.lane_of(conversation, record.subject, record.link)
        if what == "nudged":
            text = f"{topic}: {record.name or 'told the agent'}"
            lane.marks.append(Mark("shadow" if record.shadow else "nudge", record.ts, text))
            if topic == "stall" and not record.shadow:
                lane.steps.append(Step(record.ts - (record.seconds or 0), thing, None, "stalled"))
            return
        lane.steps.append(step)
        if record.event in ("turn.ended", "conversation.ended"):
            # The sentinel may have been switched off before it could clear its finding.
            lane.steps.append(Step(record.ts, f"stall:{record.subject}", None, None))
        if record.after in _BAD_ENDS:
            lane.marks.append(Mark("failure", record.ts, f"The run ended as {record.after}"))
        elif record.ending not in _GOOD_ENDS:
            lane.marks.append(Mark("failure", record.ts, f"The {topic} ended: {record.ending}"))
