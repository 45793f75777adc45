"""An agent bridge for the demo's scripts, so that they pose as no real agent."""

from typing import Any, Literal

from daemon.base.text import new_id
from daemon.plugin import AgentRunner, Call, Context, Hook, Model, Request, SessionRef, Usage
from demo.scripted.runner import Runner

MODEL = "scripted-model"


class Step(Model):
    agent: str
    cwd: str
    event: Literal["prompt", "call", "result", "usage", "stop"]
    text: str = ""
    tokens: int = 0


async def setup(context: Context) -> None:
    async def handle(request: Request) -> dict[str, Any]:
        step = await request.body(Step)
        ref = SessionRef(agent=f"scripted-{step.agent}", session=step.agent, cwd=step.cwd)
        call = Call(kind="shell", command=step.text, cwd=step.cwd)
        match step.event:
            case "prompt":
                context.reports.prompt(ref, step.text, typed=False)
            case "call":
                hook = Hook(
                    connection=request.connection,
                    terminal="none",
                    caution="A demo: nothing is run.",
                )
                ruling = await context.gate.permission(ref, call, hook)
                return {"allowed": ruling.outcome == "allow", "reason": ruling.reason}
            case "result":
                context.reports.call_finished(ref, call)
            case "usage":
                usage = Usage(key=new_id(), model=MODEL, output=step.tokens)
                await context.budget.record(context.reports.working(ref), [usage])
            case "stop":
                context.reports.turn_ended(ref, step.text)
        return {}

    context.hook_route(handle)
    for name, has_limit in (("scripted-x", False), ("scripted-y", True)):
        runner: AgentRunner = Runner(context, name, has_limit)
        context.provide(AgentRunner, name, runner)
