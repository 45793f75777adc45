"""Gemini CLI's settings.json, and nightdesk's hooks as it is to hold them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridges.agents.gemini_cli.jsonc import rewritten, without_comments
from daemon.agents.attaching import AGENT_SLACK, hook_command, read_json_settings, save_settings
from daemon.base.files import read_text
from daemon.plugin import Home

AGENT = "gemini-cli"
STATUS_KEY = "geminiCli"
HOME_VARIABLE = "GEMINI_CLI_HOME"  # stands in for the home directory, not for ~/.gemini
# A time-out past 2**31 - 1 ms expires at once, and the tool then runs.
LONGEST_HOLD = (2**31 - 1) // 1000 - AGENT_SLACK
BRIEF_TIMEOUT = 15_000  # ms; the hook client gives up after 10 s


def user_folder(env: Mapping[str, str]) -> Path:
    """`env` is the owner's table of that name, which outranks this process's environment."""
    home = env.get(HOME_VARIABLE) or os.environ.get(HOME_VARIABLE) or env.get("HOME") or "~"
    return Path(home).expanduser().absolute() / ".gemini"


def read(path: Path) -> dict[str, Any]:
    return read_json_settings(path, without_comments(read_text(path)))


def save(path: Path, settings: Mapping[str, Any]) -> None:
    """Change what differs. A byte-order mark goes, since Gemini CLI cannot read past one."""
    if settings == read(path):
        return
    text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    if not without_comments(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    save_settings(path, rewritten(text, settings))


def setting(settings: Mapping[str, Any], dotted: str) -> Any:
    value: Any = settings
    for key in dotted.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def timeout_for(hold: float) -> int:
    return round((min(hold, LONGEST_HOLD) + AGENT_SLACK) * 1000)


def hook_groups(
    home: Home,
    events: tuple[str, ...],
    hold: float,
    *,
    strict: bool,
    gate: bool = False,
    name: str = "nightdesk",
) -> dict[str, dict[str, Any]]:
    """By event. Only BeforeTool waits, and only it can be strict."""
    brief = {"command": hook_command(home, AGENT, gate=gate), "timeout": BRIEF_TIMEOUT}
    wait = min(hold, LONGEST_HOLD)
    command = hook_command(home, AGENT, wait=wait, strict=strict, gate=gate, before_call=True)
    holding = {"command": command, "timeout": timeout_for(hold)}
    return {
        event: {
            "hooks": [
                {"type": "command", "name": name, **(holding if event == "BeforeTool" else brief)}
            ]
        }
        for event in events
    }
