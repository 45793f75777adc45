"""Whether Codex will run the attached hooks. It skips untrusted ones without a word."""

import asyncio

from bridges.agents.codex import launch
from bridges.agents.codex.settings import PROGRAM, Settings
from daemon.agents.attach.merging import is_ours
from daemon.agents.fields import Json
from daemon.agents.headless.json_rpc import RpcError
from daemon.agents.headless.process import start_process
from daemon.plugin import Check

NAME = "codex trust"
PATIENCE = 30.0
REVIEW = (
    'start `codex`, and at "Hooks need review" trust the hooks that end in "# nightdesk"; '
    "then run `nightdesk doctor`"
)


def check(settings: Settings) -> Check:
    try:
        hooks = asyncio.run(_list_ours(settings))
    except (RpcError, OSError, LookupError) as error:
        cause = str(error) or "no answer in time"
        return Check(NAME, f"installed, but Codex could not be asked about trust ({cause})", REVIEW)
    if not hooks:
        fix = "remove `hooks = false` under [features] in its config.toml, or ask who manages it"
        return Check(NAME, "installed, but Codex does not load them", fix)
    if any(hook["trustStatus"] not in ("trusted", "managed") for hook in hooks):
        return Check(NAME, "installed, not yet trusted: Codex skips them without a word", REVIEW)
    if not all(hook["enabled"] for hook in hooks):
        return Check(NAME, "installed, but switched off in Codex", "switch them on under /hooks")
    return Check(NAME, "installed and trusted")


async def _list_ours(settings: Settings) -> list[Json]:
    folder = str(settings.folder())
    program = PROGRAM.find(settings) or settings.command
    argv = [program, "app-server", "-c", "features.plugins=false"]
    env = PROGRAM.environment(settings)
    async with asyncio.timeout(PATIENCE), start_process(argv, cwd=folder, env=env) as codex:
        hooks = await launch.list_hooks(await launch.connect(codex), folder)
    return [hook for hook in hooks if is_ours(hook)]
