"""What the owner reads of a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo

from daemon.plugin import Button, Notice, excerpt
from sentinels.loop.model import Run, Turn

LISTED_DENIALS = 10

Offers = Callable[[str], tuple[Button, ...]]  # Diff and Undo, for a conversation

UNDER_WAY = {
    "merge": "being merged",
    "drop": "being dropped",
    "restore": "being restored",
    "publish": "being published",
}
_PAUSES = {
    "rate-limit": "the agent's usage limit is reached",
    "retry": "the agent's service failed",
    "login": "the agent needs a login",
    "ceiling": "a ceiling on the agent's quota is reached",
    "pause": "the desk is paused",
    "place": "it goes on when another run gives up its place",
}


def doing(run: Run, zone: tzinfo) -> str:
    if run.ending:
        return qualified(run, run.ending.reason)
    if run.status == "queued":
        return "queued"
    if run.status == "paused":
        why = _PAUSES[run.paused_for]
        if run.resumes_at:
            return f"paused until {datetime.fromtimestamp(run.resumes_at, zone):%a %H:%M}: {why}"
        return f"paused: {why}"
    if run.phase == "prepare":
        return "preparing"
    # A turn that is being judged has been counted already.
    number = run.turns if run.phase == "judge" else run.turns + 1
    return f"turn {number} of {run.last_turn}"


def qualified(run: Run, how_it_ended: str) -> str:
    if run.weakened_tests:
        how_it_ended += ", but tests were weakened"
    return f"{how_it_ended}, with work left out" if run.left_out else how_it_ended


def count_turns(turns: int) -> str:
    return "1 turn" if turns == 1 else f"{turns} turns"


def line(run: Run, usd: float, zone: tzinfo) -> str:
    return f"{run.id} {run.label}: {doing(run, zone)}, ${usd:.2f}: {run.order.title}"


def progress(run: Run, turns: Sequence[Turn], usd: float, zone: tzinfo) -> Notice:
    lines = [excerpt(run.order.goal, 300), f"Spent ${usd:.2f}"]
    if run.order.worktree:
        lines.append(confinement(run))
    if turns:
        lines.append(_turn_line(run, turns[-1]))
    return Notice(
        key=f"loop:{run.id}",
        title=f"Loop {run.id} · {run.label}: {doing(run, zone)}",
        text="\n".join([*lines, *denials(run)]),
        footer="" if run.ending else "Reply to steer the next turn.",
        priority="reply" if run.order.from_chat else "routine",
        buttons=() if run.ending else ((Button("Stop", "stop", run.id),),),
        on_reply=Button("Steer", "steer", run.id),
    )


def confinement(run: Run) -> str:
    """Nothing for a run in the owner's checkout, which never is."""
    order = run.order
    if not order.worktree:
        return ""
    return confinement_in_words(order.confined, order.unconfined_because)


def confinement_in_words(is_confined: bool, why_not: str | None) -> str:
    if is_confined:
        return "Confined"
    return f"Not confined: {why_not}" if why_not else "Not confined"


def _turn_line(run: Run, turn: Turn) -> str:
    heading = f"Turn {turn.number}"
    if turn.check:
        heading += " (the check passes)" if turn.check.passed else " (the check fails)"
    said = turn.error or run.without_marker(turn.reply)
    return f"{heading}: {excerpt(said, 400) or 'no reply'}"


def last_message(
    run: Run, turns: Sequence[Turn], usd: float, offers: Offers, put_off: Sequence[str]
) -> Notice:
    assert run.ending
    reason = run.ending.reason
    figures = [count_turns(run.turns), f"${usd:.2f}", run.diffstat]
    lines = [
        excerpt(run.order.goal, 300),
        " · ".join(filter(None, figures)),
        run.ending.detail,
        f"Branch {run.branch}" if run.branch else "",
        *run.left_out,
        confinement(run),
        "It had several conversations. Undo them in this order:" if len(run.undoable) > 1 else "",
        *(f"nightdesk changes {one} · nightdesk undo {one}" for one in run.undoable),
        *denials(run),
        *put_off,
        *(f"Your reply never reached the agent: {excerpt(words, 200)}" for words in run.steering),
    ]
    check = turns[-1].check if turns else None
    reply = run.without_marker(turns[-1].reply) if turns else ""
    expected = reason in ("done", "cancelled") and not run.denied
    title = f"Loop {run.id} · {run.label} ended: {qualified(run, reason)}"
    if run.denied:
        title += ", with denials"
    return Notice(
        title=title,
        text="\n".join(filter(None, lines)),
        block=check.output[-1000:] if check and not check.passed else excerpt(reply, 1000),
        footer=f"nightdesk loop show {run.id}",
        priority="routine" if expected else "important",
        buttons=_undo_buttons(run, offers),
        on_reply=Button("Steer", "steer", run.id),
    )


def _undo_buttons(run: Run, offers: Offers) -> tuple[tuple[Button, ...], ...]:
    if len(run.undoable) == 1:
        return (offers(run.undoable[0]),)
    return tuple(
        tuple(replace(button, label=f"{button.label} {one}") for button in offers(one))
        for one in run.undoable
    )


def denials(run: Run) -> list[str]:
    lines = [f"Denied: {excerpt(call, 200)}" for call in run.denied[:LISTED_DENIALS]]
    more = len(run.denied) - LISTED_DENIALS
    return [*lines, f"… and {more} more"] if more > 0 else lines
