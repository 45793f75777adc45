"""How much of the owner's settings Gemini CLI gets in a cell, where any program can read them."""

from typing import Any

from bridges.agents.gemini_cli.settings import texts
from daemon.agents.confined.secrets import is_secret
from daemon.agents.fields import Json, nested

# Not hooks and MCP servers: their programs, hosts and keys lie outside the cell.
_SECTIONS = (
    *("general", "model", "modelConfigs", "agents", "context", "contextManagement", "tools"),
    *("useWriteTodos", "security", "advanced", "experimental", "extensions", "skills"),
)
# At any depth. They lead out of the cell, or start a sandbox of Gemini CLI's own.
_LEFT_OUT = {
    *("httpOptions", "includeDirectories", "discoveryCommand", "callCommand", "gemmaModelRouter"),
    *("sandbox", "toolSandboxing"),
}


def for_a_cell(owners: Json) -> dict[str, Any]:
    kept = {name: _public(owners[name]) for name in _SECTIONS if name in owners}
    tools = kept["tools"] if isinstance(kept.get("tools"), dict) else {}
    return {
        **kept,
        # It has Google fetch the page, or else looks its host up, and a cell can do neither.
        "tools": {**tools, "exclude": [*texts(tools.get("exclude")), "web_fetch"]},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }


def without_secret_servers(manifest: Json) -> Json:
    """An extension's manifest, less the MCP servers that are given a secret."""
    servers = nested(manifest, "mcpServers")
    if not isinstance(servers, dict):
        return manifest
    kept = {name: server for name, server in servers.items() if _has_no_secret(server)}
    return {**manifest, "mcpServers": kept}


def _has_no_secret(server: object) -> bool:
    return _public(server) == server and not (nested(server, "headers") or nested(server, "oauth"))


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _public(each)
            for name, each in value.items()
            if name not in _LEFT_OUT and not _is_secret(name, each)
        }
    if isinstance(value, list):
        return [_public(each) for each in value if not _is_secret("", each)]
    return value


def _is_secret(name: str, value: object) -> bool:
    return isinstance(value, str) and is_secret(name, value)
