"""What the owner's settings and policy files allow, as rules of the policy."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridges.agents.gemini_cli.settings import settings_in, texts
from daemon.base.files import read_text

SHELL = "run_shell_command"

# Any other key, such as `argsPattern` or `subagent`, narrows a rule in a way that would be lost.
_UNDERSTOOD = {
    *("toolName", "mcpName", "commandPrefix", "decision", "priority", "modes"),
    *("name", "description", "allowRedirection", "allowCommandSubstitution"),
}


def allowed_in_settings(path: Path) -> list[str]:
    return texts(settings_in(path.parent).get("tools", "allowed"))


def allowed_in_policy(path: Path) -> Iterator[str]:
    rules = tomllib.loads(read_text(path)).get("rule")
    for rule in filter(_always_allows, rules if isinstance(rules, list) else ()):
        tools = texts(rule.get("toolName", "*"))
        if "commandPrefix" in rule:
            if SHELL in tools and "mcpName" not in rule:
                yield from (f"{SHELL}({prefix})" for prefix in texts(rule["commandPrefix"]))
        elif "mcpName" in rule:
            yield from (f"Tool(mcp_{rule['mcpName']}_{tool})" for tool in tools)
        else:
            yield from tools


def _always_allows(rule: Any) -> bool:
    if not isinstance(rule, dict) or not rule.keys() <= _UNDERSTOOD:
        return False
    return rule.get("decision") == "allow" and "default" in texts(rule.get("modes") or "default")


READERS = {"settings.json": allowed_in_settings, "policies/*.toml": allowed_in_policy}
