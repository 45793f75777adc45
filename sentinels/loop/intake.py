"""Takes the owner's request for a run, from whichever side it comes."""

from dataclasses import replace

from daemon.plugin import Invalid, NotFound, Refusal
from sentinels.loop import handover, planning
from sentinels.loop.model import Run
from sentinels.loop.orders import RunRequest, order_for_owner
from sentinels.loop.parts import Loop


async def submit(loop: Loop, request: RunRequest, *, from_chat: bool = False) -> Run:
    """Start the run, or queue it. Raises Refusal."""
    run = await plan(loop, request, from_chat=from_chat)
    try:
        return loop.backlog.add([run])[0] if run.order.queued else await loop.driver.start(run)
    except Refusal:
        await handover.discard(loop.context, run)
        raise


async def plan(loop: Loop, request: RunRequest, *, from_chat: bool = False) -> Run:
    """Check the request, and store nothing but what a handover takes. Raises Refusal."""
    if request.conversation is not None:
        return await handover.plan(loop.context, request, from_chat=from_chat)
    earlier = None
    if request.after is not None:
        try:
            earlier = loop.records.get(request.after)
        except NotFound as missing:
            raise Invalid(f"after: {missing}") from None
        request = request.model_copy(
            update={"after": earlier.id, "cwd": request.cwd or earlier.order.cwd}
        )
    order = replace(order_for_owner(loop.context, request), from_chat=from_chat)
    if earlier and not request.base:  # rather than its project's
        order = replace(order, base=None)
    return await planning.plan(loop.context, order, earlier)
