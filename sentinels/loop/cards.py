"""What the owner reads of a run."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo

from daemon.base import plain
from daemon.base.text import shorten
from daemon.plugin import Button, Notice, excerpt
from sentinels.loop.keeping.rules import named
from sentinels.loop.model import Run, Turn

LISTED_DENIALS = 10

_NAMES_A_FAILURE = re.compile(
    r"^\W*(not ok|fail|error|panic|expected|actual|received)|^E  |[✖✗✕●]|\w(Error|Exception)\b"
    r"|: error\b|FAILED",
    re.IGNORECASE,
)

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
    "ceiling": "a ceiling is reached",
    "pause": "the desk is paused",
    "place": "it goes on when another run gives up its place",
}


def doing(run: Run, zone: tzinfo) -> str:
    if run.ending:
        # Until its work is examined, "done" would say more than is known.
        is_open = run.ending.reason == "done" and run.status != "ended"
        return "finishing" if is_open else qualified(run, run.ending.reason)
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


def state(run: Run, zone: tzinfo) -> str:
    """As `doing`, which is a value of the JSON, but with no code in it."""
    is_settled = run.ending and (run.status == "ended" or run.ending.reason != "done")
    return outcome(run) if is_settled else doing(run, zone)


def outcome(run: Run) -> str:
    assert run.ending
    return qualified(run, plain.failure(run.ending.reason, run.ending.detail))


def qualified(run: Run, how_it_ended: str) -> str:
    if run.changed_nothing:
        how_it_ended += ", with no changes"
    if run.weakened_tests:
        how_it_ended += ", but tests were weakened"
    return f"{how_it_ended}, with work left out" if run.left_out else how_it_ended


def line(run: Run, usd: float, zone: tzinfo) -> str:
    return f"{run.id} {run.label}: {state(run, zone)}, ${usd:.2f}: {run.order.title}"


def identity(run: Run) -> list[str]:
    """What a card says below a title that names the goal."""
    goal = excerpt(run.order.goal, 300)
    lines = [] if goal == run.order.title else [goal]
    stand_in = f", standing in for {run.instead_of}" if run.instead_of else ""
    return [*lines, f"Run {run.id} · {run.label}{stand_in}", *filter(None, [handed_over(run)])]


def handed_over(run: Run) -> str:
    """The owner may have meant to hand over only what the conversation wrote."""
    return handed_over_in_words(run.handover.paths if run.handover else ())


def handed_over_in_words(paths: Sequence[str]) -> str:
    if not paths:
        return ""
    files = named(paths)
    return f"It holds all that was uncommitted in your checkout, which lands with it: {files}."


def steering(run: Run) -> Button:
    """Where a reply goes."""
    return Button("Steer", "steer", run.id)


def progress(run: Run, turns: Sequence[Turn], usd: float, zone: tzinfo) -> Notice:
    """A run that is continued gets a new one, since the first is far up the chat by then."""
    lines = [*identity(run), f"Spent ${usd:.2f}"]
    if run.order.worktree:
        lines.append(confinement(run))
    if turns:
        lines.append(_turn_line(run, turns[-1]))
    is_awaited = run.continued_in or (run.order.from_chat and not run.order.queued)
    return Notice(
        key=f"loop:{run.id}:{run.turns_before}" if run.turns_before else f"loop:{run.id}",
        title=f"{run.order.title} · {state(run, zone)}",
        text="\n".join([*lines, *denials(run)]),
        footer="" if run.ending else "Reply to steer the next turn.",
        priority="reply" if is_awaited else "routine",
        address=run.continued_in,
        buttons=() if run.ending else ((Button("Stop", "stop", run.id, stands_alone=True),),),
        on_reply=steering(run),
    )


def is_worth_a_sound(run: Run) -> bool:
    """However a task ends, the queue goes on and the review can wait. But not without a login."""
    assert run.ending
    if run.order.queued and not run.order.job:
        return run.ending.reason == "login-expired"
    return bool(run.denied) or not (run.succeeded or run.ending.reason == "cancelled")


def check_in_words(passed: bool | None, *, weakened: bool) -> str:
    if passed is None:
        return "No check has shown that it works."
    if not passed:
        return "The check fails."
    return "The check passes, on weakened tests." if weakened else "The check passes."


def failure_lines(output: str, most: int) -> list[str]:
    """The end of a check's output. That may be mere counters, so lines that name a failure lead."""
    lines = [shorten(line, 160) for line in output.splitlines() if line.strip()]
    if len(lines) > most:
        named = [line for line in lines[: -(most // 3)] if _NAMES_A_FAILURE.search(line)]
        if named:
            lines = [
                *list(dict.fromkeys(named))[: most - most // 3 - 1],
                "…",
                *lines[-(most // 3) :],
            ]
    return [f"| {line}" for line in lines[-most:]]


def resolving(base: str | None) -> str:
    """What Resolve is for, after a conflict as after a check that failed on the merged result."""
    return f"to take in {base} and mend what conflicts or fails"


def repeated(earlier: str) -> str:
    return f"Task {earlier} has the same goal in this project. Both will run unless you stop one."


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
    said = plain.sentence(turn.error) or run.without_marker(turn.reply)
    return f"{heading}: {excerpt(said, 400) or 'no reply'}"


def denials(run: Run) -> list[str]:
    lines = [
        f"Denied: {excerpt(plain.sentence(call), 200)}" for call in run.denied[:LISTED_DENIALS]
    ]
    return first_of(lines, len(run.denied))


def first_of(lines: list[str], total: int) -> list[str]:
    """The lines, and a count of those that are left out."""
    more = total - len(lines)
    return [*lines, f"… and {more:,} more"] if more > 0 else lines
