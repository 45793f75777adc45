"""What runs have cost of late, and so what tonight's tasks are expected to."""

from collections.abc import Sequence
from statistics import fmean

from daemon.base.backlog import Task
from daemon.budget.model import Spend
from daemon.plugin import Context, events
from sentinels.night.bedtime.coverage import Need

LOOK_BACK = 30 * 86400
SAMPLE = 5  # the newest runs of a job, or of an agent in a project
MOST_SEARCHED = 5000  # runs of all kinds

Past = dict[str, events.LoopEnded]  # by run, newest last


async def past_runs(context: Context) -> Past:
    """Those that took a turn. One that was continued has ended twice, and counts once."""
    ended = context.queries.events.select(events.LoopEnded, since=context.now() - LOOK_BACK)
    with_turns = ended.among_newest(MOST_SEARCHED).unless(turns=0)
    found = await with_turns.newest(fields=("agent", "project", "job", "stop_reason"))
    return {event.subject or "": event.read(events.LoopEnded) for event in found}


def mean_spend(context: Context, runs: Sequence[str]) -> tuple[float, float]:
    """In dollars and in tokens, of the newest of these."""
    spends = [context.budget.spent_by_run(run) for run in runs[-SAMPLE:]]
    return fmean(spend.usd for spend in spends), fmean(spend.tokens for spend in spends)


def of_tasks(context: Context, tasks: Sequence[Task], past: Past) -> list[Need]:
    """A run that was cancelled, or that is back in the queue, does not tell what one costs."""
    alike: dict[tuple[str, str, str | None], list[str]] = {}
    unfinished = {task.id for task in tasks}
    for run, ended in past.items():
        if ended.stop_reason != "cancelled" and run not in unfinished:
            alike.setdefault((ended.project, ended.agent, ended.job), []).append(run)
    kinds = {(task.project, task.agent, task.job) for task in tasks}
    usual = {kind: mean_spend(context, alike[kind]) for kind in kinds & alike.keys()}
    needs = []
    for task in tasks:
        has_begun = task.status != "queued" or task.id in past
        spent = context.budget.spent_by_run(task.id) if has_begun else Spend()
        mean = usual.get((task.project, task.agent, task.job))
        needs.append(_need(task, mean, spent, context.config.budget.run_tokens))
    return needs


def _need(
    task: Task, usual: tuple[float, float] | None, spent: Spend, max_tokens: int | None
) -> Need:
    usd, tokens = usual or (None, None)
    # A run under way has had a part of the usual. One that is continued begins anew.
    had = Spend() if task.status == "queued" else spent
    most_usd = _left(task.max_usd, spent.usd)
    return Need(
        agent=task.agent,
        usd=_least(_left(usd, had.usd), most_usd),
        tokens=_least(_left(tokens, had.tokens), _left(max_tokens, spent.tokens)),
        by_cap=usual is None,
        most_usd=most_usd,
        has_stand_in=task.has_stand_in,
    )


def _left(amount: float | None, used: float) -> float | None:
    return None if amount is None else max(amount - used, 0)


def _least(*amounts: float | None) -> float | None:
    return min((amount for amount in amounts if amount is not None), default=None)
