"""How a conversation stands now: its phase, that in words, and whether it needs the owner."""

from daemon.account.model import Phase, Standing, Step
from daemon.account.records import END, Records
from daemon.account.steps import read_steps
from daemon.account.turns import whole
from daemon.base import plain
from daemon.base.clock import iso
from daemon.base.questions import asks_a_question
from daemon.base.text import count, shorten, span, visible
from daemon.conversations.model import GONE, Conversation
from daemon.conversations.registry import LIVE_FOR
from daemon.events.kinds import CallHeld, CallStarted, ConversationEnded, TurnEnded, TurnStarted
from daemon.events.model import Event

LATEST_CALLS = 8  # among which one that is open is looked for
LONG_SILENCE = 3600.0


def read_standing(records: Records, who: Conversation, now: float) -> Standing:
    pending = records.pending()
    start = records.last(TurnStarted)
    since = start.seq if start else 0
    end = records.last(TurnEnded, since)
    phase, words = _phase(records, who, since, end, now, has_card=not all(pending.values()))
    if put_off := sum(pending.values()):
        words += f" · {count(put_off, 'call')} put off for you"
    is_recent = now - who.seen <= LIVE_FOR
    is_live = who.state != "ended" and is_recent
    # Whoever drives a run answers its turns, and reports on them.
    is_stuck = phase in ("asks", "failed") and is_live and not who.run
    goes_on = who.state != "idle" or bool(end and end.read(TurnEnded).continues_itself)
    cost = records.cost()
    return Standing(
        id=who.id,
        name=who.name,
        agent=who.agent,
        host=who.host,
        session=who.session,
        project=who.project,
        task=who.task,
        branch=who.branch,
        run=who.run,
        state=who.state,
        phase=phase,
        words=words,
        needs_owner=bool(pending) or phase == "terminal" or is_stuck,
        live=is_live,
        can_stop=is_live and goes_on and not who.halted,
        approvals=list(pending),
        turn=who.turn,
        started=iso(who.started),
        seen=iso(who.seen),
        usd=cost.usd,
        estimated=cost.estimated,
    )


def _phase(
    records: Records,
    who: Conversation,
    since: int,
    end: Event | None,
    now: float,
    *,
    has_card: bool,
) -> tuple[Phase, str]:
    """`since` is the number of the event that began its latest turn, and `end` has ended that."""
    if has_card:
        return "card", "Waits for your answer"
    if who.state == "ended":
        return _after_session(records, end, now)
    if who.state == "idle":
        return _between_turns(records, who, end, now)
    if now - who.seen > LIVE_FOR:
        return "unheard", f"Not heard from for {span(now - who.seen)}"
    if who.state == "waiting":
        return "terminal", "Waits at its terminal"
    if who.halted:
        return "stopping", "Stopping at its next call"
    phase, words = _in_turn(records, who, since, now)
    if phase == "working" and now - who.seen > LONG_SILENCE:
        words += f" · not heard from for {span(now - who.seen)}"
    return phase, words


def _after_session(records: Records, end: Event | None, now: float) -> tuple[Phase, str]:
    over = records.last(ConversationEnded)
    ended = end.read(TurnEnded) if end else None
    if ended and ended.failure and ended.failure != "interrupted":
        return "failed", f"Failed: {plain.failure(ended.failure, ended.reply)}"
    if over and over.read(ConversationEnded).reason == GONE and over.before != "idle":
        return "gone", "Gone"
    return "ended", f"Ended {_ago(over.ts, now)}" if over else "Ended"


def _between_turns(
    records: Records, who: Conversation, end: Event | None, now: float
) -> tuple[Phase, str]:
    if end is None:
        return "idle", f"Idle; last heard from {_ago(who.seen, now)}"
    ended = end.read(TurnEnded)
    ago = _ago(end.ts, now)
    if who.halted:
        return "stopped", f"Stopped by you; its turn ended {ago}"
    if ended.failure == "interrupted":
        return "stopped", f"Interrupted {ago}"
    if ended.failure and ended.continues_itself and (ended.resets_at or 0) > now:
        left = span((ended.resets_at or 0) - now)
        return "idle", f"At its usage limit; goes on by itself in {left}"
    if ended.failure:
        return "failed", f"Failed: {plain.failure(ended.failure, ended.reply)}"
    if asks_a_question(whole(records, end, ended.reply, "reply", [])):
        is_answered = records.queued() or records.delivered(end.seq, END, 1)
        if not is_answered:
            return "asks", f"Finished {ago} and asks you something"
    return "idle", f"Finished {ago}"


def _in_turn(records: Records, who: Conversation, since: int, now: float) -> tuple[Phase, str]:
    announced = records.newest(CallStarted, LATEST_CALLS, since)
    if records.last(CallHeld, announced[-1].seq if announced else since):
        return "paused", "Held by the pause"
    steps = list(zip(announced, read_steps(records, announced), strict=True))
    for event, step in reversed(steps):
        if step.outcome == "running":
            return "working", f"{_doing(step)} for {span(max(now - event.ts, 0))}"
    return "working", f"Working for {span(max(now - (who.turn_started or now), 0))}"


def _doing(step: Step) -> str:
    what = visible(shorten(" ".join(step.summary.replace("`", "'").split()), 60))
    return f"Running `{what}`" if step.kind == "shell" else f"Using `{what}`"


def _ago(moment: float, now: float) -> str:
    return f"{span(max(now - moment, 0))} ago"
