"""What the owner's settings and policy files allow, and whether they may restrict a call."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridges.agents.gemini_cli.settings import settings_in, texts
from daemon.base.files import read_text
from daemon.plugin import ConfigError

SHELL = "run_shell_command"

_SHELL_NAMES = (SHELL, "ShellTool", "*")
# Any other key, such as `argsPattern` or `subagent`, narrows a rule in a way that would be lost.
_UNDERSTOOD = {
    *("toolName", "mcpName", "commandPrefix", "decision", "priority", "modes"),
    *("name", "description", "allowRedirection", "allowCommandSubstitution"),
}


def allowed_in_settings(path: Path) -> list[str]:
    return texts(settings_in(path.parent).get("tools", "allowed"))


def allowed_in_policy(path: Path) -> Iterator[str]:
    for rule in filter(_always_allows, _rules_in(path)):
        tools = texts(rule.get("toolName", "*"))
        if "commandPrefix" in rule:
            if SHELL in tools and "mcpName" not in rule:
                yield from (f"{SHELL}({prefix})" for prefix in texts(rule["commandPrefix"]))
        elif "mcpName" in rule:
            yield from (f"Tool(mcp_{rule['mcpName']}_{tool})" for tool in tools)
        else:
            yield from tools


def _always_allows(rule: dict[str, Any]) -> bool:
    if not rule.keys() <= _UNDERSTOOD:
        return False
    return rule.get("decision") == "allow" and "default" in texts(rule.get("modes") or "default")


def may_restrict(folder: Path, command: str) -> bool:
    """Whether one of the owner's rules may deny this shell command, or ask about it."""
    try:
        prefixes = list(_restricted_prefixes(folder))
    except (OSError, ValueError, ConfigError):
        return True
    return any(all(word in command for word in prefix.split()) for prefix in prefixes)


def _restricted_prefixes(folder: Path) -> Iterator[str]:
    """A rule that is not about a prefix gives the empty one, which every command has."""
    settings = settings_in(folder)
    for key in ("exclude", "confirmationRequired"):
        for entry in texts(settings.get("tools", key)):
            tool, _, prefix = entry.removesuffix(")").partition("(")
            if tool in _SHELL_NAMES:
                yield prefix
    for path in folder.glob("policies/*.toml"):
        for rule in _rules_in(path):
            is_about_shell = set(texts(rule.get("toolName", "*"))) & set(_SHELL_NAMES)
            if is_about_shell and rule.get("decision") != "allow" and "mcpName" not in rule:
                yield from texts(rule.get("commandPrefix", "")) or [""]


def _rules_in(path: Path) -> list[dict[str, Any]]:
    rules = tomllib.loads(read_text(path)).get("rule")
    return [rule for rule in rules if isinstance(rule, dict)] if isinstance(rules, list) else []


READERS = {"settings.json": allowed_in_settings, "policies/*.toml": allowed_in_policy}
