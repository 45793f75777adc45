"""All that Claude Code is started with for one turn in a cell."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from bridges.agents.claude_code import launch
from bridges.agents.claude_code.confined import answer, cell_settings, config_dir
from bridges.agents.claude_code.confined.account import find_account
from bridges.agents.claude_code.confined.api import Messages, uplink_for
from bridges.agents.claude_code.confined.owner import Owner
from bridges.agents.claude_code.own_rules import repository_rules
from bridges.agents.claude_code.settings import CONFIG_DIR, Settings
from daemon.agents.confined.model_door import MODEL_URL, ModelDoor
from daemon.execution.cell import Cell
from daemon.execution.doors import Opening
from daemon.plugin import HeadlessTurn

_VARIABLES = {
    "ANTHROPIC_BASE_URL": MODEL_URL,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
}
_OVERRIDES = {
    "sandbox": {"enabled": False},
    "skipWebFetchPreflight": True,  # it would ask Anthropic, and the proxy decides anyway
}


@dataclass(frozen=True, kw_only=True)
class Stay:
    arguments: list[str]
    env: dict[str, str]
    opening: Opening
    door: ModelDoor


async def prepare(turn: HeadlessTurn[Settings], cell: Cell, skill: Path | None) -> Stay | None:
    """Also tells the turn who pays. None if the owner is not logged in."""
    owner = await asyncio.to_thread(Owner.read, turn.settings)
    uplink = uplink_for(owner.env)
    if not (account := await find_account(owner, uplink)):
        return None
    turn.billed(account.billing)
    door = ModelDoor(turn, Messages(uplink, owner.env, account, lambda: turn.billed("api")))
    furnishing = await asyncio.to_thread(config_dir.furnish, cell, owner, skill)
    own = {CONFIG_DIR: str(cell.agent_home), **account.stand_ins}
    return Stay(
        arguments=[*await asyncio.to_thread(_arguments, turn, cell), *furnishing.options],
        env=cell_settings.variables(owner) | _VARIABLES | {k: v for k, v in own.items() if v},
        opening=door.opening | Opening(overlays=furnishing.overlays),
        door=door,
    )


def _arguments(turn: HeadlessTurn[Settings], cell: Cell) -> list[str]:
    request = turn.request
    folders = list(dict.fromkeys((str(cell.checkout), request.cwd)))
    sources = {folder: cell.owners_folder(folder) for folder in folders}
    rules = {kind: repository_rules(sources, kind) for kind in ("ask", "deny")}
    options = [f"--append-system-prompt={answer.NOTE}"]
    if request.handle and not config_dir.has_transcript(cell, request.handle):
        options.append(f"--session-id={request.handle}")
        request = replace(request, handle=None)
    overrides = {**_OVERRIDES, "permissions": rules}
    return [*launch.command_line(turn.hook_terms, request, folders, overrides), *options]
