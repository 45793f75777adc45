"""Sorts stored events into lanes: one for each conversation, loop run and job."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bridges.web.spans import State, Step
from daemon.base import plain
from daemon.base.backlog import WEAKENED
from daemon.base.text import count
from daemon.plugin import Approval, Conversation, Event, EventData, events

Kind = Literal["conversation", "loop", "job", "scripts"]
MarkKind = Literal["nudge", "shadow", "failure", "undo", "landing"]

SILENT_AFTER = 15 * 60
GONE_AFTER = 86400

_TURN_EVENTS = (events.TurnStarted, events.ConversationWaiting, events.ConversationResumed)
_TURN_ENDS = (events.TurnEnded, events.ConversationEnded)
_APPROVAL_EVENTS = (
    events.ApprovalRequested,
    events.ApprovalPutOff,
    events.ApprovalDecided,
    events.ApprovalExpired,
    events.ApprovalCancelled,
)
_DESK_EVENTS = (events.DeskPaused, events.DeskResumed)
_LOOP_EVENTS = (events.LoopStarted, events.LoopPaused, events.LoopResumed, events.LoopEnded)
_LANDINGS = (events.LoopLanded, events.LoopNotLanded)
_JOB_EVENTS = (events.RunWaiting, events.RunStarted, events.RunEnded)

# Only the events themselves tell whether what one of these began still goes on.
LASTING = (*_LOOP_EVENTS, *_JOB_EVENTS, events.StallNudged, events.StallCleared)
_MARKED = (events.Nudged, events.CheckpointUndone, *_LANDINGS)
DRAWN = (*LASTING, *_TURN_EVENTS, *_TURN_ENDS, *_APPROVAL_EVENTS, *_DESK_EVENTS, *_MARKED)
# All that is read of their details.
LASTING_FIELDS = ("goal", "job", "approval", "stop_reason", "title", "seconds", "warnings")
DRAWN_FIELDS = (*LASTING_FIELDS, "run", "failure", "checkout", "restored", "put_off", "action")

_STATES: dict[str | None, State] = {
    "working": "working",
    "running": "working",
    "waiting": "waiting",
    "pending": "waiting",
    "paused": "paused",
}
_GOOD_ENDS = (None, "", "done", "cancelled", "interrupted")  # of a turn or a loop run
_BAD_RESULTS = ("failed", "timed-out", "interrupted", "blocked", "missed")  # of a job's run


class _InRun(EventData):
    """What events of turns and approvals say of the run that they are part of, if any."""

    run: str = ""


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

    def follow(self, topic: str, event: Event) -> None:
        """Add the transition that the event records."""
        thing = f"{topic}:{event.subject}"
        self.steps.append(
            Step(event.ts, thing, _STATES.get(event.before), _STATES.get(event.after))
        )

    def rest(self, thing: str, at: float) -> None:
        self.steps.append(Step(at, thing, None, None))

    def mark_ending(self, what: str, ending: str | None, at: float) -> None:
        if ending not in _GOOD_ENDS:
            self.marks.append(
                Mark("failure", at, f"The {what} ended: {plain.failure(ending or '')}")
            )


class Lanes:
    """The steps and marks of each lane, and the pauses of the desk, which cross them all.

    A conversation that a loop or a job drives is drawn on that one's lane. The events tell what
    changed; the `add_` methods tell what holds now, in case it began before the oldest of them.
    """

    def __init__(self, history: Sequence[Event], conversations: Mapping[str, Conversation]) -> None:
        self._conversations = conversations
        self._of_run: dict[str | None, Lane] = {}  # also by the approval that a job's run waits for
        self.by_key: dict[tuple[Kind, str], Lane] = {}
        self.pauses: list[Step] = []
        # Runs come first, because an approval is requested before its run says that it waits.
        for event in history:
            if event.event in _NAMES_OF_RUN_EVENTS:
                self._find_run(event)
        for event in history:
            _PLACERS.get(event.event, Lanes._place_nudge)(self, event)

    def add_pause(self, since: float) -> None:
        self.pauses.append(Step(since, "desk", None, "paused"))

    def add_pending(self, approval: Approval) -> None:
        lane = self._lane_of(approval.conversation, approval.id, approval.subject.run)
        lane.steps.append(Step(approval.created, f"approval:{approval.id}", None, "waiting"))

    def add_open_turn(self, who: Conversation, now: float, *, in_a_call: bool) -> None:
        lane = self._lane_of(who.id)
        quiet = now - who.seen
        if quiet > GONE_AFTER:  # an agent that is killed does not report its end
            lane.rest(f"conversation:{who.id}", who.seen)
            lane.rest(f"stall:{who.id}", who.seen)
            return
        state = _STATES[who.state]
        lane.steps.append(Step(now, f"conversation:{who.id}", state, state))
        if quiet > SILENT_AFTER and not in_a_call and not who.run:
            lane.steps.append(Step(who.seen, f"silence:{who.id}", None, "stalled"))

    def _lane(self, kind: Kind, name: str, label: str, note: str = "") -> Lane:
        if (kind, name) not in self.by_key:
            self.by_key[kind, name] = Lane(name, kind, label, note)
        return self.by_key[kind, name]

    def _lane_of(self, conversation: str | None, *links: str | None) -> Lane:
        """That of the first link that names a run, else the conversation's, else the scripts'."""
        who = self._conversations.get(conversation or "")
        for link in (*links, who.run if who else None):
            if link in self._of_run:
                return self._of_run[link]
        if who is None:
            return self._lane("scripts", "", "Scripts")
        return self._lane("conversation", who.id, who.name, who.focus)

    def _find_run(self, event: Event) -> None:
        run = event.subject or ""
        if event.is_a(*_JOB_EVENTS):
            job = event.read(events.RunEvent).job
            self._of_run[run] = self._lane("job", job, job)
            if waiting := event.of(events.RunWaiting):
                self._of_run[waiting.approval or run] = self._of_run[run]
        else:
            self._of_run[run] = lane = self._lane("loop", run, f"Loop {run}")
            if loop := event.of(events.LoopStarted) or event.of(events.LoopEnded):
                lane.note = loop.goal

    def _place_turn(self, event: Event) -> Lane:
        lane = self._lane_of(event.conversation, event.read(_InRun).run)
        lane.follow("conversation", event)
        return lane

    def _place_end_of_turn(self, event: Event) -> None:
        lane = self._place_turn(event)
        # The stall sentinel may have been switched off before it could clear its finding.
        lane.rest(f"stall:{event.subject}", event.ts)
        if turn := event.of(events.TurnEnded):
            lane.mark_ending("turn", turn.failure, event.ts)

    def _place_approval(self, event: Event) -> None:
        lane = self._lane_of(event.conversation, event.subject, event.read(_InRun).run)
        if event.is_a(events.ApprovalPutOff):
            lane.steps.append(Step(event.ts, f"approval:{event.subject}", "waiting", None))
        elif not event.read(events.ApprovalEvent).put_off:
            lane.follow("approval", event)

    def _place_loop(self, event: Event) -> None:
        lane = self._of_run[event.subject]
        lane.follow("loop", event)
        if loop := event.of(events.LoopEnded):
            lane.mark_ending("loop", loop.stop_reason, event.ts)
            if WEAKENED in loop.warnings:
                lane.marks.append(Mark("failure", event.ts, "The run weakened tests"))

    def _place_landing(self, event: Event) -> None:
        if refused := event.of(events.LoopNotLanded):
            mark = Mark("failure", event.ts, f"The {refused.action} was refused")
        else:
            mark = Mark("landing", event.ts, f"The run was {event.after or 'restored'}")
        self._of_run[event.subject].marks.append(mark)

    def _place_job(self, event: Event) -> None:
        lane = self._of_run[event.subject]
        lane.follow("run", event)
        if event.after in _BAD_RESULTS:
            lane.marks.append(
                Mark("failure", event.ts, f"The run ended: {event.after}".replace("-", " "))
            )

    def _place_pause(self, event: Event) -> None:
        if event.is_a(events.DeskPaused):
            self.add_pause(event.ts)
        else:
            self.pauses.append(Step(event.ts, "desk", "paused", None))

    def _place_end_of_stall(self, event: Event) -> None:
        self._lane_of(event.subject).follow("stall", event)

    def _place_undo(self, event: Event) -> None:
        """One that goes back to a checkpoint concerns every conversation in that checkout."""
        undo = event.read(events.CheckpointUndone)
        if not undo.restored:
            return
        files = count(undo.restored, "file")
        if event.conversation:
            concerned, text = [event.conversation], f"Its changes to {files} were taken back"
        else:
            text = f"The checkout went back to a checkpoint, in {files}"
            concerned = [
                who.id
                for who in self._conversations.values()
                if (who.project, who.host) == (undo.checkout, "") and who.started <= event.ts
            ]
        for lane in map(self._lane_of, concerned):
            if (mark := Mark("undo", event.ts, text)) not in lane.marks[-1:]:
                lane.marks.append(mark)

    def _place_nudge(self, event: Event) -> None:
        lane = self._lane_of(event.conversation, event.subject)
        text = f"{event.source}: {event.read(events.Nudged).title or 'told the agent'}"
        lane.marks.append(Mark("shadow" if event.shadow else "nudge", event.ts, text))
        stall = event.of(events.StallNudged)
        if stall and not event.shadow:
            began = event.ts - stall.seconds
            lane.steps.append(Step(began, f"stall:{event.subject}", None, "stalled"))


# Looked up by name, because asking each of thousands of events `is_a` in turn is slow.
# A nudge has its sentinel's name, and so is whatever is not listed here.
_PLACERS: dict[str, Callable[[Lanes, Event], object]] = {
    kind.event: placer
    for kinds, placer in (
        (_TURN_EVENTS, Lanes._place_turn),
        (_TURN_ENDS, Lanes._place_end_of_turn),
        (_APPROVAL_EVENTS, Lanes._place_approval),
        (_LOOP_EVENTS, Lanes._place_loop),
        (_LANDINGS, Lanes._place_landing),
        (_JOB_EVENTS, Lanes._place_job),
        (_DESK_EVENTS, Lanes._place_pause),
        ((events.StallCleared,), Lanes._place_end_of_stall),
        ((events.CheckpointUndone,), Lanes._place_undo),
    )
    for kind in kinds
}
_NAMES_OF_RUN_EVENTS = {kind.event for kind in (*_LOOP_EVENTS, *_LANDINGS, *_JOB_EVENTS)}
