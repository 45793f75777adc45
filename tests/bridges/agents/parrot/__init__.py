"""The bridge to Parrot, an agent that has a shell tool and three hooks."""

import json
from dataclasses import replace
from pathlib import Path

from daemon.plugin import (
    AgentBridge,
    AgentHooks,
    AgentSettings,
    HeadlessTurn,
    Hook,
    HookAttacher,
    HookFormat,
    JsonFile,
    Program,
    TranscriptFormat,
    TurnResult,
    Usage,
    translate,
    with_hooks,
)

PROGRAM = Program(
    name="parrot",
    product="Parrot",
    lowest_version="1.2.0",
    why_not_older="older ones have no hooks",
    upgrade="parrot upgrade",
)
FORMAT = HookFormat(agent="parrot")


class Settings(AgentSettings):
    command: str = "parrot"


def to_call(payload):
    return translate(payload, understand)


def understand(call, payload):
    match call.tool, call.arguments:
        case "sh", {"line": str(line)}:
            return replace(call, kind="shell", command=line)
    return call


def usage_in(row, memo):
    yield Usage(key=row["id"], model=row["model"], output=row["tokens"])


TRANSCRIPT = TranscriptFormat(usage_in, needles=(b'"tokens"',), fields=("id", "model", "tokens"))


def entries(terms):
    return {
        "BeforeCall": FORMAT.guarding(terms),
        "Prompt": FORMAT.reporting(terms),
        "Stop": FORMAT.reporting(terms),
    }


class Hooks(AgentHooks):
    guarding = ("BeforeCall",)
    can_end_turn = False

    def handlers(self):
        return {"Prompt": self.prompt, "BeforeCall": self.before_call, "Stop": self.stop}

    async def prompt(self, hook):
        return hook.begin_turn(hook.text("prompt"), typed=False)

    async def before_call(self, hook):
        ruling = await hook.before_call(Hook(terminal="none"))
        return {"refuse": ruling.reason} if ruling.outcome == "deny" else {}

    async def stop(self, hook):
        if not hook.turn:  # the end of a headless turn is reported for it
            hook.turn_ended(hook.text("reply"))


class Turn(HeadlessTurn):
    program = PROGRAM

    async def run(self):
        settings = json.dumps(with_hooks({}, entries(self.hook_terms)))
        async with self.start(["--settings", settings]) as parrot, self.until_halted():
            parrot.send({"prompt": self.request.prompt, "resume": self.request.handle})
            async for row in parrot.rows():
                if "session" in row:
                    self.opened(row["session"])
                if "reply" in row:
                    return TurnResult(reply=row["reply"])
        return TurnResult(failure="error", error="Parrot ended without a reply")


class Attacher(HookAttacher):
    program = PROGRAM
    hook_format = FORMAT
    entries = staticmethod(entries)

    def hooks_file(self, settings):
        return JsonFile(Path.home() / ".parrot" / "settings.json")


ATTACHER = Attacher()


async def setup(context):
    context.serve_agent(
        AgentBridge(program=PROGRAM, to_call=to_call, hooks=Hooks, turn=Turn, transcript=TRANSCRIPT)
    )
