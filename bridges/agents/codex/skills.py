"""The owner's slash command in a headless turn. Of all that Codex has, only skills run there."""

from pathlib import Path

from bridges.agents.codex.app_server import AppServer, Json, ServerError
from daemon.agents.commands import SlashCommand
from daemon.plugin import TurnRequest


async def turn_input(server: AppServer, request: TurnRequest) -> list[Json]:
    """Raises ServerError if Codex has no such skill."""
    command = request.command
    if command is None:
        return [{"type": "text", "text": request.prompt}]
    skill = await _find(server, command, request.cwd)
    if skill is None and (skill := await _find(server, command, command.folder)):
        # It is not committed, so the run's worktree lacks it.
        await server.call(
            "skills/extraRoots/set", {"extraRoots": [str(Path(skill["path"]).parent)]}
        )
    if skill is None:
        places = "headless it has only skills, and lists no such one that is switched on"
        raise ServerError(command.unknown("Codex", places))
    task = f"Your task:\n${command.name} {command.arguments}".rstrip()
    return [
        {"type": "text", "text": f"{task}\n\n{request.prompt}"},
        {"type": "skill", "name": skill["name"], "path": skill["path"]},
    ]


async def _find(server: AppServer, command: SlashCommand, folder: str) -> Json | None:
    listed = (await server.call("skills/list", {"cwds": [folder]}))["data"][0]["skills"]
    return next((s for s in listed if s["name"] == command.name and s["enabled"]), None)
