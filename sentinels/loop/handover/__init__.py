"""Not built yet."""

from daemon.plugin import Context, Refusal
from sentinels.loop.model import Run
from sentinels.loop.orders import RunRequest
from sentinels.loop.settings import Settings


async def plan(context: Context[Settings], request: RunRequest, *, from_chat: bool) -> Run:
    """The run that continues `request.conversation`. Raises Refusal."""
    raise Refusal("not built yet")
