"""Notices when two agents pursue the same thing, or make changes that will conflict.

`sentinel` runs the passes. In each, `collisions` merges checkouts on trial, `board` finds the
overlaps among the activities and their `files`, and `pairs` decides which are worth a nudge.
`same_work` compares texts and files for the board, by way of `terms`, `profiles` and `candidates`.
`newcomer` compares a run that is about to begin.
"""

from daemon.base.comparing import WorkComparer
from daemon.base.followers import ActivityFollower
from daemon.plugin import Context
from sentinels.overlap.sentinel import Sentinel
from sentinels.overlap.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.provide(ActivityFollower, context.name, ActivityFollower(topic_poll=2.0))
    sentinel = Sentinel(context)
    comparer: WorkComparer = sentinel
    context.provide(WorkComparer, context.name, comparer)
    context.spawn(sentinel.run())
