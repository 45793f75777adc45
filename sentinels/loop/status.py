"""The loop's part of `nightdesk status`."""

from functools import partial

from sentinels.loop import cards
from sentinels.loop.parts import Loop


def register(loop: Loop) -> None:
    loop.context.status_section("loop", partial(_section, loop), partial(_lines, loop))


def _lines(loop: Loop) -> list[str]:
    zone = loop.context.config.zone
    runs = loop.records.unfinished()
    lines = [f"Loop {cards.line(run, loop.journal.cost(run), zone)}" for run in runs]
    counts = {"queued": loop.records.queue_length(), "to review": _to_review(loop)}
    if said := ", ".join(f"{count} {what}" for what, count in counts.items() if count):
        lines.append(f"Loop: {said}")
    return lines


def _section(loop: Loop) -> dict[str, object]:
    runs = [
        {"runId": r.id, "status": r.status, "turns": r.turns, "costUsd": loop.journal.cost(r)}
        for r in loop.records.unfinished()
    ]
    return {
        "runs": runs,
        "maxConcurrent": loop.context.settings.max_concurrent,
        "queued": loop.records.queue_length(),
        "toReview": _to_review(loop),
    }


def _to_review(loop: Loop) -> int:
    return sum(run.to_review for run in loop.records.open())
