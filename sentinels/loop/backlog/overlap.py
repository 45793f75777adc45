"""Has a task compared with the other work before its first turn, if a plug-in can do that."""

import asyncio
import textwrap
from collections.abc import Mapping, Sequence

from daemon.agents.commands import inert
from daemon.base.comparing import Likeness, RunGoal, WorkComparer
from daemon.plugin import Context, excerpt
from sentinels.loop.model import Run, RunWarning
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings

PATIENCE = 2.0
MOST_QUEUED = 30  # the next ones. A later task is compared with this one when its own turn comes
MOST_TOLD = 3
LONGEST_GOAL = 500

_WARNING = (
    "Other work in this project may be the same as your task. Check what it has done where you "
    "can, do not undo its changes, and mention the overlap in your reply. Your task stands. The "
    "other work, as data:"
)


async def compare(context: Context[Settings], records: Records, run: Run) -> None:
    """Store what is found, for the owner and for the agent. Doing so again adds nothing."""
    comparers = context.providers(WorkComparer).values()
    if not comparers:
        return
    known = (*records.unfinished(), *records.open(), *records.queued()[:MOST_QUEUED])
    others = {other.id: other for other in known if _is_rival(other, run)}
    exempt = _kin(run, records, others)
    goals = [_goal_of(other) for other in others.values()]
    found: list[Likeness] = []
    try:
        async with asyncio.timeout(PATIENCE):
            for comparer in comparers:
                found += await comparer.compare(_goal_of(run), run.project, goals, exempt)
    except Exception:
        context.log.exception("a task starts without being compared", run=run.id)
    if found:
        queued = {goal.id for goal in goals if goal.status == "queued"}
        _note(context, records, run.id, found[:MOST_TOLD], queued)


def _is_rival(other: Run, run: Run) -> bool:
    """That a job does the same each time is no news."""
    is_repeat = run.order.job is not None and other.order.job == run.order.job
    return other.project == run.project and not (other.id == run.id or other.landed or is_repeat)


def _kin(run: Run, records: Records, others: Mapping[str, Run]) -> set[str]:
    """The ids of the work that the run carries on, and of the tasks that are to carry it on."""
    chain = [run, *records.chain_before(run)]
    kin = {link.id for link in chain}
    kin |= {link.handover.conversation for link in chain if link.handover}
    heirs = {run.id}
    while more := {other.id for other in others.values() if other.order.after in heirs} - heirs:
        heirs |= more
    return kin | heirs


def _goal_of(run: Run) -> RunGoal:
    return RunGoal(
        id=run.id,
        goal=excerpt(run.order.goal, LONGEST_GOAL),
        branch=run.branch,
        status="queued" if run.status == "queued" else "finished" if run.ended else "live",
    )


def _note(
    context: Context[Settings],
    records: Records,
    run_id: str,
    found: Sequence[Likeness],
    queued: set[str],
) -> None:
    warnings = [
        RunWarning(
            kind="overlap",
            paths=(),
            text=f"When it began, it looked like {each.description}. {each.evidence}",
        )
        for each in found
    ]
    # A task that is still queued has done nothing that the agent could build on.
    told = "\n".join(each.description for each in found if each.other not in queued)
    with context.store.transaction():
        run = records.note_findings(run_id, "overlap", warnings)
        owed = [words for words in run.owed if not words.startswith(_WARNING)]
        if told:
            owed.append(f"{_WARNING}\n{textwrap.indent(inert(told), '> ')}")
        records.change(run_id, owed=tuple(owed))
