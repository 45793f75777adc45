"""Whether tonight's tasks can move, and the list of them. Pure."""

from collections.abc import Iterator, Sequence

from daemon.base.backlog import Task
from daemon.base.text import count
from sentinels.night.backlog import button
from sentinels.night.passages import Passage
from sentinels.night.views import CheckResult
from sentinels.night.wording import about, brief, folder

MOST_LISTED = 12
LAST_START = 3600  # seconds before the morning. A wait that ends later has taken the night


def blocked(tasks: Sequence[Task], morning: float) -> set[str]:
    """Those that cannot move tonight, with all that wait for one of them."""
    followers: dict[str | None, list[str]] = {}
    for task in tasks:
        followers.setdefault(task.after, []).append(task.id)
    found = [task.id for task in tasks if task.stuck or (task.until or 0) > morning - LAST_START]
    for task_id in found:  # it grows meanwhile
        found += followers.pop(task_id, [])
    return set(found)


def check(tasks: Sequence[Task], standing: set[str]) -> list[CheckResult]:
    if not tasks:
        return []
    all_tasks = count(len(tasks), "task")
    if not standing:
        return [CheckResult(name="Queue", state="ok", detail=f"{all_tasks} for tonight")]
    detail = f"{len(standing):,} of {all_tasks} cannot move tonight"
    first = next(task for task in tasks if task.id in standing and not task.after)
    detail += f". {about(brief(first.goal, 40), brief(first.wait).removesuffix('.'))}"
    if first.release:
        detail += f". Fix: {first.release}"
    return [CheckResult(name="Queue", state="problem", detail=detail)]


def passages(tasks: Sequence[Task], standing: set[str]) -> Iterator[Passage]:
    """Of a long queue, the head and the first that cannot move."""
    if not tasks:
        return
    shown = list(tasks[:MOST_LISTED])
    shown += [task for task in tasks[MOST_LISTED:] if task.id in standing][:MOST_LISTED]
    yield Passage("Tonight's queue:", is_heading=True)
    for above, task in zip([None, *shown], shown, strict=False):
        is_repeat = above is not None and above.wait == task.wait
        yield _passage(task, "likewise" if is_repeat else task.wait, task.id in standing)
    if len(tasks) > len(shown):
        yield Passage(f"{len(tasks) - len(shown):,} more: nightdesk loop list")


def _passage(task: Task, wait: str, is_blocked: bool) -> Passage:
    place = f"{task.position}." if task.position else "Now:"
    text = f"{place} {brief(task.goal, 60)} ({brief(folder(task.project))} · {task.agent})"
    if task.wait:
        text += f"\n  {'✗ ' if is_blocked else ''}{brief(wait, 200)}"
    if not task.release:
        return Passage(text)
    return Passage(text, [task.release], button(task.goal, "review", task.id))
