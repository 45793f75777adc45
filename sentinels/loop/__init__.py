"""Hands a goal to an agent and works it turn by turn. docs/loop.md is the guide."""

from daemon.plugin import Context
from sentinels.loop.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    # Imported here, so that `nightdesk loop` and `config check` load none of it.
    from sentinels.loop import (
        briefing,
        chat,
        handover,
        host_routes,
        jobs,
        projects,
        routes,
        status,
        switching_off,
    )
    from sentinels.loop.backlog import routes as backlog_routes
    from sentinels.loop.backlog import task_lists_intake
    from sentinels.loop.host_cards import HostCards
    from sentinels.loop.landing import routes as landing_routes
    from sentinels.loop.outward.carrier import Carrier
    from sentinels.loop.parts import Loop

    loop = Loop(context)
    context.keep_running_on_new_settings(then=loop.driver.places.changed.ring)
    routes.register(loop)
    jobs.register(loop)
    if not context.shadow:
        host_cards = HostCards(context)
        host_cards.follow_answers()
        host_routes.register(context, host_cards)
        backlog_routes.register(loop)
        task_lists_intake.register(loop)
        projects.register(context)
        landing_routes.register(loop)
        chat.register(loop)
        status.register(loop)
        switching_off.register(loop)
        briefing.register(loop)
        await Carrier(context, loop.records).open()
        handover.register(context, loop.records)
        await loop.open()
