"""Hands a goal to an agent and works it turn by turn. docs/loop.md is the guide."""

from daemon.plugin import Context
from sentinels.loop.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    # Imported here, so that `nightdesk loop` and `config check` load none of it.
    from sentinels.loop import chat, host_routes, jobs, routes
    from sentinels.loop.driver import Driver
    from sentinels.loop.host_cards import HostCards
    from sentinels.loop.outward.carrier import Carrier

    context.keep_running_on_new_settings()
    driver = Driver(context)
    routes.register(context, driver)
    chat.register(context, driver)
    jobs.register(context, driver)
    if not context.shadow:
        host_cards = HostCards(context)
        host_cards.follow_answers()
        host_routes.register(context, host_cards)
        await Carrier(context, driver.records).open()
        await driver.open()
