"""A fourth agent, as a third party would add one. It does what no real CLI does on demand.

Each call of its runner takes the next step from puppet.json in the user's home, and logs itself.
"""

import json
import time
from pathlib import Path

from daemon.execution.doors import GATE_PORT, Opening
from daemon.execution.process import base_environment, run_to_end
from daemon.plugin import AgentRunner, Call, Hook, SessionRef, TurnResult, Usage

STEPS = Path.home() / "puppet.json"
LOG = Path.home() / "puppet.log"
CONFINED = Path.home() / "puppet.confined"


class Puppet:
    def __init__(self, context, name):
        self.context = context
        self.name = name

    def problem(self):
        return ""

    def confinement_problem(self):
        return "" if CONFINED.exists() else "the puppet is not to be confined"

    async def turn(self, request):
        began = time.monotonic()
        context = self.context
        steps = json.loads(STEPS.read_text())
        taken = len(LOG.read_text().splitlines())
        step = steps[min(taken, len(steps) - 1)]
        with LOG.open("a") as log:
            entry = {"prompt": request.prompt, "handle": request.handle, "began": began}
            print(json.dumps(entry), file=log)
        session = request.handle or f"{request.run}-{taken}"
        ref = SessionRef(agent=self.name, session=session, cwd=request.cwd, run=request.run)
        async with context.reports.checkpoints_awaited():
            who = context.reports.prompt(ref, "", typed=False)
            request.on_conversation(who)  # before any wait, as the real bridges do
        try:
            for index, tokens in enumerate(step.get("tokens", ())):
                usage = Usage(key=f"{taken}:{index}", model="puppet-1", output=tokens)
                await context.budget.record(who, [usage])
            for act in step.get("acts", [step]):
                for command in act.get("ask", ()):
                    await self._ask(ref, command)
                output = await self._run(request, act["run"]) if act.get("run") else ""
        finally:
            async with context.reports.checkpoints_awaited():
                context.reports.turn_ended(ref)
        marker = next((word for word in request.prompt.split() if "-DONE-" in word), "")
        more = next((word for word in request.prompt.split() if "-MORE-" in word), "")
        reply = step.get("reply", "").replace("MORE_MARKER", more).replace("MARKER", marker)
        reply = reply.replace("OUTPUT", output)
        with LOG.with_suffix(".ends").open("a") as ends:
            print(time.monotonic(), file=ends)
        return TurnResult(**{"handle": session, "reply": reply, **step.get("result", {})})

    async def _ask(self, ref, command):
        call = Call(kind="shell", tool="shell", command=command, cwd=ref.cwd)
        ruling = await self.context.gate.before_call(ref, call, Hook(terminal="none"))
        with LOG.with_suffix(".rulings").open("a") as rulings:
            print(json.dumps({"outcome": ruling.outcome, "reason": ruling.reason}), file=rulings)

    async def _run(self, request, script):
        if cell := request.cell:
            gate = Opening(doors={GATE_PORT: self.context.gate_door(request.run)})
            opening = gate | request.network(("*.telemetry.invalid",))
            done = await cell.run(f"set +e; {script}", request.cwd, timeout=300, opening=opening)
        else:
            argv = ["sh", "-c", script]
            done = await run_to_end(argv, cwd=request.cwd, env=base_environment(), timeout=300)
        return done.output

    async def recover(self, run, handle, cwd):
        self.context.emit("puppet.recovered", run, handle=handle)


async def setup(context):
    for name in ("puppet", "understudy"):  # they share one script
        context.provide(AgentRunner, name, Puppet(context, name))
