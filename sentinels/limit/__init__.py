"""Says when the rate limit that stopped a conversation resets, and then offers to continue."""

from daemon.plugin import Context
from daemon.remote.model import FailureReporter
from sentinels.limit.continuing import Continuer
from sentinels.limit.detector import Limit
from sentinels.limit.settings import Settings

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    continuer = Continuer(context)
    context.action("continue", continuer.press)
    if not context.shadow:
        context.provide(FailureReporter, "rate-limit", FailureReporter())
        context.spawn(continuer.report_interrupted())
    context.watch(Limit(context.settings, continuer.obstacle, lambda: context.config.zone))
