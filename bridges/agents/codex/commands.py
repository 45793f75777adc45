"""The owner's slash command in a headless turn. Of all that Codex has, only skills run there."""

from pathlib import Path

from daemon.agents.commands import as_task
from daemon.agents.fields import Json
from daemon.agents.headless.json_rpc import RpcClient
from daemon.plugin import ConfigError, SlashCommand, TurnRequest


async def turn_input(server: RpcClient, request: TurnRequest, shown: list[str]) -> list[Json]:
    """Raises ConfigError if Codex has no such skill.

    A cell does not have the owner's checkout, and is `shown` its folders of skills instead.
    """
    command = request.command
    if command is None:
        return [{"type": "text", "text": request.prompt}]
    skill = await _find(server, command, request.cwd)
    if skill is None and request.cell:
        await server.call("skills/extraRoots/set", {"extraRoots": shown})
        skill = await _find(server, command, request.cwd)
    elif skill is None and (skill := await _find(server, command, command.folder)):
        # It is not committed, so the run's worktree lacks it.
        root = str(Path(skill["path"]).parent)
        await server.call("skills/extraRoots/set", {"extraRoots": [root]})
    if skill is None:
        places = "headless it has only skills, and lists no such one that is switched on"
        raise ConfigError(command.unknown("Codex", places))
    task = f"${command.name} {command.arguments}".rstrip()
    return [
        {"type": "text", "text": as_task(task, request.prompt)},
        {"type": "skill", "name": skill["name"], "path": skill["path"]},
    ]


async def _find(server: RpcClient, command: SlashCommand, folder: str) -> Json | None:
    listed = (await server.call("skills/list", {"cwds": [folder]}))["data"][0]["skills"]
    return next((s for s in listed if s["name"] == command.name and s["enabled"]), None)
