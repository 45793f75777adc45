"""Who is doing what, from hooks, checkpoints, loop runs and topic-intent files.

`index` keeps the list current. It has `tracking` apply events to each piece of `work`, `edits` ask
the checkpoints for its files and `worktrees` ask git for a run's, `topics` read the topics' files,
and `records` store and announce what changed. `views` shows the list.
"""

from daemon.plugin import Context, Request, Route
from sentinels.activities.index import Index
from sentinels.activities.settings import Settings
from sentinels.activities.views import ActivityList, listing, status_lines

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    index = Index(context)

    async def get(_: Request) -> ActivityList:
        await index.refresh()
        return listing(index.current(), index.skipped)

    def section() -> object:
        index.read_topics()
        return listing(index.current(), index.skipped).model_dump(by_alias=True)["activities"]

    summary = "Who is working on what"
    context.route(
        Route("GET", "/parallel-work/activities", get, "agent", summary, None, ActivityList)
    )
    context.status_section(
        "activities", section, lambda: status_lines(index.current(), index.skipped)
    )
    context.spawn(index.run())
