"""What `/loop` shows: the runs to review, those under way and the queue, each behind a button."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from daemon.plugin import Button, Notice, excerpt
from sentinels.loop import cards
from sentinels.loop.backlog.waits import Entry
from sentinels.loop.model import Run
from sentinels.loop.offers import Offer, offers
from sentinels.loop.parts import Loop
from sentinels.loop.phone import review_card

PAGE = 6  # of each section

USAGE = """\
To queue a task, or a pasted list: /loop add [AGENT] PROJECT GOAL
To start a run at once: /loop [AGENT] PROJECT GOAL
For a run: /loop show ID, and likewise merge, drop, stop, or continue ID TEXT
PROJECT is a path, or the name of a folder that is in your config or that an agent has worked in. \
Options, a line each:
check: make test
turns: 6
usd: 5
Also model, profile and setup; for a task base, after and from; for a run, worktree: yes"""

_TASK_BUTTONS: dict[Offer, str] = {"release": "Release", "move": "Move first", "stop": "Cancel"}


@dataclass(frozen=True)
class _Item:
    run: Run
    state: str


def overview(loop: Loop, page: int = 0) -> Notice:
    under_way, queue = loop.records.unfinished(), loop.backlog.entries()
    to_review = [run for run in loop.records.open() if run.to_review]
    sections = {
        "To review": [_Item(run, _verdict(run)) for run in to_review],
        "Waiting for you": [_Item(e.run, e.doing) for e in queue if e.wait and e.wait.needs_owner],
        "Under way": [_Item(run, _progress(loop, run)) for run in under_way],
        "Queue": [_Item(e.run, e.doing) for e in queue if not (e.wait and e.wait.needs_owner)],
    }
    paragraphs, rows = [], []
    for heading, items in sections.items():
        if shown := items[page * PAGE : (page + 1) * PAGE]:
            lines = [f"• {item.run.order.title} ({item.run.id}): {item.state}" for item in shown]
            listed = cards.first_of(lines, len(items) - page * PAGE)
            paragraphs.append("\n".join([f"{heading} ({len(items)})", *listed]))
            rows += [_row(item.run) for item in shown]
    if any(len(items) > (page + 1) * PAGE for items in sections.values()):
        rows.append((Button("More", "list", str(page + 1)),))
    if any(entry.run.held for entry in queue):
        rows.append((Button("Release all that are held", "release"),))
    rows.append((Button("New task", "new"),))
    is_only_run = len(under_way) == 1 and not (queue or to_review)
    return Notice(
        title="Loop runs" if paragraphs else "No loop is running",
        text="\n\n".join(paragraphs or [USAGE]),
        footer="For what you can type: /loop help" if paragraphs else "",
        buttons=tuple(rows),
        on_reply=cards.steering(under_way[0]) if is_only_run else None,
    )


def task_card(entry: Entry, now: float) -> Notice:
    run = entry.run
    offered = [o for o in offers(run, now, entry.wait) if o != "move" or entry.position > 1]
    place = f"Number {entry.position} in the queue" + (f", for {run.base}" if run.base else "")
    return Notice(
        title=f"{run.order.title} · {entry.doing}",
        text="\n".join([*cards.identity(run), place]),
        footer="Reply to add to the task.",
        buttons=(tuple(Button(_TASK_BUTTONS[offer], offer, run.id) for offer in offered),),
        on_reply=cards.steering(run),
    )


def queued(tasks: Sequence[Run], repeats: Mapping[str, str], remarks: Sequence[str]) -> Notice:
    """The answer to adding tasks."""
    lines = [_queued_task(task, repeats.get(task.id)) for task in tasks[: 3 * PAGE]]
    return Notice(
        title="Queued" if len(tasks) == 1 else f"Queued {len(tasks):,} tasks",
        text="\n".join([*cards.first_of(lines, len(tasks)), *remarks]),
        buttons=((Button("Show the queue", "list"),),),
        on_reply=cards.steering(tasks[0]) if len(tasks) == 1 else None,
    )


def _queued_task(task: Run, earlier: str | None) -> str:
    base = f", to merge into {task.base}" if task.base else ""
    lines = [f"• {task.order.title} ({task.id}, {task.label}){base}", cards.handed_over(task)]
    lines += [f"⚠️ {excerpt(warning.text, 600)}" for warning in task.all_warnings]
    return "\n".join(filter(None, [*lines, earlier and cards.repeated(earlier)]))


def _verdict(run: Run) -> str:
    kinds = dict.fromkeys(warning.kind for warning in run.all_warnings)
    state = review_card.state(run).replace("ended: ", "")
    return f"{state} ⚠️ {', '.join(kinds)}" if kinds else state


def _progress(loop: Loop, run: Run) -> str:
    return f"{cards.state(run, loop.context.config.zone)}, ${loop.journal.cost(run):.2f}"


def _row(run: Run) -> tuple[Button, ...]:
    opens = Button(run.order.title, "review", run.id)
    is_under_way = run.status in ("running", "paused")
    return (opens, Button(f"Stop {run.id}", "stop", run.id)) if is_under_way else (opens,)
