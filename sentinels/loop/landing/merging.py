"""Not built yet."""

from daemon.plugin import Refusal
from sentinels.loop.landing.model import Attempt, Outcome


async def merge(attempt: Attempt) -> Outcome:
    raise Refusal("not built yet")
