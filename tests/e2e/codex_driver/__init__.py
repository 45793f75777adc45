"""A plug-in that runs one Codex turn a request, so that tests see the runner's whole result."""

import asyncio
from dataclasses import asdict

from daemon.gate.model import RunRules
from daemon.plugin import AgentRunner, Route, TurnRequest

RUN = "night"


async def setup(context):
    async def turn(request):
        order = await request.json()
        most = order.pop("cancel_at_tokens", float("inf"))
        release = context.gate.govern(RUN, RunRules(profile="edit", ask_timeout=60))
        runner = context.lookup(AgentRunner, "codex")
        work = context.spawn(runner.turn(TurnRequest(run=RUN, **order)))

        def watch(_event):
            if context.budget.spent_by_run(RUN).tokens >= most:
                work.cancel()

        unsubscribe = context.subscribe(watch, "usage.recorded")
        await asyncio.wait([work])
        unsubscribe()
        release()
        return {"cancelled": True} if work.cancelled() else asdict(work.result())

    async def recover(request):
        await context.lookup(AgentRunner, "codex").recover(RUN, **await request.json())
        return {}

    context.route(Route("POST", "/turn", turn))
    context.route(Route("POST", "/recover", recover))
