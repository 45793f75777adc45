"""A run or a task as the report shows it: by its goal, with the way to act on it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from daemon.base import plain
from daemon.base.backlog import EndedRun
from daemon.base.text import count
from sentinels.night.backlog import button
from sentinels.night.passages import Passage
from sentinels.night.report import outcomes
from sentinels.night.views import Item, TaskView
from sentinels.night.wording import about, brief, folder

LONGEST_GOAL = 70
LONGEST_REMARK = 240
MOST_WARNINGS = 3  # of one kind


def of_run(run: EndedRun, changes: Sequence[Item], *, whole: bool) -> Passage:
    """`changes` are what the checkpoints know of a run in the owner's checkout."""
    limit = None if whole else LONGEST_REMARK
    remarks = [plain.sentence(run.stop_detail) if run.stop_reason != "done" else "", run.landing]
    if run.changed_nothing and run.account:
        remarks.append(f"The agent said: {run.account}")
    remarks += _warnings(run, whole)
    lines = [
        headline(run, whole=whole),
        " · ".join(_facts(run, with_size=not (changes or run.changed_nothing))),
        *(brief(remark, limit) for remark in remarks if remark),
        *(item.detail for item in changes),
    ]
    mark = "⚠ " if run.warnings else ""
    card = button(mark + run.goal, "review", run.id) if run.commands else None
    return Passage("\n  ".join(lines), run.commands, card)


def headline(run: EndedRun, *, whole: bool) -> str:
    return _bullet(run.goal, outcomes.in_words(run), whole=whole)


def _bullet(goal: str, words: str, *, whole: bool) -> str:
    return f"• {about(brief(goal, None if whole else LONGEST_GOAL), brief(words))}"


def _facts(run: EndedRun, *, with_size: bool) -> Iterator[str]:
    yield brief(folder(run.project))
    if run.check_passed is not None:
        yield "check passes" if run.check_passed else "check fails"
    elif run.commands:  # else the loop is off, and it is not known
        yield "not checked"
    yield f"${run.cost_usd:,.2f}"
    if run.denied:
        yield f"{count(len(run.denied), 'call')} denied"
    if with_size and (run.branch or run.diffstat):
        yield outcomes.size(run)
    if run.branch:
        yield brief(f"{run.branch} → {run.base}" if run.base else run.branch)


def _warnings(run: EndedRun, whole: bool) -> Iterator[str]:
    """Many of one kind do not crowd out another kind."""
    by_kind: defaultdict[str, list[str]] = defaultdict(list)
    for warning in run.warnings:
        by_kind[warning.kind].append(warning.text)
    for kind, texts in by_kind.items():
        shown = texts if whole else texts[:MOST_WARNINGS]
        yield from (f"⚠ {text}" for text in shown)
        if len(texts) > len(shown):
            yield f"⚠ {len(texts) - len(shown):,} more of the kind {kind}"


def of_task(task: TaskView, *, whole: bool) -> Passage:
    """For one on which the owner has to decide."""
    return Passage(
        _bullet(task.goal, _cause(task), whole=whole),
        (task.release or "", f"nightdesk loop stop {task.id}"),
        button(task.goal, "review", task.id),
    )


def by_cause(tasks: Iterable[TaskView], *, whole: bool) -> list[Passage]:
    """Those that stand still for the same cause share a line, unless the whole is asked for."""
    groups: defaultdict[tuple[str, str], list[TaskView]] = defaultdict(list)
    for task in tasks:
        groups[_cause(task), task.id if whole else ""].append(task)
    return [
        Passage(f"• {count(len(group), 'task')}: {cause}")
        if len(group) > 1
        else Passage(_bullet(group[0].goal, group[0].wait or cause, whole=whole))
        for (cause, _), group in groups.items()
    ]


def _cause(task: TaskView) -> str:
    if task.after:
        return "waiting for an earlier task"
    if task.wait:
        return brief(task.wait)
    return "under way" if task.status == "running" else "waiting for a place"
