"""What the phone shows of a run that has ended: its review, its diff, and its landing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from daemon.base import plain
from daemon.base.text import count, fingerprint
from daemon.plugin import Button, Notice, excerpt
from sentinels.loop import cards
from sentinels.loop.model import STILL_FAILS, Run, Turn
from sentinels.loop.offers import Offer

LISTED_WARNINGS = 8
LISTED_TASKS = 3

_ROWS: tuple[tuple[Offer, ...], ...] = (
    ("resolve", "merge", "restore"),
    ("continue", "publish", "drop"),
)


@dataclass(frozen=True, kw_only=True)
class Review:
    """A run that has ended, and all else that its card tells of."""

    run: Run
    last_turn: Turn | None
    usd: float
    put_off: Sequence[str]
    waiting: Sequence[Run]  # the tasks that cannot start because of how it ended
    offers: Sequence[Offer]
    undo_buttons: Callable[[str], tuple[Button, ...]]  # Diff and Undo, for a conversation


def ending_id(run: Run) -> str:
    """A button's id. It names this ending, so that it cannot land the work of a later one."""
    return f"{run.id}:{fingerprint(run.ended)}"


def card(review: Review) -> Notice:
    run, turn = review.run, review.last_turn
    assert run.ending
    account = excerpt(run.without_marker(turn.reply), 1000) if turn else ""
    figures = [count(run.turns, "turn"), f"${review.usd:.2f}", run.diffstat]
    detail = "" if run.ending.detail == STILL_FAILS else plain.sentence(run.ending.detail)
    if turn and turn.error and run.ending.reason == "stalled":
        detail += f" Its last turn failed: “{excerpt(' '.join(turn.error.split()), 200)}”"
    paragraphs = [
        [run.landed_note, _refusal(run)],
        [*cards.identity(run), " · ".join(filter(None, figures)), detail, _branch(run)],
        [*_check(run, turn), *_warnings(run)],
        [*cards.denials(run), *review.put_off, *_undo_commands(run)],
        [f"Your reply never reached the agent: {excerpt(words, 200)}" for words in run.steering],
        _waiting(review.waiting),
        [run.advice],
        ["The agent's own account:" if account else ""],
    ]
    texts = ("\n".join(filter(None, lines)) for lines in paragraphs)
    invitation = "Reply to continue it. " if "continue" in review.offers else ""
    return Notice(
        title=f"{run.order.title} · {state(run)}",
        text="\n\n".join(filter(None, texts)),
        block=account,
        footer=f"{invitation}nightdesk loop show {run.id}",
        buttons=_buttons(review),
        on_reply=cards.steering(run),
    )


def state(run: Run) -> str:
    assert run.ending
    if run.landing or run.landed:
        now = cards.UNDER_WAY[run.landing.action] if run.landing else run.landed
        return f"{now}, with weakened tests" if run.weakened_tests else f"{now}"
    how = cards.outcome(run)
    if run.denied:
        how += ", with denials"
    if not run.refusal:
        return f"ended: {how}"
    return f"{run.refusal.action} refused" + ("" if how == "done" else f" ({how})")


def superseded(run: Run) -> Notice:
    """What a card becomes when its run goes on."""
    return Notice(
        title=f"{run.order.title} · continued",
        text=f"Run {run.id} · {run.label}\nIts next ending has a card of its own.",
        on_reply=cards.steering(run),
    )


def landed(run: Run, next_up: Run | None) -> Notice:
    """The answer to a tap that has merged, published or dropped it."""
    back = [Button("Restore", "restore", ending_id(run))] if run.landed == "dropped" else []
    onward = [Button(f"Next: {next_up.order.title}", "review", next_up.id)] if next_up else []
    return Notice(
        title=f"{run.order.title} · {state(run)}",
        text=run.landed_note,
        footer="" if next_up else "Nothing else waits for your review.",
        buttons=(tuple(back), tuple(onward)),
        on_reply=cards.steering(run),
    )


def above_diff(run: Run, diffstat: str) -> Notice:
    return Notice(
        title=f"Diff of {run.order.title}",
        text=diffstat or "No changes are known.",
        buttons=((way_back(run),),),
        on_reply=cards.steering(run),
    )


def way_back(run: Run) -> Button:
    return Button("Back to the review" if run.ended else "Back to the run", "review", run.id)


def _refusal(run: Run) -> str:
    return excerpt(run.refusal.text, 1200) if run.refusal else ""


def _branch(run: Run) -> str:
    if not run.has_branch:
        return ""
    base = f", for {run.base}" if run.base else ""
    return f"Branch {run.branch}{base} · {cards.confinement(run)}"


def _check(run: Run, turn: Turn | None) -> list[str]:
    if not turn:
        return []
    passed = turn.check.passed if turn.check else None
    lines = [cards.check_in_words(passed, weakened=run.weakened_tests)]
    if turn.check and not passed:
        lines += cards.failure_lines(turn.check.output, 15)
    return lines


def _warnings(run: Run) -> list[str]:
    warnings = run.all_warnings
    lines = [f"⚠️ {excerpt(warning.text, 600)}" for warning in warnings[:LISTED_WARNINGS]]
    return cards.first_of(lines, len(warnings))


def _waiting(tasks: Sequence[Run]) -> list[str]:
    lines = [f"Waits for this run: {task.order.title}" for task in tasks[:LISTED_TASKS]]
    return cards.first_of(lines, len(tasks))


def _undo_commands(run: Run) -> list[str]:
    return [
        "It had several conversations. Undo them in this order:" if len(run.undoable) > 1 else "",
        *(f"nightdesk changes {one} · nightdesk undo {one}" for one in run.undoable),
    ]


def _buttons(review: Review) -> tuple[tuple[Button, ...], ...]:
    run = review.run
    if not run.order.worktree:
        return _undo_buttons(review)
    rows = [[_button(run, offer) for offer in row if offer in review.offers] for row in _ROWS]
    if run.has_branch:
        rows[0].append(Button("Diff", "diff", ending_id(run), stands_alone=True))
    for task in review.waiting[:LISTED_TASKS]:
        rows.append([Button(f"Waiting: {task.order.title}", "review", task.id)])
    return tuple(tuple(row) for row in rows if row)


def _button(run: Run, offer: Offer) -> Button:
    label = "Merge anyway" if offer == "merge" and not run.succeeded else offer.title()
    return Button(label, offer, ending_id(run))


def _undo_buttons(review: Review) -> tuple[tuple[Button, ...], ...]:
    conversations = review.run.undoable
    if len(conversations) == 1:
        return (review.undo_buttons(conversations[0]),)
    return tuple(
        tuple(replace(each, label=f"{each.label} {one}") for each in review.undo_buttons(one))
        for one in conversations
    )
