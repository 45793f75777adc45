"""A plug-in that runs one turn a request, so that tests see a runner's whole result."""

import asyncio
from dataclasses import asdict

from daemon.gate.model import RunRules
from daemon.plugin import AgentRunner, Route, TurnRequest, events

RUN = "night"


async def setup(context):
    turns = []

    def runner_for(request):
        return context.lookup(AgentRunner, request.params["agent"])

    async def turn(request):
        order = await request.json()
        most = order.pop("cancel_at_tokens", float("inf"))
        release = context.gate.govern(RUN, RunRules(profile="edit", ask_timeout=120))
        work = context.spawn(runner_for(request).turn(TurnRequest(run=RUN, **order)))
        turns.append(work)

        def watch(_event):
            if context.budget.spent_by_run(RUN).tokens >= most:
                work.cancel()

        unsubscribe = context.subscribe(watch, events.UsageRecorded)
        await asyncio.wait([work])
        unsubscribe()
        release()
        return {"cancelled": True} if work.cancelled() else asdict(work.result())

    async def cancel(_request):
        return {"cancelled": turns[-1].cancel()}

    async def recover(request):
        await runner_for(request).recover(RUN, **await request.json())
        return {}

    context.route(Route("POST", "/turns/{agent}", turn))
    context.route(Route("POST", "/turns/{agent}/cancel", cancel))
    context.route(Route("POST", "/turns/{agent}/recover", recover))
