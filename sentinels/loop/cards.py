"""What the owner reads of a run."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from daemon.plugin import Button, Notice, excerpt
from sentinels.loop.model import Run, Turn

LISTED_DENIALS = 10

_PAUSES = {
    "rate-limit": "the agent's usage limit is reached",
    "retry": "the agent's service failed",
    "pause": "the desk is paused",
}


def key(run: Run) -> str:
    return f"loop:{run.id}"


def doing(run: Run, zone: tzinfo) -> str:
    if run.ending:
        return run.ending.reason
    if run.status == "paused":
        when = run.resumes_at and datetime.fromtimestamp(run.resumes_at, zone)
        return f"paused{f' until {when:%a %H:%M}' if when else ''}: {_PAUSES[run.paused_for]}"
    if run.phase == "prepare":
        return "preparing"
    return f"turn {run.turns + (run.phase != 'judge')} of {run.order.max_turns}"


def line(run: Run, usd: float, zone: tzinfo) -> str:
    goal = excerpt(" ".join(run.order.goal.split()), 60)
    return f"{run.id} {run.label}: {doing(run, zone)}, ${usd:.2f}: {goal}"


def progress(run: Run, turns: Sequence[Turn], usd: float, zone: tzinfo) -> Notice:
    lines = [excerpt(run.order.goal, 300), f"Spent ${usd:.2f}"]
    for turn in turns[-1:]:
        check = turn.check and f" (the check {'passes' if turn.check.passed else 'fails'})"
        said = turn.error or turn.reply.replace(run.marker, "").strip()
        lines.append(f"Turn {turn.number}{check or ''}: {excerpt(said, 400) or 'no reply'}")
    return Notice(
        key=key(run),
        title=f"Loop {run.id} · {run.label}: {doing(run, zone)}",
        text="\n".join([*lines, *denials(run)]),
        footer="" if run.ending else "Reply to steer the next turn.",
        priority="reply" if run.order.from_chat else "routine",
        buttons=() if run.ending else ((Button("Stop", "stop", run.id),),),
        on_reply=Button("Steer", "steer", run.id),
    )


def last_message(run: Run, turns: Sequence[Turn], usd: float) -> Notice:
    assert run.ending
    reason = run.ending.reason
    figures = [f"{run.turns} turn{'s' * (run.turns != 1)}", f"${usd:.2f}", run.diffstat]
    lines = [
        excerpt(run.order.goal, 300),
        " · ".join(filter(None, figures)),
        run.ending.detail,
        f"Branch {run.branch}" if run.branch else "",
        *denials(run),
        *(f"Your reply never reached the agent: {excerpt(words, 200)}" for words in run.steering),
    ]
    check = turns[-1].check if turns else None
    reply = turns[-1].reply.replace(run.marker, "").strip() if turns else ""
    expected = reason in ("done", "cancelled") and not run.denied
    return Notice(
        title=f"Loop {run.id} · {run.label} ended: {reason}{', with denials' * bool(run.denied)}",
        text="\n".join(filter(None, lines)),
        block=check.output[-1000:] if check and not check.passed else excerpt(reply, 1000),
        footer=f"nightdesk loop show {run.id}",
        priority="routine" if expected else "important",
        on_reply=Button("Steer", "steer", run.id),
    )


def denials(run: Run) -> list[str]:
    lines = [f"Denied: {excerpt(call, 200)}" for call in run.denied[:LISTED_DENIALS]]
    more = len(run.denied) - LISTED_DENIALS
    return [*lines, f"… and {more} more"] if more > 0 else lines
