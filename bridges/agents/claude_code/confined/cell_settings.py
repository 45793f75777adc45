"""What a cell gets of the owner's settings: no secret, and nothing that needs the world outside."""

import os
import re
from pathlib import Path
from typing import Any

from bridges.agents.claude_code.confined.owner import Owner
from bridges.agents.claude_code.own_rules import anchored
from daemon.agents.confined.secrets import is_plain, is_secret, public_variables
from daemon.agents.fields import Json, nested, text
from daemon.base.masking import mask

# Programs of the owner's, logins, and what is given to the cell in another way.
_LEFT_OUT = re.compile(
    r"env|hooks|sandbox|fileSuggestion|.*[sS]tatusLine|.*Helpers?|(aws|gcp|forceLogin).*"
    r"|mcpServers|enabledPlugins|extraKnownMarketplaces|pluginConfigs|autoMemoryDirectory"
)
# Ways to the model, and places outside the cell.
_OUTSIDE = re.compile(
    r"ANTHROPIC_(.*_URL|UNIX_SOCKET|PROFILE|CONFIG_DIR)|OTEL_.*|.*TMPDIR|BASH_ENV|CLAUDE_ENV_FILE"
    r"|CLAUDE_(SECURESTORAGE_.*|CODE_(CLIENT_.*|SHELL_PREFIX|CUSTOM_OAUTH_URL|PLUGIN_.*DIRS?))"
    r"|CLAUDE_CODE_(ENABLE_TELEMETRY|SUBPROCESS_ENV_SCRUB)"
)
_ITS_OWN = re.compile(r"(ANTHROPIC|CLAUDE|BASH|MAX|DISABLE|ENABLE|API_TIMEOUT|LC)_|(LANG|TZ)$")
_FROM_HOME = re.compile(r"^(\w+\()~/")
_DOWNLOADERS = ("npx", "bunx", "pnpx", "pnpm", "yarn", "uvx", "pipx", "docker", "podman")


def variables(owner: Owner) -> dict[str, str]:
    """A settings file's `env` is where tokens for MCP servers are kept, under any name."""
    return {
        name: value
        for name, value in public_variables(owner.env).items()
        if not _OUTSIDE.fullmatch(name)
        and (name in owner.from_table or _ITS_OWN.match(name) or is_plain(value))
    }


def public_settings(settings: Json, folder: Path, user_home: Path) -> dict[str, Any]:
    """`folder` holds their file. Rules are spelled so that they mean the same from the cell."""
    kept = {
        key: value
        for key, value in settings.items()
        if not _LEFT_OUT.fullmatch(key) and not holds_secret(key, value)
    }
    if isinstance(permissions := settings.get("permissions"), dict):
        rules = {
            kind: [
                spelling
                for rule in permissions.get(kind) or ()
                if isinstance(rule, str)
                for spelling in _spellings(rule, folder, user_home)
            ]
            for kind in ("allow", "ask", "deny")
        }
        # "Always allow" saves a whole command, with any token in it.
        rules["allow"] = [rule for rule in rules["allow"] if mask(rule) == rule]
        kept["permissions"] = {**permissions, **rules, "additionalDirectories": []}
    return kept


def _spellings(rule: str, folder: Path, user_home: Path) -> list[str]:
    """In the cell, ~ is the run's own home."""
    spelled_out = _FROM_HOME.sub(lambda found: f"{found[1]}/{user_home}/", rule)
    return list(dict.fromkeys((anchored(rule, str(folder)), spelled_out)))


def local_servers(servers: object) -> Json:
    """The MCP servers that need no secret and no other host. Our own needs the daemon's token."""
    return {
        name: entry
        for name, entry in (servers.items() if isinstance(servers, dict) else ())
        if name != "nightdesk"
        and os.path.basename(text(entry, "command")) not in ("", *_DOWNLOADERS)
        and not holds_secret("", entry)
        and all(is_plain(str(value)) for value in dict(entry.get("env") or {}).values())
        and not holds_secret("", " ".join(map(str, nested(entry, "args") or ())))
    }


def holds_secret(key: str, value: object) -> bool:
    if isinstance(value, dict):
        return any(holds_secret(name, inner) for name, inner in value.items())
    if isinstance(value, list):
        return any(holds_secret(key, inner) for inner in value)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key)
    return isinstance(value, str) and is_secret(name, value)
