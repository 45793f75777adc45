"""Looks at a held call off the event loop. However that ends, its card can be made."""

import asyncio
import time

from daemon.base.calls import Call
from daemon.base.log import logger
from daemon.stakes.model import Findings, Seal, Setting

PATIENCE = 4.0  # a hook's first reply may have waited for a worker and a checkpoint before this
LONG_PATIENCE = 20.0  # with a checkpoint before it and a new card after it, still within one poll
_GRACE = 1.0  # for the look to notice that its time is up, and hand in what it has

log = logger("stakes")


def may_have_stakes(call: Call) -> bool:
    return call.kind == "shell" or call.deletes


async def find(call: Call, setting: Setting, *, at_length: bool = False) -> Findings:
    if not may_have_stakes(call):
        return Findings()
    patience = LONG_PATIENCE if at_length else PATIENCE
    try:
        async with asyncio.timeout(patience + _GRACE):
            return await asyncio.to_thread(_look, call, setting, time.monotonic() + patience)
    except TimeoutError:
        cause = "it took too long"
    except Exception:
        log.exception("a look at the stakes failed")
        cause = "nightdesk failed on it"
    return Findings(
        paragraphs=(f"What is at stake could not be checked: {cause}.",),
        seal=Seal(unchecked=["all"]),
    )


def files_have_changed(seal: Seal) -> bool:
    """A check that needs neither git nor the call, and so can be made inside a transaction."""
    from daemon.stakes.files import digest

    return any(digest(path) != before for path, before in seal.files.items())


def _look(call: Call, setting: Setting, deadline: float) -> Findings:
    from daemon.stakes.look import look  # the shell parser is not needed to start serving

    return look(call, setting, deadline)
