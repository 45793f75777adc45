"""Turns: each is the stretch of a conversation's events from one `turn.started` to the next."""

from dataclasses import dataclass

from daemon.account.model import EarlierReply, Message, Origin, Steps, Turn, TurnOutcome
from daemon.account.records import END, Records
from daemon.account.steps import read_steps
from daemon.base import plain
from daemon.base.clock import iso
from daemon.base.masking import excerpt
from daemon.base.prompts import is_automatic
from daemon.base.questions import asks_a_question
from daemon.base.text import span
from daemon.conversations.inbox import InboxEntry
from daemon.conversations.model import GONE, Conversation
from daemon.events.kinds import CallStarted, ConversationEnded, TurnEnded, TurnReplied, TurnStarted
from daemon.events.model import Event
from daemon.events.texts import LONGEST_TEXT

MOST_MESSAGES = 100  # of one turn


@dataclass(frozen=True)
class Stretch:
    number: int
    start: Event | None  # None for what is on record before the oldest start
    next_start: Event | None

    @property
    def after(self) -> int:
        return self.start.seq if self.start else 0

    @property
    def before(self) -> int:
        return self.next_start.seq if self.next_start else END


def stretches(
    records: Records, who: Conversation, limit: int, before: int | None = None
) -> list[Stretch]:
    """The newest turns with a number below `before`, oldest first."""
    following = None if before is None else records.start_of_turn(before)
    found: list[Stretch] = []
    for start in reversed(
        records.newest(TurnStarted, limit, 0, following.seq if following else END)
    ):
        found.append(Stretch(start.read(TurnStarted).turn, start, following))
        following = start
    if len(found) < limit:
        number = following.read(TurnStarted).turn - 1 if following else who.turn
        rest = Stretch(number, None, following)
        is_wanted = before is None or number < before
        if is_wanted and any(records.last(k, 0, rest.before) for k in (CallStarted, TurnEnded)):
            found.append(rest)
    return found[::-1]


def steps_of(records: Records, stretch: Stretch, limit: int, before: int = END) -> Steps:
    """Its newest calls before that event."""
    announced = records.newest(CallStarted, limit + 1, stretch.after, min(before, stretch.before))
    older = None
    if len(announced) > limit:
        older = announced.pop(0).seq + 1
    total = records.count(CallStarted, stretch.after, stretch.before)
    return Steps(calls=read_steps(records, announced), total=total, older=older)


def read_turn(records: Records, who: Conversation, stretch: Stretch, calls: int) -> Turn:
    start, following = stretch.start, stretch.next_start
    end = records.last(TurnEnded, stretch.after, stretch.before)
    ended = end.read(TurnEnded) if end else TurnEnded()
    over = end or records.first(ConversationEnded, stretch.after, stretch.before)
    seconds = round(over.ts - start.ts, 3) if over and start else None
    outcome = _outcome(over, is_current=following is None and who.turn_started is not None)

    notes = []
    if start is None and stretch.number:
        notes.append("Its beginning is older than `[logs] retention`, and has been deleted.")
    origin, heading, prompt = _prompt(records, start, notes)
    reply = whole(records, end, ended.reply, "reply", notes) if end else ""
    # What the agent gets once a turn is over wakes it, and so belongs to the next.
    until = end.seq if end and _woken_by(records, following) else stretch.before
    messages = records.delivered(stretch.after, until, MOST_MESSAGES + 1)
    if len(messages) > MOST_MESSAGES:
        notes.append(f"Only your last {MOST_MESSAGES} messages in it are shown.")
    earlier_replies = [
        EarlierReply(
            at=iso(event.ts),
            text=whole(records, event, event.read(TurnReplied).reply, "reply", notes),
        )
        for event in records.newest(TurnReplied, MOST_MESSAGES, stretch.after, stretch.before)
    ]

    steps = steps_of(records, stretch, calls)
    cost = records.cost(start.ts if start else 0, following.ts if following else END)
    return Turn(
        number=stretch.number,
        started=iso(start.ts) if start else None,
        ended=iso(over.ts) if over else None,
        seconds=seconds,
        outcome=outcome,
        words=_words(outcome, ended, seconds) if stretch.number or end else "",
        origin=origin,
        heading=heading,
        prompt=prompt,
        messages=[message(records, entry) for entry in messages[-MOST_MESSAGES:]],
        earlier_replies=earlier_replies,
        calls=steps.calls,
        call_count=steps.total,
        older_calls=steps.older,
        reply=reply,
        asks=outcome == "finished" and asks_a_question(reply),
        failure=ended.failure,
        notes=notes,
        usd=cost.usd,
        estimated=cost.estimated,
    )


def message(records: Records, entry: InboxEntry) -> Message:
    return Message(
        id=entry.id,
        text=records.masked_text(entry) or excerpt(entry.text, LONGEST_TEXT),
        heading=f"Sent {plain.how(entry.sender)}",
        sent=iso(entry.created),
        delivered=iso(entry.delivered) if entry.delivered else None,
    )


def whole(records: Records, event: Event, beginning: str, what: str, notes: list[str]) -> str:
    """The text of which the event holds the beginning. A cut is added to `notes`."""
    kept = records.whole_text(event) if beginning.endswith("…") else None
    if kept is None:
        return beginning
    text, length = kept
    if length > LONGEST_TEXT:
        notes.append(f"The {what} had {length:,} characters. The first {LONGEST_TEXT:,} are kept.")
    return text


def _prompt(records: Records, start: Event | None, notes: list[str]) -> tuple[Origin, str, str]:
    """Its origin, its heading and its text."""
    if start is None:
        return "none", "", ""
    started = start.read(TurnStarted)
    if sent := [message(records, entry) for entry in _woken_by(records, start)]:
        return "owner", sent[-1].heading, "\n\n".join(each.text for each in sent)
    if not started.prompt:
        return "none", "No prompt was reported", ""
    if is_automatic(started.prompt) and not started.typed and not started.run:
        return "automatic", "Woken by a notification, not by you", ""
    text = whole(records, start, started.prompt, "prompt", notes)
    if started.run:
        return "run", "From its run", text
    return "prompt", "Typed at its terminal" if started.typed else "Prompt", text


def _woken_by(records: Records, start: Event | None) -> list[InboxEntry]:
    """The owner's messages that began this turn.

    The inbox is asked, and never the prompt's text, which any program could have written.
    """
    if start is None:
        return []
    prompt = start.read(TurnStarted).prompt
    if prompt and not is_automatic(prompt):
        return []
    previous = records.last(TurnStarted, 0, start.seq)
    end = records.last(TurnEnded, previous.seq if previous else 0, start.seq)
    if previous and not end:
        return []
    return records.delivered(end.seq if end else 0, start.seq, MOST_MESSAGES)


def _outcome(over: Event | None, *, is_current: bool) -> TurnOutcome:
    """`over` is the end of the turn or, failing that, of the session."""
    if over is None:
        return "running" if is_current else "unknown"
    if session_end := over.of(ConversationEnded):
        return "gone" if session_end.reason == GONE else "interrupted"
    match over.read(TurnEnded).failure:
        case None:
            return "finished"
        case "interrupted":
            return "interrupted"
    return "failed"


def _words(outcome: TurnOutcome, ended: TurnEnded, seconds: float | None) -> str:
    after = "" if seconds is None else f" after {span(seconds)}"
    return {
        "running": "Under way",
        "finished": f"Finished{after}",
        "failed": f"Failed{after}: {plain.failure(ended.failure or 'error', ended.reply)}",
        "interrupted": f"Interrupted{after}",
        "gone": "Cut off: the agent's process has gone",
        "unknown": "Its end was not reported",
    }[outcome]
