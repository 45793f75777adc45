"""The overlaps of a run that is about to begin, and so is not on the board yet. Pure."""

import os
from collections.abc import Collection, Sequence

from daemon.base.comparing import RunGoal
from sentinels.overlap.activity import Activity
from sentinels.overlap.board import Overlap, Side
from sentinels.overlap.same_work import find_same_work

LONGEST_FOCUS = 500  # as in `loop.started`, so that a later pass finds the same evidence


def company(
    board: Sequence[Side],
    run: RunGoal,
    project: str,
    others: Sequence[RunGoal],
    exempt: Collection[str],
) -> list[Side]:
    """All that the run is compared with. The board has no queued runs, and forgets ended ones."""
    runs = {run.id, *(other.id for other in others)}
    # The board knows a project by its origin, which any work in it gives away.
    names = {
        side.project
        for side in board
        if side.id in runs or (side.checkout == project and not side.host)
    }
    live = [
        side
        for side in board
        if side.live and side.kind != "run" and (side.kind == "topic" or side.project in names)
    ]
    sides = [*live, *(as_side(other, project) for other in others)]
    return [side for side in sides if side.id not in exempt and side.id != run.id]


def overlaps(newcomer: Side, others: Sequence[Side]) -> list[Overlap]:
    """The newcomer's own come first, the best leading, with it as the later side.

    Those among the others follow, since they show who is linked by a nudge already.
    """
    sides = {side.id: side for side in (*others, newcomer)}
    found = []
    for pair in find_same_work([side.activity for side in sides.values()]):
        both = (sides[pair.first], sides[pair.second])
        earlier, later = sorted(both, key=lambda side: side is newcomer)
        found.append(Overlap(earlier, later, {"same-work": pair.evidence}))
    return sorted(found, key=lambda overlap: overlap.later is not newcomer)


def as_side(run: RunGoal, project: str) -> Side:
    is_queued = run.status == "queued"
    return Side(
        activity=Activity(id=run.id, focus=run.goal[:LONGEST_FOCUS]),
        kind="run",
        label=f"{os.path.basename(project)} · {'queued task' if is_queued else 'loop'} {run.id}",
        conversation=None,
        host="",
        project=project,
        checkout="",
        branch=None if is_queued else run.branch,
        since=0,
        updated=0,
        live=run.status != "finished",
    )
